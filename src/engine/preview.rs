//! A dry run of a sync: the same plan, checked by the server where that is possible. It stores nothing.

use super::apply::{Rehearsal, Writer};
use super::event::{Change, Standing, Summary};
use crate::cluster::concurrently;
use crate::graph::Phase;
use crate::plan::{Action, Plan};

pub async fn applies(writer: Writer<'_>, plan: &Plan) -> Summary {
    let manifests = &writer.app.manifests;
    let mut rehearsals = Vec::new();
    for (index, (manifest, step)) in manifests
        .iter()
        .zip(&plan.steps)
        .enumerate()
        .filter(|(_, (_, step))| step.action.may_write())
    {
        rehearsals.push(async move { (index, writer.rehearse(manifest, step).await) });
    }
    let mut rehearsals: std::collections::HashMap<usize, Rehearsal> =
        concurrently(rehearsals).await.into_iter().collect();

    let mut summary = Summary { planned: Some(Vec::new()), ..Summary::default() };
    for node in
        plan.graph.steps(Phase::Create).concat().into_iter().filter(|&node| node < manifests.len())
    {
        let (manifest, action) = (&manifests[node], &plan.steps[node].action);
        let change = match action {
            Action::Update | Action::DecideLater | Action::Rerun { .. } => Change::Updated,
            Action::Repair => Change::Repaired,
            Action::Adopt => Change::Adopted,
            _ => Change::Created,
        };
        // The server cannot judge an object by what the run would have applied before it.
        let follows_changes = || {
            plan.graph
                .needs_flat(node)
                .iter()
                .any(|edge| plan.steps.get(edge.to).is_some_and(|step| step.action.may_write()))
        };
        match (action, rehearsals.remove(&node)) {
            (Action::Refuse(problem), _) => summary.leave(Standing::Held, problem.clone()),
            (Action::Reject(problem), _) => summary.leave(Standing::Failed, problem.clone()),
            (Action::Skip, _) => {}
            (_, None) => summary.count(Change::Unchanged),
            (_, Some(Rehearsal::Accepted(note))) => summary.plan(&manifest.id, change, note),
            (_, Some(Rehearsal::Replaced(reason))) => {
                summary.plan(&manifest.id, Change::Replaced, Some(reason.into()))
            }
            (_, Some(Rehearsal::Held(problem))) => summary.leave(Standing::Held, problem),
            (_, Some(Rehearsal::Refused { problem, final_word }))
                if final_word && !(manifest.id.kind.built_in().is_none() && follows_changes()) =>
            {
                summary.leave(Standing::Failed, problem)
            }
            (_, Some(Rehearsal::Refused { problem, .. })) if !follows_changes() => {
                summary.leave(Standing::Failed, problem)
            }
            (_, Some(Rehearsal::Refused { .. })) => summary.plan(
                &manifest.id,
                change,
                Some("the server cannot check it before what it needs is applied".into()),
            ),
        }
    }
    summary
}
