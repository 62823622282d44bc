//! Building one bucket of a group from typed parts.

use super::builder::check_id;
use super::draft::{BucketSettings, BucketWriter};
use crate::action::{Action, BucketActions, Ct, Load, Output, Resubmit, SetField, ToGroup};
use crate::field::{FieldValue, Subfield, TypedField};
use crate::message::GroupType;
use crate::{ActionsView, BuildError, Port};

/// One bucket for a [`GroupBuilder`](crate::GroupBuilder). Its actions run in the order given; with
/// none, it drops the packet.
///
/// ```
/// use ofproto::{BucketBuilder, Group, Port};
///
/// let via = |name| BucketBuilder::new().watch_port(Port::named(name)).output(Port::named(name));
/// let group = Group::fast_failover(1).buckets(["eth0", "eth1"].map(via)).build()?;
/// assert_eq!(group.port_names().count(), 4);
/// # Ok::<(), ofproto::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BucketBuilder {
    settings: BucketSettings,
    actions: BucketActions,
}

impl BucketBuilder {
    /// A bucket that has no actions and watches nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets its share of a select group's traffic, which is otherwise 1.
    pub fn weight(mut self, weight: u16) -> Self {
        self.settings.weight = Some(weight);
        self
    }

    /// Makes it live while this port is.
    pub fn watch_port(mut self, port: impl Into<Port>) -> Self {
        self.settings.watch_port = port.into();
        self
    }

    /// Makes it live while this group is.
    pub fn watch_group(mut self, id: u32) -> Self {
        self.settings.watch_group = Some(id);
        self
    }

    /// Sets its `bucket_id`, which needs OpenFlow 1.5. It otherwise gets the lowest that is free.
    pub fn id(mut self, id: u32) -> Self {
        self.settings.id = Some(id);
        self
    }

    /// Adds any action.
    pub fn action<'a>(mut self, action: impl Into<Action<'a>>) -> Self {
        self.actions.push(&action.into());
        self
    }

    /// Adds each of these actions.
    pub fn actions<'a>(self, actions: impl IntoIterator<Item: Into<Action<'a>>>) -> Self {
        actions.into_iter().fold(self, Self::action)
    }

    /// Writes a field.
    pub fn set<T: FieldValue>(self, field: TypedField<T>, value: T) -> Self {
        self.action(SetField::new(field, value))
    }

    /// Writes some bits of a field.
    pub fn load(self, target: impl Into<Subfield>, value: u64) -> Self {
        self.action(Load::new(target, value))
    }

    /// Sends the packet to a port.
    pub fn output(self, port: impl Into<Port>) -> Self {
        self.action(Output::new(port))
    }

    /// Sends the packet to another group.
    pub fn group(self, id: u32) -> Self {
        self.action(ToGroup::new(id))
    }

    /// Runs the packet through a table.
    pub fn resubmit(self, table: u8) -> Self {
        self.action(Resubmit::for_table(table))
    }

    /// Sends the packet through the connection tracker.
    pub fn ct(self, ct: Ct) -> Self {
        self.action(&ct)
    }

    /// Checks it, and adds it to a group of this type.
    pub(super) fn write(
        self,
        kind: GroupType,
        writer: &mut BucketWriter<'_>,
    ) -> Result<(), BuildError> {
        if let Some(id) = self.settings.id {
            check_id("bucket", id)?;
            if writer.has_id(id) {
                let message = format!("two buckets have the id {id}");
                return Err(BuildError::new(message, "choose another id for one"));
            }
        }
        if let Some(id) = self.settings.watch_group {
            check_id("group", id)?;
        }
        self.settings.check(kind)?;
        self.settings.check_complete(kind)?;
        let (actions, named) = self.actions.finish()?;
        writer.push(self.settings, ActionsView::trusted(&actions), named)
    }
}
