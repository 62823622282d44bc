//! Works out whose fault a refusal is.

use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::FlowView;
use ofproto::message::ErrorCode;

use crate::desired::{Desired, SlotId};
use crate::plan::{Edit, History, Op, Plan};
use crate::report::{Held, HoldKind, Subject};
use crate::resource::{Resources, needs};

/// The scopes whose changes have to be taken back, and what the switch said of them.
#[derive(Debug, Default)]
pub(super) struct Blame {
    pub(super) scopes: HashSet<Arc<str>>,
    pub(super) refusals: Vec<Held>,
    /// Whether anything was pinned on a step, so that the next plan will differ.
    pub(super) progress: bool,
}

pub(super) struct Inquiry<'a> {
    pub(super) plan: &'a Plan,
    pub(super) desired: &'a Desired,
    pub(super) resources: &'a Resources,
    pub(super) report_limit: usize,
}

impl Inquiry<'_> {
    /// Blames an unconfirmed scope where it can. What was accepted before has nothing to go back
    /// to, so it is held in `history` while the rest goes on.
    pub(super) fn assign(&self, refused: &[(usize, ErrorCode)], history: &mut History) -> Blame {
        let mut blame = Blame::default();
        for &(step, code) in refused {
            let reason = format!("the switch refused it with {code}{}", advice(code));
            match &self.plan.ops[step] {
                Op::Write(id) => {
                    if !self.blame_flow(*id, &reason, &mut blame) {
                        self.hold_flows(*id, code, &reason, history);
                    }
                }
                Op::Edit(edit) if edit.place.is_some() => {
                    self.blame_resource(edit, reason, &mut blame, history)
                }
                Op::Restore(_) => history.amends = Default::default(),
                _ => continue,
            }
            blame.progress = true;
        }
        blame.refusals.truncate(self.report_limit.max(1));
        blame
    }

    /// A refusal for want of a group or meter that the plan counted on. No monitor reports their
    /// deletion, so the picture of the switch is at fault, and not the step.
    pub(super) fn vanished(&self, refused: &[(usize, ErrorCode)]) -> Option<ErrorCode> {
        let counted_on = |key| {
            self.resources.contains_key(&key) || self.desired.resources_at(key).next().is_some()
        };
        refused.iter().find_map(|&(step, code)| {
            let subject = match code {
                ErrorCode::OFPBAC_BAD_OUT_GROUP => Subject::Group,
                ErrorCode::OFPMMFC_INVALID_METER | ErrorCode::OFPMMFC_UNKNOWN_METER => {
                    Subject::Meter
                }
                _ => return None,
            };
            let mut needed: Vec<_> = match &self.plan.ops[step] {
                Op::Write(id) => needs(self.desired.table.wanted(*id)?).collect(),
                Op::Edit(edit) => {
                    let modified = edit.before.as_ref().map(|before| before.key());
                    edit.after.as_ref()?.needs().chain(modified).collect()
                }
                _ => return None,
            };
            needed.retain(|key| key.0 == subject);
            (!needed.is_empty() && needed.into_iter().all(counted_on)).then_some(code)
        })
    }

    fn blame_flow(&self, id: SlotId, reason: &str, blame: &mut Blame) -> bool {
        let versions = &self.desired.table.versions;
        let mut blamed = false;
        for at in self.desired.table.claims(id) {
            let place = versions.place(at);
            if self.desired.can_revert(&place.scope) {
                blamed = true;
                blame.scopes.insert(place.scope.clone());
                let (text, reason) = (versions.flow(at).to_string(), reason.to_owned());
                blame.refusals.push(Held {
                    subject: Subject::Flow,
                    kind: HoldKind::Refused,
                    place,
                    text,
                    reason,
                });
            }
        }
        blamed
    }

    /// Such a flow is never held on suspicion, or the rest of its change would go ahead without it.
    fn is_revertible(&self, id: SlotId) -> bool {
        let table = &self.desired.table;
        let revertible = |at| self.desired.can_revert(&table.versions.place(at).scope);
        table.claims(id).into_iter().any(revertible)
    }

    /// A failed commit names only its first culprit. Holding the flows that are sure to fail
    /// alike saves sending the whole bundle again for each of them.
    fn hold_flows(&self, id: SlotId, code: ErrorCode, reason: &str, history: &mut History) {
        let table = &self.desired.table;
        let Some(culprit) = table.wanted(id) else {
            return;
        };
        history
            .refused_flows
            .insert(culprit.to_flow(), reason.to_owned());
        let lacking: Vec<_> = needs(culprit)
            .filter(|key| !self.resources.contains_key(key))
            .filter(|key| self.desired.resources_at(*key).next().is_none())
            .collect();
        let table_full = code == ErrorCode::OFPFMFC_TABLE_FULL;
        if !table_full && lacking.is_empty() {
            return;
        }
        let same_fate = |flow: FlowView<'_>| match table_full {
            true => flow.table() == culprit.table() && table.others.get(flow).is_none(),
            false => needs(flow).any(|key| lacking.contains(&key)),
        };
        // The flows ahead of the culprit did fit.
        let suspects = table
            .missing()
            .iter()
            .filter(|&&other| (!table_full || other > id) && !self.is_revertible(other));
        for flow in suspects
            .filter_map(|&id| table.wanted(id))
            .filter(|&flow| same_fate(flow))
        {
            history
                .refused_flows
                .insert(flow.to_flow(), reason.to_owned());
        }
    }

    fn blame_resource(
        &self,
        edit: &Edit,
        reason: String,
        blame: &mut Blame,
        history: &mut History,
    ) {
        let Some(key) = edit.resource().map(|resource| resource.key()) else {
            return;
        };
        let mut blamed = false;
        for (resource, place) in self.desired.resources_at(key) {
            if self.desired.can_revert(&place.scope) {
                blamed = true;
                blame.scopes.insert(place.scope.clone());
                let (text, reason) = (resource.to_string(), reason.clone());
                blame.refusals.push(Held {
                    subject: key.0,
                    kind: HoldKind::Refused,
                    place,
                    text,
                    reason,
                });
            }
        }
        if !blamed {
            history.refused_resources.insert(key, reason);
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
