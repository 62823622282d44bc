//! The desired flows by key, each marked as in place on the switch or not.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet, HashTable};
use ofproto::{Flow, FlowView};
use slab::Slab;

use super::claims::Claims;
use super::versions::{FlowRef, Versions};
use crate::flow_map::{key_hash, same_key, same_value};
use crate::others::Others;

pub(crate) type SlotId = u32;

/// One table, priority and match that is desired.
#[derive(Debug)]
struct Slot {
    hash: u64,
    leader: FlowRef,
    in_place: bool,
    /// Whether it was in place just before the last dump, and nothing has touched it since.
    expected: bool,
}

/// Every change to a slot passes through here, which keeps one thing true: the switch holds
/// exactly the slots that are in place, plus `others`.
#[derive(Debug, Default)]
pub(crate) struct FlowTable {
    pub(crate) versions: Versions,
    pub(crate) others: Others,
    slots: Slab<Slot>,
    index: HashTable<SlotId>,
    shared: HashMap<SlotId, Claims>,
    contested: HashSet<SlotId>,
    /// Slots that have lost a claim, and wait for [`Self::settle_claims`].
    unsettled: BTreeSet<SlotId>,
    /// Every slot that needs a plan's attention, with repeats and stale entries.
    dirty: Vec<SlotId>,
    in_place: usize,
}

impl FlowTable {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = SlotId> {
        self.slots.iter().map(|(id, _)| id as SlotId)
    }

    pub(crate) fn find(&self, key: FlowView<'_>) -> Option<SlotId> {
        self.find_hashed(key_hash(key), key)
    }

    fn find_hashed(&self, hash: u64, key: FlowView<'_>) -> Option<SlotId> {
        let has_key = |&id: &SlotId| same_key(self.versions.flow(self.leader(id)).view(), key);
        self.index.find(hash, has_key).copied()
    }

    pub(crate) fn leader(&self, id: SlotId) -> FlowRef {
        self.slots[id as usize].leader
    }

    pub(crate) fn claims(&self, id: SlotId) -> Vec<FlowRef> {
        self.shared
            .get(&id)
            .map_or_else(|| vec![self.leader(id)], |claims| claims.iter().collect())
    }

