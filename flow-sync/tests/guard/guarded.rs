//! A guard on `br0`, with its snapshots in the folder `state`.

use std::collections::BTreeSet;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;

use crate::support::{BASE, Lab, Process, text};

pub const GUARD: &str = "guard br0 --state-dir state";
pub const SNAPSHOT: &str = "state/br0.snapshot";
/// A controller that never answers: having one is what matters.
pub const SET_CONTROLLER: &str = "set-controller br0 unix:no-controller.sock";

/// A bridge with `BASE`, and a guard that has saved it.
pub fn guarded(args: &str) -> (Lab, Process) {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let guard = lab.guard(args);
    lab.wait_for_save();
    (lab, guard)
}

/// Ends a guard as a service manager does.
#[track_caller]
pub fn stop(guard: Process) {
    guard.signal(Signal::TERM);
    guard.finish().exits(0);
}

/// `count` flows in table 5, as `ovs-ofctl` dumps them.
pub fn many_flows(count: u32, port: u16) -> Vec<String> {
    let flow = |n| format!("table=5, priority=5,reg0={n:#x} actions=output:{port}");
    (1..=count).map(flow).collect()
}

impl Lab {
    pub fn spawn_guard(&self, args: &str) -> Process {
        self.spawn(&format!("{GUARD} {args}"))
    }

    /// Starts a guard and waits for its first mirror.
    #[track_caller]
    pub fn guard(&self, args: &str) -> Process {
        let guard = self.spawn_guard(args);
        guard.wait_for_mention("guarding");
        guard
    }

    /// The snapshot as a flow file, or nothing if there is none.
    pub fn saved(&self) -> String {
        self.flow_sync("dump br0 --state-dir state").stdout
    }

    /// Waits until the snapshot holds just what the bridge holds now.
    #[track_caller]
    pub fn wait_for_save(&self) {
        let live = entries(&self.flow_sync("dump br0").exits(0).stdout);
        let mut saved = BTreeSet::new();
        let result = wait_until("the snapshot", || {
            saved = entries(&self.saved());
            saved == live
        });
        let missing: Vec<_> = live.difference(&saved).take(10).collect();
        let extra: Vec<_> = saved.difference(&live).take(10).collect();
        assert!(result.is_ok(), "unsaved {missing:#?}, extra {extra:#?}");
    }

    #[track_caller]
    pub fn wait_for_saved(&self, needle: &str) {
        let what = format!("{needle:?} in the snapshot");
        wait_until(&what, || self.saved().contains(needle)).unwrap();
    }

    /// Waits until the guard has dealt with all that happened to the flows so far, so what it has
    /// not done, it is not going to do. The bridge must hold a flow.
    #[track_caller]
    pub fn settle(&self) {
        self.ofctl("add-flow br0 table=99,actions=drop");
        self.wait_for_saved("table=99");
        self.ofctl("del-flows br0 table=99");
        let is_gone = || !self.saved().contains("table=99");
        wait_until("the delete to be saved", is_gone).unwrap();
    }

    pub fn crash(&self) {
        self.ovs.restart(Daemon::Switch).unwrap();
    }

    pub fn restart_cleanly(&self) {
        self.ovs.stop(Daemon::Switch).unwrap();
        self.ovs.launch(Daemon::Switch).unwrap();
    }

    /// Has the switch drop its flows, groups and meters, with no restart.
    pub fn flush(&self) {
        match self.vsctl("get-controller br0").is_empty() {
            true => self.vsctl(SET_CONTROLLER),
            false => self.vsctl("del-controller br0"),
        };
    }

    /// Kills the switch, changes the database, and launches the switch again.
    pub fn crash_and(&self, vsctl: &str) {
        self.ovs.kill(Daemon::Switch).unwrap();
        self.vsctl(&format!("--no-wait {vsctl}"));
        self.ovs.launch(Daemon::Switch).unwrap();
    }

    /// Deletes every flow and adds these, in one bundle.
    pub fn replace_flows(&self, flows: &[impl AsRef<str>]) {
        let input = format!("delete\n{}", text(flows));
        let args = ["--bundle", "add-flows", "br0", "-"];
        self.ovs.ofctl_with_input(args, &input).unwrap();
    }

    /// Adds a flow over another OpenFlow version than 1.3.
    pub fn add_flow_over(&self, version: &str, flow: &str) {
        let args = ["add-flow", "br0", flow];
        self.ovs.ofctl_over(version, args).unwrap();
    }

    /// The flows, groups, meters and TLV mappings, sorted.
    pub fn contents(&self) -> Vec<String> {
        let dumps = ["dump-groups br0", "dump-meters br0", "dump-tlv-map br0"];
        let dumps = dumps.map(|dump| self.ofctl(dump)).concat();
        let lines = dumps.lines().filter(|line| !line.contains("xid="));
        let mut contents = self.flows();
        contents.extend(lines.map(|line| line.trim().to_owned()));
        contents.sort_unstable();
        contents
    }

    /// Checks that all that the bridge holds now is back after a crash.
    #[track_caller]
    pub fn assert_survives_a_crash(&self) {
        let before = self.contents();
        self.wait_for_save();
        self.crash();
        let result = wait_until("the restore", || self.contents() == before);
        let [before, after] = [before, self.contents()].map(BTreeSet::from_iter);
        let differences: Vec<_> = before.symmetric_difference(&after).take(20).collect();
        assert!(result.is_ok(), "these differ: {differences:#?}");
    }
}

/// A flow file's lines, without comments.
fn entries(file: &str) -> BTreeSet<String> {
    let lines = file.lines().filter_map(|line| line.split('#').next());
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    lines.map(str::to_owned).collect()
}
