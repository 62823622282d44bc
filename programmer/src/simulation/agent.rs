//! The product: a reconciler and an OVSDB session, joined as the driver joins them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use ofproto::message::Frame;
use ovsdb_proto::{Event, Session, Transaction};

use super::rules::{BRIDGE, HOLDING_SCOPE, OURS, Scope};
use super::script::{Link, Monitor, Owner, Setup};
use crate::database::{InventoryReader, monitor};
use crate::desired::Batch;
use crate::inventory::Inventory;
use crate::ownership::Ownership;
use crate::reconciler::{Config, Reconciler, RevisionId};

const NEVER: Duration = Duration::from_secs(1 << 30);

pub(super) struct Agent {
    pub(super) reconciler: Reconciler,
    pub(super) session: Session,
    ownership: Ownership,
    reader: InventoryReader,
    inventory: Option<Arc<Inventory>>,
    incoming: BytesMut,
}

impl Agent {
    pub(super) fn new(setup: Setup) -> Self {
        let ownership = Ownership {
            range: (setup.owner == Owner::Cookie).then_some(OURS.into()),
            exclusive: setup.owner == Owner::Exclusive,
            guarding: false,
        };
        let config = Config {
            bridge_name: Some(BRIDGE.to_owned()),
            ownership,
            allow_empty: true,
            monitor: setup.monitor != Monitor::TurnedOff,
            audit_interval: match (setup.monitor, setup.audits) {
                (Monitor::On, true) => Some(Duration::from_secs(3)),
                (Monitor::On, false) => Some(NEVER),
                _ => None,
            },
            report_limit: 1,
            ..Config::default()
        };
        let mut reconciler = Reconciler::new(config, None);
        if !setup.database {
            reconciler.handle_inventory(Arc::default());
        }
        Self {
            reconciler,
            session: Session::new(monitor()),
            ownership,
            reader: InventoryReader::default(),
            inventory: None,
            incoming: BytesMut::new(),
        }
    }

    pub(super) fn submit(&mut self, scopes: &[Scope]) -> RevisionId {
        let entry = |scope: &Scope| (scope.0.to_string().into(), scope.contents());
        let mut batch = Batch {
            scopes: scopes.iter().map(entry).collect(),
            all_or_nothing: true,
            hold_refused: scopes.iter().any(|scope| scope.0 == HOLDING_SCOPE),
            incomplete: false,
        };
        batch.stamp(self.ownership).expect("our own cookie");
        self.reconciler.submit(batch)
    }

    pub(super) fn connect(&mut self, link: Link, now: Instant) {
        match link {
            Link::Switch => self.reconciler.handle_connected(now).expect("a hello"),
            Link::Database => self.session.handle_connect(now).expect("a request"),
        }
    }

    pub(super) fn disconnect(&mut self, link: Link, now: Instant) {
        match link {
            Link::Switch => {
                self.incoming.clear();
                self.reconciler.handle_disconnected("cut", now);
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
        while let Some(frame) = Frame::split(&mut self.incoming).map_err(|e| e.to_string())? {
            (self.reconciler.handle_frame(&frame, now)).map_err(|fault| fault.to_string())?;
        }
        Ok(())
    }

    pub(super) fn transact(&mut self, transaction: Transaction, now: Instant) {
        if let Err(error) = self.session.transact(transaction) {
            (self.reconciler).handle_transacted(Err(error.to_string()), now);
        }
    }

    fn follow_database(&mut self, now: Instant) {
        let events: Vec<Event> = std::iter::from_fn(|| self.session.poll_event()).collect();
        let news = |event: &Event| matches!(event, Event::Changed(_) | Event::Synced);
        if events.iter().any(news) {
            let inventory = Arc::new(self.reader.read(self.session.replica()));
            if self.inventory.replace(inventory.clone()).as_ref() != Some(&inventory) {
                self.reconciler.handle_inventory(inventory);
            }
        }
        for event in events {
            if let Event::Completed(_, result) = event {
                let result = result.map(drop).map_err(|error| error.to_string());
                self.reconciler.handle_transacted(result, now);
            }
        }
    }

    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let deadlines = [
            self.reconciler.poll_deadline(now),
            self.session.poll_timeout(),
        ];
        deadlines.into_iter().flatten().min()
    }
}
