//! Packets to and from the controller, and news of removed flows.

use bytes::{BufMut, BytesMut};

use super::layout::{Layout13, layout, properties};
use super::macros::{record, wire_enum};
use super::oxs::Oxs;
use super::{Age, Entries, Entry, NO_BUFFER, RemovalReason};
use crate::field::IN_PORT_OXM;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, length_field};
use crate::{ActionsView, Cookie, MatchView, PortNo};

wire_enum! {
    /// Why a packet went to the controller.
    pub enum PacketInReason: u8 {
        /// It matched a table-miss flow.
        NoMatch = 0,
        /// An action sent it.
        Action = 1,
        /// Its TTL ran out.
        InvalidTtl = 2,
    }
}

wire_enum! {
    /// The message in which a connection gets packets.
    pub enum PacketInFormat: u32 {
        /// [`PacketIn`], the default.
        Standard = 0,
        /// `NXT_PACKET_IN`, which serves OpenFlow 1.0 and stays an experimenter message here.
        Nicira = 1,
        /// [`PacketIn2`], the only one with user data and pausing.
        PacketIn2 = 2,
    }
}

layout! {
    /// A packet for the controller.
    pub struct PacketIn<'a> {
        /// Where the switch keeps the packet, or [`NO_BUFFER`].
        buffer_id: u32 = hex("buffer=") [with_buffer_id = NO_BUFFER],
        /// The length of the whole packet.
        total_len: u16 = plain(" total_len="),
        /// Why it was sent.
        reason: PacketInReason = word(" reason="),
        /// The table that sent it.
        table: u8 = plain(" table_id=") [with_table = 0],
        /// The cookie of the flow that sent it: all ones for none.
        cookie: Cookie = plain(" cookie=") [with_cookie = Cookie::new(u64::MAX)],
        /// The fields that are not in the packet, such as `in_port`.
        metadata: MatchView<'a> = plain(" ") + 2,
        /// The packet, or its start.
        packet: &'a [u8] = bytes("\n packet="),
    }
    new(reason: PacketInReason, metadata: MatchView<'a>, total_len: u16, packet: &'a [u8])
}

/// A match with no header or padding.
mod bare_fields {
    use super::*;

    pub fn decode<'a>(reader: &mut Reader<'a>) -> Result<MatchView<'a>, DecodeError> {
        MatchView::decode_fields(reader.sub(reader.len())?)
    }

    pub fn encode(fields: &MatchView<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
        fields.as_bytes().encode(out)
    }
}

