//! Rule packs: what a kind refers to, what it makes, when it is ready and what data it holds.

mod expr;
pub mod format;
mod path;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use expr::{Expr, Variables};
use format::{Pack, Product, Readiness, Reference, SkipWait};

use crate::manifest::catalog::Scope;
use crate::manifest::{GroupKind, Manifest, ObjectId, Pattern};
use crate::own_file;
use crate::problem::{Origin, Problem};

const BUILT_IN: &[&str] = &[
    include_str!("packs/kubernetes.yaml"),
    include_str!("packs/argo-workflows.yaml"),
    include_str!("packs/cert-manager.yaml"),
    include_str!("packs/cloudnative-pg.yaml"),
    include_str!("packs/external-secrets.yaml"),
    include_str!("packs/gateway-api.yaml"),
    include_str!("packs/nifikop.yaml"),
    include_str!("packs/prometheus-operator.yaml"),
    include_str!("packs/sealed-secrets.yaml"),
    include_str!("packs/strimzi.yaml"),
];

/// Fragments that include one another more deeply than this are taken to form a loop.
const MAX_INCLUDE_DEPTH: usize = 8;

/// A user's pack as written. The inventory keeps it, since a teardown has no source to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackText {
    pub file: String,
    pub text: String,
}

/// A rule, and the name of the pack that it came from.
#[derive(Debug)]
pub struct Sourced<T> {
    pub pack: Arc<str>,
    pub rule: T,
}

/// All that the packs say about one kind.
#[derive(Debug, Default)]
pub struct KindRules {
    scope: Option<Scope>,
    pub references: Vec<Sourced<Reference>>,
    pub products: Vec<Sourced<Product>>,
    pub owns: Vec<GroupKind>,
    pub readiness: Option<Readiness>,
    pub skip_wait: Vec<SkipWait>,
    holds_data: Option<format::HoldsData>,
}

#[derive(Debug, Default)]
pub struct Rules {
    kinds: HashMap<GroupKind, KindRules>,
    /// Annotations that ask an injector to fill in a CA bundle.
    pub ca_injectors: Vec<String>,
    ambient: Vec<Pattern>,
}

