//! What the switch holds besides the desired flows that are in place.

use ofproto::{Flow, FlowView};

use crate::flow_map::{FlowMap, same_value};

/// The switch's flows that equal no desired flow: drifted, stale, learned or another owner's.
///
/// Together with the desired flows marked as in place, they are the switch's whole table.
#[derive(Debug, Default)]
pub(crate) struct Others {
    /// Those that the next plan has to judge.
    fresh: FlowMap,
    /// Those that a plan has left alone. Keeping them apart makes a plan cost only its changes.
    tolerated: FlowMap,
    /// Flows whose match OpenFlow 1.3 cannot show, so that they dump with another flow's key.
    twins: Vec<Flow>,
}

impl Others {
    /// Twins are left out, as the monitor cannot tell when one goes.
    pub(crate) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.tolerated.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.fresh.len() + self.tolerated.len()
    }

    pub(crate) fn get(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        let (flow, ()) = self.fresh.get(key).or_else(|| self.tolerated.get(key))?;
        Some(flow.view())
    }

    /// Returns the flow that had the key before.
    pub(crate) fn insert(&mut self, flow: Flow) -> Option<Flow> {
        let tolerated = self.tolerated.remove(flow.view());
        self.fresh.insert(flow, ()).or(tolerated)
    }

    pub(crate) fn remove(&mut self, key: FlowView<'_>) -> Option<Flow> {
        self.fresh
            .remove(key)
            .or_else(|| self.tolerated.remove(key))
    }

    pub(crate) fn add_twin(&mut self, flow: Flow) {
        self.twins.push(flow);
    }

    pub(crate) fn remove_twins(&mut self, gone: impl Fn(FlowView<'_>) -> bool) {
        self.twins.retain(|twin| !gone(twin.view()));
    }

    /// The flow that may be `written` as the switch shows it: with other actions, or another match.
    pub(crate) fn reading_of(&self, written: FlowView<'_>) -> Option<FlowView<'_>> {
        let position = |flow: FlowView<'_>| (flow.table(), flow.priority());
        let same_but_for_match =
            |&flow: &FlowView<'_>| position(flow) == position(written) && same_value(flow, written);
        let same_key = self
            .get(written)
            .filter(|flow| flow.cookie() == written.cookie());
        same_key.or_else(|| self.all().find(same_but_for_match))
    }

    pub(crate) fn fresh(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.fresh.flows()
    }

    pub(crate) fn twins(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.twins.iter().map(Flow::view)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.fresh()
            .chain(self.tolerated.flows())
            .chain(self.twins())
    }

    /// Stops asking about the flows that are here now, except those that `still_due` picks.
    pub(crate) fn tolerate(&mut self, still_due: impl Fn(FlowView<'_>) -> bool) {
        for flow in self.fresh.take() {
            let map = if still_due(flow.view()) {
                &mut self.fresh
            } else {
                &mut self.tolerated
            };
            map.insert(flow, ());
        }
    }

    /// Has the next plan judge the flow with this key again.
    pub(crate) fn reconsider(&mut self, key: FlowView<'_>) {
        if let Some(flow) = self.tolerated.remove(key) {
            self.fresh.insert(flow, ());
        }
    }

    pub(crate) fn reconsider_all(&mut self) {
        for flow in self.tolerated.take() {
            self.fresh.insert(flow, ());
        }
    }
}
