//! A borrowed flow.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::Flow;
use super::learned::{could_make, could_make_match};
use super::text::write_flow;
use crate::action::{Action, InstructionsBuilder, Joins, Learn, SetField, parse_instructions};
use crate::lex::{ParseError, from_fn};
use crate::matching::Spelling;
use crate::port::{NamedPort, NoNames, PortNames, PortPlace};
use crate::{Cookie, InstructionsView, MatchView, PortNo};

/// The priority of a flow that states none.
pub(crate) const DEFAULT_PRIORITY: u16 = 0x8000;

bitflags::bitflags! {
    /// The options that a flow is added with. The switch stores and dumps them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FlowFlags: u16 {
        /// Tell the controllers when the flow is removed.
        const SEND_FLOW_REM = 1 << 0;
        /// Refuse the flow if a packet could match both it and another of its priority.
        const CHECK_OVERLAP = 1 << 1;
        /// Zero the counters of the flow that this one replaces.
        const RESET_COUNTS = 1 << 2;
        /// The switch need not count packets.
        const NO_PACKET_COUNTS = 1 << 3;
        /// The switch need not count bytes.
        const NO_BYTE_COUNTS = 1 << 4;
    }
}

impl FlowFlags {
    /// Each flag's word in text.
    pub(crate) const WORDS: [(&str, Self); 5] = [
        ("send_flow_rem", Self::SEND_FLOW_REM),
        ("check_overlap", Self::CHECK_OVERLAP),
        ("reset_counts", Self::RESET_COUNTS),
        ("no_packet_counts", Self::NO_PACKET_COUNTS),
        ("no_byte_counts", Self::NO_BYTE_COUNTS),
    ];
}

/// A flow that borrows its match and instructions, from a message or from a [`Flow`].
///
/// Views are equal when their bytes are. It prints as one line that `ovs-ofctl add-flows` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, getset::CopyGetters)]
pub struct FlowView<'a> {
    /// The table that holds it.
    #[getset(get_copy = "pub")]
    pub(crate) table: u8,
    /// Of the flows that match a packet, the one with the highest priority applies.
    #[getset(get_copy = "pub")]
    pub(crate) priority: u16,
    /// Its cookie; zero if it has none.
    #[getset(get_copy = "pub")]
    pub(crate) cookie: Cookie,
    /// Seconds without a packet until it expires; zero for never.
    #[getset(get_copy = "pub")]
    pub(crate) idle_timeout: u16,
    /// Seconds from being added until it expires; zero for never.
    #[getset(get_copy = "pub")]
    pub(crate) hard_timeout: u16,
    /// Its options.
    #[getset(get_copy = "pub")]
    pub(crate) flags: FlowFlags,
    /// A full table evicts flows of lower importance first. It needs OpenFlow 1.4.
    #[getset(get_copy = "pub")]
    pub(crate) importance: u16,
    /// The packets that it applies to.
    #[getset(get_copy = "pub")]
    pub(crate) matching: MatchView<'a>,
    /// What it does with them.
    #[getset(get_copy = "pub")]
    pub(crate) instructions: InstructionsView<'a>,
    /// A hash of its table's name while that has no number, and else zero.
    pub(crate) unbound_table: u32,
    pub(crate) joins: Joins,
}

/// The flow `actions=drop`: table 0, the default priority, and nothing else.
impl Default for FlowView<'_> {
    #[inline]
    fn default() -> Self {
        Self {
            table: 0,
            priority: DEFAULT_PRIORITY,
            cookie: Cookie::default(),
            idle_timeout: 0,
            hard_timeout: 0,
            flags: FlowFlags::empty(),
            matching: MatchView::default(),
            instructions: InstructionsView::default(),
            importance: 0,
            unbound_table: 0,
            joins: Joins::default(),
        }
    }
}

impl<'a> FlowView<'a> {
    /// A number that two flows share only if they are in one table. Unlike [`table`](Self::table),
    /// it tells apart tables whose names have no numbers yet.
    #[inline]
    pub fn table_key(&self) -> u32 {
        self.unbound_table << 8 | u32::from(self.table)
    }

    /// The same flow with another match.
    #[must_use]
    pub fn with_matching(self, matching: MatchView<'a>) -> Self {
        Self { matching, ..self }
    }

    /// The same flow with other instructions.
    #[must_use]
    pub fn with_instructions(self, instructions: InstructionsView<'a>) -> Self {
        Self {
            instructions,
            joins: Joins::default(),
            ..self
        }
    }

    /// The same flow with another [`importance`](Self::importance).
    #[must_use]
    pub fn with_importance(self, importance: u16) -> Self {
        Self { importance, ..self }
    }

