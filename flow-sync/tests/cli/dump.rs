//! `dump` prints a file for `apply`.

use ovs_sandbox::Daemon;
use testkit::command::{FOREIGN, FORWARD, Lab, base_and};

/// Dumps the bridge into `dumped.flows`.
fn dump(lab: &Lab) -> String {
    let dump = lab.flow_sync("dump br0");
    lab.write("dumped.flows", &[dump.exits(0).stdout.trim_end()]);
    dump.stdout
}

#[test]
fn a_dump_restores_flows_groups_meters_and_tlv_mappings_after_a_restart() {
    let lab = Lab::new();
    lab.ofctl("add-tlv-map br0 {class=0x102,type=0x80,len=4}->tun_metadata0");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1,bucket=output:2");
    lab.ofctl("add-meter br0 meter=1,kbps,band=type=drop,rate=100");
    lab.add_flows(&base_and(&[
        FOREIGN,
        "table=1,idle_timeout=600,send_flow_rem,actions=meter:1,group:1",
        "table=2,tun_metadata0=0x5,actions=drop",
    ]));
    let state = || {
        let others = ["dump-groups br0", "dump-meters br0", "dump-tlv-map br0"];
        (lab.flows(), others.map(|args| lab.ofctl(args)))
    };
    let before = state();

    dump(&lab);
    lab.flow_sync("diff br0 dumped.flows --exclusive").exits(0);
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.flow_sync("apply br0 dumped.flows").exits(0);
    assert_eq!(state(), before);
}

#[test]
fn ovs_ofctl_reads_a_dump_of_flows() {
    let lab = Lab::new();
    let flows = base_and(&[FOREIGN]);
    lab.add_flows(&flows);
    let dumped = dump(&lab);
    lab.ofctl("del-flows br0");
    lab.add_flows(&[dumped]);
    lab.assert_flows(&flows);
}

#[test]
fn a_dump_names_ports_so_that_it_outlasts_their_numbers() {
    let lab = Lab::new();
    lab.add_flows(&[FORWARD]);
    dump(&lab);
    lab.vsctl("set interface vm1 ofport_request=11 -- set interface vm2 ofport_request=12");
    lab.flow_sync("apply br0 dumped.flows --exclusive").exits(0);
    lab.assert_flows(&["priority=10,in_port=11 actions=output:12"]);
}

#[test]
fn a_dump_as_json_is_one_object_that_holds_the_flows() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN]);
    let json = lab.flow_sync("dump br0 --json").exits(0).json();
    assert!(json.to_string().contains("cookie=0xf00"), "{json}");
}

#[test]
fn json_has_the_parts_of_each_flow() {
    let lab = Lab::new();
    lab.add_port("a, actions=#\"b", 7);
    lab.ofctl("-O OpenFlow15 mod-table br0 3 name:Policy");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=actions=output:1");
    lab.add_flows(&[
        "cookie=0xfedcba9876543210,table=3,idle_timeout=90,send_flow_rem,priority=7,tcp,in_port=7,actions=output:7",
        "actions=drop",
    ]);
    let flows = lab.flow_sync("dump br0 --json").exits(0).json()["flows"].take();
    let port = r#""a\u002c\u0020actions\u003d\u0023\u0022b""#;
    let expected = serde_json::json!([
        {
            "table": 0, "table_name": null, "priority": 32768, "cookie": "0x0", "match": "",
            "actions": "drop", "idle_timeout": 0, "hard_timeout": 0, "importance": 0, "flags": [],
        },
        {
            "table": 3, "table_name": "Policy", "priority": 7, "cookie": "0xfedcba9876543210",
            "match": format!("tcp,in_port={port}"), "actions": format!("output:{port}"),
            "idle_timeout": 90, "hard_timeout": 0, "importance": 0, "flags": ["send_flow_rem"],
        },
    ]);
    assert_eq!(flows, expected);
}
