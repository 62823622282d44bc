//! Flows follow named ports, and are held back while a port is unusable.

use ovs_sandbox::Daemon;
use testkit::command::{DROP, Lab};

const NAMED: [&str; 2] = [
    "priority=1,in_port=vm1 actions=output:vm2",
    "priority=2,in_port=vm2 actions=output:vm1,output:vm3",
];
const NUMBERED: [&str; 2] = [
    "priority=1,in_port=1 actions=output:2",
    "priority=2,in_port=2 actions=output:1,output:3",
];
const SWAPPED: [&str; 2] = [
    "priority=1,in_port=2 actions=output:1",
    "priority=2,in_port=1 actions=output:2,output:3",
];

fn lab_with(flows: &[&str]) -> Lab {
    let lab = Lab::new();
    lab.write("main.flows", flows);
    lab
}

const SWAP: &str = "set interface vm1 ofport_request=2 -- set interface vm2 ofport_request=1";

#[test]
fn flows_follow_two_ports_that_swap_numbers() {
    let lab = lab_with(&NAMED);
    let _daemon = lab.run("main.flows");
    lab.assert_flows(&NUMBERED);
    lab.vsctl(SWAP);
    lab.wait_for_flows(&SWAPPED);
}

#[test]
fn flows_follow_ports_that_swapped_numbers_while_the_switch_was_down() {
    let lab = lab_with(&NAMED);
    let _daemon = lab.run("main.flows");
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.vsctl(&format!("--no-wait {SWAP}"));
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_flows(&SWAPPED);
}

#[test]
fn the_switch_overrules_the_numbers_last_read_from_a_database_that_is_out_of_reach() {
    let lab = lab_with(&NAMED);
    let link = lab.path("db.link");
    std::os::unix::fs::symlink(lab.ovs.db_socket(), &link).unwrap();
    let mut daemon = lab.run("main.flows --db unix:db.link");
    std::fs::remove_file(&link).unwrap();
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.restart(Daemon::Database).unwrap();
    daemon.wait_for_log("waiting for the database");
    lab.vsctl(&format!("--no-wait {SWAP}"));
    lab.ovs.launch(Daemon::Switch).unwrap();
    daemon.wait_for_log("repaired");
    lab.assert_flows(&SWAPPED);
}

#[test]
fn flows_follow_ports_that_swapped_numbers_while_flow_sync_was_stopped() {
    let lab = lab_with(&NAMED);
    drop(lab.run("main.flows --cookie 0x5"));
    lab.vsctl(SWAP);
    let _daemon = lab.run("main.flows --cookie 0x5");
    lab.assert_flows(&SWAPPED.map(|flow| format!("cookie=0x5, {flow}")));
}

#[test]
fn a_recreated_patch_port_changes_matches_and_outputs_in_one_bundle() {
    let lab = lab_with(&[
        "priority=1,in_port=patch-int actions=output:vm1",
        "priority=1,in_port=vm1 actions=output:patch-int",
    ]);
    lab.ovs.add_bridge("br-int").unwrap();
    let add_patch = |bridge: &str, name: &str, peer: &str, number: u16| {
        lab.vsctl(&format!(
            "add-port {bridge} {name} -- \
             set interface {name} type=patch options:peer={peer} ofport_request={number}"
        ))
    };
    add_patch("br-int", "patch-tun", "patch-int", 1);
    add_patch("br0", "patch-int", "patch-tun", 10);
    let _daemon = lab.run("main.flows");

    let witness = lab.witness();
    lab.vsctl("del-port patch-int");
    add_patch("br0", "patch-int", "patch-tun", 20);
    lab.wait_for_flows(&[
        "priority=1,in_port=20 actions=output:1",
        "priority=1,in_port=1 actions=output:20",
    ]);
    let bundles = witness.bundles();
    let first_with = |needle| bundles.iter().position(|b| b.concat().contains(needle));
    assert!(first_with("in_port=20").is_some(), "{bundles:#?}");
    assert_eq!(first_with("in_port=20"), first_with("output:20"));
}

#[test]
fn a_failed_tunnel_is_held_with_its_error_and_the_rest_is_installed() {
    let lab = lab_with(&[
        "priority=1,in_port=good actions=output:vm1",
        "priority=1,in_port=twin actions=output:vm1",
        "priority=1,in_port=vm1 actions=output:good,output:twin",
    ]);
    for (name, number) in [("good", 10), ("twin", 11)] {
        lab.vsctl(&format!(
            "add-port br0 {name} -- set interface {name} \
             type=vxlan options:remote_ip=192.0.2.1 ofport_request={number}"
        ));
    }
    assert_eq!(lab.vsctl("get interface twin ofport"), "-1\n");
    let error = lab.vsctl("get interface twin error");

    lab.flow_sync("apply br0 main.flows")
        .exits(1)
        .says(error.trim().trim_matches('"'));
    lab.assert_flows(&[
        "priority=1,in_port=10 actions=output:1",
        "priority=1,in_port=1 actions=output:10",
    ]);
}

const USES_LATE: [&str; 3] = [
    DROP,
    "priority=1,in_port=late actions=output:vm1",
    "priority=1,in_port=vm1 actions=output:vm2,output:late,output:vm3",
];
const WITHOUT_LATE: [&str; 2] = [DROP, "priority=1,in_port=1 actions=output:2,output:3"];

#[test]
fn an_absent_port_holds_its_match_and_is_left_out_of_a_flood() {
    let lab = lab_with(&USES_LATE);
    lab.flow_sync("apply br0 main.flows")
        .exits(1)
        .says("late")
        .says("main.flows:2")
        .says("main.flows:3");
    lab.assert_flows(&WITHOUT_LATE);

    let witness = lab.witness();
    let again = lab.flow_sync("apply br0 main.flows --json");
    assert_eq!(again.exits(1).json()["held"], 2);
    witness.assert_no_flow_mod();
    lab.flow_sync("diff br0 main.flows").exits(1);
}

#[test]
fn held_flows_mend_when_the_port_appears_and_go_again_with_it() {
    let lab = lab_with(&USES_LATE);
    let _daemon = lab.spawn("run br0 main.flows");
    lab.wait_for_flows(&WITHOUT_LATE);
    lab.add_port("late", 9);
    lab.wait_for_flows(&[
        DROP,
        "priority=1,in_port=9 actions=output:1",
        "priority=1,in_port=1 actions=output:2,output:9,output:3",
    ]);
    // Left in place, they would serve whichever port next gets the number.
    lab.vsctl("del-port late");
    lab.wait_for_flows(&WITHOUT_LATE);
}

#[test]
fn a_port_of_another_bridge_is_absent() {
    let lab = lab_with(&USES_LATE);
    lab.ovs.add_bridge("br1").unwrap();
    lab.ovs.add_port("br1", "late", 9).unwrap();
    lab.flow_sync("apply br0 main.flows").exits(1);
    lab.assert_flows(&WITHOUT_LATE);
}
