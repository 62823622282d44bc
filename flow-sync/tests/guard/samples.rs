//! The real flows of Neutron and OVN return as they were.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use testkit::command::Lab;
use testkit::command::guard::stop;

fn sample(name: &str) -> String {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples");
    fs::read_to_string(samples.join(name)).unwrap()
}

/// Checks that the sample returns from memory, and then from disk.
fn survives(lab: &Lab, name: &str) {
    let text = sample(name);
    let quoted_names: BTreeSet<_> = text.split('"').skip(1).step_by(2).collect();
    for (name, number) in quoted_names.into_iter().zip(10..) {
        lab.add_port(name, number);
    }
    let guard = lab.guard("");
    let flows: Vec<_> = text.lines().filter(|l| l.contains("actions=")).collect();
    lab.add_flows(&flows);
    let before = lab.flows();
    assert_eq!(before.len(), flows.len());
    lab.assert_survives_a_crash();

    stop(guard);
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&before);
}

#[test]
fn neutrons_tunnel_bridge_returns() {
    survives(&Lab::new(), "neutron/mixed/br-tun.flows");
}

#[test]
fn neutrons_integration_bridge_returns() {
    survives(&Lab::new(), "neutron/mixed/br-int.flows");
}

#[test]
fn ovns_integration_bridge_returns() {
    let lab = Lab::new();
    lab.ofctl(&format!("add-tlv-map br0 {}", sample("ovn/br-int.tlv")));
    for group in sample("ovn/br-int.groups").lines().skip(1) {
        lab.ofctl(&format!("add-group br0 {group}"));
    }
    survives(&lab, "ovn/br-int.flows");
}