properties! {
    /// One fact in a [`PacketIn2`].
    pub enum PacketProperty {
        /// The packet, or its start.
        Packet(&'a [u8]) = 0, bytes("packet=");
        /// The length of the whole packet, if it was cut.
        TotalLen(u32) = 1, plain("total_len=");
        /// Where the switch keeps the packet.
        BufferId(u32) = 2, hex("buffer=");
        /// The table that sent it.
        Table(u8) = 3, plain("table_id=");
        /// The cookie of the flow that sent it.
        Cookie(Cookie) = 4, plain("cookie=") pad(4, 0);
        /// Why it was sent.
        Reason(PacketInReason) = 5, word("reason=");
        /// The fields that are not in the packet, such as `in_port`.
        Metadata(MatchView<'a>) = 6, plain("") via bare_fields;
        /// The `userdata` of the `controller` action.
        Userdata(&'a [u8]) = 7, bytes("userdata=");
        /// The switch's private record of where a paused packet stopped.
        Continuation(&'a [u8]) = 8, bytes("continuation=") pad(4, 0);
    }
}

layout! {
    /// A packet for the controller, in Open vSwitch's extensible form. To let a paused packet go
    /// on, send this back in a [`Resume`](super::Message::Resume), with or without changes to its
    /// packet and metadata.
    pub struct PacketIn2<'a> {
        /// The packet and the facts about it.
        properties: Entries<'a, PacketProperty<'a>> = each("\n "),
    }
    new(properties: Entries<'a, PacketProperty<'a>>)
}

macro_rules! finders {
    ($($(#[$doc:meta])* $name:ident: $variant:ident($type:ty),)*) => {
        impl<'a> PacketIn2<'a> {$(
            $(#[$doc])*
            pub fn $name(&self) -> Option<$type> {
                self.properties.iter().find_map(|property| match property {
                    PacketProperty::$variant(value) => Some(value),
                    _ => None,
                })
            }
        )*}
    };
}

finders! {
    /// The packet, or its start.
    packet: Packet(&'a [u8]),
    /// The fields that are not in the packet.
    metadata: Metadata(MatchView<'a>),
    /// The `userdata` of the `controller` action.
    userdata: Userdata(&'a [u8]),
    /// The switch's private state, if the packet is paused.
    continuation: Continuation(&'a [u8]),
}

record! {
    /// A packet for the switch to send.
    pub struct PacketOut<'a> {
        /// The buffered packet to send, or [`NO_BUFFER`].
        buffer_id: u32 [with_buffer_id] = NO_BUFFER,
        /// The port that it seems to come from, or [`PortNo::CONTROLLER`].
        in_port: PortNo,
        /// What to do with it.
        actions: ActionsView<'a>,
        /// The packet, unless it is buffered.
        packet: &'a [u8],
        /// Other fields that are not in the packet, such as registers. They need OpenFlow 1.5.
        metadata: MatchView<'a> [with_metadata] = MatchView::default(),
    }
    /// Applies `actions` to `packet`.
    pub fn new(in_port: PortNo, actions: ActionsView<'a>, packet: &'a [u8]);
}

impl<'a> PacketOut<'a> {
    fn read_1_5(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (buffer_id, [length, _]) = (reader.u32()?, <[u16; 2]>::decode(reader)?);
        let (at_match, mut metadata) = (*reader, MatchView::decode(reader)?);
        let in_port =
            (metadata.get(IN_PORT_OXM)).ok_or_else(|| at_match.error("packet with no in_port"))?;
        if let Some(others) = metadata.as_bytes().strip_prefix(in_port.as_bytes()) {
            metadata = MatchView::from_checked(others);
        }
        let in_port = PortNo::new(crate::field::to_number(in_port.value()) as u32);
        let actions = ActionsView::decode(&mut reader.sub(length.into())?)?;
        let packet = Self::new(in_port, actions, reader.rest()).with_buffer_id(buffer_id);
        Ok(packet.with_metadata(metadata))
    }

    /// Writes the port and the metadata as one match.
    fn put_match(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        super::layout::put_property(out, 1, |out| {
            if self.metadata.get(IN_PORT_OXM).is_none() {
                IN_PORT_OXM.oxm_header().inspect(|header| header.put(out));
                out.put_u32(self.in_port.get());
            }
            self.metadata.as_bytes().encode(out)
        })
    }
}

impl<'a> Entry<'a> for PacketOut<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        if reader.dialect() == Dialect::V1_5 {
            return Self::read_1_5(reader);
        }
        let (buffer_id, in_port, length) = (reader.u32()?, reader.u32()?, reader.u16()?);
        reader.skip(6)?;
        let actions = ActionsView::decode(&mut reader.sub(length.into())?)?;
        Ok(Self::new(PortNo::new(in_port), actions, reader.rest()).with_buffer_id(buffer_id))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u32(self.buffer_id);
        if dialect < Dialect::V1_5 {
            if !self.metadata.is_empty() {
                return Err(EncodeError::lacking(dialect, "a packet's metadata"));
            }
            out.put_u32(self.in_port.get());
        }
        let length_at = out.len();
        out.put_u32(0);
        match dialect {
            Dialect::V1_5 => self.put_match(out)?,
            _ => out.put_u32(0),
        }
        let start = out.len();
        self.actions.put_in(dialect, out)?;
        let length = length_field(out.len() - start)?;
        out[length_at..][..2].copy_from_slice(&length.to_be_bytes());
        self.packet.encode(out)
    }
}

layout! {
    /// News that a flow is gone.
    pub struct FlowRemoved<'a> {
        /// Its cookie.
        cookie: Cookie = plain("cookie=") [with_cookie = Cookie::new(0)],
        /// Its priority.
        priority: u16 = plain(" priority="),
        /// Why it is gone.
        reason: RemovalReason = word(" reason="),
        /// Its table.
        table: u8 = plain(" table_id="),
        /// How long it existed.
        age: Age = plain(" duration=") [with_age = Age::UNKNOWN],
        /// Its idle timeout, in seconds.
        idle_timeout: u16 = plain(" idle_timeout=") [with_idle_timeout = 0],
        /// Its hard timeout, in seconds.
        hard_timeout: u16 = plain(" hard_timeout=") [with_hard_timeout = 0],
        /// How many packets it matched: all ones if unknown.
        packets: u64 = count(" n_packets=") [with_packets = u64::MAX],
        /// How many bytes it matched: all ones if unknown.
        bytes: u64 = count(" n_bytes=") [with_bytes = u64::MAX],
        /// Its match.
        matching: MatchView<'a> = plain(" "),
    }
    new(reason: RemovalReason, table: u8, priority: u16, matching: MatchView<'a>) by_version
}

impl<'a> Entry<'a> for FlowRemoved<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        if reader.dialect() < Dialect::V1_5 {
            return Self::decode_1_3(reader);
        }
        let ([table, reason], [priority, idle_timeout, hard_timeout]) =
            (reader.array()?, Entry::decode(reader)?);
        let (cookie, matching) = (Cookie::decode(reader)?, MatchView::decode(reader)?);
        let Oxs {
            age,
            packets,
            bytes,
            ..
        } = Oxs::decode(reader)?;
        let reason = reason.into();
        Ok(Self {
            cookie,
            priority,
            reason,
            table,
            age,
            idle_timeout,
            hard_timeout,
            packets,
            bytes,
            matching,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect < Dialect::V1_5 {
            return self.encode_1_3(dialect, out);
        }
        out.put_slice(&[self.table, self.reason.into()]);
        [self.priority, self.idle_timeout, self.hard_timeout].encode(out)?;
        out.put_u64(self.cookie.get());
        self.matching.encode(out);
        Oxs::of_flow(self.age, self.packets, self.bytes).encode(out)
    }
}
