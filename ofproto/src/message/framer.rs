//! Cutting a stream into messages when some are longer than their headers say.

use bytes::BytesMut;

use super::{Frame, HEADER_LEN, LENGTH_AT, kind};
use crate::wire::DecodeError;

const WRAP: usize = 1 << 16;
/// A group of a million buckets fits.
const LONGEST: usize = 256 << 20;
const PART_HEADER_LEN: usize = 16;
const GROUP_STATS: u8 = 6;
const GROUP_DESCRIPTION: u8 = 7;
/// The types of message that a switch sends unasked.
const UNASKED: [u8; 9] = [2, kind::EXPERIMENTER, 10, 11, 12, 19, 30, 31, 32];

/// Cuts a switch's stream as [`Frame::split`] does, and also takes whole the replies about groups
/// that have passed 64 KiB.
///
/// Open vSwitch never splits a group between replies. It sends all of a larger one after another
/// part, and lets the lengths wrap. Only the next message shows where it ends, so follow each request
/// about groups with another request or a barrier, under the next transaction id.
#[derive(Clone, Debug, Default)]
pub struct Framer {
    /// The header of the last message, if that was a reply about groups with more to come.
    unfinished: Option<[u8; HEADER_LEN]>,
}

impl Framer {
    /// Takes the first message off the front of `buffer`, or gives `None` if it has not all arrived.
    ///
    /// # Errors
    ///
    /// As [`Frame::split`].
    #[inline]
    pub fn split(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        self.split_unless_cut(buffer, false)
    }

    /// The same, when nothing will follow what is in `buffer`.
    ///
    /// # Errors
    ///
    /// As [`Frame::split`].
    pub fn split_at_end(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        self.split_unless_cut(buffer, true)
    }

    #[inline]
    fn split_unless_cut(
        &mut self,
        buffer: &mut BytesMut,
        at_end: bool,
    ) -> Result<Option<Frame>, DecodeError> {
        let frame = match self
            .unfinished
            .filter(|&last| may_have_wrapped(buffer, last))
        {
            Some(header) => true_length(buffer, header, at_end)?
                .map(|length| Frame::whole(buffer.split_to(length).freeze())),
            None => Frame::split(buffer)?,
        };
        if let Some(frame) = &frame {
            let bytes = frame.as_bytes();
            self.unfinished = bytes
                .first_chunk()
                .copied()
                .filter(|_| promises_groups(bytes));
        }
        Ok(frame)
    }
}

/// Whether `message` is a reply about groups with more to come.
#[inline]
fn promises_groups(message: &[u8]) -> bool {
    matches!(message[..2], [4..=6, kind::MULTIPART_REPLY])
        && matches!(
            message[HEADER_LEN..],
            [0, GROUP_STATS | GROUP_DESCRIPTION, _, flags, ..] if flags & 1 == 1
        )
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Whether `buffer` starts with the part after `last`. A group that wraps is alone in its part.
fn may_have_wrapped(buffer: &[u8], last: [u8; HEADER_LEN]) -> bool {
    let is_alone = |(part, entry): (u16, u16)| entry.wrapping_add(PART_HEADER_LEN as u16) == part;
    buffer.starts_with(&last[..2])
        && buffer.get(4..HEADER_LEN) == Some(&last[4..])
        && (u16_at(buffer, LENGTH_AT).zip(u16_at(buffer, PART_HEADER_LEN))).is_none_or(is_alone)
}

/// The first length that fits the header, and after which a message starts.
fn true_length(
    buffer: &[u8],
    last: [u8; HEADER_LEN],
    at_end: bool,
) -> Result<Option<usize>, DecodeError> {
    let xid_of = |header: &[u8]| u32::from_be_bytes([header[4], header[5], header[6], header[7]]);
    let stated = usize::from(u16::from_be_bytes([buffer[2], buffer[3]]));
    let lengths = (stated..LONGEST).step_by(WRAP);
    for length in lengths.filter(|&length| length >= PART_HEADER_LEN) {
        let Some(next) = buffer.get(length..length + HEADER_LEN) else {
            if !at_end || length <= buffer.len() {
                return Ok(at_end.then_some(length));
            }
            // In a recording, any message can follow a part that has not wrapped.
            let is_followed = buffer.get(stated) == Some(&last[0])
                && u16_at(buffer, stated + LENGTH_AT).is_some_and(|it| it >= HEADER_LEN as u16);
            return Ok((stated >= PART_HEADER_LEN && is_followed).then_some(stated));
        };
        let step = xid_of(next).wrapping_sub(xid_of(&last));
        let is_reply = step <= 1 && matches!(next[1], kind::ERROR | 19 | 21 | 8);
        let is_expected = is_reply || xid_of(next) == 0 && UNASKED.contains(&next[1]);
        if next[0] == last[0] && is_expected {
            return Ok(Some(length));
        }
    }
    Err(DecodeError::new(0, "a reply about groups that has no end"))
}
