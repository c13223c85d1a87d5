//! A pod's status, as a kubelet words it.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::value::Fields;

/// The state of a pod's containers, which all share one fate here.
#[derive(PartialEq)]
pub(super) enum State {
    /// Not started yet, with the reason and the message.
    Waiting(&'static str, String),
    Crashing,
    Running,
    Exited(i32),
}

pub(super) fn render(pod: &Value, state: &State, address: &str) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let phase = match state {
        State::Waiting(..) => "Pending",
        State::Crashing | State::Running => "Running",
        State::Exited(0) => "Succeeded",
        State::Exited(_) => "Failed",
    };
    let (ready, reason) = match state {
        State::Running => ("True", None),
        State::Exited(0) => ("False", Some("PodCompleted")),
        State::Exited(_) => ("False", Some("PodFailed")),
        State::Waiting(..) | State::Crashing => ("False", Some("ContainersNotReady")),
    };
    let condition = |kind, status, reason: Option<&str>| {
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "lastTransitionTime": now,
        })
    };
    let containers: Vec<_> = (pod.items("/spec/containers").iter())
        .map(|container| container_status(pod, container, state, &now))
        .collect();
    json!({
        "phase": phase,
        "observedGeneration": pod["metadata"]["generation"],
        "startTime": pod["status"]["startTime"].as_str().unwrap_or(&now),
        "podIP": address,
        "podIPs": [{ "ip": address }],
        "conditions": [
            condition("PodScheduled", "True", None),
            condition("Initialized", "True", None),
            condition("ContainersReady", ready, reason),
            condition("Ready", ready, reason),
        ],
        "containerStatuses": containers,
    })
}

fn container_status(pod: &Value, container: &Value, state: &State, now: &str) -> Value {
    let name = container.text("/name");
    let waiting = |reason, message| json!({ "waiting": { "reason": reason, "message": message } });
    let terminated = |code| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        let end =
            json!({ "exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now });
        json!({ "terminated": end })
    };
    let current = match state {
        State::Waiting(reason, message) => waiting(*reason, message.clone()),
        State::Crashing => waiting(
            "CrashLoopBackOff",
            format!("back-off 10s restarting failed container={name} pod={}", pod.name()),
        ),
        State::Running => json!({ "running": { "startedAt": now } }),
        State::Exited(code) => terminated(*code),
    };
    let crashing = *state == State::Crashing;
    json!({
        "name": name,
        "image": container["image"],
        "imageID": "",
        "ready": *state == State::Running,
        "started": *state == State::Running,
        "restartCount": u8::from(crashing),
        "state": current,
        "lastState": if crashing { terminated(1) } else { json!({}) },
    })
}
