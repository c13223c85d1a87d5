//! Strimzi's cluster, topic and user operators, as far as order goes.

mod clusters;
mod topics;
mod users;

use serde_json::Value;

use super::{conditions, lookalike, named, observed};
use crate::resource::{Resource, SECRETS, SERVICES};
use crate::value::Fields;
use crate::{Sandbox, StandIn};

const KAFKAS: Resource = Resource("kafka.strimzi.io/v1", "kafkas");
const POOLS: Resource = Resource("kafka.strimzi.io/v1", "kafkanodepools");
const TOPICS: Resource = Resource("kafka.strimzi.io/v1", "kafkatopics");
const USERS: Resource = Resource("kafka.strimzi.io/v1", "kafkausers");
const CLUSTER_LABEL: &str = "strimzi.io/cluster";

impl Sandbox {
    /// Plays the operator of [`manifests::strimzi`](crate::manifests::strimzi).
    ///
    /// - A Kafka is ready once it has a node pool and its load balancers have addresses.
    ///   Its topics and users are served only then.
    /// - A labelled Secret without its KafkaUser is deleted, and a user without a password
    ///   gets a random one.
    /// - Topics get a finalizer unless the image's tag is `1`. A change of image adds it at once
    ///   and leaves every topic not ready for 3 s.
    #[track_caller]
    pub fn strimzi(&self, deployment_id: &str) -> StandIn {
        let watched = [KAFKAS, POOLS, TOPICS, USERS, SECRETS, SERVICES];
        let mut topic_operator = topics::TopicOperator::default();
        self.operator(deployment_id, &watched, move |operator, pass| {
            // Topics are read first, so that none is judged by an older view of its Kafka.
            let topics = operator.list(TOPICS)?;
            let clusters =
                Clusters { kafkas: operator.list(KAFKAS)?, pools: operator.list(POOLS)? };
            topic_operator.reconcile(operator, &topics, &clusters, pass);
            for kafka in &clusters.kafkas {
                pass.attempt(clusters::reconcile(operator, kafka, &clusters));
            }
            users::reconcile(operator, &clusters, pass)
        })
    }
}

/// The Kafkas and node pools, as read at the start of a pass.
struct Clusters {
    kafkas: Vec<Value>,
    pools: Vec<Value>,
}

impl Clusters {
    /// The Kafka that an object names in its cluster label.
    fn kafka_of(&self, member: &Value) -> Option<&Value> {
        named(&self.kafkas, member.namespace(), member.label(CLUSTER_LABEL)?)
    }

    fn serves(&self, member: &Value) -> bool {
        self.kafka_of(member).is_some_and(Fields::is_ready)
    }

    fn pools_of(&self, kafka: &Value) -> Vec<&Value> {
        let belongs =
            |pool: &&Value| self.kafka_of(pool).is_some_and(|own| own.uid() == kafka.uid());
        self.pools.iter().filter(belongs).collect()
    }
}

/// An object made for `parent`, which is its owner but not its controller.
fn generated(parent: &Value, name: &str, cluster: &str) -> Value {
    let mut object = lookalike(parent, name);
    let metadata = &mut object["metadata"];
    metadata["ownerReferences"][0]["controller"] = false.into();
    metadata["labels"][CLUSTER_LABEL] = cluster.into();
    metadata["labels"]["strimzi.io/kind"] = parent["kind"].clone();
    metadata["labels"]["app.kubernetes.io/managed-by"] = match parent.text("/kind") {
        "KafkaUser" => "strimzi-user-operator".into(),
        _ => "strimzi-cluster-operator".into(),
    };
    object
}

fn ready(object: &Value) -> Value {
    observed(object, conditions(object, "Ready", true, "", ""))
}

fn invalid(object: &Value, reason: &str, message: &str) -> Value {
    observed(object, conditions(object, "NotReady", true, reason, message))
}
