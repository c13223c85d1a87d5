//! The order of an app as text.

use std::collections::BTreeSet;

use console::style;

use crate::app::App;
use crate::graph::{Graph, Need, Node, Phase, Rule};
use crate::json::Fields;
use crate::manifest::hook::{Hook, Occasion};
use crate::text::{count, one_line, some_of};

/// Longer names push their own line out, not the whole column.
const WIDEST_COLUMN: usize = 60;

pub fn text(graph: &Graph, phase: Phase) -> String {
    let steps = graph.steps(phase);
    let objects = graph.nodes.iter().filter(|node| matches!(node, Node::Object(_))).count();
    let rule = match phase {
        Phase::Create => "Each is applied as soon as its own needs are met",
        Phase::Delete => "Each is deleted as soon as all that needs it is gone",
    };
    let mut lines =
        vec![format!("{} in {}. {rule}.", count(objects, "object"), count(steps.len(), "step"))];
    let predecessors = predecessors(graph, phase);
    let name = |node: usize| one_line(&graph.nodes[node].to_string());
    for (step, nodes) in steps.iter().enumerate() {
        let width =
            nodes.iter().map(|&node| name(node).len()).max().unwrap_or(0).min(WIDEST_COLUMN);
        lines.push(String::new());
        for (position, &node) in nodes.iter().enumerate() {
            let number = style(format!(
                "{:>3}",
                if position == 0 { (step + 1).to_string() } else { String::new() }
            ))
            .bold();
            let described =
                predecessors[node].iter().map(|&(other, need)| match (need, &graph.nodes[other]) {
                    (Need::Ready, Node::Object(_) | Node::Outside(_) | Node::Join(_)) => {
                        format!("{} (ready)", name(other))
                    }
                    _ => name(other),
                });
            lines.push(match some_of(described, 3) {
                none if none.is_empty() => format!("{number}  {}", name(node)),
                some => format!(
                    "{number}  {:width$}  {}",
                    name(node),
                    style(format!("after {some}")).dim()
                ),
            });
        }
    }
    let outside: BTreeSet<String> =
        graph.outside.iter().map(|reference| one_line(&reference.target.to_string())).collect();
    if phase == Phase::Create && !outside.is_empty() {
        lines.push("\nExpected to be in the cluster already:".into());
        lines.extend(outside.iter().map(|target| format!("     {target}")));
    }
    lines.join("\n") + "\n"
}

/// The hooks that come before and after the steps of a teardown.
pub fn delete_hooks(app: &App, phase: Phase) -> String {
    let line = |(occasion, when)| {
        let due = app
            .delete_hooks
            .iter()
            .filter(|body| Hook::of(body).is_some_and(|hook| hook.runs_on(occasion)));
        let names = due.map(|body| {
            format!(
                "{}/{}",
                body.text("kind").unwrap_or_default(),
                body.text("metadata.name").unwrap_or_default()
            )
        });
        Some(some_of(names, 10))
            .filter(|names| !names.is_empty())
            .map(|names| format!("\nHooks that run {when}: {}\n", one_line(&names)))
    };
    [(Occasion::PreDelete, "first"), (Occasion::PostDelete, "last")]
        .into_iter()
        .filter(|_| phase == Phase::Delete)
        .filter_map(line)
        .collect()
}

/// What each node directly follows, the latest first. A Namespace or CRD is named only where
/// nothing else is, since it goes without saying.
fn predecessors(graph: &Graph, phase: Phase) -> Vec<Vec<(usize, Need)>> {
    let mut position = vec![0; graph.nodes.len()];
    graph.order().into_iter().enumerate().for_each(|(index, node)| position[node] = index);
    let mut all = match phase {
        Phase::Create => {
            let telling = |edges: &Vec<crate::graph::Edge>| {
                let obvious = |rule: &Rule| {
                    matches!(rule, Rule::Namespace | Rule::Definition | Rule::Watched)
                };
                let only_obvious = edges.iter().all(|edge| obvious(&edge.reason.rule));
                edges
                    .iter()
                    .filter(|edge| only_obvious || !obvious(&edge.reason.rule))
                    .map(|edge| (edge.to, edge.need))
                    .collect()
            };
            graph.needs.iter().map(telling).collect()
        }
        Phase::Delete => {
            let dependents = graph.dependents();
            let written = |&(node, _): &(usize, Need)| match graph.nodes[node].is_written() {
                true => vec![(node, Need::Exists)],
                false => dependents[node]
                    .iter()
                    .map(|&(dependent, _)| (dependent, Need::Exists))
                    .collect(),
            };
            dependents
                .iter()
                .map(|direct| direct.iter().flat_map(written).collect())
                .collect::<Vec<Vec<_>>>()
        }
    };
    for others in &mut all {
        others.sort_by_key(|&(node, need)| std::cmp::Reverse((position[node], need)));
        others.dedup_by_key(|&mut (node, _)| node);
        if phase == Phase::Delete {
            others.reverse();
        }
    }
    all
}
