//! With no file, the host guards every bridge.

use std::fs;
use std::os::unix::net::UnixDatagram;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::guard::{many_flows, stop};
use testkit::command::{BASE, DROP, EXTRA, Lab};

use super::*;

#[test]
fn every_bridge_is_restored_over_one_database_connection() {
    let lab = two_bridges();
    let host = host(&lab, "--metrics-file m.prom");
    add_bridge(&lab, "br2");
    for bridge in ["br0", "br1", "br2"] {
        assert_eq!(kept_by(&lab, bridge, "guard"), u64::from(host.id()));
    }
    // One session is the switch's.
    let usage = || {
        lab.ovs
            .appctl(["-t", "ovsdb-server", "memory/show"])
            .unwrap()
    };
    wait_until("two sessions", || usage().contains("sessions:2")).unwrap();

    lab.crash();
    lab.wait_for_flows(&BASE);
    wait_for_flows(&lab, "br1", &[DROP]);
    wait_for_flows(&lab, "br2", &[DROP]);
    let in_sync = |value: u8| {
        let metrics = fs::read_to_string(lab.path("m.prom")).unwrap();
        let line = |n| format!("flow_sync_in_sync{{bridge=\"br{n}\",daemon=\"guard\"}} {value}\n");
        (0..3).all(|n| metrics.contains(&line(n)))
    };
    wait_until("the metrics", || in_sync(1)).unwrap();
    stop(host);
    assert!(in_sync(0));
    lab.flow_sync("status").fails_with("is running");
}

#[test]
fn the_table_has_a_line_for_each_bridge_and_names_what_is_wrong() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    let table = "\
BRIDGE  DAEMON  STATE    DESIRED  MISSING  HELD  EXTRA
br0     guard   in sync        3        0     0      0
br1     guard   in sync        1        0     0      0
";
    wait_until("the table", || lab.flow_sync("status").stdout == table).unwrap();
    lab.flow_sync("pause br1").exits(0);
    lab.crash();
    lab.wait_for_flows(&BASE);
    status_when(&lab, |it| row(it, "br1")["daemons"][0]["missing"] == 1);
    lab.flow_sync("status").exits(1).says("paused");
    lab.flow_sync("resume br1").exits(0);
    wait_for_flows(&lab, "br1", &[DROP]);

    lab.ovs.kill(Daemon::Database).unwrap();
    status_when(&lab, |it| {
        it["in_sync"] == false && it["problem"].is_string()
    });
    lab.flow_sync("status")
        .exits(1)
        .says("database is not connected");
    lab.ovs.launch(Daemon::Database).unwrap();
    status_when(&lab, |it| it["in_sync"] == true);
}

#[test]
fn a_deleted_bridge_stops_counting_and_its_successor_starts_afresh() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    lab.vsctl("del-br br1");
    status_when(&lab, |it| it["in_sync"] == true && row(it, "br1").is_null());

    lab.ovs.add_bridge("br1").unwrap();
    kept_by(&lab, "br1", "guard");
    assert!(lab.ovs.dump_flows("br1").unwrap().is_empty());
    lab.ofctl("add-flow br1 table=1,actions=drop");
    status_when(&lab, |it| row(it, "br1")["daemons"][0]["desired"] == 1);
    lab.crash();
    wait_for_flows(&lab, "br1", &["table=1, actions=drop"]);
}

#[test]
fn the_snapshots_outlast_the_host_and_open_in_a_guard() {
    let lab = two_bridges();
    stop(host(&lab, ""));
    lab.crash();
    let guard = lab.guard("");
    lab.wait_for_flows(&BASE);
    lab.add_flows(&[EXTRA]);
    lab.wait_for_save();
    let before = lab.flows();
    stop(guard);
    lab.crash();
    let _host = host(&lab, "");
    lab.wait_for_flows(&before);
    wait_for_flows(&lab, "br1", &[DROP]);
}

#[test]
fn a_bridge_that_the_switch_cannot_make_holds_up_no_other() {
    let lab = two_bridges();
    lab.vsctl("--no-wait add-br broken -- set bridge broken datapath_type=nonsense");
    let _host = lab.spawn(HOST);
    kept_by(&lab, "br0", "guard");
    lab.crash();
    lab.wait_for_flows(&BASE);
    let status = status_when(&lab, |it| row(it, "br0")["in_sync"] == true);
    assert_eq!(row(&status, "broken")["in_sync"], false);
    assert_eq!(status["in_sync"], false);
}

#[test]
fn a_name_that_looks_like_a_flag_or_a_remote_is_a_name() {
    let lab = Lab::new();
    for name in ["ptcp:1", "-x"] {
        let add = ["--", "add-br", name, "--", "set-fail-mode", name, "secure"];
        lab.ovs.vsctl(add).unwrap();
    }
    let _host = host(&lab, "");
    kept_by(&lab, "ptcp:1", "guard");
    kept_by(&lab, "-x", "guard");
}

#[test]
fn systemd_hears_ready_once_the_flows_are_back() {
    for verb in [HOST, "guard br0 --state-dir state"] {
        let (lab, flows) = (Lab::new(), many_flows(3000, 1));
        lab.add_flows(&flows);
        stop(host(&lab, ""));
        lab.crash();
        let socket = UnixDatagram::bind(lab.path("notify")).unwrap();
        socket.set_nonblocking(true).unwrap();
        let _daemon = lab.spawn_command(lab.command(verb).env("NOTIFY_SOCKET", lab.path("notify")));
        let mut news = [0; 500];
        wait_until("READY", || socket.recv(&mut news).is_ok()).unwrap();
        assert!(news.starts_with(b"READY=1"));
        lab.assert_flows(&flows);
    }
}

#[test]
fn a_second_host_is_refused_and_a_dead_one_is_no_health() {
    let lab = two_bridges();
    let _guard = lab.guard("");
    let first = host(&lab, "");
    lab.flow_sync(HOST)
        .fails_with("another `flow-sync host` is already running");
    first.signal(Signal::KILL);
    status_when(&lab, |it| it["host"].is_null() && it["in_sync"] == false);
    lab.flow_sync("status").exits(1).says("has died");
}
