//! What libgit2 keeps for the whole process, and the few calls that git2 does not make safe.

use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, io, mem, ptr};

use git2::RemoteHead;
use libgit2_sys::git_remote_head;
use tempfile::TempDir;

use super::http;

/// Keeps libgit2's home directory in place. Hold one to open a repository or a configuration.
pub struct HomeGuard {
    _lock: MutexGuard<'static, ()>,
}

pub fn hold_home() -> HomeGuard {
    static HOME: Mutex<()> = Mutex::new(());
    HomeGuard { _lock: HOME.lock().unwrap_or_else(PoisonError::into_inner) }
}

/// libgit2's settings for one SSH connection, up to the check of the host key.
///
/// The home directory is a stand-in: libgit2 asks a server for the key types in
/// `~/.ssh/known_hosts`, takes no other file, and fails on lines that OpenSSH accepts. The timeout
/// is copied into the connection meanwhile, so the next one can have another.
pub struct Handshake {
    _directory: TempDir,
    guard: HomeGuard,
}

impl Handshake {
    pub fn begin(known_hosts: &str, timeout: Duration) -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("toposync-ssh-").tempdir()?;
        fs::create_dir(directory.path().join(".ssh"))?;
        fs::write(directory.path().join(".ssh/known_hosts"), known_hosts)?;
        let path = CString::new(directory.path().as_os_str().as_bytes())?;
        let guard = hold_home();
        set_timeout(timeout, &guard).map_err(io::Error::other)?;
        set_home(Some(&path), &guard).map_err(io::Error::other)?;
        Ok(Self { _directory: directory, guard })
    }
}

impl Drop for Handshake {
    fn drop(&mut self) {
        _ = set_home(None, &self.guard);
    }
}

#[allow(unsafe_code)]
fn set_timeout(timeout: Duration, _held: &HomeGuard) -> Result<(), git2::Error> {
    // Zero would mean no limit.
    let milliseconds = timeout.as_millis().max(1).try_into().unwrap_or(c_int::MAX);
    // SAFETY: these write C globals that are read only when libgit2 opens a socket or an SSH
    // session. Both happen within a `Handshake`, so under a `HomeGuard`, as does this write.
    unsafe {
        git2::opts::set_server_connect_timeout_in_milliseconds(milliseconds)?;
        git2::opts::set_server_timeout_in_milliseconds(milliseconds)
    }
}

/// `None` restores the user's own.
#[allow(unsafe_code)]
fn set_home(path: Option<&CStr>, _held: &HomeGuard) -> Result<(), git2::Error> {
    libgit2_sys::init();
    let (option, path) =
        (libgit2_sys::GIT_OPT_SET_HOMEDIR as c_int, path.map_or(ptr::null(), CStr::as_ptr));
    // SAFETY: this C global is read when a configuration is parsed and before an SSH handshake.
    // Both happen under a `HomeGuard`, as does this write. The option takes one C string, which it
    // copies, or null.
    match unsafe { libgit2_sys::git_libgit2_opts(option, path) } {
        0 => Ok(()),
        code => Err(git2::Error::last_error(code)),
    }
}

/// Puts our transport in the place of libgit2's HTTP. Call before every connection, of any kind.
#[allow(unsafe_code)]
pub fn replace_http() -> Result<(), git2::Error> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    // SAFETY: no thread may look for a transport meanwhile. Only connections do, and each first
    // passes this `OnceLock`, which holds them back until both schemes are registered.
    let register = |scheme| unsafe { git2::transport::register(scheme, http::transport) };
    let outcome = OUTCOME.get_or_init(|| {
        ["http", "https"].into_iter().try_for_each(register).map_err(|error| error.message().into())
    });
    outcome.clone().map_err(|message| git2::Error::from_str(&message))
}

/// git2's own accessor panics at a name that is not UTF-8.
#[allow(unsafe_code)]
pub fn name_of<'a>(head: &'a RemoteHead) -> &'a CStr {
    const { assert!(size_of::<RemoteHead>() == size_of::<*const git_remote_head>()) };
    // SAFETY: `Remote::list` makes its `RemoteHead`s by reinterpreting libgit2's array of these
    // pointers, and this is the way back. Each head has a name, a C string that lives as long as
    // the list from which `head` is borrowed.
    unsafe { CStr::from_ptr((*mem::transmute_copy::<_, *const git_remote_head>(head)).name) }
}
