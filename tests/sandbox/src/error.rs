//! Why a program or a sandbox is not available.

use std::io;

/// A failure to get a program or to start a sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or process operation failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// The operating system's answer.
        cause: io::Error,
    },
    /// A program is missing and cannot be installed here.
    #[error("cannot install {program}: {reason}; put it on PATH or in KUBEBUILDER_ASSETS")]
    Install {
        /// The name of the executable.
        program: &'static str,
        /// What went wrong.
        reason: String,
    },
    /// A release could not be fetched.
    #[error("cannot download {url}: {reason}")]
    Download {
        /// The address asked for.
        url: String,
        /// What went wrong.
        reason: String,
    },
    /// A download differs from what its project published.
    #[error("{url} has the SHA-256 checksum {actual}, but {published} was published")]
    Checksum {
        /// The address of the download.
        url: String,
        /// The checksum in the project's list.
        published: String,
        /// The checksum of the bytes received.
        actual: String,
    },
    /// A key or certificate could not be made.
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    /// A part of the control plane ended during the start.
    #[error("{program} exited; its log ends with:\n{log}")]
    Exited {
        /// The name of the executable.
        program: &'static str,
        /// The last lines it wrote.
        log: String,
    },
    /// The control plane runs but did not become usable.
    #[error("timed out waiting for {what}: {last_answer}\n{logs}")]
    Timeout {
        /// The step of the start that did not finish.
        what: &'static str,
        /// Why the last check failed.
        last_answer: String,
        /// The last lines that each program wrote.
        logs: String,
    },
}

/// Turns an I/O error into an [`Error`] that says what was being done.
pub(crate) trait During<T> {
    fn during(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: action.into(), cause })
    }
}
