//! Large overlays.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use testkit::command::Lab;
use testkit::command::overlay::overlay;

/// Addresses come from 198.18.0.0/15, which is set aside for benchmarks.
fn large_overlay(hosts: u16, macs_per_host: u8) -> Value {
    let remote = |host: u16| {
        let [high, low] = host.to_be_bytes();
        let mut entries = vec![json!("flood")];
        entries.extend((0..macs_per_host).map(|vm| {
            let mac = format!("fa:16:3e:{high:02x}:{low:02x}:{vm:02x}");
            json!([mac, Ipv4Addr::new(10, high, low, vm)])
        }));
        (Ipv4Addr::new(198, 18, high, low).to_string(), entries)
    };
    overlay(10, 1, (1..=hosts).map(remote).collect())
}

#[test]
fn a_thousand_hosts_and_fifty_thousand_macs_take_one_transaction_and_one_bundle() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&large_overlay(1000, 50));
    let (switch, database) = (lab.witness(), lab.database_witness());
    lab.flow_sync("apply br0 overlay.json").exits(0);
    assert_eq!(database.transactions(), 1);
    let bundle_sizes: Vec<_> = switch.bundles().iter().map(Vec::len).collect();

    lab.ovs.appctl(["vlog/set", "vconn:console:info"]).unwrap();
    let flows = lab.flows();
    assert_eq!(bundle_sizes, [flows.len()]);
    let outputs_in = |table: &str| -> usize {
        let flows = flows.iter().filter(|flow| flow.contains(table));
        flows.map(|flow| flow.matches("output:").count()).sum()
    };
    assert_eq!(outputs_in(" table=20,"), 50_000);
    assert_eq!(outputs_in(" table=22,"), 1000);
    assert_eq!(lab.tunnels().len(), 1000);
}

#[test]
fn a_flood_too_large_for_one_message_is_refused_by_its_networks_name() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&large_overlay(4088, 0));
    lab.flow_sync("check overlay.json").exits(0);

    lab.write_overlay(&large_overlay(4089, 0));
    for verb in ["check", "apply br0"] {
        let outcome = lab.flow_sync(&format!("{verb} overlay.json --json"));
        let error = outcome.exits(2).json()["error"].to_string();
        assert!(error.contains("blue") && error.len() < 500, "{error}");
    }
    assert_eq!((lab.tunnels(), lab.flows()), (vec![], vec![]));
}
