//! The switch's flows, kept without a second copy of those that are desired.

use ofproto::{Flow, FlowView};

use super::unmatched::Unmatched;
use crate::bridge::desired::{KeyId, KeyObserver, Keys};
use crate::model::{is_unread, same_value};

/// Whether the switch holds what is desired under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Presence {
    Missing,
    InPlace,
    /// It was in place before the latest dump began, and the dump has not shown it.
    Expected,
}

/// The switch holds exactly the desired flows that are in place, and the unmatched ones.
#[derive(Debug, Default)]
pub(in crate::bridge) struct ActualFlows {
    /// By key id.
    presence: Vec<Presence>,
    in_place: usize,
    /// Every key that is not in place, so that a plan need not visit the others. Until
    /// [`Self::trim_missing`], it also has repeats and stale entries.
    missing: Vec<KeyId>,
    unmatched: Unmatched,
}

impl ActualFlows {
    pub(crate) fn unmatched(&self) -> &Unmatched {
        &self.unmatched
    }

    pub(crate) fn unmatched_mut(&mut self) -> &mut Unmatched {
        &mut self.unmatched
    }

    pub(crate) fn is_in_place(&self, id: KeyId) -> bool {
        self.presence[id as usize] == Presence::InPlace
    }

    /// The id of the flow's key, if what is desired under it is in place.
    pub(crate) fn in_place_at(&self, keys: &Keys, key: FlowView<'_>) -> Option<KeyId> {
        keys.find(key).filter(|&id| self.is_in_place(id))
    }

    /// How many desired flows are in place.
    pub(crate) fn in_place(&self) -> usize {
        self.in_place
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.in_place == 0 && self.unmatched.is_empty()
    }

