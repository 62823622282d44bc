//! One bridge, with no sockets and no clock: what is desired, what the switch holds, and the state
//! machine that closes the gap.
//!
//! # The calling contract
//!
//! The caller of a [`Bridge`] owns the sockets and the clock, and repeats these steps:
//!
//! 1. Pass in what has happened, with the `handle_*` methods and the agent's requests.
//! 2. Call [`Bridge::advance`]. Nothing new starts anywhere else, so inputs that arrive together
//!    share one sync.
//! 3. Take what there is to do from [`Bridge::poll_transmit`] and [`Bridge::poll_output`].
//! 4. Sleep until there is new input, or until [`Bridge::poll_timeout`].
//!
//! Give steps 2 and 4 the same `now`, or a timer could expire between them unnoticed. After a
//! [`Fault`], close the socket and call [`Bridge::handle_disconnected`]. While
//! [`Bridge::wants_side`], keep a further socket to the same switch open, and serve it likewise.
//!
//! # The states
//!
//! ```text
//!                                  something must be read
//!             handshake done      ─────────────────────────>  Reading
//! Waiting ─────────────────> Idle <─────────────────────────
//!    ^                       │  ^    the barrier's reply
//!    │         a plan has    │  │
//!    │         steps         v  │  the bundle is committed, or discarded
//!    │                    Committing
//!    └── from any state, when the connection is lost
//! ```
//!
//! After a guard's restore or a rollback, `Idle` may also lead to `Respelling` and back.

mod actual;
mod ahead;
mod check;
mod committing;
mod config;
mod desired;
mod dropping;
mod existence;
mod idle;
mod inspection;
mod kept_drops;
mod ledger;
mod narrowing;
mod outcome;
mod plan;
mod ports;
mod problems;
mod query;
mod reading;
mod recording;
mod refusals;
mod relay;
mod reporter;
mod rereads;
mod respelling;
mod restore_wait;
mod revisions;
mod schedule;
mod sides;
mod source;
mod state;
mod status;
mod updates;

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use ofproto::Flow;
use ofproto::message::Frame;

use ahead::Ahead;
pub(crate) use check::{elements, overridden_lines, render, undefined_in};
pub(crate) use config::Config;
pub(crate) use desired::{Batch, Withheld};
use existence::Unconnected;
pub(crate) use inspection::Inspection;
use ledger::Ledger;
pub(crate) use plan::{Policy, is_default_normal};
use relay::Relay;
pub(crate) use reporter::Output;
use reporter::Reporter;
pub(crate) use rereads::COSTLY_NAMES_INTERVAL;
pub(crate) use revisions::RevisionId;
use schedule::{Schedule, Trigger};
pub(crate) use source::{
    Ages, ItemId, Moment, NOT_SEEN, Observation, Readiness, Reads, Source, Txn, View,
};
use state::{Context, Controls, SyncState};

use crate::model::{
    Error, Event, Forget, Inheritance, Progress, Request, RequestError, RequestId, Timer, Timers,
    Warning,
};
use crate::openflow::{Agreement, Connection, Fault, Interest, Received, Side};
use crate::store::{Checkpoint, SaveRequest};
use crate::vswitch::{Inventory, PortNumbers, PortPlan, Writer};

#[derive(Debug)]
pub(crate) struct Bridge {
    config: Config,
    controls: Controls,
    state: SyncState,
    connection: Option<Connection>,
    schedule: Schedule,
    timers: Timers,
    ahead: Ahead,
    ledger: Ledger,
    numbers: PortNumbers,
    port_plan: PortPlan,
    writer: Writer,
    relay: Relay,
    reporter: Reporter,
    source: Option<Box<dyn Source>>,
    /// The requests to forget that wait for a commit to end.
    forgets: Vec<Forget>,
}

impl Bridge {
    /// With a `source`, the bridge needs no call of [`Self::start`].
    pub(crate) fn new(config: Config, source: Option<Box<dyn Source>>) -> Self {
        let mut timers = Timers::default();
        Self {
            controls: Controls {
                started: source.is_some(),
                ..Controls::default()
            },
            state: SyncState::Waiting,
            connection: None,
            schedule: Schedule::new(&mut timers),
            timers,
            ahead: Ahead::default(),
            ledger: Ledger::new(config.clone()),
            numbers: PortNumbers::new(config.bridge_name.clone()),
            port_plan: PortPlan::default(),
            writer: Writer::new(),
            relay: Relay::default(),
            reporter: Reporter::default(),
            source,
            forgets: Vec::new(),
            config,
        }
    }

