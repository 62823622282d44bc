//! Stands back while another program restores the flows of a switch that has just started.
//!
//! Such a program sets `flow-restore-wait` before the start, and clears it when it is done.
//! `ovs-ctl restart` adds its groups in one bundle, and loses every flow if one of them exists.

use std::time::{Duration, Instant};

use super::{Context, Readiness};
use crate::model::{Timer, Warning};
use crate::openflow::Fault;

/// How long to wait for a database that has gone away, as it may have come back with the flag set.
const DATABASE_GRACE: Duration = Duration::from_secs(1);

/// How far one connection has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RestoreWait {
    Unchecked,
    /// The flag is set. It counts only at a start, so the bridge's age must be read.
    NeedsAge,
    /// The bridge was created at this time, if the switch could say.
    HasAge(Option<Instant>),
    Waiting,
    /// The switch ignores the flag once it has been false, and so do we.
    Over,
}

/// Returns whether the first sync of this connection may go ahead.
pub(super) fn advance(cx: &mut Context<'_>) -> bool {
    use RestoreWait::{HasAge, NeedsAge, Over, Unchecked, Waiting};
    let Some(limit) = cx.config.restore_wait.filter(|_| !cx.config.observe) else {
        return true;
    };
    let is_set = cx
        .numbers
        .inventory()
        .is_some_and(|it| it.restore_wait && !it.has_hold_mark);
    let next = match cx.schedule.restore_wait() {
        Unchecked if cx.controls.database_lost && !is_set => {
            if !cx.timers.is_set(Timer::RestoreWait) {
                cx.timers.set(Timer::RestoreWait, cx.now + DATABASE_GRACE);
            }
            if cx.timers.is_running(Timer::RestoreWait, cx.now) {
                return false;
            }
            Over
        }
        Waiting if is_set && !cx.timers.has_expired(Timer::RestoreWait, cx.now) => Waiting,
        Waiting => {
            if is_set {
                cx.reporter.send(Warning::RestoreWaitExpired);
            }
            // The other program may have added groups, meters and TLV mappings.
            cx.schedule.reread_resources();
            cx.schedule
                .reread_unmonitored_flows(cx.connection.monitor());
            cx.schedule.restart_stopwatch(cx.now);
            Over
        }
        _ if !is_set => Over,
        Unchecked | NeedsAge => NeedsAge,
        HasAge(created) => {
            let age = created.map_or(Duration::ZERO, |at| cx.now.duration_since(at));
            match limit.checked_sub(age) {
                Some(left) => {
                    (cx.timers).set_or_stop(Timer::RestoreWait, cx.now.checked_add(left));
                    cx.reporter.send(Warning::RestoreWait(left));
                    Waiting
                }
                None => Over,
            }
        }
        Over => Over,
    };
    if next == Over {
        cx.timers.stop(Timer::RestoreWait);
    }
    cx.schedule.set_restore_wait(next);
    next == Over
}

/// `ovs-ctl restart` saves no meters, and loses every flow if one uses a meter that is missing. So
/// meters do not wait. The read at the end of the wait shows whether the switch took them.
pub(super) fn send_meters(cx: &mut Context<'_>) -> Result<(), Fault> {
    let may_write =
        cx.controls.started && !cx.controls.paused && cx.readiness() == Readiness::Ready;
    if may_write && cx.schedule.restore_wait() == RestoreWait::Waiting {
        for meter in cx.ledger.take_missing_meters() {
            cx.connection.groups().note_changed(meter.key());
            cx.connection.outbox().send(meter.add_message())?;
        }
    }
    Ok(())
}
