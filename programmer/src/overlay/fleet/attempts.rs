//! Paces a publisher's writes, when they fail or when another program undoes them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::debug;

use super::publication::Offer;
use crate::model::Backoff;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A race with another host, or the loss of a server, is no failure unless it keeps happening.
const QUIET_FAILURES: u32 = 5;
/// One offer needs a few writes. Many more mean that something undoes them.
const USUAL_WRITES: u32 = 20;
/// Attempts are forgotten after this long without one.
const CALM: Duration = Duration::from_secs(15);

/// The recent attempts to publish one offer.
pub(super) struct Attempts {
    offer: Arc<Offer>,
    failures: u32,
    writes: u32,
    last: Option<Instant>,
    backoff: Backoff,
}

impl Attempts {
    pub(super) fn new(offer: Arc<Offer>) -> Self {
        Self {
            offer,
            failures: 0,
            writes: 0,
            last: None,
            backoff: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
        }
    }

    /// Whether they concern this offer, and are still recent.
    pub(super) fn are_for(&self, offer: &Arc<Offer>) -> bool {
        Arc::ptr_eq(&self.offer, offer) && self.forgotten_at().is_none_or(|it| Instant::now() < it)
    }

    pub(super) fn forgotten_at(&self) -> Option<Instant> {
        self.last.map(|it| it + CALM)
    }

    pub(super) fn rivalry(&self) -> Option<String> {
        let advice = "its rows keep being changed back; check that no other host or overlay has this local_ip";
        (self.writes > USUAL_WRITES).then(|| advice.to_owned())
    }

    /// Returns how long to pause, and what to report.
    pub(super) fn note(
        &mut self,
        result: Result<(), String>,
    ) -> (Option<Duration>, Option<String>) {
        self.last = Some(Instant::now());
        match result {
            Ok(()) => {
                self.failures = 0;
                self.writes += 1;
                let rivalry = self.rivalry();
                (
                    rivalry.is_some().then(|| self.backoff.next_delay()),
                    rivalry,
                )
            }
            Err(error) => {
                debug!("cannot publish: {error}");
                self.failures += 1;
                let pause = self.backoff.next_delay();
                (
                    Some(pause),
                    (self.failures > QUIET_FAILURES).then_some(error),
                )
            }
        }
    }
}
