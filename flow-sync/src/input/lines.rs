//! Splits a stream at LF, CRLF or a lone CR, and never holds more than one line.

use std::io::{self, BufRead};

use ofproto::text::FileParser;

pub(super) struct Lines<R> {
    reader: R,
    line: Vec<u8>,
    after_cr: bool,
    /// How many bytes have been read.
    position: u64,
}

pub(super) struct Line<'a> {
    /// Without the ending. An overlong line is cut, somewhere past the limit.
    pub(super) bytes: &'a [u8],
    pub(super) has_ending: bool,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            reader,
            line: Vec::new(),
            after_cr: false,
            position: 0,
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.line.clear();
        let mut has_ending = false;
        while !has_ending && self.line.len() <= FileParser::MAX_LINE_LEN {
            let buffer = match self.reader.fill_buf() {
                Ok([]) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                buffer => buffer?,
            };
            let start = usize::from(self.after_cr && buffer[0] == b'\n');
            let rest = &buffer[start..];
            let end = memchr::memchr2(b'\n', b'\r', rest);
            self.line.extend(&rest[..end.unwrap_or(rest.len())]);
            has_ending = end.is_some();
            self.after_cr = end.is_some_and(|end| rest[end] == b'\r');
            let used = start + end.map_or(rest.len(), |end| end + 1);
            self.reader.consume(used);
            self.position += used as u64;
        }
        Ok((has_ending || !self.line.is_empty()).then_some(Line {
            bytes: &self.line,
            has_ending,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ending_splits_alike_wherever_a_read_stops() {
        let text = "a\r\nb\rc\n\r\n\rd";
        for capacity in 1..=text.len() {
            let mut lines = Lines::new(io::BufReader::with_capacity(capacity, text.as_bytes()));
            let mut found = String::new();
            while let Some(line) = lines.next().unwrap() {
                found += str::from_utf8(line.bytes).unwrap();
                found += if line.has_ending { "|" } else { "" };
            }
            assert_eq!((&*found, lines.position()), ("a|b|c|||d", 11));
        }
    }
}
