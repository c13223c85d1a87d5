//! Webhooks and APIServices: what passes through a backend needs that backend up.

use std::collections::BTreeSet;

use serde_json::Value;

use super::builder::{Builder, Group};
use super::intercept::Interceptor;
use super::{Edge, Need, Node, OutsideReference, Phase, Reason, Rule};
use crate::json::Fields;
use crate::manifest::{Manifest, ObjectId, catalog, selector, workload};

/// The Services of the app that a registration calls, and the workloads behind them.
#[derive(Default)]
struct Backend {
    services: BTreeSet<usize>,
    workloads: BTreeSet<usize>,
}

impl Backend {
    fn find<'v>(builder: &Builder<'_>, references: impl IntoIterator<Item = &'v Value>) -> Self {
        let mut backend = Self::default();
        for reference in references {
            let id = ObjectId::core(
                "Service",
                reference.text("namespace"),
                reference.text("name").unwrap_or_default(),
            );
            let Some(service) =
                builder.find(&id).filter(|&service| backend.services.insert(service))
            else {
                continue;
            };
            let selected = |object: &Manifest| {
                let labels = |pod: &Value| {
                    selector::service_selects(
                        &builder.object(service).body,
                        pod.at("metadata.labels"),
                    )
                };
                object.id.namespace == id.namespace
                    && workload::keeps_running(object)
                    && workload::pod_template(object).is_some_and(labels)
            };
            backend.workloads.extend(
                builder.objects().filter(|(_, object)| selected(object)).map(|(index, _)| index),
            );
        }
        backend
    }

    fn edges(&self, reason: &Reason) -> impl Iterator<Item = Edge> {
        let services = self.services.iter().map(|&to| (to, Need::Exists));
        services.chain(self.workloads.iter().map(|&to| (to, Need::Ready))).map(|(to, need)| Edge {
            to,
            need,
            reason: reason.clone(),
        })
    }

    /// What the registration and its backend need. None of it can wait for the backend.
    fn prerequisites(&self, builder: &Builder<'_>, registration: usize) -> BTreeSet<usize> {
        builder
            .graph
            .closure(self.services.iter().chain(&self.workloads).copied().chain([registration]))
    }
}

pub fn add(builder: &mut Builder<'_>) {
    for (index, object) in builder.objects() {
        if object.id.kind.is_webhook_registration() {
            add_webhooks(builder, index, object);
        } else if object.id.kind.is("APIService") && object.body.at("spec.service").is_object() {
            let backend = Backend::find(builder, [object.body.at("spec.service")]);
            register(builder, index, &backend, false);
            let served = |other: &Manifest| {
                Some(&*other.id.kind.group) == object.body.text("spec.group")
                    && Some(other.version()) == object.body.text("spec.version")
            };
            gate(builder, index, &backend, "serves it", |_, other| served(other));
        } else if let Some(kind) = catalog::defined_kind(object)
            .filter(|_| object.body.text("spec.conversion.strategy") == Some("Webhook"))
        {
            let backend = Backend::find(
                builder,
                [object.body.at("spec.conversion.webhook.clientConfig.service")],
            );
            gate(builder, index, &backend, "converts it by webhook", |_, other| {
                other.id.kind == kind
            });
        }
    }
}

