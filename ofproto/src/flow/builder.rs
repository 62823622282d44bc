//! Building a flow from typed parts.

use std::net::IpAddr;

use super::shorthand::{DESTINATION, SOURCE, TransportPorts, match_address};
use super::{Flow, FlowFlags, FlowView};
use crate::action::{
    Action, Conjunction, Ct, Instruction, InstructionsBuilder, LearnBuilder, Load, Move, Output,
    PopVlan, PushVlan, Resubmit, SetField, ToGroup,
};
use crate::field::eth_type::{ARP, IPV4, IPV6, MPLS, MPLS_MULTICAST, RARP};
use crate::field::ip_proto::{ICMP, ICMPV6, SCTP, TCP, UDP};
use crate::field::{
    CONJ_ID, CT_STATE, CtState, ETH_DST, ETH_SRC, ETH_TYPE, Field, FieldValue, IN_PORT, IP_PROTO,
    Subfield, TypedField, to_number,
};
use crate::matching::{CANNOT_BE_MASKED, Draft, OUT_OF_RANGE, Spelling};
use crate::{BuildError, Cookie, InstructionsView, MacAddr, Port};

/// Builds a [`Flow`]. Fields may come in any order; [`FlowBuilder::build`] reports the first fault.
///
/// Actions run in the order given. As in text, a meter goes before them, and the other
/// instructions go after them in the order of [`Instruction`].
///
/// ```
/// use ofproto::Flow;
/// use ofproto::field::{ETH_TYPE, IP_DST};
///
/// let subnet = Flow::table(1).matching_masked(IP_DST, [10, 0, 0, 0].into(), [255, 0, 0, 0].into());
/// assert_eq!(subnet.clone().build().unwrap_err().help(), Some("add `ip` to the match"));
///
/// let flow = subnet.matching(ETH_TYPE, 0x0800).build()?;
/// assert_eq!(flow.to_string(), "table=1, ip,nw_dst=10.0.0.0/8 actions=drop");
/// # Ok::<(), ofproto::BuildError>(())
/// ```
///
/// A value of the wrong type does not compile:
///
/// ```compile_fail,E0308
/// ofproto::Flow::table(0).matching(ofproto::field::ETH_DST, 5_u32);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FlowBuilder(Box<Parts>);

/// The builder's state. It is boxed because each of the builder's methods moves it.
#[derive(Clone, Debug, Default)]
struct Parts {
    head: FlowView<'static>,
    matching: Draft,
    transport_ports: TransportPorts,
    instructions: InstructionsBuilder,
    error: Option<BuildError>,
}

/// Declares a method for each protocol, from its Ethertype and any IP protocol.
macro_rules! protocols {
    ($($(#[$doc:meta])* $name:ident = $eth_type:ident $(, $ip_proto:ident)?;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.matching(ETH_TYPE, $eth_type)$(.matching(IP_PROTO, $ip_proto))?
        }
    )*};
}

impl FlowBuilder {
    pub(super) fn new(table: u8) -> Self {
        let mut parts = Box::<Parts>::default();
        parts.head.table = table;
        Self(parts)
    }

    /// Sets the priority, which is otherwise 32768.
    pub fn priority(mut self, priority: u16) -> Self {
        self.0.head.priority = priority;
        self
    }

    /// Sets the cookie.
    pub fn cookie(mut self, cookie: Cookie) -> Self {
        self.0.head.cookie = cookie;
        self
    }

    /// Makes the flow expire after this many seconds without a packet.
    pub fn idle_timeout(mut self, seconds: u16) -> Self {
        self.0.head.idle_timeout = seconds;
        self
    }

    /// Makes the flow expire this many seconds after it is added.
    pub fn hard_timeout(mut self, seconds: u16) -> Self {
        self.0.head.hard_timeout = seconds;
        self
    }

    /// Sets the importance, which needs OpenFlow 1.4.
    pub fn importance(mut self, importance: u16) -> Self {
        self.0.head.importance = importance;
        self
    }

