//! The driver's log: quiet while all is well, and one line for each repair.

use tracing::{debug, info, warn};

use crate::event::Event;
use crate::report::{Cause, Held, Report};
use crate::status::Connectivity;

#[derive(Debug)]
pub(super) struct Log {
    bridge: String,
    observe: bool,
    /// These are remembered so that a lasting condition is logged once.
    switch: Connectivity,
    database: Option<Connectivity>,
    holds: Vec<Held>,
}

impl Log {
    pub(super) fn new(bridge: String, observe: bool, uses_database: bool) -> Self {
        Self {
            bridge,
            observe,
            switch: Connectivity::Connecting,
            database: uses_database.then_some(Connectivity::Connecting),
            holds: Vec::new(),
        }
    }

    /// The connections to the switch and to its database.
    pub(super) fn links(&self) -> (Connectivity, Option<Connectivity>) {
        (self.switch.clone(), self.database.clone())
    }

    pub(super) fn waiting(&mut self, reason: String) {
        if !matches!(&self.switch, Connectivity::Down(known) if *known == reason) {
            warn!(bridge = self.bridge, "waiting for the switch: {reason}");
            self.switch = Connectivity::Down(reason);
        }
    }

    /// That a default database is not there is no news, unless it is `needed`.
    pub(super) fn database(&mut self, error: Option<String>, needed: bool) {
        let Some(link) = &mut self.database else {
            return;
        };
        match (&error, matches!(link, Connectivity::Down(_))) {
            _ if !needed => {}
            (Some(error), false) => {
                warn!(bridge = self.bridge, "waiting for the database: {error}")
            }
            (None, true) => info!(bridge = self.bridge, "following the database"),
            _ => {}
        }
        *link = error.map_or(Connectivity::Up, Connectivity::Down);
    }

    pub(super) fn event(&mut self, event: &Event) {
        let bridge = &self.bridge;
        match event {
            Event::Connected => {
                self.switch = Connectivity::Up;
                debug!(bridge, "connected");
            }
            Event::Disconnected(reason) => {
                self.switch = Connectivity::Down(reason.clone());
                warn!(bridge, "lost the switch: {reason}");
            }
            Event::Guarding { flows } => info!(bridge, "guarding {flows} flows"),
            Event::Paused => warn!(bridge, "paused: nothing is repaired until it is resumed"),
            Event::Resumed => info!(bridge, "resumed"),
            Event::Synced(report) => self.report(report),
            // The caller hears of this through the revision, and knows better what it means.
            Event::Rejected(error) => debug!(bridge, "rejected: {error}"),
            Event::Warning(warning) => warn!(bridge, "{warning}"),
        }
    }

    fn report(&mut self, report: &Report) {
        let (bridge, cause) = (&self.bridge, report.cause());
        let millis = report.duration().as_secs_f64() * 1e3;
        let would_repair = self.observe && report.has_changes();
        if cause == Cause::Revision && !would_repair {
            debug!(bridge, "updated in {millis:.1} ms: {report}");
        } else {
            let verdict = if would_repair {
                "differs, and would be repaired"
            } else if report.has_changes() && cause != Cause::Start {
                &format!("repaired in {millis:.1} ms")
            } else if report.held() > 0 {
                "in sync but for what is held"
            } else {
                "in sync"
            };
            info!(
                bridge,
                cause = cause.as_str(),
                duration_ms = millis,
                added = report.added(),
                modified = report.modified(),
                deleted = report.deleted(),
                held = report.held(),
                "{verdict} ({cause}): {report}"
            );
        }
        report
            .changes()
            .iter()
            .for_each(|change| debug!(bridge, "{change}"));
        for held in report
            .holds()
            .iter()
            .filter(|held| !self.holds.contains(held))
        {
            // Without a line to look at, only its text names the flow.
            let text = if held.place().line().is_none() {
                format!(": {:.500}", held.text())
            } else {
                String::new()
            };
            warn!(bridge, "held: {held}{text}");
        }
        self.holds = report.holds().to_vec();
    }
}
