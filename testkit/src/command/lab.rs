//! A private switch with a bridge `br0`, and a folder of flow files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ovs_sandbox::{Daemon, Sandbox, wait_until};
use serde_json::{Map, Value};

use super::guard::{GUARD, SET_CONTROLLER};
use super::overlay::{comparable, tunnel, vm_mac};
use super::process::{Outcome, Process};
use super::witness::{DatabaseWitness, Witness};
use super::{BASE, program, text};

/// Command lines are given as one string, and split at white space.
pub struct Lab {
    pub ovs: Sandbox,
}

impl Lab {
    /// An empty `br0` with the ports `vm1`, `vm2` and `vm3`, numbered so, and `main.flows`.
    pub fn new() -> Self {
        let lab = Self::without_bridge();
        lab.add_bridge();
        lab
    }

    pub fn without_bridge() -> Self {
        let ovs = Sandbox::start().unwrap();
        let lab = Self { ovs };
        lab.write("main.flows", &BASE);
        lab
    }

    pub fn add_bridge(&self) {
        self.ovs.add_bridge("br0").unwrap();
        for number in 1..=3 {
            self.add_port(&format!("vm{number}"), number);
        }
    }

    pub fn add_port(&self, name: &str, number: u16) {
        self.ovs.add_port("br0", name, number).unwrap();
    }

    /// Where a file is that `flow-sync` knows by this relative name.
    pub fn path(&self, name: &str) -> PathBuf {
        self.ovs.dir().join("files").join(name)
    }

    /// Creates or replaces a file in one step, by renaming.
    pub fn write(&self, name: &str, lines: &[impl AsRef<str>]) {
        let (draft, path) = (self.ovs.dir().join("draft"), self.path(name));
        fs::write(&draft, text(lines)).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// `flow-sync`, for a test that must change its environment before [`Self::spawn_command`].
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.ovs.command(program());
        command
            .args(args.split_whitespace())
            .current_dir(self.path(""))
            .env_remove("CLICOLOR_FORCE")
            .env_remove("NO_COLOR");
        command
    }

    pub fn spawn_command(&self, command: &mut Command) -> Process {
        Process::spawn(command, self.ovs.dir())
    }

    pub fn spawn(&self, args: &str) -> Process {
        self.spawn_command(&mut self.command(args))
    }

    /// Runs `flow-sync` to its end.
    pub fn flow_sync(&self, args: &str) -> Outcome {
        self.spawn(args).finish()
    }

    /// Starts `flow-sync run br0` and waits for its first sync.
    #[track_caller]
    pub fn run(&self, args: &str) -> Process {
        let mut daemon = self.spawn(&format!("run br0 {args}"));
        daemon.wait_for_log("in sync");
        daemon
    }

