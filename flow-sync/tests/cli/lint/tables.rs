//! `empty_table` and `unreachable`.

use super::{assert_finds, lint};

const TARGET: &str = "table=5,tcp,actions=drop";

#[test]
fn every_kind_of_jump_needs_a_table_and_reaches_it() {
    for jump in [
        "goto_table:5",
        "resubmit(,5)",
        "resubmit(1,5)",
        "resubmit(,5,ct)",
        "resubmit(,5),normal",
        "load:1->reg0,resubmit(,5)",
        "load:1->reg0,ct(table=5),normal",
        "clone(clone(resubmit(,5))),normal",
        "write_actions(resubmit(,5))",
    ] {
        let flow = format!("ct_state=+est,ip,actions={jump}");
        assert_finds(&[&flow], &["1 empty_table"]);
        assert_finds(&[&flow, TARGET], &[]);
    }
    assert_finds(
        &["in_port=2,actions=resubmit:5", TARGET],
        &["2 unreachable"],
    );
}

#[test]
fn a_group_leads_on_only_if_a_flow_uses_it() {
    let groups = [
        "group_id=1,type=all,bucket=group:2",
        "group_id=2,type=select,bucket=output:1,bucket=resubmit(,5)",
    ];
    let with = |more: &[&'static str]| [&groups, more].concat();
    assert_finds(&with(&["actions=group:1"]), &["2 empty_table"]);
    assert_finds(&with(&["actions=group:1", TARGET]), &[]);
    assert_finds(&with(&["actions=normal", TARGET]), &["4 unreachable"]);
}

#[test]
fn learn_fills_a_table_but_does_not_jump_to_it() {
    assert_finds(&["actions=clone(learn(table=5)),goto_table:5"], &[]);
    assert_finds(&["actions=learn(table=5)", TARGET], &["2 unreachable"]);
}

#[test]
fn a_lookup_may_find_its_table_empty() {
    assert_finds(&["actions=load:0->reg0,resubmit(,5),output:reg0"], &[]);
    assert_finds(&["metadata=1,actions=resubmit(,5),normal"], &[]);
}

#[test]
fn the_actions_that_a_controller_is_handed_reach_a_table() {
    let flow = "actions=controller(userdata=01.ff.ff.00.10.00.00.23.20.00.0e.ff.f8.05.00.00.00)";
    assert_finds(&[flow, TARGET], &[]);
}

#[test]
fn one_finding_stands_for_the_tables_that_follow_and_for_a_loop() {
    let lines = [
        "actions=normal",
        "table=1,tcp,actions=drop",
        "table=2,tcp,actions=resubmit(,3)",
        "table=3,tcp,actions=resubmit(,1),resubmit(,2)",
    ];
    let linted = lint(&lines, "--json");
    assert_eq!(linted.brief(), ["3 unreachable"]);
    assert!(linted.stdout.contains("leads on to tables 1, 3"));
}

#[test]
fn a_table_with_a_default_and_nothing_particular_is_standing_by() {
    assert_finds(
        &[
            "actions=normal",
            "table=1,priority=0,actions=drop",
            "table=2,priority=3,actions=normal",
            "table=3,priority=0,actions=goto_table:9",
            "table=3,priority=1,tun_id=7,actions=goto_table:5",
            TARGET,
            "table=6,actions=drop",
            "table=7,priority=0,actions=drop",
            "table=7,priority=1,tcp,actions=normal",
            "table=8,reg0=1,actions=normal",
        ],
        &["7 unreachable", "8 unreachable", "10 unreachable"],
    );
}

#[test]
fn tables_can_go_by_name() {
    let lines = [
        "table=Ingress,tcp,actions=goto_table:Policy",
        "table=Ingress,udp,actions=goto_table:Polcy",
        "table=Policy,priority=2,ip,actions=drop",
        "table=Policy,priority=1,tcp,actions=normal",
        "table=Spare,tcp,actions=normal",
    ];
    let linted = lint(&lines, "--json");
    assert_eq!(
        linted.brief(),
        ["2 empty_table", "4 shadowed", "5 unreachable"]
    );
    assert!(linted.stdout.contains("jumps to table Polcy"));

    let too_many: Vec<String> = (0..255)
        .map(|n| format!("table=t{n},actions=drop"))
        .collect();
    let linted = lint(&too_many, "");
    assert_eq!(linted.code, Some(2));
    assert!(
        linted.stderr.contains("no room for table"),
        "{}",
        linted.stderr
    );
}
