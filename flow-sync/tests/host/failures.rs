//! No failure leaves a host held.

use ovs_sandbox::Daemon;
use rustix::process::Signal;
use testkit::command::BASE;

use super::*;

const DROP_IN: &str =
    include_str!("../../../packaging/systemd/ovs-vswitchd.service.d/flow-sync-hitless.conf");

#[test]
fn a_dead_or_stalled_daemon_costs_the_deadline_and_no_more() {
    for signal in [Signal::KILL, Signal::STOP] {
        let lab = two_bridges();
        let host = host(&lab, "");
        crash_and_hold(&lab, "");
        host.signal(signal);
        let outcome = lab.flow_sync("hitless end --timeout 200ms --json");
        assert_eq!(
            outcome.exits(1).json()["unrestored"],
            serde_json::json!(["br0", "br1"])
        );
        assert_released(&lab);
        lab.flow_sync("hitless begin").exits(0).says("not holding");
        assert_released(&lab);
    }
}

#[test]
fn a_daemon_that_comes_back_in_time_is_waited_for() {
    let lab = two_bridges();
    let first = host(&lab, "");
    lab.wait_for_save();
    lab.ovs.kill(Daemon::Switch).unwrap();
    wait_until("the hold", || {
        lab.flow_sync("hitless begin --json").json()["held"] == true
    })
    .unwrap();
    drop(first);
    lab.ovs.launch(Daemon::Switch).unwrap();
    let end = lab.spawn("hitless end --timeout 1h");
    let _second = lab.spawn(HOST);
    end.finish().exits(0);
    lab.assert_flows(&BASE);
    assert_released(&lab);
}

#[test]
fn the_daemon_ends_a_hold_whose_hook_never_comes() {
    let lab = two_bridges();
    let host = host(&lab, "");
    crash_and_hold(&lab, "");
    host.wait_for_mention("no hook has ended");
    wait_until("the mark to go", || !has_mark(&lab)).unwrap();
    assert_released(&lab);
    lab.assert_flows(&BASE);
}

#[test]
fn a_failed_start_is_cancelled_with_no_switch() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    crash_and_hold(&lab, "");
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.flow_sync("hitless cancel").exits(0);
    lab.ovs.launch(Daemon::Switch).unwrap();
    assert_released(&lab);
}

#[test]
fn after_a_reboot_in_mid_hold_the_first_hook_clears_the_flag() {
    let lab = two_bridges();
    let host = host(&lab, "");
    crash_and_hold(&lab, "");
    drop(host);
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.restart(Daemon::Database).unwrap();
    assert!(has_flag(&lab));
    lab.flow_sync("hitless begin").exits(0).says("not holding");
    lab.ovs.launch(Daemon::Switch).unwrap();
    assert_released(&lab);
}

#[test]
fn the_drop_in_clears_our_flag_and_no_other_when_the_binary_is_absent() {
    let lab = two_bridges();
    let run_hooks = |key: &str| {
        let hooks = DROP_IN
            .replace("\\\n", " ")
            .replace("/usr/bin/flow-sync", "/absent");
        for line in hooks.lines().filter_map(|it| it.strip_prefix(key)) {
            // With the dash, systemd goes on after a hook that fails.
            let command = line.strip_prefix("=-").unwrap();
            lab.ovs
                .command("sh")
                .args(["-c", command])
                .output()
                .unwrap();
        }
    };
    for key in ["ExecStartPost", "ExecStopPost"] {
        let host = host(&lab, "");
        crash_and_hold(&lab, "");
        drop(host);
        run_hooks(key);
        assert_released(&lab);
    }
    lab.vsctl("set open_vswitch . other_config:flow-restore-wait=true");
    ["ExecStartPre", "ExecStartPost", "ExecStopPost"]
        .into_iter()
        .for_each(run_hooks);
    assert!(has_flag(&lab));
}
