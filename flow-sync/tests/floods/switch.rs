//! Endless replies and updates in OpenFlow 1.3.

use std::io::{BufReader, Read};
use std::os::unix::net::UnixStream;

use ovs_sandbox::wait_until;
use testkit::command::{BASE, EXTRA, Lab, base_and};

use crate::proxy::{Chunks, Proxy};
use crate::{print_peak, spawn_capped, together, wait_for_state};

const BRIDGE: &str = "unix:./proxy";
const RUN: &str = "run unix:./proxy main.flows --exclusive";
const GUARD: &str = "guard unix:./proxy --state-dir state";

const FLOWS: u16 = 1;
const TABLE_STATS: u16 = 3;
const GROUP_STATS: u16 = 6;
const GROUPS: u16 = 7;
const METERS: u16 = 10;
const TABLE_FEATURES: u16 = 12;
const PORTS: u16 = 13;
const LARGE: usize = 8000;
/// The length of a request for flows with no match. Those with one are the guard's probes.
const UNFILTERED: usize = 56;

type Entry = fn(u32) -> Vec<u8>;

fn read_message(stream: &mut BufReader<UnixStream>) -> Option<Vec<u8>> {
    let mut message = vec![0; 8];
    stream.read_exact(&mut message).ok()?;
    message.resize(u16::from_be_bytes([message[2], message[3]]).into(), 0);
    stream.read_exact(&mut message[8..]).ok()?;
    Some(message)
}

fn proxied(protocols: &str) -> (Lab, Proxy) {
    let lab = Lab::new();
    lab.vsctl(&format!("set bridge br0 protocols={protocols}"));
    lab.add_flows(&BASE);
    let proxy = Proxy::start(&lab.path("proxy"), lab.ovs.mgmt_socket("br0"), read_message);
    (lab, proxy)
}

fn saved(lab: &Lab) -> String {
    lab.flow_sync(&format!("dump {BRIDGE} --state-dir state"))
        .stdout
}

fn wait_for_saved(lab: &Lab, needle: &str) {
    wait_until(needle, || saved(lab).contains(needle)).unwrap();
}

/// Zeros, but for these pieces at these offsets.
fn bytes(length: usize, pieces: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for (at, piece) in pieces {
        bytes[*at..at + piece.len()].copy_from_slice(piece);
    }
    bytes
}

fn with_length(at: usize, mut bytes: Vec<u8>) -> Vec<u8> {
    let length = u16::try_from(bytes.len()).unwrap();
    bytes[at..at + 2].copy_from_slice(&length.to_be_bytes());
    bytes
}

fn note(length: usize) -> Vec<u8> {
    with_length(
        2,
        bytes(length, &[(0, &[0xff, 0xff]), (6, &[0x23, 0x20, 0, 8])]),
    )
}

/// A match on `metadata=n`, then instructions of this length.
fn flow_body(n: u32, length: usize) -> Vec<u8> {
    let mut body = bytes(
        16,
        &[(0, &[0, 1, 0, 16, 0x80, 0, 4, 8]), (12, &n.to_be_bytes())],
    );
    if length > 0 {
        body.extend(with_length(
            2,
            [bytes(8, &[(1, &[4])]), note(length - 8)].concat(),
        ));
    }
    body
}

fn flow(n: u32, length: usize) -> Vec<u8> {
    with_length(0, [vec![0; 48], flow_body(n, length)].concat())
}

fn update(n: u32, length: usize) -> Vec<u8> {
    with_length(
        0,
        [bytes(24, &[(13, &[12])]), flow_body(n, length)].concat(),
    )
}

/// Messages that start with `head`, and have as many entries as fit.
fn endless(head: Vec<u8>, entry: Entry) -> Chunks {
    let count = 60_000_usize.checked_div(entry(0).len()).unwrap_or(0) as u32;
    Box::new((0..).map(move |part| {
        let mut message = head.clone();
        for n in part * count..(part + 1) * count {
            message.extend_from_slice(&entry(n));
        }
        with_length(2, message)
    }))
}

