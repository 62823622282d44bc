//! The product: a bridge and an OVSDB session, joined as the driver joins them.
//!
//! This is the only file of the simulation that uses the product's private interface.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use ofproto::message::{BundleAdd, FlowCommand, Frame, Message};
use ovsdb_proto::Session;
use ovsdb_proto::frame::Framer;

use super::rules::{BRIDGE, HOLDING_SCOPE, OURS, SMALL_TABLE, Scope};
use super::script::{Link, Mode, Monitor, Owner, Request, Setup};
use super::wire::{encode, frame};
use crate::bridge::{self, Batch, Bridge, Config, Policy};
use crate::guard::{Guard, Snapshot, Tracker};
use crate::model::Ownership;
use crate::openflow::Fault;
use crate::store::{Checkpoint, SaveRequest, Stored};
use crate::vswitch::{Inventory, InventoryReader, monitor};
use crate::{Error, Event, Report, Status};

const NEVER: Duration = Duration::from_secs(1 << 30);

pub(super) type TransactionId = u64;

/// What the product tells its caller, in public types.
pub(super) enum Output {
    Event(Event),
    Settled(TransactionId, Result<Arc<Report>, Error>),
    Status(Box<Status>),
    Dump(String),
    /// A guard has stored this snapshot.
    Saved(Box<Snapshot>),
}

/// Why the product gives up its connection to the switch.
pub(super) enum Hangup {
    Silence,
    Fault(String),
}

pub(super) struct Agent {
    setup: Setup,
    bridge: Bridge,
    session: Session,
    reader: InventoryReader,
    inventory: Option<Arc<Inventory>>,
    incoming: BytesMut,
    /// Whether a transaction has gone to the session since [`Self::take_more_to_do`].
    more_to_do: bool,
    /// The guard's last snapshot, which outlasts the process.
    disk: Option<Snapshot>,
    /// For each bundle member that was moved, the xid that it had before.
    original_xids: BTreeMap<u32, u32>,
}

impl Agent {
    pub(super) fn new(setup: Setup) -> Self {
        Self::with_disk(setup, None)
    }

    fn with_disk(setup: Setup, disk: Option<Snapshot>) -> Self {
        let config = Config {
            bridge_name: Some(BRIDGE.to_owned()),
            policy: Policy::Own(ownership(setup)),
            allow_empty: setup.mode != Mode::NeverEmpty,
            max_deletes: setup.max_deletes(),
            observe: setup.mode == Mode::Observe,
            monitor: setup.monitor != Monitor::TurnedOff,
            audit_interval: match (setup.monitor, setup.audits) {
                (Monitor::On, true) => Some(Duration::from_secs(3)),
                (Monitor::On, false) => Some(NEVER),
                _ => None,
            },
            report_limit: if setup.full_reports { 100 } else { 1 },
            ..Config::default()
        };
        let mut bridge = if setup.is_guard() {
            // The folder only turns snapshots on. Nothing is written to it.
            let mut guard = Guard::new().state_dir("unused");
            if setup.mode == Mode::Forgetful {
                guard = guard
                    .max_age(Duration::from_secs(10))
                    .expire_unconfirmed(Duration::from_secs(3))
                    .skip_table(SMALL_TABLE);
            }
            let stored = disk.clone().map(|it| Stored::Snapshot(Box::new(it)));
            Tracker::guard(guard, stored.unwrap_or_default(), config)
        } else {
            Bridge::new(config, None)
        };
        if !setup.database {
            bridge.handle_inventory(Arc::default());
        }
        Self {
            setup,
            bridge,
            session: Session::new(monitor()),
            reader: InventoryReader::default(),
            inventory: None,
            incoming: BytesMut::new(),
            more_to_do: false,
            disk,
            original_xids: BTreeMap::new(),
        }
    }

    /// Replaces the process with a new one, which has only what is on the disk.
    pub(super) fn crash(&mut self) {
        *self = Self::with_disk(self.setup, self.disk.take());
    }

    /// Does what the driver does when it is dropped.
    pub(super) fn shut_down(&mut self, now: Instant) -> Option<Output> {
        self.bridge.handle_disconnected("stopping", now);
        self.save(true, now)
    }

    pub(super) fn start(&mut self) {
        self.bridge.start();
    }

