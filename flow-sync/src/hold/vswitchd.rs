//! Renews the connections of demoted controllers, as a service connection gets no packet-ins.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep};

use crate::control;

const MAX_REPLY_BYTES: u64 = 64 << 10;
/// How long to wait for the first controller to connect, and from then on for the last.
const FIRST_CONNECTION: Duration = Duration::from_millis(250);
const LAST_CONNECTION: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_millis(1);

/// A running ovs-vswitchd, and the control socket that `ovs-appctl` uses.
pub(super) struct Vswitchd {
    control: UnixStream,
}

impl Vswitchd {
    /// The socket's name has a pid in it, and each crash leaves a dead one behind.
    pub(super) async fn connect(run_dir: &Path) -> Option<Self> {
        for entry in std::fs::read_dir(run_dir).ok()?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.contains("vswitchd")
                && name.ends_with(".ctl")
                && let Ok(Some(control)) = control::connect(&entry.path()).await
            {
                return Some(Self { control });
            }
        }
        None
    }

    /// How many OpenFlow connections it has, of all kinds.
    pub(super) async fn connections(&mut self) -> Result<usize> {
        let usage = self.call("memory/show").await?;
        let count = usage
            .split_whitespace()
            .find_map(|it| it.strip_prefix("ofconns:"));
        Ok(count.and_then(|it| it.parse().ok()).unwrap_or_default())
    }

    /// Closes all OpenFlow connections, as soon as their number has grown over the `expected` range.
    ///
    /// Neutron's agent dies if it loses a connection that it has begun to use, or if it has `br-int`
    /// back and not `br-tun`. So all must go at one moment, just after the last has been made.
    pub(super) async fn reconnect(mut self, expected: Range<usize>) -> Result<()> {
        let mut deadline = Instant::now() + FIRST_CONNECTION;
        while Instant::now() < deadline {
            match self.connections().await? {
                count if count >= expected.end => break,
                count if count > expected.start => {
                    deadline = deadline.min(Instant::now() + LAST_CONNECTION);
                }
                _ => {}
            }
            sleep(RETRY).await;
        }
        self.call("bridge/reconnect").await.map(drop)
    }

    async fn call(&mut self, method: &str) -> Result<String> {
        let request = json!({ "id": 0, "method": method, "params": [] });
        self.control
            .write_all(request.to_string().as_bytes())
            .await?;
        let (mut reply, mut reader) = (Vec::new(), (&mut self.control).take(MAX_REPLY_BYTES));
        loop {
            match serde_json::from_slice::<Value>(&reply) {
                Ok(reply) => match reply["result"].as_str() {
                    Some(result) => return Ok(result.to_owned()),
                    None if reply["error"].is_null() => return Ok(String::new()),
                    None => bail!("it says {}", reply["error"]),
                },
                Err(_) if reader.read_buf(&mut reply).await? == 0 => bail!("it hung up"),
                Err(_) => {}
            }
        }
    }
}
