//! Runs one bridge on tokio: its OpenFlow socket, its clock and its reconnection.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ovsdb_proto::{Outcome, TransactError};

use super::database::{Vswitch, VswitchState};
use super::log::Log;
use super::mailbox::Mailbox;
use super::side_socket::SideSocket;
use super::socket::{self, Activity, Socket};
use super::transport::{Remote, sleep_until};
use crate::bridge::{Bridge, Config};
use crate::model::{Backoff, Error};
use crate::openflow::Fault;
use crate::store::history::Note;
use crate::store::{AnyStore, SaveRequest};

/// Freeing more flows than this would hold up the runtime, or a command's exit.
const FREED_IN_BACKGROUND: usize = 10_000;
/// A switch that broke the protocol would only do so again if it were tried at once.
const DELAY_AFTER_FAULT: Duration = Duration::from_millis(500);
/// After a turn as long as this, the switch has had to wait for us.
const LONG_TURN: Duration = Duration::from_millis(100);
/// Sending too much costs a switch dearly, and it will most likely send as much again.
const DELAY_AFTER_LIMIT: Duration = Duration::from_secs(5);

type Transacting<'a> =
    Pin<Box<dyn Future<Output = Result<Vec<Outcome>, TransactError>> + Send + 'a>>;

/// Everything that one bridge needs to run. `Builder::build` fills it in.
#[derive(Debug)]
pub(crate) struct BridgeTask {
    pub(crate) bridge: Bridge,
    pub(crate) mailbox: Mailbox,
    pub(crate) log: Log,
    pub(crate) store: AnyStore,
    pub(crate) switch: Remote,
    /// Whether syncs wait for the database. If not, port names come from OpenFlow while it is away.
    pub(crate) requires_database: bool,
    /// If set, the task ends after waiting this long, or as soon as a connection fails.
    pub(crate) give_up_after: Option<Duration>,
}

/// Why the OpenFlow connection ended, or never began.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Switch(#[from] Fault),
}

impl BridgeTask {
    /// Returns only to give up.
    pub(super) async fn run(mut self, vswitch: Vswitch) -> Error {
        let Err(error) = self.serve(&vswitch).await;
        error
    }

    async fn serve(&mut self, vswitch: &Vswitch) -> Result<Infallible, Error> {
        let mut give_up_at = self
            .give_up_after
            .and_then(|timeout| Instant::now().checked_add(timeout));
        let mut database = vswitch.watch();
        let mut backoff = self.switch.backoff();
        let mut socket = Socket::connect(self.switch.clone(), Duration::ZERO);
        let mut sides = SideSocket::both();
        let mut transacting: Transacting<'_> = Box::pin(pending());
        let mut activity: io::Result<Activity> = Ok(Activity::Moved);
        self.mailbox.obey_waiting(&mut self.bridge);
        let (mut last_turn, mut was_loading) = (Instant::now(), false);
        loop {
            // One time serves the whole turn, so that no deadline falls between two readings.
            let now = Instant::now();
            let next_socket = self
                .turn(&mut socket, &mut sides, activity, now)
                .err()
                .map(|failure| self.reconnect(&failure, &socket, &mut backoff));
            let (log, store) = (&mut self.log, &self.store);
            if let Some(transaction) = self.mailbox.deliver(&mut self.bridge, log, store) {
                transacting = Box::pin(vswitch.transact(transaction));
            }
            let marks = self.mailbox.take_marks();
            self.save(!marks.is_empty());
            for (mark, reply) in marks {
                self.store.note(Note::Mark(mark));
                let _ = reply.send(());
            }
            // Our own work, and the caller's loading, must not count against the switch.
            if now.elapsed() > LONG_TURN {
                self.bridge.note_caller_busy(Instant::now());
            }
            let own = if was_loading { last_turn } else { now }.elapsed();
            give_up_at = give_up_at.and_then(|at| at.checked_add(own));
            (last_turn, was_loading) = (Instant::now(), self.bridge.is_loading());
            if let Some(next_socket) = next_socket {
                socket = next_socket?;
                sides = SideSocket::both();
            }
            let [first_side, second_side] = &mut sides;
            activity = Ok(Activity::Moved);
            tokio::select! {
                moved = socket.activity(now) => activity = moved,
                () = first_side.activity(now) => {}
                () = second_side.activity(now) => {}
                // An agent that shares the replica changes its flows as its ports come and go.
                // Whichever arrives first, the two are planned together.
                mail = self.mailbox.receive(&self.bridge) => {
                    self.mailbox.open(mail, &mut self.bridge);
                    if database.has_changed().unwrap_or_default() {
                        let state = database.borrow_and_update().clone();
                        self.follow_database(state)?;
                    }
                }
                Ok(()) = database.changed() => {
                    tokio::task::yield_now().await;
                    let state = database.borrow_and_update().clone();
                    self.follow_database(state)?;
                    self.mailbox.obey_if_room(&mut self.bridge);
                }
                result = &mut transacting => {
                    transacting = Box::pin(pending());
                    let state = database.borrow_and_update().clone();
                    self.follow_database(state)?;
                    let result = result.map(drop).map_err(|error| error.to_string());
                    self.bridge.handle_transacted(result, Instant::now());
                }
                () = sleep_until(self.bridge.poll_timeout(now)) => {}
                () = sleep_until(give_up_at), if !was_loading => return Err(self.give_up(&self.switch.explain_timeout())),
            }
        }
    }

