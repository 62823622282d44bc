//! The actions and instructions of a flow that is being built.

use super::FlowBuilder;
use crate::Port;
use crate::action::{
    Action, Instruction, Load, Move, Output, PopVlan, PushVlan, Resubmit, SetField, ToGroup,
};
use crate::field::{FieldValue, Subfield, TypedField};

/// Actions run in the order given. As in text, a meter goes before them, and the other
/// instructions go after them in the order of [`Instruction`].
impl FlowBuilder {
    /// Adds any action.
    ///
    /// ```
    /// use ofproto::action::Conntrack;
    /// use ofproto::{Flow, field::ETH_TYPE};
    ///
    /// let track = Flow::table(0).action(Conntrack::new().with_table(1));
    /// assert!(track.clone().build().is_err());
    ///
    /// let flow = track.matching(ETH_TYPE, 0x0800).build()?;
    /// assert_eq!(flow.to_string(), "ip actions=ct(table=1)");
    /// # Ok::<(), ofproto::BuildError>(())
    /// ```
    pub fn action<'a>(mut self, action: impl Into<Action<'a>>) -> Self {
        self.0.instructions.apply(&action.into());
        self
    }

    /// Adds each of these actions.
    pub fn actions<'a>(self, actions: impl IntoIterator<Item: Into<Action<'a>>>) -> Self {
        actions.into_iter().fold(self, Self::action)
    }

    /// Writes a field. For VLAN 5, set `VLAN_VID` to 0x1005.
    pub fn set<T: FieldValue>(self, field: TypedField<T>, value: T) -> Self {
        self.action(SetField::new(field, value))
    }

    /// Writes some bits of a field.
    pub fn load(self, target: impl Into<Subfield>, value: u64) -> Self {
        self.action(Load::new(target, value))
    }

    /// Copies bits from one field to another, as `move` does.
    pub fn copy(self, source: impl Into<Subfield>, target: impl Into<Subfield>) -> Self {
        self.action(Move::new(source, target))
    }

    /// Sends the packet to a port.
    pub fn output(self, port: impl Into<Port>) -> Self {
        self.action(Output::new(port))
    }

    /// Sends the packet to a group.
    pub fn group(self, id: u32) -> Self {
        self.action(ToGroup::new(id))
    }

    /// Adds an 802.1Q tag.
    pub fn push_vlan(self) -> Self {
        self.action(PushVlan::new(PushVlan::CUSTOMER))
    }

    /// Removes the outer VLAN tag.
    pub fn pop_vlan(self) -> Self {
        self.action(PopVlan)
    }

    /// Runs the packet through any table, then goes on with the next action.
    pub fn resubmit(self, table: u8) -> Self {
        self.action(Resubmit::for_table(table))
    }

    /// Passes the packet through a meter.
    pub fn meter(self, id: u32) -> Self {
        self.instruction(Instruction::Meter(id))
    }

    /// Empties the action set.
    pub fn clear_actions(self) -> Self {
        self.instruction(Instruction::ClearActions)
    }

    /// Adds to the action set, which runs when the packet leaves the last table.
    pub fn write_actions(mut self, actions: &[Action<'_>]) -> Self {
        self.0.instructions.write_actions(actions);
        self
    }

    /// Writes the bits of `metadata` that are set in `mask`.
    pub fn write_metadata(self, value: u64, mask: u64) -> Self {
        self.instruction(Instruction::WriteMetadata { value, mask })
    }

    /// Goes on to a later table.
    pub fn goto_table(self, table: u8) -> Self {
        self.instruction(Instruction::GotoTable(table))
    }

    fn instruction(mut self, instruction: Instruction<'_>) -> Self {
        self.0.instructions.instruction(instruction);
        self
    }
}