    pub(super) fn submit(&mut self, scopes: &[Scope]) -> TransactionId {
        let entry = |scope: &Scope| (scope.0.to_string().into(), scope.contents());
        let mut batch = Batch {
            scopes: scopes.iter().map(entry).collect(),
            all_or_nothing: true,
            hold_refused: scopes.iter().any(|scope| scope.0 == HOLDING_SCOPE),
            within_limits: false,
            incomplete: false,
            removed_prefixes: Vec::new(),
        };
        batch.stamp(ownership(self.setup)).expect("our own cookie");
        self.bridge.submit(batch)
    }

    pub(super) fn request(&mut self, request: Request, now: Instant) {
        match request {
            Request::Status => self.bridge.request_status(now),
            Request::Dump => self.bridge.request_dump(),
            Request::Pause => self.bridge.set_paused(true, now),
            Request::Resume => self.bridge.set_paused(false, now),
        }
    }

    pub(super) fn connect(&mut self, link: Link, now: Instant) {
        match link {
            Link::Switch => self.bridge.handle_connected(None, now).expect("a hello"),
            Link::Database => self.session.handle_connect(now).expect("a request"),
        }
    }

    pub(super) fn disconnect(&mut self, link: Link, now: Instant) {
        match link {
            Link::Switch => {
                self.incoming.clear();
                self.original_xids.clear();
                self.bridge.handle_disconnected("cut", now);
            }
            Link::Database => {
                self.session.handle_disconnect();
                self.follow_database(now);
            }
        }
    }

    /// An error ends the connection.
    pub(super) fn read(&mut self, link: Link, bytes: &[u8], now: Instant) -> Result<(), String> {
        if link == Link::Database {
            let result = self.session.handle_input(now, bytes);
            self.follow_database(now);
            return result.map_err(|error| error.to_string());
        }
        self.incoming.extend_from_slice(bytes);
        while let Some(mut next) = Frame::split(&mut self.incoming).map_err(|e| e.to_string())? {
            if let Some(&xid) = self.original_xids.get(&next.xid())
                && let Ok(error @ Message::Error(_)) = next.message()
            {
                next = frame(&encode(xid, &error));
            }
            (self.bridge.handle_frame(&next, now)).map_err(|fault| fault.to_string())?;
        }
        Ok(())
    }

    pub(super) fn has_read_database(&self) -> bool {
        self.session.is_synced()
    }

    /// Runs the database session's timers. Returns whether it gives up its connection.
    pub(super) fn database_timed_out(&mut self, now: Instant) -> bool {
        self.session.handle_timeout(now).is_err()
    }

    /// Lets the product act on what it has read, and on the time.
    pub(super) fn advance(&mut self, now: Instant) -> Result<(), Hangup> {
        self.bridge.advance(now).map_err(|fault| match fault {
            Fault::Silent(_) => Hangup::Silence,
            other => Hangup::Fault(other.to_string()),
        })
    }

    /// Whether taking the outputs has made another [`Self::advance`] necessary.
    pub(super) fn take_more_to_do(&mut self) -> bool {
        std::mem::take(&mut self.more_to_do)
    }

    pub(super) fn poll_output(&mut self, now: Instant) -> Option<Output> {
        use bridge::Output as Private;
        loop {
            match self.bridge.poll_output()? {
                Private::Event(event) => return Some(Output::Event(event)),
                Private::Settled(id, result) => return Some(Output::Settled(id, result)),
                Private::Status(status) => return Some(Output::Status(status)),
                Private::Dump(text) => return Some(Output::Dump(text)),
                Private::Transact(transaction) => {
                    self.more_to_do = true;
                    if let Err(error) = self.session.transact(transaction) {
                        self.bridge.handle_transacted(Err(error.to_string()), now);
                    }
                }
                Private::Notice(_)
                | Private::InForce(..)
                | Private::Answer(..)
                | Private::Forgot(_)
                | Private::Installation(_) => {}
            }
        }
    }

