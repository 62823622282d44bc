//! All that a daemon knows of itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::database::Status;
use flow_programmer::overlay::Fleet;
use flow_programmer::{Connectivity, Error, Events, Programmer};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::metrics::Metrics;
use super::record::Record;
use crate::control::{Connection, Role, Standing, Verdict};
use crate::output::JsonHeld;

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A standing takes a round trip to the switch, so news calls for one no more often than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

/// Paces those who keep a copy of the daemon's standing.
pub(super) struct News(watch::Receiver<Record>);

impl News {
    pub(super) async fn wait(&mut self) {
        sleep(SHORTEST_WAIT).await;
        let _ = timeout(LONGEST_WAIT - SHORTEST_WAIT, self.0.changed()).await;
    }
}

/// How `run`'s files stand.
#[derive(Default)]
pub struct Sources {
    /// Why they are not in force.
    pub problem: Option<String>,
    pub fleets: Vec<(String, Fleet)>,
}

pub struct Daemon {
    bridge: Programmer,
    name: String,
    pub(super) role: Role,
    pub(super) metrics: Metrics,
    /// It is marked changed whenever there is news of any kind.
    record: watch::Sender<Record>,
    sources: watch::Sender<Sources>,
    pub(super) ready: watch::Sender<bool>,
}

impl Daemon {
    pub fn new(bridge: Programmer, name: &str, role: Role) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            bridge,
            name: name.to_owned(),
            role,
            metrics: Metrics::new(name, role)?,
            record: watch::Sender::default(),
            sources: watch::Sender::default(),
            ready: watch::Sender::default(),
        }))
    }

    pub fn bridge(&self) -> &Programmer {
        &self.bridge
    }

    /// The bridge, as the user named it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// It has its desired state, whether or not the switch is there.
    pub fn set_ready(&self) {
        self.ready.send_replace(true);
    }

    pub fn set_sources(&self, sources: Sources) {
        self.sources.send_replace(sources);
        self.record.send_modify(|_| {});
    }

    pub fn count_bad_files(&self) {
        self.metrics.count_bad_files();
    }

    pub(super) fn news(&self) -> News {
        News(self.record.subscribe())
    }

    pub(super) async fn follow(&self, mut events: Events) -> Result<Infallible> {
        while let Some(event) = events.next().await {
            let observe = self.role.observes();
            (self.record).send_modify(|record| record.take(&event, observe, &self.metrics));
        }
        Err(Error::Stopped.into())
    }

    pub async fn standing(&self) -> Result<Standing, Error> {
        let status = self.bridge.status().await?;
        let (record, sources) = (self.record.borrow(), self.sources.borrow());
        let fdb = |(file, fleet): &(String, Fleet)| (file.clone(), connection(fleet));
        Ok(Standing {
            command: self.role.to_string(),
            pid: std::process::id(),
            state: match Verdict::from(status.state()) {
                // The last good files may be in place, but they are not what the user wants.
                Verdict::InSync if sources.problem.is_some() => Verdict::Differs,
                verdict => verdict,
            },
            paused: status.is_paused(),
            observe: self.role.observes(),
            switch: status.switch().into(),
            database: status.database().map(Connection::from),
            fdbs: sources.fleets.iter().map(fdb).collect(),
            files_error: sources.problem.clone(),
            desired: status.desired(),
            in_place: status.in_place(),
            missing: status.missing(),
            held: status.held(),
            extra: status.extra(),
            ports_pending: status.ports_pending(),
            snapshot_age_seconds: status.snapshot_age().map(|age| age.as_secs_f64()),
            holds: status.holds().iter().map(JsonHeld::from).collect(),
            repairs: record.repairs.iter().cloned().collect(),
            warnings: record.warnings.iter().cloned().collect(),
        })
    }
}

fn connection(fleet: &Fleet) -> Connection {
    Connection::from(&match fleet.status() {
        Status::Synced => Connectivity::Up,
        Status::Interrupted(reason) => Connectivity::Down(reason.to_string()),
        _ => Connectivity::Connecting,
    })
}
