//! The flow steps of a plan.

use std::collections::BTreeSet;

use hashbrown::HashSet;
use ofproto::{FlowFlags, FlowView};

use super::listing::{Listing, absence, absent_names, needs_held};
use super::op::sweeps;
use super::{Inputs, Op, Plan, Rollback, Surplus};
use crate::bridge::desired::{FlowRef, KeyId};
use crate::model::{
    Change, FlowMap, Held, HoldKind, Place, ResourceKey, Subject, describe, key_hash, needs,
};

/// The desired flows, and the others that the plan leaves on the switch.
pub(super) fn afterwards(inputs: Inputs<'_>) -> impl Iterator<Item = FlowView<'_>> {
    let (bridge, keys) = (inputs.bridge, inputs.bridge.desired.keys());
    let stays = move |&found: &FlowView<'_>| match keys.wanted_at(found) {
        Some(wanted) => !bridge.may_overwrite(found, wanted),
        None => !(bridge.surplus(found)).is_some_and(|why| inputs.deletions.allow(why)),
    };
    let staying = bridge.actual.flows().unmatched().all().filter(stays);
    let returning = (inputs.carryover.rollbacks.entries())
        .filter(|(_, rollback)| *rollback == Rollback::PutBack)
        .map(|(flow, _)| flow.view());
    let desired = keys.ids().filter_map(|id| keys.wanted(id));
    desired.chain(staying).chain(returning)
}

