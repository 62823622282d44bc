//! `flow-sync run`, watched from outside.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use ovs_sandbox::Daemon;

use crate::arena::{Arena, BRIDGE};
use crate::floor::RawSwitch;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Running {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Running {
    /// Returns once the bridge is in sync.
    pub fn start(arena: &Arena) -> Result<Self> {
        let mut command = arena.ovs.command(&arena.flow_sync);
        let mut child = command
            .args(["run", "--exclusive", BRIDGE])
            .arg(&arena.flow_file)
            .stderr(Stdio::piped())
            .spawn()?;
        let log = BufReader::new(child.stderr.take().context("no log")?).lines();
        let mut running = Self { child, log };
        running.wait_for("in sync")?;
        Ok(running)
    }

    /// Kills the switch and starts it after `outage`. Returns the seconds from the hello that it
    /// gives a connection of ours to flow-sync's word that the flows are back.
    pub fn restart_switch(&mut self, arena: &Arena, outage: Duration) -> Result<f64> {
        arena.ovs.kill(Daemon::Switch)?;
        thread::sleep(outage);
        let socket = arena.ovs.mgmt_socket(BRIDGE);
        let first_hello = || {
            let deadline = Instant::now() + PATIENCE;
            loop {
                match RawSwitch::connect(&socket) {
                    Ok(switch) => return Ok(switch.hello_at),
                    Err(error) if Instant::now() > deadline => return Err(error),
                    Err(_) => thread::sleep(Duration::from_millis(1)),
                }
            }
        };
        thread::scope(|scope| {
            let (hello, launch) = (
                scope.spawn(first_hello),
                scope.spawn(|| arena.ovs.launch(Daemon::Switch)),
            );
            self.wait_for("repaired")?;
            let repaired = Instant::now();
            launch
                .join()
                .map_err(|_| anyhow!("the launch panicked"))??;
            let hello = hello
                .join()
                .map_err(|_| anyhow!("the witness panicked"))??;
            Ok(repaired.duration_since(hello).as_secs_f64())
        })
    }

    /// Fails if the connection or a bundle was lost on the way, which a benchmark must not hide.
    fn wait_for(&mut self, needle: &str) -> Result<()> {
        let mut losses = 0;
        for line in &mut self.log {
            let line = line?;
            losses += usize::from(line.contains("lost the switch"));
            if line.contains(needle) {
                return Ok(());
            } else if losses > 1 || line.contains("ERROR") || line.contains("dropped a bundle") {
                bail!("flow-sync run: {line}");
            }
        }
        bail!("flow-sync run has ended")
    }

    /// The processor time of all its threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        let mut nanoseconds = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let stats = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += stats.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }

    pub fn peak_bytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(peak.context("no peak memory")?.parse::<f64>()? * 1024.0)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
