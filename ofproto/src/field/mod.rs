//! The fields that flows match on and that actions read and write.
//!
//! Each constant here is one field of ovs-fields(7), typed by its values:
//!
//! ```
//! use ofproto::field::{ETH_DST, Field};
//!
//! assert_eq!(Field::from_name("dl_dst"), Some(ETH_DST.field()));
//! assert_eq!(ETH_DST.bits(), 48);
//! ```

mod header;
mod port_text;
mod prerequisite;
mod subfield;
mod table;
mod text;
mod value;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::lex::ParseError;
use header::Code;
pub(crate) use header::Header;
pub(crate) use port_text::write_port;
pub(crate) use prerequisite::{Layers, Prerequisite, eth_type, ip_proto};
pub use subfield::Subfield;
pub use table::*;
pub(crate) use text::{Format, write_hex};
pub use value::FieldValue;
pub(crate) use value::{ValueBytes, ones, to_number, trim_zeros};

/// A row of the table; see there for the columns.
struct Row {
    names: &'static [&'static str],
    bytes: u8,
    bits: u16,
    format: Format,
    masking: Masking,
    access: Access,
    prerequisite: Prerequisite,
    print_rank: u8,
    codes: &'static [Code],
    read_codes: &'static [Code],
}

enum Masking {
    Exact,
    Masked,
}

enum Access {
    Read,
    Write,
}

/// A field, whatever the type of its values. Fields sort in the order of a dumped match.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field(u8);

impl Field {
    /// Every field.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).take(ROWS.len()).map(Self)
    }

    /// The field with this name (`eth_dst`), alias (`dl_dst`) or wire name (`NXM_OF_ETH_DST`).
    pub fn from_name(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, Field>> = LazyLock::new(|| {
            Field::all()
                .flat_map(|field| field.spellings().map(move |name| (name, field)))
                .collect()
        });
        BY_NAME.get(name).copied()
    }

    /// As [`Field::from_name`], with an error that suggests the nearest name.
    pub(crate) fn parse(token: &str) -> Result<Self, ParseError> {
        Self::from_name(token)
            .ok_or_else(|| ParseError::unknown(token, "field", Self::all_spellings()))
    }

    pub(crate) fn all_spellings() -> impl Iterator<Item = &'static str> {
        Self::all().flat_map(Self::spellings)
    }

    fn spellings(self) -> impl Iterator<Item = &'static str> {
        let row = self.row();
        let codes = row.codes.iter().chain(row.read_codes);
        row.names.iter().copied().chain(codes.map(|code| code.name))
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    /// The name in ovs-fields(7).
    pub fn name(self) -> &'static str {
        self.row().names[0]
    }

    /// The name in a printed subfield, such as `NXM_NX_REG0`.
    pub(crate) fn wire_name(self) -> &'static str {
        self.row().codes.first().map_or(self.name(), |c| c.name)
    }

    /// The length of a value on the wire; for `tun_metadata` fields, the greatest length.
    pub fn bytes(self) -> usize {
        self.row().bytes.into()
    }

    /// How many bits a [`Subfield`] can address.
    pub fn bits(self) -> u16 {
        self.row().bits
    }

    /// Whether a match may give it a mask.
    pub fn is_maskable(self) -> bool {
        matches!(self.row().masking, Masking::Masked)
    }

    /// Whether an action may write it.
    pub fn is_writable(self) -> bool {
        matches!(self.row().access, Access::Write)
    }

    /// Whether it is a `tun_metadata` field, whose length the switch's TLV mapping sets.
    pub(crate) fn is_variable_length(self) -> bool {
        self.bytes() > size_of::<u128>()
    }

    /// The N of `tun_metadataN`.
    pub(crate) fn option_number(self) -> Option<u8> {
        self.index_from(TUN_METADATA0.field(), 64)
    }

    /// Whether its values are port numbers.
    pub(crate) fn is_port(self) -> bool {
        matches!(self.format(), Format::Port)
    }

    pub(crate) fn format(self) -> Format {
        self.row().format
    }

    pub(crate) fn prerequisite(self) -> Prerequisite {
        self.row().prerequisite
    }

    pub(crate) fn print_rank(self) -> u8 {
        self.row().print_rank
    }

    /// The field's number in the run of `count` rows from `first`: 3 for `reg3` from `reg0`.
    pub(crate) fn index_from(self, first: Self, count: u8) -> Option<u8> {
        self.0.checked_sub(first.0).filter(|&index| index < count)
    }

    /// The reverse of [`Field::index_from`].
    pub(crate) fn nth_after(self, index: u8) -> Self {
        Self(self.0 + index)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A [`Field`] whose values have type `T`, so that a value of another type does not compile.
pub struct TypedField<T>(Field, PhantomData<fn(T)>);

impl<T> TypedField<T> {
    /// The field without its type.
    pub const fn field(self) -> Field {
        self.0
    }
}

impl<T> Clone for TypedField<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TypedField<T> {}

impl<T> fmt::Debug for TypedField<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T> Deref for TypedField<T> {
    type Target = Field;

    fn deref(&self) -> &Field {
        &self.0
    }
}

impl<T> From<TypedField<T>> for Field {
    fn from(typed: TypedField<T>) -> Self {
        typed.0
    }
}

impl<T> PartialEq<TypedField<T>> for Field {
    fn eq(&self, other: &TypedField<T>) -> bool {
        *self == other.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_rows_share_a_name_or_a_code() {
        for field in Field::all() {
            for name in field.spellings() {
                assert_eq!(Field::from_name(name), Some(field), "{name}");
            }
            for header in [field.nxm_header(), field.oxm_header()]
                .into_iter()
                .flatten()
            {
                assert_eq!(header.field(), Some(field));
            }
            assert!(usize::from(field.bits()) <= 8 * field.bytes(), "{field}");
        }
    }
}
