//! A fleet's database, with `vtep-ctl` as its witness.

use ovs_sandbox::{Cluster, wait_until};
use serde_json::{Value, json};

use super::Lab;
use super::overlay::{overlay, vm_mac};

const SCHEMA: &str = "/usr/share/openvswitch/vtep.ovsschema";

pub struct Fdb {
    pub cluster: Cluster,
}

impl Fdb {
    pub fn empty(servers: usize) -> Self {
        let cluster = Cluster::start(SCHEMA, servers).unwrap();
        Self { cluster }
    }

    /// With the networks `blue`, segment 1001, and `red`, segment 1002.
    pub fn start(servers: usize) -> Self {
        let fdb = Self::empty(servers);
        fdb.edit("add-ls blue -- set Logical_Switch blue tunnel_key=1001");
        fdb.edit("add-ls red -- set Logical_Switch red tunnel_key=1002");
        fdb
    }

    /// The value of `fdb` for an overlay file.
    pub fn servers(&self) -> String {
        self.cluster.remotes().join(",")
    }

    /// Runs `vtep-ctl` on the leader, and returns what it printed.
    #[track_caller]
    pub fn edit(&self, commands: &str) -> String {
        // It waits in vain if that server has just lost an election, and ends by a signal.
        let attempt = |_| {
            let leader = self.cluster.leader().unwrap();
            let mut vtep_ctl = self.cluster.server(leader).command("vtep-ctl");
            vtep_ctl.args([
                "--timeout=20",
                &format!("--db={}", self.cluster.remotes()[leader]),
            ]);
            vtep_ctl.args(commands.split_whitespace()).output().unwrap()
        };
        let output = (0..3)
            .map(attempt)
            .find(|it| it.status.code().is_some())
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn join(&self, network: &str, host: u8) {
        let (mac, ip) = (vm_mac(host), format!("192.0.2.{host}"));
        self.edit(&format!(
            "add-ucast-remote {network} {mac} {ip} -- add-mcast-remote {network} unknown-dst {ip}"
        ));
    }

    pub fn leave(&self, host: u8) {
        self.edit(&format!(
            "del-ucast-remote blue {} -- del-mcast-remote blue unknown-dst 192.0.2.{host}",
            vm_mac(host)
        ));
    }

    /// A network's rows in order, such as `vm3@11` for a VM's MAC and `flood@11`.
    pub fn rows(&self, network: &str) -> Vec<String> {
        if !self.edit("list-ls").lines().any(|it| it == network) {
            return Vec::new();
        }
        let brief = |line: &str| {
            let (mac, locator) = line.trim().split_once(" -> ")?;
            let vm = u8::from_str_radix(mac.rsplit(':').next()?, 16);
            let what = vm.map_or("flood".to_owned(), |it| format!("vm{it}"));
            Some(format!("{what}@{}", locator.rsplit('.').next()?))
        };
        let list = self.edit(&format!("list-remote-macs {network}"));
        let mut rows = Vec::from_iter(list.lines().filter_map(brief));
        rows.sort_unstable();
        rows
    }

    #[track_caller]
    pub fn wait_for_rows(&self, network: &str, expected: &[&str]) {
        let _ = wait_until("the rows", || self.rows(network) == expected);
        assert_eq!(self.rows(network), expected);
    }

    pub fn overlay(&self, host: u8) -> Value {
        let mut file = overlay(host, 1, json!({}));
        file["fdb"] = self.servers().into();
        file
    }

    pub fn host(&self, host: u8) -> Lab {
        let lab = Lab::with_patch_port();
        lab.write_overlay(&self.overlay(host));
        lab
    }
}
