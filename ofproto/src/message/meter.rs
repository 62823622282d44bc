//! Meters on the wire.

use bytes::{BufMut, BytesMut};

use super::macros::{dump_and_mod_entries, record, wire_enum};
use super::{Entries, Entry};
use crate::Meter;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};

bitflags::bitflags! {
    /// A meter's unit and options.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct MeterFlags: u16 {
        /// Rates are in kilobits per second.
        const KBPS = 1;
        /// Rates are in packets per second.
        const PKTPS = 2;
        /// The bands' burst sizes count.
        const BURST = 4;
        /// The switch keeps counters.
        const STATS = 8;
    }
}

wire_enum! {
    /// What a band does to packets beyond its rate.
    pub enum BandType: u16 {
        /// Drops them.
        Drop = 1,
        /// Raises the drop precedence in their DSCP.
        DscpRemark = 2,
    }
}

record! {
    /// One rate limit of a meter.
    pub struct Band<'a> {
        /// What happens beyond the rate.
        kind: BandType,
        /// The rate, in the meter's unit.
        rate: u32,
        /// The burst allowed, in kilobits or packets, if the meter has [`MeterFlags::BURST`].
        burst_size: u32,
        /// The bytes that depend on the type. For a DSCP remark, the first is the number of
        /// precedence levels to add.
        data: &'a [u8],
    }
}

/// The data of a standard band, for each precedence level, so that a band can borrow it.
static STANDARD_DATA: [[u8; 4]; 256] = {
    let mut table = [[0; 4]; 256];
    let mut level = 0;
    while level < table.len() {
        table[level][0] = level as u8;
        level += 1;
    }
    table
};

impl Band<'_> {
    /// A band that drops packets.
    pub fn drop(rate: u32, burst_size: u32) -> Self {
        Self {
            kind: BandType::Drop,
            ..Self::dscp_remark(rate, burst_size, 0)
        }
    }

    /// A band that raises drop precedence by `levels`.
    pub fn dscp_remark(rate: u32, burst_size: u32, levels: u8) -> Self {
        Self {
            kind: BandType::DscpRemark,
            rate,
            burst_size,
            data: &STANDARD_DATA[usize::from(levels)],
        }
    }

    /// The same band with another [`burst_size`](Self::burst_size).
    pub(crate) fn with_burst_size(self, burst_size: u32) -> Self {
        Self { burst_size, ..self }
    }
}

impl<'a> Entry<'a> for Band<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut band = reader.record(2)?;
        let kind = band.u16()?.into();
        band.skip(2)?;
        let (rate, burst_size) = (band.u32()?, band.u32()?);
        if band.len() < 4 {
            return Err(band.error("truncated meter band"));
        }
        Ok(Self {
            kind,
            rate,
            burst_size,
            data: band.rest(),
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        with_length(out, 2, |out| {
            out.put_u16(self.kind.into());
            out.put_u16(0);
            out.put_u32(self.rate);
            out.put_u32(self.burst_size);
            out.put_slice(self.data);
            Ok(())
        })
    }
}

record! {
    /// A borrowed meter, from a dump, a [`MeterMod`] or a [`Meter`].
    pub struct MeterView<'a> {
        /// The number by which flows name it.
        id: u32,
        /// Its unit and options.
        flags: MeterFlags,
        /// Its rate limits.
        bands: Entries<'a, Band<'a>>,
    }
    /// A meter to send.
    pub fn new(id: u32, flags: MeterFlags, bands: Entries<'a, Band<'a>>);
}

impl<'a> MeterView<'a> {
    /// An owned copy. Without [`MeterFlags::BURST`] it has no burst sizes: they then mean nothing,
    /// and Open vSwitch dumps values of its own.
    pub fn to_meter(&self) -> Meter {
        Meter::copy_of(*self)
    }

    /// Reads what follows a dump entry's length or a meter-mod's command.
    fn decode_body(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (flags, id) = (MeterFlags::from_bits_retain(reader.u16()?), reader.u32()?);
        Ok(Self::new(id, flags, Entries::decode(reader)?))
    }

    fn encode_body(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u16(self.flags.bits());
        out.put_u32(self.id);
        self.bands.encode(out)
    }
}

wire_enum! {
    /// What a [`MeterMod`] does.
    pub enum MeterCommand: u16 {
        /// Adds a meter, and fails if it exists.
        Add = 0,
        /// Replaces a meter's flags and bands, and fails if it is absent.
        Modify = 1,
        /// Deletes a meter and the flows that use it.
        Delete = 2,
    }
}

record! {
    /// A change to the meter table. Open vSwitch does not take one in a bundle.
    pub struct MeterMod<'a> {
        /// What to do.
        command: MeterCommand,
        /// The meter. For a delete, only its id counts.
        meter: MeterView<'a>,
    }
    fn new(command: MeterCommand, meter: MeterView<'a>);
}

impl<'a> MeterMod<'a> {
    /// Adds `meter`, and fails if its id is in use.
    pub fn add(meter: impl Into<MeterView<'a>>) -> Self {
        Self::new(MeterCommand::Add, meter.into())
    }

    /// Replaces the meter with this id and keeps its flows. Fails if there is none.
    pub fn modify(meter: impl Into<MeterView<'a>>) -> Self {
        Self::new(MeterCommand::Modify, meter.into())
    }

    /// Deletes meter `id`, or [`ALL_METERS`](super::ALL_METERS), and the flows that use it.
    pub fn delete(id: u32) -> Self {
        let meter = MeterView::new(id, MeterFlags::empty(), Entries::default());
        Self::new(MeterCommand::Delete, meter)
    }
}

dump_and_mod_entries!(MeterView, MeterMod.meter);