    /// A copy, byte for byte.
    pub fn to_flow(&self) -> Flow {
        let (fields, instructions) = (self.matching.as_bytes(), self.instructions.as_bytes());
        let (mut room, length) = ([0; 256], fields.len() + instructions.len());
        // Most flows fit on the stack, which spares an allocation.
        let bytes = match room.get_mut(..length) {
            Some(room) => {
                room[..fields.len()].copy_from_slice(fields);
                room[fields.len()..].copy_from_slice(instructions);
                (*room).into()
            }
            None => [fields, instructions].concat().into(),
        };
        Flow::from_parts(self, bytes, fields.len())
    }

    /// A copy in canonical form; see [`MatchView::canonical`].
    pub fn canonical(&self) -> Flow {
        self.normalized(Spelling::Strict)
    }

    /// As [`canonical`](Self::canonical), but a match that only OpenFlow 1.0 can dump stays as it is.
    pub fn exact(&self) -> Flow {
        self.normalized(Spelling::Exact)
    }

    fn normalized(&self, spelling: Spelling) -> Flow {
        let matching = self.matching.normalized(spelling);
        let fields = matching.as_bytes();
        let mut bytes = BytesMut::with_capacity(fields.len() + self.instructions.as_bytes().len());
        bytes.put_slice(fields);
        self.instructions.put_canonical(&mut bytes);
        Flow::from_parts(self, bytes[..].into(), fields.len())
    }

    /// For a dumped OpenFlow 1.0 flow whose `strip_vlan` 1.3 would refuse, the flow that its text
    /// stands for, which does the same by clearing `vlan_tci`.
    pub fn portable(&self) -> Option<Flow> {
        let instructions = self.rewrite_strip_vlan()?;
        let mut flow: FlowView<'_> = *self;
        flow.instructions = InstructionsView::trusted(&instructions);
        Some(flow.canonical())
    }

    /// Whether OpenFlow 1.0 may have written it. The switch gives all such flows `reset_counts`.
    pub(super) fn may_be_legacy(&self) -> bool {
        self.flags.contains(FlowFlags::RESET_COUNTS)
    }

    /// OpenFlow 1.0's `strip_vlan` is dumped as a `pop_vlan`, which 1.3 refuses unless the flow
    /// matches a tag. If the flow may have one, this prints and parses its instructions again,
    /// which turns that `pop_vlan` into a write to `vlan_tci`.
    fn rewrite_strip_vlan(&self) -> Option<BytesMut> {
        let is_pop = |action| matches!(action, Action::PopVlan(_));
        let may_strip = self.may_be_legacy()
            && !self.matching.layers().has_vlan
            && self.instructions.flatten().any(is_pop);
        if !may_strip {
            return None;
        }
        let (text, mut out) = (self.instructions.to_string(), BytesMut::new());
        self.parse_instructions(&text, &mut out, &mut Vec::new())
            .ok()?;
        Some(out)
    }

