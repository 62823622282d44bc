//! Owned groups, whose ports may be named.

mod text;

use std::sync::Arc;

use bytes::BytesMut;

use crate::message::{ANY_GROUP, Bucket, Entries, Entry, GroupType, GroupView};
use crate::port::{NamedPort, PortLinks, PortPlace, PortUse};
use crate::{ActionsView, Link, PortNo};

/// Offsets within a bucket on the wire.
const WATCH_PORT_AT: usize = 4;
const ACTIONS_AT: usize = Bucket::HEADER_LEN;

/// Lists of actions that flows share, and a rule for which of the lists get a packet.
///
/// OpenFlow 1.3 can neither set nor show a `selection_method`. Like `ovs-ofctl -O OpenFlow13`, the
/// parser reads one and leaves it out; see [`Group::lost_selection_method`].
///
/// ```
/// use ofproto::{Group, Link, PortNo};
///
/// let mut group: Group = "group_id=1,type=all,bucket=output:tap0".parse()?;
/// assert_eq!(group.link(|_name| Some(PortNo::new(7))), Link::Complete);
/// assert_eq!(group.view().to_string(), "group_id=1,type=all,bucket=actions=output:7");
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Clone, Eq)]
pub struct Group {
    id: u32,
    kind: GroupType,
    buckets: BytesMut,
    ports: PortLinks,
    line: Option<u32>,
    lost_selection_method: bool,
}

impl Group {
    /// The number by which flows name it.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// Whether its text had a `selection_method`. Once sent, the group uses the switch's default
    /// hash instead, which deserves a warning.
    pub fn lost_selection_method(&self) -> bool {
        self.lost_selection_method
    }

