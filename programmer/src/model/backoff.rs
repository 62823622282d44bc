//! How long to wait before trying something again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Delays that double, from a first one up to a longest one.
#[derive(Debug)]
pub(crate) struct Backoff {
    settings: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        let settings = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(longest)
            .without_max_times();
        let delays = settings.build();
        Self { settings, delays }
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        // backon doubles in floating point, which can leave a delay a few nanoseconds short.
        let seconds = self.delays.next().unwrap_or_default().as_secs_f64();
        Duration::from_millis((seconds * 1e3).round() as u64)
    }

    /// Starts again from the first delay.
    pub(crate) fn reset(&mut self) {
        self.delays = self.settings.build();
    }
}
