//! One sync from start to end: observe, plan, lock, record the intent, apply, record the result.

use std::collections::HashSet;

use super::apply::{self, Setup, Writer};
use super::event::{Event, Outcome, Standing, Summary};
use super::tracker::Tracker;
use super::{Halt, Session, observe};
use crate::app::App;
use crate::cluster::{ApiError, Discovery};
use crate::graph::Phase;
use crate::health::Judge;
use crate::inventory::{Lock, Store};
use crate::live::Presence;
use crate::manifest::catalog::Scope;
use crate::manifest::mask::Mask;
use crate::plan::kinds::{self, Served};
use crate::plan::{Decider, Observed, Plan};
use crate::problem::Problem;

#[derive(Clone, Copy)]
pub struct SyncOptions {
    pub wait: bool,
    pub adopt: bool,
}

/// A plan, and what it was made from.
struct Prepared {
    store: Store,
    discovery: Discovery,
    served: Served,
    observed: Observed,
    plan: Plan,
}

pub async fn sync(session: &Session, app: &mut App, options: SyncOptions) -> Result<Summary, Halt> {
    let (server, revision) = (session.cluster().server.clone(), app.revision.clone());
    session.emit(Event::Started {
        app: session.home.app.clone(),
        server,
        revision,
        objects: app.manifests.len(),
    });
    app.warnings.iter().for_each(|warning| session.emit(Event::Warning(warning.clone())));
    let mut lock = None;
    let result = converge(session, app, options, &mut lock).await;
    if let Some(lock) = lock {
        lock.release().await;
    }
    result
}

async fn converge(
    session: &Session,
    app: &mut App,
    options: SyncOptions,
    lock: &mut Option<Lock>,
) -> Result<Summary, Halt> {
    let decider = Decider { app: &session.home.app, adopt: options.adopt };
    loop {
        let prepared =
            session.bounded("reading the cluster", prepare(session, app, decider)).await?;
        // Planning comes before the lock, so that a converged app costs no write at all.
        if lock.is_none() && prepared.plan.writes(app, &prepared.store.inventory) {
            let acquired = session.lock().await?;
            *lock = Some(acquired.lock);
            if acquired.waited || !prepared.store.is_current().await? {
                continue;
            }
        }
        if let Some(summary) = carry_out(session, app, options, prepared, lock.as_ref()).await? {
            return Ok(summary);
        }
    }
}

async fn prepare(session: &Session, app: &mut App, decider: Decider<'_>) -> Result<Prepared, Halt> {
    let cluster = session.cluster();
    session.check_cluster().await?;
    let store = Store::load(&session.home).await?;
    let discovery = Discovery::new(cluster);
    let desired = app.manifests.iter().map(|manifest| (&manifest.id.kind, manifest.version()));
    let served = observe::discover(&discovery, desired.collect()).await;
    place(app, &served)?;

    let graph = app.graph(Phase::Create)?;
    let unknown = kinds::unknown(&app.manifests, &graph, &served);
    if !unknown.is_empty() {
        return Err(unknown.into());
    }
    let wanted = app.manifests.iter().map(|manifest| (&manifest.id, manifest.version())).collect();
    let (objects, autoscaled, classes, namespaces) = tokio::join!(
        observe::objects(cluster, decider.app, &served, wanted),
        observe::autoscaled(cluster, decider.app, &app.manifests),
        observe::late_binding_classes(cluster, &app.manifests),
        observe::terminating_namespaces(cluster, &app.manifests),
    );
    let unreadable = |error: ApiError| {
        Halt::new(Outcome::Failed, Problem::new(format!("cannot read the cluster: {error}")))
    };
    let observed = Observed {
        objects,
        autoscaled: autoscaled.map_err(unreadable)?,
        late_binding_classes: classes.map_err(unreadable)?,
        terminating_namespaces: namespaces.map_err(unreadable)?,
    };
    let plan = Plan::new(app, graph, &store.inventory, &observed, decider);
    Ok(Prepared { store, discovery, served, observed, plan })
}

