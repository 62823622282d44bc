//! What has happened to the bridge lately.

use std::collections::VecDeque;
use std::time::SystemTime;

use flow_programmer::{Cause, Error, Event, Held, HoldKind, ProblemKind, Report, Warning};

use super::metrics::{Metrics, Refusal};
use crate::control::{LoggedWarning, Repair};
use crate::output::rfc3339;

const KEPT: usize = 10;

#[derive(Default)]
pub(super) struct History {
    pub(super) repairs: VecDeque<Repair>,
    pub(super) warnings: VecDeque<LoggedWarning>,
    /// Whether the last sync held something that the switch refused.
    refused: bool,
    pub(super) is_connected: bool,
    /// Whether a sync has ended on this connection.
    pub(super) has_synced: bool,
    pub(super) is_paused: bool,
    /// Counts the events after which there may be a new hold.
    pub(super) hold_signs: u64,
}

impl History {
    pub(super) fn record(&mut self, event: &Event, observe: bool, metrics: &Metrics) {
        match event {
            Event::Connected => {
                self.is_connected = true;
                self.hold_signs += 1;
            }
            Event::Disconnected(_) => (self.is_connected, self.has_synced) = (false, false),
            Event::Paused => self.is_paused = true,
            Event::Resumed => self.is_paused = false,
            Event::Synced(_) if observe => self.has_synced = true,
            Event::Synced(report) => self.record_sync(report, metrics),
            Event::Warning(Warning::Problem(it)) if it.kind() == ProblemKind::Hold => {
                self.hold_signs += 1;
            }
            Event::Rejected(error) => metrics.count_refusal(match error {
                Error::Refused(_) => Refusal::Switch,
                Error::Empty { .. } | Error::TooManyDeletes { .. } | Error::WouldHold(_) => {
                    Refusal::Limit
                }
                _ => Refusal::Files,
            }),
            Event::Warning(warning) => {
                if let Warning::SnapshotRefused(_) = warning {
                    metrics.count_refusal(Refusal::Snapshot);
                }
                let (time, text) = (now(), warning.to_string());
                self.warnings.retain(|earlier| earlier.text != text);
                keep(&mut self.warnings, LoggedWarning { time, text });
            }
            _ => {}
        }
    }

    fn record_sync(&mut self, report: &Report, metrics: &Metrics) {
        self.has_synced = true;
        let is_refused = |held: &Held| held.kind() == HoldKind::Refused;
        let refused = report.holds().iter().any(is_refused);
        if refused && !self.refused {
            metrics.count_refusal(Refusal::Switch);
        }
        self.refused = refused;
        if !report.has_changes() {
            return;
        }
        metrics.count_repair(report);
        // Requested changes are not listed, because a busy FDB would push the repairs out.
        if report.cause() != Cause::Revision {
            let repair = Repair {
                time: now(),
                cause: report.cause().as_str().to_owned(),
                duration_ms: report.duration().as_secs_f64() * 1e3,
                added: report.added(),
                modified: report.modified(),
                deleted: report.deleted(),
                ports_changed: report.ports_changed(),
            };
            keep(&mut self.repairs, repair);
        }
    }
}

fn keep<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == KEPT {
        list.pop_front();
    }
    list.push_back(item);
}

fn now() -> String {
    rfc3339(SystemTime::now())
}
