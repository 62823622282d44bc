//! The owner's groups, meters and TLV mappings. No monitor covers them, so they are read often.

use std::collections::BTreeMap;

use super::naming::name_resource;
use crate::desired::{Contents, Desired, VersionId};
use crate::ports::PortMap;
use crate::report::Subject;
use crate::resource::{Resource, ResourceKey, Resources};

#[derive(Debug)]
struct Lost {
    version: VersionId,
    /// What we put on the switch for a group that lacks some of its ports.
    stand_in: Option<Resource>,
}

#[derive(Debug, Default)]
pub(super) struct ResourceMirror {
    live: Resources,
    lost: BTreeMap<ResourceKey, Lost>,
    pub(super) changed: bool,
}

impl ResourceMirror {
    pub(super) fn len(&self) -> usize {
        self.live.len() + self.lost.len()
    }

    pub(super) fn live(&self) -> usize {
        self.live.len()
    }

    /// Takes what the switch holds, when it has lost nothing since the last reading.
    pub(super) fn read(&mut self, found: Resources, ports: &PortMap, desired: &mut Desired) {
        let count = self.live.len();
        self.live.retain(|key, _| found.contains_key(key));
        self.changed |= self.live.len() != count;
        let touched = self
            .lost
            .iter()
            .filter(|(key, lost)| lost.stand_in.as_ref() != found.get(key));
        for key in touched.map(|(key, _)| *key).collect::<Vec<ResourceKey>>() {
            self.drop_lost(key, desired);
        }
        for (key, mut resource) in found {
            if !self.lost.contains_key(&key)
                && !self
                    .live
                    .get(&key)
                    .is_some_and(|known| known.same_as_dumped(&resource))
            {
                name_resource(&mut resource, ports);
                self.live.insert(key, resource);
                self.changed = true;
            }
        }
    }

    /// Whether all the groups and meters have gone at once. A flush spares the TLV mappings.
    pub(super) fn were_flushed(&self, found: &Resources) -> bool {
        let any_flushable = |all: &Resources| all.keys().any(|key| key.0 != Subject::TlvMapping);
        any_flushable(&self.live) && !any_flushable(found)
    }

    /// Whatever survived the loss comes back with the next reading.
    pub(super) fn lose_all(&mut self, desired: &mut Desired) {
        self.lost.values_mut().for_each(|lost| lost.stand_in = None);
        std::mem::take(&mut self.live)
            .into_values()
            .for_each(|resource| self.load(resource, true, desired));
    }

    /// `on_switch` is what the switch holds after our own commit.
    pub(super) fn note_restored(
        &mut self,
        on_switch: &Resources,
        ports: &PortMap,
        desired: &mut Desired,
    ) {
        let back: Vec<ResourceKey> = self
            .lost
            .keys()
            .copied()
            .filter(|key| on_switch.contains_key(key))
            .collect();
        for key in back {
            let Some(lost) = self.lost.get_mut(&key) else {
                continue;
            };
            let groups = desired
                .table
                .versions
                .get(lost.version)
                .contents
                .resources()
                .iter()
                .filter_map(Resource::as_group);
            let whole = groups
                .flat_map(|group| group.port_names())
                .all(|name| ports.resolve(name).is_some());
            let mut resource = on_switch[&key].clone();
            if whole {
                self.drop_lost(key, desired);
                name_resource(&mut resource, ports);
                self.live.insert(key, resource);
            } else {
                lost.stand_in = Some(resource.as_dumped());
            }
        }
    }

    fn drop_lost(&mut self, key: ResourceKey, desired: &mut Desired) {
        if let Some(lost) = self.lost.remove(&key) {
            desired.remove_unscoped(lost.version);
            self.changed = true;
        }
    }

    pub(super) fn drop_all_lost(&mut self, desired: &mut Desired) {
        while let Some(&key) = self.lost.keys().next() {
            self.drop_lost(key, desired);
        }
    }

    pub(super) fn clear(&mut self, desired: &mut Desired) {
        self.drop_all_lost(desired);
        *self = Self::default();
    }

    /// Each resource, and whether it is lost.
    pub(super) fn save(&self, desired: &Desired) -> Vec<(Resource, bool)> {
        let lost = self.lost.values().flat_map(|lost| {
            desired
                .table
                .versions
                .get(lost.version)
                .contents
                .resources()
        });
        let mut all: Vec<(Resource, bool)> =
            lost.map(|resource| (resource.clone(), true)).collect();
        all.extend(self.live.values().map(|resource| (resource.clone(), false)));
        all.sort_by_key(|(resource, _)| resource.key());
        all
    }

    pub(super) fn load(&mut self, resource: Resource, lost: bool, desired: &mut Desired) {
        let key = resource.key();
        self.drop_lost(key, desired);
        if lost {
            let version = desired.add_unscoped(Contents::default().with_resources([resource]));
            self.lost.insert(
                key,
                Lost {
                    version,
                    stand_in: None,
                },
            );
        } else {
            self.live.insert(key, resource);
        }
        self.changed = true;
    }
}
