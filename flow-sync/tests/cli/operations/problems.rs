//! Outages in which the flows are as desired.

use std::fs;
use std::io::Write;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::guard::{GROUP, METER, METERED, add_group_and_meter};
use testkit::command::{BASE, DROP, Lab, base_and};

use super::{checked_status, guard, status_when};

const METRICS: &str = "--metrics-file m.prom";

/// Waits until the status and the metrics have this problem, and returns it.
#[track_caller]
fn problem(lab: &Lab, kind: &str, is_critical: bool) -> Value {
    let status = status_when(lab, |it| {
        it["problems"][0]["kind"] == kind && it["state"] != "busy"
    });
    let problem = status["problems"][0].clone();
    assert_eq!(status["state"] != "in_sync", is_critical, "{status:#}");
    lab.flow_sync("status br0")
        .says(problem["message"].as_str().unwrap());
    let line = format!("kind=\"{kind}\"}} {}\n", problem["count"]);
    wait_until(&line, || metrics(lab).contains(&line)).unwrap();
    let alerts = include_str!("../../../../packaging/alerts.yml");
    assert!(alerts.contains(&format!("flow_sync_problems{{kind=\"{kind}\"}}")));
    problem
}

fn metrics(lab: &Lab) -> String {
    fs::read_to_string(lab.path("m.prom")).unwrap()
}

#[track_caller]
fn says(problem: &Value, needle: &str) {
    assert!(
        problem["message"].as_str().unwrap().contains(needle),
        "{problem}"
    );
}

#[track_caller]
fn wait_for_health(lab: &Lab) {
    status_when(lab, |it| {
        it["state"] == "in_sync" && it["problems"][0].is_null()
    });
}

#[test]
fn flow_restore_wait_counts_only_if_the_switch_started_under_it() {
    for is_guard in [false, true] {
        let (lab, flags) = (Lab::new(), format!("{METRICS} --restore-wait 10ms"));
        let _daemon = match is_guard {
            true => guard(&lab, &flags),
            false => lab.run(&format!("main.flows {flags}")),
        };
        wait_for_health(&lab);
        lab.vsctl("set open_vswitch . other_config:flow-restore-wait=true");
        assert_eq!(checked_status(&lab)["state"], "in_sync");
        lab.crash();
        lab.wait_for_flows(&BASE);
        says(&problem(&lab, "restore_wait", true), "ovs-vsctl remove");
        lab.vsctl("remove Open_vSwitch . other_config flow-restore-wait");
        wait_for_health(&lab);
    }
}

#[test]
fn a_patch_port_needs_a_peer_that_leads_back_if_flows_use_it() {
    for is_guard in [false, true] {
        let (lab, flows) = (
            Lab::with_patch_port(),
            [DROP, "arp,actions=output:patch-int"],
        );
        lab.vsctl("add-port br0 idle -- set interface idle type=patch options:peer=nobody");
        lab.write("main.flows", &flows);
        lab.add_flows(&flows);
        let _daemon = match is_guard {
            true => lab.guard(METRICS),
            false => lab.run(&format!("main.flows {METRICS}")),
        };
        wait_for_health(&lab);
        lab.vsctl("set interface patch-tun options:peer=other");
        says(&problem(&lab, "patch_peer", true), "does not lead back");
        lab.vsctl("set interface patch-tun options:peer=patch-int");
        wait_for_health(&lab);
        lab.vsctl("del-br br-int");
        says(
            &problem(&lab, "patch_peer", true),
            "\"patch-tun\" does not exist",
        );
    }
}

/// Puts a file where the state folder was, which stops even root.
fn block_state(lab: &Lab) {
    wait_until("the folder to go", || {
        let _ = fs::remove_dir_all(lab.path("state"));
        fs::write(lab.path("state"), "").is_ok()
    })
    .unwrap();
}

#[test]
fn a_daemon_that_has_stopped_saving_is_not_healthy() {
    for is_guard in [false, true] {
        let lab = Lab::new();
        let _daemon = match is_guard {
            true => guard(&lab, METRICS),
            false => lab.run(&format!("main.flows --state-dir state {METRICS}")),
        };
        wait_for_health(&lab);
        block_state(&lab);
        says(
            &problem(&lab, "not_saving", true),
            "cannot save in \"state\"",
        );
        fs::remove_file(lab.path("state")).unwrap();
        wait_for_health(&lab);
    }
}

