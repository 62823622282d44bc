//! A guard on `br0`, with its snapshots in the folder `state`.

use ovs_sandbox::wait_until;
use rustix::process::Signal;

use super::{BASE, Lab, Process};

pub const GUARD: &str = "guard br0 --state-dir state";
pub const STORE: &str = "state/br0.store";
/// The spare copy, which is all that the first release wrote.
pub const SNAPSHOT: &str = "state/br0.snapshot";
/// A controller that never answers: having one is what matters.
pub const SET_CONTROLLER: &str = "set-controller br0 unix:no-controller.sock";

pub const GROUP: &str = "group_id=1,type=all,bucket=actions=output:1";
pub const METER: &str = "meter=1,pktps,band=type=drop,rate=10";
/// A flow that needs `GROUP` and `METER`.
pub const METERED: &str = "table=4, priority=1 actions=meter:1,group:1";

pub fn add_group_and_meter(lab: &Lab) {
    lab.ofctl(&format!("add-group br0 {GROUP}"));
    lab.ofctl(&format!("add-meter br0 {METER}"));
}

/// A bridge with `BASE`, and a guard that has saved it.
pub fn guarded(args: &str) -> (Lab, Process) {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let guard = lab.guard(args);
    lab.wait_for_save();
    (lab, guard)
}

/// Ends a guard as a service manager does.
#[track_caller]
pub fn stop(guard: Process) {
    guard.signal(Signal::TERM);
    guard.finish().exits(0);
}

/// `count` flows in table 5, as `ovs-ofctl` dumps them.
pub fn many_flows(count: u32, port: u16) -> Vec<String> {
    let flow = |n| format!("table=5, priority=5,reg0={n:#x} actions=output:{port}");
    (1..=count).map(flow).collect()
}

/// Has the switch pause the monitor of a stalled guard, by adding flows to table 6.
#[track_caller]
pub fn pause_monitor(lab: &Lab) {
    let before = lab.monitor_pauses();
    let flow = |n| format!("table=6, priority=5,reg0={n:#x} actions=drop");
    let mut flows = (1..).map(flow);
    wait_until("the monitor to pause", || {
        lab.add_flows(&Vec::from_iter(flows.by_ref().take(1000)));
        lab.monitor_pauses() > before
    })
    .unwrap();
}
