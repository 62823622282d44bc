//! Runs of bits within a field.

use std::fmt;
use std::str::FromStr;

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{char, u16 as decimal};
use nom::combinator::{all_consuming, opt};
use nom::sequence::{delimited, preceded};

use super::{Field, TypedField};
use crate::lex::{self, ParseError, Quoted, parse_line};

/// Some adjacent bits of a field, written `reg0[4..7]`, `reg0[4]`, `reg0[]` or `reg0`.
/// Bit 0 is the least significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subfield {
    field: Field,
    offset: u16,
    bits: u16,
}

impl Subfield {
    /// `bits` bits from bit `offset` up; `None` if they are none or do not all lie in the field.
    pub fn new(field: impl Into<Field>, offset: u16, bits: u16) -> Option<Self> {
        let field = field.into();
        (bits > 0 && offset.checked_add(bits)? <= field.bits()).then_some(Self {
            field,
            offset,
            bits,
        })
    }

    /// The field.
    pub fn field(self) -> Field {
        self.field
    }

    /// The number of the lowest bit.
    pub fn offset(self) -> u16 {
        self.offset
    }

    /// How many bits.
    pub fn bits(self) -> u16 {
        self.bits
    }

    /// Whether it is all of its field.
    pub fn is_whole(self) -> bool {
        self.bits == self.field.bits()
    }

    pub(crate) fn parse(token: &str) -> Result<Self, ParseError> {
        let bracket = token.bytes().position(|byte| byte == b'[');
        let (name, range) = token.split_at(bracket.unwrap_or(token.len()));
        let field = Field::parse(name)?;
        if matches!(range, "" | "[]") {
            return Ok(field.into());
        }
        let bounds = (decimal::<_, ()>, opt(preceded(tag(".."), decimal)));
        let (_, (first, last)) = all_consuming(delimited(char('['), bounds, char(']')))
            .parse(range)
            .map_err(|_| lex::expected(range, "`[]`, `[BIT]` or `[FIRST..LAST]`"))?;
        let span = last.unwrap_or(first).checked_sub(first);
        span.and_then(|span| Self::new(field, first, span.checked_add(1)?))
            .ok_or_else(|| {
                ParseError::at(range, format!("{field} has no bits {}", Quoted(range))).with_help(
                    format!("its bits are [0..{}], low bit first", field.bits() - 1),
                )
            })
    }
}

impl From<Field> for Subfield {
    fn from(field: Field) -> Self {
        Self {
            field,
            offset: 0,
            bits: field.bits(),
        }
    }
}

impl<T> From<TypedField<T>> for Subfield {
    fn from(field: TypedField<T>) -> Self {
        field.field().into()
    }
}

impl FromStr for Subfield {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, Self::parse)
    }
}

impl fmt::Display for Subfield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, first) = (self.field.wire_name(), self.offset);
        match self.bits {
            _ if self.is_whole() => write!(f, "{name}[]"),
            1 => write!(f, "{name}[{first}]"),
            bits => write!(f, "{name}[{first}..{}]", first + bits - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_prints_under_the_wire_name() {
        for (text, printed) in [
            ("reg0", "NXM_NX_REG0[]"),
            ("reg0[0..31]", "NXM_NX_REG0[]"),
            ("OXM_OF_ETH_DST[40]", "NXM_OF_ETH_DST[40]"),
            ("metadata[8..15]", "OXM_OF_METADATA[8..15]"),
        ] {
            assert_eq!(text.parse::<Subfield>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn bits_outside_the_field_are_refused() {
        for text in [
            "reg0[32]",
            "reg0[3..2]",
            "reg0[0..65535]",
            "reg0[1",
            "reg99[]",
        ] {
            assert!(text.parse::<Subfield>().is_err(), "{text}");
        }
    }
}