    /// Gives the bridge what has arrived, and takes what it has to send.
    fn turn(
        &mut self,
        socket: &mut Socket,
        sides: &mut [SideSocket],
        activity: io::Result<Activity>,
        now: Instant,
    ) -> Result<(), Failure> {
        if let Activity::Connected(greeting) = activity? {
            self.bridge.handle_connected(greeting, now)?;
        }
        let Socket::Open(open) = socket else {
            return Ok(self.bridge.advance(now)?);
        };
        if !open.spool.is_empty() {
            // The transactions go in first, so that the dump finds its flows.
            self.bridge.advance(now)?;
            while let Some(frame) = open.spool.release(self.bridge.wants_input()) {
                self.bridge.handle_frame(&frame, now)?;
            }
        }
        while let Some(frame) = open.next_frame()? {
            if open.spool.is_empty() && !self.bridge.puts_off(&frame) {
                self.bridge.handle_frame(&frame, now)?;
            } else if let Some(urgent) = open.spool.hold(frame, now) {
                self.bridge.handle_frame(&urgent, now)?;
            }
        }
        for side in sides.iter_mut() {
            side.receive(&mut self.bridge, now)?;
        }
        self.bridge.advance(now)?;
        for side in sides {
            side.transmit(&mut self.bridge, &self.switch);
        }
        if open.outgoing.is_empty() {
            open.outgoing = self.bridge.poll_transmit(Instant::now())?;
        }
        Ok(())
    }

    fn reconnect(
        &mut self,
        failure: &Failure,
        socket: &Socket,
        backoff: &mut Backoff,
    ) -> Result<Socket, Error> {
        let reason = match (failure, socket) {
            (Failure::Socket(error), Socket::Connecting(_)) => match socket::advice(error) {
                Some(advice) => format!("cannot connect: {error}; {advice}"),
                None => error.to_string(),
            },
            (Failure::Socket(error), _) if !self.bridge.is_established() => {
                format!(
                    "{error}, before the handshake was done; is this a bridge's OpenFlow socket?"
                )
            }
            _ => failure.to_string(),
        };
        let awaits_bridge = matches!(socket, Socket::Connecting(_)) && self.bridge.desires_bridge();
        if self.give_up_after.is_some() && !awaits_bridge && !self.bridge.is_deleting_bridge() {
            return Err(self.give_up(&reason));
        }
        if self.bridge.handle_disconnected(&reason, Instant::now()) {
            backoff.reset();
        } else {
            self.log.waiting(format!("{}: {reason}", self.switch));
        }
        // The bridge's row may have gone just before the connection, and nothing else would wake us.
        // With no connection there can be no fault.
        let _ = self.bridge.advance(Instant::now());
        let delay = match failure {
            Failure::Socket(error) if error.kind() == io::ErrorKind::InvalidData => {
                DELAY_AFTER_FAULT
            }
            Failure::Socket(_) | Failure::Switch(Fault::Silent(_)) => backoff.next_delay(),
            Failure::Switch(Fault::Limit(..)) => DELAY_AFTER_LIMIT,
            Failure::Switch(_) => DELAY_AFTER_FAULT,
        };
        Ok(Socket::connect(self.switch.clone(), delay))
    }

    fn save(&mut self, at_once: bool) {
        let AnyStore::Guard(store) = &self.store else {
            return;
        };
        let (now, request) = (Instant::now(), || SaveRequest {
            at_once,
            wants_copy: store.wants_copy(),
        });
        while let Some(checkpoint) = self.bridge.poll_checkpoint(request(), now) {
            store.keep(checkpoint);
        }
    }

    fn give_up(&self, reason: &str) -> Error {
        let reason = format!("{}: {reason}", self.switch);
        if self.bridge.is_in_doubt() {
            Error::OutcomeUnknown(reason)
        } else {
            Error::Unavailable(reason)
        }
    }

    fn follow_database(&mut self, state: VswitchState) -> Result<(), Error> {
        if let (Some(error), None) = (&state.error, &state.inventory)
            && self.requires_database
            && self.give_up_after.is_some()
        {
            return Err(Error::Unavailable(error.clone()));
        }
        let needed = self.requires_database || state.inventory.is_some();
        let lost = state.error.is_some() && state.inventory.is_some();
        self.bridge.set_database_lost(lost);
        self.log.database(state.error, state.is_refused, needed);
        match state.inventory {
            Some(inventory) => self.bridge.handle_inventory(inventory),
            // An inventory without the bridge has the ports read from the switch.
            None if !self.requires_database => self.bridge.handle_inventory(Arc::default()),
            None => {}
        }
        Ok(())
    }
}

impl Drop for BridgeTask {
    fn drop(&mut self) {
        if let AnyStore::Guard(store) = &self.store {
            self.bridge.handle_disconnected("stopping", Instant::now());
            store.ask_for_copy();
            self.save(true);
        }
        if self.bridge.desired_flows() > FREED_IN_BACKGROUND {
            let bridge = std::mem::replace(&mut self.bridge, Bridge::new(Config::default(), None));
            // If there is no thread to be had, it is freed here.
            let _ = std::thread::Builder::new().spawn(move || drop(bridge));
        }
    }
}