    /// Takes over what an earlier process installed. Call it before the first plan.
    pub(crate) fn inherit(&mut self, earlier: Inheritance) {
        if let Some(damage) = earlier.damage {
            self.reporter.send(Warning::StoreDamaged(damage));
        }
        self.ledger.inherit(earlier.installed);
        // Its tunnel ports are ours now.
        self.numbers.invalidate();
    }

    /// The result comes as an [`Output::Settled`].
    pub(crate) fn submit(&mut self, batch: Batch) -> RevisionId {
        self.ledger.submit(batch)
    }

    /// The first transaction will probably hold these flows.
    pub(crate) fn send_ahead(&mut self, flows: Vec<Flow>) {
        let may_write = !self.config.observe && !self.controls.paused;
        if may_write && self.config.read_ahead && self.source.is_none() {
            self.ahead.add(flows);
        }
    }

    /// The desired state is complete, so syncs may start.
    pub(crate) fn start(&mut self) {
        self.controls.started = true;
    }

    /// While paused it follows the switch, and starts no sync.
    pub(crate) fn set_paused(&mut self, paused: bool, now: Instant) {
        if std::mem::replace(&mut self.controls.paused, paused) != paused {
            self.schedule.restart_stopwatch(now);
            let event = if paused {
                Event::Paused
            } else {
                Event::Resumed
            };
            self.reporter.send(event);
        }
    }

    pub(crate) fn set_interest(&mut self, interest: Interest) {
        let controller_id = if interest.packets {
            self.config.controller_id
        } else {
            0
        };
        self.controls.interest = Interest {
            controller_id,
            ..interest
        };
    }

    /// Has a sync end in an [`Output::InForce`], although nothing may have changed.
    pub(crate) fn request_sync(&mut self, now: Instant) {
        self.schedule.request(Trigger::FollowUp, now);
    }

    /// The answer comes as an [`Output::Dump`].
    pub(crate) fn request_dump(&mut self) {
        self.controls.dump_requested = true;
        self.schedule.reread_flows();
        self.schedule.reread_resources();
    }

    /// The answer comes as an [`Output::Status`]. It follows a round trip, so that it takes in
    /// whatever the switch did before the question.
    pub(crate) fn request_status(&mut self, now: Instant) {
        if !self.timers.is_set(Timer::Status) {
            self.timers.set(Timer::Status, now + status::PATIENCE);
        }
        self.schedule.reread_resources();
        if let Some(connection) = &self.connection {
            self.schedule.reread_unmonitored_flows(connection.monitor());
        }
        if let Some((.., mut cx)) = self.split(now) {
            cx.observe(Observation::StatusWanted);
        }
    }

    /// The answer comes as an [`Output::Forgot`].
    pub(crate) fn request_forget(&mut self, what: Forget) {
        self.forgets.push(what);
    }

    /// The caller was busy until now, so the switch's silence until now means nothing.
    pub(crate) fn note_caller_busy(&mut self, now: Instant) {
        (self.connection.iter_mut()).for_each(|it| it.note_progress(now));
        self.set_liveness_timer();
    }

    /// The result comes as an [`Output::Answer`].
    pub(crate) fn request(&mut self, id: RequestId, request: Request, now: Instant) {
        let sent = match self.split(now) {
            Some((_, relay, mut cx)) if cx.connection.datapath_id().is_some() => {
                relay.send_request(id, request, &mut cx)
            }
            _ => Err(RequestError::NotConnected),
        };
        if let Err(error) = sent {
            self.reporter.send(Output::Answer(id, Err(error)));
        }
    }

    pub(crate) fn handle_inventory(&mut self, inventory: Arc<Inventory>) {
        let datapath_id = self.connection.as_ref().and_then(Connection::datapath_id);
        let outgoing = datapath_id.and_then(|id| self.numbers.bridge(id));
        self.relay
            .forget_inventory(outgoing, self.controls.interest);
        self.numbers.set_inventory(inventory);
    }

