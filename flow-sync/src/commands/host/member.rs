//! One bridge's daemon, on a thread of its own.

use std::future::pending;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, bail};
use tokio::sync::oneshot;

use crate::commands::job::{Job, Shared};
use crate::daemon::{Daemon, Server};
use crate::runtime;

pub(super) struct Member {
    daemon: Arc<Daemon>,
    /// Dropping it stops the daemon.
    stop: oneshot::Sender<()>,
    end: Option<oneshot::Receiver<Result<()>>>,
}

impl Member {
    /// Returns once the daemon has its control socket and its desired state.
    pub(super) async fn start(job: Job, shared: Shared) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (announce, announced) = oneshot::channel();
        let (report, end) = oneshot::channel();
        let thread = thread::Builder::new().name("bridge".to_owned());
        thread.spawn(move || {
            let _ = report.send(runtime::block_on(async {
                let prepared = job.prepare(Some(&shared))?;
                let daemon = prepared.daemon.clone();
                let mut server = Server::start(daemon.clone()).await?;
                let announcing = async {
                    daemon.loaded().await;
                    let _ = announce.send(daemon.clone());
                    pending().await
                };
                tokio::select! {
                    never = announcing => never,
                    _ = stopped => Ok(()),
                    () = daemon.dismissed() => Ok(()),
                    Err(error) = job.keep(prepared) => Err(error),
                    Err(error) = server.run() => Err(error),
                }
            }));
        })?;
        match announced.await {
            Ok(daemon) => Ok(Self {
                daemon,
                stop,
                end: Some(end),
            }),
            Err(_) => {
                outcome(end.await)?;
                bail!("another daemon has asked for it")
            }
        }
    }

    pub(super) fn daemon(&self) -> &Arc<Daemon> {
        &self.daemon
    }

    /// Waits until the daemon fails, or steps aside for another. Cancelling it loses nothing.
    pub(super) async fn ended(&mut self) -> Result<()> {
        let Some(end) = &mut self.end else {
            return pending().await;
        };
        let result = outcome(end.await);
        self.end = None;
        result
    }

    /// Returns once the daemon has saved its state, and given up its socket.
    pub(super) async fn stop(self) {
        drop(self.stop);
        if let Some(end) = self.end {
            let _ = end.await;
        }
    }
}

fn outcome(report: Result<Result<()>, oneshot::error::RecvError>) -> Result<()> {
    report.context("its thread has died")?
}
