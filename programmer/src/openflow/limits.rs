//! How much of what a switch sends is kept. No reply has a length, and any could go on for ever.
//!
//! Each limit is chosen so that an endless stream reaches it in less than 1 GiB of address space.

use ofproto::FlowView;
use ofproto::message::{GroupView, ReplyBody};

use super::Fault;

const MIB: usize = 1 << 20;
const ANY_SIZE: usize = usize::MAX;
const BUCKET_BYTES: usize = 24;
const BAND_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    what: &'static str,
    count: usize,
    /// Of the encoded form.
    bytes: usize,
}

/// This is more than files can hold, so whatever we write can be read back.
pub(crate) const FLOWS: Limit = Limit::new("flows", 3_000_000, 384 * MIB);
/// A guard keeps several copies of each flow.
pub(crate) const GUARDED_FLOWS: Limit = Limit::new("flows to guard", 2_100_000, 256 * MIB);
pub(crate) const UNDECIDED_UPDATES: Limit =
    Limit::new("flow updates between two reads", 2_100_000, 160 * MIB);
pub(crate) const RACING_UPDATES: Limit =
    Limit::new("flow updates during one commit", 900_000, 64 * MIB);
pub(super) const REREAD_FLOWS: Limit =
    Limit::new("flows that are read again", 3_000_000, 256 * MIB);
pub(super) const PROBED_FLOWS: Limit =
    Limit::new("flows that match a VLAN priority", 500_000, 64 * MIB);
pub(super) const COUNTERS: Limit = Limit::new("flow counters", 3_000_000, 384 * MIB);
pub(super) const REPLIES: Limit = Limit::new("replies to one request", 1_000_000, 384 * MIB);
pub(super) const GROUPS: Limit = Limit::new("groups", 500_000, 96 * MIB);
const METERS: Limit = Limit::new("meters", 500_000, 32 * MIB);
/// A bridge has at most 65,280 ports, and one read may list them twice.
const PORTS: Limit = Limit::new("ports", 131_072, ANY_SIZE);
const TABLES: Limit = Limit::new("tables", 4096, ANY_SIZE);
/// These two end a stream of which nothing is kept.
const PARTS: Limit = Limit::new("replies to one read", 1_000_000, ANY_SIZE);
const FLOW_ENTRIES: Limit = Limit::new("flow entries in one read", 20_000_000, ANY_SIZE);

impl Limit {
    const fn new(what: &'static str, count: usize, bytes: usize) -> Self {
        Self { what, count, bytes }
    }

    pub(crate) fn check(self, tally: Tally) -> Result<(), Fault> {
        let limit = if tally.count > self.count {
            self.count.to_string()
        } else if tally.bytes > self.bytes {
            format!("{} MiB", self.bytes / MIB)
        } else {
            return Ok(());
        };
        Err(Fault::Limit(self.what, limit))
    }
}

/// How many things there are, and their encoded size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    count: usize,
    bytes: usize,
}

impl Tally {
    pub(super) fn add(&mut self, count: usize, bytes: usize) -> Self {
        self.count = self.count.saturating_add(count);
        self.bytes = self.bytes.saturating_add(bytes);
        *self
    }

    fn remove(&mut self, bytes: usize) {
        self.count = self.count.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    pub(crate) fn add_flow(&mut self, flow: FlowView<'_>) {
        self.add(1, flow_size(flow));
    }

    pub(crate) fn remove_flow(&mut self, flow: FlowView<'_>) {
        self.remove(flow_size(flow));
    }

    pub(super) fn add_group(&mut self, group: GroupView<'_>) {
        self.add(1, group_size(group));
    }

    pub(super) fn remove_group(&mut self, group: GroupView<'_>) {
        self.remove(group_size(group));
    }
}

fn flow_size(flow: FlowView<'_>) -> usize {
    flow.matching().as_bytes().len() + flow.instructions().as_bytes().len()
}

fn group_size(group: GroupView<'_>) -> usize {
    let buckets = group.buckets().iter();
    let buckets: usize = buckets
        .map(|it| BUCKET_BYTES + it.actions().as_bytes().len())
        .sum();
    buckets
        + group
            .selection()
            .map_or(0, |it| it.fields().as_bytes().len())
}

/// What has come in reply to one read, over all of its connections.
#[derive(Debug, Default)]
pub(super) struct Intake {
    parts: Tally,
    flows: Tally,
    ports: Tally,
    tables: Tally,
    group_stats: Tally,
    groups: Tally,
    meters: Tally,
}

impl Intake {
    /// The dump's flows are not walked a second time: they are counted where they are kept.
    pub(super) fn count(&mut self, body: ReplyBody<'_>, is_dump: bool) -> Result<(), Fault> {
        let (limit, tally) = match body {
            ReplyBody::Monitor(_) => return Ok(()),
            ReplyBody::Flows(it) if !is_dump => {
                (FLOW_ENTRIES, self.flows.add(it.iter().count(), 0))
            }
            ReplyBody::NiciraFlows(it) => (FLOW_ENTRIES, self.flows.add(it.iter().count(), 0)),
            ReplyBody::Ports(it) => (PORTS, self.ports.add(it.iter().count(), 0)),
            ReplyBody::TableStats(it) => (TABLES, self.tables.add(it.iter().count(), 0)),
            ReplyBody::TableFeatures(it) => (TABLES, self.tables.add(it.iter().count(), 0)),
            ReplyBody::GroupStats(it) => (GROUPS, self.group_stats.add(it.iter().count(), 0)),
            ReplyBody::Groups(groups) => {
                groups.iter().for_each(|it| self.groups.add_group(it));
                (GROUPS, self.groups)
            }
            ReplyBody::Meters(meters) => {
                for meter in meters {
                    self.meters
                        .add(1, BAND_BYTES * meter.bands().iter().count());
                }
                (METERS, self.meters)
            }
            _ => (PARTS, self.parts),
        };
        limit.check(tally)?;
        PARTS.check(self.parts.add(1, 0))
    }
}
