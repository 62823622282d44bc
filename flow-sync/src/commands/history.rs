//! `flow-sync history`

use std::collections::HashSet;
use std::io::{self, Write};

use anstyle::Style;
use anyhow::Result;
use flow_programmer::history::{History, Point, Revision, Step};
use serde::Serialize;

use super::Outcome;
use crate::cli;
use crate::output::{self, JsonChange, rfc3339};

/// How many of a revision's changes are printed, unless it was asked for by itself.
const LISTED: usize = 20;

#[derive(Serialize)]
struct JsonHistory<'a> {
    bridge: &'a str,
    revisions: Vec<JsonRevision<'a>>,
}

#[derive(Serialize)]
struct JsonRevision<'a> {
    revision: u64,
    time: String,
    cause: &'a str,
    source: String,
    this_boot: bool,
    added: usize,
    modified: usize,
    deleted: usize,
    restored: usize,
    ports_changed: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<JsonChange>,
}

pub fn history(args: &cli::History, json: bool) -> Result<Outcome> {
    let (history, filter) = (History::read(&args.state_dir, &args.bridge)?, args.filter());
    history.latest()?;
    let only = args.at.map(|it| history.find(it)).transpose()?;
    let is_wanted = |revision: Revision<'_>| match (only, args.since) {
        (Some(only), _) => revision.number() == only.number(),
        (_, Some(Point::Number(number))) => revision.number() > number,
        (_, Some(Point::Time(time))) => revision.time() > time,
        _ => true,
    };
    let limit = match only {
        None if filter.is_empty() => 0,
        None if !json => LISTED,
        _ => usize::MAX,
    };
    let steps = history.steps(is_wanted, &filter, limit)?;
    if json {
        let (bridge, revisions) = (&args.bridge, steps.iter().map(to_json).collect());
        output::print_json(&JsonHistory { bridge, revisions })?;
    } else if steps.is_empty() {
        output::print(|out| writeln!(out, "no revision that is kept has such a change"))?;
    } else {
        output::print(|out| write_table(out, &steps, limit > 0))?;
    }
    Ok(Outcome::AsDesired)
}

pub(super) fn describe(revision: Revision<'_>) -> String {
    let (number, time) = (revision.number(), rfc3339(revision.time()));
    format!("revision {number} ({time})")
}

fn source(revision: Revision<'_>) -> String {
    match revision.cookies() {
        _ if revision.is_from_guard() => "guard".to_owned(),
        Some(cookies) => format!("files {cookies}"),
        None => "files".to_owned(),
    }
}

fn to_json<'a>(step: &Step<'a>) -> JsonRevision<'a> {
    let (revision, report) = (step.revision(), step.changes());
    JsonRevision {
        revision: revision.number(),
        time: rfc3339(revision.time()),
        cause: revision.cause(),
        source: source(revision),
        this_boot: revision.is_of_this_boot(),
        added: report.added(),
        modified: report.modified(),
        deleted: report.deleted(),
        restored: revision.restored(),
        ports_changed: report.ports_changed(),
        changes: report.changes().iter().map(JsonChange::from).collect(),
    }
}

fn write_table(out: &mut dyn Write, steps: &[Step<'_>], lists_changes: bool) -> io::Result<()> {
    let sources: HashSet<String> = steps.iter().map(|it| source(it.revision())).collect();
    let bold = Style::new().bold();
    let heading = "REVISION  TIME                  CAUSE       ADDED  MODIFIED  DELETED";
    writeln!(out, "{bold}{heading}{bold:#}")?;
    for step in steps {
        let (revision, report) = (step.revision(), step.changes());
        let (restored, ports) = (revision.restored(), report.ports_changed());
        let remarks = [
            (restored > 0).then(|| format!("{restored} restored")),
            (ports > 0).then(|| output::counted(ports, "tunnel port")),
            (sources.len() > 1).then(|| source(revision)),
            (!revision.is_of_this_boot()).then(|| "before the last reboot".to_owned()),
        ];
        let row = format!(
            "{:>8}  {}  {:<9}{:>8}{:>10}{:>9}  {}",
            revision.number(),
            rfc3339(revision.time()),
            output::one_line(revision.cause()),
            report.added(),
            report.modified(),
            report.deleted(),
            Vec::from_iter(remarks.into_iter().flatten()).join(", "),
        );
        writeln!(out, "{}", row.trim_end())?;
        if lists_changes {
            let hint = format!(" (--at {} lists all)", revision.number());
            output::write_changes(out, report, &hint)?;
        }
    }
    Ok(())
}
