//! What can go wrong in a sandbox.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::Daemon;

/// The result of a sandbox operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sandbox operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Open vSwitch is not installed. The message says how to get it.
    #[error("{0}")]
    NotInstalled(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was attempted.
        action: String,
        /// The operating system's answer.
        cause: io::Error,
    },
    /// A tool failed, or a daemon exited while it started.
    #[error("`{command}` failed ({status}): {stderr}")]
    #[non_exhaustive]
    Failed {
        /// The command line, shortened if it is long.
        command: String,
        /// How it ended.
        status: ExitStatus,
        /// What it gave as the reason.
        stderr: String,
    },
    /// The operation needs a daemon that is not running.
    #[error("{0} is not running; launch it first")]
    NotRunning(Daemon),
    /// The daemon to launch is running already.
    #[error("{0} is already running; kill or stop it first")]
    AlreadyRunning(Daemon),
    /// A condition did not come true in time.
    #[error("gave up after {waited:?} of waiting for: {what}")]
    #[non_exhaustive]
    TimedOut {
        /// The condition.
        what: String,
        /// How long it was given.
        waited: Duration,
    },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>, cause: impl Into<io::Error>) -> Self {
        Self::Io {
            action: action.into(),
            cause: cause.into(),
        }
    }
}
