//! What an agent can ask of the switch beside a sync, and what it gets back.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use ofproto::action::Action;
use ofproto::field::{ETH_TYPE, IP_PROTO, VLAN_VID};
use ofproto::message::{ErrorCode, FlowFilter, FlowStats, Frame, Message, RequestBody};
use ofproto::{BuildError, Flow, FlowBuilder, Port};

use crate::ports::PortMap;

/// What a packet and its actions may take of a message, after the 24 bytes that come before them.
const MAX_PACKET_OUT: usize = u16::MAX as usize - 24;
const ETHERNET_HEADER: usize = 14;

/// Why a packet was not sent, or counters were not read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// There is no connection to the switch. Nothing was sent.
    #[error("the switch is not connected; try again once it is")]
    NotConnected,
    /// The connection ended before the answer came. A packet may have been sent.
    #[error("the switch went away before it answered")]
    Interrupted,
    /// A port's name stands for no number.
    #[error("{0:.300}")]
    UnknownPort(String),
    /// The actions are not valid for this packet.
    #[error(transparent)]
    InvalidActions(#[from] BuildError),
    /// The packet is not an Ethernet frame.
    #[error("the packet is shorter than an Ethernet header, which takes 14 bytes")]
    TooShort,
    /// The request fits in no message.
    #[error("the request is larger than an OpenFlow message, which holds 65,535 bytes")]
    TooLarge,
    /// The switch refused the request.
    #[error("the switch refused the request: {0}")]
    Refused(ErrorCode),
    /// The programmer was built to observe.
    #[error("a programmer that only observes sends no packets")]
    Observing,
    /// The driver is no longer running.
    #[error("the driver has stopped")]
    Stopped,
}

/// A flow on the switch, and what it has matched.
#[derive(Clone, Debug)]
pub struct FlowCounters {
    flow: Flow,
    packets: u64,
    bytes: u64,
    age: Duration,
}

impl FlowCounters {
    pub(super) fn new(mut flow: Flow, stats: &FlowStats<'_>, ports: &PortMap) -> Self {
        flow.name_ports(|number| ports.shared_name(number));
        Self {
            flow,
            packets: stats.packets(),
            bytes: stats.bytes(),
            age: stats.age().duration().unwrap_or_default(),
        }
    }

    /// The flow, with its ports named.
    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    /// How many packets it has matched.
    pub fn packets(&self) -> u64 {
        self.packets
    }

    /// How many bytes it has matched.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The time since it was last written.
    pub fn age(&self) -> Duration {
        self.age
    }
}

#[derive(Debug)]
pub(crate) enum Request {
    PacketOut {
        in_port: Port,
        /// A flow, because that is what links named ports.
        actions: Flow,
        packet: Bytes,
    },
    ScopeCounters(Arc<str>),
    /// The whole message.
    Counters(Frame),
}

impl Request {
    pub(crate) fn packet_out<'a>(
        in_port: Port,
        actions: impl IntoIterator<Item: Into<Action<'a>>>,
        packet: Bytes,
    ) -> Result<Self, RequestError> {
        if packet.len() < ETHERNET_HEADER {
            return Err(RequestError::TooShort);
        }
        let request = Self::PacketOut {
            in_port,
            actions: matching_headers(&packet).actions(actions).build()?,
            packet,
        };
        match request.size() {
            ..=MAX_PACKET_OUT => Ok(request),
            _ => Err(RequestError::TooLarge),
        }
    }

    pub(crate) fn counters(filter: FlowFilter<'_>) -> Result<Self, RequestError> {
        let mut bytes = BytesMut::new();
        let encoded = Message::from(RequestBody::Flows(filter)).encode(0, &mut bytes);
        let frame = encoded.ok().and_then(|()| Frame::split(&mut bytes).ok()?);
        frame.map(Self::Counters).ok_or(RequestError::TooLarge)
    }

    /// How many of the caller's bytes go to the switch.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::PacketOut {
                actions, packet, ..
            } => actions.view().instructions().applied().as_bytes().len() + packet.len(),
            Self::ScopeCounters(_) => 0,
            Self::Counters(frame) => frame.as_bytes().len(),
        }
    }
}

/// A flow that matches the packet's kinds of header, which the actions may then rely on.
fn matching_headers(packet: &[u8]) -> FlowBuilder {
    let word = |at: usize| Some(u16::from_be_bytes(*packet.get(at..)?.first_chunk()?));
    let is_tag = |at: usize| matches!(word(at), Some(0x8100 | 0x88a8));
    let (mut flow, mut at) = (Flow::table(0), 12);
    if is_tag(at) {
        flow = flow.matching_masked(VLAN_VID, 0x1000, 0x1000);
    }
    while is_tag(at) {
        at += 4;
    }
    let Some(eth_type) = word(at).filter(|&value| value >= 0x600) else {
        return flow;
    };
    let protocol = match eth_type {
        0x0800 => packet.get(at + 2 + 9),
        0x86dd => packet.get(at + 2 + 6),
        _ => None,
    };
    flow = flow.matching(ETH_TYPE, eth_type);
    match protocol {
        Some(&protocol) => flow.matching(IP_PROTO, protocol),
        None => flow,
    }
}
