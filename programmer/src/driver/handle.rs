//! What an agent holds: the handle on a bridge, its transactions and their results.

use std::sync::Arc;

use ofproto::Cookie;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, broadcast, mpsc, oneshot, watch};

use super::mailbox::{Command, Mailbox, QUEUE_DEPTH};
use super::subscription::Change;
use crate::desired::{Batch, Contents};
use crate::error::Error;
use crate::event::Event;
use crate::ownership::{CookieRange, Ownership};
use crate::report::Report;
use crate::status::Progress;

const EVENT_BACKLOG: usize = 256;
/// How many bytes of requests may await the switch. It is less than the chunk in which a bundle is
/// encoded, so every write has room for some of the bundle.
pub(super) const REQUEST_WINDOW: usize = 96 << 10;

/// A handle on one bridge. Its clones share one desired state.
#[derive(Clone, Debug)]
pub struct Programmer {
    pub(super) commands: mpsc::Sender<Command>,
    pub(super) subscriptions: mpsc::UnboundedSender<Change>,
    pub(super) window: Arc<Semaphore>,
    pub(super) progress: watch::Receiver<Option<Progress>>,
    started: watch::Sender<bool>,
    events: broadcast::WeakSender<Event>,
    ownership: Ownership,
}

impl Programmer {
    pub(super) fn new(ownership: Ownership) -> (Self, Mailbox) {
        let (commands, inbox) = mpsc::channel(QUEUE_DEPTH);
        let (started, start_signal) = watch::channel(false);
        let events = broadcast::Sender::new(EVENT_BACKLOG);
        let (subscriptions, changes) = mpsc::unbounded_channel();
        let (publisher, progress) = watch::channel(None);
        let programmer = Self {
            progress,
            commands,
            subscriptions,
            window: Arc::new(Semaphore::new(REQUEST_WINDOW)),
            started,
            events: events.downgrade(),
            ownership,
        };
        (
            programmer,
            Mailbox::new(inbox, changes, start_signal, events, publisher),
        )
    }

    /// The cookie that flows without one are given.
    pub(crate) fn cookie(&self) -> Option<Cookie> {
        self.ownership.range.map(CookieRange::value)
    }

    /// Begins a change to the desired state.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction {
            programmer: self,
            batch: Batch::default(),
        }
    }

    /// Says that the desired state is complete. Until then nothing is written to the switch, so
    /// an agent that is still loading its state deletes nothing.
    pub fn start(&self) {
        self.started.send_replace(true);
    }

    /// Subscribes to what happens from now on.
    pub fn events(&self) -> Events {
        Events(self.events.upgrade().map(|events| events.subscribe()))
    }
}

/// Changes to named scopes, which reach the switch together in one bundle.
#[derive(Debug)]
#[must_use = "a transaction does nothing until it is submitted"]
pub struct Transaction<'a> {
    programmer: &'a Programmer,
    batch: Batch,
}

impl Transaction<'_> {
    /// Makes `contents` all that the scope holds.
    ///
    /// Scopes may hold equal flows, which stay until the last of them lets go. Conjunctions on
    /// one match merge. Any other two flows with one table, priority and match are an
    /// [`Error::Collision`], except within one parsed text, where the later line wins.
    pub fn replace(&mut self, scope: impl AsRef<str>, contents: impl Into<Contents>) -> &mut Self {
        self.batch
            .scopes
            .insert(scope.as_ref().into(), contents.into());
        self
    }

    /// Empties the scope.
    pub fn remove(&mut self, scope: impl AsRef<str>) -> &mut Self {
        self.replace(scope, Contents::default())
    }

    /// If the switch refuses one scope's change, takes back the whole transaction. By default only
    /// that scope keeps what it had, and the others go on.
    pub fn all_or_nothing(&mut self) -> &mut Self {
        self.batch.all_or_nothing = true;
        self
    }

    /// Keeps the changes whatever happens. Flows that collide or that the switch refuses are held
    /// and tried again, and deletions over a limit are spared.
    pub fn hold_refused(&mut self) -> &mut Self {
        self.batch.hold_refused = true;
        self
    }

    /// Says that these scopes hold only part of what they will. Until each is replaced again, no
    /// flow or port is deleted merely for being owned and not desired.
    pub fn incomplete(&mut self) -> &mut Self {
        self.batch.incomplete = true;
        self
    }

    /// Hands the changes to the driver, whether or not the switch is there.
    ///
    /// # Errors
    ///
    /// [`Error::ForeignCookie`], [`Error::Guarding`], [`Error::QueueFull`] or [`Error::Stopped`].
    /// Nothing has changed.
    pub fn submit(mut self) -> Result<Revision, Error> {
        if self.programmer.ownership.guarding {
            return Err(Error::Guarding);
        }
        self.batch.stamp(self.programmer.ownership)?;
        let (reply, result) = oneshot::channel();
        match self
            .programmer
            .commands
            .try_send(Command::Submit(self.batch, reply))
        {
            Ok(()) => Ok(Revision(result)),
            Err(TrySendError::Full(_)) => Err(Error::QueueFull),
            Err(TrySendError::Closed(_)) => Err(Error::Stopped),
        }
    }
}

/// A submitted transaction. Dropping this does not cancel it.
#[derive(Debug)]
pub struct Revision(oneshot::Receiver<Result<Arc<Report>, Error>>);

impl Revision {
    /// Waits until the transaction is on the switch, apart from what the report lists as held.
    ///
    /// # Errors
    ///
    /// Why it was rejected, or [`Error::Stopped`].
    pub async fn settled(self) -> Result<Arc<Report>, Error> {
        self.0.await.unwrap_or(Err(Error::Stopped))
    }
}

/// A subscription to a bridge's events. A reader that falls 256 behind misses the oldest.
#[derive(Debug)]
pub struct Events(Option<broadcast::Receiver<Event>>);

impl Events {
    /// The next event, or `None` once the driver has stopped.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            match self.0.as_mut()?.recv().await {
                Ok(event) => return Some(event),
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                Err(broadcast::error::RecvError::Closed) => return None,
            }
        }
    }
}
