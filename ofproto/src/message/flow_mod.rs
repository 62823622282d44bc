//! Adding, changing and deleting flows.

use bytes::{BufMut, BytesMut};

use super::flow_stats::{importance_in, put_flow_body, read_flow_body, read_importance};
use super::macros::{record, wire_enum};
use super::{ANY_GROUP, Entry, NO_BUFFER};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader};
use crate::{Cookie, FlowFlags, FlowView, InstructionsView, PortNo};

wire_enum! {
    /// What a [`FlowMod`] does.
    pub enum FlowCommand: u8 {
        /// Adds the flow, replacing one with the same table, priority and match.
        Add = 0,
        /// Sets the instructions of every flow whose match is at least as narrow.
        Modify = 1,
        /// Sets the instructions of the flow with this priority and match.
        ModifyStrict = 2,
        /// Deletes every flow whose match is at least as narrow.
        Delete = 3,
        /// Deletes the flow with this priority and match.
        DeleteStrict = 4,
    }
}

record! {
    /// A change to a flow table.
    pub struct FlowMod<'a> {
        /// What to do.
        command: FlowCommand,
        /// The flow to add, or the pattern of those to change.
        flow: FlowView<'a>,
        /// The bits of the flow's cookie that a flow must share to be modified or deleted.
        cookie_mask: u64 [with_cookie_mask] = 0,
        /// The buffered packet to run through the flow: all ones for none.
        buffer_id: u32 = NO_BUFFER,
        /// Limits a delete to flows that output here, unless it is [`PortNo::ANY`].
        out_port: PortNo [with_out_port] = PortNo::ANY,
        /// Limits a delete to flows that use this group, unless it is [`ANY_GROUP`].
        out_group: u32 [with_out_group] = ANY_GROUP,
    }
    /// Any command, with no filter on cookie, port or group.
    pub fn new(command: FlowCommand, flow: FlowView<'a>);
}

impl<'a> FlowMod<'a> {
    /// Adds `flow`.
    #[inline]
    pub fn add(flow: FlowView<'a>) -> Self {
        Self::new(FlowCommand::Add, flow)
    }

    /// Deletes the flow with the table, priority, match and cookie of `flow`.
    #[inline]
    pub fn delete_strict(flow: FlowView<'a>) -> Self {
        Self::deletion(FlowCommand::DeleteStrict, flow)
    }

    /// Deletes every flow with the table and cookie of `flow`, and its match or a narrower one.
    #[inline]
    pub fn delete(flow: FlowView<'a>) -> Self {
        Self::deletion(FlowCommand::Delete, flow)
    }

    pub(super) fn with_buffer_id(self, buffer_id: u32) -> Self {
        Self { buffer_id, ..self }
    }

    /// The switch checks a delete's instructions, and refuses some that it dumps itself.
    #[inline]
    fn deletion(command: FlowCommand, flow: FlowView<'a>) -> Self {
        let pattern = FlowView {
            idle_timeout: 0,
            hard_timeout: 0,
            flags: FlowFlags::empty(),
            importance: 0,
            instructions: InstructionsView::default(),
            ..flow
        };
        Self::new(command, pattern).with_cookie_mask(u64::MAX)
    }
}

impl<'a> Entry<'a> for FlowMod<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (cookie, cookie_mask) = (Cookie::new(reader.u64()?), reader.u64()?);
        let [table, command] = reader.array()?;
        let (idle_timeout, hard_timeout, priority) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let (buffer_id, out_port, out_group) = (reader.u32()?, reader.u32()?, reader.u32()?);
        let flags = FlowFlags::from_bits_retain(reader.u16()?);
        let importance = read_importance(reader)?;
        Ok(Self {
            command: command.into(),
            flow: FlowView {
                table,
                priority,
                cookie,
                idle_timeout,
                hard_timeout,
                flags,
                importance,
                ..read_flow_body::<true>(reader)?
            },
            cookie_mask,
            buffer_id,
            out_port: PortNo::new(out_port),
            out_group,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    #[inline]
    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if dialect == Dialect::V1_0 {
            return super::nicira::put_flow_mod(self, out);
        }
        let flow = &self.flow;
        // Filled on the stack, so that the buffer's capacity is checked once and not per field.
        let mut fixed = [0; 40];
        let mut fields = &mut fixed[..];
        fields.put_u64(flow.cookie().get());
        fields.put_u64(self.cookie_mask);
        fields.put_slice(&[flow.table(), self.command.into()]);
        fields.put_u16(flow.idle_timeout());
        fields.put_u16(flow.hard_timeout());
        fields.put_u16(flow.priority());
        fields.put_u32(self.buffer_id);
        fields.put_u32(self.out_port.get());
        fields.put_u32(self.out_group);
        fields.put_u16(flow.flags().bits());
        fields.put_u16(importance_in(flow, dialect)?);
        out.put_slice(&fixed);
        put_flow_body(flow, dialect, out)
    }
}
