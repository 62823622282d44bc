//! A queue of events or packets, which several threads and tasks may read.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use flow_programmer::Events;
use pyo3::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::convert::{self, ClosedError, EventRow};
use crate::driver::Link;
use crate::lock;
use crate::packet::PacketIn;

pub enum Queue {
    Events(Events),
    Packets(flow_programmer::Subscription<flow_programmer::PacketIn>),
}

#[derive(IntoPyObject)]
enum Item {
    Event(EventRow),
    Packet(PacketIn),
}

impl Queue {
    async fn next(&mut self) -> Option<Item> {
        match self {
            Self::Packets(packets) => Some(Item::Packet(PacketIn(packets.next().await?))),
            Self::Events(events) => loop {
                if let Some(row) = convert::event(events.next().await?) {
                    return Some(Item::Event(row));
                }
            },
        }
    }

    fn dropped(&self) -> u64 {
        match self {
            Self::Packets(packets) => packets.dropped(),
            Self::Events(_) => 0,
        }
    }
}

/// One subscription. Closing it drops the queue, once its readers have woken.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Subscription {
    queue: Mutex<Option<Arc<tokio::sync::Mutex<Queue>>>>,
    /// The last count that was seen, for while a reader has the queue.
    dropped: Arc<AtomicU64>,
    closed: CancellationToken,
    link: Link,
}

impl Subscription {
    pub fn new(queue: Queue, link: &Link) -> Self {
        Self {
            queue: Mutex::new(Some(Arc::new(queue.into()))),
            dropped: Arc::default(),
            closed: CancellationToken::new(),
            link: link.clone(),
        }
    }
}

#[pymethods]
impl Subscription {
    fn next(&self) -> Call {
        let queue = lock(&self.queue).clone();
        let (closed, dropped) = (self.closed.clone(), self.dropped.clone());
        let next = async move {
            let mut queue = queue?.lock_owned().await;
            dropped.store(queue.dropped(), Ordering::Relaxed);
            queue.next().await
        };
        Call::new(self.link.while_open(async move {
            let item = closed.run_until_cancelled(next).await.flatten();
            item.ok_or_else(|| ClosedError::new_err("this subscription is closed"))
        }))
    }

    fn dropped(&self) -> u64 {
        if let Some(queue) = &*lock(&self.queue)
            && let Ok(queue) = queue.try_lock()
        {
            self.dropped.store(queue.dropped(), Ordering::Relaxed);
        }
        self.dropped.load(Ordering::Relaxed)
    }

    fn close(&self) {
        // The count outlasts the queue.
        self.dropped();
        lock(&self.queue).take();
        self.closed.cancel();
    }
}
