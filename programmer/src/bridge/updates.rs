//! Takes in what the flow monitor reports of other programs' changes, which it does in every state.

use ofproto::message::{Entries, FlowUpdate};
use ofproto::{Flow, FlowView};

use super::{Context, Observation, SyncState, Trigger};
use crate::model::{ResourceKey, unread};
use crate::openflow::limits::UNDECIDED_UPDATES;
use crate::openflow::{Fault, INTERNAL_TABLE};

pub(super) fn handle_flows<'a>(
    updates: Entries<'a, FlowUpdate<'a>>,
    more: bool,
    state: &mut SyncState,
    cx: &mut Context<'_>,
) -> Result<(), Fault> {
    for update in updates.iter() {
        // Bonds keep flows in the hidden table. No dump shows them, and nobody may change them.
        let Some(flow) = update.flow().filter(|it| it.table() != INTERNAL_TABLE) else {
            continue;
        };
        let mut flow = flow.canonical();
        let deleted = match update {
            FlowUpdate::Deleted(_, reason) => Some(reason),
            _ => None,
        };
        let is_modified = matches!(update, FlowUpdate::Modified(_));
        if let (SyncState::Respelling(respelling), None) = (&mut *state, deleted)
            && respelling.is_echo(flow.view(), is_modified, cx)
        {
            continue;
        }
        if let Some(guess) = guess_true_match(flow.view(), cx) {
            cx.observe(Observation::Unsure);
            flow = guess;
        }
        let is_unread = deleted.is_none()
            && flow.view().instructions().is_empty()
            && !cx.connection.reports_instructions();
        let flow = if is_unread {
            unread(flow.view())
        } else {
            flow.view()
        };
        let was_in_place = cx.ledger.in_place_at(flow);
        // If the last report counted flows that are still to go, this may be one of them.
        let drifted = cx.ledger.saw_update(flow, deleted)
            || deleted.is_some() && cx.reporter.counted_surplus(cx.config.observe);
        if let SyncState::Committing(commit) = state {
            let lost = if drifted { was_in_place } else { None };
            (commit.note_race(flow, deleted.is_none(), lost))
                .inspect_err(|_| cx.observe(Observation::Overrun))?;
        }
        // A source decides for itself what a change calls for.
        if cx.source.is_some() {
            cx.connection.undecided().add_flow(flow);
            cx.observe(match deleted {
                Some(reason) => Observation::Deleted(flow, reason),
                None => Observation::Written(flow),
            });
        } else if drifted {
            if is_unread {
                cx.schedule.rereads().add_flow(flow);
            }
            // The same program may have changed TLV mappings.
            if cx.ledger.desired().extras().has_resources() && !cx.knows_resources() {
                cx.schedule.reread_resources();
            }
            cx.schedule.request(Trigger::Drift, cx.now);
        }
    }
    let undecided = UNDECIDED_UPDATES.check(*cx.connection.undecided());
    if let Err(fault) = cx.check_flow_limit().and(undecided) {
        cx.observe(Observation::Overrun);
        return Err(fault);
    }
    if more {
        return Ok(());
    }
    // The switch forwards nothing for the groups and meters that a flush takes.
    let cares = cx.source.is_some() || !cx.ledger.actual().resources().is_empty();
    if cares && !updates.is_empty() && cx.ledger.view().flow_count() == 0 {
        cx.schedule.reread_resources();
    }
    cx.observe(Observation::EndOfBatch);
    Ok(())
}

/// An update does not say which of the flows that are reported under its key it is about. It is
/// taken for one with a narrower match, so that a wrong guess never lets more packets through.
fn guess_true_match(reported: FlowView<'_>, cx: &mut Context<'_>) -> Option<Flow> {
    let behind = cx.connection.hidden_matches().behind(reported);
    let present = || {
        behind
            .iter()
            .filter_map(|it| cx.ledger.view().flow_at(it.view()))
    };
    let likeliest = present().find(|it| it.cookie() == reported.cookie());
    let flow = likeliest.or_else(|| present().next())?;
    Some(reported.with_matching(flow.matching()).to_flow())
}

/// Another program has changed this group or meter.
pub(super) fn handle_resource(key: ResourceKey, cx: &mut Context<'_>) {
    if cx.source.is_some() {
        cx.observe(Observation::ResourceChanged);
    } else if cx.ledger.is_concerned_with(key) {
        cx.schedule.reread_resources();
        cx.schedule.request(Trigger::Drift, cx.now);
    }
}
