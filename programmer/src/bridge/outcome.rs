//! The end of a sync whose plan has been carried out, or had nothing to send.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashSet;

use super::plan::Plan;
use super::schedule::Due;
use super::{Context, Moment, Output, Trigger, existence, problems};
use crate::model::{Report, Timer};

/// Nothing reports changes to TLV mappings or the tables' names, but they are cheap to read.
const RESOURCE_AUDIT: Duration = Duration::from_secs(2);
const RESOURCE_AUDIT_WHEN_PUSHED: Duration = Duration::from_secs(15);
const RESOURCE_AUDIT_PER_ITEM: Duration = Duration::from_millis(1);
/// A hold that has waited for nothing but this sync is over by then.
const RELEASE_TIME: Duration = Duration::from_millis(500);

/// Reports the sync, unless another has to follow it first. `flows_lost` says that flows may have
/// gone while it was being committed.
pub(super) fn conclude(plan: Plan, due: Due, flows_lost: bool, cx: &mut Context<'_>) {
    let (observe, limit) = (cx.config.observe, cx.config.report_limit);
    let deleted_all = plan.counts.spared == 0 && !observe;
    cx.ledger.confirm(deleted_all);
    // The source may take long over many flows. The report, a rollback and the end of a hold all go
    // first, and another sync follows.
    let is_held = (cx.numbers.inventory()).is_some_and(|it| it.restore_wait && it.has_hold_mark);
    let is_put_off = plan.is_large() && cx.source.is_some() && !observe;
    if !is_put_off {
        cx.update_source(Moment::Synced);
    }
    if deleted_all {
        cx.ledger.forget_retired(&plan.kept);
    }
    cx.ledger.record_installed(true, cx.reporter);
    problems::find(
        matches!(
            due.trigger,
            Trigger::Start | Trigger::Reconnect | Trigger::Audit
        ),
        cx,
    );
    let (audit, any_refused) = (resource_audit_interval(cx), cx.ledger.any_refused());
    (cx.schedule).note_synced(audit, any_refused, cx.timers, cx.now);
    if is_put_off {
        let delay = if is_held {
            RELEASE_TIME
        } else {
            Duration::ZERO
        };
        (cx.timers).bring_forward(Timer::ResourceAudit, cx.now + delay);
    }
    cx.schedule
        .reread_unmonitored_flows(cx.connection.monitor());

    let mut report = cx.reporter.continue_with(Report {
        cause: due.trigger.cause(),
        duration: cx.now.duration_since(due.since),
        other_flows: plan.other_flows,
        counts: plan.counts,
        changes: plan.changes,
        holds: plan.holds,
    });
    report.changes.truncate(limit);
    let mut held_scopes = plan.held_scopes;
    for (name, held) in cx.port_plan.holds(cx.writer, observe) {
        held_scopes.extend(cx.ledger.desired().scopes_with_port(name));
        report.counts.held += 1;
        if report.holds.len() < limit {
            report.holds.push(held);
        }
    }
    if observe {
        let ports = cx.port_plan.describe(&plan.unused_ports);
        return publish(report.with_ports(ports, limit), held_scopes, cx);
    }
    // A strict delete of a match that OpenFlow 1.3 cannot show misses silently, so look again.
    let look_again = cx.ledger.note_deleted_strays(plan.ops, plan.deletes_strays);
    if look_again {
        cx.schedule.reread_flows();
    }
    let port_work = (cx.port_plan.provision(false, cx.writer, cx.now))
        .or_else(|| cx.port_plan.delete(&plan.unused_ports, cx.writer, cx.now));
    let is_tidy = deleted_all && !look_again;
    existence::prepare_deletion(cx);
    let port_work = match port_work {
        None if is_tidy => existence::delete_if_unused(cx),
        work => work,
    };
    if !look_again && !flows_lost && port_work.is_none() && cx.schedule.misspelled().is_empty() {
        let ports = cx.writer.take_done();
        return publish(report.with_ports(ports, limit), held_scopes, cx);
    }
    if let Some(transaction) = port_work {
        cx.reporter.send(Output::Transact(transaction));
    }
    cx.reporter.hold_back(report);
    cx.schedule.request(Trigger::FollowUp, cx.now);
}

fn publish(report: Report, held_scopes: HashSet<Arc<str>>, cx: &mut Context<'_>) {
    // An observer's changes are still to be made.
    let is_in_force = !cx.config.observe || !report.has_changes();
    let report = cx.ledger.publish(report, cx.reporter);
    if is_in_force {
        cx.reporter.send(Output::InForce(report, held_scopes));
    }
}

fn resource_audit_interval(cx: &mut Context<'_>) -> Option<Duration> {
    let desired = cx.ledger.desired();
    let maps_options = desired.extras().has_tlv_mappings();
    let interval = match desired.extras().has_resources() {
        _ if maps_options || desired.table_names().next().is_some() => RESOURCE_AUDIT,
        true if cx.connection.groups().is_pushed() => RESOURCE_AUDIT_WHEN_PUSHED,
        true => RESOURCE_AUDIT,
        false => return None,
    };
    Some(interval + RESOURCE_AUDIT_PER_ITEM * cx.ledger.actual().resources().len() as u32)
}
