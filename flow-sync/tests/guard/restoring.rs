//! What a restore leaves to the owner, leaves out, and reports.

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::guard::{guarded, many_flows, stop};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FORWARD, Lab};

#[test]
fn what_the_owner_writes_before_the_restore_stands() {
    let (lab, guard) = guarded("");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1");
    lab.ofctl("add-meter br0 meter=1,pktps,band=type=drop,rate=10");
    lab.wait_for_save();
    guard.signal(Signal::STOP);
    lab.crash();
    let expiring = "table=9, hard_timeout=600, priority=1 actions=output:1";
    lab.add_flows(&[DIVERTED, EXTRA, expiring]);
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:2");
    lab.ofctl("add-meter br0 meter=1,pktps,band=type=drop,rate=77");
    guard.signal(Signal::CONT);
    lab.wait_for_flows(&[DROP, DIVERTED, EXTRA, expiring]);
    assert!(lab.ofctl("dump-groups br0").contains("output:2"));
    assert!(lab.ofctl("dump-meters br0").contains("rate=77"));
}

#[test]
fn what_the_owner_writes_during_a_large_restore_stands() {
    let lab = Lab::new();
    let mut expected = many_flows(6000, 1);
    lab.replace_flows(&expected);
    let mut guard = lab.guard("");
    lab.wait_for_save();
    lab.crash();
    // The owner keeps writing from before the restore until after it.
    let rewritten = many_flows(6000, 2);
    for (old, new) in expected.chunks_mut(10).zip(rewritten.chunks(10)) {
        let is_over = guard.log().contains("repaired");
        lab.add_flows(new);
        old.clone_from_slice(new);
        if is_over {
            break;
        }
    }
    guard.wait_for_log("repaired");
    lab.settle();
    let flows = lab.flows();
    expected.retain(|flow| flows.binary_search(flow).is_err());
    assert_eq!(expected, [""; 0], "these were overwritten");
    lab.assert_survives_a_crash();
}

#[test]
fn the_owner_can_delete_a_restored_flow_by_its_cookie() {
    let (lab, mut guard) = guarded("");
    lab.add_flows(&[format!("cookie=0xabc,{EXTRA}")]);
    lab.wait_for_save();
    lab.crash();
    guard.wait_for_log("repaired");
    lab.ofctl("del-flows br0 cookie=0xabc/-1");
    lab.assert_survives_a_crash();
    lab.assert_flows(&BASE);
}

const TABLE_23: &str = "table=23, priority=0 actions=drop";

/// What a crash leaves of a bridge with `DROP` and `TABLE_23`.
fn restored_on(bridge: &str, args: &str) -> Vec<String> {
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge(bridge).unwrap();
    for flow in [DROP, TABLE_23] {
        lab.ovs.ofctl(["add-flow", bridge, flow]).unwrap();
    }
    let mut guard = lab.spawn(&format!("guard {bridge} --state-dir state {args}"));
    guard.wait_for_log("guarding");
    lab.crash();
    guard.wait_for_log("repaired");
    lab.ovs.dump_flows(bridge).unwrap()
}

#[test]
fn neutrons_canary_is_restored_only_on_request() {
    assert_eq!(restored_on("br-int", ""), [DROP]);
    assert_eq!(restored_on("br-int", "--skip-table 9"), [DROP]);
    assert_eq!(restored_on("br-int", "--restore-canary"), [DROP, TABLE_23]);
}

#[test]
fn table_23_of_another_bridge_is_restored() {
    assert_eq!(restored_on("br-tun", ""), [DROP, TABLE_23]);
}

#[test]
fn the_canary_is_known_on_a_bridge_that_is_named_by_its_socket() {
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge("br-int").unwrap();
    for flow in [DROP, TABLE_23] {
        lab.ovs.ofctl(["add-flow", "br-int", flow]).unwrap();
    }
    let socket = lab.ovs.mgmt_socket("br-int");
    let mut guard = lab.spawn(&format!(
        "guard unix:{} --state-dir state",
        socket.display()
    ));
    guard.wait_for_log("guarding");
    lab.crash();
    guard.wait_for_log("repaired");
    assert_eq!(lab.ovs.dump_flows("br-int").unwrap(), [DROP]);
}

