//! Losses are repaired, and what the owner meant is not.

use ovs_sandbox::Daemon;
use rustix::process::Signal;
use testkit::command::guard::{SET_CONTROLLER, guarded, many_flows, stop};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FORWARD, Lab, base_and};

#[test]
fn each_crash_and_clean_exit_is_repaired() {
    let (lab, mut guard) = guarded("");
    for restart in [Lab::crash, Lab::restart_cleanly].repeat(2) {
        restart(&lab);
        guard.wait_for_log("repaired");
        lab.assert_flows(&BASE);
    }
}

#[test]
fn each_kind_of_flush_is_repaired() {
    let (lab, mut guard) = guarded("");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1");
    lab.ofctl("add-meter br0 meter=1,pktps,band=type=drop,rate=10");
    lab.add_flows(&["table=1,actions=meter:1,group:1"]);
    lab.wait_for_save();
    let before = lab.contents();
    lab.ofctl("del-flows br0");
    guard.wait_for_log("repaired");
    assert_eq!(lab.contents(), before);
    for flush in [
        SET_CONTROLLER,
        "del-controller br0",
        "set-fail-mode br0 standalone",
        "set-fail-mode br0 secure",
    ] {
        lab.vsctl(flush);
        guard.wait_for_log("repaired");
        assert_eq!(lab.contents(), before, "after {flush}");
    }
}

#[test]
fn a_standalone_bridges_normal_flow_is_not_taken_for_the_owners() {
    let lab = Lab::new();
    lab.vsctl("del-fail-mode br0");
    lab.add_flows(&BASE);
    let _guard = lab.guard("");
    lab.assert_survives_a_crash();
}

#[test]
fn a_flush_and_a_clean_exit_that_pause_the_monitor_are_losses() {
    let (lab, _guard) = guarded("");
    lab.replace_flows(&many_flows(6000, 1));
    let before = lab.flows();
    lab.wait_for_save();
    lab.vsctl(SET_CONTROLLER);
    lab.wait_for_flows(&before);
    lab.restart_cleanly();
    lab.wait_for_flows(&before);
}

#[test]
fn a_flush_is_a_loss_though_the_owner_writes_before_the_guard_reads_of_it() {
    let (lab, guard) = guarded("");
    guard.signal(Signal::STOP);
    lab.vsctl(SET_CONTROLLER);
    lab.add_flows(&[EXTRA]);
    guard.signal(Signal::CONT);
    lab.wait_for_flows(&base_and(&[EXTRA]));
}

/// Restarts as `ovs-ctl restart` does, which restores the flows while forwarding is held.
fn ovs_ctl_restart_is_survived(lab: &Lab) {
    lab.add_flows(&BASE);
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.stop(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.vsctl("--no-wait set open_vswitch . other_config:flow-restore-wait=true");
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.replace_flows(&BASE);
    lab.vsctl("remove open_vswitch . other_config flow-restore-wait");
    lab.wait_for_flows(&BASE);
    lab.assert_survives_a_crash();
}

#[test]
fn ovs_ctl_restart_without_a_controller_loses_nothing() {
    ovs_ctl_restart_is_survived(&Lab::new());
}

#[test]
fn the_flush_that_ends_ovs_ctl_restart_with_a_controller_is_repaired() {
    let lab = Lab::new();
    lab.vsctl(SET_CONTROLLER);
    ovs_ctl_restart_is_survived(&lab);
}

#[test]
fn flows_return_from_disk_when_the_guard_dies_with_both_daemons() {
    let (lab, guard) = guarded("");
    lab.add_tunnel("br0", "tunnel", 11);
    lab.add_flows(&["table=1,in_port=tunnel,actions=drop"]);
    let before = lab.flows();
    lab.wait_for_save();
    drop(guard);
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.kill(Daemon::Database).unwrap();
    let _guard = lab.spawn_guard("");
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_flows(&before);
}

#[test]
fn a_restart_while_the_guard_is_down_is_a_loss_though_the_owner_has_written_since() {
    let (lab, guard) = guarded("");
    drop(guard);
    lab.crash();
    lab.add_flows(&[DIVERTED, EXTRA]);
    let _guard = lab.guard("");
    lab.wait_for_flows(&[DROP, DIVERTED, EXTRA, CANARY]);
}

#[test]
fn a_flush_while_the_guard_is_down_is_a_loss() {
    let (lab, guard) = guarded("");
    stop(guard);
    lab.vsctl(SET_CONTROLLER);
    let _guard = lab.guard("");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_crash_in_the_middle_of_a_restore_loses_nothing() {
    let (lab, _guard) = guarded("");
    lab.replace_flows(&many_flows(4000, 1));
    let before = lab.flows();
    lab.wait_for_save();
    for _ in 0..4 {
        lab.crash();
        lab.ofctl("dump-aggregate br0");
    }
    lab.wait_for_flows(&before);
}

/// Checks that `change`, which leaves `expected`, stands, whether or not the guard saw it happen.
fn is_intent(change: impl Fn(&Lab), expected: &[&str]) {
    for is_watched in [true, false] {
        println!("watched: {is_watched}");
        let (lab, guard) = guarded("");
        let guard = is_watched.then_some(guard);
        change(&lab);
        let _guard = guard.unwrap_or_else(|| lab.guard(""));
        lab.settle();
        lab.assert_flows(expected);
        lab.assert_survives_a_crash();
    }
}

#[test]
fn the_owners_deletes_are_intent() {
    is_intent(|lab| drop(lab.ofctl("del-flows br0 table=0")), &[CANARY]);
}

#[test]
fn an_atomic_replacement_that_keeps_no_flow_is_intent() {
    is_intent(|lab| lab.replace_flows(&[EXTRA]), &[EXTRA]);
}

#[test]
fn an_atomic_replacement_that_rewrites_a_flow_is_intent() {
    is_intent(|lab| lab.replace_flows(&[FORWARD]), &[FORWARD]);
}

#[test]
fn an_atomic_replacement_of_thousands_of_flows_is_intent() {
    let (lab, _guard) = guarded("");
    lab.replace_flows(&many_flows(6000, 1));
    lab.wait_for_save();
    lab.replace_flows(&BASE);
    lab.settle();
    assert_eq!(lab.flows().len(), BASE.len());
}
