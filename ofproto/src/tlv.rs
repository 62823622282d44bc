//! Mappings from Geneve options to `tun_metadata` fields.

use std::fmt;
use std::str::FromStr;

use crate::lex::{self, ParseError, parse_line};

const FIELD_PREFIX: &str = "tun_metadata";
const LAST_INDEX: u8 = 63;
const LONGEST_OPTION: u8 = 124;

/// Makes a Geneve option readable and writable as a `tun_metadata` field.
///
/// ```
/// let mapping: ofproto::TlvMapping = "{class=0x102,type=0x80,len=4}->tun_metadata0".parse()?;
/// assert_eq!((mapping.class(), mapping.length(), mapping.index()), (0x102, 4, 0));
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, Eq)]
pub struct TlvMapping {
    class: u16,
    option_type: u8,
    length: u8,
    index: u16,
    line: Option<u32>,
}

impl TlvMapping {
    /// Maps the option of this class and type, `length` bytes long, to field number `index`.
    /// Open vSwitch takes a multiple of four up to 124 bytes, and fields 0 to 63.
    pub const fn new(class: u16, option_type: u8, length: u8, index: u16) -> Self {
        Self {
            class,
            option_type,
            length,
            index,
            line: None,
        }
    }

    /// The option's class.
    pub fn class(&self) -> u16 {
        self.class
    }

    /// The option's type within its class.
    pub fn option_type(&self) -> u8 {
        self.option_type
    }

    /// The length of the option's data, in bytes.
    pub fn length(&self) -> u8 {
        self.length
    }

    /// The number of the field: 3 for `tun_metadata3`.
    pub fn index(&self) -> u16 {
        self.index
    }

    /// Its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    pub(crate) fn at_line(self, line: u32) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }

    /// Reads the mapping at the start of `text`, and gives back what follows it and its comma.
    pub(crate) fn parse_first(text: &str) -> Result<(Self, &str), ParseError> {
        let malformed = || {
            lex::expected(text, "a TLV mapping")
                .with_help("write it as {class=0x102,type=0x80,len=4}->tun_metadata0")
        };
        let mut rest = text;
        let mut value = |label: &str, end: char| {
            let (value, after) = rest.trim_start().strip_prefix(label)?.split_once(end)?;
            rest = after;
            Some(value.trim())
        };
        let class = value("{class=", ',').ok_or_else(malformed)?;
        let option_type = value("type=", ',').ok_or_else(malformed)?;
        let length = value("len=", '}').ok_or_else(malformed)?;
        let target = rest.trim_start().strip_prefix("->").ok_or_else(malformed)?;
        let (field, rest) = target.split_once(',').unwrap_or((target, ""));
        let mapping = Self::from_tokens([class, option_type, length, field.trim()])?;
        Ok((mapping, rest.trim()))
    }

    /// Reads a row of the table that `ovs-ofctl dump-tlv-map` prints.
    pub(crate) fn parse_row(text: &str) -> Result<Self, ParseError> {
        let columns: Vec<_> = text.split_whitespace().take(5).collect();
        let tokens = columns
            .try_into()
            .map_err(|_| lex::expected(text, "a class, a type, a length and a field"))?;
        Self::from_tokens(tokens)
    }

    fn from_tokens([class, option_type, length, field]: [&str; 4]) -> Result<Self, ParseError> {
        let class = lex::number(class, "an option class")?;
        let option_type = lex::number(option_type, "an option type")?;
        let bytes = lex::number_up_to(length, "an option length", LONGEST_OPTION.into())? as u8;
        if !bytes.is_multiple_of(4) {
            return Err(lex::expected(length, "a length that is a multiple of 4"));
        }
        let index = field
            .strip_prefix(FIELD_PREFIX)
            .ok_or_else(|| lex::expected(field, "a field such as tun_metadata0"))?;
        let index = lex::number_up_to(index, FIELD_PREFIX, LAST_INDEX.into())? as u16;
        Ok(Self::new(class, option_type, bytes, index))
    }
}

/// Ignores the [`line`](Self::line).
impl PartialEq for TlvMapping {
    fn eq(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.class, it.option_type, it.length, it.index);
        key(self) == key(other)
    }
}

impl FromStr for TlvMapping {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, |text| match Self::parse_first(text)? {
            (mapping, "") => Ok(mapping),
            (_, rest) => Err(lex::expected(rest, "one mapping only")),
        })
    }
}

impl fmt::Display for TlvMapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{{class={:#x},type={:#x},len={}}}->{FIELD_PREFIX}{}",
            self.class, self.option_type, self.length, self.index
        )
    }
}
