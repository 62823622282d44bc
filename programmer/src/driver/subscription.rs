//! Bounded queues from the driver to the readers of the switch's events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc;

use crate::reconciler::{Detach, FlowRemoved, Interest, Notice, PacketIn, PortEvent};

const CAPACITY: usize = 4096;
/// An event that shares the receive buffer keeps all of it alive, so those behind this many are copied.
const SHARED: usize = 32;

/// One reader's queue of events from the switch. It lasts through reconnects, until it is dropped.
///
/// It holds 4,096 events. While it is full, new ones are dropped and counted, and neither a sync nor
/// another reader waits. What happens while the switch is not connected is never reported.
#[derive(Debug)]
pub struct Subscription<T> {
    queue: mpsc::Receiver<T>,
    dropped: Arc<AtomicU64>,
    changes: mpsc::UnboundedSender<Change>,
}

impl<T> Subscription<T> {
    pub(super) fn new(
        changes: &mpsc::UnboundedSender<Change>,
        joining: fn(Subscriber<T>) -> Change,
    ) -> Self {
        let (sender, queue) = mpsc::channel(CAPACITY);
        let dropped = Arc::<AtomicU64>::default();
        // With no driver this drops the sender, which ends the subscription.
        let _ = changes.send(joining(Subscriber {
            queue: sender,
            dropped: dropped.clone(),
        }));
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
        let _ = self.changes.send(Change::Left);
    }
}

/// The driver's end of a subscription.
#[derive(Debug)]
pub(super) struct Subscriber<T> {
    queue: mpsc::Sender<T>,
    dropped: Arc<AtomicU64>,
}

#[derive(Debug)]
pub(super) enum Change {
    Packets(Subscriber<PacketIn>),
    Ports(Subscriber<PortEvent>),
    Removals(Subscriber<FlowRemoved>),
    Left,
}

#[derive(Debug, Default)]
pub(super) struct Subscribers {
    packets: Vec<Subscriber<PacketIn>>,
    ports: Vec<Subscriber<PortEvent>>,
    removals: Vec<Subscriber<FlowRemoved>>,
}

impl Subscribers {
    /// Returns what is wanted now.
    pub(super) fn apply(&mut self, change: Change) -> Interest {
        match change {
            Change::Packets(subscriber) => self.packets.push(subscriber),
            Change::Ports(subscriber) => self.ports.push(subscriber),
            Change::Removals(subscriber) => self.removals.push(subscriber),
            Change::Left => {}
        }
        Interest {
            packets: any_remain(&mut self.packets),
            ports: any_remain(&mut self.ports),
            removals: any_remain(&mut self.removals),
        }
    }

    pub(super) fn publish(&self, notice: &Notice) {
        match notice {
            Notice::PacketIn(event) => offer(&self.packets, event),
            Notice::Port(event) => offer(&self.ports, event),
            Notice::FlowRemoved(event) => offer(&self.removals, event),
        }
    }
}

fn any_remain<T>(subscribers: &mut Vec<Subscriber<T>>) -> bool {
    subscribers.retain(|subscriber| !subscriber.queue.is_closed());
    !subscribers.is_empty()
}

fn offer<T: Detach>(subscribers: &[Subscriber<T>], event: &T) {
    for Subscriber { queue, dropped } in subscribers {
        match queue.try_reserve() {
            Ok(room) if CAPACITY - queue.capacity() <= SHARED => room.send(event.clone()),
            Ok(room) => room.send(event.detached()),
            Err(_) => drop(dropped.fetch_add(1, Ordering::Relaxed)),
        }
    }
}
