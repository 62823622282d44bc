//! The switch that the contenders share, and the result that each must leave on it.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use flow_sync_benches::Workload;
use ovs_sandbox::Sandbox;

use crate::Setup;
use crate::floor::ReadyBundle;

pub const BRIDGE: &str = "br-tun";
pub const STATE_DIR: &str = "state";

pub struct Arena {
    pub ovs: Sandbox,
    pub flow_sync: PathBuf,
    pub flow_file: PathBuf,
    pub bundle: ReadyBundle,
    /// For how long to watch a daemon that has nothing to do.
    pub idle_time: Duration,
    expected: Vec<String>,
}

impl Arena {
    /// A bridge with the workload's ports, and its flows as `ovs-ofctl add-flows` installs them.
    pub(crate) fn new(workload: &Workload, setup: &Setup) -> Result<Self> {
        let ovs = Sandbox::start()?;
        ovs.add_bridge(BRIDGE)?;
        workload.add_ports(&ovs, BRIDGE)?;
        let flow_file = ovs.dir().join("workload.flows");
        workload.write_flows(BufWriter::new(File::create(&flow_file)?))?;
        let add = ["--bundle", "add-flows", BRIDGE].map(AsRef::as_ref);
        ovs.ofctl(add.into_iter().chain([flow_file.as_os_str()]))?;
        let expected = ovs.dump_flows(BRIDGE)?;
        ensure!(
            expected.len() == workload.flow_count(),
            "the switch kept only {} of the workload's flows",
            expected.len()
        );
        Ok(Self {
            ovs,
            flow_sync: setup.flow_sync.clone(),
            bundle: ReadyBundle::of(&flow_file)?,
            flow_file,
            idle_time: setup.scaled(Duration::from_secs(4)),
            expected,
        })
    }

    /// A bridge with three flows.
    pub(crate) fn small(setup: &Setup) -> Result<Self> {
        Self::new(&Workload::new(1, 1, 0)?, setup)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.ovs.dir().join(STATE_DIR)
    }

    /// The file that a guard writes last when it saves all flows.
    pub fn spare_copy(&self) -> PathBuf {
        self.state_dir().join(format!("{BRIDGE}.snapshot"))
    }

    /// The command, to be run in the arena's folder.
    pub fn flow_sync(&self, args: &[&str]) -> Command {
        let mut command = self.ovs.command(&self.flow_sync);
        command.current_dir(self.ovs.dir()).args(args);
        command
    }

    /// Has the daemon answer `status` or `reload`. Something may be held.
    pub fn ask(&self, verb: &str) -> Result<()> {
        let output = self.flow_sync(&[verb, BRIDGE]).output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "{verb}: {output:?}"
        );
        Ok(())
    }

    /// Replaces a file in the arena's folder in one step.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let (draft, path) = (self.ovs.dir().join(".draft"), self.ovs.dir().join(name));
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&draft, text)?;
        Ok(fs::rename(draft, path)?)
    }

    pub fn add_flows(&self, text: &str) -> Result<()> {
        self.ovs
            .ofctl_with_input(["--bundle", "add-flows", BRIDGE, "-"], text)?;
        Ok(())
    }

    /// Fails unless the bridge has this many flows that pass the filter.
    pub fn check_count(&self, filter: &str, flows: usize) -> Result<()> {
        let count = self.ovs.ofctl(["dump-aggregate", BRIDGE, filter])?;
        let is_right = count.trim().ends_with(&format!("flow_count={flows}"));
        ensure!(is_right, "expected {flows} flows, but got {count}");
        Ok(())
    }

    pub fn delete_every_hundredth(&self) -> Result<()> {
        let doomed = self
            .expected
            .iter()
            .step_by(100)
            .filter_map(|flow| flow.split_once(", ")?.1.split_once(" actions="));
        let deletes: String = doomed
            .map(|(key, _)| format!("delete_strict {key}\n"))
            .collect();
        self.add_flows(&deletes)?;
        self.check_count("", self.expected.len() - self.expected.len().div_ceil(100))
    }

    /// Waits for the switch to finish the work that the last change left it.
    pub fn settle(&self) -> Result<()> {
        self.ovs.appctl(["revalidator/wait"])?;
        Ok(())
    }

    /// Fails unless the bridge holds just the workload's flows.
    pub fn check_flows(&self) -> Result<()> {
        let flows = self.ovs.dump_flows(BRIDGE)?;
        let (count, expected) = (flows.len(), self.expected.len());
        ensure!(count == expected, "it left {count} flows, not {expected}");
        match flows.iter().zip(&self.expected).find(|(a, b)| a != b) {
            Some((flow, expected)) => bail!("it left `{flow}` in place of `{expected}`"),
            None => Ok(()),
        }
    }
}
