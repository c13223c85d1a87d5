//! NiFiKop, as far as order goes. Its statuses have neither conditions nor generations.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Operator, child, named};
use crate::client::ApiResult;
use crate::resource::{Resource, SECRETS};
use crate::stand_ins::Pass;
use crate::value::Fields;
use crate::{Sandbox, StandIn};

const CLUSTERS: Resource = Resource("nifi.konpyutaika.com/v1", "nificlusters");
const USERS: Resource = Resource("nifi.konpyutaika.com/v1", "nifiusers");
const CLUSTER_FINALIZER: &str = "nificlusters.nifi.konpyutaika.com/finalizer";
const USER_FINALIZER: &str = "nifiusers.nifi.konpyutaika.com/finalizer";
const CLEANUP: Duration = Duration::from_millis(500);

impl Sandbox {
    /// Plays the operator of [`manifests::nifikop`](crate::manifests::nifikop).
    ///
    /// A NifiUser's Secret is re-created for as long as the user exists, even while it terminates.
    /// Its finalizer is lifted only while its NifiCluster is alive, so the wrong order hangs.
    #[track_caller]
    pub fn nifikop(&self, deployment_id: &str) -> StandIn {
        self.operator(deployment_id, &[CLUSTERS, USERS, SECRETS], |operator, pass| {
            let users = operator.list(USERS)?;
            let clusters = operator.list(CLUSTERS)?;
            for cluster in &clusters {
                pass.attempt(tend_cluster(operator, cluster));
            }
            for user in &users {
                pass.attempt(issue_certificate(operator, user));
                if let Some(cluster) = living_cluster(&clusters, user) {
                    let result = tend_user(operator, user, cluster, pass);
                    pass.attempt(result);
                }
            }
            Ok(())
        })
    }
}

fn tend_cluster(operator: &Operator, cluster: &Value) -> ApiResult {
    if cluster.is_terminating() {
        return operator.release(CLUSTERS, cluster, CLUSTER_FINALIZER);
    }
    let cluster = &operator.hold(CLUSTERS, cluster, CLUSTER_FINALIZER)?;
    let running = json!({
        "configurationState": "ConfigInSync",
        "gracefulActionState": { "actionState": "GracefulUpscaleSucceeded" },
        "podIsReady": true,
    });
    // A manifest that says nothing of nodes gets one, to keep tests short.
    let nodes: Map<_, _> = match cluster["spec"]["nodes"].as_array() {
        Some(nodes) => nodes.iter().map(|node| (node["id"].to_string(), running.clone())).collect(),
        None => Map::from_iter([("0".into(), running)]),
    };
    let state = if nodes.is_empty() { "NifiClusterNoNodes" } else { "ClusterRunning" };
    operator.client.set_status(CLUSTERS, cluster, json!({ "state": state, "nodesState": nodes }))
}

fn living_cluster<'a>(clusters: &'a [Value], user: &Value) -> Option<&'a Value> {
    let namespace = match user.text("/spec/clusterRef/namespace") {
        "" => user.namespace(),
        other => other,
    };
    named(clusters, namespace, user.text("/spec/clusterRef/name"))
        .filter(|cluster| !cluster.is_terminating())
}

fn issue_certificate(operator: &Operator, user: &Value) -> ApiResult {
    let name = user.text("/spec/secretName");
    if !name.is_empty() && user["spec"]["createCert"] != false {
        let mut secret = child(user, name);
        secret["stringData"] = json!({ "tls.crt": "stand-in", "tls.key": "stand-in" });
        operator.client.ensure(SECRETS, &secret)?;
    }
    Ok(())
}

fn tend_user(operator: &Operator, user: &Value, cluster: &Value, pass: &mut Pass) -> ApiResult {
    if user.is_terminating() {
        if pass.has_waited(user.uid(), CLEANUP) {
            operator.release(USERS, user, USER_FINALIZER)?;
        }
    } else if cluster["status"]["state"] == "ClusterRunning" {
        let user = &operator.hold(USERS, user, USER_FINALIZER)?;
        operator.client.set_status(USERS, user, json!({ "id": user.uid(), "version": 1 }))?;
    }
    Ok(())
}
