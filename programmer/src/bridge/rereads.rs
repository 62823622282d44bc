//! The details that routine reads leave out, and when one has to be read after all.

use std::time::{Duration, Instant};

use ofproto::{Flow, FlowView};

use crate::openflow::MAX_SINGLE_READS;

/// Without OpenFlow 1.0, the tables' names come in more than a megabyte of their features.
pub(crate) const COSTLY_NAMES_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Rereads {
    /// Flows that the monitor has reported without their instructions, and that a plan turns on.
    flows: Vec<Flow>,
    /// Whether some have been read for the sync that is due. A rival must not put it off for ever.
    has_read_flows: bool,
    /// How often that sync has needed to know all that other programs' flows and groups use.
    thorough_reads: u8,
    /// Whether the flows have been dumped for printing, and not yet read in their own spelling.
    is_spelling_due: bool,
    /// Whether the switch has told of a change to a port, which OVSDB may be slow to show.
    has_port_changed: bool,
    /// Until when the tables' names are not read as a matter of routine.
    names_pause: Option<Instant>,
}

impl Rereads {
    pub(super) fn add_flow(&mut self, flow: FlowView<'_>) {
        if self.flows.len() <= MAX_SINGLE_READS {
            self.flows.push(flow.to_flow());
        }
    }

    /// The flows to read by themselves, or `None` if there is to be a dump.
    pub(super) fn take_flows(&mut self, wants_dump: bool) -> Option<Vec<Flow>> {
        if self.has_read_flows && !wants_dump {
            return Some(Vec::new());
        }
        let flows = std::mem::take(&mut self.flows);
        self.has_read_flows |= !flows.is_empty();
        (!wants_dump && flows.len() <= MAX_SINGLE_READS).then_some(flows)
    }

    /// Returns whether flows are left to read for another sync.
    pub(super) fn note_planned(&mut self) -> bool {
        (self.has_read_flows, self.thorough_reads) = (false, 0);
        !self.flows.is_empty()
    }

    pub(super) fn thorough_reads(&self) -> u8 {
        self.thorough_reads
    }

    /// Has these flows and all groups read before the sync that is due.
    pub(super) fn be_thorough<'a>(&mut self, unread: impl Iterator<Item = FlowView<'a>>) {
        self.has_read_flows = false;
        unread
            .take(MAX_SINGLE_READS + 1)
            .for_each(|flow| self.add_flow(flow));
        self.thorough_reads = self.thorough_reads.saturating_add(1);
    }

    /// Returns whether to read the flows' spelling now, which follows a dump for printing.
    pub(super) fn take_spelling_due(&mut self, dumps_for_printing: bool) -> bool {
        std::mem::replace(&mut self.is_spelling_due, dumps_for_printing) && !dumps_for_printing
    }

    pub(super) fn note_port_changed(&mut self) {
        self.has_port_changed = true;
    }

    pub(super) fn take_port_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_port_changed)
    }

    pub(super) fn may_read_names(&self, now: Instant) -> bool {
        self.names_pause.is_none_or(|until| now >= until)
    }

    pub(super) fn note_names_read(&mut self, were_costly: bool, now: Instant) {
        self.names_pause = were_costly.then(|| now + COSTLY_NAMES_INTERVAL);
    }

    pub(super) fn end_names_pause(&mut self) {
        self.names_pause = None;
    }
}
