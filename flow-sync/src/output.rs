//! A sync's report on standard output, as a diff or as JSON.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use flow_programmer::{Change, Held, HoldKind, Place, Report, Subject};
use serde::Serialize;

const MAX_WARNINGS: usize = 100;

/// Writes to standard output. A reader that has seen enough and gone is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

/// As many as anyone reads, and a count of the rest.
pub fn first_warnings(warnings: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut warnings = warnings.into_iter();
    let shown = warnings.by_ref().take(MAX_WARNINGS);
    let mut shown: Vec<String> = shown.map(|warning| warning.to_string()).collect();
    let rest = warnings.count();
    shown.extend((rest > 0).then(|| format!("and {rest} more warnings")));
    shown
}

/// Warnings go to standard error, also with `--json`.
pub fn warn(warnings: &[String]) {
    let style = AnsiColor::Yellow.on_default().bold();
    for warning in warnings {
        let _ = writeln!(anstream::stderr(), "{style}warning{style:#}: {warning}");
    }
}

/// Lists the changes and the holds that the report has, then the total.
pub fn write_diff(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let dim = Style::new().dimmed();
    for change in report.changes() {
        let style = Action::of(change).colour().on_default();
        writeln!(out, "{style}{change}{style:#}")?;
        if let (Some(before), Some(_)) = (change.before(), change.after()) {
            writeln!(out, "{dim}    was {before}{dim:#}")?;
        }
    }

    write_rest(
        out,
        report.change_count() - report.changes().len(),
        "changes",
    )?;
    let style = AnsiColor::Magenta.on_default();
    for held in report.holds() {
        writeln!(
            out,
            "{style}! {held}{style:#}\n{dim}    {}{dim:#}",
            held.text()
        )?;
    }
    write_rest(out, report.held() - report.holds().len(), "held")?;
    let bold = Style::new().bold();
    writeln!(out, "{bold}{report}{bold:#}")
}

fn write_rest(out: &mut dyn Write, count: usize, what: &str) -> io::Result<()> {
    match count {
        0 => Ok(()),
        _ => writeln!(out, "... and {count} more {what} (--json lists all)"),
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    Modify,
    Delete,
}

impl Action {
    fn of(change: &Change) -> Self {
        match (change.before(), change.after()) {
            (None, _) => Self::Add,
            (_, None) => Self::Delete,
            _ => Self::Modify,
        }
    }

    fn colour(self) -> AnsiColor {
        match self {
            Self::Add => AnsiColor::Green,
            Self::Modify => AnsiColor::Yellow,
            Self::Delete => AnsiColor::Red,
        }
    }
}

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
    holds: Vec<JsonHeld<'a>>,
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

#[derive(Serialize)]
struct JsonHeld<'a> {
    kind: &'static str,
    subject: &'static str,
    text: &'a str,
    reason: &'a str,
    file: &'a str,
    line: Option<u32>,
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
        let held = |held: &'a Held| JsonHeld {
            kind: hold_name(held.kind()),
            subject: subject_name(held.subject()),
            text: held.text(),
            reason: held.reason(),
            file: held.place().scope(),
            line: held.place().line(),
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
            holds: report.holds().iter().map(held).collect(),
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
