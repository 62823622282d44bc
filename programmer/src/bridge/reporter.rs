//! What a bridge tells its caller.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashSet;
use ovsdb_proto::Transaction;

use super::RevisionId;
use crate::model::{
    Answer, Cause, Counts, Error, Event, Installation, Notice, Problem, Report, RequestId, Status,
    Warning,
};

#[derive(Debug)]
pub(crate) enum Output {
    Event(Event),
    Settled(RevisionId, Result<Arc<Report>, Error>),
    /// A sync has left all on the switch, but for something of each of these scopes.
    InForce(Arc<Report>, HashSet<Arc<str>>),
    /// The answer to every request for a dump so far.
    Dump(String),
    /// The answer to every request for the status so far.
    Status(Box<Status>),
    /// The answer to the oldest request to forget: how many flows and resources went.
    Forgot(Result<usize, Error>),
    /// For the state folder.
    Installation(Box<Installation>),
    Notice(Notice),
    Answer(RequestId, Answer),
    /// Send this to OVSDB, and pass the result to `handle_transacted`. Only one is out at a time.
    Transact(Transaction),
}

impl From<Event> for Output {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

impl From<Installation> for Output {
    fn from(installation: Installation) -> Self {
        Self::Installation(Box::new(installation))
    }
}

impl From<Warning> for Output {
    fn from(warning: Warning) -> Self {
        Self::Event(Event::Warning(warning))
    }
}

/// The queue of outputs. It remembers what it has said, so that it does not repeat itself.
#[derive(Debug, Default)]
pub(super) struct Reporter {
    outputs: VecDeque<Output>,
    /// The report of a sync that the next one has to finish or check.
    unfinished: Option<Report>,
    last_counts: Option<Counts>,
    lacks_database: bool,
    bridge_failure: Option<String>,
    not_carried: Vec<Warning>,
    problems: Vec<Problem>,
}

impl Reporter {
    pub(super) fn send(&mut self, output: impl Into<Output>) {
        self.outputs.push_back(output.into());
    }

    pub(super) fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Warns each time that this becomes true.
    pub(super) fn set_lacks_database(&mut self, lacks: bool) {
        if lacks && !self.lacks_database {
            self.send(Warning::NoDatabase);
        }
        self.lacks_database = lacks;
    }

    /// Warns each time that the reason changes.
    pub(super) fn set_bridge_failure(&mut self, reason: Option<String>) {
        if let Some(new) = &reason
            && reason != self.bridge_failure
        {
            self.send(Warning::BridgeNotCreated(new.clone()));
        }
        self.bridge_failure = reason;
    }

    /// Sends those that are new.
    pub(super) fn set_not_carried(&mut self, warnings: Vec<Warning>) {
        let new = warnings.iter().filter(|it| !self.not_carried.contains(it));
        self.outputs.extend(new.cloned().map(Output::from));
        self.not_carried = warnings;
    }

    /// Warns of those that are new.
    pub(super) fn set_problems(&mut self, problems: &[Problem]) {
        let new = problems.iter().filter(|it| !self.problems.contains(it));
        (self.outputs).extend(new.map(|it| Warning::Problem(it.clone()).into()));
        self.problems = problems.to_vec();
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter()
    }

    pub(super) fn has_reported(&self) -> bool {
        self.last_counts.is_some()
    }

    /// Whether the last report counted flows that should go, and that we left on the switch.
    pub(super) fn counted_surplus(&self, observe: bool) -> bool {
        (self.last_counts).is_some_and(|counts| counts.spared > 0 || observe && counts.deleted > 0)
    }

    pub(super) fn hold_back(&mut self, report: Report) {
        self.unfinished = Some(report);
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.unfinished.is_some()
    }

    pub(super) fn take_unfinished(&mut self) -> Option<Report> {
        self.unfinished.take()
    }

    /// Adds a sync's report to the one that was held back, if any was.
    pub(super) fn continue_with(&mut self, report: Report) -> Report {
        match self.unfinished.take() {
            Some(earlier) => earlier.followed_by(report),
            None => report,
        }
    }

    /// Notes a finished sync. Returns whether its report says anything that the last one did not.
    pub(super) fn note_report(&mut self, report: &Report, observe: bool) -> bool {
        let Some(last) = self.last_counts.replace(report.counts) else {
            return true;
        };
        if matches!(report.cause, Cause::Start | Cause::Reconnect) {
            return true;
        }
        // An observer finds the same changes again and again.
        if observe {
            return last != report.counts;
        }
        report.has_changes() || (last.held, last.spared) != (report.held(), report.spared())
    }
}
