//! The paths of the Kubernetes API.

use serde_json::Value;

use crate::value::Fields;

/// An `apiVersion` and a plural: where the objects of one kind live.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Resource<'a>(pub &'a str, pub &'a str);

pub(crate) const CONFIG_MAPS: Resource = Resource("v1", "configmaps");
pub(crate) const ENDPOINT_SLICES: Resource = Resource("discovery.k8s.io/v1", "endpointslices");
pub(crate) const PODS: Resource = Resource("v1", "pods");
pub(crate) const SECRETS: Resource = Resource("v1", "secrets");
pub(crate) const SERVICES: Resource = Resource("v1", "services");
pub(crate) const SERVICE_ACCOUNTS: Resource = Resource("v1", "serviceaccounts");

impl Resource<'_> {
    /// The path of the collection. An empty namespace means the whole cluster.
    pub fn all(self, namespace: &str) -> String {
        let Self(api_version, plural) = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match namespace {
            "" => format!("/{root}/{api_version}/{plural}"),
            _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }

    pub fn one(self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.all(namespace))
    }

    pub fn of(self, object: &Value) -> String {
        self.one(object.namespace(), object.name())
    }
}