    /// Sets the flags.
    pub fn flags(mut self, flags: FlowFlags) -> Self {
        self.0.head.flags = flags;
        self
    }

    /// Matches a field exactly, in place of any earlier value.
    ///
    /// For VLAN 5, match `DL_VLAN` against 5. `VLAN_VID` is the field on the wire, where it is
    /// 0x1005.
    pub fn matching<T: FieldValue>(mut self, field: TypedField<T>, value: T) -> Self {
        let outcome = self.add(field.field(), &value, None);
        self.keep_first_error(outcome)
    }

    /// Matches the bits of a field that are set in `mask`.
    pub fn matching_masked<T: FieldValue>(
        mut self,
        field: TypedField<T>,
        value: T,
        mask: T,
    ) -> Self {
        let outcome = self.add(field.field(), &value, Some(&mask));
        self.keep_first_error(outcome)
    }

    /// Matches some bits of a field, and keeps what is matched of the others.
    pub fn matching_bits(mut self, bits: Subfield, value: u128) -> Self {
        let outcome = self.0.matching.try_set_bits(bits, &value.to_be_bytes());
        let explain = |(problem, fix)| BuildError::about(bits.field(), problem, fix);
        self.keep_first_error(outcome.map_err(explain))
    }

    protocols! {
        /// Matches IPv4.
        ip = IPV4;
        /// Matches IPv6.
        ipv6 = IPV6;
        /// Matches ARP.
        arp = ARP;
        /// Matches reverse ARP.
        rarp = RARP;
        /// Matches MPLS.
        mpls = MPLS;
        /// Matches multicast MPLS.
        mplsm = MPLS_MULTICAST;
        /// Matches TCP over IPv4.
        tcp = IPV4, TCP;
        /// Matches UDP over IPv4.
        udp = IPV4, UDP;
        /// Matches SCTP over IPv4.
        sctp = IPV4, SCTP;
        /// Matches ICMP over IPv4.
        icmp = IPV4, ICMP;
        /// Matches TCP over IPv6.
        tcp6 = IPV6, TCP;
        /// Matches UDP over IPv6.
        udp6 = IPV6, UDP;
        /// Matches SCTP over IPv6.
        sctp6 = IPV6, SCTP;
        /// Matches ICMPv6.
        icmp6 = IPV6, ICMPV6;
    }

    /// Matches the port on which the packet arrived.
    pub fn in_port(self, port: impl Into<Port>) -> Self {
        self.matching(IN_PORT, port.into())
    }

    /// Matches the Ethernet source.
    pub fn eth_src(self, address: MacAddr) -> Self {
        self.matching(ETH_SRC, address)
    }

    /// Matches the Ethernet destination.
    pub fn eth_dst(self, address: MacAddr) -> Self {
        self.matching(ETH_DST, address)
    }

    /// Matches the IPv4 or IPv6 source. The flow must match that version of IP too.
    pub fn ip_src(self, address: impl Into<IpAddr>) -> Self {
        self.address(SOURCE, address.into(), None)
    }

    /// Matches the IPv4 or IPv6 destination. The flow must match that version of IP too.
    pub fn ip_dst(self, address: impl Into<IpAddr>) -> Self {
        self.address(DESTINATION, address.into(), None)
    }

    /// As [`ip_src`](Self::ip_src), for the first `length` bits.
    pub fn ip_src_prefix(self, address: impl Into<IpAddr>, length: u8) -> Self {
        self.address(SOURCE, address.into(), Some(length))
    }

    /// As [`ip_dst`](Self::ip_dst), for the first `length` bits.
    pub fn ip_dst_prefix(self, address: impl Into<IpAddr>, length: u8) -> Self {
        self.address(DESTINATION, address.into(), Some(length))
    }

    fn address(mut self, fields: [Field; 2], address: IpAddr, length: Option<u8>) -> Self {
        let outcome = match_address(&mut self.0.matching, fields, address, length);
        self.keep_first_error(outcome)
    }

