//! Runs any number of bridges on one connection to the switch's database, and one replica of it.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Poll;

use super::database::Vswitch;
use super::{BridgeTask, Remote};
use crate::model::Error;

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Names a bridge within its [`Host`].
pub(crate) type BridgeKey = u64;

/// One driver for many bridges. Each has its own OpenFlow connection, so a bridge that is away or
/// stalled holds up no other. They share one task, so they do take turns at computing.
pub(crate) struct Host {
    bridges: VecDeque<(BridgeKey, BoxFuture<Error>)>,
    last_key: BridgeKey,
    replica: Arc<Replica>,
}

impl Host {
    /// Joins the hosts that use `shared`, or connects to `remote` if none is running.
    pub(crate) fn new(shared: &SharedReplica, remote: Option<Remote>) -> Self {
        let mut current = shared.0.lock().unwrap_or_else(PoisonError::into_inner);
        let replica = current.upgrade().unwrap_or_else(|| {
            let (vswitch, connection) = Vswitch::new(remote);
            let connection = tokio::sync::Mutex::new(Box::pin(connection) as BoxFuture<()>);
            Arc::new(Replica {
                vswitch,
                connection,
            })
        });
        *current = Arc::downgrade(&replica);
        Self {
            bridges: VecDeque::new(),
            last_key: 0,
            replica,
        }
    }

    pub(crate) fn vswitch(&self) -> Vswitch {
        self.replica.vswitch.clone()
    }

    pub(crate) fn add(&mut self, task: BridgeTask) -> BridgeKey {
        self.last_key += 1;
        let running = task.run(self.replica.vswitch.clone());
        self.bridges.push_back((self.last_key, Box::pin(running)));
        self.last_key
    }

    /// Closes the bridge's connection, and leaves the switch as it is.
    pub(crate) fn remove(&mut self, key: BridgeKey) {
        self.bridges.retain(|(other, _)| *other != key);
    }

    /// Runs the bridges until one gives up, and removes that one.
    ///
    /// Cancelling it loses nothing, so a caller can stop it to add or remove a bridge.
    pub(crate) async fn run(&mut self) -> (BridgeKey, Error) {
        // One of the hosts that share a replica runs its connection. When that host stops, the
        // next gets the lock and goes on where it left off.
        let connection = async {
            self.replica.connection.lock().await.as_mut().await;
            pending::<Infallible>().await
        };
        let bridges = poll_fn(|context| {
            // The bridges take turns to go first, or a busy one could use up tokio's budget.
            self.bridges.rotate_left(self.bridges.len().min(1));
            for (key, bridge) in &mut self.bridges {
                if let Poll::Ready(error) = bridge.as_mut().poll(context) {
                    return Poll::Ready((*key, error));
                }
            }
            Poll::Pending
        });
        let (key, error) = tokio::select! {
            never = connection => match never {},
            ended = bridges => ended,
        };
        self.remove(key);
        (key, error)
    }
}

/// Lets several hosts use one replica, which lasts while any of them does.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedReplica(Arc<Mutex<Weak<Replica>>>);

struct Replica {
    vswitch: Vswitch,
    connection: tokio::sync::Mutex<BoxFuture<()>>,
}

#[cfg(test)]
mod tests;
