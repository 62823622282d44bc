//! Ports, as the switch describes them.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};

use super::Entry;
use super::layout::{Layout13, layout, put_property, wire_order};
use super::macros::{convert, record, wire_enum};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, with_length};
use crate::{MacAddr, PortNo};

const NAME_SIZE: usize = 16;
/// From OpenFlow 1.4 on, this property holds what only an Ethernet port has.
pub(super) const ETHERNET: u16 = 0;

bitflags::bitflags! {
    /// What an administrator has turned off on a port.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct PortConfig: u32 {
        /// The whole port.
        const PORT_DOWN = 1;
        /// Receiving.
        const NO_RECV = 4;
        /// Sending.
        const NO_FWD = 32;
        /// Packet-in messages.
        const NO_PACKET_IN = 64;
        /// Flooding to it. Only OpenFlow 1.0 shows or sets this.
        const NO_FLOOD = 16;
    }
}

bitflags::bitflags! {
    /// The state of a port's link.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct PortState: u32 {
        /// There is no carrier.
        const LINK_DOWN = 1;
        /// Spanning tree or the like blocks it.
        const BLOCKED = 2;
        /// Fast-failover groups count it as live.
        const LIVE = 4;
    }
}

record! {
    /// A port of the switch.
    pub struct PortDescription {
        /// Its OpenFlow number.
        number: PortNo,
        /// Its Ethernet address.
        address: MacAddr,
        /// Its [`name`](Self::name) as sent, padded with zeros.
        raw_name: [u8; NAME_SIZE],
        /// What is turned off.
        config: PortConfig,
        /// The state of its link.
        state: PortState,
        /// The `OFPPF_*` bits in use.
        current: u32,
        /// The `OFPPF_*` bits that it advertises.
        advertised: u32,
        /// The `OFPPF_*` bits that it supports.
        supported: u32,
        /// The `OFPPF_*` bits that its peer advertises.
        peer: u32,
        /// Its speed, in kbit/s.
        speed: u32,
        /// Its highest speed, in kbit/s.
        max_speed: u32,
    }
}

impl PortDescription {
    /// A port of unknown speed. OpenFlow keeps only the first 15 bytes of `name`.
    pub fn new(number: PortNo, address: MacAddr, name: &str, state: PortState) -> Self {
        let mut raw_name = [0; NAME_SIZE];
        let kept = name.len().min(NAME_SIZE - 1);
        raw_name[..kept].copy_from_slice(&name.as_bytes()[..kept]);
        Self {
            number,
            address,
            raw_name,
            config: PortConfig::empty(),
            state,
            current: 0,
            advertised: 0,
            supported: 0,
            peer: 0,
            speed: 0,
            max_speed: 0,
        }
    }

    /// The first 15 bytes of its name, which need not be unique. OVSDB has the whole name.
    pub fn name(&self) -> Cow<'_, str> {
        let length = memchr::memchr(0, &self.raw_name).unwrap_or(NAME_SIZE);
        String::from_utf8_lossy(&self.raw_name[..length])
    }
}

wire_order! {
    @by_version PortDescription {
        number + 4, address in 6 + 2, raw_name in 16, config, state,
        current, advertised, supported, peer, speed, max_speed,
    }
}

impl PortDescription {
    fn ethernet(&self) -> [u32; 6] {
        [
            self.current,
            self.advertised,
            self.supported,
            self.peer,
            self.speed,
            self.max_speed,
        ]
    }
}