    /// Stores what the guard has to save, and checks that its changes add up to what it remembers.
    pub(super) fn save(&mut self, at_once: bool, now: Instant) -> Option<Output> {
        let request = |wants_copy| SaveRequest {
            at_once,
            wants_copy,
        };
        match (
            self.bridge.poll_checkpoint(request(false), now)?,
            &mut self.disk,
        ) {
            (Checkpoint::Whole(snapshot), disk) => *disk = Some((*snapshot).into()),
            (Checkpoint::Changes(delta), Some(disk)) => disk.apply(*delta),
            (Checkpoint::StillRight(at), Some(disk)) => {
                disk.verified = at;
                return None;
            }
            (other, _) => panic!("{other:?} has nothing to follow"),
        }
        let disk = self.disk.clone()?;
        if let Some(Checkpoint::Copy(copy)) = self.bridge.poll_checkpoint(request(true), now) {
            assert_eq!(describe(&disk), describe(&(*copy).into()));
        }
        Some(Output::Saved(Box::new(disk)))
    }

    pub(super) fn messages_for_database(&mut self) -> Vec<Bytes> {
        let mut messages = Vec::new();
        if let Some(bytes) = self.session.poll_transmit() {
            let (mut bytes, mut framer) = (BytesMut::from(bytes), Framer::default());
            while let Some(frame) = framer.split(&mut bytes).expect("valid JSON") {
                messages.push(frame.as_bytes().to_vec().into());
            }
        }
        messages
    }

    /// What the driver would write to the socket in one go.
    pub(super) fn messages_for_switch(&mut self, now: Instant) -> Vec<Frame> {
        let bytes = self.bridge.poll_transmit(now);
        let mut bytes = BytesMut::from(bytes.expect("messages that fit"));
        let split = || Frame::split(&mut bytes).expect("valid framing");
        let mut frames: Vec<Frame> = std::iter::from_fn(split).collect();
        if self.setup.is_guard() {
            for run in frames.chunk_by_mut(|a, b| adds_flow(a) && adds_flow(b)) {
                self.sort_members(run);
            }
        }
        frames
    }

    /// A guard restores flows in an order that comes from a hash table, and so differs between
    /// processes. This sorts them and leaves the xids in place, so that a seed always plays alike.
    fn sort_members(&mut self, run: &mut [Frame]) {
        /// The two headers, which hold the xid.
        const HEADERS: usize = 32;
        if run.len() < 2 {
            return;
        }
        let mut sorted = run.to_vec();
        sorted.sort_by(|a, b| a.as_bytes()[HEADERS..].cmp(&b.as_bytes()[HEADERS..]));
        for (place, moved) in run.iter_mut().zip(sorted) {
            if let Ok(Message::BundleAdd(add)) = moved.message() {
                let member = add.message().expect("a valid member");
                let add = Message::BundleAdd(BundleAdd::new(add.id(), &member));
                self.original_xids.insert(place.xid(), moved.xid());
                *place = frame(&encode(place.xid(), &add));
            }
        }
    }

    fn follow_database(&mut self, now: Instant) {
        use ovsdb_proto::Event::{Changed, Completed, Synced};
        let events: Vec<_> = std::iter::from_fn(|| self.session.poll_event()).collect();
        for event in &events {
            if let Changed(rows) = event {
                self.reader.note_changes(rows);
            }
        }
        if (events.iter()).any(|event| matches!(event, Changed(_) | Synced)) {
            let inventory = Arc::new(self.reader.read(self.session.replica()).unwrap());
            if self.inventory.replace(inventory.clone()).as_ref() != Some(&inventory) {
                self.bridge.handle_inventory(inventory);
            }
        }
        for event in events {
            if let Completed(_, result) = event {
                let result = result.map(drop).map_err(|error| error.to_string());
                self.bridge.handle_transacted(result, now);
            }
        }
    }

    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let deadlines = [self.bridge.poll_timeout(now), self.session.poll_timeout()];
        deadlines.into_iter().flatten().min()
    }
}

/// All of a snapshot but the numbers of named ports, which a lost flow does not keep.
fn describe(snapshot: &Snapshot) -> String {
    format!("{:?} {:?}", snapshot.records, snapshot.ports)
}

fn ownership(setup: Setup) -> Ownership {
    Ownership {
        groups: None,
        meters: None,
        range: (setup.owner == Owner::Cookie).then_some(OURS.into()),
        exclusive: setup.owner == Owner::Exclusive,
    }
}

fn adds_flow(frame: &Frame) -> bool {
    let Ok(Message::BundleAdd(add)) = frame.message() else {
        return false;
    };
    matches!(add.message(), Ok(Message::FlowMod(change)) if change.command() == FlowCommand::Add)
}