    /// Prints as [`Display`](fmt::Display) does, with names in place of port numbers.
    pub fn display_with<'b>(&self, names: &'b dyn PortNames) -> impl fmt::Display + use<'a, 'b> {
        let flow = *self;
        from_fn(move |f| write_flow(f, &flow, names))
    }

    /// Every place that holds a port number, in the match and then the instructions laid end to end.
    pub(super) fn port_places(&self) -> Vec<PortPlace> {
        let mut places = self.instructions.port_places();
        for place in &mut places {
            place.offset += self.matching.as_bytes().len();
        }
        places.splice(..0, self.matching.port_places());
        places
    }

    pub(super) fn learn_actions(&self) -> impl Iterator<Item = Learn<'a>> + use<'a> {
        let mut instructions = self.instructions;
        if !Learn::may_be_in(instructions.as_bytes()) {
            instructions = InstructionsView::default();
        }
        instructions.flatten().filter_map(|action| match action {
            Action::Learn(learn) => Some(learn),
            _ => None,
        })
    }

    /// Every port number in its match and its actions, with repeats.
    pub fn ports(&self) -> impl Iterator<Item = PortNo> + use<'a> {
        let (matching, instructions) = (self.matching, self.instructions);
        let in_match = matching
            .port_places()
            .map(move |place| place.read(matching.as_bytes()));
        let in_actions = instructions.port_places().into_iter();
        in_match.chain(in_actions.map(move |place| place.read(instructions.as_bytes())))
    }

    /// The table and the priority that each of its `learn` actions fills, at any depth.
    pub fn learn_targets(&self) -> impl Iterator<Item = (u8, u16)> + use<'a> {
        self.learn_actions()
            .map(|learn| (learn.table(), learn.priority()))
    }

    /// Whether one of its `learn` actions could have made `learned`, as a dump shows it: the
    /// table, priority, cookie and timeouts, the bits that it matches, its actions, and every
    /// constant must agree.
    pub fn could_have_learned(&self, learned: FlowView<'_>) -> bool {
        self.learn_actions()
            .any(|learn| could_make(&learn, learned))
    }

    /// As [`could_have_learned`](Self::could_have_learned), for a flow whose actions are unknown.
    pub fn could_have_learned_match(&self, learned: FlowView<'_>) -> bool {
        self.learn_actions()
            .any(|learn| could_make_match(&learn, learned))
    }

    /// Whether its actions are `conjunction`s, with or without notes.
    pub fn is_conjunction(&self) -> bool {
        let actions = self.instructions.applied().iter();
        let mut others = actions.filter(|action| !matches!(action, Action::Note(_)));
        let is_clause = |action| matches!(action, Action::Conjunction(_));
        others.next().is_some_and(is_clause)
            && others.all(is_clause)
            && self.instructions.iter().count() == 1
    }

    /// This flow with the conjunctions and notes of both, each once, in an order that does not
    /// depend on theirs.
    ///
    /// It is `None` if they differ in table, priority or match, if either is not a conjunction
    /// flow, or if the result would be too large.
    pub fn merge_conjunctions(&self, other: FlowView<'_>) -> Option<Flow> {
        self.merge_all_conjunctions([other])
    }

    /// As [`merge_conjunctions`](Self::merge_conjunctions), for any number of flows at once.
    #[doc(hidden)]
    pub fn merge_all_conjunctions<'b>(
        &self,
        others: impl IntoIterator<Item = FlowView<'b>>,
    ) -> Option<Flow> {
        let mut actions: Vec<_> = self.instructions.applied().iter().collect();
        for other in others {
            let is_same_rule = (self.table_key(), self.priority, self.matching)
                == (other.table_key(), other.priority, other.matching);
            if !(is_same_rule && other.is_conjunction()) {
                return None;
            }
            actions.extend(other.instructions.applied());
        }
        if !self.is_conjunction() {
            return None;
        }
        // `Ok` sorts before `Err`, so the conjunctions come first and the notes after them.
        actions.sort_by_key(|action| match action {
            Action::Conjunction(clause) => Ok(*clause),
            Action::Note(note) => Err(Some(note.bytes())),
            _ => Err(None),
        });
        actions.dedup();
        let mut merged = InstructionsBuilder::default();
        actions.iter().for_each(|action| merged.apply(action));
        let flow = Flow::assemble(self, Vec::new(), |out, ports| {
            merged.finish(self.table, self.matching.layers(), out, ports)
        });
        flow.ok().filter(|flow| flow.check().is_ok())
    }

    /// The groups that it sends to, at any depth. They may repeat.
    pub fn groups(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.instructions.groups()
    }

    /// For each value that it matches or writes in a `tun_metadata` field, that field's number and
    /// the value's length in bytes. The switch silently cuts a value that is longer than its option.
    pub fn tunnel_option_lengths(&self) -> impl Iterator<Item = (u8, usize)> + use<'a> {
        let matched = (self.matching.iter())
            .filter_map(|entry| Some((entry.field()?.option_number()?, entry.value().len())));
        matched.chain(self.instructions.flatten().filter_map(SetField::of_option))
    }

    /// The meter that comes before its actions. Deleting that meter deletes the flow.
    pub fn meter(&self) -> Option<u32> {
        self.instructions.split_meter().0
    }

    /// Every meter that it uses: [`FlowView::meter`], and those among its actions.
    pub fn meters(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.instructions.meters()
    }

    /// The ports by which an `out_port` filter selects it.
    pub(crate) fn output_ports(&self) -> impl Iterator<Item = PortNo> {
        self.instructions
            .flatten()
            .filter_map(|action| match action {
                Action::Output(output) => Some(output.port().number()),
                Action::Controller(_) => Some(PortNo::CONTROLLER),
                _ => None,
            })
    }

    /// Appends the instructions in `text`, as they would be in this flow.
    pub(super) fn parse_instructions(
        &self,
        text: &str,
        out: &mut BytesMut,
        ports: &mut Vec<NamedPort>,
    ) -> Result<(), ParseError> {
        let layers = self.matching.layers();
        let table = (self.unbound_table == 0).then_some(self.table);
        parse_instructions(text, table, layers, self.may_be_legacy(), out, ports)
    }
}

impl fmt::Display for FlowView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_flow(f, self, &NoNames)
    }
}
