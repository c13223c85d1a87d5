//! Carries plans out against a cluster, and says what happens as events.

mod apply;
mod controls;
mod diagnose;
pub mod event;
pub mod forecast;
pub mod foreign;
mod handover;
mod helm_adoption;
pub mod object_status;
mod observe;
mod pass;
mod prepare;
mod prune;
mod releases;
mod removal;
mod schedule;
mod session;
pub mod status;
mod surroundings;
mod sync;
mod tasks;
mod teardown;
mod tracker;
mod waits;
pub mod witness;

pub use controls::{forget, resume, suspend};
pub use prune::PruneDelay;
pub use session::{Halt, Session};
pub use sync::{SyncOptions, dry_run, forecast, sync};
pub use teardown::{TeardownOptions, teardown};
