//! OpenFlow framing for `tokio-util`.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use crate::message::{Frame, Message};

/// Reads [`Frame`]s, and writes frames or `(xid, message)` pairs.
///
/// Bad framing is an [`InvalidData`](io::ErrorKind::InvalidData) error that wraps a
/// [`DecodeError`](crate::DecodeError). A message too large to send is an
/// [`InvalidInput`](io::ErrorKind::InvalidInput) error that wraps an
/// [`EncodeError`](crate::EncodeError).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Codec;

impl Codec {
    /// A codec, which holds no state.
    pub const fn new() -> Self {
        Self
    }
}

impl Decoder for Codec {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        Frame::split(buffer).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

impl Encoder<(u32, Message<'_>)> for Codec {
    type Error = io::Error;

    fn encode(&mut self, (xid, message): (u32, Message<'_>), out: &mut BytesMut) -> io::Result<()> {
        message
            .encode(xid, out)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))
    }
}

impl Encoder<Frame> for Codec {
    type Error = io::Error;

    fn encode(&mut self, frame: Frame, out: &mut BytesMut) -> io::Result<()> {
        out.extend_from_slice(frame.as_bytes());
        Ok(())
    }
}
