//! Findings about a bridge's own settings, and about what they keep from being read.

use ofproto::Version;

use super::contents::{Contents, is_default_normal, needs_1_0};
use super::protection::STATE_DIR;
use super::rows::TableLimit;
use super::{Case, Unread, listed, protection};
use crate::output::{Finding, counted};

pub(super) fn check(case: &Case<'_>) -> Vec<Finding> {
    let contents = match &case.contents {
        Ok(contents) => contents,
        Err(Unread::NoVersion) => return vec![no_version(case)],
        Err(Unread::InvalidName) => return vec![invalid_name(case)],
        // The cause may be the whole switch's.
        Err(Unread::Silent(_)) => return Vec::new(),
    };
    let mut findings = Vec::from_iter(standalone(case, contents));
    let limits = case.bridge.limits.iter();
    findings.extend(limits.filter_map(|it| full_table(case, contents, it)));
    findings.extend(oversized_flows(case, contents));
    findings.extend(unread_groups(case, contents));
    findings
}

fn no_version(case: &Case<'_>) -> Finding {
    let message = format!(
        "it allows only {}, and flow-sync needs OpenFlow 1.3 or later; no daemon can restore its \
         flows, and they were not checked",
        listed(case.bridge.protocols.iter().map(String::as_str))
    );
    case.finding("protocols", message, allow_versions(case))
}

fn allow_versions(case: &Case<'_>) -> String {
    let name = &case.bridge.name;
    (case.shell).vsctl([
        "add",
        "bridge",
        name,
        "protocols",
        "OpenFlow13",
        "OpenFlow15",
    ])
}

fn invalid_name(case: &Case<'_>) -> Finding {
    let message = "ovs-vswitchd ignores this bridge, as its name is empty or has a slash";
    let fix = case.shell.vsctl(["del-br", &case.bridge.name]);
    case.finding("bridge_error", message.to_owned(), fix)
}

fn standalone(case: &Case<'_>, contents: &Contents) -> Option<Finding> {
    let (bridge, count) = (case.bridge, contents.flows().count());
    let has_normal = contents.flows().any(is_default_normal);
    // It is a learning switch already, as OVN's provider bridges are meant to be.
    if bridge.is_secure || has_normal && contents.flows().all(is_default_normal) {
        return None;
    }
    let when = match bridge.has_controller {
        true => "when it loses its controller",
        false => "when it loses its flows, as in a restart",
    };
    let mut message = format!(
        "its fail mode is standalone, so it becomes a learning switch {when}; that can make a \
         loop, or join networks that the flows keep apart"
    );
    let mut fix = case.shell.vsctl(["set-fail-mode", &bridge.name, "secure"]);
    // No daemon restores the switch's own flow.
    let is_restored = !has_normal && protection::is_kept(case, contents);
    let loses_flows = !bridge.has_controller && count > 0 && !is_restored;
    if loses_flows && contents.flows().any(needs_1_0) {
        message += "; a change of the mode flushes the bridge, and no file can hold some of its \
                    flows, so start a guard first, and then set the mode to secure";
        let guard = format!("{} --state-dir {STATE_DIR}", case.command("guard"));
        fix = case.shell.flow_sync(&guard);
    } else if loses_flows {
        message += "; a change of the mode flushes the bridge, so the fix puts the flows back";
        let (dump, apply) = (
            case.command("flow-sync dump"),
            case.command("flow-sync apply"),
        );
        let print = "printf '%s\\n' \"$flows\"";
        fix = format!(
            "flows=$({dump}) && {print} | flow-sync check - && {fix} && {print} | {apply} -"
        );
    }
    Some(case.finding("standalone", message, fix))
}

fn full_table(case: &Case<'_>, contents: &Contents, limit: &TableLimit) -> Option<Finding> {
    let flows = || contents.flows().filter(|it| it.table() == limit.table);
    let count = flows().count();
    // A limit of zero closes a table on purpose, and one on learned flows is there to be reached.
    if limit.flows == 0 || count < limit.flows || flows().any(|it| contents.is_learned(it)) {
        return None;
    }
    let message = format!(
        "table {} has {} and a limit of {}, so the switch refuses any more",
        limit.table,
        counted(count, "flow"),
        limit.flows
    );
    let (row, setting) = (limit.row.to_string(), format!("flow_limit={}", 2 * count));
    let fix = case.shell.vsctl(["set", "flow_table", &row, &setting]);
    Some(case.finding("table_full", message, fix))
}

fn oversized_flows(case: &Case<'_>, contents: &Contents) -> Option<Finding> {
    let count = Some(contents.oversized_flows).filter(|&it| it > 0)?;
    let message = format!(
        "the switch leaves {} out of its dumps for passing 64 KiB; such a flow cannot be checked \
         or guarded, so have its owner put the outputs in a group",
        counted(count, "flow")
    );
    let version = case.bridge.version().unwrap_or(Version::V1_3);
    let fix = case.command(&format!("ovs-ofctl -O {version} dump-tables"));
    Some(case.finding("unchecked", message, fix))
}

fn unread_groups(case: &Case<'_>, contents: &Contents) -> Option<Finding> {
    let count = Some(contents.unread_groups).filter(|&it| it > 0)?;
    let groups = counted(count, "group");
    let (message, fix) = match case.bridge.version() {
        Some(Version::V1_5) => (
            format!("{groups} could not be understood, and so not checked"),
            case.command("flow-sync dump") + " | flow-sync check -",
        ),
        _ => (
            format!(
                "{groups} cannot be checked or guarded: one is so large that a request before \
                 OpenFlow 1.5 could abort the switch"
            ),
            allow_versions(case),
        ),
    };
    Some(case.finding("unchecked", message, fix))
}
