//! What has changed, and the ways back.

mod confirm;
mod history;
mod rollback;

use std::fs;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::{Lab, Outcome};

const HISTORY: &str = "state/br0.history";

/// Runs a verb on `br0` and the folder `state`.
fn on_state(lab: &Lab, verb: &str, args: &str) -> Outcome {
    lab.flow_sync(&format!("{verb} br0 --state-dir state {args}"))
}

fn revisions(lab: &Lab, args: &str) -> Vec<Value> {
    let mut json = on_state(lab, "history", &format!("--json {args}")).json();
    serde_json::from_value(json["revisions"].take()).unwrap_or_default()
}

/// Each revision's cause, and how much it added, modified and deleted.
fn summary(lab: &Lab, args: &str) -> Vec<String> {
    let line = |it: &Value| {
        let cause = it["cause"].as_str().unwrap();
        format!(
            "{cause} +{} ~{} -{}",
            it["added"], it["modified"], it["deleted"]
        )
    };
    revisions(lab, args).iter().map(line).collect()
}

#[track_caller]
fn wait_for_revisions(lab: &Lab, count: usize) {
    wait_until("the revisions", || revisions(lab, "").len() >= count).unwrap();
}

/// Waits until the latest revision has what the bridge has now, and returns its number.
#[track_caller]
fn recorded(lab: &Lab) -> u64 {
    let sorted = |outcome: Outcome| {
        let mut lines = Vec::from_iter(outcome.stdout.lines().map(str::to_owned));
        lines.sort_unstable();
        lines
    };
    let (live, mut number, mut kept) = (sorted(lab.flow_sync("dump br0")), 0, Vec::new());
    let waited = wait_until("a revision", || {
        number = revisions(lab, "")
            .last()
            .map_or(0, |it| it["revision"].as_u64().unwrap());
        kept = sorted(on_state(lab, "dump", &format!("--at {number}")));
        kept == live
    });
    assert!(waited.is_ok(), "{kept:#?} is not {live:#?}");
    number
}

/// Makes every revision one of an earlier boot. No daemon may be running.
fn reboot(lab: &Lab) {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let (boot, mut bytes) = (boot.trim().as_bytes(), fs::read(lab.path(HISTORY)).unwrap());
    while let Some(at) = bytes.windows(boot.len()).position(|it| it == boot) {
        bytes[at] = b'x';
    }
    fs::write(lab.path(HISTORY), bytes).unwrap();
}

fn add_legacy_flows(lab: &Lab) {
    for flow in [
        "in_port=1,actions=strip_vlan,output:2",
        "in_port=2,actions=mod_vlan_vid:5,output:1",
        "in_port=3,actions=mod_nw_src:192.0.2.1,output:1",
    ] {
        lab.add_flow_over("OpenFlow10", flow);
    }
}

/// The flows, and whether a packet's tag is replaced, which no dump shows.
fn legacy_state(lab: &Lab) -> (Vec<String>, bool) {
    let trace = lab.ovs.trace("br0", "in_port=2,dl_vlan=7").unwrap();
    let replaces_tag = trace.to_string().contains("pop_vlan,push_vlan(vid=5");
    (lab.flows_in("OpenFlow10"), replaces_tag)
}
