//! Requests whose replies can span several messages.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::codes::{self, PARTS};
use super::layout::{Code, catalog};
use super::macros::record;
use super::*;
use crate::PortNo;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader};

const GROUPS: Code = Code::Standard(7);
const PORTS: Code = Code::Standard(13);
const QUEUES: Code = Code::Standard(15);
const NICIRA_FLOWS: Code = Code::Extension(NICIRA, 0);
const NICIRA_MONITOR: Code = Code::Extension(NICIRA, 2);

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
        /// A dump of all groups. Open vSwitch aborts if one has passed 64 KiB and another follows
        /// it, so prefer [`GroupStats`](Self::GroupStats) and then [`Group`](Self::Group).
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
        /// A dump of the group with this id. It needs OpenFlow 1.5.
        Group(u32),
        /// A dump of this port. It needs OpenFlow 1.5.
        Port(PortNo),
        /// The settings of queues. It needs OpenFlow 1.4.
        Queues(QueueFilter),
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
        /// The settings of queues, from OpenFlow 1.4 on.
        Queues(Entries<'a, Queue<'a>>),
        /// Flows that came in OpenFlow 1.0.
        NiciraFlows(Entries<'a, Nicira<'a, FlowStats<'a>>>),
        /// A flow monitor's updates that came in OpenFlow 1.0.
        NiciraMonitor(Entries<'a, Nicira<'a, FlowUpdate<'a>>>),
    }
}

impl<'a> RequestBody<'a> {
    /// Reads a body that OpenFlow 1.3 lacks, or has in another form.
    fn decode_other(code: Code, reader: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match (code, reader.dialect()) {
            (GROUPS, Dialect::V1_5) => match <[u32; 2]>::decode(reader)? {
                [ALL_GROUPS, _] => Self::Groups,
                [id, _] => Self::Group(id),
            },
            (PORTS, Dialect::V1_5) => match <[u32; 2]>::decode(reader)?.map(PortNo::new) {
                [PortNo::ANY, _] => Self::Ports,
                [port, _] => Self::Port(port),
            },
            (QUEUES, Dialect::V1_4 | Dialect::V1_5) => Self::Queues(Entry::decode(reader)?),
            (NICIRA_FLOWS, Dialect::V1_0) => Self::Flows(Entry::decode(reader)?),
            (NICIRA_MONITOR, Dialect::V1_0) => Self::Monitor(Entry::decode(reader)?),
            _ => return Ok(None),
        }))
    }

    /// The code of such a body, and the versions that have it.
    fn other_code(&self, dialect: Dialect) -> Option<(Code, bool)> {
        match self {
            Self::Group(_) => Some((GROUPS, dialect == Dialect::V1_5)),
            Self::Port(_) => Some((PORTS, dialect == Dialect::V1_5)),
            Self::Queues(_) => Some((QUEUES, dialect >= Dialect::V1_4)),
            Self::Flows(_) if dialect == Dialect::V1_0 => Some((NICIRA_FLOWS, true)),
            Self::Monitor(_) if dialect == Dialect::V1_0 => Some((NICIRA_MONITOR, true)),
            _ => None,
        }
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        match *self {
            Self::Groups if dialect == Dialect::V1_5 => [ALL_GROUPS, 0].encode(out),
            Self::Ports if dialect == Dialect::V1_5 => [PortNo::ANY.get(), 0].encode(out),
            Self::Group(id) => [id, 0].encode(out),
            Self::Port(port) => [port.get(), 0].encode(out),
            Self::Queues(filter) => filter.encode(out),
            _ => self.encode_listed(dialect, out),
        }
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Group(id) => style::id(f, " group_id=", id),
            Self::Port(port) => style::plain(f, " port=", port),
            Self::Queues(filter) => style::plain(f, " ", filter),
            _ => self.describe_listed(f),
        }
    }
}

