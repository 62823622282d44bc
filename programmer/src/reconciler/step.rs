//! What an idle connection does next: take in ports and transactions, read the switch, or sync.

use std::time::Instant;

use ofproto::PortNo;
use ofproto::text::PortNames;

use super::connection::{Connection, Monitor, Phase};
use super::port_source::Ports;
use super::survey::{Questions, Survey};
use super::{Fault, Output, Reconciler, dump};
use crate::event::{Event, Warning};
use crate::guard::BridgeId;
use crate::ports::PortMap;
use crate::report::Cause;

impl Reconciler {
    pub(super) fn admit_revisions(&mut self, now: Instant) {
        if self.revisions.admit(&mut self.desired, &mut self.outputs) {
            self.schedule.request(Cause::Revision, now);
        }
        for flow in self.desired.departed.drain(..) {
            self.history.removed(flow.view(), false);
        }
    }

    /// Starts the next survey or sync, if it is time. Returns whether to step again.
    pub(super) fn step(
        &mut self,
        connection: &mut Connection,
        now: Instant,
    ) -> Result<bool, Fault> {
        if let Phase::Committing(commit) = &mut connection.phase {
            return commit.advance(&mut connection.outbox, now).map(|()| false);
        }
        // Flows that arrive while the numbers are known are linked only once.
        let mut ports = self.update_ports(connection.datapath_id, now);
        let was_sparing = !self.revisions.may_delete_strays();
        self.admit_revisions(now);
        // Surplus tunnel ports that were spared need a new plan too.
        if self.desired.take_tunnels_changed() || was_sparing && self.revisions.may_delete_strays()
        {
            self.port_source.invalidate();
            ports = self.update_ports(connection.datapath_id, now);
        }
        if !matches!(connection.phase, Phase::Idle) {
            return Ok(false);
        }

        let alarms = self.schedule.take_alarms(now);
        connection.flows_known &= !alarms.audit;
        connection.resources_known &= !(alarms.audit || alarms.resource_audit || alarms.retry);
        if self.desired.take_resources_changed() {
            connection.resources_known = false;
            self.history.refused_resources.clear();
        }
        if alarms.retry {
            self.history.forget_refusals();
        }
        if alarms.audit {
            // A surplus port that was in use may be free by now.
            self.port_source.invalidate();
            return Ok(true);
        }
        if self.started
            && !self.config.observe
            && self.tunnels.next_try().is_some_and(|at| at <= now)
        {
            self.schedule.request(Cause::Audit, now);
        }
        if matches!(ports, Ports::Unchanged) && self.let_guard_digest(now) {
            return Ok(true);
        }
        let sync_now = self.is_sync_due(now);
        let probes = self.ask_guard(connection, sync_now, now);
        let names_wanted = self.relay.has_subscribers() && matches!(ports, Ports::AskSwitch);
        if !(sync_now
            || self.dump_requested
            || self.started && self.status_due.is_some()
            || names_wanted
            || self.config.read_ahead && !self.started
            || self.guard.is_some())
            || connection.monitor == Monitor::Paused
        {
            return Ok(false);
        }

        let unseen_since = self
            .guard
            .as_ref()
            .filter(|_| !connection.flows_known)
            .and_then(|guard| guard.unseen_since(now));
        let follows_ports = unseen_since.is_some() || matches!(ports, Ports::AskSwitch);
        let questions = Questions {
            ages: unseen_since.map(|since| now.duration_since(since)),
            monitor: connection.monitor == Monitor::Unsubscribed,
            ports: follows_ports || !connection.flows_known,
            resources: !connection.resources_known,
            flows: !connection.flows_known,
        };
        if questions != Questions::default() || !probes.is_empty() {
            // Set now, so that whatever casts doubt on the answers meanwhile has the last word.
            (connection.flows_known, connection.resources_known) = (true, true);
            connection.asked.ports_for_sync |= follows_ports;
            self.ask_for_events(connection)?;
            connection.phase = Phase::Surveying(Box::new(Survey::start(
                questions,
                &probes,
                &mut connection.outbox,
            )?));
        } else if matches!(ports, Ports::Unchanged) {
            if std::mem::take(&mut self.dump_requested) {
                self.outputs
                    .push_back(Output::Dump(dump::render(&self.desired, &self.resources)));
            }
            if self.started {
                self.inspect(now);
            }
            let sync_now = self.is_sync_due(now);
            // A change that the limit refuses must not leave new ports behind.
            let limited = self.config.max_deletes.is_some() && self.tunnels.has_edits();
            if sync_now && limited && self.plan_within_limits().is_none() {
                return Ok(true);
            }
            if sync_now && self.provide_tunnels(now) {
                return self.sync(connection, now);
            }
        }
        Ok(false)
    }

