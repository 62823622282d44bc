//! Answers on the control socket, and keeps that socket in place.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tracing::{debug, info, warn};

use super::state::Daemon;
use crate::control::{Claim, Folder, Obstacle, Request};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 64;

pub(super) struct Server {
    daemon: Arc<Daemon>,
    folder: Folder,
    claim: Option<Claim>,
    warned: bool,
}

impl Server {
    pub(super) async fn start(daemon: Arc<Daemon>) -> Result<Self> {
        let mut server = Self {
            folder: Folder::of(daemon.name())?,
            daemon,
            claim: None,
            warned: false,
        };
        server.keep_claim().await?;
        Ok(server)
    }

    pub(super) async fn run(&mut self) -> Result<Infallible> {
        let mut checks = interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = checks.tick() => self.keep_claim().await?,
                client = next_client(self.claim.as_ref()) => {
                    let daemon = self.daemon.clone();
                    tokio::spawn(async move {
                        if let Err(error) = answer(client, &daemon).await {
                            debug!("dropped a client of the control socket: {error}");
                        }
                    });
                }
            }
        }
    }

    /// Only a rival is fatal: repairs matter more than the socket.
    async fn keep_claim(&mut self) -> Result<()> {
        if self.claim.as_ref().is_some_and(Claim::is_intact) {
            return Ok(());
        }
        self.claim = None;
        let bridge = self.daemon.name();
        match Claim::take(&self.folder, self.daemon.role).await {
            Ok(claim) => {
                self.claim = Some(claim);
                if std::mem::take(&mut self.warned) {
                    info!(bridge, "status, pause and resume work now");
                }
            }
            Err(rival @ Obstacle::Taken { .. }) => return Err(rival.into()),
            Err(_) if self.warned => {}
            Err(error) => {
                warn!(
                    bridge,
                    "status, pause and resume will not work yet: {error}"
                );
                self.warned = true;
            }
        }
        Ok(())
    }
}

async fn next_client(claim: Option<&Claim>) -> UnixStream {
    let Some(claim) = claim else {
        return pending().await;
    };
    loop {
        match claim.accept().await {
            Ok(client) => return client,
            // Such as a lack of file descriptors, which would fail again at once.
            Err(_) => sleep(CHECK_INTERVAL).await,
        }
    }
}

async fn answer(mut client: UnixStream, daemon: &Daemon) -> Result<()> {
    let mut line = String::new();
    let mut reader = BufReader::new((&mut client).take(MAX_REQUEST_BYTES));
    timeout(CLIENT_PATIENCE, reader.read_line(&mut line)).await??;
    match Request::from_line(&line).context("it made no known request")? {
        Request::Status => {}
        Request::Pause => daemon.bridge().pause().await?,
        Request::Resume => daemon.bridge().resume().await?,
    }
    let standing = serde_json::to_vec(&daemon.standing().await?)?;
    Ok(timeout(CLIENT_PATIENCE, client.write_all(&standing)).await??)
}