/// OpenFlow 1.0 has no speeds, and other meanings for the upper bits of the state and the features.
impl Entry<'_> for PortDescription {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let is_1_0 = reader.dialect() == Dialect::V1_0;
        let mut record = match reader.dialect() {
            Dialect::V1_0 => reader.sub(48)?,
            Dialect::Stored | Dialect::V1_3 => return Self::decode_1_3(reader),
            _ => reader.record(4)?,
        };
        let number = match is_1_0 {
            true => PortNo::from_u16(record.u16()?),
            false => PortNo::decode(&mut record.sub(8)?)?,
        };
        let address = MacAddr::decode(&mut record.sub(if is_1_0 { 6 } else { 8 })?)?;
        let mut port = Self::new(number, address, "", PortState::empty());
        port.raw_name = record.array()?;
        (port.config, port.state) = (Entry::decode(&mut record)?, Entry::decode(&mut record)?);
        if is_1_0 {
            [port.current, port.advertised, port.supported, port.peer] =
                Entry::decode(&mut record)?;
        } else if let Some(mut value) = record.find_property(ETHERNET)? {
            [
                _,
                port.current,
                port.advertised,
                port.supported,
                port.peer,
                port.speed,
                port.max_speed,
            ] = Entry::decode(&mut value)?;
        }
        Ok(port)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        let put_settings = |out: &mut BytesMut| {
            out.put_slice(&self.raw_name);
            [self.config.bits(), self.state.bits()].encode(out)
        };
        match dialect {
            Dialect::V1_0 => {
                out.put_u16(self.number.to_u16().unwrap_or(u16::MAX));
                self.address.encode(out)?;
                put_settings(out)?;
                self.ethernet()[..4]
                    .iter()
                    .try_for_each(|it| it.encode(out))
            }
            Dialect::Stored | Dialect::V1_3 => self.encode_1_3(dialect, out),
            _ => with_length(out, 4, |out| {
                [self.number.get(), 0].encode(out)?;
                self.address.encode(out)?;
                out.put_u16(0);
                put_settings(out)?;
                put_property(out, ETHERNET, |out| {
                    out.put_u32(0);
                    self.ethernet().encode(out)
                })
            }),
        }
    }
}

wire_enum! {
    /// What happened to a port.
    pub enum PortReason: u8 {
        /// It was added.
        Added = 0,
        /// It was removed.
        Deleted = 1,
        /// Something in its description changed.
        Modified = 2,
    }
}

record! {
    /// News of a port.
    pub struct PortStatus {
        /// What happened.
        reason: PortReason,
        /// The port.
        port: PortDescription,
    }
    /// News to send.
    pub fn new(reason: PortReason, port: PortDescription);
}

wire_order! { PortStatus { reason in 8, port } }

layout! {
    /// A change to a port's configuration.
    pub struct PortMod {
        /// The port.
        port: PortNo = plain("port: ") + 4,
        /// Its Ethernet address, which must be the one that the switch has.
        address: MacAddr = plain(" addr:") + 2,
        /// What to turn off, within the mask.
        config: PortConfig = flags(" config="),
        /// The bits of the configuration to change.
        mask: PortConfig = flags(" mask="),
        /// The `OFPPF_*` bits to advertise, or zero to leave them.
        advertise: u32 = hex(" advertise=") + 4 [with_advertise = 0],
    }
    new(port: PortNo, address: MacAddr, config: PortConfig, mask: PortConfig) by_version
}

impl Entry<'_> for PortMod {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (port, address) = match reader.dialect() {
            Dialect::V1_0 => (PortNo::from_u16(reader.u16()?), MacAddr::decode(reader)?),
            Dialect::Stored | Dialect::V1_3 => return Self::decode_1_3(reader),
            _ => (
                PortNo::decode(&mut reader.sub(8)?)?,
                MacAddr::decode(&mut reader.sub(8)?)?,
            ),
        };
        let change = Self::new(
            port,
            address,
            Entry::decode(reader)?,
            Entry::decode(reader)?,
        );
        let advertise = match reader.dialect() {
            Dialect::V1_0 => Some(reader.sub(8)?),
            _ => reader.find_property(ETHERNET)?,
        };
        Ok(change.with_advertise(advertise.map_or(Ok(0), |mut it| it.u32())?))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect > Dialect::Stored && self.mask.contains(PortConfig::NO_FLOOD) {
            return Err(EncodeError::lacking(dialect, "`no-flood`"));
        }
        match dialect {
            Dialect::V1_0 => {
                out.put_u16(self.port.to_u16().unwrap_or(u16::MAX));
                self.address.encode(out)?;
                [self.config.bits(), self.mask.bits(), self.advertise, 0].encode(out)
            }
            Dialect::Stored | Dialect::V1_3 => self.encode_1_3(dialect, out),
            _ => {
                [self.port.get(), 0].encode(out)?;
                self.address.encode(out)?;
                out.put_u16(0);
                [self.config.bits(), self.mask.bits()].encode(out)?;
                match self.advertise {
                    0 => Ok(()),
                    bits => put_property(out, ETHERNET, |out| bits.encode(out)),
                }
            }
        }
    }
}

convert! { PortConfig, u32, Self::from_bits_retain, |config| config.bits() }
convert! { PortState, u32, Self::from_bits_retain, |state| state.bits() }
