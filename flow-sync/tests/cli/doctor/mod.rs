//! `flow-sync doctor`

mod bridges;
mod daemons;
mod dead_ports;
mod neutron;
mod ports;

use std::env;
use std::path::Path;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::{Lab, Outcome};

#[derive(Debug)]
struct Finding {
    kind: String,
    bridge: Option<String>,
    message: String,
    fix: String,
}

impl Finding {
    #[track_caller]
    fn says(&self, needle: &str) -> &Self {
        assert!(self.message.contains(needle), "no {needle:?} in {self:#?}");
        self
    }

    /// Runs the fix in a shell, as a user would.
    #[track_caller]
    fn mend(&self, lab: &Lab) {
        let ours = Path::new(env!("CARGO_BIN_EXE_flow-sync")).parent().unwrap();
        let mut shell = lab.ovs.command("bash");
        let others = env::var_os("PATH").unwrap();
        let path = env::join_paths(
            [ours.to_owned()]
                .into_iter()
                .chain(env::split_paths(&others)),
        );
        shell
            .args(["-o", "pipefail", "-c", &self.fix])
            .current_dir(lab.path(""));
        lab.spawn_command(shell.env("PATH", path.unwrap()))
            .finish()
            .exits(0);
    }
}

/// The timeout is generous, so that a loaded machine does not look like a stalled switch.
fn doctor(lab: &Lab, args: &str) -> Vec<Finding> {
    findings(&lab.flow_sync(&format!("doctor --json --timeout 50s {args}")))
}

#[track_caller]
fn findings(outcome: &Outcome) -> Vec<Finding> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let finding = |it: &Value| Finding {
        kind: text(&it["kind"]).unwrap(),
        bridge: text(it.get("bridge").unwrap()),
        message: text(&it["message"]).unwrap(),
        fix: text(&it["fix"]).unwrap(),
    };
    let json = outcome.json();
    let list = json["findings"].as_array();
    let findings = Vec::from_iter(list.unwrap_or_else(|| panic!("{json}")).iter().map(finding));
    outcome.exits(i32::from(!findings.is_empty()));
    findings
}

fn kinds(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|it| &*it.kind).collect()
}

/// Checks that the host has just these findings now.
#[track_caller]
fn expect<const N: usize>(lab: &Lab, expected: [&str; N]) -> [Finding; N] {
    let found = doctor(lab, "");
    assert_eq!(kinds(&found), expected, "{found:#?}");
    found.try_into().unwrap()
}

/// The same, for what a daemon or the switch notices in its own time.
#[track_caller]
fn wait_for<const N: usize>(lab: &Lab, expected: [&str; N]) -> [Finding; N] {
    let mut found = Vec::new();
    let result = wait_until("the findings", || {
        found = doctor(lab, "");
        kinds(&found) == expected
    });
    assert!(result.is_ok(), "expected {expected:?}, found {found:#?}");
    found.try_into().unwrap()
}
