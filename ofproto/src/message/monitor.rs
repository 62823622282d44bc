//! The ONF flow monitor, which Open vSwitch offers over OpenFlow 1.3 from release 3.0.

use bytes::{BufMut, BytesMut};

use super::flow_stats::match_and_instructions;
use super::macros::{record, wire_enum};
use super::{ALL_TABLES, Entry};
use crate::wire::{DecodeError, EncodeError, LengthPrefixed, Reader, length_field};
use crate::{Cookie, FlowFlags, FlowView, MatchView, PortNo};

const ADDED: u16 = 0;
const DELETED: u16 = 1;
const MODIFIED: u16 = 2;
const ABBREVIATED: u16 = 3;

bitflags::bitflags! {
    /// What a flow monitor reports.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct MonitorFlags: u16 {
        /// The flows that exist now, in the reply to the request.
        const INITIAL = 1;
        /// Flows as they are added or replaced.
        const ADD = 2;
        /// Flows as they are deleted or expire.
        const DELETE = 4;
        /// Flows as they are modified.
        const MODIFY = 8;
        /// Each flow's instructions too.
        const ACTIONS = 16;
        /// This connection's own changes in full, rather than abbreviated.
        const OWN = 32;
    }
}

record! {
    /// A subscription to changes of flows. Updates come as multipart replies with xid 0.
    pub struct MonitorRequest<'a> {
        /// The monitor's id on this connection.
        id: u32,
        /// What to report.
        flags: MonitorFlags,
        /// A port that flows must output to, or [`PortNo::ANY`].
        out_port: PortNo,
        /// The table, or [`ALL_TABLES`].
        table: u8,
        /// Flows must have this match or a narrower one.
        matching: MatchView<'a>,
    }
}

impl<'a> MonitorRequest<'a> {
    /// Watches every flow.
    pub fn new(id: u32, flags: MonitorFlags) -> Self {
        Self {
            id,
            flags,
            out_port: PortNo::ANY,
            table: ALL_TABLES,
            matching: MatchView::default(),
        }
    }

    /// Only flows in `table`.
    #[must_use]
    pub fn with_table(self, table: u8) -> Self {
        Self { table, ..self }
    }

    /// Only flows with this match or a narrower one.
    #[must_use]
    pub fn with_matching(self, matching: MatchView<'a>) -> Self {
        Self { matching, ..self }
    }
}

/// The `match_len` field, which repeats the length in the match's own header. Readers ignore it.
fn match_len(matching: MatchView<'_>) -> Result<u16, EncodeError> {
    length_field(4 + matching.as_bytes().len())
}

impl<'a> Entry<'a> for MonitorRequest<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (id, flags) = (reader.u32()?, MonitorFlags::from_bits_retain(reader.u16()?));
        reader.skip(2)?;
        let out_port = PortNo::new(reader.u32()?);
        let [table, _, _, _] = reader.array()?;
        Ok(Self {
            id,
            flags,
            out_port,
            table,
            matching: MatchView::decode(reader)?,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u32(self.id);
        out.put_u16(self.flags.bits());
        out.put_u16(match_len(self.matching)?);
        out.put_u32(self.out_port.get());
        out.put_slice(&[self.table, 0, 0, 0]);
        self.matching.encode(out);
        Ok(())
    }
}

wire_enum! {
    /// Why a flow is gone.
    pub enum RemovalReason: u8 {
        /// No packet matched it for its idle timeout.
        IdleTimeout = 0,
        /// Its hard timeout passed.
        HardTimeout = 1,
        /// It was deleted or flushed.
        Delete = 2,
        /// A group that it used was deleted.
        GroupDelete = 3,
        /// The meter that it used was deleted.
        MeterDelete = 4,
        /// It made room in a full table.
        Eviction = 5,
    }
}

/// One change that a flow monitor saw. The flows carry no flags, and carry instructions only
/// with [`MonitorFlags::ACTIONS`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum FlowUpdate<'a> {
    /// The flow was added, replaced another, or existed when the monitor began.
    Added(FlowView<'a>),
    /// The flow is gone.
    Deleted(FlowView<'a>, RemovalReason),
    /// The flow has new instructions.
    Modified(FlowView<'a>),
    /// This connection's request with this xid changed some flows. For a bundle it is the xid of
    /// the first message added.
    Abbreviated(u32),
}

impl<'a> FlowUpdate<'a> {
    /// The flow, unless the update is abbreviated.
    pub fn flow(&self) -> Option<FlowView<'a>> {
        match *self {
            Self::Added(flow) | Self::Deleted(flow, _) | Self::Modified(flow) => Some(flow),
            Self::Abbreviated(_) => None,
        }
    }

    #[inline]
    fn read<const CHECK: bool>(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut entry = reader.record(0)?;
        entry.skip(2)?;
        let at_event = entry;
        let update: fn(_, _) -> _ = match entry.u16()? {
            ADDED => |flow, _| Self::Added(flow),
            DELETED => Self::Deleted,
            MODIFIED => |flow, _| Self::Modified(flow),
            ABBREVIATED => {
                let xid = entry.u32()?;
                return entry.finish().map(|()| Self::Abbreviated(xid));
            }
            _ => return Err(at_event.error("unknown flow monitor event")),
        };
        let bad_reason = entry.error("bad removal reason");
        let reason = u8::try_from(entry.u16()?).map_err(|_| bad_reason)?.into();
        let (priority, idle_timeout, hard_timeout) = (entry.u16()?, entry.u16()?, entry.u16()?);
        let [_, _, table, _] = entry.array()?;
        let cookie = Cookie::new(entry.u64()?);
        let (matching, instructions) = match_and_instructions::<CHECK>(entry)?;
        let flow = FlowView {
            table,
            priority,
            cookie,
            idle_timeout,
            hard_timeout,
            flags: FlowFlags::empty(),
            matching,
            instructions,
        };
        Ok(update(flow, reason))
    }
}

impl<'a> Entry<'a> for FlowUpdate<'a> {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::read::<true>(reader)
    }

    #[inline]
    fn reread(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::read::<false>(reader)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let mut entry = LengthPrefixed::new(out, 0);
        entry.put_u16(0);
        let (event, reason, flow) = match *self {
            Self::Added(flow) => (ADDED, 0, flow),
            Self::Deleted(flow, reason) => (DELETED, reason.into(), flow),
            Self::Modified(flow) => (MODIFIED, 0, flow),
            Self::Abbreviated(xid) => {
                entry.put_u16(ABBREVIATED);
                entry.put_u32(xid);
                return entry.finish();
            }
        };
        entry.put_u16(event);
        entry.put_slice(&[0, reason]);
        entry.put_u16(flow.priority());
        entry.put_u16(flow.idle_timeout());
        entry.put_u16(flow.hard_timeout());
        entry.put_u16(match_len(flow.matching())?);
        entry.put_slice(&[flow.table(), 0]);
        entry.put_u64(flow.cookie().get());
        flow.matching().encode(&mut entry);
        entry.put_slice(flow.instructions().as_bytes());
        entry.finish()
    }
}
