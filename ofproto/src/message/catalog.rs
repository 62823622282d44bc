//! Every message, with its number and its name.

use bytes::{BufMut, BytesMut};

use super::layout::{Code, catalog};
use super::macros::record;
use super::*;
use super::{HEADER_LEN, LENGTH_AT};
use crate::PortNo;
use crate::wire::{DecodeError, EncodeError, LengthPrefixed, Reader};

pub(super) const BUNDLE_ADD: Code = Code::Extension(ONF, 2301);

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
}

impl<'a> Opaque<'a> {
    /// A message with any header and body.
    pub fn new(version: u8, kind: u8, body: &'a [u8]) -> Self {
        Self {
            version,
            kind,
            body,
        }
    }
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
}

impl<'a> Experimenter<'a> {
    /// An extension with any content.
    pub fn new(id: u32, subtype: u32, data: &'a [u8]) -> Self {
        Self { id, subtype, data }
    }

    pub(super) fn code(&self) -> Code {
        Code::Extension(self.id, self.subtype)
    }
}

impl<'a> Message<'a> {
    /// Decodes the whole of `reader`, which is as long as its header says.
    pub(super) fn decode(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let [version, kind, ..] = reader.array::<HEADER_LEN>()?;
        let opaque = Opaque::new(version, kind, reader.peek());
        let body = &mut reader;
        let known = match kind {
            kind::HELLO => Some(Self::Hello(Hello::decode(version, body))),
            kind::ERROR => ErrorMessage::decode(version, body)?.map(Self::Error),
            _ if version != VERSION => None,
            kind::MULTIPART_REQUEST => Some(Self::MultipartRequest(Entry::decode(body)?)),
            kind::MULTIPART_REPLY => Some(Self::MultipartReply(Entry::decode(body)?)),
            _ => match Code::read(kind.into(), kind::EXPERIMENTER.into(), body)? {
                BUNDLE_ADD => Some(Self::BundleAdd(BundleAdd::decode(body)?)),
                code => match (Self::decode_listed(code, body)?, code) {
                    (None, Code::Extension(id, subtype)) => Some(Self::Experimenter(
                        Experimenter::new(id, subtype, body.rest()),
                    )),
                    (listed, _) => listed,
                },
            },
        };
        match known {
            Some(message) => reader.finish().map(|()| message),
            None => Ok(Self::Opaque(opaque)),
        }
    }

    /// The wire version and the code.
    #[inline]
    pub(super) fn identity(&self) -> (u8, Code) {
        let standard = |kind: u8| Code::Standard(kind.into());
        match self {
            Self::Hello(hello) => (hello.version(), standard(kind::HELLO)),
            Self::Error(error) => (error.version(), standard(kind::ERROR)),
            Self::MultipartRequest(_) => (VERSION, standard(kind::MULTIPART_REQUEST)),
            Self::MultipartReply(_) => (VERSION, standard(kind::MULTIPART_REPLY)),
            Self::BundleAdd(_) => (VERSION, BUNDLE_ADD),
            Self::Experimenter(raw) => (VERSION, raw.code()),
            Self::Opaque(raw) => (raw.version, standard(raw.kind)),
            _ => (
                VERSION,
                self.listed_code().expect("every other variant is listed"),
            ),
        }
    }

    /// Appends the message to `out`.
    ///
    /// # Errors
    ///
    /// The message is longer than 65,535 bytes. `out` is left as it was.
    pub fn encode(&self, xid: u32, out: &mut BytesMut) -> Result<(), EncodeError> {
        let mut message = LengthPrefixed::new(out, LENGTH_AT);
        let out = &mut *message;
        let (version, code) = self.identity();
        let [_, kind] = code.kind(kind::EXPERIMENTER.into()).to_be_bytes();
        let [a, b, c, d] = xid.to_be_bytes();
        out.put_slice(&[version, kind, 0, 0, a, b, c, d]);
        code.put_extension(out);
        match self {
            Self::Hello(hello) => hello.encode(out),
            Self::Error(error) => error.encode(out),
            Self::MultipartRequest(request) => request.encode(out)?,
            Self::MultipartReply(reply) => reply.encode(out)?,
            Self::BundleAdd(add) => add.encode(xid, out)?,
            Self::Experimenter(raw) => out.put_slice(raw.data),
            Self::Opaque(raw) => out.put_slice(raw.body),
            _ => self.encode_listed(out)?,
        }
        message.finish()
    }
}
