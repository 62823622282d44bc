//! A port that is edited in place is still the port that its flows mean.

use testkit::command::guard::stop;
use testkit::command::{Lab, Process};
use testkit::each;

/// A port's settings, and the edit.
type Edit = (&'static str, &'static str);

const PEER: Edit = ("type=patch options:peer=nonexistent", "options:peer=real");
const REMOTE_IP: Edit = (
    "type=vxlan options:key=flow options:remote_ip=192.0.2.11",
    "options:remote_ip=192.0.2.12",
);
const IFACE_ID: Edit = (
    "type=dummy external_ids:iface-id=a",
    "external_ids:iface-id=b",
);
const EDITS: [Edit; 3] = [PEER, REMOTE_IP, IFACE_ID];

const MOVE: &str = "set interface edited ofport_request=8";

fn flows(port: u16) -> [String; 2] {
    [
        format!("priority=1,in_port={port} actions=drop"),
        format!("priority=2 actions=output:{port},output:3"),
    ]
}

fn add_port(name: &str, settings: &str, number: u16) -> String {
    format!("add-port br0 {name} -- set interface {name} {settings} ofport_request={number}")
}

/// A bridge with the port `edited` as number 7, and a guard that has saved its flows.
fn guarded(settings: &str) -> (Lab, Process) {
    let lab = Lab::new();
    lab.vsctl(&add_port("edited", settings, 7));
    lab.add_flows(&flows(7));
    let guard = lab.guard("");
    lab.wait_for_save();
    (lab, guard)
}

#[test]
fn flows_follow_an_edit_that_the_guard_sees() {
    each(&EDITS, |(settings, edit)| {
        let (lab, _guard) = guarded(settings);
        lab.vsctl(&format!("set interface edited {edit}"));
        lab.settle();
        lab.crash_and(MOVE);
        lab.wait_for_flows(&flows(8));
    });
}

#[test]
fn flows_follow_an_edit_made_while_the_guard_is_down() {
    each(&EDITS, |(settings, edit)| {
        let (lab, guard) = guarded(settings);
        stop(guard);
        lab.vsctl(&format!("set interface edited {edit}"));
        let _guard = lab.guard("");
        lab.crash_and(MOVE);
        lab.wait_for_flows(&flows(8));
    });
}

#[test]
fn flows_follow_an_edit_made_while_the_guard_and_the_switch_are_down() {
    each(&EDITS, |(settings, edit)| {
        let (lab, guard) = guarded(settings);
        stop(guard);
        lab.crash_and(&format!("{MOVE} {edit}"));
        let _guard = lab.guard("");
        lab.wait_for_flows(&flows(8));
    });
}

#[test]
fn an_edited_port_that_is_recreated_is_known_by_its_new_settings() {
    each(&[REMOTE_IP, IFACE_ID], |(settings, edit)| {
        let (lab, guard) = guarded(settings);
        lab.vsctl(&format!("set interface edited {edit}"));
        lab.settle();
        stop(guard);
        let as_it_was = add_port("stranger", settings, 7);
        let as_it_is = add_port("renamed", &format!("{settings} {edit}"), 8);
        lab.crash_and(&format!("del-port edited -- {as_it_was} -- {as_it_is}"));
        let _guard = lab.guard("");
        lab.wait_for_flows(&flows(8));
    });
}

#[test]
fn a_new_port_with_an_edited_ports_old_settings_gets_no_flow() {
    each(&[REMOTE_IP, IFACE_ID], |(settings, edit)| {
        let (lab, _guard) = guarded(settings);
        lab.vsctl(&format!("set interface edited {edit}"));
        lab.vsctl(&add_port("stranger", settings, 9));
        lab.settle();
        lab.crash();
        lab.wait_for_flows(&flows(7));
    });
}

#[test]
fn flows_follow_an_iface_id_to_a_port_of_another_name() {
    each(&[true, false], |is_watched| {
        let (settings, _) = IFACE_ID;
        let (lab, guard) = guarded(settings);
        let guard = is_watched.then_some(guard);
        let renamed = add_port("renamed", settings, 8);
        lab.crash_and(&format!("del-port edited -- {renamed}"));
        let _guard = guard.unwrap_or_else(|| lab.guard(""));
        lab.wait_for_flows(&flows(8));
    });
}
