//! Ports as they are printed: a port's name must not read back as a field's.

use std::fmt::{self, Write};

use super::Field;
use crate::port::{Port, PortNames, PortNo};

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write_port_name(f, name),
        }
    }
}

/// Writes the port's name if `names` has one, and else its number or reserved word.
pub(crate) fn write_port(
    f: &mut fmt::Formatter<'_>,
    port: PortNo,
    names: &dyn PortNames,
) -> fmt::Result {
    match names.name(port) {
        Some(name) if !port.is_reserved() => write_port_name(f, name),
        _ => write!(f, "{port}"),
    }
}

/// Writes a name, in quotes unless it is a plain word that can mean nothing else.
fn write_port_name(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && PortNo::from_keyword(name).is_none()
        && Field::from_name(name).is_none();
    if is_plain {
        return f.write_str(name);
    }
    write_quoted(f, name)
}

pub(crate) fn write_quoted(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    f.write_char('"')?;
    let mut previous = '"';
    for c in name.chars() {
        // ovs-ofctl cuts a line at these, and at `->`, without regard to quotes.
        let cuts = " ,()#\"[=:".contains(c) || (previous, c) == ('-', '>');
        let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\\' => f.write_str("\\\\")?,
            _ if cuts || reorders || c.is_control() => write!(f, "\\u{:04x}", u32::from(c))?,
            _ => f.write_char(c)?,
        }
        previous = c;
    }
    f.write_char('"')
}
