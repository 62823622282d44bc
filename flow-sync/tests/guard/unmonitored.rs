//! Open vSwitch before 3.0 has no flow monitor, so the guard sees only how its reads differ.

use std::sync::Arc;

use rustix::process::Signal;
use testkit::command::guard::{GUARD, METERED, add_group_and_meter, many_flows};
use testkit::command::relay::{Relay, relayed};
use testkit::command::{DROP, EXTRA, Lab, Process};
use testkit::each;

/// A bridge with 51 flows, and what `add_more` adds, and a guard that has saved them.
fn guarded(add_more: impl Fn(&Lab)) -> (Arc<Lab>, Relay, Process) {
    let (lab, relay) = relayed();
    relay.refuse_monitors();
    lab.add_flows(&many_flows(50, 1));
    lab.add_flows(&[DROP]);
    add_more(&lab);
    let guard = relay.spawn(GUARD);
    guard.wait_for_mention("no flow monitor");
    lab.wait_for_save();
    (lab, relay, guard)
}

fn add_resources(lab: &Lab) {
    add_group_and_meter(lab);
    lab.add_flows(&[METERED]);
}

/// Checks that all returns after `lose`, though the owner writes before the guard's next read.
fn is_a_loss(add_more: fn(&Lab), lose: fn(&Lab)) {
    let (lab, _relay, guard) = guarded(add_more);
    let mut expected = lab.contents();
    expected.push(EXTRA.into());
    expected.sort_unstable();
    guard.signal(Signal::STOP);
    lose(&lab);
    lab.add_flows(&[EXTRA]);
    guard.signal(Signal::CONT);
    lab.wait_for_contents(&expected);
}

#[test]
fn a_mass_disappearance_is_a_loss_though_the_owner_writes_straight_after_it() {
    each(&["flush", "del-flows", "groups"], |case| match case {
        "flush" => is_a_loss(|_| (), Lab::flush),
        "del-flows" => is_a_loss(|_| (), Lab::delete_all),
        _ => is_a_loss(add_resources, Lab::flush),
    });
}

#[test]
fn an_ordinary_delete_is_intent() {
    let deletes = ["del-flows br0 table=5,reg0=7", "del-groups br0 group_id=1"];
    each(&deletes, |delete| {
        let (lab, _relay, _guard) = guarded(add_resources);
        lab.ofctl(delete);
        assert_eq!(lab.flows().len(), 51);
        lab.assert_survives_a_crash();
    });
}
