//! Ports in text: numbers, reserved words and names.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use super::{Port, PortNo};
use crate::lex::{self, ParseError, Quoted};

/// Gives printers the names of ports, and of tables.
pub trait PortNames {
    /// The name to print in place of this number, if there is one.
    fn name(&self, port: PortNo) -> Option<&str>;

    /// The same for a table. By default no table has a name.
    fn table_name(&self, _table: u8) -> Option<&str> {
        None
    }
}

impl<N: AsRef<str>, S: BuildHasher> PortNames for HashMap<PortNo, N, S> {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.get(&port).map(AsRef::as_ref)
    }
}

impl<N: AsRef<str>> PortNames for BTreeMap<PortNo, N> {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.get(&port).map(AsRef::as_ref)
    }
}

/// Prints every port as its number.
pub(crate) struct NoNames;

impl PortNames for NoNames {
    fn name(&self, _: PortNo) -> Option<&str> {
        None
    }
}

/// Reads a decimal number, a reserved word such as `LOCAL`, a bare name, or a name quoted as in
/// JSON. A number that it returns always has a 16-bit form.
pub(crate) fn parse_port(token: &str) -> Result<Port, ParseError> {
    if token.starts_with('"') {
        return unquote(token)
            .filter(|name| !name.is_empty())
            .map(Port::named)
            .ok_or_else(|| lex::expected(token, "a port's name, quoted as in JSON"));
    }
    if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_digit()) {
        return port_number(token).map(Port::Number);
    }
    if let Some(port) = PortNo::from_keyword(token) {
        return Ok(port.into());
    }
    // A name is not looked up until later, so refuse here what is surely a typo.
    let is_typo = token.is_empty()
        || token.starts_with(['-', '+'])
        || token.contains(|c: char| "\"/()[]=,*>".contains(c) || c <= ' ')
        || is_hexadecimal(token)
        || lex::number::<u128>(token, "port").is_ok();
    if is_typo {
        return Err(lex::expected(token, "a port")
            .with_help("give a decimal number or a name, and put an unusual name in quotes"));
    }
    Ok(Port::named(token))
}

fn is_hexadecimal(token: &str) -> bool {
    matches!(token.as_bytes(), [b'0', b'x' | b'X', digits @ ..]
        if !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit))
}

fn port_number(digits: &str) -> Result<PortNo, ParseError> {
    let number = digits.parse::<u32>().ok();
    number
        .map(|n| u16::try_from(n).map_or(PortNo::new(n), PortNo::from_u16))
        .filter(|port| port.to_u16().is_some())
        .ok_or_else(|| {
            ParseError::at(digits, format!("port {} is out of range", Quoted(digits)))
                .with_help(super::PORT_RANGE_HELP)
        })
}

pub(crate) fn unquote(token: &str) -> Option<String> {
    let mut chars = token.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut units = Vec::new();
    while let Some(c) = chars.next() {
        let c = match c {
            '"' => return None,
            '\\' => match chars.next()? {
                'b' => '\u{8}',
                'f' => '\u{c}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let mut digit = || chars.next()?.to_digit(16);
                    let unit = (0..4).try_fold(0, |unit, _| Some(unit << 4 | digit()?))?;
                    units.push(unit as u16);
                    continue;
                }
                literal @ ('"' | '\\' | '/') => literal,
                _ => return None,
            },
            _ => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_reads_back_as_itself() {
        for name in [
            "tap0",
            "patch-int",
            "7",
            "local",
            "reg0",
            "a, \"b\"\\\n#é😀",
            "a->b",
        ] {
            let port = Port::named(name);
            assert_eq!(parse_port(&port.to_string()), Ok(port));
        }
    }

    #[test]
    fn numbers_are_decimal_and_in_range() {
        assert_eq!(parse_port("010"), Ok(PortNo::new(10).into()));
        for local in ["65534", "4294967294", "local"] {
            assert_eq!(parse_port(local), Ok(PortNo::LOCAL.into()));
        }
        for bad in [
            "",
            "-1",
            "70000",
            "99999999999",
            "0x10",
            "0x100000000000000000000000000000004",
            "1/2",
            "\"\"",
            "\"a\\q\"",
        ] {
            assert!(parse_port(bad).is_err(), "{bad}");
        }
    }
}
