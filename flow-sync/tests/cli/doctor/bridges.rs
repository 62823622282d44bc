//! The settings of the host and of its bridges, and what cannot be read.

use std::fs;
use std::os::unix::net::UnixListener;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::{METERED, SET_CONTROLLER, add_group_and_meter};
use testkit::command::{BASE, Lab};

use super::{doctor, expect, findings, kinds, wait_for};

#[test]
fn it_prints_each_finding_with_its_fix_and_changes_nothing() {
    let lab = Lab::new();
    assert_eq!(
        lab.flow_sync("doctor").exits(0).stdout,
        "no findings in 1 bridge\n"
    );
    add_group_and_meter(&lab);
    lab.add_flows(&[METERED, "in_port=9,actions=drop"]);
    lab.ovs.add_bridge("br1").unwrap();

    let (switch, database) = (lab.witness(), lab.database_witness());
    lab.flow_sync("doctor")
        .exits(1)
        .says("br0: dead_port: no port has the number 9")
        .says("\n    fix: ovs-ofctl -O OpenFlow15 del-flows br0 in_port=9\n")
        .says("2 findings in 2 bridges");
    switch.assert_no_flow_mod();
    for change in [
        "GROUP_MOD",
        "METER_MOD",
        "PORT_MOD",
        "TABLE_MOD",
        "BUNDLE_CONTROL",
    ] {
        assert!(!switch.log().contains(change), "{change}");
    }
    assert_eq!(database.transactions(), 0);
    lab.flow_sync("doctor br1")
        .exits(0)
        .says("no findings in 1 bridge");
}

#[test]
fn a_missing_bridge_or_database_is_an_error_and_a_missing_switch_is_one_finding() {
    let lab = Lab::new();
    lab.ovs.add_bridge("br1").unwrap();
    lab.flow_sync("doctor br9")
        .fails_with(r#"there is no bridge "br9"; give one of "br0", "br1""#);
    lab.flow_sync("doctor --db unix:nowhere.sock")
        .fails_with("cannot read the switch's database");

    lab.ovs.kill(Daemon::Switch).unwrap();
    let [down] = expect(&lab, ["switch_down"]);
    assert_eq!(down.says("2 bridges were not checked").bridge, None);
    lab.ovs.kill(Daemon::Database).unwrap();
    let outcome = lab.flow_sync("doctor --json");
    assert!(outcome.fails_with("is ovsdb-server running?").json()["error"].is_string());
}

#[test]
fn a_stalled_switch_is_one_finding_and_hides_nothing_in_the_database() {
    let lab = Lab::new();
    lab.ovs.add_bridge("br1").unwrap();
    lab.vsctl("set Open_vSwitch . other_config:flow-restore-wait=true");
    lab.ovs.stall(Daemon::Switch).unwrap();
    // A loaded machine may keep even the database from answering in so short a time.
    let mut found = Vec::new();
    wait_until("the switch to be seen as stopped", || {
        let outcome = lab.flow_sync("doctor --json --timeout 300ms");
        if outcome.code() != Some(2) {
            found = findings(&outcome);
        }
        found.iter().any(|it| it.fix.starts_with("kill -CONT "))
    })
    .unwrap();
    assert_eq!(kinds(&found), ["restore_wait", "no_answer"]);
    found[1].says("2 bridges were not checked").mend(&lab);
    found[0].mend(&lab);
    expect(&lab, []);
}

#[test]
fn bridges_that_cannot_be_read_do_not_hide_the_others() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    for name in ["old", "mute", "unmade"] {
        lab.ovs.add_bridge(name).unwrap();
    }
    lab.vsctl("set bridge old protocols=OpenFlow10 -- set bridge unmade datapath_type=nonesuch");
    let socket = lab.ovs.mgmt_socket("mute");
    fs::remove_file(&socket).unwrap();
    let _listener = UnixListener::bind(&socket).unwrap();

    let mut found = Vec::new();
    let result = wait_until("all but one bridge to answer in time", || {
        let outcome = lab.flow_sync("doctor --json --timeout 500ms");
        if outcome.code() != Some(2) {
            found = findings(&outcome);
        }
        kinds(&found) == ["no_answer", "bridge_error", "unguarded", "protocols"]
    });
    assert!(result.is_ok(), "{found:#?}");
    let bridges = Vec::from_iter(found.iter().flat_map(|it| &it.bridge));
    assert_eq!(bridges, ["mute", "unmade", "br0", "old"]);

    lab.vsctl("del-br mute");
    found[1].says("nonesuch").mend(&lab);
    found[3].says("OpenFlow10").mend(&lab);
    expect(&lab, ["unguarded"]);
    assert!(lab.vsctl("get bridge old protocols").contains("OpenFlow10"));
}

