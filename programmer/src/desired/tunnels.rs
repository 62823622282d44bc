//! The desired tunnels by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::Cookie;

use super::versions::{VersionId, Versions};
use crate::error::Error;
use crate::place::Place;
use crate::report::Subject;
use crate::tunnel::Tunnel;

#[derive(Debug, Default)]
pub(super) struct Tunnels {
    /// The versions that hold each, with its index in them.
    holders: BTreeMap<Arc<str>, Vec<(VersionId, usize)>>,
    /// The owner of every tunnel that has been desired, so that its port can go when it has left.
    pub(super) owners: HashSet<Cookie>,
    /// Whether one came or went since the ports were last planned.
    pub(super) changed: bool,
}

impl Tunnels {
    pub(super) fn add(&mut self, id: VersionId, versions: &Versions) {
        for (index, tunnel) in versions.get(id).contents.tunnels().iter().enumerate() {
            self.holders
                .entry(tunnel.name.clone())
                .or_default()
                .push((id, index));
            self.owners.insert(tunnel.owner);
            self.changed = true;
        }
    }

    pub(super) fn remove(&mut self, id: VersionId, versions: &Versions) {
        for tunnel in versions.get(id).contents.tunnels() {
            let Some(holders) = self.holders.get_mut(&tunnel.name) else {
                continue;
            };
            holders.retain(|&(holder, _)| holder != id);
            if holders.is_empty() {
                self.holders.remove(&tunnel.name);
            }
            self.changed = true;
        }
    }

    pub(super) fn iter<'a>(
        &'a self,
        versions: &'a Versions,
    ) -> impl Iterator<Item = (&'a Tunnel, Place)> {
        self.holders
            .values()
            .filter_map(|holders| Some(held(*holders.first()?, versions)))
    }

    /// A tunnel of this version that differs from an earlier one of its name.
    pub(super) fn collision(&self, id: VersionId, versions: &Versions) -> Option<Error> {
        versions
            .get(id)
            .contents
            .tunnels()
            .iter()
            .enumerate()
            .find_map(|(index, tunnel)| {
                let (earlier, first) = held(*self.holders.get(&tunnel.name)?.first()?, versions);
                let (_, second) = held((id, index), versions);
                (earlier != tunnel).then_some(Error::Collision {
                    subject: Subject::Port,
                    first,
                    second,
                })
            })
    }
}

fn held((id, index): (VersionId, usize), versions: &Versions) -> (&Tunnel, Place) {
    let version = versions.get(id);
    (
        &version.contents.tunnels()[index],
        Place {
            scope: version.scope.clone(),
            line: None,
        },
    )
}
