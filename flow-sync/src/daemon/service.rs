//! What a process shows of itself, whether it keeps one bridge or all of a host's.

use std::time::Duration;

use anyhow::Result;
use prometheus::Registry;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::control::{Request, Role, SocketDir};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A status takes a round trip to the switch, so one is fetched no more often than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

pub trait Service: Send + Sync + 'static {
    /// Where its control socket goes.
    fn address(&self) -> Result<(SocketDir, Role)>;

    /// Returns the answer, as JSON.
    fn obey(&self, request: Request) -> impl Future<Output = Result<Vec<u8>>> + Send;

    /// Takes a SIGHUP.
    fn hang_up(&self);

    /// Waits until it has its desired state, and has restored that if the switch is up.
    fn started(&self) -> impl Future<Output = Result<()>>;

    /// Waits until each thread that makes repairs, but for the caller's, has shown that it is alive.
    fn threads_alive(&self) -> impl Future<Output = ()> {
        async {}
    }

    /// How it stands, in one line.
    fn summary(&self) -> impl Future<Output = Result<String>>;

    /// Unless it `is_running`, the metrics show it as not in sync.
    fn metrics(&self, is_running: bool) -> impl Future<Output = Result<Registry>> + Send;

    fn changes(&self) -> Changes;
}

/// Tells a task that publishes the status when to fetch it again.
pub struct Changes(watch::Receiver<()>);

impl Changes {
    pub fn of(sender: &watch::Sender<()>) -> Self {
        Self(sender.subscribe())
    }

    pub(super) async fn wait(&mut self) {
        sleep(SHORTEST_WAIT).await;
        let _ = timeout(LONGEST_WAIT - SHORTEST_WAIT, self.0.changed()).await;
    }
}
