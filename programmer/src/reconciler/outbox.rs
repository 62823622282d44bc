//! Messages on their way to the switch, and their transaction ids.

use bytes::{Bytes, BytesMut};
use ofproto::message::Message;

use super::Fault;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    buffer: BytesMut,
    last_xid: u32,
}

impl Outbox {
    /// Returns the message's transaction id.
    pub(super) fn send<'a>(&mut self, message: impl Into<Message<'a>>) -> Result<u32, Fault> {
        let xid = self.reserve_xids(1);
        self.send_as(xid, &message.into())?;
        Ok(xid)
    }

    pub(super) fn send_as(&mut self, xid: u32, message: &Message<'_>) -> Result<(), Fault> {
        Ok(message.encode(xid, &mut self.buffer)?)
    }

    /// Returns the first of `count` consecutive ids, which may wrap around.
    pub(super) fn reserve_xids(&mut self, count: usize) -> u32 {
        let first = self.last_xid.wrapping_add(1);
        self.last_xid = self.last_xid.wrapping_add(count as u32);
        first
    }

    pub(super) fn len(&self) -> usize {
        self.buffer.len()
    }

    pub(super) fn take(&mut self) -> Bytes {
        self.buffer.split().freeze()
    }
}