#[test]
fn a_guard_that_has_never_saved_says_so_at_once_and_has_an_endless_age() {
    let lab = Lab::new();
    for name in ["br0.store", "br0.snapshot", "br0.store.unusable"] {
        lab.write(&format!("state/{name}/obstacle"), &[""]);
    }
    let _daemon = guard(&lab, METRICS);
    lab.flow_sync("status br0").exits(1);
    problem(&lab, "not_saving", true);
    assert!(metrics(&lab).contains("snapshot_age_seconds{bridge=\"br0\",daemon=\"guard\"} inf"));
}

#[test]
fn files_that_have_just_changed_are_never_called_in_sync() {
    let lab = Lab::new();
    let _daemon = lab.run(&format!("main.flows {METRICS}"));
    for number in 1..=5 {
        let flow = format!("reg0={number:#x} actions=drop");
        lab.write("main.flows", &base_and(&[&flow]));
        wait_for_health(&lab);
        lab.assert_flows(&base_and(&[&flow]));
    }
    let mut file = fs::File::options()
        .append(true)
        .open(lab.path("main.flows"))
        .unwrap();
    writeln!(file, "arp,actions=drop").unwrap();
    says(
        &problem(&lab, "not_in_force", true),
        "main.flows has changed",
    );
    lab.flow_sync("reload br0")
        .fails_with("still open for writing");
    drop(file);
    wait_for_health(&lab);
}

#[test]
fn a_guard_names_the_port_whose_old_number_the_owner_still_uses() {
    let changes = [
        vec!["set interface vm2 ofport_request=8"],
        vec![
            "del-port vm2",
            "add-port br0 vm2 -- set interface vm2 type=dummy ofport_request=8",
        ],
    ];
    for commands in changes {
        let lab = Lab::new();
        let daemon = guard(&lab, METRICS);
        commands.iter().for_each(|it| _ = lab.vsctl(it));
        says(
            &problem(&lab, "stale_port", true),
            "port \"vm2\" is now number 8",
        );
        lab.wait_for_saved("vm2");
        drop(daemon);
        let _daemon = lab.guard(METRICS);
        problem(&lab, "stale_port", true);
        lab.add_flows(&["priority=10,in_port=1 actions=output:8"]);
        wait_for_health(&lab);
    }
}

#[test]
fn a_port_that_is_gone_matters_once_another_has_its_number() {
    let lab = Lab::new();
    let _daemon = guard(&lab, METRICS);
    lab.vsctl("del-port vm2");
    lab.settle();
    wait_for_health(&lab);
    lab.add_port("heir", 2);
    says(
        &problem(&lab, "stale_port", true),
        "which is now port \"heir\"",
    );
    lab.flow_sync("forget br0 --all").exits(0);
    wait_for_health(&lab);
    lab.assert_survives_a_crash();
}

#[test]
fn a_sweep_of_restored_flows_is_counted_until_the_owner_writes_them() {
    let flows = |cookie: u8, count: u8| {
        Vec::from_iter(
            (1..=count).map(|n| format!("cookie={cookie},table={},reg0={n},actions=drop", n % 3)),
        )
    };
    let lab = Lab::new();
    lab.add_flows(&flows(1, 42));
    lab.add_flows(&flows(9, 43)[42..]);
    let daemon = lab.guard(METRICS);
    lab.assert_survives_a_crash();
    lab.ofctl("del-flows br0 reg0=43");
    lab.settle();
    wait_for_health(&lab);
    lab.add_flows(&flows(2, 21));
    lab.ofctl("del-flows br0 cookie=1/-1");
    assert_eq!(problem(&lab, "swept", false)["count"], 21);
    daemon.wait_for_mention("21 restored flows that it had not written again");
    lab.add_flows(&flows(2, 42));
    wait_for_health(&lab);
}

#[test]
fn a_group_or_a_meter_that_no_file_defines_is_named_before_the_restart() {
    let lab = Lab::new();
    add_group_and_meter(&lab);
    lab.write("main.flows", &[DROP, METERED]);
    let named = [
        "main.flows:2: group 1 is used but not defined",
        "main.flows:2: meter 1 is",
    ];
    for (command, code) in [("check", 0), ("apply br0", 0), ("diff br0", 1)] {
        let outcome = lab.flow_sync(&format!("{command} main.flows"));
        outcome.exits(code).says(named[0]).says(named[1]);
    }
    lab.write("main.flows", &[DROP, METERED, METER]);
    let _daemon = lab.run(&format!("main.flows {METRICS}"));
    problem(&lab, "undefined", false);
    lab.crash();
    status_when(&lab, |it| it["held"] == 1);
    says(&problem(&lab, "undefined", true), "the switch lacks it");
    lab.write("main.flows", &[DROP, METERED, METER, GROUP]);
    wait_for_health(&lab);
    assert_eq!(lab.flow_sync("check main.flows").exits(0).stderr, "");
}
