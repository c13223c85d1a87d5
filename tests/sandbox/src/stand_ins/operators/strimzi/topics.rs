//! KafkaTopics, and the upgrade that first gives them a finalizer.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Clusters, TOPICS, ready};
use crate::client::ApiResult;
use crate::stand_ins::Pass;
use crate::stand_ins::operators::{Operator, conditions, observed};
use crate::value::Fields;

const FINALIZER: &str = "strimzi.io/topic-operator";
const RECOVERY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct TopicOperator {
    /// The image of the last pass.
    image: Option<String>,
    upgrade: Option<Upgrade>,
}

enum Upgrade {
    Marking,
    /// Every topic has been not ready since this time.
    Recovering(Instant),
}

impl TopicOperator {
    pub fn reconcile(
        &mut self,
        operator: &Operator,
        topics: &[Value],
        clusters: &Clusters,
        pass: &mut Pass,
    ) {
        if self.image.replace(operator.image.clone()).is_some_and(|old| old != operator.image) {
            self.upgrade = Some(Upgrade::Marking);
        }
        self.upgrade.take_if(
            |upgrade| matches!(upgrade, Upgrade::Recovering(since) if since.elapsed() >= RECOVERY),
        );
        let mut complete = true;
        for topic in topics {
            complete &= pass.attempt(self.tend(operator, topic, clusters)).is_some();
        }
        if let Some(upgrade) = &mut self.upgrade {
            pass.repeat();
            if complete && matches!(upgrade, Upgrade::Marking) {
                *upgrade = Upgrade::Recovering(Instant::now());
            }
        }
    }

    fn tend(&self, operator: &Operator, topic: &Value, clusters: &Clusters) -> ApiResult {
        if topic.is_terminating() {
            // Erasing a topic takes the Kafka's entity operator and the pools' brokers.
            if clusters.kafka_of(topic).is_some_and(|kafka| !clusters.pools_of(kafka).is_empty()) {
                operator.release(TOPICS, topic, FINALIZER)?;
            }
            return Ok(());
        }
        if self.upgrade.is_none() && !clusters.serves(topic) {
            return Ok(());
        }
        let topic = &match operator.image.ends_with(":1") {
            true => topic.clone(),
            false => operator.hold(TOPICS, topic, FINALIZER)?,
        };
        let status = match self.upgrade {
            Some(_) => {
                let message = "The brokers are restarting";
                observed(topic, conditions(topic, "Ready", false, "KafkaError", message))
            }
            None => ready(topic),
        };
        operator.client.set_status(TOPICS, topic, status)
    }
}
