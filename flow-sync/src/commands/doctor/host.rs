//! Findings about the whole host: its hold, its daemon, and a switch that cannot be read.

use flow_programmer::default_run_dir;

use super::rows::{Rows, is_bridge_name};
use super::shell::{self, Shell};
use super::silence::{Cause, Silence};
use super::{Case, Unread, contents, listed};
use crate::control::{self, HostStatus, NOT_IN_FORCE, Standing};
use crate::output::{Finding, counted};

const SWITCH_UNIT: &str = "ovs-vswitchd";

pub(super) fn restore_wait(rows: &Rows, shell: &Shell) -> Option<Finding> {
    let cancel = shell.flow_sync("hitless cancel");
    if !rows.restore_wait {
        let message = "`flow-sync hitless` has begun to end a hold and not finished, so \
                       controllers may still be demoted";
        return (rows.has_hold_mark)
            .then(|| Finding::on_host(None, "hold", message.to_owned(), cancel));
    }
    let (cause, fix) = match rows.has_hold_mark {
        true => ("`flow-sync hitless` has set flow-restore-wait", cancel),
        false => (
            "flow-restore-wait is set",
            shell.vsctl([
                "remove",
                "Open_vSwitch",
                ".",
                "other_config",
                "flow-restore-wait",
            ]),
        ),
    };
    let mut message = format!(
        "{cause}, so a switch that starts under it forwards no new traffic; clear it unless a \
         restart is under way"
    );
    let controlled = rows.bridges.iter().filter(|it| it.has_controller);
    let names = listed(controlled.map(|it| &*it.name));
    if !names.is_empty() {
        message += &format!("; such a switch then flushes the bridges with a controller: {names}");
    }
    Some(Finding::on_host(None, "restore_wait", message, fix))
}

/// What is wrong with `flow-sync host` itself.
pub(super) fn daemon(
    answer: &Result<Option<HostStatus>, Silence>,
    shell: &Shell,
    is_whole: bool,
) -> Vec<Finding> {
    let host = match answer {
        Ok(Some(host)) => host,
        Ok(None) => return Vec::new(),
        Err(silence) => {
            let (message, fix) = (silence.reason.clone(), silence.fix("flow-sync"));
            return vec![Finding::on_host(None, "no_answer", message, fix)];
        }
    };
    let mut findings = Vec::from_iter(host.problem().map(|problem| {
        let (kind, fix) = match host.config_error {
            Some(_) => (NOT_IN_FORCE, "flow-sync reload"),
            None => ("out_of_sync", "systemctl restart flow-sync"),
        };
        let message = format!("`flow-sync host` says that {problem}");
        Finding::on_host(None, kind, message, fix.to_owned())
    }));
    for (name, bridge) in &host.bridges {
        if let (true, Standing::Absent, Some(error)) = (is_whole, bridge.standing, &bridge.error) {
            let fix = shell.vsctl(["add-br", name, "--", "set-fail-mode", name, "secure"]);
            let message = format!("`flow-sync host` says that {error}");
            findings.push(Finding::on_host(Some(name), NOT_IN_FORCE, message, fix));
        }
    }
    findings
}

/// One finding for each bridge that gave no answer, or one for all if the switch is at fault.
pub(super) async fn unread_bridges(cases: &[Case<'_>]) -> Vec<Finding> {
    let silences = cases.iter().filter_map(|case| match &case.contents {
        Err(Unread::Silent(silence)) => Some((case, silence)),
        _ => None,
    });
    let silences = Vec::from_iter(silences);
    let Some(&(case, first)) = silences.first() else {
        return Vec::new();
    };
    let unchecked = counted(silences.len(), "bridge");
    let is_unmade = |it: &(&Case<'_>, _)| lacks_datapath(it.0);
    if !is_running(case.rows).await && !silences.iter().all(is_unmade) {
        let message = format!(
            "ovs-vswitchd is not running, or its sockets are not in {:?} and OVS_RUNDIR must say \
             where they are; the flows of {unchecked} were not checked",
            default_run_dir()
        );
        let fix = format!("systemctl start {SWITCH_UNIT}");
        return vec![Finding::on_host(None, "switch_down", message, fix)];
    }
    let is_shared = first.cause != Cause::NotListening
        && silences.iter().all(|it| it.1.cause == first.cause)
        && cases.iter().all(|it| it.contents.is_err());
    if is_shared && silences.len() > 1 {
        let message = format!(
            "the flows of {unchecked} were not checked: {}",
            first.reason
        );
        return vec![Finding::on_host(
            None,
            "no_answer",
            message,
            first.fix(SWITCH_UNIT),
        )];
    }
    silences.into_iter().map(unread_bridge).collect()
}

fn unread_bridge((case, silence): (&Case<'_>, &Silence)) -> Finding {
    let (bridge, types) = (case.bridge, &case.rows.datapath_types);
    if silence.cause != Cause::NotListening {
        let message = format!("its flows were not checked: {}", silence.reason);
        return case.finding("no_answer", message, silence.fix(SWITCH_UNIT));
    }
    let usual = (types.iter().find(|it| *it == "system")).or(types.first());
    let Some(usual) = usual.filter(|_| lacks_datapath(case)) else {
        let message = format!(
            "ovs-vswitchd has not made this bridge, or has lost its socket {:?}; its log says why",
            contents::socket(&bridge.name)
        );
        let fix = format!("systemctl restart {SWITCH_UNIT}");
        return case.finding("bridge_error", message, fix);
    };
    let message = format!(
        "ovs-vswitchd cannot make this bridge, as its datapath_type is {:?} and the switch has only {}",
        bridge.datapath_type,
        listed(types.iter().map(String::as_str))
    );
    let setting = format!("datapath_type={}", shell::value(usual));
    let fix = case.shell.vsctl(["set", "bridge", &bridge.name, &setting]);
    case.finding("bridge_error", message, fix)
}

fn lacks_datapath(case: &Case<'_>) -> bool {
    let (wanted, types) = (&case.bridge.datapath_type, &case.rows.datapath_types);
    !wanted.is_empty() && !types.is_empty() && !types.contains(wanted)
}

/// Whether anything listens for any of the bridges.
async fn is_running(rows: &Rows) -> bool {
    for bridge in rows.bridges.iter().filter(|it| is_bridge_name(&it.name)) {
        if !matches!(
            control::connect(&contents::socket(&bridge.name)).await,
            Ok(None)
        ) {
            return true;
        }
    }
    false
}
