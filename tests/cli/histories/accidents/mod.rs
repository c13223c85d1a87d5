//! Histories of two apps in one repository, in which people and machines make mistakes.
//!
//! No object that is still meant to exist may change its UID, and no value of a Secret may change
//! unless Git changed it.

mod drivers;
mod generator;
mod invariant;
mod repository;
mod runner;

pub use generator::History;
pub use runner::run;
