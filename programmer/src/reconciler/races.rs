//! What other programs did while a plan was being carried out, and what that calls for.

use super::Reconciler;
use super::commit::Commit;
use super::connection::{Connection, Monitor};
use crate::flow_map::{FlowMap, same_but_for_flags};
use crate::plan::{Amends, Op, is_default_normal};

/// A bundle this small costs next to nothing to send again.
const SMALL_BUNDLE: usize = 2000;

impl Reconciler {
    /// Whether to discard a bundle that the switch has accepted, and plan again.
    ///
    /// A busy rival must not put a change off for ever, so a reason that it could give again and
    /// again counts only once. `blind` says that the monitor has paused since the plan was made.
    pub(super) fn must_withdraw(&self, commit: &Commit, blind: bool) -> bool {
        let (table, steps) = (&self.desired.table, commit.plan.ops.len());
        let collides = || !self.amends_for(commit).is_empty() || commit.deletes_what_is_in_use();
        if self.config.ownership.guarding {
            // Otherwise a guard commits, and its next bundle puts back what the owner wrote.
            let emptied = !commit.intrusions.is_empty() && table.is_switch_empty();
            return !self.withdrew && (emptied || steps <= SMALL_BUNDLE && collides());
        }
        // On a bridge that has lost the rest, a change would be all that it holds.
        let lost = self.still_lost(commit);
        let wiped = lost > 0 && !table.any_in_place();
        let damaged = lost > 0 && steps <= SMALL_BUNDLE.max(lost);
        collides() || wiped || !self.withdrew && (damaged || blind)
    }

    /// Whether a plan that has been carried out may have left desired flows missing.
    pub(super) fn is_outdated(&self, commit: &Commit, connection: &Connection) -> bool {
        let unsure = !connection.flows_known || connection.monitor == Monitor::Paused;
        let gave_back = commit
            .plan
            .ops
            .iter()
            .any(|op| matches!(op, Op::Restore(_)));
        !self.config.ownership.guarding && (self.still_lost(commit) > 0 || gave_back || unsure)
    }

    fn still_lost(&self, commit: &Commit) -> usize {
        let lost = commit.lost.iter();
        lost.filter(|&&id| !self.desired.table.is_in_place(id))
            .count()
    }

    /// What other owners have done since the plan was made, and the plan would undo.
    pub(super) fn amends_for(&self, commit: &Commit) -> FlowMap<Amends> {
        let (mut amends, guarding) = (FlowMap::default(), self.config.ownership.guarding);
        for op in commit
            .plan
            .ops
            .iter()
            .filter(|_| !commit.intrusions.is_empty())
        {
            let (ours, deletes) = match op {
                Op::Write(id) => (self.desired.table.wanted(*id), false),
                Op::Restore(flow) => (Some(flow.view()), false),
                Op::Delete(flow) => (Some(flow.view()).filter(|_| guarding), true),
                Op::Sweep(_) | Op::Edit(_) => continue,
            };
            let Some((ours, (theirs, present))) =
                ours.and_then(|ours| Some((ours, commit.intrusions.get(ours)?)))
            else {
                continue;
            };
            let yields = guarding || matches!(op, Op::Restore(_));
            if *present && (deletes || !same_but_for_flags(theirs.view(), ours)) {
                if yields && !is_default_normal(theirs.view())
                    || !self.judge().may_overwrite(theirs.view(), ours)
                {
                    amends.insert(theirs.clone(), Amends::PutBack);
                }
            } else if !present && !deletes && yields {
                amends.insert(ours.to_flow(), Amends::DeleteAgain);
            }
        }
        amends
    }
}
