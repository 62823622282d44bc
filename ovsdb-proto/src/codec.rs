//! Framing for tokio-util's `Framed`, to exchange raw JSON-RPC messages.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use crate::frame::{Frame, Framer};
use crate::rpc::Message;

/// Reads [`Frame`]s, and writes frames or [`Message`]s. For another size limit, make it from a
/// [`Framer`].
///
/// Bad framing is an [`InvalidData`](io::ErrorKind::InvalidData) error that wraps a
/// [`DecodeError`](crate::DecodeError). A message that cannot be sent is an
/// [`InvalidInput`](io::ErrorKind::InvalidInput) error that wraps an
/// [`EncodeError`](crate::EncodeError).
#[derive(Clone, Debug, Default)]
pub struct Codec(Framer);

impl Codec {
    /// A codec at the start of a stream.
    pub fn new() -> Self {
        Self::default()
    }
}

impl From<Framer> for Codec {
    fn from(framer: Framer) -> Self {
        Self(framer)
    }
}

impl Decoder for Codec {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        self.0
            .split(buffer)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

impl Encoder<Message<'_>> for Codec {
    type Error = io::Error;

    fn encode(&mut self, message: Message<'_>, out: &mut BytesMut) -> io::Result<()> {
        message
            .encode(out)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_passes_through_and_garbage_does_not() {
        let json = r#"{"id":1,"method":"echo","params":[]}"#;
        let (mut codec, mut buffer) = (Codec::new(), BytesMut::new());
        codec
            .encode(Message::parse(json).unwrap(), &mut buffer)
            .unwrap();
        let frame = codec.decode(&mut buffer).unwrap().unwrap();
        codec.encode(frame, &mut buffer).unwrap();
        buffer.extend_from_slice(b"?");
        assert_eq!(
            codec.decode(&mut buffer).unwrap().unwrap().as_bytes(),
            json.as_bytes()
        );
        assert_eq!(
            codec.decode(&mut buffer).unwrap_err().kind(),
            io::ErrorKind::InvalidData
        );
    }
}
