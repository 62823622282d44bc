//! Declarations that state a wire layout once, and derive its decoding, encoding and text.
//!
//! In all of them, `hex(" cookie=")` names a function of [`style`](super::style) and its label.

use bytes::{BufMut, BytesMut};

use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, padding, with_length};

/// OpenFlow 1.3's layout of a record that other versions lay out differently.
pub(super) trait Layout13<'a>: Sized {
    fn decode_1_3(reader: &mut Reader<'a>) -> Result<Self, DecodeError>;

    fn encode_1_3(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError>;
}

/// Derives the decoding and encoding of a record whose fields follow one another.
///
/// `+ 4` is padding after a field, and `+ 2;` before the first. `in 4` reads four bytes at once,
/// of which the field takes the first. With `length_at`, the record holds its own length, in bytes
/// that are declared as padding.
///
/// With `@by_version`, the layout is only OpenFlow 1.3's, and becomes the record's [`Layout13`].
macro_rules! wire_order {
    (@by_version $($rest:tt)*) => {
        $crate::message::layout::wire_order! { @Layout13 decode_1_3 encode_1_3 {} $($rest)* }
    };
    ($name:ident $($rest:tt)*) => {
        $crate::message::layout::wire_order! {
            @Entry decode encode_in {
                fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                    self.encode_in(Dialect::Stored, out)
                }
            }
            $name $($rest)*
        }
    };
    (
        @$trait:ident $decode:ident $encode:ident { $($other:item)? }
        $name:ident $(<$life:lifetime>)? $(length_at $length_at:literal)? {
            $(+ $lead:literal;)?
            $($field:ident $(in $size:literal)? $(+ $pad:literal)?),* $(,)?
        }
    ) => {
        const _: () = {
            use bytes::BytesMut;
            use $crate::message::Entry;
            use $crate::message::layout::first;
            use $crate::version::Dialect;
            use $crate::wire::{DecodeError, EncodeError, Reader};

            impl<'a> $trait<'a> for $name $(<$life>)? {
                $($other)?

                fn $decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                    $(let reader = &mut reader.record($length_at)?;)?
                    $(reader.skip($lead)?;)?
                    $(
                        let $field = Entry::decode(first!($(&mut reader.sub($size)?,)? reader))?;
                        $(reader.skip($pad)?;)?
                    )*
                    Ok(Self { $($field,)* })
                }

                fn $encode(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
                    let fields = |out: &mut BytesMut| {
                        $(out.extend_from_slice(&[0; $lead]);)?
                        $(
                            let _start = out.len();
                            Entry::encode_in(&self.$field, dialect, out)?;
                            $(out.resize(_start + $size, 0);)?
                            $(out.extend_from_slice(&[0; $pad]);)?
                        )*
                        Ok(())
                    };
                    $(let fields = |out| $crate::wire::with_length(out, $length_at, fields);)?
                    fields(out)
                }
            }
        };
    };
}

/// Declares a record, its [`wire_order`] and its text at once.
///
/// `[with_x = 0]` gives a field a setter and a default, and `[= 0]` a default only; `new` takes the
/// other fields. With `by_version` at the end, the record has an [`Entry`](super::Entry) of its own.
macro_rules! layout {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? $(length_at $length_at:literal)? {
            $(+ $lead:literal;)?
            $(
                $(#[$doc:meta])*
                $field:ident: $type:ty = $style:ident($label:literal)
                $(+ $pad:literal)? $([$($setter:ident)? = $default:expr])?,
            )*
        }
        $(#[$new_doc:meta])*
        new $arguments:tt $($by_version:ident)?
    ) => {
        $crate::message::macros::record! {
            $(#[$meta])*
            pub struct $name $(<$life>)? {
                $($(#[$doc])* $field: $type $($([$setter])? = $default)?,)*
            }
            /// One to send.
            $(#[$new_doc])*
            pub fn new $arguments;
        }

        $crate::message::layout::wire_order! {
            $(@$by_version)?
            $name $(<$life>)? $(length_at $length_at)? { $(+ $lead;)? $($field $(+ $pad)?),* }
        }

        impl $(<$life>)? std::fmt::Display for $name $(<$life>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $($crate::message::style::$style(f, $label, self.$field)?;)*
                Ok(())
            }
        }
    };
}

/// Declares an enum of properties: type, length, value, and padding to a multiple of eight.
///
/// `pad(4, 6)` is padding before and after the value that counts in the length. `via` names a
/// module that reads and writes the value in place of its [`Entry`](super::Entry).
macro_rules! properties {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $(
                $(#[$doc:meta])*
                $variant:ident($type:ty) = $code:literal, $style:ident($label:literal)
                $(pad($lead:literal, $trail:literal))? $(via $codec:ident)?;
            )*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum $name<'a> {
            $($(#[$doc])* $variant($type),)*
            /// Any other property: its type, and what follows its length.
            Other(u16, &'a [u8]),
        }

        const _: () = {
            use bytes::BytesMut;
            use $crate::message::layout::{first, put_property};
            use $crate::message::{Entry, style};
            use $crate::wire::{DecodeError, EncodeError, Reader};

            impl<'a> Entry<'a> for $name<'a> {
                fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
                    let (code, mut body) = reader.property()?;
                    let property = match code {
                        $($code => {
                            $(body.skip($lead)?;)?
                            let value = first!($($codec::decode,)? Entry::decode)(&mut body)?;
                            // Senders differ on whether this padding counts in the length.
                            $(let _ = body.skip($trail);)?
                            Self::$variant(value)
                        })*
                        _ => Self::Other(code, body.rest()),
                    };
                    body.finish().map(|()| property)
                }

                fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
                    match self {
                        $(Self::$variant(value) => put_property(out, $code, |out| {
                            $(out.extend_from_slice(&[0; $lead]);)?
                            first!($($codec::encode,)? Entry::encode)(value, out)?;
                            $(out.extend_from_slice(&[0; $trail]);)?
                            Ok(())
                        }),)*
                        Self::Other(code, body) => put_property(out, *code, |out| body.encode(out)),
                    }
                }
            }

            impl std::fmt::Display for $name<'_> {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    match *self {
                        $(Self::$variant(value) => style::$style(f, $label, value),)*
                        Self::Other(code, body) => {
                            write!(f, "property({code:#x})")?;
                            style::bytes(f, "=", body)
                        }
                    }
                }
            }
        };
    };
}

