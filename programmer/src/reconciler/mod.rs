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
mod exchange;
mod guarding;
mod inspection;
mod interest;
mod monitor;
mod notice;
mod outbox;
mod port_source;
mod races;
mod relay;
mod request;
mod requests;
mod revisions;
mod schedule;
mod step;
mod survey;
mod sync;
mod tunnels;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use ofproto::message::{Frame, Message, ReplyBody, VERSION};
use ofproto::{DecodeError, EncodeError};
use ovsdb_proto::Transaction;

pub(crate) use config::Config;
use connection::{Connection, Monitor, Phase};
pub(crate) use exchange::{Answer, RequestId};
pub(crate) use interest::Interest;
pub use notice::{BridgePort, FlowRemoved, PacketIn, PortEvent};
pub(crate) use notice::{Detach, Notice};
use port_source::PortSource;
use relay::Relay;
pub(crate) use request::Request;
pub use request::{FlowCounters, RequestError};
pub(crate) use revisions::RevisionId;
use revisions::Revisions;
use schedule::{Due, Schedule};
use tunnels::TunnelWork;

use crate::desired::{Batch, Desired};
use crate::error::Error;
use crate::event::Event;
use crate::guard::Watch;
use crate::inventory::Inventory;
use crate::plan::History;
use crate::report::{Cause, Counts, Report};
use crate::resource::Resources;
use crate::status::Status;

/// Why a connection has to be dropped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the bridge does not speak OpenFlow 1.3; add OpenFlow13 to its protocols")]
    Version,
    #[error("the switch has not answered for {0} s")]
    Silent(u64),
    #[error(
        "the switch garbled its stream, as it does when a program writes a flow too large for \
         OpenFlow 1.3; such a flow cannot be read or restored"
    )]
    Framing,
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
    /// The answer to every [`Reconciler::request_status`] so far.
    Status(Box<Status>),
    Notice(Notice),
    Answer(RequestId, Answer),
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
    relay: Relay,
    guard: Option<Watch>,
    connection: Option<Connection>,
    outputs: VecDeque<Output>,
    /// Whether the caller has said that the desired state is complete.
    started: bool,
    paused: bool,
    dump_requested: bool,
    /// When to answer a request for the status, whatever the switch does.
    status_due: Option<Instant>,
    warned_of_database: bool,
    /// Whether the bridge's fail mode is secure, if OVSDB has told us.
    secure: Option<bool>,
    /// Why the plan in flight was made.
    in_flight: Option<Due>,
    /// Whether the last bundle was discarded because of what another program did.
    withdrew: bool,
    /// The report of a sync whose outcome is still being checked.
    unchecked: Option<Report>,
    last_reported: Option<Counts>,
}

impl Reconciler {
    pub(crate) fn new(config: Config, guard: Option<Watch>) -> Self {
        Self {
            config,
            started: guard.is_some(),
            guard,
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

    pub(crate) fn desired_flows(&self) -> usize {
        self.desired.table.len()
    }

    pub(crate) fn start(&mut self) {
        self.started = true;
    }

    /// While paused it follows the switch, and starts no sync.
    pub(crate) fn set_paused(&mut self, paused: bool, now: Instant) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            // A repair's duration leaves the pause out.
            self.schedule.due.iter_mut().for_each(|due| due.since = now);
            self.emit(if paused {
                Event::Paused
            } else {
                Event::Resumed
            });
        }
    }

    /// Whether a change is on its way to the switch or its database.
    pub(crate) fn is_writing(&self) -> bool {
        matches!(self.phase(), Some(Phase::Committing(_))) || self.tunnels.is_sending()
    }

    fn is_sync_due(&self, now: Instant) -> bool {
        self.started && !self.paused && self.schedule.is_ready(self.revisions.any_pending(), now)
    }

    pub(crate) fn request_dump(&mut self) {
        self.dump_requested = true;
        if let Some(connection) = &mut self.connection {
            (connection.flows_known, connection.resources_known) = (false, false);
        }
    }

    pub(crate) fn handle_inventory(&mut self, inventory: Arc<Inventory>) {
        self.leave_inventory();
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
        self.history.amends = Default::default();
        self.port_source.invalidate();
        Ok(())
    }

    /// Returns whether the connection had got through its handshake.
    pub(crate) fn handle_disconnected(&mut self, reason: &str, now: Instant) -> bool {
        self.in_flight = None;
        self.interrupt_requests();
        self.with_guard(|guard, around, _| guard.handle_disconnected(around, now));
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

    /// A dump that was asked for ahead of the start waits in the switch, where it takes none of our
    /// memory, until there are desired flows for it to stream past.
    pub(crate) fn wants_input(&self) -> bool {
        let waiting = self.config.read_ahead && !self.started && !self.dump_requested;
        !(waiting && matches!(self.phase(), Some(Phase::Surveying(_))))
    }

    pub(crate) fn handle_frame(&mut self, frame: &Frame, now: Instant) -> Result<(), Fault> {
        self.with_connection(|this, connection| {
            // A flow too large for a monitor update wraps its length, and the rest of it reads as messages.
            if connection.datapath_id.is_some() && frame.version() != VERSION {
                return Err(Fault::Framing);
            }
            this.handle_message(connection, frame, now)
        })
    }

    /// Does whatever the inputs so far, and the time, call for.
    pub(crate) fn advance(&mut self, now: Instant) -> Result<(), Fault> {
        if self.connection.is_none() {
            self.admit_revisions(now);
        }
        let listening = self.wants_input();
        self.with_connection(|this, connection| {
            if !listening {
                connection.note_progress(now);
            }
            connection.check_liveness(this.flows_involved(), now)?;
            this.ask_for_events(connection)?;
            while this.step(connection, now)? {}
            Ok(())
        })?;
        self.give_up_inspection(now);
        Ok(())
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
            Some(connection.deadline(self.flows_involved())),
            self.port_source.deadline(now),
            self.tunnels.deadline(now),
            self.guard.as_ref().and_then(|guard| guard.deadline(now)),
            self.status_due,
            scheduled,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// How many flows the switch may be busy with.
    fn flows_involved(&self) -> usize {
        self.desired.table.len() + self.desired.table.others.len()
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
        frame: &Frame,
        now: Instant,
    ) -> Result<(), Fault> {
        let (xid, message) = (frame.xid(), &frame.message()?);
        connection.note_progress(now);
        if connection.handle(xid, message)? {
            match message {
                // A starting switch accepts connections long before it serves them.
                Message::Hello(_) => self.schedule.due.iter_mut().for_each(|due| due.since = now),
                Message::FeaturesReply(_) => self.emit(Event::Connected),
                _ => {}
            }
            return Ok(());
        }
        if self.take_answer(connection, xid, message) || self.relay(connection, frame, message) {
            return Ok(());
        }
        match message {
            Message::MultipartReply(reply) => {
                if let ReplyBody::Monitor(updates) = reply.body() {
                    self.handle_updates(connection, updates, reply.more(), now);
                }
            }
            Message::MonitorPaused if connection.monitor == Monitor::Running => {
                connection.monitor = Monitor::Paused
            }
            Message::MonitorResumed => self.resume_monitor(connection, now),
            Message::PortStatus(_) => {
                self.port_source.invalidate();
                self.schedule.request(Cause::PortChange, now);
            }
            _ => {}
        }
        match &mut connection.phase {
            Phase::Surveying(survey) => {
                if survey.handle(xid, message, &mut self.desired.table, now)?
                    && let Phase::Surveying(survey) =
                        std::mem::replace(&mut connection.phase, Phase::Idle)
                {
                    self.finish_survey(connection, *survey, now);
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
}
