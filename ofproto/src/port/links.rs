//! The named ports of a flow or a group, and how they get their numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::{NamedPort, PortNo, PortPlace, PortUse};

/// What [`Flow::link`](crate::Flow::link) or [`Group::link`](crate::Group::link) could do: all,
/// part or nothing. There will be no other outcome, so a `match` needs no wildcard.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub enum Link<T> {
    /// Every named port has its number.
    Complete,
    /// Some ports are absent. This is the flow or group without its plain outputs to them.
    Partial(T),
    /// An absent port is used in some other way, so nothing can be installed.
    Blocked,
}

/// The places in some encoded bytes whose numbers come from names, in order of offset. It takes no
/// heap for one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PortLinks(SmallVec<[NamedPort; 1]>);

impl From<Vec<NamedPort>> for PortLinks {
    fn from(mut ports: Vec<NamedPort>) -> Self {
        ports.sort_unstable_by_key(|port| port.place.offset);
        let mut ports = SmallVec::from_vec(ports);
        ports.shrink_to_fit();
        Self(ports)
    }
}

impl PortLinks {
    pub(crate) const NONE: Self = Self(SmallVec::new_const());

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, NamedPort> {
        self.0.iter()
    }

    fn name_at(&self, offset: usize) -> Option<&Arc<str>> {
        let index = self
            .0
            .binary_search_by_key(&offset, |port| port.place.offset);
        index.ok().map(|index| &self.0[index].name)
    }

    /// Writes each name's number, or else its placeholder. Returns the sorted offsets of the plain
    /// outputs to absent ports, or `None` if an absent port is used in any other way.
    pub(crate) fn link(
        &self,
        bytes: &mut [u8],
        resolve: impl FnMut(&str) -> Option<PortNo>,
    ) -> Option<Vec<usize>> {
        self.link_with(resolve, |place, number| place.write(bytes, number))
    }

    /// As [`Self::link`]. The bytes stay shared unless a number changes.
    pub(crate) fn link_shared(
        &self,
        bytes: &mut Arc<[u8]>,
        resolve: impl FnMut(&str) -> Option<PortNo>,
    ) -> Option<Vec<usize>> {
        self.link_with(resolve, |place, number| {
            if place.read(bytes) != number {
                place.write(Arc::make_mut(bytes), number);
            }
        })
    }

    fn link_with(
        &self,
        mut resolve: impl FnMut(&str) -> Option<PortNo>,
        mut write: impl FnMut(&PortPlace, PortNo),
    ) -> Option<Vec<usize>> {
        let (mut absent, mut is_blocked) = (Vec::new(), false);
        for NamedPort { place, name } in self.iter() {
            let number = resolve(name).filter(|port| port.is_linkable());
            write(place, number.unwrap_or_else(|| PortNo::placeholder(name)));
            match (number, place.usage) {
                (Some(_), _) => {}
                (None, PortUse::Output) => absent.push(place.offset),
                (None, _) => is_blocked = true,
            }
        }
        (!is_blocked).then_some(absent)
    }

    /// Asks `name` for the name of each port at `places` in `bytes`, unless the port is reserved or
    /// has a name already.
    pub(crate) fn with_names(
        &self,
        bytes: &[u8],
        places: Vec<PortPlace>,
        mut name: impl FnMut(PortNo) -> Option<Arc<str>>,
    ) -> Self {
        let named = places.into_iter().filter_map(|place| {
            let number = Some(place.read(bytes)).filter(|number| !number.is_reserved());
            let name = self
                .name_at(place.offset)
                .cloned()
                .or_else(|| name(number?))?;
            Some(NamedPort { place, name })
        });
        named.collect::<Vec<_>>().into()
    }

    /// The links for a copy of the bytes that lacks the outputs at the `absent` offsets. `old` and
    /// `new` are all the places of port numbers in the original and in the copy.
    pub(crate) fn without(
        &self,
        absent: &[usize],
        old: Vec<PortPlace>,
        new: Vec<PortPlace>,
    ) -> Self {
        let kept = old
            .iter()
            .filter(|place| absent.binary_search(&place.offset).is_err());
        let moved = kept.zip(new).filter_map(|(old, place)| {
            let name = self.name_at(old.offset)?.clone();
            Some(NamedPort { place, name })
        });
        moved.collect::<Vec<_>>().into()
    }

    /// Prepares a copy of the bytes for printing: gives each name a number that no other of the
    /// `places` holds, and returns the names by those numbers. The real numbers will not do, as
    /// a port may be absent, or also be written as a number.
    pub(crate) fn renumber_for_printing(
        &self,
        copy: &mut [u8],
        places: Vec<PortPlace>,
    ) -> BTreeMap<PortNo, &str> {
        let taken: BTreeSet<_> = places.iter().map(|place| place.read(copy)).collect();
        let mut free = (1..)
            .map(PortNo::new)
            .filter(|number| !taken.contains(number));
        let mut names = BTreeMap::new();
        for (port, number) in self.iter().zip(&mut free) {
            port.place.write(copy, number);
            names.insert(number, &*port.name);
        }
        names
    }
}
