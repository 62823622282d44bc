//! Flows: borrowed, owned, and being built.

mod analysis;
mod builder;
mod builder_actions;
mod edit;
mod learned;
mod text;
mod view;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};

use crate::field::{DP_HASH, Field, RECIRC_ID, to_number};
use crate::port::{NamedPort, PortLinks};
use crate::wire::MAX_BUNDLED_LEN;
use crate::{Cookie, InstructionsView, Link, MatchView, PortNo};
pub use builder::{BuildError, FlowBuilder};
pub(crate) use text::{Command, FlowLine, parse_flow_line};
pub use view::{FlowFlags, FlowView};

/// Open vSwitch keeps table 254 for itself, and 255 means "all tables".
const LAST_TABLE: u8 = 253;
/// A flow-mod's fixed part takes 48 bytes.
const MAX_BODY_LEN: usize = MAX_BUNDLED_LEN - 48;

/// An owned flow: its bytes, ready to send, and the names of the ports that it uses.
///
/// A flow that was parsed or built is in canonical form: it has the bytes that Open vSwitch dumps
/// after `ovs-ofctl -O OpenFlow13 add-flow` of the same text. Equality ignores [`Flow::line`].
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
    bytes: Box<[u8]>,
    ports: PortLinks,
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

    /// A flow with the numbers of `head`, and these bytes in place of its match and instructions.
    fn from_parts(head: &FlowView<'_>, bytes: Box<[u8]>, match_len: usize) -> Self {
        Self {
            bytes,
            ports: PortLinks::default(),
            cookie: head.cookie,
            line: None,
            // No `MatchView` is longer.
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
        for port in &mut ports[in_match..] {
            port.place.offset += fields.len();
        }
        let mut flow = Self::from_parts(head, bytes[..].into(), fields.len());
        flow.ports = ports.into();
        Ok(flow)
    }

    /// Refuses a flow that cannot be added in a bundle and then read back as it is.
    pub(crate) fn check(&self) -> Result<(), BuildError> {
        let view = self.view();
        let size = view.matching.encoded_len() + view.instructions.as_bytes().len();
        if self.table > LAST_TABLE {
            Err(
                BuildError::new(format!("table {} cannot hold flows", self.table))
                    .with_help(format!("use a table from 0 to {LAST_TABLE}")),
            )
        } else if self.cookie.get() == u64::MAX {
            Err(BuildError::new("a cookie of all ones is reserved")
                .with_help("to the switch it means \"keep the old cookie\"; choose another"))
        } else if let Some(field) = internal_field(view.matching) {
            Err(
                BuildError::new(format!("the switch keeps `{field}` for its own flows"))
                    .with_help("remove it from the match"),
            )
        } else if size > MAX_BODY_LEN {
            let message = format!("the flow takes {size} bytes, and at most {MAX_BODY_LEN} fit");
            Err(BuildError::new(message).with_help("move some actions to a group or another table"))
        } else {
            Ok(())
        }
    }

    /// Borrows it. Named ports appear as the numbers that [`Flow::link`] last wrote.
    #[inline]
    pub fn view(&self) -> FlowView<'_> {
        self.view_of(&self.bytes)
    }

    #[inline]
    fn view_of<'a>(&self, bytes: &'a [u8]) -> FlowView<'a> {
        let (fields, instructions) = bytes.split_at(self.match_len.into());
        FlowView {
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

    /// The number of its line in the file that it came from.
    pub fn line(&self) -> Option<u32> {
        self.line.map(NonZeroU32::get)
    }

    /// Zero means that it came from no file.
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

    /// The names of the ports that it uses, once for each use.
    pub fn port_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.ports.iter().map(|port| &port.name)
    }

    /// Writes the numbers of its named ports in place. The names stay, so call it again whenever
    /// a port comes, goes or is renumbered.
    ///
    /// An absent port holds a number that no switch accepts. In a match that number depends on the
    /// name, so flows that differ only in the name of an absent port stay apart.
    pub fn link(&mut self, resolve: impl FnMut(&str) -> Option<PortNo>) -> Link<Self> {
        match self.ports.link(&mut self.bytes, resolve) {
            None => Link::Blocked,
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
        copy.ports = self
            .ports
            .without(absent, view.port_places(), copy.view().port_places());
        copy.line = self.line;
        copy
    }

    /// The reverse of [`Flow::link`], for a dumped flow: each ordinary port number for which `name`
    /// has an answer becomes a use of that name. Reserved ports, such as `LOCAL`, stay as they are.
    pub fn name_ports(&mut self, name: impl FnMut(PortNo) -> Option<Arc<str>>) {
        let places = self.view().port_places();
        self.ports.add_names(&self.bytes, places, name);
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
        fitted.ports = self
            .ports
            .without(&[], view.port_places(), fitted.view().port_places());
        fitted.line = self.line;
        *self = fitted;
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
        self.view() == other.view() && self.ports == other.ports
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
        if self.ports.is_empty() {
            return self.view().fmt(f);
        }
        let mut copy = self.bytes.clone();
        let names = self
            .ports
            .renumber_for_printing(&mut copy, self.view().port_places());
        self.view_of(&copy).display_with(&names).fmt(f)
    }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Flow({self})")
    }
}
