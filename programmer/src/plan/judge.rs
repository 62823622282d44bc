//! The ownership rules: what may be deleted or overwritten.

use std::sync::LazyLock;

use ofproto::{Flow, FlowView};

use crate::desired::Desired;
use crate::flow_map::{same_key, same_value};
use crate::ownership::Ownership;

/// The flow that a standalone bridge gives itself.
static DEFAULT_NORMAL: LazyLock<Option<Flow>> =
    LazyLock::new(|| "priority=0,actions=NORMAL".parse().ok());

/// Why a flow or a resource on the switch should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surplus {
    /// It was desired earlier in this process.
    Retired,
    /// It is in what we own, and we know nothing more of it.
    Stray,
}

#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub(crate) desired: &'a Desired,
    pub(crate) ownership: Ownership,
    /// Whether the bridge's fail mode is known to be secure.
    pub(crate) secure: bool,
}

impl Judge<'_> {
    fn owns(self, flow: FlowView<'_>) -> bool {
        self.ownership.covers(flow.cookie()) || self.desired.owns_cookie(flow.cookie())
    }

    /// Whether `found`, which differs from `wanted` but has its key, may be replaced.
    pub(crate) fn may_overwrite(self, found: FlowView<'_>, wanted: FlowView<'_>) -> bool {
        let cookie = found.cookie();
        // Everybody's flows have cookie 0 by default, so it proves nothing about another key.
        let ours = !self.ownership.guarding
            && (cookie == wanted.cookie()
                || (cookie.get() != 0 && self.desired.uses_cookie(cookie)));
        self.desired.is_retired(found)
            || (ours || self.owns(found)) && !self.desired.learned(found)
            || !self.secure && is_default_normal(found)
    }

    /// Why a flow whose key is not desired should be deleted, if it should.
    pub(crate) fn surplus(self, found: FlowView<'_>) -> Option<Surplus> {
        if self.desired.is_retired(found) {
            return Some(Surplus::Retired);
        }
        (self.owns(found) && !self.desired.learned(found)).then_some(Surplus::Stray)
    }

    /// The desired flow with the key of `found`.
    pub(crate) fn wanted_at(&self, found: FlowView<'_>) -> Option<FlowView<'_>> {
        self.desired.table.wanted(self.desired.table.find(found)?)
    }
}

pub(crate) fn is_default_normal(flow: FlowView<'_>) -> bool {
    DEFAULT_NORMAL
        .as_ref()
        .map(Flow::view)
        .is_some_and(|normal| same_key(normal, flow) && same_value(normal, flow))
}
