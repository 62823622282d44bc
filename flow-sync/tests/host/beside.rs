//! The host leaves a bridge to a daemon of its own.

use testkit::command::guard::stop;
use testkit::command::{BASE, DROP};

use super::*;

#[test]
fn a_guard_takes_its_bridge_from_the_host_and_gives_it_back() {
    let lab = two_bridges();
    let host = host(&lab, "");
    let guard = lab.guard("");
    assert_eq!(kept_by(&lab, "br0", "guard"), u64::from(guard.id()));
    lab.crash();
    lab.wait_for_flows(&BASE);
    wait_for_flows(&lab, "br1", &[DROP]);

    stop(guard);
    assert_eq!(kept_by(&lab, "br0", "guard"), u64::from(host.id()));
    lab.crash();
    lab.wait_for_flows(&BASE);
}

#[test]
fn run_keeps_its_bridge_whether_it_comes_first_or_later() {
    let lab = two_bridges();
    let first = lab.run("main.flows");
    let _host = host(&lab, "");
    assert_eq!(kept_by(&lab, "br0", "run"), u64::from(first.id()));
    lab.write("br1.flows", &[DROP]);
    let later = lab.spawn("run br1 br1.flows");
    assert_eq!(kept_by(&lab, "br1", "run"), u64::from(later.id()));
}

#[test]
fn an_observer_is_no_reason_to_leave_a_bridge() {
    let lab = two_bridges();
    let _observer = lab.run("main.flows --observe");
    let _host = host(&lab, "");
    lab.crash();
    lab.wait_for_flows(&BASE);
}

#[test]
fn with_no_host_the_table_shows_the_daemons_and_the_bridges_without() {
    let lab = two_bridges();
    let _guard = lab.guard("");
    let status = status_when(&lab, |it| {
        it["in_sync"] == true && row(it, "br1").is_object()
    });
    assert!(status["host"].is_null() && row(&status, "br1")["in_sync"].is_null());
    lab.flow_sync("reload")
        .fails_with("no `flow-sync host` is running");
}

#[test]
fn the_host_does_not_bring_back_what_went_while_another_guard_had_the_bridge() {
    let lab = two_bridges();
    let host = host(&lab, "");
    let guard = lab.spawn("guard br0 --state-dir elsewhere");
    guard.wait_for_mention("guarding");
    assert_eq!(kept_by(&lab, "br0", "guard"), u64::from(guard.id()));
    wait_until("the old snapshot to go", || {
        !lab.path("state/br0.store").exists()
    })
    .unwrap();
    drop(guard);
    lab.crash();
    assert_eq!(kept_by(&lab, "br0", "guard"), u64::from(host.id()));
    assert!(lab.flows().is_empty());
}
