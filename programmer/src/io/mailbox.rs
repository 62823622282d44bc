//! The driver's end of the channels to its handles.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use ofproto::Flow;
use ovsdb_proto::Transaction;
use tokio::sync::{OwnedSemaphorePermit, broadcast, mpsc, oneshot, watch};

use super::log::Log;
use super::subscribers::{SubscriberChange, Subscribers};
use crate::bridge::{Batch, Bridge, Inspection, Output, RevisionId};
use crate::model::{
    Answer, Cause, Contents, Error, Event, Forget, Progress, Report, Request, RequestId, State,
    Status, whole_of,
};
use crate::store::AnyStore;
use crate::store::history::{Mark, Note};

/// How many transactions may wait for the driver.
const QUEUE_DEPTH: usize = 1 << 17;
const EVENT_BACKLOG: usize = 256;

type Reply = oneshot::Sender<Result<Arc<Report>, Error>>;
type AwaitedScopes = (Vec<Arc<str>>, oneshot::Sender<Arc<Report>>);
/// The permit limits how many requests await the switch. It is kept until the answer comes, even
/// if the caller has given up.
type Asker = (oneshot::Sender<Answer>, OwnedSemaphorePermit);

#[derive(Debug)]
pub(crate) enum Command {
    Submit(Batch, Reply),
    /// Answers once nothing of these scopes is held.
    AwaitScopes(Vec<Arc<str>>, oneshot::Sender<Arc<Report>>),
    SendAhead(Vec<Flow>),
    Dump(oneshot::Sender<String>),
    Status(oneshot::Sender<Status>),
    Pause(oneshot::Sender<()>),
    Resume(oneshot::Sender<()>),
    Forget(Forget, oneshot::Sender<Result<usize, Error>>),
    Request(Box<Request>, Asker),
    /// Answers once the store has been told.
    Mark(Mark, oneshot::Sender<()>),
    Inspect(oneshot::Sender<Inspection>),
    /// What the switch has of these is ours to delete or replace.
    TakeOver(Contents, oneshot::Sender<()>),
}

#[derive(Debug)]
pub(super) enum Mail {
    Command(Command),
    Start,
    Subscription(SubscriberChange),
}

/// The handles' end of the channels.
#[derive(Clone, Debug)]
pub(crate) struct Channels {
    pub(crate) commands: mpsc::Sender<Command>,
    pub(crate) subscriptions: mpsc::UnboundedSender<SubscriberChange>,
    pub(crate) started: watch::Sender<bool>,
    pub(crate) progress: watch::Receiver<Option<Progress>>,
    pub(crate) events: broadcast::WeakSender<Event>,
}

#[derive(Debug)]
pub(crate) struct Mailbox {
    commands: mpsc::Receiver<Command>,
    start_signal: watch::Receiver<bool>,
    started: bool,
    events: broadcast::Sender<Event>,
    revisions: HashMap<RevisionId, Reply>,
    awaited_scopes: Vec<AwaitedScopes>,
    dumps: Vec<oneshot::Sender<String>>,
    statuses: Vec<oneshot::Sender<Status>>,
    pauses: Vec<oneshot::Sender<()>>,
    forgets: VecDeque<oneshot::Sender<Result<usize, Error>>>,
    marks: Vec<(Mark, oneshot::Sender<()>)>,
    progress: watch::Sender<Option<Progress>>,
    subscriptions: mpsc::UnboundedReceiver<SubscriberChange>,
    subscribers: Subscribers,
    askers: HashMap<RequestId, Asker>,
    last_request: RequestId,
}

impl Mailbox {
    pub(crate) fn new() -> (Self, Channels) {
        let (command_sender, commands) = mpsc::channel(QUEUE_DEPTH);
        let (subscription_sender, subscriptions) = mpsc::unbounded_channel();
        let events = broadcast::Sender::new(EVENT_BACKLOG);
        let (started, start_signal) = watch::channel(false);
        let progress = watch::Sender::new(None);
        let channels = Channels {
            commands: command_sender,
            subscriptions: subscription_sender,
            started,
            progress: progress.subscribe(),
            events: events.downgrade(),
        };
        let mailbox = Self {
            commands,
            start_signal,
            started: false,
            events,
            revisions: HashMap::new(),
            awaited_scopes: Vec::new(),
            dumps: Vec::new(),
            statuses: Vec::new(),
            pauses: Vec::new(),
            forgets: VecDeque::new(),
            marks: Vec::new(),
            progress,
            subscriptions,
            subscribers: Subscribers::default(),
            askers: HashMap::new(),
            last_request: 0,
        };
        (mailbox, channels)
    }

    /// Never returns once the handles are gone: the last desired state stays in force.
    pub(super) async fn receive(&mut self, bridge: &Bridge) -> Mail {
        let start = async { self.start_signal.wait_for(|&started| started).await.is_ok() };
        tokio::select! {
            Some(command) = self.commands.recv(), if bridge.queued() < QUEUE_DEPTH => Mail::Command(command),
            true = start, if !self.started => Mail::Start,
            Some(change) = self.subscriptions.recv() => Mail::Subscription(change),
            else => pending().await,
        }
    }

    /// Also takes every command that is waiting, so that they share a bundle, and so that a start
    /// never overtakes the transactions that were submitted before it.
    pub(super) fn open(&mut self, mail: Mail, bridge: &mut Bridge) {
        match mail {
            Mail::Command(command) => self.obey(command, bridge),
            Mail::Start => {
                self.started = true;
                bridge.start();
                self.follow_subscriptions(bridge);
            }
            Mail::Subscription(change) => bridge.set_interest(self.subscribers.apply(change)),
        }
        self.obey_waiting(bridge);
    }

