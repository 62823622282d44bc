//! The switch's flow monitor: which changes it reports, and which it holds back or loses.

use std::collections::BTreeMap;

use ofproto::FlowView;
use ofproto::message::{FlowUpdate, RemovalReason};

use super::edit::Change;
use super::rules::{Bridge, Key};

/// What was last done to a flow during a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Write {
    Added,
    Modified,
}

#[derive(Debug, Default)]
pub(super) struct FlowMonitor {
    /// While it is paused, the flows that were written since.
    held_back: Option<BTreeMap<Key, Write>>,
    /// Whether a backlog caused the pause, so that it ends when the client has caught up.
    has_backlog: bool,
    /// Whether added and modified flows are reported with their instructions.
    pub(super) has_instructions: bool,
}

impl FlowMonitor {
    pub(super) fn is_paused(&self) -> bool {
        self.held_back.is_some()
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.has_backlog
    }

    pub(super) fn holds_back(&self, key: &Key) -> bool {
        (self.held_back.as_ref()).is_some_and(|flows| flows.contains_key(key))
    }

    pub(super) fn pause(&mut self, has_backlog: bool) {
        self.held_back = Some(BTreeMap::new());
        self.has_backlog = has_backlog;
    }

    /// Returns the flows that were held back, as they are now.
    pub(super) fn resume<'a>(&mut self, bridge: &'a Bridge) -> Vec<FlowUpdate<'a>> {
        let held_back = self.held_back.take().unwrap_or_default();
        self.has_backlog = false;
        let update = |(key, write): (Key, Write)| {
            let flow = shown(bridge[&key].flow()?, self.has_instructions);
            Some(match write {
                Write::Added => FlowUpdate::Added(flow),
                Write::Modified => FlowUpdate::Modified(flow),
            })
        };
        held_back.into_iter().filter_map(update).collect()
    }

    /// The updates for one batch of changes. `own_xid` is set if the monitor's client made them.
    pub(super) fn updates<'a>(
        &mut self,
        changes: &'a [Change],
        own_xid: Option<u32>,
    ) -> Vec<FlowUpdate<'a>> {
        let mut updates = Vec::new();
        let mut abbreviation = own_xid.map(FlowUpdate::Abbreviated);
        for change in changes {
            let item = change.after.as_ref().or(change.before.as_ref());
            let Some(flow) = item.and_then(|item| item.flow()) else {
                continue;
            };
            let write = if change.modified {
                Write::Modified
            } else {
                Write::Added
            };
            let deleted = FlowUpdate::Deleted(shown(flow, false), change.reason);
            let flow = shown(flow, self.has_instructions);
            updates.extend(match (&mut self.held_back, &change.after) {
                (Some(held_back), Some(_)) => {
                    held_back.insert(change.key.clone(), write);
                    None
                }
                // An add makes a new flow even of one that was there, so its deletion goes untold.
                (Some(held_back), None) => {
                    (held_back.remove(&change.key) != Some(Write::Added)).then_some(deleted)
                }
                _ if own_xid.is_some() && change.reason == RemovalReason::Delete => {
                    abbreviation.take()
                }
                (None, Some(_)) if change.modified => Some(FlowUpdate::Modified(flow)),
                (None, Some(_)) => Some(FlowUpdate::Added(flow)),
                (None, None) => Some(deleted),
            });
        }
        updates
    }
}

fn shown(flow: FlowView<'_>, with_instructions: bool) -> FlowView<'_> {
    match with_instructions {
        true => flow,
        false => flow.with_instructions(Default::default()),
    }
}
