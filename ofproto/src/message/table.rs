//! Flow tables: their configuration, counters and features.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::layout::{layout, properties, put_property};
use super::macros::{record, wire_enum};
use super::{Entries, Entry, Text};
use crate::field::{Field, Header};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader};

const EVICTION: u16 = 2;
const VACANCY: u16 = 3;
const NAME_SIZE: usize = 32;

record! {
    /// A change to a table's configuration.
    pub struct TableMod {
        /// The table, or [`ALL_TABLES`](super::ALL_TABLES).
        table: u8,
        /// The `OFPTC_*` bits, to which OpenFlow 1.3 gives no meaning.
        config: u32,
        /// The `OFPTMPEF_*` bits, which say what eviction goes by. It needs OpenFlow 1.4.
        eviction: Option<u32> [with_eviction] = None,
        /// The percentages of free room below and above which the switch sends an event. It needs
        /// OpenFlow 1.4.
        vacancy: Option<[u8; 2]> [with_vacancy] = None,
    }
    /// One to send.
    pub fn new(table: u8, config: u32);
}

impl Entry<'_> for TableMod {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let [table, ..] = reader.array::<4>()?;
        let mut change = Self::new(table, reader.u32()?);
        while reader.dialect() >= Dialect::V1_4 && !reader.is_empty() {
            match reader.property()? {
                (EVICTION, mut value) => change.eviction = Some(value.u32()?),
                (VACANCY, mut value) => change.vacancy = Some(value.array()?),
                _ => {}
            }
        }
        Ok(change)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect < Dialect::V1_4 && (self.eviction.is_some() || self.vacancy.is_some()) {
            return Err(EncodeError::lacking(dialect, "eviction or vacancy"));
        }
        [u32::from(self.table) << 24, self.config].encode(out)?;
        if let Some(flags) = self.eviction {
            put_property(out, EVICTION, |out| flags.encode(out))?;
        }
        match self.vacancy {
            Some([down, up]) => put_property(out, VACANCY, |out| [down, up, 0, 0].encode(out)),
            None => Ok(()),
        }
    }
}

impl fmt::Display for TableMod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table_id={} config={:#x}", self.table, self.config)?;
        if let Some(flags) = self.eviction {
            write!(f, " eviction={flags:#x}")?;
        }
        match self.vacancy {
            Some([down, up]) => write!(f, " vacancy:{down},{up}"),
            None => Ok(()),
        }
    }
}

/// The counters of a table.
#[derive(Clone, Copy, Debug, PartialEq, getset::CopyGetters)]
pub struct TableStats {
    /// The table.
    #[getset(get_copy = "pub")]
    table: u8,
    /// How many flows it has.
    #[getset(get_copy = "pub")]
    flows: u32,
    /// How many packets were looked up in it.
    #[getset(get_copy = "pub")]
    lookups: u64,
    /// How many of those matched.
    #[getset(get_copy = "pub")]
    matches: u64,
    /// The name, padded with zeros, and how many flows it can hold.
    features: Option<([u8; NAME_SIZE], u32)>,
}

impl TableStats {
    /// One to send.
    pub fn new(table: u8, flows: u32, lookups: u64, matches: u64) -> Self {
        let features = None;
        Self {
            table,
            flows,
            lookups,
            matches,
            features,
        }
    }

    /// Its name and how many flows it can hold, if it came in OpenFlow 1.0. Later versions give
    /// those only among all of a table's features, which take eighty times the bytes.
    pub fn features(&self) -> Option<TableFeatures<'_>> {
        let (name, max_entries) = self.features.as_ref()?;
        let name = Text::decode(&mut Reader::new(name)).ok()?;
        Some(TableFeatures::new(self.table, *max_entries, Entries::default()).with_name(name))
    }
}

impl Entry<'_> for TableStats {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let ([table, ..], mut features) = (reader.array::<4>()?, None);
        if reader.dialect() == Dialect::V1_0 {
            let (name, [_wildcards, max_entries]) = (reader.array()?, <[u32; 2]>::decode(reader)?);
            features = Some((name, max_entries));
        }
        let counts = Self::new(table, reader.u32()?, reader.u64()?, reader.u64()?);
        Ok(Self { features, ..counts })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_slice(&[self.table, 0, 0, 0]);
        if dialect == Dialect::V1_0 {
            let (name, max_entries) = self.features.unwrap_or_default();
            out.put_slice(&name);
            [0, max_entries].encode(out)?;
        }
        out.put_u32(self.flows);
        [self.lookups, self.matches].encode(out)
    }
}

impl fmt::Display for TableStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table {}: active={}", self.table, self.flows)?;
        super::style::count(f, ", lookup=", self.lookups)?;
        super::style::count(f, ", matched=", self.matches)?;
        match self.features() {
            Some(it) => write!(f, ", name={}, max_entries={}", it.name(), it.max_entries()),
            None => Ok(()),
        }
    }
}

wire_enum! {
    /// What a request that holds [`TableFeatures`] does. The first table's command counts.
    pub enum TableFeaturesCommand: u8 {
        /// Replaces all tables' features, so the request must hold every table.
        Replace = 0,
        /// Changes only the tables in the request. It needs OpenFlow 1.5.
        Modify = 1,
    }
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
        let id = Self::decode(&mut reader).ok()?;
        reader.is_empty().then_some(id)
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
        table: u8 = plain("table "),
        /// In a request, what it does.
        command: TableFeaturesCommand = unless_default(" command=") + 4 [with_command = TableFeaturesCommand::Replace],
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