/// Declares an enum of message bodies, each with its [`Code`] and the name that `ovs-ofctl` prints.
/// The variants under `unlisted` are the caller's to handle.
macro_rules! catalog {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $(
                $(#[$doc:meta])*
                $variant:ident
                $(($type:ty) $style:ident($label:literal) $(pad($lead:literal, $trail:literal))?)?
                = $code:ident $numbers:tt, $text:literal;
            )*
        }
        unlisted { $($unlisted:tt)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum $name<'a> {
            $($(#[$doc])* $variant $(($type))?,)*
            $($unlisted)*
        }

        impl<'a> $name<'a> {
            pub(super) fn listed_name(code: Code) -> Option<&'static str> {
                match code {
                    $(Code::$code $numbers => Some($text),)*
                    _ => None,
                }
            }

            #[inline]
            pub(super) fn listed_code(&self) -> Option<Code> {
                match self {
                    $(Self::$variant { .. } => Some(Code::$code $numbers),)*
                    _ => None,
                }
            }

            #[inline]
            fn decode_listed(code: Code, body: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
                Ok(Some(match code {
                    $(Code::$code $numbers => {
                        $(
                            $(body.skip($lead)?;)?
                            let $style = Entry::decode(body)?;
                            $(body.skip($trail)?;)?
                        )?
                        Self::$variant $(($style))?
                    })*
                    _ => return Ok(None),
                }))
            }

            #[inline]
            fn encode_listed(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
                match self {
                    $(Self::$variant $(($style))? => {$(
                        $(out.put_bytes(0, $lead);)?
                        Entry::encode_in($style, dialect, out)?;
                        $(out.put_bytes(0, $trail);)?
                    )?})*
                    _ => {}
                }
                Ok(())
            }

            pub(super) fn describe_listed(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match *self {
                    $(Self::$variant $(($style))? => {
                        $($crate::message::style::$style(f, $label, $style)?;)?
                    })*
                    _ => {}
                }
                Ok(())
            }
        }
    };
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

pub(super) use {catalog, first, layout, properties, wire_order};

/// What identifies a message, or the body of a multipart one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    Standard(u16),
    /// An experimenter's id and subtype.
    Extension(u32, u32),
}

impl Code {
    /// The code for `kind`, which goes on in `body` if `kind` is the `experimenter` type.
    #[inline]
    pub(super) fn read(
        kind: u16,
        experimenter: u16,
        body: &mut Reader<'_>,
    ) -> Result<Self, DecodeError> {
        Ok(if kind == experimenter {
            Self::Extension(body.u32()?, body.u32()?)
        } else {
            Self::Standard(kind)
        })
    }

    #[inline]
    pub(super) fn kind(self, experimenter: u16) -> u16 {
        match self {
            Self::Standard(kind) => kind,
            Self::Extension(..) => experimenter,
        }
    }

    /// Writes the part that follows the header.
    #[inline]
    pub(super) fn put_extension(self, out: &mut BytesMut) {
        if let Self::Extension(id, subtype) = self {
            out.put_u64(u64::from(id) << 32 | u64::from(subtype));
        }
    }
}

pub(super) fn put_property(
    out: &mut BytesMut,
    code: u16,
    write: impl FnOnce(&mut BytesMut) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = out.len();
    with_length(out, 2, |out| {
        out.put_u32(u32::from(code) << 16);
        write(out)
    })?;
    out.put_bytes(0, padding(out.len() - start));
    Ok(())
}
