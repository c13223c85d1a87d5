//! One sync from start to end: observe, plan, lock, record the intent, apply, prune, record the result.

use std::collections::HashSet;

use futures::FutureExt;

use super::apply::{self, Setup, Writer};
use super::event::{Event, Outcome, Standing, Summary};
use super::prepare::{Prepared, prepare};
use super::removal::{Consent, Decided, Remover};
use super::tracker::Tracker;
use super::{Halt, Session, observe, preview, prune};
use crate::app::App;
use crate::cluster::Discovery;
use crate::health::{Health, Judge};
use crate::inventory::{AppState, Inventory, Lock, Store, StoreError};
use crate::json;
use crate::live::Presence;
use crate::manifest::mask::Mask;
use crate::manifest::{Manifest, ObjectId};
use crate::plan::{Action, Decider, Plan, Step};
use crate::problem::Problem;

pub struct SyncOptions {
    pub wait: bool,
    pub prune: bool,
    pub adopt: bool,
    pub dry_run: bool,
    pub consent: Consent,
}

pub async fn sync(
    session: &Session,
    app: &mut App,
    options: &SyncOptions,
) -> Result<Summary, Halt> {
    session.started(app.revision.clone(), app.manifests.len());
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
    options: &SyncOptions,
    lock: &mut Option<Lock>,
) -> Result<Summary, Halt> {
    let (decider, mask) =
        (Decider { app: &session.home.app, adopt: options.adopt }, Mask::of(&app.manifests));
    let mut first_state = None;
    loop {
        let prepared =
            session.bounded("reading the cluster", prepare(session, app, decider)).await?;
        let state = prepared.store.inventory.state;
        refuse_during_teardown(session, *first_state.get_or_insert(state), state)?;
        let pass = Pass { session, app, options, decider, mask: &mask };
        if options.dry_run {
            return session.bounded("checking the changes", pass.dry_run(prepared)).await;
        }
        // Planning comes before the lock, so that a converged app costs no write at all.
        if pass.writes(&prepared) && !take_lock(session, lock, &prepared.store).await? {
            continue;
        }
        if let Some(summary) = pass.carry_out(prepared, lock).await? {
            return Ok(summary);
        }
    }
}

/// Takes the lock unless it is held already. Returns whether what was read before still stands.
async fn take_lock(
    session: &Session,
    lock: &mut Option<Lock>,
    store: &Store,
) -> Result<bool, Halt> {
    if lock.is_some() {
        return Ok(true);
    }
    let acquired = session.lock().await?;
    *lock = Some(acquired.lock);
    Ok(!acquired.waited && store.is_current().await?)
}

/// A sync that began before a teardown must not undo it either.
fn refuse_during_teardown(
    session: &Session,
    at_start: AppState,
    now: AppState,
) -> Result<(), Halt> {
    let app = &session.home.app;
    let problem = match now {
        AppState::Deleting => Problem::new(format!("the teardown of {app} has begun and not finished, so nothing is applied"))
            .with_remedy(format!("finish it with `toposync delete --app {app}`, or give it up with `toposync resume --app {app}`")),
        AppState::Deleted if at_start != now => {
            Problem::new(format!("{app} was deleted while this sync waited, so nothing is applied")).with_remedy("sync again to install it anew")
        }
        _ => return Ok(()),
    };
    Err(Halt::new(Outcome::Held, problem))
}

/// One plan, from its making to its end. A sync takes another where the first is overtaken.
#[derive(Clone, Copy)]
struct Pass<'a> {
    session: &'a Session,
    app: &'a App,
    options: &'a SyncOptions,
    decider: Decider<'a>,
    mask: &'a Mask,
}

