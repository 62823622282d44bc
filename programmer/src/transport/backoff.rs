//! How long to wait before connecting again.

use std::time::Duration;

use super::Remote;

const SHORTEST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_secs(1);

/// The delays between attempts to reach one remote.
#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    next: Duration,
    limit: Duration,
}

impl Backoff {
    pub(crate) fn new(remote: &Remote) -> Self {
        // A failed local connect is nearly free, and time spent waiting prolongs an outage.
        let limit = remote.unix_path().map_or(LONGEST, |_| SHORTEST);
        Self {
            next: SHORTEST,
            limit,
        }
    }

    pub(crate) fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = (delay * 2).min(self.limit);
        delay
    }

    /// Starts again from the shortest delay, after a connection that worked.
    pub(crate) fn reset(&mut self) {
        self.next = SHORTEST;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(backoff: &mut Backoff) -> [u128; 9] {
        std::array::from_fn(|_| backoff.next_delay().as_millis())
    }

    #[test]
    fn a_unix_socket_is_tried_at_a_steady_rate() {
        assert_eq!(millis(&mut Backoff::new(&Remote::unix("db.sock"))), [10; 9]);
    }

    #[test]
    fn tcp_delays_double_up_to_a_second_until_reset() {
        let mut backoff = Backoff::new(&"tcp:127.0.0.1".parse().unwrap());
        assert_eq!(
            millis(&mut backoff),
            [10, 20, 40, 80, 160, 320, 640, 1000, 1000]
        );
        backoff.reset();
        assert_eq!(backoff.next_delay(), SHORTEST);
    }
}
