//! One writer per app, by a Lease.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::Home;
use crate::cluster::{ApiError, Resource};
use crate::json::Fields;
use crate::manifest::ObjectId;
use crate::problem::Problem;

const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// A holder stops writing this long after its last renewal, well before anyone may take over.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A Lease this old by our clock is dead, whatever the skew between the clocks.
const LONG_DEAD: Duration = Duration::from_secs(600);

fn leases() -> Resource {
    Resource::v1("Lease.coordination.k8s.io", "leases", true)
}

pub struct Lock {
    claim: Claim,
    trusted_until: watch::Receiver<Instant>,
    renewal: JoinHandle<()>,
}

pub struct Acquired {
    pub lock: Lock,
    /// Another writer came first, so whatever was read before is out of date.
    pub waited: bool,
}

#[derive(Clone)]
struct Claim {
    home: Home,
    id: ObjectId,
    holder: String,
}

impl Claim {
    fn new(home: &Home) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "toposync".into());
        let holder = format!("{host}/pid-{}/{:08x}", std::process::id(), fastrand::u32(..));
        Self {
            id: leases().kind.named(Some(&home.namespace), &home.name()),
            home: home.clone(),
            holder,
        }
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        self.home.cluster.get(&leases(), &self.id).await
    }

    fn is_holder(&self, lease: &Value) -> bool {
        lease.text("spec.holderIdentity") == Some(&self.holder)
    }

    /// Writes the Lease if it still is as `seen`. `None` if it is not.
    async fn write(&self, seen: Option<&Value>) -> Result<Option<Value>, ApiError> {
        let lease = json!({
            "apiVersion": leases().api_version(),
            "kind": "Lease",
            "metadata": {"name": self.id.name, "resourceVersion": seen.map(|seen| seen.at("metadata.resourceVersion"))},
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            },
        });
        match self.home.put(&leases(), &self.id, &lease).await {
            Err(error)
                if matches!(error.code(), Some(404 | 409)) && !error.is_missing_namespace() =>
            {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Renews until someone else holds the Lease.
    async fn renew(self, trusted_until: watch::Sender<Instant>) {
        loop {
            sleep(RENEW_EVERY).await;
            let started = Instant::now();
            let renewal = async {
                match self.read().await? {
                    Some(lease) if self.is_holder(&lease) => {
                        self.write(Some(&lease)).await.map(|written| Some(written.is_some()))
                    }
                    _ => Ok(None),
                }
            };
            match timeout(RENEW_EVERY, renewal).await {
                Ok(Ok(Some(true))) => _ = trusted_until.send(started + TRUSTED_FOR),
                Ok(Ok(None)) => return,
                _ => {}
            }
        }
    }
}

impl Lock {
    /// Waits for the lock. `on_wait` is told who holds it meanwhile.
    pub async fn acquire(home: &Home, on_wait: impl Fn(&str)) -> Result<Acquired, ApiError> {
        let claim = Claim::new(home);
        // Expiry is judged by how long the Lease stays unchanged here, which needs no shared clock.
        let mut watched: Option<(Value, Instant)> = None;
        let mut lease = None;
        loop {
            let free = lease.as_ref().is_none_or(|lease: &Value| {
                if watched.as_ref().is_none_or(|(seen, _)| {
                    seen["spec"]["holderIdentity"] != lease["spec"]["holderIdentity"]
                }) {
                    on_wait(lease.text("spec.holderIdentity").unwrap_or("nobody"));
                }
                watched.take_if(|(seen, _)| seen != lease);
                let (_, since) = watched.get_or_insert_with(|| (lease.clone(), Instant::now()));
                claim.is_holder(lease) || has_expired(lease, since.elapsed())
            });
            let started = Instant::now();
            if !free {
                sleep(LOOK_EVERY).await;
            } else if claim.write(lease.as_ref()).await?.is_some() {
                let (sender, trusted_until) = watch::channel(started + TRUSTED_FOR);
                let renewal = tokio::spawn(claim.clone().renew(sender));
                return Ok(Acquired {
                    lock: Self { claim, trusted_until, renewal },
                    waited: watched.is_some(),
                });
            }
            lease = claim.read().await?;
        }
    }

    /// Who is writing to the app right now, if anyone.
    pub async fn holder(home: &Home) -> Result<Option<String>, ApiError> {
        let lease = Claim::new(home)
            .read()
            .await?
            .filter(|lease| age(lease).is_none_or(|age| age < 2 * DURATION));
        Ok(lease.and_then(|lease| Some(lease.text("spec.holderIdentity")?.to_owned())))
    }

    /// Whether it is safe to write. Also false for a process that was suspended for a while.
    pub fn is_held(&self) -> bool {
        !self.renewal.is_finished() && Instant::now() < *self.trusted_until.borrow()
    }

    /// Whether another writer has taken over, as opposed to a renewal being late.
    pub fn is_lost(&self) -> bool {
        self.renewal.is_finished()
    }

    /// What a run says when it has lost the lock.
    pub fn lost() -> Problem {
        Problem::new("another run took the app's lock, so this one stopped")
    }

    /// Frees the lock. Where that fails, it expires by itself.
    pub async fn release(self) {
        self.renewal.abort();
        let Claim { home, id, .. } = &self.claim;
        let release = async {
            // A renewal that was on its way may land in between, once.
            for _ in 0..2 {
                let Ok(Some(lease)) = self.claim.read().await else { return };
                let unchanged = json!({"resourceVersion": lease.at("metadata.resourceVersion")});
                if !self.claim.is_holder(&lease)
                    || home.cluster.delete(&leases(), id, unchanged).await.is_ok()
                {
                    return;
                }
            }
        };
        _ = timeout(RENEW_EVERY, release).await;
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

fn age(lease: &Value) -> Option<Duration> {
    humantime::parse_rfc3339(lease.text("spec.renewTime")?).ok()?.elapsed().ok()
}

fn has_expired(lease: &Value, unchanged_for: Duration) -> bool {
    let duration =
        lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
    lease.text("spec.holderIdentity").is_none()
        || unchanged_for > duration
        || age(lease).is_some_and(|age| age > LONG_DEAD)
}
