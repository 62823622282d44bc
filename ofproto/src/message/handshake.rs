//! Hello, features and connection settings.

use bytes::{BufMut, BytesMut};

use super::layout::layout;
use super::macros::record;
use super::{Entry, VERSION};
use crate::Version;
use crate::wire::{DecodeError, EncodeError, Reader, padding};

const VERSION_BITMAP: u16 = 1;

record! {
    /// The versions that one side speaks. The default offers OpenFlow 1.3 alone.
    pub struct Hello<'a> {
        /// The highest wire version that the sender speaks.
        version: u8,
        /// The hello elements, as bytes.
        elements: &'a [u8],
    }
}

impl Default for Hello<'_> {
    fn default() -> Self {
        Self {
            version: VERSION,
            elements: &[0, VERSION_BITMAP as u8, 0, 8, 0, 0, 0, 1 << VERSION],
        }
    }
}

/// The version bitmap of each set of wire versions below 7, so that a hello can borrow it.
static BITMAPS: [[u8; 8]; 128] = {
    let mut table = [[0, VERSION_BITMAP as u8, 0, 8, 0, 0, 0, 0]; 128];
    let mut bits = 0;
    while bits < table.len() {
        table[bits][7] = bits as u8;
        bits += 1;
    }
    table
};

impl<'a> Hello<'a> {
    /// A hello that offers these versions and no others.
    pub fn offering(versions: impl IntoIterator<Item = Version>) -> Self {
        let bits = (versions.into_iter()).fold(0_usize, |bits, it| bits | 1 << it.wire());
        Self {
            version: bits.checked_ilog2().unwrap_or(0) as u8,
            elements: &BITMAPS[bits],
        }
    }

    /// The wire versions on offer, lowest first: those in the version bitmap or, with no bitmap,
    /// all up to the header's.
    pub fn versions(&self) -> impl Iterator<Item = u8> + use<'a> {
        let (highest, bitmap) = (self.version, self.bitmap());
        (1..=u8::MAX).filter(move |&version| match bitmap {
            None => version <= highest,
            Some(bitmap) => (bitmap.as_chunks().0)
                .get(usize::from(version / 32))
                .is_some_and(|&word| u32::from_be_bytes(word) >> (version % 32) & 1 == 1),
        })
    }

    /// Whether the sender offers OpenFlow 1.3.
    pub fn supports_1_3(&self) -> bool {
        self.versions().any(|version| version == VERSION)
    }

    /// Older versions allow any bytes in a hello, so a body that does not parse has no bitmap.
    fn bitmap(&self) -> Option<&'a [u8]> {
        let mut elements = Reader::new(self.elements);
        loop {
            let mut element = elements.record(2).ok()?;
            let length = element.len();
            if element.u16().ok()? == VERSION_BITMAP {
                return element.rest().get(2..);
            }
            elements.skip(padding(length)).ok()?;
        }
    }

    pub(super) fn decode(version: u8, reader: &mut Reader<'a>) -> Self {
        let elements = reader.rest();
        Self { version, elements }
    }

    pub(super) fn encode(&self, out: &mut BytesMut) {
        out.put_slice(self.elements);
    }
}

record! {
    /// A switch's identity and capacity.
    pub struct Features {
        /// The id of the switch, which for Open vSwitch is one bridge.
        datapath_id: u64,
        /// How many packets it can buffer for a controller.
        buffers: u32 = 0,
        /// How many flow tables it has.
        tables: u8,
        /// Zero on a main connection.
        auxiliary_id: u8 = 0,
        /// The `OFPC_*` bits.
        capabilities: u32,
    }
    /// The features on the main connection of a switch that buffers no packets.
    pub fn new(datapath_id: u64, tables: u8, capabilities: u32);
}

impl Entry<'_> for Features {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (datapath_id, buffers) = (reader.u64()?, reader.u32()?);
        let [tables, auxiliary_id, _, _] = reader.array()?;
        let capabilities = reader.u32()?;
        reader.skip(4)?;
        Ok(Self {
            datapath_id,
            buffers,
            tables,
            auxiliary_id,
            capabilities,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u64(self.datapath_id);
        out.put_u32(self.buffers);
        out.put_slice(&[self.tables, self.auxiliary_id, 0, 0]);
        out.put_u32(self.capabilities);
        out.put_u32(0);
        Ok(())
    }
}

layout! {
    /// The settings of a connection.
    pub struct SwitchConfig {
        /// The `OFPC_FRAG_*` value: how the whole switch treats IP fragments.
        flags: u16 = fragments("frags="),
        /// How much of a packet goes in a packet-in. While this is zero, Open vSwitch sends no
        /// port status, flow removal or packet-in on a management socket.
        miss_send_len: u16 = plain(" miss_send_len="),
    }
    ///
    /// `flags` acts on the whole switch, so to leave its fragment handling alone, pass the value
    /// from a [`GetConfigReply`](super::Message::GetConfigReply).
    new(flags: u16, miss_send_len: u16)
}
