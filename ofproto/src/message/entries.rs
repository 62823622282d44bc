//! Lists inside messages.

use std::fmt;

use bytes::BytesMut;

use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader};

/// An element of [`Entries`].
pub(crate) trait Entry<'a>: Copy {
    /// Reads and checks one entry, which is never zero bytes long.
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError>;

    /// Reads an entry that [`decode`](Self::decode) has accepted, skipping any costly checks.
    #[inline]
    fn reread(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::decode(reader)
    }

    /// Writes it in the [stored](Dialect::Stored) layout.
    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError>;

    /// An entry whose layout differs between versions has this too, and asks its reader which it has.
    #[inline]
    fn encode_in(&self, _: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode(out)
    }

    /// Fills in what the caller left unstated. See [`Entries::filling_defaults`].
    #[inline]
    fn with_defaults(self) -> Self {
        self
    }
}

/// A borrowed list, such as the flows of a dump, that iterates without allocating.
///
/// A decoded list is bytes that were checked with their message. To send a list, make it from a
/// slice with [`Entries::new`].
#[derive(Clone, Copy)]
pub struct Entries<'a, T> {
    // One of the two is empty.
    items: &'a [T],
    bytes: &'a [u8],
    /// The layout of `bytes`.
    dialect: Dialect,
    fills_defaults: bool,
}

impl<'a, T> Entries<'a, T> {
    /// A list of `items`.
    pub const fn new(items: &'a [T]) -> Self {
        Self {
            items,
            bytes: &[],
            dialect: Dialect::Stored,
            fills_defaults: false,
        }
    }

    /// Whether the list has no entries.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.bytes.is_empty()
    }

    /// The entries, in order.
    #[inline]
    pub fn iter(&self) -> EntryIter<'a, T> {
        EntryIter {
            items: self.items.iter(),
            reader: Reader::in_dialect(self.bytes, self.dialect),
            fills_defaults: self.fills_defaults,
        }
    }

    /// A list over bytes that [`Entry::encode`] wrote or [`Entry::decode`] accepted.
    pub(crate) fn trusted(bytes: &'a [u8]) -> Self {
        Self {
            items: &[],
            bytes,
            dialect: Dialect::Stored,
            fills_defaults: false,
        }
    }

    /// Sets whether the caller's items pass through [`Entry::with_defaults`] as they are read. They
    /// are borrowed, so they cannot be changed in place.
    pub(crate) fn filling_defaults(mut self, fills_defaults: bool) -> Self {
        self.fills_defaults = fills_defaults;
        self
    }

    /// The layout in which it arrived.
    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }
}

/// A list takes the rest of its record.
impl<'a, T: Entry<'a>> Entry<'a> for Entries<'a, T> {
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (bytes, dialect) = (reader.peek(), reader.dialect());
        while !reader.is_empty() {
            T::decode(reader)?;
        }
        Ok(Self {
            dialect,
            ..Self::trusted(bytes)
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if self.dialect != Dialect::Stored && self.dialect.version() == dialect.version() {
            out.extend_from_slice(self.bytes);
            return Ok(());
        }
        self.iter()
            .try_for_each(|item| item.encode_in(dialect, out))
    }
}

impl<T> Default for Entries<'_, T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<'a, T: Entry<'a> + fmt::Debug> fmt::Debug for Entries<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, T: Entry<'a> + PartialEq> PartialEq for Entries<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Entry<'a>> IntoIterator for Entries<'a, T> {
    type Item = T;
    type IntoIter = EntryIter<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The iterator of [`Entries`].
#[derive(Clone, Debug)]
pub struct EntryIter<'a, T> {
    items: std::slice::Iter<'a, T>,
    reader: Reader<'a>,
    fills_defaults: bool,
}

impl<'a, T: Entry<'a>> Iterator for EntryIter<'a, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.reader.is_empty() {
            let item = *self.items.next()?;
            if self.fills_defaults {
                return Some(item.with_defaults());
            }
            Some(item)
        } else {
            T::reread(&mut self.reader).ok()
        }
    }
}
