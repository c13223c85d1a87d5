//! Replacing an object whose immutable fields change, and finding out beforehand what a write would do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::write::{WriteError, Writer};
use crate::cluster::{ApiError, Filter, Resource};
use crate::engine::observe;
use crate::json::Fields;
use crate::live::Live;
use crate::manifest::{Manifest, ObjectId};
use crate::names;
use crate::plan::removal::{census, marks};
use crate::plan::{self, Action, Step};
use crate::problem::Problem;

/// What a dry run of one write found.
pub enum Rehearsal {
    /// With anything worth saying about it.
    Accepted(Option<String>),
    /// With the reason.
    Replaced(&'static str),
    Held(Problem),
    /// `final_word` is false where applying other objects first may change the verdict.
    Refused {
        problem: Problem,
        final_word: bool,
    },
}

/// Whether a refusal calls for a replacement: the manifest opts in, and nothing else is wrong with it.
pub fn is_called_for(manifest: &Manifest, error: &ApiError) -> bool {
    error.is_about_immutable_fields() && marks::allows_replacement(&manifest.body)
}

pub fn remedy(error: &ApiError) -> Option<String> {
    if error.is_missing_namespace() {
        Some("create the namespace, or add a Namespace manifest to the app".into())
    } else if error.is_denied_by_rbac() {
        Some("grant this user get, list, watch, create, patch and delete on the kind".into())
    } else {
        error.is_about_immutable_fields().then(|| {
            format!(
                "undo the change, or annotate the object with `{}: \
                 allow` to have it deleted and created afresh",
                names::REPLACE
            )
        })
    }
}

impl Writer<'_> {
    /// The live object, if the guards let it be deleted.
    async fn replaceable(
        &self,
        resource: &Resource,
        manifest: &Manifest,
        action: &Action,
        body: &Value,
    ) -> Result<Option<Live>, WriteError> {
        let Some(object) = self.cluster.get(resource, &manifest.id).await? else { return Ok(None) };
        let live = Live::new(resource, object);
        let objection = if census::is_container(&manifest.id) {
            Some(
                Problem::new("all that is in it would go with it")
                    .with_remedy("undo the change, or delete it by hand"),
            )
        } else if matches!(action, Action::Adopt | Action::Rerun { adopts: true })
            && !self.decider.adopt
        {
            Some(Problem::new("this app did not create it").with_remedy("sync with --adopt"))
        } else if let Some(pod) = self.pod_that_mounts(&live).await? {
            Some(
                Problem::new(format!("{pod} uses it, so it could not finish terminating"))
                    .with_remedy("scale that pod's workload to 0 first"),
            )
        } else {
            match self.remover.decide_on(vec![live.clone()], &[], &BTreeSet::new()).await {
                Ok(decided) => decided.objection(&manifest.id),
                Err(problem) => Some(problem),
            }
        };
        match objection {
            Some(problem) => {
                let cause = if matches!(action, Action::Rerun { .. }) {
                    "the hook is due"
                } else {
                    "an immutable field changed"
                };
                let message = format!("{cause}, and it is not replaced: {}", problem.message);
                Err(WriteError::Held(Problem { message, ..problem }.about(manifest)))
            }
            // Admission judges only what validation has passed, so it has not seen this body yet.
            None => Ok(self
                .cluster
                .check_creation(resource, &manifest.id, body)
                .await
                .map(|()| Some(live))?),
        }
    }

    async fn pod_that_mounts(&self, claim: &Live) -> Result<Option<ObjectId>, ApiError> {
        if !claim.id().kind.is("PersistentVolumeClaim") {
            return Ok(None);
        }
        let pods = observe::list_in(
            self.cluster,
            &Resource::v1("Pod", "pods", true),
            claim.id().namespace().into_iter().collect(),
            Filter::All,
        )
        .await;
        let mounts = |pod: &Live| {
            pod.body().items("spec.volumes").iter().any(|volume| {
                volume.text("persistentVolumeClaim.claimName") == Some(&claim.id().name)
            })
        };
        Ok(observe::unless_forbidden(pods)?
            .iter()
            .find(|pod| !pod.is_terminating() && mounts(pod))
            .map(|pod| pod.id().clone()))
    }

    /// Deletes an object so that it can be created afresh. Returns it if it lingers.
    pub(super) async fn make_way(
        &self,
        resource: &Resource,
        manifest: &Manifest,
        action: &Action,
        body: &Value,
    ) -> Result<Option<Live>, WriteError> {
        let Some(live) = self.replaceable(resource, manifest, action, body).await? else {
            return Ok(None);
        };
        let lingering =
            self.cluster.delete(resource, &manifest.id, json!({"uid": live.uid()})).await?;
        Ok(lingering.map(|object| Live::new(resource, object)))
    }

    pub async fn rehearse(self, manifest: &Manifest, step: &Step) -> Rehearsal {
        match self.try_rehearsal(manifest, step).await {
            Ok(rehearsal) => rehearsal,
            Err(WriteError::Held(problem)) => Rehearsal::Held(problem),
            Err(WriteError::Api(error)) => Rehearsal::Refused {
                problem: Problem {
                    remedy: remedy(&error),
                    ..Problem::new(self.remover.mask.about(&manifest.id, &error)).about(manifest)
                },
                final_word: !error.is_transient() && !error.may_depend_on_order(),
            },
            Err(error) => Rehearsal::Refused {
                problem: Problem::new(error.to_string()).about(manifest),
                final_word: false,
            },
        }
    }

    async fn try_rehearsal(
        &self,
        manifest: &Manifest,
        step: &Step,
    ) -> Result<Rehearsal, WriteError> {
        let resource = self.resource(manifest).await?;
        if step.action == Action::Recreate {
            return Ok(Rehearsal::Accepted(Some(
                "once the one that is being deleted is gone".into(),
            )));
        }
        let body = plan::body(self.app, self.decider.app, manifest, &step.ceded);
        if let Action::Rerun { .. } = step.action {
            match self.replaceable(&resource, manifest, &step.action, &body).await {
                Err(WriteError::Held(_)) if !plan::hooks::runs_to_completion(manifest) => {}
                result => return result.map(|_| Rehearsal::Replaced("the hook runs again")),
            }
        }
        let live = if step.action == Action::Adopt {
            self.cluster.get(&resource, &manifest.id).await?
        } else {
            None
        };
        let note = live.and_then(|live| super::write::takeover_note(&live, &body, step));
        match self.apply(&resource, manifest, body.clone(), true).await {
            Err(error) if is_called_for(manifest, &error) => self
                .replaceable(&resource, manifest, &step.action, &body)
                .await
                .map(|_| Rehearsal::Replaced("an immutable field changes")),
            Err(error) if super::write::strategy_patch(&error, &body).is_none() => {
                Err(error.into())
            }
            _ => Ok(Rehearsal::Accepted(note)),
        }
    }
}
