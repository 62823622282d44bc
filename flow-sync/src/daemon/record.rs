//! What has happened to the bridge lately.

use std::collections::VecDeque;
use std::time::SystemTime;

use flow_programmer::{Cause, Event, Held, HoldKind, Report, Warning};

use super::metrics::Metrics;
use crate::control::{Notice, Repair};

const KEPT: usize = 10;

#[derive(Default)]
pub(super) struct Record {
    pub(super) repairs: VecDeque<Repair>,
    pub(super) warnings: VecDeque<Notice>,
    /// Whether the last sync held something that the switch refused.
    refused: bool,
}

impl Record {
    pub(super) fn take(&mut self, event: &Event, observe: bool, metrics: &Metrics) {
        match event {
            Event::Synced(report) if !observe => self.take_report(report, metrics),
            Event::Rejected(error) => metrics.count_rejection(error),
            Event::Warning(warning) => {
                if let Warning::SnapshotRefused(_) = warning {
                    metrics.count_refused_snapshot();
                }
                let (time, text) = (now(), warning.to_string());
                self.warnings.retain(|earlier| earlier.text != text);
                keep(&mut self.warnings, Notice { time, text });
            }
            _ => {}
        }
    }

    fn take_report(&mut self, report: &Report, metrics: &Metrics) {
        let is_refused = |held: &Held| held.kind() == HoldKind::Refused;
        let refused = report.holds().iter().any(is_refused);
        if !std::mem::replace(&mut self.refused, refused) && refused {
            metrics.count_refused_repair();
        }
        if !report.has_changes() {
            return;
        }
        metrics.count_repair(report);
        // A busy FDB would push the repairs out of the list.
        if report.cause() != Cause::Revision {
            let repair = Repair {
                time: now(),
                cause: report.cause().as_str().to_owned(),
                duration_ms: report.duration().as_secs_f64() * 1e3,
                added: report.added(),
                modified: report.modified(),
                deleted: report.deleted(),
                ports_changed: report.ports_added()
                    + report.ports_modified()
                    + report.ports_deleted(),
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
    humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}
