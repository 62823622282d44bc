//! Flows: borrowed, owned, and being built.

mod beside;
mod builder;
mod learned;
mod learners;
mod shorthand;
mod spelling;
mod text;
mod view;

use std::convert::Infallible;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};

use crate::action::Joins;
use crate::field::{DP_HASH, Field, RECIRC_ID, to_number};
use crate::port::{NamedPort, Notes};
use crate::table::{self, Renumbered, TableLinks, UNBOUND};
use crate::wire::MAX_BUNDLED_LEN;
use crate::{BuildError, Cookie, InstructionsView, Link, MatchView, PortNo};
use beside::{Beside, Rare, hash_table_name};
pub use builder::FlowBuilder;
pub use learners::Learners;
pub(crate) use text::{Command, FlowLine, parse_flow_line};
pub(crate) use view::DEFAULT_PRIORITY;
pub use view::{FlowFlags, FlowView};

/// Open vSwitch keeps table 254 for itself, and 255 means "all tables".
const LAST_TABLE: u8 = 253;
/// A flow-mod's fixed part takes 48 bytes.
const MAX_BODY_LEN: usize = MAX_BUNDLED_LEN - 48;

/// An owned flow: its bytes, ready to send, and the names of the ports that it uses.
///
/// A flow that was parsed or built is in canonical form: it has the bytes that Open vSwitch dumps
/// after `ovs-ofctl -O OpenFlow13 add-flow` of the same text. Equality ignores [`Flow::line`].
/// Clones share those bytes until one of them changes.
///
/// ```
/// use ofproto::{Flow, Link, PortNo};
///
/// let mut flow: Flow = "tp_dst=22,tcp,actions=output:tap0".parse()?;
/// assert_eq!(flow.link(|_name| Some(PortNo::new(7))), Link::Complete);
/// assert_eq!(flow.to_string(), "tcp,tp_dst=22 actions=output:tap0");
/// assert_eq!(flow.view().to_string(), "tcp,tp_dst=22 actions=output:7");
/// # Ok::<(), ofproto::ParseError>(())
/// ```
#[derive(Clone)]
pub struct Flow {
    /// The match's fields, then the instructions.
    bytes: Arc<[u8]>,
    beside: Beside,
    cookie: Cookie,
    line: Option<NonZeroU32>,
    match_len: u16,
    priority: u16,
    idle_timeout: u16,
    hard_timeout: u16,
    flags: FlowFlags,
    table: u8,
}

impl Flow {
    /// Starts to build a flow in this table.
    pub fn table(table: u8) -> FlowBuilder {
        FlowBuilder::new(table)
    }

    /// A flow with the table, priority and other settings of `head`. `bytes` holds its match,
    /// which is `match_len` long, and then its instructions.
    fn from_parts(head: &FlowView<'_>, bytes: Arc<[u8]>, match_len: usize) -> Self {
        let mut beside = Beside::default();
        if head.importance != 0 || head.unbound_table != 0 || !head.joins.is_empty() {
            let rare = beside.rare_mut();
            (rare.importance, rare.unbound_table) = (head.importance, head.unbound_table);
            rare.joins = head.joins;
        }
        Self {
            bytes,
            beside,
            cookie: head.cookie,
            line: None,
            // The length of every `MatchView` fits in 16 bits.
            match_len: match_len as u16,
            priority: head.priority,
            idle_timeout: head.idle_timeout,
            hard_timeout: head.hard_timeout,
            flags: head.flags,
            table: head.table,
        }
    }