/// Deletions come before writes, so that they make room in a full table.
pub(super) fn delete(inputs: Inputs<'_>, plan: &mut Plan, listing: &mut Listing) {
    let (keys, actual) = (inputs.bridge.desired.keys(), inputs.bridge.actual.flows());
    let unwanted = (actual.unmatched().unexamined()).filter(|&it| keys.wanted_at(it).is_none());
    let mut surplus: Vec<(FlowView<'_>, Surplus, bool)> = (unwanted.map(|flow| (flow, false)))
        .chain(actual.unmatched().lookalikes().map(|flow| (flow, true)))
        .filter_map(|(flow, lookalike)| Some((flow, inputs.bridge.surplus(flow)?, lookalike)))
        .filter(|&(_, why, lookalike)| !lookalike || why == Surplus::Stray)
        .collect();
    surplus.sort_by_key(|&(flow, ..)| position(flow));

    let mut swept: Vec<FlowView<'_>> = Vec::new();
    for (flow, why, lookalike) in surplus {
        plan.surplus.insert(key_hash(flow));
        if !inputs.deletions.allow(why) {
            listing.counts.spared += 1;
            continue;
        }
        let survived = inputs.carryover.deleted_strays.get_exact(flow).is_some();
        if !survived {
            plan.deletes_strays |= why == Surplus::Stray;
            listing.delete(|| change(inputs, Some(flow), None));
        }
        if lookalike || survived {
            plan.ops.push(Op::Sweep(Box::new(flow.to_flow())));
            if !swept.iter().any(|&stray| sweeps(stray, flow)) {
                swept.push(flow);
            }
        } else {
            plan.ops.push(Op::Delete(Box::new(flow.to_flow())));
        }
    }
    if !swept.is_empty() {
        // A sweep may take desired flows with it, so the same bundle writes them again.
        let at_risk = |flow: FlowView<'_>| swept.iter().any(|&stray| sweeps(stray, flow));
        let rewrite = |&id: &KeyId| actual.is_in_place(id) && keys.wanted(id).is_some_and(at_risk);
        plan.ops.extend(keys.ids().filter(rewrite).map(Op::Write));
    }
}

/// `unavailable` has the desired resources that the switch will still lack.
pub(super) fn write(
    inputs: Inputs<'_>,
    unavailable: &BTreeSet<ResourceKey>,
    plan: &mut Plan,
    listing: &mut Listing,
) {
    let Inputs {
        bridge, carryover, ..
    } = inputs;
    let (keys, actual) = (bridge.desired.keys(), bridge.actual.flows());
    plan.ops.reserve(actual.missing().len());
    plan.ops.extend(roll_back(&carryover.rollbacks));

    let mut held: HashSet<KeyId> = HashSet::new();
    let (first_write, mut any_checks) = (plan.ops.len(), false);
    plan.other_flows = actual.unmatched().len().saturating_sub(plan.surplus.len());
    for &id in actual.missing() {
        let leader = keys.leader(id);
        let Some(wanted) = keys.wanted(id) else {
            held.insert(id);
            listing.hold(places(inputs, id), || hold_blocked(inputs, leader));
            continue;
        };
        // A flow that this plan puts back counts as being on the switch already.
        let found = match carryover.rollbacks.get(wanted) {
            Some((theirs, Rollback::PutBack)) => Some(theirs.view()),
            _ => actual.unmatched().get(wanted),
        };
        let rival = found.filter(|&found| !bridge.may_overwrite(found, wanted));
        let is_ours = found.is_some() && rival.is_none();
        plan.other_flows = plan.other_flows.saturating_sub(is_ours.into());
        if rival.is_some() && bridge.policy.yields() {
            // The flows' owner has just written this key, so there is nothing to report.
        } else if let Some((kind, reason)) = obstacle(inputs, wanted, found, rival, unavailable) {
            held.insert(id);
            listing.hold(places(inputs, id), || hold(inputs, leader, kind, reason));
        } else if found.is_some() || !bridge.actual.lifetimes().has_expired(wanted) {
            any_checks |= checks_overlap(wanted);
            plan.ops.push(Op::Write(id));
            listing.write(found.is_some(), || {
                change(inputs, found, Some((wanted, leader)))
            });
        }
    }
    if any_checks {
        // Such a flow is refused after a flow that overlaps it, but not before.
        let checks =
            |op: &Op| matches!(op, Op::Write(id) if keys.wanted(*id).is_some_and(checks_overlap));
        plan.ops[first_write..].sort_by_key(|op| !checks(op));
    }

    let written = plan.ops.len() - first_write;
    let partly_in_place = hold_partial_flows(inputs, &held, listing);
    for (loser, winner) in keys.collisions() {
        listing.hold([keys.versions().place(loser)], || {
            let reason = keys.conjunction_overflow(loser, winner).unwrap_or_else(|| {
                let winner = keys.versions().place(winner);
                format!("the flow at {winner} has the same table, priority and match")
            });
            hold(inputs, loser, HoldKind::Conflict, reason)
        });
    }
    listing.counts.unchanged += keys.len() - held.len() - written - partly_in_place;
}

pub(super) fn roll_back(rollbacks: &FlowMap<Rollback>) -> impl Iterator<Item = Op> {
    let mut rollbacks: Vec<_> = rollbacks.entries().collect();
    rollbacks.sort_by_key(|(flow, _)| position(flow.view()));
    (rollbacks.into_iter()).map(|(flow, rollback)| match rollback {
        Rollback::PutBack => Op::PutBack(Box::new(flow.clone())),
        Rollback::DeleteAgain => Op::Delete(Box::new(flow.clone())),
    })
}

/// Lists the flows that go without some or all of their actions. Returns how many of them are in place.
fn hold_partial_flows(inputs: Inputs<'_>, held: &HashSet<KeyId>, listing: &mut Listing) -> usize {
    let (keys, mut in_place) = (inputs.bridge.desired.keys(), 0);
    for at in keys.versions().partial() {
        let flow = keys.versions().flow(at);
        if let Some(id) = keys.find(flow.view())
            && keys.leader(id) == at
            && !held.contains(&id)
        {
            in_place += usize::from(inputs.bridge.actual.flows().is_in_place(id));
            listing.hold(places(inputs, id), || {
                if let Some(reason) = inputs.bridge.desired.withheld().flows.get(&at.version) {
                    let reason = format!("{reason}; its packets are dropped meanwhile");
                    return hold(inputs, at, HoldKind::AbsentPort, reason);
                }
                if inputs.carryover.replacing.get(flow.view()).is_some() {
                    return hold_blocked(inputs, at);
                }
                let absent = absent_names(flow.port_names(), flow.table_names(), inputs.ports);
                let reason = format!("an output is left out: {absent}");
                hold(inputs, at, HoldKind::OutputLeftOut, reason)
            });
        }
    }
    in_place
}

/// Why `wanted` cannot be written. `found` has its key, and is a `rival` if it may not be overwritten.
fn obstacle(
    inputs: Inputs<'_>,
    wanted: FlowView<'_>,
    found: Option<FlowView<'_>>,
    rival: Option<FlowView<'_>>,
    unavailable: &BTreeSet<ResourceKey>,
) -> Option<(HoldKind, String)> {
    if let Some(rival) = rival {
        let rival = if inputs.bridge.desired.learned(rival) {
            "a learned flow".to_owned()
        } else {
            format!("another owner's flow (cookie {})", rival.cookie())
        };
        let reason = format!("conflict: {rival} has the same table, priority and match");
        return Some((HoldKind::Conflict, reason));
    }
    let stood_in = (inputs.carryover.stood_in.get_exact(wanted))
        .filter(|_| found.is_some_and(|it| it.is_stand_in()));
    if let Some(reason) = inputs
        .carryover
        .refused_flows
        .get_exact(wanted)
        .or(stood_in)
    {
        return Some((HoldKind::Refused, reason.clone()));
    }
    if unavailable.is_empty() {
        return None;
    }
    needs_held(needs(wanted), unavailable)
}

fn change(
    inputs: Inputs<'_>,
    before: Option<FlowView<'_>>,
    after: Option<(FlowView<'_>, FlowRef)>,
) -> Change {
    let text = |flow: FlowView<'_>| describe(flow, inputs.ports);
    Change {
        subject: Subject::Flow,
        before: before.map(text),
        after: after.map(|(flow, _)| text(flow)),
        place: after.map(|(_, at)| inputs.bridge.desired.keys().versions().place(at)),
    }
}

/// For a flow that an absent port or table keeps off the switch.
fn hold_blocked(inputs: Inputs<'_>, at: FlowRef) -> Held {
    let flow = inputs.bridge.desired.keys().versions().flow(at);
    let mut reason = absent_names(flow.port_names(), flow.table_names(), inputs.ports);
    if let Some((_, old)) = inputs.carryover.replacing.get(flow.view()) {
        reason += &format!("; meanwhile the flow that it replaces stays: {old}");
    }
    hold(
        inputs,
        at,
        absence(flow.table_names(), inputs.ports),
        reason,
    )
}

/// Every place that desires the key.
fn places(inputs: Inputs<'_>, id: KeyId) -> impl Iterator<Item = Place> {
    let keys = inputs.bridge.desired.keys();
    keys.claims(id)
        .into_iter()
        .map(|at| keys.versions().place(at))
}

fn hold(inputs: Inputs<'_>, at: FlowRef, kind: HoldKind, reason: String) -> Held {
    let versions = inputs.bridge.desired.keys().versions();
    Held {
        subject: Subject::Flow,
        kind,
        place: versions.place(at),
        text: inputs.ports.show_flow(versions.flow(at)),
        reason,
    }
}

/// Sorting by this makes a plan the same from one run to the next.
fn position(flow: FlowView<'_>) -> (u8, u16, &[u8]) {
    (flow.table(), flow.priority(), flow.matching().as_bytes())
}

fn checks_overlap(flow: FlowView<'_>) -> bool {
    flow.flags().contains(FlowFlags::CHECK_OVERLAP)
}
