//! The stored record of an app, and the lock that admits one writer to it.

mod codec;
pub mod hooks;
mod lock;
mod record;
mod store;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use lock::{Acquired, Lock};
pub use record::{AppState, Entry, Inventory, JobOutcome, Pruned, Round};
pub use store::{Store, StoreError};

use crate::cluster::{ApiError, Cluster, Resource};
use crate::manifest::ObjectId;
use crate::names::AppName;

/// Where an app's inventory and lock are kept.
#[derive(Clone)]
pub struct Home {
    pub cluster: Cluster,
    pub namespace: String,
    pub app: AppName,
}

impl Home {
    /// The name of the app's Lease and of its first Secret.
    fn name(&self) -> String {
        format!("toposync.{}", self.app)
    }

    /// `Cluster::put`, making the state namespace if it is missing.
    async fn put(
        &self,
        resource: &Resource,
        id: &ObjectId,
        body: &Value,
    ) -> Result<Value, ApiError> {
        match self.cluster.put(resource, id, body).await {
            Err(error) if error.is_missing_namespace() => {}
            result => return result,
        }
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        match self
            .cluster
            .put(
                &Resource::namespaces(),
                &ObjectId::core("Namespace", None, &self.namespace),
                &namespace,
            )
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => self.cluster.put(resource, id, body).await,
        }
    }
}