    /// Makes a new flow from `head`, which has its match, and the instructions that `put` appends.
    /// The places that `put` adds to `ports` count from the first byte that it appends.
    pub(crate) fn assemble<E>(
        head: &FlowView<'_>,
        mut ports: Vec<NamedPort>,
        put: impl FnOnce(&mut BytesMut, &mut Vec<NamedPort>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let fields = head.matching.as_bytes();
        let mut bytes = BytesMut::with_capacity(fields.len() + 256);
        bytes.put_slice(fields);
        let in_match = ports.len();
        put(&mut bytes, &mut ports)?;
        if ports.is_empty() {
            return Ok(Self::from_parts(head, bytes[..].into(), fields.len()));
        }
        let notes = Notes::take_from(&mut ports);
        for port in &mut ports[in_match..] {
            port.place.offset += fields.len();
        }
        let mut flow = Self::from_parts(head, bytes[..].into(), fields.len());
        flow.beside.set_ports(ports.into());
        if !notes.tables.is_empty() || !notes.joined.is_empty() {
            let instructions = InstructionsView::trusted(&bytes[fields.len()..]);
            let rare = flow.beside.rare_mut();
            rare.joins = Joins::at(&notes.joined, instructions);
            rare.lacks_table = !notes.tables.is_empty();
            rare.tables = TableLinks::new(notes.tables, &instructions.table_places());
        }
        Ok(flow)
    }

    /// Refuses a flow that cannot be added in a bundle and then read back as it is.
    pub(crate) fn check(&self) -> Result<(), BuildError> {
        let view = self.view();
        let size = view.matching.encoded_len() + view.instructions.as_bytes().len();
        if self.table > LAST_TABLE && view.unbound_table == 0 {
            let message = format!("table {} cannot hold flows", self.table);
            let help = format!("use a table from 0 to {LAST_TABLE}");
            Err(BuildError::new(message, help))
        } else if self.cookie.get() == u64::MAX {
            let help = "to the switch it means \"keep the old cookie\"; choose another";
            Err(BuildError::new("a cookie of all ones is reserved", help))
        } else if let Some(field) = internal_field(view.matching) {
            let message = format!("the switch keeps `{field}` for its own flows");
            Err(BuildError::new(message, "remove it from the match"))
        } else if size > MAX_BODY_LEN {
            let message = format!("the flow takes {size} bytes, and at most {MAX_BODY_LEN} fit");
            let help = "move some actions to a group or another table";
            Err(BuildError::new(message, help))
        } else {
            Ok(())
        }
    }

    /// Borrows it. Named ports appear as the numbers that [`Flow::link`] last wrote.
    #[inline]
    pub fn view(&self) -> FlowView<'_> {
        self.view_of(&self.bytes)
    }

