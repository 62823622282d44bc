//! The one stored copy of every desired flow.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::{Flow, FlowView, Link};
use slab::Slab;

use super::Contents;
use crate::place::Place;
use crate::ports::PortMap;

pub(crate) type VersionId = u32;

/// A scope's contents as one transaction set them.
#[derive(Debug)]
pub(crate) struct Version {
    pub(crate) scope: Arc<str>,
    pub(crate) contents: Contents,
    /// Whether the switch may hold these flows as ours.
    pub(crate) live: bool,
    /// Whether it stays desired even if the switch refuses some of it.
    pub(crate) hold_refused: bool,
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
    /// Flows that name an absent port, each with what can be installed in its stead.
    unlinked: HashMap<FlowRef, Option<Flow>>,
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
            live: false,
            hold_refused,
        }) as VersionId
    }

    pub(crate) fn remove(&mut self, id: VersionId) -> Version {
        self.all.remove(id as usize)
    }

    pub(crate) fn get(&self, id: VersionId) -> &Version {
        &self.all[id as usize]
    }

    pub(crate) fn get_mut(&mut self, id: VersionId) -> &mut Version {
        &mut self.all[id as usize]
    }

    pub(crate) fn refs(&self, version: VersionId) -> impl Iterator<Item = FlowRef> + use<> {
        let count = self.get(version).contents.flows.len() as u32;
        (0..count).map(move |index| FlowRef { version, index })
    }

    /// The flow as the caller gave it, with the port numbers that are known.
    pub(crate) fn flow(&self, at: FlowRef) -> &Flow {
        &self.get(at.version).contents.flows[at.index as usize]
    }

    /// What the switch should hold for the flow, or nothing if an absent port blocks it.
    pub(crate) fn linked(&self, at: FlowRef) -> Option<FlowView<'_>> {
        match self.unlinked.get(&at) {
            None => Some(self.flow(at).view()),
            Some(stand_in) => stand_in.as_ref().map(Flow::view),
        }
    }

    /// Whether every port that the flow names is there.
    pub(crate) fn is_whole(&self, at: FlowRef) -> bool {
        !self.unlinked.contains_key(&at)
    }

    pub(crate) fn place(&self, at: FlowRef) -> Place {
        Place {
            scope: self.get(at.version).scope.clone(),
            line: self.flow(at).line(),
        }
    }

    pub(crate) fn link(&mut self, at: FlowRef, ports: &PortMap) {
        let flow = &mut self.all[at.version as usize].contents.flows[at.index as usize];
        let stand_in = match flow.link(|name| ports.resolve(name)) {
            Link::Complete => return,
            Link::Partial(rest) => Some(rest),
            _ => None,
        };
        self.unlinked.insert(at, stand_in);
    }

    pub(crate) fn unlink(&mut self, at: FlowRef) {
        if !self.unlinked.is_empty()
            && self.unlinked.remove(&at).is_some()
            && self.unlinked.is_empty()
        {
            // Every plan walks this map, which costs its capacity.
            self.unlinked.shrink_to_fit();
        }
    }

    /// The flows that are installed without some of their outputs.
    pub(crate) fn partial(&self) -> impl Iterator<Item = FlowRef> {
        self.unlinked
            .iter()
            .filter(|(_, stand_in)| stand_in.is_some())
            .map(|(at, _)| *at)
    }
}
