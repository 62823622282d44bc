//! What is hard to write or to read back over OpenFlow 1.3 is stable all the same.

use std::path::Path;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::{CANARY, Lab};

/// All that the bridge holds, as `ovs-ofctl` shows it.
fn state(lab: &Lab) -> Vec<String> {
    let mut lines = lab.flows();
    for verb in ["dump-groups", "dump-meters", "dump-tlv-map"] {
        lines.extend(
            lab.ofctl(&format!("{verb} br0"))
                .lines()
                .skip(1)
                .map(str::to_owned),
        );
    }
    lines.sort();
    lines
}

fn outputs(count: usize) -> String {
    (1..=count)
        .map(|port| format!("output:{port}"))
        .collect::<Vec<String>>()
        .join(",")
}

#[test]
fn ovn_s_bridge_applies_is_stable_and_survives_a_restart() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../samples/ovn")
        .display()
        .to_string();
    let oracle = Lab::new();
    oracle.ofctl("add-tlv-map br0 {class=0x102,type=0x80,len=4}->tun_metadata0");
    let groups = std::fs::read_to_string(format!("{sample}/br-int.groups")).unwrap();
    groups
        .lines()
        .skip(1)
        .for_each(|group| drop(oracle.ofctl(&format!("add-group br0 {group}"))));
    oracle.ofctl(&format!("add-flows br0 {sample}/br-int.flows"));
    let expected = state(&oracle);
    oracle
        .flow_sync(&format!("diff br0 {sample} --exclusive"))
        .exits(0);

    let lab = Lab::new();
    lab.flow_sync(&format!("apply br0 {sample}")).exits(0);
    assert_eq!(state(&lab), expected);
    let witness = lab.witness();
    let _daemon = lab.run(&format!("{sample} --exclusive"));
    witness.assert_no_flow_mod();
    lab.ovs.restart(Daemon::Switch).unwrap();
    wait_until("the whole sample", || state(&lab) == expected).unwrap();
}

#[test]
fn four_thousand_outputs_work_in_a_flow_and_in_a_group() {
    let lab = Lab::new();
    let many = outputs(4000);
    lab.write(
        "big.flows",
        &[
            format!("ip,actions={many}"),
            format!("group_id=1,type=all,bucket={many}"),
        ],
    );
    lab.flow_sync("apply br0 big.flows").exits(0);
    assert_eq!(state(&lab).concat().matches("output:").count(), 8000);
    lab.flow_sync("diff br0 big.flows").exits(0);
}

#[test]
fn too_many_outputs_are_refused_by_name_and_never_cut_short() {
    let lab = Lab::new();
    let buckets = outputs(2100).replace("output", "bucket=output");
    for line in [
        format!("ip,actions={}", outputs(4100)),
        format!("group_id=1,type=all,{buckets}"),
    ] {
        lab.write("big.flows", &[CANARY, &line]);
        let outcome = lab.flow_sync("apply br0 big.flows -O OpenFlow13");
        let why = if line.starts_with("group") {
            "too large"
        } else {
            " bytes"
        };
        outcome.fails_with("big.flows:2").fails_with(why);
        assert!(outcome.stderr.len() < 1000, "{}", outcome.stderr);
        assert_eq!(state(&lab), state(&Lab::new()));
    }
}

#[test]
fn a_mask_that_covers_a_whole_geneve_option_is_no_drift_wherever_the_mapping_comes_from() {
    let mapping = "{class=0x102,type=0x80,len=4}->tun_metadata0";
    let flow = "tun_metadata0=5/0xffffffff,actions=load:7->tun_metadata0[0..31],move:tun_metadata0[0..15]->reg0[0..15]";
    let lab = Lab::new();
    lab.write("map.flows", &[mapping]);
    lab.write("main.flows", &[flow]);
    lab.flow_sync("apply br0 map.flows main.flows").exits(0);
    lab.flow_sync("diff br0 map.flows main.flows --exclusive")
        .exits(0);
    lab.flow_sync("diff br0 main.flows").exits(0);
}

#[test]
fn a_flow_that_always_reads_back_differently_is_rewritten_once_and_still_defended() {
    let lab = Lab::new();
    // OpenFlow 1.1's set_dl_src, which the switch turns into set_field.
    lab.write(
        "main.flows",
        &[
            "ip,actions=raw_action(00030010020000000001000000000000)",
            CANARY,
        ],
    );
    let witness = lab.witness();
    let mut daemon = lab.run("main.flows --exclusive --audit-interval 0.05");
    daemon.wait_for_log("main.flows:1: the switch keeps this flow in another form");
    let audits = || witness.log().matches("OFPST_FLOW request").count();
    let so_far = audits();
    wait_until("more audits", || audits() > so_far + 3).unwrap();
    assert_eq!(witness.bundles().len(), 2);

    let installed = lab.flows();
    lab.ofctl("mod-flows br0 table=0,ip,actions=drop");
    lab.wait_for_flows(&installed);
}

#[test]
fn a_value_longer_than_its_tunnel_option_is_refused_and_not_cut() {
    let mapping = "{class=0x102,type=0x80,len=4}->tun_metadata0";
    let lab = Lab::new();
    lab.ofctl(&format!("add-tlv-map br0 {mapping}"));
    let before = state(&lab);
    for line in [
        "tun_metadata0=0x0102030405,actions=drop",
        "tun_metadata0=5/0xffffffffff,actions=drop",
        "actions=set_field:0x0102030405->tun_metadata0",
        "actions=clone(load:5->tun_metadata0[0..32])",
        "group_id=1,type=all,bucket=set_field:0x0102030405->tun_metadata0",
    ] {
        lab.write("alone.flows", &["ip,actions=drop", line]);
        lab.write("mapped.flows", &[mapping, line]);
        for command in ["apply br0 alone.flows", "check mapped.flows"] {
            let outcome = lab.flow_sync(command);
            let expected = ".flows:2: a value or mask of tun_metadata0 takes 5 bytes";
            assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
            outcome.exits(2);
        }
        assert_eq!(state(&lab), before);
    }
    let full = "tun_metadata0=0xff020304,actions=load:5->tun_metadata0[0..31]";
    lab.write("full.flows", &[full]);
    lab.flow_sync("apply br0 full.flows").exits(0);
}
