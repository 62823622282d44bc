//! Finds out who a peer is, before a driver spends its one connection on it.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use bytes::BytesMut;
use ofproto::message::{Frame, Hello, Message};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::stream::{Stream, refusal};
use crate::reconciler::Fault;

const ECHO_REQUEST: &[u8] = br#"{"method":"echo","params":[],"id":"greeting"}"#;
const LONGEST_ECHO_REPLY: usize = 1024;

/// Who should be at the other end.
#[derive(Clone)]
pub(super) enum Peer {
    Database,
    /// The switch with this datapath id. If it is unset, the first one to be greeted sets it.
    Switch(Arc<OnceLock<u64>>),
}

impl Peer {
    /// Whether even a peer that we called ourselves has to say who it is.
    pub(super) fn is_particular(&self) -> bool {
        matches!(self, Self::Switch(expected) if expected.get().is_some())
    }

    /// If the peer is the right one, returns a stream that looks as if nothing had been said on it.
    pub(super) async fn greet(&self, stream: Stream) -> io::Result<Stream> {
        let resumed = match self {
            Self::Database => greet_database(stream).await?,
            Self::Switch(expected) => greet_switch(stream, expected).await?,
        };
        Ok(Box::new(resumed))
    }
}

/// A server that has called us says nothing until it is asked.
async fn greet_database(mut stream: Stream) -> io::Result<Resumed> {
    stream.write_all(ECHO_REQUEST).await?;
    let mut unread = BytesMut::new();
    loop {
        read_more(&mut stream, &mut unread).await?;
        let mut values = serde_json::Deserializer::from_slice(&unread).into_iter::<Value>();
        match values.next() {
            Some(Ok(reply)) if reply["id"] == "greeting" && reply["result"].is_array() => {
                let end = values.byte_offset();
                return Ok(Resumed {
                    stream,
                    unread: unread.split_off(end),
                    already_sent: 0,
                });
            }
            None if unread.len() < LONGEST_ECHO_REPLY => {}
            Some(Err(error)) if error.is_eof() && unread.len() < LONGEST_ECHO_REPLY => {}
            _ => return Err(refusal("the peer is not an OVSDB server")),
        }
    }
}

async fn greet_switch(mut stream: Stream, expected: &OnceLock<u64>) -> io::Result<Resumed> {
    let mut input = BytesMut::new();
    let already_sent = send(&mut stream, Message::Hello(Hello::default())).await?;
    let hello = next_frame(&mut stream, &mut input).await?;
    match hello.message() {
        Ok(Message::Hello(hello)) if hello.supports_1_3() => {}
        Ok(Message::Hello(_)) => return Err(refusal(Fault::Version)),
        _ => return Err(refusal("the peer did not start with an OpenFlow hello")),
    }
    send(&mut stream, Message::FeaturesRequest).await?;
    let found = loop {
        let frame = next_frame(&mut stream, &mut input).await?;
        match frame.message() {
            Ok(Message::FeaturesReply(features)) => break features.datapath_id(),
            Ok(Message::Error(error)) => {
                return Err(refusal(format!("the peer refused the handshake: {error}")));
            }
            // A switch sends packet-ins to its controller from the hello on.
            _ => {}
        }
    };
    let expected = *expected.get_or_init(|| found);
    if found != expected {
        return Err(refusal(format!(
            "the switch has datapath id {found:016x}, not {expected:016x}"
        )));
    }
    // The driver asks for the features again, but a second hello would be an error.
    let mut unread = BytesMut::from(hello.as_bytes());
    unread.extend_from_slice(&input);
    Ok(Resumed {
        stream,
        unread,
        already_sent,
    })
}

/// Returns the message's length.
async fn send(stream: &mut Stream, message: Message<'_>) -> io::Result<usize> {
    let mut bytes = BytesMut::new();
    message.encode(0, &mut bytes).map_err(io::Error::other)?;
    stream.write_all(&bytes).await?;
    Ok(bytes.len())
}

async fn next_frame(stream: &mut Stream, input: &mut BytesMut) -> io::Result<Frame> {
    loop {
        match Frame::split(input) {
            Ok(Some(frame)) => return Ok(frame),
            Ok(None) => read_more(stream, input).await?,
            Err(error) => return Err(refusal(format!("the peer is not a switch: {error}"))),
        }
    }
}

async fn read_more(stream: &mut Stream, input: &mut BytesMut) -> io::Result<()> {
    match stream.read_buf(input).await? {
        0 => Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the peer closed the connection",
        )),
        _ => Ok(()),
    }
}

/// A stream that is wound back to its start.
struct Resumed {
    stream: Stream,
    /// Read before anything from the stream.
    unread: BytesMut,
    /// How many of the first bytes to be written the peer has had.
    already_sent: usize,
}

impl AsyncRead for Resumed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut self.stream).poll_read(context, buffer);
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Resumed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.already_sent == 0 {
            return Pin::new(&mut self.stream).poll_write(context, bytes);
        }
        let skipped = self.already_sent.min(bytes.len());
        self.already_sent -= skipped;
        Poll::Ready(Ok(skipped))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
