//! The flow monitor: Nicira's in OpenFlow 1.0, ONF's in 1.3, and the standard one from 1.4 on.
//! Open vSwitch before release 3.0 has only the first.

use bytes::{BufMut, BytesMut};

use super::flow_stats::{put_flow_body, read_flow_body};
use super::macros::{record, wire_enum};
use super::{ALL_TABLES, ANY_GROUP, Entry, nicira};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, length_field, with_length};
use crate::{Cookie, FlowView, MatchView, PortNo};

const ADDED: u16 = 0;
const DELETED: u16 = 1;
const MODIFIED: u16 = 2;
const ABBREVIATED: u16 = 3;
const PAUSED: u16 = 4;
const RESUMED: u16 = 5;
/// OpenFlow 1.4 puts an event for the first snapshot's flows before the others.
const INITIAL_1_4: u16 = 0;
const OWN_1_4: u16 = 64;
const CANCEL_1_4: u8 = 2;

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
        out_port: PortNo [with_out_port] = PortNo::ANY,
        /// The table, or [`ALL_TABLES`].
        table: u8 [with_table] = ALL_TABLES,
        /// A group that flows must use, or [`ANY_GROUP`]. It needs OpenFlow 1.4.
        out_group: u32 [with_out_group] = ANY_GROUP,
        /// Whether it ends the monitor, as OpenFlow 1.4 sends [`MonitorCancel`](super::Message::MonitorCancel).
        is_cancel: bool = false,
        /// Flows must have this match or a narrower one.
        matching: MatchView<'a> [with_matching] = MatchView::default(),
    }
    /// Watches every flow.
    pub fn new(id: u32, flags: MonitorFlags);
}

/// The `match_len` field, which repeats the length in the match's own header. Readers ignore it.
fn match_len(matching: MatchView<'_>) -> Result<u16, EncodeError> {
    length_field(4 + matching.as_bytes().len())
}

impl<'a> MonitorRequest<'a> {
    pub(super) fn cancel(id: u32) -> Self {
        let request = Self::new(id, MonitorFlags::empty());
        Self {
            is_cancel: true,
            ..request
        }
    }

    fn read_1_4(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let ([id, out_port, out_group], flags) = (Entry::decode(reader)?, reader.u16()?);
        let [table, command] = reader.array()?;
        let is_cancel = command == CANCEL_1_4;
        // ovs-ofctl leaves the match of a cancel out.
        let has_match = !(is_cancel && reader.is_empty());
        let own = if flags & OWN_1_4 == 0 {
            MonitorFlags::empty()
        } else {
            MonitorFlags::OWN
        };
        Ok(Self {
            id,
            flags: MonitorFlags::from_bits_retain(flags & !OWN_1_4) | own,
            out_port: PortNo::new(out_port),
            table,
            out_group,
            is_cancel,
            matching: if has_match {
                MatchView::decode(reader)?
            } else {
                MatchView::default()
            },
        })
    }

    fn put_1_4(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        [self.id, self.out_port.get(), self.out_group].encode(out)?;
        // The switch refuses the flag that should mean this, and gives the next one its meaning.
        let own = if self.flags.contains(MonitorFlags::OWN) {
            OWN_1_4
        } else {
            0
        };
        out.put_u16((self.flags - MonitorFlags::OWN).bits() | own);
        out.put_slice(&[self.table, if self.is_cancel { CANCEL_1_4 } else { 0 }]);
        Entry::encode(&self.matching, out)
    }
}

impl<'a> Entry<'a> for MonitorRequest<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        match reader.dialect() {
            Dialect::V1_0 => return nicira::read_monitor(reader),
            Dialect::Stored | Dialect::V1_3 => {}
            _ => return Self::read_1_4(reader),
        }
        let (id, flags) = (reader.u32()?, MonitorFlags::from_bits_retain(reader.u16()?));
        reader.skip(2)?;
        let out_port = PortNo::new(reader.u32()?);
        let [table, _, _, _] = reader.array()?;
        let request = Self::new(id, flags)
            .with_out_port(out_port)
            .with_table(table);
        Ok(request.with_matching(MatchView::decode(reader)?))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect >= Dialect::V1_4 {
            return self.put_1_4(out);
        }
        if self.is_cancel || self.out_group != ANY_GROUP {
            return Err(EncodeError::lacking(dialect, "this request for a monitor"));
        }
        if dialect == Dialect::V1_0 {
            return nicira::put_monitor(self, out);
        }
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

/// One change that a flow monitor saw. The flows carry no flags and no importance, and carry instructions only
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
    /// OpenFlow 1.4's [`MonitorPaused`](super::Message::MonitorPaused), among other updates.
    Paused,
    /// OpenFlow 1.4's [`MonitorResumed`](super::Message::MonitorResumed), among other updates.
    Resumed,
}