    /// Says whether the last inventory is from a connection that has ended.
    pub(crate) fn set_database_lost(&mut self, lost: bool) {
        self.controls.database_lost = lost;
    }

    /// Takes the answer to an [`Output::Transact`]. Pass in the inventory that shows it first.
    pub(crate) fn handle_transacted(&mut self, result: Result<(), String>, now: Instant) {
        let inventory = self.numbers.inventory();
        self.writer.handle_result(result, inventory, now);
        self.numbers.invalidate();
        self.schedule.request(Trigger::PortChange, now);
    }

    /// Takes a new socket. There is a `greeting` if hellos have been exchanged on it already.
    pub(crate) fn handle_connected(
        &mut self,
        greeting: Option<Agreement>,
        now: Instant,
    ) -> Result<(), Fault> {
        let Config {
            versions,
            has_sides,
            monitor,
            ..
        } = self.config;
        self.connection = Some(Connection::new(
            greeting, versions, has_sides, monitor, now,
        )?);
        self.schedule = Schedule::new(&mut self.timers);
        if self.reporter.has_reported() {
            self.schedule.request(Trigger::Reconnect, now);
        } else {
            self.schedule.request(Trigger::Start, now);
        }
        self.ledger.forget_connection();
        self.numbers.note_reconnected();
        Ok(())
    }

    /// Returns whether the connection had got through its handshake.
    pub(crate) fn handle_disconnected(&mut self, reason: &str, now: Instant) -> bool {
        if self.is_in_doubt() {
            self.ledger.mark_pending_sent();
        }
        let Some((state, _, mut cx)) = self.split(now) else {
            return false;
        };
        for id in cx.connection.unanswered() {
            (cx.reporter).send(Output::Answer(id, Err(RequestError::Interrupted)));
        }
        cx.update_source(Moment::Disconnected);
        let established = cx.connection.datapath_id().is_some();
        if established {
            state.handle_disconnected(reason, &mut cx);
        }
        self.connection = None;
        established
    }

    pub(crate) fn handle_frame(&mut self, frame: &Frame, now: Instant) -> Result<(), Fault> {
        let Some((state, relay, mut cx)) = self.split(now) else {
            return Ok(());
        };
        match cx.connection.handle(frame, now)? {
            Received::Nothing => {}
            // A starting switch accepts connections long before it serves them.
            Received::Hello => cx.schedule.restart_stopwatch(now),
            Received::Established => state.handle_established(&mut cx),
            Received::MonitorPaused => {
                // A flush may go unreported now, and it takes the groups and meters.
                cx.schedule.reread_resources();
                cx.observe(Observation::MonitorPaused);
            }
            Received::ResourceChanged(key) => updates::handle_resource(key, &mut cx),
            Received::MonitorResumed if cx.source.is_some() => {
                cx.observe(Observation::MonitorResumed);
            }
            Received::MonitorResumed => {
                // The switch never reports the deletion of a flow that was written during the
                // pause, so only a dump can be trusted.
                cx.schedule.reread_flows();
                cx.schedule.request(Trigger::MonitorResumed, now);
            }
            Received::Answer(id, answer) => relay.pass_answer(id, answer, &mut cx),
            Received::Other(message) => {
                if !relay.pass_event(frame, &message, &mut cx) {
                    state.handle_message(frame.xid(), &message, &mut cx)?;
                }
            }
        }
        Ok(())
    }

    /// A fault is the main connection's.
    pub(crate) fn handle_side_frame(
        &mut self,
        side: Side,
        frame: &Frame,
        now: Instant,
    ) -> Result<(), Fault> {
        (self.split(now)).map_or(Ok(()), |(state, relay, mut cx)| {
            sides::handle_frame(side, frame, state, relay, &mut cx)
        })
    }

    pub(crate) fn handle_side_lost(
        &mut self,
        side: Side,
        reason: &str,
        now: Instant,
    ) -> Result<(), Fault> {
        (self.split(now)).map_or(Ok(()), |(state, _, mut cx)| {
            sides::handle_lost(side, reason, state, &mut cx)
        })
    }

    pub(crate) fn wants_side(&mut self, side: Side) -> bool {
        (self.connection.as_mut()).is_some_and(|it| it.sides().is_open(side))
    }

    pub(crate) fn poll_side_transmit(&mut self, side: Side) -> Bytes {
        (self.connection.as_mut()).map_or_else(Bytes::new, |it| it.sides().transmit(side))
    }

