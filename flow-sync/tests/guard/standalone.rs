//! A standalone bridge gets a `NORMAL` flow from the switch whenever it has lost its flows.

use rustix::process::Signal;
use testkit::command::guard::{GUARD, stop};
use testkit::command::relay::relayed;
use testkit::command::{CANARY, FORWARD, Lab};

const NORMAL: &str = "priority=0 actions=NORMAL";
/// Neither takes the place of `NORMAL`.
const FLOWS: [&str; 2] = [FORWARD, CANARY];

fn make_standalone(lab: &Lab) {
    lab.vsctl("set-fail-mode br0 standalone");
    lab.add_flows(&FLOWS);
    lab.assert_flows(&[FORWARD, CANARY, NORMAL]);
}

fn delete_normal(lab: &Lab) {
    lab.ofctl("--strict del-flows br0 table=0,priority=0");
    lab.wait_for_save();
}

#[test]
fn a_normal_flow_that_the_owner_deleted_goes_in_the_restoring_bundle() {
    let (lab, relay) = relayed();
    make_standalone(&lab);
    let mut guard = relay.spawn(GUARD);
    guard.wait_for_log("guarding");
    delete_normal(&lab);
    for restart in [Lab::crash, Lab::restart_cleanly] {
        restart(&lab);
        guard.wait_for_log("repaired");
        assert_eq!(relay.take_tables(), [FLOWS]);
    }
    lab.settle();
    assert!(!lab.saved().contains("NORMAL"));
}

#[test]
fn it_goes_after_a_restart_while_the_guard_is_down() {
    let lab = Lab::new();
    make_standalone(&lab);
    let guard = lab.guard("");
    delete_normal(&lab);
    stop(guard);
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&FLOWS);
}

#[test]
fn it_goes_after_the_flush_that_makes_a_bridge_standalone() {
    let lab = Lab::new();
    lab.add_flows(&FLOWS);
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.vsctl("set-fail-mode br0 standalone");
    lab.wait_for_flows(&FLOWS);
}

#[test]
fn a_normal_flow_that_the_owner_kept_stays() {
    let lab = Lab::new();
    make_standalone(&lab);
    let _guard = lab.guard("");
    lab.assert_survives_a_crash();
    lab.settle();
    lab.assert_flows(&[FORWARD, CANARY, NORMAL]);
}

#[test]
fn a_normal_flow_that_the_owner_writes_before_the_restore_stays() {
    let lab = Lab::new();
    make_standalone(&lab);
    let guard = lab.guard("");
    delete_normal(&lab);
    guard.signal(Signal::STOP);
    lab.crash();
    let owners = format!("cookie=0xa1, {NORMAL}");
    lab.add_flows(&[&owners]);
    guard.signal(Signal::CONT);
    lab.wait_for_flows(&[FORWARD, CANARY, &owners]);
}
