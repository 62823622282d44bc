//! One step of a plan.

use hashbrown::HashSet;
use ofproto::{Flow, FlowView};

use crate::desired::{FlowTable, SlotId};
use crate::place::Place;
use crate::resource::{Resource, ResourceKey, Resources};

#[derive(Debug)]
pub(crate) enum Op {
    /// Adds a desired flow, over whatever has its key.
    Write(SlotId),
    /// Deletes the flow with this key and cookie.
    Delete(Box<Flow>),
    /// Deletes every flow with this table and cookie whose match is at least as narrow. This
    /// reaches flows whose true match OpenFlow 1.3 cannot show.
    Sweep(Box<Flow>),
    /// Puts back another owner's flow that arrived just before a commit of ours replaced it.
    Restore(Box<Flow>),
    Edit(Box<Edit>),
}

/// Adds, changes or deletes a group, a meter or a TLV mapping.
#[derive(Debug)]
pub(crate) struct Edit {
    pub(crate) before: Option<Resource>,
    pub(crate) after: Option<Resource>,
    pub(crate) place: Option<Place>,
}

impl Edit {
    pub(crate) fn inverse(&self) -> Self {
        Self {
            before: self.after.clone(),
            after: self.before.clone(),
            place: None,
        }
    }

    /// The resource that it deletes, if that is one of `keys`.
    pub(crate) fn deleted_among(&self, keys: &HashSet<ResourceKey>) -> Option<&Resource> {
        let deleted = self.before.as_ref().filter(|_| self.after.is_none());
        deleted.filter(|resource| keys.contains(&resource.key()))
    }

    pub(crate) fn resource(&self) -> Option<&Resource> {
        self.after.as_ref().or(self.before.as_ref())
    }
}

impl Op {
    pub(crate) fn as_edit(&self) -> Option<&Edit> {
        match self {
            Self::Edit(edit) => Some(edit),
            _ => None,
        }
    }

    /// Records that the switch has carried it out.
    pub(crate) fn record(&self, table: &mut FlowTable, resources: &mut Resources) {
        match self {
            Self::Write(id) => drop(table.mark_written(*id)),
            // The delete misses a flow that another owner has put there since.
            Self::Delete(flow) => {
                if table
                    .on_switch_at(flow.view())
                    .is_some_and(|found| found.cookie() == flow.view().cookie())
                {
                    table.saw_removed(flow.view());
                }
            }
            Self::Sweep(flow) => {
                table.others.remove(flow.view());
                table.others.remove_twins(|twin| sweeps(flow.view(), twin));
            }
            Self::Restore(flow) => _ = table.saw_written(flow.view()),
            Self::Edit(edit) => {
                edit.before.as_ref().map(|old| resources.remove(&old.key()));
                resources.extend(edit.after.clone().map(|new| (new.key(), new)));
            }
        }
    }
}

/// Whether sweeping `stray` might take `flow` too.
pub(super) fn sweeps(stray: FlowView<'_>, flow: FlowView<'_>) -> bool {
    stray.table() == flow.table() && stray.cookie() == flow.cookie()
}
