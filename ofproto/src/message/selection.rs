//! How a select group picks its bucket: a property that Open vSwitch takes in OpenFlow 1.5.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::layout::put_property;
use super::macros::record;
use super::{Entry, Text};
use crate::MatchView;
use crate::field::write_value;
use crate::port::NoNames;
use crate::wire::{DecodeError, EncodeError, Reader};

const EXPERIMENTER: u16 = 0xffff;
/// Netronome's id, the subtype and the padding.
const PREFIX: [u8; 12] = [0, 0, 0x15, 0x4d, 0, 0, 0, 1, 0, 0, 0, 0];

record! {
    /// A select group's `selection_method`.
    pub struct Selection<'a> {
        /// `hash` or `dp_hash`.
        method: Text<'a, 16>,
        /// The method's parameter, which for `hash` is the basis.
        parameter: u64,
        /// The fields to hash. The value of each is the mask of the bits that count.
        fields: MatchView<'a>,
    }
    /// A selection to send.
    pub fn new(method: Text<'a, 16>, parameter: u64, fields: MatchView<'a>);
}

impl<'a> Selection<'a> {
    /// Takes a group's properties, and gives the selection among them.
    pub(crate) fn find(properties: &mut Reader<'a>) -> Result<Option<Self>, DecodeError> {
        let mut found = None;
        while !properties.is_empty() {
            let (kind, mut body) = properties.property()?;
            if kind == EXPERIMENTER && body.peek().starts_with(&PREFIX[..8]) {
                body.skip(PREFIX.len())?;
                let (method, parameter) = (Text::decode(&mut body)?, body.u64()?);
                found = Some(Self::new(
                    method,
                    parameter,
                    MatchView::decode_fields(body)?,
                ));
            }
        }
        Ok(found)
    }

    pub(crate) fn put(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        put_property(out, EXPERIMENTER, |out| {
            out.put_slice(&PREFIX);
            self.method.encode(out)?;
            out.put_u64(self.parameter);
            self.fields.as_bytes().encode(out)
        })
    }

    /// The switch keeps the fields as a set, and dumps them in an order of its own.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        let sorted = |it: &Self| {
            let mut fields: Vec<_> = it
                .fields
                .iter()
                .map(|it| (it.field(), it.value()))
                .collect();
            fields.sort_unstable();
            fields
        };
        (self.method, self.parameter) == (other.method, other.parameter)
            && sorted(self) == sorted(other)
    }
}

/// As `ovs-ofctl` reads it.
impl fmt::Display for Selection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "selection_method={}",
            self.method.to_string_lossy().escape_default()
        )?;
        if self.parameter != 0 {
            write!(f, ",selection_method_param={}", self.parameter)?;
        }
        for (index, entry) in self.fields.iter().enumerate() {
            f.write_str(if index == 0 { ",fields(" } else { "," })?;
            match entry.field() {
                Some(field) if entry.value().iter().all(|&byte| byte == 0xff) => field.fmt(f)?,
                Some(field) => {
                    write!(f, "{field}=")?;
                    write_value(field, f, entry.value(), None, &NoNames)?;
                }
                None => super::style::bytes(f, "unknown_field=", entry.as_bytes())?,
            }
        }
        f.write_str(if self.fields.is_empty() { "" } else { ")" })
    }
}
