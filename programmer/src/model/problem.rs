//! Trouble that a comparison of flows does not show.

use std::fmt;

use getset::CopyGetters;

/// The kind of a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ProblemKind {
    /// `flow-restore-wait` is set, so the switch forwards no new traffic.
    RestoreWait,
    /// A patch port that flows use has no peer.
    PatchPeer,
    /// The state folder cannot be written.
    NotSaving,
    /// A guarded flow or group uses a number that its port has left.
    StalePort,
    /// The owner's sweep of an old cookie deleted restored flows that it had not written again.
    Swept,
    /// A flow or a group uses a group or a meter that no scope defines.
    Undefined,
    /// Deletions are put off, because they would break a limit.
    DeletionLimit,
    /// `flow-sync hitless` has begun a hold, and has not ended it.
    Hold,
}

impl ProblemKind {
    /// Its name for logs and metrics, such as `patch_peer`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::RestoreWait => "restore_wait",
            Self::PatchPeer => "patch_peer",
            Self::NotSaving => "not_saving",
            Self::StalePort => "stale_port",
            Self::Swept => "swept",
            Self::Undefined => "undefined",
            Self::DeletionLimit => "deletion_limit",
            Self::Hold => "hold",
        }
    }
}

/// Something that costs packets or protection, or will, although the flows may be as desired.
///
/// It prints as its cause and its fix.
#[derive(Clone, Debug, PartialEq, Eq, CopyGetters)]
pub struct Problem {
    /// What sort of problem it is.
    #[getset(get_copy = "pub")]
    kind: ProblemKind,
    /// How many flows and groups it concerns, or 1 if it is not about those.
    #[getset(get_copy = "pub")]
    count: usize,
    is_critical: bool,
    message: String,
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, count: usize, message: String) -> Self {
        Self {
            kind,
            count,
            is_critical: true,
            message,
        }
    }

    pub(crate) fn critical(self, is_critical: bool) -> Self {
        Self {
            is_critical,
            ..self
        }
    }

    /// Whether packets or protection are being lost now. The bridge is then not in sync.
    pub fn is_critical(&self) -> bool {
        self.is_critical
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Such as `1 flow` or `2 flows`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
