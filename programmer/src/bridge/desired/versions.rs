//! The one stored copy of every desired flow.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::message::FlowMod;
use ofproto::{Flow, Link};
use slab::Slab;

use super::Withheld;
use crate::model::{Contents, Place};
use crate::vswitch::PortMap;

pub(crate) type VersionId = u32;

/// A scope's contents as one transaction set them.
#[derive(Debug)]
pub(crate) struct Version {
    pub(crate) scope: Arc<str>,
    pub(crate) contents: Contents,
    /// Whether these flows have been sent, so that they must be deleted when they leave.
    pub(crate) sent: bool,
    /// Whether it stays desired even if the switch refuses some of it.
    pub(crate) hold_refused: bool,
    /// Whether it is desired outside any scope.
    pub(super) is_item: bool,
}

impl Version {
    pub(super) fn place(&self, line: Option<u32>) -> Place {
        let scope = self.scope.clone();
        Place { scope, line }
    }
}

/// One flow of one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FlowRef {
    pub(crate) version: VersionId,
    pub(crate) index: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Versions {
    all: Slab<Version>,
    /// How many of them are items.
    items: usize,
    /// Flows that name an absent port or are withheld, each with the flow that stands in, if any.
    unlinked: HashMap<FlowRef, Option<Flow>>,
    /// Those among them for which an earlier flow stands in.
    stood_in: BTreeSet<FlowRef>,
    withheld: Withheld,
}

impl Versions {
    pub(crate) fn insert(
        &mut self,
        scope: Arc<str>,
        mut contents: Contents,
        hold_refused: bool,
    ) -> VersionId {
        contents.flows.shrink_to_fit();
        self.all.insert(Version {
            scope,
            contents,
            sent: false,
            hold_refused,
            is_item: false,
        }) as VersionId
    }

    pub(super) fn insert_item(&mut self, place: Arc<str>, contents: Contents) -> VersionId {
        let id = self.insert(place, contents, true);
        self.all[id as usize].is_item = true;
        self.items += 1;
        id
    }

    pub(super) fn items(&self) -> impl Iterator<Item = VersionId> {
        let items = self.all.iter().filter(|(_, it)| it.is_item);
        items.take(self.items).map(|(id, _)| id as VersionId)
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.all.reserve(additional);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.all.shrink_to_fit();
    }

    pub(crate) fn remove(&mut self, id: VersionId) -> Version {
        let version = self.all.remove(id as usize);
        self.items -= usize::from(version.is_item);
        self.withheld.flows.remove(&id);
        for resource in version.contents.resources() {
            self.withheld.resources.remove(&resource.key());
        }
        version
    }

    pub(crate) fn withheld(&self) -> &Withheld {
        &self.withheld
    }

    /// It takes effect on a flow when that is next linked.
    pub(super) fn set_withheld(&mut self, withheld: Withheld) {
        self.withheld = withheld;
    }

    pub(crate) fn get(&self, id: VersionId) -> &Version {
        &self.all[id as usize]
    }

    /// Returns whether it had not been marked before.
    pub(super) fn mark_sent(&mut self, id: VersionId) -> bool {
        !std::mem::replace(&mut self.all[id as usize].sent, true)
    }

    pub(crate) fn flows(&self, id: VersionId) -> &[Flow] {
        &self.get(id).contents.flows
    }

    pub(super) fn replace_flow(&mut self, at: FlowRef, flow: Flow) {
        self.all[at.version as usize].contents.flows[at.index as usize] = flow;
    }

    pub(crate) fn refs(&self, version: VersionId) -> impl Iterator<Item = FlowRef> + Clone + use<> {
        let count = self.get(version).contents.flows.len() as u32;
        (0..count).map(move |index| FlowRef { version, index })
    }

    /// The flow as the caller gave it, with the port numbers that are known.
    pub(crate) fn flow(&self, at: FlowRef) -> &Flow {
        &self.get(at.version).contents.flows[at.index as usize]
    }

    /// What the switch should hold for the flow, or nothing if an absent port blocks it.
    pub(crate) fn linked(&self, at: FlowRef) -> Option<&Flow> {
        match self.unlinked.get(&at) {
            None => Some(self.flow(at)),
            Some(partial) => partial.as_ref(),
        }
    }

    /// Whether every port that the flow names is there.
    pub(crate) fn is_whole(&self, at: FlowRef) -> bool {
        !self.unlinked.contains_key(&at)
    }

    pub(crate) fn place(&self, at: FlowRef) -> Place {
        self.get(at.version).place(self.flow(at).line())
    }

    pub(crate) fn link(&mut self, at: FlowRef, ports: &PortMap) {
        let flow = &mut self.all[at.version as usize].contents.flows[at.index as usize];
        flow.link_tables(|name| ports.tables.resolve(name));
        let partial = match flow.link(|name| ports.resolve(name)) {
            // Without the flow, its packets would fall through to one that may let them pass. A
            // delete has its key and cookie and no instructions, which makes a flow that drops.
            Link::Complete | Link::Partial(_) if self.withheld.flows.contains_key(&at.version) => {
                Some(FlowMod::delete_strict(flow.view()).flow().to_flow())
            }
            Link::Complete => return,
            Link::Partial(rest) => Some(rest),
            _ => None,
        };
        self.unlinked.insert(at, partial);
    }

    pub(super) fn set_stand_in(&mut self, at: FlowRef, stand_in: Flow) {
        self.unlinked.insert(at, Some(stand_in));
        self.stood_in.insert(at);
    }

    pub(super) fn stood_in(&self) -> Vec<FlowRef> {
        self.stood_in.iter().copied().collect()
    }

    pub(crate) fn unlink(&mut self, at: FlowRef) {
        self.stood_in.remove(&at);
        if !self.unlinked.is_empty()
            && self.unlinked.remove(&at).is_some()
            && self.unlinked.is_empty()
        {
            // Every plan walks this map, which costs its capacity.
            self.unlinked.shrink_to_fit();
        }
    }

    /// The flows that an absent port or table keeps off the switch.
    pub(crate) fn blocked(&self) -> impl Iterator<Item = FlowRef> {
        let blocked = self.unlinked.iter().filter(|it| it.1.is_none());
        blocked.map(|(at, _)| *at)
    }

    /// The flows that are installed without some of their outputs.
    pub(crate) fn partial(&self) -> impl Iterator<Item = FlowRef> {
        self.unlinked
            .iter()
            .filter(|(_, partial)| partial.is_some())
            .map(|(at, _)| *at)
    }
}
