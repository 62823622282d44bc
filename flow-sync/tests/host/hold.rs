//! A hold that goes as it should, and the flags that are not ours.

use ovs_sandbox::Daemon;
use testkit::command::guard::many_flows;
use testkit::command::{BASE, DROP, Lab};

use super::*;

/// Longer than a test may wait, so that a hold that runs to its deadline fails the test.
const END: &str = "hitless end --timeout 1h";

#[test]
fn the_hold_ends_when_every_bridge_is_back() {
    let lab = two_bridges();
    lab.add_flows(&many_flows(3000, 1));
    let (host, before) = (host(&lab, ""), lab.flows());
    for _ in 0..2 {
        crash_and_hold(&lab, "");
        lab.flow_sync(END).exits(0).says("ended the hold");
        lab.assert_flows(&before);
        assert_eq!(lab.ovs.dump_flows("br1").unwrap(), [DROP]);
        assert_released(&lab);
        status_when(&lab, |it| it["in_sync"] == true);
    }
    // This warning shows that the guard has finished its own part of the restore.
    host.wait_for_mention("unconfirmed: 3003");
    lab.ofctl("del-flows br0 table=5");
    status_when(&lab, |it| {
        row(it, "br0")["daemons"][0]["desired"] == BASE.len()
    });
}

#[test]
fn the_daemons_restore_under_the_hold_and_report_it() {
    let lab = Lab::new();
    let _run = lab.run("main.flows --restore-wait 1h --metrics-file m.prom");
    crash_and_hold(&lab, "");
    lab.wait_for_flows(&BASE);
    status_when(&lab, |it| {
        row(it, "br0")["daemons"][0]["problems"][0]["kind"] == "hold"
    });
    lab.flow_sync("status br0").exits(1).says("hitless cancel");
    let metrics = || std::fs::read_to_string(lab.path("m.prom")).unwrap();
    wait_until("the metric", || metrics().contains("kind=\"hold\"} 1")).unwrap();
    lab.flow_sync("hitless cancel").exits(0);
    assert_released(&lab);
}

#[test]
fn a_held_flow_does_not_cost_the_deadline() {
    let lab = two_bridges();
    lab.write("br1.flows", &[DROP, "in_port=absent,actions=drop"]);
    lab.write("host.toml", &["[bridges.br1]", "files = 'br1.flows'"]);
    let _host = lab.spawn(&format!("{HOST} --config host.toml"));
    kept_by(&lab, "br0", "guard");
    status_when(&lab, |it| row(it, "br1")["daemons"][0]["held"] == 1);
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.vsctl("--no-wait del-port vm2");
    crash_and_hold(&lab, "");
    lab.flow_sync(END).exits(0);
    assert_released(&lab);
    status_when(&lab, |it| row(it, "br0")["daemons"][0]["held"] == 1);
}

#[test]
fn a_bridge_that_the_switch_cannot_make_does_not_cost_the_deadline() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    lab.vsctl("--no-wait add-br broken -- set bridge broken datapath_type=nonsense");
    status_when(&lab, |it| row(it, "broken")["standing"] == "kept");
    crash_and_hold(&lab, "");
    lab.flow_sync(END).exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn one_daemon_does_not_answer_for_another_on_its_bridge() {
    let lab = Lab::new();
    lab.write("other.flows", &["table=1,actions=drop"]);
    let _first = lab.run("main.flows --cookie 1");
    let second = lab.run("other.flows --cookie 2");
    crash_and_hold(&lab, "");
    drop(second);
    lab.flow_sync("hitless end --timeout 1s")
        .exits(1)
        .says("br0");
}

#[test]
fn an_upgrade_restarts_the_database_too() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.restart(Daemon::Database).unwrap();
    crash_and_hold(&lab, "");
    lab.flow_sync(END).exits(0);
    lab.assert_flows(&BASE);
    assert_released(&lab);
}

#[test]
fn nothing_is_held_without_a_daemon_that_would_restore() {
    let lab = Lab::new();
    let begin = || {
        lab.flow_sync("hitless begin")
            .exits(0)
            .says("not holding: no daemon");
        assert!(!has_flag(&lab) && !has_mark(&lab));
    };
    begin();
    let _observer = lab.guard("--observe");
    let _run = lab.run("main.flows");
    lab.flow_sync("pause br0").exits(0);
    begin();
    lab.flow_sync(END).exits(0).says("no hold");
    lab.ovs.kill(Daemon::Database).unwrap();
    lab.flow_sync("hitless begin").exits(0);
    lab.flow_sync("hitless cancel").fails_with("ovsdb-server");
}

#[test]
fn another_program_s_flag_is_left_alone() {
    let lab = two_bridges();
    let _host = host(&lab, "");
    lab.vsctl("set open_vswitch . other_config:flow-restore-wait=true");
    for step in ["hitless begin", END, "hitless cancel"] {
        lab.flow_sync(step).exits(0);
        assert!(has_flag(&lab) && !has_mark(&lab));
    }
}