    pub(super) fn obey_waiting(&mut self, bridge: &mut Bridge) {
        for _ in 0..self.commands.len() {
            if let Ok(command) = self.commands.try_recv() {
                self.obey(command, bridge);
            }
        }
    }

    /// As [`Self::obey_waiting`], unless the bridge has enough to do already.
    pub(super) fn obey_if_room(&mut self, bridge: &mut Bridge) {
        if bridge.queued() < QUEUE_DEPTH {
            self.obey_waiting(bridge);
        }
    }

    /// A subscription takes effect before whatever its maker did next.
    fn follow_subscriptions(&mut self, bridge: &mut Bridge) {
        while let Ok(change) = self.subscriptions.try_recv() {
            bridge.set_interest(self.subscribers.apply(change));
        }
    }

    fn obey(&mut self, command: Command, bridge: &mut Bridge) {
        self.follow_subscriptions(bridge);
        match command {
            Command::Request(request, asker) => {
                self.last_request += 1;
                self.askers.insert(self.last_request, asker);
                bridge.request(self.last_request, *request, Instant::now());
            }
            Command::Submit(batch, reply) => {
                drop(self.revisions.insert(bridge.submit(batch), reply))
            }
            Command::AwaitScopes(scopes, reply) => {
                self.awaited_scopes.push((scopes, reply));
                bridge.request_sync(Instant::now());
            }
            Command::SendAhead(flows) => bridge.send_ahead(flows),
            Command::Dump(reply) => {
                self.dumps.push(reply);
                bridge.request_dump();
            }
            Command::Status(reply) => {
                self.statuses.push(reply);
                bridge.request_status(Instant::now());
            }
            Command::Pause(reply) => {
                self.pauses.push(reply);
                bridge.set_paused(true, Instant::now());
            }
            Command::Forget(what, reply) => {
                self.forgets.push_back(reply);
                bridge.request_forget(what);
            }
            Command::Mark(mark, reply) => self.marks.push((mark, reply)),
            Command::Inspect(reply) => drop(reply.send(bridge.inspect())),
            Command::TakeOver(contents, reply) => {
                bridge.inherit(contents.into());
                let _ = reply.send(());
            }
            Command::Resume(reply) => {
                bridge.set_paused(false, Instant::now());
                let _ = reply.send(());
            }
        }
    }

    pub(super) fn take_marks(&mut self) -> Vec<(Mark, oneshot::Sender<()>)> {
        std::mem::take(&mut self.marks)
    }

    /// Passes on the bridge's outputs, and returns the one that is for the database. An output
    /// that nobody waits for any more is dropped.
    pub(super) fn deliver(
        &mut self,
        bridge: &mut Bridge,
        log: &mut Log,
        store: &AnyStore,
    ) -> Option<Transaction> {
        let mut for_database = None;
        while let Some(output) = bridge.poll_output() {
            match output {
                Output::Transact(transaction) => for_database = Some(transaction),
                Output::Event(event) => {
                    log.event(&event);
                    if let Event::Synced(report) = &event
                        && let Some(note) = note_of(report).filter(|_| !bridge.observes())
                    {
                        store.note(note);
                    }
                    let _ = self.events.send(event);
                }
                Output::Settled(id, result) => {
                    drop(self.revisions.remove(&id).map(|reply| reply.send(result)))
                }
                Output::InForce(report, held) => self.release_awaited(&report, &held),
                Output::Notice(notice) => self.subscribers.publish(&notice),
                Output::Answer(id, answer) => {
                    drop(self.askers.remove(&id).map(|(reply, _)| reply.send(answer)))
                }
                Output::Forgot(result) => drop(self.forgets.pop_front().map(|it| it.send(result))),
                Output::Installation(it) => {
                    if let AnyStore::Installed(store) = store {
                        store.keep(*it);
                    }
                }
                Output::Dump(text) => answer_all(&mut self.dumps, &text),
                Output::Status(mut status) => {
                    (status.switch, status.database) = log.links();
                    // The ports may have changed in ways that we could not take in.
                    if log.is_database_refused() && status.state == State::InSync {
                        status.state = State::Incomplete;
                    }
                    if let Some(disk) = store.health() {
                        disk.amend_status(&mut status);
                    }
                    answer_all(&mut self.statuses, &status);
                }
            }
        }
        if !bridge.is_writing() {
            answer_all(&mut self.pauses, &());
        }
        self.progress.send_replace(bridge.progress());
        for_database
    }

    fn release_awaited(&mut self, report: &Arc<Report>, held: &HashSet<Arc<str>>) {
        if self.awaited_scopes.is_empty() {
            return;
        }
        let held: HashSet<&str> = held.iter().map(|it| whole_of(it)).collect();
        let is_held = |scope: &Arc<str>| held.contains(whole_of(scope));
        let done = (self.awaited_scopes).extract_if(.., |(scopes, reply)| {
            reply.is_closed() || !scopes.iter().any(is_held)
        });
        done.for_each(|(_, reply)| _ = reply.send(report.clone()));
    }
}

/// What the history has to know of a sync that may have been a restore.
fn note_of(report: &Report) -> Option<Note> {
    let (cause, written) = (report.cause(), report.added() + report.modified());
    match cause {
        Cause::Revision | Cause::PortChange => None,
        _ => (written > 0 || report.deleted() > 0).then_some(Note::Synced { cause, written }),
    }
}

fn answer_all<T: Clone>(askers: &mut Vec<oneshot::Sender<T>>, answer: &T) {
    for reply in askers.drain(..) {
        let _ = reply.send(answer.clone());
    }
}
