//! The driver's log: quiet while all is well, and one line for each repair.

use tracing::{debug, info, warn};

use crate::model::{Cause, Connectivity, Event, Held, ProblemKind, Report, Warning};

#[derive(Debug)]
pub(crate) struct Log {
    bridge: String,
    observe: bool,
    /// These are remembered so that a lasting condition is logged once.
    switch: Connectivity,
    database: Option<Connectivity>,
    is_database_refused: bool,
    holds: Vec<Held>,
}

impl Log {
    pub(crate) fn new(bridge: String, observe: bool, uses_database: bool) -> Self {
        Self {
            bridge,
            observe,
            switch: Connectivity::Connecting,
            database: uses_database.then_some(Connectivity::Connecting),
            is_database_refused: false,
            holds: Vec::new(),
        }
    }

    /// The connections to the switch and to its database.
    pub(super) fn links(&self) -> (Connectivity, Option<Connectivity>) {
        (self.switch.clone(), self.database.clone())
    }

    pub(super) fn is_database_refused(&self) -> bool {
        self.is_database_refused
    }

    pub(super) fn waiting(&mut self, reason: String) {
        if !matches!(&self.switch, Connectivity::Down(known) if *known == reason) {
            warn!(bridge = self.bridge, "waiting for the switch: {reason}");
            self.switch = Connectivity::Down(reason);
        }
    }

    /// A database that is not `needed` may well be absent, so that is not logged.
    pub(super) fn database(&mut self, error: Option<String>, refused: bool, needed: bool) {
        let Some(link) = &mut self.database else {
            return;
        };
        let was_refused = std::mem::replace(&mut self.is_database_refused, refused);
        match (&error, matches!(link, Connectivity::Down(_))) {
            // This is news even if the database is not needed, or was already away.
            (Some(error), _) if refused && !was_refused => {
                warn!(bridge = self.bridge, "waiting for the database: {error}")
            }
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
            // A hold is part of every restart that it protects.
            Event::Warning(Warning::Problem(it)) if it.kind() == ProblemKind::Hold => {
                debug!(bridge, "{it}");
            }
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
            // A flow with no line number can be recognised only by its text.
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
