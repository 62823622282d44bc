//! `flow-sync status`, `flow-sync pause` and `flow-sync resume`

use std::io::{self, Write};

use anstyle::AnsiColor;
use anyhow::Result;
use serde_json::json;

use super::Verdict;
use crate::cli::Control;
use crate::control::{self, Connection, Request, Standing};
use crate::{output, runtime};

pub fn ask(args: &Control, request: Request, json: bool) -> Result<Verdict> {
    let daemons = runtime::block_on(control::ask_all(&args.bridge, request, args.timeout))?;
    let in_sync = daemons.iter().all(Standing::is_in_sync);
    if json {
        output::print_json(
            &json!({ "bridge": args.bridge, "in_sync": in_sync, "daemons": daemons }),
        )?;
    } else {
        let bridge = output::one_line(&args.bridge);
        output::print(|out| {
            daemons.iter().try_for_each(|daemon| match request {
                Request::Status => write_status(out, &bridge, daemon),
                Request::Pause => writeln!(out, "{bridge}: paused ({})", identity(daemon)),
                Request::Resume => writeln!(out, "{bridge}: resumed ({})", identity(daemon)),
            })
        })?;
    }
    Ok(match in_sync || request != Request::Status {
        true => Verdict::AsDesired,
        false => Verdict::Differs,
    })
}

fn identity(daemon: &Standing) -> String {
    format!("{}, pid {}", daemon.command, daemon.pid)
}

fn write_status(out: &mut dyn Write, bridge: &str, daemon: &Standing) -> io::Result<()> {
    let colour = match daemon.is_in_sync() {
        true => AnsiColor::Green,
        false => AnsiColor::Red,
    };
    let (style, verdict) = (colour.on_default().bold(), daemon.verdict());
    writeln!(
        out,
        "{bridge}: {style}{verdict}{style:#} ({})",
        identity(daemon)
    )?;
    let mut row =
        |label: &str, text: &str| writeln!(out, "  {label:<10}{}", output::one_line(text));
    row("switch", &describe(&daemon.switch))?;
    if let Some(database) = &daemon.database {
        row("database", &describe(database))?;
    }
    for (file, fdb) in &daemon.fdbs {
        row("fdb", &format!("{file}: {}", describe(fdb)))?;
    }
    if let Some(problem) = &daemon.files_error {
        row("files", &format!("not in force: {problem}"))?;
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
    if daemon.held > daemon.holds.len() {
        row(
            "held",
            &format!("and {} more", daemon.held - daemon.holds.len()),
        )?;
    }
    for repair in &daemon.repairs {
        row("repaired", &repair.to_string())?;
    }
    for warning in &daemon.warnings {
        row("warning", &format!("{} {}", warning.time, warning.text))?;
    }
    Ok(())
}

fn describe(connection: &Connection) -> String {
    match (&connection.error, connection.connected) {
        (_, true) => "connected".to_owned(),
        (Some(error), _) => format!("not connected: {error}"),
        (None, _) => "connecting".to_owned(),
    }
}
