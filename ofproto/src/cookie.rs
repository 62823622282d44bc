//! Flow cookies.

use std::fmt;

/// The opaque tag that a controller puts on a flow, most often to mark the flow as its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cookie(u64);

impl Cookie {
    /// The cookie with this value. Zero is what a flow without a cookie has.
    pub const fn new(value: u64) -> Self {
        Self(value)
    }

    /// The value.
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

crate::lex::debug_as!(Cookie, "Cookie({})");
