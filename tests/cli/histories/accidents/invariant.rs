//! Holds the cluster against what the files are meant to give, and against what it had before.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::repository::{Content, Files, Value};
use crate::harness::{World, secret_value};

#[derive(Default)]
pub struct Invariant {
    seen: BTreeMap<String, Seen>,
    pub comparisons: usize,
}

struct Seen {
    uid: Json,
    value: Option<String>,
    /// Of a chart's Deployment, which no step has a reason to restart.
    template: Option<Json>,
}

impl Invariant {
    /// Panics unless all that is meant to exist, and did, is still the same object with a value
    /// that Git chose or that it had. Returns the first thing that the cluster does not have yet.
    pub fn check(&mut self, world: &World, files: &Files) -> Option<String> {
        let mut unmet = None;
        for (serial, file) in files {
            for meant in file.meant(*serial) {
                let id = &meant.id;
                let live = world.get(&world.fill(id));
                let Some(live) = live.filter(|it| it["metadata"]["deletionTimestamp"].is_null())
                else {
                    assert!(!self.seen.contains_key(id), "{id} was deleted");
                    unmet = Some(format!("{id} is missing"));
                    continue;
                };
                let is_chart = matches!(file.content, Content::Chart { .. });
                let now = Seen {
                    uid: live["metadata"]["uid"].clone(),
                    value: (meant.value != Value::None).then(|| secret_value(&live, "v")),
                    template: is_chart.then(|| live["spec"]["template"].clone()),
                };
                let in_git = match meant.value {
                    Value::FromGit(value) => Some(value),
                    _ => None,
                };
                if let Some(before) = self.seen.get(id) {
                    assert_eq!(now.uid, before.uid, "{id} was made anew");
                    assert!(
                        now.value == before.value || now.value == in_git,
                        "{id} has another value"
                    );
                    assert_eq!(now.template, before.template, "{id} restarts its pods");
                    self.comparisons += 1;
                }
                if in_git.is_some() && now.value != in_git {
                    unmet = Some(format!("{id} has an old value"));
                }
                self.seen.insert(meant.id, now);
            }
        }
        unmet
    }

    /// Gives all objects new UIDs, which count from then on.
    pub fn restore(&mut self, world: &World, files: &Files) {
        for meant in files.iter().flat_map(|(serial, file)| file.meant(*serial)) {
            world.restore(&[&meant.id], true);
            self.seen.get_mut(&meant.id).unwrap().uid = world.uid(&meant.id);
        }
    }

    /// An object that is no longer meant to exist, and still does.
    pub fn leftover(&self, world: &World, files: &Files) -> Option<String> {
        let meant: Vec<_> = files.iter().flat_map(|(serial, file)| file.meant(*serial)).collect();
        let mut removed = self.seen.keys().filter(|id| meant.iter().all(|one| one.id != **id));
        removed.find(|id| world.has(id)).map(|id| format!("{id} was not pruned"))
    }
}
