//! What a run prints, and what it leaves alone.

use std::fs;
use std::process::Stdio;

use serde_json::json;
use testkit::command::Lab;

use super::test;

const FLOWS: [&str; 6] = [
    "# The uplink gets all but mail.",
    "cookie=0x5,in_port=vm1 actions=resubmit(,1),resubmit(,2),output:vm1",
    "table=2,tcp,tp_dst=25 actions=output:uplink",
    "table=2,tcp,tp_dst=25 actions=drop",
    "table=2,priority=0 actions=group:1",
    "group_id=1,type=indirect,bucket=output:uplink",
];

#[test]
fn a_failure_shows_the_path_by_file_and_line() {
    let packets = ["in_port=vm1,arp => uplnk", "in_port=vn1,arp => drop"];
    let outcome = test(&Lab::without_bridge(), &FLOWS, &packets, "");
    let expected = r#"main.packets:1: failed: in_port=vm1,arp
    expected: uplnk
    actual:   uplink
    table 0: main.flows:2: cookie=0x5, in_port=vm1 actions=resubmit(,1),resubmit(,2),output:vm1
        skipping output to input port
    table 1: no flow matched
    table 2: main.flows:5: table=2, priority=0 actions=group:1
        main.flows:6: group_id=1,type=indirect,bucket=actions=output:uplink
    hint: no flow or group mentions port uplnk (did you mean "uplink"?)

1 passed, 1 failed
"#;
    assert_eq!(outcome.exits(1).stdout, expected);
    outcome.says("main.packets:2: no flow or group mentions port vn1 (did you mean \"vm1\"?)");
}

#[test]
fn json_has_every_packet_and_the_systems_switch_is_left_alone() {
    let lab = Lab::without_bridge();
    lab.write("main.flows", &FLOWS);
    let tmpdir = tempfile::tempdir_in("/tmp").unwrap();
    let mut command = lab.command("test main.flows --packets - --json");
    let mut process = lab.spawn_command(command.env("TMPDIR", tmpdir.path()).stdin(Stdio::piped()));
    process.feed("in_port=vm1,arp => uplink\n\nin_port=vm1,tcp,tp_dst=25 => uplink\n");
    let report = process.finish().exits(1).json();

    assert_eq!([&report["passed"], &report["failed"]], [1, 1]);
    assert_eq!(report["packets"][0]["passed"], true);
    let mut failed = report["packets"][1].clone();
    let path = failed["path"].take();
    let expected = json!({
        "file": "<stdin>", "line": 3, "packet": "in_port=vm1,tcp,tp_dst=25", "passed": false,
        "expected": ["uplink"], "actual": [], "path": null, "hints": [],
    });
    assert_eq!(failed, expected);
    let miss = json!({ "table": 1, "file": null, "line": null, "flow": null, "notes": [] });
    assert_eq!(path[1], miss);
    assert_eq!(path[2]["file"], "main.flows");
    assert_eq!(path[2]["line"], 4);

    assert_eq!(lab.vsctl("list-br"), "");
    assert_eq!(fs::read_dir(&tmpdir).unwrap().count(), 0);
}

#[test]
fn files_may_share_a_flow_and_the_clauses_of_conjunctions() {
    let lab = Lab::without_bridge();
    let file = |id: u8| {
        [
            format!("ip,nw_src=10.0.0.1 actions=conjunction({id},1/2)"),
            format!("ip,nw_dst=10.0.0.{id} actions=conjunction({id},2/2)"),
            format!("conj_id={id} actions=output:{id}"),
            "arp actions=output:9".to_owned(),
        ]
    };
    lab.write("flows/a", &file(2));
    lab.write("flows/b", &file(3));
    let packets = [
        "ip,nw_src=10.0.0.1,nw_dst=10.0.0.2 => 2",
        "ip,nw_src=10.0.0.1,nw_dst=10.0.0.3 => drop",
        "arp => 9",
    ];
    lab.write("main.packets", &packets);
    lab.flow_sync("test flows --packets main.packets")
        .exits(1)
        .says("table 0: flows/b:3: conj_id=3 actions=output:3")
        .says("2 passed, 1 failed");
}
