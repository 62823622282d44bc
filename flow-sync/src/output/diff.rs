//! A sync's report as a diff.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use flow_programmer::{Change, Report};
use serde::Serialize;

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
