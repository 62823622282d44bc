//! A borrowed flow.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::Flow;
use crate::action::Action;
use crate::port::{NoNames, PortNames, PortPlace};
use crate::{Cookie, InstructionsView, MatchView};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlowView<'a> {
    pub(crate) table: u8,
    pub(crate) priority: u16,
    pub(crate) cookie: Cookie,
    pub(crate) idle_timeout: u16,
    pub(crate) hard_timeout: u16,
    pub(crate) flags: FlowFlags,
    pub(crate) matching: MatchView<'a>,
    pub(crate) instructions: InstructionsView<'a>,
}

/// The flow `actions=drop`: table 0, the default priority, and nothing else.
impl Default for FlowView<'_> {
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
        }
    }
}

impl<'a> FlowView<'a> {
    /// The table that holds it.
    pub fn table(&self) -> u8 {
        self.table
    }

    /// Of the flows that match a packet, the one with the highest priority applies.
    pub fn priority(&self) -> u16 {
        self.priority
    }

    /// Its cookie; zero if it has none.
    pub fn cookie(&self) -> Cookie {
        self.cookie
    }

    /// Seconds without a packet until it expires; zero for never.
    pub fn idle_timeout(&self) -> u16 {
        self.idle_timeout
    }

    /// Seconds from being added until it expires; zero for never.
    pub fn hard_timeout(&self) -> u16 {
        self.hard_timeout
    }

    /// Its options.
    pub fn flags(&self) -> FlowFlags {
        self.flags
    }

    /// The packets that it applies to.
    pub fn matching(&self) -> MatchView<'a> {
        self.matching
    }

    /// What it does with them.
    pub fn instructions(&self) -> InstructionsView<'a> {
        self.instructions
    }

    /// A copy, byte for byte.
    pub fn to_flow(&self) -> Flow {
        let (fields, instructions) = (self.matching.as_bytes(), self.instructions.as_bytes());
        Flow::from_parts(self, [fields, instructions].concat().into(), fields.len())
    }

    /// A copy in canonical form; see [`MatchView::canonical`].
    pub fn canonical(&self) -> Flow {
        let matching = self.matching.canonical();
        let fields = matching.as_bytes();
        let mut bytes = BytesMut::with_capacity(fields.len() + self.instructions.as_bytes().len());
        bytes.put_slice(fields);
        self.instructions.put_canonical(&mut bytes);
        Flow::from_parts(self, bytes[..].into(), fields.len())
    }

    /// For a dumped OpenFlow 1.0 flow whose `strip_vlan` 1.3 would refuse, the flow that its text
    /// stands for, which does the same by clearing `vlan_tci`.
    pub fn portable(&self) -> Option<Flow> {
        let instructions = self.with_portable_strips()?;
        Some(
            FlowView {
                instructions: InstructionsView::trusted(&instructions),
                ..*self
            }
            .canonical(),
        )
    }

    /// Whether OpenFlow 1.0 may have written it. The switch gives all such flows this flag.
    pub(super) fn may_be_legacy(&self) -> bool {
        self.flags.contains(FlowFlags::RESET_COUNTS)
    }

    /// OpenFlow 1.0's `strip_vlan` dumps as a `pop_vlan` that 1.3 refuses unless a tag is matched.
    /// If the flow may have one, this gives the instructions that its text stands for.
    fn with_portable_strips(&self) -> Option<BytesMut> {
        let is_pop = |action| matches!(action, Action::PopVlan(_));
        let may_strip = self.may_be_legacy()
            && !self.matching.layers().has_vlan
            && self.instructions.flatten().any(is_pop);
        let (text, mut out) = (
            may_strip.then(|| self.instructions.to_string())?,
            BytesMut::new(),
        );
        self.parse_instructions(&text, &mut out, &mut Vec::new())
            .ok()?;
        Some(out)
    }

    /// Prints as [`Display`](fmt::Display) does, with names in place of port numbers.
    pub fn display_with<'b>(&self, names: &'b dyn PortNames) -> impl fmt::Display + use<'a, 'b> {
        Named(*self, names)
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

    fn write(&self, f: &mut fmt::Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        if self.cookie.get() != 0 {
            write!(f, "cookie={}, ", self.cookie)?;
        }
        for (key, value) in [
            ("table", self.table.into()),
            ("idle_timeout", self.idle_timeout),
            ("hard_timeout", self.hard_timeout),
        ] {
            if value != 0 {
                write!(f, "{key}={value}, ")?;
            }
        }
        for (word, flag) in FlowFlags::WORDS {
            if self.flags.contains(flag) {
                write!(f, "{word} ")?;
            }
        }
        if self.priority != DEFAULT_PRIORITY {
            let separator = if self.matching.is_empty() { ' ' } else { ',' };
            write!(f, "priority={}{separator}", self.priority)?;
        }
        if !self.matching.is_empty() {
            self.matching.write(f, names)?;
            f.write_str(" ")?;
        }
        f.write_str("actions=")?;
        self.instructions.write(f, names)
    }
}

impl fmt::Display for FlowView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &NoNames)
    }
}

struct Named<'a, 'b>(FlowView<'a>, &'b dyn PortNames);

impl fmt::Display for Named<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f, self.1)
    }
}
