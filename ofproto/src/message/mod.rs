//! OpenFlow messages, in both directions.
//!
//! [`Frame::split`] cuts a message off a stream, [`Frame::message`] checks it and gives a
//! [`Message`] that borrows from the frame, and [`Message::encode`] appends one to a buffer.
//! None of them allocates per entry. A message with no variant here stays an
//! [`Experimenter`] or [`Opaque`]. A message displays much as `ovs-ofctl ofp-parse` prints it.
//!
//! Those two functions speak OpenFlow 1.3. [`Frame::decode`] and [`Message::encode_as`] speak every
//! [`Version`](crate::Version), with the same variants.
//!
//! ```
//! use ofproto::bytes::BytesMut;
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
mod catalog;
mod codes;
mod conntrack;
mod controller;
mod describe;
mod entries;
mod error;
mod error_code;
mod error_versions;
mod flow_mod;
mod flow_stats;
mod frame;
mod framer;
mod group;
mod group_mod;
mod handshake;
mod layout;
pub(crate) mod macros;
mod meter;
mod monitor;
mod multipart;
mod name;
mod nicira;
mod oxs;
mod packet;
mod port;
mod queue;
mod selection;
mod stats;
mod style;
mod table;
mod tlv;
mod value;

pub use self::bundle::{BundleAdd, BundleControl, BundleFlags, BundleStep, RequestForward};
pub use self::catalog::{Experimenter, Message, Opaque};
pub use self::conntrack::{ConntrackFlush, FlushFilter, TupleField};
pub use self::controller::{AsyncConfig, AsyncProperty, Role, RoleReason, RoleRequest, RoleStatus};
pub(crate) use self::entries::Entry;
pub use self::entries::{Entries, EntryIter};
pub use self::error::ErrorMessage;
pub use self::error_code::ErrorCode;
pub use self::flow_mod::{FlowCommand, FlowMod};
pub use self::flow_stats::{AggregateStats, FlowFilter, FlowStats};
pub use self::frame::Frame;
pub use self::framer::Framer;
pub use self::group::{Bucket, GroupType, GroupView};
pub use self::group_mod::{BucketPosition, GroupCommand, GroupMod};
pub use self::handshake::{Features, Hello, SwitchConfig};
pub use self::meter::{Band, BandType, MeterCommand, MeterFlags, MeterMod, MeterView};
pub use self::monitor::{FlowUpdate, MonitorFlags, MonitorRequest, RemovalReason};
pub use self::multipart::{MultipartReply, MultipartRequest, ReplyBody, RequestBody};
pub use self::nicira::Nicira;
pub use self::packet::{
    FlowRemoved, PacketIn, PacketIn2, PacketInFormat, PacketInReason, PacketOut, PacketProperty,
};
pub use self::port::{PortConfig, PortDescription, PortMod, PortReason, PortState, PortStatus};
pub use self::queue::{Queue, QueueConfig, QueueFilter, QueueProperty, QueueStats};
pub use self::selection::Selection;
pub use self::stats::{
    Counters, Description, GroupFeatures, GroupStats, MeterFeatures, MeterStats, PortStats,
};
pub use self::table::{
    FeatureId, FieldId, TableFeatures, TableFeaturesCommand, TableMod, TableProperty, TableStats,
};
pub use self::tlv::{TlvCommand, TlvTable, TlvTableMod};
pub use self::value::{Age, Text};
use crate::wire::{NICIRA, ONF};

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
/// The meter that limits the packets sent to controllers: `meter=controller`.
pub const CONTROLLER_METER: u32 = 0xffff_fffe;
/// The meter that limits the packets sent to the slow path: `meter=slowpath`.
pub const SLOWPATH_METER: u32 = 0xffff_fffd;
/// The queue id that stands for every queue.
pub const ALL_QUEUES: u32 = 0xffff_ffff;
/// The buffer id of a packet that the switch has not kept.
pub const NO_BUFFER: u32 = 0xffff_ffff;

const HEADER_LEN: usize = 8;
const LENGTH_AT: usize = 2;

/// The values of the header's type field that need more than a row of the catalog.
mod kind {
    pub const HELLO: u8 = 0;
    pub const ERROR: u8 = 1;
    pub const EXPERIMENTER: u8 = 4;
    pub const MULTIPART_REQUEST: u8 = 18;
    pub const MULTIPART_REPLY: u8 = 19;
}
