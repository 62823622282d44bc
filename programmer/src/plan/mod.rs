//! The difference between the switch and the desired state, as steps in a safe order.

mod flows;
mod history;
mod judge;
mod listing;
mod op;
mod ports;
mod resources;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;

pub(crate) use history::{Amends, History};
pub(crate) use judge::{Judge, Surplus, is_default_normal};
use listing::Listing;
pub(crate) use op::{Edit, Op};

use crate::inventory::Interface;
use crate::ports::PortMap;
use crate::report::{Change, Counts, Held};
use crate::resource::{ResourceKey, Resources};

/// Which deletions a plan may make. It counts the rest as spared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deletions {
    All,
    OnlyRetired,
    None,
}

impl Deletions {
    fn allow(self, surplus: Surplus) -> bool {
        self == Self::All || (self, surplus) == (Self::OnlyRetired, Surplus::Retired)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) ops: Vec<Op>,
    /// The steps that go in the bundle. Meters and TLV mappings cannot, so they lie around it.
    pub(crate) bundled: Range<usize>,
    pub(crate) counts: Counts,
    pub(crate) changes: Vec<Change>,
    pub(crate) holds: Vec<Held>,
    /// Whether it deletes flows that we never wrote, whose dumped match may not be their true one.
    pub(crate) deletes_strays: bool,
    /// The key hashes of the flows that should go, whether or not this plan deletes them.
    pub(crate) surplus: HashSet<u64>,
    /// Retired resources that have to stay for now.
    pub(crate) kept: Vec<ResourceKey>,
    /// Our tunnel ports that can go once the steps are done.
    pub(crate) unused_ports: Vec<Arc<Interface>>,
}

/// Everything that a plan is made from.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(crate) judge: Judge<'a>,
    pub(crate) ports: &'a PortMap,
    pub(crate) resources: &'a Resources,
    pub(crate) surplus_ports: &'a [Arc<Interface>],
    pub(crate) history: &'a History,
    pub(crate) deletions: Deletions,
    pub(crate) report_limit: usize,
}

impl Planner<'_> {
    pub(crate) fn plan(self) -> Plan {
        let mut plan = Plan::default();
        let mut listing = Listing::new(self.report_limit);
        let unavailable = self.put_resources(&mut plan, &mut listing);
        self.delete_flows(&mut plan, &mut listing);
        self.delete_ports(&mut plan);
        self.write_flows(&unavailable, &mut plan, &mut listing);
        self.delete_resources(&mut plan, &mut listing);

        (plan.counts, plan.changes, plan.holds) = listing.finish();
        plan
    }
}
