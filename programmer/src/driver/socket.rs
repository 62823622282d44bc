//! The OpenFlow socket: connecting, and moving bytes both ways at once.

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use ofproto::codec::Codec;
use ofproto::message::Frame;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio_util::codec::Decoder;

use super::spool::Spool;
use crate::reconciler::Fault;
use crate::transport::{Remote, Stream, sleep_until};

const OPENFLOW_PORT: u16 = 6653;
const READ_BYTES: usize = 256 << 10;

type Connecting = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

pub(super) enum Socket {
    Connecting(Connecting),
    Open(Open),
}

pub(super) struct Open {
    reader: ReadHalf<Stream>,
    writer: WriteHalf<Stream>,
    codec: Codec,
    incoming: BytesMut,
    pub(super) spool: Spool,
    pub(super) outgoing: Bytes,
}

pub(super) enum Progress {
    Connected,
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

    /// Waits until something happens. Cancelling it loses nothing.
    pub(super) async fn progress(&mut self, now: Instant) -> io::Result<Progress> {
        match self {
            Self::Open(open) => open.transfer(now).await.map(|()| Progress::Moved),
            Self::Connecting(connecting) => {
                let (reader, writer) = tokio::io::split(connecting.await?);
                let (incoming, outgoing) = (BytesMut::new(), Bytes::new());
                *self = Self::Open(Open {
                    reader,
                    writer,
                    codec: Codec::default(),
                    incoming,
                    spool: Spool::default(),
                    outgoing,
                });
                Ok(Progress::Connected)
            }
        }
    }
}

/// Whether a failure to connect means that there is no switch, as opposed to the wrong one.
pub(super) fn finds_nobody(error: &io::Error) -> bool {
    use io::ErrorKind::{AddrInUse, AddrNotAvailable, InvalidData};

    !matches!(error.kind(), AddrInUse | AddrNotAvailable | InvalidData)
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
        self.codec
            .decode(&mut self.incoming)
            .map_err(|error| Fault::Protocol(error.to_string()))
    }
}
