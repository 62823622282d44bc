//! What happens when several desired flows have one table, priority and match.

use std::collections::BTreeSet;

use ofproto::{Flow, FlowView};

use super::versions::{FlowRef, Versions};
use crate::model::same_value;

/// Two or more flows that want one key.
#[derive(Debug)]
pub(super) struct Claims {
    all: BTreeSet<FlowRef>,
    /// The claim that the others were compared with.
    pub(super) leader: FlowRef,
    /// The union of the claims, if they are different conjunctions.
    pub(super) merged: Option<Flow>,
    /// The claims that disagree with the leader.
    pub(super) losers: Vec<FlowRef>,
    /// Conjunctions that have yet to join the union. Adding each by itself would take quadratic time.
    unmerged: Vec<FlowRef>,
}

impl Claims {
    pub(super) fn new(leader: FlowRef) -> Self {
        Self {
            all: BTreeSet::from([leader]),
            leader,
            merged: None,
            losers: Vec::new(),
            unmerged: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = FlowRef> {
        self.all.iter().copied()
    }

    pub(super) fn has_unmerged(&self) -> bool {
        !self.unmerged.is_empty()
    }

    /// [`Self::merge`] has to follow a run of these.
    pub(super) fn add(&mut self, claim: FlowRef, versions: &Versions) {
        self.all.insert(claim);
        if self.overridden_by(claim, versions).is_some() {
            return;
        }
        let previous = self.all.range(..claim).next_back();
        let one_text = [self.all.first(), self.all.last()]
            .iter()
            .flatten()
            .all(|at| at.version == claim.version);
        if one_text
            && !self.has_unmerged()
            && previous == Some(&self.leader)
            && self.overridden_by(self.leader, versions).is_some()
        {
            // A line that is repeated many times must not cost a pass over its repeats each time.
            self.leader = claim;
        } else if previous.is_some_and(|&earlier| self.overridden_by(earlier, versions).is_some()) {
            self.settle(versions);
        } else {
            self.fold(claim, versions);
        }
    }

    /// Returns whether [`Self::settle`] has to follow. Until then, the leader is good only for
    /// looking up the key.
    pub(super) fn remove(&mut self, claim: FlowRef, versions: &Versions) -> bool {
        let may_override =
            self.all.range(..claim).next_back().map(|at| at.version) == Some(claim.version);
        self.all.remove(&claim);
        let unsettled =
            may_override || self.merged.is_some() || !self.losers.is_empty() || self.has_unmerged();
        if claim == self.leader {
            // If nothing is unsettled, the claims in force are all equal, and any of them can lead.
            let start = FlowRef { index: 0, ..claim };
            let same_text = self
                .all
                .range(start..)
                .take_while(|at| unsettled && at.version == claim.version);
            let mut candidates = same_text.copied().chain(self.iter());
            let successor = candidates.find(|&other| self.overridden_by(other, versions).is_none());
            drop(candidates);
            self.leader = successor.unwrap_or(claim);
        }
        unsettled
    }

    /// In one text, a later line replaces an earlier one, as it does with ovs-ofctl.
    pub(super) fn overridden_by(&self, claim: FlowRef, versions: &Versions) -> Option<FlowRef> {
        let parsed = |at: FlowRef| versions.flow(at).line().is_some();
        let next = *self.all.range(claim..).nth(1)?;
        (next.version == claim.version && parsed(claim) && parsed(next)).then_some(next)
    }

    /// Compares all the claims again. The leader stays if it can, so that a newcomer never displaces it.
    pub(super) fn settle(&mut self, versions: &Versions) {
        let in_force = |&claim: &FlowRef| self.overridden_by(claim, versions).is_none();
        let in_force: Vec<FlowRef> = self.iter().filter(in_force).collect();
        if !in_force.contains(&self.leader) {
            let same_text = in_force
                .iter()
                .find(|claim| claim.version == self.leader.version);
            self.leader = same_text
                .or(in_force.first())
                .copied()
                .unwrap_or(self.leader);
        }
        self.merged = None;
        self.losers.clear();
        self.unmerged.clear();
        for claim in in_force {
            self.fold(claim, versions);
        }
        self.merge(versions);
    }

    fn fold(&mut self, claim: FlowRef, versions: &Versions) {
        let (leader, next) = (view(self.leader, versions), view(claim, versions));
        if same_value(leader, next) {
            return;
        }
        if may_merge(leader, next) {
            self.unmerged.push(claim);
        } else {
            self.losers.push(claim);
        }
    }

    /// Completes the union. Once it fills a message, the claims that follow lose.
    pub(super) fn merge(&mut self, versions: &Versions) {
        let unmerged = std::mem::take(&mut self.unmerged);
        let (mut rest, mut step) = (&unmerged[..], unmerged.len());
        while step > 0 {
            let so_far = (self.merged.as_ref()).map_or(view(self.leader, versions), Flow::view);
            let next = rest[..step].iter().map(|&it| view(it, versions));
            match so_far.merge_all_conjunctions(next) {
                Some(union) => (self.merged, rest) = (Some(union), &rest[step..]),
                None => step /= 2,
            }
            step = step.min(rest.len());
        }
        self.losers.extend(rest);
    }
}

/// Whether two flows with one key can become one, if a message has room for that.
pub(super) fn may_merge(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    let terms = |flow: FlowView<'_>| (flow.cookie(), flow.idle_timeout(), flow.hard_timeout());
    terms(a) == terms(b) && a.is_conjunction() && b.is_conjunction()
}

fn view(at: FlowRef, versions: &Versions) -> FlowView<'_> {
    versions
        .linked(at)
        .unwrap_or_else(|| versions.flow(at))
        .view()
}

#[cfg(test)]
mod tests {
    use crate::bridge::actual::ActualFlows;
    use crate::bridge::desired::{Batch, Desired};
    use crate::model::Contents;

