//! Flow dumps and their totals.

use bytes::{BufMut, BytesMut};

use super::macros::record;
use super::{ALL_TABLES, ANY_GROUP, Age, Entry};
use crate::wire::{DecodeError, EncodeError, LengthPrefixed, Reader, padding};
use crate::{Cookie, FlowFlags, FlowView, InstructionsView, MatchView, PortNo};

record! {
    /// Which flows to dump or count. The default is all of them.
    pub struct FlowFilter<'a> {
        /// The table, or [`ALL_TABLES`].
        table: u8,
        /// A port that flows must output to, or [`PortNo::ANY`].
        out_port: PortNo,
        /// A group that flows must use, or [`ANY_GROUP`].
        out_group: u32,
        /// The cookie that flows must have, within the mask.
        cookie: Cookie,
        /// The bits of the cookie that count.
        cookie_mask: u64,
        /// Flows must have this match or a narrower one.
        matching: MatchView<'a>,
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

impl<'a> FlowFilter<'a> {
    /// Only flows in `table`.
    #[must_use]
    pub fn with_table(self, table: u8) -> Self {
        Self { table, ..self }
    }

    /// Only flows whose cookie equals `cookie` in the bits of `mask`.
    #[must_use]
    pub fn with_cookie(mut self, cookie: Cookie, mask: u64) -> Self {
        (self.cookie, self.cookie_mask) = (cookie, mask);
        self
    }

    /// Only flows with this match or a narrower one.
    #[must_use]
    pub fn with_matching(self, matching: MatchView<'a>) -> Self {
        Self { matching, ..self }
    }

    /// Sets the [`out_port`](Self::out_port).
    #[must_use]
    pub fn with_out_port(self, out_port: PortNo) -> Self {
        Self { out_port, ..self }
    }

    /// Sets the [`out_group`](Self::out_group).
    #[must_use]
    pub fn with_out_group(self, out_group: u32) -> Self {
        Self { out_group, ..self }
    }
}

impl<'a> Entry<'a> for FlowFilter<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let [table, _, _, _] = reader.array()?;
        let (out_port, out_group) = (PortNo::new(reader.u32()?), reader.u32()?);
        reader.skip(4)?;
        Ok(Self {
            table,
            out_port,
            out_group,
            cookie: Cookie::new(reader.u64()?),
            cookie_mask: reader.u64()?,
            matching: MatchView::decode(reader)?,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_slice(&[self.table, 0, 0, 0]);
        out.put_u32(self.out_port.get());
        out.put_u32(self.out_group);
        out.put_u32(0);
        out.put_u64(self.cookie.get());
        out.put_u64(self.cookie_mask);
        self.matching.encode(out);
        Ok(())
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
}

impl<'a> FlowStats<'a> {
    /// An entry to send.
    pub fn new(flow: FlowView<'a>, age: Age, packets: u64, bytes: u64) -> Self {
        Self {
            flow,
            age,
            packets,
            bytes,
        }
    }

    #[inline]
    fn read<const CHECK: bool>(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut entry = reader.record(0)?;
        let mut fixed = entry.sub(48)?;
        let [_, _, table, _] = fixed.array()?;
        let age = Age::new(fixed.u32()?, fixed.u32()?);
        let (priority, idle_timeout, hard_timeout) = (fixed.u16()?, fixed.u16()?, fixed.u16()?);
        let flags = FlowFlags::from_bits_retain(fixed.u16()?);
        fixed.skip(4)?;
        let (cookie, packets, bytes) = (Cookie::new(fixed.u64()?), fixed.u64()?, fixed.u64()?);
        let (matching, instructions) = match_and_instructions::<CHECK>(entry)?;
        Ok(Self {
            flow: FlowView {
                table,
                priority,
                cookie,
                idle_timeout,
                hard_timeout,
                flags,
                matching,
                instructions,
            },
            age,
            packets,
            bytes,
        })
    }
}

/// Reads the tail of a flow's entry. Without `CHECK` it only finds where the two parts lie.
#[inline]
pub(super) fn match_and_instructions<const CHECK: bool>(
    mut tail: Reader<'_>,
) -> Result<(MatchView<'_>, InstructionsView<'_>), DecodeError> {
    if CHECK {
        let matching = MatchView::decode(&mut tail)?;
        return Ok((matching, InstructionsView::decode(&mut tail)?));
    }
    let mut fields = tail.record(2)?;
    tail.skip(padding(fields.len()))?;
    fields.skip(4)?;
    Ok((
        MatchView::from_checked(fields.rest()),
        InstructionsView::trusted(tail.rest()),
    ))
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
        let flow = &self.flow;
        let mut entry = LengthPrefixed::new(out, 0);
        entry.put_slice(&[0, 0, flow.table(), 0]);
        self.age.encode(&mut entry)?;
        entry.put_u16(flow.priority());
        entry.put_u16(flow.idle_timeout());
        entry.put_u16(flow.hard_timeout());
        entry.put_u16(flow.flags().bits());
        entry.put_u32(0);
        entry.put_u64(flow.cookie().get());
        entry.put_u64(self.packets);
        entry.put_u64(self.bytes);
        flow.matching().encode(&mut entry);
        entry.put_slice(flow.instructions().as_bytes());
        entry.finish()
    }
}

record! {
    /// Totals over the flows that a [`FlowFilter`] picks.
    pub struct AggregateStats {
        /// How many packets they have matched.
        packets: u64,
        /// How many bytes they have matched.
        bytes: u64,
        /// How many flows there are.
        flows: u32,
    }
}

impl AggregateStats {
    /// Totals to send.
    pub fn new(packets: u64, bytes: u64, flows: u32) -> Self {
        Self {
            packets,
            bytes,
            flows,
        }
    }
}

impl Entry<'_> for AggregateStats {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let totals = Self::new(reader.u64()?, reader.u64()?, reader.u32()?);
        reader.skip(4)?;
        Ok(totals)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u64(self.packets);
        out.put_u64(self.bytes);
        out.put_u32(self.flows);
        out.put_u32(0);
        Ok(())
    }
}
