//! A blocking OpenFlow connection to a private switch.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::BytesMut;
use ofproto::message::{ErrorCode, FlowFilter, Frame, Hello, Message, ReplyBody, RequestBody};
use ofproto::{Flow, Group, Meter, PortNo, TlvMapping};
use ovs_sandbox::Sandbox;

pub const BRIDGE: &str = "br0";

/// A switch with one bridge, whose ports `p1` to `p3` have numbers 1 to 3.
pub fn switch() -> Sandbox {
    let sandbox = Sandbox::start().unwrap();
    sandbox.add_bridge(BRIDGE).unwrap();
    for n in 1..=3 {
        sandbox.add_port(BRIDGE, &format!("p{n}"), n).unwrap();
    }
    sandbox
}

/// The numbers of the ports of [`switch`].
pub fn resolve(name: &str) -> Option<PortNo> {
    let number = name.strip_prefix('p')?.parse().ok()?;
    (1..=3).contains(&number).then(|| PortNo::new(number))
}

pub fn encoded(message: &Message<'_>, xid: u32) -> BytesMut {
    let mut bytes = BytesMut::new();
    message.encode(xid, &mut bytes).unwrap();
    bytes
}

pub fn frame(bytes: &[u8]) -> Frame {
    Frame::split(&mut bytes.into()).unwrap().unwrap()
}

pub fn body(frame: &Frame) -> ReplyBody<'_> {
    match frame.message().unwrap() {
        Message::MultipartReply(reply) => reply.body(),
        other => panic!("expected a multipart reply, got {other:?}"),
    }
}

pub struct Connection {
    stream: UnixStream,
    buffer: BytesMut,
    last_xid: u32,
}

impl Connection {
    /// Connects, and leaves the hellos to the caller.
    pub fn raw(sandbox: &Sandbox) -> Self {
        let stream = UnixStream::connect(sandbox.mgmt_socket(BRIDGE)).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        Self {
            stream,
            buffer: BytesMut::new(),
            last_xid: 0,
        }
    }

    pub fn open(sandbox: &Sandbox) -> Self {
        let mut connection = Self::raw(sandbox);
        connection.send(Message::Hello(Hello::default()));
        let hello = connection.receive();
        assert!(matches!(hello.message(), Ok(Message::Hello(it)) if it.supports_1_3()));
        connection
    }

    pub fn send<'a>(&mut self, message: impl Into<Message<'a>>) -> u32 {
        self.last_xid += 1;
        let bytes = encoded(&message.into(), self.last_xid);
        self.stream.write_all(&bytes).unwrap();
        self.last_xid
    }

    /// The next message, which must encode back to the bytes that the switch sent.
    pub fn receive(&mut self) -> Frame {
        loop {
            if let Some(frame) = Frame::split(&mut self.buffer).unwrap() {
                let message = frame.message().unwrap();
                assert_eq!(encoded(&message, frame.xid()), frame.as_bytes());
                return frame;
            }
            let mut chunk = [0; 8192];
            let count = self.stream.read(&mut chunk).unwrap();
            assert_ne!(count, 0, "the switch closed the connection");
            self.buffer.extend_from_slice(&chunk[..count]);
        }
    }

    /// Sends a barrier, and gives all that comes before its reply.
    pub fn drain(&mut self) -> Vec<Frame> {
        self.send(Message::BarrierRequest);
        std::iter::repeat_with(|| self.receive())
            .take_while(|frame| frame.message() != Ok(Message::BarrierReply))
            .collect()
    }

    pub fn ask<'a>(&mut self, message: impl Into<Message<'a>>) -> Vec<Frame> {
        self.send(message);
        self.drain()
    }

    /// Sends a message that has no reply, and gives the switch's verdict.
    pub fn tell(&mut self, message: Message<'_>) -> Result<(), ErrorCode> {
        match self.ask(message).first().map(|it| it.message().unwrap()) {
            None => Ok(()),
            Some(Message::Error(error)) => Err(error.code()),
            Some(other) => panic!("unexpected {other:?}"),
        }
    }

    fn dump<T>(
        &mut self,
        request: RequestBody<'_>,
        items: impl Fn(ReplyBody<'_>) -> Option<Vec<T>>,
    ) -> Vec<T> {
        let parts = self.ask(request);
        let items = |part| items(body(part)).expect("the kind of reply asked for");
        parts.iter().flat_map(items).collect()
    }

    pub fn flows(&mut self, filter: FlowFilter<'_>) -> Vec<Flow> {
        self.dump(RequestBody::Flows(filter), |body| match body {
            ReplyBody::Flows(flows) => Some(flows.iter().map(|it| it.flow().to_flow()).collect()),
            _ => None,
        })
    }

    pub fn groups(&mut self) -> Vec<Group> {
        let mut groups = self.dump(RequestBody::Groups, |body| match body {
            ReplyBody::Groups(groups) => Some(groups.iter().map(|it| it.to_group()).collect()),
            _ => None,
        });
        groups.sort_by_key(Group::id);
        groups
    }

    pub fn meters(&mut self) -> Vec<Meter> {
        let request = RequestBody::Meters(ofproto::message::ALL_METERS);
        let mut meters = self.dump(request, |body| match body {
            ReplyBody::Meters(meters) => Some(meters.iter().map(|it| it.to_meter()).collect()),
            _ => None,
        });
        meters.sort_by_key(Meter::id);
        meters
    }

    pub fn tlv_mappings(&mut self) -> Vec<TlvMapping> {
        match self.ask(Message::TlvTableRequest)[0].message().unwrap() {
            Message::TlvTableReply(table) => table.mappings().iter().collect(),
            other => panic!("unexpected {other:?}"),
        }
    }
}
