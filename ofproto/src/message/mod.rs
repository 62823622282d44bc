//! OpenFlow 1.3 messages, in both directions.
//!
//! [`Frame::split`] cuts a message off a stream, [`Frame::message`] checks it and gives a
//! [`Message`] that borrows from the frame, and [`Message::encode`] appends one to a buffer.
//! None of them allocates per entry. A message with no variant here stays [`Opaque`].
//!
//! ```
//! use bytes::BytesMut;
//! use ofproto::message::{Frame, Message};
//!
//! let mut stream = BytesMut::new();
//! Message::EchoRequest(b"ping").encode(7, &mut stream)?;
//!
//! let frame = Frame::split(&mut stream)?.expect("a whole message");
//! assert_eq!(frame.xid(), 7);
//! assert_eq!(frame.message()?, Message::EchoRequest(b"ping"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod entries;
mod error;
mod error_code;
mod flow_mod;
mod flow_stats;
mod frame;
mod group;
mod handshake;
mod macros;
mod meter;
mod monitor;
mod multipart;
mod port;
mod tlv;

use bytes::{BufMut, BytesMut};

pub use self::bundle::{BundleAdd, BundleControl, BundleFlags, BundleStep};
pub(crate) use self::entries::Entry;
pub use self::entries::{Entries, EntryIter};
pub use self::error::ErrorMessage;
pub use self::error_code::ErrorCode;
pub use self::flow_mod::{FlowCommand, FlowMod};
pub use self::flow_stats::{AggregateStats, FlowFilter, FlowStats};
pub use self::frame::Frame;
pub use self::group::{Bucket, GroupCommand, GroupMod, GroupType, GroupView};
pub use self::handshake::{Features, Hello, SwitchConfig};
pub use self::meter::{Band, BandType, MeterCommand, MeterFlags, MeterMod, MeterView};
pub use self::monitor::{FlowUpdate, MonitorFlags, MonitorRequest, RemovalReason};
pub use self::multipart::{MultipartReply, MultipartRequest, ReplyBody, RequestBody};
pub use self::port::{PortConfig, PortDescription, PortReason, PortState, PortStatus};
pub use self::tlv::{TlvCommand, TlvTable, TlvTableMod};
use self::{frame::LENGTH_AT, macros::record};
use crate::wire::{DecodeError, EncodeError, LengthPrefixed, Reader};

/// The wire version of OpenFlow 1.3.
pub const VERSION: u8 = 4;
/// The table number that stands for every table.
pub const ALL_TABLES: u8 = 0xff;
/// The group id that stands for every group, in a delete.
pub const ALL_GROUPS: u32 = 0xffff_fffc;
/// The group id that stands for no group in particular.
pub const ANY_GROUP: u32 = 0xffff_ffff;
/// The meter id that stands for every meter.
pub const ALL_METERS: u32 = 0xffff_ffff;

const NICIRA: u32 = 0x0000_2320;
const ONF: u32 = 0x4f4e_4600;

/// Values of the header's type field.
mod kind {
    pub const HELLO: u8 = 0;
    pub const ERROR: u8 = 1;
    pub const ECHO_REQUEST: u8 = 2;
    pub const ECHO_REPLY: u8 = 3;
    pub const EXPERIMENTER: u8 = 4;
    pub const FEATURES_REQUEST: u8 = 5;
    pub const FEATURES_REPLY: u8 = 6;
    pub const GET_CONFIG_REQUEST: u8 = 7;
    pub const GET_CONFIG_REPLY: u8 = 8;
    pub const SET_CONFIG: u8 = 9;
    pub const PORT_STATUS: u8 = 12;
    pub const FLOW_MOD: u8 = 14;
    pub const GROUP_MOD: u8 = 15;
    pub const MULTIPART_REQUEST: u8 = 18;
    pub const MULTIPART_REPLY: u8 = 19;
    pub const BARRIER_REQUEST: u8 = 20;
    pub const BARRIER_REPLY: u8 = 21;
    pub const METER_MOD: u8 = 29;
}

/// The experimenter id and subtype that follow the header of an extension.
mod extension {
    use super::{NICIRA, ONF};

    pub const TLV_TABLE_MOD: (u32, u32) = (NICIRA, 24);
    pub const TLV_TABLE_REQUEST: (u32, u32) = (NICIRA, 25);
    pub const TLV_TABLE_REPLY: (u32, u32) = (NICIRA, 26);
    pub const MONITOR_CANCEL: (u32, u32) = (ONF, 1870);
    pub const MONITOR_PAUSED: (u32, u32) = (ONF, 1871);
    pub const MONITOR_RESUMED: (u32, u32) = (ONF, 1872);
    pub const BUNDLE_CONTROL: (u32, u32) = (ONF, 2300);
    pub const BUNDLE_ADD: (u32, u32) = (ONF, 2301);
}

