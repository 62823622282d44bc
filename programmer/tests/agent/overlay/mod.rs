//! Overlays that are driven by l2population's messages and by typed calls.

mod model;
mod neutron;
mod typed;

use std::collections::BTreeSet;

use flow_programmer::Report;
use flow_programmer::overlay::Overlay;
use serde_json::Value;

use crate::support::{Agent, BRIDGE, switch};

fn agent() -> Agent {
    let ovs = switch();
    ovs.add_port(BRIDGE, "patch-int", 1).unwrap();
    Agent::on(ovs, |builder| builder)
}

fn settle(agent: &Agent, overlay: &mut Overlay) -> Report {
    let revision = overlay.submit(&agent.bridge).unwrap();
    agent.bridge.start();
    Report::clone(&agent.wait(revision.settled()).unwrap())
}

fn ports(agent: &Agent) -> BTreeSet<String> {
    agent
        .ovs
        .vsctl(["list-ports", BRIDGE])
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Applies `{"method": ..., "fdb_entries": ...}`.
fn receive(overlay: &mut Overlay, message: &Value) -> Result<(), String> {
    let body = message["fdb_entries"].clone();
    match message["method"].as_str().unwrap() {
        "add_fdb_entries" => overlay.add_fdb_entries(&serde_json::from_value(body).unwrap()),
        "remove_fdb_entries" => overlay.remove_fdb_entries(&serde_json::from_value(body).unwrap()),
        _ => overlay.update_fdb_entries(&serde_json::from_value(body).unwrap()),
    }
    .map_err(|error| error.to_string())
}
