//! What an idle bridge does next: take in ports and transactions, read the switch, or sync.

use super::committing::Committing;
use super::respelling::Respelling;
use super::{
    Context, Moment, Output, Readiness, SyncState, Trigger, existence, narrowing, outcome, ports,
    query, relay, restore_wait, status,
};
use crate::model::{Resource, Timer, is_unread};
use crate::openflow::{Fault, Interest, Monitor, Side};
use crate::vswitch::Numbering;

pub(super) enum Step {
    /// There is nothing to do until more happens.
    Rest,
    /// Something has changed, so start again from [`take_in_changes`].
    Again,
    /// Enter this state, for the reason that the log gives.
    Enter(SyncState, &'static str),
}

/// Brings the desired state up to date. This happens in every state but `Committing`, so that a
/// dump is compared with the latest flows.
pub(super) fn take_in_changes(cx: &mut Context<'_>) -> Numbering {
    // Ports come first, so that new flows get their numbers only once.
    let numbering = ports::update(cx);
    let was_sparing = !cx.ledger.revisions().may_delete_strays();
    let mut may_free_ports = false;
    if cx.ledger.admit(cx.reporter) {
        cx.schedule.request(Trigger::Revision, cx.now);
        may_free_ports = cx.port_plan.awaits_flows();
        existence::prepare_deletion(cx);
        let (mut names, tables) = (cx.ledger.desired().table_names(), cx.numbers.tables());
        if names.any(|name| tables.resolve(name).is_none()) {
            cx.schedule.rereads().end_names_pause();
            cx.schedule.reread_resources();
        }
    }
    // Surplus ports that were spared so far need a new plan too.
    let stopped_sparing = was_sparing && cx.ledger.revisions().may_delete_strays();
    if cx.ledger.take_ports_changed() || stopped_sparing || may_free_ports {
        cx.numbers.invalidate();
        return ports::update(cx);
    }
    numbering
}

pub(super) fn next_step(numbering: Numbering, cx: &mut Context<'_>) -> Result<Step, Fault> {
    let is_thorough = cx.schedule.rereads().thorough_reads() > 0;
    let restores = cx.source.is_some() || cx.config.restores_dumps;
    (cx.connection).watch_instructions(restores || is_thorough || cx.controls.dump_requested)?;
    if let Some(respelling) = Respelling::start(cx)? {
        let state = SyncState::Respelling(Box::new(respelling));
        return Ok(Step::Enter(
            state,
            "restored flows are not yet as they were written",
        ));
    }
    if handle_timeouts(cx) {
        return Ok(Step::Again);
    }
    let ports_known = matches!(numbering, Numbering::Current);
    if ports_known && let Some(changed) = cx.update_source(Moment::Idle) {
        if changed {
            cx.schedule.request(Trigger::Drift, cx.now);
        }
        return Ok(Step::Again);
    }
    let may_write = cx.numbers.inventory().is_some() && restore_wait::advance(cx);
    restore_wait::send_meters(cx)?;
    let ask_for_ports = matches!(numbering, Numbering::AskSwitch);
    let Some(reason) = reason_to_look(ask_for_ports, cx) else {
        return Ok(Step::Rest);
    };
    if cx.connection.monitor() == Monitor::Paused {
        // Whatever was read now could be out of date without our hearing of it.
        return Ok(Step::Rest);
    }
    if let Some(read) = query::start_reading(ask_for_ports, cx)? {
        return Ok(Step::Enter(SyncState::Reading(Box::new(read)), reason));
    }
    if !ports_known || cx.readiness() == Readiness::Undecided {
        return Ok(Step::Rest);
    }

    // Both the desired and the actual state are now up to date.
    if std::mem::take(&mut cx.controls.dump_requested) {
        let remark = narrowing::unseen(cx).map(|it| format!("# {it}\n"));
        cx.reporter.send(Output::Dump(
            remark.unwrap_or_default() + &status::dump(cx.ledger),
        ));
    }
    if cx.controls.started && cx.timers.take(Timer::Status) {
        status::report(cx);
    }
    if may_write && cx.is_sync_due() {
        sync(cx)
    } else {
        Ok(Step::Rest)
    }
}

/// Acts on the timers that have expired. Returns whether the ports need another look first.
fn handle_timeouts(cx: &mut Context<'_>) -> bool {
    let is_reported = cx.timers.take_expired(Timer::SideAudit, cx.now);
    let audit = cx.timers.take_expired(Timer::Audit, cx.now) || is_reported;
    if audit {
        cx.schedule.request(Trigger::Audit, cx.now);
        cx.schedule.reread_flows();
        cx.schedule.reread_resources();
        // A surplus port that a flow was using may be free by now.
        cx.numbers.invalidate();
    }
    if cx.timers.take_expired(Timer::ResourceAudit, cx.now) {
        cx.schedule.request(Trigger::ResourceAudit, cx.now);
        cx.schedule.reread_resources();
    }
    if cx.timers.take_expired(Timer::RefusalRetry, cx.now) {
        cx.schedule.request(Trigger::RefusalRetry, cx.now);
        cx.schedule.reread_resources();
        cx.ledger.forget_refusals();
        if cx.connection.sides().reaches(Side::Legacy, cx.now) {
            cx.ledger.forget_stand_ins();
        }
    }
    if cx.ledger.take_resources_changed() && (!cx.knows_resources() || cx.ledger.desires_unread()) {
        cx.schedule.reread_resources();
    }
    let may_write = cx.controls.started && !cx.config.observe;
    if !audit && may_write && cx.writer.is_retry_due(cx.port_plan.difference(), cx.now) {
        cx.schedule.request(Trigger::PortRetry, cx.now);
    }
    audit
}

/// Who needs to know the switch's state now, if anyone does.
fn reason_to_look(ask_for_ports: bool, cx: &Context<'_>) -> Option<&'static str> {
    let controls = *cx.controls;
    Some(match cx.schedule.due() {
        Some(due) if cx.is_sync_due() => due.trigger.describe(),
        _ if controls.dump_requested => "a dump was asked for",
        _ if controls.started && cx.timers.is_set(Timer::Status) => "the status was asked for",
        _ if ask_for_ports && controls.interest != Interest::default() => "events need port names",
        _ if cx.config.read_ahead && !controls.started => "reading ahead of the start",
        _ if cx.source.is_some() => "following the switch",
        _ => return None,
    })
}

/// Has ports made, then plans, and starts a commit if the plan has any steps.
fn sync(cx: &mut Context<'_>) -> Result<Step, Fault> {
    let plan = |lacks_ports: bool, cx: &mut Context<'_>| {
        (cx.ledger).plan_within_limits(cx.port_plan, lacks_ports, cx.reporter)
    };
    // A change that a limit rejects must not leave new ports behind.
    let has_limits = cx.config.max_deletes.is_some() || cx.config.strict;
    if has_limits && cx.port_plan.difference().edits && plan(true, cx).is_none() {
        return Ok(Step::Again);
    }
    if !ports::provide(cx) {
        return Ok(Step::Rest);
    }
    let Some(plan) = plan(false, cx) else {
        return Ok(Step::Again);
    };
    if plan.deletes_shared() && read_other_users(cx) {
        return Ok(Step::Again);
    }
    let Some(due) = cx.schedule.take_due() else {
        return Ok(Step::Rest);
    };
    narrowing::warn(cx);
    relay::warn_of_other_controllers(cx);
    cx.ledger.note_examined(&plan);
    if cx.config.observe || plan.ops.is_empty() {
        cx.ahead.give_up(cx.connection.outbox())?;
        cx.schedule.note_nothing_to_write(due);
        outcome::conclude(plan, due, false, cx);
        // A source may have put its reads off until this sync was over.
        let has_source = cx.source.is_some();
        return Ok(if has_source { Step::Again } else { Step::Rest });
    }
    let commit = Box::new(Committing::start(plan, due, cx)?);
    Ok(Step::Enter(
        SyncState::Committing(commit),
        due.trigger.describe(),
    ))
}

/// A flow or a group that has not been read may use what a plan deletes. Returns whether any will be.
fn read_other_users(cx: &mut Context<'_>) -> bool {
    let actual = cx.ledger.actual();
    let mut unread = actual
        .flows()
        .unmatched()
        .all()
        .filter(|&it| is_unread(it))
        .peekable();
    match (cx.schedule.rereads().thorough_reads(), unread.peek()) {
        (0, None) if actual.resources().values().any(Resource::is_unread) => {}
        // One may have been reported just before the first read asked for instructions.
        (0 | 1, Some(_)) => {}
        (2, Some(_)) => cx.schedule.reread_flows(),
        _ => return false,
    }
    cx.schedule.rereads().be_thorough(unread);
    cx.schedule.reread_resources();
    true
}
