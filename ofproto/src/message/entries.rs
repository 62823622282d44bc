//! Lists inside messages.

use std::fmt;

use bytes::BytesMut;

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

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError>;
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
}

impl<'a, T> Entries<'a, T> {
    /// A list of `items`.
    pub const fn new(items: &'a [T]) -> Self {
        Self { items, bytes: &[] }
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
            reader: Reader::new(self.bytes),
        }
    }

    /// A list over bytes that [`Entry::encode`] wrote or [`Entry::decode`] accepted.
    pub(crate) fn trusted(bytes: &'a [u8]) -> Self {
        Self { items: &[], bytes }
    }

    /// Takes the rest of `reader`.
    #[inline]
    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError>
    where
        T: Entry<'a>,
    {
        let bytes = reader.peek();
        while !reader.is_empty() {
            T::decode(reader)?;
        }
        Ok(Self::trusted(bytes))
    }

    pub(crate) fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError>
    where
        T: Entry<'a>,
    {
        out.extend_from_slice(self.bytes);
        self.items.iter().try_for_each(|item| item.encode(out))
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
}

impl<'a, T: Entry<'a>> Iterator for EntryIter<'a, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.reader.is_empty() {
            self.items.next().copied()
        } else {
            T::reread(&mut self.reader).ok()
        }
    }
}
