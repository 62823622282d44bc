//! The switch that the contenders share, and the result that each must leave on it.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use flow_sync_benches::Workload;
use ovs_sandbox::Sandbox;

use crate::Setup;
use crate::floor::ReadyBundle;

pub const BRIDGE: &str = "br-tun";

pub struct Arena {
    pub ovs: Sandbox,
    pub flow_sync: PathBuf,
    pub flow_file: PathBuf,
    pub bundle: ReadyBundle,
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
            expected,
        })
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
        self.ovs
            .ofctl_with_input(["--bundle", "add-flows", BRIDGE, "-"], &deletes)?;
        let left = self.expected.len() - self.expected.len().div_ceil(100);
        let count = self.ovs.ofctl(["dump-aggregate", BRIDGE])?;
        ensure!(
            count.trim().ends_with(&format!("flow_count={left}")),
            "the deletes left {count}"
        );
        Ok(())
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
