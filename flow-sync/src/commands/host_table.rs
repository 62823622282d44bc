//! `flow-sync status` with no bridge

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use flow_programmer::default_run_dir;
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinSet;

use super::Outcome;
use crate::control::{
    self, DaemonStatus, HostStatus, HostedBridge, Owner, Request, Role, SocketDir, Standing,
};
use crate::output::{self, one_line};
use crate::{hold, runtime};

#[derive(Default, Serialize)]
struct Bridge {
    bridge: String,
    /// It is unset for a bridge that nobody is meant to keep.
    in_sync: Option<bool>,
    /// What `flow-sync host` does with it.
    standing: Option<Standing>,
    /// What is wrong, beside what its daemons say.
    errors: Vec<String>,
    daemons: Vec<DaemonStatus>,
}

pub fn status(timeout: Duration, json: bool) -> Result<Outcome> {
    let (in_sync, _) = show(timeout, json)?;
    Ok(Outcome::of(!in_sync))
}

/// Shows the same, but answers only for the files.
pub fn after_reload(timeout: Duration, json: bool) -> Result<Outcome> {
    let (_, bridges) = show(timeout, json)?;
    let is_short = |it: &DaemonStatus| it.command.starts_with("run") && !it.is_in_sync();
    let falls_short = |it: &Bridge| !it.errors.is_empty() || it.daemons.iter().any(is_short);
    Ok(Outcome::of(bridges.iter().any(falls_short)))
}

fn show(timeout: Duration, json: bool) -> Result<(bool, Vec<Bridge>)> {
    let (host, bridges) = runtime::block_on(gather(timeout))?;
    let problem = match &host {
        Some(host) => host.problem(),
        None => (SocketDir::of_host().socket(Role::HOST).exists()).then(|| {
            "`flow-sync host` has died, and left its socket behind; start it again".to_owned()
        }),
    };
    let in_sync = problem.is_none() && bridges.iter().all(|it| it.in_sync != Some(false));
    if json {
        let host = host.map(
            |it| json!({ "pid": it.pid, "database": it.database, "config_error": it.config_error }),
        );
        output::print_json(
            &json!({ "in_sync": in_sync, "host": host, "problem": problem, "bridges": bridges }),
        )?;
    } else {
        output::print(|out| write_table(out, &bridges, problem.as_deref()))?;
    }
    Ok((in_sync, bridges))
}

async fn gather(timeout: Duration) -> Result<(Option<HostStatus>, Vec<Bridge>)> {
    let run_dir = default_run_dir();
    let socket = (SocketDir::of_host().socket(Role::HOST), Role::HOST);
    let host: Option<HostStatus> =
        control::ask_within(socket, Request::HostStatus, timeout).await?;
    let sockets = control::sockets_by_bridge(&run_dir);
    let mut asking = JoinSet::new();
    for (name, sockets) in sockets.with_context(|| format!("cannot read {run_dir:?}"))? {
        for socket in sockets {
            let (name, answer) = (
                name.clone(),
                control::ask_within(socket, Request::Status, timeout),
            );
            asking.spawn(async { (name, answer.await) });
        }
    }
    let mut bridges: BTreeMap<String, Bridge> = BTreeMap::new();
    for (name, answer) in asking.join_all().await {
        match answer {
            Ok(None) => {}
            Ok(Some(daemon)) => bridges.entry(name).or_default().daemons.push(daemon),
            Err(error) => (bridges.entry(name).or_default().errors).push(format!("{error:#}")),
        }
    }
    match &host {
        Some(host) => {
            for (name, HostedBridge { standing, error }) in &host.bridges {
                let bridge = bridges.entry(name.clone()).or_default();
                bridge.standing = Some(*standing);
                bridge.errors.extend(error.clone());
            }
        }
        None if bridges.is_empty() => bail!(
            "no `flow-sync host`, `run` or `guard` is running in {run_dir:?}; \
             start one, or set OVS_RUNDIR as it was set for the daemon"
        ),
        // The database may be elsewhere, and is needed only to list the bridges that have no daemon.
        None => {
            let known = hold::Switch::new(run_dir, None).bridges().await;
            (known.into_iter().flatten()).for_each(|name| _ = bridges.entry(name).or_default());
        }
    }
    Ok((host, bridges.into_iter().map(judge).collect()))
}