    /// The verbs that the help lists.
    pub fn verbs(&self) -> Vec<String> {
        let help = self.flow_sync("-h").stdout;
        let lines = help.lines().take_while(|line| *line != "Options:");
        // A line that is indented further goes on with the description above it.
        let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    pub fn vsctl(&self, args: &str) -> String {
        self.ovs.vsctl(args.split_whitespace()).unwrap()
    }

    #[track_caller]
    pub fn ofctl(&self, args: &str) -> String {
        self.ovs.ofctl(args.split_whitespace()).unwrap()
    }

    /// Adds flows behind `flow-sync`'s back.
    #[track_caller]
    pub fn add_flows(&self, flows: &[impl AsRef<str>]) {
        let args = ["add-flows", "br0", "-"];
        self.ovs.ofctl_with_input(args, &text(flows)).unwrap();
    }

    /// Makes `br0` receive one Ethernet frame from 02:00:00:00:00:01.
    pub fn receive_packet(&self, port: &str) {
        let frame = "eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x88b5)";
        let args = ["netdev-dummy/receive", port, frame];
        self.ovs.appctl(args).unwrap();
    }

    pub fn flows(&self) -> Vec<String> {
        self.ovs.dump_flows("br0").unwrap()
    }

    /// The flows as a dump in another version than 1.3 shows them.
    pub fn flows_in(&self, version: &str) -> Vec<String> {
        self.lines_in(version, "--no-stats --no-names dump-flows br0")
    }

    /// What `ovs-ofctl` prints over that version, sorted and without the replies' headers.
    #[track_caller]
    pub fn lines_in(&self, version: &str, args: &str) -> Vec<String> {
        let output = self
            .ovs
            .ofctl_over(version, args.split_whitespace())
            .unwrap();
        let lines = output.lines().filter(|line| !line.contains("xid="));
        let mut lines: Vec<_> = lines.map(|line| line.trim().to_owned()).collect();
        lines.sort_unstable();
        lines
    }

    /// Checks that `br0` holds just these flows, in any order.
    #[track_caller]
    pub fn assert_flows(&self, expected: &[impl AsRef<str>]) {
        assert_eq!(self.flows(), sorted(expected));
    }

    /// Waits until `br0` holds just these flows, in any order.
    #[track_caller]
    pub fn wait_for_flows(&self, expected: &[impl AsRef<str>]) {
        let expected = sorted(expected);
        let mut seen = None;
        let result = wait_until("the flows", || {
            seen = self.ovs.dump_flows("br0").ok();
            seen.as_ref().is_some_and(|seen| *seen == expected)
        });
        assert!(result.is_ok(), "expected {expected:#?}, saw {seen:#?}");
    }

    /// Waits until `br0` holds these flows, whatever else it holds.
    #[track_caller]
    pub fn wait_for_at_least(&self, expected: &[impl AsRef<str>]) {
        let mut missing = Vec::new();
        let result = wait_until("the flows", || {
            let seen = BTreeSet::from_iter(self.flows());
            missing = sorted(expected);
            missing.retain(|flow| !seen.contains(*flow));
            missing.is_empty()
        });
        let (count, all) = (missing.len(), expected.len());
        missing.truncate(5);
        assert!(result.is_ok(), "{count} of {all} are missing: {missing:#?}");
    }

    /// How often the switch has paused a flow monitor since it started.
    pub fn monitor_pauses(&self) -> u64 {
        let args = ["coverage/read-counter", "ofmonitor_pause"];
        self.ovs.appctl(args).unwrap().trim().parse().unwrap()
    }

    /// Deletes the canary and waits for `run` to put it back. By then, `run` has dealt with all
    /// that happened to the flows before, so what it has not done, it is not going to do.
    #[track_caller]
    pub fn catch_up(&self) {
        self.ofctl("del-flows br0 table=9");
        wait_until("the canary's return", || {
            self.ofctl("dump-flows br0 table=9").contains("actions=")
        })
        .unwrap();
    }

    /// Starts to record the OpenFlow messages that the switch sees.
    pub fn witness(&self) -> Witness<'_> {
        Witness::start(&self.ovs)
    }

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
        DatabaseWitness::start(&self.ovs)
    }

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
        if self.vsctl("get-controller br0").is_empty() {
            self.vsctl(SET_CONTROLLER);
        } else {
            self.vsctl("del-controller br0");
        }
    }

    /// Deletes every flow with a bare `del-flows`.
    pub fn delete_all(&self) {
        self.ofctl("del-flows br0");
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

    /// The lines in which `ovs-ofctl` dumps the groups, meters and TLV mappings.
    pub fn resources(&self) -> Vec<String> {
        let dumps = ["dump-groups br0", "dump-meters br0", "dump-tlv-map br0"];
        let dumps = dumps.map(|dump| self.ofctl(dump)).concat();
        let lines = dumps.lines().filter(|line| !line.contains("xid="));
        lines.map(|line| line.trim().to_owned()).collect()
    }

    /// The flows, groups, meters and TLV mappings, sorted.
    pub fn contents(&self) -> Vec<String> {
        let mut contents = self.flows();
        contents.extend(self.resources());
        contents.sort_unstable();
        contents
    }

    /// Waits until [`Self::contents`] gives this.
    #[track_caller]
    pub fn wait_for_contents(&self, expected: &[String]) {
        let result = wait_until("the restore", || self.contents() == expected);
        let [before, after] = [expected.to_vec(), self.contents()].map(BTreeSet::from_iter);
        let differences: Vec<_> = before.symmetric_difference(&after).take(20).collect();
        assert!(result.is_ok(), "these differ: {differences:#?}");
    }

    /// Checks that all that the bridge holds now is back after a crash.
    #[track_caller]
    pub fn assert_survives_a_crash(&self) {
        let before = self.contents();
        self.wait_for_save();
        self.crash();
        self.wait_for_contents(&before);
    }

    /// Makes table 3 `refuse` or `evict` flows beyond `limit`.
    pub fn limit_table(&self, limit: usize, policy: &str) {
        self.vsctl(&format!(
            "-- --id=@table create flow_table flow_limit={limit} overflow_policy={policy} \
             -- set bridge br0 flow_tables:3=@table"
        ));
    }

    pub fn lift_limit(&self) {
        self.vsctl("clear bridge br0 flow_tables");
    }
}

fn sorted(flows: &[impl AsRef<str>]) -> Vec<&str> {
    let mut flows: Vec<_> = flows.iter().map(AsRef::as_ref).collect();
    flows.sort_unstable();
    flows
}

/// A flow file's lines, without comments.
fn entries(file: &str) -> BTreeSet<String> {
    let lines = file.lines().filter_map(|line| line.split('#').next());
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    lines.map(str::to_owned).collect()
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
