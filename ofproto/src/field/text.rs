//! Values of fields as text.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use super::write_port;
use super::{Field, ValueBytes, ones, to_number, trim_zeros};
use crate::lex::{self, ParseError};
use crate::port::{PortNames, parse_port};
use crate::{MacAddr, Port};

/// How a field's values are written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    Decimal,
    Hex,
    Mac,
    Ipv4,
    Ipv6,
    Port,
    /// Named bits, from the least significant.
    Flags(&'static [&'static str]),
    Fragment,
    PacketType,
}

/// Name, value and mask. Bit 0 is "a fragment" and bit 1 "not the first".
const FRAGMENTS: [(&str, u128, u128); 5] = [
    ("no", 0, 3),
    ("first", 1, 3),
    ("later", 3, 3),
    ("yes", 1, 1),
    ("not_later", 0, 2),
];

/// The value of a field of up to 128 bits. It has no bits outside the mask.
pub(crate) struct ParsedNumber {
    pub(crate) value: u128,
    /// [`Field::exact_mask`] when the text has no mask.
    pub(crate) mask: u128,
    /// When the text names a port; `value` is then a placeholder.
    pub(crate) port_name: Option<Arc<str>>,
}

/// The value of any field, at the field's full width. It has no bits outside the mask.
pub(crate) struct ParsedValue {
    pub(crate) value: ValueBytes,
    /// `None` when every bit is given.
    pub(crate) mask: Option<ValueBytes>,
    /// When the text names a port; `value` is then a placeholder.
    pub(crate) port_name: Option<Arc<str>>,
}

fn split_mask(token: &str) -> (&str, Option<&str>) {
    match token.bytes().position(|byte| byte == b'/') {
        Some(slash) => (&token[..slash], Some(&token[slash + 1..])),
        None => (token, None),
    }
}

/// Reads `value`, `value/mask` or `*`.
///
/// It takes a mask on any field, since an action can write some bits of one that a match
/// cannot mask.
pub(crate) fn parse_value(field: Field, token: &str) -> Result<ParsedValue, ParseError> {
    if field.is_variable_length() {
        return parse_long_value(field, token);
    }
    let ParsedNumber {
        value,
        mask,
        port_name,
    } = parse_masked_number(field, token)?;
    Ok(ParsedValue {
        value: field.number_bytes(value),
        mask: (mask != field.exact_mask()).then(|| field.number_bytes(mask)),
        port_name,
    })
}

fn parse_long_value(field: Field, token: &str) -> Result<ParsedValue, ParseError> {
    let read = |text| {
        let mut bytes = ValueBytes::from_elem(0, field.bytes());
        lex::wide_number(text, field.name(), &mut bytes).map(|()| bytes)
    };
    let (value, mask) = split_mask(if token == "*" { "0/0" } else { token });
    let (mut value, mask) = (read(value)?, mask.map(read).transpose()?);
    for (byte, mask) in value.iter_mut().zip(mask.iter().flatten()) {
        *byte &= mask;
    }
    Ok(ParsedValue {
        value,
        mask: mask.filter(|mask| mask.iter().any(|&byte| byte != 0xff)),
        port_name: None,
    })
}

/// Reads what a match can say of a field of fixed length.
pub(crate) fn parse_number(field: Field, token: &str) -> Result<ParsedNumber, ParseError> {
    let parsed = parse_masked_number(field, token)?;
    if parsed.mask != field.exact_mask() && parsed.mask != 0 && !field.is_maskable() {
        return Err(
            ParseError::at(token, format!("{field} cannot be masked")).with_help("remove the mask")
        );
    }
    Ok(parsed)
}

