//! Groups, meters and TLV mappings: the things that flows refer to by number.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, slice};

use ofproto::message::{Entries, GroupMod, GroupType, GroupView, Message, MeterMod, TlvTableMod};
use ofproto::text::PortNames;
use ofproto::{FlowView, Group, Meter, TlvMapping};

use super::Subject;

/// Sorts in the order in which the switch needs them.
pub(crate) type ResourceKey = (Subject, u32);

/// What the switch holds.
pub(crate) type Resources = BTreeMap<ResourceKey, Resource>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Resource {
    TlvMapping(TlvMapping),
    Meter(Meter),
    Group(Group),
}

/// Marks a group of which only the id is known.
const UNREAD: GroupType = GroupType::Other(u8::MAX);

impl Resource {
    pub(crate) fn unread_group(id: u32) -> Self {
        Self::Group(GroupView::new(id, UNREAD, Entries::default()).to_group())
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.as_group().is_some_and(|it| it.view().kind() == UNREAD)
    }

    pub(crate) fn key(&self) -> ResourceKey {
        match self {
            Self::TlvMapping(mapping) => (Subject::TlvMapping, mapping.index().into()),
            Self::Meter(meter) => (Subject::Meter, meter.id()),
            Self::Group(group) => (Subject::Group, group.id()),
        }
    }

    pub(crate) fn line(&self) -> Option<u32> {
        match self {
            Self::TlvMapping(mapping) => mapping.line(),
            Self::Meter(meter) => meter.line(),
            Self::Group(group) => group.line(),
        }
    }

    pub(crate) fn as_group(&self) -> Option<&Group> {
        match self {
            Self::Group(group) => Some(group),
            _ => None,
        }
    }

    pub(crate) fn as_tlv_mapping(&self) -> Option<&TlvMapping> {
        match self {
            Self::TlvMapping(mapping) => Some(mapping),
            _ => None,
        }
    }

    /// The ports that a group names.
    pub(crate) fn port_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.as_group().into_iter().flat_map(Group::port_names)
    }

    /// The message that creates it.
    pub(crate) fn add_message(&self) -> Message<'_> {
        match self {
            Self::TlvMapping(it) => Message::TlvTableMod(TlvTableMod::add(slice::from_ref(it))),
            Self::Meter(meter) => Message::MeterMod(MeterMod::add(meter)),
            Self::Group(group) => Message::GroupMod(GroupMod::add(group)),
        }
    }

    /// The groups that this one chains to or watches, and the meters in its buckets.
    pub(crate) fn needs(&self) -> impl Iterator<Item = ResourceKey> {
        self.as_group().into_iter().flat_map(|group| {
            let groups = group.groups().map(|id| (Subject::Group, id));
            groups.chain(group.meters().map(|id| (Subject::Meter, id)))
        })
    }

    /// Without port names.
    pub(crate) fn as_dumped(&self) -> Self {
        match self {
            Self::Group(group) => Self::Group(group.view().to_group()),
            other => other.clone(),
        }
    }

    pub(crate) fn same_as_dumped(&self, dumped: &Self) -> bool {
        match (self, dumped) {
            (Self::Group(group), Self::Group(dumped)) => group.same_as_dumped(dumped),
            _ => self == dumped,
        }
    }

    pub(crate) fn text(&self, ports: &dyn PortNames) -> String {
        match self {
            Self::Group(group) if self.is_unread() => {
                format!("# group_id={} was not read", group.id())
            }
            Self::Group(group) => group.display_with(ports).to_string(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TlvMapping(mapping) => mapping.fmt(f),
            Self::Meter(meter) => meter.fmt(f),
            Self::Group(group) if self.is_unread() => write!(f, "group_id={}", group.id()),
            Self::Group(group) => group.fmt(f),
        }
    }
}

/// The groups and the meter that a flow needs.
pub(crate) fn needs(flow: FlowView<'_>) -> impl Iterator<Item = ResourceKey> {
    let groups = flow.groups().map(|id| (Subject::Group, id));
    groups.chain(flow.meters().map(|id| (Subject::Meter, id)))
}

/// Whether all the groups and meters have gone at once. A flush spares the TLV mappings.
pub(crate) fn were_flushed<T>(before: &BTreeMap<ResourceKey, T>, after: &Resources) -> bool {
    let is_flushable = |key: &ResourceKey| key.0 != Subject::TlvMapping;
    before.keys().any(is_flushable) && !after.keys().any(is_flushable)
}
