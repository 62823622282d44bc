//! Groups, meters and TLV mappings: the things that flows refer to by number.

use std::collections::BTreeMap;
use std::fmt;

use ofproto::{FlowView, Group, Meter, TlvMapping};

use crate::ports::PortMap;
use crate::report::Subject;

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

impl Resource {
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

    /// The groups that this one chains to or watches.
    pub(crate) fn needs(&self) -> impl Iterator<Item = ResourceKey> {
        self.as_group()
            .into_iter()
            .flat_map(Group::groups)
            .map(|id| (Subject::Group, id))
    }

    /// Without port names.
    pub(crate) fn as_dumped(&self) -> Self {
        self.as_group().map_or_else(
            || self.clone(),
            |group| Self::Group(group.view().to_group()),
        )
    }

    pub(crate) fn same_as_dumped(&self, dumped: &Self) -> bool {
        match (self, dumped) {
            (Self::Group(group), Self::Group(dumped)) => group.same_as_dumped(dumped),
            _ => self == dumped,
        }
    }

    pub(crate) fn text(&self, ports: &PortMap) -> String {
        match self {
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
            Self::Group(group) => group.fmt(f),
        }
    }
}

/// The groups and the meter that a flow needs.
pub(crate) fn needs(flow: FlowView<'_>) -> impl Iterator<Item = ResourceKey> {
    let groups = flow.groups().map(|id| (Subject::Group, id));
    groups.chain(flow.meters().map(|id| (Subject::Meter, id)))
}
