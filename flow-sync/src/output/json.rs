//! A sync's report as JSON.

use std::fmt;

use flow_programmer::{Change, Held, HoldKind, Place, Report, Subject};
use serde::{Deserialize, Serialize};

use super::diff::Action;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JsonReport {
    pub bridge: String,
    added: usize,
    modified: usize,
    deleted: usize,
    unchanged: usize,
    held: usize,
    other_flows: usize,
    ports_added: usize,
    ports_modified: usize,
    ports_deleted: usize,
    changes: Vec<JsonChange>,
    holds: Vec<JsonHeld>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_changes: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonChange {
    action: Action,
    subject: String,
    before: Option<String>,
    after: Option<String>,
    file: Option<String>,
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

impl From<&Change> for JsonChange {
    fn from(change: &Change) -> Self {
        Self {
            action: Action::of(change),
            subject: subject_name(change.subject()).to_owned(),
            before: change.before().map(str::to_owned),
            after: change.after().map(str::to_owned),
            file: change.place().map(|it| it.scope().to_owned()),
            line: change.place().and_then(Place::line),
        }
    }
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

impl JsonReport {
    /// Adds the report of another daemon on the same bridge.
    pub fn add(&mut self, other: Self) {
        // Each counts the other's flows among those that are not its own.
        let (ours, theirs) = (self.in_place(), other.in_place());
        self.other_flows =
            (self.other_flows.saturating_sub(theirs)).max(other.other_flows.saturating_sub(ours));
        self.added += other.added;
        self.modified += other.modified;
        self.deleted += other.deleted;
        self.unchanged += other.unchanged;
        self.held += other.held;
        self.ports_added += other.ports_added;
        self.ports_modified += other.ports_modified;
        self.ports_deleted += other.ports_deleted;
        self.changes.extend(other.changes);
        self.holds.extend(other.holds);
        self.warnings.extend(other.warnings);
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    fn in_place(&self) -> usize {
        self.added + self.modified + self.unchanged
    }

    pub fn new(bridge: &str, report: &Report, warnings: Vec<String>) -> Self {
        Self {
            bridge: bridge.to_owned(),
            other_flows: report.other_flows(),
            added: report.added(),
            modified: report.modified(),
            deleted: report.deleted(),
            unchanged: report.unchanged(),
            held: report.held(),
            ports_added: report.ports_added(),
            ports_modified: report.ports_modified(),
            ports_deleted: report.ports_deleted(),
            changes: report.changes().iter().map(JsonChange::from).collect(),
            holds: report.holds().iter().map(JsonHeld::from).collect(),
            warnings,
            host_changes: None,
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
        Subject::Setting => "setting",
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
        HoldKind::AbsentTable => "absent_table",
        HoldKind::Unguarded => "unguarded",
        _ => "other",
    }
}
