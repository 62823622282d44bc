//! An agent's streams of events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{broadcast, mpsc};

use crate::io::{Subscriber, SubscriberChange};
use crate::model::Event;

/// One reader's queue of events from the switch. It lasts through reconnects, until it is dropped.
///
/// It holds 4,096 events. While it is full, new ones are dropped and counted, and neither a sync nor
/// another reader waits. What happens while the switch is not connected is never reported.
#[derive(Debug)]
pub struct Subscription<T> {
    queue: mpsc::Receiver<T>,
    dropped: Arc<AtomicU64>,
    changes: mpsc::UnboundedSender<SubscriberChange>,
}

impl<T> Subscription<T> {
    pub(super) fn new(
        changes: &mpsc::UnboundedSender<SubscriberChange>,
        joining: fn(Subscriber<T>) -> SubscriberChange,
    ) -> Self {
        let (subscriber, queue, dropped) = Subscriber::new();
        // With no driver this drops the subscriber, which ends the subscription.
        let _ = changes.send(joining(subscriber));
        Self {
            queue,
            dropped,
            changes: changes.clone(),
        }
    }

    /// The next event, or `None` once the driver has stopped. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<T> {
        self.queue.recv().await
    }

    /// How many events have found the queue full. The switch may drop packets too, uncounted.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.queue.close();
        let _ = self.changes.send(SubscriberChange::Left);
    }
}

/// A subscription to a bridge's events. A reader that falls 256 behind misses the oldest.
#[derive(Debug)]
pub struct Events(pub(super) Option<broadcast::Receiver<Event>>);

impl Events {
    /// The next event, or `None` once the driver has stopped.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            match self.0.as_mut()?.recv().await {
                Ok(event) => return Some(event),
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => return None,
            }
        }
    }
}
