//! `flow-sync test`

mod bad_input;
mod names;
mod reports;
mod verdicts;

use testkit::command::{Lab, Outcome};

/// Tests `main.flows` with `main.packets`. The lab's own switch plays the system's.
fn test(lab: &Lab, flows: &[&str], packets: &[&str], flags: &str) -> Outcome {
    lab.write("main.flows", flows);
    lab.write("main.packets", packets);
    lab.flow_sync(&format!("test main.flows --packets main.packets {flags}"))
}

#[track_caller]
fn assert_all_pass(flows: &[&str], packets: &[&str], flags: &str) {
    let summary = format!("{} passed, 0 failed\n", packets.len());
    let outcome = test(&Lab::without_bridge(), flows, packets, flags);
    assert_eq!(outcome.exits(0).stdout, summary);
}
