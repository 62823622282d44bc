//! Whole column values.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use uuid::Uuid;

use super::Atom;
use crate::schema::Column;

/// A column's value: a set of atoms or a map between them, kept sorted.
///
/// As in OVSDB itself, a scalar is a set of one, and an unset optional value is an empty set.
///
/// ```
/// use ovsdb_proto::Datum;
///
/// assert_eq!(Datum::from(5), Datum::set([5]));
/// let options = Datum::map([("remote_ip", "192.0.2.1")]);
/// assert_eq!(options.get("remote_ip").and_then(|ip| ip.as_str()), Some("192.0.2.1"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Datum(Shape);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Shape {
    /// Most columns hold one atom, which needs no allocation.
    One(Atom),
    /// Never exactly one, so that equal values have one shape.
    Set(Box<[Atom]>),
    Map(Box<[(Atom, Atom)]>),
}

impl Datum {
    /// A set. Repeated members count once.
    pub fn set(members: impl IntoIterator<Item: Into<Atom>>) -> Self {
        let mut members: Vec<Atom> = members.into_iter().map(Into::into).collect();
        members.sort_unstable();
        members.dedup();
        Self(match <[Atom; 1]>::try_from(members) {
            Ok([atom]) => Shape::One(atom),
            Err(members) => Shape::Set(members.into()),
        })
    }

    /// A map. A repeated key keeps its last value.
    pub fn map(pairs: impl IntoIterator<Item = (impl Into<Atom>, impl Into<Atom>)>) -> Self {
        let mut pairs: Vec<(Atom, Atom)> = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs = BTreeMap::from_iter(pairs).into_iter().collect();
        }
        Self(Shape::Map(pairs.into()))
    }

    /// The empty set, which also clears an optional value.
    pub fn empty() -> Self {
        Self(Shape::Set(Box::default()))
    }

    /// Whether it has neither members nor pairs.
    pub fn is_empty(&self) -> bool {
        self.members().is_empty() && self.pairs().is_empty()
    }

    /// A set's members, in order. A map has none.
    pub fn members(&self) -> &[Atom] {
        match &self.0 {
            Shape::One(atom) => std::slice::from_ref(atom),
            Shape::Set(members) => members,
            Shape::Map(_) => &[],
        }
    }

    /// A map's pairs, in the order of their keys. A set has none.
    pub fn pairs(&self) -> &[(Atom, Atom)] {
        if let Shape::Map(pairs) = &self.0 {
            pairs
        } else {
            &[]
        }
    }

    /// A map's value for `key`.
    pub fn get(&self, key: impl Into<Atom>) -> Option<&Atom> {
        let (key, pairs) = (key.into(), self.pairs());
        pairs
            .binary_search_by(|pair| pair.0.cmp(&key))
            .ok()
            .map(|index| &pairs[index].1)
    }

    /// The only member, if there is exactly one.
    pub fn as_atom(&self) -> Option<&Atom> {
        if let Shape::One(atom) = &self.0 {
            Some(atom)
        } else {
            None
        }
    }

    /// The only member, if it is an integer.
    pub fn as_integer(&self) -> Option<i64> {
        self.as_atom()?.as_integer()
    }

    /// The only member, if it is a real number.
    pub fn as_real(&self) -> Option<f64> {
        self.as_atom()?.as_real()
    }

    /// The only member, if it is a Boolean.
    pub fn as_bool(&self) -> Option<bool> {
        self.as_atom()?.as_bool()
    }

    /// The only member, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        self.as_atom()?.as_str()
    }

    /// The only member, if it is a UUID.
    pub fn as_uuid(&self) -> Option<Uuid> {
        self.as_atom()?.as_uuid()
    }

    /// The bytes that a clone allocates. It shares the strings.
    pub(crate) fn list_size(&self) -> usize {
        match &self.0 {
            Shape::One(_) => 0,
            Shape::Set(members) => size_of_val(&**members),
            Shape::Map(pairs) => size_of_val(&**pairs),
        }
    }

    /// About what it takes on the heap, if it shares nothing.
    pub(crate) fn heap_size(&self) -> usize {
        let paired = self.pairs().iter().flat_map(|(key, value)| [key, value]);
        let strings: usize = self
            .members()
            .iter()
            .chain(paired)
            .map(Atom::heap_size)
            .sum();
        self.list_size() + strings
    }

    /// What a column holds when a row does not mention it.
    pub(crate) fn default_of(column: &Column) -> Self {
        let key = column
            .is_required()
            .then(|| Atom::default_of(column.key_type()));
        match column.value_type() {
            Some(value) => Self::map(key.map(|key| (key, Atom::default_of(value)))),
            None => Self::set(key),
        }
    }

    /// The value after `difference`, from the `modify` of an update2 or update3.
    pub(crate) fn patched(&self, difference: Self, column: &Column) -> Self {
        match &difference.0 {
            _ if column.max_len() == Some(1) => difference,
            Shape::Map(pairs) => Self::map(toggled(self.pairs(), pairs, |pair| &pair.0)),
            _ => Self::set(toggled(self.members(), difference.members(), |member| {
                member
            })),
        }
    }
}

