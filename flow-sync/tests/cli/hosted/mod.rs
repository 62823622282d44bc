//! Overlays with a `[host]` table.

mod files;
mod ports;
mod publishing;
mod refill;
mod setup;

use ovs_sandbox::wait_until;
use serde_json::{Value, json};
use testkit::command::overlay::{vm_ip, vm_mac};
use testkit::command::{Lab, Process};

const BROADCAST: &str = "ff:ff:ff:ff:ff:ff";

/// Host 192.0.2.`host`, with the networks `blue` and `red`.
fn file(host: u8, fdb: Option<String>) -> Value {
    let network = |id: u32| json!({"network_type": "vxlan", "segment_id": id});
    let mut file = json!({
        "local_ip": format!("192.0.2.{host}"),
        "host": {"bridge": "br-int", "datapath_type": "dummy"},
        "networks": {"blue": network(1001), "red": network(1002)},
    });
    if let Some(fdb) = fdb {
        file["fdb"] = fdb.into();
    }
    file
}

/// A switch that starts with no bridge.
struct Node {
    daemon: Option<Process>,
    lab: Lab,
}

impl Node {
    fn bare(file: &Value) -> Self {
        let lab = Lab::without_bridge();
        lab.write_overlay(file);
        Self { daemon: None, lab }
    }

    fn running(file: &Value) -> Self {
        let mut node = Self::bare(file);
        node.start("");
        node.wait_for_health();
        node
    }

    fn start(&mut self, flags: &str) {
        self.daemon = None;
        self.daemon = Some(self.lab.spawn(&format!("run br-tun overlay.json {flags}")));
    }

    fn daemon(&self) -> &Process {
        self.daemon.as_ref().unwrap()
    }

    /// Returns the daemon's problems, of which none is critical.
    #[track_caller]
    fn wait_for_health(&self) -> Value {
        let mut status = Value::Null;
        let waited = wait_until("health", || {
            let outcome = self.lab.flow_sync("status br-tun --json");
            status = outcome.json();
            outcome.code() == Some(0)
        });
        assert!(waited.is_ok(), "{status:#}");
        status["daemons"][0]["problems"].take()
    }

    #[track_caller]
    fn wait_for_status(&self, needle: &str) {
        let says = || self.lab.flow_sync("status br-tun").stdout;
        assert!(
            wait_until(needle, || says().contains(needle)).is_ok(),
            "{}",
            says()
        );
    }

    fn add_port(&self, name: &str, settings: &str) {
        (self.lab).vsctl(&format!(
            "add-port br-int {name} -- set interface {name} type=dummy {settings}"
        ));
    }

    fn add_vm(&self, vm: u8, network: &str) {
        let (mac, ip) = (vm_mac(vm), vm_ip(vm));
        let ids = format!("flow-sync-network={network} attached-mac={mac} ip-address={ip}");
        self.add_port(
            &format!("vm{vm}"),
            &format!(" {ids}").replace(' ', " external_ids:"),
        );
    }

    fn get(&self, table_row_and_column: &str) -> String {
        self.lab
            .vsctl(&format!("get {table_row_and_column}"))
            .trim()
            .to_owned()
    }

    /// Where a packet leaves: the names of ports, and such as `1001@11` for a segment and a host.
    fn exits(&self, bridge: &str, packet: &str) -> Vec<String> {
        let Ok(trace) = self.lab.ovs.trace(bridge, packet) else {
            return vec!["no trace".to_owned()];
        };
        let (mut exits, text) = (trace.outputs().to_vec(), trace.to_string());
        let mut segment = 0;
        for line in text.lines().map(str::trim) {
            if let Some(key) = line
                .strip_prefix("set_field:0x")
                .and_then(|it| it.strip_suffix("->tun_id"))
            {
                segment = u32::from_str_radix(key, 16).unwrap();
            } else if let Some(number) = line.strip_prefix("output:").filter(|_| segment > 0) {
                let find =
                    format!("--bare --columns=name find interface type=vxlan ofport={number}");
                let host = u8::from_str_radix(
                    self.lab
                        .vsctl(&find)
                        .trim()
                        .trim_start_matches("vxlan-c00002"),
                    16,
                );
                exits.extend(host.map(|it| format!("{segment}@{it}")));
            }
        }
        exits.sort_unstable();
        exits
    }

    fn sends(&self, port: &str, to: &str) -> Vec<String> {
        self.exits(
            "br-int",
            &format!("in_port={port},dl_src=02:00:00:00:00:01,dl_dst={to}"),
        )
    }

    #[track_caller]
    fn wait_for_exits(&self, port: &str, to: &str, expected: &[&str]) {
        let _ = wait_until("the packet's exits", || self.sends(port, to) == expected);
        assert_eq!(self.sends(port, to), expected);
    }
}
