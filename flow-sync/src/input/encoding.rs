//! From a file's bytes to UTF-8, and from its first lines to its format.

use std::io::{self, Chain, Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Enough to get past the comments at the top of a file.
const HEAD_LEN: u64 = 64 << 10;

/// A file's text. It is UTF-8 unless the file was in some other 8-bit encoding.
pub(super) struct Text<'a> {
    reader: Chain<Cursor<Vec<u8>>, Box<dyn Read + 'a>>,
    is_utf16: bool,
}

impl<'a> Text<'a> {
    pub(super) fn new(bytes: impl Read + 'a) -> io::Result<Self> {
        let bytes = with_head(bytes)?;
        let utf16 = utf16_of(bytes.get_ref().0.get_ref());
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(utf16)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        Ok(Self {
            reader: with_head(Box::new(decoder) as Box<dyn Read>)?,
            is_utf16: utf16.is_some(),
        })
    }

    /// The start of the text, whether or not it has been read.
    pub(super) fn head(&self) -> &[u8] {
        self.reader.get_ref().0.get_ref()
    }

    pub(super) fn is_utf16(&self) -> bool {
        self.is_utf16
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

fn with_head<R: Read>(mut reader: R) -> io::Result<Chain<Cursor<Vec<u8>>, R>> {
    let mut head = Vec::new();
    (&mut reader).take(HEAD_LEN).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(reader))
}

/// Every format starts with ASCII or a no-break space, so with no mark, one of UTF-16's first two
/// bytes is zero. No UTF-8 file has a zero.
fn utf16_of(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => Some(UTF_16BE),
        _ => None,
    }
}
