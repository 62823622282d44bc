//! The queues of ports.

use super::layout::{layout, properties};
use super::{Age, Entries};
use crate::PortNo;

properties! {
    /// A setting of a queue. Rates are in thousandths of the port's, and off above 1,000.
    pub enum QueueProperty {
        /// The rate that it is guaranteed.
        MinRate(u16) = 1, plain("min_rate=") pad(4, 6);
        /// The rate that it may not pass.
        MaxRate(u16) = 2, plain("max_rate=") pad(4, 6);
    }
}

layout! {
    /// A queue and its settings.
    pub struct Queue<'a> length_at 8 {
        /// The number by which `set_queue` names it.
        id: u32 = plain("queue "),
        /// Its port.
        port: PortNo = plain(": port=") + 8,
        /// Its settings.
        properties: Entries<'a, QueueProperty<'a>> = each(" "),
    }
    new(port: PortNo, id: u32, properties: Entries<'a, QueueProperty<'a>>)
}

layout! {
    /// The queues of a port.
    pub struct QueueConfig<'a> {
        /// The port that was asked about.
        port: PortNo = plain("port=") + 4,
        /// Its queues.
        queues: Entries<'a, Queue<'a>> = each("\n "),
    }
    new(port: PortNo, queues: Entries<'a, Queue<'a>>)
}

layout! {
    /// Which queues to count.
    pub struct QueueFilter {
        /// The port, or [`PortNo::ANY`].
        port: PortNo = plain("port="),
        /// The queue, or [`ALL_QUEUES`](super::ALL_QUEUES).
        queue: u32 = id(" queue="),
    }
    new(port: PortNo, queue: u32)
}

layout! {
    /// The counters of a queue. Each is all ones if unknown.
    pub struct QueueStats {
        /// Its port.
        port: PortNo = plain("port "),
        /// Its id.
        queue: u32 = plain(" queue "),
        /// Bytes sent.
        bytes: u64 = count(": bytes=") [with_bytes = u64::MAX],
        /// Packets sent.
        packets: u64 = count(", pkts=") [with_packets = u64::MAX],
        /// Packets dropped for lack of room.
        errors: u64 = count(", errors=") [with_errors = u64::MAX],
        /// How long it has existed.
        age: Age = plain(", duration=") [with_age = Age::UNKNOWN],
    }
    new(port: PortNo, queue: u32)
}
