//! Holds on a host whose bridges have primary controllers.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

use ovs_sandbox::Daemon;
use testkit::command::guard::SET_CONTROLLER;
use testkit::command::{BASE, Lab};

use super::*;

const DEMOTE: &str = "--demote-controllers";

fn with_controller(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.vsctl(&format!(
        "{SET_CONTROLLER} -- set controller br0 max_backoff=1000 {settings}"
    ));
    lab.add_flows(&BASE);
    lab
}

fn controller_row(lab: &Lab) -> String {
    lab.vsctl("--columns=_uuid,type,other_config,external_ids list controller")
}

/// Counts packet-ins, which the switch sends unasked only to a primary controller.
fn serve(mut stream: UnixStream, packets: &AtomicUsize) -> io::Result<()> {
    const ECHO_REQUEST: u8 = 2;
    const PACKET_IN: u8 = 10;
    stream.write_all(&[4, 0, 0, 8, 0, 0, 0, 0])?;
    loop {
        let mut header = [0; 8];
        stream.read_exact(&mut header)?;
        let length = usize::from(u16::from_be_bytes([header[2], header[3]]));
        stream.read_exact(&mut vec![0; length - header.len()])?;
        match header[1] {
            ECHO_REQUEST => stream.write_all(&[4, 3, 0, 8, 0, 0, 0, 0])?,
            PACKET_IN => _ = packets.fetch_add(1, SeqCst),
            _ => {}
        }
    }
}

fn listen(lab: &Lab) -> Arc<AtomicUsize> {
    let listener = UnixListener::bind(lab.ovs.dir().join("no-controller.sock")).unwrap();
    let packets = Arc::new(AtomicUsize::new(0));
    let counter = packets.clone();
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|it| drop(serve(it, &counter)))
    });
    lab.add_flows(&["priority=20,in_port=3,actions=controller"]);
    packets
}

#[track_caller]
fn wait_for_packet_in(lab: &Lab, packets: &AtomicUsize) {
    wait_until("a packet-in", || {
        lab.receive_packet("vm3");
        packets.load(SeqCst) > 0
    })
    .unwrap();
}

/// The hook waits only so long for the switch, so a slow test may miss its moment. Returns whether not.
fn kill_between_steps(lab: &Lab) -> bool {
    crash_and_hold(lab, DEMOTE);
    lab.wait_for_at_least(&BASE);
    lab.ovs.stall(Daemon::Switch).unwrap();
    let hook = lab.spawn("hitless cancel");
    wait_until("the release", || !has_flag(lab)).unwrap();
    drop(hook);
    lab.ovs.resume(Daemon::Switch).unwrap();
    controller_row(lab).contains("service")
}

#[test]
fn without_the_flag_there_is_no_hold() {
    let lab = with_controller("");
    let _host = host(&lab, "");
    let says = |args: &str, reason: &str| {
        let begin = || {
            lab.flow_sync(&format!("hitless begin {args}"))
                .exits(0)
                .stdout
                .clone()
        };
        wait_until(reason, || begin().contains(reason)).unwrap();
        assert_released(&lab);
    };
    says("", DEMOTE);
    lab.vsctl("set-fail-mode br0 standalone");
    says(DEMOTE, "fail mode to secure");
}

#[test]
fn the_flows_survive_the_release_and_the_controller_is_primary_again() {
    for settings in ["", "type=primary"] {
        let lab = with_controller(settings);
        let packets = listen(&lab);
        let (_host, before) = (host(&lab, ""), controller_row(&lab));

        crash_and_hold(&lab, DEMOTE);
        lab.wait_for_at_least(&BASE);
        // A paused guard would not hide a flush.
        lab.flow_sync("pause br0").exits(0);
        let flows = lab.flows();
        lab.flow_sync("hitless end --timeout 1h")
            .exits(0)
            .says("1 controller demoted");
        assert_released(&lab);
        assert_eq!(controller_row(&lab), before);
        wait_for_packet_in(&lab, &packets);
        lab.assert_flows(&flows);
    }
}

#[test]
fn a_controller_that_connected_while_demoted_is_reconnected() {
    let lab = with_controller("");
    let packets = listen(&lab);
    let _host = host(&lab, "");
    wait_until("a hook that dies between its steps", || {
        kill_between_steps(&lab)
    })
    .unwrap();
    let is_connected = || {
        lab.ovs
            .log(Daemon::Switch)
            .unwrap()
            .rsplit("added service")
            .next()
            .unwrap()
            .contains(": connected")
    };
    wait_until("the service connection", is_connected).unwrap();
    lab.flow_sync("hitless cancel").exits(0);
    wait_for_packet_in(&lab, &packets);
}

#[test]
fn a_demotion_is_undone_after_its_hook_is_killed() {
    for next_hook in ["hitless cancel", "hitless begin", ""] {
        let lab = with_controller("");
        let (_host, before) = (host(&lab, ""), controller_row(&lab));
        wait_until("a hook that dies between its steps", || {
            kill_between_steps(&lab)
        })
        .unwrap();
        if next_hook.is_empty() {
            wait_until("the daemon to step in", || !has_mark(&lab)).unwrap();
        } else {
            lab.flow_sync(next_hook).exits(0);
        }
        assert_eq!(controller_row(&lab), before);
        assert_released(&lab);
    }
}
