//! A paused daemon writes nothing, and catches up when it is resumed.

use ovs_sandbox::Daemon;
use testkit::command::{BASE, EXTRA, Lab, base_and};

use super::{GUARD, checked_status, counts, guard, status_when};

const NOTHING: [&str; 0] = [];

#[test]
fn a_flush_a_restart_and_a_reload_all_wait_for_the_resume() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.flow_sync("pause br0").exits(0).says("paused");
    lab.flow_sync("pause br0").exits(0);
    lab.ofctl("del-flows br0");
    assert_eq!(counts(&checked_status(&lab)), [3, 0, 3, 0, 0]);

    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.write("main.flows", &base_and(&[EXTRA]));
    let status = status_when(&lab, |it| it["desired"] == 4 && it["state"] == "differs");
    assert_eq!(status["paused"], true);
    lab.assert_flows(&NOTHING);

    lab.flow_sync("resume br0").exits(0);
    lab.wait_for_flows(&base_and(&[EXTRA]));
}

#[test]
fn a_reload_during_a_pause_is_still_all_or_nothing() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    lab.flow_sync("pause br0").exits(0);
    lab.write("main.flows", &[EXTRA, "table=1,actions=group:7"]);
    status_when(&lab, |status| status["desired"] == 2);
    lab.flow_sync("resume br0").exits(0);
    daemon.wait_for_log("keeping the last good state");
    lab.assert_flows(&BASE);
}

#[test]
fn a_paused_guard_follows_the_owner_and_restores_after_the_resume() {
    let lab = Lab::new();
    let _daemon = guard(&lab, "");
    lab.flow_sync("pause br0").exits(0);
    lab.add_flows(&[EXTRA]);
    assert_eq!(counts(&checked_status(&lab)), [4, 4, 0, 0, 0]);
    lab.ovs.restart(Daemon::Switch).unwrap();
    let status = status_when(&lab, |status| status["state"] == "differs");
    assert_eq!(counts(&status), [4, 0, 4, 0, 0]);
    lab.assert_flows(&NOTHING);

    lab.flow_sync("resume br0").exits(0);
    lab.wait_for_flows(&base_and(&[EXTRA]));
}

#[test]
fn lost_flows_grow_too_old_while_a_guard_is_paused_or_observes() {
    for (flags, verb) in [("", "pause"), ("--observe", "resume")] {
        let lab = Lab::new();
        let mut daemon = guard(&lab, &format!("--max-age 2s {flags}"));
        status_when(&lab, |status| status["snapshot_age_seconds"].is_number());
        lab.flow_sync(&format!("{verb} br0")).exits(0);
        lab.ofctl("del-flows br0");
        daemon.wait_for_log("older than the limit");
        lab.flow_sync("resume br0").exits(0);
        assert_eq!(checked_status(&lab)["state"], "incomplete");
        assert!(!daemon.log().contains("unconfirmed"));
        drop(daemon);

        let mut next = lab.spawn(&format!("{GUARD} --max-age 2s"));
        next.wait_for_log("older than the limit");
        checked_status(&lab);
        lab.assert_flows(&NOTHING);
    }
}
