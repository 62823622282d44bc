//! `flow-sync doctor`
//!
//! `rows`, `contents` and `daemons` read the database, the switch and the daemons. The other modules
//! judge what those have seen. A finding must surely be a fault, or something that was not seen.

mod bridge;
mod contents;
mod daemons;
mod dead_ports;
mod host;
mod mtu;
mod ports;
mod protection;
mod rows;
mod shell;
mod silence;
mod tunnels;

use std::time::Duration;

use anyhow::{Result, bail};
use flow_programmer::default_run_dir;
use tokio::task::JoinSet;

use super::Outcome;
use crate::cli::Doctor;
use crate::control::HostStatus;
use crate::output::{self, Finding, counted};
use crate::{hold, runtime};
use contents::Contents;
use daemons::Daemon;
use rows::{Bridge, Rows};
use shell::Shell;
use silence::{Cause, Silence};

/// Each bridge takes a few file descriptors while it is read, and a process often has only 1,024.
const BRIDGES_AT_ONCE: usize = 64;
/// A message names this many things, and counts the rest.
const MOST_NAMED: usize = 10;

/// A bridge's contents and its daemons.
type Sight = (Result<Contents, Unread>, Vec<Daemon>);

/// All that is known of one bridge.
struct Case<'a> {
    bridge: &'a Bridge,
    contents: Result<Contents, Unread>,
    daemons: Vec<Daemon>,
    rows: &'a Rows,
    host: Option<&'a HostStatus>,
    is_host_silent: bool,
    shell: &'a Shell,
}

/// Why a bridge's flows were not read.
enum Unread {
    NoVersion,
    InvalidName,
    Silent(Silence),
}

impl Case<'_> {
    fn finding(&self, kind: &'static str, message: String, fix: String) -> Finding {
        Finding::on_host(Some(&self.bridge.name), kind, message, fix)
    }

    /// A command of `flow-sync` or `ovs-ofctl`, with the bridge after it.
    fn command(&self, start: &str) -> String {
        let bridge = contents::address(&self.bridge.name);
        format!("{start} {}", shell::quoted(&bridge))
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = bridge::check(self);
        findings.extend(protection::check(self));
        findings.extend(ports::check(self));
        findings.extend(mtu::check(self));
        if let Ok(contents) = &self.contents {
            findings.extend(dead_ports::check(self, contents));
            findings.extend(tunnels::check(self, contents));
        }
        findings
    }
}

pub fn doctor(args: &Doctor, json: bool) -> Result<Outcome> {
    let (findings, count) = runtime::block_on(examine(args))?;
    output::print_findings(&findings, &counted(count, "bridge"), json)?;
    Ok(Outcome::of(!findings.is_empty()))
}

/// Also returns how many bridges it has looked at.
async fn examine(args: &Doctor) -> Result<(Vec<Finding>, usize)> {
    let switch = hold::Switch::new(default_run_dir(), args.db.clone());
    let rows = (switch.read(rows::session(), args.timeout, Rows::read)).await?;
    let bridges = choose(&rows, args.bridge.as_deref())?;
    let shell = Shell::new(args.db.as_ref());

    let host = daemons::ask_host(&bridges, args.timeout).await;
    let sights = look_at_all(&bridges, args.timeout).await?;
    let case = |(bridge, (contents, daemons))| Case {
        bridge,
        contents,
        daemons,
        rows: &rows,
        host: host.as_ref().ok().and_then(Option::as_ref),
        is_host_silent: host.is_err(),
        shell: &shell,
    };
    let cases = Vec::from_iter(bridges.into_iter().zip(sights).map(case));

    let mut findings = Vec::from_iter(host::restore_wait(&rows, &shell));
    findings.extend(host::daemon(&host, &shell, args.bridge.is_none()));
    findings.extend(host::unread_bridges(&cases).await);
    findings.extend(cases.iter().flat_map(Case::findings));
    Ok((findings, cases.len()))
}

fn choose<'a>(rows: &'a Rows, name: Option<&str>) -> Result<Vec<&'a Bridge>> {
    let Some(name) = name else {
        return Ok(rows.bridges.iter().collect());
    };
    match rows.bridge(name) {
        Some(bridge) => Ok(vec![bridge]),
        None if rows.bridges.is_empty() => bail!("there is no bridge {name:?}, nor any other"),
        None => bail!(
            "there is no bridge {name:?}; give one of {}, or none for the whole host",
            listed(rows.bridges.iter().map(|it| &*it.name))
        ),
    }
}

/// Gives each bridge's contents and daemons, in the order of `bridges`.
async fn look_at_all(bridges: &[&Bridge], timeout: Duration) -> Result<Vec<Sight>> {
    let (mut sockets, mut sights) = (daemons::sockets()?, Vec::new());
    let mut stall: Option<Silence> = None;
    for batch in bridges.chunks(BRIDGES_AT_ONCE) {
        let mut looks = JoinSet::new();
        for (index, bridge) in batch.iter().enumerate() {
            let unread = match bridge.version() {
                _ if !rows::is_bridge_name(&bridge.name) => Some(Unread::InvalidName),
                None => Some(Unread::NoVersion),
                Some(_) => stall.clone().map(Unread::Silent),
            };
            let name = bridge.name.clone();
            let sockets = sockets.remove(&name).unwrap_or_default();
            looks.spawn(async move {
                let contents = match unread {
                    Some(unread) => Err(unread),
                    None => Contents::read(&name, timeout).await.map_err(Unread::Silent),
                };
                // No daemon settles while the switch is out of reach.
                let daemons = daemons::ask_all(sockets, timeout, contents.is_ok()).await;
                (index, (contents, daemons))
            });
        }
        let mut seen = looks.join_all().await;
        seen.sort_by_key(|it| it.0);
        sights.extend(seen.into_iter().map(|it| it.1));
        stall = common_stall(&sights);
    }
    Ok(sights)
}

/// If the switch has answered for no bridge so far, waiting for each of the rest would take minutes.
fn common_stall(sights: &[Sight]) -> Option<Silence> {
    let stalls = sights.iter().map(|(contents, _)| match contents {
        Err(Unread::Silent(it)) if it.cause != Cause::NotListening => Some(it),
        _ => None,
    });
    stalls.collect::<Option<Vec<_>>>()?.pop().cloned()
}

/// Such as `"a", "b" and 3 more`.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(MOST_NAMED).map(|it| format!("{it:?}")));
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
