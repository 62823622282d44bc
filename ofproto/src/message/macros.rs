//! Declarations that every message repeats.

/// Declares a `Copy` struct whose fields are private, each with a documented getter.
macro_rules! record {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? {
            $($(#[$doc:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name $(<$life>)? {
            $($field: $type,)*
        }

        impl $(<$life>)? $name $(<$life>)? {
            $(
                $(#[$doc])*
                #[inline]
                pub fn $field(&self) -> $type {
                    self.$field
                }
            )*
        }
    };
}

/// Gives `$type` the wire form of `$repr`.
macro_rules! convert {
    ($type:ty, $repr:ty, $from:expr, $into:expr) => {
        impl $crate::message::Entry<'_> for $type {
            #[inline]
            fn decode(reader: &mut $crate::wire::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                <$repr as $crate::message::Entry>::decode(reader).map($from)
            }

            #[inline]
            fn encode(&self, out: &mut bytes::BytesMut) -> Result<(), $crate::EncodeError> {
                <$repr as $crate::message::Entry>::encode(&$into(*self), out)
            }
        }
    };
}

/// Declares an enum for a number on the wire, which keeps the values that it does not know.
macro_rules! wire_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident: $repr:ty {
            $($(#[$doc:meta])* $variant:ident = $value:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
            /// A value with no name here.
            Other($repr),
        }

        impl From<$repr> for $name {
            #[inline]
            fn from(value: $repr) -> Self {
                match value {
                    $($value => Self::$variant,)*
                    other => Self::Other(other),
                }
            }
        }

        impl From<$name> for $repr {
            #[inline]
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => $value,)*
                    $name::Other(other) => other,
                }
            }
        }

        $crate::message::macros::convert!($name, $repr, Self::from, <$repr>::from);
    };
}

/// Makes a view an entry of a dump: its length, then what its `decode_body` reads.
macro_rules! dump_entry {
    ($name:ident) => {
        impl<'a> Entry<'a> for $name<'a> {
            fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let mut entry = reader.record(0)?;
                entry.skip(2)?;
                Self::decode_body(&mut entry)
            }

            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                $crate::wire::with_length(out, 0, |out| {
                    out.put_u16(0);
                    self.encode_body(out)
                })
            }
        }
    };
}

pub(crate) use {convert, dump_entry, record, wire_enum};
