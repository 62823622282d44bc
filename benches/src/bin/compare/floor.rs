//! The least time in which the switch can take the flows, as a ready-made bundle written straight
//! to its socket, and in which it can show them.

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytes::BytesMut;
use ofproto::message::{
    BundleAdd, BundleControl, BundleStep, FlowFilter, FlowMod, Frame, Hello, Message, RequestBody,
};

pub struct ReadyBundle(BytesMut);

impl ReadyBundle {
    pub fn of(flow_file: &Path) -> Result<Self> {
        let mut bytes = BytesMut::new();
        let control = |step| Message::BundleControl(BundleControl::new(1, step));
        control(BundleStep::Open).encode(0, &mut bytes)?;
        for (flow, xid) in ofproto::parse_flows(&fs::read_to_string(flow_file)?)?
            .iter()
            .zip(1..)
        {
            let add = Message::FlowMod(FlowMod::add(flow.view()));
            Message::BundleAdd(BundleAdd::new(1, &add)).encode(xid, &mut bytes)?;
        }
        control(BundleStep::Commit).encode(0, &mut bytes)?;
        Ok(Self(bytes))
    }

    /// Returns the seconds from the switch's hello to the commit's reply.
    pub fn send(&self, socket: &Path) -> Result<f64> {
        let mut switch = RawSwitch::connect(socket)?;
        switch.stream.write_all(&self.0)?;
        loop {
            match switch.next_frame()?.message()? {
                Message::BundleControl(reply) if reply.step() == BundleStep::Committed => {
                    return Ok(switch.hello_at.elapsed().as_secs_f64());
                }
                Message::Error(error) => bail!("the switch refused the bundle: {error}"),
                _ => {}
            }
        }
    }
}

/// Returns the seconds from the switch's hello to the end of a dump that nobody looks at.
pub fn dump(socket: &Path) -> Result<f64> {
    let mut switch = RawSwitch::connect(socket)?;
    let mut request = BytesMut::new();
    Message::from(RequestBody::Flows(FlowFilter::default())).encode(1, &mut request)?;
    Message::BarrierRequest.encode(2, &mut request)?;
    switch.stream.write_all(&request)?;
    while switch.next_frame()?.xid() != 2 {}
    Ok(switch.hello_at.elapsed().as_secs_f64())
}

pub struct RawSwitch {
    stream: UnixStream,
    buffer: BytesMut,
    pub hello_at: Instant,
}

impl RawSwitch {
    /// Returns once the switch has said hello.
    pub fn connect(socket: &Path) -> Result<Self> {
        let mut switch = Self {
            stream: UnixStream::connect(socket)?,
            buffer: BytesMut::new(),
            hello_at: Instant::now(),
        };
        let mut hello = BytesMut::new();
        Message::Hello(Hello::default()).encode(0, &mut hello)?;
        switch.stream.write_all(&hello)?;
        switch.next_frame()?;
        switch.hello_at = Instant::now();
        Ok(switch)
    }

    pub fn send(&mut self, message: Message<'_>) -> Result<()> {
        let mut bytes = BytesMut::new();
        message.encode(1, &mut bytes)?;
        Ok(self.stream.write_all(&bytes)?)
    }

    /// Waits until the switch has dealt with all that was sent, and fails if it refused any.
    pub fn barrier(&mut self) -> Result<()> {
        self.send(Message::BarrierRequest)?;
        loop {
            match self.next_frame()?.message()? {
                Message::BarrierReply => return Ok(()),
                Message::Error(error) => bail!("the switch refused a message: {error}"),
                _ => {}
            }
        }
    }

    /// Ends the connection from another thread.
    pub fn closer(&self) -> Result<impl FnOnce() + use<>> {
        let stream = self.stream.try_clone()?;
        Ok(move || drop(stream.shutdown(Shutdown::Both)))
    }

    pub fn next_frame(&mut self) -> Result<Frame> {
        let mut chunk = [0; 1 << 17];
        loop {
            if let Some(frame) = Frame::split(&mut self.buffer)? {
                return Ok(frame);
            }
            let count = self.stream.read(&mut chunk)?;
            ensure!(count > 0, "the switch closed the connection");
            self.buffer.extend_from_slice(&chunk[..count]);
        }
    }
}
