//! The small set of flows, groups, meters and ports that scripts draw on, so that they collide often.
//!
//! Each is written twice: with port names for the programmer, and with numbers for the oracle.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv4Addr;
use std::rc::Rc;

use ofproto::field::IN_PORT_OXM;
use ofproto::{Cookie, Flow, FlowFlags, FlowView, Group, Meter, TlvMapping};

use crate::{Contents, Tunnel, TunnelOptions, TunnelType};

pub(super) const BRIDGE: &str = "br0";
pub(super) const OURS: Cookie = Cookie::new(0x5eed);
pub(super) const THEIRS: Cookie = Cookie::new(0xbad);
pub(super) const FOREIGN_GROUP: u32 = 50;
pub(super) const SMALL_TABLE: u8 = 1;
/// The scope whose refused flows are held, where the others are taken back.
pub(super) const HOLDING_SCOPE: u8 = 2;
pub(super) const SLOTS: u8 = 5;
/// The slot that has the key of a standalone bridge's default flow.
pub(super) const CATCH_ALL: u8 = 9;
/// The table that `learn` actions fill.
const LEARNED_TABLE: u8 = 2;
/// The switch's own table. A dump of all tables leaves it out, and the monitor does not.
pub(super) const HIDDEN_TABLE: u8 = 254;
/// The timeout of a flow that has one, in seconds.
pub(super) const TIMEOUT: u16 = 5;
/// Plain ports are numbered from here, clear of the numbers that tunnels get.
pub(super) const FIRST_NUMBER: u16 = 101;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Port {
    A,
    B,
    C,
    Near,
    Far,
}

/// The ports that exist, with the numbers of those that have one.
pub(super) type Ports = BTreeMap<Port, Option<u16>>;

impl Port {
    pub(super) const ALL: [Self; 5] = [Self::A, Self::B, Self::C, Self::Near, Self::Far];
    pub(super) const PLAIN: [Self; 3] = [Self::A, Self::B, Self::C];
    pub(super) const TUNNELS: [Self; 2] = [Self::Near, Self::Far];

    pub(super) fn name(self) -> &'static str {
        ["pa", "pb", "pc", "vxlan-c0000203", "vxlan-c0000204"][self as usize]
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|port| port.name() == name)
    }

    pub(super) fn is_tunnel(self) -> bool {
        Self::TUNNELS.contains(&self)
    }

    pub(super) fn first_number(self) -> u16 {
        FIRST_NUMBER + self as u16
    }

    fn tunnel(self) -> Tunnel {
        let host = |last| Ipv4Addr::new(192, 0, 2, last).into();
        let options = TunnelOptions::default();
        Tunnel::new(TunnelType::Vxlan, host(1), host(self as u8), options)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Mark(u8),
    Output(Port),
    Flood,
    /// The scope's group.
    Group,
    /// The scope's meter.
    Meter,
    /// It sets the scope's Geneve option, and so needs a TLV mapping.
    SetOption,
    Learn,
    HardTimeout,
    IdleTimeout,
    /// It has a flag, which the monitor does not show.
    Flagged,
    /// It reads a Geneve option that has no mapping.
    RefusedAtAdd,
    /// It uses a group that nobody has.
    RefusedAtCommit,
}

/// A scope, a slot in it and an action. The first two make the flow's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rule(pub(super) u8, pub(super) u8, pub(super) Action);

impl Rule {
    /// Without the outputs to ports that `spell` does not know. Nothing, if it matches such a port.
    pub(super) fn text(
        self,
        cookie: Cookie,
        mut spell: impl FnMut(Port) -> Option<String>,
    ) -> Option<String> {
        let Self(scope, slot, action) = self;
        let matching = match slot {
            0 => format!("in_port={}", spell(Port::A)?),
            1 => format!("in_port={}", spell(Port::B)?),
            2 | 3 => format!("table={SMALL_TABLE},reg0={slot}"),
            CATCH_ALL => "table=0".to_owned(),
            _ => format!("reg0={slot}"),
        };
        let mut outputs = |ports: &[Port]| {
            let known = ports.iter().filter_map(|&port| spell(port));
            let list: String = known.map(|port| format!(",output:{port}")).collect();
            format!("set_field:1->reg2{list}")
        };
        let actions = match action {
            Action::Mark(mark) => format!("set_field:{mark}->reg1"),
            Action::Output(port) => outputs(&[port]),
            Action::Flood => outputs(&Port::PLAIN),
            Action::Group => format!("group:{}", scope + 1),
            Action::Meter => format!("meter:{},set_field:1->reg2", scope + 1),
            Action::SetOption => format!("set_field:0x11223344->tun_metadata{scope}"),
            Action::Learn => learn_action(),
            Action::HardTimeout | Action::IdleTimeout | Action::Flagged => outputs(&[]),
            Action::RefusedAtAdd => "move:tun_metadata5[0..7]->reg1[0..7]".to_owned(),
            Action::RefusedAtCommit => "group:99".to_owned(),
        };
        let priority = if slot == CATCH_ALL { 0 } else { scope + 10 };
        let settings = match action {
            Action::HardTimeout => format!("hard_timeout={TIMEOUT},"),
            Action::IdleTimeout => format!("idle_timeout={TIMEOUT},"),
            Action::Flagged => "send_flow_rem,".to_owned(),
            _ => String::new(),
        };
        Some(format!(
            "cookie={cookie},{settings}priority={priority},{matching},actions={actions}"
        ))
    }

