//! `run` puts flows back, however they were lost, and disturbs none that are in place.

use std::time::{Duration, Instant};

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::{BASE, CANARY, DIVERTED, EXTRA, FOREIGN, FORWARD, Lab, base_and};

/// A controller that never answers: having one is what matters.
const SET_CONTROLLER: &str = "set-controller br0 unix:no-controller.sock";

#[test]
fn every_flow_returns_after_each_kill_9_of_the_switch() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    for _ in 0..3 {
        lab.ovs.restart(Daemon::Switch).unwrap();
        daemon.wait_for_log("repaired");
        lab.assert_flows(&BASE);
    }
}

#[test]
fn flows_return_after_a_clean_restart_of_the_switch() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_flows(&BASE);
}

#[test]
fn flows_return_after_both_daemons_are_killed() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.restart(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_flows(&BASE);
}

#[test]
fn flows_return_after_the_bridge_is_deleted_and_made_again() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.vsctl("del-br br0");
    lab.add_bridge();
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_reconnect_to_an_intact_bridge_sends_no_flow_mod() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    let witness = lab.witness();
    // A new datapath id drops every connection and keeps the flows.
    lab.vsctl("set bridge br0 other_config:datapath-id=0000000000000042");
    lab.catch_up();
    let mut flow_mods = witness.flow_mods();
    flow_mods.retain(|flow_mod| !flow_mod.contains("table:9"));
    assert_eq!(flow_mods, [""; 0]);
}

/// What `ovs-ctl restart` does: it saves the flows, and restores them while forwarding is held.
fn restart_as_ovs_ctl_does(lab: &Lab) {
    let saved = lab.flows();
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.stop(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.vsctl("--no-wait set open_vswitch . other_config:flow-restore-wait=true");
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.add_flows(&saved);
    lab.vsctl("remove open_vswitch . other_config flow-restore-wait");
}

#[test]
fn ovs_ctl_restart_without_a_controller_keeps_everybodys_flows() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.add_flows(&[FOREIGN]);
    restart_as_ovs_ctl_does(&lab);
    lab.catch_up();
    lab.assert_flows(&base_and(&[FOREIGN]));
}

#[test]
fn the_flush_that_ends_ovs_ctl_restart_with_a_controller_is_repaired() {
    let lab = Lab::new();
    lab.vsctl(SET_CONTROLLER);
    let _daemon = lab.run("main.flows");
    // Its loss shows that the flush took place.
    lab.add_flows(&[FOREIGN]);
    restart_as_ovs_ctl_does(&lab);
    lab.wait_for_flows(&BASE);
}

/// Checks that `flush` empties the bridge, with no restart, and that our flows return.
fn flush_is_repaired(lab: &Lab, flush: impl FnOnce() -> String) {
    let mut daemon = lab.run("main.flows");
    lab.add_flows(&[FOREIGN]);
    flush();
    daemon.wait_for_log("repaired");
    lab.wait_for_flows(&BASE);
}

#[test]
fn the_flush_by_set_controller_is_repaired() {
    let lab = Lab::new();
    flush_is_repaired(&lab, || lab.vsctl(SET_CONTROLLER));
}

#[test]
fn the_flush_by_del_controller_is_repaired() {
    let lab = Lab::new();
    lab.vsctl(SET_CONTROLLER);
    flush_is_repaired(&lab, || lab.vsctl("del-controller br0"));
}

#[test]
fn the_flush_by_set_fail_mode_is_repaired() {
    let lab = Lab::new();
    flush_is_repaired(&lab, || lab.vsctl("set-fail-mode br0 standalone"));
}

#[test]
fn del_flows_is_repaired() {
    let lab = Lab::new();
    flush_is_repaired(&lab, || lab.ofctl("del-flows br0"));
}

#[test]
fn changed_actions_are_repaired() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.ofctl("mod-flows br0 in_port=1,actions=drop");
    lab.wait_for_flows(&BASE);
}

#[test]
fn the_audit_alone_finds_lost_changed_and_stray_flows() {
    let lab = Lab::new();
    let witness = lab.witness();
    let _daemon = lab.run("main.flows --exclusive --no-monitor --audit-interval 1");
    lab.ofctl("del-flows br0");
    lab.wait_for_flows(&BASE);
    // This leaves the number of flows as it was.
    lab.add_flows(&[DIVERTED]);
    lab.wait_for_flows(&BASE);
    lab.add_flows(&[FOREIGN]);
    lab.wait_for_flows(&BASE);
    assert!(!witness.log().contains("FLOW_MONITOR"));
}

#[test]
fn a_standalone_bridge_gets_a_warning_and_a_desired_drop_replaces_its_normal_flow() {
    let lab = Lab::new();
    lab.vsctl("del-fail-mode br0");
    lab.assert_flows(&["priority=0 actions=NORMAL"]);
    let daemon = lab.run("main.flows");
    lab.assert_flows(&BASE);
    daemon.wait_for_mention("standalone");
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_secure_bridge_gets_no_warning() {
    let lab = Lab::new();
    let applied = lab.flow_sync("apply br0 main.flows");
    assert_eq!(applied.exits(0).stderr, "");
    lab.assert_flows(&BASE);
}

#[test]
fn observe_reports_what_is_missing_and_writes_nothing() {
    let lab = Lab::new();
    lab.add_flows(&[FORWARD, FOREIGN]);
    lab.write("main.flows", &[FORWARD, CANARY]);
    let witness = lab.witness();
    let daemon = lab.spawn("run br0 main.flows --exclusive --observe");
    daemon.wait_for_mention("would");
    daemon.signal(Signal::TERM);
    daemon.finish().exits(0);
    witness.assert_no_flow_mod();
    lab.assert_flows(&[FORWARD, FOREIGN]);
}

#[test]
fn stopping_flow_sync_leaves_the_switch_as_it_is() {
    let lab = Lab::new();
    for signal in [Signal::TERM, Signal::INT] {
        let daemon = lab.run("main.flows --exclusive");
        daemon.signal(signal);
        assert_eq!(daemon.finish().exits(0).stdout, "");
        lab.assert_flows(&BASE);
    }
}

/// One of the statistics of the flow `FORWARD`.
fn statistic(lab: &Lab, name: &str) -> f64 {
    let dump = lab.ofctl("dump-flows br0 in_port=1");
    let (_, rest) = dump.split_once(&format!("{name}=")).unwrap();
    rest.split([',', 's']).next().unwrap().parse().unwrap()
}

#[test]
fn unchanged_flows_keep_counters_and_duration_through_a_restart_and_a_sighup() {
    let lab = Lab::new();
    let first = lab.run("main.flows --exclusive");
    let installed_by = Instant::now();
    lab.receive_packet("vm1");
    wait_until("the packet", || statistic(&lab, "n_packets") == 1.0).unwrap();

    let witness = lab.witness();
    drop(first);
    let mut second = lab.run("main.flows --exclusive");
    second.signal(Signal::HUP);
    second.wait_for_log("reloaded");
    witness.assert_no_flow_mod();

    lab.write("main.flows", &base_and(&[EXTRA]));
    second.signal(Signal::HUP);
    lab.wait_for_flows(&base_and(&[EXTRA]));
    assert_eq!(witness.flow_mods().len(), 1);

    let switch_rounding = Duration::from_millis(2);
    let least_age = installed_by.elapsed() - switch_rounding;
    assert!(statistic(&lab, "duration") >= least_age.as_secs_f64());
    assert_eq!(statistic(&lab, "n_packets"), 1.0);
}
