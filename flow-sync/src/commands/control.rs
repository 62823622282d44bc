//! `flow-sync status`, `flow-sync pause` and `flow-sync resume`

use std::io::{self, Write};

use anstyle::AnsiColor;
use anyhow::Result;
use serde_json::json;

use super::Outcome;
use crate::cli::Control;
use crate::control::{self, DaemonStatus, NOT_IN_FORCE, Request};
use crate::{output, runtime};

pub fn ask(args: &Control, request: Request, json: bool) -> Result<Outcome> {
    let daemons: Vec<DaemonStatus> =
        runtime::block_on(control::ask_all(&args.bridge, request, args.timeout))?;
    let in_sync = daemons.iter().all(DaemonStatus::is_in_sync);
    if json {
        output::print_json(
            &json!({ "bridge": args.bridge, "in_sync": in_sync, "daemons": daemons }),
        )?;
    } else {
        let bridge = output::one_line(&args.bridge);
        output::print(|out| {
            daemons.iter().try_for_each(|daemon| match request {
                Request::Pause => writeln!(out, "{bridge}: paused ({})", identity(daemon)),
                Request::Resume => writeln!(out, "{bridge}: resumed ({})", identity(daemon)),
                _ => write_status(out, &bridge, daemon),
            })
        })?;
    }
    Ok(Outcome::of(request == Request::Status && !in_sync))
}

fn identity(daemon: &DaemonStatus) -> String {
    format!("{}, pid {}", daemon.command, daemon.pid)
}

fn write_status(out: &mut dyn Write, bridge: &str, daemon: &DaemonStatus) -> io::Result<()> {
    let colour = if daemon.is_in_sync() {
        AnsiColor::Green
    } else {
        AnsiColor::Red
    };
    let style = colour.on_default().bold();
    let (state, identity) = (daemon.summary(), identity(daemon));
    writeln!(out, "{bridge}: {style}{state}{style:#} ({identity})")?;
    let mut row =
        |label: &str, text: &str| writeln!(out, "  {label:<10}{}", output::one_line(text));
    row("switch", &daemon.switch.to_string())?;
    if let Some(database) = &daemon.database {
        row("database", &database.to_string())?;
    }
    for (file, fdb) in &daemon.fdbs {
        row("fdb", &format!("{file}: {fdb}"))?;
    }
    if let Some(problem) = &daemon.files_error {
        row("files", &format!("not in force: {problem}"))?;
    }
    // The row for the files has said why they are not in force.
    for problem in daemon.problems.iter().filter(|it| it.kind != NOT_IN_FORCE) {
        row(
            if problem.critical { "problem" } else { "risk" },
            &problem.message,
        )?;
    }
    row("flows", &daemon.counts())?;
    if daemon.ports_pending > 0 {
        row("tunnels", &format!("{} to change", daemon.ports_pending))?;
    }
    if let Some(age) = daemon.snapshot_age_seconds {
        row("snapshot", &format!("right as of {age:.1} s ago"))?;
    }
    for held in &daemon.holds {
        row("held", &held.to_string())?;
        row("", &format!("  {:.300}", held.text))?;
    }
    let unlisted = daemon.held.saturating_sub(daemon.holds.len());
    if unlisted > 0 {
        row("held", &format!("and {unlisted} more"))?;
    }
    for repair in &daemon.repairs {
        row("repaired", &repair.to_string())?;
    }
    let is_listed = |text: &str| daemon.problems.iter().any(|it| it.message == text);
    for warning in daemon.warnings.iter().filter(|it| !is_listed(&it.text)) {
        row("warning", &format!("{} {}", warning.time, warning.text))?;
    }
    Ok(())
}
