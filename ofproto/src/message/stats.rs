//! The switch's description, and the counters and features of ports, groups and meters.

use bytes::{BufMut, BytesMut};

use super::layout::{Layout13, layout, put_property};
use super::port::ETHERNET;
use super::{Age, Entries, Entry, Text};
use crate::PortNo;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};

layout! {
    /// What a switch says of itself.
    pub struct Description<'a> {
        /// Its maker.
        manufacturer: Text<'a, 256> = plain("Manufacturer: "),
        /// Its hardware.
        hardware: Text<'a, 256> = plain("\n Hardware: "),
        /// Its software's version.
        software: Text<'a, 256> = plain("\n Software: "),
        /// Its serial number.
        serial: Text<'a, 32> = plain("\n Serial Num: ") [with_serial = Text::default()],
        /// Its administrator's description of it.
        datapath: Text<'a, 256> = plain("\n DP Description: ") [with_datapath = Text::default()],
    }
    new(manufacturer: Text<'a, 256>, hardware: Text<'a, 256>, software: Text<'a, 256>)
}

layout! {
    /// The counters of a port. Each is all ones if unknown.
    pub struct PortStats {
        /// The port.
        port: PortNo = plain("port ") + 4,
        /// Packets received.
        rx_packets: u64 = count(": rx_packets=") [with_rx_packets = u64::MAX],
        /// Packets sent.
        tx_packets: u64 = count(" tx_packets=") [with_tx_packets = u64::MAX],
        /// Bytes received.
        rx_bytes: u64 = count(" rx_bytes=") [with_rx_bytes = u64::MAX],
        /// Bytes sent.
        tx_bytes: u64 = count(" tx_bytes=") [with_tx_bytes = u64::MAX],
        /// Packets dropped on receipt.
        rx_dropped: u64 = count(" rx_dropped=") [with_rx_dropped = u64::MAX],
        /// Packets dropped on sending.
        tx_dropped: u64 = count(" tx_dropped=") [with_tx_dropped = u64::MAX],
        /// All errors on receipt.
        rx_errors: u64 = count(" rx_errors=") [with_rx_errors = u64::MAX],
        /// All errors on sending.
        tx_errors: u64 = count(" tx_errors=") [with_tx_errors = u64::MAX],
        /// Misaligned frames.
        frame_errors: u64 = count(" frame=") [with_frame_errors = u64::MAX],
        /// Packets lost to overruns.
        overruns: u64 = count(" over=") [with_overruns = u64::MAX],
        /// Frames with a bad checksum.
        crc_errors: u64 = count(" crc=") [with_crc_errors = u64::MAX],
        /// Collisions.
        collisions: u64 = count(" coll=") [with_collisions = u64::MAX],
        /// How long it has existed.
        age: Age = plain(" duration=") [with_age = Age::UNKNOWN],
    }
    new(port: PortNo) by_version
}

impl Entry<'_> for PortStats {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.dialect() < Dialect::V1_4 {
            return Self::decode_1_3(reader);
        }
        let entry = &mut reader.record(0)?;
        entry.skip(4)?;
        let mut it = Self::new(PortNo::decode(entry)?).with_age(Age::decode(entry)?);
        [it.rx_packets, it.tx_packets, it.rx_bytes, it.tx_bytes] = Entry::decode(entry)?;
        [it.rx_dropped, it.tx_dropped, it.rx_errors, it.tx_errors] = Entry::decode(entry)?;
        if let Some(mut value) = entry.find_property(ETHERNET)? {
            value.skip(4)?;
            [it.frame_errors, it.overruns, it.crc_errors, it.collisions] =
                Entry::decode(&mut value)?;
        }
        Ok(it)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect < Dialect::V1_4 {
            return self.encode_1_3(dialect, out);
        }
        with_length(out, 0, |out| {
            [0, self.port.get()].encode(out)?;
            self.age.encode(out)?;
            [
                self.rx_packets,
                self.tx_packets,
                self.rx_bytes,
                self.tx_bytes,
            ]
            .encode(out)?;
            [
                self.rx_dropped,
                self.tx_dropped,
                self.rx_errors,
                self.tx_errors,
            ]
            .encode(out)?;
            put_property(out, ETHERNET, |out| {
                out.put_u32(0);
                [
                    self.frame_errors,
                    self.overruns,
                    self.crc_errors,
                    self.collisions,
                ]
                .encode(out)
            })
        })
    }
}

layout! {
    /// The traffic through a group, a bucket, a meter or a band.
    pub struct Counters {
        /// Packets: all ones if unknown.
        packets: u64 = count("packet_count="),
        /// Bytes: all ones if unknown.
        bytes: u64 = count(",byte_count="),
    }
    new(packets: u64, bytes: u64)
}

layout! {
    /// The counters of a group.
    pub struct GroupStats<'a> {
        + 4;
        /// The group's id.
        id: u32 = plain("group_id="),
        /// How many flows and groups use it.
        references: u32 = plain(",ref_count=") + 4,
        /// All its traffic.
        total: Counters = plain(","),
        /// How long it has existed.
        age: Age = plain(",duration=") [with_age = Age::UNKNOWN],
        /// The traffic of each bucket.
        buckets: Entries<'a, Counters> = each(",bucket:"),
    }
    new(id: u32, references: u32, total: Counters, buckets: Entries<'a, Counters>) by_version
}

impl<'a> Entry<'a> for GroupStats<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::decode_1_3(&mut reader.wrapped_record()?)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        with_length(out, 0, |out| self.encode_1_3(Dialect::Stored, out))
    }
}

layout! {
    /// What groups can do. The arrays are indexed by [`GroupType`](super::GroupType).
    pub struct GroupFeatures {
        /// A bit for each type of group.
        types: u32 = hex("types="),
        /// The `OFPGFC_*` bits.
        capabilities: u32 = hex(" capabilities="),
        /// How many groups there can be.
        max_groups: [u32; 4] = hexes(" max_groups="),
        /// A bit for each type of action that buckets can hold.
        actions: [u32; 4] = hexes(" actions="),
    }
    new(types: u32, capabilities: u32, max_groups: [u32; 4], actions: [u32; 4])
}

layout! {
    /// The counters of a meter.
    pub struct MeterStats<'a> length_at 4 {
        /// The meter's id.
        id: u32 = plain("meter=") + 8,
        /// How many flows use it.
        flows: u32 = plain(",flow_count="),
        /// All the traffic that it measured.
        total: Counters = plain(","),
        /// How long it has existed.
        age: Age = plain(",duration=") [with_age = Age::UNKNOWN],
        /// The traffic that each band acted on.
        bands: Entries<'a, Counters> = each(",band:"),
    }
    new(id: u32, flows: u32, total: Counters, bands: Entries<'a, Counters>)
}

layout! {
    /// What meters can do.
    pub struct MeterFeatures {
        /// How many meters there can be.
        max_meters: u32 = plain("max_meter="),
        /// A bit for each [`BandType`](super::BandType).
        band_types: u32 = hex(" band_types="),
        /// The [`MeterFlags`](super::MeterFlags) that it takes.
        capabilities: u32 = hex(" capabilities="),
        /// How many bands a meter can have.
        max_bands: u8 = plain(" max_bands="),
        /// The highest colour.
        max_color: u8 = plain(" max_color=") + 2 [with_max_color = 0],
    }
    new(max_meters: u32, band_types: u32, capabilities: u32, max_bands: u8)
}
