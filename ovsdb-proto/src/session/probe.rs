//! Tells a quiet server from a dead one.

use std::time::{Duration, Instant};

use super::SessionError;

#[derive(Debug)]
pub(super) struct Probe {
    interval: Duration,
    /// When the server was last heard, or last asked to speak.
    since: Instant,
    asked: bool,
}

impl Probe {
    pub(super) fn new(interval: Duration, now: Instant) -> Self {
        Self {
            interval,
            since: now,
            asked: false,
        }
    }

    pub(super) fn heard(&mut self, now: Instant) {
        self.since = now;
        self.asked = false;
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        if self.interval.is_zero() {
            return None;
        }
        self.since.checked_add(self.interval)
    }

    /// Whether to send an echo now. The server gets a whole interval to answer, however late the
    /// question was, so a pause in this process is not blamed on it.
    pub(super) fn should_ask(&mut self, now: Instant) -> Result<bool, SessionError> {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return Ok(false);
        }
        if self.asked {
            return Err(SessionError::Silent(self.interval.saturating_mul(2)));
        }
        self.since = now;
        self.asked = true;
        Ok(true)
    }
}
