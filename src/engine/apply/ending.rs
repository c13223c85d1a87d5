//! When a run is over, and what it leaves on record.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::settle::SETTLING_TIME;
use super::{Applied, Run, State};
use crate::cluster::Lock;
use crate::engine::event::{Outcome, Standing};
use crate::engine::waits::LAST_DIAGNOSIS_TIMEOUT;

/// How long a run that has failed, and has nothing left to apply, still waits for the rest.
const WIND_DOWN: Duration = Duration::from_secs(10);

impl Run<'_, '_> {
    /// Whether the resources of replaced operators have stayed ready for long enough.
    pub(super) fn is_settled(&mut self) -> bool {
        let settled = !self.setup.wait || self.settling.is_over();
        for operator in self.settling.operators.clone() {
            match settled {
                true => self.end_wait(operator),
                false => self.waits.set(
                    operator,
                    format!(
                        "its pods were replaced, so its resources must stay ready for {} s",
                        SETTLING_TIME.as_secs()
                    ),
                ),
            }
        }
        settled
    }

    /// Whether the run has failed, can apply nothing more, and has waited a little for the rest.
    pub(super) fn is_hopeless(&mut self) -> bool {
        let failed = |state: &State| matches!(state, State::Failed(_) | State::Parked { .. });
        let mut open: Vec<usize> =
            (0..self.nodes.len()).filter(|&node| failed(&self.nodes[node].state)).collect();
        if open.is_empty() {
            self.wind_down = None;
            return false;
        }
        let mut doomed = vec![false; self.nodes.len()];
        while let Some(node) = open.pop() {
            open.extend(
                self.schedule
                    .held_back_by(node)
                    .into_iter()
                    .filter(|&other| !std::mem::replace(&mut doomed[other], true)),
            );
        }
        let may_write = self.nodes.iter().zip(doomed).any(|(node, doomed)| {
            node.action.may_write()
                && !doomed
                && matches!(node.state, State::Blocked | State::Writing | State::AwaitingRemoval)
        });
        self.wind_down =
            if may_write { None } else { self.wind_down.or(Some(Instant::now() + WIND_DOWN)) };
        self.wind_down.is_some_and(|end| end <= Instant::now())
    }

    pub(super) async fn conclude(mut self, stop: Option<Outcome>) -> Applied {
        self.withdraw_unused_intent();
        self.note_what_prunes_wait_for();
        if self.result.replan.is_some() {
            (0..self.nodes.len()).for_each(|node| self.end_wait(node));
            return self.result;
        }
        if matches!(stop, Some(Outcome::TimedOut | Outcome::Failed)) {
            let causes = timeout(LAST_DIAGNOSIS_TIMEOUT, self.diagnosis(Duration::ZERO)).await;
            self.waits.set_causes(causes.unwrap_or_default(), self.setup.mask);
        }
        for node in std::mem::take(&mut self.parked) {
            if let State::Parked { problem, .. } = &self.nodes[node].state {
                self.enter(node, State::Failed(problem.clone()));
            }
        }
        for node in 0..self.nodes.len() {
            if let Some((standing, problem)) = self.unfinished(node) {
                self.result.summary.leave(standing, problem);
            }
        }
        if self.setup.lock.is_some_and(Lock::is_lost) {
            self.result.summary.leave(Standing::Failed, Lock::lost());
        }
        self.result.summary.outcome = self.result.summary.outcome.max(stop.unwrap_or_default());
        self.result
    }

    fn withdraw_unused_intent(&mut self) {
        let unattempted =
            self.setup.writer.app.manifests.iter().zip(&self.setup.plan.steps).zip(&self.nodes);
        for ((manifest, _), _) in
            unattempted.filter(|((_, step), node)| step.action.may_write() && !node.attempted)
        {
            match self.setup.recorded.get(&manifest.id) {
                Some(entry) => {
                    self.store.inventory.objects.insert(manifest.id.clone(), entry.clone())
                }
                None => self.store.inventory.objects.remove(&manifest.id),
            };
        }
    }
}
