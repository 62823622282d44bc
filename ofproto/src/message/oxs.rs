//! OpenFlow 1.5's extensible statistics, which hold the counters of a flow or of many.

use bytes::{BufMut, BytesMut};

use super::{Age, Entry};
use crate::wire::{DecodeError, EncodeError, Reader};

const CLASS: u16 = 0x8002;
const DURATION: u8 = 0;
const FLOW_COUNT: u8 = 3;
const PACKET_COUNT: u8 = 4;
const BYTE_COUNT: u8 = 5;

/// Each is all ones if it is unknown, and is then left out.
#[derive(Clone, Copy)]
pub(super) struct Oxs {
    pub(super) age: Age,
    pub(super) flows: u32,
    pub(super) packets: u64,
    pub(super) bytes: u64,
}

impl Oxs {
    pub(super) fn of_flow(age: Age, packets: u64, bytes: u64) -> Self {
        let flows = u32::MAX;
        Self {
            age,
            flows,
            packets,
            bytes,
        }
    }
}

impl Entry<'_> for Oxs {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (_, mut fields) = reader.property()?;
        let mut stats = Self::of_flow(Age::UNKNOWN, u64::MAX, u64::MAX);
        while !fields.is_empty() {
            let [high, low, field, length] = fields.array()?;
            let mut value = fields.sub(length.into())?;
            match (u16::from_be_bytes([high, low]), field >> 1) {
                (CLASS, DURATION) => stats.age = Age::decode(&mut value)?,
                (CLASS, FLOW_COUNT) => stats.flows = value.u32()?,
                (CLASS, PACKET_COUNT) => stats.packets = value.u64()?,
                (CLASS, BYTE_COUNT) => stats.bytes = value.u64()?,
                _ => {}
            }
        }
        Ok(stats)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let age = u64::from(self.age.seconds()) << 32 | u64::from(self.age.nanoseconds());
        let fields: [(u8, &[u8]); 4] = [
            (DURATION, &age.to_be_bytes()),
            (PACKET_COUNT, &self.packets.to_be_bytes()),
            (BYTE_COUNT, &self.bytes.to_be_bytes()),
            (FLOW_COUNT, &self.flows.to_be_bytes()),
        ];
        super::layout::put_property(out, 0, |out| {
            for (field, value) in fields {
                if value.iter().any(|&byte| byte != 0xff) {
                    out.put_u16(CLASS);
                    out.put_slice(&[field << 1, value.len() as u8]);
                    out.put_slice(value);
                }
            }
            Ok(())
        })
    }
}
