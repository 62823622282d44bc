//! Keeps the picture of the switch's flows current between dumps.

use std::time::Instant;

use ofproto::FlowView;
use ofproto::message::{Entries, FlowUpdate, RemovalReason};

use super::Reconciler;
use super::connection::{Connection, Monitor, Phase};
use crate::plan::has_timeout;
use crate::report::Cause;

impl Reconciler {
    pub(super) fn handle_updates<'a>(
        &mut self,
        connection: &mut Connection,
        updates: Entries<'a, FlowUpdate<'a>>,
        now: Instant,
    ) {
        if connection.monitor == Monitor::Unsubscribed {
            connection.monitor = Monitor::Running;
        }
        for update in updates.iter() {
            let drifted = match update {
                FlowUpdate::Added(flow) | FlowUpdate::Modified(flow) => {
                    let on_desired_key = self.desired.table.saw_written(flow);
                    if let Phase::Committing(commit) = &mut connection.phase {
                        commit.disturbed |= on_desired_key;
                    }
                    on_desired_key || self.judge().surplus(flow).is_some()
                }
                FlowUpdate::Deleted(flow, reason) => self.saw_removed(flow, reason),
                _ => false,
            };
            if drifted {
                // Whatever changed the flows may have changed groups and meters, which go unreported.
                connection.resources_known &= !self.desired.has_resources();
                self.schedule.request(Cause::Drift, now);
            }
        }
    }

    /// Returns whether the removal calls for a sync.
    fn saw_removed(&mut self, flow: FlowView<'_>, reason: RemovalReason) -> bool {
        let table = &mut self.desired.table;
        let wanted = table
            .find(flow)
            .filter(|&id| table.is_in_place(id))
            .and_then(|id| table.wanted(id));
        let expired = matches!(
            reason,
            RemovalReason::IdleTimeout | RemovalReason::HardTimeout
        );
        let timed = wanted.filter(|&wanted| has_timeout(wanted));
        let as_desired = timed
            .inspect(|&wanted| self.history.removed(wanted, expired))
            .is_some()
            && expired;
        let was_spared = self
            .last_reported
            .is_some_and(|counts| counts.spared > 0 || self.config.observe && counts.deleted > 0);
        table.saw_removed(flow) && !as_desired || was_spared
    }

    pub(super) fn resume_monitor(&mut self, connection: &mut Connection, now: Instant) {
        if let Monitor::Paused { lossy } = connection.monitor {
            connection.monitor = Monitor::Running;
            if lossy {
                connection.flows_known = false;
                self.schedule.request(Cause::Audit, now);
            }
        }
    }

    /// After a dump, decides which of the desired flows with timeouts have expired.
    pub(super) fn review_timeouts(&mut self, now: Instant) {
        let table = &self.desired.table;
        let reconnected = self
            .schedule
            .due
            .is_some_and(|due| due.cause == Cause::Reconnect);
        let wiped = reconnected && !table.ids().any(|id| table.is_in_place(id));
        self.history.retain_timed(|flow| table.find(flow).is_some());
        for id in table.ids() {
            match table.wanted(id).filter(|&flow| has_timeout(flow)) {
                Some(flow) if table.is_in_place(id) => self.history.found(flow),
                Some(flow) => self.history.vanished(flow, wiped, now),
                None => {}
            }
        }
    }
}

/// The switch does not report the deletion of a flow that was added during a pause. If we learn
/// of such a flow from a dump or from our own commit, only another dump can be trusted.
pub(super) fn pause(connection: &mut Connection) {
    if connection.monitor == Monitor::Running {
        connection.monitor = Monitor::Paused {
            lossy: !matches!(connection.phase, Phase::Idle),
        };
    }
}
