//! What is due on this connection: the next sync and its reason, and what must be read before it.

use std::time::{Duration, Instant};

use super::rereads::Rereads;
use super::respelling::Misspelled;
use super::restore_wait::RestoreWait;
use crate::model::{Backoff, Cause, Timer, Timers};
use crate::openflow::Monitor;

const AUDIT_WITH_MONITOR: Duration = Duration::from_secs(60);
const AUDIT_WITHOUT_MONITOR: Duration = Duration::from_secs(5);

/// Drift that comes this soon after a repair continues a streak.
const STREAK_GAP: Duration = Duration::from_secs(1);
/// After this many repairs in a streak, we take it that a rival is undoing them.
const RIVAL_STREAK: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// What set off a sync, in more detail than the public [`Cause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    Start,
    Reconnect,
    Revision,
    Drift,
    PortChange,
    Audit,
    ResourceAudit,
    RefusalRetry,
    PortRetry,
    MonitorResumed,
    Status,
    FollowUp,
}

impl Trigger {
    pub(super) fn cause(self) -> Cause {
        match self {
            Self::Start => Cause::Start,
            Self::Reconnect => Cause::Reconnect,
            Self::Revision => Cause::Revision,
            Self::Drift => Cause::Drift,
            Self::PortChange => Cause::PortChange,
            Self::Audit | Self::ResourceAudit | Self::RefusalRetry | Self::PortRetry => {
                Cause::Audit
            }
            Self::MonitorResumed | Self::Status | Self::FollowUp => Cause::Audit,
        }
    }

    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Start => "the first sync",
            Self::Reconnect => "the switch is back",
            Self::Revision => "the desired state changed",
            Self::Drift => "flows changed on the switch",
            Self::PortChange => "a port changed",
            Self::Audit => "the periodic audit",
            Self::ResourceAudit => "the periodic check of groups, meters and TLV mappings",
            Self::RefusalRetry => "retrying what the switch refused",
            Self::PortRetry => "retrying ports",
            Self::MonitorResumed => "the flow monitor fell behind",
            Self::Status => "the status showed a difference",
            Self::FollowUp => "finishing the last sync",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    pub(super) trigger: Trigger,
    /// A report's duration is counted from here.
    pub(super) since: Instant,
}

#[derive(Debug)]
pub(super) struct Schedule {
    due: Option<Due>,
    /// Whether the switch may hold other flows, or other resources, than we think.
    stale_flows: bool,
    stale_resources: bool,
    rereads: Rereads,
    misspelled: Misspelled,
    has_dumped: bool,
    restore_wait: RestoreWait,
    /// Whether `flow-restore-wait` has been seen clear. The switch ignores it from then on.
    is_forwarding: bool,
    /// Whether a port has changed since the last sync.
    ports_changed: bool,
    /// When the last repair of drift ended, and how many have followed each other closely.
    streak: Option<(Instant, u32)>,
    /// How many audits in a row have had something to repair.
    failed_audits: u32,
    failure_pauses: Backoff,
    rival_pauses: Backoff,
    refusal_retries: Backoff,
}

impl Schedule {
    /// The schedule of a new connection. It stops the timers of the last one.
    pub(super) fn new(timers: &mut Timers) -> Self {
        use Timer::{Audit, FailurePause, RefusalRetry, ResourceAudit, RivalPause};
        for timer in [Audit, ResourceAudit, RefusalRetry, FailurePause, RivalPause] {
            timers.stop(timer);
        }
        timers.stop(Timer::RestoreWait);
        Self {
            due: None,
            stale_flows: true,
            stale_resources: true,
            rereads: Rereads::default(),
            misspelled: Misspelled::default(),
            has_dumped: false,
            restore_wait: RestoreWait::Unchecked,
            is_forwarding: false,
            ports_changed: false,
            streak: None,
            failed_audits: 0,
            failure_pauses: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
            rival_pauses: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
            refusal_retries: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
        }
    }