/// A message to or from a switch, without its transaction id.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message<'a> {
    /// The first message from each side, in any version.
    Hello(Hello<'a>),
    /// A refusal, under the transaction id of the request.
    Error(ErrorMessage<'a>),
    /// A probe, whose payload must come back in an [`EchoReply`](Self::EchoReply).
    EchoRequest(&'a [u8]),
    /// The answer to a probe.
    EchoReply(&'a [u8]),
    /// Asks for the switch's identity.
    FeaturesRequest,
    /// The switch's identity.
    FeaturesReply(Features),
    /// Asks for the connection's settings.
    GetConfigRequest,
    /// The connection's settings.
    GetConfigReply(SwitchConfig),
    /// Changes the connection's settings.
    SetConfig(SwitchConfig),
    /// A port was added, removed or changed.
    PortStatus(PortStatus),
    /// Adds, changes or deletes flows.
    FlowMod(FlowMod<'a>),
    /// Adds, changes or deletes a group.
    GroupMod(GroupMod<'a>),
    /// Adds, changes or deletes a meter.
    MeterMod(MeterMod<'a>),
    /// Asks for a dump or for statistics.
    MultipartRequest(MultipartRequest<'a>),
    /// One part of a dump, or a batch of flow monitor updates.
    MultipartReply(MultipartReply<'a>),
    /// Asks for a reply once all earlier messages have been handled.
    BarrierRequest,
    /// All messages before the request have been handled, and their errors sent.
    BarrierReply,
    /// Changes the mapping of Geneve options to `tun_metadata` fields.
    TlvTableMod(TlvTableMod<'a>),
    /// Asks for the mapping of Geneve options.
    TlvTableRequest,
    /// The mapping of Geneve options.
    TlvTableReply(TlvTable<'a>),
    /// Ends the flow monitor with this id.
    MonitorCancel(u32),
    /// The switch is holding back flow monitor updates until its backlog has been read.
    MonitorPaused,
    /// The switch has sent the flow monitor updates that it held back.
    MonitorResumed,
    /// Opens, closes, commits or discards a bundle, or confirms that.
    BundleControl(BundleControl<'a>),
    /// Adds a message to a bundle.
    BundleAdd(BundleAdd<'a>),
    /// Any other message, or one of another OpenFlow version.
    Opaque(Opaque<'a>),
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

impl<'a> Message<'a> {
    /// Decodes the whole of `reader`, which is as long as its header says.
    fn decode(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let [version, kind, ..] = reader.array::<{ frame::HEADER_LEN }>()?;
        let opaque = Opaque::new(version, kind, reader.peek());
        let known = match kind {
            kind::HELLO => Some(Self::Hello(Hello::decode(version, &mut reader))),
            kind::ERROR => ErrorMessage::decode(version, &mut reader)?.map(Self::Error),
            _ if version != VERSION => None,
            kind::EXPERIMENTER => Self::decode_extension(&mut reader)?,
            _ => Self::decode_standard(kind, &mut reader)?,
        };
        match known {
            Some(message) => reader.finish().map(|()| message),
            None => Ok(Self::Opaque(opaque)),
        }
    }

    fn decode_standard(kind: u8, body: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match kind {
            kind::ECHO_REQUEST => Self::EchoRequest(body.rest()),
            kind::ECHO_REPLY => Self::EchoReply(body.rest()),
            kind::FEATURES_REQUEST => Self::FeaturesRequest,
            kind::FEATURES_REPLY => Self::FeaturesReply(Features::decode(body)?),
            kind::GET_CONFIG_REQUEST => Self::GetConfigRequest,
            kind::GET_CONFIG_REPLY => Self::GetConfigReply(SwitchConfig::decode(body)?),
            kind::SET_CONFIG => Self::SetConfig(SwitchConfig::decode(body)?),
            kind::PORT_STATUS => Self::PortStatus(PortStatus::decode(body)?),
            kind::FLOW_MOD => Self::FlowMod(FlowMod::decode(body)?),
            kind::GROUP_MOD => Self::GroupMod(GroupMod::decode(body)?),
            kind::METER_MOD => Self::MeterMod(MeterMod::decode(body)?),
            kind::MULTIPART_REQUEST => Self::MultipartRequest(MultipartRequest::decode(body)?),
            kind::MULTIPART_REPLY => Self::MultipartReply(MultipartReply::decode(body)?),
            kind::BARRIER_REQUEST => Self::BarrierRequest,
            kind::BARRIER_REPLY => Self::BarrierReply,
            _ => return Ok(None),
        }))
    }

    fn decode_extension(body: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match (body.u32()?, body.u32()?) {
            extension::TLV_TABLE_MOD => Self::TlvTableMod(TlvTableMod::decode(body)?),
            extension::TLV_TABLE_REQUEST => Self::TlvTableRequest,
            extension::TLV_TABLE_REPLY => Self::TlvTableReply(TlvTable::decode(body)?),
            extension::MONITOR_CANCEL => Self::MonitorCancel(body.u32()?),
            extension::MONITOR_PAUSED => Self::MonitorPaused,
            extension::MONITOR_RESUMED => Self::MonitorResumed,
            extension::BUNDLE_CONTROL => Self::BundleControl(BundleControl::decode(body)?),
            extension::BUNDLE_ADD => Self::BundleAdd(BundleAdd::decode(body)?),
            _ => return Ok(None),
        }))
    }

    /// Appends the message to `out`.
    ///
    /// # Errors
    ///
    /// The message is longer than 65,535 bytes. `out` is left as it was.
    pub fn encode(&self, xid: u32, out: &mut BytesMut) -> Result<(), EncodeError> {
        let mut message = LengthPrefixed::new(out, LENGTH_AT);
        let mut header = Header {
            xid,
            out: &mut message,
        };
        match self {
            Self::Hello(hello) => hello.encode(header.versioned(hello.version(), kind::HELLO)),
            Self::Error(error) => error.encode(header.versioned(error.version(), kind::ERROR)),
            Self::EchoRequest(data) => header.standard(kind::ECHO_REQUEST).put_slice(data),
            Self::EchoReply(data) => header.standard(kind::ECHO_REPLY).put_slice(data),
            Self::FeaturesRequest => _ = header.standard(kind::FEATURES_REQUEST),
            Self::FeaturesReply(body) => body.encode(header.standard(kind::FEATURES_REPLY)),
            Self::GetConfigRequest => _ = header.standard(kind::GET_CONFIG_REQUEST),
            Self::GetConfigReply(body) => body.encode(header.standard(kind::GET_CONFIG_REPLY)),
            Self::SetConfig(body) => body.encode(header.standard(kind::SET_CONFIG)),
            Self::PortStatus(body) => body.encode(header.standard(kind::PORT_STATUS))?,
            Self::FlowMod(body) => body.encode(header.standard(kind::FLOW_MOD)),
            Self::GroupMod(body) => body.encode(header.standard(kind::GROUP_MOD))?,
            Self::MeterMod(body) => body.encode(header.standard(kind::METER_MOD))?,
            Self::MultipartRequest(body) => {
                body.encode(header.standard(kind::MULTIPART_REQUEST))?
            }
            Self::MultipartReply(body) => body.encode(header.standard(kind::MULTIPART_REPLY))?,
            Self::BarrierRequest => _ = header.standard(kind::BARRIER_REQUEST),
            Self::BarrierReply => _ = header.standard(kind::BARRIER_REPLY),
            Self::TlvTableMod(body) => body.encode(header.extension(extension::TLV_TABLE_MOD))?,
            Self::TlvTableRequest => _ = header.extension(extension::TLV_TABLE_REQUEST),
            Self::TlvTableReply(body) => {
                body.encode(header.extension(extension::TLV_TABLE_REPLY))?
            }
            Self::MonitorCancel(id) => header.extension(extension::MONITOR_CANCEL).put_u32(*id),
            Self::MonitorPaused => _ = header.extension(extension::MONITOR_PAUSED),
            Self::MonitorResumed => _ = header.extension(extension::MONITOR_RESUMED),
            Self::BundleControl(body) => body.encode(header.extension(extension::BUNDLE_CONTROL)),
            Self::BundleAdd(body) => body.encode(xid, header.extension(extension::BUNDLE_ADD))?,
            Self::Opaque(raw) => header.versioned(raw.version, raw.kind).put_slice(raw.body),
        }
        message.finish()
    }
}

/// Writes a header with a length of zero, and hands back the buffer for the body.
struct Header<'a> {
    xid: u32,
    out: &'a mut BytesMut,
}

impl Header<'_> {
    #[inline]
    fn versioned(&mut self, version: u8, kind: u8) -> &mut BytesMut {
        let [a, b, c, d] = self.xid.to_be_bytes();
        self.out.put_slice(&[version, kind, 0, 0, a, b, c, d]);
        self.out
    }

    #[inline]
    fn standard(&mut self, kind: u8) -> &mut BytesMut {
        self.versioned(VERSION, kind)
    }

    #[inline]
    fn extension(&mut self, (experimenter, subtype): (u32, u32)) -> &mut BytesMut {
        let out = self.standard(kind::EXPERIMENTER);
        out.put_u64(u64::from(experimenter) << 32 | u64::from(subtype));
        out
    }
}
