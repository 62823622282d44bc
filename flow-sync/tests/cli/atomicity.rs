//! A change that the switch refuses in part leaves the bridge untouched.

use testkit::command::{BASE, DIVERTED, DROP, EXTRA, FOREIGN, Lab, base_and};

/// Applies a file that adds, changes and deletes flows around `refused`, which is its line 3.
/// Returns how many commits the switch was asked for.
fn commits_for_refused(lab: &Lab, refused: &str, error: &str) -> usize {
    let before = base_and(&[FOREIGN]);
    lab.add_flows(&before);
    lab.write("new.flows", &[DIVERTED, "# comment", refused, EXTRA, DROP]);
    let witness = lab.witness();
    lab.flow_sync("apply br0 new.flows --exclusive")
        .fails_with("new.flows:3")
        .fails_with(error);
    lab.assert_flows(&before);
    assert!(witness.log().contains(error), "not the switch's refusal");
    witness.bundles().len()
}

/// Only the switch can know that nobody has mapped this field.
const REFUSED_AT_ADD: &str = "tun_metadata0=0x5 actions=drop";
const UNMAPPED: &str = "NXFMFC_INVALID_TLV_FIELD";
const REFUSED_AT_COMMIT: &str = "priority=5 actions=group:7";

#[test]
fn a_flow_refused_at_add_is_named_and_nothing_is_committed() {
    let commits = commits_for_refused(&Lab::new(), REFUSED_AT_ADD, UNMAPPED);
    assert_eq!(commits, 0);
}

#[test]
fn a_flow_refused_at_commit_is_named_and_nothing_changes() {
    let commits = commits_for_refused(&Lab::new(), REFUSED_AT_COMMIT, "OFPBAC_BAD_OUT_GROUP");
    assert_eq!(commits, 1);
}

#[test]
fn a_full_table_is_named_and_nothing_changes() {
    let lab = Lab::new();
    lab.vsctl(
        "-- --id=@table create flow_table flow_limit=0 overflow_policy=refuse \
         -- set bridge br0 flow_tables:5=@table",
    );
    commits_for_refused(&lab, "table=5, actions=drop", "OFPFMFC_TABLE_FULL");
}

#[test]
fn thousands_of_refused_flows_do_not_block_the_connection_or_flood_the_terminal() {
    let lab = Lab::new();
    let refused = (1..=5000).map(|priority| format!("priority={priority},{REFUSED_AT_ADD}"));
    lab.write("new.flows", &refused.collect::<Vec<_>>());
    let applied = lab.flow_sync("apply br0 main.flows new.flows");
    applied.fails_with("new.flows:").fails_with(UNMAPPED);
    assert!(applied.stderr.lines().count() < 500);
    lab.assert_flows(&[""; 0]);
}

#[test]
fn a_reload_that_the_switch_refuses_keeps_and_defends_the_last_good_flows() {
    for refused in [REFUSED_AT_ADD, REFUSED_AT_COMMIT] {
        let lab = Lab::new();
        let mut daemon = lab.run("main.flows");
        lab.write("main.flows", &[EXTRA, refused]);
        daemon.wait_for_log("keeping the last good");
        daemon.wait_for_mention("main.flows:2");
        lab.assert_flows(&BASE);
        lab.ofctl("del-flows br0");
        lab.wait_for_flows(&BASE);
    }
}

#[test]
fn a_repair_into_a_full_table_restores_all_that_fits() {
    let lab = Lab::new();
    lab.vsctl("-- --id=@t create Flow_Table flow_limit=10 overflow_policy=refuse -- set Bridge br0 flow_tables:0=@t");
    let ours: Vec<String> = (1..=10)
        .map(|priority| format!("priority={priority} actions=drop"))
        .collect();
    lab.write("main.flows", &ours);
    let daemon = lab.run("main.flows");
    daemon.signal(rustix::process::Signal::STOP);
    lab.ofctl("del-flows br0");
    lab.add_flows(&["cookie=0xf00,priority=99,actions=drop"]);
    daemon.signal(rustix::process::Signal::CONT);
    ovs_sandbox::wait_until("nine of ours", || lab.flows().len() == 10).unwrap();
    lab.ofctl("del-flows br0 cookie=0xf00/-1");
    lab.wait_for_flows(&ours);
}

#[test]
fn a_refused_reload_does_not_cost_the_first_files_that_were_waiting_for_the_switch() {
    let lab = Lab::without_bridge();
    let mut daemon = lab.spawn("run br0 main.flows");
    let has_read_files = || lab.flow_sync("status br0").stdout.contains("3 desired");
    ovs_sandbox::wait_until("the files to be read", has_read_files).unwrap();
    lab.write("main.flows", &base_and(&[REFUSED_AT_COMMIT]));
    daemon.signal(rustix::process::Signal::HUP);
    lab.add_bridge();
    daemon.wait_for_log("keeping the last good");
    lab.wait_for_flows(&BASE);
}
