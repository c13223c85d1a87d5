//! The chain of reasons behind one object's place in the order.

use std::collections::HashSet;

use console::style;

use crate::graph::{Edge, Graph, Phase};
use crate::manifest::Manifest;
use crate::text::one_line;

/// Deeper chains are cut, which also bounds the recursion.
const MAX_DEPTH: usize = 40;

pub fn text(graph: &Graph, objects: &[Manifest], object: usize, phase: Phase) -> String {
    let origin =
        objects[object].origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
    let mut chain = Chain {
        graph,
        phase,
        lines: vec![one_line(&format!("{}{origin}", objects[object].id))],
        explained: HashSet::new(),
    };
    chain.explain(object, 0, "");
    if chain.lines.len() == 1 {
        chain.lines.push(
            if phase == Phase::Create {
                "needs nothing in this app"
            } else {
                "is needed by nothing in this app"
            }
            .into(),
        );
    }
    for reference in
        graph.outside.iter().filter(|reference| reference.from == object && phase == Phase::Create)
    {
        chain.lines.push(one_line(&format!(
            "refers to {} outside the app, and does not wait for it ({})",
            reference.target, reference.field
        )));
    }
    chain.lines.join("\n") + "\n"
}

struct Chain<'a> {
    graph: &'a Graph,
    phase: Phase,
    lines: Vec<String>,
    explained: HashSet<usize>,
}

impl Chain<'_> {
    /// The nodes that `node` follows, each with the edge between the two.
    fn before(&self, node: usize) -> Vec<(usize, Edge)> {
        let graph = self.graph;
        match self.phase {
            Phase::Create => {
                graph.needs_flat(node).into_iter().map(|edge| (edge.to, edge)).collect()
            }
            Phase::Delete => {
                let named = (0..graph.nodes.len()).filter(|&from| graph.nodes[from].id().is_some());
                named
                    .filter_map(|from| {
                        Some((
                            from,
                            graph.needs_flat(from).into_iter().find(|edge| edge.to == node)?,
                        ))
                    })
                    .collect()
            }
        }
    }

    fn explain(&mut self, node: usize, depth: usize, indent: &str) {
        let before = self.before(node);
        // Claimed up front, so that each is explained where it stands closest to the top.
        let fresh: Vec<bool> =
            before.iter().map(|(other, _)| self.explained.insert(*other)).collect();
        for (position, (other, edge)) in before.iter().enumerate() {
            let (branch, below) =
                if position + 1 == before.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let target = &self.graph.nodes[*other];
            let relation = match self.phase {
                Phase::Create => format!("needs {target} to {}", target.verb(edge.need)),
                Phase::Delete => format!("outlives {target}"),
            };
            let reason = style(one_line(&format!("[{}]", edge.reason))).dim();
            self.lines.push(format!("{indent}{branch} {}  {reason}", one_line(&relation)));
            if fresh[position] && depth < MAX_DEPTH {
                self.explain(*other, depth + 1, &format!("{indent}{below}"));
            }
        }
    }
}
