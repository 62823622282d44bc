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
