//! The values of fields, as Rust types and as bytes.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use smallvec::SmallVec;

use super::{ARP_OP, CT_STATE, DL_VLAN, Field, NSH_MDTYPE, NSH_TTL, NW_TOS, VLAN_VID};
use crate::port::PortUse;
use crate::{MacAddr, Port, PortNo};

/// A value or a mask in network order. Only `tun_metadata` values reach the heap.
pub(crate) type ValueBytes = SmallVec<[u8; 16]>;

/// A number whose low `bits` bits are set.
pub(crate) fn ones(bits: usize) -> u128 {
    u128::MAX.unbounded_shr(128_u32.saturating_sub(bits as u32))
}

/// The low 128 bits of a big-endian number.
pub(crate) fn to_number(bytes: &[u8]) -> u128 {
    // Nearly every field fits in 64 bits, where this is half the work.
    if bytes.len() <= size_of::<u64>() {
        return bytes
            .iter()
            .fold(0, |sum, &b| sum << 8 | u64::from(b))
            .into();
    }
    bytes.iter().fold(0, |sum, &b| sum << 8 | u128::from(b))
}

/// A big-endian number without its leading zero bytes.
pub(crate) fn trim_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

impl Field {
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
    pub(crate) fn check_value(self, value: u128) -> Result<(), String> {
        const NO_VLAN: u128 = 0xffff;
        let max = self.max_value();
        if value > max && !(self == DL_VLAN && value == NO_VLAN) {
            Err(format!("the largest value is {max} ({max:#x})"))
        } else if self.is_port() && self.value_port(value).to_u16().is_none() {
            Err(crate::port::PORT_RANGE_HELP.into())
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

/// The type of a field's values. It is sealed.
pub trait FieldValue: sealed::Encode {}

mod sealed {
    use super::{Arc, Field, ValueBytes};

    pub trait Encode {
        /// The value in network order at the field's width; for `tun_metadata`, at its own.
        fn to_bytes(&self, field: Field) -> ValueBytes;

        fn port_name(&self) -> Option<&Arc<str>> {
            None
        }

        /// False for a port number that Open vSwitch cannot hold.
        fn is_representable(&self) -> bool {
            true
        }
    }
}

macro_rules! field_values {
    ($($method:ident: $($value:ty),*;)*) => {$($(
        impl FieldValue for $value {}

        impl sealed::Encode for $value {
            fn to_bytes(&self, _: Field) -> ValueBytes {
                ValueBytes::from_slice(&self.$method())
            }
        }
    )*)*};
}

field_values! {
    to_be_bytes: u8, u16, u32, u64, u128;
    octets: MacAddr, Ipv4Addr, Ipv6Addr;
    as_slice: Vec<u8>;
}

impl FieldValue for Port {}

impl sealed::Encode for Port {
    fn to_bytes(&self, field: Field) -> ValueBytes {
        field.number_bytes(field.port_value(self.number()))
    }

    fn port_name(&self) -> Option<&Arc<str>> {
        match self {
            Self::Name(name) => Some(name),
            Self::Number(_) => None,
        }
    }

    fn is_representable(&self) -> bool {
        self.port_name().is_some() || self.number().to_u16().is_some()
    }
}
