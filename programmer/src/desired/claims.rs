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

    pub(super) fn remove(&mut self, claim: FlowRef, versions: &Versions) {
        let may_override =
            self.all.range(..claim).next_back().map(|at| at.version) == Some(claim.version);
        self.all.remove(&claim);
        if may_override || self.merged.is_some() || !self.losers.is_empty() {
            self.settle(versions);
        } else if claim == self.leader {
            // The standing claims are all equal, so any of them can lead.
            let standing = self
                .iter()
                .find(|&other| self.overridden_by(other, versions).is_none());
            self.leader = standing.unwrap_or(claim);
        }
    }

    /// In one text, a later line replaces an earlier one, as it does with ovs-ofctl.
    pub(super) fn overridden_by(&self, claim: FlowRef, versions: &Versions) -> Option<FlowRef> {
        let parsed = |at: FlowRef| versions.flow(at).line().is_some();
        let next = *self.all.range(claim..).nth(1)?;
        (next.version == claim.version && parsed(claim) && parsed(next)).then_some(next)
    }

    /// Decides afresh. The leader stays if it can, so that a newcomer never displaces it.
    fn settle(&mut self, versions: &Versions) {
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
