//! What a service manager and a log collector hear.

use std::os::unix::net::UnixDatagram;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use serde_json::Value;
use testkit::command::{BASE, Lab};

use super::{GUARD, checked_status, guard};

#[test]
fn systemd_hears_ready_and_the_watchdog_while_the_switch_is_down() {
    for verb in ["run br0 main.flows", GUARD] {
        let lab = Lab::new();
        lab.ovs.kill(Daemon::Switch).unwrap();
        let socket = UnixDatagram::bind(lab.path("notify")).unwrap();
        socket.set_nonblocking(true).unwrap();
        let hear = |needle: &str| {
            let mut buffer = [0; 500];
            let says = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(needle);
            wait_until(needle, || {
                let mut news = std::iter::from_fn(|| {
                    let length = socket.recv(&mut buffer).ok()?;
                    Some(says(&buffer[..length]))
                });
                news.any(|found| found)
            })
            .unwrap();
        };
        let mut command = lab.command(verb);
        command.env("NOTIFY_SOCKET", lab.path("notify"));
        let daemon = lab.spawn_command(command.env("WATCHDOG_USEC", "800000"));
        for needle in ["READY=1", "STATUS=disconnected", "WATCHDOG=1", "WATCHDOG=1"] {
            hear(needle);
        }
        daemon.signal(Signal::HUP);
        lab.ovs.launch(Daemon::Switch).unwrap();
        hear("STATUS=in sync");
        daemon.signal(Signal::TERM);
        hear("STOPPING=1");
        daemon.finish().exits(0);
    }
}

#[test]
fn a_guard_answers_a_reload_with_its_standing() {
    let lab = Lab::new();
    let mut daemon = guard(&lab, "");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("3 desired");
}

#[test]
fn a_json_log_is_quiet_and_has_one_object_for_each_repair() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows --log-format json");
    checked_status(&lab);
    lab.ofctl("del-flows br0");
    daemon.wait_for_log("repaired");
    let log = daemon.log();
    let lines = log.lines().map(|line| serde_json::from_str(line).unwrap());
    let [start, repair]: [Value; 2] = lines.collect::<Vec<Value>>().try_into().unwrap();
    assert_eq!([&repair["bridge"], &repair["cause"]], ["br0", "drift"]);
    assert_eq!([&start["added"], &repair["added"]], [BASE.len(); 2]);
    assert!(repair["duration_ms"].is_number() && repair["timestamp"].is_string());
}

#[test]
fn a_fatal_error_is_json_too() {
    let outcome = Lab::without_bridge().flow_sync("run br0 absent --json");
    let lines = outcome.exits(2).stderr.lines().map(serde_json::from_str);
    let lines: Vec<Value> = lines.collect::<Result<_, _>>().unwrap();
    assert_eq!(lines.last().unwrap()["level"], "ERROR");
}

#[test]
fn a_files_name_cannot_forge_a_log_line() {
    let (lab, name) = (Lab::new(), "x\nINFO forged\x1b[2J");
    lab.write(name, &["in_port=vm4 actions=drop"]);
    let mut daemon = lab.spawn_command(lab.command("run br0").arg(name));
    daemon.wait_for_log("is not on the bridge");
    let log = daemon.log();
    assert!(!log.contains("\nINFO") && !log.contains('\x1b'), "{log}");
}
