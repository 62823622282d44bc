//! Indexes over the desired groups, so that no sync has to go through them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::{Resource, ResourceKey, Subject};

/// A set that keeps each member until it has been removed as often as it was added.
#[derive(Debug)]
struct Multiset<K>(BTreeMap<K, usize>);

impl<K> Default for Multiset<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Multiset<K> {
    fn count(&mut self, members: impl IntoIterator<Item = K>, by: isize) {
        for member in members {
            let count = self
                .0
                .remove(&member)
                .unwrap_or(0)
                .saturating_add_signed(by);
            self.0.extend((count > 0).then_some((member, count)));
        }
    }
}

#[derive(Debug, Default)]
pub(in crate::bridge) struct GroupUsage {
    ports: Multiset<Arc<str>>,
    tables: Multiset<Arc<str>>,
    /// Each group or meter that a group needs, and that group's id.
    needs: Multiset<(ResourceKey, u32)>,
    beyond_1_3: Multiset<ResourceKey>,
}

impl GroupUsage {
    pub(super) fn add(&mut self, resource: &Resource) {
        self.count(resource, 1);
    }

    pub(super) fn remove(&mut self, resource: &Resource) {
        self.count(resource, -1);
    }

    fn count(&mut self, resource: &Resource, by: isize) {
        let Some(group) = resource.as_group() else {
            return;
        };
        self.ports.count(group.port_names().cloned(), by);
        self.tables.count(group.table_names().cloned(), by);
        self.needs
            .count(resource.needs().map(|it| (it, group.id())), by);
        let is_beyond = group.clone().strip_for_1_3();
        self.beyond_1_3.count(is_beyond.then(|| resource.key()), by);
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = &Arc<str>> {
        self.ports.0.keys()
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Arc<str>> {
        self.tables.0.keys()
    }

    /// The groups that need this group or meter.
    pub(crate) fn users_of(&self, key: ResourceKey) -> impl Iterator<Item = ResourceKey> {
        let users = self.needs.0.range((key, 0)..=(key, u32::MAX));
        users.map(|(&(_, id), _)| (Subject::Group, id))
    }

    /// The groups that have something which only OpenFlow 1.5 carries.
    pub(crate) fn beyond_1_3(&self) -> impl Iterator<Item = ResourceKey> {
        self.beyond_1_3.0.keys().copied()
    }
}
