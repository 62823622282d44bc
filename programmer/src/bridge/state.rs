//! The states of a sync, and the one place where one gives way to another.

use std::time::Instant;

use ofproto::message::{Message, ReplyBody};
use tracing::{debug, trace};

use super::ahead::Ahead;
use super::committing::Committing;
use super::reading::Reading;
use super::respelling::Respelling;
use super::restore_wait::RestoreWait;
use super::{
    Config, Ledger, Moment, Observation, Readiness, Reporter, Schedule, Source, Trigger, idle,
    updates,
};
use crate::model::{Event, Timers};
use crate::openflow::limits::{FLOWS, GUARDED_FLOWS, Tally};
use crate::openflow::{Connection, Fault, Interest, Monitor, Side};
use crate::vswitch::{BridgeRecord, PortNumbers, PortPlan, Writer};

#[derive(Debug)]
pub(super) enum SyncState {
    /// There is no connection, or its handshake is not done. Transactions are accepted.
    Waiting,
    /// No read and no bundle is under way. [`idle::next_step`] decides what starts next.
    Idle,
    /// Requests for the switch's state are out. The reply to a barrier ends this state.
    Reading(Box<Reading>),
    /// A plan is being carried out. The desired state stands still, and transactions queue.
    Committing(Box<Committing>),
    /// Restored flows are being modified over side connections, into the form that they had.
    Respelling(Box<Respelling>),
}

impl SyncState {
    /// Returns the state that was left.
    fn set_state(&mut self, next: Self, cause: &str, cx: &Context<'_>) -> Self {
        let is_poll = |state: &Self| matches!(state, Self::Reading(read) if read.is_poll());
        let (bridge, from, to) = (&cx.config.label, self.name(), next.name());
        // A source may poll twice a second, which would bury the syncs in the log.
        if is_poll(self) || is_poll(&next) {
            trace!(bridge, "{from} -> {to}: {cause}");
        } else {
            debug!(bridge, "{from} -> {to}: {cause}");
        }
        std::mem::replace(self, next)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Idle => "idle",
            Self::Reading(_) => "reading",
            Self::Committing(_) => "committing",
            Self::Respelling(_) => "respelling",
        }
    }

    pub(super) fn handle_established(&mut self, cx: &mut Context<'_>) {
        self.set_state(Self::Idle, "the handshake is done", cx);
        cx.observe(Observation::Connected);
        cx.reporter.send(Event::Connected);
    }

    pub(super) fn handle_disconnected(&mut self, reason: &str, cx: &mut Context<'_>) {
        self.set_state(Self::Waiting, reason, cx);
        cx.ahead.forget_bundle();
        // These flows would fail the next connection before its dump could replace them.
        if cx.check_flow_limit().is_err() {
            let (actual, keys) = cx.ledger.actual_mut();
            actual.flows_mut().begin_dump(keys);
        }
        cx.reporter.send(Event::Disconnected(reason.to_owned()));
    }

    /// Starts whatever is due.
    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Result<(), Fault> {
        if let Self::Committing(commit) = self {
            return commit.advance(cx);
        }
        loop {
            let numbering = idle::take_in_changes(cx);
            if !matches!(self, Self::Idle) {
                return Ok(());
            }
            match idle::next_step(numbering, cx)? {
                idle::Step::Again => continue,
                idle::Step::Rest => {}
                idle::Step::Enter(state, cause) => drop(self.set_state(state, cause, cx)),
            }
            return Ok(());
        }
    }

    /// Takes a message that the connection has not dealt with itself.
    pub(super) fn handle_message(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), Fault> {
        if cx.ahead.handle(xid, message, cx.connection.outbox())? {
            return Ok(());
        }
        match message {
            Message::MultipartReply(reply) => {
                if let ReplyBody::Monitor(updates) = reply.body() {
                    updates::handle_flows(updates, reply.more(), self, cx)?;
                }
            }
            Message::PortStatus(_) => {
                cx.numbers.invalidate();
                cx.schedule.rereads().note_port_changed();
                cx.schedule.request(Trigger::PortChange, cx.now);
            }
            _ => {}
        }
        let ending = match self {
            Self::Reading(read) => read.handle(xid, message, cx)?,
            Self::Committing(commit) => commit.handle(xid, message, cx)?,
            Self::Respelling(respelling) => respelling.handle(xid, message, cx)?,
            Self::Waiting | Self::Idle => None,
        };
        self.end(ending, cx)
    }

    /// Takes a message from a side connection, with its transaction id, or `None` if that is lost.
    pub(super) fn handle_side(
        &mut self,
        side: Side,
        message: Option<(u32, &Message<'_>)>,
        cx: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let mut ending = None;
        match self {
            Self::Reading(read) => ending = read.handle_side(message.map(|it| it.1), cx)?,
            Self::Respelling(respelling) => respelling.handle_side(side, message, cx)?,
            _ => {}
        }
        self.end(ending, cx)
    }

    fn end(&mut self, ending: Option<&'static str>, cx: &mut Context<'_>) -> Result<(), Fault> {
        match ending.map(|cause| self.set_state(Self::Idle, cause, cx)) {
            Some(Self::Reading(read)) => read.finish(cx)?,
            Some(Self::Committing(commit)) => commit.finish(cx),
            _ => {}
        }
        Ok(())
    }
}

