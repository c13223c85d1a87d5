//! Deleting a whole app, and the tombstone that keeps it deleted.

use std::collections::HashSet;

use super::event::{Outcome, Standing, Summary};
use super::removal::{Consent, Remover};
use super::{Halt, Session, observe};
use crate::cluster::Discovery;
use crate::inventory::{AppState, Lock, Store};
use crate::manifest::ObjectId;
use crate::manifest::mask::Mask;
use crate::problem::Problem;
use crate::rules::Rules;

pub struct TeardownOptions {
    pub consent: Consent,
    pub dry_run: bool,
    /// The objects that the user saw in a plan and agreed to. Any other stops the teardown.
    pub confirmed: Option<HashSet<ObjectId>>,
}

pub async fn teardown(session: &Session, options: &TeardownOptions) -> Result<Summary, Halt> {
    let store = session.bounded("reading the cluster", load(session)).await?;
    session.started(store.inventory.revision.clone(), store.inventory.objects.len());
    if options.dry_run {
        return remove(session, options, store, None).await;
    }
    if store.inventory.state == AppState::Deleted && store.inventory.objects.is_empty() {
        return Ok(Summary::default());
    }
    let lock = session.lock().await?.lock;
    let result = async {
        remove(session, options, Store::load_existing(&session.home).await?, Some(&lock)).await
    }
    .await;
    lock.release().await;
    result
}

async fn load(session: &Session) -> Result<Store, Halt> {
    session.check_cluster().await?;
    Ok(Store::load_existing(&session.home).await?)
}

/// Without the lock, it only says what it would do.
async fn remove(
    session: &Session,
    options: &TeardownOptions,
    mut store: Store,
    lock: Option<&Lock>,
) -> Result<Summary, Halt> {
    let own_rules = store.inventory.rules.clone();
    let (rules, discovery) = (Rules::load(&own_rules.packs)?, Discovery::new(session.cluster()));
    let leaving: Vec<ObjectId> = store.inventory.objects.keys().cloned().collect();
    let mask = Mask::of(&observe::secrets(session.cluster(), &session.home.app, &leaving).await);
    let remover = Remover {
        session,
        discovery: &discovery,
        rules: &rules,
        own_rules: &own_rules,
        consent: &options.consent,
        mask: &mask,
        scale: None,
    };
    let decided = remover.decide(&store.inventory, &leaving, &[]).await?;

    let mut summary = Summary::default();
    let Some(lock) = lock else {
        summary.planned = Some(Vec::new());
        decided.preview(session, &mut summary);
        return Ok(summary);
    };
    if let Some(unseen) = options
        .confirmed
        .as_ref()
        .and_then(|confirmed| decided.doomed().find(|id| !confirmed.contains(id)))
    {
        return Err(Problem::new(
            "it would be deleted, and was not in the plan that was confirmed",
        )
        .on(unseen)
        .with_remedy("run the command again")
        .into());
    }
    // `execute` saves this before its first delete, so that no other run applies from here on.
    store.inventory.state = AppState::Deleting;
    remover.execute(decided, &mut store, lock, &mut summary).await;
    if summary.outcome == Outcome::Done {
        store.inventory.state = AppState::Deleted;
        store.inventory.settle();
    }
    if !lock.is_lost()
        && let Err(error) = store.save().await
    {
        summary.leave(Standing::Failed, Problem::of(&error));
    }
    Ok(summary)
}

/// Lifts the tombstone, or gives up on an unfinished teardown, so that the app can be synced again.
pub async fn resume(session: &Session) -> Result<Summary, Halt> {
    if session.bounded("reading the cluster", load(session)).await?.inventory.state
        == AppState::Active
    {
        return Ok(Summary::default());
    }
    let lock = session.lock().await?.lock;
    let result = async {
        let mut store = Store::load_existing(&session.home).await?;
        store.inventory.state = AppState::Active;
        store.save().await
    };
    let result = result.await;
    lock.release().await;
    Ok(result.map(|()| Summary::default())?)
}
