//! What an operator uses beside the flows: status, pause, metrics, logs, systemd and the terminal.

mod claims;
mod clients;
mod forget;
mod messages;
mod metrics;
mod pause;
mod problems;
mod reload;
mod service;
mod status;
mod terminal;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::{BASE, Lab, Process};

const GUARD: &str = "guard br0 --state-dir state";

/// The one daemon's part of `status --json`, whose exit code must fit its state.
#[track_caller]
fn status(lab: &Lab) -> Value {
    let outcome = lab.flow_sync("status br0 --json");
    let mut json = outcome.json();
    let daemon = json["daemons"][0].take();
    let in_sync = daemon["state"] == "in_sync";
    outcome.exits(if in_sync { 0 } else { 1 });
    assert_eq!(json["in_sync"], in_sync);
    daemon
}

/// On a loaded machine, any one answer may be that the switch is busy.
#[track_caller]
fn checked_status(lab: &Lab) -> Value {
    status_when(lab, |status| status["state"] != "busy")
}

#[track_caller]
fn status_when(lab: &Lab, fits: impl Fn(&Value) -> bool) -> Value {
    let mut last = Value::Null;
    let waited = wait_until("the status", || {
        last = status(lab);
        fits(&last)
    });
    assert!(waited.is_ok(), "{last:#}");
    last
}

/// Desired, in place, missing, held and extra.
fn counts(status: &Value) -> [u64; 5] {
    ["desired", "in_place", "missing", "held", "extra"].map(|key| status[key].as_u64().unwrap())
}

/// A guard of `BASE`.
fn guard(lab: &Lab, args: &str) -> Process {
    lab.add_flows(&BASE);
    let daemon = lab.spawn(&format!("{GUARD} {args}"));
    daemon.wait_for_mention("guarding");
    daemon
}
