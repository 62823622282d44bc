//! Open vSwitch's table of Geneve options on the wire.

use bytes::{BufMut, BytesMut};

use super::layout::{layout, wire_order};
use super::macros::{record, wire_enum};
use super::{Entries, Entry};
use crate::TlvMapping;
use crate::wire::{DecodeError, EncodeError, Reader};

impl Entry<'_> for TlvMapping {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (class, [option_type, length], index) = (reader.u16()?, reader.array()?, reader.u16()?);
        reader.skip(2)?;
        Ok(Self::new(class, option_type, length, index))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u16(self.class());
        out.put_slice(&[self.option_type(), self.length()]);
        out.put_u16(self.index());
        out.put_u16(0);
        Ok(())
    }
}

wire_enum! {
    /// What a [`TlvTableMod`] does.
    pub enum TlvCommand: u16 {
        /// Adds mappings, and fails if a field or an option is already mapped.
        Add = 0,
        /// Deletes mappings, and fails if a flow uses one.
        Delete = 1,
        /// Deletes every mapping, and fails if a flow uses one.
        Clear = 2,
    }
}

record! {
    /// A change to the table of Geneve options. It cannot go in a bundle.
    pub struct TlvTableMod<'a> {
        /// What to do.
        command: TlvCommand,
        /// The mappings to add or delete.
        mappings: Entries<'a, TlvMapping>,
    }
    fn new(command: TlvCommand, mappings: Entries<'a, TlvMapping>);
}

impl<'a> TlvTableMod<'a> {
    /// Adds `mappings`.
    pub fn add(mappings: &'a [TlvMapping]) -> Self {
        Self::new(TlvCommand::Add, Entries::new(mappings))
    }

    /// Deletes `mappings`.
    pub fn delete(mappings: &'a [TlvMapping]) -> Self {
        Self::new(TlvCommand::Delete, Entries::new(mappings))
    }

    /// Deletes every mapping.
    pub fn clear() -> Self {
        Self::new(TlvCommand::Clear, Entries::default())
    }
}

wire_order! { TlvTableMod<'a> { command + 6, mappings } }

layout! {
    /// The table of Geneve options.
    pub struct TlvTable<'a> {
        /// How many bytes all mapped options may add up to.
        max_option_space: u32 = plain("max_option_space="),
        /// How many `tun_metadata` fields there are.
        max_fields: u16 = plain(" max_fields=") + 10,
        /// The mappings in force.
        mappings: Entries<'a, TlvMapping> = each("\n "),
    }
    new(max_option_space: u32, max_fields: u16, mappings: Entries<'a, TlvMapping>)
}
