//! Kafkas and their node pools. Like the real operator, this one serves a terminating Kafka.

use serde_json::{Value, json};

use super::{Clusters, KAFKAS, POOLS, generated, invalid, ready};
use crate::client::{ApiResult, Client};
use crate::resource::{SECRETS, SERVICES};
use crate::stand_ins::load_balancer::awaits_address;
use crate::stand_ins::operators::{Operator, conditions};
use crate::value::Fields;

pub(super) fn reconcile(operator: &Operator, kafka: &Value, clusters: &Clusters) -> ApiResult {
    let client = &operator.client;
    create_authorities(client, kafka)?;
    let pools = clusters.pools_of(kafka);
    if pools.is_empty() {
        let message = format!("No KafkaNodePools found for Kafka cluster {}", kafka.name());
        let status = invalid(kafka, "InvalidConfigurationException", &message);
        return client.set_status(KAFKAS, kafka, status);
    }
    report_pools(client, &pools)?;
    let status = if create_services(client, kafka)?.iter().any(awaits_address) {
        // The real status does not say which Service it waits for either.
        let message = "Kafka cluster is being deployed";
        json!({ "conditions": conditions(kafka, "NotReady", true, "Creating", message) })
    } else {
        ready(kafka)
    };
    client.set_status(KAFKAS, kafka, status)
}

fn part(kafka: &Value, suffix: &str) -> Value {
    generated(kafka, &format!("{}-{suffix}", kafka.name()), kafka.name())
}

fn create_authorities(client: &Client, kafka: &Value) -> ApiResult {
    for (suffix, key) in [
        ("cluster-ca", "ca.key"),
        ("cluster-ca-cert", "ca.crt"),
        ("clients-ca", "ca.key"),
        ("clients-ca-cert", "ca.crt"),
    ] {
        let mut secret = part(kafka, suffix);
        secret["stringData"] = json!({ key: "stand-in" });
        client.ensure(SECRETS, &secret)?;
    }
    Ok(())
}

/// A pool's status tells its nodes, and never that it is ready.
fn report_pools(client: &Client, pools: &[&Value]) -> ApiResult {
    let mut first = 0;
    for pool in pools {
        let replicas = pool["spec"]["replicas"].as_u64().unwrap_or(1);
        let status = json!({
            "observedGeneration": pool["metadata"]["generation"],
            "replicas": replicas,
            "nodeIds": Vec::from_iter(first..first + replicas),
        });
        client.set_status(POOLS, pool, status)?;
        first += replicas;
    }
    Ok(())
}

fn create_services(client: &Client, kafka: &Value) -> ApiResult<Vec<Value>> {
    let ensure = |suffix: &str, kind: &str, port: Option<u64>| {
        let mut service = part(kafka, suffix);
        service["spec"] = json!({ "type": kind, "ports": [{ "port": port.unwrap_or(9092) }] });
        client.ensure(SERVICES, &service)
    };
    let mut services = vec![ensure("kafka-bootstrap", "ClusterIP", None)?];
    for listener in kafka.items("/spec/kafka/listeners") {
        if listener["type"] == "loadbalancer" {
            let suffix = format!("kafka-{}-bootstrap", listener.text("/name"));
            services.push(ensure(&suffix, "LoadBalancer", listener["port"].as_u64())?);
        }
    }
    Ok(services)
}
