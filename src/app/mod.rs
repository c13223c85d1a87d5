//! An app: the objects, settings and rules that a source holds, checked and ready to plan.

mod files;
mod inputs;
pub mod layout;
mod objects;
mod provenance;
pub mod settings;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::source::Trust;
pub use inputs::{Survey, survey};
pub use provenance::Provenance;
pub use values::{HelmFlags, HelmSettings, Parameter};

use crate::graph::overrides::Override;
use crate::graph::{self, Graph, Phase};
use crate::inventory::Rendering;
use crate::json::Fields;
use crate::live::Digest;
use crate::manifest::catalog::Catalog;
use crate::manifest::hook::{Hook, Occasion, Stage};
use crate::manifest::{Manifest, ObjectId, Pattern, defects, normalize};
use crate::names::AppName;
use crate::problem::{Findings, Problem};
use crate::render::helm::{FindTarget, Releases};
use crate::render::unstable::Instability;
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

pub struct LoadOptions<'a> {
    pub app: Option<AppName>,
    pub namespace: String,
    pub namespace_is_implied: bool,
    pub helm: HelmFlags,
    pub render_timeout: Duration,
    pub trust: Trust,
    /// Asked only if there is a chart. `&|| Ok(None)` for a command that has no cluster.
    pub capabilities: &'a dyn FindTarget,
}

/// Loads the same state of the source once more.
pub type Reload = Arc<dyn Fn() -> BoxFuture<'static, Result<App, Vec<Problem>>> + Send + Sync>;

/// What a load changes or leaves out, for a tool that runs hooks in its own way.
#[derive(Default)]
pub struct AsWritten {
    /// The hooks that no sync of toposync's applies.
    pub set_aside: Vec<Manifest>,
    /// See [`Findings::name_stems`].
    pub name_stems: BTreeMap<ObjectId, String>,
    /// Without those on how toposync runs hooks.
    pub warnings: Vec<Problem>,
}

#[derive(Default)]
pub struct App {
    pub location: String,
    pub revision: Option<String>,
    /// For objects that name no namespace.
    pub namespace: String,
    /// That namespace came from the kubeconfig, where it can change unnoticed.
    pub namespace_is_implied: bool,
    pub uses_default_namespace: bool,
    /// What a sync applies, sorted by identity.
    pub manifests: Vec<Manifest>,
    /// Hooks for a teardown, each with its namespace set.
    pub delete_hooks: Vec<Value>,
    /// Hooks that nothing applies. They are in the source, so they are not pruned either.
    pub skipped: Vec<ObjectId>,
    pub as_written: AsWritten,
    pub provenance: Provenance,
    /// Why the render may lack objects, and so must not lead to a prune.
    pub doubt: Option<String>,
    /// JSON pointers to the fields on which two renders of the same chart disagree.
    pub unstable: BTreeMap<ObjectId, Vec<String>>,
    /// For each of those, a digest of all that decides it besides chance.
    pub fixed_text: BTreeMap<(ObjectId, String), Digest>,
    pub releases: Releases,
    /// For when the cluster has changed under the render of a chart.
    pub reload: Option<Reload>,
    pub own_rules: OwnRules,
    /// Objects that a controller is meant to change after they are applied.
    pub ignore_drift: Vec<Pattern>,
    /// Objects that an agent leaves drifted for now, since another controller fights over them.
    pub contested: HashSet<ObjectId>,
    /// Set by an agent.
    pub rendering: Option<Rendering>,
    pub rules: Arc<Rules>,
    pub catalog: Catalog,
    pub warnings: Vec<Problem>,
}

impl App {
    /// Reads everything below `start`. Any error rejects the whole source, and all are returned.
    pub fn load(
        snapshot: &Snapshot,
        start: &TreePath,
        settings: &Settings,
        options: &LoadOptions<'_>,
    ) -> Result<Self, Vec<Problem>> {
        Self::load_parts(snapshot, (start, settings), &[], options)
    }

    /// An app from several directories. The first has the rules, and later objects replace earlier.
    pub fn load_parts(
        snapshot: &Snapshot,
        (start, settings): (&TreePath, &Settings),
        more: &[(TreePath, Settings)],
        options: &LoadOptions<'_>,
    ) -> Result<Self, Vec<Problem>> {
        let mut findings = Findings::default();
        let own_rules = OwnRules {
            packs: settings.packs.iter().map(|(_, text)| text.clone()).collect(),
            overrides: settings.overrides.clone(),
        };
        let rules = Rules::load_as(&own_rules.packs, options.trust).unwrap_or_else(|problems| {
            findings.errors.extend(problems);
            Arc::default()
        });
        let mut objects = objects::read(snapshot, start, settings, options, &mut findings);
        for (start, settings) in more {
            let later = objects::read(snapshot, start, settings, options, &mut findings);
            objects.overlay(later, &options.namespace);
        }
        let objects::Objects {
            mut manifests,
            provenance,
            has_charts,
            failing_api,
            releases,
            unstable,
        } = objects;
        let catalog = Catalog::offline(rules.scopes(), &manifests);
        // A delete hook may share its name with another object, so duplicates are looked for afterwards.
        catalog.place(&mut manifests, &options.namespace);
        // A subchart that is used twice brings its CRDs twice.
        manifests.dedup_by(|a, b| has_charts && a.id.kind.is_crd() && a.body == b.body);
        findings.errors.extend(manifests.iter().flat_map(defects::in_secret));
        let unplaced = |manifest: &Manifest| {
            manifest.id.namespace.is_some() && manifest.body.text("metadata.namespace").is_none()
        };
        let mut pointers_by_id = BTreeMap::new();
        let mut fixed_text = BTreeMap::new();
        for Instability { id, pointers, fixed, .. } in unstable {
            let id = catalog.id(&id.kind, id.namespace().or(Some(&options.namespace)), &id.name);
            fixed_text
                .extend(fixed.into_iter().map(|(pointer, text)| ((id.clone(), pointer), text)));
            pointers_by_id.insert(id, pointers);
        }

        let mut app = Self {
            unstable: pointers_by_id,
            fixed_text,
            releases,
            location: snapshot.location.clone(),
            revision: snapshot.revision.clone(),
            namespace: options.namespace.clone(),
            namespace_is_implied: options.namespace_is_implied,
            uses_default_namespace: has_charts || manifests.iter().any(unplaced),
            doubt: failing_api
                .map(|api| format!("the API {api} does not answer, and a chart may depend on it")),
            ignore_drift: settings.ignore_drift.clone(),
            provenance,
            own_rules,
            rules,
            catalog,
            as_written: AsWritten {
                set_aside: Vec::new(),
                name_stems: findings.name_stems,
                warnings: findings.warnings.clone(),
            },
            warnings: findings.warnings,
            ..Self::default()
        };
        manifests.into_iter().for_each(|manifest| app.add(manifest));
        findings.errors.extend(app.catalog.place(&mut app.manifests, &options.namespace));
        if findings.errors.is_empty() {
            return Ok(app);
        }
        // Bad annotations would otherwise show only once the rest is mended.
        findings.errors.extend(app.graph(Phase::Create, None).err().into_iter().flatten());
        findings.errors.sort();
        findings.errors.dedup();
        Err(findings.errors)
    }

