//! Finds where each message ends. OVSDB joins JSON objects with no delimiter or length.

use bytes::{Buf, Bytes, BytesMut};

use crate::DecodeError;
use crate::rpc::Message;

pub(crate) const DEFAULT_MAX_SIZE: usize = 256 << 20;

/// The most objects and arrays that may be open at once. Real messages need about ten.
const MAX_DEPTH: u32 = u64::BITS;

/// The memory of a message over this size is not kept for the next one.
const LARGE: usize = 1 << 20;

/// The bytes of one message: balanced, but not yet parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame(Bytes);

impl Frame {
    /// The message's JSON text.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Parses the message, borrowing from the frame.
    ///
    /// # Errors
    ///
    /// It is not valid JSON, or is neither a call nor a response.
    pub fn message(&self) -> Result<Message<'_>, DecodeError> {
        Message::parse(str::from_utf8(&self.0).map_err(DecodeError::new)?)
    }
}

/// Splits a stream into frames. It resumes where it stopped, so each byte is examined once
/// however the stream is cut into reads.
#[derive(Clone, Debug)]
pub struct Framer {
    max_size: usize,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// Where to resume. After a final backslash it is past the end, to skip the escaped byte.
    scanned: usize,
    depth: u32,
    /// A stack of bits, innermost lowest: set for an object and clear for an array.
    objects: u64,
    in_string: bool,
}

impl Default for Framer {
    fn default() -> Self {
        Self::new()
    }
}

impl Framer {
    /// A framer at the start of a stream.
    pub fn new() -> Self {
        Self {
            max_size: DEFAULT_MAX_SIZE,
            progress: Progress::default(),
        }
    }

    /// Sets the most bytes accepted in one message. The default is 256 MiB.
    #[must_use]
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.max_size = bytes;
        self
    }

    /// Takes the first message off `buffer`, if all of it has arrived.
    ///
    /// Between calls, only append to `buffer`.
    ///
    /// # Errors
    ///
    /// The bytes are not a JSON object, or it is too long or nested too deep. The stream cannot be
    /// put back in step, so close the connection.
    pub fn split(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        if self.progress.scanned == 0 {
            buffer.advance(buffer.len() - buffer.trim_ascii_start().len());
            if buffer.first().is_some_and(|&first| first != b'{') {
                return Err(DecodeError::new(
                    "a message does not start with `{`; is the peer speaking OVSDB?",
                ));
            }
        }
        let allowed = &buffer[..buffer.len().min(self.max_size)];
        let Some(length) = self.progress.find_end(allowed)? else {
            if buffer.len() > self.max_size {
                let limit = self.max_size;
                return Err(DecodeError::new(format!(
                    "a message is over the limit of {limit} bytes"
                )));
            }
            return Ok(None);
        };
        self.reset();
        let frame = Frame(buffer.split_to(length).freeze());
        if length > LARGE.max(buffer.len()) {
            *buffer = BytesMut::from(&buffer[..]);
        }
        Ok(Some(frame))
    }

    /// Forgets a partial message, to start on a new stream.
    pub fn reset(&mut self) {
        self.progress = Progress::default();
    }
}

