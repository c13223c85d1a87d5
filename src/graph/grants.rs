//! An account's bindings, and through them its roles, come before the pods that run as it.

use std::collections::HashMap;

use serde_json::Value;

use super::builder::{Builder, Group};
use super::{Edge, Need, Reason, Rule};
use crate::json::Fields;
use crate::manifest::{GroupKind, Manifest, ObjectId, selector, workload};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The app's bindings, by whom they name.
#[derive(Default)]
pub struct Grants<'a> {
    by_account: HashMap<ObjectId, Vec<usize>>,
    /// Bindings for the group of all accounts of a namespace.
    by_namespace: HashMap<&'a str, Vec<usize>>,
}

impl Grants<'_> {
    pub fn bindings(&self, account: &ObjectId) -> impl Iterator<Item = usize> {
        let shared = account.namespace().and_then(|namespace| self.by_namespace.get(namespace));
        self.by_account.get(account).into_iter().chain(shared).flatten().copied()
    }
}

pub fn add<'a>(builder: &mut Builder<'a>) -> Grants<'a> {
    let mut grants = Grants::default();
    for (index, object) in builder.objects() {
        if object.id.kind.is("RoleBinding") || object.id.kind.is("ClusterRoleBinding") {
            add_subjects(builder, &mut grants, index, object);
        }
        for part in aggregated_parts(builder, object) {
            builder.link(index, part, Need::Exists, Reason::new(Rule::Grants, "aggregationRule"));
        }
    }
    let mut groups = HashMap::<ObjectId, Group>::new();
    for (index, object) in builder.objects() {
        for account in accounts(builder, index, object) {
            let reason = Reason::new(Rule::Grants, format!("the pods run as {account}"));
            // Covers the account `default`, which no field names.
            if let Some(declared) = builder.find(&account) {
                builder.link(index, declared, Need::Exists, reason.clone());
            }
            let group = groups.entry(account).or_insert_with_key(|account| {
                let members = grants.bindings(account).map(|to| Edge {
                    to,
                    need: Need::Exists,
                    reason: reason.clone(),
                });
                Group::new(format!("the grants of {account}"), members.collect())
            });
            builder.link_group(index, group);
        }
    }
    grants
}

/// The account of a workload, or those that a custom resource names for the pods made from it.
fn accounts(builder: &Builder<'_>, index: usize, object: &Manifest) -> Vec<ObjectId> {
    if object.id.kind.built_in().is_some() {
        return workload::account(object).into_iter().collect();
    }
    let targets =
        builder.graph.needs[index].iter().filter_map(|edge| builder.graph.nodes[edge.to].id());
    targets.filter(|id| id.kind.is("ServiceAccount")).cloned().collect()
}

fn add_subjects<'a>(
    builder: &mut Builder<'a>,
    grants: &mut Grants<'a>,
    index: usize,
    binding: &'a Manifest,
) {
    for (position, subject) in binding.body.items("subjects").iter().enumerate() {
        let name = subject.text("name").unwrap_or_default();
        let account = match subject.text("kind") {
            Some("ServiceAccount") => {
                subject.text("namespace").or(binding.id.namespace()).zip(Some(name))
            }
            Some("User") => {
                name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'))
            }
            _ => None,
        };
        if let Some((namespace, name)) = account {
            let account = ObjectId::core("ServiceAccount", Some(namespace), name);
            if let Some(declared) = builder.find(&account) {
                builder.link(
                    index,
                    declared,
                    Need::Exists,
                    Reason::new(Rule::Grants, format!("subjects[{position}]")),
                );
            }
            grants.by_account.entry(account).or_default().push(index);
        } else if let Some(namespace) = name.strip_prefix("system:serviceaccounts:") {
            grants.by_namespace.entry(namespace).or_default().push(index);
        }
    }
}

/// The ClusterRoles of the app whose rules an aggregated ClusterRole takes on.
fn aggregated_parts(builder: &Builder<'_>, role: &Manifest) -> Vec<usize> {
    let selectors = role.body.items("aggregationRule.clusterRoleSelectors");
    if selectors.is_empty() || !role.id.kind.is("ClusterRole") {
        return Vec::new();
    }
    let selected = |&index: &usize| {
        selectors
            .iter()
            .any(|one| selector::matches(one, builder.object(index).body.at("metadata.labels")))
    };
    builder.of_kind(&role.id.kind).filter(selected).collect()
}

/// The policy rules that a binding grants, as far as the app declares them.
pub fn policy_rules<'a>(builder: &Builder<'a>, binding: &Manifest) -> Vec<&'a Value> {
    let kind = GroupKind::new(RBAC, binding.body.text("roleRef.kind").unwrap_or_default());
    let id = builder.input.catalog.id(
        &kind,
        binding.id.namespace(),
        binding.body.text("roleRef.name").unwrap_or_default(),
    );
    let Some(role) = builder.find(&id) else { return Vec::new() };
    let roles = aggregated_parts(builder, builder.object(role)).into_iter().chain([role]);
    roles.flat_map(|role| builder.object(role).body.items("rules")).collect()
}
