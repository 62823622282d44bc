//! Checks who a peer is, before a driver spends its one connection on it.
//!
//! It reads no further than the peer's last reply, so the driver can take the stream over.

use std::io;
use std::sync::{Arc, OnceLock};

use bytes::BytesMut;
use ofproto::message::Frame;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::stream::{Stream, refusal};
use crate::openflow::{Agreement, Handshake, Outbox, Versions};

const ECHO_REQUEST: &[u8] = br#"{"method":"echo","params":[],"id":"greeting"}"#;
const LONGEST_ECHO_REPLY: usize = 1024;
const OPENFLOW_HEADER_BYTES: usize = 8;

/// A stream, and what the hellos on it have settled if it leads to a switch that was checked.
pub(crate) type Greeted = (Stream, Option<Agreement>);

/// Who should be at the other end.
#[derive(Clone)]
pub(super) enum Peer {
    Database,
    /// The switch with this datapath id. If it is unset, the first one to be checked sets it.
    /// It is offered these versions.
    Switch(Arc<OnceLock<u64>>, Versions),
}

impl Peer {
    /// Whether even a peer that we called ourselves has to say who it is.
    pub(super) fn is_particular(&self) -> bool {
        matches!(self, Self::Switch(expected, _) if expected.get().is_some())
    }

    pub(super) async fn check(&self, mut stream: Stream) -> io::Result<Greeted> {
        let greeting = match self {
            Self::Database => check_database(&mut stream).await.map(|()| None)?,
            Self::Switch(expected, offer) => check_switch(&mut stream, expected, *offer).await?,
        };
        Ok((stream, greeting))
    }
}

/// A server that has called us says nothing until it is asked.
async fn check_database(stream: &mut Stream) -> io::Result<()> {
    stream.write_all(ECHO_REQUEST).await?;
    let mut input = BytesMut::new();
    while input.len() < LONGEST_ECHO_REPLY {
        read_more(stream, &mut input, 1).await?;
        match serde_json::from_slice::<Value>(&input) {
            Ok(reply) if reply["id"] == "greeting" && reply["result"].is_array() => return Ok(()),
            Err(error) if error.is_eof() => {}
            _ => break,
        }
    }
    Err(refusal("the peer is not an OVSDB server"))
}

async fn check_switch(
    stream: &mut Stream,
    expected: &OnceLock<u64>,
    offer: Versions,
) -> io::Result<Option<Agreement>> {
    let mut outbox = Outbox::default();
    let mut handshake = Handshake::start(offer, &mut outbox).map_err(refusal)?;
    let found = loop {
        if let Some(found) = handshake.datapath_id() {
            break found;
        }
        stream.write_all(&outbox.take()).await?;
        let frame = next_frame(stream).await?;
        match frame.decode() {
            Ok(message) => _ = handshake.handle(&message, &mut outbox).map_err(refusal)?,
            Err(error) if handshake.agreement().is_none() => return Err(not_a_switch(error)),
            Err(_) => {}
        }
    };
    let expected = *expected.get_or_init(|| found);
    if found != expected {
        return Err(refusal(format!(
            "the switch has datapath id {found:016x}, not {expected:016x}"
        )));
    }
    Ok(handshake.agreement())
}

async fn next_frame(stream: &mut Stream) -> io::Result<Frame> {
    let mut input = BytesMut::new();
    read_more(stream, &mut input, OPENFLOW_HEADER_BYTES).await?;
    loop {
        if let Some(frame) = Frame::split(&mut input).map_err(not_a_switch)? {
            return Ok(frame);
        }
        let length = usize::from(u16::from_be_bytes([input[2], input[3]]));
        let missing = length.saturating_sub(input.len()).max(1);
        read_more(stream, &mut input, missing).await?;
    }
}

fn not_a_switch(error: ofproto::DecodeError) -> io::Error {
    refusal(format!("the peer is not a switch: {error}"))
}

async fn read_more(stream: &mut Stream, input: &mut BytesMut, count: usize) -> io::Result<()> {
    let start = input.len();
    input.resize(start + count, 0);
    match stream.read_exact(&mut input[start..]).await {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(io::Error::new(
            error.kind(),
            "the peer closed the connection",
        )),
        other => other.map(drop),
    }
}
