//! Waiting for a condition.

use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// Long enough for an overloaded machine: only a failure ever waits this long.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Polls `condition` until it holds. After a minute it gives up, with an error that names `what`.
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) -> Result<()> {
    wait_at_most(TIMEOUT, what, condition)
}

fn wait_at_most(limit: Duration, what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !condition() {
        let waited = start.elapsed();
        if waited >= limit {
            return Err(Error::TimedOut {
                what: what.to_owned(),
                waited: limit,
            });
        }
        // Short waits end promptly, and long ones cost little.
        thread::sleep((waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_as_soon_as_the_condition_holds() {
        let mut polls = 0;
        wait_until("the third poll", || {
            polls += 1;
            polls == 3
        })
        .unwrap();
        assert_eq!(polls, 3);
    }

    #[test]
    fn a_wait_that_runs_out_names_its_condition() {
        let error = wait_at_most(Duration::from_millis(5), "Godot", || false).unwrap_err();
        assert_eq!(error.to_string(), "gave up after 5ms of waiting for: Godot");
    }
}
