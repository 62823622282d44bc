//! The flow steps of a plan.

use std::collections::BTreeSet;

use hashbrown::HashSet;
use ofproto::{FlowFlags, FlowView};

use super::listing::{Listing, absent_ports_of};
use super::op::sweeps;
use super::{Amends, Op, Plan, Planner, Surplus};
use crate::desired::{FlowRef, SlotId};
use crate::flow_map::key_hash;
use crate::report::{Change, Held, HoldKind, Subject};
use crate::resource::{ResourceKey, needs};

impl<'a> Planner<'a> {
    /// The desired flows, and the others that the plan leaves on the switch.
    pub(super) fn flows_afterwards(self) -> impl Iterator<Item = FlowView<'a>> {
        let (judge, table) = (self.judge, &self.judge.desired.table);
        let staying = table
            .others
            .all()
            .filter(move |&found| match judge.wanted_at(found) {
                Some(wanted) => !judge.may_overwrite(found, wanted),
                None => !judge
                    .surplus(found)
                    .is_some_and(|why| self.deletions.allow(why)),
            });
        let amends = self.history.amends.entries();
        let returning = amends
            .filter(|(_, amends)| *amends == Amends::PutBack)
            .map(|(flow, _)| flow.view());
        table
            .ids()
            .filter_map(|id| table.wanted(id))
            .chain(staying)
            .chain(returning)
    }

    /// Deletions come first, so that they make room in a full table.
    pub(super) fn delete_flows(self, plan: &mut Plan, listing: &mut Listing) {
        let others = &self.judge.desired.table.others;
        let unwanted = others
            .fresh()
            .filter(|&flow| self.judge.wanted_at(flow).is_none());
        let mut surplus: Vec<(FlowView<'_>, Surplus, bool)> = (unwanted.map(|flow| (flow, false)))
            .chain(others.twins().map(|flow| (flow, true)))
            .filter_map(|(flow, twin)| Some((flow, self.judge.surplus(flow)?, twin)))
            .filter(|&(_, why, twin)| !twin || why == Surplus::Stray)
            .collect();
        surplus.sort_by_key(|&(flow, ..)| position(flow));

        let mut swept: Vec<FlowView<'_>> = Vec::new();
        for (flow, why, twin) in surplus {
            plan.surplus.insert(key_hash(flow));
            if !self.deletions.allow(why) {
                listing.counts.spared += 1;
                continue;
            }
            let survivor = self.history.deleted_strays.get_exact(flow).is_some();
            if !survivor {
                plan.deletes_strays |= why == Surplus::Stray;
                listing.delete(|| self.flow_change(Some(flow), None));
            }
            if twin || survivor {
                plan.ops.push(Op::Sweep(Box::new(flow.to_flow())));
                if !swept.iter().any(|&stray| sweeps(stray, flow)) {
                    swept.push(flow);
                }
            } else {
                plan.ops.push(Op::Delete(Box::new(flow.to_flow())));
            }
        }
        if !swept.is_empty() {
            self.rewrite_swept(&swept, plan);
        }
    }

    /// A sweep may take desired flows with it, so the same bundle writes them again.
    fn rewrite_swept(self, swept: &[FlowView<'_>], plan: &mut Plan) {
        let table = &self.judge.desired.table;
        let at_risk = |flow: FlowView<'_>| swept.iter().any(|&stray| sweeps(stray, flow));
        let ids = table
            .ids()
            .filter(|&id| table.is_in_place(id) && table.wanted(id).is_some_and(at_risk));
        plan.ops.extend(ids.map(Op::Write));
    }

    pub(super) fn write_flows(
        self,
        unavailable: &BTreeSet<ResourceKey>,
        plan: &mut Plan,
        listing: &mut Listing,
    ) {
        let table = &self.judge.desired.table;
        plan.ops.reserve(table.missing().len());
        let mut amends: Vec<_> = self.history.amends.entries().collect();
        amends.sort_by_key(|(flow, _)| position(flow.view()));
        plan.ops
            .extend(amends.into_iter().map(|(flow, amends)| match amends {
                Amends::PutBack => Op::Restore(Box::new(flow.clone())),
                Amends::DeleteAgain => Op::Delete(Box::new(flow.clone())),
            }));

        let mut held: HashSet<SlotId> = HashSet::new();
        let (mut written, first_write, mut any_checks) = (0, plan.ops.len(), false);
        for &id in table.missing() {
            let leader = table.leader(id);
            let Some(wanted) = table.wanted(id) else {
                held.insert(id);
                let reason = || absent_ports_of(table.versions.flow(leader), self.ports);
                listing.hold(|| self.held_flow(leader, HoldKind::AbsentPort, reason()));
                continue;
            };
            // A flow that this plan puts back has its key already.
            let found = match self.history.amends.get(wanted) {
                Some((theirs, Amends::PutBack)) => Some(theirs.view()),
                _ => table.others.get(wanted),
            };
            if self.judge.ownership.guarding
                && found.is_some_and(|found| !self.judge.may_overwrite(found, wanted))
            {
                // The owner has just written this key, and the guard is about to hear of it.
            } else if let Some((kind, reason)) = self.obstacle(wanted, found, unavailable) {
                held.insert(id);
                listing.hold(|| self.held_flow(leader, kind, reason));
            } else if found.is_some() || !self.history.has_expired(wanted) {
                written += 1;
                any_checks |= checks_overlap(wanted);
                plan.ops.push(Op::Write(id));
                listing.write(found.is_some(), || {
                    self.flow_change(found, Some((wanted, leader)))
                });
            }
        }

        if any_checks {
            // Such a flow is refused after a flow that overlaps it, but not before.
            let checks = |op: &Op| matches!(op, Op::Write(id) if table.wanted(*id).is_some_and(checks_overlap));
            plan.ops[first_write..].sort_by_key(|op| !checks(op));
        }

        let mut partly_in_place = 0;
        for at in table.versions.partial() {
            let flow = table.versions.flow(at);
            if let Some(id) = table
                .find(flow.view())
                .filter(|&id| table.leader(id) == at && !held.contains(&id))
            {
                partly_in_place += usize::from(table.is_in_place(id));
                let reason = || {
                    format!(
                        "an output is left out: {}",
                        absent_ports_of(flow, self.ports)
                    )
                };
                listing.hold(|| self.held_flow(at, HoldKind::OutputLeftOut, reason()));
            }
        }
        for (loser, winner) in table.collisions() {
            let winner = table.versions.place(winner);
            let reason = format!("the flow at {winner} has the same table, priority and match");
            listing.hold(|| self.held_flow(loser, HoldKind::Conflict, reason));
        }
        listing.counts.unchanged += table.len() - held.len() - written - partly_in_place;
    }

    fn obstacle(
        self,
        wanted: FlowView<'_>,
        found: Option<FlowView<'_>>,
        unavailable: &BTreeSet<ResourceKey>,
    ) -> Option<(HoldKind, String)> {
        if let Some(found) = found.filter(|&found| !self.judge.may_overwrite(found, wanted)) {
            let rival = match self.judge.desired.learned(found) {
                true => "a learned flow".to_owned(),
                false => format!("another owner's flow (cookie {})", found.cookie()),
            };
            return Some((
                HoldKind::Conflict,
                format!("conflict: {rival} has the same table, priority and match"),
            ));
        }
        if let Some(reason) = self.history.refused_flows.get_exact(wanted) {
            return Some((HoldKind::Refused, reason.clone()));
        }
        if unavailable.is_empty() {
            return None;
        }
        let (subject, number) = needs(wanted).find(|key| unavailable.contains(key))?;
        Some((
            HoldKind::Dependency,
            format!("it needs {subject} {number}, which is held"),
        ))
    }

    fn flow_change(
        self,
        before: Option<FlowView<'_>>,
        after: Option<(FlowView<'_>, FlowRef)>,
    ) -> Change {
        let text = |flow: FlowView<'_>| flow.display_with(self.ports).to_string();
        Change {
            subject: Subject::Flow,
            before: before.map(text),
            after: after.map(|(flow, _)| text(flow)),
            place: after.map(|(_, at)| self.judge.desired.table.versions.place(at)),
        }
    }

    fn held_flow(self, at: FlowRef, kind: HoldKind, reason: String) -> Held {
        let versions = &self.judge.desired.table.versions;
        let text = versions.flow(at).to_string();
        Held {
            subject: Subject::Flow,
            kind,
            place: versions.place(at),
            text,
            reason,
        }
    }
}

/// Sorting by this makes a plan the same from one run to the next.
fn position(flow: FlowView<'_>) -> (u8, u16, &[u8]) {
    (flow.table(), flow.priority(), flow.matching().as_bytes())
}

fn checks_overlap(flow: FlowView<'_>) -> bool {
    flow.flags().contains(FlowFlags::CHECK_OVERLAP)
}
