//! Flows indexed by what makes them one flow to the switch: table, priority and match.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;
use std::vec;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use ofproto::{Flow, FlowFlags, FlowView};

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

pub(crate) fn key_hash(flow: FlowView<'_>) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write_u64(u64::from(flow.table_key()) << 16 | u64::from(flow.priority()));
    hasher.write(flow.matching().as_bytes());
    hasher.finish()
}

pub(crate) fn same_key(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    a.table_key() == b.table_key()
        && a.priority() == b.priority()
        && a.matching().as_bytes() == b.matching().as_bytes()
}

/// Whether two flows with one key behave alike.
pub(crate) fn same_value(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    // These two describe how a flow was written, and every OpenFlow 1.0 flow has the first.
    let transient = FlowFlags::RESET_COUNTS | FlowFlags::CHECK_OVERLAP;
    a.flags() - transient == b.flags() - transient
        && a.importance() == b.importance()
        && same_but_for_flags(a, b)
}

/// It leaves out all that the monitor does not show: the flags and the importance. It is fastest if
/// `b` is the one from the switch.
pub(crate) fn same_but_for_flags(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    a.cookie() == b.cookie()
        && a.idle_timeout() == b.idle_timeout()
        && a.hard_timeout() == b.hard_timeout()
        && a.instructions().same_effect(b.instructions())
}

/// The comment for a printed flow that would not come back the same from a file.
pub(crate) fn legacy_remark(flow: FlowView<'_>) -> &'static str {
    match flow.stand_in().is_some() || flow.matching().misreported().is_some() {
        true => " # only OpenFlow 1.0 says this exactly, so a file cannot",
        false => "",
    }
}

pub(crate) fn has_timeout(flow: FlowView<'_>) -> bool {
    flow.idle_timeout() != 0 || flow.hard_timeout() != 0
}

/// A map this small is not worth shrinking.
const SMALL: usize = 1024;

/// At most one flow for each key, each with a value.
///
/// The flows lie side by side, mostly in the order in which they came. That takes the least memory,
/// and a pass over them finds their bytes in order too.
#[derive(Debug)]
pub(crate) struct FlowMap<V = ()> {
    entries: Vec<(Flow, V)>,
    positions: HashTable<u32>,
}

impl<V> Default for FlowMap<V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            positions: HashTable::new(),
        }
    }
}

impl<V> FlowMap<V> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn reserve(&mut self, additional: usize) {
        self.entries.reserve(additional);
        (self.positions).reserve(additional, |&at| hash_at(&self.entries, at));
    }

    fn position(&self, key: FlowView<'_>) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let has_key = |&at: &u32| same_key(self.entries[at as usize].0.view(), key);
        Some(*self.positions.find(key_hash(key), has_key)? as usize)
    }

    pub(crate) fn get(&self, key: FlowView<'_>) -> Option<&(Flow, V)> {
        self.position(key).map(|at| &self.entries[at])
    }

    /// The caller must leave the flow's key as it is.
    pub(crate) fn get_mut(&mut self, key: FlowView<'_>) -> Option<&mut (Flow, V)> {
        self.position(key).map(|at| &mut self.entries[at])
    }

    /// The value, if the stored flow equals `flow` in more than its key.
    pub(crate) fn get_exact(&self, flow: FlowView<'_>) -> Option<&V> {
        let (stored, value) = self.get(flow)?;
        same_value(stored.view(), flow).then_some(value)
    }

    /// Returns the flow that had the key before.
    pub(crate) fn insert(&mut self, flow: Flow, value: V) -> Option<Flow> {
        let (key, entries) = (flow.view(), &self.entries);
        let has_key = |&at: &u32| same_key(entries[at as usize].0.view(), key);
        match (self.positions).entry(key_hash(key), has_key, |&at| hash_at(entries, at)) {
            Entry::Occupied(found) => {
                let entry = &mut self.entries[*found.get() as usize];
                Some(std::mem::replace(entry, (flow, value)).0)
            }
            Entry::Vacant(free) => {
                free.insert(self.entries.len() as u32);
                self.entries.push((flow, value));
                None
            }
        }
    }

    pub(crate) fn remove(&mut self, key: FlowView<'_>) -> Option<Flow> {
        self.remove_entry(key).map(|(flow, _)| flow)
    }

    pub(crate) fn remove_entry(&mut self, key: FlowView<'_>) -> Option<(Flow, V)> {
        let last = self.len().checked_sub(1)? as u32;
        let has_key = |&at: &u32| same_key(self.entries[at as usize].0.view(), key);
        let found = self.positions.find_entry(key_hash(key), has_key);
        let (at, _) = found.ok()?.remove();
        if at != last
            && let Some(moved) =
                (self.positions).find_mut(hash_at(&self.entries, last), |&it| it == last)
        {
            *moved = at;
        }
        let entry = self.entries.swap_remove(at as usize);
        if self.entries.capacity() > SMALL.max(4 * self.len()) {
            self.entries.shrink_to(2 * self.len());
            (self.positions).shrink_to_fit(|&at| hash_at(&self.entries, at));
        }
        Some(entry)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(FlowView<'_>) -> bool) {
        if !self.flows().all(&keep) {
            for (flow, value) in self.take_entries().filter(|it| keep(it.0.view())) {
                self.insert(flow, value);
            }
        }
    }

    pub(crate) fn flows(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.entries.iter().map(|(flow, _)| flow.view())
    }

    /// The caller must leave the flows' keys as they are.
    pub(crate) fn entries_mut(&mut self) -> impl Iterator<Item = &mut (Flow, V)> {
        self.entries.iter_mut()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &(Flow, V)> {
        self.entries.iter()
    }

    pub(crate) fn take_entries(&mut self) -> vec::IntoIter<(Flow, V)> {
        std::mem::take(self).entries.into_iter()
    }

    /// Empties the map and frees its memory.
    pub(crate) fn take(&mut self) -> impl Iterator<Item = Flow> + use<V> {
        self.take_entries().map(|(flow, _)| flow)
    }
}

fn hash_at<V>(entries: &[(Flow, V)], at: u32) -> u64 {
    key_hash(entries[at as usize].0.view())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_holds_what_a_plain_map_would_as_it_grows_and_shrinks() {
        let flow = |key: u16| Flow::table(0).priority(key).build().unwrap();
        let (mut map, mut plain) = (FlowMap::default(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..60_000 {
            let key = random.u16(..4000);
            if random.u32(..30_000) > step {
                let replaced = map.insert(flow(key), step).is_some();
                assert_eq!(replaced, plain.insert(key, step).is_some());
            } else {
                let removed = map.remove_entry(flow(key).view());
                assert_eq!(removed.map(|it| it.1), plain.remove(&key));
            }
            assert_eq!(map.len(), plain.len());
        }
        assert!(map.entries.capacity() <= SMALL);
    }
}
