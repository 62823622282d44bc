//! Which versions hold each tunnel, or each group, meter and TLV mapping.

use std::collections::{BTreeMap, BTreeSet};

use super::versions::VersionId;

/// A version, and an index among its tunnels or its resources.
pub(super) type Holder = (VersionId, usize);

#[derive(Debug)]
pub(super) struct Holders<K>(BTreeMap<K, BTreeSet<Holder>>);

impl<K> Default for Holders<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Holders<K> {
    /// `keys` are the version's, in order. Returns whether there are any.
    pub(super) fn add(&mut self, id: VersionId, keys: impl Iterator<Item = K>) -> bool {
        keys.enumerate()
            .map(|(index, key)| self.0.entry(key).or_default().insert((id, index)))
            .count()
            > 0
    }

    pub(super) fn remove(&mut self, id: VersionId, keys: impl Iterator<Item = K>) -> bool {
        let mut any = false;
        for (index, key) in keys.enumerate() {
            any = true;
            if self
                .0
                .get_mut(&key)
                .is_some_and(|holders| holders.remove(&(id, index)) && holders.is_empty())
            {
                self.0.remove(&key);
            }
        }
        any
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of(&self, key: &K) -> impl Iterator<Item = Holder> + use<'_, K> {
        self.0.get(key).into_iter().flatten().copied()
    }

    /// The holders of `key` just before and after `holder`.
    pub(super) fn beside(
        &self,
        key: &K,
        holder: Holder,
    ) -> impl Iterator<Item = Holder> + use<'_, K> {
        let around = move |holders: &BTreeSet<Holder>| {
            [
                holders.range(..holder).next_back().copied(),
                holders.range(holder..).nth(1).copied(),
            ]
        };
        self.0.get(key).into_iter().flat_map(around).flatten()
    }

    /// One holder of each key.
    pub(super) fn firsts(&self) -> impl Iterator<Item = Holder> {
        self.0
            .values()
            .filter_map(|holders| holders.first().copied())
    }
}
