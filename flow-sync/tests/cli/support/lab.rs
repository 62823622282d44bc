//! A private switch with a bridge `br0`, and a folder of flow files.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ovs_sandbox::{Sandbox, wait_until};

use super::process::{Outcome, Process};
use super::witness::Witness;
use super::{BASE, text};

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
        let mut command = self.ovs.command(env!("CARGO_BIN_EXE_flow-sync"));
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
}

fn sorted(flows: &[impl AsRef<str>]) -> Vec<&str> {
    let mut flows: Vec<_> = flows.iter().map(AsRef::as_ref).collect();
    flows.sort_unstable();
    flows
}
