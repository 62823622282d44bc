//! What has left the desired state but may still be on the switch, and so is ours to delete.

use std::collections::BTreeSet;

use ofproto::{Flow, FlowView};

use super::KeyObserver;
use crate::model::{FlowMap, ResourceKey};

#[derive(Debug, Default)]
pub(in crate::bridge) struct Retired {
    flows: FlowMap,
    resources: BTreeSet<ResourceKey>,
}

impl Retired {
    /// Has the flow deleted, if the switch holds it under its cookie and it is not desired.
    pub(crate) fn add_flow(&mut self, flow: Flow, observer: &mut impl KeyObserver) {
        observer.reconsider(flow.view());
        self.flows.insert(flow, ());
    }

    pub(crate) fn remove_flow(&mut self, key: FlowView<'_>) {
        self.flows.remove(key);
    }

    pub(crate) fn has_flow(&self, flow: FlowView<'_>) -> bool {
        let ours = self.flows.get(flow);
        ours.is_some_and(|(ours, ())| ours.view().cookie() == flow.cookie())
    }

    /// Has each resource deleted, if the switch holds it and it is not desired.
    pub(crate) fn add_resources(&mut self, keys: impl Iterator<Item = ResourceKey>) {
        self.resources.extend(keys);
    }

    pub(crate) fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    pub(crate) fn resource_keys(&self) -> impl Iterator<Item = ResourceKey> {
        self.resources.iter().copied()
    }

    pub(crate) fn has_resource(&self, key: ResourceKey) -> bool {
        self.resources.contains(&key)
    }

    /// All of it is off the switch, but for the resources in `kept`.
    pub(crate) fn clear(&mut self, kept: &[ResourceKey]) {
        self.flows = FlowMap::default();
        self.resources.retain(|resource| kept.contains(resource));
    }
}
