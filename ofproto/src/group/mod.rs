//! Owned groups, whose ports may be named.

mod bucket_builder;
mod builder;
mod draft;
mod edit;
mod text;

use std::fmt;
use std::sync::Arc;

use bytes::BytesMut;

use crate::lex::from_fn;
use crate::message::{ANY_GROUP, Bucket, Entries, GroupType, GroupView, Selection};
use crate::port::{NamedPort, PortLinks, PortNames, PortPlace, PortUse};
use crate::table::{Renumbered, TableLinks};
use crate::version::Dialect;
use crate::wire::{EncodeError, Reader};
use crate::{ActionsView, Link, PortNo};
pub use bucket_builder::BucketBuilder;
pub use builder::GroupBuilder;
pub(crate) use edit::BucketEdit;
pub(crate) use text::{parse, parse_id, starts_with_key};

/// Offsets within a bucket on the wire.
const WATCH_PORT_AT: usize = 4;
const ID_AT: usize = 12;
const ACTIONS_AT: usize = Bucket::HEADER_LEN;

/// Lists of actions that flows share, and a rule for which of the lists get a packet.
///
/// It can have any number of buckets. Only OpenFlow 1.5 can carry more than fit in one message,
/// their ids, or a `selection_method`.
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
    /// The property that holds its selection method, if it has one.
    selection: Box<[u8]>,
    /// Whether the buckets' ids were stated. If they count up from 0, they are not stored.
    has_ids: bool,
    ports: PortLinks,
    tables: TableLinks,
    lacks_table: bool,
    line: Option<u32>,
    lost_selection_method: bool,
}

impl Group {
    /// Starts to build a group that sends each packet to every bucket.
    pub fn all(id: u32) -> GroupBuilder {
        GroupBuilder::new(id, GroupType::All)
    }

    /// Starts to build a group that picks one live bucket, by a hash and the weights.
    pub fn select(id: u32) -> GroupBuilder {
        GroupBuilder::new(id, GroupType::Select)
    }

    /// Starts to build a group that has exactly one bucket.
    pub fn indirect(id: u32) -> GroupBuilder {
        GroupBuilder::new(id, GroupType::Indirect)
    }

    /// Starts to build a group that uses its first live bucket.
    pub fn fast_failover(id: u32) -> GroupBuilder {
        GroupBuilder::new(id, GroupType::FastFailover)
    }

    /// The number by which flows name it.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// Whether its text had a `selection_method`. Sent in a version before OpenFlow 1.5, the group
    /// uses the switch's default hash instead, which deserves a warning.
    pub fn lost_selection_method(&self) -> bool {
        self.lost_selection_method
    }

