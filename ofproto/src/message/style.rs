//! The ways in which a value is printed after its label.

use std::fmt::{self, Debug, Display, Formatter, LowerHex, Result, Write};
use std::net::Ipv6Addr;

use super::{Entries, Entry, NO_BUFFER};
use crate::lex::{HexBytes, from_fn};

pub(super) fn plain(f: &mut Formatter<'_>, label: &str, value: impl Display) -> Result {
    write!(f, "{label}{value}")
}

pub(super) fn hex(f: &mut Formatter<'_>, label: &str, value: impl LowerHex) -> Result {
    write!(f, "{label}{value:#x}")
}

pub(super) fn hexes<const N: usize>(
    f: &mut Formatter<'_>,
    label: &str,
    values: [u32; N],
) -> Result {
    f.write_str(label)?;
    joined(f, "/", values.map(|value| format!("{value:#x}")))
}

/// A counter, which is all ones when the switch does not keep it.
pub(super) fn count(f: &mut Formatter<'_>, label: &str, value: u64) -> Result {
    match value {
        u64::MAX => plain(f, label, '?'),
        _ => plain(f, label, value),
    }
}

/// The id of a group, meter or queue, or one that stands for all of them.
pub(super) fn id(f: &mut Formatter<'_>, label: &str, value: u32) -> Result {
    match value {
        super::ALL_GROUPS | u32::MAX => plain(f, label, "ALL"),
        _ => plain(f, label, value),
    }
}

pub(super) fn buffer(f: &mut Formatter<'_>, label: &str, id: u32) -> Result {
    match id {
        NO_BUFFER => Ok(()),
        _ => hex(f, label, id),
    }
}

/// How the switch treats IP fragments, or the raw flags if they have no name.
pub(super) fn fragments(f: &mut Formatter<'_>, label: &str, flags: u16) -> Result {
    match ["normal", "drop", "reassemble", "nx-match"].get(usize::from(flags)) {
        Some(name) => plain(f, label, name),
        None => hex(f, "flags=", flags),
    }
}

pub(super) fn address(f: &mut Formatter<'_>, label: &str, value: Ipv6Addr) -> Result {
    plain(f, label, value.to_canonical())
}

/// A variant's name in snake case.
pub(super) fn word(f: &mut Formatter<'_>, label: &str, variant: impl Debug) -> Result {
    f.write_str(label)?;
    for (at, letter) in format!("{variant:?}").char_indices() {
        if at > 0 && letter.is_ascii_uppercase() {
            f.write_char('_')?;
        }
        f.write_char(letter.to_ascii_lowercase())?;
    }
    Ok(())
}

/// As [`word`], unless the variant is the one numbered zero.
pub(super) fn unless_default<T: Debug + Copy + Into<u8>>(
    f: &mut Formatter<'_>,
    label: &str,
    variant: T,
) -> Result {
    match variant.into() {
        0 => Ok(()),
        _ => word(f, label, variant),
    }
}

pub(super) fn flags<T>(f: &mut Formatter<'_>, label: &str, value: T) -> Result
where
    T: bitflags::Flags<Bits: bitflags::parser::WriteHex>,
{
    let mut names = String::new();
    bitflags::parser::to_writer(&value, &mut names)?;
    if names.is_empty() {
        return plain(f, label, 0);
    }
    plain(f, label, names.replace(' ', ""))
}

/// Bytes in hexadecimal. If there are none, the label is left out too.
pub(super) fn bytes(f: &mut Formatter<'_>, label: &str, value: &[u8]) -> Result {
    match value {
        [] => Ok(()),
        _ => plain(f, label, HexBytes(value, "")),
    }
}

/// Each entry after its own copy of the label.
pub(super) fn each<'a, T: Entry<'a> + Display>(
    f: &mut Formatter<'_>,
    label: &str,
    entries: Entries<'a, T>,
) -> Result {
    entries.iter().try_for_each(|entry| plain(f, label, entry))
}

pub(super) fn list(
    f: &mut Formatter<'_>,
    label: &str,
    items: impl IntoIterator<Item: Display>,
) -> Result {
    f.write_str(label)?;
    joined(f, ",", items)
}

/// Table numbers, with runs as `1-253`.
pub(super) fn ranges(f: &mut Formatter<'_>, label: &str, tables: &[u8]) -> Result {
    let runs = tables
        .chunk_by(|a, b| a.checked_add(1) == Some(*b))
        .map(|run| {
            from_fn(move |f| match run {
                [first, .., last] => write!(f, "{first}-{last}"),
                _ => joined(f, "", run),
            })
        });
    list(f, label, runs)
}

fn joined(
    f: &mut Formatter<'_>,
    separator: &str,
    items: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    let mut items = items.into_iter().enumerate();
    items.try_for_each(|(at, item)| plain(f, if at == 0 { "" } else { separator }, item))
}
