//! Which version is spoken, and what happens to what it cannot carry.

use testkit::command::guard::METER;
use testkit::command::{BASE, Lab};

use crate::support::*;

const FOR_1_5: [&str; 2] = [
    "group_id=1,type=select,selection_method=hash,fields(ip_src),bucket=bucket_id:5,actions=output:1",
    "priority=1,importance=7,actions=group:1",
];

#[test]
fn the_highest_version_in_common_is_spoken() {
    for (protocols, flag, spoken) in [
        ("[]", "", "1.5"),
        ("OpenFlow10,OpenFlow15", "", "1.5"),
        ("OpenFlow10,OpenFlow13,OpenFlow14", "", "1.4"),
        ("OpenFlow13", "", "1.3"),
        ("[]", "-O OpenFlow10,OpenFlow11,openflow13", "1.3"),
        ("[]", "--protocols OpenFlow14", "1.4"),
    ] {
        let lab = Lab::new();
        lab.vsctl(&format!("set bridge br0 protocols={protocols}"));
        let witness = lab.witness();
        lab.flow_sync(&format!("apply br0 main.flows {flag}"))
            .exits(0);
        let flow_mods = witness.flow_mods();
        assert_eq!(flow_mods.len(), BASE.len());
        assert!(
            flow_mods
                .iter()
                .all(|it| it.contains(&format!("(OF{spoken})"))),
            "{flow_mods:#?}"
        );
    }
}

#[test]
fn no_version_in_common_is_explained() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow10,OpenFlow15");
    lab.flow_sync("apply br0 main.flows -O OpenFlow13")
        .fails_with("add OpenFlow13 to its protocols");
    for list in ["OpenFlow10", "OpenFlow16,OpenFlow13", ","] {
        lab.flow_sync(&format!("apply br0 main.flows -O {list}"))
            .fails_with("one of OpenFlow13");
    }
}

#[test]
fn a_bridge_as_antrea_sets_it_up_is_guarded_and_run() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow10,OpenFlow15");
    let look = || [lab.flows_in(V15), lab.flows_in(V10), groups(&lab)].concat();
    let write = || {
        load(&lab, V15, "add-groups", &FOR_1_5[..1]);
        load(
            &lab,
            V15,
            "add-flows",
            &[FOR_1_5[1], "priority=2,actions=set_field:1->reg0"],
        );
        load(
            &lab,
            V10,
            "add-flows",
            &["priority=3,actions=load:1->NXM_NX_REG0[],strip_vlan"],
        );
    };
    assert_restored(&lab, "", write, look);

    lab.ovs.ofctl_over(V15, ["del-flows", "br0"]).unwrap();
    lab.write("main.flows", &FOR_1_5);
    let _daemon = lab.run("main.flows");
    let before = look();
    lab.crash();
    wait_for(&before, look);
}

#[test]
fn a_file_can_say_all_that_1_5_carries() {
    let lab = Lab::new();
    lab.ofctl(&format!("add-meter br0 {METER}"));
    let metered = "group_id=2,type=all,bucket=actions=meter:1,output:1";
    load(&lab, V15, "add-groups", &[FOR_1_5[0], metered]);
    load(&lab, V15, "add-flows", &FOR_1_5[1..]);
    let look = || [lab.flows_in(V15), groups(&lab)].concat();
    let expected = look();
    lab.write("main.flows", &[METER, FOR_1_5[0], metered, FOR_1_5[1]]);
    lab.flow_sync("diff br0 main.flows --exclusive").exits(0);

    lab.crash();
    let outcome = lab.flow_sync("apply br0 main.flows");
    assert_eq!(outcome.exits(0).stderr, "");
    assert_eq!(look(), expected);

    // Writing them again in 1.3 takes away the method, the id and the importance.
    lab.ofctl("mod-group br0 group_id=1,type=select,bucket=actions=output:1");
    lab.add_flows(&["priority=1,actions=group:1"]);
    lab.flow_sync("apply br0 main.flows --json")
        .exits(0)
        .counts(&[("modified", 2), ("unchanged", 2)]);
    assert_eq!(look(), expected);
}

#[test]
fn what_1_3_leaves_out_gets_a_warning_each_time_and_no_rewriting() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow13");
    lab.write("main.flows", &FOR_1_5);
    for verb in ["apply", "diff"] {
        lab.flow_sync(&format!("{verb} br0 main.flows"))
            .exits(0)
            .says("main.flows:1: OpenFlow 1.3 cannot carry selection_method")
            .says("main.flows:2: OpenFlow 1.3 cannot carry importance");
    }
}

#[test]
fn what_1_3_would_turn_into_something_else_is_refused() {
    let lab = Lab::new();
    lab.write(
        "main.flows",
        &[
            METER,
            BASE[0],
            "group_id=2,type=all,bucket=actions=meter:1,output:1",
        ],
    );
    let before = lab.contents();
    lab.flow_sync("apply br0 main.flows -O OpenFlow13")
        .fails_with("main.flows:3")
        .fails_with("meter");
    assert_eq!(lab.contents(), before);
}

#[test]
fn run_repairs_a_group_that_it_is_told_has_changed() {
    let lab = Lab::new();
    lab.write("main.flows", &FOR_1_5);
    let mut daemon = lab.run("main.flows");
    let before = groups(&lab);
    ofctl(
        &lab,
        V15,
        "insert-buckets br0 group_id=1,command_bucket_id=last,bucket=bucket_id:9,actions=output:2",
    );
    daemon.wait_for_log("(drift)");
    assert_eq!(groups(&lab), before);
}
