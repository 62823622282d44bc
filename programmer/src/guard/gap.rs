//! Keeps the evidence from a time in which the monitor does not tell all.
//!
//! A paused monitor hides writes, and the deletion of any flow that was written meanwhile. So a wipe
//! may not leave our picture of the switch empty. One flow that has lasted through the gap proves
//! that there was no wipe. A count of the flows usually gives that proof, and unlike a dump it
//! cannot pause the monitor again.

use std::ops::Range;

use hashbrown::HashSet;
use ofproto::FlowView;

use crate::model::key_hash;

/// Deletions that could be one wipe: a single batch, or one for each table in rising order.
#[derive(Clone, Debug)]
pub(super) struct Sweep {
    /// Where they are among the journal's open entries.
    pub(super) entries: Range<usize>,
    /// The table of the last batch, unless that had several.
    pub(super) table: Option<u8>,
    /// Whether it has several batches. That is how the switch flushes, and no `del-flows` does.
    pub(super) is_by_table: bool,
}

impl Sweep {
    /// A batch of deletions, joined to the sweep just `before` it if it could continue that.
    pub(super) fn new(entries: Range<usize>, table: Option<u8>, before: Option<Self>) -> Self {
        let before = before.filter(|it| it.table.is_some() && it.table < table);
        Self {
            is_by_table: before.is_some(),
            entries: before.map_or(entries.start, |it| it.entries.start)..entries.end,
            table,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Gap {
    /// The key hashes of the flows on the switch that have been written since it began.
    written: HashSet<u64>,
    /// The deletions that may have been a wipe, in order.
    suspects: Vec<Sweep>,
}

impl Gap {
    pub(super) fn note_written(&mut self, flow: FlowView<'_>) {
        self.written.insert(key_hash(flow));
    }

    /// Returns whether the flow was from before the gap.
    pub(super) fn note_deleted(&mut self, flow: FlowView<'_>) -> bool {
        !self.written.remove(&key_hash(flow))
    }

    /// Whether a switch with this many flows must have one from before the gap.
    pub(super) fn has_survivor(&self, flows: usize) -> bool {
        flows > self.written.len()
    }

    pub(super) fn suspects(&self) -> &[Sweep] {
        &self.suspects
    }

    /// A flow from before the gap cannot outlast a wipe, so its deletion clears the earlier suspects.
    /// But the switch also reports a few deletions of new flows that look old, so these must not
    /// clear a much larger one.
    pub(super) fn suspect(&mut self, sweep: Sweep, deletes_old: bool) {
        const MUCH_LARGER: usize = 10;
        self.forget_parts_of(&sweep);
        let is_cleared =
            |it: &mut Sweep| deletes_old && it.entries.len() <= MUCH_LARGER * sweep.entries.len();
        while self.suspects.pop_if(is_cleared).is_some() {}
        self.suspects.push(sweep);
    }

    pub(super) fn forget_parts_of(&mut self, sweep: &Sweep) {
        (self.suspects).pop_if(|it| it.entries.end > sweep.entries.start);
    }
}
