//! The desired flows by key: table, priority and match.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet, HashTable};
use ofproto::{Flow, FlowView};
use slab::Slab;

use super::claims::{Claims, may_merge};
use super::versions::{FlowRef, VersionId, Versions};
use crate::model::{key_hash, same_key, same_value};
use crate::vswitch::PortMap;

/// A small number for a desired key. It is used again once the key has gone.
pub(in crate::bridge) type KeyId = u32;

/// Is told of each change to the desired flows, so that it can keep something beside them.
pub(in crate::bridge) trait KeyObserver {
    /// What is wanted under this key is about to change or go.
    fn will_change(&mut self, keys: &Keys, id: KeyId);
    /// Something is newly wanted under this key.
    fn changed(&mut self, keys: &Keys, id: KeyId);
    /// A flow with this key may have become ours to delete. Returns whether the switch holds one
    /// that is not desired.
    fn reconsider(&mut self, key: FlowView<'_>) -> bool;
    /// Any flow may have become ours to delete.
    fn reconsider_all(&mut self);
}

#[derive(Debug)]
struct Key {
    hash: u64,
    /// The flow that decides what is wanted under this key.
    leader: FlowRef,
}

#[derive(Debug, Default)]
pub(in crate::bridge) struct Keys {
    versions: Versions,
    keys: Slab<Key>,
    index: HashTable<KeyId>,
    /// The keys that several flows claim, and those among them whose flows disagree.
    shared: HashMap<KeyId, Claims>,
    contested: HashSet<KeyId>,
    /// Keys that have lost a claim, or gained a conjunction, and wait for [`Self::settle_claims`].
    unsettled: BTreeSet<KeyId>,
    unmerged: BTreeSet<KeyId>,
}

impl Keys {
    pub(crate) fn versions(&self) -> &Versions {
        &self.versions
    }

    pub(super) fn versions_mut(&mut self) -> &mut Versions {
        &mut self.versions
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Every id is below this.
    pub(crate) fn capacity(&self) -> usize {
        self.keys.capacity()
    }

    pub(crate) fn contains(&self, id: KeyId) -> bool {
        self.keys.contains(id as usize)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = KeyId> {
        self.keys.iter().map(|(id, _)| id as KeyId)
    }

    /// A flow that has the key.
    pub(crate) fn key(&self, id: KeyId) -> FlowView<'_> {
        self.versions.flow(self.leader(id)).view()
    }

    pub(crate) fn find(&self, key: FlowView<'_>) -> Option<KeyId> {
        self.find_hashed(key_hash(key), key)
    }

    fn find_hashed(&self, hash: u64, key: FlowView<'_>) -> Option<KeyId> {
        let has_key = |&id: &KeyId| same_key(self.key(id), key);
        self.index.find(hash, has_key).copied()
    }

    /// The key under which exactly `flow` is wanted.
    pub(crate) fn find_wanting(&self, flow: FlowView<'_>) -> Option<KeyId> {
        let id = self.find(flow)?;
        same_value(self.wanted(id)?, flow).then_some(id)
    }

    /// As [`Self::find_wanting`], for a flow as the switch dumps it. If it is not wanted, returns
    /// its canonical form. That is costly to make, and the raw bytes nearly always match.
    pub(crate) fn recognise(&self, flow: FlowView<'_>) -> Result<KeyId, Flow> {
        if let Some(id) = self.find_wanting(flow) {
            return Ok(id);
        }
        if let Some(split) = flow.matching().split_xregs()
            && let Some(id) = self.find_wanting(flow.with_matching(split.view()))
        {
            return Ok(id);
        }
        let canonical = flow.exact();
        let portable = || self.find_wanting(flow.portable()?.view());
        let id = self.find_wanting(canonical.view()).or_else(portable);
        id.ok_or(canonical)
    }

    pub(crate) fn leader(&self, id: KeyId) -> FlowRef {
        self.keys[id as usize].leader
    }

    /// Every desired flow that has the key.
    pub(crate) fn claims(&self, id: KeyId) -> Vec<FlowRef> {
        match self.shared.get(&id) {
            Some(claims) => claims.iter().collect(),
            None => vec![self.leader(id)],
        }
    }

    /// What the switch should hold under this key, or nothing if an absent port blocks it.
    pub(crate) fn wanted(&self, id: KeyId) -> Option<FlowView<'_>> {
        self.wanted_flow(id).map(Flow::view)
    }

    pub(crate) fn wanted_flow(&self, id: KeyId) -> Option<&Flow> {
        let merged = self.shared.get(&id).and_then(|it| it.merged.as_ref());
        merged.or_else(|| self.versions.linked(self.leader(id)))
    }

    pub(crate) fn wanted_at(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        self.wanted(self.find(key)?)
    }

    /// Each flow that lost its key to a different one, and the winner.
    pub(crate) fn collisions(&self) -> impl Iterator<Item = (FlowRef, FlowRef)> {
        let claims = self.contested.iter().filter_map(|id| self.shared.get(id));
        claims.flat_map(|claims| claims.losers.iter().map(|&loser| (loser, claims.leader)))
    }

    /// Says so if a collision is only for lack of room in the winner's union of conjunctions.
    pub(crate) fn conjunction_overflow(&self, loser: FlowRef, winner: FlowRef) -> Option<String> {
        let [loser, first] = [loser, winner].map(|at| self.versions.flow(at).view());
        let union = self.wanted_at(first).filter(|_| may_merge(loser, first))?;
        Some(format!(
            "too many conjunctions on one match: it has {} already, from {} on, and one OpenFlow \
             message holds no more; give some of them another priority",
            union.instructions().applied().iter().count(),
            self.versions.place(winner),
        ))
    }

