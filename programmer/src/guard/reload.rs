//! Recognises a script that deletes all flows and then adds its new ones.
//!
//! The guard has restored the old flows by then, so it must take back those that the script left
//! out. A wrong guess would be an outage, so anything unlike such a script is no reload.

use std::fmt;
use std::time::{Duration, Instant};

use super::verdict::is_most;
use crate::store::RecordId;

/// How long the owner has to begin. `ovs-ofctl` reads its whole file first.
const TO_BEGIN: Duration = Duration::from_secs(5);
/// It has finished when it has rewritten no more old flows for this long.
const TO_FINISH: Duration = Duration::from_secs(3);
/// An owner that writes more than one flow in this many twice is at its usual work.
const FLOWS_PER_REPEAT: usize = 10;

pub(super) enum Guess {
    TooEarly,
    Reload,
    NoReload,
}

#[derive(Debug)]
pub(super) struct Reload {
    /// The last record from before the wipe, and how many flows there were.
    last_old: RecordId,
    old: usize,
    rewritten: usize,
    repeats: usize,
    must_begin: Instant,
    finished: Instant,
}

impl Reload {
    pub(super) fn new(last_old: RecordId, old: usize, now: Instant) -> Self {
        Self {
            last_old,
            old,
            rewritten: 0,
            repeats: 0,
            must_begin: now + TO_BEGIN,
            finished: now,
        }
    }

    /// The owner has written over this record.
    pub(super) fn note_overwritten(&mut self, id: RecordId, now: Instant) {
        if self.is_old(id) {
            self.rewritten += 1;
            self.finished = now + TO_FINISH;
        } else {
            self.repeats += 1;
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.rewritten > 0
    }

    pub(super) fn is_old(&self, id: RecordId) -> bool {
        id <= self.last_old
    }

    /// Goes by all that happened until `verified`.
    pub(super) fn guess(&self, verified: Instant) -> Guess {
        if self.repeats > 1 + self.old / FLOWS_PER_REPEAT {
            Guess::NoReload
        } else if verified < self.finished {
            Guess::TooEarly
        } else if is_most(self.rewritten, self.old) {
            Guess::Reload
        } else if verified < self.must_begin {
            Guess::TooEarly
        } else {
            Guess::NoReload
        }
    }
}

impl fmt::Display for Reload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the owner wrote {} of its {} old flows again, with {} repeats, and a reload writes two \
             thirds with few repeats",
            self.rewritten, self.old, self.repeats
        )
    }
}