    /// The delete hooks for one occasion, as an app of their own.
    pub fn of_delete_hooks(
        hooks: &[Value],
        occasion: Occasion,
        own_rules: &OwnRules,
        rules: Arc<Rules>,
    ) -> Result<Self, Vec<Problem>> {
        let due =
            hooks.iter().filter(|body| Hook::of(body).is_some_and(|hook| hook.runs_on(occasion)));
        let mut manifests = crate::read_manifests(
            "delete hooks",
            due.map(Value::to_string).collect::<String>().as_bytes(),
        )?;
        manifests.iter_mut().for_each(|manifest| manifest.origin = None);
        let catalog = Catalog::offline(rules.scopes(), &manifests);
        Ok(Self {
            namespace: "default".into(),
            manifests,
            own_rules: own_rules.clone(),
            rules,
            catalog,
            ..Self::default()
        })
    }

    fn add(&mut self, manifest: Manifest) {
        let Some(hook) = Hook::of(&manifest.body) else { return self.manifests.push(manifest) };
        let mut warn = |message: String| self.warnings.push(Problem::new(message).about(&manifest));
        if !hook.unsupported.is_empty() {
            let effect = if hook.moments.is_empty() {
                "so the object is not applied"
            } else {
                "and is left out"
            };
            warn(format!(
                "the hook type {} is not supported, {effect}",
                hook.unsupported.join(", ")
            ));
        }
        let twice = hook
            .moments
            .iter()
            .any(|&(occasion, stage)| stage > hook.stage(Some(occasion)) && stage != Stage::Among);
        if twice && self.rules.runs_to_completion(&manifest.id.kind) {
            warn(
                "it is a hook for before and for after the other \
                 objects, and runs only before them"
                    .into(),
            );
        }
        if hook.delete_on_success
            && manifest.id.kind.built_in().is_none()
            && self.rules.readiness(&manifest.id.kind).is_none()
        {
            warn(
                "no rule pack says when this kind has finished, so \
                 the hook may be deleted while it runs"
                    .into(),
            );
        }
        if hook.runs_in_teardowns() {
            let mut body = manifest.body.clone();
            normalize::set_namespace(&mut body, manifest.id.namespace());
            self.delete_hooks.push(body);
        }
        if hook.runs_in_syncs() {
            return self.manifests.push(manifest);
        } else if hook.moments.is_empty() {
            self.skipped.push(manifest.id.clone());
        }
        self.as_written.set_aside.push(manifest);
    }

    pub fn ignores_drift(&self, id: &ObjectId) -> bool {
        self.ignore_drift.iter().any(|pattern| pattern.matches(id))
    }

    /// Its objects, and the Secrets that its charts looked up.
    pub fn with_looked_up_secrets(&self) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().chain(&self.releases.secrets)
    }

    /// Changes with anything that a sync acts on, and not with the commit.
    pub fn content(&self) -> Digest {
        let objects = self.manifests.iter().map(|manifest| {
            (Digest::of(manifest.body.to_string()), self.provenance.file_of(manifest))
        });
        let ignored: Vec<String> = self.ignore_drift.iter().map(ToString::to_string).collect();
        let rest = (
            &self.namespace,
            &self.delete_hooks,
            &self.skipped,
            &self.doubt,
            (&self.provenance.emptied, &self.provenance.inputs),
            &self.own_rules,
            ignored,
        );
        let mut content = serde_json::json!((objects.collect::<Vec<_>>(), rest)).to_string();
        for (name, release) in &self.releases.records {
            content += &format!(" {name} {} {}", release.revision, release.inputs);
        }
        Digest::of(content)
    }

    /// `occasion` says which hooks count. Without one, all that a sync may run do.
    pub fn graph(&self, phase: Phase, occasion: Option<Occasion>) -> Result<Graph, Vec<Problem>> {
        let input = graph::Input {
            objects: &self.manifests,
            rules: &self.rules,
            catalog: &self.catalog,
            overrides: &self.own_rules.overrides,
            occasion,
        };
        Graph::infer(input, phase)
    }
}
