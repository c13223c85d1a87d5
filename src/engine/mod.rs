//! Carries plans out against a cluster, and says what happens as events.

mod apply;
mod diagnose;
pub mod event;
mod observe;
mod schedule;
mod session;
pub mod status;
mod sync;
mod tracker;
mod waits;

pub use session::{Halt, Session};
pub use sync::{SyncOptions, sync};
