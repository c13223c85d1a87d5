//! The API server: discovery, reads, writes and watches.

mod target;

pub use target::Target;
