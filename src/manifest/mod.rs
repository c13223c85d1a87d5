//! Bytes to Kubernetes objects: reading, identity, normalising and masking. No I/O.

pub mod base64;
pub mod catalog;
pub mod defects;
pub mod emit;
pub mod hook;
mod id;
pub mod mask;
pub mod normalize;
mod pattern;
pub mod policy;
pub mod read;
mod scalar;
pub mod secret;
pub mod selector;
mod separators;
mod slips;
pub mod workload;
mod yaml;

use serde_json::Value;

pub use id::{GroupKind, ObjectId};
pub use pattern::{Pattern, wildcard};
pub use yaml::{Budget, Document};

use crate::json::Fields;
use crate::problem::Origin;

/// One Kubernetes object, with the place where it was written.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub(crate) id: ObjectId,
    pub(crate) body: Value,
    /// `None` for an object that came from the cluster.
    pub(crate) origin: Option<Origin>,
}

impl Manifest {
    /// The object as JSON, as kubectl would send it.
    pub fn json(&self) -> &Value {
        &self.body
    }

    /// The line where the object starts, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.origin.as_ref()?.line
    }

    /// The `v1` of `apps/v1`.
    pub(crate) fn version(&self) -> &str {
        let api_version = self.body.text("apiVersion").unwrap_or_default();
        api_version.rsplit('/').next().unwrap_or_default()
    }
}

/// Where an object stands among `sorted`, which is in the order of identities.
pub(crate) fn position(sorted: &[Manifest], id: &ObjectId) -> Option<usize> {
    sorted.binary_search_by(|object| object.id.cmp(id)).ok()
}

/// Reads test input and places it in the namespace `ns`.
#[cfg(test)]
pub fn parse(yaml: &str) -> Vec<Manifest> {
    let mut manifests = crate::read_manifests("test.yaml", yaml.as_bytes()).unwrap();
    let rules = crate::rules::Rules::built_in();
    let catalog = catalog::Catalog::offline(rules.scopes(), &manifests);
    assert_eq!(catalog.place(&mut manifests, "ns"), []);
    manifests
}