/// What the agent has asked of the bridge, beside its desired state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Controls {
    /// Whether the agent has said that the desired state is complete.
    pub(super) started: bool,
    pub(super) paused: bool,
    pub(super) dump_requested: bool,
    /// Whether the connection to the database has ended since the last inventory came.
    pub(super) database_lost: bool,
    /// The events that it subscribes to.
    pub(super) interest: Interest,
}

/// What a connected bridge lends to its state, for the length of one call.
pub(super) struct Context<'a> {
    pub(super) config: &'a Config,
    pub(super) controls: &'a mut Controls,
    pub(super) connection: &'a mut Connection,
    pub(super) schedule: &'a mut Schedule,
    pub(super) timers: &'a mut Timers,
    pub(super) ahead: &'a mut Ahead,
    pub(super) ledger: &'a mut Ledger,
    pub(super) numbers: &'a mut PortNumbers,
    pub(super) port_plan: &'a mut PortPlan,
    pub(super) writer: &'a mut Writer,
    pub(super) reporter: &'a mut Reporter,
    pub(super) source: Option<&'a mut (dyn Source + 'static)>,
    pub(super) now: Instant,
}

impl Context<'_> {
    pub(super) fn is_sync_due(&self) -> bool {
        let urgent = self.ledger.revisions().any_pending();
        self.controls.started
            && !self.controls.paused
            && self.schedule.is_ready(urgent, self.timers, self.now)
            && self.schedule.restore_wait() != RestoreWait::Waiting
            && self.readiness() == Readiness::Ready
    }

    /// Whether the groups, meters and TLV mappings are known without reading them again. A flush
    /// shows only in the flows that it takes, and nothing reports a change to a mapping. A source
    /// needs the read in any case, to learn what the owner has written before it restores any.
    pub(super) fn knows_resources(&mut self) -> bool {
        self.source.is_none()
            && self.connection.groups().has_only_own_changes()
            && self.connection.monitor() == Monitor::Running
            && self.ledger.view().flow_count() > 0
            && !self.ledger.desired().extras().has_tlv_mappings()
    }

    pub(super) fn readiness(&self) -> Readiness {
        (self.source.as_ref()).map_or(Readiness::Ready, |source| source.readiness(self.now))
    }

    /// The bridge's row in the database.
    pub(super) fn bridge_record(&self) -> Option<&BridgeRecord> {
        self.numbers.bridge(self.connection.datapath_id()?)
    }

    /// Fails if the switch has too many flows beside the desired ones.
    pub(super) fn check_flow_limit(&self) -> Result<(), Fault> {
        let limit = if self.source.is_some() {
            GUARDED_FLOWS
        } else {
            FLOWS
        };
        limit.check(self.ledger.actual().flows().unmatched().tally())
    }

    pub(super) fn observe(&mut self, observation: Observation<'_>) {
        if let Some(source) = &mut self.source {
            source.observe(observation, self.ledger.view(), self.now);
        }
    }

    /// Lets the source change the desired state. Returns whether it did, or `None` if it had no news.
    pub(super) fn update_source(&mut self, moment: Moment) -> Option<bool> {
        let source = self.source.as_mut()?;
        let mut transaction = self.ledger.transaction(self.reporter)?;
        let had_news = source.update(moment, &mut transaction, self.now);
        if had_news && matches!(moment, Moment::Idle) {
            *self.connection.undecided() = Tally::default();
        }
        had_news.then_some(transaction.has_changes())
    }
}
