//! Network namespaces, for tests that send real traffic.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::Arc;
use std::{panic, thread};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::{Error, Result, programs, tools};

/// A private network namespace. Making one needs root.
///
/// It has no name, so nothing is left to clean up: the kernel removes it, with its devices, once
/// this value, its clones, and the processes and sockets inside it are gone.
#[derive(Clone, Debug)]
pub struct Namespace {
    handle: Arc<File>,
}

impl Namespace {
    /// Makes a namespace that holds only a loopback device, which is down.
    pub fn new() -> Result<Self> {
        let handle = open_new_namespace()
            .map_err(|cause| Error::io("make a network namespace, which needs root", cause))?;
        Ok(Self {
            handle: handle.into(),
        })
    }

    /// What to give `ip` as `netns`, to put a device in this namespace.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", process::id(), self.handle.as_raw_fd()).into()
    }

    /// Calls `work` on a thread in the namespace. Sockets and processes that it makes stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        let inside = || {
            move_into_link_name_space(self.handle.as_fd(), Some(LinkNameSpaceType::Network))
                .map_err(|cause| Error::io("enter a network namespace", cause))?;
            Ok(work())
        };
        thread::scope(|scope| scope.spawn(inside).join())
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Runs a program in the namespace to its end, and returns its output.
    pub fn run(
        &self,
        program: &str,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        let mut command = command(program);
        command.args(args);
        self.enter(|| tools::run(&mut command, ""))?
    }
}

fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", programs::search_path());
    command
}

/// The `unshare` call has no safe wrapper, so the program of that name makes it.
fn open_new_namespace() -> io::Result<File> {
    let mut holder = command("unshare")
        .args(["--net", "sh", "-c", "echo && read -r _"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // Until the shell speaks, the process may still be in the caller's namespace.
    let is_inside = (holder.stdout.as_mut()).is_some_and(|out| out.read_exact(&mut [0]).is_ok());
    let handle = is_inside.then(|| File::open(format!("/proc/{}/ns/net", holder.id())));
    holder.kill()?;
    let stderr = holder.wait_with_output()?.stderr;
    handle.unwrap_or_else(|| Err(io::Error::other(String::from_utf8_lossy(&stderr).trim())))
}