impl Rules {
    #[cfg(test)]
    pub fn built_in() -> &'static Self {
        static RULES: std::sync::LazyLock<Rules> =
            std::sync::LazyLock::new(|| Rules::load(&[]).unwrap());
        &RULES
    }

    /// The built-in packs and the user's. One of the same name replaces a built-in pack.
    pub fn load(own: &[PackText]) -> Result<Self, Vec<Problem>> {
        let built_in = BUILT_IN.iter().map(|text| ("built-in rule pack", *text));
        let own = own.iter().map(|pack| (pack.file.as_str(), pack.text.as_str()));
        let (mut packs, mut problems) = (Vec::<(Origin, Pack)>::new(), Vec::new());
        let mut fragments = BTreeMap::new();
        for (index, (file, text)) in built_in.chain(own).enumerate() {
            match own_file::parse::<Pack>(file, text, "RulePack") {
                Ok(pack) => {
                    // A broken expression of the user's must fail the load. Ours are tested
                    // instead, and compiled when first used.
                    if index >= BUILT_IN.len() {
                        problems.extend(pack.check_expressions(&Origin::file(file), text));
                    }
                    fragments.extend(pack.fragments.clone());
                    packs.retain(|(_, earlier)| earlier.name != pack.name);
                    packs.push((Origin::file(file), pack));
                }
                Err(problem) => problems.push(problem),
            }
        }
        let mut rules = Self::default();
        for (file, pack) in packs {
            if let Err(fault) = rules.add(pack, &fragments) {
                problems.push(
                    Problem::new(fault.to_string()).at(file).with_remedy("see docs/rule-packs.md"),
                );
            }
        }
        if problems.is_empty() { Ok(rules) } else { Err(problems) }
    }

    fn add(
        &mut self,
        pack: Pack,
        fragments: &BTreeMap<String, Vec<Reference>>,
    ) -> Result<(), format::Fault> {
        let name: Arc<str> = pack.name.into();
        self.ca_injectors.extend(pack.ca_injection_annotations);
        self.ambient.extend(pack.ambient);
        for entry in pack.rules {
            let references = format::expand(&entry.references, fragments, MAX_INCLUDE_DEPTH)?;
            for kind in &entry.kinds {
                let rules = self.kinds.entry(GroupKind::new(&entry.group, kind)).or_default();
                rules.references.extend(
                    references
                        .iter()
                        .map(|rule| Sourced { pack: name.clone(), rule: rule.clone() }),
                );
                rules.products.extend(
                    entry
                        .products
                        .iter()
                        .map(|rule| Sourced { pack: name.clone(), rule: rule.clone() }),
                );
                rules.owns.extend(entry.owns.iter().map(|kind| kind.0.clone()));
                rules.skip_wait.extend(entry.skip_wait.iter().cloned());
                rules.scope = entry.scope.or(rules.scope);
                rules.readiness = entry.readiness.clone().or(rules.readiness.take());
                rules.holds_data = entry.holds_data.clone().or(rules.holds_data.take());
            }
        }
        Ok(())
    }

    pub fn of(&self, kind: &GroupKind) -> Option<&KindRules> {
        self.kinds.get(kind)
    }

    pub fn readiness(&self, kind: &GroupKind) -> Option<&Readiness> {
        self.of(kind)?.readiness.as_ref()
    }

    pub fn data_kinds(&self) -> Vec<&GroupKind> {
        self.kinds
            .iter()
            .filter(|(_, rules)| rules.holds_data.is_some())
            .map(|(kind, _)| kind)
            .collect()
    }

    /// What is lost with an object, if it holds data.
    pub fn data_in(&self, object: &Manifest) -> Option<&str> {
        let data = self.of(&object.id.kind)?.holds_data.as_ref()?;
        let exempt =
            data.unless.as_ref().is_some_and(|unless| unless.holds(&Variables::new(&object.body)));
        (!exempt).then_some(&data.what)
    }

    /// Whether an object is one that turns up in namespaces by itself, and is nobody's loss.
    pub fn is_ambient(&self, id: &ObjectId) -> bool {
        self.ambient.iter().any(|pattern| pattern.matches(id))
    }

    pub fn scopes(&self) -> impl Iterator<Item = (GroupKind, Scope)> {
        self.kinds.iter().filter_map(|(kind, rules)| Some((kind.clone(), rules.scope?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(rules: &str) -> String {
        let text = format!("apiVersion: toposync.dev/v1\nkind: RulePack\nname: mine\n{rules}");
        let problems = Rules::load(&[PackText { file: "p.yaml".into(), text }]).unwrap_err();
        problems.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn built_in_packs_pass_the_checks_that_users_packs_get() {
        let as_own: Vec<_> =
            BUILT_IN.iter().map(|&text| PackText { file: "f".into(), text: text.into() }).collect();
        Rules::load(&as_own).unwrap();
    }

    #[test]
    fn a_broken_pack_is_refused_with_its_place() {
        let rule = |body: &str| errors(&format!("rules:\n- group: g.io\n  kinds: [A]\n  {body}\n"));
        assert!(rule("readyness: {}").starts_with("p.yaml:7: unknown field `readyness`"));
        assert!(
            rule("readiness: {ready: 'self.a =='}")
                .starts_with("p.yaml:7: `self.a ==` is not valid CEL")
        );
        assert!(rule("references: [{path: 'a.{b', to: B}]").contains("unbalanced"));
        for deep in ["(".repeat(3000), "a ? b : ".repeat(3000)] {
            assert!(rule(&format!("readiness: {{ready: '{deep}'}}")).contains("is not valid CEL"));
        }
        assert!(rule("references: [{path: a}]").contains("needs `to`"));
        assert!(rule("references: [{include: nope}]").contains("no fragment is named `nope`"));
        assert!(errors("fragments: {a: [{include: a}]}\nrules: [{group: g, kinds: [A], references: [{include: a}]}]").contains("loop"));
    }
}
