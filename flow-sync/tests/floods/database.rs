//! Huge and endless updates from the switch's database and from a fleet's.

use std::io::{BufReader, Write};
use std::iter::{once, repeat_n};
use std::os::unix::net::UnixStream;

use ovs_sandbox::Cluster;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use testkit::command::Lab;
use testkit::command::overlay::overlay;

use crate::proxy::{Chunks, Proxy};
use crate::{print_peak, spawn_capped, wait_for_state};

const MIB: usize = 1 << 20;

fn read_message(stream: &mut BufReader<UnixStream>) -> Option<Vec<u8>> {
    let message = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(stream));
    Some(message.ok()?.get().into())
}

fn uuid(n: usize) -> String {
    format!("\"00000000-0000-0000-0000-{n:012}\"")
}

fn update(tables: &str) -> Vec<u8> {
    format!(r#"{{"method":"update2","params":[1,{{{tables}}}]}}"#).into()
}

fn rows(table: &str, numbers: std::ops::Range<usize>, columns: &str) -> String {
    let rows = numbers.map(|n| format!(r#"{}:{{"insert":{{{columns}}}}}"#, uuid(n)));
    format!(r#""{table}":{{{}}}"#, Vec::from_iter(rows).join(","))
}

/// The message, with its `@` replaced by so many MiB of `filling`.
fn filled(message: Vec<u8>, filling: &str, mib: usize) -> Chunks {
    let message = String::from_utf8(message).unwrap();
    let (head, tail) = message.split_once('@').unwrap();
    let middle = repeat_n(filling.repeat(MIB / filling.len()).into(), mib);
    Box::new(once(head.into()).chain(middle).chain(once(tail.into())))
}

/// `run` must name the limit, not call itself healthy, connect again, and then follow the real database.
fn assert_recovers(chunks: Chunks, words: &str) {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab.path("proxy"), lab.ovs.db_socket(), read_message);
    let mut daemon = spawn_capped(&lab, "run br0 main.flows --db unix:./proxy");
    daemon.wait_for_log("in sync");
    proxy.inject(chunks);
    daemon.wait_for_log(words);
    wait_for_state(&lab, "br0", "incomplete");
    proxy.relent();
    daemon.wait_for_log("following the database");
    lab.write("main.flows", &["in_port=late actions=drop"]);
    lab.add_port("late", 9);
    lab.wait_for_flows(&["in_port=9 actions=drop"]);
    wait_for_state(&lab, "br0", "in_sync");
    print_peak(&daemon, words);
}

#[test]
#[ignore = "slow"]
fn many_tiny_rows() {
    let message = update(&rows("Interface", 0..2_500_000, ""));
    assert_recovers(Box::new(once(message)), "rows pass the limit of 384 MiB");
}

#[test]
#[ignore = "slow"]
fn many_tiny_atoms() {
    let message = update(&rows("Interface", 0..1, r#""ofport":["set",[@1]]"#));
    assert_recovers(filled(message, "1,", 124), "the limit of 2097152 members");
}

#[test]
#[ignore = "slow"]
fn a_huge_string() {
    let message = update(&rows("Interface", 0..1, r#""name":"\n@""#));
    assert_recovers(
        filled(message, "x", 250),
        "a string passes the limit of 128 MiB",
    );
    let message = update(r#""Interface":"@""#);
    assert_recovers(filled(message, "\u{7f}", 250), "expected updates by row");
}

#[test]
fn a_huge_message_with_no_rows() {
    let health =
        br#"{"method":"update","params":["_Server",{"Database":{"a":{"new":{"cid":[@1]}}}}]}"#;
    assert_recovers(
        filled(health.into(), "1,", 3),
        "holds no rows passes the limit of 2 MiB",
    );
}

#[test]
fn an_endless_message() {
    let message = br#"{"method":"@"}"#.into();
    assert_recovers(
        filled(message, "x", 2000),
        "over the limit of 268435456 bytes",
    );
}

fn growing(table: &'static str, column: &str) -> Chunks {
    let columns = format!(r#""{column}":"{}""#, "x".repeat(10_000));
    Box::new((0..).map(move |n| update(&rows(table, n * 100..(n + 1) * 100, &columns))))
}

#[test]
#[ignore = "slow"]
fn a_replica_that_grows_without_end() {
    assert_recovers(
        growing("Interface", "name"),
        "rows pass the limit of 256 MiB",
    );
}

fn assert_fleet_recovers(chunks: Chunks, words: &str) {
    let lab = Lab::with_patch_port();
    let fdb = Cluster::start("/usr/share/openvswitch/vtep.ovsschema", 1).unwrap();
    let mut vtep_ctl = fdb.server(0).command("vtep-ctl");
    vtep_ctl.arg(format!("--db={}", fdb.remotes()[0]));
    vtep_ctl.args("--timeout=60 add-ls blue -- set Logical_Switch blue tunnel_key=1001".split(' '));
    assert!(vtep_ctl.status().unwrap().success());
    let socket = fdb.remotes()[0].strip_prefix("unix:").unwrap().into();
    let proxy = Proxy::start(&lab.path("proxy"), socket, read_message);
    let mut file = overlay(10, 1, json!({}));
    file["fdb"] = format!("unix:{}", lab.path("proxy").display()).into();
    lab.write_overlay(&file);
    let mut daemon = spawn_capped(&lab, "run br0 overlay.json");
    daemon.wait_for_log("in sync");
    proxy.inject(chunks);
    daemon.wait_for_log(words);
    wait_for_state(&lab, "br0", "incomplete");
    proxy.relent();
    daemon.wait_for_log("following the FDB again");
    wait_for_state(&lab, "br0", "in_sync");
    print_peak(&daemon, &format!("a fleet: {words}"));
}

#[test]
fn a_fleets_huge_name() {
    assert_fleet_recovers(
        filled(update(r#""@":{}"#), "x", 1),
        "a name passes the limit",
    );
}

#[test]
#[ignore = "slow"]
fn a_fleets_replica_that_grows_without_end() {
    assert_fleet_recovers(
        growing("Physical_Locator", "dst_ip"),
        "rows pass the limit of 256 MiB",
    );
}

fn transact(lab: &Lab, operations: &str) {
    let mut socket = UnixStream::connect(lab.ovs.db_socket()).unwrap();
    let request =
        format!(r#"{{"id":1,"method":"transact","params":["Open_vSwitch",{operations}]}}"#);
    socket.write_all(request.as_bytes()).unwrap();
    let reply = read_message(&mut BufReader::new(socket)).unwrap();
    let reply: Value = serde_json::from_slice(&reply).unwrap();
    assert!(!reply["result"].to_string().contains("error"), "{reply}");
}

#[test]
fn a_large_honest_update_works() {
    let lab = Lab::new();
    lab.write("main.flows", &["in_port=late actions=drop"]);
    let db = lab.ovs.db_socket();
    let mut daemon = spawn_capped(
        &lab,
        &format!("run br0 main.flows --db unix:{}", db.display()),
    );
    daemon.wait_for_log("in sync");
    let ids = format!(r#"["map",[["blob","{}"]]]"#, "x".repeat(124 * MIB));
    transact(
        &lab,
        &format!(
            r#"{{"op":"update","table":"Interface","where":[["name","==","vm1"]],"row":{{"external_ids":{ids}}}}}"#
        ),
    );
    lab.add_port("late", 9);
    lab.wait_for_flows(&["in_port=9 actions=drop"]);
    assert!(!daemon.log().contains("limit"));
    print_peak(&daemon, "an honest update of 124 MiB");
}

/// The rows of a bridge with `count` ports, which has the interfaces that `interface_of` picks.
fn bridge_with(count: usize, interface_of: fn(usize) -> usize) -> String {
    let reference = |n| format!(r#"["uuid",{}]"#, uuid(n));
    let port = |n| {
        format!(
            r#"{}:{{"insert":{{"interfaces":{}}}}}"#,
            uuid(n),
            reference(interface_of(n))
        )
    };
    let ports = Vec::from_iter((0..count).map(port)).join(",");
    let members = Vec::from_iter((0..count).map(reference)).join(",");
    let bridge = rows(
        "Bridge",
        0..1,
        &format!(r#""name":"full","ports":["set",[{members}]]"#),
    );
    format!(r#"{bridge},"Port":{{{ports}}}"#)
}

/// Sends the rows, and then one that is malformed, whose error shows that they have been taken in.
#[test]
#[ignore = "slow"]
fn a_bridge_with_a_tunnel_on_every_port_number_fits() {
    let map = |keys: &str| {
        json!([
            "map",
            Vec::from_iter(keys.split(' ').map(|key| [key, "2001:db8:aaaa:bbbb::1234"]))
        ])
    };
    let columns = format!(
        r#""name":"vxlan-c000020b","type":"vxlan","ofport":1,"options":{},"external_ids":{}"#,
        map("csum df_default dst_port egress_pkt_mark in_key local_ip out_key remote_ip tos"),
        map("flow-sync-owner flow-sync-tunnel"),
    );
    let tables = [
        bridge_with(65_279, |n| n),
        rows("Interface", 0..65_279, &columns),
    ];
    let messages = [update(&tables.join(",")), update(r#""Last":{}"#)];
    assert_recovers(
        Box::new(messages.into_iter()),
        "table Last, which is not monitored",
    );
}

#[test]
fn one_large_interface_in_many_ports() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab.path("proxy"), lab.ovs.db_socket(), read_message);
    let mut daemon = spawn_capped(&lab, "run br0 main.flows --db unix:./proxy");
    daemon.wait_for_log("in sync");
    let interface = rows(
        "Interface",
        0..1,
        &format!(r#""error":"{}""#, "x".repeat(MIB)),
    );
    proxy.inject(Box::new(once(update(
        &[bridge_with(5000, |_| 0), interface].join(","),
    ))));
    daemon.wait_for_log("interfaces pass the limit of 320 MiB");
    wait_for_state(&lab, "br0", "incomplete");
    let deletion = format!(r#""Bridge":{{{}:{{"delete":null}}}}"#, uuid(0));
    proxy.inject(Box::new(once(update(&deletion))));
    wait_for_state(&lab, "br0", "in_sync");
}
