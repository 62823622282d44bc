//! Finds the `learn` actions that could have made a flow, without trying them all.

use std::hash::Hash;

use hashbrown::{HashMap, HashSet};
use ofproto::FlowView;

/// Flows with a `learn` action, each known by an id, by the table and priority that they fill.
#[derive(Debug)]
pub(crate) struct Learners<Id>(HashMap<(u8, u16), HashSet<Id>>);

impl<Id> Default for Learners<Id> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Id: Eq + Hash> Learners<Id> {
    pub(crate) fn add(&mut self, flow: FlowView<'_>, id: impl Fn() -> Id) {
        for target in flow.learn_targets() {
            self.0.entry(target).or_default().insert(id());
        }
    }

    /// Returns whether the flow learns.
    pub(crate) fn remove(&mut self, flow: FlowView<'_>, id: impl Fn() -> Id) -> bool {
        let mut learns = false;
        for target in flow.learn_targets() {
            learns = true;
            if self
                .0
                .get_mut(&target)
                .is_some_and(|ids| ids.remove(&id()) && ids.is_empty())
            {
                self.0.remove(&target);
            }
        }
        learns
    }

    /// Those that fill the table and priority of `learned`.
    pub(crate) fn candidates(&self, learned: FlowView<'_>) -> impl Iterator<Item = &Id> {
        self.0
            .get(&(learned.table(), learned.priority()))
            .into_iter()
            .flatten()
    }
}