fn judge((name, mut bridge): (String, Bridge)) -> Bridge {
    bridge.daemons.sort_by(|a, b| a.command.cmp(&b.command));
    let is_wanted = bridge
        .standing
        .is_some_and(|it| !matches!(it, Standing::LeftAlone | Standing::Absent));
    let is_seen = !bridge.daemons.is_empty();
    if bridge.standing == Some(Standing::LeftToDaemon) && !is_seen && bridge.errors.is_empty() {
        (bridge.errors)
            .push("its own daemon has gone; the host takes it back in a few seconds".to_owned());
    }
    let is_well = bridge.errors.is_empty() && bridge.daemons.iter().all(DaemonStatus::is_in_sync);
    Bridge {
        bridge: name,
        in_sync: (is_wanted || is_seen || !is_well).then_some(is_seen && is_well),
        ..bridge
    }
}

fn write_table(out: &mut dyn Write, bridges: &[Bridge], problem: Option<&str>) -> io::Result<()> {
    let heading = [
        "BRIDGE", "DAEMON", "STATE", "DESIRED", "MISSING", "HELD", "EXTRA",
    ];
    let mut rows = vec![(heading.map(str::to_owned), Style::new())];
    // Each remark, with all that it concerns.
    let mut remarks: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut remark =
        |name: &str, text: String| remarks.entry(text).or_default().push(name.to_owned());
    problem.inspect(|it| remark("the host", it.to_string()));
    for bridge in bridges {
        let name = one_line(&bridge.bridge);
        let style = match bridge.in_sync {
            Some(true) => AnsiColor::Green.on_default().bold(),
            Some(false) => AnsiColor::Red.on_default().bold(),
            None => Style::new(),
        };
        for it in &bridge.daemons {
            let [desired, missing, held, extra] =
                [it.desired, it.missing, it.held, it.extra].map(|count| count.to_string());
            let (command, state) = (one_line(&it.command), it.summary());
            rows.push((
                [name.clone(), command, state, desired, missing, held, extra],
                style,
            ));
            causes(it).for_each(|cause| remark(&name, cause));
        }
        if bridge.daemons.is_empty() {
            let cells = [&name, "-", state_without_daemon(bridge), "-", "-", "-", "-"];
            rows.push((cells.map(str::to_owned), style));
        }
        bridge
            .errors
            .iter()
            .for_each(|it| remark(&name, it.clone()));
        // An overlay's integration bridge is kept along with its tunnel bridge.
        let overlay = Role::new(Owner::Overlay, false).to_string();
        if bridge.standing == Some(Standing::LeftToDaemon)
            && bridge.daemons.iter().any(|it| it.command != overlay)
        {
            remark(
                &name,
                "left to a daemon of its own, so the host restores nothing there".to_owned(),
            );
        }
    }
    let width = |column: usize| rows.iter().map(|it| it.0[column].chars().count()).max();
    let widths: [usize; 7] = std::array::from_fn(|column| width(column).unwrap_or_default());
    for (cells, style) in &rows {
        for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
            match column {
                0 | 1 => write!(out, "{cell:<width$}  ")?,
                2 => write!(out, "{style}{cell:<width$}{style:#}")?,
                _ => write!(out, "  {cell:>width$}")?,
            }
        }
        writeln!(out)?;
    }
    (remarks.iter())
        .try_for_each(|(text, names)| writeln!(out, "{}: {}", names.join(", "), one_line(text)))
}

/// Why a daemon is not in sync, or is at risk.
fn causes(daemon: &DaemonStatus) -> impl Iterator<Item = String> {
    let switch = (!daemon.switch.connected).then(|| format!("the switch is {}", daemon.switch));
    let problems = daemon.problems.iter().map(|it| it.message.clone());
    let held = daemon.holds.first().map(|it| format!("held: {it}"));
    switch.into_iter().chain(problems).chain(held)
}

fn state_without_daemon(bridge: &Bridge) -> &'static str {
    match bridge.standing {
        Some(Standing::Starting) => "starting",
        Some(Standing::Failed) => "failed",
        Some(Standing::Absent) => "absent",
        _ if !bridge.errors.is_empty() => "not answering",
        Some(Standing::Kept | Standing::LeftToDaemon) => "not answering",
        Some(Standing::LeftAlone) => "left alone",
        None => "no daemon",
    }
}
