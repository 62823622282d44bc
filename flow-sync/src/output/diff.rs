//! A sync's report as a diff.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use flow_programmer::{Change, Report};
use serde::{Deserialize, Serialize};

/// Lists the changes and the holds that the report has, then the total. `hint` says how to
/// see those that it only counts.
pub fn write_diff(out: &mut dyn Write, report: &Report, hint: &str) -> io::Result<()> {
    let dim = Style::new().dimmed();
    write_changes(out, report, hint)?;
    let style = AnsiColor::Magenta.on_default();
    for held in report.holds() {
        writeln!(out, "{style}! {held}{style:#}")?;
        writeln!(out, "{dim}    {}{dim:#}", held.text())?;
    }
    write_rest(out, report.held() - report.holds().len(), "held", hint)?;
    let bold = Style::new().bold();
    writeln!(out, "{bold}{report}{bold:#}")
}

pub fn write_changes(out: &mut dyn Write, report: &Report, hint: &str) -> io::Result<()> {
    let dim = Style::new().dimmed();
    for change in report.changes() {
        let style = Action::of(change).colour().on_default();
        writeln!(out, "{style}{change}{style:#}")?;
        if let (Some(before), Some(_)) = (change.before(), change.after()) {
            writeln!(out, "{dim}    was {before}{dim:#}")?;
        }
    }
    let unlisted = report.change_count() - report.changes().len();
    write_rest(out, unlisted, "changes", hint)
}

fn write_rest(out: &mut dyn Write, count: usize, what: &str, hint: &str) -> io::Result<()> {
    match count {
        0 => Ok(()),
        _ => writeln!(out, "... and {count} more {what}{hint}"),
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Add,
    Modify,
    Delete,
}

impl Action {
    pub(super) fn of(change: &Change) -> Self {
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
