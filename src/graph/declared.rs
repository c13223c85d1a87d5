//! Order that the user wrote down: `depends-on` annotations and sync waves.

use std::collections::{BTreeMap, HashMap};

use super::builder::{Builder, Group};
use super::{Edge, Need, Node, Phase, Reason, Rule};
use crate::json::Fields;
use crate::manifest::{GroupKind, ObjectId};
use crate::problem::Problem;

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

pub fn add(builder: &mut Builder<'_>) {
    add_depends_on(builder);
    add_waves(builder);
}

fn add_depends_on(builder: &mut Builder<'_>) {
    let mut outside = HashMap::new();
    for (index, object) in builder.objects() {
        let entries =
            object.body.annotation(DEPENDS_ON).unwrap_or_default().split(',').map(str::trim);
        for entry in entries.filter(|entry| !entry.is_empty()) {
            let problem = |fault: &str| {
                Problem::new(format!("{DEPENDS_ON}: `{entry}` {fault}")).about(object)
            };
            let Some(id) = parse_dependency(entry) else {
                let remedy = "write GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME; the core group is empty";
                builder.errors.push(problem("names no object").with_remedy(remedy));
                continue;
            };
            let target = match builder.find(&id) {
                Some(target) if target == index => {
                    builder
                        .errors
                        .push(problem("is the object itself").with_remedy("remove the entry"));
                    continue;
                }
                Some(target) => target,
                None if builder.phase == Phase::Delete => continue,
                None => *outside
                    .entry(id.clone())
                    .or_insert_with(|| builder.add_node(Node::Outside(id))),
            };
            builder.link(index, target, Need::Ready, Reason::new(Rule::DependsOn, DEPENDS_ON));
        }
    }
}

fn parse_dependency(entry: &str) -> Option<ObjectId> {
    let (group, namespace, kind, name) = match entry.split('/').collect::<Vec<_>>()[..] {
        [group, "namespaces", namespace, kind, name] => (group, Some(namespace), kind, name),
        [group, kind, name] => (group, None, kind, name),
        _ => return None,
    };
    let complete = !kind.is_empty() && !name.is_empty() && namespace != Some("");
    complete.then(|| GroupKind::new(group, kind).named(namespace, name))
}

fn add_waves(builder: &mut Builder<'_>) {
    let mut wave_of = Vec::new();
    for (_, object) in builder.objects() {
        let wave =
            object.body.annotation(SYNC_WAVE).map_or(Ok(0), |wave| wave.trim().parse::<i64>());
        if wave.is_err() {
            builder.graph.warnings.push(
                Problem::new(format!("{SYNC_WAVE} is not a whole number, and counts as 0"))
                    .about(object),
            );
        }
        wave_of.push(wave.unwrap_or(0));
    }
    // As in Argo CD, a Namespace or CRD moves up to the first wave that has its contents.
    let declared = wave_of.clone();
    for (index, _) in builder.objects() {
        for edge in &builder.graph.needs[index] {
            if matches!(edge.reason.rule, Rule::Namespace | Rule::Definition) {
                wave_of[edge.to] = wave_of[edge.to].min(declared[index]);
            }
        }
    }
    let mut waves = BTreeMap::<i64, Vec<usize>>::new();
    wave_of
        .into_iter()
        .enumerate()
        .for_each(|(index, wave)| waves.entry(wave).or_default().push(index));
    for ((wave, members), next) in waves.iter().zip(waves.values().skip(1)) {
        let reason = Reason::new(Rule::Wave, format!("it is in the earlier wave {wave}"));
        let members =
            members.iter().map(|&to| Edge { to, need: Need::Ready, reason: reason.clone() });
        let mut group = Group::new(format!("sync wave {wave}"), members.collect());
        next.iter().for_each(|&index| builder.link_group(index, &mut group));
    }
}