    /// As a second writer has it, who does not follow the ports.
    pub(super) fn fixed(self, cookie: Cookie) -> Rc<Item> {
        let text = self.text(cookie, |port| Some(port.first_number().to_string()));
        Item::parse(text.expect("every port has a number"))
    }
}

pub(super) fn learn_action() -> String {
    format!("learn(table={LEARNED_TABLE},priority=7,cookie={OURS},NXM_NX_REG4[])")
}

/// A scope's number, the action in each slot, a flow that the switch refuses, and the variant of
/// its group and its meter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scope(
    pub(super) u8,
    pub(super) [Option<Action>; SLOTS as usize],
    pub(super) Option<Action>,
    pub(super) u8,
);

impl Scope {
    pub(super) fn rules(&self) -> impl Iterator<Item = Rule> {
        let actions = (0..).zip(self.1.into_iter().chain([self.2]));
        actions.filter_map(|(slot, action)| Some(Rule(self.0, slot, action?)))
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Rc<Item>> {
        let (id, variant) = (u32::from(self.0) + 1, self.3);
        let uses = |action| self.1.contains(&Some(action));
        let meter = uses(Action::Meter).then(|| Item::meter(id, variant));
        let mapping = uses(Action::SetOption).then(|| Item::mapping(self.0.into()));
        let group = uses(Action::Group).then(|| Item::group(id, variant));
        [group, meter, mapping].into_iter().flatten()
    }

    pub(super) fn tunnels(&self) -> impl Iterator<Item = Port> {
        let used = |&port: &Port| self.1.contains(&Some(Action::Output(port)));
        Port::TUNNELS.into_iter().filter(used)
    }

    pub(super) fn contents(&self) -> Contents {
        let named = |rule: Rule| rule.text(OURS, |port| Some(port.name().to_owned()));
        let flows = self.rules().filter_map(named).map(Item::parse);
        let empty = Contents::default().with_tunnels(self.tunnels().map(Port::tunnel));
        (flows.chain(self.resources())).fold(empty, |contents, item| match &*item {
            Item::Flow(flow) => contents.with_flows([flow.clone()]),
            Item::Group(group) => contents.with_groups([group.clone()]),
            Item::Meter(meter) => contents.with_meters([meter.clone()]),
            Item::Mapping(mapping) => contents.with_tlv_mappings([*mapping]),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Flow(u8, u16, Rc<[u8]>),
    Group(u32),
    Meter(u32),
    Mapping(u16),
}

impl Key {
    pub(super) fn of(flow: FlowView<'_>) -> Self {
        let matching = flow.matching().as_bytes().into();
        Self::Flow(flow.table(), flow.priority(), matching)
    }

    /// Whether the switch can change it in a bundle.
    pub(super) fn can_bundle(&self) -> bool {
        matches!(self, Self::Flow(..) | Self::Group(_))
    }

    pub(super) fn is_in_table(&self, wanted: u8) -> bool {
        matches!(self, Self::Flow(table, ..) if *table == wanted)
    }
}

/// Anything that a bridge holds.
#[derive(Debug, PartialEq)]
pub(super) enum Item {
    Flow(Flow),
    Group(Group),
    Meter(Meter),
    Mapping(TlvMapping),
}

pub(super) type Bridge = BTreeMap<Key, Rc<Item>>;

impl Item {
    /// Cached, as parsing would take most of a run's time.
    pub(super) fn parse(text: String) -> Rc<Self> {
        thread_local!(static PARSED: RefCell<BTreeMap<String, Rc<Item>>> = RefCell::default());
        let parse = |text: &String| {
            let item = match text.split_once('=') {
                Some(("group_id", _)) => text.parse().map(Self::Group),
                Some(("meter", _)) => text.parse().map(Self::Meter),
                Some(("{class", _)) => text.parse().map(Self::Mapping),
                _ => text.parse().map(Self::Flow),
            };
            Rc::new(item.unwrap_or_else(|error| panic!("{text}: {error}")))
        };
        PARSED.with_borrow_mut(|parsed| parsed.entry(text).or_insert_with_key(parse).clone())
    }

    pub(super) fn group(id: u32, variant: u8) -> Rc<Self> {
        Self::parse(format!(
            "group_id={id},type=all,bucket=actions=set_field:{variant}->reg1"
        ))
    }

    pub(super) fn meter(id: u32, variant: u8) -> Rc<Self> {
        Self::parse(format!("meter={id},kbps,band=type=drop,rate=1{variant}00"))
    }

    pub(super) fn mapping(index: u16) -> Rc<Self> {
        Self::parse(format!(
            "{{class=0xffff,type={index},len=4}}->tun_metadata{index}"
        ))
    }

    /// What [`Action::Learn`] makes of a packet.
    pub(super) fn learned(value: u8) -> Rc<Self> {
        Self::parse(format!(
            "cookie={OURS},table={LEARNED_TABLE},priority=7,reg4={value},actions=drop"
        ))
    }

    /// The flow that a standalone bridge gives itself.
    pub(super) fn default_normal() -> Rc<Self> {
        Self::parse("priority=0,actions=NORMAL".to_owned())
    }

    pub(super) fn is_default_normal(&self) -> bool {
        self.flow().is_some_and(|flow| flow.priority() == 0) && *self == *Self::default_normal()
    }

    pub(super) fn is_learner(&self) -> bool {
        (self.flow()).is_some_and(|flow| flow.learn_targets().next().is_some())
    }

    pub(super) fn is_learned(&self) -> bool {
        (self.flow()).is_some_and(|flow| flow.table() == LEARNED_TABLE)
    }

    pub(super) fn has_timeout(&self) -> bool {
        (self.flow()).is_some_and(|flow| flow.idle_timeout() > 0 || flow.hard_timeout() > 0)
    }

    /// Whether it comes and goes by itself.
    pub(super) fn is_transient(&self) -> bool {
        self.is_learned() || self.has_timeout()
    }

    /// Flags and timeouts outlast a modification, so scripts modify only flows that have none.
    pub(super) fn is_modifiable(&self) -> bool {
        !self.has_timeout()
            && (self.flow()).is_some_and(|flow| flow.flags() == FlowFlags::default())
    }

    pub(super) fn needs(&self, key: &Key) -> bool {
        self.need().as_ref() == Some(key)
    }

    pub(super) fn matches_port(&self) -> bool {
        (self.flow()).is_some_and(|flow| flow.matching().get(IN_PORT_OXM).is_some())
    }

    pub(super) fn same_but_for_flags(&self, other: &Self) -> bool {
        let (Self::Flow(this), Some(that)) = (self, other.flow()) else {
            return self == other;
        };
        let mut this = this.clone();
        this.set_flags(that.flags());
        this.view() == that
    }

    pub(super) fn key(&self) -> Key {
        match self {
            Self::Flow(flow) => Key::of(flow.view()),
            Self::Group(group) => Key::Group(group.id()),
            Self::Meter(meter) => Key::Meter(meter.id()),
            Self::Mapping(mapping) => Key::Mapping(mapping.index()),
        }
    }

    pub(super) fn flow(&self) -> Option<FlowView<'_>> {
        match self {
            Self::Flow(flow) => Some(flow.view()),
            _ => None,
        }
    }

    /// The group, the meter or the TLV mapping that a flow uses.
    pub(super) fn need(&self) -> Option<Key> {
        let flow = self.flow()?;
        let group = flow.groups().next().map(Key::Group);
        let mapping = || Some(Key::Mapping(flow.tunnel_option_lengths().next()?.0.into()));
        group.or(flow.meter().map(Key::Meter)).or_else(mapping)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flow(flow) => flow.fmt(f),
            Self::Group(group) => group.fmt(f),
            Self::Meter(meter) => meter.fmt(f),
            Self::Mapping(mapping) => mapping.fmt(f),
        }
    }
}
