//! Which versions hold each port, or each group, meter and TLV mapping.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use super::versions::VersionId;

/// A version, and an index among its tunnels, its other ports or its resources.
pub(super) type Holder = (VersionId, usize);

#[derive(Debug)]
pub(super) struct Holders<K>(BTreeMap<K, BTreeSet<Holder>>);

impl<K> Default for Holders<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Holders<K> {
    /// `keys` are the version's, in order.
    pub(super) fn add(&mut self, id: VersionId, keys: impl Iterator<Item = K>) {
        for (index, key) in keys.enumerate() {
            self.0.entry(key).or_default().insert((id, index));
        }
    }

    pub(super) fn remove(&mut self, id: VersionId, keys: impl Iterator<Item = K>) {
        for (index, key) in keys.enumerate() {
            if let Some(holders) = self.0.get_mut(&key) {
                holders.remove(&(id, index));
                if holders.is_empty() {
                    self.0.remove(&key);
                }
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many keys are held.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub(super) fn of<'a, Q: Ord + ?Sized>(
        &'a self,
        key: &Q,
    ) -> impl Iterator<Item = Holder> + use<'a, K, Q>
    where
        K: Borrow<Q>,
    {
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
