//! The database tells of a flush that the flows themselves do not show.

use testkit::command::guard::{SET_CONTROLLER, add_group_and_meter, guarded, stop};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FORWARD, Lab};
use testkit::each;

#[test]
fn a_flush_while_the_guard_is_down_is_a_loss_though_the_owner_has_written_since() {
    each(&[SET_CONTROLLER, "del-fail-mode br0"], |flush| {
        let (lab, guard) = guarded("");
        stop(guard);
        lab.vsctl(flush);
        lab.add_flows(&[DIVERTED, EXTRA]);
        let _guard = lab.guard("");
        lab.wait_for_flows(&[DROP, DIVERTED, EXTRA, CANARY]);
    });
}

#[test]
fn a_change_of_controller_that_flushes_nothing_undoes_no_delete() {
    each(&[true, false], |is_watched| {
        let lab = Lab::new();
        lab.vsctl(SET_CONTROLLER);
        lab.add_flows(&BASE);
        let guard = lab.guard("");
        lab.wait_for_save();
        let guard = is_watched.then_some(guard);
        lab.vsctl("set-controller br0 unix:another.sock");
        lab.ofctl("del-flows br0 table=9");
        let _guard = guard.unwrap_or_else(|| lab.guard(""));
        lab.settle();
        lab.assert_flows(&[DROP, FORWARD]);
    });
}

#[test]
fn groups_and_meters_return_to_a_bridge_that_had_no_flows() {
    let lab = Lab::new();
    add_group_and_meter(&lab);
    let before = lab.contents();
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.flush();
    lab.wait_for_contents(&before);
}