impl<'a> Pass<'a> {
    fn remover<'r>(&self, discovery: &'r Discovery, inventory: &Inventory) -> Remover<'r>
    where
        'a: 'r,
    {
        let Self { session, app, options, mask, .. } = *self;
        Remover {
            session,
            discovery,
            rules: &app.rules,
            own_rules: &app.own_rules,
            consent: &options.consent,
            mask,
            scale: Some(prune::scale(app, inventory)),
        }
    }

    fn writer<'r>(&self, remover: Remover<'r>) -> Writer<'r>
    where
        'a: 'r,
    {
        Writer {
            cluster: self.session.cluster(),
            discovery: remover.discovery,
            app: self.app,
            decider: self.decider,
            remover: Remover { scale: None, ..remover },
        }
    }

    /// Whether the applies take a write. Prunes are decided later.
    fn writes(&self, prepared: &Prepared) -> bool {
        let Prepared { store, plan, returned, .. } = prepared;
        store.inventory.state != AppState::Active
            || !returned.is_empty()
            || plan.writes(self.app, &store.inventory)
    }

    /// The prunes as they will be once the app is applied.
    async fn foresee_prunes(&self, prepared: &Prepared) -> Result<Decided, Halt> {
        let Prepared { store, discovery, observed, plan, .. } = prepared;
        let leaving = prune::leaving(self.app, &store.inventory);
        if leaving.is_empty() {
            return Ok(Decided::default());
        }
        let future = |(manifest, step): (&Manifest, &Step)| match observed
            .presence(&manifest.id)
            .live()
        {
            Some(live) if !step.action.may_write() => live.object.clone(),
            live => {
                let mut manifest = manifest.clone();
                json::insert(&mut manifest.body, "metadata", "uid", live.map(|live| live.uid()));
                manifest
            }
        };
        let staying: Vec<Manifest> =
            self.app.manifests.iter().zip(&plan.steps).map(future).collect();
        self.remover(discovery, &store.inventory).decide(&store.inventory, &leaving, &staying).await
    }

    async fn dry_run(&self, prepared: Prepared) -> Result<Summary, Halt> {
        self.warn(&prepared).await;
        let inventory = &prepared.store.inventory;
        let mut summary = preview::applies(
            self.writer(self.remover(&prepared.discovery, inventory)),
            &prepared.plan,
        )
        .await;
        let leaving = prune::leaving(self.app, inventory);
        match summary.outcome {
            _ if !self.options.prune => {
                prune::leave_pending(&leaving, "stays because of --no-prune", &mut summary)
            }
            Outcome::Done => match self.foresee_prunes(&prepared).await {
                Ok(decided) => decided.preview(self.session, &mut summary),
                Err(halt) => summary.halt(halt),
            },
            _ => prune::leave_pending(&leaving, "is pruned once all else is ready", &mut summary),
        }
        Ok(summary)
    }

    /// `None` if the plan has to be made again.
    async fn carry_out(
        &self,
        prepared: Prepared,
        lock: &mut Option<Lock>,
    ) -> Result<Option<Summary>, Halt> {
        let Self { session, app, options, mask, .. } = *self;
        session.bounded("reading the cluster", self.warn(&prepared).map(Ok)).await?;
        let Prepared { mut store, discovery, served, observed, plan, returned } = prepared;
        let (recorded, remover) =
            (store.inventory.objects.clone(), self.remover(&discovery, &store.inventory));
        prune::report_returned(session, returned, &mut store.inventory);
        if lock.is_some() {
            record_intent(&mut store.inventory, app, &plan);
            // Objects that are on record can be mended without it, such as the backend of a webhook
            // that blocks the inventory itself.
            let on_record = plan.steps.iter().all(|step| {
                matches!(step.action, Action::Update | Action::Repair) || !step.action.may_write()
            });
            match store.save().await {
                Err(error @ StoreError::Write { .. }) if on_record => {
                    session.emit(Event::Warning(Problem::of(&error)))
                }
                result => result?,
            }
        }

        let known = observed.objects.into_values().filter_map(|presence| match presence {
            Presence::Present(live) => Some(*live),
            _ => None,
        });
        let mut tracker = Tracker::new(session.cluster(), &session.home.app, known);
        let judge =
            Judge { rules: &app.rules, late_binding_classes: &observed.late_binding_classes };
        let setup = Setup {
            session,
            writer: self.writer(remover),
            judge,
            mask,
            plan: &plan,
            served: &served,
            recorded: &recorded,
            lock: lock.as_ref(),
            wait: options.wait,
        };
        let apply::Applied { mut summary, replan } =
            apply::run(setup, &mut store, &mut tracker).await;
        let mut overtaken = false;

        let leaving = prune::leaving(app, &store.inventory);
        if !replan && !leaving.is_empty() {
            let staying: Vec<Manifest> = app
                .manifests
                .iter()
                .filter_map(|manifest| Some(tracker.get(&manifest.id)?.object.clone()))
                .collect();
            drop(tracker);
            // A broken replacement must never cost the working original.
            let ready = summary.outcome == Outcome::Done
                && (options.wait || all_ready(judge, app, &plan, &staying));
            match (options.prune, ready) {
                (false, _) => {
                    prune::leave_pending(&leaving, "stays because of --no-prune", &mut summary)
                }
                (true, false) => {
                    prune::leave_pending(&leaving, "is pruned once all else is ready", &mut summary)
                }
                (true, true) => match self
                    .prune(remover, &leaving, &staying, &mut store, lock, &mut summary)
                    .await
                {
                    Ok(carried_out) => overtaken = !carried_out,
                    Err(halt) => summary.halt(halt),
                },
            }
        }
        if !overtaken
            && lock.as_ref().is_some_and(|lock| !lock.is_lost())
            && let Err(error) = store.save().await
        {
            summary.leave(Standing::Failed, Problem::of(&error));
            return Ok(Some(summary));
        }
        Ok((!replan && !overtaken).then_some(summary))
    }

    /// Returns false if another run got in between, so that nothing was done.
    async fn prune(
        &self,
        remover: Remover<'_>,
        leaving: &[ObjectId],
        staying: &[Manifest],
        store: &mut Store,
        lock: &mut Option<Lock>,
        summary: &mut Summary,
    ) -> Result<bool, Halt> {
        let decided = remover.decide(&store.inventory, leaving, staying).await?;
        if decided.writes() && !take_lock(self.session, lock, store).await? {
            return Ok(false);
        }
        match lock {
            Some(lock) => {
                record_source(&mut store.inventory, self.app);
                prune::prune(remover, decided, store, lock, summary).await;
            }
            None => decided.report(self.session, summary),
        }
        Ok(true)
    }

    /// Only the references of objects that are about to be written are checked. Doing so for all
    /// would make an unchanged sync cost requests by the object.
    async fn warn(&self, prepared: &Prepared) {
        let (session, plan) = (self.session, &prepared.plan);
        plan.graph
            .warnings
            .iter()
            .for_each(|warning| session.emit(Event::Warning(warning.clone())));
        let references: Vec<_> = plan
            .graph
            .outside
            .iter()
            .filter(|reference| plan.steps[reference.from].action.may_write())
            .collect();
        let targets: HashSet<_> = references.iter().map(|reference| &reference.target).collect();
        let mut missing = observe::missing(session.cluster(), &prepared.discovery, targets).await;
        for reference in
            references.into_iter().filter(|reference| missing.remove(&reference.target))
        {
            let message = format!(
                "`{}` refers to {}, which is neither in the app nor in the cluster",
                reference.field, reference.target
            );
            session.emit(Event::Warning(
                Problem::new(message).about(&self.app.manifests[reference.from]),
            ));
        }
    }
}

