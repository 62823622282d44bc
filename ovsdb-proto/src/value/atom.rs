//! Single values.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::ser::{Error, Serialize, Serializer};
use uuid::Uuid;

use crate::schema::AtomicType;

/// A single value: a scalar column, a member of a set, or a map's key or value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Atom {
    /// An integer.
    Integer(i64),
    /// A real number. Only a finite one can be sent.
    Real(f64),
    /// True or false.
    Boolean(bool),
    /// A string. One with NUL in it cannot be sent.
    String(Arc<str>),
    /// A UUID, usually a row's.
    Uuid(Uuid),
    /// The UUID of the row that the same transaction inserts under this name.
    NamedUuid(Arc<str>),
}

impl Atom {
    /// The integer, if it is one.
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            _ => None,
        }
    }

    /// The real number, if it is one.
    pub fn as_real(&self) -> Option<f64> {
        match self {
            Self::Real(real) => Some(*real),
            _ => None,
        }
    }

    /// The Boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Boolean(boolean) => Some(*boolean),
            _ => None,
        }
    }

    /// The string, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(string) => Some(string),
            _ => None,
        }
    }

    /// The UUID, if it is one.
    pub fn as_uuid(&self) -> Option<Uuid> {
        match self {
            Self::Uuid(uuid) => Some(*uuid),
            _ => None,
        }
    }

    pub(crate) fn default_of(kind: AtomicType) -> Self {
        match kind {
            AtomicType::Integer => Self::Integer(0),
            AtomicType::Real => Self::Real(0.0),
            AtomicType::Boolean => Self::Boolean(false),
            AtomicType::String => Self::String(Arc::default()),
            AtomicType::Uuid => Self::Uuid(Uuid::nil()),
        }
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.as_str().map_or(0, string_size)
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Integer(_) => 0,
            Self::Real(_) => 1,
            Self::Boolean(_) => 2,
            Self::String(_) => 3,
            Self::Uuid(_) => 4,
            Self::NamedUuid(_) => 5,
        }
    }
}

/// About what a string takes on the heap, with the counts of its `Arc` and the allocator's share.
pub(super) fn string_size(text: &str) -> usize {
    (text.len() + 24).next_multiple_of(16)
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            // Adding zero turns -0.0 into 0.0, which the server holds equal.
            (Self::Real(a), Self::Real(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::String(a), Self::String(b)) | (Self::NamedUuid(a), Self::NamedUuid(b)) => {
                a.cmp(b)
            }
            (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Atom {}

impl Hash for Atom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Integer(integer) => integer.hash(state),
            Self::Real(real) => (real + 0.0).to_bits().hash(state),
            Self::Boolean(boolean) => boolean.hash(state),
            Self::String(text) | Self::NamedUuid(text) => text.hash(state),
            Self::Uuid(uuid) => uuid.hash(state),
        }
    }
}

macro_rules! atom_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Atom {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

atom_from! {
    Integer: i64, i32, u32, u16;
    Real: f64;
    Boolean: bool;
    String: &str, String, Arc<str>;
    Uuid: Uuid;
}

impl From<&String> for Atom {
    fn from(value: &String) -> Self {
        value.as_str().into()
    }
}

/// Writes RFC 7047's notation.
impl Serialize for Atom {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Integer(integer) => serializer.serialize_i64(*integer),
            Self::Real(real) if real.is_finite() => serializer.serialize_f64(*real),
            Self::Real(real) => Err(S::Error::custom(format!("{real} is not a finite number"))),
            Self::Boolean(boolean) => serializer.serialize_bool(*boolean),
            Self::String(string) => serializer.serialize_str(string),
            Self::Uuid(uuid) => ("uuid", format_args!("{uuid}")).serialize(serializer),
            Self::NamedUuid(name) => ("named-uuid", &**name).serialize(serializer),
        }
    }
}