    /// Borrows it. Named ports appear as the numbers that [`Group::link`] last wrote.
    pub fn view(&self) -> GroupView<'_> {
        GroupView::new(self.id, self.kind, Entries::trusted(&self.buckets))
    }

    /// The groups that its buckets watch or send packets to, once for each use.
    pub fn groups(&self) -> impl Iterator<Item = u32> {
        self.view().buckets().into_iter().flat_map(|bucket| {
            let watched = Some(bucket.watch_group()).filter(|&id| id != ANY_GROUP);
            watched.into_iter().chain(bucket.actions().groups())
        })
    }

    /// As [`FlowView::tunnel_option_lengths`](crate::FlowView::tunnel_option_lengths).
    pub fn tunnel_option_lengths(&self) -> impl Iterator<Item = (u8, usize)> {
        (self.view().buckets().into_iter())
            .flat_map(|bucket| bucket.actions().flatten())
            .filter_map(crate::action::SetField::of_option)
    }

    /// Whether `dumped`, from the switch, is this group as it was last linked.
    pub fn same_as_dumped(&self, dumped: &Self) -> bool {
        let canonical = |group: &Self| {
            let mut buckets = BytesMut::new();
            for bucket in group.view().buckets() {
                put_bucket(bucket, bucket.actions().canonical().view(), &mut buckets);
            }
            buckets
        };
        (self.id, self.kind) == (dumped.id, dumped.kind)
            && (self.buckets == dumped.buckets || canonical(self) == canonical(dumped))
    }

    /// The names of the ports that it uses, once for each use.
    pub fn port_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.ports.iter().map(|port| &port.name)
    }

    /// Writes the numbers of its named ports in place, as [`Flow::link`](crate::Flow::link) does.
    ///
    /// A [partial](Link::Partial) group also lacks the buckets that only an absent port could make
    /// live. It holds port numbers, and no names.
    pub fn link(&mut self, mut resolve: impl FnMut(&str) -> Option<PortNo>) -> Link<Self> {
        let mut is_present = Vec::new();
        self.ports.link(&mut self.buckets, |name| {
            let number = resolve(name).filter(|port| port.is_linkable());
            is_present.push(number.is_some());
            number
        });
        let absent: Vec<_> = std::iter::zip(self.ports.iter(), is_present)
            .filter_map(|(NamedPort { place, .. }, is_present)| (!is_present).then_some(*place))
            .collect();
        if absent.is_empty() {
            return Link::Complete;
        }
        self.without(&absent).map_or(Link::Blocked, Link::Partial)
    }

    /// A copy that does without the ports at the `absent` places, which are in order.
    fn without(&self, mut absent: &[PortPlace]) -> Option<Self> {
        let mut copy = Self::empty(self.id, self.kind);
        copy.line = self.line;
        for (start, mut bucket) in self.buckets_with_offsets() {
            let count = absent.partition_point(|place| place.offset < start + length(bucket));
            let mut here = absent.split_off(..count)?;
            if here
                .first()
                .is_some_and(|it| it.offset == start + WATCH_PORT_AT)
            {
                // Leaving out a bucket that cannot be live lets the group fail over.
                if bucket.watch_group() == ANY_GROUP {
                    continue;
                }
                bucket = bucket.with_watch_port(PortNo::ANY);
                here = &here[1..];
            }
            if here.iter().any(|place| place.usage != PortUse::Output) {
                return None;
            }
            let is_absent = |offset| {
                let offset = start + ACTIONS_AT + offset;
                here.binary_search_by_key(&offset, |it| it.offset).is_ok()
            };
            let mut actions = BytesMut::new();
            bucket
                .actions()
                .put_without_outputs(&is_absent, &mut actions);
            put_bucket(bucket, ActionsView::trusted(&actions), &mut copy.buckets);
        }
        Some(copy)
    }

    /// The reverse of [`Group::link`], for a dumped group, as
    /// [`Flow::name_ports`](crate::Flow::name_ports) is for a flow.
    pub fn name_ports(&mut self, name: impl FnMut(PortNo) -> Option<Arc<str>>) {
        let places = self.port_places();
        self.ports.add_names(&self.buckets, places, name);
    }

    /// Every port number in its buckets, with repeats.
    pub fn ports(&self) -> impl Iterator<Item = PortNo> {
        self.port_places()
            .into_iter()
            .map(|place| place.read(&self.buckets))
    }

    fn empty(id: u32, kind: GroupType) -> Self {
        Self {
            id,
            kind,
            buckets: BytesMut::new(),
            ports: PortLinks::default(),
            line: None,
            lost_selection_method: false,
        }
    }

    fn buckets_with_offsets(&self) -> impl Iterator<Item = (usize, Bucket<'_>)> {
        self.view().buckets().into_iter().scan(0, |next, bucket| {
            Some((std::mem::replace(next, *next + length(bucket)), bucket))
        })
    }

    fn port_places(&self) -> Vec<PortPlace> {
        let mut places = Vec::new();
        for (start, bucket) in self.buckets_with_offsets() {
            places.push(watch_place(start));
            places.extend(bucket.actions().port_places().into_iter().map(|place| {
                let offset = start + ACTIONS_AT + place.offset;
                PortPlace { offset, ..place }
            }));
        }
        places
    }
}

fn length(bucket: Bucket<'_>) -> usize {
    ACTIONS_AT + bucket.actions().as_bytes().len()
}

fn watch_place(bucket_start: usize) -> PortPlace {
    PortPlace {
        offset: bucket_start + WATCH_PORT_AT,
        usage: PortUse::Wide,
    }
}

/// Appends `bucket` with other actions, or with its own if those are too long for a bucket.
fn put_bucket(bucket: Bucket<'_>, actions: ActionsView<'_>, out: &mut BytesMut) {
    Bucket::new(actions)
        .unwrap_or(bucket)
        .with_weight(bucket.weight())
        .with_watch_port(bucket.watch_port())
        .with_watch_group(bucket.watch_group())
        .encode(out)
        .expect("a bucket's length was checked when it was made");
}

impl GroupView<'_> {
    /// A copy, byte for byte.
    pub fn to_group(&self) -> Group {
        let mut group = Group::empty(self.id(), self.kind());
        for bucket in self.buckets() {
            put_bucket(bucket, bucket.actions(), &mut group.buckets);
        }
        group
    }
}

impl<'a> From<&'a Group> for GroupView<'a> {
    fn from(group: &'a Group) -> Self {
        group.view()
    }
}

/// Ignores the [`line`](Self::line) and a lost selection method.
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.kind, &self.buckets, &self.ports)
            == (other.id, other.kind, &other.buckets, &other.ports)
    }
}
