//! The private switch's control socket. One connection is far quicker than an `ovs-appctl` for each packet.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
/// Open vSwitch 3.1 follows a loop through `ct` until it has no memory left. Unlike a time, its
/// growth does not depend on how busy the machine is.
const MAX_GROWTH_KIB: u64 = 32 << 10;

pub struct Appctl {
    socket: UnixStream,
    pid: u32,
}

pub enum Answer {
    Done(String),
    Refused(String),
    /// The switch is still at work, and its answer keeps growing.
    Endless,
}

#[derive(Deserialize)]
struct Reply {
    result: Option<String>,
    error: Option<String>,
}

impl Appctl {
    pub fn connect(run_dir: &Path) -> Result<Self> {
        let pid = fs::read_to_string(run_dir.join("ovs-vswitchd.pid"))?;
        let pid: u32 = pid.trim().parse()?;
        let socket = UnixStream::connect(run_dir.join(format!("ovs-vswitchd.{pid}.ctl")))?;
        socket.set_read_timeout(Some(POLL))?;
        Ok(Self { socket, pid })
    }

    pub fn call(&mut self, command: &str, arguments: &[&str]) -> Result<Answer> {
        let request = json!({ "id": 0, "method": command, "params": arguments });
        self.socket.write_all(request.to_string().as_bytes())?;
        let (start, mut first_size) = (Instant::now(), None);
        let (mut reply, mut chunk) = (Vec::new(), [0; 1 << 16]);
        loop {
            match self.socket.read(&mut chunk) {
                Ok(0) => bail!("the private switch has crashed"),
                Ok(count) => reply.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if let Some(size) = self.resident_kib()
                        && size > *first_size.get_or_insert(size) + MAX_GROWTH_KIB
                    {
                        return Ok(Answer::Endless);
                    }
                    let is_in_time = start.elapsed() < TIMEOUT;
                    ensure!(is_in_time, "the private switch did not answer in time");
                    continue;
                }
                Err(error) => return Err(error).context("cannot hear the private switch"),
            }
            if reply.ends_with(b"}")
                && let Ok(Reply { result, error }) = serde_json::from_slice(&reply)
            {
                let done = || Answer::Done(result.unwrap_or_default());
                return Ok(error.map_or_else(done, Answer::Refused));
            }
        }
    }

    fn resident_kib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        let (_, rest) = status.split_once("VmRSS:")?;
        rest.split_whitespace().next()?.parse().ok()
    }
}