/// Merges two sorted lists. An item in both is removed; a new item under an old key replaces it.
fn toggled<T: Clone + PartialEq>(old: &[T], changes: &[T], key: fn(&T) -> &Atom) -> Vec<T> {
    let mut merged = Vec::with_capacity(old.len() + changes.len());
    let mut old = old;
    for change in changes {
        let (before, rest) = old.split_at(old.partition_point(|item| key(item) < key(change)));
        merged.extend_from_slice(before);
        if rest.first() != Some(change) {
            merged.push(change.clone());
        }
        old = match rest.first().map(|item| key(item).cmp(key(change))) {
            Some(Ordering::Equal) => &rest[1..],
            _ => rest,
        };
    }
    merged.extend_from_slice(old);
    merged
}

impl<T: Into<Atom>> From<T> for Datum {
    fn from(atom: T) -> Self {
        Self(Shape::One(atom.into()))
    }
}

/// Writes RFC 7047's notation.
impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Shape::One(atom) => atom.serialize(serializer),
            Shape::Set(members) => ("set", members).serialize(serializer),
            Shape::Map(pairs) => ("map", pairs).serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, btree_set};
    use proptest::prelude::*;

    use super::*;

    const SET: &str = r#"{"key":"integer","min":0,"max":"unlimited"}"#;
    const MAP: &str = r#"{"key":"integer","value":"integer","min":0,"max":"unlimited"}"#;

    proptest! {
        #[test]
        fn a_set_difference_toggles(old in btree_set(0..8, 0..6), new in btree_set(0..8, 0..6)) {
            let patched = Datum::set(old.clone()).patched(Datum::set(&old ^ &new), &Column::of_type(SET));
            prop_assert_eq!(patched, Datum::set(new));
        }

        #[test]
        fn a_map_difference_adds_replaces_and_removes(
            old in btree_map(0..8i64, 0..3i64, 0..6),
            new in btree_map(0..8i64, 0..3i64, 0..6),
        ) {
            let removed = old.iter().filter(|(key, _)| !new.contains_key(key));
            let written = new.iter().filter(|(key, value)| old.get(key) != Some(value));
            let difference = Datum::map(removed.chain(written).map(|(key, value)| (*key, *value)));
            prop_assert_eq!(Datum::map(old).patched(difference, &Column::of_type(MAP)), Datum::map(new));
        }
    }

    #[test]
    fn an_optional_value_is_replaced_and_not_toggled() {
        let optional = Column::of_type(r#"{"key":"integer","min":0}"#);
        for new in [Datum::from(6), Datum::empty()] {
            assert_eq!(Datum::from(5).patched(new.clone(), &optional), new);
        }
    }

    #[test]
    fn repeats_collapse() {
        assert_eq!(Datum::set([0.0, -0.0]).as_real(), Some(0.0));
        assert_eq!(
            Datum::map([(2, 1), (1, 1), (2, 3)]),
            Datum::map([(1, 1), (2, 3)])
        );
    }
}
