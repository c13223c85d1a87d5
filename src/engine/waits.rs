//! What a run is waiting for, and when each wait is worth a word.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// A shorter wait is over before anyone could read about it.
const WORTH_TELLING: Duration = Duration::from_millis(400);

struct Wait {
    since: Instant,
    reason: String,
    /// What a diagnosis found behind the reason.
    cause: Option<String>,
    told: Option<String>,
}

impl Wait {
    fn text(&self) -> String {
        match &self.cause {
            Some(cause) if !self.reason.contains(cause.as_str()) => {
                format!("{}; {cause}", self.reason)
            }
            _ => self.reason.clone(),
        }
    }
}

/// The waits of a run, by node.
#[derive(Default)]
pub struct Waits(BTreeMap<usize, Wait>);

impl Waits {
    pub fn set(&mut self, node: usize, reason: String) {
        let wait = self.0.entry(node).or_insert_with(|| Wait {
            since: Instant::now(),
            reason: String::new(),
            cause: None,
            told: None,
        });
        wait.reason = reason;
    }

    pub fn set_cause(&mut self, node: usize, cause: Option<String>) {
        if let Some(wait) = self.0.get_mut(&node) {
            wait.cause = cause;
        }
    }

    /// Ends a wait. Returns whether it had been told.
    pub fn end(&mut self, node: usize) -> bool {
        self.0.remove(&node).is_some_and(|wait| wait.told.is_some())
    }

    pub fn text(&self, node: usize) -> Option<String> {
        self.0.get(&node).map(Wait::text)
    }

    pub fn lasting(&self, least: Duration) -> impl Iterator<Item = usize> {
        self.0.iter().filter(move |(_, wait)| wait.since.elapsed() >= least).map(|(&node, _)| node)
    }

    /// The waits that are new or have a new reason. Each is returned once.
    pub fn news(&mut self) -> Vec<(usize, String)> {
        let lasting = self.0.iter_mut().filter(|(_, wait)| wait.since.elapsed() >= WORTH_TELLING);
        lasting
            .filter_map(|(&node, wait)| {
                let text = wait.text();
                (wait.told.replace(text.clone()).as_ref() != Some(&text)).then_some((node, text))
            })
            .collect()
    }
}
