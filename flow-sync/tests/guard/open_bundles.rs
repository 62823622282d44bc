//! What the owner writes while the restoring bundle is open is never overwritten, however briefly.
//!
//! The relay holds the bundle, and dumps the bridge after each commit before the guard can react.

use std::sync::Arc;

use rustix::process::Signal;
use testkit::command::guard::{GUARD, many_flows, pause_monitor};
use testkit::command::relay::{Held, Point, Relay, relayed};
use testkit::command::{Lab, Process};
use testkit::each;

const COUNT: u32 = 2000;

/// Crashes a guarded switch, and holds the restore at `point`.
fn restore_until(point: Point) -> (Arc<Lab>, Relay, Process, Held) {
    let (lab, relay) = relayed();
    lab.add_flows(&many_flows(COUNT, 1));
    let guard = relay.spawn(GUARD);
    lab.wait_for_save();
    let trap = relay.trap(point);
    lab.crash();
    (lab, relay, guard, trap.wait())
}

/// The table once the owner has rewritten every hundredth flow, and those flows.
fn rewrite() -> (Vec<String>, Vec<String>) {
    let mut table = many_flows(COUNT, 1);
    let rewritten = Vec::from_iter(many_flows(COUNT, 2).into_iter().step_by(100));
    for (old, new) in table.iter_mut().step_by(100).zip(&rewritten) {
        old.clone_from(new);
    }
    (table, rewritten)
}

#[track_caller]
fn assert_every_commit_kept(relay: &Relay, flows: &[String]) {
    let tables = relay.take_tables();
    assert!(!tables.is_empty(), "no commit was witnessed");
    for table in tables {
        let overwritten = flows.iter().filter(|flow| !table.contains(flow));
        assert_eq!(overwritten.count(), 0, "flows got their old actions back");
    }
}

#[test]
fn a_flow_that_is_rewritten_before_the_barrier_keeps_its_new_actions() {
    each(&[Point::Open, Point::Add(1000), Point::Barrier], |point| {
        let (lab, relay, _guard, held) = restore_until(point);
        let (table, rewritten) = rewrite();
        lab.add_flows(&rewritten);
        held.release();
        lab.wait_for_at_least(&table);
        assert_every_commit_kept(&relay, &rewritten);
    });
}

#[test]
fn it_keeps_them_though_a_paused_monitor_reports_it_late() {
    let (lab, relay, guard, held) = restore_until(Point::Barrier);
    let (table, rewritten) = rewrite();
    guard.signal(Signal::STOP);
    pause_monitor(&lab);
    lab.add_flows(&rewritten);
    held.release();
    guard.signal(Signal::CONT);
    lab.wait_for_at_least(&table);
    assert_every_commit_kept(&relay, &rewritten);
}

#[test]
fn a_flow_that_is_written_and_deleted_before_the_barrier_stays_away() {
    let (lab, relay, _guard, held) = restore_until(Point::Barrier);
    let table = many_flows(COUNT, 1);
    // Without a second flow, the delete would empty the bridge.
    lab.add_flows(&table[..2]);
    lab.ofctl("del-flows br0 table=5,reg0=1");
    held.release();
    lab.wait_for_at_least(&table[1..]);
    let tables = relay.take_tables();
    assert!(!tables.iter().any(|seen| seen.contains(&table[0])));
}

/// The protocol cannot close this window: the commit is already on its way.
#[test]
fn a_flow_that_is_rewritten_just_before_the_commit_gets_its_new_actions_back() {
    let (lab, _relay, guard, held) = restore_until(Point::Commit);
    let (table, rewritten) = rewrite();
    lab.add_flows(&rewritten);
    held.release();
    guard.wait_for_mention("repaired");
    lab.wait_for_at_least(&table);
}