fn parse_masked_number(field: Field, token: &str) -> Result<ParsedNumber, ParseError> {
    let exact = field.exact_mask();
    let mut port_name = None;
    let (value, mask) = match field.format() {
        _ if token == "*" => (0, 0),
        Format::Port => {
            let port = parse_port(token)?;
            let value = field.port_value(port.number());
            if let Port::Name(name) = port {
                port_name = Some(name);
            }
            (value, exact)
        }
        Format::Flags(names) if !token.contains('/') => parse_flags(field, token, names)?,
        Format::Fragment if !token.starts_with(|c: char| c.is_ascii_digit()) => {
            parse_fragment(token)?
        }
        Format::PacketType => (parse_packet_type(token)?, exact),
        _ => {
            let (value, mask) = split_mask(token);
            let value = parse_scalar(field, value)?;
            (value, mask.map_or(Ok(exact), |m| parse_mask(field, m))?)
        }
    };
    let value = value & mask;
    if mask != 0 && port_name.is_none() {
        let refuse = |help| lex::out_of_range(token, field.name()).with_help(help);
        field.check_value(value).map_err(refuse)?;
    }
    Ok(ParsedNumber {
        value,
        mask,
        port_name,
    })
}

fn parse_scalar(field: Field, token: &str) -> Result<u128, ParseError> {
    match field.format() {
        Format::Mac => lex::mac(token).map(|mac| to_number(&mac)),
        Format::Ipv4 => lex::ipv4(token).map(|address| address.to_bits().into()),
        Format::Ipv6 => lex::ipv6(token).map(Ipv6Addr::to_bits),
        _ => lex::number_up_to(token, field.name(), field.exact_mask()),
    }
}

fn parse_mask(field: Field, token: &str) -> Result<u128, ParseError> {
    if !matches!(field.format(), Format::Ipv4 | Format::Ipv6) || token.contains(['.', ':']) {
        return parse_scalar(field, token);
    }
    let bits = usize::from(field.bits());
    match token.parse::<usize>() {
        Ok(prefix) if prefix <= bits => Ok(ones(bits) & !ones(bits - prefix)),
        _ => Err(lex::expected(
            token,
            &format!("a prefix length from 0 to {bits}"),
        )),
    }
}

/// Reads `+syn-ack`, which masks the other flags, or `syn|ack`, which clears them.
fn parse_flags(field: Field, token: &str, names: &[&str]) -> Result<(u128, u128), ParseError> {
    let flag = |word: &str| match names.iter().position(|&name| name == word) {
        Some(bit) => Ok(1_u128 << bit),
        None => Err(ParseError::unknown(
            word,
            &format!("{field} flag"),
            names.iter().copied(),
        )),
    };
    let (mut value, mut mask) = (0, 0);
    if !token.starts_with(['+', '-']) {
        for word in token.split_terminator('|') {
            value |= if word.starts_with(|c: char| c.is_ascii_digit()) {
                parse_scalar(field, word)?
            } else {
                flag(word)?
            };
        }
        return Ok((value, field.exact_mask()));
    }
    for (sign, word) in token.matches(['+', '-']).zip(token[1..].split(['+', '-'])) {
        // ovs-ofctl prints this for each spare bit of a constant in `learn`.
        if (sign, word) == ("-", "[Unknown]") {
            continue;
        }
        let bit = flag(word)?;
        if mask & bit != 0 {
            let message = format!("the flag `{word}` is given twice");
            return Err(ParseError::at(word, message));
        }
        mask |= bit;
        value |= if sign == "+" { bit } else { 0 };
    }
    Ok((value, mask))
}

/// Writes a value as `ovs-ofctl` does.
pub(crate) fn write_value(
    field: Field,
    f: &mut fmt::Formatter<'_>,
    value: &[u8],
    mask: Option<&[u8]>,
    names: &dyn PortNames,
) -> fmt::Result {
    if field.is_variable_length() {
        write_hex(f, value)?;
        return mask.map_or(Ok(()), |mask| f.write_str("/").and(write_hex(f, mask)));
    }
    let number = to_number(value);
    let mask = mask.map(to_number).filter(|&m| m != field.exact_mask());
    match (field.format(), mask) {
        (Format::Port, None) => write_port(f, field.value_port(number), names),
        (Format::Decimal, None) => write!(f, "{number}"),
        (Format::PacketType, None) => {
            write!(f, "({},", number >> 16)?;
            write_hex(f, &(number as u16).to_be_bytes())?;
            f.write_str(")")
        }
        (Format::Flags(flags), _) if (number | mask.unwrap_or(0)) >> flags.len() == 0 => {
            write_flags(f, flags, number, mask)
        }
        (format, _) => {
            if let (Format::Fragment, Some(name)) = (format, fragment_name(number, mask)) {
                return f.write_str(name);
            }
            write_scalar(field, f, number)?;
            mask.map_or(Ok(()), |mask| write_mask(field, f, mask))
        }
    }
}

