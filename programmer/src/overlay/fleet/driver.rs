//! Follows the rows that a fleet needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;
use tracing::{info, warn};

use super::vtep::{Reading, Selection};
use crate::database::{self, Client, Status};

/// Keeps a [`Fleet`](super::Fleet)'s connection.
#[derive(Debug)]
#[must_use = "the fleet reads nothing until its driver runs"]
pub struct FleetDriver {
    pub(super) client: Client,
    pub(super) database: database::Driver,
    pub(super) wanted: watch::Receiver<BTreeSet<u32>>,
    pub(super) publisher: watch::Sender<Option<Arc<Reading>>>,
}

impl FleetDriver {
    /// Connects and reconnects, until every clone of the fleet is dropped.
    pub async fn run(self) {
        tokio::select! {
            () = self.database.run() => {}
            _ = follow(&self.client, self.wanted, &self.publisher) => {}
            () = log_outages(self.client.status()) => {}
            () = self.publisher.closed() => {}
        }
    }
}

/// Publishes a reading only when the replica holds every row that it refers to, so that a flood
/// list which is being replaced never looks empty.
async fn follow(
    client: &Client,
    mut wanted: watch::Receiver<BTreeSet<u32>>,
    publisher: &watch::Sender<Option<Arc<Reading>>>,
) -> Option<()> {
    let mut updates = client.updates();
    let mut selection = Selection::default();
    loop {
        let segments = wanted.borrow_and_update().clone();
        updates.mark_unchanged();
        let whole = client.read(|replica| match Selection::needed(&segments, replica) {
            needed if needed == selection => Ok(Reading::of(&segments, replica)),
            needed => Err(needed),
        });
        match whole {
            Ok(reading) => publish(reading, publisher),
            Err(needed) => {
                let asked = needed
                    .changes(&selection)
                    .into_iter()
                    .map(|(table, rows)| client.set_conditions(table, rows));
                for done in asked.collect::<Vec<_>>() {
                    done.await
                        .inspect_err(|error| warn!("cannot follow the FDB: {error}"))
                        .ok()?;
                }
                selection = needed;
                continue;
            }
        }
        tokio::select! {
            changed = updates.changed() => changed.ok()?,
            changed = wanted.changed() => changed.ok()?,
        }
    }
}

fn publish(reading: Reading, publisher: &watch::Sender<Option<Arc<Reading>>>) {
    publisher.send_if_modified(|last| {
        let known: BTreeSet<&String> = last.iter().flat_map(|last| &last.warnings).collect();
        (reading.warnings.iter())
            .filter(|warning| !known.contains(warning))
            .for_each(|warning| warn!("FDB: {warning}"));
        let differs = last
            .as_ref()
            .is_none_or(|last| last.entries != reading.entries);
        *last = Some(Arc::new(reading));
        differs
    });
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
            Status::Synced if std::mem::take(&mut away) => info!("following the FDB again"),
            _ => {}
        }
    }
}
