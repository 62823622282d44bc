//! A request that is on its way, and the answer as it comes in.

use std::collections::VecDeque;

use ofproto::FlowView;
use ofproto::message::ErrorCode;

use super::request::{FlowCounters, RequestError};
use crate::flow_map::FlowMap;

pub(crate) type RequestId = u64;
/// A packet-out has no counters.
pub(crate) type Answer = Result<Vec<FlowCounters>, RequestError>;

/// The requests that await their barriers, oldest first.
pub(super) type Unanswered = VecDeque<Exchange>;

/// Messages with consecutive transaction ids, the last of them a barrier.
#[derive(Debug)]
pub(super) struct Exchange {
    pub(super) id: RequestId,
    pub(super) first_xid: u32,
    pub(super) barrier: u32,
    /// The flows still to be found, unless all that the switch sends are wanted.
    pub(super) sought: Option<FlowMap>,
    pub(super) found: Vec<FlowCounters>,
    pub(super) refusal: Option<ErrorCode>,
}

impl Exchange {
    pub(super) fn covers(&self, xid: u32) -> bool {
        xid.wrapping_sub(self.first_xid) <= self.barrier.wrapping_sub(self.first_xid)
    }

    /// Whether the flow belongs in the answer. Requests may overlap, so it does only once.
    pub(super) fn claims(&mut self, flow: FlowView<'_>) -> bool {
        self.sought.as_mut().is_none_or(|sought| {
            let ours = sought.get(flow).map(|(ours, ())| ours.view().cookie());
            ours == Some(flow.cookie()) && sought.remove(flow).is_some()
        })
    }
}
