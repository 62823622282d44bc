//! Runs the reconciler on tokio: its sockets, its clock and its reconnection.

mod builder;
mod control;
mod handle;
mod log;
mod mailbox;
mod socket;
mod spool;
mod subscription;
mod switch_database;
mod target;
mod traffic;

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use builder::Builder;
pub use handle::{Events, Programmer, Revision, Transaction};
use log::Log;
use mailbox::Mailbox;
use ovsdb_proto::{Outcome, TransactError};
use socket::{Progress, Socket};
pub use subscription::Subscription;
use switch_database::Shared;
pub use switch_database::SwitchDatabase;
pub use target::default_run_dir;

use crate::database::{Vswitch, VswitchState};
use crate::error::Error;
use crate::guard::Store;
use crate::reconciler::{Fault, Reconciler};
use crate::transport::{Backoff, Remote, sleep_until};

/// Freeing more flows than this would hold up the runtime, or a command's exit.
const FREED_IN_BACKGROUND: usize = 10_000;
/// A switch that broke the protocol will not have mended in a few milliseconds.
const DELAY_AFTER_FAULT: Duration = Duration::from_millis(500);

type Transacting<'a> =
    Pin<Box<dyn Future<Output = Result<Vec<Outcome>, TransactError>> + Send + 'a>>;

/// Keeps one bridge as its [`Programmer`] desires.
#[derive(Debug)]
#[must_use = "nothing reaches the switch unless the driver runs"]
pub struct Driver {
    reconciler: Reconciler,
    mailbox: Mailbox,
    log: Log,
    store: Option<Store>,
    switch: Remote,
    database: Option<Remote>,
    shared: Shared,
    database_required: bool,
    give_up_after: Option<Duration>,
}

/// Why the OpenFlow connection ended, or never began.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Switch(#[from] Fault),
}

impl Driver {
    /// Connects, syncs, repairs and reconnects until the future is dropped, which leaves the switch
    /// as it is.
    ///
    /// # Errors
    ///
    /// Only with [`Builder::give_up_after`]: [`Error::Unavailable`] or [`Error::OutcomeUnknown`].
    pub async fn run(mut self) -> Result<Infallible, Error> {
        let database = self.shared.join(self.database.clone());
        tokio::select! {
            () = database.run() => Err(Error::Stopped),
            result = self.serve(&database.vswitch) => result,
        }
    }

    async fn serve(&mut self, vswitch: &Vswitch) -> Result<Infallible, Error> {
        let give_up_at = self
            .give_up_after
            .and_then(|timeout| Instant::now().checked_add(timeout));
        let mut database = vswitch.watch();
        let mut backoff = Backoff::new(&self.switch);
        let mut socket = Socket::connect(self.switch.clone(), Duration::ZERO);
        let mut transacting: Transacting<'_> = Box::pin(pending());
        let mut progress: io::Result<Progress> = Ok(Progress::Moved);
        loop {
            // One time serves the whole turn, so that no deadline falls between two readings.
            let now = Instant::now();
            let next_socket = self
                .turn(&mut socket, progress, now)
                .err()
                .map(|failure| self.reconnect(&failure, &socket, &mut backoff));
            let store = self.store.as_ref();
            if let Some(transaction) =
                self.mailbox
                    .deliver(&mut self.reconciler, &mut self.log, store)
            {
                transacting = Box::pin(vswitch.transact(transaction));
            }
            self.remember(false);
            if let Some(next_socket) = next_socket {
                socket = next_socket?;
            }
            progress = Ok(Progress::Moved);
            tokio::select! {
                moved = socket.progress(now) => progress = moved,
                mail = self.mailbox.receive(&self.reconciler) => self.mailbox.open(mail, &mut self.reconciler),
                Ok(()) = database.changed() => {
                    let state = database.borrow_and_update().clone();
                    self.follow_database(state)?;
                }
                result = &mut transacting => {
                    transacting = Box::pin(pending());
                    let state = database.borrow_and_update().clone();
                    self.follow_database(state)?;
                    let result = result.map(drop).map_err(|error| error.to_string());
                    self.reconciler.handle_transacted(result, Instant::now());
                }
                () = sleep_until(self.reconciler.poll_deadline(now)) => {}
                () = sleep_until(give_up_at) => return Err(self.give_up(&self.switch.explain_timeout())),
            }
        }
    }

