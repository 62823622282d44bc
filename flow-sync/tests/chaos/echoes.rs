//! However much there is to do, the switch's echo requests are answered meanwhile.

use std::fs;

use ovs_sandbox::wait_until;
use testkit::command::relay::{Point, Relay, relayed};
use testkit::command::{BASE, Lab, Process};
use testkit::each;

use crate::usage::open_files;

/// Flows of 8 kB each, which outgrow the sockets' buffers at little cost in time.
fn bulky_flows(count: usize) -> Vec<String> {
    let note = ["00"; 8006].join(".");
    let flow = |n| format!("table=5, priority={n} actions=note:{note}");
    (1..=count).map(flow).collect()
}

/// Makes a folder that takes little room, and minutes to parse.
fn write_endless_folder(lab: &Lab, name: &str) {
    lab.write("comments", &vec!["#"; 1 << 20]);
    fs::create_dir_all(lab.path(name)).unwrap();
    for n in 0..400 {
        let link = lab.path(&format!("{name}/{n}.flows"));
        fs::hard_link(lab.path("comments"), link).unwrap();
    }
}

fn is_parsing(process: &Process, lab: &Lab) -> bool {
    let folder = lab.path("slow").canonicalize().unwrap();
    open_files(process.id()).any(|file| file.parent() == Some(&folder))
}

#[track_caller]
fn assert_echo_while_parsing(process: &Process, lab: &Lab, relay: &Relay) {
    relay.ask_for_echo();
    wait_until("the echo", || !relay.seen().echoes.is_empty()).unwrap();
    wait_until("more parsing", || is_parsing(process, lab)).unwrap();
}

/// `apply` and `diff` ask for the dump at once, so the request comes behind it.
#[test]
fn an_echo_is_answered_while_the_files_are_first_parsed() {
    each(&[("apply", 0), ("diff", 300)], |(verb, on_bridge)| {
        let (lab, relay) = relayed();
        lab.add_flows(&bulky_flows(on_bridge));
        write_endless_folder(&lab, "slow");
        let trap = relay.trap(Point::BarrierReply);
        let process = relay.spawn(&format!("{verb} br0 slow"));
        trap.wait().release();
        assert_echo_while_parsing(&process, &lab, &relay);
    });
}

#[test]
fn an_echo_is_answered_and_a_flow_is_repaired_while_a_reload_is_parsed() {
    let (lab, relay) = relayed();
    fs::create_dir(lab.path("slow")).unwrap();
    let mut daemon = relay.spawn("run br0 main.flows slow");
    daemon.wait_for_log("in sync");
    write_endless_folder(&lab, "ready");
    fs::rename(lab.path("ready"), lab.path("slow")).unwrap();
    wait_until("the reload", || is_parsing(&daemon, &lab)).unwrap();
    lab.ofctl("del-flows br0");
    lab.wait_for_flows(&BASE);
    assert_echo_while_parsing(&daemon, &lab, &relay);
}

#[test]
fn an_echo_is_answered_in_a_large_bundle_and_a_second_sync_then_writes_nothing() {
    let (lab, relay) = relayed();
    let flows = bulky_flows(400);
    lab.write("main.flows", &flows);
    let trap = relay.trap(Point::Add(0));
    let mut daemon = relay.spawn("run br0 main.flows");
    let held = trap.wait();
    relay.ask_for_echo();
    // Once it has answered this, it has looked at its sockets. Otherwise it might send the rest of
    // so small a bundle in one go.
    relay.spawn("status br0").finish().says("br0: busy");
    held.release();
    daemon.wait_for_log("in sync");
    let echoes = relay.seen().echoes.clone();
    let is_early = matches!(echoes[..], [Some(sent), ..] if sent < flows.len());
    assert!(is_early, "{echoes:?}");

    relay.cut();
    daemon.wait_for_log("in sync (reconnect)");
    // Its dump arrives while it is parsing, and is kept for afterwards.
    let apply = relay.spawn("apply br0 main.flows --json").finish();
    apply.exits(0).counts(&[("unchanged", flows.len())]);
    assert_eq!(relay.seen().commits, 1);
}
