//! Overlay files, and the names and flows that they lead to.

use serde_json::{Value, json};

/// The cookie of an overlay that is given none.
pub const COOKIE: &str = "0x666c6f7773796e63";

/// Host 192.0.2.`host` on one VXLAN network, `blue`, with this l2population `ports` object.
pub fn overlay(host: u8, local_vlan: u8, ports: Value) -> Value {
    let blue = json!({
        "network_type": "vxlan", "segment_id": 1001, "local_vlan": local_vlan, "ports": ports,
    });
    json!({ "local_ip": format!("192.0.2.{host}"), "networks": { "blue": blue } })
}

/// Host 10's overlay, in which each of these hosts floods and has one VM.
pub fn overlay_to(hosts: &[u8]) -> Value {
    let remote = |&host: &u8| {
        let entries = json!(["flood", [vm_mac(host), vm_ip(host)]]);
        (format!("192.0.2.{host}"), entries)
    };
    overlay(10, 1, hosts.iter().map(remote).collect())
}

pub fn vm_mac(vm: u8) -> String {
    format!("fa:16:3e:00:00:{vm:02x}")
}

pub fn vm_ip(vm: u8) -> String {
    format!("198.51.100.{vm}")
}

/// The name of the VXLAN port to 192.0.2.`host`.
pub fn tunnel(host: u8) -> String {
    format!("vxlan-c00002{host:02x}")
}

/// A dump's flows, sorted, with no quotes around names and with each flood's outputs sorted.
pub fn comparable(dump: &str) -> Vec<String> {
    let tidy = |line: &str| {
        let line = line.trim().replace('"', "");
        let mut parts: Vec<_> = line.split(",output:").collect();
        parts[1..].sort_unstable();
        parts.join(",output:")
    };
    let mut flows: Vec<_> = dump.lines().map(tidy).collect();
    flows.sort_unstable();
    flows
}
