//! The OpenFlow socket: connecting, and moving bytes both ways at once.

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use ofproto::message::{Frame, Framer};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use super::spool::Spool;
use super::transport::{Remote, Stream, sleep_until};
use crate::openflow::{Agreement, Fault};

const OPENFLOW_PORT: u16 = 6653;
const READ_BYTES: usize = 256 << 10;

type Connecting = Pin<Box<dyn Future<Output = io::Result<(Stream, Option<Agreement>)>> + Send>>;

pub(super) enum Socket {
    Connecting(Connecting),
    Open(Open),
}

pub(super) struct Open {
    reader: ReadHalf<Stream>,
    writer: WriteHalf<Stream>,
    framer: Framer,
    incoming: BytesMut,
    pub(super) spool: Spool,
    pub(super) outgoing: Bytes,
}

pub(super) enum Activity {
    /// There is an agreement if hellos have been exchanged already.
    Connected(Option<Agreement>),
    Moved,
}

impl Socket {
    pub(super) fn connect(remote: Remote, delay: Duration) -> Self {
        Self::Connecting(Box::pin(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            remote.connect(OPENFLOW_PORT).await
        }))
    }

    pub(super) fn connect_again(remote: Remote) -> Self {
        Self::Connecting(Box::pin(async move {
            remote.connect_again(OPENFLOW_PORT).await
        }))
    }

    /// Waits until something happens. Cancelling it loses nothing.
    pub(super) async fn activity(&mut self, now: Instant) -> io::Result<Activity> {
        match self {
            Self::Open(open) => open.transfer(now).await.map(|()| Activity::Moved),
            Self::Connecting(connecting) => {
                let (stream, greeting) = connecting.await?;
                let (reader, writer) = tokio::io::split(stream);
                let (incoming, outgoing) = (BytesMut::new(), Bytes::new());
                *self = Self::Open(Open {
                    reader,
                    writer,
                    framer: Framer::default(),
                    incoming,
                    spool: Spool::default(),
                    outgoing,
                });
                Ok(Activity::Connected(greeting))
            }
        }
    }
}

/// What to do about a failure to connect, unless the error says so itself.
pub(super) fn advice(error: &io::Error) -> Option<&'static str> {
    use io::ErrorKind::{AddrInUse, AddrNotAvailable, InvalidData, InvalidInput, PermissionDenied};

    match error.kind() {
        AddrInUse | AddrNotAvailable | InvalidData => None,
        PermissionDenied => Some("run this as root, or as a user who may open that socket"),
        InvalidInput => Some("a socket's path holds at most 107 bytes, so use a shorter one"),
        _ => Some("is Open vSwitch running, and does the bridge exist?"),
    }
}

impl Open {
    /// It reads while it writes, because the switch stops reading when its replies pile up.
    async fn transfer(&mut self, now: Instant) -> io::Result<()> {
        if self.incoming.capacity() - self.incoming.len() < READ_BYTES / 4 {
            self.incoming.reserve(READ_BYTES);
        }
        let pause = self.spool.pause(now);
        let moved = tokio::select! {
            count = self.reader.read_buf(&mut self.incoming), if pause.is_none() => count?,
            written = self.writer.write_buf(&mut self.outgoing), if !self.outgoing.is_empty() => written?,
            () = sleep_until(pause) => return Ok(()),
        };
        match moved {
            0 => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the switch closed the connection",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn next_frame(&mut self) -> Result<Option<Frame>, Fault> {
        self.framer
            .split(&mut self.incoming)
            .map_err(|error| Fault::Protocol(error.to_string()))
    }
}
