//! Says how the bridge stands, without changing it.

use std::cmp::Reverse;
use std::fmt::Write;
use std::time::Duration;

use ofproto::FlowView;

use super::{Context, Controls, Ledger, Output, Trigger, problems};
use crate::model::{State, Status, describe, is_unread, legacy_remark};

/// How long a status waits for the switch, or for the sync in progress.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// Reports the status from a plan that is not carried out, so that it cannot disagree with a repair.
pub(super) fn report(cx: &mut Context<'_>) {
    let plan = cx.ledger.plan(cx.port_plan.surplus());
    if !plan.ops.is_empty() {
        // The read for this status may have found the difference, and put the next audit off.
        cx.schedule.request(Trigger::Status, cx.now);
    }
    let mut problems = problems::find(true, cx);
    problems.extend(cx.ledger.deletion_problem(&plan));
    let mut status = Status {
        state: State::InSync,
        in_place: plan.counts.unchanged,
        held: plan.counts.held,
        extra: plan.counts.deleted + plan.counts.spared,
        ports_pending: cx.port_plan.describe(&plan.unused_ports).len(),
        holds: plan.holds,
        ..unchecked(cx.ledger, cx.controls)
    };
    let stuck = cx.port_plan.holds(cx.writer, cx.config.observe);
    status.desired += stuck.len();
    status.held += stuck.len();
    let room = cx.config.report_limit.saturating_sub(status.holds.len());
    status
        .holds
        .extend(stuck.into_iter().take(room).map(|it| it.1));
    if !cx.ledger.revisions().may_delete_strays() {
        status.state = State::Incomplete;
    } else if status.missing() + status.held + status.extra + status.ports_pending > 0 {
        status.state = State::Differs;
    }
    status.add_problems(problems);
    cx.source.iter().for_each(|it| it.amend_status(&mut status));
    cx.reporter.send(Output::Status(Box::new(status)));
}

/// The status as far as it is known, for when the switch cannot be checked in time.
pub(super) fn estimate(ledger: &Ledger, controls: &Controls, connected: bool) -> Status {
    let actual = ledger.actual();
    let resources = ledger.desired().resources();
    let present = resources.filter(|(it, _)| actual.resources().contains_key(&it.key()));
    Status {
        state: match (connected, controls.started) {
            (false, _) => State::Disconnected,
            (true, false) => State::Incomplete,
            (true, true) => State::Busy,
        },
        in_place: actual.flows().in_place() + present.count(),
        ..unchecked(ledger, controls)
    }
}

/// The part of a status that does not depend on the switch.
fn unchecked(ledger: &Ledger, controls: &Controls) -> Status {
    let desired = ledger.desired();
    Status {
        paused: controls.paused,
        desired: desired.keys().len() + desired.extras().resource_count(),
        ..Status::default()
    }
}

pub(super) fn printing_order(flow: FlowView<'_>) -> (u8, Reverse<u16>, &[u8]) {
    (
        flow.table(),
        Reverse(flow.priority()),
        flow.matching().as_bytes(),
    )
}

/// All that the switch holds, as a flow file.
pub(super) fn dump(ledger: &Ledger) -> String {
    let bridge = ledger.view();
    let mut flows: Vec<FlowView<'_>> = bridge.flows().collect();
    flows.sort_by_key(|&it| printing_order(it));
    let resources = bridge.resources().values();
    let mut text: String = resources.map(|it| it.text(bridge.ports()) + "\n").collect();
    for flow in flows {
        let comment = if is_unread(flow) { "# " } else { "" };
        let remark = legacy_remark(flow);
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{comment}{}{remark}", describe(flow, bridge.ports()));
    }
    text
}