#[test]
fn skipped_tables_are_not_restored_even_from_a_snapshot_that_has_them() {
    let (lab, guard) = guarded("");
    lab.add_flows(&[TABLE_23]);
    lab.wait_for_save();
    stop(guard);
    lab.crash();
    let _guard = lab.guard("--skip-table 9 --skip-table 23");
    lab.wait_for_flows(&[DROP, FORWARD]);
}

fn unconfirmed(lab: &Lab) -> usize {
    let saved = lab.saved();
    let lines = saved.lines();
    lines.filter(|line| line.ends_with("# unconfirmed")).count()
}

#[test]
fn restored_flows_are_unconfirmed_until_the_owner_rewrites_them() {
    let (lab, mut guard) = guarded("");
    assert_eq!(unconfirmed(&lab), 0);
    lab.crash();
    guard.wait_for_log("repaired");
    guard.wait_for_log("unconfirmed");
    wait_until("three unconfirmed flows", || unconfirmed(&lab) == 3).unwrap();
    lab.add_flows(&[DROP, DIVERTED]);
    wait_until("one unconfirmed flow", || unconfirmed(&lab) == 1).unwrap();

    stop(guard);
    let _guard = lab.guard("");
    lab.settle();
    assert_eq!(unconfirmed(&lab), 1);
    lab.assert_flows(&[DROP, DIVERTED, CANARY]);
}

#[test]
fn only_unconfirmed_flows_expire_and_they_stay_away() {
    let (lab, mut guard) = guarded("--expire-unconfirmed 3s");
    lab.crash();
    guard.wait_for_log("repaired");
    lab.add_flows(&[DROP, DIVERTED, EXTRA]);
    lab.wait_for_flows(&[DROP, DIVERTED, EXTRA]);
    lab.assert_survives_a_crash();
}

#[test]
fn the_expiry_of_every_flow_is_not_taken_for_a_loss() {
    let (lab, mut guard) = guarded("--expire-unconfirmed 500ms");
    lab.crash();
    guard.wait_for_log("repaired");
    lab.wait_for_flows(&[""; 0]);
    lab.add_flows(&[EXTRA]);
    lab.wait_for_saved("in_port=vm2");
    assert!(!lab.saved().contains("table=9"));
    lab.assert_flows(&[EXTRA]);
}

#[test]
fn a_flow_that_is_rewritten_while_the_guard_is_down_does_not_expire() {
    let (lab, mut guard) = guarded("");
    lab.crash();
    guard.wait_for_log("repaired");
    guard.wait_for_log("unconfirmed");
    stop(guard);
    lab.add_flows(&[DROP, DIVERTED]);
    let _guard = lab.guard("--expire-unconfirmed 500ms");
    lab.wait_for_flows(&[DROP, DIVERTED]);
}

#[test]
fn observe_reports_a_loss_and_writes_nothing() {
    let (lab, guard) = guarded("--observe --expire-unconfirmed 500ms");
    guard.signal(Signal::STOP);
    lab.crash();
    let witness = lab.witness();
    guard.signal(Signal::CONT);
    guard.wait_for_mention("would");
    stop(guard);
    witness.assert_no_flow_mod();
    lab.assert_flows(&[""; 0]);

    let _guard = lab.guard("");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_bridge_without_1_3_gets_a_clear_error_and_its_flows_once_it_has_it() {
    let (lab, guard) = guarded("");
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.vsctl("--no-wait set bridge br0 protocols=OpenFlow10");
    lab.ovs.launch(Daemon::Switch).unwrap();
    guard.wait_for_mention("OpenFlow13");
    lab.vsctl("set bridge br0 protocols=OpenFlow10,OpenFlow13");
    lab.wait_for_flows(&BASE);
}

#[test]
fn the_warning_of_unconfirmed_flows_names_a_port_that_has_gone() {
    let lab = Lab::new();
    lab.replace_flows(&["actions=output:1,output:2"]);
    let mut guard = lab.guard("");
    lab.crash_and("del-port vm2");
    guard.wait_for_log("unconfirmed");
    assert!(
        guard
            .log()
            .contains("such as: actions=output:vm1,output:vm2"),
        "{}",
        guard.log()
    );
}
