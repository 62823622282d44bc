//! The lists inside actions.

use super::prelude::*;
use crate::wire::Reader;

/// An item of a [`List`].
pub(super) trait Element<'a>: Clone {
    fn read(list: &mut Decoder<'a, '_>) -> Decoded<Self>;
}

/// A list inside an action, borrowed from a message or from the caller's slice. It is its own
/// iterator.
#[derive(Clone)]
pub struct List<'a, T>(Source<'a, T>);

#[derive(Clone)]
enum Source<'a, T> {
    Wire(&'a [u8]),
    Slice(&'a [T]),
}

impl<'a, T> List<'a, T> {
    /// A list of encoded items that are known to be readable.
    pub(super) fn trusted(bytes: &'a [u8]) -> Self {
        Self(Source::Wire(bytes))
    }

    /// Reads items for as long as `has_more` returns true for the unread bytes.
    pub(super) fn read_while(
        body: &mut Decoder<'a, '_>,
        mut has_more: impl FnMut(&[u8]) -> bool,
    ) -> Decoded<Self>
    where
        T: Element<'a>,
    {
        let bytes = body.peek();
        while has_more(body.peek()) {
            T::read(body)?;
        }
        Ok(Self::trusted(&bytes[..bytes.len() - body.len()]))
    }

    pub(super) fn read_counted(body: &mut Decoder<'a, '_>, count: u16) -> Decoded<Self>
    where
        T: Element<'a>,
    {
        let mut left = 0..count;
        Self::read_while(body, |_| left.next().is_some())
    }
}

impl<'a, T: Element<'a>> Iterator for List<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        match &mut self.0 {
            Source::Slice(items) => items.split_off_first().cloned(),
            Source::Wire([]) => None,
            Source::Wire(bytes) => {
                let mut decoder = Decoder::new(Reader::new(bytes), None);
                let item = T::read(&mut decoder).ok()?;
                *bytes = decoder.peek();
                Some(item)
            }
        }
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self(Source::Slice(&[]))
    }
}

impl<'a, T> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self(Source::Slice(items))
    }
}

impl<'a, T: Element<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        Iterator::eq(self.clone(), other.clone())
    }
}

impl<'a, T: Element<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

impl Element<'_> for u16 {
    fn read(list: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(list.u16()?)
    }
}

impl Element<'_> for Port {
    fn read(list: &mut Decoder<'_, '_>) -> Decoded<Self> {
        list.port16()
    }
}
