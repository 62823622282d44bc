//! A blocking OpenFlow connection to a private switch.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::BytesMut;
use ofproto::message::{
    BundleAdd, BundleControl, BundleFlags, BundleStep, ErrorCode, FlowFilter, FlowMod, Frame,
    Framer, Hello, Message, ReplyBody, RequestBody,
};
use ofproto::{Flow, FlowFlags, Group, Meter, PortNo, TlvMapping, Version};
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

pub fn encoded_as(message: &Message<'_>, version: Version, xid: u32) -> BytesMut {
    let mut bytes = BytesMut::new();
    let outcome = message.encode_as(version, xid, &mut bytes);
    outcome.unwrap_or_else(|error| panic!("{message}: {error}"));
    bytes
}

pub fn frame(bytes: &[u8]) -> Frame {
    Frame::split(&mut bytes.into()).unwrap().unwrap()
}

pub fn body(frame: &Frame) -> ReplyBody<'_> {
    match frame.decode().unwrap() {
        Message::MultipartReply(reply) => reply.body(),
        other => panic!("expected a multipart reply, got {other:?}"),
    }
}

pub struct Connection {
    stream: UnixStream,
    buffer: BytesMut,
    framer: Framer,
    /// With none, it speaks OpenFlow 1.3 through `Message::encode` and `Frame::message`.
    version: Option<Version>,
    last_xid: u32,
}

impl Connection {
    /// Connects, and leaves the hellos to the caller.
    pub fn raw(sandbox: &Sandbox) -> Self {
        Self::try_raw(sandbox).unwrap()
    }

    fn try_raw(sandbox: &Sandbox) -> io::Result<Self> {
        let stream = UnixStream::connect(sandbox.mgmt_socket(BRIDGE))?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(Self {
            stream,
            buffer: BytesMut::new(),
            framer: Framer::default(),
            version: None,
            last_xid: 0,
        })
    }

    pub fn open(sandbox: &Sandbox) -> Self {
        Self::try_open(sandbox).unwrap()
    }

    /// Speaks only `version`. In OpenFlow 1.0, that includes Nicira's flow messages.
    pub fn open_in(sandbox: &Sandbox, version: Version) -> Self {
        let mut connection = Self::raw(sandbox);
        connection.version = Some(version);
        connection.send(Message::Hello(Hello::offering([version])));
        connection.receive();
        if version == Version::V1_0 {
            connection.tell(Message::SetFlowFormat(2)).unwrap();
            connection.tell(Message::FlowModTableId(1)).unwrap();
        }
        connection
    }

    fn encode(&self, message: &Message<'_>, xid: u32) -> BytesMut {
        match self.version {
            Some(version) => encoded_as(message, version, xid),
            None => encoded(message, xid),
        }
    }

    /// The `try_` methods are for a switch that may be down, or go down meanwhile.
    pub fn try_open(sandbox: &Sandbox) -> io::Result<Self> {
        let mut connection = Self::try_raw(sandbox)?;
        connection.try_send(Message::Hello(Hello::default()))?;
        let hello = connection.try_receive()?;
        assert!(matches!(hello.message(), Ok(Message::Hello(it)) if it.supports_1_3()));
        Ok(connection)
    }

    pub fn send<'a>(&mut self, message: impl Into<Message<'a>>) -> u32 {
        self.try_send(message).unwrap()
    }

    pub fn try_send<'a>(&mut self, message: impl Into<Message<'a>>) -> io::Result<u32> {
        self.last_xid += 1;
        let bytes = self.encode(&message.into(), self.last_xid);
        self.stream.write_all(&bytes)?;
        Ok(self.last_xid)
    }

    fn check(&self, frame: &Frame) {
        if self.version.is_none() {
            let again = encoded(&frame.message().unwrap(), frame.xid());
            return assert_eq!(again, frame.as_bytes());
        }
        let message = frame.decode().unwrap();
        if frame.as_bytes().len() <= u16::MAX.into() {
            let again = self::frame(&self.encode(&message, frame.xid()));
            assert_eq!(again.decode(), Ok(message));
        }
    }

    /// The next message, which must survive being encoded again.
    pub fn receive(&mut self) -> Frame {
        self.try_receive().unwrap()
    }

    fn try_receive(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = self.framer.split(&mut self.buffer).unwrap() {
                self.check(&frame);
                return Ok(frame);
            }
            let mut chunk = [0; 8192];
            let count = self.stream.read(&mut chunk)?;
            if count == 0 {
                return Err(io::Error::other("the switch closed the connection"));
            }
            self.buffer.extend_from_slice(&chunk[..count]);
        }
    }

    /// Sends a barrier, and gives all that comes before its reply.
    pub fn drain(&mut self) -> Vec<Frame> {
        self.try_drain().unwrap()
    }

    pub fn try_drain(&mut self) -> io::Result<Vec<Frame>> {
        self.try_send(Message::BarrierRequest)?;
        let mut frames = Vec::new();
        loop {
            let frame = self.try_receive()?;
            if frame.name() == Message::BarrierReply.name() {
                return Ok(frames);
            }
            frames.push(frame);
        }
    }

    pub fn ask<'a>(&mut self, message: impl Into<Message<'a>>) -> Vec<Frame> {
        self.send(message);
        self.drain()
    }

    /// Sends a message that has no reply, and gives the switch's verdict.
    pub fn tell(&mut self, message: Message<'_>) -> Result<(), ErrorCode> {
        match self.ask(message).first().map(|it| it.decode().unwrap()) {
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
            ReplyBody::NiciraFlows(flows) => {
                let mut flows: Vec<_> = flows.iter().map(|it| it.flow()).collect::<Option<_>>()?;
                // OpenFlow 1.0 dumps no flags, and gives this one to all that it writes.
                (flows.iter_mut()).for_each(|it| it.set_flags(FlowFlags::RESET_COUNTS));
                Some(flows)
            }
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
        match self.ask(Message::TlvTableRequest)[0].decode().unwrap() {
            Message::TlvTableReply(table) => table.mappings().iter().collect(),
            other => panic!("unexpected {other:?}"),
        }
    }

    pub fn bundle_step(&mut self, step: BundleStep, confirmation: BundleStep) {
        let replies = self.ask(Message::BundleControl(BundleControl::new(1, step)));
        let expected = BundleControl::new(1, confirmation).with_flags(BundleFlags::empty());
        let last = replies.last().unwrap().decode();
        assert_eq!(last, Ok(Message::BundleControl(expected)));
    }

    pub fn bundle_add(&mut self, flow: &Flow) -> u32 {
        let add = Message::FlowMod(FlowMod::add(flow.view()));
        self.send(Message::BundleAdd(BundleAdd::new(1, &add)))
    }
}
