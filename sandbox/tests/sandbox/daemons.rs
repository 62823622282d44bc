//! Killing, stopping, stalling and launching the daemons.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::{fs, thread};

use ovs_sandbox::{Daemon, Error, wait_until};

use crate::sandbox_with_a_flow;

#[test]
fn a_killed_switch_leaves_a_socket_that_refuses() {
    let ovs = sandbox_with_a_flow();
    ovs.kill(Daemon::Switch).unwrap();
    let error = UnixStream::connect(ovs.mgmt_socket("br0")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn stopped_daemons_remove_their_sockets_even_if_they_were_stalled() {
    let ovs = sandbox_with_a_flow();
    ovs.stall(Daemon::Switch).unwrap();
    ovs.stop(Daemon::Switch).unwrap();
    ovs.stop(Daemon::Database).unwrap();
    assert!(!ovs.mgmt_socket("br0").exists());
    assert!(!ovs.db_socket().exists());
}

#[test]
fn a_restarted_switch_has_its_ports_at_once_and_no_flows() {
    let ovs = sandbox_with_a_flow();
    ovs.add_port("br0", "vm", 7).unwrap();
    for _ in 0..3 {
        ovs.restart(Daemon::Switch).unwrap();
        assert!(ovs.ofctl(["show", "br0"]).unwrap().contains("7(vm)"));
        assert!(ovs.dump_flows("br0").unwrap().is_empty());
    }
}

#[test]
fn a_restarted_database_keeps_its_rows_and_the_switch_its_flows() {
    let ovs = sandbox_with_a_flow();
    ovs.restart(Daemon::Database).unwrap();
    assert_eq!(ovs.vsctl(["list-br"]).unwrap(), "br0\n");
    assert_eq!(ovs.dump_flows("br0").unwrap(), ["actions=drop"]);
}

#[test]
fn the_switch_can_be_launched_before_the_database() {
    let ovs = sandbox_with_a_flow();
    ovs.stop(Daemon::Switch).unwrap();
    ovs.stop(Daemon::Database).unwrap();
    ovs.launch(Daemon::Switch).unwrap();
    ovs.launch(Daemon::Database).unwrap();
    wait_until("the bridge", || ovs.dump_flows("br0").is_ok()).unwrap();
}

#[test]
fn a_stalled_switch_answers_only_when_resumed() {
    let ovs = sandbox_with_a_flow();
    let pid = fs::read_to_string(ovs.dir().join("ovs-vswitchd.pid")).unwrap();
    ovs.stall(Daemon::Switch).unwrap();
    ovs.stall(Daemon::Switch).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", pid.trim())).unwrap();
    assert!(status.contains("T (stopped)"), "{status}");
    thread::scope(|scope| {
        let dump = scope.spawn(|| ovs.dump_flows("br0").unwrap());
        ovs.resume(Daemon::Switch).unwrap();
        assert_eq!(dump.join().unwrap(), ["actions=drop"]);
    });
}

#[test]
fn a_daemon_in_the_wrong_state_is_an_error() {
    let ovs = sandbox_with_a_flow();
    let result = ovs.launch(Daemon::Switch);
    assert!(matches!(result, Err(Error::AlreadyRunning(Daemon::Switch))));
    ovs.kill(Daemon::Switch).unwrap();
    let result = ovs.stall(Daemon::Switch);
    assert!(matches!(result, Err(Error::NotRunning(Daemon::Switch))));
}

#[test]
fn a_daemon_that_cannot_start_says_why() {
    let ovs = sandbox_with_a_flow();
    ovs.kill(Daemon::Database).unwrap();
    fs::remove_file(ovs.dir().join("conf.db")).unwrap();
    let message = ovs.launch(Daemon::Database).unwrap_err().to_string();
    assert!(message.contains("conf.db"), "{message}");
}

#[test]
fn the_log_spans_restarts() {
    let ovs = sandbox_with_a_flow();
    ovs.restart(Daemon::Switch).unwrap();
    let log = ovs.log(Daemon::Switch).unwrap();
    assert_eq!(log.matches("added interface br0").count(), 2, "{log}");
}
