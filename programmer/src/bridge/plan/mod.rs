//! The difference between the switch and the desired state, as steps in a safe order.
//!
//! Planning is a pure function: it reads its inputs, changes nothing, and has no clock.

mod carryover;
mod flows;
mod listing;
mod op;
mod policy;
mod ports;
mod races;
mod resources;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;

pub(super) use carryover::{Carryover, Rollback};
use listing::Listing;
pub(super) use op::{Edit, Op, STRICT_COOKIE_MASK};
pub(super) use policy::Comparison;
pub(super) use policy::Surplus;
pub(crate) use policy::{Policy, is_default_normal};
pub(super) use races::Races;

use crate::model::{Change, Counts, Held, ResourceKey};
use crate::vswitch::{Interface, PortMap};

/// Which deletions a plan may make. It counts the rest as spared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deletions {
    All,
    /// Whatever we have a record of, but no stray and no port.
    NoStrays,
    OnlyRetired,
    None,
}

impl Deletions {
    fn allow(self, surplus: Surplus) -> bool {
        match self {
            Self::All => true,
            Self::NoStrays => surplus != Surplus::Stray,
            Self::OnlyRetired => surplus == Surplus::Retired,
            Self::None => false,
        }
    }
}

/// Everything that a plan is made from.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub(super) bridge: Comparison<'a>,
    pub(super) ports: &'a PortMap,
    /// Our ports that are no longer desired.
    pub(super) surplus_ports: &'a [Arc<Interface>],
    pub(super) carryover: &'a Carryover,
    pub(super) deletions: Deletions,
    /// How many changes, and how many holds, to describe.
    pub(super) report_limit: usize,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) ops: Vec<Op>,
    /// The steps that go in the bundle. Meters and TLV mappings cannot, so they lie around it.
    pub(super) bundled: Range<usize>,
    pub(super) counts: Counts,
    pub(super) changes: Vec<Change>,
    pub(super) holds: Vec<Held>,
    /// Every scope of which something is held, however short the list above is.
    pub(super) held_scopes: HashSet<Arc<str>>,
    /// How many of the switch's flows are not ours.
    pub(super) other_flows: usize,
    /// Whether it deletes flows that we never wrote, whose dumped match may not be their true one.
    pub(super) deletes_strays: bool,
    /// The key hashes of the flows that should go, whether or not this plan deletes them.
    pub(super) surplus: HashSet<u64>,
    /// The resources that it has looked at, and those among them that the next plan has to look at.
    pub(super) examined: BTreeSet<ResourceKey>,
    pub(super) unsettled: BTreeSet<ResourceKey>,
    /// Resources that should go, but that a flow still uses.
    pub(super) kept: Vec<ResourceKey>,
    /// Our ports that can go once the steps are done.
    pub(super) unused_ports: Vec<Arc<Interface>>,
}

impl Plan {
    /// Whether it deletes a resource or a port, which another program's flow or group may use.
    pub(super) fn deletes_shared(&self) -> bool {
        let mut edits = self.ops.iter().filter_map(Op::as_edit);
        !self.unused_ports.is_empty() || edits.any(|edit| edit.after.is_none())
    }

    /// A bundle that is not large costs next to nothing to send again.
    pub(super) fn is_large(&self) -> bool {
        self.ops.len() > 2000
    }
}

pub(super) fn plan(inputs: Inputs<'_>) -> Plan {
    let mut plan = Plan {
        examined: resources::unsettled(inputs.bridge),
        ..Plan::default()
    };
    let mut listing = Listing::new(inputs.report_limit);
    let unavailable = resources::write(inputs, &mut plan, &mut listing);
    flows::delete(inputs, &mut plan, &mut listing);
    ports::delete(inputs, &mut plan);
    flows::write(inputs, &unavailable, &mut plan, &mut listing);
    resources::delete(inputs, &mut plan, &mut listing);
    listing.finish(&mut plan);
    plan
}
