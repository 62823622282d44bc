//! The thread on which a bridge's driver runs.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{io, process, thread};

use flow_programmer::Driver;
use pyo3::PyResult;
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use crate::convert::{ClosedError, closed};
use crate::lock;

/// Runs a driver until it is stopped or dropped.
pub struct DriverThread {
    link: Link,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl DriverThread {
    pub fn spawn(driver: Driver) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let link = Link {
            runtime: runtime.handle().clone(),
            stop: Arc::default(),
            ended: Arc::default(),
            process: process::id(),
        };
        let (stop, ended) = ((*link.stop).clone(), (*link.ended).clone());
        let run = move || {
            // These tell the callers even if the driver panics.
            let _guards = (stop.clone().drop_guard(), ended.drop_guard());
            runtime.block_on(stop.run_until_cancelled(driver.run()));
            // A lookup of a host's name may still be under way.
            runtime.shutdown_background();
        };
        let thread = thread::Builder::new().name("flow-sync".into()).spawn(run)?;
        Ok(Self {
            link,
            thread: Mutex::new(Some(thread)),
        })
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Asks the thread to end. The future resolves when it has let go of everything.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        let ended = (!self.link.is_forked()).then(|| {
            self.link.stop.cancel();
            self.link.ended.clone()
        });
        async move {
            if let Some(ended) = ended {
                ended.cancelled().await;
            }
        }
    }

    /// Ends the thread, which takes one turn of the driver and the last write of the state folder.
    pub fn join(&self) {
        drop(self.stop());
        let Some(thread) = lock(&self.thread).take() else {
            return;
        };
        if self.link.is_forked() {
            // The thread exists only in the parent, and may have held the tokens' locks.
            std::mem::forget((thread, self.link.clone()));
        } else {
            let _ = thread.join();
        }
    }
}

impl Drop for DriverThread {
    fn drop(&mut self) {
        self.join();
    }
}

/// What other threads know of the driver's thread.
#[derive(Clone)]
pub struct Link {
    runtime: Handle,
    // Cloning a token itself takes a lock, which a forked child must not do.
    stop: Arc<CancellationToken>,
    ended: Arc<CancellationToken>,
    process: u32,
}

impl Link {
    pub fn check_open(&self) -> PyResult<()> {
        if self.is_forked() {
            let message = "this programmer belongs to the parent process; make one after the fork";
            return Err(ClosedError::new_err(message));
        }
        if self.stop.is_cancelled() {
            return Err(closed());
        }
        Ok(())
    }

    /// Has `work` fail if the programmer is closed before it is done.
    pub fn while_open<T, W>(&self, work: W) -> impl Future<Output = PyResult<T>> + use<T, W>
    where
        W: Future<Output = PyResult<T>>,
    {
        let link = self.clone();
        async move {
            link.check_open()?;
            let result = link.stop.run_until_cancelled(work).await;
            result.unwrap_or_else(|| Err(closed()))
        }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Sleeps on the driver's clock, as the caller's thread has no runtime.
    pub async fn sleep(&self, time: Duration) {
        let timer = async move { tokio::time::sleep(time).await };
        let _ = self.runtime.spawn(timer).await;
    }

    fn is_forked(&self) -> bool {
        self.process != process::id()
    }
}
