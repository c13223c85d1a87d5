//! The end of a run in a few lines.

use std::time::Duration;

use console::style;

use crate::engine::event::{Change, Outcome, Planned, Standing, Summary};
use crate::names::AppName;
use crate::text::one_line;

/// Of each sort of unfinished object. `-o json` has them all.
const MOST_LISTED: usize = 10;

pub(super) fn word(change: Change) -> &'static str {
    match change {
        Change::Created => "created",
        Change::Updated => "updated",
        Change::Repaired => "repaired",
        Change::Adopted => "adopted",
        Change::Replaced => "replaced",
        Change::Deleted => "deleted",
        Change::Paused => "paused",
        Change::Unchanged => "unchanged",
    }
}

fn verb(change: Change) -> &'static str {
    match change {
        Change::Created | Change::Paused => "create",
        Change::Updated => "update",
        Change::Repaired => "repair",
        Change::Adopted => "adopt",
        Change::Replaced => "replace",
        Change::Deleted => "delete",
        Change::Unchanged => "keep",
    }
}

/// `done` completes "App shop is ...".
pub fn text(app: &AppName, done: &str, summary: &Summary, took: Duration) -> String {
    let verdict = match summary.outcome {
        Outcome::Done => style(format!("is {done}")).green(),
        Outcome::Held => style("is held by a guard".into()).yellow(),
        Outcome::Failed | Outcome::Rejected => style("failed".into()).red(),
        Outcome::TimedOut => style("timed out".into()).red(),
        Outcome::Interrupted => style("was interrupted".into()).red(),
    };
    let changes: Vec<String> = summary
        .changes
        .iter()
        .map(|(&change, count)| format!("{count} {}", word(change)))
        .collect();
    let changes =
        if changes.is_empty() { "nothing changed".to_owned() } else { changes.join(", ") };
    let mut lines = Vec::new();
    for Planned { object, change, note } in summary.planned.iter().flatten() {
        let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        lines.push(format!("{:<8} {}", verb(*change), one_line(&format!("{object}{note}"))));
    }
    lines.push(match summary.planned {
        Some(_) => format!("A real run of app {app} would end with {changes}."),
        None => {
            format!("App {app} {} after {:.1} s: {changes}.", verdict.bold(), took.as_secs_f64())
        }
    });

    let sorts = [
        (Standing::Failed, "failed"),
        (Standing::Held, "held"),
        (Standing::Waiting, "waiting"),
        (Standing::Blocked, "blocked"),
        (Standing::Pending, "pending"),
    ];
    for (standing, label) in sorts {
        let all: Vec<_> =
            summary.unfinished.iter().filter(|unfinished| unfinished.state == standing).collect();
        for unfinished in all.iter().take(MOST_LISTED) {
            lines.push(format!(
                "  {label:<8} {}",
                super::with_remedy(&unfinished.problem).replace('\n', "\n         ")
            ));
        }
        lines.extend(
            (all.len() > MOST_LISTED)
                .then(|| format!("  {label:<8} and {} more", all.len() - MOST_LISTED)),
        );
    }
    lines.join("\n") + "\n"
}
