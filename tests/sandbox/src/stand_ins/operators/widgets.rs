//! An invented operator that no rule pack knows, with the bad habits of real ones.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Operator, conditions, lookalike, named, observed};
use crate::client::ApiResult;
use crate::resource::{CONFIG_MAPS, Resource, SECRETS};
use crate::stand_ins::Pass;
use crate::value::Fields;
use crate::{Sandbox, StandIn};

const WORKSHOPS: Resource = Resource("widgets.example.com/v1", "workshops");
const WIDGETS: Resource = Resource("widgets.example.com/v1", "widgets");
const FINALIZER: &str = "widgets.example.com/cleanup";
const CLEANUP: Duration = Duration::from_millis(300);

impl Sandbox {
    /// Plays the operator of [`manifests::widgets`](crate::manifests::widgets).
    ///
    /// Workshops and Widgets get a finalizer and a `Ready` condition. A Widget gets an owned
    /// ConfigMap `<name>-state` with copies of its labels and annotations. Its `spec` may set:
    ///
    /// | Field | Effect |
    /// |---|---|
    /// | `workshopRef.name` | The Workshop without which it is neither ready nor released |
    /// | `leaveToken` | It also gets a Secret `<name>-token`, with the copies but no owner |
    /// | `keepConfigMap` | That ConfigMap is re-created, with no owner, whenever it is missing |
    /// | `stuck` | Its finalizer is never lifted |
    #[track_caller]
    pub fn widgets(&self, deployment_id: &str) -> StandIn {
        self.operator(deployment_id, &[WORKSHOPS, WIDGETS, CONFIG_MAPS], |operator, pass| {
            let widgets = operator.list(WIDGETS)?;
            let workshops = operator.list(WORKSHOPS)?;
            for workshop in &workshops {
                pass.attempt(tend_workshop(operator, workshop));
            }
            for widget in &widgets {
                let workshop =
                    named(&workshops, widget.namespace(), widget.text("/spec/workshopRef/name"));
                let is_open = workshop.is_some_and(|workshop| !workshop.is_terminating());
                let result = match widget.is_terminating() {
                    true => clean_up(operator, widget, is_open, pass),
                    false => tend_widget(operator, widget, is_open),
                };
                pass.attempt(result);
            }
            Ok(())
        })
    }
}

fn tend_workshop(operator: &Operator, workshop: &Value) -> ApiResult {
    if workshop.is_terminating() {
        return operator.release(WORKSHOPS, workshop, FINALIZER);
    }
    let workshop = &operator.hold(WORKSHOPS, workshop, FINALIZER)?;
    let ready = conditions(workshop, "Ready", true, "Open", "");
    operator.client.set_status(WORKSHOPS, workshop, observed(workshop, ready))
}

fn tend_widget(operator: &Operator, widget: &Value, workshop_is_open: bool) -> ApiResult {
    let client = &operator.client;
    let widget = &operator.hold(WIDGETS, widget, FINALIZER)?;
    client.ensure(CONFIG_MAPS, &lookalike(widget, &format!("{}-state", widget.name())))?;
    if widget["spec"]["leaveToken"] == true {
        let mut token = lookalike(widget, &format!("{}-token", widget.name()));
        token["metadata"]["ownerReferences"].take();
        token["stringData"] = json!({ "token": widget.uid() });
        client.ensure(SECRETS, &token)?;
    }
    if let Some(name) = widget["spec"]["keepConfigMap"].as_str() {
        let metadata = json!({ "namespace": widget.namespace(), "name": name });
        let kept = json!({ "metadata": metadata, "data": { "keptBy": widget.name() } });
        client.ensure(CONFIG_MAPS, &kept)?;
    }
    let (reason, message) = match workshop_is_open {
        true => ("Built", ""),
        false => ("NoWorkshop", "its Workshop is missing or terminating"),
    };
    let ready = conditions(widget, "Ready", workshop_is_open, reason, message);
    client.set_status(WIDGETS, widget, observed(widget, ready))
}

fn clean_up(
    operator: &Operator,
    widget: &Value,
    workshop_is_open: bool,
    pass: &mut Pass,
) -> ApiResult {
    if workshop_is_open && widget["spec"]["stuck"] != true && pass.has_waited(widget.uid(), CLEANUP)
    {
        operator.release(WIDGETS, widget, FINALIZER)?;
    }
    Ok(())
}
