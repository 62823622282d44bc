//! Takes in what side connections say, and their loss.

use std::time::Duration;

use ofproto::message::{Frame, Message};
use tracing::debug;

use super::{Context, Output, Relay, SyncState};
use crate::model::{RequestError, Timer};
use crate::openflow::{Fault, Received, Side};

/// Nicira's monitor only says when to dump. Under constant change the dumps are this far apart.
const AUDIT_DELAY: Duration = Duration::from_millis(50);
const AUDIT_DELAY_PER_FLOW: Duration = Duration::from_micros(100);

pub(super) fn handle_frame(
    side: Side,
    frame: &Frame,
    state: &mut SyncState,
    relay: &mut Relay,
    cx: &mut Context<'_>,
) -> Result<(), Fault> {
    if !cx.connection.sides().is_open(side) {
        return Ok(());
    }
    match cx.connection.handle_side(side, frame, cx.now) {
        Ok(Received::Other(Message::MultipartReply(_))) if frame.xid() == 0 => {
            let delay = AUDIT_DELAY + AUDIT_DELAY_PER_FLOW * cx.ledger.flow_count() as u32;
            cx.timers.bring_forward(Timer::SideAudit, cx.now + delay);
        }
        Ok(Received::Other(message)) => {
            state.handle_side(side, Some((frame.xid(), &message)), cx)?
        }
        Ok(Received::Answer(id, answer)) => relay.pass_answer(id, answer, cx),
        Ok(_) => {}
        Err(fault) => handle_lost(side, &fault.to_string(), state, cx)?,
    }
    Ok(())
}

pub(super) fn handle_lost(
    side: Side,
    reason: &str,
    state: &mut SyncState,
    cx: &mut Context<'_>,
) -> Result<(), Fault> {
    debug!(
        bridge = cx.config.label,
        "lost the side connection ({side:?}): {reason}"
    );
    for id in cx.connection.lose_side(side, cx.now) {
        (cx.reporter).send(Output::Answer(id, Err(RequestError::Interrupted)));
    }
    state.handle_side(side, None, cx)
}

/// A switch that is busy with the main connection's requests is not silent.
pub(super) fn drop_silent(state: &mut SyncState, cx: &mut Context<'_>) -> Result<(), Fault> {
    while !matches!(state, SyncState::Reading(read) if read.awaits_main_connection())
        && let Some(side) = cx.connection.sides().overdue(cx.now)
    {
        handle_lost(side, "it has not answered", state, cx)?;
    }
    Ok(())
}
