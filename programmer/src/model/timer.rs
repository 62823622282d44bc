//! The timers of a sync, and the table that holds their deadlines.

use std::collections::BTreeMap;
use std::time::Instant;

/// Something that a bridge waits for.
///
/// A new one needs a variant here, a call of [`Timers::set`], and a call of
/// [`Timers::take_expired`] where it should act. The driver wakes the bridge once when a timer
/// expires. If the bridge is busy then, the timer stays expired until some state takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// Send a silent switch an echo request, or give up on it.
    Liveness,
    /// Give up on a side connection that has not answered.
    Side,
    /// Compare all flows with the switch.
    Audit,
    /// The same, because Nicira's monitor has reported a change.
    SideAudit,
    /// Compare the groups, meters and TLV mappings, and read the tables' names.
    ResourceAudit,
    /// Send again what the switch has refused.
    RefusalRetry,
    /// No sync starts before this, because a bundle has failed.
    FailurePause,
    /// No repair starts before this, because another program keeps undoing them.
    RivalPause,
    /// Try again to delete a TLV mapping that was still in use.
    TlvDeletion,
    /// Answer a request for the status, whether or not the switch has been checked.
    Status,
    /// Stop waiting for ovs-vswitchd to give a new port its number.
    PortNumbering,
    /// Stop waiting for the program that holds `flow-restore-wait`, or to hear whether one does.
    RestoreWait,
}

/// When each timer expires. An expired timer stays set until it is stopped or taken.
#[derive(Debug)]
pub(crate) struct Timers<T = Timer>(BTreeMap<T, Instant>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + Ord> Timers<T> {
    pub(crate) fn set(&mut self, timer: T, at: Instant) {
        self.0.insert(timer, at);
    }

    /// Sets the timer, unless it is set to expire sooner.
    pub(crate) fn bring_forward(&mut self, timer: T, at: Instant) {
        self.set(timer, self.0.get(&timer).map_or(at, |&set| set.min(at)));
    }

    pub(crate) fn set_or_stop(&mut self, timer: T, at: Option<Instant>) {
        match at {
            Some(at) => self.set(timer, at),
            None => self.stop(timer),
        }
    }

    pub(crate) fn stop(&mut self, timer: T) {
        self.0.remove(&timer);
    }

    pub(crate) fn is_set(&self, timer: T) -> bool {
        self.0.contains_key(&timer)
    }

    /// Whether the timer is set and has yet to expire.
    pub(crate) fn is_running(&self, timer: T, now: Instant) -> bool {
        self.0.get(&timer).is_some_and(|&at| now < at)
    }

    pub(crate) fn has_expired(&self, timer: T, now: Instant) -> bool {
        self.0.get(&timer).is_some_and(|&at| at <= now)
    }

    /// Stops the timer, and returns whether it was set.
    pub(crate) fn take(&mut self, timer: T) -> bool {
        self.0.remove(&timer).is_some()
    }

    /// Stops the timer if it has expired, and returns whether it had.
    pub(crate) fn take_expired(&mut self, timer: T, now: Instant) -> bool {
        self.has_expired(timer, now) && self.take(timer)
    }

    /// When the next running timer expires.
    pub(crate) fn next_timeout(&self, now: Instant) -> Option<Instant> {
        self.next_timeout_of(now, |_| true)
    }

    /// The same, among the timers that `matters` picks.
    pub(crate) fn next_timeout_of(
        &self,
        now: Instant,
        matters: impl Fn(T) -> bool,
    ) -> Option<Instant> {
        let running = self.0.iter().filter(|&(&it, &at)| at > now && matters(it));
        running.map(|(_, &at)| at).min()
    }
}