    /// Matches the source port of TCP, UDP or SCTP, whichever the finished flow matches. It
    /// overrides any other match on that field.
    pub fn src_port(mut self, port: u16) -> Self {
        self.0.transport_ports.source = Some(port);
        self
    }

    /// As [`src_port`](Self::src_port), for the destination port.
    pub fn dst_port(mut self, port: u16) -> Self {
        self.0.transport_ports.destination = Some(port);
        self
    }

    /// Matches packets that have every flag in `set` and none in `unset`, as `ct_state=+trk-inv`
    /// does.
    pub fn ct_state(self, set: CtState, unset: CtState) -> Self {
        if set.intersects(unset) {
            let (problem, fix) = ("has a flag both set and unset", "remove it from one side");
            return self.keep_first_error(Err(BuildError::about(*CT_STATE, problem, fix)));
        }
        self.matching_masked(CT_STATE, set.bits(), (set | unset).bits())
    }

    /// Matches packets that meet every clause of this [`conjunction`](Self::conjunction).
    pub fn conj_id(self, id: u32) -> Self {
        self.matching(CONJ_ID, id)
    }

    /// Adds any action.
    ///
    /// ```
    /// use ofproto::action::Conntrack;
    /// use ofproto::{Flow, field::ETH_TYPE};
    ///
    /// let track = Flow::table(0).action(Conntrack::new().with_table(1));
    /// assert!(track.clone().build().is_err());
    ///
    /// let flow = track.matching(ETH_TYPE, 0x0800).build()?;
    /// assert_eq!(flow.to_string(), "ip actions=ct(table=1)");
    /// # Ok::<(), ofproto::BuildError>(())
    /// ```
    #[inline]
    pub fn action<'a>(mut self, action: impl Into<Action<'a>>) -> Self {
        let parts = &mut *self.0;
        parts.instructions.foresee(|| parts.matching.layers());
        parts.instructions.apply(&action.into());
        self
    }

    /// Adds each of these actions.
    pub fn actions<'a>(self, actions: impl IntoIterator<Item: Into<Action<'a>>>) -> Self {
        actions.into_iter().fold(self, Self::action)
    }

    /// Writes a field. For VLAN 5, set `VLAN_VID` to 0x1005.
    pub fn set<T: FieldValue>(self, field: TypedField<T>, value: T) -> Self {
        self.action(SetField::new(field, value))
    }

    /// Writes some bits of a field.
    pub fn load(self, target: impl Into<Subfield>, value: u64) -> Self {
        self.action(Load::new(target, value))
    }

    /// Copies bits from one field to another, as `move` does.
    pub fn copy(self, source: impl Into<Subfield>, target: impl Into<Subfield>) -> Self {
        self.action(Move::new(source, target))
    }

    /// Sends the packet to a port.
    pub fn output(self, port: impl Into<Port>) -> Self {
        self.action(Output::new(port))
    }

    /// Sends the packet to a group.
    pub fn group(self, id: u32) -> Self {
        self.action(ToGroup::new(id))
    }

    /// Adds an 802.1Q tag.
    pub fn push_vlan(self) -> Self {
        self.action(PushVlan::new(PushVlan::CUSTOMER))
    }

    /// Removes the outer VLAN tag.
    pub fn pop_vlan(self) -> Self {
        self.action(PopVlan)
    }

    /// Runs the packet through any table, then goes on with the next action.
    pub fn resubmit(self, table: u8) -> Self {
        self.action(Resubmit::for_table(table))
    }

    /// Makes the flow one way to meet a clause, as `conjunction(id,clause/clauses)` does. Clauses
    /// count from 1.
    pub fn conjunction(self, id: u32, clause: u8, clauses: u8) -> Self {
        self.action(Conjunction::new(id, clause, clauses))
    }

    /// Sends the packet through the connection tracker.
    pub fn ct(self, ct: Ct) -> Self {
        self.action(&ct)
    }

    /// Adds a flow, or changes one, with values from the packet.
    pub fn learn(self, learn: LearnBuilder) -> Self {
        self.action(&learn)
    }

    /// Passes the packet through a meter, before any action. For one among the actions, add an
    /// [`ApplyMeter`](crate::action::ApplyMeter).
    pub fn meter(self, id: u32) -> Self {
        self.instruction(Instruction::Meter(id))
    }

    /// Empties the action set.
    pub fn clear_actions(self) -> Self {
        self.instruction(Instruction::ClearActions)
    }

    /// Adds to the action set, which runs when the packet leaves the last table.
    pub fn write_actions(mut self, actions: &[Action<'_>]) -> Self {
        self.0.instructions.write_actions(actions);
        self
    }

    /// Writes the bits of `metadata` that are set in `mask`.
    pub fn write_metadata(self, value: u64, mask: u64) -> Self {
        self.instruction(Instruction::WriteMetadata { value, mask })
    }

    /// Goes on to a later table.
    pub fn goto_table(self, table: u8) -> Self {
        self.instruction(Instruction::GotoTable(table))
    }

    fn instruction(mut self, instruction: Instruction<'_>) -> Self {
        self.0.instructions.instruction(instruction);
        self
    }

    fn keep_first_error(mut self, outcome: Result<(), BuildError>) -> Self {
        if let Err(error) = outcome {
            self.0.error.get_or_insert(error);
        }
        self
    }

    fn add<T: FieldValue>(
        &mut self,
        field: Field,
        value: &T,
        mask: Option<&T>,
    ) -> Result<(), BuildError> {
        let out_of_range = |fix: String| BuildError::about(field, OUT_OF_RANGE, fix);
        if mask.is_some() && !field.is_maskable() {
            return Err(BuildError::about(field, CANNOT_BE_MASKED, "use `matching`"));
        }
        if let Some(name) = value.port_name() {
            self.0.matching.set_port_name(field, name.clone());
            return Ok(());
        }
        if !value.is_representable() {
            return Err(out_of_range(crate::port::PORT_RANGE_HELP.into()));
        }
        let (value, mask) = (value.to_bytes(field), mask.map(|mask| mask.to_bytes(field)));
        if field.is_variable_length() {
            if value.len().max(mask.as_ref().map_or(0, |mask| mask.len())) > field.bytes() {
                return Err(out_of_range(format!("it holds {} bytes", field.bytes())));
            }
            self.0.matching.set_option(field, &value, mask.as_deref());
        } else {
            let mask = mask.map_or(field.exact_mask(), |mask| to_number(&mask));
            let value = to_number(&value) & mask;
            field.check_value(value).map_err(out_of_range)?;
            self.0.matching.set(field, value, mask);
        }
        Ok(())
    }

    /// Makes the flow.
    ///
    /// # Errors
    ///
    /// The first thing that the switch would refuse: a value out of range, a missing prerequisite,
    /// an action out of place, or a flow too large for a bundle.
    pub fn build(mut self) -> Result<Flow, BuildError> {
        if let Some(error) = self.0.error {
            return Err(error);
        }
        if !self.0.transport_ports.is_empty() {
            self.0.transport_ports.add_to(&mut self.0.matching)?;
        }
        let mut ports = Vec::new();
        let matching = self.0.matching.finish(Spelling::Strict, &mut ports);
        let matching =
            matching.map_err(|why| BuildError::about(why.field, why.problem, why.fix))?;
        let head = FlowView {
            matching: matching.view(),
            ..self.0.head
        };
        let layers = self.0.matching.layers();
        debug_assert_eq!(layers, head.matching.layers());
        let (instructions, named) = self.0.instructions.finish_in_place(head.table, layers)?;
        let flow = if ports.is_empty() && named.is_empty() {
            (head.with_instructions(InstructionsView::trusted(instructions))).to_flow()
        } else {
            Flow::assemble(&head, ports, |out, ports| {
                out.extend_from_slice(instructions);
                ports.append(named);
                Ok::<_, BuildError>(())
            })?
        };
        flow.check().map(|()| flow)
    }
}
