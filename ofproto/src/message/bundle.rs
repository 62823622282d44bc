//! ONF bundles: several changes that take effect together or not at all.

use bytes::{BufMut, BytesMut};

use super::macros::{record, wire_enum};
use super::{Entry, Message};
use super::{HEADER_LEN, LENGTH_AT};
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

record! {
    /// A request about a bundle, or its reply.
    ///
    /// Open vSwitch commits the rest of a bundle after refusing a member. So send a barrier after
    /// the last [`BundleAdd`], and commit only if no error comes before its reply.
    pub struct BundleControl<'a> {
        /// The bundle's id on this connection.
        id: u32,
        /// What is asked or confirmed.
        step: BundleStep,
        /// How the bundle is applied. Open vSwitch's replies have no flags.
        flags: BundleFlags,
        /// Any properties, as bytes.
        properties: &'a [u8],
    }
}

impl<'a> BundleControl<'a> {
    /// A step for an atomic, ordered bundle.
    pub fn new(id: u32, step: BundleStep) -> Self {
        Self {
            id,
            step,
            flags: BundleFlags::all(),
            properties: &[],
        }
    }

    /// Sets the [`flags`](Self::flags).
    #[must_use]
    pub fn with_flags(self, flags: BundleFlags) -> Self {
        Self { flags, ..self }
    }
}

impl<'a> Entry<'a> for BundleControl<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self {
            id: reader.u32()?,
            step: reader.u16()?.into(),
            flags: BundleFlags::from_bits_retain(reader.u16()?),
            properties: reader.rest(),
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u32(self.id);
        out.put_u16(self.step.into());
        out.put_u16(self.flags.bits());
        out.put_slice(self.properties);
        Ok(())
    }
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
    pub(super) fn encode(&self, xid: u32, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u64(u64::from(self.id) << 32 | u64::from(self.flags.bits()));
        match self.member {
            Member::Typed(message) => return message.encode(xid, out),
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