    /// Gives the reconciler what has arrived, and takes what it has to send.
    fn turn(
        &mut self,
        socket: &mut Socket,
        progress: io::Result<Progress>,
        now: Instant,
    ) -> Result<(), Failure> {
        if let Progress::Connected = progress? {
            self.reconciler.handle_connected(now)?;
        }
        let Socket::Open(open) = socket else {
            return Ok(self.reconciler.advance(now)?);
        };
        if !open.spool.is_empty() {
            // The transactions go in first, so that the dump finds its flows.
            self.reconciler.advance(now)?;
            while let Some(frame) = open.spool.release(self.reconciler.wants_input()) {
                self.reconciler.handle_frame(&frame, now)?;
            }
        }
        while let Some(frame) = open.next_frame()? {
            let frame = match self.reconciler.wants_input() {
                true => Some(frame),
                false => open.spool.hold(frame, now),
            };
            if let Some(frame) = frame {
                self.reconciler.handle_frame(&frame, now)?;
            }
        }
        self.reconciler.advance(now)?;
        if open.outgoing.is_empty() {
            open.outgoing = self.reconciler.poll_transmit(Instant::now())?;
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
            (Failure::Socket(error), Socket::Connecting(_)) if socket::finds_nobody(error) => {
                format!(
                    "cannot connect: {error}; is Open vSwitch running, and does the bridge exist?"
                )
            }
            _ => failure.to_string(),
        };
        if self.give_up_after.is_some() {
            return Err(self.give_up(&reason));
        }
        if self.reconciler.handle_disconnected(&reason, Instant::now()) {
            backoff.reset();
        } else {
            self.log.waiting(format!("{}: {reason}", self.switch));
        }
        let delay = match failure {
            Failure::Socket(error) if error.kind() == io::ErrorKind::InvalidData => {
                DELAY_AFTER_FAULT
            }
            Failure::Socket(_) | Failure::Switch(Fault::Silent(_)) => backoff.next_delay(),
            Failure::Switch(_) => DELAY_AFTER_FAULT,
        };
        Ok(Socket::connect(self.switch.clone(), delay))
    }

    fn remember(&mut self, at_once: bool) {
        if let Some(store) = &self.store
            && let Some(memo) = self.reconciler.poll_memo(at_once, Instant::now())
        {
            store.keep(memo);
        }
    }

    fn give_up(&self, reason: &str) -> Error {
        let reason = format!("{}: {reason}", self.switch);
        match self.reconciler.is_in_doubt() {
            true => Error::OutcomeUnknown(reason),
            false => Error::Unavailable(reason),
        }
    }

    fn follow_database(&mut self, state: VswitchState) -> Result<(), Error> {
        if let (Some(error), None) = (&state.error, &state.inventory)
            && self.database_required
            && self.give_up_after.is_some()
        {
            return Err(Error::Unavailable(error.clone()));
        }
        let needed = self.database_required || state.inventory.is_some();
        self.log.database(state.error, needed);
        match state.inventory {
            Some(inventory) => self.reconciler.handle_inventory(inventory),
            // An inventory without the bridge makes the reconciler ask the switch for its ports.
            None if !self.database_required => self.reconciler.handle_inventory(Arc::default()),
            None => {}
        }
        Ok(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if self.store.is_some() {
            self.reconciler
                .handle_disconnected("stopping", Instant::now());
            self.remember(true);
        }
        if self.reconciler.desired_flows() > FREED_IN_BACKGROUND {
            let reconciler = std::mem::take(&mut self.reconciler);
            // If there is no thread to be had, it is freed here.
            let _ = std::thread::Builder::new().spawn(move || drop(reconciler));
        }
    }
}