fn all_ready(judge: Judge<'_>, app: &App, plan: &Plan, live: &[Manifest]) -> bool {
    live.iter().all(|object| {
        let unawaited = app
            .manifests
            .binary_search_by(|manifest| manifest.id.cmp(&object.id))
            .is_ok_and(|node| plan.graph.unawaited.contains(&node));
        unawaited
            || matches!(judge.health(&object.id.kind, &object.body), Health::Ready | Health::Silent)
    })
}

fn record_source(inventory: &mut Inventory, app: &App) {
    inventory.state = AppState::Active;
    inventory.source.clone_from(&app.location);
    inventory.namespace = app.uses_default_namespace().then(|| app.namespace.clone());
    inventory.revision.clone_from(&app.revision);
    inventory.rules.clone_from(&app.own_rules);
}

/// Written before any apply, so that a run that is killed leaves no object untracked.
fn record_intent(inventory: &mut Inventory, app: &App, plan: &Plan) {
    record_source(inventory, app);
    for (manifest, _) in
        app.manifests.iter().zip(&plan.steps).filter(|(_, step)| step.action.may_write())
    {
        let entry = inventory.objects.entry(manifest.id.clone()).or_default();
        manifest.version().clone_into(&mut entry.version);
        entry.pending = true;
    }
    if prune::leaving(app, inventory).is_empty() {
        inventory.settle();
    }
}
