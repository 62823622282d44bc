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

mod ct_state;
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
use crate::port::{PORT_RANGE_HELP, PortNo, PortUse};
pub use ct_state::CtState;
use header::FieldCode;
pub(crate) use header::Header;
pub(crate) use port_text::{write_port, write_quoted};
pub(crate) use prerequisite::{Layers, Prerequisite, eth_type, ip_proto};
pub use subfield::Subfield;
pub use table::*;
pub(crate) use text::{Format, parse_number, parse_value, write_hex, write_value};
pub use value::FieldValue;
pub(crate) use value::{ValueBytes, bit_width, ones, to_number, trim_zeros};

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
    codes: &'static [FieldCode],
    read_codes: &'static [FieldCode],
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

    /// Its row in the table.
    pub(crate) fn index(self) -> u8 {
        self.0
    }

    /// The field's number in the run of `count` rows from `first`: 3 for `reg3` from `reg0`.
    fn index_from(self, first: Self, count: u8) -> Option<u8> {
        self.0.checked_sub(first.0).filter(|&index| index < count)
    }

    /// The field that comes `index` rows later in the table.
    pub(crate) fn nth_after(self, index: u8) -> Self {
        Self(self.0 + index)
    }

    /// The unmasked header in a match or a `set_field`. Only `dl_vlan` and `dl_vlan_pcp`, which
    /// are spellings of other fields, have none.
    pub(crate) fn oxm_header(self) -> Option<Header> {
        header::OXM_HEADERS[usize::from(self.0)]
    }

    /// The unmasked header in a Nicira action such as `load`, `move` or `learn`.
    pub(crate) fn nxm_header(self) -> Option<Header> {
        Some(self.row().codes.first()?.header(self.bytes()))
    }

    /// For an `xreg` or `xxreg` field, the first of the 32-bit registers that it overlays, and how
    /// many they are.
    pub(crate) fn registers(self) -> Option<(Self, u8)> {
        let within = |first: Self, fields, count: u8| {
            let index = self.index_from(first, fields)?;
            Some((REG0.nth_after(index * count), count))
        };
        within(XREG0.field(), 16, 2).or_else(|| within(XXREG0.field(), 8, 4))
    }

    /// The mask of an exact match.
    pub(crate) fn exact_mask(self) -> u128 {
        ones(8 * self.bytes())
    }

    /// The largest value that the switch takes.
    pub(crate) fn max_value(self) -> u128 {
        match self {
            // The bit above the id says that there is a tag.
            _ if self == VLAN_VID => 0x1fff,
            _ if self == ARP_OP || self == CT_STATE => 0xff,
            _ if self == NSH_TTL => 63,
            _ => ones(self.bits().into()),
        }
    }

    /// Why the switch would refuse or alter this value, if it would.
    #[inline]
    pub(crate) fn check_value(self, value: u128) -> Result<(), String> {
        let has_gaps = self.is_port() || self == NW_TOS || self == NSH_MDTYPE;
        match value <= self.max_value() && !has_gaps {
            true => Ok(()),
            false => self.check_unusual_value(value),
        }
    }

    fn check_unusual_value(self, value: u128) -> Result<(), String> {
        const NO_VLAN: u128 = 0xffff;
        let max = self.max_value();
        if value > max && !(self == DL_VLAN && value == NO_VLAN) {
            Err(format!("the largest value is {max} ({max:#x})"))
        } else if self.is_port() && self.value_port(value).to_u16().is_none() {
            Err(PORT_RANGE_HELP.into())
        } else if self == NW_TOS && value & 3 != 0 {
            Err("use a multiple of 4; the low two bits are `nw_ecn`".into())
        } else if self == NSH_MDTYPE && !matches!(value, 1 | 2) {
            Err("the value is 1 or 2".into())
        } else {
            Ok(())
        }
    }

    /// `number` at the width of this field, or at 16 bytes if the field is wider.
    pub(crate) fn number_bytes(self, number: u128) -> ValueBytes {
        ValueBytes::from_slice(&number.to_be_bytes()[16_usize.saturating_sub(self.bytes())..])
    }

    /// How a field of ports holds a number.
    pub(crate) fn port_use(self) -> PortUse {
        match self.bytes() {
            2 => PortUse::Narrow,
            _ => PortUse::Wide,
        }
    }

    /// A port as a value of this field. In 16 bits a placeholder becomes [`PortNo::ANY`].
    pub(crate) fn port_value(self, port: PortNo) -> u128 {
        match self.bytes() {
            2 => port.to_u16().unwrap_or(u16::MAX).into(),
            _ => port.get().into(),
        }
    }

    /// The reverse of [`Field::port_value`].
    pub(crate) fn value_port(self, value: u128) -> PortNo {
        match self.bytes() {
            2 => PortNo::from_u16(value as u16),
            _ => PortNo::new(value as u32),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

crate::lex::debug_as!(Field, "{}");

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
