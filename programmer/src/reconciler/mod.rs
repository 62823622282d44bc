//! The reconciler: a state machine with no sockets and no clock.
//!
//! Feed it with the `handle_*` methods, call [`Reconciler::advance`], and drain the `poll_*`
//! methods. A connection goes from hello through features to idle, and from there it either
//! surveys the switch or commits a plan, and comes back.

mod blame;
mod commit;
mod config;
mod connection;
mod dump;
mod monitor;
mod outbox;
mod port_source;
mod revisions;
mod schedule;
mod survey;
mod sync;
mod tunnels;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use ofproto::message::{Frame, Message, ReplyBody};
use ofproto::{DecodeError, EncodeError};
use ovsdb_proto::Transaction;

pub(crate) use config::Config;
use connection::{Connection, Monitor, Phase};
use port_source::{PortSource, Ports};
pub(crate) use revisions::RevisionId;
use revisions::Revisions;
use schedule::{Due, Schedule};
use survey::{Questions, Survey};
use tunnels::TunnelWork;

use crate::desired::{Batch, Desired};
use crate::error::Error;
use crate::event::{Event, Warning};
use crate::inventory::Inventory;
use crate::plan::History;
use crate::ports::PortMap;
use crate::report::{Cause, Counts, Report};
use crate::resource::Resources;

