//! The wire form of the values that messages are made of.

use std::borrow::Cow;
use std::fmt;
use std::net::Ipv6Addr;
use std::time::Duration;

use bytes::{BufMut, BytesMut};

use super::Entry;
use super::macros::{convert, record};
use crate::wire::{DecodeError, EncodeError, Reader};
use crate::{ActionsView, Cookie, MacAddr, MatchView, PortNo};

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Entry<'_> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                out.put_slice(&self.to_be_bytes());
                Ok(())
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, u128);
convert!(PortNo, u32, Self::new, PortNo::get);
convert!(Cookie, u64, Self::new, Cookie::get);
convert!(Ipv6Addr, u128, Self::from, u128::from);
convert!(MacAddr, [u8; 6], Self::from, MacAddr::octets);

impl<'a, T: Entry<'a> + Default, const N: usize> Entry<'a> for [T; N] {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = T::decode(reader)?;
        }
        Ok(items)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.iter().try_for_each(|item| item.encode(out))
    }
}

/// The rest of the record.
impl<'a> Entry<'a> for &'a [u8] {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(reader.rest())
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_slice(self);
        Ok(())
    }
}

impl<'a> Entry<'a> for MatchView<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        MatchView::decode(reader)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        MatchView::encode(self, out);
        Ok(())
    }
}

impl<'a> Entry<'a> for ActionsView<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        ActionsView::decode(reader)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.as_bytes().encode(out)
    }
}

record! {
    /// How long something has existed.
    pub struct Age {
        /// The whole seconds: all ones if unknown.
        seconds: u32,
        /// The nanoseconds beyond those.
        nanoseconds: u32,
    }
    pub(super) fn new(seconds: u32, nanoseconds: u32);
}

impl Age {
    /// The age of something that the switch does not time.
    pub const UNKNOWN: Self = Self {
        seconds: u32::MAX,
        nanoseconds: u32::MAX,
    };

    /// The age, if it is known.
    pub fn duration(&self) -> Option<Duration> {
        (self.seconds != u32::MAX).then(|| Duration::new(self.seconds.into(), self.nanoseconds))
    }
}

/// A duration beyond 136 years becomes [`Age::UNKNOWN`].
impl From<Duration> for Age {
    fn from(duration: Duration) -> Self {
        let nanoseconds = duration.subsec_nanos();
        u32::try_from(duration.as_secs())
            .map_or(Self::UNKNOWN, |seconds| Self::new(seconds, nanoseconds))
    }
}

convert!(
    Age,
    [u32; 2],
    |[seconds, nanoseconds]| Self::new(seconds, nanoseconds),
    |age: Age| [age.seconds, age.nanoseconds]
);

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.duration() {
            Some(age) => write!(f, "{}.{:03}s", age.as_secs(), age.subsec_millis()),
            None => f.write_str("?"),
        }
    }
}

/// Text in a field of `N` bytes. It displays in quotes, with all but printable ASCII escaped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Text<'a, const N: usize>(&'a [u8]);

impl<'a, const N: usize> Text<'a, N> {
    /// Gives `None` if `text` holds a zero byte, or leaves no room for the one that ends it.
    pub fn new(text: &'a str) -> Option<Self> {
        (text.len() < N && !text.contains('\0')).then_some(Self(text.as_bytes()))
    }

    /// The text, with anything that is not UTF-8 replaced.
    pub fn to_string_lossy(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }
}

impl<'a, const N: usize> Entry<'a> for Text<'a, N> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let field = reader.take(N)?;
        Ok(Self(&field[..memchr::memchr(0, field).unwrap_or(N)]))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_slice(self.0);
        out.put_bytes(0, N - self.0.len());
        Ok(())
    }
}

impl<const N: usize> fmt::Display for Text<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}
