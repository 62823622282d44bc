//! What an earlier process installed, and so is ours to delete unless it is desired again.

use std::collections::BTreeMap;

use ofproto::{Cookie, Flow, FlowView, Link};

use crate::model::{
    Bindings, Contents, FlowMap, Resource, ResourceKey, Resources, Tunnel, same_value,
};

#[derive(Debug, Default)]
pub(in crate::bridge) struct Inherited {
    /// The flows that it desired, with their names and the numbers that those had then.
    desired: FlowMap,
    loose: FlowMap,
    /// A resource may be in both, as it was and as it was being changed.
    resources: [Resources; 2],
    /// One tunnel of each owner. The ports are marked with their owner, so that finds them all.
    tunnels: BTreeMap<Cookie, Tunnel>,
}

impl Inherited {
    pub(super) fn add_desired(&mut self, contents: Contents, then: &Bindings) {
        self.add_tunnels(&contents);
        let port = |name: &str| then.port(name);
        let table = |name: &str| then.tables.get(name).copied();
        for mut resource in contents.resources().iter().cloned() {
            if let Resource::Group(group) = &mut resource {
                group.link_tables(table);
                if let Link::Partial(rest) = group.link(port) {
                    *group = rest;
                }
            }
            self.resources[0].insert(resource.key(), resource);
        }
        for mut flow in contents.flows {
            flow.link_tables(table);
            if let Link::Partial(rest) = flow.link(port) {
                flow = rest;
            }
            self.desired.insert(flow, ());
        }
    }

    pub(super) fn add_loose(&mut self, contents: Contents) {
        self.add_tunnels(&contents);
        let resources = contents.resources().iter();
        self.resources[1].extend(resources.map(|it| (it.key(), it.clone())));
        for flow in contents.flows {
            self.loose.insert(flow, ());
        }
    }

    fn add_tunnels(&mut self, contents: &Contents) {
        (self.tunnels).extend(contents.tunnels().iter().map(|it| (it.owner, it.clone())));
    }

    pub(crate) fn tunnels(&self) -> impl Iterator<Item = &Tunnel> {
        self.tunnels.values()
    }

    pub(crate) fn desired_flows(&self) -> impl Iterator<Item = &Flow> {
        self.desired.entries().map(|(flow, ())| flow)
    }

    /// Cookie 0 is everybody's, so such a flow is another program's once that has changed it.
    pub(crate) fn has_flow(&self, found: FlowView<'_>) -> bool {
        let mut ours = (self.desired.get(found).into_iter()).chain(self.loose.get(found));
        ours.any(|(ours, ())| {
            let ours = ours.view();
            ours.cookie() == found.cookie()
                && (found.cookie().get() != 0
                    || same_value(ours, found)
                    || ours.is_conjunction() && found.is_conjunction())
        })
    }

    /// Likewise, as a resource has no cookie.
    pub(crate) fn has_resource(&self, found: &Resource) -> bool {
        let mut ours = (self.resources.iter()).filter_map(|it| it.get(&found.key()));
        ours.any(|ours| ours.same_as_dumped(found))
    }

    pub(crate) fn resource_keys(&self) -> impl Iterator<Item = ResourceKey> {
        self.resources.iter().flat_map(Resources::keys).copied()
    }
}
