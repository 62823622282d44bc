//! The queues of ports.

use bytes::{BufMut, BytesMut};

use super::layout::{Layout13, layout, properties, put_property};
use super::{Age, Entries, Entry};
use crate::PortNo;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};

/// A rate, which has more padding before OpenFlow 1.4.
mod rate {
    use super::*;

    pub fn decode(reader: &mut Reader<'_>) -> Result<u16, DecodeError> {
        let (before, after) = if reader.dialect() < Dialect::V1_4 {
            (4, 6)
        } else {
            (0, 2)
        };
        reader.skip(before)?;
        let rate = reader.u16()?;
        // Senders differ on whether this padding counts in the length.
        let _ = reader.skip(after);
        Ok(rate)
    }

    pub fn encode(rate: &u16, out: &mut BytesMut) -> Result<(), EncodeError> {
        [0, 0, *rate, 0, 0, 0].encode(out)
    }
}

properties! {
    /// A setting of a queue. Rates are in thousandths of the port's, and off above 1,000.
    pub enum QueueProperty {
        /// The rate that it is guaranteed.
        MinRate(u16) = 1, plain("min_rate=") via rate;
        /// The rate that it may not pass.
        MaxRate(u16) = 2, plain("max_rate=") via rate;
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
    new(port: PortNo, id: u32, properties: Entries<'a, QueueProperty<'a>>) by_version
}

impl<'a> Entry<'a> for Queue<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let read = Self::decode_1_3(reader)?;
        // OpenFlow 1.4 has the port first.
        Ok(match reader.dialect() {
            Dialect::V1_4 | Dialect::V1_5 => {
                Self::new(PortNo::new(read.id), read.port.get(), read.properties)
            }
            _ => read,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect < Dialect::V1_4 {
            return self.encode_1_3(dialect, out);
        }
        with_length(out, 8, |out| {
            [self.port.get(), self.id, 0, 0].encode(out)?;
            self.properties
                .iter()
                .try_for_each(|property| match property {
                    QueueProperty::MinRate(rate) => {
                        put_property(out, 1, |out| [rate, 0].encode(out))
                    }
                    QueueProperty::MaxRate(rate) => {
                        put_property(out, 2, |out| [rate, 0].encode(out))
                    }
                    other => other.encode(out),
                })
        })
    }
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
    new(port: PortNo, queue: u32) by_version
}

/// OpenFlow 1.4 puts a length before the counters, and may put properties after them.
impl Entry<'_> for QueueStats {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.dialect() < Dialect::V1_4 {
            return Self::decode_1_3(reader);
        }
        let mut entry = reader.record(0)?;
        entry.skip(8)?;
        Self::decode_1_3(&mut entry)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect < Dialect::V1_4 {
            return self.encode_1_3(dialect, out);
        }
        with_length(out, 0, |out| {
            out.put_u64(0);
            self.encode_1_3(dialect, out)
        })
    }
}
