//! An app: the objects, settings and rules that a source holds, checked and ready to plan.

mod files;
pub mod settings;

use serde::{Deserialize, Serialize};

use crate::graph::overrides::Override;
use crate::graph::{self, Graph, Phase};
use crate::json::Fields;
use crate::manifest::catalog::Catalog;
use crate::manifest::{Manifest, Pattern, defects};
use crate::problem::{Findings, Problem};
use crate::rules::{PackText, Rules};
use crate::source::{Snapshot, TreePath};
use settings::Settings;

/// The user's additions to inference. The inventory keeps them, for runs that have no source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnRules {
    pub packs: Vec<PackText>,
    pub overrides: Vec<Override>,
}

pub struct App {
    pub location: String,
    pub revision: Option<String>,
    /// For objects that name no namespace.
    pub namespace: String,
    /// That namespace came from the kubeconfig, where it can change unnoticed.
    pub namespace_is_implied: bool,
    /// Sorted by identity.
    pub manifests: Vec<Manifest>,
    pub own_rules: OwnRules,
    /// Objects that a controller is meant to change after they are applied.
    pub ignore_drift: Vec<Pattern>,
    pub rules: Rules,
    pub catalog: Catalog,
    pub warnings: Vec<Problem>,
}

impl App {
    /// Reads everything below `start`. Any error rejects the whole source, and all are returned.
    pub fn load(
        snapshot: &Snapshot,
        start: &TreePath,
        settings: &Settings,
        namespace: &str,
    ) -> Result<Self, Vec<Problem>> {
        let mut findings = Findings::default();
        let own_rules = OwnRules {
            packs: settings.packs.iter().map(|(_, text)| text.clone()).collect(),
            overrides: settings.overrides.clone(),
        };
        let rules = Rules::load(&own_rules.packs).unwrap_or_else(|problems| {
            findings.errors.extend(problems);
            Rules::default()
        });
        let mut manifests = files::read(snapshot, start, settings, &mut findings);
        let catalog = Catalog::offline(rules.scopes(), &manifests);
        findings.errors.extend(catalog.place(&mut manifests, namespace));
        findings.errors.extend(manifests.iter().flat_map(defects::in_secret));

        let app = Self {
            location: snapshot.location.clone(),
            revision: snapshot.revision.clone(),
            namespace: namespace.to_owned(),
            namespace_is_implied: false,
            ignore_drift: settings.ignore_drift.clone(),
            manifests,
            own_rules,
            rules,
            catalog,
            warnings: findings.warnings,
        };
        if findings.errors.is_empty() {
            return Ok(app);
        }
        // Bad annotations would otherwise show only once the rest is mended.
        findings.errors.extend(app.graph(Phase::Create).err().into_iter().flatten());
        findings.errors.sort();
        Err(findings.errors)
    }

    pub fn uses_default_namespace(&self) -> bool {
        self.manifests.iter().any(|manifest| {
            manifest.id.namespace.is_some() && manifest.body.text("metadata.namespace").is_none()
        })
    }

    pub fn graph(&self, phase: Phase) -> Result<Graph, Vec<Problem>> {
        let input = graph::Input {
            objects: &self.manifests,
            rules: &self.rules,
            catalog: &self.catalog,
            overrides: &self.own_rules.overrides,
        };
        Graph::infer(input, phase)
    }
}