impl<'a> FlowUpdate<'a> {
    /// The flow, unless the update is about none.
    pub fn flow(&self) -> Option<FlowView<'a>> {
        match *self {
            Self::Added(flow) | Self::Deleted(flow, _) | Self::Modified(flow) => Some(flow),
            Self::Abbreviated(_) | Self::Paused | Self::Resumed => None,
        }
    }

    pub(super) fn with_flow<'b>(self, flow: FlowView<'b>) -> FlowUpdate<'b> {
        match self {
            Self::Added(_) => FlowUpdate::Added(flow),
            Self::Deleted(_, reason) => FlowUpdate::Deleted(flow, reason),
            Self::Modified(_) => FlowUpdate::Modified(flow),
            Self::Abbreviated(xid) => FlowUpdate::Abbreviated(xid),
            Self::Paused => FlowUpdate::Paused,
            Self::Resumed => FlowUpdate::Resumed,
        }
    }

    #[inline]
    fn read<const CHECK: bool>(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut entry = reader.record(0)?;
        let (update, _) = read_update_head(&mut entry)?;
        let Some(mut flow) = update.flow() else {
            return Ok(update);
        };
        let body = read_flow_body::<CHECK>(&mut entry)?;
        (flow.matching, flow.instructions) = (body.matching, body.instructions);
        Ok(update.with_flow(flow))
    }
}

/// Reads an update as far as its match. Also returns the match's length, which only Nicira's needs.
#[inline]
pub(super) fn read_update_head<'a>(
    entry: &mut Reader<'a>,
) -> Result<(FlowUpdate<'a>, u16), DecodeError> {
    let is_standard = entry.dialect() >= Dialect::V1_4;
    entry.skip(2)?;
    let at_event = *entry;
    let event = match entry.u16()? {
        INITIAL_1_4 if is_standard => ADDED,
        event => event - u16::from(is_standard),
    };
    let mut alone = |update: fn(u32) -> FlowUpdate<'a>| {
        let update = update(entry.u32()?);
        entry.finish().map(|()| (update, 0))
    };
    let update: fn(_, _) -> _ = match event {
        ADDED => |flow, _| FlowUpdate::Added(flow),
        DELETED => FlowUpdate::Deleted,
        MODIFIED => |flow, _| FlowUpdate::Modified(flow),
        ABBREVIATED => return alone(FlowUpdate::Abbreviated),
        PAUSED if is_standard => return alone(|_| FlowUpdate::Paused),
        RESUMED if is_standard => return alone(|_| FlowUpdate::Resumed),
        _ => return Err(at_event.error("unknown flow monitor event")),
    };
    let (mut flow, mut match_len, reason) = (FlowView::default(), 0, *entry);
    let [high, low] = entry.array()?;
    if is_standard {
        flow.table = high;
        [flow.idle_timeout, flow.hard_timeout, flow.priority, _, _] = Entry::decode(entry)?;
    } else if high == 0 {
        [
            flow.priority,
            flow.idle_timeout,
            flow.hard_timeout,
            match_len,
        ] = Entry::decode(entry)?;
        [flow.table, _] = entry.array()?;
    } else {
        return Err(reason.error("bad removal reason"));
    }
    flow.cookie = Cookie::new(entry.u64()?);
    Ok((update(flow, low.into()), match_len))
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
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        let is_standard = dialect >= Dialect::V1_4;
        let (event, detail) = match *self {
            Self::Added(_) => (ADDED, 0),
            Self::Deleted(_, reason) => (DELETED, u8::from(reason).into()),
            Self::Modified(_) => (MODIFIED, 0),
            Self::Abbreviated(xid) => (ABBREVIATED, xid),
            Self::Paused if is_standard => (PAUSED, 0),
            Self::Resumed if is_standard => (RESUMED, 0),
            _ => return Err(EncodeError::lacking(dialect, "a pause among updates")),
        };
        with_length(out, 0, |out| {
            [0, event + u16::from(is_standard)].encode(out)?;
            let Some(flow) = self.flow() else {
                return detail.encode(out);
            };
            let length = match dialect {
                Dialect::V1_0 => length_field(flow.matching.as_bytes().len())?,
                _ => match_len(flow.matching)?,
            };
            if is_standard {
                out.put_slice(&[flow.table, detail as u8]);
                [flow.idle_timeout, flow.hard_timeout, flow.priority, 0, 0].encode(out)?;
            } else {
                out.put_u16(detail as u16);
                [flow.priority, flow.idle_timeout, flow.hard_timeout, length].encode(out)?;
                out.put_slice(&[flow.table, 0]);
            }
            out.put_u64(flow.cookie.get());
            match dialect {
                Dialect::V1_0 => nicira::put_update_body(flow, out),
                _ => put_flow_body(&flow, dialect, out),
            }
        })
    }
}
