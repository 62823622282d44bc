//! When the next sync is due, and why.

use std::time::{Duration, Instant};

use crate::report::Cause;

const AUDIT_WITH_MONITOR: Duration = Duration::from_secs(60);
const AUDIT_WITHOUT_MONITOR: Duration = Duration::from_secs(5);
/// No monitor covers groups, meters or TLV mappings, but they are cheap to read.
const RESOURCE_AUDIT: Duration = Duration::from_secs(2);
const RESOURCE_AUDIT_PER_ITEM: Duration = Duration::from_millis(1);

/// Drift that comes this soon after a repair continues a streak.
const STREAK_GAP: Duration = Duration::from_secs(1);
/// How many repairs in a streak go at full speed.
const FREE_REPAIRS: u32 = 5;
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    pub(super) cause: Cause,
    pub(super) since: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub(super) due: Option<Due>,
    /// A pause after a failed bundle.
    not_before: Option<Instant>,
    failures: u32,
    last_repair: Option<Instant>,
    streak: u32,
    /// How many audits in a row have had something to repair.
    failed_audits: u32,
    /// Whether a port has changed since the last sync.
    ports_changed: bool,
    next_audit: Option<Instant>,
    next_resource_audit: Option<Instant>,
    /// When to try again what the switch has refused.
    next_retry: Option<Instant>,
    retries: u32,
}

/// What has come due.
pub(super) struct Alarms {
    pub(super) audit: bool,
    pub(super) resource_audit: bool,
    pub(super) retry: bool,
}

impl Schedule {
    pub(super) fn request(&mut self, cause: Cause, now: Instant) {
        self.ports_changed |= cause == Cause::PortChange;
        self.request_again(Due { cause, since: now });
    }

    /// The earliest cause stands, except that an audit yields to any other.
    pub(super) fn request_again(&mut self, due: Due) {
        let rank = |due: Due| (due.cause == Cause::Audit, due.since);
        self.due = Some(
            self.due
                .filter(|&other| rank(other) <= rank(due))
                .unwrap_or(due),
        );
    }

    /// The earliest time for the sync that is due. The caller's own changes wait for no rival, nor
    /// do flows that lead to a port's old number.
    fn earliest(&self, urgent: bool) -> Option<Instant> {
        let paced = self
            .last_repair
            .filter(|_| !urgent && !self.ports_changed && self.streak > FREE_REPAIRS);
        let paced = paced.map(|last| {
            last + doubling(FIRST_DELAY, self.streak - FREE_REPAIRS - 1, LONGEST_DELAY)
        });
        paced.max(self.not_before)
    }

    pub(super) fn is_ready(&self, urgent: bool, now: Instant) -> bool {
        self.due.is_some() && self.earliest(urgent).is_none_or(|at| at <= now)
    }

    pub(super) fn note_failure(&mut self, now: Instant) {
        self.not_before = Some(now + doubling(FIRST_DELAY, self.failures, LONGEST_DELAY));
        self.failures = self.failures.saturating_add(1);
    }

    pub(super) fn note_nothing_to_write(&mut self, due: Due) {
        self.ports_changed = false;
        if due.cause == Cause::Audit {
            self.failed_audits = 0;
        }
    }

    /// Returns whether this repair is the one that shows a rival at work.
    pub(super) fn note_repair(&mut self, due: Due, now: Instant) -> bool {
        (self.not_before, self.failures) = (None, 0);
        self.ports_changed &= self.due.is_some();
        // A rival that no monitor reports is met at the audits' pace, and needs only the warning.
        if due.cause == Cause::Audit {
            self.failed_audits = self.failed_audits.saturating_add(1);
            return self.failed_audits == FREE_REPAIRS + 1;
        }
        if due.cause != Cause::Drift {
            return false;
        }
        let continues = self
            .last_repair
            .is_some_and(|last| due.since < last + STREAK_GAP);
        self.streak = if continues {
            self.streak.saturating_add(1)
        } else {
            1
        };
        self.last_repair = Some(now);
        self.streak == FREE_REPAIRS + 1
    }

    pub(super) fn note_flows_read(
        &mut self,
        interval: Option<Duration>,
        monitored: bool,
        now: Instant,
    ) {
        let default = if monitored {
            AUDIT_WITH_MONITOR
        } else {
            AUDIT_WITHOUT_MONITOR
        };
        self.next_audit = now.checked_add(interval.unwrap_or(default));
    }

    /// Call after each sync. `resources` is how many the switch holds, if any are desired.
    pub(super) fn note_synced(
        &mut self,
        resources: Option<usize>,
        any_refused: bool,
        now: Instant,
    ) {
        let interval =
            resources.map(|count| RESOURCE_AUDIT + RESOURCE_AUDIT_PER_ITEM * count as u32);
        self.next_resource_audit =
            interval.map(|interval| self.next_resource_audit.unwrap_or(now + interval));
        if any_refused {
            self.next_retry
                .get_or_insert(now + doubling(FIRST_RETRY, self.retries, LONGEST_RETRY));
        } else {
            (self.next_retry, self.retries) = (None, 0);
        }
    }

    pub(super) fn take_alarms(&mut self, now: Instant) -> Alarms {
        let ring = |alarm: &mut Option<Instant>| alarm.take_if(|at| *at <= now).is_some();
        let alarms = Alarms {
            audit: ring(&mut self.next_audit),
            resource_audit: ring(&mut self.next_resource_audit),
            retry: ring(&mut self.next_retry),
        };
        self.retries = self.retries.saturating_add(alarms.retry.into());
        if alarms.audit || alarms.resource_audit || alarms.retry {
            self.request(Cause::Audit, now);
        }
        alarms
    }

    pub(super) fn deadline(&self, urgent: bool, now: Instant) -> Option<Instant> {
        let held_back = self.due.and(self.earliest(urgent)).filter(|&at| at > now);
        [
            held_back,
            self.next_audit,
            self.next_resource_audit,
            self.next_retry,
        ]
        .into_iter()
        .flatten()
        .min()
    }
}

pub(super) fn doubling(first: Duration, times: u32, longest: Duration) -> Duration {
    first
        .saturating_mul(2_u32.saturating_pow(times))
        .min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Meets drift `times`, each right after the last repair. Returns each pause in milliseconds,
    /// and the repairs that brought a warning.
    fn fight(schedule: &mut Schedule, now: &mut Instant, times: usize) -> (Vec<u128>, Vec<usize>) {
        let (mut pauses, mut warnings) = (Vec::new(), Vec::new());
        for repair in 1..=times {
            schedule.request(Cause::Drift, *now);
            let next = schedule.deadline(false, *now).unwrap_or(*now);
            pauses.push((next - *now).as_millis());
            *now = next;
            let due = schedule.due.take().unwrap();
            warnings.extend(schedule.note_repair(due, next).then_some(repair));
        }
        (pauses, warnings)
    }

    #[test]
    fn a_rival_gets_one_warning_and_pauses_that_double() {
        let (pauses, warnings) = fight(&mut Schedule::default(), &mut Instant::now(), 14);
        assert_eq!(pauses[..6], [0; 6]);
        assert_eq!(pauses[6..], [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
        assert_eq!(warnings, [6]);
    }

    #[test]
    fn a_port_change_or_a_transaction_does_not_wait_for_a_rival() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        fight(&mut schedule, &mut now, 14);
        schedule.request(Cause::Drift, now);
        assert!(!schedule.is_ready(false, now) && schedule.is_ready(true, now));
        schedule.request(Cause::PortChange, now);
        assert_eq!(fight(&mut schedule, &mut now, 2).0, [0, 5000]);
    }
}
