//! Holds a dump that was asked for ahead of the start, until there are desired flows to compare it
//! with.
//!
//! A large dump is best left in the switch, where it takes none of our memory. But an echo request
//! would wait behind it, so that lasts only for a moment.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ofproto::message::{Frame, Message};

/// This much is read at once.
const FREE_BYTES: usize = 1 << 20;
/// The rest is read after this long. The switch waits at least 5 s for an echo's reply.
const PATIENCE: Duration = Duration::from_secs(1);
/// Beyond this, the bridge gets the oldest messages early. It keeps each flow only once, so
/// monitor updates cannot pile up for a caller that never starts.
const MAX_BYTES: usize = 256 << 20;

#[derive(Debug, Default)]
pub(super) struct Spool {
    frames: VecDeque<Frame>,
    bytes: usize,
    since: Option<Instant>,
}

impl Spool {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Until when the socket is better left unread.
    pub(super) fn pause(&self, now: Instant) -> Option<Instant> {
        let end = self.since? + PATIENCE;
        (self.bytes >= FREE_BYTES && now < end).then_some(end)
    }

    /// Gives back an echo request, which cannot wait.
    pub(super) fn hold(&mut self, frame: Frame, now: Instant) -> Option<Frame> {
        if frame.name() == Message::EchoRequest(&[]).name() {
            return Some(frame);
        }
        self.since.get_or_insert(now);
        self.bytes += size(&frame);
        self.frames.push_back(frame);
        None
    }

    /// The oldest message, if it is `wanted` or there is no room for it.
    pub(super) fn release(&mut self, wanted: bool) -> Option<Frame> {
        if !wanted && self.bytes <= MAX_BYTES {
            return None;
        }
        let frame = self.frames.pop_front()?;
        self.bytes -= size(&frame);
        Some(frame)
    }
}

/// The queue's own share counts twice, as it doubles when it grows.
fn size(frame: &Frame) -> usize {
    2 * size_of::<Frame>() + frame.as_bytes().len()
}