fn updates(entry: Entry) -> Chunks {
    let head = bytes(
        24,
        &[
            (0, &[4, 19]),
            (8, &[0xff, 0xff]),
            (16, b"ONF\0\0\0\x07\x4e"),
        ],
    );
    endless(head, entry)
}

/// Answers the first request of this kind that `is_wanted` picks.
fn flood(proxy: &Proxy, kind: u16, is_wanted: fn(&[u8]) -> bool, entry: Entry) {
    proxy.answer_once(move |request| {
        let is_it = request[..2] == [4, 18] && request[8..10] == kind.to_be_bytes();
        (is_it && is_wanted(request)).then(|| {
            let head = bytes(16, &[(0, &[4, 19]), (4, &request[4..10]), (11, &[1])]);
            endless(head, entry)
        })
    });
}

fn is_dump(request: &[u8]) -> bool {
    request.len() == UNFILTERED && request[16] == 0xff
}

fn any(_: &[u8]) -> bool {
    true
}

/// The daemon must name the limit, not call itself healthy, connect again, and keep nothing of
/// what it was sent.
fn assert_recovers(
    args: &str,
    words: &str,
    before: impl Fn(&Lab, &Proxy),
    after: impl Fn(&Lab, &Proxy),
) {
    let (lab, proxy) = proxied("OpenFlow13");
    before(&lab, &proxy);
    let mut daemon = spawn_capped(&lab, args);
    after(&lab, &proxy);
    daemon.wait_for_log(words);
    wait_for_state(&lab, BRIDGE, "disconnected");
    proxy.relent();
    if args == GUARD {
        lab.add_flows(&[EXTRA]);
        wait_for_saved(&lab, "in_port=vm2");
        assert!(!saved(&lab).contains("metadata"));
        lab.assert_flows(&base_and(&[EXTRA]));
    } else {
        lab.delete_all();
        lab.wait_for_flows(&BASE);
    }
    wait_for_state(&lab, BRIDGE, "in_sync");
    print_peak(&daemon, &format!("{args}: {words}"));
}

fn assert_reply_is_cut(
    args: &str,
    kind: u16,
    is_wanted: fn(&[u8]) -> bool,
    entry: Entry,
    words: &str,
) {
    let before = |lab: &Lab, proxy: &Proxy| {
        if kind == GROUPS {
            lab.ofctl("add-group br0 group_id=1,type=all");
        }
        flood(proxy, kind, is_wanted, entry);
    };
    assert_recovers(args, words, before, |_, _| {});
}

fn assert_updates_are_cut(args: &'static str, entry: Entry, words: &str) {
    let after = |lab: &Lab, proxy: &Proxy| {
        match args {
            GUARD => wait_for_saved(lab, "table=9"),
            _ => lab.catch_up(),
        }
        proxy.inject(updates(entry));
    };
    assert_recovers(args, words, |_, _| {}, after);
}

#[test]
fn dumps_of_large_flows() {
    let cut = |args, entry, words| assert_reply_is_cut(args, FLOWS, is_dump, entry, words);
    together(&[
        &|| cut(RUN, |n| flow(n, LARGE), "flows pass the limit of 384 MiB"),
        &|| cut(RUN, |_| flow(0, LARGE), "flows pass the limit of 384 MiB"),
        &|| cut(GUARD, |n| flow(n, LARGE), "to guard pass the limit"),
    ]);
}

#[test]
#[ignore = "slow"]
fn a_dump_of_small_flows() {
    let words = "flows pass the limit of 3000000";
    assert_reply_is_cut(RUN, FLOWS, is_dump, |n| flow(n, 0), words);
}

/// The table of flows doubles just before they reach the limit on bytes.
#[test]
#[ignore = "slow"]
fn a_dump_of_the_costliest_flows() {
    let words = "flows pass the limit of 384 MiB";
    assert_reply_is_cut(RUN, FLOWS, is_dump, |n| flow(n, 200), words);
}

#[test]
#[ignore = "slow"]
fn a_dump_of_nothing() {
    let words = "replies to one read pass the limit";
    assert_reply_is_cut(RUN, FLOWS, is_dump, |_| Vec::new(), words);
}

