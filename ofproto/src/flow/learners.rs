//! Finds the `learn` actions that could have made a flow, without trying them all.

use std::hash::Hash;

use hashbrown::{HashMap, HashSet};

use super::FlowView;
use super::learned::{WordKey, Words, comparable_bits};
use crate::Cookie;
use crate::action::{Action, Learn, LearnSpec, Value};
use crate::field::to_number;

/// The table, the priority and the cookie of a learned flow.
type Target = (u8, u16, Cookie);

/// Things that each fix some bits: by which bits those are, and then by their values. Generated
/// rules have many values, and few choices of bits.
type ByConstants<T> = HashMap<Vec<(WordKey, u32)>, HashMap<Vec<u32>, T>>;

/// An index of flows that have a `learn` action, each known by an id.
///
/// ```
/// use ofproto::{Flow, Learners};
///
/// let mut learners = Learners::default();
/// for vlan in 1..=100 {
///     let flow: Flow = format!("actions=learn(table=1,reg0={vlan},eth_dst=eth_src)").parse()?;
///     learners.add(flow.view(), || vlan);
/// }
/// let learned: Flow = "table=1,reg0=7,eth_dst=02:00:00:00:00:01,actions=drop".parse()?;
/// assert!(learners.any(learned.view(), |&vlan| vlan == 7));
/// assert!(!learners.any(learned.view(), |&vlan| vlan != 7));
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Debug)]
#[doc(hidden)]
pub struct Learners<Id>(HashMap<Target, ByConstants<ByConstants<HashSet<Id>>>>);

impl<Id> Default for Learners<Id> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Id: Eq + Hash> Learners<Id> {
    /// Whether it has no flows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the flow, if it learns.
    pub fn add(&mut self, flow: FlowView<'_>, id: impl Fn() -> Id) {
        for learn in flow.learn_actions() {
            let by_match = self.0.entry(target(&learn)).or_default();
            let by_loads = entry(by_match, matched_constants(&learn));
            entry(by_loads, loaded_constants(&learn)).insert(id());
        }
    }

    /// Undoes [`add`](Self::add). Returns whether the flow learns.
    pub fn remove(&mut self, flow: FlowView<'_>, id: impl Fn() -> Id) -> bool {
        let mut learns = false;
        for learn in flow.learn_actions() {
            learns = true;
            let by_match = self.0.entry(target(&learn)).or_default();
            let is_empty = prune(by_match, matched_constants(&learn), |by_loads| {
                prune(by_loads, loaded_constants(&learn), |ids| {
                    ids.remove(&id());
                    ids.is_empty()
                })
            });
            if is_empty {
                self.0.remove(&target(&learn));
            }
        }
        learns
    }

    /// Whether `accept` takes one of the candidates for having made `learned`. They include every
    /// flow that [could have](FlowView::could_have_learned). If `learned` has no instructions, they
    /// also include those that [could have made its match](FlowView::could_have_learned_match).
    pub fn any(&self, learned: FlowView<'_>, accept: impl FnMut(&Id) -> bool) -> bool {
        let target = (learned.table(), learned.priority(), learned.cookie());
        let Some(by_match) = self.0.get(&target) else {
            return false;
        };
        let (mut matched, loaded) = (Words::default(), loaded_by(learned));
        matched.add_match(learned.matching());
        let agreeing = find(by_match, |key| matched.get(key).matched_value);
        if learned.instructions().applied().is_empty() {
            let all = agreeing.flat_map(|it| it.values().flat_map(HashMap::values));
            return all.flatten().any(accept);
        }
        agreeing
            .flat_map(|by_loads| find(by_loads, |key| loaded.get(key).constant_value))
            .flatten()
            .any(accept)
    }
}

/// Some bits, and their values.
type Constants = (Vec<(WordKey, u32)>, Vec<u32>);

fn entry<T: Default>(index: &mut ByConstants<T>, (bits, values): Constants) -> &mut T {
    index.entry(bits).or_default().entry(values).or_default()
}

/// Drops an entry if `empty` has left nothing in it. Returns whether the index is empty then.
fn prune<T>(
    index: &mut ByConstants<T>,
    (bits, values): Constants,
    empty: impl FnOnce(&mut T) -> bool,
) -> bool {
    if let Some(by_values) = index.get_mut(&bits)
        && by_values.get_mut(&values).is_some_and(empty)
    {
        by_values.remove(&values);
        if by_values.is_empty() {
            index.remove(&bits);
        }
    }
    index.is_empty()
}

fn find<T>(index: &ByConstants<T>, word: impl Fn(WordKey) -> u32) -> impl Iterator<Item = &T> {
    index.iter().filter_map(move |(bits, by_values)| {
        let values = bits.iter().map(|&(key, mask)| word(key) & mask);
        by_values.get(&Vec::from_iter(values))
    })
}

fn target(learn: &Learn<'_>) -> Target {
    (learn.table(), learn.priority(), learn.cookie())
}

fn matched_constants(learn: &Learn<'_>) -> Constants {
    let words = Words::matched_by(learn).0.into_iter();
    // A dump may leave out the other bits.
    constants(words.map(|(key, it)| {
        let bits = it.constant & comparable_bits(key.0, &it);
        (key, bits, it.constant_value)
    }))
}

fn loaded_constants(learn: &Learn<'_>) -> Constants {
    let mut words = Words::default();
    for spec in learn.specs() {
        match spec {
            LearnSpec::LoadField(target, _) => words.specify(target, target.bits(), None),
            LearnSpec::LoadValue(target, it) => words.specify(target, target.bits(), Some(&it)),
            _ => {}
        }
    }
    constants((words.0.into_iter()).map(|(key, it)| (key, it.constant, it.constant_value)))
}

/// A dump shows a tunnel option at a length of its own, so those are left out.
fn constants(words: impl Iterator<Item = (WordKey, u32, u32)>) -> Constants {
    words
        .filter(|&((field, _), bits, _)| bits != 0 && !field.is_variable_length())
        .map(|(key, bits, value)| ((key, bits), value & bits))
        .unzip()
}

/// What the flow's actions leave in each field.
fn loaded_by(flow: FlowView<'_>) -> Words {
    let mut words = Words::default();
    for action in flow.instructions().applied() {
        match action {
            Action::Load(load) => {
                let value = Value::from(u128::from(load.value()));
                words.specify(load.target(), load.target().bits(), Some(&value));
            }
            Action::SetField(set) if !set.field().is_variable_length() => {
                for run in set.runs(u16::MAX) {
                    let value = Value::from(to_number(set.value()) >> run.offset());
                    words.specify(run, run.bits(), Some(&value));
                }
            }
            _ => {}
        }
    }
    words
}
