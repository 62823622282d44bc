//! The driver's end of the channels to its handles.

use std::future::pending;
use std::sync::Arc;

use hashbrown::HashMap;
use ovsdb_proto::Transaction;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::log::Log;
use crate::desired::Batch;
use crate::error::Error;
use crate::event::Event;
use crate::reconciler::{Output, Reconciler, RevisionId};
use crate::report::Report;

/// How many transactions may wait for the driver.
pub(super) const QUEUE_DEPTH: usize = 1 << 17;

type Reply = oneshot::Sender<Result<Arc<Report>, Error>>;

#[derive(Debug)]
pub(super) enum Command {
    Submit(Batch, Reply),
    Dump(oneshot::Sender<String>),
}

#[derive(Debug)]
pub(super) enum Mail {
    Command(Command),
    Start,
}

#[derive(Debug)]
pub(super) struct Mailbox {
    commands: mpsc::Receiver<Command>,
    start_signal: watch::Receiver<bool>,
    started: bool,
    events: broadcast::Sender<Event>,
    revisions: HashMap<RevisionId, Reply>,
    dumps: Vec<oneshot::Sender<String>>,
}

impl Mailbox {
    pub(super) fn new(
        commands: mpsc::Receiver<Command>,
        start_signal: watch::Receiver<bool>,
        events: broadcast::Sender<Event>,
    ) -> Self {
        Self {
            commands,
            start_signal,
            started: false,
            events,
            revisions: HashMap::new(),
            dumps: Vec::new(),
        }
    }

    /// Never returns once the handles are gone: the last desired state stays in force.
    pub(super) async fn receive(&mut self, reconciler: &Reconciler) -> Mail {
        let start = async { self.start_signal.wait_for(|&started| started).await.is_ok() };
        tokio::select! {
            Some(command) = self.commands.recv(), if reconciler.queued() < QUEUE_DEPTH => Mail::Command(command),
            true = start, if !self.started => Mail::Start,
            else => pending().await,
        }
    }

    /// Also takes all that is waiting, so that it shares a bundle and comes before any start.
    pub(super) fn open(&mut self, mail: Mail, reconciler: &mut Reconciler) {
        match mail {
            Mail::Command(command) => self.obey(command, reconciler),
            Mail::Start => {
                self.started = true;
                reconciler.start();
            }
        }
        for _ in 0..self.commands.len() {
            if let Ok(command) = self.commands.try_recv() {
                self.obey(command, reconciler);
            }
        }
    }

    fn obey(&mut self, command: Command, reconciler: &mut Reconciler) {
        match command {
            Command::Submit(batch, reply) => {
                drop(self.revisions.insert(reconciler.submit(batch), reply))
            }
            Command::Dump(reply) => {
                self.dumps.push(reply);
                reconciler.request_dump();
            }
        }
    }

    /// Passes on the reconciler's outputs, and returns the one that is for the database. That nobody
    /// is listening is no error.
    pub(super) fn deliver(
        &mut self,
        reconciler: &mut Reconciler,
        log: &mut Log,
    ) -> Option<Transaction> {
        let mut for_database = None;
        while let Some(output) = reconciler.poll_output() {
            match output {
                Output::Transact(transaction) => for_database = Some(transaction),
                Output::Event(event) => {
                    log.event(&event);
                    let _ = self.events.send(event);
                }
                Output::Settled(id, result) => {
                    drop(self.revisions.remove(&id).map(|reply| reply.send(result)))
                }
                Output::Dump(text) => self
                    .dumps
                    .drain(..)
                    .for_each(|reply| drop(reply.send(text.clone()))),
            }
        }
        for_database
    }
}
