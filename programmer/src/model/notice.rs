//! The events that the switch sends unasked, in the form that subscribers get.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use getset::{CopyGetters, Getters};
use ofproto::field::{IN_PORT, IN_PORT_OXM};
use ofproto::message::{
    self, Frame, Message, PacketIn2, PacketInReason, PacketProperty, PortDescription, PortReason,
    RemovalReason,
};
use ofproto::{Cookie, MatchView, Port, PortNo};

/// Gives the name of the port at a number.
pub(super) type NameOf<'a> = &'a dyn Fn(PortNo) -> Option<Arc<str>>;

#[derive(Debug)]
pub(crate) enum Notice {
    PacketIn(PacketIn),
    Port(PortEvent),
    FlowRemoved(FlowRemoved),
}

/// An event whose bytes may be part of the receive buffer.
pub(crate) trait Detach: Clone {
    /// A clone that does not keep the receive buffer alive.
    fn detached(&self) -> Self;
}

/// A port of the bridge, as it was when an event arrived.
///
/// It converts to a [`Port`] by name if it has one, so that a flow built from it follows the port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BridgePort {
    number: PortNo,
    name: Option<Arc<str>>,
}

impl BridgePort {
    pub(super) fn new(number: PortNo, name: Option<Arc<str>>) -> Self {
        Self { number, name }
    }

    fn ingress(fields: MatchView<'_>, name_of: NameOf<'_>) -> Option<Self> {
        let number = match *fields.get(IN_PORT_OXM).or(fields.get(IN_PORT))?.value() {
            [a, b] => PortNo::from_u16(u16::from_be_bytes([a, b])),
            [a, b, c, d] => PortNo::new(u32::from_be_bytes([a, b, c, d])),
            _ => return None,
        };
        Some(Self::new(number, name_of(number)))
    }

    pub(crate) fn is(&self, port: &Port) -> bool {
        *port == Port::Number(self.number) || *port == Port::from(self)
    }

    /// Its OpenFlow number.
    pub fn number(&self) -> PortNo {
        self.number
    }

    /// Its name, unless the number is a reserved one or too new to be known. A name that OVSDB has
    /// not given is OpenFlow's, which is cut to 15 bytes.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

impl From<&BridgePort> for Port {
    fn from(port: &BridgePort) -> Self {
        (port.name.clone()).map_or(Self::Number(port.number), Self::Name)
    }
}

impl fmt::Display for BridgePort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Port::from(self).fmt(f)
    }
}

/// A packet that a flow sent to the controller.
///
/// It may share the connection's receive buffer. To keep many for long, copy what you need.
#[derive(Clone, Debug, CopyGetters, Getters)]
pub struct PacketIn {
    /// The port that it came from, or [`PortNo::ANY`] if it has none.
    #[getset(get = "pub")]
    in_port: BridgePort,
    /// Why it was sent.
    #[getset(get_copy = "pub")]
    reason: PacketInReason,
    /// The table that sent it.
    #[getset(get_copy = "pub")]
    table: u8,
    /// The cookie of the flow that sent it, or all ones if no flow did.
    #[getset(get_copy = "pub")]
    cookie: Cookie,
    metadata: Bytes,
    /// The packet, from its Ethernet header on.
    #[getset(get = "pub")]
    packet: Bytes,
    /// The `userdata` of the `controller` action, which is empty if that has none.
    #[getset(get = "pub")]
    userdata: Bytes,
    /// The whole message, which has to go back to the switch to resume the packet.
    paused: Option<Frame>,
}

impl PacketIn {
    /// `None` if the message is of another kind.
    pub(crate) fn new(message: &Message<'_>, frame: &Frame, name_of: NameOf<'_>) -> Option<Self> {
        let (message, userdata, is_paused) = match *message {
            Message::PacketIn(standard) => (standard, None, false),
            Message::PacketIn2(it) => (
                standard_form(it),
                it.userdata(),
                it.continuation().is_some(),
            ),
            _ => return None,
        };
        let bytes = shared(frame);
        Some(Self {
            in_port: BridgePort::ingress(message.metadata(), name_of)
                .unwrap_or(BridgePort::new(PortNo::ANY, None)),
            reason: match message.reason() {
                // OpenFlow 1.4 tells an action set, a group and a packet-out from other actions.
                PacketInReason::Other(3..=5) => PacketInReason::Action,
                reason => reason,
            },
            table: message.table(),
            cookie: message.cookie(),
            metadata: with_plain_registers(message.metadata(), &bytes),
            packet: bytes.slice_ref(message.packet()),
            userdata: bytes.slice_ref(userdata.unwrap_or_default()),
            paused: is_paused.then(|| frame.clone()),
        })
    }