    /// All but its match and its instructions.
    #[inline]
    fn head(&self) -> FlowView<'_> {
        let (matching, instructions) = Default::default();
        FlowView {
            matching,
            instructions,
            ..self.view()
        }
    }

    #[inline]
    fn view_of<'a>(&self, bytes: &'a [u8]) -> FlowView<'a> {
        let (fields, instructions) = bytes.split_at(self.match_len.into());
        let rare = self.beside.rare();
        FlowView {
            importance: rare.map_or(0, |it| it.importance),
            unbound_table: rare.map_or(0, |it| it.unbound_table),
            joins: rare.map_or(Joins::default(), |it| it.joins),
            table: self.table,
            priority: self.priority,
            cookie: self.cookie,
            idle_timeout: self.idle_timeout,
            hard_timeout: self.hard_timeout,
            flags: self.flags,
            matching: MatchView::from_checked(fields),
            instructions: InstructionsView::trusted(instructions),
        }
    }

    /// The flow that its [`view`](Self::view) shows, with no names and no line. It shares the bytes.
    #[doc(hidden)]
    pub fn bare_copy(&self) -> Self {
        Self::from_parts(&self.view(), self.bytes.clone(), self.match_len.into())
    }

    /// The number of its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line.map(NonZeroU32::get)
    }

    /// Records the line that it came from. Zero means that it came from no file.
    pub(crate) fn set_line(&mut self, line: u32) {
        self.line = NonZeroU32::new(line);
    }

    /// Changes the cookie.
    pub fn set_cookie(&mut self, cookie: Cookie) {
        self.cookie = cookie;
    }

    /// Changes the flags.
    pub fn set_flags(&mut self, flags: FlowFlags) {
        self.flags = flags;
    }

    /// Changes the importance.
    pub fn set_importance(&mut self, importance: u16) {
        if importance != self.view().importance {
            self.beside.rare_mut().importance = importance;
        }
    }

    /// The names of the tables that it is in and that it uses, once for each use.
    pub fn table_names(&self) -> impl Iterator<Item = &Arc<str>> {
        (self.beside.rare().into_iter())
            .flat_map(|it| it.table_name.iter().chain(it.tables.names()))
    }

    /// The name of the table that it is in, if it was given one.
    pub(crate) fn table_name(&self) -> Option<&Arc<str>> {
        self.beside.rare()?.table_name.as_ref()
    }

    pub(super) fn set_table_name(&mut self, name: Arc<str>) {
        self.beside.rare_mut().table_name = Some(name);
    }

    /// Writes the numbers of its named tables in place. Call it before [`Flow::link`], which finds
    /// the flow [blocked](Link::Blocked) while one has none.
    pub fn link_tables(&mut self, mut resolve: impl FnMut(&str) -> Option<u8>) {
        if self.beside.rare().is_none() {
            return;
        }
        let rare = self.beside.rare_mut();
        if let Some(name) = &rare.table_name {
            self.table = table::bind(name, &mut resolve);
            let is_unbound = self.table == UNBOUND;
            rare.unbound_table = if is_unbound { hash_table_name(name) } else { 0 };
        }
        if !rare.tables.is_empty() {
            let instructions = &mut Arc::make_mut(&mut self.bytes)[self.match_len.into()..];
            let places = InstructionsView::trusted(instructions).table_places();
            rare.lacks_table = !rare.tables.link(instructions, &places, resolve);
        }
    }

    /// The names of the ports that it uses, once for each use.
    pub fn port_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.beside.ports().iter().map(|port| &port.name)
    }

    /// Writes the numbers of its named ports in place. The names stay, so call it again whenever
    /// a port comes, goes or is renumbered.
    ///
    /// An absent port holds a number that no switch accepts. In a match that number depends on the
    /// name, so flows that differ only in the name of an absent port stay apart.
    pub fn link(&mut self, resolve: impl FnMut(&str) -> Option<PortNo>) -> Link<Self> {
        let lacks_table = |it: &Rare| it.lacks_table || it.unbound_table != 0;
        match self.beside.ports().link_shared(&mut self.bytes, resolve) {
            None => Link::Blocked,
            Some(_) if self.beside.rare().is_some_and(lacks_table) => Link::Blocked,
            Some(absent) if absent.is_empty() => Link::Complete,
            Some(absent) => Link::Partial(self.without_outputs(&absent)),
        }
    }

    fn without_outputs(&self, absent: &[usize]) -> Self {
        let (view, match_len) = (self.view(), usize::from(self.match_len));
        let mut bytes = BytesMut::from(view.matching.as_bytes());
        let is_absent = |offset| absent.binary_search(&(match_len + offset)).is_ok();
        view.instructions
            .put_without_outputs(&is_absent, &mut bytes);
        let mut copy = Self::from_parts(&view, bytes[..].into(), match_len);
        let ports =
            (self.beside.ports()).without(absent, view.port_places(), copy.view().port_places());
        copy.beside = self.beside.with_ports(ports);
        copy.line = self.line;
        copy
    }

    /// The reverse of [`Flow::link`], for a dumped flow: each ordinary port number for which `name`
    /// has an answer becomes a use of that name. Reserved ports, such as `LOCAL`, stay as they are.
    pub fn name_ports(&mut self, name: impl FnMut(PortNo) -> Option<Arc<str>>) {
        let places = self.view().port_places();
        let ports = self.beside.ports().with_names(&self.bytes, places, name);
        self.beside.set_ports(ports);
    }

    /// Drops each `tun_metadata` mask that covers the whole of its option, as the switch does.
    /// `length` gives the length in bytes to which `tun_metadataN` is mapped, for each N.
    ///
    /// Without this, `tun_metadata0=5/0xffffffff` differs from its own dump when the option has
    /// four bytes.
    pub fn fit_to_tlv_lengths(&mut self, length: impl Fn(u8) -> Option<u8>) {
        let view = self.view();
        let length = |field: Field| length(field.option_number()?).map(usize::from);
        let matching = view.matching.without_full_option_masks(length);
        let instructions = view.instructions.without_full_option_masks(length);
        if matching.is_none() && instructions.is_none() {
            return;
        }
        let mut fitted = FlowView {
            matching: matching.as_ref().map_or(view.matching, |m| m.view()),
            instructions: instructions
                .as_deref()
                .map_or(view.instructions, InstructionsView::trusted),
            ..view
        }
        .to_flow();
        let ports =
            (self.beside.ports()).without(&[], view.port_places(), fitted.view().port_places());
        fitted.beside = self.beside.with_ports(ports);
        fitted.line = self.line;
        *self = fitted;
    }

    /// The named ports of its match.
    pub(crate) fn matched_ports(&self) -> impl Iterator<Item = &NamedPort> {
        let end = usize::from(self.match_len);
        self.beside
            .ports()
            .iter()
            .take_while(move |port| port.place.offset < end)
    }

    /// This flow with the instructions, and so the line, of `source`.
    pub(crate) fn with_instructions_of(&self, source: &Self) -> Self {
        let (ours, theirs) = (usize::from(self.match_len), usize::from(source.match_len));
        let in_instructions = source.beside.ports().iter().filter_map(|port| {
            let mut port = port.clone();
            port.place.offset = port.place.offset.checked_sub(theirs)? + ours;
            Some(port)
        });
        let ports = self
            .matched_ports()
            .cloned()
            .chain(in_instructions)
            .collect();
        let head = self.view().with_instructions(InstructionsView::default());
        let Ok(mut flow) = Self::assemble(&head, ports, |out, _| {
            out.extend_from_slice(source.view().instructions().as_bytes());
            Ok::<_, Infallible>(())
        });
        flow.line = source.line;
        if let Some(theirs) = source.beside.rare() {
            let rare = flow.beside.rare_mut();
            (rare.tables, rare.lacks_table) = (theirs.tables.clone(), theirs.lacks_table);
            rare.joins = theirs.joins;
        }
        if let Some(name) = self.table_name() {
            flow.set_table_name(name.clone());
        }
        flow
    }
}

