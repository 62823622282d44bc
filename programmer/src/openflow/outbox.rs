//! Messages on their way to the switch, and their transaction ids.

use bytes::{Bytes, BytesMut};
use ofproto::Version;
use ofproto::message::Message;

use super::Fault;

/// How much of a bundle is encoded ahead of the socket.
const CHUNK_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub(crate) struct Outbox {
    buffer: BytesMut,
    last_xid: u32,
    version: Version,
}

impl Default for Outbox {
    fn default() -> Self {
        Self {
            buffer: BytesMut::new(),
            last_xid: 0,
            version: Version::V1_3,
        }
    }
}

impl Outbox {
    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(super) fn set_version(&mut self, version: Version) {
        self.version = version;
    }

    /// Returns the message's transaction id.
    pub(crate) fn send<'a>(&mut self, message: impl Into<Message<'a>>) -> Result<u32, Fault> {
        let xid = self.reserve_xids(1);
        self.send_as(xid, &message.into())?;
        Ok(xid)
    }

    pub(crate) fn send_as(&mut self, xid: u32, message: &Message<'_>) -> Result<(), Fault> {
        Ok(message.encode_as(self.version, xid, &mut self.buffer)?)
    }

    /// Returns the first of `count` consecutive ids, which may wrap around.
    pub(crate) fn reserve_xids(&mut self, count: usize) -> u32 {
        let first = self.last_xid.wrapping_add(1);
        self.last_xid = self.last_xid.wrapping_add(count as u32);
        first
    }

    pub(crate) fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether the socket should take this much before more of a bundle is encoded.
    pub(crate) fn is_full(&self) -> bool {
        self.len() >= CHUNK_BYTES
    }

    pub(crate) fn take(&mut self) -> Bytes {
        self.buffer.split().freeze()
    }
}
