//! Flows indexed by what makes them one flow to the switch: table, priority and match.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use hashbrown::{DefaultHashBuilder, HashTable};
use ofproto::{Flow, FlowFlags, FlowView};

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

pub(crate) fn key_hash(flow: FlowView<'_>) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write_u32(u32::from(flow.table()) << 16 | u32::from(flow.priority()));
    hasher.write(flow.matching().as_bytes());
    hasher.finish()
}

pub(crate) fn same_key(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    a.table() == b.table()
        && a.priority() == b.priority()
        && a.matching().as_bytes() == b.matching().as_bytes()
}

/// Whether two flows with one key behave alike.
pub(crate) fn same_value(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    // These two describe how a flow was written, and every OpenFlow 1.0 flow has the first.
    let transient = FlowFlags::RESET_COUNTS | FlowFlags::CHECK_OVERLAP;
    a.flags() - transient == b.flags() - transient && same_but_for_flags(a, b)
}

pub(crate) fn same_but_for_flags(a: FlowView<'_>, b: FlowView<'_>) -> bool {
    a.cookie() == b.cookie()
        && a.idle_timeout() == b.idle_timeout()
        && a.hard_timeout() == b.hard_timeout()
        && a.instructions().as_bytes() == b.instructions().as_bytes()
}

pub(crate) fn has_timeout(flow: FlowView<'_>) -> bool {
    flow.idle_timeout() != 0 || flow.hard_timeout() != 0
}

/// At most one flow for each key, each with a value.
#[derive(Debug)]
pub(crate) struct FlowMap<V = ()>(HashTable<(Flow, V)>);

impl<V> Default for FlowMap<V> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<V> FlowMap<V> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, key: FlowView<'_>) -> Option<&(Flow, V)> {
        if self.is_empty() {
            return None;
        }
        self.0
            .find(key_hash(key), |(flow, _)| same_key(flow.view(), key))
    }

    /// The caller must leave the flow's key as it is.
    pub(crate) fn get_mut(&mut self, key: FlowView<'_>) -> Option<&mut Flow> {
        self.0
            .find_mut(key_hash(key), |(flow, _)| same_key(flow.view(), key))
            .map(|(flow, _)| flow)
    }

    /// The value, if the stored flow equals `flow` in more than its key.
    pub(crate) fn get_exact(&self, flow: FlowView<'_>) -> Option<&V> {
        let (stored, value) = self.get(flow)?;
        same_value(stored.view(), flow).then_some(value)
    }

    /// Returns the flow that had the key before.
    pub(crate) fn insert(&mut self, flow: Flow, value: V) -> Option<Flow> {
        let previous = self.remove(flow.view());
        let hash = key_hash(flow.view());
        self.0
            .insert_unique(hash, (flow, value), |(flow, _)| key_hash(flow.view()));
        previous
    }

    pub(crate) fn remove(&mut self, key: FlowView<'_>) -> Option<Flow> {
        if self.is_empty() {
            return None;
        }
        let entry = self
            .0
            .find_entry(key_hash(key), |(flow, _)| same_key(flow.view(), key));
        Some(entry.ok()?.remove().0.0)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(FlowView<'_>) -> bool) {
        self.0.retain(|(flow, _)| keep(flow.view()));
    }

    pub(crate) fn flows(&self) -> impl Iterator<Item = FlowView<'_>> {
        self.0.iter().map(|(flow, _)| flow.view())
    }

    /// The caller must leave the flows' keys as they are.
    pub(crate) fn flows_mut(&mut self) -> impl Iterator<Item = &mut Flow> {
        self.0.iter_mut().map(|(flow, _)| flow)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &(Flow, V)> {
        self.0.iter()
    }

    pub(crate) fn take_entries(&mut self) -> impl Iterator<Item = (Flow, V)> + use<V> {
        std::mem::take(&mut self.0).into_iter()
    }

    /// Empties the map and frees its memory.
    pub(crate) fn take(&mut self) -> impl Iterator<Item = Flow> + use<V> {
        self.take_entries().map(|(flow, _)| flow)
    }
}
