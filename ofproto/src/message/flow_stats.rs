//! Flow dumps and their totals.

use bytes::{BufMut, BytesMut};

use super::layout::{Layout13, layout, wire_order};
use super::macros::record;
use super::nicira;
use super::oxs::Oxs;
use super::{ALL_TABLES, ANY_GROUP, Age, Entry};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};
use crate::{Cookie, FlowFlags, FlowView, InstructionsView, MatchView, PortNo};

record! {
    /// Which flows to dump or count. The default is all of them.
    pub struct FlowFilter<'a> {
        /// The table, or [`ALL_TABLES`].
        table: u8 [with_table],
        /// A port that flows must output to, or [`PortNo::ANY`].
        out_port: PortNo [with_out_port],
        /// A group that flows must use, or [`ANY_GROUP`].
        out_group: u32 [with_out_group],
        /// The cookie that flows must have, within the mask.
        cookie: Cookie,
        /// The bits of the cookie that count.
        cookie_mask: u64,
        /// Flows must have this match or a narrower one.
        matching: MatchView<'a> [with_matching],
    }
}

impl Default for FlowFilter<'_> {
    fn default() -> Self {
        Self {
            table: ALL_TABLES,
            out_port: PortNo::ANY,
            out_group: ANY_GROUP,
            cookie: Cookie::new(0),
            cookie_mask: 0,
            matching: MatchView::default(),
        }
    }
}

impl FlowFilter<'_> {
    /// Only flows whose cookie equals `cookie` in the bits of `mask`.
    #[must_use]
    pub fn with_cookie(mut self, cookie: Cookie, mask: u64) -> Self {
        self.cookie = cookie;
        self.cookie_mask = mask;
        self
    }
}

wire_order! {
    @by_version FlowFilter<'a> { table in 4, out_port, out_group + 4, cookie, cookie_mask, matching }
}

impl<'a> Entry<'a> for FlowFilter<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        match reader.dialect() {
            Dialect::V1_0 => nicira::read_filter(reader),
            _ => Self::decode_1_3(reader),
        }
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        match dialect {
            Dialect::V1_0 => nicira::put_filter(self, out),
            _ => self.encode_1_3(dialect, out),
        }
    }
}

record! {
    /// One flow of a dump, with its counters.
    pub struct FlowStats<'a> {
        /// The flow.
        flow: FlowView<'a>,
        /// How long ago it was added.
        age: Age,
        /// How many packets it has matched: all ones if unknown.
        packets: u64,
        /// How many bytes it has matched: all ones if unknown.
        bytes: u64,
    }
    /// An entry to send.
    pub fn new(flow: FlowView<'a>, age: Age, packets: u64, bytes: u64);
}

impl<'a> FlowStats<'a> {
    #[inline]
    fn read<const CHECK: bool>(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut entry = reader.record(0)?;
        if entry.dialect() == Dialect::V1_5 {
            return Self::read_1_5::<CHECK>(entry);
        }
        let mut fixed = entry.sub(48)?;
        let [_, _, table, _] = fixed.array()?;
        let age = Age::new(fixed.u32()?, fixed.u32()?);
        let (priority, idle_timeout, hard_timeout) = (fixed.u16()?, fixed.u16()?, fixed.u16()?);
        let flags = FlowFlags::from_bits_retain(fixed.u16()?);
        let importance = read_importance(&mut fixed)?;
        fixed.skip(2)?;
        let (cookie, packets, bytes) = (Cookie::new(fixed.u64()?), fixed.u64()?, fixed.u64()?);

        let flow = FlowView {
            table,
            priority,
            cookie,
            idle_timeout,
            hard_timeout,
            flags,
            importance,
            ..read_flow_body::<CHECK>(&mut entry)?
        };
        Ok(Self::new(flow, age, packets, bytes))
    }

    #[inline]
    fn read_1_5<const CHECK: bool>(mut entry: Reader<'a>) -> Result<Self, DecodeError> {
        let (mut flow, mut fixed) = (FlowView::default(), entry.sub(24)?);
        [_, _, _, _, flow.table, _] = fixed.array()?;
        (flow.priority, flow.idle_timeout) = (fixed.u16()?, fixed.u16()?);
        flow.hard_timeout = fixed.u16()?;
        flow.flags = FlowFlags::from_bits_retain(fixed.u16()?);
        (flow.importance, flow.cookie) = (fixed.u16()?, Cookie::new(fixed.u64()?));
        flow.matching = read_match::<CHECK>(&mut entry)?;
        let stats = Oxs::decode(&mut entry)?;
        flow.instructions = read_instructions::<CHECK>(&mut entry)?;
        Ok(Self::new(flow, stats.age, stats.packets, stats.bytes))
    }

