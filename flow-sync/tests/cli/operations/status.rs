//! `status` tells the truth.

use std::fs;

use ovs_sandbox::Daemon;
use rustix::process::Signal;
use serde_json::json;
use testkit::command::{BASE, EXTRA, Lab, base_and};

use super::{GUARD, checked_status, counts, guard, status, status_when};

#[test]
fn it_shows_the_connections_the_counts_and_each_repair_with_its_cause() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    lab.ofctl("del-flows br0 table=9");
    daemon.wait_for_log("repaired");
    lab.ovs.restart(Daemon::Switch).unwrap();
    daemon.wait_for_log("repaired");

    let status = status_when(&lab, |status| status["state"] == "in_sync");
    assert_eq!(counts(&status), [3, 3, 0, 0, 0]);
    let up = json!({"connected": true, "error": null});
    assert_eq!([&status["switch"], &status["database"]], [&up, &up]);
    let repairs = status["repairs"].as_array().unwrap();
    let seen = repairs.iter().map(|it| json!([it["cause"], it["added"]]));
    assert_eq!(
        json!(seen.collect::<Vec<_>>()),
        json!([["start", 3], ["drift", 1], ["reconnect", 3]])
    );
    assert!(repairs[2]["duration_ms"].as_f64().unwrap() > 0.0);
    lab.flow_sync("status br0")
        .says("3 desired, 3 in place")
        .says("(reconnect): 3 added");
}

#[test]
fn a_held_flow_is_no_health_and_has_its_reason() {
    let lab = Lab::new();
    lab.write("main.flows", &base_and(&["in_port=vm4 actions=drop"]));
    let _daemon = lab.run("main.flows");
    let status = checked_status(&lab);
    assert_eq!(counts(&status), [4, 3, 0, 1, 0]);
    assert_eq!(status["holds"][0]["kind"], "absent_port");
    lab.flow_sync("status br0")
        .says("main.flows:4: port \"vm4\" is not on the bridge");
    lab.add_port("vm4", 4);
    status_when(&lab, |status| status["state"] == "in_sync");
}

#[test]
fn a_switch_that_is_dead_or_stalled_is_no_health() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    lab.ovs.stall(Daemon::Switch).unwrap();
    assert_ne!(status(&lab)["state"], "in_sync");
    lab.ovs.kill(Daemon::Switch).unwrap();
    daemon.wait_for_log("lost the switch");
    let status = status(&lab);
    assert_eq!(status["state"], "disconnected");
    assert_eq!(counts(&status), [3, 0, 3, 0, 0]);
    assert!(status["switch"]["error"].is_string());
}

#[test]
fn files_that_are_not_in_force_are_no_health() {
    let lab = Lab::new();
    lab.write("main.flows", &["actions=group:7"]);
    let mut daemon = lab.spawn("run br0 main.flows");
    daemon.wait_for_log("keeping the last good state");
    assert_eq!(checked_status(&lab)["state"], "incomplete");

    lab.write("main.flows", &BASE);
    status_when(&lab, |status| status["state"] == "in_sync");
    lab.write("main.flows", &["actions=nonsense:"]);
    let status = status_when(&lab, |status| status["state"] == "differs");
    let error = status["files_error"].as_str().unwrap();
    assert!(error.contains("main.flows:1"), "{error}");
}

#[test]
fn an_observer_counts_what_is_missing_and_extra_and_repairs_nothing() {
    let lab = Lab::new();
    lab.add_flows(&[BASE[0], EXTRA]);
    let mut daemon = lab.spawn("run br0 main.flows --exclusive --observe");
    daemon.wait_for_log("would be repaired");
    let status = checked_status(&lab);
    assert_eq!(counts(&status), [3, 1, 2, 0, 1]);
    assert_eq!(status["repairs"], json!([]));
    lab.assert_flows(&[BASE[0], EXTRA]);
}

#[test]
fn with_no_monitor_it_looks_at_the_switch_and_does_not_put_the_repair_off() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --no-monitor --audit-interval 1h");
    lab.ofctl("del-flows br0");
    assert_ne!(status(&lab)["state"], "in_sync");
    status_when(&lab, |status| status["state"] == "in_sync");
    lab.assert_flows(&BASE);
}

#[test]
fn a_guard_counts_its_mirror_and_gives_its_snapshots_age() {
    let lab = Lab::new();
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1");
    let _daemon = guard(&lab, "");
    let status = status_when(&lab, |status| {
        status["snapshot_age_seconds"].is_number() && status["state"] == "in_sync"
    });
    assert_eq!(counts(&status), [4, 4, 0, 0, 0]);
    lab.ovs.kill(Daemon::Switch).unwrap();
    let status = status_when(&lab, |status| status["state"] == "disconnected");
    assert_eq!(counts(&status), [4, 0, 4, 0, 0]);
}

#[test]
fn no_daemon_a_dead_one_and_a_stalled_one_are_errors() {
    let lab = Lab::new();
    for verb in ["status", "pause", "resume"] {
        let outcome = lab.flow_sync(&format!("{verb} br0"));
        outcome.fails_with("no `flow-sync run` or `guard` is running");
    }
    let daemon = lab.run("main.flows");
    lab.flow_sync("status br").fails_with("is running");
    daemon.signal(Signal::STOP);
    let outcome = lab.flow_sync("status br0 --timeout 100ms");
    outcome.fails_with("did not answer");
    drop(daemon);
    lab.flow_sync("status br0").fails_with("is running");
}

#[test]
fn a_held_group_is_shown_with_its_ports_names() {
    let lab = Lab::new();
    lab.add_port("vm4", 4);
    let group = "group_id=5,type=all,bucket=actions=output:gone,bucket=actions=output:vm4";
    lab.write("main.flows", &[group]);
    let _daemon = lab.run("main.flows");
    assert_eq!(checked_status(&lab)["holds"][0]["text"], group);
}

#[test]
fn a_timed_flow_from_an_earlier_run_is_not_taken_for_expired_when_it_is_deleted() {
    let lab = Lab::new();
    let timed = [
        "hard_timeout=900, udp actions=drop",
        "idle_timeout=900, tcp actions=drop",
    ];
    lab.write("main.flows", &base_and(&timed));
    lab.flow_sync("apply br0 main.flows").exits(0);
    let _daemon = lab.run("main.flows --no-monitor --audit-interval 1h");
    lab.ofctl("del-flows br0 udp");
    lab.ofctl("del-flows br0 tcp");
    status_when(&lab, |status| status["state"] == "in_sync");
    lab.assert_flows(&base_and(&timed));
}

#[test]
fn an_empty_bridge_whose_snapshot_was_refused_is_no_health_until_its_owner_writes() {
    for (flags, damage) in [("--max-age 1ms", false), ("", true)] {
        let lab = Lab::new();
        let first = guard(&lab, "");
        status_when(&lab, |status| status["snapshot_age_seconds"].is_number());
        drop(first);
        lab.ofctl("del-flows br0");
        for file in fs::read_dir(lab.path("state")).unwrap().filter(|_| damage) {
            fs::write(file.unwrap().path(), "damaged").unwrap();
        }
        let mut daemon = lab.spawn(&format!("{GUARD} {flags}"));
        daemon.wait_for_log("guarding 0 flows");
        assert_eq!(checked_status(&lab)["state"], "incomplete");
        lab.add_flows(&[EXTRA]);
        status_when(&lab, |status| status["state"] == "in_sync");
    }
}
