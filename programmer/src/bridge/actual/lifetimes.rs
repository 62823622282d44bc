//! Tells a desired flow that has reached its timeout, and stays gone, from one that was lost.

use std::time::{Duration, Instant};

use ofproto::FlowView;

use crate::model::{FlowMap, has_timeout};

/// The switch expires flows on a coarse clock.
const EXPIRY_SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
enum Lifetime {
    /// It is on the switch and its age is unknown, so it may expire at any moment.
    AgeUnknown,
    Written(Instant),
    Expired,
}

/// What became of each desired flow that has a timeout.
#[derive(Debug, Default)]
pub(in crate::bridge) struct Lifetimes(FlowMap<Lifetime>);

impl Lifetimes {
    /// A dump has shown the flow, which an earlier process may have written.
    pub(crate) fn found(&mut self, flow: FlowView<'_>, written: Option<Instant>) {
        if !matches!(self.0.get_exact(flow), Some(Lifetime::Written(_))) {
            let lifetime = written.map_or(Lifetime::AgeUnknown, Lifetime::Written);
            self.0.insert(flow.to_flow(), lifetime);
        }
    }

    pub(crate) fn written(&mut self, flow: FlowView<'_>, now: Instant) {
        if has_timeout(flow) {
            self.0.insert(flow.to_flow(), Lifetime::Written(now));
        }
    }

    /// The flow has gone. Unless it `expired`, it is written again whenever it is desired.
    pub(crate) fn ended(&mut self, flow: FlowView<'_>, expired: bool) {
        if expired {
            self.0.insert(flow.to_flow(), Lifetime::Expired);
        } else {
            self.0.remove(flow);
        }
    }

    /// A dump lacks the flow. It counts as expired if it may have. If the whole bridge was `wiped`,
    /// it does so only if its hard timeout has certainly passed.
    pub(super) fn vanished(&mut self, flow: FlowView<'_>, wiped: bool, now: Instant) {
        let ran_out = |seconds: u16, since: Instant| {
            seconds > 0
                && now.duration_since(since) + EXPIRY_SLACK >= Duration::from_secs(seconds.into())
        };
        let expired = match self.0.get_exact(flow) {
            None | Some(Lifetime::Expired) => return,
            Some(Lifetime::AgeUnknown) => !wiped,
            Some(&Lifetime::Written(since)) => {
                ran_out(flow.hard_timeout(), since) || !wiped && ran_out(flow.idle_timeout(), since)
            }
        };
        self.ended(flow, expired);
    }

    pub(crate) fn has_expired(&self, flow: FlowView<'_>) -> bool {
        matches!(self.0.get_exact(flow), Some(Lifetime::Expired))
    }

    pub(super) fn retain(&mut self, is_desired: impl Fn(FlowView<'_>) -> bool) {
        self.0.retain(is_desired);
    }
}
