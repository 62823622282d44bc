//! `--strict`

use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, EXTRA, Lab, base_and};

const ABSENT: &str = "in_port=wbe1,actions=drop";

#[test]
fn a_change_that_would_hold_a_flow_is_refused_whole() {
    let lab = Lab::new();
    lab.flow_sync("apply br0 main.flows --strict").exits(0);
    for held in [ABSENT, "arp,actions=output:vm1,output:wbe1"] {
        lab.write("main.flows", &[EXTRA, held]);
        for verb in ["diff", "apply"] {
            let outcome = lab.flow_sync(&format!("{verb} br0 main.flows --strict --exclusive"));
            outcome
                .fails_with("main.flows:2")
                .says("wbe1")
                .says("--strict");
        }
        lab.assert_flows(&BASE);
    }
}

#[test]
fn run_keeps_the_last_good_state_and_takes_the_files_once_the_port_is_there() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --strict");
    lab.write("main.flows", &base_and(&[EXTRA, ABSENT]));
    lab.flow_sync("reload br0").fails_with("wbe1");
    lab.flow_sync("status br0").exits(1);
    lab.assert_flows(&BASE);
    lab.add_port("wbe1", 9);
    lab.wait_for_flows(&base_and(&[EXTRA, "in_port=9 actions=drop"]));
}

#[test]
fn tunnels_that_are_yet_to_be_made_hold_nothing_and_a_refusal_makes_none() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&[11]));
    lab.write("main.flows", &[ABSENT]);
    lab.flow_sync("apply br0 overlay.json main.flows --strict")
        .fails_with("wbe1");
    assert_eq!((lab.tunnels(), lab.flows()), (vec![], vec![]));
    lab.flow_sync("apply br0 overlay.json --strict").exits(0);
    lab.wait_for_hosts(&[11]);
}
