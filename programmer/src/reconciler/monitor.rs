//! Keeps the picture of the switch's flows current between dumps.

use std::time::Instant;

use ofproto::FlowView;
use ofproto::message::{Entries, FlowUpdate, RemovalReason};

use super::connection::{Connection, Monitor, Phase};
use super::{Output, Reconciler};
use crate::desired::SlotId;
use crate::event::{Event, Warning};
use crate::flow_map::{FlowMap, has_timeout};

use crate::report::Cause;

impl Reconciler {
    pub(super) fn handle_updates<'a>(
        &mut self,
        connection: &mut Connection,
        updates: Entries<'a, FlowUpdate<'a>>,
        more: bool,
        now: Instant,
    ) {
        if connection.monitor == Monitor::Unsubscribed {
            connection.monitor = Monitor::Running;
        }
        for update in updates.iter() {
            let Some(flow) = update.flow().map(|flow| flow.canonical()) else {
                continue;
            };
            let flow = flow.view();
            self.history.amends.remove(flow);
            let table = &self.desired.table;
            let was_in_place = table.find(flow).filter(|&id| table.is_in_place(id));
            let drifted = match update {
                FlowUpdate::Deleted(_, reason) => self.saw_removed(flow, reason),
                _ => self.desired.table.saw_written(flow) || self.judge().surplus(flow).is_some(),
            };
            if let Phase::Committing(commit) = &mut connection.phase {
                let present = !matches!(update, FlowUpdate::Deleted(..));
                commit.intrusions.insert(flow.to_flow(), present);
                commit.lost.extend(was_in_place.filter(|_| drifted));
            }
            if self.guard.is_some() {
                self.tell_guard(connection, update, flow);
            } else if drifted {
                // Whatever changed the flows may have changed groups and meters, which go unreported.
                connection.resources_known &= !self.desired.has_resources();
                self.schedule.request(Cause::Drift, now);
            }
        }
        if !more {
            self.end_of_updates(connection);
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

    /// The switch never reports the deletion of a flow that was written during the pause, even if it
    /// replaced one that we know of. So only a dump can be trusted.
    pub(super) fn resume_monitor(&mut self, connection: &mut Connection, now: Instant) {
        if connection.monitor == Monitor::Paused {
            connection.monitor = Monitor::Running;
            self.decide_wipe(connection);
            connection.flows_known = false;
            self.schedule.request(Cause::Audit, now);
        }
    }

    /// After a dump that the monitor should have made needless, looks for flows that the switch
    /// reads back differently from how they were written. Rewriting those would never end.
    pub(super) fn review_read_back(&mut self) {
        let table = &mut self.desired.table;
        let surprises: Vec<SlotId> = table.surprises().collect();
        let mut suspects: FlowMap<bool> = FlowMap::default();
        for id in surprises {
            let Some(wanted) = table.wanted(id) else {
                continue;
            };
            let Some(read_back) = table.others.reading_of(wanted).map(|flow| flow.to_flow()) else {
                continue;
            };
            // The first time it may be a change that we missed, so it gets one rewrite.
            let Some(&warned) = self.history.read_back.get_exact(wanted) else {
                suspects.insert(wanted.to_flow(), false);
                continue;
            };
            if !warned {
                let place = table.versions.place(table.leader(id));
                let text = read_back.to_string();
                let warning = Warning::ReadsBackDifferently { place, text };
                self.outputs
                    .push_back(Output::Event(Event::Warning(warning)));
            }
            let wanted = wanted.to_flow();
            table.others.remove(read_back.view());
            table.mark_written(id);
            suspects.insert(wanted, true);
        }
        self.history.read_back = suspects;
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
