//! One forwarding database for many hosts, which each of them pulls.

mod attempts;
mod contents;
mod driver;
mod publication;
mod publisher;
mod refill;
mod stamp;
mod vtep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tokio::sync::watch;

use super::fdb::Fdb;
use super::{FdbEntry, MAX_FLOOD_HOSTS, Overlay};
use crate::database::{Client, Status};
use crate::io::database::bounded_session;
use crate::io::sleep_until;
use crate::{Error, Remote, TunnelType};
pub(super) use contents::Bookmark;
use contents::{FdbContents, Topic};
pub use driver::FleetDriver;
pub use publication::Offer;
pub(super) use publication::Station;
pub use publisher::{Published, Publisher};
pub(super) use refill::{DEFAULT_WAIT, Refills};
pub(super) use stamp::{Stamp, now};
use vtep::Touched;

/// Fills an overlay's VXLAN networks from a `hardware_vtep` database.
///
/// It follows only the rows of those networks. While the database is out of reach it keeps what
/// it last read. Clones share the connection, and have to serve the same segments.
///
/// ```no_run
/// # use flow_programmer::overlay::{Fleet, Overlay};
/// # use flow_programmer::{Programmer, Remote};
/// # async fn agent(bridge: Programmer, mut overlay: Overlay, servers: Vec<Remote>) -> Result<(), Box<dyn std::error::Error>> {
/// let (mut fleet, driver) = Fleet::new(servers);
/// tokio::spawn(driver.run());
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
    snapshot: watch::Receiver<Option<FdbContents>>,
    status: watch::Receiver<Status>,
    refused: watch::Receiver<bool>,
    /// When the last updated overlay stops waiting for a database to be filled again.
    refill_ends: Option<Instant>,
}

impl Fleet {
    /// `servers` are those of one cluster. Nothing is read until the driver runs.
    pub fn new(servers: impl Into<Vec<Remote>>) -> (Self, FleetDriver) {
        let touched = Arc::<Mutex<Touched>>::default();
        let noted = touched.clone();
        let (client, database) = Client::observed(
            servers.into(),
            bounded_session(vtep::monitor()),
            Box::new(move |_, _, _, batches| {
                let mut touched = noted.lock().unwrap_or_else(PoisonError::into_inner);
                batches.iter().flatten().for_each(|it| touched.note(it));
            }),
        );
        let (segments, wanted) = watch::channel(BTreeSet::new());
        let (publisher, snapshot) = watch::channel(None);
        let fleet = Self {
            segments,
            snapshot,
            status: client.status(),
            refused: client.refused(),
            refill_ends: None,
        };
        let driver = FleetDriver {
            client,
            database,
            wanted,
            touched,
            publisher,
        };
        (fleet, driver)
    }

    /// Replaces the entries of the overlay's VXLAN networks, once they have been read.
    /// Cancelling it leaves the overlay as it was. If nothing else has changed the overlay since the
    /// last call, it costs only what has changed in the database.
    ///
    /// A network with no `Logical_Switch` keeps its entries, as the database may have been lost; see
    /// [`Overlay::missing_networks`]. If a host then makes that switch anew, the other hosts get a
    /// minute to publish those entries again.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver has ended.
    pub async fn update(&mut self, overlay: &mut Overlay) -> Result<(), Error> {
        let segments: BTreeSet<u32> = overlay.vxlan_segments().collect();
        self.segments
            .send_if_modified(|asked| std::mem::replace(asked, segments.clone()) != segments);
        let is_ready =
            |it: &Option<FdbContents>| it.as_ref().is_some_and(|it| it.segments == segments);
        let contents = self.snapshot.wait_for(is_ready).await;
        if let Some(contents) = &*contents.map_err(|_| Error::Stopped)? {
            let is_current = *self.status.borrow_and_update() == Status::Synced;
            refill::review(overlay, &contents.switches, is_current, Instant::now());
            copy(contents, overlay);
        }
        self.refill_ends = overlay.refills.next_end();
        Ok(())
    }

    /// Waits until the database has changed, so that [`update`](Self::update) has work to do.
    ///
    /// # Errors
    ///
    /// As for `update`.
    pub async fn changed(&mut self) -> Result<(), Error> {
        tokio::select! {
            changed = self.snapshot.changed() => changed.map_err(|_| Error::Stopped),
            () = sleep_until(self.refill_ends) => Ok(()),
            Ok(()) = self.status.changed(), if self.refill_ends.is_some() => Ok(()),
        }
    }

    /// What was skipped when the database was last read. These are also logged.
    pub fn warnings(&self) -> Vec<String> {
        self.snapshot
            .borrow()
            .iter()
            .flat_map(|snapshot| snapshot.warnings().cloned())
            .collect()
    }

    /// The state of the connection.
    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Whether the entries are out of date because the server's data is malformed, or over a limit.
    /// [`status`](Self::status) has the reason.
    pub fn is_refused(&self) -> bool {
        *self.refused.borrow()
    }
}

/// Takes only the changes if the overlay is still as an earlier copy left it.
fn copy(contents: &FdbContents, overlay: &mut Overlay) {
    let mut topics: BTreeMap<u32, BTreeSet<Topic>> = BTreeMap::new();
    match (overlay.copied.as_ref()).and_then(|it| contents.changes_since(it)) {
        Some(changes) => {
            for &(segment, topic) in changes {
                topics.entry(segment).or_default().insert(topic);
            }
        }
        None => {
            for &segment in &contents.segments {
                let fdb = overlay.fdb_of_segment(TunnelType::Vxlan, segment);
                let macs = fdb
                    .into_iter()
                    .flat_map(Fdb::macs)
                    .chain(contents.macs(segment));
                topics.insert(
                    segment,
                    macs.map(Topic::Mac).chain([Topic::Flood]).collect(),
                );
            }
            let missing = contents
                .segments
                .iter()
                .filter(|&&it| contents.is_missing(it));
            overlay.set_missing(missing.copied().collect());
        }
    }
    for (segment, topics) in topics.into_iter().filter(|it| !contents.is_missing(it.0)) {
        replace_entries(overlay, segment, &topics, contents);
    }
    overlay.copied = Some(contents.bookmark());
}

/// If the segment floods to too many hosts, it keeps the flood list that it had.
fn replace_entries(
    overlay: &mut Overlay,
    segment: u32,
    topics: &BTreeSet<Topic>,
    contents: &FdbContents,
) {
    let Some(fdb) = overlay.fdb_of_segment(TunnelType::Vxlan, segment) else {
        return;
    };
    let (id, mut present, mut wanted) = (fdb.id.clone(), BTreeSet::new(), BTreeSet::new());
    for &topic in topics {
        let entries = contents.entries(segment, topic);
        match topic {
            Topic::Flood if entries.len() > MAX_FLOOD_HOSTS => continue,
            Topic::Flood => present.extend(fdb.flood.iter().map(|&host| (host, FdbEntry::Flood))),
            Topic::Mac(mac) => present.extend(fdb.entries_of(mac)),
        }
        wanted.extend(entries);
    }
    overlay.refills.keep_awaited(segment, &mut present, &wanted);
    for &(host, entry) in present.difference(&wanted) {
        overlay.remove(&id, host, entry);
    }
    for &(host, entry) in wanted.difference(&present) {
        overlay.insert(&id, host, None, entry);
    }
}
