//! One conversation with a server: trust, login, the list of refs and a download.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use git2::{
    AutotagOption, CertificateCheckStatus, Cred, CredentialType, Direction, ErrorClass, ErrorCode,
    FetchOptions, ProxyOptions, RemoteCallbacks, RemoteConnection, RemoteRedirect, Repository,
};

use super::access::Secret;
use super::address::{Address, Location, Scheme};
use super::known_hosts::Pins;
use super::library::{self, SshHome};
use super::login::{self, Login, Refusal};
use super::refs::Refs;
use super::{Client, GitError, proxy};
use crate::text::one_line;

pub struct Connection<'a, 'repo, 'remote> {
    remote: RemoteConnection<'repo, 'remote, 'a>,
    session: &'a Session<'a>,
}

/// Connects, and hands the connection to `work`.
pub fn with<T>(
    client: &Client,
    address: &Address,
    repository: &Repository,
    work: impl FnOnce(&mut Connection) -> T,
) -> Result<T, GitError> {
    let session = Session::new(client, address)?;
    let mut remote =
        repository.remote_anonymous(&address.to_string()).map_err(|e| session.explain(&e))?;
    let mut pinned = session.pins.lines();
    loop {
        if address.is_ssh() {
            session.ssh_home.replace(Some(SshHome::with(&pinned)?));
        }
        session.advance();
        let (callbacks, proxy) = (session.callbacks(), session.proxy_options());
        let error = match remote.connect_auth(Direction::Fetch, Some(callbacks), Some(proxy)) {
            Ok(remote) => return Ok(work(&mut Connection { remote, session: &session })),
            Err(error) => error,
        };
        let in_handshake = session.ssh_home.take().is_some();
        if error.class() != ErrorClass::Ssh || session.has_stalled() {
            return Err(session.explain(&error));
        } else if in_handshake && !pinned.is_empty() {
            // The server may have no key of a pinned type. See which it has, to report the change.
            pinned.clear();
        } else if error.message().starts_with("failed to authenticate SSH session") {
            // libgit2 gives up at a key that it cannot read, with no code to tell. Try the next.
            session.key_unreadable.set(true);
        } else {
            return Err(session.explain(&error));
        }
    }
}

impl Connection<'_, '_, '_> {
    pub fn refs(&self) -> Result<Refs, GitError> {
        let heads = self.remote.list().map_err(|error| self.session.explain(&error))?;
        // git2 panics at a name that is not UTF-8. Such a branch must not stop the others' syncs.
        let listed = heads.iter().filter_map(|head| {
            panic::catch_unwind(AssertUnwindSafe(|| (head.name().to_owned(), head.oid()))).ok()
        });
        Ok(Refs::new(listed))
    }

    /// Fetches the objects of refs or commits, and updates no ref. A connection can do this once.
    pub fn download(&mut self, names: &[String], shallow: bool) -> Result<(), GitError> {
        let mut options = FetchOptions::new();
        options
            .remote_callbacks(self.session.callbacks())
            .proxy_options(self.session.proxy_options())
            .follow_redirects(RemoteRedirect::None)
            .download_tags(AutotagOption::None)
            .depth(shallow.into());
        self.session.advance();
        let result = self.remote.remote().download(names, Some(&mut options));
        result.map_err(|error| self.session.explain(&error))
    }
}

/// What libgit2's callbacks need, and what they find out.
struct Session<'a> {
    client: &'a Client,
    address: &'a Address,
    proxy: Option<Secret>,
    pins: Pins,
    timeout: Duration,
    last_progress: Cell<Instant>,
    ssh_home: RefCell<Option<SshHome>>,
    keys_offered: Cell<usize>,
    key_unreadable: Cell<bool>,
    login: RefCell<Option<Login>>,
    /// Why a callback ended the connection. libgit2 would pass on only text, or none.
    verdict: RefCell<Option<GitError>>,
}

impl<'a> Session<'a> {
    fn new(client: &'a Client, address: &'a Address) -> Result<Self, GitError> {
        let access = &client.access;
        if let (Scheme::Https, Some(file)) = (address.scheme, access.ca_file.get(address)) {
            library::trust(file)?;
        }
        let proxy = proxy::choose(&access.proxies, address)
            .map_err(|reason| GitError::Proxy { location: address.to_string(), reason })?;
        Ok(Self {
            client,
            address,
            proxy,
            pins: Pins::new(if address.is_ssh() { &access.ssh.known_hosts } else { "" }, address),
            timeout: library::limit_silence(access.timeout),
            last_progress: Cell::new(Instant::now()),
            ssh_home: RefCell::default(),
            keys_offered: Cell::default(),
            key_unreadable: Cell::default(),
            login: RefCell::default(),
            verdict: RefCell::default(),
        })
    }

