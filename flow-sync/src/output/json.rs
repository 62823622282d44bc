//! A sync's report as JSON.

use std::fmt;

use flow_programmer::{Change, Held, HoldKind, Place, Report, Subject};
use serde::{Deserialize, Serialize};

use super::diff::Action;

#[derive(Serialize)]
pub struct JsonReport<'a> {
    bridge: &'a str,
    added: usize,
    modified: usize,
    deleted: usize,
    unchanged: usize,
    held: usize,
    ports_added: usize,
    ports_modified: usize,
    ports_deleted: usize,
    changes: Vec<JsonChange<'a>>,
    holds: Vec<JsonHeld>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct JsonChange<'a> {
    action: Action,
    subject: &'static str,
    before: Option<&'a str>,
    after: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonHeld {
    kind: String,
    subject: String,
    pub text: String,
    reason: String,
    file: String,
    line: Option<u32>,
}

impl From<&Held> for JsonHeld {
    fn from(held: &Held) -> Self {
        Self {
            kind: hold_name(held.kind()).to_owned(),
            subject: subject_name(held.subject()).to_owned(),
            text: held.text().to_owned(),
            reason: held.reason().to_owned(),
            file: held.place().scope().to_owned(),
            line: held.place().line(),
        }
    }
}

impl fmt::Display for JsonHeld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file, self.reason)
    }
}

impl<'a> JsonReport<'a> {
    pub fn new(bridge: &'a str, report: &'a Report, warnings: &'a [String]) -> Self {
        let change = |change: &'a Change| JsonChange {
            action: Action::of(change),
            subject: subject_name(change.subject()),
            before: change.before(),
            after: change.after(),
            file: change.place().map(Place::scope),
            line: change.place().and_then(Place::line),
        };
        Self {
            bridge,
            added: report.added(),
            modified: report.modified(),
            deleted: report.deleted(),
            unchanged: report.unchanged(),
            held: report.held(),
            ports_added: report.ports_added(),
            ports_modified: report.ports_modified(),
            ports_deleted: report.ports_deleted(),
            changes: report.changes().iter().map(change).collect(),
            holds: report.holds().iter().map(JsonHeld::from).collect(),
            warnings,
        }
    }
}

fn subject_name(subject: Subject) -> &'static str {
    match subject {
        Subject::Port => "port",
        Subject::Flow => "flow",
        Subject::Group => "group",
        Subject::Meter => "meter",
        Subject::TlvMapping => "tlv_mapping",
        _ => "other",
    }
}

fn hold_name(kind: HoldKind) -> &'static str {
    match kind {
        HoldKind::AbsentPort => "absent_port",
        HoldKind::OutputLeftOut => "output_left_out",
        HoldKind::Conflict => "conflict",
        HoldKind::Dependency => "dependency",
        HoldKind::Refused => "refused",
        _ => "other",
    }
}
