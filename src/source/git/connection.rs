//! One conversation with a server, over HTTP or SSH: the list of refs and a download.

use git2::{
    AutotagOption, Direction, FetchOptions, Remote, RemoteCallbacks, RemoteConnection, Repository,
};

use super::address::Address;
use super::budget::Budget;
use super::refs::Refs;
use super::{Client, GitError, http, library, ssh};
use crate::text::one_line;

pub struct Connection<'a, 'repo, 'remote> {
    remote: RemoteConnection<'repo, 'remote, 'a>,
    session: Session<'a>,
}

#[derive(Clone, Copy)]
enum Session<'a> {
    Http(&'a http::Session),
    Ssh(&'a ssh::Session<'a>),
}

/// Connects, and hands the connection to `work`.
pub fn with<T>(
    client: &Client,
    address: &Address,
    budget: &Budget,
    repository: &Repository,
    work: impl FnOnce(&mut Connection) -> T,
) -> Result<T, GitError> {
    let location = address.to_string();
    let mut remote = library::replace_http()
        .and_then(|()| repository.remote_anonymous(&location))
        .map_err(|error| GitError::Fetch { location, reason: one_line(error.message()) })?;
    if address.is_ssh() {
        return over_ssh(&ssh::Session::new(&client.access, address, budget), &mut remote, work);
    }
    let session = http::Session::new(client, address, budget.clone())?;
    let remote = &mut remote;
    let connected =
        session.serve(move || Remote::connect_auth(remote, Direction::Fetch, None, None));
    let remote = connected.map_err(|error| session.explain(&error))?;
    Ok(work(&mut Connection { remote, session: Session::Http(&session) }))
}

fn over_ssh<T>(
    session: &ssh::Session,
    remote: &mut Remote,
    work: impl FnOnce(&mut Connection) -> T,
) -> Result<T, GitError> {
    loop {
        session.prepare()?;
        match remote.connect_auth(Direction::Fetch, Some(session.callbacks()), None) {
            Ok(remote) => {
                return Ok(work(&mut Connection { remote, session: Session::Ssh(session) }));
            }
            Err(error) => session.recover(&error)?,
        }
    }
}

impl Connection<'_, '_, '_> {
    pub fn refs(&self) -> Result<Refs, GitError> {
        let heads = self.remote.list().map_err(|error| self.explain(&error))?;
        // A name that is not UTF-8 cannot be asked for, and must not stop the others' syncs.
        let listed = heads.iter().filter_map(|head| {
            Some((library::name_of(head).to_str().ok()?.to_owned(), head.oid()))
        });
        Ok(Refs::new(listed))
    }

    /// Fetches the objects of refs or commits, and updates no ref. A connection can do this once.
    pub fn download(&mut self, names: &[String], shallow: bool) -> Result<(), GitError> {
        let callbacks = match self.session {
            Session::Http(_) => RemoteCallbacks::new(),
            Session::Ssh(session) => session.callbacks(),
        };
        let mut options = FetchOptions::new();
        options
            .remote_callbacks(callbacks)
            .download_tags(AutotagOption::None)
            .depth(shallow.into());
        let result = self.remote.remote().download(names, Some(&mut options));
        result.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &git2::Error) -> GitError {
        match self.session {
            Session::Http(session) => session.explain(error),
            Session::Ssh(session) => session.explain(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::time::{Duration, Instant};

    use crate::source::git::{Access, GitError, open};

    #[test]
    fn each_fetch_of_a_process_has_its_own_timeout() {
        // The kernel accepts the connections, and nobody ever answers.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        for scheme in ["http", "ssh"] {
            let url = format!("{scheme}://{}/app.git", listener.local_addr().unwrap());
            for timeout in [50, 400].map(Duration::from_millis) {
                let start = Instant::now();
                let error = open(&url, None, Access { timeout, ..Access::default() }).err();
                assert!(matches!(error, Some(GitError::Stalled { .. })), "{url}: {error:?}");
                assert!(start.elapsed() >= timeout.mul_f32(0.9), "{url}");
            }
        }
    }
}
