//! Writes to the database, one transaction at a time, and waits until ovs-vswitchd has acted on it.
//!
//! The writer does not know what the rows are for. Its owner compares the desired rows with an
//! [`Inventory`], builds each transaction, and carries it to the database.

use std::time::{Duration, Instant};

use ovsdb_proto::{Mutation, Operation, Transaction};

use super::Inventory;
use crate::model::{Backoff, Change, Subject, Timers};

/// How long [`Writer::is_busy`] lasts if the database, or then the switch, does not respond.
const DATABASE_PATIENCE: Duration = Duration::from_secs(10);
const SWITCH_PATIENCE: Duration = Duration::from_secs(60);

/// A transaction can lose a race with another client, so this many go without a pause.
const FREE_ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const FIRST_RECONFIGURATION: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// Stop waiting for the transaction to take effect.
    Patience,
    /// No edit is sent before this, because the last few did not help.
    Pause,
    /// Have ovs-vswitchd try again what it failed to create. It does so after any transaction.
    Reconfiguration,
}

#[derive(Debug)]
enum Stage {
    Idle,
    /// Waiting for the database to answer a transaction that makes these changes.
    Sent(Vec<Change>),
    /// Waiting for ovs-vswitchd to set `cur_cfg` to this.
    Applying(i64),
}

/// How the database differs from what is desired.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    /// Whether rows have to be inserted or changed.
    pub(crate) edits: bool,
    pub(crate) deletions: bool,
    /// Whether a row is as desired, but ovs-vswitchd could not create what it describes.
    pub(crate) failures: bool,
}

#[derive(Debug)]
pub(crate) struct Writer {
    stage: Stage,
    timers: Timers<Timer>,
    /// Why the last transaction failed.
    error: Option<String>,
    attempts: u32,
    pauses: Backoff,
    reconfigurations: Backoff,
    /// The changes made since the last [`Self::take_done`].
    done: Vec<Change>,
}

impl Writer {
    pub(crate) fn new() -> Self {
        Self {
            stage: Stage::Idle,
            timers: Timers::default(),
            error: None,
            attempts: 0,
            pauses: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
            reconfigurations: Backoff::new(FIRST_RECONFIGURATION, LONGEST_PAUSE),
            done: Vec::new(),
        }
    }

    pub(crate) fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub(crate) fn awaits_result(&self) -> bool {
        matches!(self.stage, Stage::Sent(_))
    }

    fn is_idle(&self) -> bool {
        matches!(self.stage, Stage::Idle)
    }

    /// Takes the result of a new comparison. Returns whether it calls for a transaction that no
    /// timer will ask for.
    pub(crate) fn note(&mut self, difference: Difference) -> bool {
        if !difference.edits && (!difference.deletions || self.error.is_none()) {
            self.attempts = 0;
            self.pauses.reset();
            self.timers.stop(Timer::Pause);
        }
        if !difference.edits && !difference.deletions {
            self.error = None;
        }
        if !difference.edits && !difference.failures && self.is_idle() {
            self.reconfigurations.reset();
            self.timers.stop(Timer::Reconfiguration);
        }
        let untimed_failure = difference.failures && !self.timers.is_set(Timer::Reconfiguration);
        difference.edits || difference.deletions || untimed_failure
    }

    /// Whether a transaction that was put off is now due.
    pub(crate) fn is_retry_due(&self, difference: Difference, now: Instant) -> bool {
        if self.is_idle() && (difference.edits || difference.deletions) {
            return self.timers.has_expired(Timer::Pause, now);
        }
        difference.failures
            && !self.awaits_result()
            && self.timers.has_expired(Timer::Reconfiguration, now)
    }

    pub(crate) fn may_edit(&self, now: Instant) -> bool {
        self.is_idle() && !self.timers.is_running(Timer::Pause, now)
    }

    /// Whether to send a transaction with no edits, so that the switch retries its failures.
    pub(crate) fn may_reconfigure(&self, now: Instant) -> bool {
        self.is_idle() && !self.timers.is_running(Timer::Reconfiguration, now)
    }

    /// Call this when sending rows that the switch may fail to create.
    pub(crate) fn expect_failures(&mut self, now: Instant) {
        let delay = self.reconfigurations.next_delay();
        self.timers.set(Timer::Reconfiguration, now + delay);
    }

    /// Returns the transaction to send. Call [`Self::handle_result`] with the answer.
    pub(crate) fn begin(
        &mut self,
        mut rows: Transaction,
        changes: Vec<Change>,
        now: Instant,
    ) -> Transaction {
        self.attempts = self.attempts.saturating_add(1);
        if self.attempts >= FREE_ATTEMPTS {
            let pause = self.pauses.next_delay();
            self.timers.set(Timer::Pause, now + pause);
        }
        self.stage = Stage::Sent(changes);
        self.timers.set(Timer::Patience, now + DATABASE_PATIENCE);
        // ovs-vswitchd copies this to cur_cfg once it has acted on the transaction.
        let increment = Mutation::add("next_cfg", 1);
        rows.push(Operation::mutate("Open_vSwitch", [], [increment]));
        rows
    }

    /// If the transaction succeeded, `inventory` must show it already.
    pub(crate) fn handle_result(
        &mut self,
        result: Result<(), String>,
        inventory: Option<&Inventory>,
        now: Instant,
    ) {
        let Stage::Sent(changes) = std::mem::replace(&mut self.stage, Stage::Idle) else {
            return;
        };
        self.timers.stop(Timer::Patience);
        if result.is_ok() {
            self.done.extend(changes);
            self.stage = Stage::Applying(inventory.map_or(0, |inventory| inventory.next_cfg));
            self.timers.set(Timer::Patience, now + SWITCH_PATIENCE);
        }
        self.error = result.err();
    }

    /// Whether the last transaction has yet to take effect, and is still worth waiting for.
    pub(crate) fn is_busy(&mut self, inventory: Option<&Inventory>, now: Instant) -> bool {
        let patient = self.timers.is_running(Timer::Patience, now);
        if let Stage::Applying(cfg) = self.stage
            && !(patient && inventory.is_some_and(|inventory| inventory.cur_cfg < cfg))
        {
            self.stage = Stage::Idle;
            self.timers.stop(Timer::Patience);
        }
        patient && !self.is_idle()
    }

    pub(crate) fn poll_timeout(&self, now: Instant) -> Option<Instant> {
        self.timers.next_timeout(now)
    }

    /// Whether the bridge's deletion has been sent, and has yet to be reported.
    pub(crate) fn is_deleting_bridge(&self) -> bool {
        let last = match &self.stage {
            Stage::Sent(changes) => changes.last(),
            _ => self.done.last(),
        };
        last.is_some_and(|it| it.subject == Subject::Bridge && it.after.is_none())
    }

    pub(crate) fn take_done(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.done)
    }
}
