//! Bundles, in which several changes take effect together or not at all, and the other message
//! that holds a message.

use bytes::{BufMut, BytesMut};

use super::layout::layout;
use super::macros::{convert, wire_enum};
use super::{Entry, HEADER_LEN, LENGTH_AT, Message};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader};

bitflags::bitflags! {
    /// How a bundle is applied. All its requests must agree.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct BundleFlags: u16 {
        /// No packet sees a part of the changes.
        const ATOMIC = 1;
        /// The changes are applied in the order sent.
        const ORDERED = 2;
    }
}

convert! { BundleFlags, u16, Self::from_bits_retain, |flags| flags.bits() }

wire_enum! {
    /// A step in a bundle's life, or the switch's confirmation of one.
    pub enum BundleStep: u16 {
        /// Starts a bundle.
        Open = 0,
        /// The bundle is started.
        Opened = 1,
        /// Ends the adding, which is optional.
        Close = 2,
        /// The adding is ended.
        Closed = 3,
        /// Applies the bundle.
        Commit = 4,
        /// The bundle is applied.
        Committed = 5,
        /// Drops the bundle.
        Discard = 6,
        /// The bundle is dropped.
        Discarded = 7,
    }
}

layout! {
    /// A request about a bundle, or its reply.
    ///
    /// Open vSwitch commits the rest of a bundle after refusing a member. So send a barrier after
    /// the last [`BundleAdd`], and commit only if no error comes before its reply.
    pub struct BundleControl<'a> {
        /// The bundle's id on this connection.
        id: u32 = hex("bundle_id="),
        /// What is asked or confirmed.
        step: BundleStep = word(" type="),
        /// How the bundle is applied. Open vSwitch's replies have no flags.
        flags: BundleFlags = flags(" flags=") [with_flags = BundleFlags::all()],
        /// Any properties, as bytes.
        properties: &'a [u8] = bytes(" properties=") [= &[]],
    }
    ///
    /// It is a step for an atomic, ordered bundle.
    new(id: u32, step: BundleStep)
}

/// A message for a bundle. Encoding gives the inner message the xid of the outer one, as the
/// protocol demands.
#[derive(Clone, Copy, Debug)]
pub struct BundleAdd<'a> {
    id: u32,
    flags: BundleFlags,
    member: Member<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Member<'a> {
    Typed(&'a Message<'a>),
    /// Left undecoded, so that no input can make decoding recurse.
    Wire {
        message: Reader<'a>,
        properties: &'a [u8],
    },
}

impl<'a> BundleAdd<'a> {
    /// Adds `message` to the atomic, ordered bundle `id`.
    #[inline]
    pub fn new(id: u32, message: &'a Message<'a>) -> Self {
        Self {
            id,
            flags: BundleFlags::all(),
            member: Member::Typed(message),
        }
    }

    /// Sets the [`flags`](Self::flags).
    #[must_use]
    pub fn with_flags(self, flags: BundleFlags) -> Self {
        Self { flags, ..self }
    }

    /// The bundle's id on this connection.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// How the bundle is applied.
    pub fn flags(&self) -> BundleFlags {
        self.flags
    }

    /// Checks the inner message and gives a view of it.
    ///
    /// # Errors
    ///
    /// A received member is malformed, or is itself a `BundleAdd`. The offset counts from the start
    /// of the outer message.
    pub fn message(&self) -> Result<Message<'a>, DecodeError> {
        match self.member {
            Member::Typed(message) => Ok(*message),
            Member::Wire { message, .. } => match Message::decode(message)? {
                Message::BundleAdd(_) => Err(message.error("bundle inside a bundle")),
                member => Ok(member),
            },
        }
    }

    pub(super) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let id = reader.u32()?;
        reader.skip(2)?;
        let flags = BundleFlags::from_bits_retain(reader.u16()?);
        let message = reader.record(LENGTH_AT)?;
        if message.len() < HEADER_LEN {
            return Err(message.error("truncated bundle member"));
        }
        let properties = reader.rest();
        let member = Member::Wire {
            message,
            properties,
        };
        Ok(Self { id, flags, member })
    }

    #[inline]
    pub(super) fn encode(
        &self,
        dialect: Dialect,
        xid: u32,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        out.put_u64(u64::from(self.id) << 32 | u64::from(self.flags.bits()));
        match self.member {
            Member::Typed(message) => return message.encode_in(dialect, xid, out),
            Member::Wire { message, .. } if message.dialect().version() != dialect.version() => {
                let malformed = |_| EncodeError::lacking(dialect, "a malformed member");
                return self
                    .message()
                    .map_err(malformed)?
                    .encode_in(dialect, xid, out);
            }
            Member::Wire {
                message,
                properties,
            } => {
                let (before_xid, body) = around_xid(message);
                out.put_slice(before_xid);
                out.put_u32(xid);
                out.put_slice(body);
                out.put_slice(properties);
            }
        }
        Ok(())
    }
}

fn around_xid(message: Reader<'_>) -> (&[u8], &[u8]) {
    let (header, body) = message.peek().split_at(HEADER_LEN);
    (&header[..4], body)
}

impl PartialEq for BundleAdd<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.flags) == (other.id, other.flags)
            && match (self.member, other.member) {
                (Member::Wire { message: ours, .. }, Member::Wire { message, .. }) => {
                    around_xid(ours) == around_xid(message)
                }
                _ => self.message() == other.message(),
            }
    }
}

/// A change to a group or a meter that another connection has made. The switch sends these once
/// [`AsyncProperty::RequestForward`](super::AsyncProperty::RequestForward) asks for them.
#[derive(Clone, Copy, Debug)]
pub struct RequestForward<'a>(Reader<'a>);

impl<'a> RequestForward<'a> {
    /// Checks the request and gives a view of it.
    ///
    /// # Errors
    ///
    /// It is malformed, or is no group-mod or meter-mod.
    pub fn message(&self) -> Result<Message<'a>, DecodeError> {
        match Message::decode(self.0)? {
            request @ (Message::GroupMod(_) | Message::MeterMod(_)) => Ok(request),
            _ => Err(self.0.error("forwarded request of the wrong type")),
        }
    }
}

impl<'a> Entry<'a> for RequestForward<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        reader.record(LENGTH_AT).map(Self)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if self.0.dialect().version() == dialect.version() {
            return self.0.peek().encode(out);
        }
        let malformed = |_| EncodeError::lacking(dialect, "a malformed request");
        self.message()
            .map_err(malformed)?
            .encode_in(dialect, 0, out)
    }
}

impl PartialEq for RequestForward<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.message() == other.message()
    }
}
