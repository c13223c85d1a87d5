//! The External Secrets operator, with only its `fake` provider.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Operator, child, conditions, named};
use crate::client::ApiResult;
use crate::resource::{Resource, SECRETS};
use crate::value::Fields;
use crate::{Sandbox, StandIn};

const STORES: Resource = Resource("external-secrets.io/v1", "secretstores");
const EXTERNAL_SECRETS: Resource = Resource("external-secrets.io/v1", "externalsecrets");
/// Long enough that a client which does not wait for the Secret gets ahead of it.
const FETCH: Duration = Duration::from_millis(500);

impl Sandbox {
    /// Plays the operator of [`manifests::external_secrets`](crate::manifests::external_secrets).
    ///
    /// An ExternalSecret gets its Secret after about 500 ms, with the values that its
    /// `spec.data` picks from the SecretStore's `spec.provider.fake.data`.
    #[track_caller]
    pub fn external_secrets(&self, deployment_id: &str) -> StandIn {
        self.operator(deployment_id, &[STORES, EXTERNAL_SECRETS, SECRETS], |operator, pass| {
            let stores = operator.list(STORES)?;
            for store in &stores {
                let ready = conditions(store, "Ready", true, "Valid", "store validated");
                pass.attempt(operator.client.set_status(
                    STORES,
                    store,
                    json!({ "conditions": ready }),
                ));
            }
            for external in &operator.list(EXTERNAL_SECRETS)? {
                if !external.is_terminating() && pass.has_waited(external.uid(), FETCH) {
                    pass.attempt(synchronise(operator, external, &stores));
                }
            }
            Ok(())
        })
    }
}

fn synchronise(operator: &Operator, external: &Value, stores: &[Value]) -> ApiResult {
    let status = match fetch(external, stores) {
        Ok(values) => {
            write_secret(operator, external, values)?;
            json!({
                "conditions": conditions(external, "Ready", true, "SecretSynced", "secret synced"),
                "syncedResourceVersion": format!("{}-fake", external["metadata"]["generation"]),
            })
        }
        Err(why) => {
            json!({ "conditions": conditions(external, "Ready", false, "SecretSyncedError", &why) })
        }
    };
    operator.client.set_status(EXTERNAL_SECRETS, external, status)
}

fn fetch(external: &Value, stores: &[Value]) -> Result<Map<String, Value>, String> {
    let name = external.text("/spec/secretStoreRef/name");
    let store = named(stores, external.namespace(), name)
        .ok_or_else(|| format!("SecretStore {name:?} not found"))?;
    let look_up = |wanted: &Value| {
        let key = wanted.text("/remoteRef/key");
        let entry = (store.items("/spec/provider/fake/data").iter())
            .find(|entry| entry["key"] == key)
            .ok_or_else(|| format!("the provider has no key {key:?}"))?;
        Ok((wanted.text("/secretKey").into(), entry["value"].clone()))
    };
    external.items("/spec/data").iter().map(look_up).collect()
}

fn write_secret(operator: &Operator, external: &Value, values: Map<String, Value>) -> ApiResult {
    let name = external["spec"]["target"]["name"].as_str().unwrap_or(external.name());
    let mut wanted = child(external, name);
    wanted["stringData"] = values.clone().into();
    let secret = operator.client.ensure(SECRETS, &wanted)?;
    if values.iter().any(|(key, value)| secret.secret(key).unwrap_or_default() != value.text("")) {
        operator.client.amend(&SECRETS.of(&secret), &secret, wanted)?;
    }
    Ok(())
}
