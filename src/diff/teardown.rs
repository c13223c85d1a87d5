//! The preview of an app whose declaration goes, and takes the objects along.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::assemble::Draft;
use super::{AppPreview, view};
use crate::app::App;
use crate::cluster::Resource;
use crate::graph::Graph;
use crate::json;
use crate::live::Live;
use crate::manifest::mask::Mask;
use crate::manifest::{Manifest, normalize};
use crate::plan::removal::census::Census;
use crate::plan::removal::consent::Consent;
use crate::plan::removal::guards::Guards;
use crate::plan::removal::{Removal, Situation};

/// Everything is meant to go, so the mass guard has no say. The other guards do.
pub fn preview(app: &App, state_namespace: &str) -> AppPreview {
    let leaving: Vec<Live> = app.manifests.iter().map(as_if_live).collect();
    let situation = Situation {
        leaving: &leaving,
        staying: &[],
        census: &Census::default(),
        catalog: &app.catalog,
        overrides: &app.own_rules.overrides,
        generated: &BTreeSet::new(),
        guards: Guards {
            rules: &app.rules,
            consent: &Consent::Flags { allowed: Vec::new(), command: String::new() },
            state_namespace,
            user: "",
            impersonates: false,
            scale: None,
        },
    };
    let shown = |manifest: &Manifest| {
        (manifest.id.clone(), view::plain(normalize::as_sent(manifest, &app.rules.ca_injectors)))
    };
    let draft = Draft {
        manifests: &[],
        graph: &Graph::default(),
        edits: Vec::new(),
        removal: &Removal { contents: HashMap::new(), ..situation.decide() },
        leaving: app.manifests.iter().map(shown).collect(),
        lost_products: HashSet::new(),
        doubt: None,
        mask: &Mask::of(app.manifests.iter()),
        risks: Vec::new(),
        warnings: Vec::new(),
    };
    draft.assemble()
}

fn as_if_live(manifest: &Manifest) -> Live {
    let mut body = manifest.body.clone();
    normalize::set_namespace(&mut body, manifest.id.namespace());
    json::insert(&mut body, "metadata", "uid", format!("{:?}", manifest.id));
    json::remove(&mut body, "metadata.ownerReferences");
    let resource = Resource {
        kind: manifest.id.kind.clone(),
        version: manifest.version().into(),
        plural: "".into(),
        namespaced: manifest.id.namespace.is_some(),
        stored: true,
    };
    Live::new(&resource, body)
}
