//! Reading and writing big-endian, length-prefixed bytes.

use std::ops::{Deref, DerefMut};

use bytes::BytesMut;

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

/// A message, or a part of one, that is too large for its 16-bit length field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{size} bytes do not fit in an OpenFlow message, which holds at most 65535")]
pub struct EncodeError {
    size: usize,
}

impl EncodeError {
    /// The size that did not fit, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// The value of a length field for `size` bytes.
#[inline]
pub(crate) fn length_field(size: usize) -> Result<u16, EncodeError> {
    u16::try_from(size).map_err(|_| EncodeError { size })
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
    end: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let end = bytes.len();
        Self { bytes, end }
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.end - self.bytes.len()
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
        let end = self.offset();
        Ok(Self { bytes, end })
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

/// A record being appended to a buffer, whose 16-bit length is filled in at the end.
///
/// Write the whole record through the guard, with a zero for the length, then call
/// [`finish`](Self::finish). A guard dropped unfinished removes what was written, so an error
/// never leaves half a message in the buffer.
#[must_use]
pub(crate) struct LengthPrefixed<'a> {
    out: &'a mut BytesMut,
    start: usize,
    length_at: usize,
    finished: bool,
}

impl<'a> LengthPrefixed<'a> {
    /// Starts a record whose length field will be `length_at` bytes in.
    #[inline]
    pub(crate) fn new(out: &'a mut BytesMut, length_at: usize) -> Self {
        let start = out.len();
        Self {
            out,
            start,
            length_at,
            finished: false,
        }
    }

    /// Fills in the length.
    #[inline]
    pub(crate) fn finish(mut self) -> Result<(), EncodeError> {
        let length = length_field(self.out.len() - self.start)?;
        let at = self.start + self.length_at;
        self.out[at..at + 2].copy_from_slice(&length.to_be_bytes());
        self.finished = true;
        Ok(())
    }
}

impl Drop for LengthPrefixed<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.finished {
            self.out.truncate(self.start);
        }
    }
}

impl Deref for LengthPrefixed<'_> {
    type Target = BytesMut;

    #[inline]
    fn deref(&self) -> &BytesMut {
        self.out
    }
}

impl DerefMut for LengthPrefixed<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut BytesMut {
        self.out
    }
}

/// Has `write` append a record, and fills in its length.
pub(crate) fn with_length(
    out: &mut BytesMut,
    length_at: usize,
    write: impl FnOnce(&mut BytesMut) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let mut record = LengthPrefixed::new(out, length_at);
    write(&mut record)?;
    record.finish()
}
