//! The settings that libgit2 keeps for the whole process.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, io, ptr};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::GitError;

/// Keeps libgit2's home directory in place. Hold one to open a repository or a configuration.
pub struct HomeGuard {
    _lock: MutexGuard<'static, ()>,
}

pub fn hold_home() -> HomeGuard {
    static HOME: Mutex<()> = Mutex::new(());
    HomeGuard { _lock: HOME.lock().unwrap_or_else(PoisonError::into_inner) }
}

/// A stand-in for the home directory, up to the end of an SSH handshake.
///
/// libgit2 asks a server for the key types in `~/.ssh/known_hosts`, takes no other file, and fails
/// on lines that OpenSSH accepts.
pub struct SshHome {
    _directory: TempDir,
    guard: HomeGuard,
}

impl SshHome {
    pub fn with(known_hosts: &str) -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("toposync-ssh-").tempdir()?;
        fs::create_dir(directory.path().join(".ssh"))?;
        fs::write(directory.path().join(".ssh/known_hosts"), known_hosts)?;
        let path = CString::new(directory.path().as_os_str().as_bytes())?;
        let guard = hold_home();
        set(Setting::Home(Some(&path), &guard)).map_err(io::Error::other)?;
        Ok(Self { _directory: directory, guard })
    }
}

impl Drop for SshHome {
    fn drop(&mut self) {
        _ = set(Setting::Home(None, &self.guard));
    }
}

/// Call before every connection. Returns the timeout in force, which is that of the first call.
pub fn limit_silence(timeout: Duration) -> Duration {
    static TIMEOUT: OnceLock<Duration> = OnceLock::new();
    *TIMEOUT.get_or_init(|| {
        // Only a negative number is refused.
        _ = set(Setting::Timeout(timeout.as_millis().try_into().unwrap_or(c_int::MAX)));
        timeout
    })
}

/// Adds to the system's authorities. They cannot be taken back.
pub fn trust(ca_file: &Path) -> Result<(), GitError> {
    static LOADED: Mutex<BTreeSet<[u8; 32]>> = Mutex::new(BTreeSet::new());
    let unusable = |reason: &str| GitError::Setting {
        name: "GIT_SSL_CAINFO or http.sslCAInfo",
        reason: format!("{}: {reason}", ca_file.display()),
    };
    let content = fs::read(ca_file).map_err(|error| unusable(&error.to_string()))?;
    let digest = Sha256::digest(content).into();
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if !loaded.contains(&digest) {
        set(Setting::Authorities(ca_file)).map_err(|error| unusable(error.message()))?;
        loaded.insert(digest);
    }
    Ok(())
}

enum Setting<'a> {
    Timeout(c_int),
    Authorities(&'a Path),
    /// `None` restores the user's own.
    Home(Option<&'a CStr>, &'a HomeGuard),
}

#[allow(unsafe_code)]
fn set(setting: Setting) -> Result<(), git2::Error> {
    libgit2_sys::init();
    // SAFETY: these calls write C globals, which no other thread may use meanwhile.
    // - The timeouts are read only by connections, and each first passes `limit_silence`, whose
    //   `OnceLock` holds them back until the one write is done.
    // - The authorities go into OpenSSL's certificate store, which has its own lock.
    // - The home directory is read when a configuration is parsed and before an SSH handshake.
    //   Both happen under a `HomeGuard`, as does this write. The option takes one C string, which
    //   it copies, or null.
    unsafe {
        match setting {
            Setting::Timeout(milliseconds) => {
                git2::opts::set_server_connect_timeout_in_milliseconds(milliseconds)?;
                git2::opts::set_server_timeout_in_milliseconds(milliseconds)
            }
            Setting::Authorities(file) => git2::opts::set_ssl_cert_file(file),
            Setting::Home(path, _held) => {
                let option = libgit2_sys::GIT_OPT_SET_HOMEDIR as c_int;
                match libgit2_sys::git_libgit2_opts(option, path.map_or(ptr::null(), CStr::as_ptr))
                {
                    0 => Ok(()),
                    code => Err(git2::Error::last_error(code)),
                }
            }
        }
    }
}
