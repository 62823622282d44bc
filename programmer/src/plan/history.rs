//! The few things that a plan must know and that the switch cannot tell.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ofproto::FlowView;

use crate::flow_map::{FlowMap, has_timeout};
use crate::resource::ResourceKey;

/// The switch expires flows on a coarse clock.
const EXPIRY_SLACK: Duration = Duration::from_secs(1);

/// What became of a desired flow that has a timeout.
#[derive(Clone, Copy, Debug)]
enum Lifetime {
    /// It is on the switch and its age is unknown, so it may expire at any moment.
    Found,
    Written(Instant),
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amends {
    PutBack,
    DeleteAgain,
}

#[derive(Debug, Default)]
pub(crate) struct History {
    timed: FlowMap<Lifetime>,
    /// What the switch refused, and its reason. These wait for the next retry.
    pub(crate) refused_flows: FlowMap<String>,
    pub(crate) refused_resources: BTreeMap<ResourceKey, String>,
    /// Flows that the last audit read back differently, and whether that has been accepted.
    pub(crate) read_back: FlowMap<bool>,
    /// The strays in the last bundle. One that is still there needs a sweep.
    pub(crate) deleted_strays: FlowMap,
    /// What other owners did just before a commit of ours undid it.
    pub(crate) amends: FlowMap<Amends>,
}

impl History {
    pub(crate) fn found(&mut self, flow: FlowView<'_>) {
        self.note_unless_dated(flow, Lifetime::Found);
    }

    /// A dump gave the age of a flow with a timeout, which may have been written before we came.
    pub(crate) fn dated(&mut self, flow: FlowView<'_>, added: Instant) {
        self.note_unless_dated(flow, Lifetime::Written(added));
    }

    fn note_unless_dated(&mut self, flow: FlowView<'_>, lifetime: Lifetime) {
        if !matches!(self.timed.get_exact(flow), Some(Lifetime::Written(_))) {
            self.timed.insert(flow.to_flow(), lifetime);
        }
    }

    pub(crate) fn written(&mut self, flow: FlowView<'_>, now: Instant) {
        if has_timeout(flow) {
            self.timed.insert(flow.to_flow(), Lifetime::Written(now));
        }
    }

    /// The flow monitor reported why a desired flow went.
    pub(crate) fn removed(&mut self, flow: FlowView<'_>, expired: bool) {
        if expired {
            self.timed.insert(flow.to_flow(), Lifetime::Expired);
        } else {
            self.timed.remove(flow);
        }
    }

    /// A dump lacks a desired flow. It counts as expired if it can have; but when the bridge was
    /// wiped, only if it must have.
    pub(crate) fn vanished(&mut self, flow: FlowView<'_>, wiped: bool, now: Instant) {
        let ran_out = |seconds: u16, since: Instant| {
            seconds > 0
                && now.duration_since(since) + EXPIRY_SLACK >= Duration::from_secs(seconds.into())
        };
        let expired = match self.timed.get_exact(flow) {
            None | Some(Lifetime::Expired) => return,
            Some(Lifetime::Found) => !wiped,
            Some(&Lifetime::Written(since)) => {
                ran_out(flow.hard_timeout(), since) || !wiped && ran_out(flow.idle_timeout(), since)
            }
        };
        self.removed(flow, expired);
    }

    pub(crate) fn has_expired(&self, flow: FlowView<'_>) -> bool {
        matches!(self.timed.get_exact(flow), Some(Lifetime::Expired))
    }

    /// Forgets the flows with timeouts that are no longer desired.
    pub(crate) fn retain_timed(&mut self, desired: impl Fn(FlowView<'_>) -> bool) {
        self.timed.retain(desired);
    }

    pub(crate) fn any_refused(&self) -> bool {
        !self.refused_flows.is_empty() || !self.refused_resources.is_empty()
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused_flows = FlowMap::default();
        self.refused_resources.clear();
    }
}
