//! An index of what is desired beside flows: the bridge, ports, groups, meters, TLV mappings and cookies.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::Cookie;

use super::group_usage::GroupUsage;
use super::holders::{Holder, Holders};
use super::versions::{VersionId, Versions};
use crate::model::{
    BridgeSpec, Contents, Error, Place, PortSpec, Resource, ResourceKey, Subject, Tunnel,
};

#[derive(Debug, Default)]
pub(in crate::bridge) struct Extras {
    resources: Holders<ResourceKey>,
    groups: GroupUsage,
    /// The resources that have changed, or that the last sync did not find in order.
    unsettled: BTreeSet<ResourceKey>,
    tunnels: Holders<Arc<str>>,
    ports: Holders<Arc<str>>,
    bridge: Holders<()>,
    /// The cookies that scopes own, with repeats.
    cookies: Vec<Cookie>,
    /// The owner of every tunnel that has ever been desired, so that its port can be deleted later.
    tunnel_owners: HashSet<Cookie>,
    /// How many scopes are unsure of what belongs in them.
    unsure: usize,
    resources_changed: bool,
    ports_changed: bool,
}

impl Extras {
    pub(crate) fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    pub(crate) fn resource_count(&self) -> usize {
        self.resources.len()
    }

    pub(crate) fn has_tlv_mappings(&self) -> bool {
        (self.resources.keys().next()).is_some_and(|it| it.0 == Subject::TlvMapping)
    }

    pub(crate) fn groups(&self) -> &GroupUsage {
        &self.groups
    }

    pub(crate) fn unsettled(&self) -> &BTreeSet<ResourceKey> {
        &self.unsettled
    }

    pub(crate) fn set_unsettled(&mut self, keys: BTreeSet<ResourceKey>) {
        self.unsettled = keys;
    }

    pub(super) fn unsettle(&mut self, keys: impl Iterator<Item = ResourceKey>) {
        self.unsettled.extend(keys);
    }

    /// Whether any port is desired, be it a tunnel or not.
    pub(crate) fn has_ports(&self) -> bool {
        !self.tunnels.is_empty() || !self.ports.is_empty()
    }

    /// The versions that desire a port or a tunnel.
    pub(super) fn versions_with_port(&self, name: &str) -> impl Iterator<Item = VersionId> {
        let holders = self.tunnels.of(name).chain(self.ports.of(name));
        holders.map(|(id, _)| id)
    }

