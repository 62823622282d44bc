//! Works out whose fault it is that the switch refused a step.

use ofproto::FlowView;
use ofproto::message::ErrorCode;

use super::desired::{FlowRef, KeyId};
use super::plan::{Carryover, Comparison, Op, Plan};
use crate::model::{FlowMap, Held, ResourceKey, Subject, needs};
use crate::openflow::Bundle;

/// Returns what was refused in scopes whose last change can be taken back. Anything else was
/// accepted before and has nothing to go back to, so it is held in `carryover`.
///
/// Returns `None` if no step is to blame, so that the next plan would be the same.
pub(super) fn assign(
    plan: &Plan,
    bundle: &Bundle,
    bridge: Comparison<'_>,
    carryover: &mut Carryover,
) -> Option<Vec<Held>> {
    let (desired, versions) = (bridge.desired, bridge.desired.keys().versions());
    let mut all: Option<Vec<Held>> = None;
    for &(step, code) in bundle.refused() {
        let reason = match bundle.unsendable(step) {
            Some(error) => format!("it cannot be sent: {error}"),
            None => format!("the switch refused it with {code}{}", advice(code)),
        };
        let mut blamed: Vec<Held> = Vec::new();
        match &plan.ops[step] {
            Op::Write(id) => {
                blamed.extend(revertible_claims(*id, bridge).map(|at| {
                    Held::refused(
                        Subject::Flow,
                        versions.place(at),
                        versions.flow(at),
                        reason.clone(),
                    )
                }));
                if blamed.is_empty() {
                    hold_flows(*id, code, &reason, bridge, carryover);
                }
            }
            Op::Edit(edit) if edit.place.is_some() => {
                let key = edit.resource()?.key();
                for (resource, place) in desired.resources_at(key) {
                    if desired.can_revert(&place.scope) {
                        blamed.push(Held::refused(key.0, place, resource, reason.clone()));
                    }
                }
                if blamed.is_empty() {
                    carryover.refused_resources.insert(key, reason);
                }
            }
            Op::PutBack(_) => carryover.rollbacks = FlowMap::default(),
            _ => continue,
        }
        all.get_or_insert_default().append(&mut blamed);
    }
    all
}

/// Finds a refusal for want of a group or meter that the plan counted on. We may not have heard of
/// its deletion, so our picture of the switch is at fault, and not the step.
pub(super) fn vanished_resource(
    plan: &Plan,
    refused: &[(usize, ErrorCode)],
    bridge: Comparison<'_>,
) -> Option<ErrorCode> {
    refused.iter().find_map(|&(step, code)| {
        let subject = match code {
            ErrorCode::OFPBAC_BAD_OUT_GROUP => Subject::Group,
            ErrorCode::OFPMMFC_INVALID_METER | ErrorCode::OFPMMFC_UNKNOWN_METER => Subject::Meter,
            _ => return None,
        };
        let mut needed: Vec<ResourceKey> = match &plan.ops[step] {
            Op::Write(id) => needs(bridge.desired.keys().wanted(*id)?).collect(),
            Op::Edit(edit) => {
                let modified = edit.before.as_ref().map(|before| before.key());
                edit.after.as_ref()?.needs().chain(modified).collect()
            }
            _ => return None,
        };
        needed.retain(|key| key.0 == subject);
        (!needed.is_empty() && needed.iter().all(|&key| is_counted_on(key, bridge))).then_some(code)
    })
}

fn is_counted_on(key: ResourceKey, bridge: Comparison<'_>) -> bool {
    bridge.actual.resources().contains_key(&key)
        || bridge.desired.resources_at(key).next().is_some()
}

/// The flows with this key whose scopes have a change that can be taken back.
fn revertible_claims(id: KeyId, bridge: Comparison<'_>) -> impl Iterator<Item = FlowRef> {
    let (desired, keys) = (bridge.desired, bridge.desired.keys());
    let claims = keys.claims(id).into_iter();
    claims.filter(|at| desired.can_revert(&keys.versions().get(at.version).scope))
}

/// A failed commit names only the first flow that was refused. Holding the flows that are sure to
/// fail alike saves sending the whole bundle again for each of them.
fn hold_flows(
    id: KeyId,
    code: ErrorCode,
    reason: &str,
    bridge: Comparison<'_>,
    carryover: &mut Carryover,
) {
    let (keys, actual) = (bridge.desired.keys(), bridge.actual.flows());
    let Some(culprit) = keys.wanted(id) else {
        return;
    };
    let mut hold = |flow: FlowView<'_>| {
        carryover
            .refused_flows
            .insert(flow.to_flow(), reason.to_owned())
    };
    hold(culprit);
    let lacking: Vec<ResourceKey> = needs(culprit)
        .filter(|&key| !is_counted_on(key, bridge))
        .collect();
    let table_full = code == ErrorCode::OFPFMFC_TABLE_FULL;
    if !table_full && lacking.is_empty() {
        return;
    }
    for &other in actual.missing() {
        let Some(flow) = keys.wanted(other) else {
            continue;
        };
        let fails_alike = if table_full {
            // The flows ahead of the culprit did fit, and so does one that replaces another.
            other > id && flow.table() == culprit.table() && actual.unmatched().get(flow).is_none()
        } else {
            needs(flow).any(|key| lacking.contains(&key))
        };
        // Holding part of a change that can be taken back would let the rest go ahead without it.
        if fails_alike && revertible_claims(other, bridge).next().is_none() {
            hold(flow);
        }
    }
}

fn advice(code: ErrorCode) -> &'static str {
    match code {
        ErrorCode::OFPBAC_BAD_OUT_GROUP => " (it uses a group that does not exist; add the group)",
        ErrorCode::OFPMMFC_INVALID_METER | ErrorCode::OFPMMFC_UNKNOWN_METER => {
            " (the meter does not exist, or its number is too high; add the meter or renumber it)"
        }
        ErrorCode::OFPFMFC_TABLE_FULL => " (the table is full; raise its flow_limit)",
        ErrorCode::NXFMFC_INVALID_TLV_FIELD => {
            " (a tun_metadata field has no TLV mapping; add one)"
        }
        ErrorCode::NXTTMFC_INVALID_TLV_DEL => {
            " (flows still use the old mapping; remove them first)"
        }
        _ => "",
    }
}
