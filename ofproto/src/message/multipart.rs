//! Requests whose replies can span several messages.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::layout::{Code, catalog};
use super::macros::record;
use super::*;
use crate::PortNo;
use crate::wire::{DecodeError, EncodeError, Reader};

const EXPERIMENTER: u16 = 0xffff;
const MORE: u16 = 1;

catalog! {
    /// What a [`MultipartRequest`] asks for. `into()` makes a whole [`Message`] of it.
    pub enum RequestBody {
        /// The switch's maker and version.
        Description = Standard(0), "OFPST_DESC request";
        /// A dump of flows.
        Flows(FlowFilter<'a>) plain("") = Standard(1), "OFPST_FLOW request";
        /// Totals over flows.
        Aggregate(FlowFilter<'a>) plain("") = Standard(2), "OFPST_AGGREGATE request";
        /// The counters of all tables.
        TableStats = Standard(3), "OFPST_TABLE request";
        /// The counters of this port, or of [`PortNo::ANY`].
        PortStats(PortNo) plain(" port_no=") pad(0, 4) = Standard(4), "OFPST_PORT request";
        /// The counters of queues.
        QueueStats(QueueFilter) plain(" ") = Standard(5), "OFPST_QUEUE request";
        /// The counters of the group with this id, or of [`ALL_GROUPS`].
        GroupStats(u32) id(" group_id=") pad(0, 4) = Standard(6), "OFPST_GROUP request";
        /// A dump of all groups.
        Groups = Standard(7), "OFPST_GROUP_DESC request";
        /// What groups can do.
        GroupFeatures = Standard(8), "OFPST_GROUP_FEATURES request";
        /// The counters of the meter with this id, or of [`ALL_METERS`].
        MeterStats(u32) id(" meter=") pad(0, 4) = Standard(9), "OFPST_METER request";
        /// A dump of the meter with this id, or of [`ALL_METERS`].
        Meters(u32) id(" meter=") pad(0, 4) = Standard(10), "OFPST_METER_CONFIG request";
        /// What meters can do.
        MeterFeatures = Standard(11), "OFPST_METER_FEATURES request";
        /// What tables can do. A list that is not empty asks to change that first.
        TableFeatures(Entries<'a, TableFeatures<'a>>) each("\n ") = Standard(12), "OFPST_TABLE_FEATURES request";
        /// A dump of all ports.
        Ports = Standard(13), "OFPST_PORT_DESC request";
        /// New flow monitors.
        Monitor(Entries<'a, MonitorRequest<'a>>) each("\n ") = Extension(ONF, 1870), "ONFST_FLOW_MONITOR request";
    }
    unlisted {
        /// Any other extension.
        Experimenter(Experimenter<'a>),
        /// Any other multipart type, and its body.
        Opaque(u16, &'a [u8]),
    }
}

catalog! {
    /// What a [`MultipartReply`] holds. `into()` makes a [`Message`] of it, as the last part.
    pub enum ReplyBody {
        /// The switch's maker and version.
        Description(Description<'a>) plain("\n ") = Standard(0), "OFPST_DESC reply";
        /// Flows and their counters.
        Flows(Entries<'a, FlowStats<'a>>) each("\n ") = Standard(1), "OFPST_FLOW reply";
        /// Totals over flows.
        Aggregate(AggregateStats) plain(" ") = Standard(2), "OFPST_AGGREGATE reply";
        /// The counters of tables.
        TableStats(Entries<'a, TableStats>) each("\n ") = Standard(3), "OFPST_TABLE reply";
        /// The counters of ports.
        PortStats(Entries<'a, PortStats>) each("\n ") = Standard(4), "OFPST_PORT reply";
        /// The counters of queues.
        QueueStats(Entries<'a, QueueStats>) each("\n ") = Standard(5), "OFPST_QUEUE reply";
        /// The counters of groups.
        GroupStats(Entries<'a, GroupStats<'a>>) each("\n ") = Standard(6), "OFPST_GROUP reply";
        /// Groups.
        Groups(Entries<'a, GroupView<'a>>) each("\n ") = Standard(7), "OFPST_GROUP_DESC reply";
        /// What groups can do.
        GroupFeatures(GroupFeatures) plain(" ") = Standard(8), "OFPST_GROUP_FEATURES reply";
        /// The counters of meters.
        MeterStats(Entries<'a, MeterStats<'a>>) each("\n ") = Standard(9), "OFPST_METER reply";
        /// Meters.
        Meters(Entries<'a, MeterView<'a>>) each("\n ") = Standard(10), "OFPST_METER_CONFIG reply";
        /// What meters can do.
        MeterFeatures(MeterFeatures) plain(" ") = Standard(11), "OFPST_METER_FEATURES reply";
        /// What tables can do.
        TableFeatures(Entries<'a, TableFeatures<'a>>) each("\n ") = Standard(12), "OFPST_TABLE_FEATURES reply";
        /// Ports.
        Ports(Entries<'a, PortDescription>) each("\n ") = Standard(13), "OFPST_PORT_DESC reply";
        /// A flow monitor's snapshot, under the request's xid, or its later updates, under xid 0.
        Monitor(Entries<'a, FlowUpdate<'a>>) each("\n ") = Extension(ONF, 1870), "ONFST_FLOW_MONITOR reply";
    }
    unlisted {
        /// Any other extension.
        Experimenter(Experimenter<'a>),
        /// Any other multipart type, and its body.
        Opaque(u16, &'a [u8]),
    }
}

/// Reads what identifies a part, and whether another follows.
pub(super) fn read_header(reader: &mut Reader<'_>) -> Result<(Code, bool), DecodeError> {
    let (kind, flags) = (reader.u16()?, reader.u16()?);
    reader.skip(4)?;
    Ok((Code::read(kind, EXPERIMENTER, reader)?, flags & MORE != 0))
}

macro_rules! part {
    ($(#[$doc:meta])* $part:ident, $body:ident) => {
        record! {
            $(#[$doc])*
            pub struct $part<'a> {
                /// Its content.
                body: $body<'a>,
                /// Whether another part follows under the same xid.
                more: bool,
            }
        }

        impl<'a> From<$body<'a>> for Message<'a> {
            fn from(body: $body<'a>) -> Self {
                Self::$part($part::new(body, false))
            }
        }

        impl<'a> $part<'a> {
            /// A part to send.
            pub fn new(body: $body<'a>, more: bool) -> Self {
                Self { body, more }
            }

            pub(super) fn code(&self) -> Code {
                match self.body {
                    $body::Experimenter(raw) => raw.code(),
                    $body::Opaque(kind, _) => Code::Standard(kind),
                    body => body.listed_code().expect("every other variant is listed"),
                }
            }

            pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                if self.more {
                    f.write_str(" flags=[more]")?;
                }
                match self.body {
                    $body::Experimenter(raw) => write!(f, " {raw}"),
                    $body::Opaque(kind, body) => {
                        style::plain(f, " type=", kind)?;
                        style::bytes(f, " body=", body)
                    }
                    body => body.describe_listed(f),
                }
            }
        }

        impl<'a> Entry<'a> for $part<'a> {
            fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let (code, more) = read_header(reader)?;
                let body = $body::decode_listed(code, reader)?.unwrap_or_else(|| match code {
                    Code::Standard(kind) => $body::Opaque(kind, reader.rest()),
                    Code::Extension(id, subtype) => {
                        $body::Experimenter(Experimenter::new(id, subtype, reader.rest()))
                    }
                });
                Ok(Self { body, more })
            }

            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                let code = self.code();
                out.put_u16(code.kind(EXPERIMENTER));
                out.put_u16(if self.more { MORE } else { 0 });
                out.put_u32(0);
                code.put_extension(out);
                match self.body {
                    $body::Experimenter(raw) => raw.data().encode(out),
                    $body::Opaque(_, body) => body.encode(out),
                    body => body.encode_listed(out),
                }
            }
        }
    };
}

part! {
    /// One part of a request.
    MultipartRequest, RequestBody
}

part! {
    /// One part of a reply.
    MultipartReply, ReplyBody
}