    /// Does whatever the inputs so far, and the time, call for.
    pub(crate) fn advance(&mut self, now: Instant) -> Result<(), Fault> {
        self.forget(now);
        let (listening, flows) = (self.wants_input(), self.ledger.flow_count());
        if let Some((state, _, mut cx)) = self.split(now) {
            if !listening {
                cx.connection.note_progress(now);
            }
            cx.connection.check_liveness(flows, now)?;
            sides::drop_silent(state, &mut cx)?;
            cx.connection.subscribe(cx.controls.interest)?;
            state.advance(&mut cx)?;
        } else {
            self.advance_unconnected(now);
        }
        self.estimate_overdue_status(now);
        self.set_liveness_timer();
        Ok(())
    }

    /// The next bytes for the switch. Call it again once they are written: a bundle is encoded
    /// only as fast as the socket takes it.
    pub(crate) fn poll_transmit(&mut self, now: Instant) -> Result<Bytes, Fault> {
        let is_empty = self.schedule.has_dumped() && self.ledger.view().flow_count() <= 1;
        let Some(connection) = &mut self.connection else {
            return Ok(Bytes::new());
        };
        // A standalone bridge has one flow of its own.
        if is_empty {
            let ports = self.ledger.desired().ports().map(AsRef::as_ref);
            self.ahead.fill(ports, connection.outbox())?;
        }
        if let SyncState::Committing(commit) = &mut self.state
            && commit.fill(&self.ledger, connection.outbox())?
        {
            connection.note_progress(now);
        }
        let bytes = connection.outbox().take();
        self.set_liveness_timer();
        Ok(bytes)
    }

    pub(crate) fn poll_output(&mut self) -> Option<Output> {
        self.reporter.poll()
    }

    /// When to call [`Self::advance`] if nothing else happens.
    pub(crate) fn poll_timeout(&self, now: Instant) -> Option<Instant> {
        // This deadline moves with the number of flows, so it can jump into the past.
        if self.timers.has_expired(Timer::Liveness, now) {
            return Some(now);
        }
        let source = self.source.as_ref().and_then(|it| it.poll_timeout(now));
        let (own, writer) = (self.timers.next_timeout(now), self.writer.poll_timeout(now));
        [own, writer, source].into_iter().flatten().min()
    }

    /// What the source wants kept on disk. Call it until there is no more.
    pub(crate) fn poll_checkpoint(
        &mut self,
        request: SaveRequest,
        now: Instant,
    ) -> Option<Checkpoint> {
        let syncing = matches!(self.state, SyncState::Committing(_))
            || self.split(now).is_some_and(|(.., cx)| cx.is_sync_due());
        (self.source.as_mut()?).poll_checkpoint(request, syncing, self.ledger.view(), now)
    }

    /// Whether the socket should be read. A dump that was asked for ahead of the start is best
    /// left in the switch until there are desired flows to compare it with.
    pub(crate) fn wants_input(&self) -> bool {
        !(self.is_loading() && matches!(self.state, SyncState::Reading(_)))
    }

    /// Whether this message is the first that has to wait for [`Self::wants_input`]. The dump of an
    /// empty bridge does not.
    pub(crate) fn puts_off(&mut self, frame: &Frame) -> bool {
        let puts_off = !self.wants_input() && ahead::shows_flows(frame);
        if puts_off {
            self.ahead.stop();
        }
        puts_off
    }

    /// Whether the switch is being read ahead, while the caller loads its desired state.
    pub(crate) fn is_loading(&self) -> bool {
        self.config.read_ahead && !self.controls.started && !self.controls.dump_requested
    }

    pub(crate) fn observes(&self) -> bool {
        self.config.observe
    }

    pub(crate) fn inspect(&self) -> Inspection {
        let datapath_id = self.connection.as_ref().and_then(Connection::datapath_id);
        let row = datapath_id.and_then(|id| self.numbers.bridge(id));
        Inspection::new(self.ledger.view(), row)
    }

    pub(crate) fn is_established(&self) -> bool {
        !matches!(self.state, SyncState::Waiting)
    }

    /// How many transactions wait for the commit in progress to end.
    pub(crate) fn queued(&self) -> usize {
        self.ledger.revisions().queued()
    }