/// Gives the manifests their identities by the server's word on each kind's scope.
fn place(app: &mut App, served: &Served) -> Result<(), Vec<Problem>> {
    for resource in served.values().flatten().flatten() {
        let scope = if resource.namespaced { Scope::Namespaced } else { Scope::Cluster };
        app.catalog.learn(resource.kind.clone(), scope, &resource.plural);
    }
    let twice = app.catalog.place(&mut app.manifests, &app.namespace);
    if twice.is_empty() { Ok(()) } else { Err(twice) }
}

/// `None` if the plan has to be made again.
async fn carry_out(
    session: &Session,
    app: &App,
    options: SyncOptions,
    prepared: Prepared,
    lock: Option<&Lock>,
) -> Result<Option<Summary>, Halt> {
    let Prepared { mut store, discovery, served, observed, plan } = prepared;
    plan.graph.warnings.iter().for_each(|warning| session.emit(Event::Warning(warning.clone())));
    session
        .bounded("reading the cluster", warn_of_missing_references(session, app, &plan, &discovery))
        .await?;

    let recorded = store.inventory.objects.clone();
    if lock.is_some() {
        record_intent(&mut store, app, &plan);
        store.save().await?;
    }
    let known = observed.objects.into_values().filter_map(|presence| match presence {
        Presence::Present(live) => Some(*live),
        _ => None,
    });
    let mut tracker = Tracker::new(session.cluster(), &session.home.app, known);
    let decider = Decider { app: &session.home.app, adopt: options.adopt };
    let setup = Setup {
        session,
        writer: Writer { cluster: session.cluster(), discovery: &discovery, app, decider },
        judge: Judge { rules: &app.rules, late_binding_classes: &observed.late_binding_classes },
        mask: &Mask::of(&app.manifests),
        plan: &plan,
        served: &served,
        recorded: &recorded,
        lock,
        wait: options.wait,
    };
    let apply::Applied { mut summary, replan } = apply::run(setup, &mut store, &mut tracker).await;
    if lock.is_some_and(|lock| !lock.is_lost())
        && let Err(error) = store.save().await
    {
        summary.leave(Standing::Failed, Problem::of(&error));
        return Ok(Some(summary));
    }
    Ok((!replan).then_some(summary))
}

/// Written before any apply, so that a run that is killed leaves no object untracked.
fn record_intent(store: &mut Store, app: &App, plan: &Plan) {
    let inventory = &mut store.inventory;
    inventory.source.clone_from(&app.location);
    inventory.revision.clone_from(&app.revision);
    inventory.rules.clone_from(&app.own_rules);
    for (manifest, _) in
        app.manifests.iter().zip(&plan.steps).filter(|(_, step)| step.action.may_write())
    {
        let entry = inventory.objects.entry(manifest.id.clone()).or_default();
        manifest.version().clone_into(&mut entry.version);
        entry.pending = true;
    }
}

/// Checks the references of objects that are about to be written. Doing so for all would make an
/// unchanged sync cost requests by the object.
async fn warn_of_missing_references(
    session: &Session,
    app: &App,
    plan: &Plan,
    discovery: &Discovery,
) -> Result<(), Halt> {
    let references: Vec<_> = plan
        .graph
        .outside
        .iter()
        .filter(|reference| plan.steps[reference.from].action.may_write())
        .collect();
    let targets: HashSet<_> = references.iter().map(|reference| &reference.target).collect();
    let mut missing = observe::missing(session.cluster(), discovery, targets).await;
    for reference in references.into_iter().filter(|reference| missing.remove(&reference.target)) {
        let message = format!(
            "`{}` refers to {}, which is neither in the app nor in the cluster",
            reference.field, reference.target
        );
        session.emit(Event::Warning(Problem::new(message).about(&app.manifests[reference.from])));
    }
    Ok(())
}
