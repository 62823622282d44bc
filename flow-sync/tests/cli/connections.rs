//! Ways to reach a bridge, and what is said when there is none.

use ovs_sandbox::{Daemon, wait_until};

use crate::support::{BASE, FORWARD, Lab};

const NAMED_FORWARD: &str = "priority=10,in_port=vm1 actions=output:vm2";

/// The port that the kernel gave to a daemon's listener on `ptcp:0`.
fn listening_port(lab: &Lab, daemon: Daemon) -> u16 {
    let mut port = None;
    wait_until("a TCP listener", || {
        let log = lab.ovs.log(daemon).unwrap();
        let rest = log.split_once("listening on port ");
        port = rest.and_then(|(_, rest)| rest.split_once('\n')?.0.parse().ok());
        port.is_some()
    })
    .unwrap();
    port.unwrap()
}

#[test]
fn both_the_bridge_and_the_database_can_be_reached_over_tcp() {
    let lab = Lab::new();
    let listener = "ptcp:0:127.0.0.1";
    lab.vsctl(&format!("set-controller br0 {listener}"));
    let add_remote = ["-t", "ovsdb-server", "ovsdb-server/add-remote", listener];
    lab.ovs.appctl(add_remote).unwrap();
    let [bridge, db] = [Daemon::Switch, Daemon::Database].map(|d| listening_port(&lab, d));
    // With two bridges in the database, only the datapath id tells whose ports to use.
    lab.ovs.add_bridge("another").unwrap();

    lab.write("main.flows", &[NAMED_FORWARD]);
    let run = format!("run tcp:127.0.0.1:{bridge} main.flows --db tcp:127.0.0.1:{db}");
    let _daemon = lab.spawn_command(lab.command(&run).env("OVS_RUNDIR", lab.path("")));
    lab.wait_for_flows(&[FORWARD]);
    lab.ofctl("del-flows br0");
    lab.wait_for_flows(&[FORWARD]);
}

#[test]
fn a_unix_socket_finds_the_database_in_its_own_folder() {
    let lab = Lab::new();
    lab.write("main.flows", &[NAMED_FORWARD]);
    let mut command = lab.command("apply");
    command
        .arg(format!("unix:{}", lab.ovs.mgmt_socket("br0").display()))
        .arg("main.flows")
        .env("OVS_RUNDIR", lab.path(""));
    lab.spawn_command(&mut command).finish().exits(0);
    lab.assert_flows(&[FORWARD]);
}

#[test]
fn a_bridge_that_speaks_only_openflow_1_0_gets_the_fix_and_is_not_reconfigured() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow10");
    lab.flow_sync("apply br0 main.flows")
        .fails_with("OpenFlow13")
        .fails_with("protocols");
    assert_eq!(lab.vsctl("get bridge br0 protocols"), "[OpenFlow10]\n");
}

#[test]
fn run_waits_for_a_bridge_to_allow_openflow_1_3() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow10");
    let daemon = lab.spawn("run br0 main.flows");
    daemon.wait_for_mention("OpenFlow13");
    lab.vsctl("add bridge br0 protocols OpenFlow13");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_bridge_that_does_not_exist_is_an_error_that_names_it() {
    let lab = Lab::new();
    for args in [
        "diff br-typo main.flows",
        "apply br-typo main.flows",
        "dump br-typo",
    ] {
        lab.flow_sync(args).fails_with("br-typo");
    }
}

#[test]
fn a_dead_switch_is_an_error_that_names_its_socket() {
    let lab = Lab::new();
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.flow_sync("apply br0 main.flows").fails_with("br0.mgmt");
}

#[test]
fn a_stalled_switch_is_given_up_on_at_the_timeout() {
    let lab = Lab::new();
    lab.ovs.stall(Daemon::Switch).unwrap();
    lab.flow_sync("apply br0 main.flows --timeout 1")
        .fails_with("br0");
    lab.ovs.resume(Daemon::Switch).unwrap();
    lab.assert_flows(&[""; 0]);
}

#[test]
fn a_malformed_connection_string_is_an_error() {
    let lab = Lab::new();
    lab.flow_sync("apply tcp:127.0.0.1:99999 main.flows")
        .fails_with("99999");
    lab.flow_sync("apply br0 main.flows --db pigeon:loft")
        .fails_with("pigeon");
}