fn write_scalar(field: Field, f: &mut fmt::Formatter<'_>, number: u128) -> fmt::Result {
    let bytes = number.to_be_bytes();
    match field.format() {
        Format::Mac => {
            let octets = std::array::from_fn(|i| bytes[10 + i]);
            write!(f, "{}", MacAddr::new(octets))
        }
        Format::Ipv4 => write!(f, "{}", Ipv4Addr::from_bits(number as u32)),
        Format::Ipv6 => write!(f, "{}", Ipv6Addr::from_bits(number)),
        _ => write_hex(f, &bytes),
    }
}

fn write_mask(field: Field, f: &mut fmt::Formatter<'_>, mask: u128) -> fmt::Result {
    let host = !mask & field.exact_mask();
    let is_prefix = host & host.wrapping_add(1) == 0;
    f.write_str("/")?;
    match field.format() {
        Format::Ipv4 | Format::Ipv6 if is_prefix => write!(f, "{}", mask.count_ones()),
        _ => write_scalar(field, f, mask),
    }
}

fn parse_fragment(token: &str) -> Result<(u128, u128), ParseError> {
    FRAGMENTS
        .iter()
        .find(|(name, ..)| name.eq_ignore_ascii_case(token))
        .map(|&(_, value, mask)| (value, mask))
        .ok_or_else(|| lex::expected(token, "`no`, `yes`, `first`, `later` or `not_later`"))
}

fn fragment_name(value: u128, mask: Option<u128>) -> Option<&'static str> {
    let wanted = (value, mask.map_or(3, |mask| mask & 3));
    let found = FRAGMENTS.iter().find(|row| (row.1, row.2) == wanted);
    found.map(|row| row.0)
}

fn parse_packet_type(token: &str) -> Result<u128, ParseError> {
    // `packet_type(1,0x800)` arrives here without its parentheses.
    let inner = token.strip_prefix('(').and_then(|t| t.strip_suffix(')'));
    let (namespace, kind) = inner
        .unwrap_or(token)
        .split_once(',')
        .ok_or_else(|| lex::expected(token, "a packet type such as (1,0x800)"))?;
    let half = |text: &str| lex::number_up_to(text.trim(), "packet_type", 0xffff);
    Ok(half(namespace)? << 16 | half(kind)?)
}

fn write_flags(
    f: &mut fmt::Formatter<'_>,
    names: &[&str],
    value: u128,
    mask: Option<u128>,
) -> fmt::Result {
    let shown = mask.unwrap_or(value);
    if shown == 0 {
        return f.write_str(if mask.is_some() { "0/0" } else { "0" });
    }
    let flags = names.iter().enumerate();
    for (count, (bit, name)) in flags.filter(|(bit, _)| shown >> bit & 1 != 0).enumerate() {
        let prefix = match mask {
            Some(_) if value >> bit & 1 != 0 => "+",
            Some(_) => "-",
            None if count > 0 => "|",
            None => "",
        };
        write!(f, "{prefix}{name}")?;
    }
    Ok(())
}

/// Writes a big-endian number as C's `%#x` does: zero has no prefix.
pub(crate) fn write_hex(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    let Some((first, rest)) = trim_zeros(bytes).split_first() else {
        return f.write_str("0");
    };
    write!(f, "{first:#x}")?;
    rest.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
}
