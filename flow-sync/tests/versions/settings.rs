//! Port settings, the fragment mode and table names, which a restart loses.

use testkit::command::{BASE, Lab};

use crate::support::*;

fn settings(lab: &Lab, version: &str) -> Vec<String> {
    let ports = lab
        .ovs
        .ofctl_over(version, ["dump-ports-desc", "br0"])
        .unwrap();
    let name = |port: &str| port.split(['(', ')']).nth(1).unwrap().to_owned();
    let lines: Vec<_> = ports.lines().skip(1).collect();
    let configs = lines.windows(2).filter(|it| it[1].contains("config:"));
    let mut all: Vec<_> = configs
        .map(|it| format!("{} {}", name(it[0]), it[1].trim()))
        .collect();
    all.extend(lab.lines_in(version, "get-frags br0"));
    let tables = lab.lines_in(version, "dump-table-features br0").into_iter();
    all.extend(tables.filter(|line| line.starts_with("table") && line.contains('"')));
    all.sort_unstable();
    all
}

fn in_1_0_and_1_5(lab: &Lab) -> Vec<String> {
    let flood = lab.lines_in(V10, "dump-ports-desc br0").into_iter();
    [
        settings(lab, V15),
        flood.filter(|it| it.contains("NO_FLOOD")).collect(),
    ]
    .concat()
}

#[test]
fn they_come_back_after_a_crash() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let write = || {
        ofctl(&lab, V10, "mod-port br0 vm1 no-flood");
        ofctl(&lab, V10, "mod-port br0 vm2 no-receive");
        ofctl(&lab, V10, "mod-port br0 vm1 no-receive-stp");
        ofctl(&lab, V15, "mod-port br0 vm3 no-forward");
        ofctl(&lab, V10, "set-frags br0 drop");
        ofctl(&lab, V15, "mod-table br0 3 name:Policy");
        let found = in_1_0_and_1_5(&lab).concat();
        assert!(
            ["NO_FLOOD", "NO_RECV", "NO_FWD", "drop", "Policy"]
                .iter()
                .all(|it| found.contains(it)),
            "{found}"
        );
    };
    assert_restored(&lab, "", write, || in_1_0_and_1_5(&lab));
}

#[test]
fn they_do_on_a_bridge_of_one_version() {
    for version in [V13, V15] {
        let lab = Lab::new();
        lab.vsctl(&format!("set bridge br0 protocols={version}"));
        ofctl(&lab, version, "mod-port br0 vm2 no-receive");
        ofctl(&lab, version, "set-frags br0 nx-match");
        ofctl(&lab, version, "mod-table br0 3 name:Policy");
        assert_restored(&lab, "", || (), || settings(&lab, version));
    }
}

#[test]
fn a_setting_follows_its_port_and_one_that_was_undone_stays_so() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    ofctl(&lab, V10, "mod-port br0 vm3 no-receive");
    ofctl(&lab, V10, "mod-port br0 vm2 no-flood");
    let _guard = lab.guard("");
    lab.wait_for_saved("# mod-port vm2 no-flood");
    ofctl(&lab, V10, "mod-port br0 vm2 flood");
    wait_until_healthy(&lab);
    let before = in_1_0_and_1_5(&lab);
    lab.crash_and("set interface vm3 ofport_request=30");
    lab.wait_for_flows(&BASE);
    assert_eq!(in_1_0_and_1_5(&lab), before);
}

#[test]
fn no_flood_is_held_where_only_it_is_out_of_reach() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    ofctl(&lab, V10, "mod-port br0 vm1 no-flood");
    let _guard = lab.guard("");
    lab.crash_and("set bridge br0 protocols=OpenFlow13");
    lab.wait_for_flows(&BASE);
    lab.flow_sync("status br0")
        .exits(1)
        .says("mod-port vm1 no-flood");
}

#[test]
fn an_observer_changes_none() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let defaults = in_1_0_and_1_5(&lab);
    ofctl(&lab, V10, "set-frags br0 drop");
    let mut guard = lab.guard("--observe");
    lab.crash();
    guard.wait_for_log("would be repaired");
    lab.flow_sync("status br0").exits(1).says("set-frags drop");
    assert_eq!(in_1_0_and_1_5(&lab), defaults);
}

#[test]
fn after_a_pause_they_still_come_before_the_flows() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    ofctl(&lab, V10, "mod-port br0 vm1 no-flood");
    let _guard = lab.guard("");
    lab.flow_sync("pause br0").exits(0);
    lab.crash();
    let is_missed = || lab.flow_sync("status br0").stdout.contains("no-flood");
    ovs_sandbox::wait_until("the loss to be seen", is_missed).unwrap();
    let witness = lab.witness();
    lab.flow_sync("resume br0").exits(0);
    lab.wait_for_flows(&BASE);
    let log = witness.log();
    assert!(log.find("OFPT_PORT_MOD").unwrap() < log.find("COMMIT_REQUEST").unwrap());
}
