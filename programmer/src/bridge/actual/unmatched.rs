//! What the switch holds besides the desired flows that are in place.

use ofproto::{Flow, FlowView};

use crate::model::{FlowMap, same_value};
use crate::openflow::limits::Tally;

/// The switch's flows that equal no desired flow: drifted, stale, learned or another owner's.
///
/// Together with the desired flows marked as in place, they are the switch's whole table.
#[derive(Debug, Default)]
pub(in crate::bridge) struct Unmatched {
    /// Those that the next plan has to examine.
    unexamined: FlowMap,
    /// Those that a plan has left alone. Later plans skip them, and so cost only what changed.
    left_alone: FlowMap,
    /// Flows that dump with another flow's key, because OpenFlow 1.3 cannot show their true match.
    lookalikes: Vec<Flow>,
    tally: Tally,
}

impl Unmatched {
    /// Lookalikes are left out, as the monitor cannot tell when one goes.
    pub(crate) fn is_empty(&self) -> bool {
        self.unexamined.is_empty() && self.left_alone.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.unexamined.len() + self.left_alone.len()
    }

    /// It includes the lookalikes.
    pub(crate) fn tally(&self) -> Tally {
        self.tally
    }

    pub(crate) fn get(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        self.get_stored(key).map(Flow::view)
    }

    pub(crate) fn get_stored(&self, key: FlowView<'_>) -> Option<&Flow> {
        let (flow, ()) = (self.unexamined.get(key)).or_else(|| self.left_alone.get(key))?;
        Some(flow)
    }

    /// Gives up its own copy of `flow`, whose bytes may be shared, or else returns `flow`.
    pub(super) fn take_equal(&mut self, flow: Flow) -> Flow {
        let known = self.remove(flow.view()).map(|mut known| {
            // The monitor does not show them.
            known.set_flags(flow.view().flags());
            known
        });
        known.filter(|it| *it == flow).unwrap_or(flow)
    }

    pub(crate) fn reserve(&mut self, additional: usize) {
        self.unexamined.reserve(additional);
    }

    /// Returns the flow that had the key before.
    pub(crate) fn insert(&mut self, flow: Flow) -> Option<Flow> {
        let left_alone = self.left_alone.remove(flow.view());
        self.tally.add_flow(flow.view());
        let replaced = self.unexamined.insert(flow, ()).or(left_alone);
        replaced.inspect(|old| self.tally.remove_flow(old.view()))
    }

    pub(crate) fn remove(&mut self, key: FlowView<'_>) -> Option<Flow> {
        self.unexamined
            .remove(key)
            .or_else(|| self.left_alone.remove(key))
            .inspect(|old| self.tally.remove_flow(old.view()))
    }

    pub(crate) fn add_lookalike(&mut self, flow: Flow) {
        self.tally.add_flow(flow.view());
        self.lookalikes.push(flow);
    }

    pub(crate) fn remove_lookalikes(&mut self, gone: impl Fn(FlowView<'_>) -> bool) {
        for old in self.lookalikes.extract_if(.., |it| gone(it.view())) {
            self.tally.remove_flow(old.view());
        }
    }

    /// The flow that may be `written` as the switch shows it: with other actions, or another match.
    pub(crate) fn altered_form_of(&self, written: FlowView<'_>) -> Option<FlowView<'_>> {
        let position = |flow: FlowView<'_>| (flow.table(), flow.priority());
        let same_but_for_match =
            |&flow: &FlowView<'_>| position(flow) == position(written) && same_value(flow, written);
        let same_key = self
            .get(written)
            .filter(|flow| flow.cookie() == written.cookie());
        same_key.or_else(|| self.all().find(same_but_for_match))
    }

    pub(crate) fn unexamined(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.unexamined.flows()
    }

    pub(crate) fn lookalikes(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.lookalikes.iter().map(Flow::view)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.stored().map(Flow::view)
    }

    pub(super) fn stored(&self) -> impl Iterator<Item = &Flow> {
        let keyed = self.unexamined.entries().chain(self.left_alone.entries());
        keyed.map(|(flow, ())| flow).chain(&self.lookalikes)
    }

    /// Has later plans skip the flows that are here now, except those that `keep_examining` picks.
    pub(crate) fn leave_alone(&mut self, keep_examining: impl Fn(FlowView<'_>) -> bool) {
        if self.left_alone.is_empty() && !self.unexamined().any(&keep_examining) {
            self.left_alone = std::mem::take(&mut self.unexamined);
        }
        for flow in self.unexamined.take() {
            let map = if keep_examining(flow.view()) {
                &mut self.unexamined
            } else {
                &mut self.left_alone
            };
            map.insert(flow, ());
        }
    }

    /// Has the next plan examine the flow with this key again. Returns whether there is one.
    pub(super) fn reconsider(&mut self, key: FlowView<'_>) -> bool {
        if let Some(flow) = self.left_alone.remove(key) {
            self.unexamined.insert(flow, ());
        }
        self.unexamined.get(key).is_some()
    }

    pub(crate) fn reconsider_all(&mut self) {
        if self.unexamined.len() < self.left_alone.len() {
            std::mem::swap(&mut self.unexamined, &mut self.left_alone);
        }
        for flow in self.left_alone.take() {
            self.unexamined.insert(flow, ());
        }
    }
}
