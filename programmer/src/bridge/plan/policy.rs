//! Who wins a conflict, and so what may be overwritten or deleted.

use std::sync::LazyLock;

use ofproto::{Cookie, Flow, FlowView};

use crate::bridge::actual::Actual;
use crate::bridge::desired::Desired;
use crate::model::{Ownership, ResourceKey, same_key, same_value};

/// The flow that a standalone bridge gives itself.
static DEFAULT_NORMAL: LazyLock<Option<Flow>> =
    LazyLock::new(|| "priority=0,actions=NORMAL".parse().ok());

/// Who wins when the switch has another flow under a desired key.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Policy {
    /// The desired flows are ours. They replace what we own, and are held if another owner's flow
    /// is in the way.
    Own(Ownership),
    /// The desired flows are another program's. They fill only empty keys, and whatever that
    /// program writes or deletes stands.
    Yield,
}

impl Policy {
    /// Whether everything with this cookie is ours, desired or not.
    pub(crate) fn covers(self, cookie: Cookie) -> bool {
        matches!(self, Self::Own(ownership) if ownership.covers(cookie))
    }

    pub(in crate::bridge) fn ownership(self) -> Ownership {
        match self {
            Self::Own(ownership) => ownership,
            Self::Yield => Ownership::default(),
        }
    }

    pub(in crate::bridge) fn is_exclusive(self) -> bool {
        matches!(self, Self::Own(ownership) if ownership.exclusive)
    }

    pub(in crate::bridge) fn yields(self) -> bool {
        matches!(self, Self::Yield)
    }

    /// Whether a meter or a TLV mapping that we add is ours to delete once it is not desired.
    pub(in crate::bridge) fn owns_what_it_adds(self) -> bool {
        !self.yields()
    }
}

/// Why a flow or a resource on the switch should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::bridge) enum Surplus {
    /// It was desired earlier in this process.
    Retired,
    /// An earlier process installed it.
    Inherited,
    /// It is in what we own, and we know nothing more of it.
    Stray,
}

/// The desired and the actual state, side by side under a policy.
#[derive(Clone, Copy)]
pub(in crate::bridge) struct Comparison<'a> {
    pub(crate) desired: &'a Desired,
    pub(crate) actual: &'a Actual,
    pub(crate) policy: Policy,
}

impl Comparison<'_> {
    fn owns(self, cookie: Cookie) -> bool {
        self.policy.covers(cookie) || self.desired.extras().owns_cookie(cookie)
    }

    /// Whether `found`, which differs from `wanted` but has its key, may be replaced.
    pub(super) fn may_overwrite(self, found: FlowView<'_>, wanted: FlowView<'_>) -> bool {
        let cookie = found.cookie();
        // Everybody's flows have cookie 0 by default, so our using it elsewhere proves nothing.
        let has_our_cookie =
            cookie == wanted.cookie() || (cookie.get() != 0 && self.desired.uses_cookie(cookie));
        let ours = self.owns(cookie) || has_our_cookie && !self.policy.yields();
        self.desired.retired().has_flow(found)
            || self.desired.inherited().has_flow(found)
            || self.policy.yields() && found.is_stand_in()
            || ours && !self.desired.learned(found)
            || !self.actual.is_secure() && is_default_normal(found)
    }

    /// Why a flow whose key is not desired should be deleted, if it should.
    pub(crate) fn surplus(self, found: FlowView<'_>) -> Option<Surplus> {
        if self.desired.retired().has_flow(found) {
            return Some(Surplus::Retired);
        }
        if self.desired.inherited().has_flow(found) {
            return Some(Surplus::Inherited);
        }
        (self.owns(found.cookie()) && !self.desired.learned(found)).then_some(Surplus::Stray)
    }

    /// The same for a resource. It has no cookie, so its id says whether it is a stray.
    pub(crate) fn surplus_resource(self, key: ResourceKey) -> Option<Surplus> {
        let is_inherited = |found| self.desired.inherited().has_resource(found);
        match self.policy {
            _ if self.desired.retired().has_resource(key) => Some(Surplus::Retired),
            _ if self.actual.resources().get(&key).is_some_and(is_inherited) => {
                Some(Surplus::Inherited)
            }
            Policy::Own(ownership) if ownership.covers_resource(key) => Some(Surplus::Stray),
            _ => None,
        }
    }
}

pub(crate) fn is_default_normal(flow: FlowView<'_>) -> bool {
    let normal = DEFAULT_NORMAL.as_ref().map(Flow::view);
    normal.is_some_and(|normal| same_key(normal, flow) && same_value(normal, flow))
}