    /// Asks for a sync.
    pub(super) fn request(&mut self, trigger: Trigger, now: Instant) {
        self.ports_changed |= trigger == Trigger::PortChange;
        self.request_again(Due {
            trigger,
            since: now,
        });
    }

    /// Of several reasons the earliest is reported, except that an audit gives way to any other.
    pub(super) fn request_again(&mut self, due: Due) {
        let rank = |due: Due| (due.trigger.cause() == Cause::Audit, due.since);
        if self.due.is_none_or(|other| rank(due) < rank(other)) {
            self.due = Some(due);
        }
    }

    pub(super) fn due(&self) -> Option<Due> {
        self.due
    }

    pub(super) fn take_due(&mut self) -> Option<Due> {
        let due = self.due.take()?;
        if self.rereads.note_planned() {
            self.request(Trigger::FollowUp, due.since);
        }
        Some(due)
    }

    /// Leaves the time until now out of the duration of the sync that is due.
    pub(super) fn restart_stopwatch(&mut self, now: Instant) {
        self.due.iter_mut().for_each(|due| due.since = now);
    }

    /// Whether a sync is due and may start. The pause for a rival holds up neither the caller's
    /// own changes, which are `urgent`, nor flows that still lead to a port's old number.
    pub(super) fn is_ready(&self, urgent: bool, timers: &Timers, now: Instant) -> bool {
        self.due.is_some()
            && !timers.is_running(Timer::FailurePause, now)
            && (urgent || self.ports_changed || !timers.is_running(Timer::RivalPause, now))
    }

    /// Has the flows dumped before the next plan.
    pub(super) fn reread_flows(&mut self) {
        self.stale_flows = true;
    }

    /// The same, unless a monitor keeps them up to date.
    pub(super) fn reread_unmonitored_flows(&mut self, monitor: Monitor) {
        self.stale_flows |= monitor == Monitor::Off;
    }

    /// Has the groups, meters and TLV mappings read before the next plan.
    pub(super) fn reread_resources(&mut self) {
        self.stale_resources = true;
    }

    pub(super) fn rereads(&mut self) -> &mut Rereads {
        &mut self.rereads
    }

    pub(super) fn misspelled(&mut self) -> &mut Misspelled {
        &mut self.misspelled
    }

    pub(super) fn are_flows_stale(&self) -> bool {
        self.stale_flows
    }

    /// Returns whether to read the flows, and whether to read the resources.
    pub(super) fn take_stale(&mut self) -> (bool, bool) {
        let flows = std::mem::take(&mut self.stale_flows);
        (flows, std::mem::take(&mut self.stale_resources))
    }

    pub(super) fn restore_wait(&self) -> RestoreWait {
        self.restore_wait
    }

    pub(super) fn set_restore_wait(&mut self, state: RestoreWait) {
        self.restore_wait = state;
    }

    pub(super) fn is_forwarding(&self) -> bool {
        self.is_forwarding
    }

    pub(super) fn note_forwarding(&mut self) {
        self.is_forwarding = true;
    }

    pub(super) fn has_dumped(&self) -> bool {
        self.has_dumped
    }

    /// Any dump serves as an audit, so the next one is counted from now.
    pub(super) fn note_dumped(
        &mut self,
        interval: Option<Duration>,
        monitor: Monitor,
        timers: &mut Timers,
        now: Instant,
    ) {
        self.has_dumped = true;
        let interval = interval.unwrap_or(match monitor {
            Monitor::Off => AUDIT_WITHOUT_MONITOR,
            _ => AUDIT_WITH_MONITOR,
        });
        timers.set_or_stop(Timer::Audit, now.checked_add(interval));
    }

    pub(super) fn note_failure(&mut self, timers: &mut Timers, now: Instant) {
        timers.set(Timer::FailurePause, now + self.failure_pauses.next_delay());
    }

