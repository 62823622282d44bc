//! `flow-sync run`, `guard` or `host`, watched from outside.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use ovs_sandbox::{Daemon, wait_until};

use crate::arena::{Arena, BRIDGE, STATE_DIR};
use crate::floor::RawSwitch;

const PATIENCE: Duration = Duration::from_secs(120);
const REST: Duration = Duration::from_millis(100);

pub struct Running {
    child: Child,
    log: Receiver<io::Result<String>>,
}

impl Running {
    /// Returns once the bridge is in sync.
    pub fn start(arena: &Arena) -> Result<Self> {
        Self::run(arena, &[&arena.flow_file.to_string_lossy()])
    }

    /// The same with other files, and perhaps flags. Paths count from the arena's folder.
    pub fn run(arena: &Arena, args: &[&str]) -> Result<Self> {
        Self::spawn(arena, &[&["run", "--exclusive", BRIDGE], args].concat())
    }

    /// Returns once a guard with an empty state folder has read the bridge, and saved it.
    pub fn guard(arena: &Arena) -> Result<Self> {
        Self::saving(arena, &["guard", BRIDGE])
    }

    /// The same for `flow-sync host`.
    pub fn host(arena: &Arena) -> Result<Self> {
        Self::saving(arena, &["host"])
    }

    fn saving(arena: &Arena, args: &[&str]) -> Result<Self> {
        let _ = fs::remove_dir_all(arena.state_dir());
        let running = Self::spawn(arena, &[args, &["--state-dir", STATE_DIR]].concat())?;
        wait_until("the first save", || arena.spare_copy().exists())?;
        Ok(running)
    }

    fn spawn(arena: &Arena, args: &[&str]) -> Result<Self> {
        Self::of(&mut arena.flow_sync(args))
    }

    /// Returns once the daemon says that a bridge is in sync.
    pub fn of(command: &mut Command) -> Result<Self> {
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().context("no log")?).lines();
        // A daemon whose log nobody reads would block on it.
        let (sender, log) = mpsc::channel();
        thread::spawn(move || lines.try_for_each(|it| sender.send(it)));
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
    pub fn wait_for(&mut self, needle: &str) -> Result<()> {
        let mut losses = 0;
        for line in &self.log {
            let line = line?;
            losses += usize::from(line.contains("lost the switch"));
            if line.contains(needle) {
                return Ok(());
            } else if losses > 1 || line.contains("ERROR") || line.contains("dropped a bundle") {
                bail!("flow-sync: {line}");
            }
        }
        bail!("flow-sync has ended")
    }

    /// Passes over what it has logged so far.
    pub fn skip_log(&mut self) {
        self.log.try_iter().for_each(drop);
    }

    /// The processor time of all its threads, including those that have ended.
    pub fn cpu_time(&self) -> Result<Duration> {
        cpu_time_of(self.child.id())
    }

    /// The seconds of processor time that it takes for `work`, and for whatever that leaves it to do.
    pub fn cost_of(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<f64> {
        let before = self.cpu_time_at_rest()?;
        work(self)?;
        Ok((self.cpu_time_at_rest()? - before).as_secs_f64())
    }

    /// Waits until it has next to nothing to do.
    pub fn cpu_time_at_rest(&self) -> Result<Duration> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let before = self.cpu_time()?;
            thread::sleep(REST);
            let after = self.cpu_time()?;
            if after - before < REST / 50 {
                return Ok(after);
            }
        }
        bail!("flow-sync does not come to rest")
    }

    /// How much it has sent towards the disk.
    pub fn bytes_written(&self) -> Result<u64> {
        let io = fs::read_to_string(format!("/proc/{}/io", self.child.id()))?;
        let bytes = io.lines().find_map(|it| it.strip_prefix("write_bytes: "));
        Ok(bytes.context("no count of bytes")?.parse()?)
    }

    pub fn peak_bytes(&self) -> Result<f64> {
        self.memory("VmHWM:")
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        self.memory("VmRSS:")
    }

    fn memory(&self, label: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let size =
            (status.lines()).find_map(|it| it.strip_prefix(label)?.trim().strip_suffix(" kB"));
        Ok(size.context("no figure for its memory")?.parse::<f64>()? * 1024.0)
    }
}

pub fn cpu_time_of(process: u32) -> Result<Duration> {
    Ok(clock_gettime(clock_getcpuclockid(Pid::from_raw(process.try_into()?))?)?.into())
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
