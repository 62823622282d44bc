//! The messages on their way between the programmer and one server.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use ofproto::message::{BundleStep, FlowFilter, Frame, Message, RequestBody};

use super::knowledge::Tick;
use super::script::Point;
use super::verdict::Promise;

/// A server reads what an old connection left before it serves a new one.
#[derive(Debug)]
pub(super) enum Outbound {
    Connect(u32),
    Message(Bytes, Option<Point>, Option<Promise>),
    Close,
}

#[derive(Debug)]
pub(super) enum Inbound {
    /// When the server wrote it, and how much of it has been read.
    Message(Bytes, Tick, usize),
    Close,
}

#[derive(Debug, Default)]
pub(super) struct Wire {
    pub(super) outbound: VecDeque<Outbound>,
    pub(super) inbound: VecDeque<Inbound>,
    /// The number of the connection that each end has open.
    pub(super) client: Option<u32>,
    pub(super) server: Option<u32>,
    pub(super) reconnect_at: Option<Instant>,
    /// The offset and the bits to flip in the next message that the client reads.
    pub(super) corruption: Option<(u16, u8)>,
    connections: u32,
}

impl Wire {
    pub(super) fn connect(&mut self) {
        self.connections += 1;
        (self.client, self.reconnect_at) = (Some(self.connections), None);
        self.outbound.push_back(Outbound::Connect(self.connections));
    }

    pub(super) fn close(&mut self, reconnect_at: Instant) {
        if self.client.take().is_some() {
            self.outbound.push_back(Outbound::Close);
        }
        self.inbound.clear();
        self.reconnect_at = Some(reconnect_at);
    }

    pub(super) fn lose_unread(&mut self) {
        (self.outbound).retain(|item| !matches!(item, Outbound::Message(..)));
    }

    /// What the server writes to a connection that the client has left goes nowhere.
    pub(super) fn answer(&mut self, item: Inbound) {
        if self.server.is_some() && self.server == self.client {
            self.inbound.push_back(item);
        }
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.outbound.is_empty() && self.inbound.is_empty()
    }

    pub(super) fn is_at(&self, point: Point) -> bool {
        matches!(self.outbound.front(), Some(Outbound::Message(_, Some(at), _)) if *at == point)
    }

    /// The last moment of which all news has been read, given that a message of `tick` has.
    pub(super) fn read_up_to(&self, tick: Tick) -> Tick {
        match self.inbound.front() {
            Some(Inbound::Message(_, next, _)) if *next == tick => tick - 1,
            _ => tick,
        }
    }
}

pub(super) fn frame(bytes: &[u8]) -> Frame {
    let frame = Frame::split(&mut BytesMut::from(bytes));
    frame.ok().flatten().expect("one whole message")
}

pub(super) fn encode(xid: u32, message: &Message<'_>) -> Bytes {
    let mut bytes = BytesMut::with_capacity(512);
    message.encode(xid, &mut bytes).expect("a small message");
    bytes.freeze()
}

pub(super) fn point_of(message: &Message<'_>) -> Option<Point> {
    Some(match message {
        Message::MultipartRequest(request) => {
            let is_dump = request.body() == RequestBody::Flows(FlowFilter::default());
            return is_dump.then_some(Point::Dump);
        }
        Message::MeterMod(_) | Message::TlvTableMod(_) => Point::MeterMod,
        Message::BundleAdd(_) => Point::Member,
        Message::BarrierRequest => Point::Barrier,
        Message::BundleControl(control) => match control.step() {
            BundleStep::Open => Point::Open,
            BundleStep::Commit => Point::Commit,
            _ => Point::Discard,
        },
        _ => return None,
    })
}
