//! Whether a bridge's daemons would put its flows back, and what they say is wrong.

use flow_programmer::ProblemKind;
use flow_programmer::overlay::host::{HOST_SETUP, NOT_PUBLISHED};

use super::Case;
use super::contents::{Contents, has_timeout, is_default_normal};
use super::daemons::Daemon;
use super::shell::quoted;
use super::silence::{Cause, Silence};
use crate::control::{
    DaemonStatus, JsonProblem, NETWORK_MISSING, NOT_IN_FORCE, Owner, Role, Standing, SyncState,
};
use crate::output::{Finding, counted};

const UNGUARDED: &str = "unguarded";
const OUT_OF_SYNC: &str = "out_of_sync";
const NOT_SAVING: &str = ProblemKind::NotSaving.as_str();
/// The folder that the packaged units use.
pub(super) const STATE_DIR: &str = "/var/lib/flow-sync";

/// The kinds of a daemon's problems that are passed on under their own names.
const PASSED_ON: [&str; 8] = [
    HOST_SETUP,
    NOT_PUBLISHED,
    NOT_SAVING,
    NOT_IN_FORCE,
    NETWORK_MISSING,
    ProblemKind::DeletionLimit.as_str(),
    ProblemKind::StalePort.as_str(),
    ProblemKind::Undefined.as_str(),
];
/// The kinds that are found with no daemon too.
const FOUND_ANYWAY: [&str; 3] = [
    ProblemKind::RestoreWait.as_str(),
    ProblemKind::Hold.as_str(),
    ProblemKind::PatchPeer.as_str(),
];

/// What keeps a daemon that writes from being relied on.
struct Obstacle {
    /// Its kind if it leaves no flows unguarded, unless it then needs no finding.
    kind: Option<&'static str>,
    reason: String,
    fix: String,
}

pub(super) fn check(case: &Case<'_>) -> Vec<Finding> {
    let contents = case.contents.as_ref().ok();
    let exposed = contents.map_or(0, |it| count_exposed(case, it));
    // A daemon that may not be asked could well be keeping them.
    let is_forbidden = |it: &Daemon| matches!(&it.status, Err(it) if it.cause == Cause::Forbidden);
    let mut is_explained = exposed == 0 || writers(case).any(is_forbidden);
    let mut findings = Vec::new();
    for daemon in writers(case) {
        match obstacle(case, daemon) {
            Some(Obstacle { reason, fix, .. }) if !is_explained => {
                findings.push(unguarded(case, exposed, &reason, fix));
                is_explained = true;
            }
            Some(Obstacle {
                kind: Some(kind),
                reason,
                fix,
            }) => {
                findings.push(case.finding(kind, reason, fix));
            }
            _ => {}
        }
        if let Ok(status) = &daemon.status {
            findings.extend(complaints(case, daemon.role, status));
        }
    }
    let hosted = case.host.and_then(|it| it.bridges.get(&case.bridge.name));
    if !is_explained {
        let (reason, fix) = lack_of_daemon(case);
        findings.insert(0, unguarded(case, exposed, &reason, fix));
    }
    if let Some((standing, error)) = hosted.and_then(|it| Some((it.standing, it.error.as_ref()?)))
        && (is_explained || standing != Standing::Failed)
    {
        let message = format!("`flow-sync host` does not keep it as its file says: {error}");
        findings.push(case.finding(NOT_IN_FORCE, message, "flow-sync reload".to_owned()));
    }
    findings
}

/// Whether the daemons would put back all that the bridge could lose.
pub(super) fn is_kept(case: &Case<'_>, contents: &Contents) -> bool {
    count_exposed(case, contents) == 0
}

fn writers<'a>(case: &'a Case<'_>) -> impl Iterator<Item = &'a Daemon> {
    case.daemons.iter().filter(|it| !it.role.observes())
}

/// How many flows, groups, meters and TLV mappings a restart would lose for good.
fn count_exposed(case: &Case<'_>, contents: &Contents) -> usize {
    let mut kept = 0;
    for daemon in writers(case).filter(|it| obstacle(case, it).is_none()) {
        if !daemon.role.has_files() || daemon.role == Role::new(Owner::Exclusive, false) {
            return 0;
        }
        // A held flow may be there without some outputs, and an extra one is meant to go.
        kept += (daemon.status.as_ref()).map_or(0, |it| it.in_place + it.held + it.extra);
    }
    let comes_back =
        |it| !case.bridge.is_secure && is_default_normal(it) || contents.is_learned(it);
    let flows = contents
        .flows()
        .filter(|&it| !has_timeout(it) && !comes_back(it));
    match flows.count() {
        0 => 0,
        flows => (flows + contents.resources).saturating_sub(kept),
    }
}

fn unguarded(case: &Case<'_>, exposed: usize, reason: &str, fix: String) -> Finding {
    let has_resources = case.contents.as_ref().is_ok_and(|it| it.resources > 0);
    let what = match has_resources {
        true => format!("{exposed} of its flows, groups, meters and TLV mappings"),
        false => counted(exposed, "flow"),
    };
    let message = format!("a restart could lose {what} for good: {reason}");
    case.finding(UNGUARDED, message, fix)
}