/// These do for replies what their namesakes do for requests.
impl<'a> ReplyBody<'a> {
    fn decode_other(code: Code, reader: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match (code, reader.dialect()) {
            (QUEUES, Dialect::V1_4 | Dialect::V1_5) => Self::Queues(Entry::decode(reader)?),
            (NICIRA_FLOWS, Dialect::V1_0) => Self::NiciraFlows(Entry::decode(reader)?),
            (NICIRA_MONITOR, Dialect::V1_0) => Self::NiciraMonitor(Entry::decode(reader)?),
            _ => return Ok(None),
        }))
    }

    fn other_code(&self, dialect: Dialect) -> Option<(Code, bool)> {
        let is_1_0 = dialect == Dialect::V1_0;
        match self {
            Self::Queues(_) => Some((QUEUES, dialect >= Dialect::V1_4)),
            Self::NiciraFlows(_) => Some((NICIRA_FLOWS, is_1_0)),
            Self::NiciraMonitor(_) => Some((NICIRA_MONITOR, is_1_0)),
            Self::Flows(_) if is_1_0 => Some((NICIRA_FLOWS, true)),
            Self::Monitor(_) if is_1_0 => Some((NICIRA_MONITOR, true)),
            _ => None,
        }
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        match self {
            Self::Queues(queues) => queues.encode_in(dialect, out),
            Self::NiciraFlows(flows) => flows.encode_in(dialect, out),
            Self::NiciraMonitor(updates) => updates.encode_in(dialect, out),
            _ => self.encode_listed(dialect, out),
        }
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Queues(queues) => style::each(f, "\n ", queues),
            Self::NiciraFlows(flows) => style::each(f, "\n ", flows),
            Self::NiciraMonitor(updates) => style::each(f, "\n ", updates),
            _ => self.describe_listed(f),
        }
    }
}

impl<'a> MultipartReply<'a> {
    /// OpenFlow 1.4 sends as an update of its own what 1.3 has a message for.
    pub(super) fn into_message(self) -> Message<'a> {
        if let (ReplyBody::Monitor(updates), false) = (self.body, self.more) {
            let mut updates = updates.iter();
            match updates.next() {
                Some(FlowUpdate::Paused) if updates.next().is_none() => {
                    return Message::MonitorPaused;
                }
                Some(FlowUpdate::Resumed) if updates.next().is_none() => {
                    return Message::MonitorResumed;
                }
                _ => {}
            }
        }
        Message::MultipartReply(self)
    }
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
            /// A part to send.
            pub fn new(body: $body<'a>, more: bool);
        }

        impl<'a> From<$body<'a>> for Message<'a> {
            fn from(body: $body<'a>) -> Self {
                Self::$part($part::new(body, false))
            }
        }

        impl<'a> $part<'a> {
            pub(super) fn code(&self) -> Code {
                match self.body {
                    $body::Experimenter(raw) => raw.code(),
                    $body::Opaque(kind, _) => Code::Standard(kind),
                    body => (body.listed_code())
                        .or_else(|| Some(body.other_code(Dialect::Stored)?.0))
                        .expect("every variant has a code"),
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
                    body => body.describe(f),
                }
            }
        }

        impl<'a> Entry<'a> for $part<'a> {
            fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let (wire, more) = codes::read_part_header(reader)?;
                let mut body = $body::decode_other(wire, reader)?;
                if let (None, Some(code)) = (body, PARTS.listed(wire, reader.dialect())) {
                    body = $body::decode_listed(code, reader)?;
                }
                let body = body.unwrap_or_else(|| match wire {
                    Code::Standard(kind) => $body::Opaque(kind, reader.rest()),
                    Code::Extension(id, subtype) => {
                        $body::Experimenter(Experimenter::new(id, subtype, reader.rest()))
                    }
                });
                Ok(Self { body, more })
            }

            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                self.encode_in(Dialect::Stored, out)
            }

            fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
                let code = match (self.body, self.body.other_code(dialect)) {
                    ($body::Experimenter(_) | $body::Opaque(..), _) => self.code(),
                    (_, Some((code, true))) => code,
                    (_, Some((_, false))) => return Err(codes::no_such_message(dialect)),
                    (_, None) => PARTS.on_wire(self.code(), dialect)?,
                };
                codes::put_part_header(code, self.more, dialect, out);
                match self.body {
                    $body::Experimenter(raw) => raw.data().encode(out),
                    $body::Opaque(_, body) => body.encode(out),
                    body => body.encode_in(dialect, out),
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
