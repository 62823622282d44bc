//! A bridge's history: what it held at each revision, in `BRIDGE.history`.
//!
//! A guard and any number of other programmers share that file, and so one row of numbers. It is
//! apart from their stores, so that no trouble with it can cost a restore.

mod entry;
mod file;
mod guard_feed;
mod ledger;
mod recorder;
#[cfg(test)]
mod tests;
mod thinning;

use std::fmt;
use std::time::Duration;

pub(crate) use entry::Entry;
pub use file::delete_abandoned;
pub(crate) use file::{RevisionRow, Rows, Version, read};
pub(super) use guard_feed::GuardFeed;
pub(super) use recorder::Recorder;

use crate::model::{Cause, CookieRange};

/// How much history to keep.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) age: Duration,
    pub(crate) bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            age: Duration::from_secs(7 * 24 * 3600),
            bytes: 64 << 20,
        }
    }
}

/// Who wrote a revision. Each has its own view of the bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Guard,
    /// A programmer with these cookies.
    Files(Option<CookieRange>),
}

impl Source {
    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "guard" => Self::Guard,
            "files" => Self::Files(None),
            _ => Self::Files(Some(text.strip_prefix("files ")?.parse().ok()?)),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guard => f.write_str("guard"),
            Self::Files(None) => f.write_str("files"),
            Self::Files(Some(cookies)) => write!(f, "files {cookies}"),
        }
    }
}

/// A point in time that the history should take account of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {
    /// The changes so far are a revision, without waiting for more.
    Revision,
    /// The same, and all changes until the next mark are a rollback.
    Rollback,
}

/// What a recorder is told beside the changes themselves.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    Mark(Mark),
    /// A sync that no transaction or port set off has written this many flows and resources.
    Synced {
        cause: Cause,
        written: usize,
    },
}
