//! What the switch has said, held until it can be believed.
//!
//! A flush and a clean exit both look like the owner deleting its flows, table by table. So a
//! delete counts only once a later barrier is answered and the bridge has not become empty.

use std::time::Instant;

use hashbrown::HashSet;
use ofproto::Flow;

use crate::resource::Resources;

#[derive(Debug)]
pub(super) enum Entry {
    /// From the monitor, which does not show a flow's flags.
    Written(Flow),
    Deleted(Flow),
    /// The bridge had no flows left.
    Wiped,
    /// A flow that was read back, flags and all.
    Probed(Flow),
    Dumped(Dump),
    Resources(Resources),
}

/// Every flow on the switch, apart from those that are being restored.
#[derive(Debug)]
pub(crate) struct Dump {
    pub(crate) flows: Vec<Flow>,
    /// Whether the bridge has no flows but those that the switch gives it.
    pub(crate) empty: bool,
    /// The latest time at which the bridge can have been created, if the switch tells.
    pub(crate) born: Option<Instant>,
    /// The key hashes of the flows that were written while the guard was away.
    pub(crate) rewritten: HashSet<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Journal {
    open: Vec<Entry>,
    /// Whether `open` has anything that makes a plan unsafe.
    doubtful: bool,
    sealed: Vec<Entry>,
    sealed_at: Option<Instant>,
}

impl Journal {
    pub(super) fn push(&mut self, entry: Entry) {
        if matches!(entry, Entry::Wiped) {
            self.open
                .retain(|entry| !matches!(entry, Entry::Deleted(_)));
        }
        self.doubtful |= matches!(entry, Entry::Deleted(_) | Entry::Wiped);
        self.open.push(entry);
    }

    pub(super) fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn is_doubtful(&self) -> bool {
        self.doubtful
    }

    /// A barrier has been answered.
    pub(super) fn seal(&mut self, now: Instant) {
        self.sealed.append(&mut self.open);
        (self.open, self.doubtful, self.sealed_at) = (Vec::new(), false, Some(now));
    }

    /// What can be believed, and when the switch was so.
    pub(super) fn take_sealed(&mut self) -> Option<(Vec<Entry>, Instant)> {
        self.sealed_at
            .take()
            .map(|at| (std::mem::take(&mut self.sealed), at))
    }

    /// Everything but the deletes that no barrier has followed. The next dump decides those.
    pub(super) fn take_at_disconnect(&mut self) -> Vec<Entry> {
        let Self {
            open, mut sealed, ..
        } = std::mem::take(self);
        sealed.extend(
            open.into_iter()
                .filter(|entry| !matches!(entry, Entry::Deleted(_))),
        );
        sealed
    }
}