    /// What the switch should hold under this key, or nothing if an absent port blocks it.
    pub(crate) fn wanted(&self, id: SlotId) -> Option<FlowView<'_>> {
        match self
            .shared
            .get(&id)
            .and_then(|claims| claims.merged.as_ref())
        {
            Some(merged) => Some(merged.view()),
            None => self.versions.linked(self.leader(id)),
        }
    }

    pub(crate) fn is_in_place(&self, id: SlotId) -> bool {
        self.slots[id as usize].in_place
    }

    pub(crate) fn any_in_place(&self) -> bool {
        self.in_place > 0
    }

    pub(crate) fn in_place(&self) -> usize {
        self.in_place
    }

    pub(crate) fn is_switch_empty(&self) -> bool {
        self.in_place == 0 && self.others.is_empty()
    }

    /// The flow that the switch holds under a key.
    pub(crate) fn on_switch_at(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        self.others
            .get(key)
            .or_else(|| self.wanted(self.find(key).filter(|&id| self.is_in_place(id))?))
    }

    /// Returns whether the slot was in place.
    fn set_in_place(&mut self, id: SlotId, in_place: bool) -> bool {
        let was = std::mem::replace(&mut self.slots[id as usize].in_place, in_place);
        self.in_place = self.in_place + usize::from(in_place) - usize::from(was);
        was
    }

    /// Every flow that the switch holds.
    pub(crate) fn on_switch(&self) -> impl Iterator<Item = FlowView<'_>> {
        let in_place = self.ids().filter(|&id| self.is_in_place(id));
        in_place
            .filter_map(|id| self.wanted(id))
            .chain(self.others.all())
    }

    /// Each flow that lost its key to a different one, and the winner.
    pub(crate) fn collisions(&self) -> impl Iterator<Item = (FlowRef, FlowRef)> {
        let claims = self.contested.iter().filter_map(|id| self.shared.get(id));
        claims.flat_map(|claims| claims.losers.iter().map(|&loser| (loser, claims.leader)))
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

    pub(super) fn reserve(&mut self, additional: usize) {
        self.slots.reserve(additional);
        self.index
            .reserve(additional, |&id| self.slots[id as usize].hash);
    }

    pub(super) fn attach(&mut self, claim: FlowRef) {
        let key = self.versions.flow(claim).view();
        let hash = key_hash(key);
        let Some(id) = self.find_hashed(hash, key) else {
            let id = self.slots.insert(Slot {
                hash,
                leader: claim,
                in_place: false,
                expected: false,
            }) as SlotId;
            self.index
                .insert_unique(hash, id, |&id| self.slots[id as usize].hash);
            return self.match_up(id);
        };
        self.release(id);
        let leader = self.leader(id);
        let claims = self.shared.entry(id).or_insert_with(|| Claims::new(leader));
        claims.add(claim, &self.versions);
        self.claims_changed(id);
    }

    /// Call [`Self::settle_claims`] after a run of these.
    pub(super) fn detach(&mut self, claim: FlowRef) {
        let key = self.versions.flow(claim).view();
        let hash = key_hash(key);
        let Some(id) = self.find_hashed(hash, key) else {
            return;
        };
        self.release(id);
        if let Some(claims) = self.shared.get_mut(&id) {
            if claims.remove(claim, &self.versions) || self.unsettled.contains(&id) {
                if claims.len() > 1 {
                    self.slots[id as usize].leader = claims.leader;
                    self.unsettled.insert(id);
                    return;
                }
                claims.settle(&self.versions);
            }
            return self.claims_changed(id);
        }
        self.others.reconsider(self.versions.flow(claim).view());
        self.slots.remove(id as usize);
        if let Ok(entry) = self.index.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
    }

    /// Merging the remaining conjunctions after each removal would take cubic time.
    pub(super) fn settle_claims(&mut self) {
        while let Some(id) = self.unsettled.pop_first() {
            if let Some(claims) = self.shared.get_mut(&id) {
                claims.settle(&self.versions);
                self.claims_changed(id);
            }
        }
    }

    fn claims_changed(&mut self, id: SlotId) {
        let claims = &self.shared[&id];
        self.slots[id as usize].leader = claims.leader;
        if claims.losers.is_empty() {
            self.contested.remove(&id);
        } else {
            self.contested.insert(id);
        }
        if claims.len() == 1 {
            self.shared.remove(&id);
        }
        self.match_up(id);
    }

    /// The slot is about to change, so what the switch holds for it becomes one of the others.
    fn release(&mut self, id: SlotId) {
        if self.set_in_place(id, false)
            && let Some(flow) = self.wanted(id).map(|flow| flow.to_flow())
        {
            self.others.insert(flow);
        }
    }

    fn match_up(&mut self, id: SlotId) {
        let present = |wanted: FlowView<'_>| {
            let ported = |flow: FlowView<'_>| {
                flow.portable()
                    .is_some_and(|flow| same_value(flow.view(), wanted))
            };
            self.others
                .get(wanted)
                .is_some_and(|flow| same_value(flow, wanted) || ported(flow))
        };
        if self.wanted(id).is_some_and(present) {
            self.mark_written(id);
        } else {
            self.mark_missing(id);
        }
    }

    pub(crate) fn mark_missing(&mut self, id: SlotId) {
        self.set_in_place(id, false);
        self.slots[id as usize].expected = false;
        self.dirty.push(id);
        // Nothing else trims the list while the switch is away.
        if self.dirty.len() > 2 * self.slots.capacity() {
            self.trim_dirty();
        }
    }

    /// Records that the switch holds the slot's flow, and returns what it held there before.
    pub(crate) fn mark_written(&mut self, id: SlotId) -> Option<Flow> {
        self.set_in_place(id, true);
        self.others
            .remove(self.versions.flow(self.leader(id)).view())
    }

    pub(crate) fn trim_dirty(&mut self) {
        let slots = &self.slots;
        self.dirty
            .retain(|&id| slots.get(id as usize).is_some_and(|slot| !slot.in_place));
        self.dirty.sort_unstable();
        self.dirty.dedup();
    }

    /// The slots that are not in place, in order. Exact after [`Self::trim_dirty`].
    pub(crate) fn missing(&self) -> &[SlotId] {
        &self.dirty
    }

    /// Forgets what the switch holds, ahead of a dump.
    pub(crate) fn forget_switch(&mut self) {
        self.others = Others::default();
        self.dirty.clear();
        self.in_place = 0;
        for (id, slot) in &mut self.slots {
            slot.expected = std::mem::take(&mut slot.in_place);
            self.dirty.push(id as SlotId);
        }
    }

    /// The slot that wants exactly `flow`.
    fn slot_wanting(&self, flow: FlowView<'_>) -> Option<SlotId> {
        self.find(flow).filter(|&id| {
            self.wanted(id)
                .is_some_and(|wanted| same_value(wanted, flow))
        })
    }

    /// The slot that wants `flow`, or else the flow in canonical form. Raw bytes nearly always hit.
    fn recognise(&self, flow: FlowView<'_>) -> Result<SlotId, Flow> {
        if let Some(id) = self.slot_wanting(flow) {
            return Ok(id);
        }
        let canonical = flow.canonical();
        let portable = || self.slot_wanting(flow.portable()?.view());
        self.slot_wanting(canonical.view())
            .or_else(portable)
            .ok_or(canonical)
    }

    /// Takes in one entry of a dump, which holds each real key once.
    pub(crate) fn saw_dumped(&mut self, flow: FlowView<'_>) {
        let twin = match self.recognise(flow) {
            Ok(id) if !self.is_in_place(id) => self.mark_written(id),
            Ok(_) => Some(flow.canonical()),
            Err(other)
                if self
                    .find(other.view())
                    .is_some_and(|id| self.is_in_place(id)) =>
            {
                Some(other)
            }
            Err(other) => self.others.insert(other),
        };
        if let Some(twin) = twin {
            self.others.add_twin(twin);
        }
    }

    /// Takes in a canonical flow that was added or changed. Returns whether that changes the state
    /// of a desired key.
    pub(crate) fn saw_written(&mut self, flow: FlowView<'_>) -> bool {
        let Some(id) = self.slot_wanting(flow) else {
            self.others.insert(flow.to_flow());
            return self.find(flow).map(|id| self.mark_missing(id)).is_some();
        };
        let was_missing = !self.is_in_place(id);
        self.mark_written(id);
        was_missing
    }

    /// Takes in a canonical flow that was removed. Returns whether it had a desired key.
    pub(crate) fn saw_removed(&mut self, flow: FlowView<'_>) -> bool {
        let slot = self.find(flow);
        if self.others.remove(flow).is_none() {
            slot.into_iter().for_each(|id| self.mark_missing(id));
        }
        slot.is_some()
    }

    /// The slots that the last dump lacked, although we had believed them to be in place.
    pub(crate) fn surprises(&self) -> impl Iterator<Item = SlotId> {
        self.ids()
            .filter(|&id| self.slots[id as usize].expected && !self.is_in_place(id))
    }
}
