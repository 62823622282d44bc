//! Flow tables: their configuration, counters and features.

use std::fmt;

use bytes::BytesMut;

use super::layout::{layout, properties};
use super::macros::record;
use super::{Entries, Entry, Text};
use crate::field::{Field, Header};
use crate::wire::{DecodeError, EncodeError, Reader};

layout! {
    /// A change to a table's configuration.
    pub struct TableMod {
        /// The table, or [`ALL_TABLES`](super::ALL_TABLES).
        table: u8 = plain("table_id=") + 3,
        /// The `OFPTC_*` bits, to which OpenFlow 1.3 gives no meaning.
        config: u32 = hex(" config="),
    }
    new(table: u8, config: u32)
}

layout! {
    /// The counters of a table.
    pub struct TableStats {
        /// The table.
        table: u8 = plain("table ") + 3,
        /// How many flows it has.
        flows: u32 = plain(": active="),
        /// How many packets were looked up in it.
        lookups: u64 = count(", lookup="),
        /// How many of those matched.
        matches: u64 = count(", matched="),
    }
    new(table: u8, flows: u32, lookups: u64, matches: u64)
}

layout! {
    /// A type of instruction or action that a table takes.
    pub struct FeatureId<'a> length_at 2 {
        /// The `OFPIT_*` or `OFPAT_*` number.
        kind: u16 = plain("") + 2,
        /// For an extension, the experimenter's id and what it adds.
        data: &'a [u8] = bytes(":") [with_data = &[]],
    }
    new(kind: u16)
}

record! {
    /// A field that a table can match or set.
    pub struct FieldId<'a> {
        /// Its OXM header: four bytes, or eight with an experimenter's id.
        header: &'a [u8],
    }
}

impl<'a> FieldId<'a> {
    /// Gives `None` unless `header` is one whole OXM header.
    pub fn new(header: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(header);
        Self::decode(&mut reader).ok().filter(|_| reader.is_empty())
    }

    /// The field, if it is a known one.
    pub fn field(&self) -> Option<Field> {
        Header::parse(self.header)?.field()
    }

    /// Whether the table takes a mask for it.
    pub fn is_maskable(&self) -> bool {
        Header::parse(self.header).is_some_and(Header::is_masked)
    }
}

impl<'a> Entry<'a> for FieldId<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let is_experimenter = reader.peek().starts_with(&[0xff, 0xff]);
        let header = reader.take(if is_experimenter { 8 } else { 4 })?;
        Ok(Self { header })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.header.encode(out)
    }
}

impl fmt::Display for FieldId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field() {
            Some(field) if self.is_maskable() => write!(f, "{field}/mask"),
            Some(field) => field.fmt(f),
            None => super::style::bytes(f, "0x", self.header),
        }
    }
}

properties! {
    /// Something that a table's flows can do. A `Miss` property is about the table-miss flow, and
    /// is left out where that does not differ.
    pub enum TableProperty {
        /// The instructions.
        Instructions(Entries<'a, FeatureId<'a>>) = 0, list("instructions: ");
        /// The table-miss flow's instructions.
        InstructionsMiss(Entries<'a, FeatureId<'a>>) = 1, list("instructions (miss): ");
        /// The tables to go to.
        NextTables(&'a [u8]) = 2, ranges("next tables: ");
        /// The tables that the table-miss flow can go to.
        NextTablesMiss(&'a [u8]) = 3, ranges("next tables (miss): ");
        /// The actions to write.
        WriteActions(Entries<'a, FeatureId<'a>>) = 4, list("write actions: ");
        /// The actions that the table-miss flow can write.
        WriteActionsMiss(Entries<'a, FeatureId<'a>>) = 5, list("write actions (miss): ");
        /// The actions to apply.
        ApplyActions(Entries<'a, FeatureId<'a>>) = 6, list("apply actions: ");
        /// The actions that the table-miss flow can apply.
        ApplyActionsMiss(Entries<'a, FeatureId<'a>>) = 7, list("apply actions (miss): ");
        /// The fields to match.
        Match(Entries<'a, FieldId<'a>>) = 8, list("match: ");
        /// The fields that a match can leave out.
        Wildcards(Entries<'a, FieldId<'a>>) = 10, list("wildcards: ");
        /// The fields that written actions can set.
        WriteSetField(Entries<'a, FieldId<'a>>) = 12, list("write set_field: ");
        /// The fields that the table-miss flow's written actions can set.
        WriteSetFieldMiss(Entries<'a, FieldId<'a>>) = 13, list("write set_field (miss): ");
        /// The fields that applied actions can set.
        ApplySetField(Entries<'a, FieldId<'a>>) = 14, list("apply set_field: ");
        /// The fields that the table-miss flow's applied actions can set.
        ApplySetFieldMiss(Entries<'a, FieldId<'a>>) = 15, list("apply set_field (miss): ");
        /// An experimenter's id, subtype and data.
        Experimenter(&'a [u8]) = 0xfffe, bytes("experimenter: ");
        /// An experimenter's id, subtype and data, for the table-miss flow.
        ExperimenterMiss(&'a [u8]) = 0xffff, bytes("experimenter (miss): ");
    }
}

layout! {
    /// What a table can do.
    pub struct TableFeatures<'a> length_at 0 {
        + 2;
        /// The table.
        table: u8 = plain("table ") + 5,
        /// Its name.
        name: Text<'a, 32> = plain(": name=") [with_name = Text::default()],
        /// The bits of `metadata` that it can match.
        metadata_match: u64 = hex(" metadata_match=") [with_metadata_match = u64::MAX],
        /// The bits of `metadata` that it can write.
        metadata_write: u64 = hex(" metadata_write=") [with_metadata_write = u64::MAX],
        /// The `OFPTC_*` bits.
        config: u32 = hex(" config=") [with_config = 0],
        /// How many flows it can hold.
        max_entries: u32 = plain(" max_entries="),
        /// What its flows can do.
        properties: Entries<'a, TableProperty<'a>> = each("\n  "),
    }
    new(table: u8, max_entries: u32, properties: Entries<'a, TableProperty<'a>>)
}
