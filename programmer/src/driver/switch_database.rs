//! One OVSDB connection for any number of bridges.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::database::Vswitch;
use crate::transport::Remote;

/// A switch's database, for several bridges to follow over one connection and one replica.
///
/// Give it to each bridge's [`Builder::shared_database`](super::Builder::shared_database). The
/// drivers run the connection between them, and it is open while any of them runs. They must all
/// run on one tokio runtime, as one takes over the socket and the timers of another.
#[derive(Clone, Debug)]
pub struct SwitchDatabase {
    pub(super) remote: Remote,
    pub(super) shared: Shared,
}

impl SwitchDatabase {
    /// For the `Open_vSwitch` database at `remote`.
    pub fn new(remote: Remote) -> Self {
        Self {
            remote,
            shared: Shared::default(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Shared(Arc<Mutex<Weak<Connection>>>);

impl Shared {
    /// The connection that other drivers are using, or else a new one.
    pub(super) fn join(&self, remote: Option<Remote>) -> Arc<Connection> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        current.upgrade().unwrap_or_else(|| {
            let (vswitch, work) = Vswitch::new(remote);
            let work = tokio::sync::Mutex::new(Some(Box::pin(work) as Work));
            let connection = Arc::new(Connection { vswitch, work });
            *current = Arc::downgrade(&connection);
            connection
        })
    }
}

type Work = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct Connection {
    pub(super) vswitch: Vswitch,
    work: tokio::sync::Mutex<Option<Work>>,
}

impl Connection {
    /// One caller runs the connection. If it is dropped, the next goes on where it left off.
    pub(super) async fn run(&self) {
        let mut work = self.work.lock().await;
        if let Some(unfinished) = work.as_mut() {
            unfinished.await;
        }
        *work = None;
    }
}
