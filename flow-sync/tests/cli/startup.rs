//! `run` waits for whatever is late, and incomplete input deletes nothing.

use std::process::Stdio;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::{BASE, EXTRA, Lab, base_and, text};

#[test]
fn run_waits_for_a_bridge_that_does_not_exist_yet() {
    let lab = Lab::without_bridge();
    let mut daemon = lab.spawn("run br0 main.flows");
    daemon.wait_for_log("waiting");
    lab.add_bridge();
    daemon.wait_for_log("in sync");
    lab.assert_flows(&BASE);
}

#[test]
fn run_waits_for_an_open_vswitch_that_is_not_running_yet() {
    let lab = Lab::new();
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.stop(Daemon::Database).unwrap();
    let mut daemon = lab.spawn("run br0 main.flows");
    daemon.wait_for_log("waiting");
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Switch).unwrap();
    daemon.wait_for_log("in sync");
    lab.assert_flows(&BASE);
}

#[test]
fn a_late_database_does_not_shrink_a_flood_list() {
    let lab = Lab::new();
    let flood = ["actions=output:vm1,output:vm2,output:vm3"];
    lab.write("main.flows", &flood);
    lab.add_flows(&flood);
    let witness = lab.witness();

    lab.ovs.stall(Daemon::Database).unwrap();
    let mut daemon = lab.spawn("run br0 main.flows --exclusive");
    wait_until("a connection", || witness.log().contains("OFPT_HELLO")).unwrap();
    // A later command waits for the database too, until it gives up.
    lab.flow_sync("apply br0 main.flows --exclusive --timeout 1")
        .exits(2);
    lab.ovs.resume(Daemon::Database).unwrap();
    daemon.wait_for_log("in sync");
    witness.assert_no_flow_mod();
}

#[test]
fn input_that_arrives_in_parts_is_not_acted_on_until_it_ends() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let witness = lab.witness();
    let mut command = lab.command("apply br0 - --exclusive");
    let mut apply = lab.spawn_command(command.stdin(Stdio::piped()));
    apply.feed(&text(&BASE[..1]));
    // Meanwhile, a later command runs from start to end.
    lab.flow_sync("diff br0 main.flows").exits(0);
    apply.feed(&text(&BASE[1..]));
    apply.finish().exits(0);
    witness.assert_no_flow_mod();
}

#[test]
fn run_with_one_file_missing_or_broken_deletes_nothing() {
    let lab = Lab::new();
    let installed = base_and(&[EXTRA]);
    lab.add_flows(&installed);
    let run = "run br0 main.flows late.flows --exclusive";
    lab.flow_sync(run).fails_with("late.flows");
    lab.write("late.flows", &["priority=10,in_po"]);
    lab.flow_sync(run).fails_with("late.flows:1");
    lab.assert_flows(&installed);
}

#[test]
fn run_with_a_file_that_is_still_empty_deletes_nothing() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.write("main.flows", &[""; 0]);
    let daemon = lab.spawn("run br0 main.flows --exclusive");
    daemon.wait_for_mention("--allow-empty");
    lab.assert_flows(&BASE);
}
