//! Starting, ending and stalling the two daemons.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::{Daemon, Error, Result, Sandbox, wait_until};

/// A daemon's process, which is killed and reaped when dropped.
#[derive(Debug)]
struct Process {
    child: Child,
    stalled: bool,
}

impl Process {
    fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug, Default)]
pub(crate) struct Daemons {
    switch: Mutex<Option<Process>>,
    database: Mutex<Option<Process>>,
}

impl Daemons {
    /// The daemon's process, or `None` if it has ended for any reason.
    fn get(&self, daemon: Daemon) -> MutexGuard<'_, Option<Process>> {
        let slot = match daemon {
            Daemon::Switch => &self.switch,
            Daemon::Database => &self.database,
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|process| process.has_exited());
        slot
    }

    pub(crate) fn answers(&self, daemon: Daemon) -> bool {
        matches!(&*self.get(daemon), Some(process) if !process.stalled)
    }

    pub(crate) fn kill(&self, daemon: Daemon) {
        *self.get(daemon) = None;
    }

    pub(crate) fn stall(&self, daemon: Daemon) -> Result<()> {
        let mut slot = self.get(daemon);
        let process = slot.as_mut().ok_or(Error::NotRunning(daemon))?;
        let pid = Pid::from_child(&process.child);
        // A signal takes effect some time after it is sent. NOWAIT leaves the reaping to `Child`.
        let halted = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        kill_process(pid, Signal::STOP)
            .and_then(|()| retry_on_intr(|| waitid(WaitId::Pid(pid), halted)))
            .map_err(|cause| Error::io(format!("stall {daemon}"), cause))?;
        process.stalled = true;
        Ok(())
    }

    pub(crate) fn resume(&self, daemon: Daemon) -> Result<()> {
        let mut slot = self.get(daemon);
        let process = slot.as_mut().ok_or(Error::NotRunning(daemon))?;
        kill_process(Pid::from_child(&process.child), Signal::CONT)
            .map_err(|cause| Error::io(format!("resume {daemon}"), cause))?;
        process.stalled = false;
        Ok(())
    }

    pub(crate) fn is_running(&self, daemon: Daemon) -> bool {
        self.get(daemon).is_some()
    }
}

/// Starts a daemon in `sandbox`, and waits until it is ready or has exited.
pub(crate) fn launch(sandbox: &Sandbox, daemon: Daemon) -> Result<()> {
    let can_configure = daemon == Daemon::Database || sandbox.daemons.answers(Daemon::Database);
    let mut slot = sandbox.daemons.get(daemon);
    if slot.is_some() {
        return Err(Error::AlreadyRunning(daemon));
    }
    let spawned = match &sandbox.namespace {
        Some(namespace) => namespace.enter(|| spawn(sandbox, daemon))?,
        None => spawn(sandbox, daemon),
    };
    let (mut process, mut log) =
        spawned.map_err(|cause| Error::io(format!("start {daemon}"), cause))?;

    // Both daemons log their version at the point where `--detach` would return.
    let banner = format!("|{daemon} (Open vSwitch) ");
    let control_socket = format!("{daemon}.{}.ctl", process.child.id());
    let mut logged = Vec::new();
    let mut exit = None;
    wait_until(&format!("{daemon} to start"), || {
        exit = process.child.try_wait().ok().flatten();
        let _ = log.read_to_end(&mut logged);
        exit.is_some()
            || String::from_utf8_lossy(&logged).contains(&banner)
            || !can_configure && sandbox.dir().join(&control_socket).exists()
    })?;
    if let Some(status) = exit {
        return Err(Error::Failed {
            command: daemon.to_string(),
            status,
            stderr: String::from_utf8_lossy(&logged).trim().to_owned(),
        });
    }
    *slot = Some(process);
    Ok(())
}

/// Gives the new process, and its log from the point where it starts to write.
fn spawn(sandbox: &Sandbox, daemon: Daemon) -> std::io::Result<(Process, File)> {
    // Standard error rather than `--log-file`, which the switch writes asynchronously.
    let path = sandbox.log_path(daemon);
    let stderr = File::options().create(true).append(true).open(&path)?;
    let mut log = File::open(&path)?;
    log.seek(SeekFrom::End(0))?;
    let child = sandbox
        .command(daemon.program())
        .args(["--pidfile", "-vsyslog:off", "-vfile:off"])
        .args(daemon.arguments(sandbox.namespace.is_some()))
        .current_dir(sandbox.dir())
        .stdout(Stdio::null())
        .stderr(stderr)
        .spawn()?;
    let stalled = false;
    Ok((Process { child, stalled }, log))
}