    pub(super) fn note_nothing_to_write(&mut self, due: Due) {
        self.ports_changed = false;
        if due.trigger.cause() == Cause::Audit {
            self.failed_audits = 0;
        }
    }

    /// Call this after each commit. Returns whether it is the one that shows a rival at work.
    pub(super) fn note_repair(&mut self, due: Due, timers: &mut Timers, now: Instant) -> bool {
        timers.stop(Timer::FailurePause);
        self.failure_pauses.reset();
        self.ports_changed &= self.due.is_some();
        // A rival that no monitor reports is met only as often as the audit, so it needs no pauses.
        if due.trigger.cause() == Cause::Audit {
            self.failed_audits = self.failed_audits.saturating_add(1);
            return self.failed_audits == RIVAL_STREAK;
        }
        if due.trigger != Trigger::Drift {
            return false;
        }
        let length = match self.streak {
            Some((last, length)) if due.since < last + STREAK_GAP => length.saturating_add(1),
            _ => 1,
        };
        self.streak = Some((now, length));
        if length < RIVAL_STREAK {
            timers.stop(Timer::RivalPause);
            self.rival_pauses.reset();
        } else {
            timers.set(Timer::RivalPause, now + self.rival_pauses.next_delay());
        }
        length == RIVAL_STREAK
    }

    /// Call this after each sync. `audit` is how often to read the resources, if at all.
    pub(super) fn note_synced(
        &mut self,
        audit: Option<Duration>,
        any_refused: bool,
        timers: &mut Timers,
        now: Instant,
    ) {
        match audit {
            None => timers.stop(Timer::ResourceAudit),
            Some(interval) => timers.bring_forward(Timer::ResourceAudit, now + interval),
        }
        // A flow that is being tried again may yet be refused.
        if !any_refused && self.misspelled.is_empty() {
            timers.stop(Timer::RefusalRetry);
            self.refusal_retries.reset();
        } else if any_refused && !timers.is_set(Timer::RefusalRetry) {
            timers.set(Timer::RefusalRetry, now + self.refusal_retries.next_delay());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Meets drift `times`, each right after the last repair. Returns each pause in milliseconds,
    /// and the repairs that brought a warning.
    fn fight(
        schedule: &mut Schedule,
        timers: &mut Timers,
        now: &mut Instant,
        times: usize,
    ) -> (Vec<u128>, Vec<usize>) {
        let (mut pauses, mut warnings) = (Vec::new(), Vec::new());
        for repair in 1..=times {
            schedule.request(Trigger::Drift, *now);
            let start = *now;
            while !schedule.is_ready(false, timers, *now) {
                *now = timers.next_timeout(*now).unwrap();
            }
            pauses.push((*now - start).as_millis());
            let due = schedule.take_due().unwrap();
            warnings.extend(schedule.note_repair(due, timers, *now).then_some(repair));
        }
        (pauses, warnings)
    }

    #[test]
    fn a_rival_gets_one_warning_and_pauses_that_double() {
        let timers = &mut Timers::default();
        let (pauses, warnings) = fight(&mut Schedule::new(timers), timers, &mut Instant::now(), 14);
        assert_eq!(pauses[..6], [0; 6]);
        assert_eq!(pauses[6..], [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
        assert_eq!(warnings, [6]);
    }

    #[test]
    fn a_port_change_or_a_transaction_does_not_wait_for_a_rival() {
        let timers = &mut Timers::default();
        let (mut schedule, mut now) = (Schedule::new(timers), Instant::now());
        fight(&mut schedule, timers, &mut now, 14);
        schedule.request(Trigger::Drift, now);
        assert!(!schedule.is_ready(false, timers, now) && schedule.is_ready(true, timers, now));
        schedule.request(Trigger::PortChange, now);
        assert_eq!(fight(&mut schedule, timers, &mut now, 2).0, [0, 5000]);
    }
}
