//! Declarations that every message repeats.

/// Declares a `Copy` struct with a documented getter for each field.
///
/// `[with_x]` after a field's type adds a setter. The signature of `new` may follow the struct:
/// each field then comes from the argument of its name, unless it has a default, written `= 0`.
macro_rules! record {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? {
            $(
                $(#[$doc:meta])*
                $visibility:vis $field:ident: $type:ty $([$setter:ident])? $(= $default:expr)?,
            )*
        }
        $($new:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name $(<$life>)? {
            $($visibility $field: $type,)*
        }

        impl $(<$life>)? $name $(<$life>)? {
            $crate::message::macros::constructor!({ $($field $(: $default)?,)* } $($new)*);

            $(
                $(#[$doc])*
                #[inline]
                pub fn $field(&self) -> $type {
                    self.$field
                }

                $(
                    #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
                    #[inline]
                    #[must_use]
                    pub fn $setter(mut self, $field: $type) -> Self {
                        self.$field = $field;
                        self
                    }
                )?
            )*
        }
    };
}

/// Gives the signature of `new`, if there is one, a body that builds `Self` from `$fields`.
macro_rules! constructor {
    ($fields:tt) => {};
    ($fields:tt $(#[$meta:meta])* $visibility:vis fn new $arguments:tt;) => {
        $(#[$meta])*
        #[inline]
        $visibility fn new $arguments -> Self {
            Self $fields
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
                let into: fn(Self) -> $repr = $into;
                $crate::message::Entry::encode(&into(*self), out)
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

/// Implements the two wire forms of a meter. They share a body, which follows a length
/// in a dump and a command in a `$change` message.
macro_rules! dump_and_mod_entries {
    ($view:ident, $change:ident.$field:ident) => {
        impl<'a> Entry<'a> for $view<'a> {
            fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let mut entry = reader.record(0)?;
                entry.skip(2)?;
                Self::decode_body(&mut entry)
            }

            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                with_length(out, 0, |out| {
                    out.put_u16(0);
                    self.encode_body(out)
                })
            }
        }

        impl<'a> Entry<'a> for $change<'a> {
            fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let command = reader.u16()?.into();
                Ok(Self::new(command, $view::decode_body(reader)?))
            }

            fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                out.put_u16(self.command.into());
                self.$field.encode_body(out)
            }
        }
    };
}

pub(crate) use {constructor, convert, dump_and_mod_entries, record, wire_enum};
