//! The desired tunnels, groups, meters and TLV mappings.

use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::Cookie;

use super::holders::{Holder, Holders};
use super::{Desired, VersionId};
use crate::error::Error;
use crate::place::Place;
use crate::report::Subject;
use crate::resource::{Resource, ResourceKey};
use crate::tunnel::Tunnel;

#[derive(Debug, Default)]
pub(super) struct ExtrasIndex {
    resources: Holders<ResourceKey>,
    tunnels: Holders<Arc<str>>,
    /// The cookies that scopes own, with repeats.
    cookies: Vec<Cookie>,
    /// The owner of every tunnel that has been desired, so that its port can go when it has left.
    tunnel_owners: HashSet<Cookie>,
    pub(super) resources_changed: bool,
    tunnels_changed: bool,
}

impl Desired {
    pub(crate) fn has_resources(&self) -> bool {
        !self.extras.resources.is_empty()
    }

    pub(crate) fn has_tunnels(&self) -> bool {
        !self.extras.tunnels.is_empty()
    }

    /// Each desired resource once, in the order of their keys.
    pub(crate) fn resources(&self) -> impl Iterator<Item = (&Resource, Place)> {
        self.extras
            .resources
            .firsts()
            .map(|holder| self.resource(holder))
    }

    /// One resource, once for each scope that holds it.
    pub(crate) fn resources_at(
        &self,
        key: ResourceKey,
    ) -> impl Iterator<Item = (&Resource, Place)> {
        self.extras
            .resources
            .of(&key)
            .map(|holder| self.resource(holder))
    }

    pub(crate) fn tunnels(&self) -> impl Iterator<Item = (&Tunnel, Place)> {
        self.extras
            .tunnels
            .firsts()
            .map(|holder| self.tunnel(holder))
    }

    pub(crate) fn take_resources_changed(&mut self) -> bool {
        std::mem::take(&mut self.extras.resources_changed)
    }

    pub(crate) fn take_tunnels_changed(&mut self) -> bool {
        std::mem::take(&mut self.extras.tunnels_changed)
    }

    /// Whether a scope owns every flow with this cookie.
    pub(crate) fn owns_cookie(&self, cookie: Cookie) -> bool {
        self.extras.cookies.contains(&cookie)
    }

    /// Whether the ports that were created under this cookie are ours.
    pub(crate) fn owns_tunnels_of(&self, cookie: Cookie) -> bool {
        self.owns_cookie(cookie) || self.extras.tunnel_owners.contains(&cookie)
    }

    pub(super) fn add_extras(&mut self, id: VersionId) {
        let (contents, index) = (&self.table.versions.get(id).contents, &mut self.extras);
        index.resources_changed |= index
            .resources
            .add(id, contents.resources().iter().map(Resource::key));
        index.tunnels_changed |= index.tunnels.add(
            id,
            contents.tunnels().iter().map(|tunnel| tunnel.name.clone()),
        );
        index
            .tunnel_owners
            .extend(contents.tunnels().iter().map(|tunnel| tunnel.owner));
        if let Some(cookie) = contents.owned_cookie() {
            index.cookies.push(cookie);
            index.tunnels_changed = true;
            self.table.others.reconsider_all();
        }
    }

    pub(super) fn remove_extras(&mut self, id: VersionId) {
        let (contents, index) = (&self.table.versions.get(id).contents, &mut self.extras);
        index.resources_changed |= index
            .resources
            .remove(id, contents.resources().iter().map(Resource::key));
        index.tunnels_changed |= index.tunnels.remove(
            id,
            contents.tunnels().iter().map(|tunnel| tunnel.name.clone()),
        );
        if let Some(at) = index
            .cookies
            .iter()
            .position(|&owned| Some(owned) == contents.owned_cookie())
        {
            index.cookies.swap_remove(at);
        }
    }

    /// Something of a new version that differs from its neighbours among the holders of its name or
    /// number. The old holders agree, so any disagreement shows beside a new one.
    pub(super) fn extras_collision(&self, id: VersionId) -> Option<Error> {
        fn differ<T: PartialEq>(
            subject: Subject,
            one: (&T, Place),
            other: (&T, Place),
        ) -> Option<Error> {
            let (first, second) = (one.1.clone().min(other.1.clone()), one.1.max(other.1));
            (one.0 != other.0).then_some(Error::Collision {
                subject,
                first,
                second,
            })
        }
        let contents = &self.table.versions.get(id).contents;
        let resources = contents
            .resources()
            .iter()
            .enumerate()
            .find_map(|(index, resource)| {
                let mut neighbours = self.extras.resources.beside(&resource.key(), (id, index));
                neighbours.find_map(|other| {
                    differ(
                        resource.key().0,
                        self.resource((id, index)),
                        self.resource(other),
                    )
                })
            });
        resources.or_else(|| {
            contents
                .tunnels()
                .iter()
                .enumerate()
                .find_map(|(index, tunnel)| {
                    let mut neighbours = self.extras.tunnels.beside(&tunnel.name, (id, index));
                    neighbours.find_map(|other| {
                        differ(Subject::Port, self.tunnel((id, index)), self.tunnel(other))
                    })
                })
        })
    }

    fn resource(&self, (id, index): Holder) -> (&Resource, Place) {
        let version = self.table.versions.get(id);
        let resource = &version.contents.resources()[index];
        (
            resource,
            Place {
                scope: version.scope.clone(),
                line: resource.line(),
            },
        )
    }

    fn tunnel(&self, (id, index): Holder) -> (&Tunnel, Place) {
        let version = self.table.versions.get(id);
        (
            &version.contents.tunnels()[index],
            Place {
                scope: version.scope.clone(),
                line: None,
            },
        )
    }
}