impl Progress {
    fn find_end(&mut self, input: &[u8]) -> Result<Option<usize>, DecodeError> {
        let Self {
            scanned: mut at,
            mut depth,
            mut objects,
            mut in_string,
        } = *self;
        while let Some(&byte) = input.get(at) {
            if in_string {
                match memchr::memchr2(b'"', b'\\', &input[at..]).map(|offset| at + offset) {
                    Some(quote) if input[quote] == b'"' => {
                        at = quote + 1;
                        in_string = false;
                    }
                    Some(backslash) => at = backslash + 2,
                    None => at = input.len(),
                }
                continue;
            }
            match byte {
                b'"' => in_string = true,
                b'{' | b'[' if depth == MAX_DEPTH => {
                    return Err(DecodeError::new(format!(
                        "a message is nested beyond the limit of {MAX_DEPTH} levels, at byte {at}"
                    )));
                }
                b'{' | b'[' => {
                    depth += 1;
                    objects = objects << 1 | u64::from(byte == b'{');
                }
                b'}' | b']' if objects & 1 == u64::from(byte == b'}') => {
                    if depth <= 1 {
                        return Ok(Some(at + 1));
                    }
                    depth -= 1;
                    objects >>= 1;
                }
                b',' | b':' | b'0'..=b'9' | b'a'..=b'z' | b'E' | b'+' | b'-' | b'.' => {}
                b' ' | b'\t' | b'\n' | b'\r' => {}
                _ => {
                    let byte = byte.escape_ascii();
                    return Err(DecodeError::new(format!(
                        "invalid JSON: `{byte}` at byte {at}"
                    )));
                }
            }
            at += 1;
        }
        *self = Self {
            scanned: at,
            depth,
            objects,
            in_string,
        };
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// The frames up to the first error, and that error.
    fn split(mut framer: Framer, stream: &[u8], reads: &[usize]) -> (Vec<Frame>, Option<String>) {
        let (mut rest, mut buffer, mut frames) = (stream, BytesMut::new(), Vec::new());
        let mut reads = reads.iter().cycle();
        while !rest.is_empty() {
            let read;
            (read, rest) = rest.split_at(rest.len().min(*reads.next().unwrap()));
            buffer.extend_from_slice(read);
            loop {
                match framer.split(&mut buffer) {
                    Ok(Some(frame)) => frames.push(frame),
                    Ok(None) => break,
                    Err(error) => return (frames, Some(error.to_string())),
                }
            }
        }
        (frames, None)
    }

    fn any_object() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"[\\"{}\[\]aé\n]{0,6}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            TEXT.prop_map(Value::from),
        ];
        let tree = leaf.prop_recursive(5, 30, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((TEXT, inner), 0..4).prop_map(Value::from_iter),
            ]
        });
        tree.prop_map(|value| json!({ "k": value }))
    }

    proptest! {
        #[test]
        fn messages_survive_any_split(
            messages in prop::collection::vec(any_object(), 1..5),
            gap in "[ \r\n\t]{0,2}",
            reads in prop::collection::vec(1..12usize, 1..8),
        ) {
            let texts: Vec<_> = messages.iter().map(|message| format!("{message:#}")).collect();
            let expected = texts.iter().map(|text| Frame(text.clone().into())).collect();
            let stream = texts.join(&gap);
            prop_assert_eq!(split(Framer::default(), stream.as_bytes(), &reads), (expected, None));
        }

        #[test]
        fn the_verdict_on_garbage_does_not_depend_on_the_split(
            stream in r#"\{[\\"{}\[\] a#]{0,40}"#,
            reads in prop::collection::vec(1..5usize, 1..8),
        ) {
            let run = |reads| split(Framer::new().max_message_size(20), stream.as_bytes(), reads);
            prop_assert_eq!(run(&reads), run(&[usize::MAX]));
        }
    }

    #[test]
    fn scanning_resumes_where_it_stopped() {
        let (mut framer, mut buffer) = (Framer::default(), BytesMut::from(r#"{"a":"b"#));
        assert_eq!(framer.split(&mut buffer), Ok(None));
        // A second look at these bytes would be an error.
        buffer.fill(b'#');
        buffer.extend_from_slice(br#""}"#);
        assert_eq!(
            framer.split(&mut buffer).unwrap().unwrap().as_bytes().len(),
            9
        );
    }

    #[test]
    fn what_follows_a_large_message_is_kept() {
        let stream = format!(r#"{{"a":"{}"}}{{}}"#, "x".repeat(LARGE));
        let (frames, error) = split(Framer::default(), stream.as_bytes(), &[usize::MAX]);
        assert_eq!((frames[1].as_bytes(), error), (&b"{}"[..], None));
    }

    #[test]
    fn limits_are_exact() {
        let error =
            |size, text: &str| split(Framer::new().max_message_size(size), text.as_bytes(), &[3]).1;
        assert_eq!(error(7, r#"{"a":1}{"a":1}"#), None);
        assert!(error(6, r#"{"a":1}"#).unwrap().contains("limit of 6 bytes"));

        let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert_eq!(error(999, &nested(63)), None);
        assert!(
            error(999, &nested(64))
                .unwrap()
                .contains("limit of 64 levels")
        );
    }

    #[test]
    fn other_protocols_and_bad_json_are_refused_at_once() {
        for (stream, reason) in [
            (&b"\x06\x00\x00\x08"[..], "is the peer speaking OVSDB"),
            (b"[1]", "does not start"),
            (br#"{"a":[}"#, "`}` at byte 6"),
            (b"{\0", r"`\x00` at byte 1"),
        ] {
            let error = split(Framer::default(), stream, &[1]).1.unwrap();
            assert!(error.contains(reason), "{error}");
        }
    }
}
