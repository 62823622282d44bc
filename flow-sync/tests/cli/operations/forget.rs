//! `forget`

use testkit::command::{BASE, CANARY, DROP, EXTRA, Lab, base_and};

use super::{checked_status, guard, status_when};

#[test]
fn the_flows_of_a_port_that_is_gone_for_good_stop_counting_and_never_return() {
    let (lab, flood) = (Lab::new(), "arp actions=output:1,output:2");
    lab.add_flows(&[flood]);
    let daemon = guard(&lab, "");
    lab.wait_for_save();
    lab.crash_and("del-port vm1");
    status_when(&lab, |status| status["held"] == 2);
    lab.flow_sync("status br0")
        .exits(1)
        .says("flow-sync forget");
    assert_eq!(
        lab.flow_sync("forget br0 --held --json").exits(0).json()["forgotten"],
        2
    );
    assert!(!lab.saved().contains("vm1"));
    assert_eq!(checked_status(&lab)["state"], "in_sync");

    lab.wait_for_save();
    drop(daemon);
    lab.add_port("vm1", 1);
    let _daemon = lab.guard("");
    lab.crash();
    lab.wait_for_flows(&[DROP, CANARY, "arp actions=output:2"]);
}

#[test]
fn unconfirmed_flows_stay_on_the_switch_and_are_not_restored_again() {
    let lab = Lab::new();
    let _daemon = guard(&lab, "");
    lab.assert_survives_a_crash();
    lab.add_flows(&[DROP, EXTRA]);
    lab.wait_for_save();
    lab.flow_sync("forget br0 --unconfirmed")
        .exits(0)
        .says("forgot 2 flows");
    // This has the guard dump the bridge.
    lab.flow_sync("forget br0 --held")
        .exits(0)
        .says("forgot 0 flows");
    lab.settle();
    lab.assert_flows(&base_and(&[EXTRA]));
    lab.crash();
    lab.wait_for_flows(&[DROP, EXTRA]);
}

#[test]
fn all_can_be_forgotten_while_the_switch_is_away() {
    let lab = Lab::new();
    let mut daemon = guard(&lab, "");
    lab.wait_for_save();
    lab.ovs.kill(ovs_sandbox::Daemon::Switch).unwrap();
    daemon.wait_for_log("lost the switch");
    lab.flow_sync("forget br0 --all")
        .exits(0)
        .says(&format!("forgot {} flows", BASE.len()));
    assert_eq!(lab.saved(), "");
    lab.ovs.launch(ovs_sandbox::Daemon::Switch).unwrap();
    lab.add_flows(&[EXTRA]);
    lab.settle();
    lab.assert_flows(&[EXTRA]);
}

#[test]
fn it_needs_one_choice_and_a_guard() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.flow_sync("forget br0").fails_with("--held");
    lab.flow_sync("forget br0 --held --all")
        .fails_with("cannot be used with");
    lab.flow_sync("forget br0 --all")
        .fails_with("no `flow-sync guard` is running");
}
