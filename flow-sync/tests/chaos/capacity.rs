//! A full flow table. One that evicts also refuses, unless it holds flows with timeouts.

use testkit::command::relay::Point;
use testkit::command::{BASE, Lab, base_and};
use testkit::each;

use crate::scene::{Scene, Verb};

#[test]
fn a_change_that_does_not_fit_is_named_changes_nothing_and_lands_when_there_is_room() {
    each(&["refuse", "evict"], |policy| {
        let mut scene = Scene::new(Verb::Run);
        let old = scene.table();
        scene.lab.limit_table(2, policy);
        scene.change_version();
        scene.daemon().wait_for_log("keeping the last good state");
        for words in ["main.flows:", "the table is full; raise its flow_limit"] {
            scene.daemon().wait_for_mention(words);
        }
        scene.lab.assert_flows(&old);
        scene.lab.lift_limit();
        scene.settle();
    });
}

#[test]
fn a_repair_that_does_not_fit_names_what_is_held_and_ends_when_there_is_room() {
    let cases = [Verb::Run, Verb::Guard].map(|verb| [(verb, "refuse"), (verb, "evict")]);
    each(cases.as_flattened(), |(verb, policy)| {
        let mut scene = Scene::new(verb);
        scene.lose_flows_that_no_longer_fit(policy);
        scene.daemon().wait_for_log("2 held");
        scene.daemon().wait_for_log("the table is full");
        scene.lab.lift_limit();
        scene.settle();
    });
}

#[test]
fn eviction_takes_only_flows_with_timeouts_and_starts_no_fight() {
    let lab = Lab::new();
    lab.limit_table(2, "evict");
    let permanent = "table=3, priority=9 actions=drop";
    let timed = [1, 2].map(|n| format!("table=3, idle_timeout=3600, priority={n} actions=drop"));
    lab.write("main.flows", &base_and(&[permanent, &timed[0], &timed[1]]));
    let mut daemon = lab.run("main.flows");
    for _ in 0..3 {
        lab.catch_up();
        daemon.wait_for_log("(drift): 1 added");
    }
    let flows = lab.flows();
    assert_eq!(flows.len(), BASE.len() + 2);
    assert!(flows.iter().any(|flow| flow == permanent), "{flows:#?}");
    assert_eq!(daemon.log().matches("repaired").count(), 3);
}

/// The monitor does not list what a guard's own restore evicts.
#[test]
fn a_guard_whose_restore_evicted_flows_still_knows_an_empty_bridge() {
    let mut scene = Scene::new(Verb::Guard);
    let lab = scene.lab.clone();
    lab.limit_table(2, "evict");
    let trap = scene.relay.trap(Point::Open);
    lab.ofctl("del-flows br0");
    let held = trap.wait();
    lab.add_flows(&["table=3,idle_timeout=3600,priority=9,actions=drop"]);
    held.release();
    scene.settle();
    lab.settle();
    lab.ofctl("del-flows br0");
    scene.settle();
}
