//! What an agent can ask of the switch beside a sync, and what it gets back.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use getset::{CopyGetters, Getters};
use ofproto::action::Action;
use ofproto::field::{ETH_TYPE, IP_PROTO, VLAN_VID};
use ofproto::message::{ErrorCode, FlowFilter, FlowStats, Frame, Message, RequestBody};
use ofproto::{BuildError, Flow, FlowBuilder, FlowView, Port, Version};

use super::Replies;
use super::notice::NameOf;

/// What a packet and its actions may take of a message, after the 24 bytes that come before them.
const MAX_PACKET_OUT: usize = u16::MAX as usize - 24;
const ETHERNET_HEADER: usize = 14;

pub(crate) type RequestId = u64;
pub(crate) type Answer = Result<Response, RequestError>;

/// What the switch has said to a request.
#[derive(Debug, Default)]
pub(crate) struct Response {
    pub(crate) counters: Vec<FlowCounters>,
    /// These are kept only for a [`Request::Message`].
    pub(crate) replies: Replies,
}

/// Why a packet was not sent, or a request was not answered.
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
    #[error("a programmer that only observes sends no packets, and changes nothing")]
    Observing,
    /// The packet did not come from a `controller` action with `pause`.
    #[error("the packet is not paused, and has gone on already; use `controller(pause)`")]
    NotPaused,
    /// An agent may not send this message itself. The text says what to do instead.
    #[error("{0}")]
    Reserved(String),
    /// The request cannot be put in a message that means the same to the switch.
    #[error("{0}")]
    Unsupported(String),
    /// The driver is no longer running.
    #[error("the driver has stopped")]
    Stopped,
}

/// A flow on the switch, and what it has matched.
#[derive(Clone, Debug, CopyGetters, Getters)]
pub struct FlowCounters {
    /// The flow, with its ports named.
    #[getset(get = "pub")]
    flow: Flow,
    /// How many packets it has matched.
    #[getset(get_copy = "pub")]
    packets: u64,
    /// How many bytes it has matched.
    #[getset(get_copy = "pub")]
    bytes: u64,
    /// The time since it was last written.
    #[getset(get_copy = "pub")]
    age: Duration,
}

impl FlowCounters {
    pub(crate) fn new(flow: Flow, stats: &FlowStats<'_>) -> Self {
        Self {
            flow,
            packets: stats.packets(),
            bytes: stats.bytes(),
            age: stats.age().duration().unwrap_or_default(),
        }
    }

    /// Takes the spelling of a flow whose instructions have the same effect.
    pub(crate) fn spell_as(&mut self, written: FlowView<'_>) {
        if written
            .instructions()
            .same_effect(self.flow.view().instructions())
        {
            self.flow = self
                .flow
                .view()
                .with_instructions(written.instructions())
                .to_flow();
        }
    }

    pub(crate) fn name_ports(&mut self, name_of: NameOf<'_>) {
        self.flow.name_ports(name_of);
    }
}

#[derive(Debug)]
pub(crate) enum Request {
    PacketOut {
        in_port: Port,
        /// They are kept as a flow, because a flow can turn port names into numbers.
        actions: Flow,
        packet: Bytes,
    },
    ScopeCounters(Arc<str>),
    /// The whole message.
    Counters(Frame),
    /// Any other message, in whichever version can carry it.
    Message(Frame),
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
        to_frame(RequestBody::Flows(filter).into()).map(Self::Counters)
    }

    pub(crate) fn message(message: Message<'_>) -> Result<Self, RequestError> {
        to_frame(message).map(Self::Message)
    }

    /// How many of the caller's bytes go to the switch.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::PacketOut {
                actions, packet, ..
            } => actions.view().instructions().applied().as_bytes().len() + packet.len(),
            Self::ScopeCounters(_) => 0,
            Self::Counters(frame) | Self::Message(frame) => frame.as_bytes().len(),
        }
    }
}

fn to_frame(message: Message<'_>) -> Result<Frame, RequestError> {
    let mut bytes = BytesMut::new();
    let encoded = (message.encode(0, &mut bytes))
        .or_else(|_| message.encode_as(Version::V1_5, 0, &mut bytes));
    let frame = encoded.ok().and_then(|()| Frame::split(&mut bytes).ok()?);
    frame.ok_or(RequestError::TooLarge)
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