/// The field, if any, for which the switch would answer `OFPBRC_EPERM`.
fn internal_field(canonical: MatchView<'_>) -> Option<Field> {
    canonical
        .iter()
        .map_while(|entry| Some((entry.field().filter(|&f| f <= *RECIRC_ID)?, entry.value())))
        .find(|&(field, value)| field == DP_HASH || (field == RECIRC_ID && to_number(value) != 0))
        .map(|(field, _)| field)
}

impl PartialEq for Flow {
    fn eq(&self, other: &Self) -> bool {
        // Clones need no look at their bytes.
        let is_same = match Arc::ptr_eq(&self.bytes, &other.bytes) {
            true => self.head() == other.head(),
            false => self.view() == other.view(),
        };
        is_same
            && self.beside.ports() == other.beside.ports()
            && self.table_names().eq(other.table_names())
    }
}

impl Eq for Flow {}

impl Hash for Flow {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.view().hash(state);
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.beside.ports().is_empty() && self.table_names().next().is_none() {
            return self.view().fmt(f);
        }
        let mut copy = self.bytes.to_vec();
        let names = self
            .beside
            .ports()
            .renumber_for_printing(&mut copy, self.view().port_places());
        let instructions = &mut copy[self.match_len.into()..];
        let places = self.view().instructions.table_places();
        let taken = places
            .iter()
            .map(|&at| instructions[at])
            .chain([self.table]);
        let mut names = Renumbered::new(names, taken.collect());
        for (at, name) in self
            .beside
            .rare()
            .into_iter()
            .flat_map(|it| it.tables.uses(&places))
        {
            instructions[at] = names.number_for(name);
        }
        let table = (self.table_name()).map_or(self.table, |name| names.number_for(name));
        let view = self.view_of(&copy);
        FlowView { table, ..view }.display_with(&names).fmt(f)
    }
}

crate::lex::debug_as!(Flow, "Flow({})");