    /// The flow that the switch holds under a key.
    pub(crate) fn get<'a>(&'a self, keys: &'a Keys, key: FlowView<'_>) -> Option<FlowView<'a>> {
        let desired = || keys.wanted(self.in_place_at(keys, key)?);
        self.unmatched.get(key).or_else(desired)
    }

    pub(crate) fn all<'a>(&'a self, keys: &'a Keys) -> impl Iterator<Item = FlowView<'a>> {
        let in_place = keys.ids().filter(|&id| self.is_in_place(id));
        let desired = in_place.filter_map(|id| keys.wanted(id));
        desired.chain(self.unmatched.all())
    }

    /// The same flows as [`Self::all`], sharing their bytes.
    pub(crate) fn copies<'a>(&'a self, keys: &'a Keys) -> impl Iterator<Item = Flow> {
        let in_place = keys.ids().filter(|&id| self.is_in_place(id));
        let desired = in_place.filter_map(|id| keys.wanted_flow(id));
        desired.chain(self.unmatched.stored()).map(Flow::bare_copy)
    }

    /// The keys that are not in place, in order. It is exact after [`Self::trim_missing`].
    pub(crate) fn missing(&self) -> &[KeyId] {
        &self.missing
    }

    pub(crate) fn trim_missing(&mut self, keys: &Keys) {
        let is_missing = |id: KeyId| self.presence[id as usize] != Presence::InPlace;
        self.missing
            .retain(|&id| keys.contains(id) && is_missing(id));
        self.missing.sort_unstable();
        self.missing.dedup();
    }

    /// The keys that the last dump lacked, although they had been thought to be in place.
    pub(super) fn unexpectedly_missing(&self, keys: &Keys) -> Vec<KeyId> {
        let expected = |&id: &KeyId| self.presence[id as usize] == Presence::Expected;
        keys.ids().filter(expected).collect()
    }

    /// Records that the switch holds the key's desired flow. Returns what it held there before.
    pub(crate) fn mark_in_place(&mut self, keys: &Keys, id: KeyId) -> Option<Flow> {
        self.set(id, Presence::InPlace);
        self.unmatched.remove(keys.key(id))
    }

    fn mark_missing(&mut self, keys: &Keys, id: KeyId) {
        self.set(id, Presence::Missing);
        self.missing.push(id);
        // Nothing else trims the list while the switch is away.
        if self.missing.len() > 2 * keys.capacity() {
            self.trim_missing(keys);
        }
    }

    fn set(&mut self, id: KeyId, presence: Presence) {
        self.in_place -= usize::from(self.is_in_place(id));
        self.in_place += usize::from(presence == Presence::InPlace);
        self.presence[id as usize] = presence;
    }

    /// Forgets what the switch holds, ahead of a dump. Returns what was unmatched.
    pub(crate) fn begin_dump(&mut self, keys: &Keys) -> Unmatched {
        self.missing.clear();
        self.missing.extend(keys.ids());
        self.in_place = 0;
        for presence in &mut self.presence {
            *presence = match presence {
                Presence::InPlace => Presence::Expected,
                _ => Presence::Missing,
            };
        }
        std::mem::take(&mut self.unmatched)
    }

    /// Takes in one entry of a dump. A second entry with one key is a lookalike. Returns the key
    /// under which it is wanted. A flow that is as it was `earlier` keeps its bytes.
    pub(crate) fn saw_dumped(
        &mut self,
        keys: &Keys,
        flow: FlowView<'_>,
        earlier: &mut Unmatched,
    ) -> Option<KeyId> {
        let recognised = keys.recognise(flow);
        let id = recognised.as_ref().ok().copied();
        let lookalike = match recognised {
            Ok(id) if self.is_in_place(id) => Some(flow.canonical()),
            Ok(id) => self.mark_in_place(keys, id),
            Err(other) if self.in_place_at(keys, other.view()).is_some() => Some(other),
            Err(other) => self.unmatched.insert(earlier.take_equal(other)),
        };
        if let Some(lookalike) = lookalike {
            self.unmatched.add_lookalike(lookalike);
        }
        id
    }

    /// Takes in a flow that was read by itself, if the monitor had left out its instructions.
    pub(crate) fn saw_read_back(&mut self, keys: &Keys, flow: FlowView<'_>) {
        let key = flow.canonical();
        if self.unmatched.get(key.view()).is_some_and(is_unread) {
            self.unmatched.remove(key.view());
            self.saw_dumped(keys, flow, &mut Unmatched::default());
        }
    }

    /// Takes in a canonical flow that was added or changed. Returns whether that changes the state
    /// of a desired key.
    pub(crate) fn saw_written(&mut self, keys: &Keys, flow: FlowView<'_>) -> bool {
        let Some(id) = keys.find_wanting(flow) else {
            self.unmatched.insert(flow.to_flow());
            return keys
                .find(flow)
                .map(|id| self.mark_missing(keys, id))
                .is_some();
        };
        let was_missing = !self.is_in_place(id);
        self.mark_in_place(keys, id);
        was_missing
    }

    /// Takes in a canonical flow that was removed. Returns whether it had a desired key.
    pub(crate) fn saw_removed(&mut self, keys: &Keys, flow: FlowView<'_>) -> bool {
        let id = keys.find(flow);
        if let (None, Some(id)) = (self.unmatched.remove(flow), id) {
            self.mark_missing(keys, id);
        }
        id.is_some()
    }
}

impl KeyObserver for ActualFlows {
    /// The switch still holds the old flow, so that is copied to the unmatched ones.
    fn will_change(&mut self, keys: &Keys, id: KeyId) {
        if self.is_in_place(id) {
            self.set(id, Presence::Missing);
            if let Some(flow) = keys.wanted_flow(id) {
                self.unmatched.insert(flow.bare_copy());
            }
        }
    }

    fn changed(&mut self, keys: &Keys, id: KeyId) {
        if self.presence.len() <= id as usize {
            self.presence.resize(keys.capacity(), Presence::Missing);
        }
        let is_there = |wanted: FlowView<'_>| {
            self.unmatched.get(wanted).is_some_and(|found| {
                same_value(wanted, found)
                    || (found.portable()).is_some_and(|found| same_value(found.view(), wanted))
            })
        };
        if keys.wanted(id).is_some_and(is_there) {
            self.mark_in_place(keys, id);
        } else {
            self.mark_missing(keys, id);
        }
    }

    fn reconsider(&mut self, key: FlowView<'_>) -> bool {
        self.unmatched.reconsider(key)
    }

    fn reconsider_all(&mut self) {
        self.unmatched.reconsider_all();
    }
}