    /// Each line that a later, different line of the same text replaces, and that line.
    pub(crate) fn overridden(&self) -> impl Iterator<Item = (FlowRef, FlowRef)> {
        let view = |at: FlowRef| self.versions.flow(at).view();
        self.shared.values().flat_map(move |claims| {
            claims
                .iter()
                .filter_map(|claim| Some((claim, claims.overridden_by(claim, &self.versions)?)))
                .filter(move |&(earlier, later)| !same_value(view(earlier), view(later)))
        })
    }

    /// Has the processor fetch what a lookup of these flows will read. A dump comes in no order, so
    /// each lookup would wait for memory four times, while here the waits overlap.
    pub(crate) fn prefetch<'a>(&self, flows: impl Iterator<Item = FlowView<'a>>) {
        const CACHE_LINE: usize = 64;
        let hashes: Vec<u64> = flows.map(key_hash).collect();
        let likeliest = |&hash: &u64| self.index.find(hash, |_| true).copied();
        let ids: Vec<KeyId> = hashes.iter().filter_map(likeliest).collect();
        let leaders: Vec<FlowRef> = ids.into_iter().map(|id| self.leader(id)).collect();
        let found = (leaders.into_iter()).map(|at| self.versions.flow(at).view());
        let found: Vec<[&[u8]; 2]> =
            (found.map(|it| [it.matching().as_bytes(), it.instructions().as_bytes()])).collect();
        let lines = found.iter().flatten().flat_map(|it| it.chunks(CACHE_LINE));
        std::hint::black_box(lines.fold(0, |all, line| all | line[0] | line[line.len() - 1]));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
        (self.index).shrink_to_fit(|&id| self.keys[id as usize].hash);
        self.versions.shrink_to_fit();
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.keys.reserve(additional);
        (self.index).reserve(additional, |&id| self.keys[id as usize].hash);
    }

    /// Makes `heir` the key's flow, if that is an equal flow of the version `old` and no other claims
    /// the key. Returns the index of that flow.
    pub(super) fn pass_on(&mut self, id: KeyId, old: VersionId, heir: FlowRef) -> Option<u32> {
        let leader = self.leader(id);
        let is_same = leader.version == old
            && self.versions.flow(leader) == self.versions.flow(heir)
            && !self.shared.contains_key(&id)
            && self.versions.is_whole(leader)
            && self.versions.is_whole(heir);
        is_same.then(|| {
            self.keys[id as usize].leader = heir;
            leader.index
        })
    }

    /// Writes the port numbers into a stored flow, and makes it desired. Call
    /// [`Self::settle_claims`] after a run of these.
    pub(super) fn attach(
        &mut self,
        claim: FlowRef,
        ports: Option<&PortMap>,
        observer: &mut impl KeyObserver,
    ) {
        if let Some(ports) = ports {
            self.versions.link(claim, ports);
        }
        let key = self.versions.flow(claim).view();
        let hash = key_hash(key);
        let Some(id) = self.find_hashed(hash, key) else {
            let leader = claim;
            let id = self.keys.insert(Key { hash, leader }) as KeyId;
            (self.index).insert_unique(hash, id, |&id| self.keys[id as usize].hash);
            return observer.changed(self, id);
        };
        observer.will_change(self, id);
        let leader = self.leader(id);
        let claims = self.shared.entry(id).or_insert_with(|| Claims::new(leader));
        claims.add(claim, &self.versions);
        if claims.has_unmerged() {
            self.keys[id as usize].leader = claims.leader;
            self.unmerged.insert(id);
        } else {
            self.claims_changed(id, observer);
        }
    }

    /// Stops desiring a flow. Call [`Self::settle_claims`] after a run of these.
    pub(super) fn detach(&mut self, claim: FlowRef, observer: &mut impl KeyObserver) {
        let key = self.versions.flow(claim).view();
        if let Some(id) = self.find(key) {
            observer.will_change(self, id);
            self.remove_claim(id, claim, observer);
        }
        self.versions.unlink(claim);
    }

    fn remove_claim(&mut self, id: KeyId, claim: FlowRef, observer: &mut impl KeyObserver) {
        let Some(claims) = self.shared.get_mut(&id) else {
            observer.reconsider(self.key(id));
            let hash = self.keys.remove(id as usize).hash;
            if let Ok(entry) = self.index.find_entry(hash, |&other| other == id) {
                entry.remove();
            }
            return;
        };
        if claims.remove(claim, &self.versions) || self.unsettled.contains(&id) {
            if claims.len() > 1 {
                self.keys[id as usize].leader = claims.leader;
                self.unsettled.insert(id);
                return;
            }
            claims.settle(&self.versions);
        }
        self.claims_changed(id, observer);
    }

    /// Merges conjunctions, which would take far longer after each single change.
    pub(super) fn settle_claims(&mut self, observer: &mut impl KeyObserver) {
        while let Some(id) = self.unsettled.pop_first() {
            if let Some(claims) = self.shared.get_mut(&id) {
                claims.settle(&self.versions);
                self.claims_changed(id, observer);
            }
        }
        while let Some(id) = self.unmerged.pop_first() {
            if let Some(claims) = self.shared.get_mut(&id) {
                claims.merge(&self.versions);
                self.claims_changed(id, observer);
            }
        }
    }

    fn claims_changed(&mut self, id: KeyId, observer: &mut impl KeyObserver) {
        let claims = &self.shared[&id];
        self.keys[id as usize].leader = claims.leader;
        if claims.losers.is_empty() {
            self.contested.remove(&id);
        } else {
            self.contested.insert(id);
        }
        if claims.len() == 1 {
            self.shared.remove(&id);
        }
        observer.changed(self, id);
    }
}
