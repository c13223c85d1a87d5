//! The manifests of an app's delete hooks, in format version 1.
//!
//! A teardown has no source to read them from. They are kept apart from the inventory, which holds
//! no object bodies.

use serde_json::{Value, json};

use super::store::secrets;
use super::{Home, StoreError, codec};
use crate::json::Fields;
use crate::manifest::ObjectId;

fn id(home: &Home) -> ObjectId {
    ObjectId::core("Secret", Some(&home.namespace), &format!("toposync-hooks.{}", home.app))
}

async fn get(home: &Home) -> Result<Option<Value>, StoreError> {
    home.cluster
        .get(&secrets(), &id(home))
        .await
        .map_err(|source| StoreError::Read { id: id(home), source })
}

pub async fn load(home: &Home) -> Result<Vec<Value>, StoreError> {
    let Some(mut secret) = get(home).await? else { return Ok(Vec::new()) };
    let data = secret["data"].take();
    codec::read_head(&data)
        .and_then(|head| codec::decode(&head, &[data]))
        .map_err(|source| StoreError::Unreadable { id: id(home), source })
}

/// With no hooks, the Secret goes. The caller holds the app's lock.
pub async fn save(home: &Home, hooks: &[Value]) -> Result<(), StoreError> {
    let (id, existing) = (id(home), get(home).await?.unwrap_or_default());
    let encoded = codec::encode(&hooks)?;
    let written = if !encoded.further_shards.is_empty() {
        return Err(std::io::Error::other("the delete hooks are too large for one Secret").into());
    } else if hooks.is_empty() {
        home.cluster.delete(&secrets(), &id, json!({})).await.map(drop)
    } else {
        let metadata =
            json!({"name": id.name, "resourceVersion": existing.at("metadata.resourceVersion")});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "toposync.dev/hooks",
            "metadata": metadata,
            "data": encoded.head,
        });
        home.put(&secrets(), &id, &secret).await.map(drop)
    };
    written.map_err(|source| StoreError::Write { id, source })
}
