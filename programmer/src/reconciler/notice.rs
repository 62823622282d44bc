//! What the switch says unasked, in the form that subscribers get.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ofproto::field::{IN_PORT, IN_PORT_OXM};
use ofproto::message::{self, Frame, PacketInReason, PortDescription, PortReason, RemovalReason};
use ofproto::{Cookie, MatchView, Port, PortNo};

use crate::ports::PortMap;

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

    fn ingress(fields: MatchView<'_>, ports: &PortMap) -> Option<Self> {
        let number = match *fields.get(IN_PORT_OXM).or(fields.get(IN_PORT))?.value() {
            [a, b] => PortNo::from_u16(u16::from_be_bytes([a, b])),
            [a, b, c, d] => PortNo::new(u32::from_be_bytes([a, b, c, d])),
            _ => return None,
        };
        Some(Self::new(number, ports.shared_name(number)))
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
#[derive(Clone, Debug)]
pub struct PacketIn {
    in_port: BridgePort,
    reason: PacketInReason,
    table: u8,
    cookie: Cookie,
    metadata: Bytes,
    packet: Bytes,
}

impl PacketIn {
    pub(super) fn new(message: &message::PacketIn<'_>, frame: &Frame, ports: &PortMap) -> Self {
        let bytes = shared(frame);
        Self {
            in_port: BridgePort::ingress(message.metadata(), ports)
                .unwrap_or(BridgePort::new(PortNo::ANY, None)),
            reason: message.reason(),
            table: message.table(),
            cookie: message.cookie(),
            metadata: bytes.slice_ref(message.metadata().as_bytes()),
            packet: bytes.slice_ref(message.packet()),
        }
    }

    /// The port that it came from, or [`PortNo::ANY`] if it has none.
    pub fn in_port(&self) -> &BridgePort {
        &self.in_port
    }

    /// Why it was sent.
    pub fn reason(&self) -> PacketInReason {
        self.reason
    }

    /// The table that sent it.
    pub fn table(&self) -> u8 {
        self.table
    }

    /// The cookie of the flow that sent it, or all ones if no flow did.
    pub fn cookie(&self) -> Cookie {
        self.cookie
    }

    /// The fields that are not in the packet, such as registers and the tunnel id.
    pub fn metadata(&self) -> MatchView<'_> {
        MatchView::new(&self.metadata).unwrap_or_default()
    }

    /// The packet, from its Ethernet header on.
    pub fn packet(&self) -> &Bytes {
        &self.packet
    }
}

impl Detach for PacketIn {
    fn detached(&self) -> Self {
        Self {
            metadata: Bytes::copy_from_slice(&self.metadata),
            packet: Bytes::copy_from_slice(&self.packet),
            ..self.clone()
        }
    }
}

/// A port came, went or changed.
#[derive(Clone, Debug)]
pub struct PortEvent {
    pub(super) port: BridgePort,
    pub(super) reason: PortReason,
    pub(super) description: PortDescription,
}

impl PortEvent {
    /// The port, which always has a name here.
    pub fn port(&self) -> &BridgePort {
        &self.port
    }

    /// What happened to it.
    pub fn reason(&self) -> PortReason {
        self.reason
    }

    /// Its address, configuration and link state.
    pub fn description(&self) -> &PortDescription {
        &self.description
    }
}

impl Detach for PortEvent {
    fn detached(&self) -> Self {
        self.clone()
    }
}

/// A flow with the `send_flow_rem` flag is gone. It may be any program's: check its cookie.
#[derive(Clone, Debug)]
pub struct FlowRemoved {
    reason: RemovalReason,
    table: u8,
    priority: u16,
    cookie: Cookie,
    matching: Bytes,
    in_port: Option<BridgePort>,
    packets: u64,
    bytes: u64,
    age: Duration,
}

impl FlowRemoved {
    pub(super) fn new(message: &message::FlowRemoved<'_>, frame: &Frame, ports: &PortMap) -> Self {
        Self {
            reason: message.reason(),
            table: message.table(),
            priority: message.priority(),
            cookie: message.cookie(),
            matching: shared(frame).slice_ref(message.matching().as_bytes()),
            in_port: BridgePort::ingress(message.matching(), ports),
            packets: message.packets(),
            bytes: message.bytes(),
            age: message.age().duration().unwrap_or_default(),
        }
    }

    /// Why it is gone.
    pub fn reason(&self) -> RemovalReason {
        self.reason
    }

    /// Its table.
    pub fn table(&self) -> u8 {
        self.table
    }

    /// Its priority.
    pub fn priority(&self) -> u16 {
        self.priority
    }

    /// Its cookie.
    pub fn cookie(&self) -> Cookie {
        self.cookie
    }

    /// Its match.
    pub fn matching(&self) -> MatchView<'_> {
        MatchView::new(&self.matching).unwrap_or_default()
    }

    /// The port that it matched, if any.
    pub fn in_port(&self) -> Option<&BridgePort> {
        self.in_port.as_ref()
    }

    /// How many packets it matched.
    pub fn packets(&self) -> u64 {
        self.packets
    }

    /// How many bytes it matched.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How long it existed.
    pub fn age(&self) -> Duration {
        self.age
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

/// The frame's bytes, where they are.
fn shared(frame: &Frame) -> Bytes {
    struct Owner(Frame);

    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }

    Bytes::from_owner(Owner(frame.clone()))
}