    fn proxy_options(&self) -> ProxyOptions<'static> {
        let mut options = ProxyOptions::new();
        if let Some(proxy) = &self.proxy {
            options.url(proxy.expose());
        }
        options
    }

    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|_| self.advance()).sideband_progress(|_| self.advance());
        if self.address.is_ssh() {
            callbacks.credentials(|_, user, kinds| self.next_key(user, kinds));
            callbacks.certificate_check(|certificate, _| {
                self.ssh_home.take();
                let key = certificate.as_hostkey().and_then(|key| key.hostkey());
                self.pins.check(key.unwrap_or_default()).map_err(|error| self.stop(error))?;
                Ok(CertificateCheckStatus::CertificateOk)
            });
        } else {
            callbacks.credentials(|asker, _, _| self.password(asker));
        }
        callbacks
    }

    /// `asker` is the URL that libgit2 has reached, after any redirects.
    fn password(&self, asker: &str) -> Result<Cred, git2::Error> {
        let asker = Location::parse(asker);
        if !matches!(asker, Ok(Location::Remote(it)) if it.same_server(self.address)) {
            let reason = "it redirects to another server, which asks for credentials".into();
            let location = self.address.to_string();
            return Err(self.stop(GitError::Redirect { location, reason }));
        }
        let mut sent = self.login.borrow_mut();
        if let Some(login) = &*sent {
            return Err(self.refuse(Refusal::Rejected(login.source)));
        }
        let login = login::for_http(self.client, self.address).map_err(|why| self.refuse(why))?;
        self.advance();
        let login = sent.insert(login);
        Cred::userpass_plaintext(login.user.expose(), login.password.expose())
    }

    fn next_key(&self, user: Option<&str>, kinds: CredentialType) -> Result<Cred, git2::Error> {
        let user = user.unwrap_or("git");
        if kinds.contains(CredentialType::USERNAME) {
            return Cred::username(user);
        }
        self.advance();
        let ssh = &self.client.access.ssh;
        let offered = self.keys_offered.replace(self.keys_offered.get() + 1);
        let Some(index) = offered.checked_sub(ssh.agent.into()) else {
            return Cred::ssh_key_from_agent(user);
        };
        let passphrase = ssh.passphrase.as_ref().map_or("", Secret::expose);
        match ssh.keys.get(index) {
            Some(key) => Cred::ssh_key_from_memory(user, None, key.expose(), Some(passphrase)),
            None if self.key_unreadable.get() => Err(self.refuse(Refusal::KeyUnreadable)),
            None if offered == 0 => Err(self.refuse(Refusal::NoKey)),
            None => Err(self.refuse(Refusal::KeysRejected)),
        }
    }

    /// Returns what a progress callback answers to go on.
    fn advance(&self) -> bool {
        self.last_progress.set(Instant::now());
        true
    }

    /// Behind TLS and SSH a timeout surfaces as some other error, so the clock decides.
    fn has_stalled(&self) -> bool {
        self.last_progress.get().elapsed() >= self.timeout.mul_f32(0.95)
    }

    fn refuse(&self, refusal: Refusal) -> git2::Error {
        self.stop(GitError::Login { location: self.address.to_string(), refusal })
    }

    fn stop(&self, verdict: GitError) -> git2::Error {
        self.verdict.replace(Some(verdict));
        git2::Error::new(ErrorCode::User, ErrorClass::Callback, "stopped")
    }

    fn explain(&self, error: &git2::Error) -> GitError {
        if let Some(verdict) = self.verdict.take() {
            return verdict;
        }
        let (location, reason) = (self.address.to_string(), self.masked(error.message()));
        match error.code() {
            ErrorCode::Certificate => GitError::Certificate { location, reason },
            _ if self.has_stalled() => GitError::Stalled { location, timeout: self.timeout },
            _ if reason.starts_with("cannot redirect") => GitError::Redirect { location, reason },
            _ if reason.starts_with("proxy authentication") => GitError::Proxy {
                location,
                reason: "it asks for a user and password that it accepts",
            },
            // Gitea rejects a password without asking for another.
            ErrorCode::Auth if let Some(login) = &*self.login.borrow() => {
                GitError::Login { location, refusal: Refusal::Rejected(login.source) }
            }
            _ => GitError::Fetch { location, reason },
        }
    }

    /// libgit2 quotes the server, which may quote what it was sent.
    fn masked(&self, message: &str) -> String {
        let login = self.login.borrow();
        let secret = login.as_ref().map_or("", |login| match login.password.expose() {
            "" => login.user.expose(),
            password => password,
        });
        let message = if secret.is_empty() { message } else { &message.replace(secret, "***") };
        one_line(message.trim())
    }
}
