//! Files as people save them, and the mistakes in them.

use std::fs;

use testkit::command::Lab;

use super::test;

const FLOWS: [&str; 1] = ["arp actions=output:vm2"];

#[test]
fn a_file_from_windows_reads_as_a_clean_one() {
    let lab = Lab::without_bridge();
    lab.write("main.flows", &FLOWS);
    let text = "\u{feff}# é\r\n\r\n\tin_port=vm1, arp\t=>\tvm2 # yes\r\nin_port=vm1,ip=>vm2";
    let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    fs::write(lab.path("main.packets"), bytes).unwrap();
    lab.flow_sync("test main.flows --packets main.packets")
        .exits(1)
        .says("main.packets:4: failed: in_port=vm1,ip\n")
        .says("1 passed, 1 failed");
}

#[test]
fn each_malformed_line_is_named_with_its_fix() {
    let lab = Lab::without_bridge();
    let lines = [
        ("arp -> vm2", "has no `=>`"),
        ("=> vm2", "no packet before"),
        ("arp =>", "write `drop`"),
        ("arp => vm2 ip => drop", "a line of its own"),
        ("arp => drop, vm2", "keep `drop` or the ports"),
        ("arp => flood", "list the ports"),
        ("arp => output:vm2", "write only the port"),
        ("arp => \"vm2", "closing"),
        ("arp => “vm2”", "curly quote"),
        ("arp => 70000", "not a port"),
        ("in_port = vm1 => drop", "no spaces"),
        ("in_port=1,in_port=2 => drop", "keep one"),
        ("ip,ct_state=+old => drop", "such as trk|est"),
        ("ip --ct-next => drop", "such as trk|est"),
        ("ip --l7 00 => drop", "only option"),
        ("in_port(1),eth() => drop", "datapath's syntax"),
    ];
    for lines in lines.chunks(8) {
        let packets = Vec::from_iter(lines.iter().map(|it| it.0));
        let report = test(&lab, &FLOWS, &packets, "--json").exits(2).json();
        for (index, (line, fix)) in lines.iter().enumerate() {
            let mistake = &report["mistakes"][index];
            assert_eq!(mistake["file"], "main.packets", "{line}");
            assert_eq!(mistake["line"], index + 1, "{line}");
            assert!(
                mistake["message"].as_str().unwrap().contains(fix),
                "{mistake}"
            );
        }
    }
    test(&lab, &FLOWS, &["# none"], "").fails_with("main.packets has no packets");
    lab.flow_sync("test - --packets -").fails_with("not both");
    lab.flow_sync("test main.flows --packets /dev/zero")
        .fails_with("limit of 16 MiB");
}

#[test]
fn what_the_switch_refuses_is_named_by_file_and_line() {
    let lab = Lab::without_bridge();
    let packets = [
        "arp => vm2",
        "arp,colour=red => drop",
        "tp_dst=1,tcp => drop",
    ];
    test(&lab, &FLOWS, &packets, "")
        .fails_with("unknown field colour")
        .fails_with("main.packets:2:1")
        .fails_with("main.packets:3:1");
    let flows = ["ip actions=drop", "in_port=vm1 actions=group:9"];
    test(&lab, &flows, &["arp => drop"], "").fails_with("main.flows:2: the switch refused it");
}

#[test]
fn an_endless_loop_through_conntrack_is_stopped() {
    let flows = ["ip actions=ct(table=0)"];
    test(
        &Lab::without_bridge(),
        &flows,
        &["arp => drop", "ip => drop"],
        "",
    )
    .fails_with("recirculates without end")
    .fails_with("main.packets:2:1");
}
