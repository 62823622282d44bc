//! What other programs did while a plan was being carried out, and what that calls for.
//!
//! OpenFlow cannot make an add conditional. So a bundle that would undo another program's change is
//! discarded or amended if there is still time, and otherwise the next bundle rolls its effect back.

use hashbrown::HashSet;
use ofproto::FlowView;

use super::{Comparison, Op, Plan, Rollback, flows, is_default_normal};
use crate::bridge::desired::KeyId;
use crate::model::{FlowMap, ResourceKey, is_unread, needs, same_but_for_flags};

#[derive(Debug, Default)]
pub(in crate::bridge) struct Races {
    /// The last flow that the monitor reported at each key, and whether it is still there.
    changes: FlowMap<bool>,
    /// The desired flows that were in place until such a change.
    lost: HashSet<KeyId>,
}

impl Races {
    pub(crate) fn note(&mut self, flow: FlowView<'_>, present: bool, lost: Option<KeyId>) {
        self.changes.insert(flow.to_flow(), present);
        self.lost.extend(lost);
    }

    /// Whether to discard a bundle that the switch has accepted, and plan again.
    ///
    /// `unmonitored` says that the monitor has paused since the plan was made. `discarded` says that the
    /// last bundle was discarded: a busy rival must not put a change off for ever, so a reason
    /// that it could give again and again counts only once.
    pub(crate) fn must_discard(
        &self,
        plan: &Plan,
        bridge: Comparison<'_>,
        unmonitored: bool,
        discarded: bool,
    ) -> bool {
        let (flows, steps) = (bridge.actual.flows(), plan.ops.len());
        let collides = || !self.rollbacks(plan, bridge).is_empty() || self.deletes_in_use(plan);
        if bridge.policy.yields() {
            // A large bundle is amended instead.
            let emptied = !self.changes.is_empty() && flows.is_empty();
            return !discarded && (emptied || !plan.is_large() && collides());
        }
        // If the bridge has lost all other desired flows, this change would be all that it holds.
        let lost = self.still_lost(bridge);
        let wiped = lost > 0 && flows.in_place() == 0;
        let damaged = lost > 0 && (!plan.is_large() || steps <= lost);
        collides() || wiped || !discarded && (damaged || unmonitored)
    }

    /// Ends the plan with steps that keep the changes which it would undo. The plan must have no
    /// steps after its bundle. Returns the index of the first new step.
    pub(crate) fn amend(&mut self, plan: &mut Plan, bridge: Comparison<'_>) -> usize {
        let (first, rollbacks) = (plan.ops.len(), self.rollbacks(plan, bridge));
        plan.ops.extend(flows::roll_back(&rollbacks));
        plan.bundled.end = plan.ops.len();
        for flow in rollbacks.flows() {
            self.changes.remove(flow);
        }
        first
    }

    /// Whether a plan that has been carried out may have left flows of ours missing.
    pub(crate) fn may_have_lost_flows(
        &self,
        plan: &Plan,
        bridge: Comparison<'_>,
        unmonitored: bool,
    ) -> bool {
        let gave_back = plan.ops.iter().any(|op| matches!(op, Op::PutBack(_)));
        !bridge.policy.yields() && (self.still_lost(bridge) > 0 || gave_back || unmonitored)
    }

    /// The changes of other owners that the plan would undo, each with how to make up for that.
    pub(crate) fn rollbacks(&self, plan: &Plan, bridge: Comparison<'_>) -> FlowMap<Rollback> {
        let mut rollbacks = FlowMap::default();
        if self.changes.is_empty() {
            return rollbacks;
        }
        // Going by ids is many times faster than looking up each flow of a large plan.
        let keys = bridge.desired.keys();
        let changed: HashSet<KeyId> = self.changes.flows().flat_map(|it| keys.find(it)).collect();
        for op in &plan.ops {
            let yields = bridge.policy.yields() || matches!(op, Op::PutBack(_));
            let (ours, deletes) = match op {
                Op::Write(id) if changed.contains(id) => (keys.wanted(*id), false),
                Op::PutBack(flow) => (Some(flow.view()), false),
                // A delete names our cookie, so it can only take a flow of the program we yield to.
                Op::Delete(flow) if yields => (Some(flow.view()), true),
                _ => continue,
            };
            let Some(ours) = ours else { continue };
            match self.changes.get(ours) {
                Some((theirs, true)) if deletes || !same_but_for_flags(theirs.view(), ours) => {
                    let stands = yields && !is_default_normal(theirs.view());
                    if stands || !bridge.may_overwrite(theirs.view(), ours) {
                        let mut theirs = theirs.clone();
                        // The monitor shows no flags, and an owner seldom changes those of a flow.
                        if bridge.policy.yields() {
                            theirs.set_flags(ours.flags());
                            theirs.set_importance(ours.importance());
                        }
                        rollbacks.insert(theirs, Rollback::PutBack);
                    }
                }
                Some((_, false)) if yields && !deletes => {
                    rollbacks.insert(ours.to_flow(), Rollback::DeleteAgain);
                }
                _ => {}
            }
        }
        rollbacks
    }

    /// The groups and meters that other programs' new flows use. Deleting one would delete the flow.
    pub(crate) fn newly_used(&self) -> HashSet<ResourceKey> {
        let present = self.changes.entries().filter(|(_, present)| *present);
        present.flat_map(|(flow, _)| needs(flow.view())).collect()
    }

    /// Takes out of the steps after the bundle the deletion of anything that has come into use.
    pub(crate) fn keep_what_is_in_use(&self, plan: &mut Plan) {
        let used = self.newly_used();
        for op in plan.ops.split_off(plan.bundled.end) {
            let Some(kept) = op.as_edit().and_then(|edit| edit.deleted_among(&used)) else {
                plan.ops.push(op);
                continue;
            };
            let text = kept.to_string();
            plan.changes.retain(|change| change.before() != Some(&text));
            plan.counts.deleted -= 1;
            plan.kept.push(kept.key());
        }
    }

    fn deletes_in_use(&self, plan: &Plan) -> bool {
        let used = self.newly_used();
        let mut edits = plan.ops.iter().filter_map(Op::as_edit);
        self.changes.flows().any(is_unread) && plan.deletes_shared()
            || !used.is_empty() && edits.any(|edit| edit.deleted_among(&used).is_some())
    }

    fn still_lost(&self, bridge: Comparison<'_>) -> usize {
        let is_lost = |id: &&KeyId| !bridge.actual.flows().is_in_place(**id);
        self.lost.iter().filter(is_lost).count()
    }
}
