//! The switch's and the database's own accounts of the messages that they saw.

use ovs_sandbox::{Daemon, Sandbox};

/// Reads the switch's debug log from a given moment on, until the switch restarts.
pub struct Witness<'a> {
    ovs: &'a Sandbox,
    start: usize,
}

impl<'a> Witness<'a> {
    pub(super) fn start(ovs: &'a Sandbox) -> Self {
        ovs.appctl(["vlog/set", "vconn:console:dbg"]).unwrap();
        ovs.appctl(["vlog/disable-rate-limit", "vconn"]).unwrap();
        let start = ovs.log(Daemon::Switch).unwrap().len();
        Self { ovs, start }
    }

    pub fn log(&self) -> String {
        self.ovs.log(Daemon::Switch).unwrap().split_off(self.start)
    }

    /// Leaves out the switch's replies, since an error quotes the message that caused it.
    fn received(&self) -> String {
        let log = self.log();
        let records = log.split("|vconn|DBG|");
        records
            .filter(|record| record.contains(": received: "))
            .collect()
    }

    /// Every flow-mod, bundled or not, as the switch prints it.
    pub fn flow_mods(&self) -> Vec<String> {
        flow_mods_in(&self.received())
    }

    /// The flow-mods that came before each request to commit a bundle.
    pub fn bundles(&self) -> Vec<Vec<String>> {
        let log = self.received();
        let mut bundles: Vec<_> = log.split("type=COMMIT_REQUEST").map(flow_mods_in).collect();
        bundles.pop();
        bundles
    }

    #[track_caller]
    pub fn assert_no_flow_mod(&self) {
        assert!(self.log().contains("OFPT_HELLO"), "nobody has connected");
        assert_eq!(self.flow_mods(), [""; 0]);
    }
}

fn flow_mods_in(log: &str) -> Vec<String> {
    let flow_mods = log.lines().filter(|line| line.contains("OFPT_FLOW_MOD"));
    flow_mods.map(str::to_owned).collect()
}

/// Reads the database's debug log from a given moment on.
pub struct DatabaseWitness<'a> {
    ovs: &'a Sandbox,
    start: usize,
}

impl<'a> DatabaseWitness<'a> {
    pub(super) fn start(ovs: &'a Sandbox) -> Self {
        let verbose = ["-t", "ovsdb-server", "vlog/set", "jsonrpc:console:dbg"];
        ovs.appctl(verbose).unwrap();
        let start = ovs.log(Daemon::Database).unwrap().len();
        Self { ovs, start }
    }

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
