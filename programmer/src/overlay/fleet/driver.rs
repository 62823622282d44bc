//! Follows the rows that a fleet needs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;
use tracing::{info, warn};

use super::contents::FdbContents;
use super::vtep::{Selection, Touched};
use crate::database::{self, Client, Status};

/// Keeps a [`Fleet`](super::Fleet)'s connection.
#[derive(Debug)]
#[must_use = "the fleet reads nothing until its driver runs"]
pub struct FleetDriver {
    pub(super) client: Client,
    pub(super) database: database::Driver,
    pub(super) wanted: watch::Receiver<BTreeSet<u32>>,
    pub(super) touched: Arc<Mutex<Touched>>,
    pub(super) publisher: watch::Sender<Option<FdbContents>>,
}

impl FleetDriver {
    /// Connects and reconnects, until every clone of the fleet is dropped.
    pub async fn run(self) {
        tokio::select! {
            () = self.database.run() => {}
            _ = follow(&self.client, self.wanted, &self.touched, &self.publisher) => {}
            () = log_outages(self.client.status()) => {}
            () = self.publisher.closed() => {}
        }
    }
}

/// Publishes a change only when the replica holds every row that it refers to, so that a flood
/// list which is being replaced never looks empty.
async fn follow(
    client: &Client,
    mut wanted: watch::Receiver<BTreeSet<u32>>,
    touched: &Mutex<Touched>,
    publisher: &watch::Sender<Option<FdbContents>>,
) -> Option<()> {
    let mut updates = client.updates();
    let (mut selection, mut read_segments) = (Selection::default(), BTreeSet::new());
    loop {
        let segments = wanted.borrow_and_update().clone();
        updates.mark_unchanged();
        let needed = client.read(|replica| {
            let mut touched = touched.lock().unwrap_or_else(PoisonError::into_inner);
            if touched.all || touched.floods || segments != read_segments {
                let needed = Selection::needed(&segments, replica);
                if needed != selection {
                    return Some(needed);
                }
            }
            publisher.send_if_modified(|contents| {
                let (is_first, touched) = (contents.is_none(), std::mem::take(&mut *touched));
                let contents = contents.get_or_insert_default();
                contents.read(&segments, touched, replica) || is_first
            });
            None
        });
        match needed {
            None => read_segments = segments,
            Some(needed) => {
                let changes = needed.changes(&selection).into_iter();
                let requests = changes.map(|(table, rows)| client.set_conditions(table, rows));
                for request in requests.collect::<Vec<_>>() {
                    if let Err(error) = request.await {
                        warn!("cannot follow the FDB: {error}");
                        return None;
                    }
                }
                selection = needed;
                // The selection must be checked again, even if no row has come of it.
                touched
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .floods = true;
                continue;
            }
        }
        tokio::select! {
            changed = updates.changed() => changed.ok()?,
            changed = wanted.changed() => changed.ok()?,
        }
    }
}

async fn log_outages(mut status: watch::Receiver<Status>) {
    let mut away = false;
    while status.changed().await.is_ok() {
        let now = status.borrow_and_update().clone();
        match now {
            Status::Interrupted(reason) if !away => {
                warn!("waiting for the FDB, and keeping what is known of it: {reason}");
                away = true;
            }
            Status::Synced if away => {
                info!("following the FDB again");
                away = false;
            }
            _ => {}
        }
    }
}
