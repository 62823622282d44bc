//! Cutting a byte stream into messages.

use std::fmt;

use bytes::{Bytes, BytesMut};

use super::{HEADER_LEN, LENGTH_AT, Message, kind, name};
use crate::Version;
use crate::lex::from_fn;
use crate::version::Dialect;
use crate::wire::{DecodeError, Reader};

/// OpenFlow 1.0 to 1.5.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u8> = 1..=6;

/// The bytes of one whole message, whose body has not been looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame(Bytes);

impl Frame {
    /// `bytes` has a header, and ends where the message does.
    pub(super) fn whole(bytes: Bytes) -> Self {
        Self(bytes)
    }

    /// Takes the first message off the front of `buffer` without copying it, or gives `None` if
    /// it has not all arrived.
    ///
    /// # Errors
    ///
    /// The buffer does not start with an OpenFlow header. The stream cannot be put back in step,
    /// so close the connection.
    #[inline]
    pub fn split(buffer: &mut BytesMut) -> Result<Option<Self>, DecodeError> {
        let Some(&[version, kind, high, low, ..]) = buffer.first_chunk::<HEADER_LEN>() else {
            return Ok(None);
        };
        // Garbage is refused here, rather than after a wait for the length that it claims.
        if !KNOWN_VERSIONS.contains(&version) && kind != kind::HELLO {
            return Err(DecodeError::new(0, "unknown OpenFlow version"));
        }
        let length = usize::from(u16::from_be_bytes([high, low]));
        if length < HEADER_LEN {
            return Err(DecodeError::new(LENGTH_AT, "bad message length"));
        }
        Ok((length <= buffer.len()).then(|| Self(buffer.split_to(length).freeze())))
    }

    /// The wire version: [`VERSION`](super::VERSION) for OpenFlow 1.3.
    pub fn version(&self) -> u8 {
        self.0[0]
    }

    /// The transaction id, which pairs a reply or an error with its request.
    pub fn xid(&self) -> u32 {
        u32::from_be_bytes([self.0[4], self.0[5], self.0[6], self.0[7]])
    }

    /// The whole message, header included.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The message's [name](Message::name), which its headers give even if its body is malformed.
    pub fn name(&self) -> &'static str {
        name::of_bytes(self.version(), self.0[1], &self.0[HEADER_LEN..])
    }

    /// How `ovs-ofctl` introduces the message: `OFPT_FLOW_MOD (OF1.3) (xid=0x2):`.
    pub fn heading(&self) -> impl fmt::Display + '_ {
        from_fn(|f| {
            f.write_str(self.name())?;
            match self.version() {
                1 => {}
                version @ 2..=6 => write!(f, " (OF1.{})", version - 1)?,
                version => write!(f, " (OF {version:#04x})")?,
            }
            write!(f, " (xid={:#x}):", self.xid())
        })
    }

    /// Checks the whole body and gives a view of it, if it is of OpenFlow 1.3. A message of another
    /// version is [opaque](Message::Opaque).
    ///
    /// # Errors
    ///
    /// The body is malformed. The stream is still in step, so the next frame can be read.
    pub fn message(&self) -> Result<Message<'_>, DecodeError> {
        Message::decode(Reader::new(&self.0))
    }

    /// As [`message`](Self::message), in whichever [`Version`] the header names.
    ///
    /// # Errors
    ///
    /// The body is malformed.
    pub fn decode(&self) -> Result<Message<'_>, DecodeError> {
        let dialect = Version::from_wire(self.version()).map_or(Dialect::V1_3, Dialect::from);
        Message::decode(Reader::in_dialect(&self.0, dialect))
    }
}
