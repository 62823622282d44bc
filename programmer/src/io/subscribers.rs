//! Bounded queues from the driver to the readers of the switch's events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc;

use crate::model::{Detach, FlowRemoved, Notice, PacketIn, PortEvent};
use crate::openflow::Interest;

const CAPACITY: usize = 4096;
/// An event that points into the receive buffer keeps the whole buffer alive. So once a queue is
/// this long, further events are copied.
const SHARED: usize = 32;

/// The driver's end of a subscription.
#[derive(Debug)]
pub(crate) struct Subscriber<T> {
    queue: mpsc::Sender<T>,
    dropped: Arc<AtomicU64>,
}

impl<T> Subscriber<T> {
    /// Also returns the reader's end of the queue, and the count of events that found it full.
    pub(crate) fn new() -> (Self, mpsc::Receiver<T>, Arc<AtomicU64>) {
        let (queue, receiver) = mpsc::channel(CAPACITY);
        let count = Arc::<AtomicU64>::default();
        let dropped = count.clone();
        (Self { queue, dropped }, receiver, count)
    }
}

#[derive(Debug)]
pub(crate) enum SubscriberChange {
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
    pub(super) fn apply(&mut self, change: SubscriberChange) -> Interest {
        match change {
            SubscriberChange::Packets(subscriber) => self.packets.push(subscriber),
            SubscriberChange::Ports(subscriber) => self.ports.push(subscriber),
            SubscriberChange::Removals(subscriber) => self.removals.push(subscriber),
            SubscriberChange::Left => {}
        }
        Interest {
            packets: any_remain(&mut self.packets),
            ports: any_remain(&mut self.ports),
            removals: any_remain(&mut self.removals),
            ..Interest::default()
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