fn add_webhooks(builder: &mut Builder<'_>, index: usize, registration: &Manifest) {
    let webhooks = registration.body.items("webhooks");
    let backend =
        Backend::find(builder, webhooks.iter().map(|webhook| webhook.at("clientConfig.service")));
    let closed = Interceptor(
        webhooks.iter().filter(|webhook| webhook.text("failurePolicy") != Some("Ignore")).collect(),
    );

    // A fail-closed webhook rejects all that it intercepts until its backend is up. So whatever
    // the backend needs goes in before the registration.
    let mut blocks_own_backend = closed.intercepts_own_state(builder);
    for node in backend
        .prerequisites(builder, index)
        .into_iter()
        .filter(|_| builder.phase == Phase::Create)
        .collect::<Vec<_>>()
    {
        let (blocked, need) = match &builder.graph.nodes[node] {
            Node::Object(_) => {
                let object = builder.object(node);
                let makes_pods = closed.intercepts_offspring(builder, object);
                (
                    makes_pods || closed.intercepts(builder, object),
                    if makes_pods { Need::Ready } else { Need::Exists },
                )
            }
            Node::Product(id) => (closed.intercepts_new(builder, id), Need::Ready),
            _ => continue,
        };
        if blocked
            && (backend.workloads.contains(&node)
                || backend.services.contains(&node) && need == Need::Ready)
        {
            blocks_own_backend = true;
        } else if blocked {
            builder.link(
                index,
                node,
                need,
                Reason::new(
                    Rule::Admission,
                    "the webhook would block it, and its own backend needs it",
                ),
            );
        }
    }
    register(builder, index, &backend, blocks_own_backend);

    // A backend may lack a Secret that one of the Jobs beside it is there to create.
    let lacks_secret = |reference: &&OutsideReference| {
        backend.workloads.contains(&reference.from) && reference.target.kind.is("Secret")
    };
    let awaited: Vec<_> = builder
        .graph
        .outside
        .iter()
        .filter(lacks_secret)
        .map(|reference| reference.target.namespace.clone())
        .collect();
    let jobs = builder
        .objects()
        .filter(|(_, object)| object.id.kind.is("Job") && awaited.contains(&object.id.namespace));
    let helpers = builder.graph.closure(jobs.map(|(job, _)| job));
    let helpers: BTreeSet<&ObjectId> = builder
        .objects()
        .filter(|(index, _)| helpers.contains(index))
        .map(|(_, object)| &object.id)
        .collect();

    let all = Interceptor(webhooks.iter().collect());
    gate(builder, index, &backend, "intercepts it", |builder, object| {
        // A backend may need any CRD or grant in ways that no manifest shows.
        let foundation = object.id.kind.is_crd()
            || object.id.kind.is("ServiceAccount")
            || &*object.id.kind.group == "rbac.authorization.k8s.io";
        let hooks = if foundation { &closed } else { &all };
        !helpers.contains(&object.id)
            && (hooks.intercepts(builder, object) || hooks.intercepts_pods(builder, object))
    });
}

/// Orders a registration against its backend.
fn register(
    builder: &mut Builder<'_>,
    registration: usize,
    backend: &Backend,
    blocks_own_backend: bool,
) {
    let (after_backend, why) = match builder.phase {
        Phase::Delete => (true, "a registration must not outlive its backend"),
        Phase::Create if blocks_own_backend => (true, "the webhook would block its own backend"),
        Phase::Create => (false, "it backs the registration"),
    };
    for edge in backend.edges(&Reason::new(Rule::Admission, why)) {
        if after_backend || edge.need == Need::Exists {
            builder.link(registration, edge.to, edge.need, edge.reason);
        } else if !builder.graph.closure([registration]).contains(&edge.to) {
            let reason = Reason::new(
                Rule::Admission,
                "a backend may read or patch its registration as it starts",
            );
            builder.link(edge.to, registration, Need::Exists, reason.soft_if(true));
        }
    }
}

/// Makes the objects that pass through a registration need it and its backend.
fn gate(
    builder: &mut Builder<'_>,
    registration: usize,
    backend: &Backend,
    does: &str,
    passes: impl Fn(&Builder<'_>, &Manifest) -> bool,
) {
    let id = &builder.object(registration).id;
    let reason = Reason::new(Rule::Admission, format!("{id} {does}"));
    let members = backend.edges(&reason).chain([Edge {
        to: registration,
        need: Need::Ready,
        reason: reason.clone(),
    }]);
    let mut group = Group::new(format!("{id} and its backend"), members.collect());
    let spared = backend.prerequisites(builder, registration);
    for (index, object) in builder.objects() {
        if !spared.contains(&index) && passes(builder, object) {
            builder.link_group(index, &mut group);
        }
    }
}