    fn put_1_5(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let flow = &self.flow;
        out.put_slice(&[0, 0, 0, 0, flow.table, 0]);
        [flow.priority, flow.idle_timeout, flow.hard_timeout].encode(out)?;
        [flow.flags.bits(), flow.importance].encode(out)?;
        out.put_u64(flow.cookie.get());
        flow.matching.encode(out);
        Oxs::of_flow(self.age, self.packets, self.bytes).encode(out)?;
        flow.instructions.put_in(Dialect::V1_5, flow.joins, out)
    }
}

/// Before OpenFlow 1.4, the importance's place is padding.
#[inline]
pub(super) fn read_importance(reader: &mut Reader<'_>) -> Result<u16, DecodeError> {
    let importance = reader.u16()?;
    Ok(if reader.dialect() >= Dialect::V1_4 {
        importance
    } else {
        0
    })
}

#[inline]
pub(super) fn importance_in(flow: &FlowView<'_>, dialect: Dialect) -> Result<u16, EncodeError> {
    match dialect {
        Dialect::Stored => Ok(0),
        Dialect::V1_3 if flow.importance != 0 => Err(EncodeError::lacking(dialect, "`importance`")),
        _ => Ok(flow.importance),
    }
}

#[inline]
fn read_match<'a, const CHECK: bool>(tail: &mut Reader<'a>) -> Result<MatchView<'a>, DecodeError> {
    if CHECK {
        return MatchView::decode(tail);
    }
    Ok(MatchView::from_checked(tail.property()?.1.peek()))
}

#[inline]
fn read_instructions<'a, const CHECK: bool>(
    tail: &mut Reader<'a>,
) -> Result<InstructionsView<'a>, DecodeError> {
    if CHECK {
        return InstructionsView::decode(tail);
    }
    Ok(InstructionsView::trusted(tail.rest()))
}

/// Reads the match and the instructions that end a flow's entry, into a flow that has nothing else
/// set. Without `CHECK` it only finds where the two lie.
#[inline]
pub(super) fn read_flow_body<'a, const CHECK: bool>(
    tail: &mut Reader<'a>,
) -> Result<FlowView<'a>, DecodeError> {
    Ok(FlowView {
        matching: read_match::<CHECK>(tail)?,
        instructions: read_instructions::<CHECK>(tail)?,
        ..FlowView::default()
    })
}

#[inline]
pub(super) fn put_flow_body(
    flow: &FlowView<'_>,
    dialect: Dialect,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    flow.matching.encode(out);
    flow.instructions.put_in(dialect, flow.joins, out)
}

impl<'a> Entry<'a> for FlowStats<'a> {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::read::<true>(reader)
    }

    #[inline]
    fn reread(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::read::<false>(reader)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        let flow = &self.flow;
        if dialect == Dialect::V1_0 {
            return nicira::put_flow_stats(self, out);
        }
        with_length(out, 0, |out| {
            if dialect == Dialect::V1_5 {
                return self.put_1_5(out);
            }
            out.put_slice(&[0, 0, flow.table(), 0]);
            self.age.encode(out)?;
            out.put_u16(flow.priority());
            out.put_u16(flow.idle_timeout());
            out.put_u16(flow.hard_timeout());
            out.put_u16(flow.flags().bits());
            [importance_in(flow, dialect)?, 0].encode(out)?;
            out.put_u64(flow.cookie().get());
            out.put_u64(self.packets);
            out.put_u64(self.bytes);
            put_flow_body(flow, dialect, out)
        })
    }
}

layout! {
    /// Totals over the flows that a [`FlowFilter`] picks.
    pub struct AggregateStats {
        /// How many packets they have matched.
        packets: u64 = count("packet_count="),
        /// How many bytes they have matched.
        bytes: u64 = count(" byte_count="),
        /// How many flows there are.
        flows: u32 = plain(" flow_count=") + 4,
    }
    new(packets: u64, bytes: u64, flows: u32) by_version
}

impl Entry<'_> for AggregateStats {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.dialect() {
            Dialect::V1_5 => {
                Oxs::decode(reader).map(|it| Self::new(it.packets, it.bytes, it.flows))
            }
            _ => Self::decode_1_3(reader),
        }
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        let (flows, counts) = (
            self.flows,
            Oxs::of_flow(Age::UNKNOWN, self.packets, self.bytes),
        );
        match dialect {
            Dialect::V1_5 => Oxs { flows, ..counts }.encode(out),
            _ => self.encode_1_3(dialect, out),
        }
    }
}
