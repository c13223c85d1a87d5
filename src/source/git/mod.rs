//! A commit of a Git repository, read through git2 with no work tree.
//!
//! A local repository is read in place. A remote one is fetched into a cache first.

mod access;
mod address;
mod budget;
mod cache;
mod commit;
mod connection;
mod environment;
mod error;
mod fetch;
mod http;
mod known_hosts;
mod library;
mod local;
mod login;
pub(super) mod modules;
mod proxy;
mod refs;
mod ssh;
mod tree;

use std::path::Path;
use std::rc::Rc;

pub use access::Access;
pub use address::is_url;
pub use error::GitError;

use super::{Snapshot, TreePath};
use address::{Address, Location};
use commit::Commit;
use refs::Wanted;
use tree::CommitTree;

/// What all the fetches for one snapshot share.
#[derive(Clone)]
struct Client {
    access: Access,
    /// The repository that the user named. Its server alone gets the token.
    home: Option<Address>,
}

/// The snapshot of a commit, and the place in it that `location` names.
pub fn open(
    location: &str,
    reference: Option<&str>,
    access: Access,
) -> Result<(Snapshot, TreePath), GitError> {
    let reference = reference.unwrap_or("HEAD");
    let found = match is_url(location).then(|| Location::parse(location)).transpose()? {
        None => local::find(Path::new(location), local::Search::Upwards, reference)?,
        Some(Location::Local(path)) => local::find(&path, local::Search::Exact, reference)?,
        Some(Location::Remote(address)) => {
            let client = Rc::new(Client { access, home: Some(address.clone()) });
            let commit = Commit::fetch(&client, &address, Wanted::Named(reference))?;
            return Ok((snapshot(commit, address.to_string()), TreePath::default()));
        }
    };
    let (shown, base) = (found.place.display().to_string(), found.base.clone());
    let client = Rc::new(Client { access, home: found.upstream.clone() });
    Ok((snapshot(Commit::in_place(&client, found), shown), base))
}

fn snapshot(commit: Commit, location: String) -> Snapshot {
    let revision = commit.id.to_string();
    Snapshot::new(CommitTree::new(commit), location, Some(revision))
}
