//! The driver's end of the channels to its handles.

use std::future::pending;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use ovsdb_proto::Transaction;
use tokio::sync::{OwnedSemaphorePermit, broadcast, mpsc, oneshot, watch};

use super::log::Log;
use super::subscription::{Change, Subscribers};
use crate::desired::Batch;
use crate::error::Error;
use crate::event::Event;
use crate::guard::Store;
use crate::reconciler::{Answer, Output, Reconciler, Request, RequestId, RevisionId};
use crate::report::Report;
use crate::status::{Progress, Status};

/// How many transactions may wait for the driver.
pub(super) const QUEUE_DEPTH: usize = 1 << 17;

type Reply = oneshot::Sender<Result<Arc<Report>, Error>>;
/// The permit is the request's share of the window, even if its caller has given up.
type Asker = (oneshot::Sender<Answer>, OwnedSemaphorePermit);

#[derive(Debug)]
pub(super) enum Command {
    Submit(Batch, Reply),
    Dump(oneshot::Sender<String>),
    Status(oneshot::Sender<Status>),
    Pause(oneshot::Sender<()>),
    Resume(oneshot::Sender<()>),
    Request(Box<Request>, Asker),
}

#[derive(Debug)]
pub(super) enum Mail {
    Command(Command),
    Start,
    Subscription(Change),
}

#[derive(Debug)]
pub(super) struct Mailbox {
    commands: mpsc::Receiver<Command>,
    start_signal: watch::Receiver<bool>,
    started: bool,
    events: broadcast::Sender<Event>,
    revisions: HashMap<RevisionId, Reply>,
    dumps: Vec<oneshot::Sender<String>>,
    statuses: Vec<oneshot::Sender<Status>>,
    pauses: Vec<oneshot::Sender<()>>,
    progress: watch::Sender<Option<Progress>>,
    subscriptions: mpsc::UnboundedReceiver<Change>,
    subscribers: Subscribers,
    askers: HashMap<RequestId, Asker>,
    last_request: RequestId,
}

impl Mailbox {
    pub(super) fn new(
        commands: mpsc::Receiver<Command>,
        subscriptions: mpsc::UnboundedReceiver<Change>,
        start_signal: watch::Receiver<bool>,
        events: broadcast::Sender<Event>,
        progress: watch::Sender<Option<Progress>>,
    ) -> Self {
        Self {
            commands,
            start_signal,
            started: false,
            events,
            revisions: HashMap::new(),
            dumps: Vec::new(),
            statuses: Vec::new(),
            pauses: Vec::new(),
            progress,
            subscriptions,
            subscribers: Subscribers::default(),
            askers: HashMap::new(),
            last_request: 0,
        }
    }

    /// Never returns once the handles are gone: the last desired state stays in force.
    pub(super) async fn receive(&mut self, reconciler: &Reconciler) -> Mail {
        let start = async { self.start_signal.wait_for(|&started| started).await.is_ok() };
        tokio::select! {
            Some(command) = self.commands.recv(), if reconciler.queued() < QUEUE_DEPTH => Mail::Command(command),
            true = start, if !self.started => Mail::Start,
            Some(change) = self.subscriptions.recv() => Mail::Subscription(change),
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
                self.follow_subscriptions(reconciler);
            }
            Mail::Subscription(change) => reconciler.set_interest(self.subscribers.apply(change)),
        }
        for _ in 0..self.commands.len() {
            if let Ok(command) = self.commands.try_recv() {
                self.obey(command, reconciler);
            }
        }
    }

    /// A subscription takes effect before whatever its maker did next.
    fn follow_subscriptions(&mut self, reconciler: &mut Reconciler) {
        while let Ok(change) = self.subscriptions.try_recv() {
            reconciler.set_interest(self.subscribers.apply(change));
        }
    }

    fn obey(&mut self, command: Command, reconciler: &mut Reconciler) {
        self.follow_subscriptions(reconciler);
        match command {
            Command::Request(request, asker) => {
                self.last_request += 1;
                self.askers.insert(self.last_request, asker);
                reconciler.request(self.last_request, *request);
            }
            Command::Submit(batch, reply) => {
                drop(self.revisions.insert(reconciler.submit(batch), reply))
            }
            Command::Dump(reply) => {
                self.dumps.push(reply);
                reconciler.request_dump();
            }
            Command::Status(reply) => {
                self.statuses.push(reply);
                reconciler.request_status(Instant::now());
            }
            Command::Pause(reply) => {
                self.pauses.push(reply);
                reconciler.set_paused(true, Instant::now());
            }
            Command::Resume(reply) => {
                reconciler.set_paused(false, Instant::now());
                let _ = reply.send(());
            }
        }
    }

    /// Passes on the reconciler's outputs, and returns the one that is for the database. That nobody
    /// is listening is no error.
    pub(super) fn deliver(
        &mut self,
        reconciler: &mut Reconciler,
        log: &mut Log,
        store: Option<&Store>,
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
                Output::Notice(notice) => self.subscribers.publish(&notice),
                Output::Answer(id, answer) => {
                    drop(self.askers.remove(&id).map(|(reply, _)| reply.send(answer)))
                }
                Output::Dump(text) => answer_all(&mut self.dumps, &text),
                Output::Status(mut status) => {
                    (status.switch, status.database) = log.links();
                    status.snapshot_age = store.and_then(Store::age);
                    answer_all(&mut self.statuses, &status);
                }
            }
        }
        if !reconciler.is_writing() {
            answer_all(&mut self.pauses, &());
        }
        self.progress.send_replace(reconciler.progress());
        for_database
    }
}

fn answer_all<T: Clone>(askers: &mut Vec<oneshot::Sender<T>>, answer: &T) {
    for reply in askers.drain(..) {
        let _ = reply.send(answer.clone());
    }
}
