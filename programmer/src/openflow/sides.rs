//! Further connections to the same bridge, in older versions.
//!
//! A connection speaks one version. Only 1.0 shows or takes some actions and `no-flood`, and only
//! 1.3 and 1.4 tell `load` from `set_field`. So those go over connections of their own, which open
//! when they are first needed. Losing one costs only what it was doing.

use std::time::{Duration, Instant};

use bytes::Bytes;
use ofproto::Version;
use ofproto::message::{Entries, Frame, Hello, Message, MonitorFlags, MonitorRequest, RequestBody};

use super::{Agreement, Fault, Outbox};
use crate::model::Backoff;

const HELLO_PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const NICIRA_FLOW_FORMAT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    /// OpenFlow 1.3 or 1.4, which have the `load` that a connection in 1.5 lacks.
    Loads,
    /// OpenFlow 1.0.
    Legacy,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Loads, Self::Legacy];
}

#[derive(Debug, Default)]
enum State {
    /// The two ends have no such version in common, or the switch is the one that calls.
    #[default]
    Unreachable,
    Closed(Version),
    /// It may be tried again from this time on.
    Failed(Version, Instant),
    Open(Link),
}

#[derive(Debug)]
struct Link {
    outbox: Outbox,
    is_greeted: bool,
    is_monitoring: bool,
    /// The barrier that ends the round in progress, and when the switch must next show progress.
    awaited: Option<(u32, Instant)>,
}

#[derive(Debug)]
pub(crate) struct Sides {
    states: [State; 2],
    /// A side that never answers holds up a read each time that it is tried.
    retries: [Backoff; 2],
}

impl Default for Sides {
    fn default() -> Self {
        Self {
            states: Default::default(),
            retries: Side::BOTH.map(|_| Backoff::new(FIRST_RETRY, LONGEST_RETRY)),
        }
    }
}

impl Sides {
    pub(super) fn new(agreement: Agreement) -> Self {
        let mut older = agreement.common.with_bundles();
        let loads =
            (older.next()).filter(|&it| agreement.version == Version::V1_5 && it < Version::V1_5);
        let legacy = Some(Version::V1_0).filter(|&it| agreement.common.contains(it));
        Self {
            states: [loads, legacy].map(|it| it.map_or(State::Unreachable, State::Closed)),
            ..Self::default()
        }
    }

    /// Whether [`Self::outbox`] would give one.
    pub(crate) fn reaches(&self, side: Side, now: Instant) -> bool {
        match self.states[side as usize] {
            State::Unreachable => false,
            State::Failed(_, at) => now >= at,
            State::Closed(_) | State::Open(_) => true,
        }
    }

    fn link(&mut self, side: Side, now: Instant) -> Result<Option<&mut Link>, Fault> {
        if !self.reaches(side, now) {
            return Ok(None);
        }
        let state = &mut self.states[side as usize];
        if let State::Closed(version) | State::Failed(version, _) = *state {
            // The switch has said that it speaks this version, so there is no need to wait.
            let mut outbox = Outbox::default();
            outbox.set_version(version);
            outbox.send(Message::Hello(Hello::offering([version])))?;
            if side == Side::Legacy {
                outbox.send(Message::SetFlowFormat(NICIRA_FLOW_FORMAT))?;
                outbox.send(Message::FlowModTableId(1))?;
            }
            *state = State::Open(Link {
                outbox,
                is_greeted: false,
                is_monitoring: false,
                awaited: None,
            });
        }
        Ok(self.open(side))
    }

    fn open(&mut self, side: Side) -> Option<&mut Link> {
        match &mut self.states[side as usize] {
            State::Open(link) => Some(link),
            _ => None,
        }
    }

    /// Opens the connection if need be. End a round of requests with [`Self::end_round`].
    pub(crate) fn outbox(
        &mut self,
        side: Side,
        now: Instant,
    ) -> Result<Option<&mut Outbox>, Fault> {
        Ok(self.link(side, now)?.map(|link| &mut link.outbox))
    }

    pub(crate) fn end_round(&mut self, side: Side, now: Instant) -> Result<(), Fault> {
        if let Some(link) = self.open(side) {
            let patience = if link.is_greeted {
                PATIENCE
            } else {
                HELLO_PATIENCE
            };
            link.awaited = Some((link.outbox.send(Message::BarrierRequest)?, now + patience));
        }
        Ok(())
    }

    /// Subscribes to Nicira's flow monitor, which a switch too old for any other has.
    pub(crate) fn monitor(&mut self, now: Instant) -> Result<(), Fault> {
        if let Some(link) = self.link(Side::Legacy, now)?.filter(|it| !it.is_monitoring) {
            link.is_monitoring = true;
            let changes = MonitorFlags::ADD | MonitorFlags::DELETE | MonitorFlags::MODIFY;
            let request = [MonitorRequest::new(1, changes)];
            link.outbox
                .send(RequestBody::Monitor(Entries::new(&request)))?;
        }
        Ok(())
    }

    /// When the first round in progress will have waited too long, if there is one.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let deadline = |state: &State| match state {
            State::Open(link) => link.awaited.map(|(_, deadline)| deadline),
            _ => None,
        };
        self.states.iter().filter_map(deadline).min()
    }

    /// The switch serves one connection at a time, so a side's wait starts when the main one's ends.
    pub(super) fn renew_patience(&mut self, now: Instant) {
        for side in Side::BOTH {
            if let Some((_, deadline)) = self.open(side).and_then(|link| link.awaited.as_mut()) {
                *deadline = (*deadline).max(now + HELLO_PATIENCE);
            }
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.deadline().is_some()
    }

    /// Whether the connection has been lost since it was last used.
    pub(crate) fn has_failed(&self, side: Side) -> bool {
        matches!(self.states[side as usize], State::Failed(..))
    }

    pub(crate) fn overdue(&mut self, now: Instant) -> Option<Side> {
        let is_overdue = |link: &mut Link| link.awaited.is_some_and(|it| it.1 <= now);
        (Side::BOTH.into_iter()).find(|&side| self.open(side).is_some_and(is_overdue))
    }

    pub(crate) fn fail(&mut self, side: Side, now: Instant) {
        if let Some(version) = self.open(side).map(|link| link.outbox.version()) {
            self.states[side as usize] =
                State::Failed(version, now + self.retries[side as usize].next_delay());
        }
    }

    pub(crate) fn transmit(&mut self, side: Side) -> Bytes {
        self.open(side)
            .map(|link| link.outbox.take())
            .unwrap_or_default()
    }

    pub(crate) fn is_open(&self, side: Side) -> bool {
        matches!(self.states[side as usize], State::Open(_))
    }

    /// Deals with the upkeep of the connection, and gives the message.
    pub(crate) fn handle<'a>(
        &mut self,
        side: Side,
        frame: &'a Frame,
        now: Instant,
    ) -> Result<Message<'a>, Fault> {
        let message = frame.decode()?;
        if message == Message::BarrierReply {
            self.retries[side as usize].reset();
        }
        let Some(link) = self.open(side) else {
            return Ok(message);
        };
        link.is_greeted = true;
        link.awaited = (link.awaited.map(|(xid, _)| (xid, now + PATIENCE)))
            .filter(|&(xid, _)| xid != frame.xid() || message != Message::BarrierReply);
        match message {
            Message::EchoRequest(_) if link.outbox.len() > super::MAX_BACKLOG => {
                return Err(Fault::Protocol("it does not read what it asks for".into()));
            }
            Message::EchoRequest(data) => link
                .outbox
                .send_as(frame.xid(), &Message::EchoReply(data))?,
            _ => {}
        }
        Ok(message)
    }
}
