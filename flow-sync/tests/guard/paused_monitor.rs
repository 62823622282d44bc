//! A paused monitor never reports the deletion of a flow that was rewritten during the pause, so a
//! bridge that was emptied does not look empty.

use rustix::process::Signal;
use testkit::command::guard::{many_flows, pause_monitor};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, Lab, Process};

/// A bridge with `BASE` and 1,000 more flows, and a guard that has saved them and is now stalled.
fn stalled() -> (Lab, Process) {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.add_flows(&many_flows(1000, 1));
    let guard = lab.guard("");
    lab.wait_for_save();
    guard.signal(Signal::STOP);
    (lab, guard)
}

#[track_caller]
fn wait_for_old_flows(lab: &Lab) {
    lab.wait_for_at_least(&many_flows(1000, 1));
    lab.wait_for_at_least(&[DROP]);
    // The guard was never told of the rewrite, so either version will do.
    let flows = lab.flows();
    assert!(flows.iter().any(|flow| flow.contains("in_port=1 ")));
}

fn is_a_loss(empty: fn(&Lab), written_afterwards: &[&str]) {
    let (lab, guard) = stalled();
    pause_monitor(&lab);
    lab.add_flows(&[DIVERTED]);
    empty(&lab);
    lab.add_flows(written_afterwards);
    guard.signal(Signal::CONT);
    wait_for_old_flows(&lab);
    lab.wait_for_at_least(written_afterwards);
    guard.wait_for_mention("behind");
    lab.assert_survives_a_crash();
}

#[test]
fn a_flush_is_a_loss() {
    is_a_loss(Lab::flush, &[]);
}

#[test]
fn a_flush_is_a_loss_though_the_owner_writes_afterwards() {
    is_a_loss(Lab::flush, &[EXTRA, CANARY]);
}

#[test]
fn a_bare_del_flows_is_a_loss() {
    is_a_loss(Lab::delete_all, &[]);
}

#[test]
fn a_bare_del_flows_is_a_loss_though_the_owner_writes_afterwards() {
    is_a_loss(Lab::delete_all, &[EXTRA]);
}

#[test]
fn a_delete_from_before_the_pause_and_the_flush_stands() {
    let (lab, guard) = stalled();
    lab.ofctl("del-flows br0 table=9");
    pause_monitor(&lab);
    lab.add_flows(&[DIVERTED]);
    lab.flush();
    guard.signal(Signal::CONT);
    wait_for_old_flows(&lab);
    lab.settle();
    assert!(!lab.flows().contains(&CANARY.into()));
}

#[test]
fn deletes_that_leave_an_old_flow_are_intent_whether_reported_or_not() {
    let (lab, guard) = stalled();
    pause_monitor(&lab);
    lab.add_flows(&many_flows(10, 2));
    lab.ofctl("del-flows br0 table=5");
    lab.ofctl("del-flows br0 table=6");
    guard.signal(Signal::CONT);
    lab.settle();
    lab.assert_flows(&BASE);
    lab.assert_survives_a_crash();
}