/// Why a connection has to be dropped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the bridge does not speak OpenFlow 1.3; add OpenFlow13 to its protocols")]
    Version,
    #[error("the switch has not answered for {0} s")]
    Silent(u64),
    #[error("the switch broke the protocol: {0}")]
    Protocol(String),
    #[error("the switch sent a malformed message: {0}")]
    Decode(#[from] DecodeError),
    #[error("a message could not be encoded: {0}")]
    Encode(#[from] EncodeError),
}

#[derive(Debug)]
pub(crate) enum Output {
    Event(Event),
    Settled(RevisionId, Result<Arc<Report>, Error>),
    /// The answer to every [`Reconciler::request_dump`] so far.
    Dump(String),
    /// Send this to OVSDB, and call [`Reconciler::handle_transacted`]. Only one is out at a time.
    Transact(Transaction),
}

#[derive(Debug, Default)]
pub(crate) struct Reconciler {
    config: Config,
    desired: Desired,
    resources: Resources,
    history: History,
    revisions: Revisions,
    schedule: Schedule,
    port_source: PortSource,
    tunnels: TunnelWork,
    connection: Option<Connection>,
    outputs: VecDeque<Output>,
    /// Whether the caller has said that the desired state is complete.
    started: bool,
    dump_requested: bool,
    /// Whether the bridge's fail mode is secure, if OVSDB has told us.
    secure: Option<bool>,
    /// Why the plan in flight was made.
    in_flight: Option<Due>,
    /// The report of a sync whose deletions are still being checked.
    unchecked: Option<Report>,
    last_reported: Option<Counts>,
}

impl Reconciler {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            ..Self::default()
        }
    }

    pub(crate) fn submit(&mut self, batch: Batch) -> RevisionId {
        self.revisions.queue(batch)
    }

    /// How many transactions wait for the plan in flight to end.
    pub(crate) fn queued(&self) -> usize {
        self.revisions.queued()
    }

    pub(crate) fn start(&mut self) {
        self.started = true;
    }

    pub(crate) fn request_dump(&mut self) {
        self.dump_requested = true;
        if let Some(connection) = &mut self.connection {
            (connection.flows_known, connection.resources_known) = (false, false);
        }
    }

    pub(crate) fn handle_inventory(&mut self, inventory: Arc<Inventory>) {
        self.port_source.set_inventory(inventory);
    }

    /// Hand over the inventory that shows the transaction first.
    pub(crate) fn handle_transacted(&mut self, result: Result<(), String>, now: Instant) {
        self.tunnels
            .handle_result(result, self.port_source.inventory(), now);
        self.port_source.invalidate();
        self.schedule.request(Cause::PortChange, now);
    }

    pub(crate) fn handle_connected(&mut self, now: Instant) -> Result<(), Fault> {
        self.connection = Some(Connection::new(self.config.monitor, now)?);
        self.schedule = Schedule::default();
        self.schedule.request(
            if self.last_reported.is_some() {
                Cause::Reconnect
            } else {
                Cause::Start
            },
            now,
        );
        self.history.forget_refusals();
        self.history.overwritten.clear();
        self.port_source.invalidate();
        Ok(())
    }

    /// Returns whether the connection had got through its handshake.
    pub(crate) fn handle_disconnected(&mut self, reason: &str) -> bool {
        if self.is_in_doubt() {
            self.desired.mark_live();
        }
        let established = self
            .connection
            .take()
            .is_some_and(|connection| connection.datapath_id.is_some());
        if established {
            self.emit(Event::Disconnected(reason.to_owned()));
        }
        established
    }

    /// Whether the switch may have applied a bundle without our knowing.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.unchecked.is_some()
            || matches!(self.phase(), Some(Phase::Committing(commit)) if commit.is_in_doubt())
    }

    pub(crate) fn handle_frame(&mut self, frame: &Frame, now: Instant) -> Result<(), Fault> {
        self.with_connection(|this, connection| {
            this.handle_message(connection, frame.xid(), &frame.message()?, now)
        })
    }

    /// Does whatever the inputs so far, and the time, call for.
    pub(crate) fn advance(&mut self, now: Instant) -> Result<(), Fault> {
        if self.connection.is_none() {
            self.admit_revisions(now);
        }
        self.with_connection(|this, connection| {
            connection.check_liveness(this.desired.table.len(), now)?;
            while this.step(connection, now)? {}
            Ok(())
        })
    }

    /// The next bytes for the switch. Call it again once they are written.
    pub(crate) fn poll_transmit(&mut self, now: Instant) -> Result<Bytes, Fault> {
        let Some(connection) = &mut self.connection else {
            return Ok(Bytes::new());
        };
        if let Phase::Committing(commit) = &mut connection.phase
            && commit.fill(&self.desired.table, &mut connection.outbox)?
        {
            connection.note_progress(now);
        }
        Ok(connection.outbox.take())
    }

    pub(crate) fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When to call [`Self::advance`] if nothing else happens.
    pub(crate) fn poll_deadline(&self, now: Instant) -> Option<Instant> {
        let connection = self.connection.as_ref()?;
        let scheduled = match &connection.phase {
            Phase::Idle => self.schedule.deadline(self.revisions.any_pending(), now),
            Phase::Committing(commit) => commit.retry_at,
            _ => None,
        };
        let deadlines = [
            Some(connection.deadline(self.desired.table.len())),
            self.port_source.deadline(now),
            self.tunnels.deadline(now),
            scheduled,
        ];
        deadlines.into_iter().flatten().min()
    }

    fn phase(&self) -> Option<&Phase> {
        self.connection.as_ref().map(|connection| &connection.phase)
    }

    fn emit(&mut self, event: Event) {
        self.outputs.push_back(Output::Event(event));
    }

    /// Lends out the connection beside the rest of the state.
    fn with_connection(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Connection) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(mut connection) = self.connection.take() else {
            return Ok(());
        };
        let result = work(self, &mut connection);
        self.connection = Some(connection);
        result
    }

    fn handle_message(
        &mut self,
        connection: &mut Connection,
        xid: u32,
        message: &Message<'_>,
        now: Instant,
    ) -> Result<(), Fault> {
        connection.note_progress(now);
        if connection.handle(xid, message)? {
            if matches!(message, Message::FeaturesReply(_)) {
                self.emit(Event::Connected);
            }
            return Ok(());
        }
        match message {
            Message::MultipartReply(reply) => {
                if let ReplyBody::Monitor(updates) = reply.body() {
                    self.handle_updates(connection, updates, now);
                }
            }
            Message::MonitorPaused => monitor::pause(connection),
            Message::MonitorResumed => self.resume_monitor(connection, now),
            Message::PortStatus(_) => {
                self.port_source.invalidate();
                self.schedule.request(Cause::PortChange, now);
            }
            _ => {}
        }
        match &mut connection.phase {
            Phase::Surveying(survey) => {
                if survey.handle(xid, message, &mut self.desired.table)?
                    && let Phase::Surveying(survey) =
                        std::mem::replace(&mut connection.phase, Phase::Idle)
                {
                    self.finish_survey(connection, survey, now);
                }
            }
            Phase::Committing(commit) => {
                if let Some(milestone) = commit.handle(xid, message, &mut connection.outbox, now)? {
                    self.reach(milestone, connection, now)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn admit_revisions(&mut self, now: Instant) {
        if self.revisions.admit(&mut self.desired, &mut self.outputs) {
            self.schedule.request(Cause::Revision, now);
        }
    }

    /// Starts the next survey or sync, if it is time. Returns whether to step again.
    fn step(&mut self, connection: &mut Connection, now: Instant) -> Result<bool, Fault> {
        if let Phase::Committing(commit) = &mut connection.phase {
            return commit.advance(&mut connection.outbox, now).map(|()| false);
        }
        // Flows that arrive while the numbers are known are linked only once.
        let mut ports = self.update_ports(connection.datapath_id, now);
        self.admit_revisions(now);
        if self.desired.take_tunnels_changed() {
            self.port_source.invalidate();
            ports = self.update_ports(connection.datapath_id, now);
        }
        if !matches!(connection.phase, Phase::Idle) {
            return Ok(false);
        }

        let alarms = self.schedule.take_alarms(now);
        connection.flows_known &= !alarms.audit;
        connection.resources_known &= !(alarms.audit || alarms.resource_audit || alarms.retry);
        if std::mem::take(&mut self.desired.resources_changed) {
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
        let on_time = self
            .schedule
            .earliest(self.revisions.any_pending())
            .is_none_or(|at| at <= now);
        let sync_now = self.started && on_time && self.schedule.due.is_some();
        if !(sync_now || self.dump_requested)
            || matches!(connection.monitor, Monitor::Paused { .. })
        {
            return Ok(false);
        }

        let questions = Questions {
            monitor: connection.monitor == Monitor::Unsubscribed,
            ports: matches!(ports, Ports::AskSwitch),
            resources: !connection.resources_known,
            flows: !connection.flows_known,
        };
        if questions != Questions::default() {
            // Set now, so that whatever casts doubt on the answers meanwhile has the last word.
            (connection.flows_known, connection.resources_known) = (true, true);
            connection.phase = Phase::Surveying(Survey::start(questions, &mut connection.outbox)?);
        } else if matches!(ports, Ports::Unchanged) {
            if std::mem::take(&mut self.dump_requested) {
                self.outputs
                    .push_back(Output::Dump(dump::render(&self.desired, &self.resources)));
            }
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
        let secure = bridge.map(|bridge| bridge.secure);
        if std::mem::replace(&mut self.secure, secure) != secure && secure == Some(false) {
            self.emit(Event::Warning(Warning::Standalone));
        }
        if self.desired.set_ports(ports) || tunnels_differ {
            self.schedule.request(Cause::PortChange, now);
        }
        Ports::Unchanged
    }

    /// Has any missing tunnel ports made. Returns whether the flows can go ahead.
    fn provide_tunnels(&mut self, now: Instant) -> bool {
        if self.config.observe {
            return true;
        }
        if self.tunnels.is_busy(self.port_source.inventory(), now) {
            return false;
        }
        let Some(transaction) = self.tunnels.provision(now) else {
            return true;
        };
        self.outputs.push_back(Output::Transact(transaction));
        false
    }

    fn finish_survey(&mut self, connection: &mut Connection, survey: Survey, now: Instant) {
        if survey.asked.monitor && connection.monitor == Monitor::Unsubscribed {
            connection.monitor = Monitor::Off;
            self.emit(Event::Warning(Warning::NoMonitor));
        }
        if survey.asked.ports {
            self.port_source
                .set_answer(PortMap::from_openflow(survey.ports));
        }
        if survey.asked.resources {
            self.resources = survey.resources;
        }
        if survey.asked.flows {
            if connection.monitor == Monitor::Running && !survey.asked.monitor {
                self.review_read_back();
            }
            self.review_timeouts(now);
            let monitored = connection.monitor != Monitor::Off;
            self.schedule
                .note_flows_read(self.config.audit_interval, monitored, now);
        }
    }
}
