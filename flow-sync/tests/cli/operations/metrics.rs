//! Prometheus metrics, over HTTP and in a file.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::{Lab, Process, base_and};

use super::guard;

fn address(daemon: &Process) -> String {
    let log = daemon.log();
    let (_, rest) = log.split_once("http://").unwrap();
    rest.split_once('/').unwrap().0.to_owned()
}

fn get(address: &str, path: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// Each expectation is a metric's name, one of its labels, and its value.
#[track_caller]
fn wait_for(read: impl Fn() -> String, expected: &[(&str, &str, u32)]) {
    let mut text = String::new();
    let waited = wait_until("the metrics", || {
        text = read();
        expected.iter().all(|(name, label, value)| {
            let (start, end) = (format!("flow_sync_{name}{{"), format!("}} {value}"));
            let fits = |line: &&str| line.starts_with(&start) && line.contains(label);
            text.lines().find(fits).is_some_and(|it| it.ends_with(&end))
        })
    });
    assert!(waited.is_ok(), "expected {expected:?} in {text}");
}

#[test]
fn the_listener_follows_repairs_holds_refusals_and_an_outage() {
    let lab = Lab::new();
    lab.write("main.flows", &base_and(&["in_port=vm4 actions=drop"]));
    let mut daemon = lab.run("main.flows --metrics-listen 0");
    let address = address(&daemon);
    assert!(address.starts_with("127.0.0.1:"));
    let _idle: Vec<_> = (0..50).map(|_| TcpStream::connect(&address)).collect();
    let scrape = || get(&address, "/metrics");

    lab.catch_up();
    lab.write("main.flows", &["actions=nonsense:"]);
    daemon.wait_for_log("keeping the last good state");
    wait_for(
        scrape,
        &[
            ("connected", "switch", 1),
            ("connected", "database", 1),
            ("in_sync", "bridge=\"br0\"", 0),
            ("desired_flows", "", 4),
            ("missing_flows", "", 0),
            ("held_flows", "", 1),
            ("files_in_force", "", 0),
            ("repairs_total", "drift", 1),
            ("repairs_total", "reconnect", 0),
            ("repair_duration_seconds_count", "", 2),
            ("refusals_total", "files", 1),
        ],
    );
    lab.write("main.flows", &["actions=group:7"]);
    daemon.wait_for_log("the switch refused");
    let is_counted = |line: &str| line.contains("reason=\"switch\"") && !line.ends_with(" 0");
    wait_until("the refusal", || scrape().lines().any(is_counted)).unwrap();
    lab.write("main.flows", &base_and(&[]));
    wait_for(scrape, &[("in_sync", "", 1)]);
    lab.ovs.kill(Daemon::Switch).unwrap();
    wait_for(
        scrape,
        &[("connected", "switch", 0), ("missing_flows", "", 3)],
    );
    assert!(get(&address, "/other").starts_with("HTTP/1.1 404"));
}

#[test]
fn the_file_has_all_that_the_alerts_use_and_stops_claiming_health_at_the_exit() {
    let lab = Lab::new();
    let daemon = guard(&lab, "--metrics-file guard.prom");
    let read = || fs::read_to_string(lab.path("guard.prom")).unwrap();
    wait_for(read, &[("in_sync", "daemon=\"guard\"", 1)]);
    wait_until("the age", || read().contains("snapshot_age_seconds{")).unwrap();

    let (text, alerts) = (read(), include_str!("../../../../packaging/alerts.yml"));
    let words = alerts.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let used: Vec<&str> = words.filter(|it| it.starts_with("flow_sync_")).collect();
    assert!(used.len() >= 10);
    for name in used {
        assert!(text.contains(&format!("\n{name}{{")), "no {name} in {text}");
    }
    daemon.signal(Signal::TERM);
    daemon.finish().exits(0);
    wait_for(read, &[("in_sync", "", 0), ("connected", "switch", 0)]);
}

#[test]
fn a_bridges_name_stays_text_in_a_label() {
    let lab = Lab::without_bridge();
    let mut command = lab.command("run --metrics-file m.prom");
    let _daemon = lab.spawn_command(command.args(["a\"b\\c\nd", "main.flows"]));
    let read = || fs::read_to_string(lab.path("m.prom")).unwrap_or_default();
    wait_for(read, &[("missing_flows", r#"bridge="a\"b\\c\nd""#, 3)]);
}

#[test]
fn metrics_that_cannot_be_given_out_stop_the_daemon_before_it_writes() {
    let lab = Lab::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--metrics-listen {}", taken.local_addr().unwrap());
    for (flags, error) in [
        (listen.as_str(), "cannot serve metrics on"),
        ("--metrics-listen nowhere", "expected PORT or IP:PORT"),
        ("--metrics-file absent/m.prom", "cannot write the metrics"),
        ("--metrics-file .", "not a regular file"),
    ] {
        let outcome = lab.flow_sync(&format!("run br0 main.flows {flags}"));
        outcome.fails_with(error);
    }
    lab.assert_flows(&[""; 0]);
}