#[test]
#[ignore = "slow"]
fn flows_beside_the_dump() {
    let is_probe = |request: &[u8]| request.len() > UNFILTERED;
    let words = "VLAN priority pass the limit";
    assert_reply_is_cut(GUARD, FLOWS, is_probe, |n| flow(n, 112), words);
    let is_single = |request: &[u8]| request[16] == 254;
    let words = "read again pass the limit";
    assert_reply_is_cut(GUARD, FLOWS, is_single, |n| flow(n, LARGE), words);
}

#[test]
fn lists_of_ports_groups_meters_and_tables() {
    let port = |n: u32| bytes(64, &[(0, &n.to_be_bytes()), (16, n.to_string().as_bytes())]);
    let stats = |n: u32| with_length(0, bytes(40, &[(4, &n.to_be_bytes())]));
    let group = |n: u32| {
        let bucket = with_length(0, [bytes(16, &[(4, &[0xff; 8])]), note(LARGE)].concat());
        with_length(0, [bytes(8, &[(4, &n.to_be_bytes())]), bucket].concat())
    };
    let meter = |n: u32| with_length(0, bytes(8, &[(4, &n.to_be_bytes())]));
    let features = |_| with_length(0, vec![0; 64]);
    let cut = |args, kind, entry, words| assert_reply_is_cut(args, kind, any, entry, words);
    together(&[
        &|| cut(RUN, PORTS, port, "ports pass the limit of 131072"),
        &|| cut(GUARD, PORTS, port, "ports pass the limit of 131072"),
        &|| cut(RUN, GROUP_STATS, stats, "groups pass the limit of 500000"),
        &|| cut(GUARD, GROUPS, group, "groups pass the limit of 96 MiB"),
        &|| cut(RUN, METERS, meter, "meters pass the limit of 500000"),
        &|| cut(GUARD, TABLE_STATS, |_| vec![0; 24], "tables pass the limit"),
        &|| cut(GUARD, TABLE_FEATURES, features, "tables pass the limit"),
        &assert_side_connection_is_cut,
    ]);
}

fn assert_side_connection_is_cut() {
    let (lab, proxy) = proxied("OpenFlow10,OpenFlow13");
    proxy.answer_once(|request| {
        (request[..2] == [1, 16] && request[8..10] == TABLE_STATS.to_be_bytes()).then(|| {
            let head = bytes(12, &[(0, &[1, 17]), (4, &request[4..10]), (11, &[1])]);
            endless(head, |_| vec![0; 64])
        })
    });
    let mut guard = spawn_capped(&lab, GUARD);
    guard.wait_for_log("tables pass the limit of 4096");
    proxy.relent();
    lab.add_flows(&[EXTRA]);
    wait_for_saved(&lab, "in_port=vm2");
}

#[test]
fn monitor_updates() {
    let run = "run unix:./proxy main.flows --cookie 0";
    together(&[
        &|| assert_updates_are_cut(run, |n| update(n, LARGE), "pass the limit of"),
        &|| assert_updates_are_cut(GUARD, |n| update(n, LARGE), "pass the limit of"),
        &|| assert_updates_are_cut(GUARD, |_| update(0, LARGE), "between two reads pass"),
        &assert_updates_during_a_commit_are_cut,
    ]);
}

fn assert_updates_during_a_commit_are_cut() {
    let before = |lab: &Lab, proxy: &Proxy| {
        lab.delete_all();
        proxy.answer_once(|request| {
            (request[1] == 4 && request.get(8..15) == Some(b"ONF\0\0\0\x08"))
                .then(|| updates(|n| update(n, LARGE)))
        });
    };
    assert_recovers(RUN, "during one commit pass the limit", before, |_, _| {});
}

#[test]
fn apply_fails_and_plans_nothing_from_half_a_dump() {
    let (lab, proxy) = proxied("OpenFlow13");
    lab.write("main.flows", &[EXTRA]);
    flood(&proxy, FLOWS, is_dump, |n| flow(n, LARGE));
    spawn_capped(&lab, "apply unix:./proxy main.flows --exclusive")
        .finish()
        .fails_with("flows pass the limit of 384 MiB");
    lab.assert_flows(&BASE);
}
