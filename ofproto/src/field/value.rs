//! The values of fields, as Rust types and as bytes.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Field;
use crate::{MacAddr, Port};

/// A value or a mask in network order. Only `tun_metadata` values reach the heap.
pub(crate) type ValueBytes = SmallVec<[u8; 16]>;

/// A number whose low `bits` bits are set.
pub(crate) fn ones(bits: usize) -> u128 {
    u128::MAX.unbounded_shr(128_u32.saturating_sub(bits as u32))
}

/// The low 128 bits of a big-endian number.
#[inline]
pub(crate) fn to_number(bytes: &[u8]) -> u128 {
    // Nearly every field has one of these widths, which take no loop.
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_be_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f] => u64::from_be_bytes([0, 0, a, b, c, d, e, f]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_be_bytes([a, b, c, d, e, f, g, h]).into(),
        _ => bytes.iter().fold(0, |sum, &b| sum << 8 | u128::from(b)),
    }
}

/// A big-endian number without its leading zero bytes.
pub(crate) fn trim_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

/// How many bits a big-endian number needs.
pub(crate) fn bit_width(bytes: &[u8]) -> usize {
    match trim_zeros(bytes) {
        [] => 0,
        bytes => 8 * bytes.len() - bytes[0].leading_zeros() as usize,
    }
}

/// The type of a field's values. It is sealed.
pub trait FieldValue: sealed::Encode {}

mod sealed {
    use super::{Arc, Field, ValueBytes};

    pub trait Encode {
        /// The value in network order at the field's width; for `tun_metadata`, at its own.
        fn to_bytes(&self, field: Field) -> ValueBytes;

        /// The reverse of `to_bytes`; `None` if the bytes are not as many as the type takes.
        fn from_field_bytes(field: Field, bytes: &[u8]) -> Option<Self>
        where
            Self: Sized;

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
    ($($method:ident, $reverse:ident: $($value:ty),*;)*) => {$($(
        impl FieldValue for $value {}

        impl sealed::Encode for $value {
            fn to_bytes(&self, _: Field) -> ValueBytes {
                ValueBytes::from_slice(&self.$method())
            }

            fn from_field_bytes(_: Field, bytes: &[u8]) -> Option<Self> {
                <[u8; size_of::<$value>()]>::try_from(bytes).ok().map(Self::$reverse)
            }
        }
    )*)*};
}

field_values! {
    to_be_bytes, from_be_bytes: u8, u16, u32, u64, u128;
    octets, from: MacAddr, Ipv4Addr, Ipv6Addr;
}

impl FieldValue for Vec<u8> {}

impl sealed::Encode for Vec<u8> {
    fn to_bytes(&self, _: Field) -> ValueBytes {
        ValueBytes::from_slice(self)
    }

    fn from_field_bytes(_: Field, bytes: &[u8]) -> Option<Self> {
        Some(bytes.to_vec())
    }
}

impl FieldValue for Port {}

impl sealed::Encode for Port {
    fn to_bytes(&self, field: Field) -> ValueBytes {
        field.number_bytes(field.port_value(self.number()))
    }

    fn from_field_bytes(field: Field, bytes: &[u8]) -> Option<Self> {
        Some(field.value_port(to_number(bytes)).into())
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
