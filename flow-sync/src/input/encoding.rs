//! Turns a file's bytes into UTF-8, without a byte-order mark.

use std::io::{self, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Gives the text, and whether it was UTF-16. Bytes in an unknown 8-bit encoding pass unchanged.
pub(super) fn decode(bytes: impl Read) -> io::Result<(impl Read, bool)> {
    let (start, bytes) = peek(bytes, 2)?;
    // Every format starts with ASCII or a no-break space, so UTF-16 with no mark shows as a zero.
    let utf16 = match start[..] {
        [0xff, 0xfe] | [1..=0xff, 0] => Some(UTF_16LE),
        [0xfe, 0xff] | [0, 1..=0xff] => Some(UTF_16BE),
        _ => None,
    };
    let text = DecodeReaderBytesBuilder::new()
        .encoding(utf16)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    Ok((text, utf16.is_some()))
}

/// Gives the first `len` bytes, and a reader that still starts with them.
pub(super) fn peek(mut reader: impl Read, len: u64) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    (&mut reader).take(len).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(reader)))
}
