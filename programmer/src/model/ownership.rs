//! What on a bridge is ours to delete or overwrite.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use ofproto::Cookie;

use super::{ResourceKey, Subject};

/// The cookies that agree with a value in the bits of a mask.
///
/// Its text form is `VALUE` or `VALUE/MASK`, in decimal or in hexadecimal with `0x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CookieRange {
    value: Cookie,
    mask: u64,
}

impl CookieRange {
    /// The cookies that agree with `value` wherever `mask` has a one.
    pub const fn new(value: Cookie, mask: u64) -> Self {
        Self { value, mask }
    }

    /// The cookie that flows without one are given.
    pub const fn value(self) -> Cookie {
        self.value
    }

    /// The bits that decide whether a cookie is in the range.
    pub const fn mask(self) -> u64 {
        self.mask
    }

    /// Whether `cookie` is in the range.
    pub const fn contains(self, cookie: Cookie) -> bool {
        (cookie.get() ^ self.value.get()) & self.mask == 0
    }
}

impl From<Cookie> for CookieRange {
    fn from(value: Cookie) -> Self {
        Self::new(value, u64::MAX)
    }
}

impl fmt::Display for CookieRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mask {
            u64::MAX => write!(f, "{}", self.value),
            mask => write!(f, "{}/{mask:#x}", self.value),
        }
    }
}

/// Why a text is not a [`CookieRange`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseCookieRangeError(&'static str);

impl FromStr for CookieRange {
    type Err = ParseCookieRangeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (value, mask) = match text.split_once('/') {
            Some((value, "-1")) => (number(value)?, u64::MAX),
            Some((value, mask)) => (number(value)?, number(mask)?),
            None => (number(text)?, u64::MAX),
        };
        if mask == 0 {
            return Err(ParseCookieRangeError(
                "a zero mask covers every flow; ask for exclusive ownership instead",
            ));
        }
        if value == u64::MAX {
            return Err(ParseCookieRangeError(
                "OpenFlow reserves the all-ones cookie; choose another value",
            ));
        }
        Ok(Self::new(Cookie::new(value), mask))
    }
}

fn number(text: &str) -> Result<u64, ParseCookieRangeError> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| {
        ParseCookieRangeError("expected VALUE or VALUE/MASK in 64 bits, such as 0x5eed/0xffff")
    })
}

/// What the caller owns beyond the desired flows themselves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ownership {
    pub(crate) range: Option<CookieRange>,
    pub(crate) exclusive: bool,
    /// The first and the last id of the groups that are ours, and of the meters.
    pub(crate) groups: Option<(u32, u32)>,
    pub(crate) meters: Option<(u32, u32)>,
}

impl Ownership {
    pub(crate) fn covers(self, cookie: Cookie) -> bool {
        self.exclusive || self.range.is_some_and(|range| range.contains(cookie))
    }

    /// The cookie that marks what we make.
    pub(crate) fn cookie(self) -> Cookie {
        self.range.map_or(Cookie::new(0), CookieRange::value)
    }

    /// Whether a bridge or a port with this mark is ours. All who have no cookie share a mark, which
    /// proves something only to one who owns the whole bridge.
    pub(crate) fn owns_row(self, mark: Cookie) -> bool {
        match self.range {
            Some(range) => range.contains(mark),
            None => self.exclusive && mark == self.cookie(),
        }
    }

    pub(crate) fn owned_ids(self, subject: Subject) -> Option<RangeInclusive<u32>> {
        let (first, last) = match subject {
            Subject::Group => self.groups?,
            Subject::Meter => self.meters?,
            _ => return None,
        };
        Some(first..=last)
    }

    pub(crate) fn covers_resource(self, (subject, id): ResourceKey) -> bool {
        self.exclusive || self.owned_ids(subject).is_some_and(|it| it.contains(&id))
    }

    pub(crate) fn covers_any_resource(self) -> bool {
        self.exclusive || self.groups.is_some() || self.meters.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_selects_the_bits_that_count() {
        let range: CookieRange = "0x5eed0001/0XFFFF0000".parse().unwrap();
        assert!(range.contains(Cookie::new(0x1_5eed_beef)));
        assert!(!range.contains(Cookie::new(0x5eee_0001)));
        assert_eq!(range.to_string(), "0x5eed0001/0xffff0000");
        assert_eq!("10/-1".parse(), Ok(CookieRange::from(Cookie::new(10))));
    }

    #[test]
    fn ranges_that_would_own_everything_or_nothing_are_refused() {
        for text in [
            "",
            "1/0",
            "0xffffffffffffffff",
            "0x1ffffffffffffffff",
            "1/2/3",
            "seed",
        ] {
            assert!(text.parse::<CookieRange>().is_err(), "{text}");
        }
    }
}
