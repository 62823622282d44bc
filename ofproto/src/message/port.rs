//! Ports, as the switch describes them.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};

use super::Entry;
use super::layout::layout;
use super::macros::{convert, record, wire_enum};
use crate::wire::{DecodeError, EncodeError, Reader};
use crate::{MacAddr, PortNo};

const NAME_SIZE: usize = 16;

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
    /// A port of unknown speed. OpenFlow 1.3 keeps only the first 15 bytes of `name`.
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

impl Entry<'_> for PortDescription {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let number = PortNo::new(reader.u32()?);
        reader.skip(4)?;
        let address = reader.array::<6>()?.into();
        reader.skip(2)?;
        Ok(Self {
            number,
            address,
            raw_name: reader.array()?,
            config: PortConfig::from_bits_retain(reader.u32()?),
            state: PortState::from_bits_retain(reader.u32()?),
            current: reader.u32()?,
            advertised: reader.u32()?,
            supported: reader.u32()?,
            peer: reader.u32()?,
            speed: reader.u32()?,
            max_speed: reader.u32()?,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u32(self.number.get());
        out.put_u32(0);
        out.put_slice(&self.address.octets());
        out.put_u16(0);
        out.put_slice(&self.raw_name);
        out.put_u32(self.config.bits());
        out.put_u32(self.state.bits());
        for features in [self.current, self.advertised, self.supported, self.peer] {
            out.put_u32(features);
        }
        out.put_u32(self.speed);
        out.put_u32(self.max_speed);
        Ok(())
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
}

impl PortStatus {
    /// News to send.
    pub fn new(reason: PortReason, port: PortDescription) -> Self {
        Self { reason, port }
    }
}

impl Entry<'_> for PortStatus {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let [reason, ..] = reader.array::<8>()?;
        Ok(Self::new(reason.into(), PortDescription::decode(reader)?))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u8(self.reason.into());
        out.put_bytes(0, 7);
        self.port.encode(out)
    }
}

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
    new(port: PortNo, address: MacAddr, config: PortConfig, mask: PortConfig)
}

convert!(
    PortConfig,
    u32,
    Self::from_bits_retain,
    |config: PortConfig| config.bits()
);
