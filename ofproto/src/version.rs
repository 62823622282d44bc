//! The versions of OpenFlow that the crate speaks.

use std::fmt;
use std::str::FromStr;

use crate::lex::{ParseError, parse_line};

/// A version of OpenFlow. Its text is that of `ovs-ofctl -O`, such as `OpenFlow15`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// OpenFlow 1.0 with Nicira's extensions, as far as it takes to read and write flows, port
    /// settings and table names.
    V1_0,
    /// OpenFlow 1.3.
    V1_3,
    /// OpenFlow 1.4.
    V1_4,
    /// OpenFlow 1.5.
    V1_5,
}

impl Version {
    /// Every version, oldest first.
    pub const ALL: &[Self] = &[Self::V1_0, Self::V1_3, Self::V1_4, Self::V1_5];

    /// Its number in a message's header.
    pub const fn wire(self) -> u8 {
        match self {
            Self::V1_0 => 1,
            Self::V1_3 => 4,
            Self::V1_4 => 5,
            Self::V1_5 => 6,
        }
    }

    /// The version with this number in a message's header, if the crate speaks it.
    pub fn from_wire(number: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.wire() == number)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenFlow1{}", self.wire() - 1)
    }
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, |text| {
            let mut all = Self::ALL.iter().copied();
            all.find(|it| it.to_string().eq_ignore_ascii_case(text))
                .ok_or_else(|| {
                    crate::lex::expected(text, "a version of OpenFlow")
                        .with_help("write OpenFlow10, OpenFlow13, OpenFlow14 or OpenFlow15")
                })
        })
    }
}

/// The layout of some bytes. They sort by age, so `>= V1_4` picks the versions with 1.4's layouts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dialect {
    V1_0,
    /// OpenFlow 1.3's layout around actions of any version, which are not translated. Owned values
    /// keep their bytes so, and [`Message::encode`](crate::message::Message::encode) writes it.
    #[default]
    Stored,
    V1_3,
    V1_4,
    V1_5,
    /// OpenFlow 1.5 among the buckets of a select group, where an absent weight is 1.
    V1_5Select,
}

impl Dialect {
    pub(crate) fn version(self) -> Version {
        match self {
            Self::V1_0 => Version::V1_0,
            Self::Stored | Self::V1_3 => Version::V1_3,
            Self::V1_4 => Version::V1_4,
            Self::V1_5 | Self::V1_5Select => Version::V1_5,
        }
    }
}

impl From<Version> for Dialect {
    fn from(version: Version) -> Self {
        match version {
            Version::V1_0 => Self::V1_0,
            Version::V1_3 => Self::V1_3,
            Version::V1_4 => Self::V1_4,
            Version::V1_5 => Self::V1_5,
        }
    }
}
