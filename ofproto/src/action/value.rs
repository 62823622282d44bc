//! The constants that actions write to fields.

use std::ops::Deref;
use std::sync::Arc;

use super::prelude::*;
use crate::field::{FieldValue, TypedField, ValueBytes, bit_width, trim_zeros, write_value};

/// A constant, as big-endian bytes. Leading zeros do not count when two are compared.
#[derive(Clone, Debug)]
pub struct Value<'a>(Bytes<'a>);

#[derive(Clone, Debug)]
enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Owned(ValueBytes),
    /// The placeholder of a named port.
    Named(ValueBytes, Arc<str>),
}

impl<'a> Value<'a> {
    /// A value of this field.
    pub fn of<T: FieldValue>(field: TypedField<T>, value: T) -> Self {
        if !value.is_representable() {
            // No port field can hold this number, so the action that uses it is refused.
            return u128::MAX.into();
        }
        Self::owned(value.to_bytes(field.field()), value.port_name().cloned())
    }

    pub(super) fn owned(bytes: ValueBytes, port_name: Option<Arc<str>>) -> Self {
        Self(match port_name {
            Some(name) => Bytes::Named(bytes, name),
            None => Bytes::Owned(bytes),
        })
    }

    /// The name of the port that it stands for.
    pub(super) fn port_name(&self) -> Option<&Arc<str>> {
        match &self.0 {
            Bytes::Named(_, name) => Some(name),
            _ => None,
        }
    }

    /// The bit at `index`, counting from the least significant.
    pub(crate) fn bit(&self, index: u16) -> bool {
        let byte = self.iter().rev().nth(usize::from(index / 8));
        byte.is_some_and(|byte| byte >> (index % 8) & 1 != 0)
    }

    /// How many bits it needs.
    pub(super) fn width(&self) -> usize {
        bit_width(self)
    }

    /// Writes it in `length` bytes, which must be enough. If it is a named port, it is the whole
    /// of `field`.
    pub(super) fn put(&self, field: Field, length: usize, out: &mut Encoder<'_>) {
        if let Some(name) = self.port_name() {
            out.note_name(name, field.port_use());
        }
        if length > self.len() {
            out.put_bytes(0, length - self.len());
        }
        out.put_slice(&self[self.len().saturating_sub(length)..]);
    }

    /// Writes it in the text form of `field`.
    pub(super) fn print(
        &self,
        field: Field,
        f: &mut Formatter<'_>,
        names: &dyn PortNames,
    ) -> fmt::Result {
        match self.port_name() {
            Some(name) => write!(f, "{}", Port::named(name.clone())),
            None => write_value(field, f, self, None, names),
        }
    }
}

impl Deref for Value<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Borrowed(bytes) => bytes,
            Bytes::Owned(bytes) | Bytes::Named(bytes, _) => bytes,
        }
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        trim_zeros(self) == trim_zeros(other) && self.port_name() == other.port_name()
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self(Bytes::Borrowed(bytes))
    }
}

impl From<u128> for Value<'_> {
    fn from(number: u128) -> Self {
        Self(Bytes::Owned(ValueBytes::from_buf(number.to_be_bytes())))
    }
}