    /// Whether a change is on its way to the switch or its database.
    pub(crate) fn is_writing(&self) -> bool {
        matches!(
            self.state,
            SyncState::Committing(_) | SyncState::Respelling(_)
        ) || self.writer.awaits_result()
    }

    /// Whether the switch may have applied a bundle that has not been reported.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.reporter.has_unfinished()
            || matches!(&self.state, SyncState::Committing(commit) if commit.may_be_applied())
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        match &self.state {
            SyncState::Reading(read) if self.controls.started => read.progress(&self.ledger),
            SyncState::Committing(commit) => Some(commit.progress()),
            _ => None,
        }
    }

    pub(crate) fn desired_flows(&self) -> usize {
        self.ledger.desired().keys().len()
    }

    /// Whether it would create the bridge, so that the lack of a socket is no reason to give up.
    pub(crate) fn desires_bridge(&self) -> bool {
        !self.config.observe && self.ledger.desired().bridge_spec().is_some()
    }

    /// Whether the end of the connection may be its own doing.
    pub(crate) fn is_deleting_bridge(&self) -> bool {
        self.writer.is_deleting_bridge()
    }

    fn advance_unconnected(&mut self, now: Instant) {
        self.ledger.admit(&mut self.reporter);
        let controls = self.controls;
        let may_write = controls.started && !controls.paused && !self.config.observe;
        if let Some(inventory) = self.numbers.inventory()
            && may_write
            && !controls.database_lost
        {
            let bridge = Unconnected {
                config: &self.config,
                inventory,
                ledger: &mut self.ledger,
                writer: &mut self.writer,
                reporter: &mut self.reporter,
            };
            bridge.advance(now);
        }
    }

    fn forget(&mut self, now: Instant) {
        if matches!(
            self.state,
            SyncState::Committing(_) | SyncState::Respelling(_)
        ) {
            return;
        }
        for what in std::mem::take(&mut self.forgets) {
            let result = match (
                &mut self.source,
                self.ledger.transaction(&mut self.reporter),
            ) {
                (None, _) => Err(Error::NotGuarding),
                (Some(source), Some(mut transaction)) => source.forget(what, &mut transaction, now),
                (Some(_), None) => Err(Error::Unavailable(NOT_SEEN.to_owned())),
            };
            self.reporter.send(Output::Forgot(result));
            self.schedule.request(Trigger::Revision, now);
        }
    }

    /// Answers a request for the status from what is known, if the switch cannot be checked in time.
    fn estimate_overdue_status(&mut self, now: Instant) {
        let connected = self.is_established();
        let may_yet_check =
            connected && self.controls.started && self.timers.is_running(Timer::Status, now);
        if may_yet_check || !self.timers.take(Timer::Status) {
            return;
        }
        let mut status = status::estimate(&self.ledger, &self.controls, connected);
        if let Some(source) = &self.source {
            source.amend_status(&mut status);
        }
        // Before a dump, all that is known is how the switch was on an earlier connection.
        if !(connected && self.schedule.has_dumped()) {
            status.in_place = 0;
        }
        self.reporter.send(Output::Status(Box::new(status)));
    }

    fn set_liveness_timer(&mut self) {
        let flows = self.ledger.flow_count();
        let deadline = self
            .connection
            .as_ref()
            .map(|it| it.liveness_deadline(flows));
        self.timers.set_or_stop(Timer::Liveness, deadline);
        let deadline = self
            .connection
            .as_mut()
            .and_then(|it| it.sides().deadline());
        self.timers.set_or_stop(Timer::Side, deadline);
    }

    /// Borrows the state and the relay apart from what they work on, if there is a connection.
    fn split(&mut self, now: Instant) -> Option<(&mut SyncState, &mut Relay, Context<'_>)> {
        let cx = Context {
            config: &self.config,
            controls: &mut self.controls,
            connection: self.connection.as_mut()?,
            schedule: &mut self.schedule,
            timers: &mut self.timers,
            ahead: &mut self.ahead,
            ledger: &mut self.ledger,
            numbers: &mut self.numbers,
            port_plan: &mut self.port_plan,
            writer: &mut self.writer,
            reporter: &mut self.reporter,
            source: self.source.as_deref_mut(),
            now,
        };
        Some((&mut self.state, &mut self.relay, cx))
    }
}
