//! One forwarding database for many hosts, which each of them pulls.

mod driver;
mod vtep;

use std::collections::BTreeSet;
use std::sync::Arc;

use ovsdb_proto::Session;
use tokio::sync::watch;

use super::Overlay;
use crate::database::{Client, Status};
use crate::transport::Remote;
pub use driver::FleetDriver;
use vtep::Reading;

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
    reading: watch::Receiver<Option<Arc<Reading>>>,
    status: watch::Receiver<Status>,
}

impl Fleet {
    /// `servers` are those of one cluster. Nothing is read until the driver runs.
    pub fn new(servers: impl Into<Vec<Remote>>) -> (Self, FleetDriver) {
        let (client, database) = Client::new(servers.into(), Session::new(vtep::monitor()));
        let (segments, wanted) = watch::channel(BTreeSet::new());
        let (publisher, reading) = watch::channel(None);
        let fleet = Self {
            segments,
            reading,
            status: client.status(),
        };
        (
            fleet,
            FleetDriver {
                client,
                database,
                wanted,
                publisher,
            },
        )
    }

    /// Replaces the entries of the overlay's VXLAN networks, once they have been read.
    /// Cancelling it leaves the overlay as it was.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`](crate::Error::Stopped) if the driver has ended.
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
