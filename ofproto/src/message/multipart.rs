//! Requests whose replies can span several messages.

use bytes::{BufMut, BytesMut};

use super::macros::record;
use super::{
    AggregateStats, Entries, FlowFilter, FlowStats, FlowUpdate, GroupView, Message, MeterView,
    MonitorRequest, ONF, PortDescription,
};
use crate::wire::{DecodeError, EncodeError, Reader};

const FLOW: u16 = 1;
const AGGREGATE: u16 = 2;
const GROUP_DESC: u16 = 7;
const METER_CONFIG: u16 = 10;
const PORT_DESC: u16 = 13;
const EXPERIMENTER: u16 = 0xffff;
/// The experimenter id and subtype that start the body.
const FLOW_MONITOR: [u8; 8] = ((ONF as u64) << 32 | 1870).to_be_bytes();

const MORE: u16 = 1;

/// What a [`MultipartRequest`] asks for. `into()` makes a whole [`Message`] of it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RequestBody<'a> {
    /// A dump of flows.
    Flows(FlowFilter<'a>),
    /// Totals over flows.
    Aggregate(FlowFilter<'a>),
    /// A dump of all groups.
    Groups,
    /// A dump of the meter with this id, or of [`ALL_METERS`](super::ALL_METERS).
    Meters(u32),
    /// A dump of all ports.
    Ports,
    /// New flow monitors.
    Monitor(Entries<'a, MonitorRequest<'a>>),
    /// Any other multipart type, and its body.
    Opaque(u16, &'a [u8]),
}

/// What a [`MultipartReply`] holds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ReplyBody<'a> {
    /// Flows and their counters.
    Flows(Entries<'a, FlowStats<'a>>),
    /// Totals over flows.
    Aggregate(AggregateStats),
    /// Groups.
    Groups(Entries<'a, GroupView<'a>>),
    /// Meters.
    Meters(Entries<'a, MeterView<'a>>),
    /// Ports.
    Ports(Entries<'a, PortDescription>),
    /// A flow monitor's snapshot, under the request's xid, or its later updates, under xid 0.
    Monitor(Entries<'a, FlowUpdate<'a>>),
    /// Any other multipart type, and its body.
    Opaque(u16, &'a [u8]),
}

record! {
    /// One part of a request.
    pub struct MultipartRequest<'a> {
        /// What it asks for.
        body: RequestBody<'a>,
        /// Whether another part follows under the same xid.
        more: bool,
    }
}

record! {
    /// One part of a reply.
    pub struct MultipartReply<'a> {
        /// What it holds.
        body: ReplyBody<'a>,
        /// Whether another part follows under the same xid.
        more: bool,
    }
}

impl<'a> From<RequestBody<'a>> for Message<'a> {
    fn from(body: RequestBody<'a>) -> Self {
        Self::MultipartRequest(MultipartRequest::new(body, false))
    }
}

impl<'a> MultipartRequest<'a> {
    /// A part to send.
    pub fn new(body: RequestBody<'a>, more: bool) -> Self {
        Self { body, more }
    }

    pub(super) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (kind, more) = decode_header(reader)?;
        let body = match kind {
            FLOW => RequestBody::Flows(FlowFilter::decode(reader)?),
            AGGREGATE => RequestBody::Aggregate(FlowFilter::decode(reader)?),
            GROUP_DESC => RequestBody::Groups,
            METER_CONFIG => {
                let id = reader.u32()?;
                reader.skip(4)?;
                RequestBody::Meters(id)
            }
            PORT_DESC => RequestBody::Ports,
            EXPERIMENTER if take_extension(reader, FLOW_MONITOR)? => {
                RequestBody::Monitor(Entries::decode(reader)?)
            }
            _ => RequestBody::Opaque(kind, reader.rest()),
        };
        Ok(Self { body, more })
    }

    pub(super) fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let more = self.more;
        match self.body {
            RequestBody::Flows(filter) => filter.encode(header(FLOW, more, out)),
            RequestBody::Aggregate(filter) => filter.encode(header(AGGREGATE, more, out)),
            RequestBody::Groups => _ = header(GROUP_DESC, more, out),
            RequestBody::Meters(id) => header(METER_CONFIG, more, out).put_u64(u64::from(id) << 32),
            RequestBody::Ports => _ = header(PORT_DESC, more, out),
            RequestBody::Monitor(monitors) => {
                header(EXPERIMENTER, more, out).put_slice(&FLOW_MONITOR);
                monitors.encode(out)?;
            }
            RequestBody::Opaque(kind, body) => header(kind, more, out).put_slice(body),
        }
        Ok(())
    }
}

impl<'a> MultipartReply<'a> {
    /// A part to send.
    pub fn new(body: ReplyBody<'a>, more: bool) -> Self {
        Self { body, more }
    }

    pub(super) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (kind, more) = decode_header(reader)?;
        let body = match kind {
            FLOW => ReplyBody::Flows(Entries::decode(reader)?),
            AGGREGATE => ReplyBody::Aggregate(AggregateStats::decode(reader)?),
            GROUP_DESC => ReplyBody::Groups(Entries::decode(reader)?),
            METER_CONFIG => ReplyBody::Meters(Entries::decode(reader)?),
            PORT_DESC => ReplyBody::Ports(Entries::decode(reader)?),
            EXPERIMENTER if take_extension(reader, FLOW_MONITOR)? => {
                ReplyBody::Monitor(Entries::decode(reader)?)
            }
            _ => ReplyBody::Opaque(kind, reader.rest()),
        };
        Ok(Self { body, more })
    }

    pub(super) fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let more = self.more;
        match self.body {
            ReplyBody::Flows(flows) => flows.encode(header(FLOW, more, out))?,
            ReplyBody::Aggregate(totals) => totals.encode(header(AGGREGATE, more, out)),
            ReplyBody::Groups(groups) => groups.encode(header(GROUP_DESC, more, out))?,
            ReplyBody::Meters(meters) => meters.encode(header(METER_CONFIG, more, out))?,
            ReplyBody::Ports(ports) => ports.encode(header(PORT_DESC, more, out))?,
            ReplyBody::Monitor(updates) => {
                header(EXPERIMENTER, more, out).put_slice(&FLOW_MONITOR);
                updates.encode(out)?;
            }
            ReplyBody::Opaque(kind, body) => header(kind, more, out).put_slice(body),
        }
        Ok(())
    }
}

fn decode_header(reader: &mut Reader<'_>) -> Result<(u16, bool), DecodeError> {
    let (kind, flags) = (reader.u16()?, reader.u16()?);
    reader.skip(4)?;
    Ok((kind, flags & MORE != 0))
}

/// Consumes the experimenter id and subtype only if they are those of `extension`.
fn take_extension(reader: &mut Reader<'_>, extension: [u8; 8]) -> Result<bool, DecodeError> {
    let mut ahead = *reader;
    let found = ahead.array()? == extension;
    if found {
        *reader = ahead;
    }
    Ok(found)
}

/// Writes the multipart header, and hands back the buffer for the body.
fn header(kind: u16, more: bool, out: &mut BytesMut) -> &mut BytesMut {
    out.put_u16(kind);
    out.put_u16(if more { MORE } else { 0 });
    out.put_u32(0);
    out
}