fn obstacle(case: &Case<'_>, daemon: &Daemon) -> Option<Obstacle> {
    let status = match &daemon.status {
        Ok(status) => status,
        Err(silence) => return Some(silent(case, daemon.role, silence)),
    };
    let (name, show) = (name_of(status), case.command("flow-sync status"));
    let not_saving = status.problems.iter().find(|it| it.kind == NOT_SAVING);
    let (kind, reason, fix) = match (status.state, not_saving) {
        _ if status.paused => {
            let (kind, lack) = match status.missing {
                missing if missing == 0 || case.contents.is_err() => (None, String::new()),
                missing => (Some(UNGUARDED), format!(", with {missing} missing already")),
            };
            (
                kind,
                format!("{name} is paused{lack}"),
                case.command("flow-sync resume"),
            )
        }
        // `run` has its files to go back to.
        (_, Some(problem)) if !daemon.role.has_files() => (
            Some(NOT_SAVING),
            format!("{name} {}", problem.message),
            show,
        ),
        // The switch has a finding of its own.
        _ if case.contents.is_err() => return None,
        (SyncState::Disconnected, _) => {
            let reason = format!("{name} says that the switch is {}", status.switch);
            (Some(OUT_OF_SYNC), reason, show)
        }
        (SyncState::Busy, _) => {
            let reason = format!("{name} is too busy to check the bridge");
            (Some("no_answer"), reason, show)
        }
        _ => return None,
    };
    Some(Obstacle { kind, reason, fix })
}

fn silent(case: &Case<'_>, role: Role, silence: &Silence) -> Obstacle {
    let name = &case.bridge.name;
    let hosted = case.host.and_then(|it| it.bridges.get(name));
    let unit = match hosted.map(|it| it.standing) {
        Some(Standing::Kept) => "flow-sync".to_owned(),
        _ if case.is_host_silent => "flow-sync".to_owned(),
        _ if role.has_files() => format!("flow-sync@{name}"),
        _ => format!("flow-sync-guard@{name}"),
    };
    Obstacle {
        // The host's daemon has one finding for all of its bridges.
        kind: (!case.is_host_silent).then_some("no_answer"),
        reason: silence.reason.clone(),
        fix: silence.fix(&quoted(&unit)),
    }
}

/// Why some flows have no daemon, when none is in trouble, and the command that gives them one.
fn lack_of_daemon(case: &Case<'_>) -> (String, String) {
    let hosted = case.host.and_then(|it| it.bridges.get(&case.bridge.name));
    let reason = match (
        hosted.map(|it| (it.standing, &it.error)),
        writers(case).next(),
    ) {
        (_, Some(run)) => format!("`flow-sync {}` restores only its own", run.role),
        (Some((Standing::Failed, Some(error))), _) => {
            let reason = format!("`flow-sync host` has failed with it: {error}");
            return (reason, "flow-sync reload".to_owned());
        }
        (Some((Standing::LeftAlone, _)), _) => "the host's file has `guard = false` for it".into(),
        _ if !case.daemons.is_empty() => "its daemons have --observe, and write nothing".into(),
        (Some(_), _) => "`flow-sync host` has yet to take it up".into(),
        _ => "no daemon keeps it; start a guard, or `flow-sync host` for all bridges".into(),
    };
    // A guard that observes has the lock on its own folder, which may be the usual one.
    let is_taken = (case.daemons.iter()).any(|it| it.role == Role::new(Owner::Guard, true));
    let folder = if is_taken { "/guard" } else { "" };
    let guard = format!("{} --state-dir {STATE_DIR}{folder}", case.command("guard"));
    (reason, case.shell.flow_sync(&guard))
}

/// What a daemon that writes reports, apart from its own obstacle.
fn complaints(case: &Case<'_>, role: Role, status: &DaemonStatus) -> Vec<Finding> {
    let (name, show) = (name_of(status), case.command("flow-sync status"));
    let is_news = |it: &&JsonProblem| {
        let is_obstacle = it.kind == NOT_SAVING && !role.has_files() && !status.paused;
        it.critical && !is_obstacle && !FOUND_ANYWAY.contains(&&*it.kind)
    };
    let pass_on = |problem: &JsonProblem| {
        let kind = PASSED_ON.into_iter().find(|it| *it == problem.kind);
        let fix = match kind {
            Some(NOT_IN_FORCE) => case.command("flow-sync reload"),
            _ => show.clone(),
        };
        let message = format!("{name} says: {}", problem.message);
        case.finding(kind.unwrap_or(OUT_OF_SYNC), message, fix)
    };
    let mut findings = Vec::from_iter(status.problems.iter().filter(is_news).map(pass_on));
    if case.contents.is_err() || is_idle(status) {
        return findings;
    }
    if status.held > 0 {
        let first = (status.holds.first()).map_or(String::new(), |it| format!(", as with {it}"));
        let mut message = format!(
            "{name} cannot install {}{first}",
            counted(status.held, "flow")
        );
        let mut fix = show;
        if !role.has_files() {
            message += "; have it forget them if the cause is there to stay";
            fix = case.command("flow-sync forget") + " --held";
        }
        findings.push(case.finding("held", message, fix));
    } else if findings.is_empty() && (status.missing > 0 || status.state == SyncState::Incomplete) {
        findings.push(case.finding(OUT_OF_SYNC, format!("{name} says: {status}"), show));
    }
    findings
}

/// Whether it is making no repairs, so that its counts say nothing new.
fn is_idle(status: &DaemonStatus) -> bool {
    status.paused || matches!(status.state, SyncState::Busy | SyncState::Disconnected)
}

fn name_of(status: &DaemonStatus) -> String {
    format!("`flow-sync {}` (pid {})", status.command, status.pid)
}