#[test]
fn a_standalone_bridge_is_at_fault_only_with_flows_of_its_own_and_the_fix_keeps_them() {
    let lab = Lab::new();
    lab.vsctl("set-fail-mode br0 standalone");
    lab.assert_flows(&["priority=0 actions=NORMAL"]);
    expect(&lab, []);

    add_group_and_meter(&lab);
    lab.add_flows(&[METERED]);
    let before = lab.contents();
    let [standalone, _] = expect(&lab, ["standalone", "unguarded"]);
    standalone.says("flushes the bridge").mend(&lab);
    expect(&lab, ["unguarded"]);
    assert_eq!(lab.contents(), before);

    lab.vsctl(&format!("{SET_CONTROLLER} -- set-fail-mode br0 standalone"));
    let [standalone] = expect(&lab, ["standalone"]);
    assert_eq!(standalone.fix, "ovs-vsctl set-fail-mode br0 secure");
    standalone.says("loses its controller").mend(&lab);
    expect(&lab, []);
}

#[test]
fn a_hold_is_ended_by_whoever_began_it_and_a_fix_goes_to_the_database_that_was_read() {
    let lab = Lab::new();
    let _guard = lab.guard("");
    let is_held = || lab.flow_sync("hitless begin").stdout.starts_with("holding");
    wait_until("the hold", is_held).unwrap();
    let [hold] = expect(&lab, ["restore_wait"]);
    assert_eq!(hold.fix, "flow-sync hitless cancel");
    hold.mend(&lab);
    wait_for(&lab, []);

    lab.vsctl(&format!(
        "{SET_CONTROLLER} -- set Open_vSwitch . other_config:flow-restore-wait=true"
    ));
    let database = format!("unix:{}", lab.ovs.db_socket().display());
    let found = doctor(&lab, &format!("br0 --db {database}"));
    assert_eq!(kinds(&found), ["restore_wait"]);
    assert!(found[0].fix.contains(&database), "{found:#?}");
    found[0]
        .says(r#"flushes the bridges with a controller: "br0""#)
        .mend(&lab);
    wait_for(&lab, []);
}

#[test]
fn a_full_table_is_given_room() {
    let lab = Lab::new();
    lab.limit_table(2, "refuse");
    lab.add_flows(&["table=3,arp,actions=drop"]);
    expect(&lab, ["unguarded"]);
    lab.add_flows(&["table=3,ip,actions=drop"]);
    let [full, _] = expect(&lab, ["table_full", "unguarded"]);
    full.says("table 3 has 2 flows").mend(&lab);
    expect(&lab, ["unguarded"]);
    lab.limit_table(2, "evict");
    expect(&lab, ["unguarded"]);
}

#[test]
fn what_is_too_large_to_read_is_not_called_well() {
    let lab = Lab::new();
    let outputs = vec!["output:1"; 4090].join(",");
    lab.add_flows(&[format!("actions={outputs}")]);
    let [unchecked] = expect(&lab, ["unchecked"]);
    unchecked.says("leaves 1 flow out of its dumps");
    lab.delete_all();

    let buckets = vec!["bucket=output:1"; 300].join(",");
    lab.ofctl(&format!("add-group br0 group_id=1,type=all,{buckets}"));
    lab.ofctl("add-group br0 group_id=2,type=all,bucket=output:9");
    lab.vsctl("set bridge br0 protocols=OpenFlow10,OpenFlow13");
    let [unchecked] = expect(&lab, ["unchecked"]);
    unchecked.says("2 groups").mend(&lab);
    expect(&lab, ["dead_port"]);
}

#[test]
fn any_name_is_safe_in_a_fix() {
    let lab = Lab::without_bridge();
    let (bridge, port, peer) = ("-a:'$(b)' c", "p\"; q\u{1b}", "r 's',=");
    let patch = |name: &str, peer: &str| {
        let peer = format!("options:peer={}", serde_json::Value::from(peer));
        let add = [
            "add-port",
            bridge,
            name,
            "--",
            "set",
            "interface",
            name,
            "type=patch",
            &peer,
        ];
        lab.ovs.vsctl(add).unwrap();
    };
    lab.ovs.add_bridge(bridge).unwrap();
    patch(port, peer);
    patch(peer, "nobody");
    let address = format!("unix:{}", lab.ovs.mgmt_socket(bridge).display());
    lab.ovs
        .ofctl(["add-flow", &address, "in_port=9,actions=drop"])
        .unwrap();

    assert!(!lab.flow_sync("doctor").exits(1).stdout.contains('\u{1b}'));
    let [_, first, second, dead] =
        expect(&lab, ["unguarded", "patch_peer", "patch_peer", "dead_port"]);
    assert_eq!(dead.bridge.as_deref(), Some(bridge));
    assert_eq!(first.fix, second.fix);
    first.mend(&lab);
    dead.mend(&lab);
    wait_for(&lab, []);
}
