//! With a head start, an owner can add its groups, meters and TLV mappings before the guard does.

use testkit::command::guard::{METERED, add_group_and_meter, stop};
use testkit::command::{BASE, Lab, Process};
use testkit::each;

/// Each of these fails if what it adds exists.
fn add_resources(lab: &Lab) {
    add_group_and_meter(lab);
    lab.ofctl("add-tlv-map br0 {class=0xffff,type=1,len=4}->tun_metadata0");
}

fn guarded(head_start: &str) -> (Lab, Process) {
    let lab = Lab::new();
    add_resources(&lab);
    lab.add_flows(&BASE);
    lab.add_flows(&[METERED]);
    let guard = lab.guard(&format!("--head-start {head_start}"));
    lab.wait_for_save();
    (lab, guard)
}

#[test]
fn the_owner_goes_first_and_nothing_is_forgotten_meanwhile() {
    each(&["crash", "flush"], |loss| {
        let (lab, guard) = guarded("1h");
        let before = lab.contents();
        let add_again = if loss == "crash" {
            lab.crash();
            add_resources
        } else {
            // A flush keeps the TLV map.
            lab.flush();
            add_group_and_meter
        };
        // Once the guard has saved a later flow, it knows of the loss.
        let marker = "table=99, priority=1 actions=drop";
        lab.add_flows(&[marker]);
        lab.wait_for_saved("table=99");
        add_again(&lab);
        lab.assert_flows(&[marker]);

        stop(guard);
        let _guard = lab.guard("");
        lab.wait_for_at_least(&BASE);
        lab.ofctl("del-flows br0 table=99");
        lab.wait_for_contents(&before);
    });
}

#[test]
fn all_returns_when_the_head_start_is_over() {
    let (lab, _guard) = guarded("500ms");
    lab.assert_survives_a_crash();
}
