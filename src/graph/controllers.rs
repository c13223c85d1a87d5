//! A custom resource needs its operator: the workload whose account may write the kind's status.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::builder::{Builder, Group};
use super::grants::{self, Grants};
use super::{Edge, Need, Phase, Reason, Rule};
use crate::json::Fields;
use crate::manifest::{GroupKind, Manifest, catalog, workload};

/// A workload's right to change resources of one API group.
struct Right<'a> {
    workload: usize,
    binding: &'a Manifest,
    rule: &'a Value,
}

impl Right<'_> {
    fn covers_status(&self, plural: &str) -> bool {
        self.rule.texts("resources").any(|resource| {
            matches!(resource, "*" | "*/status") || resource.strip_suffix("/status") == Some(plural)
        })
    }

    fn covers_object(&self, plural: &str) -> bool {
        self.rule.texts("resources").any(|resource| {
            resource == plural || resource.strip_suffix("/finalizers") == Some(plural)
        })
    }

    fn reaches(&self, namespace: Option<&str>) -> bool {
        self.binding.id.namespace().is_none_or(|own| Some(own) == namespace)
    }

    fn edge(&self, to: usize, rule: Rule, resource: &str) -> Edge {
        Edge {
            to,
            need: Need::Ready,
            reason: Reason::new(
                rule,
                format!("{} lets the operator write {resource}", self.binding.id),
            ),
        }
    }
}

pub fn add(builder: &mut Builder<'_>, grants: &Grants<'_>) {
    let rights = rights_by_group(builder, grants);
    let admins = if builder.phase == Phase::Delete { admins(builder, grants) } else { Vec::new() };
    let mut operators = HashMap::<(&GroupKind, Option<&str>), Group>::new();
    for (index, object) in builder.objects() {
        let defined = catalog::defined_kind(object);
        let kind = defined.as_ref().unwrap_or(&object.id.kind);
        if kind.built_in().is_some() {
            continue;
        }
        let rights = rights.get(&*kind.group).map_or(&[][..], Vec::as_slice);
        let plural = builder.input.catalog.plural(kind);
        if defined.is_some() {
            // Most operators exit when a kind that they watch is not served.
            for right in rights.iter().filter(|right| right.covers_status(&plural)) {
                let edge = right.edge(index, Rule::Watched, &format!("{plural}/status"));
                builder.link(right.workload, index, edge.need, edge.reason.clone());
                // A teardown takes the CRDs last, after the operator's account and role too.
                let binding =
                    builder.find(&right.binding.id).filter(|_| builder.phase == Phase::Delete);
                let grants = binding.iter().flat_map(|&binding| &builder.graph.needs[binding]);
                for grant in grants.map(|grant| grant.to).collect::<Vec<_>>() {
                    if builder.graph.nodes[grant].id().is_some_and(|id| {
                        ["ServiceAccount", "Role", "ClusterRole"]
                            .iter()
                            .any(|kind| id.kind.is(kind))
                    }) {
                        builder.link(grant, index, Need::Exists, edge.reason.clone());
                    }
                }
            }
            continue;
        }
        let group =
            operators.entry((&object.id.kind, object.id.namespace())).or_insert_with(|| {
                let mut members =
                    operators_of(rights, &plural, object.id.namespace(), builder.phase);
                if members.is_empty() {
                    members = possible_operators(&admins, object.id.namespace());
                }
                Group::new(format!("the operators of {}", kind.kind), members)
            });
        builder.link_group(index, group);
    }
}

fn operators_of(
    rights: &[Right<'_>],
    plural: &str,
    namespace: Option<&str>,
    phase: Phase,
) -> Vec<Edge> {
    let in_reach = || rights.iter().filter(|right| right.reaches(namespace));
    let by_workload = |right: &Right<'_>, resource: &str| {
        (right.workload, right.edge(right.workload, Rule::Controller, resource))
    };
    let status = format!("{plural}/status");
    let mut operators: BTreeMap<usize, Edge> = in_reach()
        .filter(|right| right.covers_status(plural))
        .map(|right| by_workload(right, &status))
        .collect();
    // A kind may have finalizers and no status. Whoever may lift them has to outlive it.
    if operators.is_empty() && phase == Phase::Delete {
        operators = in_reach()
            .filter(|right| right.covers_object(plural))
            .map(|right| by_workload(right, plural))
            .collect();
    }
    operators.into_values().collect()
}

/// Workloads whose rights are unbounded or not in the app, each with the binding that gives them.
fn admins<'a>(builder: &Builder<'a>, grants: &Grants<'_>) -> Vec<(usize, &'a Manifest)> {
    let mut admins = Vec::new();
    for (index, object) in builder.objects().filter(|(_, object)| workload::keeps_running(object)) {
        for binding in workload::account(object)
            .iter()
            .flat_map(|account| grants.bindings(account))
            .map(|binding| builder.object(binding))
        {
            let rules = grants::policy_rules(builder, binding);
            let unbounded = rules.is_empty()
                || rules
                    .iter()
                    .any(|rule| rule.texts("apiGroups").any(|group| group == "*") && writes(rule));
            admins.extend(unbounded.then_some((index, binding)));
        }
    }
    admins
}

/// Any of them may be the operator. Guessing so costs a deletion nothing, and not to could wedge it.
fn possible_operators(admins: &[(usize, &Manifest)], namespace: Option<&str>) -> Vec<Edge> {
    let in_reach = admins
        .iter()
        .filter(|(_, binding)| binding.id.namespace().is_none_or(|own| Some(own) == namespace));
    let reason = |binding: &Manifest| {
        Reason::new(Rule::Controller, format!("{} may make it the operator", binding.id))
            .soft_if(true)
    };
    in_reach.map(|&(to, binding)| Edge { to, need: Need::Ready, reason: reason(binding) }).collect()
}

fn writes(rule: &Value) -> bool {
    rule.texts("verbs").any(|verb| matches!(verb, "update" | "patch" | "*"))
}

fn rights_by_group<'a>(
    builder: &Builder<'a>,
    grants: &Grants<'_>,
) -> HashMap<&'a str, Vec<Right<'a>>> {
    let mut rights = HashMap::<_, Vec<_>>::new();
    for (index, object) in builder.objects().filter(|(_, object)| workload::keeps_running(object)) {
        let Some(account) = workload::account(object) else { continue };
        for binding in grants.bindings(&account).map(|binding| builder.object(binding)) {
            for rule in
                grants::policy_rules(builder, binding).into_iter().filter(|rule| writes(rule))
            {
                // A wildcard group is kept under `*`, where no kind looks: it marks an admin, not an operator.
                rule.texts("apiGroups").for_each(|group| {
                    rights.entry(group).or_default().push(Right { workload: index, binding, rule })
                });
            }
        }
    }
    rights
}
