//! The driver's log: quiet while all is well, and one line for each repair.

use tracing::{debug, info, warn};

use crate::event::Event;
use crate::report::{Cause, Held, Report};

#[derive(Debug)]
pub(super) struct Log {
    bridge: String,
    observe: bool,
    /// These are remembered so that a lasting condition is logged once.
    waiting_for: Option<String>,
    database_error: Option<String>,
    holds: Vec<Held>,
}

impl Log {
    pub(super) fn new(bridge: String, observe: bool) -> Self {
        Self {
            bridge,
            observe,
            waiting_for: None,
            database_error: None,
            holds: Vec::new(),
        }
    }

    pub(super) fn waiting(&mut self, reason: String) {
        if self.waiting_for.as_ref() != Some(&reason) {
            warn!(bridge = self.bridge, "waiting for the switch: {reason}");
            self.waiting_for = Some(reason);
        }
    }

    pub(super) fn database(&mut self, error: Option<&str>) {
        if let Some(error) = error.filter(|_| self.database_error.is_none()) {
            warn!(bridge = self.bridge, "waiting for the database: {error}");
        }
        self.database_error = error.map(str::to_owned);
    }

    pub(super) fn event(&mut self, event: &Event) {
        let bridge = &self.bridge;
        match event {
            Event::Connected => {
                self.waiting_for = None;
                debug!(bridge, "connected");
            }
            Event::Disconnected(reason) => warn!(bridge, "lost the switch: {reason}"),
            Event::Guarding(flows) => info!(bridge, "guarding {flows} flows"),
            Event::Synced(report) => self.report(report),
            // The caller hears of this through the revision, and knows better what it means.
            Event::Rejected(error) => debug!(bridge, "rejected: {error}"),
            Event::Warning(warning) => warn!(bridge, "{warning}"),
        }
    }

    fn report(&mut self, report: &Report) {
        let (bridge, cause) = (&self.bridge, report.cause());
        let millis = report.duration().as_secs_f64() * 1e3;
        match cause {
            _ if self.observe && report.has_changes() => {
                info!(bridge, "differs, and would be repaired ({cause}): {report}")
            }
            Cause::Revision => debug!(bridge, "updated in {millis:.1} ms: {report}"),
            _ if cause != Cause::Start && report.has_changes() => {
                info!(bridge, "repaired in {millis:.1} ms ({cause}): {report}")
            }
            _ if report.held() > 0 => {
                info!(bridge, "in sync but for what is held ({cause}): {report}")
            }
            _ => info!(bridge, "in sync ({cause}): {report}"),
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
