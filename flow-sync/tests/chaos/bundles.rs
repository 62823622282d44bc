//! Whatever strikes in the middle of a bundle, the bridge holds the old flows or the new ones.

use testkit::command::guard::many_flows;
use testkit::command::relay::{BUNDLE_POINTS, Point, relayed};
use testkit::command::{BASE, EXTRA, base_and};
use testkit::each;

use crate::scene::{Blow, Scene, VERBS, Verb};

fn delete_flows(scene: &mut Scene) {
    scene.lab.ofctl("del-flows br0");
}

/// Interrupts a repair at each point, and for `run` a reload too.
fn survives(blow: Blow, points: &[Point]) {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        for &point in points {
            println!("{verb:?} at {point:?}");
            scene.interrupt(delete_flows, point, blow);
            scene.settle();
            if verb == Verb::Run {
                scene.interrupt(Scene::change_version, point, blow);
                scene.settle();
            }
        }
        let log = scene.daemon().log();
        assert!(!log.contains("has not answered"), "it waited for a timeout");
    });
}

#[test]
fn a_connection_that_is_cut_anywhere_in_a_bundle_leaves_no_mixture() {
    survives(Blow::Cut, &BUNDLE_POINTS);
}

#[test]
fn a_switch_that_dies_anywhere_in_a_bundle_is_restored_without_a_timeout() {
    survives(Blow::KillSwitch, &BUNDLE_POINTS);
}

#[test]
fn a_switch_that_dies_with_the_commit_unread_is_restored_without_a_timeout() {
    survives(Blow::StallSwitch, &[Point::Commit]);
}

#[test]
fn flow_sync_killed_anywhere_in_a_bundle_leaves_no_mixture() {
    survives(Blow::KillDaemon, &BUNDLE_POINTS);
}

#[test]
fn flow_sync_told_to_stop_in_a_bundle_exits_at_once_and_leaves_no_mixture() {
    survives(Blow::StopDaemon, &[Point::Add(3), Point::CommitReply]);
}

#[test]
fn a_bundle_that_times_out_is_never_half_applied_and_is_sent_again() {
    let cases = [
        (Verb::Run, Point::Add(3)),
        (Verb::Run, Point::Commit),
        (Verb::Guard, Point::Add(3)),
    ];
    each(&cases, |(verb, point)| {
        let mut scene = Scene::new(verb);
        scene.interrupt(delete_flows, point, Blow::Timeout);
        scene.settle();
        scene.daemon().wait_for_log("dropped a bundle");
    });
}

#[test]
fn a_change_is_not_committed_to_a_bridge_that_was_emptied_meanwhile() {
    let mut scene = Scene::new(Verb::Run);
    let trap = scene.relay.trap(Point::Barrier);
    scene.change_version();
    let held = trap.wait();
    delete_flows(&mut scene);
    held.release();
    scene.settle();
}

/// The bridge is empty already, so no monitor update tells of the flush.
#[test]
fn a_flush_that_takes_the_groups_and_meters_from_under_a_repair_costs_no_flow() {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        let before = scene.lab.contents();
        scene.interrupt(delete_flows, Point::Commit, Blow::Flush);
        scene.settle();
        assert_eq!(scene.lab.contents(), before);
    });
}

/// OpenFlow has no conditional commit, so the change lands on an empty bridge.
#[test]
fn a_loss_between_the_barrier_and_the_commit_of_a_change_is_mended_by_the_next_bundle() {
    let mut scene = Scene::new(Verb::Run);
    let trap = scene.relay.trap(Point::Commit);
    scene.change_version();
    let held = trap.wait();
    delete_flows(&mut scene);
    held.release();
    assert_eq!(scene.converge().len(), 1);
}

#[test]
fn apply_does_not_claim_success_for_a_change_that_landed_on_an_emptied_bridge() {
    let (lab, relay) = relayed();
    let flows = base_and(&[EXTRA]);
    lab.add_flows(&BASE);
    lab.write("main.flows", &flows);
    let trap = relay.trap(Point::Commit);
    let apply = relay.spawn("apply br0 main.flows");
    let held = trap.wait();
    lab.ofctl("del-flows br0");
    held.release();
    apply.finish().exits(0);
    lab.assert_flows(&flows);
}

#[test]
fn a_loss_that_takes_many_reads_to_hear_of_is_repaired_in_one_bundle() {
    let mut scene = Scene::new(Verb::Run);
    let flows = many_flows(3000, 1);
    scene.lab.write("main.flows", &flows);
    scene.daemon().wait_for_log("reloaded");
    scene.relay.take_tables();
    delete_flows(&mut scene);
    scene.lab.wait_for_flows(&flows);
    let sizes: Vec<usize> = scene.relay.take_tables().iter().map(Vec::len).collect();
    assert_eq!(sizes, [flows.len()]);
}

#[test]
fn apply_says_whether_the_outcome_of_a_cut_bundle_is_unknown() {
    let mut scene = Scene::new(Verb::Guard);
    for (point, is_applied) in [(Point::Barrier, false), (Point::CommitReply, true)] {
        let trap = scene.relay.trap(point);
        let apply = scene.relay.spawn("apply br0 main.flows");
        trap.wait().cut();
        let outcome = apply.finish();
        assert_eq!(outcome.exits(2).stderr.contains("unknown"), is_applied);
        assert_eq!(scene.lab.flows() != scene.table(), is_applied);
    }
    assert!(!scene.daemon().log().contains("repaired"));
}

#[test]
fn the_witness_sees_a_table_that_lacks_one_flow_however_soon_it_is_mended() {
    let mut scene = Scene::new(Verb::Run);
    let trap = scene.relay.trap(Point::Add(3));
    delete_flows(&mut scene);
    trap.wait().swallow();
    scene.daemon().wait_for_log("repaired");
    scene.lab.crash();
    let sizes: Vec<usize> = scene.converge().iter().map(Vec::len).collect();
    assert_eq!(sizes, [scene.table().len() - 1]);
}

#[test]
fn a_guard_keeps_the_meters_and_mappings_that_an_interrupted_restore_put_back() {
    each(&[Point::Add(3), Point::CommitReply], |point| {
        let mut scene = Scene::new(Verb::Guard);
        let lab = scene.lab.clone();
        lab.ofctl("add-meter br0 meter=7,pktps,band=type=drop,rate=10");
        lab.ofctl("add-tlv-map br0 {class=0x102,type=0x81,len=4}->tun_metadata7");
        lab.wait_for_saved("meter=7");
        lab.wait_for_saved("tun_metadata7");
        scene.interrupt(|_| lab.crash(), point, Blow::Cut);
        scene.settle();
        lab.settle();
        assert!(lab.ofctl("dump-meters br0").contains("meter=7"));
        assert!(lab.ofctl("dump-tlv-map br0").contains("tun_metadata7"));
    });
}
