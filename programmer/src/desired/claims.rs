//! What happens when several desired flows have one table, priority and match.

use std::collections::BTreeSet;

use ofproto::{Flow, FlowView};

use super::versions::{FlowRef, Versions};
use crate::flow_map::same_value;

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
}

impl Claims {
    pub(super) fn new(leader: FlowRef) -> Self {
        Self {
            all: BTreeSet::from([leader]),
            leader,
            merged: None,
            losers: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = FlowRef> {
        self.all.iter().copied()
    }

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

    /// Returns whether [`Self::settle`] has to follow. Until then, the leader only keeps the key.
    pub(super) fn remove(&mut self, claim: FlowRef, versions: &Versions) -> bool {
        let may_override =
            self.all.range(..claim).next_back().map(|at| at.version) == Some(claim.version);
        self.all.remove(&claim);
        let unsettled = may_override || self.merged.is_some() || !self.losers.is_empty();
        if claim == self.leader {
            // If nothing is unsettled, the standing claims are all equal, and any of them can lead.
            let start = FlowRef { index: 0, ..claim };
            let same_text = self
                .all
                .range(start..)
                .take_while(|at| unsettled && at.version == claim.version);
            let mut heirs = same_text.copied().chain(self.iter());
            let heir = heirs.find(|&other| self.overridden_by(other, versions).is_none());
            drop(heirs);
            self.leader = heir.unwrap_or(claim);
        }
        unsettled
    }

    /// In one text, a later line replaces an earlier one, as it does with ovs-ofctl.
    pub(super) fn overridden_by(&self, claim: FlowRef, versions: &Versions) -> Option<FlowRef> {
        let parsed = |at: FlowRef| versions.flow(at).line().is_some();
        let next = *self.all.range(claim..).nth(1)?;
        (next.version == claim.version && parsed(claim) && parsed(next)).then_some(next)
    }

    /// Decides afresh. The leader stays if it can, so that a newcomer never displaces it.
    pub(super) fn settle(&mut self, versions: &Versions) {
        let standing = |&claim: &FlowRef| self.overridden_by(claim, versions).is_none();
        let standing: Vec<FlowRef> = self.iter().filter(standing).collect();
        if !standing.contains(&self.leader) {
            let same_text = standing
                .iter()
                .find(|claim| claim.version == self.leader.version);
            self.leader = same_text
                .or(standing.first())
                .copied()
                .unwrap_or(self.leader);
        }
        self.merged = None;
        self.losers.clear();
        for claim in standing {
            self.fold(claim, versions);
        }
    }

    fn fold(&mut self, claim: FlowRef, versions: &Versions) {
        let view = |at: FlowRef| {
            versions
                .linked(at)
                .unwrap_or_else(|| versions.flow(at).view())
        };
        let (so_far, next) = (
            self.merged.as_ref().map_or(view(self.leader), Flow::view),
            view(claim),
        );
        if same_value(so_far, next) {
            return;
        }
        let terms = |flow: FlowView<'_>| (flow.cookie(), flow.idle_timeout(), flow.hard_timeout());
        match so_far
            .merge_conjunctions(next)
            .filter(|_| terms(so_far) == terms(next))
        {
            Some(union) => self.merged = Some(union),
            None => self.losers.push(claim),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::desired::{Batch, Contents, Desired};

    /// Gives each scope a conjunction with that id on one match, or nothing.
    fn set(desired: &mut Desired, scopes: impl Iterator<Item = (u32, Option<u32>)>) -> String {
        let flow = |id| format!("ip,actions=conjunction({id},1/2)").parse().unwrap();
        let contents = |id: Option<u32>| id.map(flow).into_iter().collect::<Contents>();
        let scopes = scopes.map(|(scope, id)| (scope.to_string().into(), contents(id)));
        let batch = Batch {
            scopes: scopes.collect(),
            ..Batch::default()
        };
        desired.apply(batch).unwrap();
        let table = &desired.table;
        let flows = table.ids().filter_map(|id| table.wanted(id));
        flows.map(|flow| flow.to_string()).collect()
    }

    #[test]
    fn many_conjunctions_leave_one_match_together() {
        let mut desired = Desired::default();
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
