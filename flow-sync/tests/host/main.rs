//! `flow-sync host` and `flow-sync hitless` against a real switch.

mod beside;
mod bridges;
mod config;
mod controllers;
mod failures;
mod hold;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::{BASE, DROP, Lab, Process};

const HOST: &str = "host --state-dir state";

/// `br0` with `BASE`, and `br1` with one flow.
fn two_bridges() -> Lab {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    add_bridge(&lab, "br1");
    lab
}

fn add_bridge(lab: &Lab, name: &str) {
    lab.ovs.add_bridge(name).unwrap();
    let socket = format!("unix:{}", lab.ovs.mgmt_socket(name).display());
    lab.ovs.ofctl(["add-flow", &socket, DROP]).unwrap();
}

/// Starts a host, and waits until all is in sync.
#[track_caller]
fn host(lab: &Lab, args: &str) -> Process {
    let host = lab.spawn(&format!("{HOST} {args}"));
    status_when(lab, |it| it["in_sync"] == true && it["host"].is_object());
    host
}

#[track_caller]
fn status_when(lab: &Lab, fits: impl Fn(&Value) -> bool) -> Value {
    let mut last = Value::Null;
    let waited = wait_until("the host's status", || {
        let outcome = lab.flow_sync("status --json");
        last = outcome.json();
        if let Some(in_sync) = last["in_sync"].as_bool() {
            outcome.exits(if in_sync { 0 } else { 1 });
        }
        fits(&last)
    });
    assert!(waited.is_ok(), "{last:#}");
    last
}

fn row<'a>(status: &'a Value, bridge: &str) -> &'a Value {
    let mut rows = status["bridges"].as_array().into_iter().flatten();
    rows.find(|it| it["bridge"] == bridge)
        .unwrap_or(&Value::Null)
}

/// Waits until the bridge's one daemon has this command and is in sync, and returns its pid.
#[track_caller]
fn kept_by(lab: &Lab, bridge: &str, command: &str) -> u64 {
    let status = status_when(lab, |it| {
        let (row, daemons) = (row(it, bridge), &row(it, bridge)["daemons"]);
        row["in_sync"] == true && daemons[0]["command"] == command && daemons[1].is_null()
    });
    row(&status, bridge)["daemons"][0]["pid"].as_u64().unwrap()
}

#[track_caller]
fn wait_for_flows(lab: &Lab, bridge: &str, expected: &[&str]) {
    let has_them = || lab.ovs.dump_flows(bridge).is_ok_and(|it| it == expected);
    wait_until(&format!("{expected:?} on {bridge}"), has_them).unwrap();
}

fn has_flag(lab: &Lab) -> bool {
    (lab.vsctl("get open_vswitch . other_config")).contains("flow-restore-wait")
}

fn has_mark(lab: &Lab) -> bool {
    (lab.vsctl("get open_vswitch . external_ids")).contains("flow-sync")
}

/// A switch that is held has no threads for new flows.
fn is_held(lab: &Lab) -> bool {
    let threads = lab.ovs.appctl(["memory/show"]).unwrap();
    !threads.contains("revalidators:") || threads.contains("revalidators:0")
}

/// Crashes the switch, and starts it under a hold.
#[track_caller]
fn crash_and_hold(lab: &Lab, args: &str) {
    lab.ovs.kill(ovs_sandbox::Daemon::Switch).unwrap();
    // On a loaded machine, a daemon may be too slow to answer.
    wait_until("the hold", || {
        let begun = lab.flow_sync(&format!("hitless begin --json {args}"));
        begun.exits(0).json()["held"] == true
    })
    .unwrap();
    lab.ovs.launch(ovs_sandbox::Daemon::Switch).unwrap();
    assert!(is_held(lab));
}

#[track_caller]
fn assert_released(lab: &Lab) {
    assert!(!has_flag(lab) && !has_mark(lab));
    wait_until("the switch to forward", || !is_held(lab)).unwrap();
}
