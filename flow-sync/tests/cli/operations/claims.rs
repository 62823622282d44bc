//! The control socket: who may use it, and whom it keeps out.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;

use ovs_sandbox::wait_until;
use rustix::process::Signal;
use testkit::command::{BASE, EXTRA, Lab};

use super::{GUARD, checked_status, guard};

const SOCKET: &str = "br0.flow-sync.run.sock";

#[test]
fn a_second_daemon_is_refused_before_it_writes_however_it_names_the_bridge() {
    let lab = Lab::new();
    lab.write("other", &[EXTRA]);
    let _first = lab.run("main.flows");
    let by_socket = format!("unix:{} other", lab.ovs.mgmt_socket("br0").display());
    for args in ["br0 other", "br0 other --exclusive", &by_socket] {
        let second = lab.flow_sync(&format!("run {args}"));
        second.fails_with("already running");
    }
    lab.assert_flows(&BASE);
    assert_eq!(checked_status(&lab)["state"], "in_sync");
}

#[test]
fn a_second_guard_is_refused_whatever_its_state_folder() {
    let lab = Lab::new();
    let _first = guard(&lab, "");
    let second = lab.flow_sync(&format!("{GUARD}2"));
    second.fails_with("already running");
}

#[test]
fn daemons_that_own_different_flows_share_a_bridge_and_all_answer() {
    let lab = Lab::new();
    lab.write("other", &[EXTRA]);
    let _daemons = [
        lab.run("main.flows --cookie 0x100/0xf00"),
        lab.run("other --cookie 0x200"),
        lab.run("other --cookie 0x200 --observe"),
    ];
    let overlapping = lab.flow_sync("run br0 other --cookie 0x101");
    overlapping.fails_with("run --cookie 0x100/0xf00");
    let paused = lab.flow_sync("pause br0 --json").exits(0).json();
    let daemons = paused["daemons"].as_array().unwrap();
    assert_eq!(daemons.iter().filter(|it| it["paused"] == true).count(), 3);
}

#[test]
fn the_socket_is_private_and_is_left_only_by_a_kill() {
    let lab = Lab::new();
    let socket = lab.ovs.dir().join(SOCKET);
    drop(lab.run("main.flows"));
    let mode = fs::metadata(&socket).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let daemon = lab.run("main.flows");
    daemon.signal(Signal::TERM);
    daemon.finish().exits(0);
    assert!(!socket.exists());
}

#[test]
fn the_socket_follows_a_run_folder_that_comes_late_goes_and_has_a_long_name() {
    let lab = Lab::new();
    let folder = lab.path(&"long".repeat(40));
    let spawn = |args| lab.spawn_command(lab.command(args).env("OVS_RUNDIR", &folder));
    let mut daemon = spawn("run br0 main.flows");
    daemon.wait_for_log("will not work yet");
    for _ in 0..2 {
        fs::create_dir(&folder).unwrap();
        symlink(lab.ovs.mgmt_socket("br0"), folder.join("br0.mgmt")).unwrap();
        let answers = || spawn("status br0").finish().stdout.contains("in sync");
        wait_until("a status", answers).unwrap();
        fs::rename(&folder, lab.path("gone")).unwrap();
        fs::remove_dir_all(lab.path("gone")).unwrap();
    }
}

#[test]
fn silent_and_confused_clients_hold_nobody_up() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    let connect = || UnixStream::connect(lab.ovs.dir().join(SOCKET)).unwrap();
    let _silent = connect();
    for request in [&b"reboot\n"[..], b"\xff\xfe\n", &[b'x'; 1000]] {
        let (mut client, mut answer) = (connect(), Vec::new());
        client.write_all(request).unwrap();
        let _ = client.read_to_end(&mut answer);
        assert_eq!(answer, b"");
    }
    assert_eq!(checked_status(&lab)["state"], "in_sync");
}
