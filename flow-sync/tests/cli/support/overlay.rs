//! Overlay files, and the tunnel ports that the database holds.

use std::collections::BTreeMap;

use ovs_sandbox::{Daemon, Sandbox, wait_until};
use serde_json::{Map, Value, json};

use super::{Lab, Outcome};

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

impl Lab {
    /// An empty `br0`, patched to `br-int`.
    pub fn with_patch_port() -> Self {
        let lab = Self::without_bridge();
        lab.ovs.add_bridge("br0").unwrap();
        lab.ovs.add_bridge("br-int").unwrap();
        lab.add_patch_ports();
        lab
    }

    pub fn add_patch_ports(&self) {
        self.vsctl(
            "add-port br0 patch-int -- set interface patch-int type=patch options:peer=patch-tun \
             -- add-port br-int patch-tun \
             -- set interface patch-tun type=patch options:peer=patch-int",
        );
    }

    /// Creates or replaces `overlay.json`.
    pub fn write_overlay(&self, overlay: &Value) {
        self.write("overlay.json", &[format!("{overlay:#}")]);
    }

    /// Writes `overlay.json` and applies it.
    pub fn apply_overlay(&self, overlay: &Value) -> Outcome {
        self.write_overlay(overlay);
        self.flow_sync("apply br0 overlay.json --json")
    }

    /// Adds somebody else's VXLAN port from host 10 to `host`.
    pub fn add_tunnel(&self, bridge: &str, name: &str, host: u8) {
        self.vsctl(&format!(
            "add-port {bridge} {name} -- set interface {name} type=vxlan options:in_key=flow \
             options:out_key=flow options:local_ip=192.0.2.10 options:remote_ip=192.0.2.{host}"
        ));
    }

    /// The Interface rows of `br0`'s ports, by name, with each map as a JSON object.
    pub fn ports(&self) -> BTreeMap<String, Value> {
        let output = self.vsctl(
            "--format=json --columns=name,_uuid,type,options,external_ids,ofport list interface \
             -- list-ports br0",
        );
        let mut lines = output.lines();
        let table: Value = serde_json::from_str(lines.next().unwrap()).unwrap();
        let names: Vec<_> = lines.collect();
        let rows = items(&table["data"]).filter(|row| names.contains(&string(&row[0]).as_str()));
        let object = |row| {
            items(&table["headings"])
                .map(string)
                .zip(items(row).map(plain))
        };
        rows.map(|row| (string(&row[0]), object(row).collect()))
            .collect()
    }

    /// The names of `br0`'s ports other than the patch port, sorted.
    pub fn tunnels(&self) -> Vec<String> {
        let names = self.vsctl("list-ports br0");
        let tunnels = names.lines().filter(|name| *name != "patch-int");
        tunnels.map(str::to_owned).collect()
    }

    /// `br0`'s flows with port names, as [`comparable`] leaves them.
    pub fn named_flows(&self) -> Vec<String> {
        comparable(&self.ofctl("--no-stats --names dump-flows br0"))
    }

    /// Whether `port` takes in traffic, is flooded to, and carries the unicasts to `host`'s VM.
    pub fn reaches(&self, host: u8, port: &str) -> bool {
        let flows = self.named_flows();
        let has = |parts: [&str; 2]| flows.iter().any(|f| parts.iter().all(|p| f.contains(p)));
        let output = format!("output:{port}");
        has([&format!("in_port={port} "), "goto_table:4"])
            && has(["table=22,", &output])
            && has([&format!("dl_dst={}", vm_mac(host)), &output])
    }

    /// Waits until `br0` has the tunnels to just these hosts, and reaches each.
    #[track_caller]
    pub fn wait_for_hosts(&self, hosts: &[u8]) {
        let expected: Vec<_> = hosts.iter().copied().map(tunnel).collect();
        let result = wait_until("the tunnels and their flows", || {
            self.tunnels() == expected && hosts.iter().all(|&h| self.reaches(h, &tunnel(h)))
        });
        assert!(result.is_ok(), "{:#?}", (self.ports(), self.named_flows()));
    }

    /// Starts to record the transactions that the database receives.
    pub fn database_witness(&self) -> DatabaseWitness<'_> {
        let verbose = ["-t", "ovsdb-server", "vlog/set", "jsonrpc:console:dbg"];
        self.ovs.appctl(verbose).unwrap();
        let start = self.ovs.log(Daemon::Database).unwrap().len();
        DatabaseWitness {
            ovs: &self.ovs,
            start,
        }
    }
}

/// Reads the database's debug log from a given moment on.
pub struct DatabaseWitness<'a> {
    ovs: &'a Sandbox,
    start: usize,
}

impl DatabaseWitness<'_> {
    /// How many transactions came from neither the switch nor `ovs-vsctl`.
    #[track_caller]
    pub fn transactions(&self) -> usize {
        let log = self
            .ovs
            .log(Daemon::Database)
            .unwrap()
            .split_off(self.start);
        assert!(log.contains("received request"), "nobody has connected");
        log.lines()
            .filter(|line| line.contains(r#"received request, method="transact""#))
            .filter(|line| !line.contains(r#""lock":"ovs_vswitchd""#))
            .filter(|line| !line.contains(r#""comment":"ovs-vsctl"#))
            .count()
    }
}

impl Outcome {
    /// Checks how many ports `--json` counts as added, modified and deleted.
    #[track_caller]
    pub fn port_counts(&self, expected: [usize; 3]) -> &Self {
        let json = self.json();
        let counts = ["ports_added", "ports_modified", "ports_deleted"].map(|name| &json[name]);
        assert_eq!(
            counts,
            expected.each_ref().map(|n| json!(n)).each_ref(),
            "{json:#}"
        );
        self
    }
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

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn plain(datum: &Value) -> Value {
    if datum[0] != "map" {
        return datum.clone();
    }
    let pairs = items(&datum[1]).map(|pair| (string(&pair[0]), pair[1].clone()));
    pairs.collect::<Map<_, _>>().into()
}