    /// Gives each scope a conjunction with that id on one match, or nothing.
    fn set(
        (desired, actual): &mut (Desired, ActualFlows),
        scopes: impl Iterator<Item = (u32, Option<u32>)>,
    ) -> String {
        let flow = |id| format!("ip,actions=conjunction({id},1/2)").parse().unwrap();
        let contents = |id: Option<u32>| id.map(flow).into_iter().collect::<Contents>();
        let scopes = scopes.map(|(scope, id)| (scope.to_string().into(), contents(id)));
        let batch = Batch {
            scopes: scopes.collect(),
            ..Batch::default()
        };
        desired.apply(batch, actual).unwrap();
        let table = desired.keys();
        let flows = table.ids().filter_map(|id| table.wanted(id));
        flows.map(|flow| flow.to_string()).collect()
    }

    #[test]
    fn a_match_takes_as_many_conjunctions_as_a_message_holds_and_the_rest_lose() {
        let flow = |id: u32| format!("ip,actions=conjunction({id},1/2)").parse().unwrap();
        let scopes = (1..=5000).map(|id| (format!("{id:04}").into(), [flow(id)].into()));
        let batch = Batch {
            scopes: scopes.collect(),
            hold_refused: true,
            ..Batch::default()
        };
        let mut desired = Desired::default();
        desired.apply(batch, &mut ActualFlows::default()).unwrap();
        let union = desired.keys().wanted(0).unwrap();
        let merged = union.instructions().applied().iter().count();
        assert_eq!(merged + desired.keys().collisions().count(), 5000);
        assert!(merged > 4000 && union.merge_conjunctions(flow(5000).view()).is_none());
    }

    #[test]
    fn many_conjunctions_leave_one_match_together() {
        let mut desired = Default::default();
        set(&mut desired, (1..=100).map(|scope| (scope, Some(scope))));
        assert_eq!(
            set(&mut desired, (1..=98).map(|scope| (scope, None))),
            "ip actions=conjunction(99,1/2),conjunction(100,1/2)"
        );
        set(&mut desired, (1..=3).map(|scope| (scope, Some(scope))));
        let replaced = [(1, None), (2, Some(7)), (3, None), (99, None), (100, None)];
        assert_eq!(
            set(&mut desired, replaced.into_iter()),
            "ip actions=conjunction(7,1/2)"
        );
    }
}
