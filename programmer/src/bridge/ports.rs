//! Gets a bridge's ports ready for a plan: their numbers known, and the desired ones made.

use super::{Context, Output, Trigger};
use crate::model::Warning;
use crate::vswitch::{BridgeRecord, Inventory, Numbering, PortPlan, PortPlanner, TunnelPlanner};

/// Takes in any new port numbers. Returns `Current` if a plan may rely on them, and never `New`.
pub(super) fn update(cx: &mut Context<'_>) -> Numbering {
    let Some(datapath_id) = cx.connection.datapath_id() else {
        return Numbering::Wait;
    };
    let mut ports = match cx.numbers.poll(datapath_id, cx.timers, cx.now) {
        Numbering::New(ports) => *ports,
        other => return other,
    };
    ports.tables = cx.numbers.tables().clone();
    let bridge = cx.numbers.bridge(datapath_id);
    let plan = match cx.numbers.inventory().zip(bridge) {
        Some((inventory, bridge)) => plan(inventory, bridge, cx),
        None => PortPlan::default(),
    };
    // A port that comes or goes is news, even if no flow names it.
    let holds_differ = !plan.unserved_names().eq(cx.port_plan.unserved_names());
    *cx.port_plan = plan;
    let mut difference = cx.port_plan.difference();
    // With no scope left, what has failed may be the bridge's deletion, which must not be rushed.
    difference.deletions |= cx.writer.error().is_some() && !cx.ledger.desired().has_scopes();
    let ports_differ = cx.port_plan.has_bridge() && cx.writer.note(difference);
    cx.port_plan
        .name_ports(&mut ports, cx.writer, cx.config.observe);
    if let Some(source) = &mut cx.source {
        let lost = cx.controls.database_lost;
        source.handle_ports(&mut ports, bridge, datapath_id, lost, cx.now);
    }
    let (actual, _) = cx.ledger.actual_mut();
    if actual.set_secure(bridge.map(|bridge| bridge.secure)) {
        cx.reporter.send(Warning::Standalone);
        // A standalone bridge gives itself a NORMAL flow, which may have held up one of ours.
        cx.schedule.request(Trigger::Drift, cx.now);
    }
    if cx.ledger.set_ports(ports) || ports_differ || holds_differ {
        cx.schedule.request(Trigger::PortChange, cx.now);
    }
    Numbering::Current
}

fn plan(inventory: &Inventory, bridge: &BridgeRecord, cx: &Context<'_>) -> PortPlan {
    let (desired, ownership) = (cx.ledger.desired(), cx.config.policy.ownership());
    let tunnels = TunnelPlanner {
        inventory,
        bridge,
        owns: &|cookie| ownership.covers(cookie) || desired.extras().owns_tunnels_of(cookie),
    };
    let others = PortPlanner {
        inventory,
        bridge,
        owner: ownership.cookie(),
        owns: &|mark| cx.config.owns_row(mark),
    };
    let mut plan = tunnels.plan(desired.tunnels());
    others.add_to(&mut plan, desired.port_specs());
    plan
}

/// Has any missing ports made. Returns whether the flows can go ahead.
pub(super) fn provide(cx: &mut Context<'_>) -> bool {
    let lacks_database = cx.ledger.desired().extras().has_ports() && !cx.port_plan.has_bridge();
    cx.reporter.set_lacks_database(lacks_database);
    if lacks_database {
        // With no ports known, a plan would take the flows of healthy ports for stale ones.
        return false;
    }
    if cx.config.observe {
        return true;
    }
    if cx.writer.is_busy(cx.numbers.inventory(), cx.now) {
        return false;
    }
    let tentative = cx.ledger.revisions().any_revertible();
    let Some(transaction) = cx.port_plan.provision(tentative, cx.writer, cx.now) else {
        return true;
    };
    cx.reporter.send(Output::Transact(transaction));
    false
}
