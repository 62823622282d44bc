//! Ports by number and by name.

mod links;
mod place;
mod text;

use std::fmt;
use std::sync::Arc;

pub use links::Link;
pub(crate) use links::PortLinks;
pub(crate) use place::{NamedPort, Notes, PortPlace, PortUse};
pub use text::PortNames;
pub(crate) use text::{NoNames, parse_port, unquote};

/// An OpenFlow port number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PortNo(u32);

/// Reserved ports begin here in 16 bits, and keep their low 16 bits in 32.
const FIRST_RESERVED_16: u16 = 0xff00;
const RESERVED_OFFSET: u32 = 0xffff_0000;
const FIRST_RESERVED: u32 = RESERVED_OFFSET + FIRST_RESERVED_16 as u32;

pub(crate) const PORT_RANGE_HELP: &str = "Open vSwitch numbers its ports up to 65279";

const RESERVED_NAMES: [(&str, PortNo); 10] = [
    ("IN_PORT", PortNo::IN_PORT),
    ("TABLE", PortNo::TABLE),
    ("NORMAL", PortNo::NORMAL),
    ("FLOOD", PortNo::FLOOD),
    ("ALL", PortNo::ALL),
    ("CONTROLLER", PortNo::CONTROLLER),
    ("LOCAL", PortNo::LOCAL),
    ("ANY", PortNo::ANY),
    ("NONE", PortNo::ANY),
    ("UNSET", PortNo::UNSET),
];

impl PortNo {
    /// The value of `actset_output` while the action set has no output.
    pub const UNSET: Self = Self(0xffff_fff7);
    /// The port on which the packet arrived.
    pub const IN_PORT: Self = Self(0xffff_fff8);
    /// The first flow table; for packet-out only.
    pub const TABLE: Self = Self(0xffff_fff9);
    /// The switch's own MAC learning.
    pub const NORMAL: Self = Self(0xffff_fffa);
    /// Every port that floods, except the input port.
    pub const FLOOD: Self = Self(0xffff_fffb);
    /// Every port except the input port.
    pub const ALL: Self = Self(0xffff_fffc);
    /// The controllers.
    pub const CONTROLLER: Self = Self(0xffff_fffd);
    /// The bridge's own interface.
    pub const LOCAL: Self = Self(0xffff_fffe);
    /// No port; in a filter, any port.
    pub const ANY: Self = Self(0xffff_ffff);

    /// The port with this number.
    pub const fn new(number: u32) -> Self {
        Self(number)
    }

    /// The number.
    pub const fn get(self) -> u32 {
        self.0
    }

    /// Widens the 16-bit number that OVSDB, OpenFlow 1.0 and most Nicira actions use.
    pub const fn from_u16(number: u16) -> Self {
        if number < FIRST_RESERVED_16 {
            Self(number as u32)
        } else {
            Self(number as u32 + RESERVED_OFFSET)
        }
    }

    /// The 16-bit number. Open vSwitch refuses any port that has none.
    pub const fn to_u16(self) -> Option<u16> {
        if self.0 < FIRST_RESERVED_16 as u32 || self.is_reserved() {
            Some(self.0 as u16)
        } else {
            None
        }
    }

    /// Whether this is one of the special ports, such as [`PortNo::LOCAL`].
    pub const fn is_reserved(self) -> bool {
        self.0 >= FIRST_RESERVED
    }

    /// Whether a name can be linked to it.
    pub(crate) fn is_linkable(self) -> bool {
        self.to_u16().is_some() && self != Self::ANY
    }

    /// The reserved port with this name, in any case.
    pub(crate) fn from_keyword(word: &str) -> Option<Self> {
        RESERVED_NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word))
            .map(|&(_, port)| port)
    }

    /// Stands in for a name that has no number yet. No switch accepts it, and it depends on the
    /// name, so that flows which differ only in a port's name keep different matches.
    pub(crate) fn placeholder(name: &str) -> Self {
        const FIRST: u32 = 0x1_0000;
        let fnv1a = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
        Self(FIRST + fnv1a % (FIRST_RESERVED - FIRST))
    }
}

impl fmt::Display for PortNo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match RESERVED_NAMES.iter().find(|(_, port)| port == self) {
            Some((name, _)) => f.write_str(name),
            // In decimal, this would read back as the 16-bit number of a reserved port.
            None if u16::try_from(self.0).is_ok_and(|number| number >= FIRST_RESERVED_16) => {
                write!(f, "{:#x}", self.0)
            }
            None => self.0.fmt(f),
        }
    }
}

crate::lex::debug_as!(PortNo, "PortNo({})");

/// A port as a flow refers to it: by number, or by a name that gets its number later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Port {
    /// A fixed number.
    Number(PortNo),
    /// The name of an interface.
    Name(Arc<str>),
}

impl Port {
    /// The port of the interface with this name.
    pub fn named(name: impl Into<Arc<str>>) -> Self {
        Self::Name(name.into())
    }

    /// The number to encode: for a name, its placeholder.
    pub(crate) fn number(&self) -> PortNo {
        match self {
            Self::Number(number) => *number,
            Self::Name(name) => PortNo::placeholder(name),
        }
    }
}

impl From<PortNo> for Port {
    fn from(number: PortNo) -> Self {
        Self::Number(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_16_bit_number_survives_widening() {
        assert!((0..=u16::MAX).all(|n| PortNo::from_u16(n).to_u16() == Some(n)));
        assert_eq!(PortNo::from_u16(0xfffe), PortNo::LOCAL);
        assert_eq!(PortNo::new(0xfffe).to_u16(), None);
    }

    #[test]
    fn no_port_prints_as_another() {
        for port in (0xfef0..0x1_0010).chain(0xffff_fef0..=u32::MAX).map(PortNo) {
            let reread = parse_port(&port.to_string()).ok();
            assert_eq!(reread, port.to_u16().map(|_| port.into()), "{port:?}");
        }
    }

    #[test]
    fn placeholders_differ_and_are_no_real_port() {
        let (a, b) = (PortNo::placeholder("tap1"), PortNo::placeholder("tap2"));
        assert_ne!(a, b);
        assert_eq!((a.to_u16(), b.to_u16()), (None, None));
    }
}