    pub(super) fn ports<'a>(
        &self,
        versions: &'a Versions,
    ) -> impl Iterator<Item = (&'a PortSpec, Place)> {
        self.ports.firsts().map(|at| port(versions, at))
    }

    pub(super) fn bridge<'a>(&self, versions: &'a Versions) -> Option<(&'a BridgeSpec, Place)> {
        bridge(versions, self.bridge.firsts().next()?)
    }

    pub(super) fn resources<'a>(
        &self,
        versions: &'a Versions,
    ) -> impl Iterator<Item = (&'a Resource, Place)> {
        self.resources.firsts().map(|at| resource(versions, at))
    }

    pub(super) fn resources_at<'a>(
        &'a self,
        key: ResourceKey,
        versions: &'a Versions,
    ) -> impl Iterator<Item = (&'a Resource, Place)> {
        self.resources.of(&key).map(|at| resource(versions, at))
    }

    pub(super) fn tunnels<'a>(
        &self,
        versions: &'a Versions,
    ) -> impl Iterator<Item = (&'a Tunnel, Place)> {
        self.tunnels.firsts().map(|at| tunnel(versions, at))
    }

    pub(super) fn note_resources_changed(&mut self) {
        self.unsettled.extend(self.resources.keys());
        self.resources_changed = true;
    }

    pub(crate) fn take_resources_changed(&mut self) -> bool {
        std::mem::take(&mut self.resources_changed)
    }

    pub(crate) fn take_ports_changed(&mut self) -> bool {
        std::mem::take(&mut self.ports_changed)
    }

    /// Whether a scope owns every flow with this cookie.
    pub(crate) fn owns_cookie(&self, cookie: Cookie) -> bool {
        self.cookies.contains(&cookie)
    }

    /// Whether the ports that were created under this cookie are ours.
    pub(crate) fn owns_tunnels_of(&self, cookie: Cookie) -> bool {
        self.owns_cookie(cookie) || self.tunnel_owners.contains(&cookie)
    }

    pub(crate) fn any_unsure(&self) -> bool {
        self.unsure > 0
    }

    /// An earlier process desired these tunnels, so their ports are ours to delete.
    pub(super) fn inherit_tunnels<'a>(&mut self, tunnels: impl Iterator<Item = &'a Tunnel>) {
        self.tunnel_owners.extend(tunnels.map(|it| it.owner));
    }

    pub(super) fn add(&mut self, id: VersionId, contents: &Contents) {
        let (resources, tunnels) = (contents.resources(), contents.tunnels());
        self.resources.add(id, resources.iter().map(Resource::key));
        self.unsettle(resources.iter().map(Resource::key));
        resources.iter().for_each(|it| self.groups.add(it));
        self.tunnels
            .add(id, tunnels.iter().map(|it| it.name.clone()));
        self.tunnel_owners.extend(tunnels.iter().map(|it| it.owner));
        self.ports.add(id, port_names(contents));
        self.bridge.add(id, contents.bridge().into_iter().map(drop));
        self.ports_changed |= !contents.ports().is_empty();
        self.unsure += usize::from(contents.is_unsure());
        self.cookies.extend(contents.owned_cookie());
        self.resources_changed |= !resources.is_empty();
        self.ports_changed |= !tunnels.is_empty() || contents.owned_cookie().is_some();
    }

    pub(super) fn remove(&mut self, id: VersionId, contents: &Contents) {
        let (resources, tunnels) = (contents.resources(), contents.tunnels());
        self.resources
            .remove(id, resources.iter().map(Resource::key));
        self.unsettle(resources.iter().map(Resource::key));
        resources.iter().for_each(|it| self.groups.remove(it));
        self.tunnels
            .remove(id, tunnels.iter().map(|it| it.name.clone()));
        self.ports.remove(id, port_names(contents));
        self.bridge
            .remove(id, contents.bridge().into_iter().map(drop));
        self.ports_changed |= !contents.ports().is_empty();
        self.unsure -= usize::from(contents.is_unsure());
        let is_owned = |&cookie: &Cookie| Some(cookie) == contents.owned_cookie();
        if let Some(at) = self.cookies.iter().position(is_owned) {
            self.cookies.swap_remove(at);
        }
        self.resources_changed |= !resources.is_empty();
        self.ports_changed |= !tunnels.is_empty();
    }

    /// Something of a new version that differs from another with its number or name.
    /// The older holders agree with each other, so it is enough to compare with the nearest two.
    pub(super) fn collision(&self, id: VersionId, versions: &Versions) -> Option<Error> {
        let contents = &versions.get(id).contents;
        for (index, key) in contents.resources().iter().map(Resource::key).enumerate() {
            for other in self.resources.beside(&key, (id, index)) {
                let pair = [(id, index), other].map(|at| resource(versions, at));
                if let Some(error) = differ(key.0, pair) {
                    return Some(error);
                }
            }
        }
        for (index, it) in contents.tunnels().iter().enumerate() {
            let own = (id, index);
            let mut others = self.tunnels.beside(&it.name, own);
            let pair = |other| [own, other].map(|at| tunnel(versions, at));
            let error = others.find_map(|other| differ(Subject::Port, pair(other)));
            if let Some(error) = error.or_else(|| self.port_and_tunnel(&it.name, versions)) {
                return Some(error);
            }
        }
        for (index, it) in contents.ports().iter().enumerate() {
            let own = (id, index);
            let mut others = self.ports.beside(it.name(), own);
            let pair = |other| [own, other].map(|at| port(versions, at));
            let error = others.find_map(|other| differ(Subject::Port, pair(other)));
            if let Some(error) = error.or_else(|| self.port_and_tunnel(it.name(), versions)) {
                return Some(error);
            }
        }
        let own = bridge(versions, (id, 0))?;
        let mut others = self.bridge.beside(&(), (id, 0));
        others.find_map(|other| differ(Subject::Bridge, [own.clone(), bridge(versions, other)?]))
    }

    fn port_and_tunnel(&self, name: &str, versions: &Versions) -> Option<Error> {
        Some(Error::Collision {
            subject: Subject::Port,
            first: tunnel(versions, self.tunnels.of(name).next()?).1,
            second: port(versions, self.ports.of(name).next()?).1,
        })
    }
}

fn port_names(contents: &Contents) -> impl Iterator<Item = Arc<str>> {
    contents.ports().iter().map(|it| it.name().clone())
}

fn differ<T: PartialEq>(subject: Subject, mut pair: [(&T, Place); 2]) -> Option<Error> {
    pair.sort_by(|a, b| a.1.cmp(&b.1));
    let [(one, first), (other, second)] = pair;
    (one != other).then_some(Error::Collision {
        subject,
        first,
        second,
    })
}

fn resource(versions: &Versions, (id, index): Holder) -> (&Resource, Place) {
    let version = versions.get(id);
    let resource = &version.contents.resources()[index];
    (resource, version.place(resource.line()))
}

fn tunnel(versions: &Versions, (id, index): Holder) -> (&Tunnel, Place) {
    let version = versions.get(id);
    (&version.contents.tunnels()[index], version.place(None))
}

fn port(versions: &Versions, (id, index): Holder) -> (&PortSpec, Place) {
    let version = versions.get(id);
    (&version.contents.ports()[index], version.place(None))
}

fn bridge(versions: &Versions, (id, _): Holder) -> Option<(&BridgeSpec, Place)> {
    let version = versions.get(id);
    Some((version.contents.bridge()?, version.place(None)))
}
