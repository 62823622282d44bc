//! Ways to reach a bridge, and what is said when there is none.

use ovs_sandbox::Daemon;
use testkit::command::remote::{LONG_NAMES, NAMED_FORWARD, datapath_id, listening_port};
use testkit::command::{BASE, FORWARD, Lab};

#[test]
fn both_the_bridge_and_the_database_can_be_reached_over_tcp() {
    reach_both_at("127.0.0.1");
}

#[test]
fn both_can_be_reached_over_ipv6() {
    reach_both_at("[::1]");
}

fn reach_both_at(ip: &str) {
    let lab = Lab::new();
    let listener = &format!("ptcp:0:{ip}");
    lab.vsctl(&format!("set-controller br0 {listener}"));
    let add_remote = ["-t", "ovsdb-server", "ovsdb-server/add-remote", listener];
    lab.ovs.appctl(add_remote).unwrap();
    let [bridge, db] =
        [Daemon::Switch, Daemon::Database].map(|d| listening_port(|| lab.ovs.log(d).unwrap()));
    // With two bridges in the database, only the datapath id tells whose ports to use.
    lab.ovs.add_bridge("another").unwrap();

    lab.write("main.flows", &[NAMED_FORWARD]);
    let run = format!("run tcp:{ip}:{bridge} main.flows --db tcp:{ip}:{db}");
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

#[test]
fn a_switch_with_another_datapath_id_is_left_alone() {
    let lab = Lab::new();
    let id = datapath_id(&lab, "br0");
    lab.flow_sync("apply br0 main.flows --datapath-id 0xbad")
        .fails_with(&format!("datapath id {id}, not 0000000000000bad"));
    lab.flow_sync("apply br0 main.flows --datapath-id 10000000000000000")
        .fails_with("16 hex digits");
    lab.assert_flows(&[""; 0]);
    lab.flow_sync(&format!("apply br0 main.flows --datapath-id {id}"))
        .exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn an_ambiguous_port_name_fails_diff_and_apply_before_any_change() {
    let lab = Lab::new();
    lab.add_port(LONG_NAMES[0], 11);
    lab.add_port(LONG_NAMES[1], 12);
    let full = LONG_NAMES[1];
    for (line, name, flags) in [
        ("in_port=NAME,actions=drop", full, "--no-db"),
        ("actions=output:1,output:NAME", full, "--no-db"),
        ("group_id=1,type=all,bucket=output:NAME", full, "--no-db"),
        ("in_port=NAME,actions=drop", &full[..15], ""),
    ] {
        lab.write("main.flows", &[NAMED_FORWARD, &line.replace("NAME", name)]);
        for verb in ["diff", "apply"] {
            lab.flow_sync(&format!("{verb} br0 main.flows {flags}"))
                .fails_with(&format!("port {name:?} is ambiguous"));
        }
        lab.assert_flows(&[""; 0]);
    }
}

#[test]
fn run_holds_a_flow_until_its_port_name_is_no_longer_ambiguous() {
    let lab = Lab::new();
    lab.add_port(LONG_NAMES[0], 11);
    lab.add_port(LONG_NAMES[1], 12);
    let flow = format!("in_port={},actions=drop", LONG_NAMES[1]);
    lab.write("main.flows", &[NAMED_FORWARD, &flow]);
    let daemon = lab.run("main.flows --no-db");
    daemon.wait_for_mention("is ambiguous");
    lab.assert_flows(&[FORWARD]);
    lab.vsctl(&format!("del-port {}", LONG_NAMES[0]));
    lab.wait_for_flows(&[FORWARD, "in_port=12 actions=drop"]);
}