    /// The fields that are not in the packet, such as registers and the tunnel id. The switch
    /// leaves out those that are zero.
    pub fn metadata(&self) -> MatchView<'_> {
        MatchView::new(&self.metadata).unwrap_or_default()
    }

    /// Whether it came from `controller(pause)`, and so goes no further without
    /// [`Programmer::resume_packet`](crate::Programmer::resume_packet).
    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    pub(crate) fn resumption(&self) -> Option<Message<'_>> {
        match self.paused.as_ref()?.decode() {
            Ok(Message::PacketIn2(packet)) => Some(Message::Resume(packet)),
            _ => None,
        }
    }
}

impl Detach for PacketIn {
    fn detached(&self) -> Self {
        let copy = |frame: &Frame| Frame::split(&mut frame.as_bytes().into()).ok()?;
        Self {
            metadata: Bytes::copy_from_slice(&self.metadata),
            packet: Bytes::copy_from_slice(&self.packet),
            userdata: Bytes::copy_from_slice(&self.userdata),
            paused: self.paused.as_ref().and_then(copy),
            ..self.clone()
        }
    }
}

/// What OpenFlow's own message would have said of the packet.
fn standard_form(packet: PacketIn2<'_>) -> message::PacketIn<'_> {
    let (mut reason, mut table, mut cookie) = (PacketInReason::Action, 0, Cookie::new(u64::MAX));
    for property in packet.properties() {
        match property {
            PacketProperty::Reason(it) => reason = it,
            PacketProperty::Table(it) => table = it,
            PacketProperty::Cookie(it) => cookie = it,
            _ => {}
        }
    }
    let (metadata, data) = (packet.metadata(), packet.packet());
    message::PacketIn::new(
        reason,
        metadata.unwrap_or_default(),
        0,
        data.unwrap_or_default(),
    )
    .with_table(table)
    .with_cookie(cookie)
}

/// A port came, went or changed.
#[derive(Clone, Debug, CopyGetters, Getters)]
pub struct PortEvent {
    /// The port, which always has a name here.
    #[getset(get = "pub")]
    port: BridgePort,
    /// What happened to it.
    #[getset(get_copy = "pub")]
    reason: PortReason,
    /// Its address, configuration and link state.
    #[getset(get = "pub")]
    description: PortDescription,
}

impl PortEvent {
    pub(crate) fn new(reason: PortReason, description: PortDescription, name: Arc<str>) -> Self {
        Self {
            port: BridgePort::new(description.number(), Some(name)),
            reason,
            description,
        }
    }
}

impl Detach for PortEvent {
    fn detached(&self) -> Self {
        self.clone()
    }
}

/// A flow with the `send_flow_rem` flag is gone. It may be any program's: check its cookie.
#[derive(Clone, Debug, CopyGetters)]
pub struct FlowRemoved {
    /// Why it is gone.
    #[getset(get_copy = "pub")]
    reason: RemovalReason,
    /// Its table.
    #[getset(get_copy = "pub")]
    table: u8,
    /// Its priority.
    #[getset(get_copy = "pub")]
    priority: u16,
    /// Its cookie.
    #[getset(get_copy = "pub")]
    cookie: Cookie,
    matching: Bytes,
    in_port: Option<BridgePort>,
    /// How many packets it matched.
    #[getset(get_copy = "pub")]
    packets: u64,
    /// How many bytes it matched.
    #[getset(get_copy = "pub")]
    bytes: u64,
    /// How long it existed.
    #[getset(get_copy = "pub")]
    age: Duration,
}

impl FlowRemoved {
    pub(crate) fn new(
        message: &message::FlowRemoved<'_>,
        frame: &Frame,
        name_of: NameOf<'_>,
    ) -> Self {
        Self {
            reason: message.reason(),
            table: message.table(),
            priority: message.priority(),
            cookie: message.cookie(),
            matching: with_plain_registers(message.matching(), &shared(frame)),
            in_port: BridgePort::ingress(message.matching(), name_of),
            packets: message.packets(),
            bytes: message.bytes(),
            age: message.age().duration().unwrap_or_default(),
        }
    }

    /// Its match.
    pub fn matching(&self) -> MatchView<'_> {
        MatchView::new(&self.matching).unwrap_or_default()
    }

    /// The port that it matched, if any.
    pub fn in_port(&self) -> Option<&BridgePort> {
        self.in_port.as_ref()
    }
}

impl Detach for FlowRemoved {
    fn detached(&self) -> Self {
        Self {
            matching: Bytes::copy_from_slice(&self.matching),
            ..self.clone()
        }
    }
}

/// OpenFlow 1.5 gives registers in pairs, but an agent looks each one up by itself.
fn with_plain_registers(fields: MatchView<'_>, frame: &Bytes) -> Bytes {
    match fields.split_xregs() {
        Some(split) => Bytes::copy_from_slice(split.view().as_bytes()),
        None => frame.slice_ref(fields.as_bytes()),
    }
}

/// The frame's bytes, without a copy.
fn shared(frame: &Frame) -> Bytes {
    struct Owner(Frame);

    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }

    Bytes::from_owner(Owner(frame.clone()))
}
