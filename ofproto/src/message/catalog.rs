//! Every message, with its number and its name.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::codes::{self, ASYNC_PROPERTIES, BUNDLE_ADD, MESSAGES, REQUEST_FORWARD};
use super::layout::{Code, catalog};
use super::macros::record;
use super::*;
use crate::lex::from_fn;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};
use crate::{PortNo, Version};

catalog! {
    /// A message to or from a switch, without its transaction id.
    pub enum Message {
        /// A probe, whose payload must come back in an [`EchoReply`](Self::EchoReply).
        EchoRequest(&'a [u8]) bytes(" payload=") = Standard(2), "OFPT_ECHO_REQUEST";
        /// The answer to a probe.
        EchoReply(&'a [u8]) bytes(" payload=") = Standard(3), "OFPT_ECHO_REPLY";
        /// Asks for the switch's identity.
        FeaturesRequest = Standard(5), "OFPT_FEATURES_REQUEST";
        /// The switch's identity.
        FeaturesReply(Features) plain(" ") = Standard(6), "OFPT_FEATURES_REPLY";
        /// Asks for the connection's settings.
        GetConfigRequest = Standard(7), "OFPT_GET_CONFIG_REQUEST";
        /// The connection's settings.
        GetConfigReply(SwitchConfig) plain(" ") = Standard(8), "OFPT_GET_CONFIG_REPLY";
        /// Changes the connection's settings.
        SetConfig(SwitchConfig) plain(" ") = Standard(9), "OFPT_SET_CONFIG";
        /// A packet for the controller.
        PacketIn(PacketIn<'a>) plain(" ") = Standard(10), "OFPT_PACKET_IN";
        /// A flow with `send_flow_rem` is gone.
        FlowRemoved(FlowRemoved<'a>) plain(" ") = Standard(11), "OFPT_FLOW_REMOVED";
        /// A port was added, removed or changed.
        PortStatus(PortStatus) plain(" ") = Standard(12), "OFPT_PORT_STATUS";
        /// Sends a packet.
        PacketOut(PacketOut<'a>) plain(" ") = Standard(13), "OFPT_PACKET_OUT";
        /// Adds, changes or deletes flows.
        FlowMod(FlowMod<'a>) plain(" ") = Standard(14), "OFPT_FLOW_MOD";
        /// Adds, changes or deletes a group.
        GroupMod(GroupMod<'a>) plain(" ") = Standard(15), "OFPT_GROUP_MOD";
        /// Changes a port's configuration.
        PortMod(PortMod) plain(" ") = Standard(16), "OFPT_PORT_MOD";
        /// Changes a table's configuration.
        TableMod(TableMod) plain(" ") = Standard(17), "OFPT_TABLE_MOD";
        /// Asks for a reply once all earlier messages have been handled.
        BarrierRequest = Standard(20), "OFPT_BARRIER_REQUEST";
        /// All messages before the request have been handled, and their errors sent.
        BarrierReply = Standard(21), "OFPT_BARRIER_REPLY";
        /// Asks for the queues of this port, or of [`PortNo::ANY`].
        QueueConfigRequest(PortNo) plain(" port=") pad(0, 4) = Standard(22), "OFPT_QUEUE_GET_CONFIG_REQUEST";
        /// The queues of a port.
        QueueConfigReply(QueueConfig<'a>) plain(" ") = Standard(23), "OFPT_QUEUE_GET_CONFIG_REPLY";
        /// Changes the connection's role, or asks for it.
        RoleRequest(RoleRequest) plain(" ") = Standard(24), "OFPT_ROLE_REQUEST";
        /// The connection's role.
        RoleReply(RoleRequest) plain(" ") = Standard(25), "OFPT_ROLE_REPLY";
        /// Asks which events the connection gets.
        GetAsyncRequest = Standard(26), "OFPT_GET_ASYNC_REQUEST";
        /// The events that the connection gets.
        GetAsyncReply(AsyncConfig) plain(" ") = Standard(27), "OFPT_GET_ASYNC_REPLY";
        /// Chooses the events that the connection gets.
        SetAsync(AsyncConfig) plain(" ") = Standard(28), "OFPT_SET_ASYNC";
        /// Adds, changes or deletes a meter.
        MeterMod(MeterMod<'a>) plain(" ") = Standard(29), "OFPT_METER_MOD";
        /// Chooses the form in which the connection gets packets.
        SetPacketInFormat(PacketInFormat) word(" format=") = Extension(NICIRA, 16), "NXT_SET_PACKET_IN_FORMAT";
        /// Sets the id by which a `controller` action picks this connection. It starts as zero.
        SetControllerId(u16) plain(" id=") pad(6, 0) = Extension(NICIRA, 20), "NXT_SET_CONTROLLER_ID";
        /// Changes the mapping of Geneve options to `tun_metadata` fields.
        TlvTableMod(TlvTableMod<'a>) plain(" ") = Extension(NICIRA, 24), "NXT_TLV_TABLE_MOD";
        /// Asks for the mapping of Geneve options.
        TlvTableRequest = Extension(NICIRA, 25), "NXT_TLV_TABLE_REQUEST";
        /// The mapping of Geneve options.
        TlvTableReply(TlvTable<'a>) plain(" ") = Extension(NICIRA, 26), "NXT_TLV_TABLE_REPLY";
        /// Chooses some of the events that the connection gets, and leaves the others.
        SetAsync2(Entries<'a, AsyncProperty<'a>>) each(" ") = Extension(NICIRA, 27), "NXT_SET_ASYNC_CONFIG2";
        /// Sends a paused packet on through the pipeline.
        Resume(PacketIn2<'a>) plain("") = Extension(NICIRA, 28), "NXT_RESUME";
        /// Forgets the tracked connections of this zone.
        ConntrackFlushZone(u16) plain(" zone_id=") pad(6, 0) = Extension(NICIRA, 29), "NXT_CT_FLUSH_ZONE";
        /// A packet for the controller, in [`PacketInFormat::PacketIn2`].
        PacketIn2(PacketIn2<'a>) plain("") = Extension(NICIRA, 30), "NXT_PACKET_IN2";
        /// Forgets the tracked connections that fit a filter. From Open vSwitch 3.1.
        ConntrackFlush(ConntrackFlush<'a>) plain(" ") = Extension(NICIRA, 32), "NXT_CT_FLUSH";
        /// Ends the flow monitor with this id.
        MonitorCancel(u32) plain(" id=") = Extension(ONF, 1870), "ONFT_FLOW_MONITOR_CANCEL";
        /// The switch is holding back flow monitor updates until its backlog has been read.
        MonitorPaused = Extension(ONF, 1871), "ONFT_FLOW_MONITOR_PAUSED";
        /// The switch has sent the flow monitor updates that it held back.
        MonitorResumed = Extension(ONF, 1872), "ONFT_FLOW_MONITOR_RESUMED";
        /// The connection's role changed without its asking.
        RoleStatus(RoleStatus<'a>) plain(" ") = Extension(ONF, 1911), "ONFT_ROLE_STATUS";
        /// Opens, closes, commits or discards a bundle, or confirms that.
        BundleControl(BundleControl<'a>) plain(" ") = Extension(ONF, 2300), "ONFT_BUNDLE_CONTROL";
        /// Chooses the form of OpenFlow 1.0's flow messages: 0 for the standard's, 2 for Nicira's.
        SetFlowFormat(u32) plain(" format=") = Extension(NICIRA, 12), "NXT_SET_FLOW_FORMAT";
        /// With 1, lets OpenFlow 1.0's flow-mods name their table.
        FlowModTableId(u8) plain(" enable=") pad(0, 7) = Extension(NICIRA, 15), "NXT_FLOW_MOD_TABLE_ID";
    }
    unlisted {
        /// The first message from each side, in any version.
        Hello(Hello<'a>),
        /// A refusal, under the transaction id of the request.
        Error(ErrorMessage<'a>),
        /// Asks for a dump or for statistics.
        MultipartRequest(MultipartRequest<'a>),
        /// One part of a dump, or a batch of flow monitor updates.
        MultipartReply(MultipartReply<'a>),
        /// Adds a message to a bundle.
        BundleAdd(BundleAdd<'a>),
        /// Any other extension.
        Experimenter(Experimenter<'a>),
        /// Any other message, or one of another OpenFlow version.
        Opaque(Opaque<'a>),
        /// Another connection has changed a group or a meter.
        RequestForward(RequestForward<'a>),
        /// The events that the connection gets, from OpenFlow 1.4 on.
        GetAsyncReply2(Entries<'a, AsyncProperty<'a>>),
        /// A flow-mod that came in OpenFlow 1.0.
        NiciraFlowMod(Nicira<'a, FlowMod<'a>>),
    }
}

record! {
    /// A message that is kept as bytes, and encodes as it came.
    pub struct Opaque<'a> {
        /// The wire version.
        version: u8,
        /// The header's type field.
        kind: u8,
        /// Everything after the header.
        body: &'a [u8],
    }
    /// A message with any header and body.
    pub fn new(version: u8, kind: u8, body: &'a [u8]);
}

record! {
    /// An extension that is kept as bytes, and encodes as it came.
    pub struct Experimenter<'a> {
        /// Who defines it.
        id: u32,
        /// Which of theirs it is.
        subtype: u32,
        /// Everything after the subtype.
        data: &'a [u8],
    }
    /// An extension with any content.
    pub fn new(id: u32, subtype: u32, data: &'a [u8]);
}

const NICIRA_FLOW_MOD: Code = Code::Extension(NICIRA, 13);

impl<'a> Experimenter<'a> {
    pub(super) fn code(&self) -> Code {
        Code::Extension(self.id, self.subtype)
    }
}

impl<'a> Message<'a> {
    /// Decodes the whole of `reader`, which is one message. It is opaque unless it is in the
    /// reader's version.
    pub(super) fn decode(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let [version, kind, ..] = reader.array::<HEADER_LEN>()?;
        let opaque = Opaque::new(version, kind, reader.peek());
        let body = &mut reader;
        let known = match kind {
            kind::HELLO => Some(Self::Hello(Hello::decode(version, body))),
            kind::ERROR => ErrorMessage::decode(version, body)?.map(Self::Error),
            _ if version != body.dialect().version().wire() => None,
            _ => Self::decode_body(codes::read_message_code(kind, body)?, body)?,
        };
        match known {
            Some(message) => reader.finish().map(|()| message),
            None => Ok(Self::Opaque(opaque)),
        }
    }

    #[inline]
    fn decode_body(wire: Code, body: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        const REQUEST: Code = Code::Standard(kind::MULTIPART_REQUEST as u16);
        const REPLY: Code = Code::Standard(kind::MULTIPART_REPLY as u16);
        let dialect = body.dialect();
        let known = match MESSAGES.listed(wire, dialect) {
            Some(REQUEST) => Some(Self::MultipartRequest(Entry::decode(body)?)),
            Some(REPLY) => Some(MultipartReply::decode(body)?.into_message()),
            Some(BUNDLE_ADD) => Some(Self::BundleAdd(BundleAdd::decode(body)?)),
            // `Frame::message` has always left these as experimenter messages.
            Some(REQUEST_FORWARD | Code::Extension(NICIRA, 12 | 15))
                if dialect == Dialect::Stored =>
            {
                None
            }
            Some(REQUEST_FORWARD) => Some(Self::RequestForward(Entry::decode(body)?)),
            Some(ASYNC_PROPERTIES) => Some(Self::GetAsyncReply2(Entry::decode(body)?)),
            Some(NICIRA_FLOW_MOD) if dialect == Dialect::V1_0 => {
                Some(Self::NiciraFlowMod(Entry::decode(body)?))
            }
            // OpenFlow 1.0 has other actions, which these can hold.
            Some(Code::Extension(NICIRA, 28 | 30)) if dialect == Dialect::V1_0 => None,
            Some(code) => Self::decode_listed(code, body)?,
            None => None,
        };
        Ok(match (known, wire) {
            (None, Code::Extension(id, subtype)) => Some(Self::Experimenter(Experimenter::new(
                id,
                subtype,
                body.rest(),
            ))),
            (known, _) => known,
        })
    }

    /// Its code in the catalog.
    #[inline]
    fn code(&self) -> Code {
        let standard = |kind: u8| Code::Standard(kind.into());
        match self {
            Self::Hello(_) => standard(kind::HELLO),
            Self::Error(_) => standard(kind::ERROR),
            Self::MultipartRequest(_) => standard(kind::MULTIPART_REQUEST),
            Self::MultipartReply(_) => standard(kind::MULTIPART_REPLY),
            Self::BundleAdd(_) => BUNDLE_ADD,
            Self::RequestForward(_) => REQUEST_FORWARD,
            Self::GetAsyncReply2(_) => ASYNC_PROPERTIES,
            Self::NiciraFlowMod(_) => NICIRA_FLOW_MOD,
            Self::Experimenter(raw) => raw.code(),
            Self::Opaque(raw) => standard(raw.kind),
            _ => self.listed_code().expect("every other variant is listed"),
        }
    }

    /// The wire version and the code that it has in `dialect`.
    #[inline]
    fn identity(&self, dialect: Dialect) -> Result<(u8, Code), EncodeError> {
        let (version, code) = (dialect.version().wire(), self.code());
        Ok(match self {
            Self::Hello(hello) => (hello.version(), code),
            Self::Error(error) => (error.version_in(dialect)?, code),
            Self::Opaque(raw) => (raw.version, code),
            Self::Experimenter(_) => (version, code),
            Self::FlowMod(_) | Self::NiciraFlowMod(_) if dialect == Dialect::V1_0 => {
                (version, NICIRA_FLOW_MOD)
            }
            Self::NiciraFlowMod(_) => return Err(codes::no_such_message(dialect)),
            _ => (version, MESSAGES.on_wire(code, dialect)?),
        })
    }

    /// Appends the message to `out`, in OpenFlow 1.3. Actions go as they are, and what 1.3 has no
    /// room for is left out: importance, bucket ids and selection methods.
    ///
    /// # Errors
    ///
    /// The message is longer than 65,535 bytes. `out` is left as it was.
    #[inline]
    pub fn encode(&self, xid: u32, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, xid, out)
    }

    /// Appends the message to `out`, with its layout and its actions as `version` has them.
    ///
    /// # Errors
    ///
    /// The message is longer than 65,535 bytes, or `version` cannot carry all of it. `out` is left
    /// as it was.
    #[inline]
    pub fn encode_as(
        &self,
        version: Version,
        xid: u32,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        self.encode_in(version.into(), xid, out)
    }

    pub(super) fn encode_in(
        &self,
        dialect: Dialect,
        xid: u32,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        if dialect >= Dialect::V1_4
            && let Some(encoded) = self.encode_successor(dialect, xid, out)
        {
            return encoded;
        }
        let (version, code) = self.identity(dialect)?;
        let [_, kind] = code.kind(kind::EXPERIMENTER.into()).to_be_bytes();
        let [a, b, c, d] = xid.to_be_bytes();
        with_length(out, LENGTH_AT, |out| {
            out.put_slice(&[version, kind, 0, 0, a, b, c, d]);
            code.put_extension(out);
            match self {
                Self::Hello(hello) => hello.encode(out),
                Self::Error(error) => error.encode(version, out),
                Self::MultipartRequest(request) => request.encode_in(dialect, out)?,
                Self::MultipartReply(reply) => reply.encode_in(dialect, out)?,
                Self::BundleAdd(add) => add.encode(dialect, xid, out)?,
                Self::RequestForward(forward) => forward.encode_in(dialect, out)?,
                Self::GetAsyncReply2(properties) => properties.encode(out)?,
                Self::NiciraFlowMod(change) => change.encode(out)?,
                Self::Experimenter(raw) => out.put_slice(raw.data),
                Self::Opaque(raw) => out.put_slice(raw.body),
                _ => self.encode_listed(dialect, out)?,
            }
            Ok(())
        })
    }

    /// Encodes the message that OpenFlow 1.4 has in place of this one, if it has another.
    #[inline]
    fn encode_successor(
        &self,
        dialect: Dialect,
        xid: u32,
        out: &mut BytesMut,
    ) -> Option<Result<(), EncodeError>> {
        let mut send = |message: Message<'_>| Some(message.encode_in(dialect, xid, out));
        match *self {
            Self::SetAsync(it) => send(Message::SetAsync2(Entries::new(&it.properties()))),
            Self::GetAsyncReply(it) => {
                send(Message::GetAsyncReply2(Entries::new(&it.properties())))
            }
            Self::QueueConfigRequest(port) => {
                send(RequestBody::Queues(QueueFilter::new(port, ALL_QUEUES)).into())
            }
            Self::QueueConfigReply(it) => send(ReplyBody::Queues(it.queues()).into()),
            Self::MonitorCancel(id) => {
                send(RequestBody::Monitor(Entries::new(&[MonitorRequest::cancel(id)])).into())
            }
            Self::MonitorPaused => {
                send(ReplyBody::Monitor(Entries::new(&[FlowUpdate::Paused])).into())
            }
            Self::MonitorResumed => {
                send(ReplyBody::Monitor(Entries::new(&[FlowUpdate::Resumed])).into())
            }
            _ => None,
        }
    }

    /// The name that `ovs-ofctl ofp-parse` prints, such as `OFPT_FLOW_MOD` or `OFPST_FLOW reply`.
    /// It is the name in OpenFlow 1.3; [`Frame::name`] has that of the frame's version.
    /// A message with no name is `OFPT_EXPERIMENTER`, `OFPT_UNKNOWN` or their like.
    pub fn name(&self) -> &'static str {
        match self {
            Self::MultipartRequest(request) => name::of_request(request.code()),
            Self::MultipartReply(reply) => name::of_reply(reply.code()),
            Self::Opaque(raw) => name::of_bytes(raw.version(), raw.kind(), raw.body()),
            _ => name::of_message(self.code()),
        }
    }

    /// What follows the [heading](Frame::heading) in print: nothing, or text that starts with a
    /// space or a newline. Each entry of a list has an indented line, and text from the wire is
    /// escaped. The wording is for people, and may change.
    pub fn details(&self) -> impl fmt::Display + '_ {
        from_fn(move |f| describe::details(f, self))
    }
}