    /// Borrows it. Named ports appear as the numbers that [`Group::link`] last wrote.
    pub fn view(&self) -> GroupView<'_> {
        let selection = Selection::find(&mut Reader::new(&self.selection)).unwrap_or_default();
        GroupView::new(self.id, self.kind, Entries::trusted(&self.buckets))
            .with_selection(selection)
    }

    /// The meters that its buckets use, once for each use.
    pub fn meters(&self) -> impl Iterator<Item = u32> {
        (self.view().buckets().into_iter()).flat_map(|bucket| bucket.actions().meters())
    }

    /// Takes away its selection method and its buckets' ids, as OpenFlow 1.3 and 1.4 do. Returns
    /// whether that changes it.
    pub fn strip_for_1_3(&mut self) -> bool {
        let had_any = !self.selection.is_empty() || self.view().has_own_ids();
        self.selection = Box::default();
        self.has_ids = false;
        self.set_ids(std::iter::repeat(None));
        had_any
    }

    /// Adds the buckets of `other` after its own, as an insert does. Their ports must be numbers.
    pub fn append_buckets(&mut self, other: GroupView<'_>) {
        let ids: Vec<Option<u32>> = self.view().numbered_buckets().map(|it| it.id()).collect();
        self.set_ids(ids);
        for bucket in other.buckets() {
            put_bucket(bucket, bucket.actions(), &mut self.buckets);
        }
        self.settle_ids();
    }

    /// The names of the tables that it uses, once for each use.
    pub fn table_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.tables.names()
    }

    /// Writes the numbers of its named tables in place, as
    /// [`Flow::link_tables`](crate::Flow::link_tables) does.
    pub fn link_tables(&mut self, resolve: impl FnMut(&str) -> Option<u8>) {
        if !self.tables.is_empty() {
            let places = self.table_places();
            self.lacks_table = !self.tables.link(&mut self.buckets, &places, resolve);
        }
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

    /// Whether `dumped`, from the switch, is this group as it was last linked. Actions with one
    /// effect are the same. Ids and the selection method count only if the dump's version shows
    /// them, and ids only if this group states them.
    pub fn same_as_dumped(&self, dumped: &Self) -> bool {
        let (ours, theirs) = (self.view(), dumped.view());
        let settings = |it: &Bucket<'_>| {
            let id = it.id().filter(|_| self.has_ids && dumped.has_ids);
            (id, it.weight(), it.watch_port(), it.watch_group())
        };
        let same_bucket = |(a, b): (Bucket<'_>, Bucket<'_>)| {
            settings(&a) == settings(&b) && a.actions().same_effect(b.actions())
        };
        let same_buckets = || {
            ours.buckets().iter().count() == theirs.buckets().iter().count()
                && std::iter::zip(ours.buckets(), theirs.buckets()).all(same_bucket)
        };
        (self.id, self.kind) == (dumped.id, dumped.kind)
            && (!dumped.has_ids && dumped.selection.is_empty() || same_selection(ours, theirs))
            && (self.buckets == dumped.buckets || same_buckets())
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
        if self.lacks_table {
            return Link::Blocked;
        }
        if absent.is_empty() {
            return Link::Complete;
        }
        self.without(&absent).map_or(Link::Blocked, Link::Partial)
    }

    /// A copy without the uses of absent ports, whose sorted places are `absent`. It is `None` if
    /// one is used for anything but an output or a watch.
    fn without(&self, mut absent: &[PortPlace]) -> Option<Self> {
        let mut copy = Self::empty(self.id, self.kind);
        copy.line = self.line;
        copy.selection.clone_from(&self.selection);
        copy.has_ids = self.has_ids;
        // A bucket's id decides which connections it gets, so it stays when another is left out.
        let mut ids = self.view().numbered_buckets().map(|it| it.id());
        for (start, mut bucket) in self.buckets_with_offsets() {
            bucket = bucket.with_id(ids.next()?.filter(|_| self.has_ids));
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
        copy.settle_ids();
        Some(copy)
    }

    /// The reverse of [`Group::link`], for a dumped group, as
    /// [`Flow::name_ports`](crate::Flow::name_ports) is for a flow.
    pub fn name_ports(&mut self, name: impl FnMut(PortNo) -> Option<Arc<str>>) {
        let places = self.port_places();
        self.ports = self.ports.with_names(&self.buckets, places, name);
    }

    /// Every port number in its buckets, with repeats.
    pub fn ports(&self) -> impl Iterator<Item = PortNo> {
        self.port_places()
            .into_iter()
            .map(|place| place.read(&self.buckets))
    }

    pub(crate) fn copy_of(view: GroupView<'_>) -> Self {
        let mut group = Self::empty(view.id(), view.kind());
        for bucket in view.buckets() {
            put_bucket(bucket, bucket.actions(), &mut group.buckets);
        }
        group.has_ids = view.buckets().dialect() >= Dialect::V1_5
            || view.buckets().iter().any(|it| it.id().is_some());
        group.settle_ids();
        // A selection that cannot be encoded cannot be sent either.
        let _ = group.set_selection(view.selection());
        group
    }

    fn set_selection(&mut self, selection: Option<Selection<'_>>) -> Result<(), EncodeError> {
        let mut bytes = BytesMut::new();
        selection.map_or(Ok(()), |it| it.put(&mut bytes))?;
        self.selection = bytes[..].into();
        Ok(())
    }

    fn set_ids(&mut self, ids: impl IntoIterator<Item = Option<u32>>) {
        let starts: Vec<usize> = self
            .buckets_with_offsets()
            .map(|(start, _)| start)
            .collect();
        for (start, id) in starts.into_iter().zip(ids) {
            let stored = id.map_or(0, |id| id.wrapping_add(1));
            self.buckets[start + ID_AT..][..4].copy_from_slice(&stored.to_be_bytes());
        }
    }

    /// Stores every id or none, so that equal groups have equal bytes.
    fn settle_ids(&mut self) {
        let (view, has_own) = (self.view(), self.view().has_own_ids());
        let ids = view
            .numbered_buckets()
            .map(|it| it.id().filter(|_| has_own));
        self.set_ids(ids.collect::<Vec<Option<u32>>>());
    }

    fn table_places(&self) -> Vec<usize> {
        let places = self.buckets_with_offsets().flat_map(|(start, bucket)| {
            (bucket.actions().table_places()).map(move |offset| start + ACTIONS_AT + offset)
        });
        places.collect()
    }

    /// The offset and the name of each use of a named table.
    fn named_tables(&self) -> Vec<(usize, Arc<str>)> {
        if self.tables.is_empty() {
            return Vec::new();
        }
        let places = self.table_places();
        (self
            .tables
            .uses(&places)
            .map(|(at, name)| (at, name.clone())))
        .collect()
    }

    fn empty(id: u32, kind: GroupType) -> Self {
        Self {
            id,
            kind,
            buckets: BytesMut::new(),
            selection: Box::default(),
            has_ids: false,
            ports: PortLinks::default(),
            tables: TableLinks::default(),
            lacks_table: false,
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

    pub(crate) fn at_line(self, line: u32) -> Self {
        let line = Some(line);
        Self { line, ..self }
    }

    /// Prints its port numbers, as last linked, under these names.
    pub fn display_with<'a>(&'a self, names: &'a dyn PortNames) -> impl fmt::Display {
        from_fn(move |f| text::write_group(f, self.view(), names))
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
        .with_id(bucket.id())
        .put_stored(out)
        .expect("a bucket's length was checked when it was made");
}

impl<'a> From<&'a Group> for GroupView<'a> {
    fn from(group: &'a Group) -> Self {
        group.view()
    }
}

/// Ignores the [`line`](Self::line).
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.kind, &self.buckets) == (other.id, other.kind, &other.buckets)
            && (&self.ports, &self.tables) == (&other.ports, &other.tables)
            && same_selection(self.view(), other.view())
    }
}

fn same_selection(a: GroupView<'_>, b: GroupView<'_>) -> bool {
    match (a.selection(), b.selection()) {
        (Some(a), Some(b)) => a.same_as(&b),
        (a, b) => a.is_none() && b.is_none(),
    }
}

/// Named ports and tables are printed by name.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut copy = self.clone();
        let ports = (self.ports).renumber_for_printing(&mut copy.buckets, self.port_places());
        let places = self.table_places();
        let mut names = Renumbered::new(ports, places.iter().map(|&at| self.buckets[at]).collect());
        for (at, name) in self.tables.uses(&places) {
            copy.buckets[at] = names.number_for(name);
        }
        copy.display_with(&names).fmt(f)
    }
}