    /// Takes in any new port numbers. Returns `Unchanged` if a plan may rely on them.
    fn update_ports(&mut self, datapath_id: Option<u64>, now: Instant) -> Ports {
        let Some(datapath_id) = datapath_id else {
            return Ports::Wait;
        };
        let name = self.config.bridge_name.as_deref();
        let mut ports = match self.port_source.poll(name, datapath_id, now) {
            Ports::New(ports) => ports,
            other => return other,
        };
        let bridge = self.port_source.bridge(name, datapath_id);
        let database = self.port_source.inventory().zip(bridge);
        let tunnels_differ =
            self.tunnels
                .replan(&self.desired, self.config.ownership, database, &mut ports);
        if self.config.observe {
            self.tunnels.pretend(&mut ports);
        }
        if let Some(guard) = &mut self.guard {
            ports.add_identities(bridge.map_or(&[], |bridge| &bridge.interfaces));
            guard.set_bridge(BridgeId {
                name: bridge
                    .map(|bridge| bridge.name.as_str())
                    .or(ports.name(PortNo::LOCAL))
                    .unwrap_or_default()
                    .to_owned(),
                row: bridge.map(|bridge| bridge.uuid.to_string()),
                datapath_id,
            });
        }
        let secure = bridge.map(|bridge| bridge.secure);
        if std::mem::replace(&mut self.secure, secure) != secure && secure == Some(false) {
            self.emit(Event::Warning(Warning::Standalone));
            // Its default flow may have passed for a conflict.
            self.schedule.request(Cause::Drift, now);
        }
        if self.desired.set_ports(ports) || tunnels_differ {
            self.schedule.request(Cause::PortChange, now);
        }
        Ports::Unchanged
    }

    /// Has any missing tunnel ports made. Returns whether the flows can go ahead.
    fn provide_tunnels(&mut self, now: Instant) -> bool {
        if self.desired.has_tunnels() && !self.tunnels.has_database() {
            // Going on would take the flows of healthy tunnels for stale ones.
            if !std::mem::replace(&mut self.warned_of_database, true) {
                self.emit(Event::Warning(Warning::NoDatabase));
            }
            return false;
        }
        self.warned_of_database = false;
        if self.config.observe {
            return true;
        }
        if self.tunnels.is_busy(self.port_source.inventory(), now) {
            return false;
        }
        let Some(transaction) = self.tunnels.provision(self.revisions.any_revertible(), now) else {
            return true;
        };
        self.outputs.push_back(Output::Transact(transaction));
        false
    }

    pub(super) fn finish_survey(
        &mut self,
        connection: &mut Connection,
        mut survey: Survey,
        now: Instant,
    ) {
        self.show_guard(connection, &mut survey, now);
        if survey.asked.monitor && connection.monitor == Monitor::Unsubscribed {
            connection.monitor = Monitor::Off;
            self.emit(Event::Warning(Warning::NoMonitor));
        }
        if survey.asked.ports {
            self.port_source
                .set_answer(PortMap::from_openflow(survey.ports));
            if survey.ports_changed {
                self.port_source.invalidate();
            }
        }
        if survey.asked.resources {
            self.resources = survey.resources;
        }
        if survey.asked.flows {
            connection.has_read_flows = true;
            if connection.monitor == Monitor::Running && !survey.asked.monitor {
                self.review_read_back();
            }
            for (flow, added) in &survey.timed {
                self.history.dated(flow.view(), *added);
            }
            self.review_timeouts(now);
            let monitored = connection.monitor != Monitor::Off;
            self.schedule
                .note_flows_read(self.config.audit_interval, monitored, now);
        }
    }
}
