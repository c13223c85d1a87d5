//! A connection over libgit2's SSH: the host key, the user's keys, progress and size.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use git2::{CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks};

use super::GitError;
use super::access::{Access, Secret};
use super::address::Address;
use super::budget::Budget;
use super::known_hosts::Pins;
use super::library::Handshake;
use super::login::Refusal;
use crate::text::one_line;

/// What libgit2's callbacks need, and what they find out.
pub struct Session<'a> {
    access: &'a Access,
    address: &'a Address,
    budget: &'a Budget,
    pins: Pins,
    /// The lines whose key types the server is asked for.
    pinned: RefCell<String>,
    handshake: RefCell<Option<Handshake>>,
    keys_offered: Cell<usize>,
    key_unreadable: Cell<bool>,
    last_progress: Cell<Instant>,
    received: Cell<usize>,
    /// Why a callback ended the connection. libgit2 would pass on only text, or none.
    verdict: RefCell<Option<GitError>>,
}

impl<'a> Session<'a> {
    pub fn new(access: &'a Access, address: &'a Address, budget: &'a Budget) -> Self {
        let pins = Pins::new(&access.ssh.known_hosts, address);
        Self {
            access,
            address,
            budget,
            pinned: pins.lines().into(),
            pins,
            handshake: RefCell::default(),
            keys_offered: Cell::default(),
            key_unreadable: Cell::default(),
            last_progress: Cell::new(Instant::now()),
            received: Cell::default(),
            verdict: RefCell::default(),
        }
    }

    /// Call before each attempt to connect.
    pub fn prepare(&self) -> Result<(), GitError> {
        let handshake = Handshake::begin(&self.pinned.borrow(), self.access.timeout)?;
        self.handshake.replace(Some(handshake));
        Ok(())
    }

    /// Succeeds if another attempt to connect may end differently.
    pub fn recover(&self, error: &git2::Error) -> Result<(), GitError> {
        let in_handshake = self.handshake.take().is_some();
        if error.class() != ErrorClass::Ssh || self.has_stalled() {
            return Err(self.explain(error));
        } else if in_handshake && !self.pinned.borrow().is_empty() {
            // The server may have no key of a pinned type. See which it has, to report the change.
            self.pinned.take();
        } else if error.message().starts_with("failed to authenticate SSH session") {
            // libgit2 gives up at a key that it cannot read, with no code to tell. Try the next.
            self.key_unreadable.set(true);
        } else {
            return Err(self.explain(error));
        }
        Ok(())
    }

    /// The callbacks for one call to libgit2. Silence is counted from here.
    pub fn callbacks(&self) -> RemoteCallbacks<'_> {
        self.advance();
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|progress| self.count(progress.received_bytes()));
        callbacks.sideband_progress(|_| self.advance());
        callbacks.credentials(|_, user, kinds| self.next_key(user, kinds));
        callbacks.certificate_check(|certificate, _| {
            self.handshake.take();
            let key = certificate.as_hostkey().and_then(|key| key.hostkey());
            self.pins.check(key.unwrap_or_default()).map_err(|error| self.stop(error))?;
            Ok(CertificateCheckStatus::CertificateOk)
        });
        callbacks
    }

    fn next_key(&self, user: Option<&str>, kinds: CredentialType) -> Result<Cred, git2::Error> {
        let user = user.unwrap_or("git");
        if kinds.contains(CredentialType::USERNAME) {
            return Cred::username(user);
        }
        self.advance();
        let ssh = &self.access.ssh;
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

    /// Takes the total of the download so far. Returns whether to go on.
    fn count(&self, received: usize) -> bool {
        let new = received.saturating_sub(self.received.replace(received));
        let spent = self.budget.spend(new, self.address);
        spent.map_err(|error| self.stop(error)).is_ok() && self.advance()
    }

    /// Returns what a progress callback answers to go on.
    fn advance(&self) -> bool {
        self.last_progress.set(Instant::now());
        true
    }

    /// In libssh2 a timeout surfaces as some other error, so the clock decides.
    fn has_stalled(&self) -> bool {
        self.last_progress.get().elapsed() >= self.access.timeout.mul_f32(0.95)
    }

    fn refuse(&self, refusal: Refusal) -> git2::Error {
        self.stop(GitError::Login { location: self.address.to_string(), refusal })
    }

    fn stop(&self, verdict: GitError) -> git2::Error {
        self.verdict.replace(Some(verdict));
        git2::Error::new(ErrorCode::User, ErrorClass::Callback, "stopped")
    }

    pub fn explain(&self, error: &git2::Error) -> GitError {
        let location = self.address.to_string();
        match self.verdict.take() {
            Some(verdict) => verdict,
            None if self.has_stalled() => {
                GitError::Stalled { location, timeout: self.access.timeout }
            }
            None => GitError::Fetch { location, reason: one_line(error.message().trim()) },
        }
    }
}
