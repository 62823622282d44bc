//! One step of a plan, and its message.

use std::slice;
use std::time::Instant;

use hashbrown::HashSet;
use ofproto::message::{FlowMod, GroupMod, Message, MeterMod, TlvTableMod};
use ofproto::{Flow, FlowView};

use crate::bridge::actual::Actual;
use crate::bridge::desired::{KeyId, Keys};
use crate::model::{Place, Resource, ResourceKey};

/// Given a whole cookie, the switch walks every flow that has it for each delete, and takes minutes
/// over 100,000. With one bit left out it looks the match up. The cookie is only a protection against
/// a flow that another owner writes at the last moment.
pub(in crate::bridge) const STRICT_COOKIE_MASK: u64 = !(1 << 45);

#[derive(Debug)]
pub(in crate::bridge) enum Op {
    /// Adds a desired flow, over whatever has its key.
    Write(KeyId),
    /// Deletes the flow with this key and cookie.
    Delete(Box<Flow>),
    /// Deletes every flow with this table and cookie whose match is at least as narrow. This
    /// reaches flows whose true match OpenFlow 1.3 cannot show.
    Sweep(Box<Flow>),
    /// Adds another owner's flow, which arrived just before a commit of ours replaced it.
    PutBack(Box<Flow>),
    Edit(Box<Edit>),
}

impl Op {
    pub(crate) fn as_edit(&self) -> Option<&Edit> {
        match self {
            Self::Edit(edit) => Some(edit),
            _ => None,
        }
    }

    /// The flow that it adds, if it adds one.
    pub(crate) fn written<'a>(&'a self, keys: &'a Keys) -> Option<FlowView<'a>> {
        match self {
            Self::Write(id) => keys.wanted(*id),
            Self::PutBack(flow) => Some(flow.view()),
            _ => None,
        }
    }

    /// The desired flow that it adds, if it adds one.
    pub(crate) fn desired<'a>(&self, keys: &'a Keys) -> Option<&'a Flow> {
        match self {
            Self::Write(id) => keys.wanted_flow(*id),
            _ => None,
        }
    }

    pub(crate) fn message<'a>(&'a self, keys: &'a Keys) -> Option<Message<'a>> {
        Some(Message::FlowMod(match self {
            Self::Write(id) => FlowMod::add(keys.wanted(*id)?),
            Self::PutBack(flow) => FlowMod::add(flow.view()),
            Self::Delete(flow) => {
                FlowMod::delete_strict(flow.view()).with_cookie_mask(STRICT_COOKIE_MASK)
            }
            Self::Sweep(flow) => FlowMod::delete(flow.view()),
            Self::Edit(edit) => return edit.message(),
        }))
    }

    /// Records that the switch has carried it out.
    pub(crate) fn record(&self, keys: &Keys, actual: &mut Actual, now: Instant) {
        let flows = actual.flows_mut();
        match self {
            Self::Write(id) => {
                flows.mark_in_place(keys, *id);
                if let Some(flow) = keys.wanted(*id) {
                    actual.lifetimes_mut().written(flow, now);
                }
            }
            Self::Delete(flow) => {
                // The delete misses a flow that another owner has put there since.
                let found = flows.get(keys, flow.view());
                if found.is_some_and(|found| found.cookie() == flow.view().cookie()) {
                    flows.saw_removed(keys, flow.view());
                }
            }
            Self::Sweep(flow) => {
                let unmatched = flows.unmatched_mut();
                unmatched.remove(flow.view());
                unmatched.remove_lookalikes(|other| sweeps(flow.view(), other));
            }
            Self::PutBack(flow) => _ = flows.saw_written(keys, flow.view()),
            Self::Edit(edit) => actual.replace_resource(edit.before.as_ref(), edit.after.as_ref()),
        }
    }
}

/// Adds, changes or deletes a group, a meter or a TLV mapping.
#[derive(Clone, Debug)]
pub(in crate::bridge) struct Edit {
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
        let before = self.before.as_ref()?;
        (self.after.is_none() && keys.contains(&before.key())).then_some(before)
    }

    pub(crate) fn resource(&self) -> Option<&Resource> {
        self.after.as_ref().or(self.before.as_ref())
    }

    pub(crate) fn message(&self) -> Option<Message<'_>> {
        Some(match (&self.before, &self.after) {
            (Some(_), Some(Resource::Group(it))) => Message::GroupMod(GroupMod::add_or_modify(it)),
            (Some(_), Some(Resource::Meter(it))) => Message::MeterMod(MeterMod::modify(it)),
            (_, Some(new)) => new.add_message(),
            (Some(Resource::Group(it)), None) => Message::GroupMod(GroupMod::delete(it.id())),
            (Some(Resource::Meter(it)), None) => Message::MeterMod(MeterMod::delete(it.id())),
            (Some(Resource::TlvMapping(it)), None) => {
                Message::TlvTableMod(TlvTableMod::delete(slice::from_ref(it)))
            }
            (None, None) => return None,
        })
    }
}

/// Whether sweeping `stray` might take `flow` too.
pub(super) fn sweeps(stray: FlowView<'_>, flow: FlowView<'_>) -> bool {
    stray.table() == flow.table() && stray.cookie() == flow.cookie()
}
