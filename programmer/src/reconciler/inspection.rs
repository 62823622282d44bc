//! Tells how the bridge stands, by a plan that is made and not carried out.

use std::time::{Duration, Instant};

use super::connection::{Monitor, Phase};
use super::{Output, Reconciler};
use crate::report::Cause;
use crate::status::{Progress, State, Status};

/// How long a status waits for the switch, or for the sync in progress.
const PATIENCE: Duration = Duration::from_secs(1);

impl Reconciler {
    /// The answer comes as an [`Output::Status`]. It follows a round trip, so that it takes in
    /// whatever the switch did before the question.
    pub(crate) fn request_status(&mut self, now: Instant) {
        self.status_due.get_or_insert(now + PATIENCE);
        if let Some(connection) = &mut self.connection {
            connection.resources_known = false;
            connection.flows_known &= connection.monitor != Monitor::Off;
        }
    }

    /// Answers from a picture of the switch that is good enough to plan from.
    pub(super) fn inspect(&mut self, now: Instant) {
        if self.status_due.take().is_none() {
            return;
        }
        let plan = self.plan(self.deletions());
        if !plan.ops.is_empty() {
            // The survey may have found this, and has put the next audit off.
            self.schedule.request(Cause::Audit, now);
        }
        let mut status = self.status(State::InSync, plan.counts.unchanged);
        status.held = plan.counts.held;
        status.extra = plan.counts.deleted + plan.counts.spared;
        status.ports_pending = self.tunnels.describe(&plan.unused_ports).len();
        status.holds = plan.holds;
        if !self.is_complete() {
            status.state = State::Incomplete;
        } else if status.missing() + status.held + status.extra + status.ports_pending > 0 {
            status.state = State::Differs;
        }
        self.outputs.push_back(Output::Status(Box::new(status)));
    }

    /// Answers with what is known, if the switch cannot be checked in time.
    pub(super) fn give_up_inspection(&mut self, now: Instant) {
        let connection = self.connection.as_ref();
        let connected = connection.is_some_and(|connection| connection.datapath_id.is_some());
        let hopeless = !connected || !self.started;
        if (self.status_due.take_if(|due| hopeless || *due <= now)).is_none() {
            return;
        }
        let state = match (connected, self.started) {
            (false, _) => State::Disconnected,
            (true, false) => State::Incomplete,
            (true, true) => State::Busy,
        };
        let present = |key| self.resources.contains_key(&key);
        let resources = self.desired.resources().filter(|(it, _)| present(it.key()));
        let mut status = self.status(state, self.desired.table.in_place() + resources.count());
        // Before a dump, the picture is of the switch as it was on an earlier connection.
        if !connection.is_some_and(|connection| connection.has_read_flows) {
            status.in_place = 0;
        }
        self.outputs.push_back(Output::Status(Box::new(status)));
    }

    fn is_complete(&self) -> bool {
        let mirrored = self.guard.as_ref().is_none_or(|guard| guard.has_mirror());
        mirrored && self.revisions.may_delete_strays()
    }

    /// What a guard has seen on the switch is in place without being desired state.
    fn status(&self, state: State, in_place: usize) -> Status {
        let mirrored = self.guard.as_ref().map_or(0, |guard| guard.live());
        Status {
            state,
            paused: self.paused,
            desired: mirrored + self.desired.table.len() + self.desired.resources().count(),
            in_place: mirrored + in_place,
            ..Status::default()
        }
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        let table = &self.desired.table;
        match self.phase()? {
            Phase::Surveying(survey) if survey.asked.flows && self.started => {
                let seen = table.in_place() + table.others.len();
                Some(Progress::Reading {
                    done: if survey.dump_begun { seen } else { 0 },
                    total: table.len(),
                })
            }
            Phase::Committing(commit) => Some(commit.progress()),
            _ => None,
        }
    }
}
