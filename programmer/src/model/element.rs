//! Compares two sets of flows, resources and tunnels, with no switch.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use ofproto::Flow;
use smallvec::SmallVec;

use super::{
    Cause, Change, Contents, Counts, Place, Report, Resource, ResourceKey, Subject, Tunnel,
    key_hash, same_value,
};

/// One thing on a bridge. It has no numbers for the ports that it names.
#[derive(Clone, Debug)]
pub(crate) enum Element {
    Tunnel(Box<Tunnel>),
    Resource(Box<Resource>),
    Flow(Flow),
}

/// A bridge holds one element for each.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Tunnel(Arc<str>),
    Resource(ResourceKey),
    Flow(u64),
}

impl Element {
    pub(crate) fn flow(mut flow: Flow) -> Self {
        let _ = flow.link(|_| None);
        Self::Flow(flow)
    }

    pub(crate) fn resource(mut resource: Resource) -> Self {
        if let Resource::Group(group) = &mut resource {
            let _ = group.link(|_| None);
        }
        Self::Resource(Box::new(resource))
    }

    pub(crate) fn all_of(contents: Contents) -> impl Iterator<Item = Self> {
        let extras = contents.extras.map(|it| *it).unwrap_or_default();
        let tunnels = extras.tunnels.into_iter().map(|it| Self::Tunnel(it.into()));
        (tunnels.chain(extras.resources.into_iter().map(Self::resource)))
            .chain(contents.flows.into_iter().map(Self::flow))
    }

    pub(crate) fn key(&self) -> Key {
        match self {
            Self::Tunnel(tunnel) => Key::Tunnel(tunnel.name.clone()),
            Self::Resource(resource) => Key::Resource(resource.key()),
            Self::Flow(flow) => Key::Flow(key_hash(flow.view())),
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        match self {
            Self::Tunnel(_) => Subject::Port,
            Self::Resource(resource) => resource.key().0,
            Self::Flow(_) => Subject::Flow,
        }
    }

    /// Sorts as a dump does.
    pub(crate) fn position(&self) -> (Subject, u32, Reverse<u16>) {
        let (number, priority) = match self {
            Self::Tunnel(_) => (0, 0),
            Self::Resource(resource) => (resource.key().1, 0),
            Self::Flow(flow) => (flow.view().table().into(), flow.view().priority()),
        };
        (self.subject(), number, Reverse(priority))
    }

    /// Whether it behaves as another with its key does.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flow(a), Self::Flow(b)) => {
                same_value(a.view(), b.view())
                    && a.port_names().eq(b.port_names())
                    && a.table_names().eq(b.table_names())
            }
            _ => self.to_string() == other.to_string(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tunnel(tunnel) => {
                write!(f, "port {} type={}", tunnel.name, tunnel.interface_type())?;
                let options = tunnel.interface_options();
                (options.iter()).try_for_each(|(key, value)| write!(f, " {key}={value}"))
            }
            Self::Resource(resource) => resource.fmt(f),
            Self::Flow(flow) => flow.fmt(f),
        }
    }
}

/// What turns `before` into `after`. It counts all changes, and lists the first `limit`.
pub(crate) fn compare(
    before: &[Element],
    after: &[(Element, Option<Place>)],
    limit: usize,
) -> Report {
    // Conjunctions from several files may share a key.
    let mut left: HashMap<Key, SmallVec<[usize; 1]>> = HashMap::with_capacity(before.len());
    for (at, element) in before.iter().enumerate() {
        left.entry(element.key()).or_default().push(at);
    }
    let mut take = |element: &Element, fits: &dyn Fn(&Element) -> bool| {
        let candidates = left.get_mut(&element.key())?;
        let found = candidates.iter().position(|&at| fits(&before[at]))?;
        Some(&before[candidates.swap_remove(found)])
    };
    let mut new = Vec::from_iter(after);
    new.retain(|(element, _)| take(element, &|it| it.is_like(element)).is_none());
    let mut counts = Counts {
        unchanged: after.len() - new.len(),
        ..Counts::default()
    };
    let mut pairs = Vec::from_iter(
        (new.into_iter()).map(|(it, place)| (it, take(it, &|_| true), Some((it, place)))),
    );
    let mut gone = Vec::from_iter(left.into_values().flatten());
    gone.sort_unstable();
    pairs.extend((gone.into_iter()).map(|at| (&before[at], Some(&before[at]), None)));

    for (element, before, after) in &pairs {
        *match (element, before, after) {
            (Element::Tunnel(_), None, _) => &mut counts.ports_added,
            (Element::Tunnel(_), _, None) => &mut counts.ports_deleted,
            (Element::Tunnel(_), ..) => &mut counts.ports_modified,
            (_, None, _) => &mut counts.added,
            (_, _, None) => &mut counts.deleted,
            _ => &mut counts.modified,
        } += 1;
    }
    if limit > 0 {
        pairs.sort_by_key(|it| it.0.position());
    }
    let listed = pairs.into_iter().take(limit);
    let changes = listed.map(|(element, before, after)| Change {
        subject: element.subject(),
        before: before.map(Element::to_string),
        after: after.map(|it| it.0.to_string()),
        place: after.and_then(|it| it.1.clone()),
    });
    Report {
        cause: Cause::Revision,
        duration: Duration::ZERO,
        other_flows: 0,
        counts,
        changes: changes.collect(),
        holds: Vec::new(),
    }
}
