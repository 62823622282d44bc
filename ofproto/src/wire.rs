//! Reading and writing big-endian, length-prefixed bytes.

use std::fmt;

use bytes::BytesMut;

use crate::version::{Dialect, Version};

/// The experimenter id of Open vSwitch's own extensions.
pub(crate) const NICIRA: u32 = 0x0000_2320;
/// The experimenter id of the Open Networking Foundation's.
pub(crate) const ONF: u32 = 0x4f4e_4600;
/// The longest message that a bundle can hold.
pub(crate) const MAX_BUNDLED_LEN: usize = 65_511;

/// Bytes that are not valid OpenFlow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at offset {offset}")]
pub struct DecodeError {
    offset: usize,
    problem: &'static str,
}

impl DecodeError {
    #[cold]
    pub(crate) fn new(offset: usize, problem: &'static str) -> Self {
        Self { offset, problem }
    }

    /// Where the fault is, in bytes from the start of the message.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The same error in a stream where the message starts `start` bytes in.
    #[must_use]
    pub fn shifted(self, start: usize) -> Self {
        Self::new(self.offset.saturating_add(start), self.problem)
    }
}

/// A message, or a part of one, that is too large for its 16-bit length field, or that the chosen
/// version cannot carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodeError {
    size: usize,
    lacking: Option<(Version, &'static str)>,
}

impl EncodeError {
    #[cold]
    pub(crate) fn too_large(size: usize) -> Self {
        let lacking = None;
        Self { size, lacking }
    }

    /// `what` is a noun phrase: "a selection method".
    #[cold]
    pub(crate) fn lacking(dialect: Dialect, what: &'static str) -> Self {
        let lacking = Some((dialect.version(), what));
        Self { size: 0, lacking }
    }

    /// The size that did not fit, in bytes. It is zero if the version is at fault.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lacking {
            Some((version, what)) => {
                write!(f, "OpenFlow 1.{} cannot carry {what}", version.wire() - 1)
            }
            None => write!(
                f,
                "{} bytes do not fit in an OpenFlow message, which holds at most 65535",
                self.size
            ),
        }
    }
}

impl std::error::Error for EncodeError {}

/// The value of a length field for `size` bytes.
#[inline]
pub(crate) fn length_field(size: usize) -> Result<u16, EncodeError> {
    u16::try_from(size).map_err(|_| EncodeError::too_large(size))
}

/// How many zeros follow `length` bytes to reach a multiple of eight.
#[inline]
pub(crate) const fn padding(length: usize) -> usize {
    length.wrapping_neg() % 8
}

/// A cursor over borrowed bytes that knows its offset in the message.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    /// The offset of the end of `bytes`, which unlike their start never moves.
    end: u32,
    dialect: Dialect,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self::in_dialect(bytes, Dialect::Stored)
    }

    #[inline]
    pub(crate) fn in_dialect(bytes: &'a [u8], dialect: Dialect) -> Self {
        let end = bytes.len() as u32;
        Self {
            bytes,
            end,
            dialect,
        }
    }

    /// Whose layouts the bytes have.
    #[inline]
    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.end.wrapping_sub(self.bytes.len() as u32) as usize
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The unread bytes, which stay unread.
    #[inline]
    pub(crate) fn peek(&self) -> &'a [u8] {
        self.bytes
    }

    /// An error at the current offset. `problem` is a noun phrase: "bad action length".
    pub(crate) fn error(&self, problem: &'static str) -> DecodeError {
        DecodeError::new(self.offset(), problem)
    }

    #[inline]
    pub(crate) fn take(&mut self, count: usize) -> Result<&'a [u8], DecodeError> {
        let (head, tail) = self
            .bytes
            .split_at_checked(count)
            .ok_or_else(|| self.error("truncated data"))?;
        self.bytes = tail;
        Ok(head)
    }

    #[inline]
    pub(crate) fn skip(&mut self, count: usize) -> Result<(), DecodeError> {
        self.take(count).map(drop)
    }

    /// Takes all the unread bytes.
    #[inline]
    pub(crate) fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.bytes)
    }

    /// Takes `count` bytes as a reader of their own, with offsets that still count from the
    /// start of the message.
    #[inline]
    pub(crate) fn sub(&mut self, count: usize) -> Result<Self, DecodeError> {
        let bytes = self.take(count)?;
        let end = self.offset() as u32;
        Ok(Self {
            bytes,
            end,
            ..*self
        })
    }

    /// Takes a whole record that holds its own 16-bit length `length_at` bytes in. The length
    /// must cover at least that field, so a loop over records always advances.
    #[inline]
    pub(crate) fn record(&mut self, length_at: usize) -> Result<Self, DecodeError> {
        let mut header = *self;
        header.skip(length_at)?;
        let length = usize::from(header.u16()?);
        if length < length_at + 2 || length > self.len() {
            return Err(DecodeError::new(self.offset() + length_at, "bad length"));
        }
        self.sub(length)
    }

    /// As [`Self::record`] with the length first, for the one entry of a reply that has passed
    /// 64 KiB, whose length has then wrapped.
    pub(crate) fn wrapped_record(&mut self) -> Result<Self, DecodeError> {
        let stated = { *self }.u16()?;
        if self.len() > u16::MAX.into() && self.len() as u16 == stated {
            return self.sub(self.len());
        }
        self.record(0)
    }

    /// The same bytes in another layout.
    pub(crate) fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Takes properties to the end, and gives the value of the last one of this `kind`.
    pub(crate) fn find_property(&mut self, kind: u16) -> Result<Option<Self>, DecodeError> {
        let mut found = None;
        while !self.is_empty() {
            let (code, value) = self.property()?;
            found = if code == kind { Some(value) } else { found };
        }
        Ok(found)
    }

    /// Takes a record of a 16-bit type, a 16-bit length and a value, and skips its padding to a
    /// multiple of eight bytes. Returns the type and the value.
    #[inline]
    pub(crate) fn property(&mut self) -> Result<(u16, Self), DecodeError> {
        let mut body = self.record(2)?;
        self.skip(padding(body.len()))?;
        let kind = body.u16()?;
        body.skip(2)?;
        Ok((kind, body))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (head, tail) = self
            .bytes
            .split_first_chunk()
            .ok_or_else(|| self.error("truncated data"))?;
        self.bytes = tail;
        Ok(*head)
    }

    #[inline]
    pub(crate) fn u8(&mut self) -> Result<u8, DecodeError> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u16(&mut self) -> Result<u16, DecodeError> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Result<u32, DecodeError> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64, DecodeError> {
        self.array().map(u64::from_be_bytes)
    }

    /// Fails if any bytes are unread.
    #[inline]
    pub(crate) fn finish(&self) -> Result<(), DecodeError> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(self.error("unexpected trailing data"))
        }
    }
}

/// Has `write` append a whole record, and then fills in the 16-bit length that lies `length_at`
/// bytes into it. An error removes what was written, so the buffer never holds half a message.
#[inline]
pub(crate) fn with_length(
    out: &mut BytesMut,
    length_at: usize,
    write: impl FnOnce(&mut BytesMut) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = out.len();
    let length = write(out).and_then(|()| length_field(out.len() - start));
    let length = length.inspect_err(|_| out.truncate(start))?;
    out[start + length_at..][..2].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
