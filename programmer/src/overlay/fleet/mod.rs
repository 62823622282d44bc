//! One forwarding database for many hosts, which each of them pulls.

mod vtep;

use std::collections::BTreeSet;
use std::sync::Arc;

use ovsdb_proto::Session;
use tokio::sync::watch;
use tracing::{info, warn};

use super::Overlay;
use crate::database::{Client, Status};
use crate::transport::Remote;
use vtep::{Reading, Selection};

/// Fills an overlay's VXLAN networks from a `hardware_vtep` database.
///
/// It follows only the rows of those networks. While the database is out of reach it keeps what
/// it last read. Clones share the connection, and have to serve the same segments.
///
/// ```no_run
/// # use flow_programmer::overlay::{Fleet, Overlay};
/// # use flow_programmer::{Programmer, Remote};
/// # async fn agent(bridge: Programmer, mut overlay: Overlay, servers: Vec<Remote>) -> Result<(), Box<dyn std::error::Error>> {
/// let (mut fleet, connection) = Fleet::new(servers);
/// tokio::spawn(connection);
/// loop {
///     fleet.update(&mut overlay).await?;
///     overlay.submit(&bridge)?;
///     bridge.start();
///     fleet.changed().await?;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Fleet {
    segments: watch::Sender<BTreeSet<u32>>,
    reading: watch::Receiver<Option<Arc<Reading>>>,
    status: watch::Receiver<Status>,
}

impl Fleet {
    /// `servers` are those of one cluster. The future runs the connection until every clone of
    /// the fleet is dropped.
    pub fn new(servers: impl Into<Vec<Remote>>) -> (Self, impl Future<Output = ()> + Send) {
        let (client, driver) = Client::new(servers.into(), Session::new(vtep::monitor()));
        let (segments, wanted) = watch::channel(BTreeSet::new());
        let (publisher, reading) = watch::channel(None);
        let fleet = Self {
            segments,
            reading,
            status: client.status(),
        };
        let connection = async move {
            tokio::select! {
                () = driver.run() => {}
                _ = follow(&client, wanted, &publisher) => {}
                () = log_outages(client.status()) => {}
                () = publisher.closed() => {}
            }
        };
        (fleet, connection)
    }

    /// Replaces the entries of the overlay's VXLAN networks, once they have been read.
    /// Cancelling it leaves the overlay as it was.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`](crate::Error::Stopped) if the connection's future has ended.
    pub async fn update(&mut self, overlay: &mut Overlay) -> Result<(), crate::Error> {
        let segments: BTreeSet<u32> = overlay.vxlan_segments().collect();
        self.segments
            .send_if_modified(|asked| std::mem::replace(asked, segments.clone()) != segments);
        let fits = |reading: &Option<Arc<Reading>>| {
            reading
                .as_ref()
                .is_some_and(|reading| reading.entries.keys().eq(&segments))
        };
        let reading = self
            .reading
            .wait_for(fits)
            .await
            .map_err(|_| crate::Error::Stopped)?
            .clone();
        for (&segment, entries) in reading.iter().flat_map(|reading| &reading.entries) {
            overlay.replace_vxlan_entries(segment, entries);
        }
        Ok(())
    }

    /// Waits until there is news for [`update`](Self::update).
    ///
    /// # Errors
    ///
    /// As for `update`.
    pub async fn changed(&mut self) -> Result<(), crate::Error> {
        self.reading
            .changed()
            .await
            .map_err(|_| crate::Error::Stopped)
    }

    /// What was skipped in the last reading. These are also logged.
    pub fn warnings(&self) -> Vec<String> {
        self.reading
            .borrow()
            .iter()
            .flat_map(|reading| reading.warnings.iter().cloned())
            .collect()
    }

    /// The state of the connection.
    pub fn status(&self) -> Status {
        self.status.borrow().clone()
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
