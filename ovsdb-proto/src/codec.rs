//! Framing for tokio-util's `Framed`, to exchange raw JSON-RPC messages.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use crate::frame::{Frame, Framer};
use crate::rpc::Message;

/// Decodes [`Frame`]s and encodes [`Message`]s.
///
/// Bad input is an [`io::ErrorKind::InvalidData`] that holds a [`DecodeError`](crate::DecodeError).
#[derive(Clone, Debug, Default)]
pub struct Codec(Framer);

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_passes_through_and_garbage_does_not() {
        let json = r#"{"id":1,"method":"echo","params":[]}"#;
        let (mut codec, mut buffer) = (Codec::default(), BytesMut::new());
        codec
            .encode(Message::parse(json).unwrap(), &mut buffer)
            .unwrap();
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
