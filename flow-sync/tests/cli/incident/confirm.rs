//! `apply --confirm`

use std::process::Stdio;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::guard::{GROUP, METER, METERED, many_flows};
use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, DIVERTED, DROP, EXTRA, FOREIGN, Lab, Process, base_and};

use super::{add_legacy_flows, legacy_state, on_state, summary};

/// Applies a change, and waits for the question.
fn ask(lab: &Lab, args: &str) -> Process {
    let mut command = lab.command(&format!("apply br0 --confirm 1h {args}"));
    let process = lab.spawn_command(command.stdin(Stdio::piped()));
    process.wait_for_mention("Type yes");
    process
}

#[test]
fn yes_keeps_the_change() {
    let lab = Lab::new();
    let mut apply = ask(&lab, "main.flows --json");
    apply.feed("\n Yes\r\n");
    assert_eq!(apply.finish().exits(0).json()["confirmed"], true);
    lab.assert_flows(&BASE);
    // There is nothing to ask about a change that changes nothing.
    lab.flow_sync("apply br0 main.flows --confirm 1h").exits(0);
}

#[test]
fn anything_else_undoes_it_and_leaves_other_changes_alone() {
    let lab = Lab::new();
    lab.write("old.flows", &base_and(&[GROUP, METER, METERED]));
    on_state(&lab, "apply", "old.flows").exits(0);
    lab.add_flow_over("OpenFlow10", "in_port=3,actions=mod_vlan_vid:5,output:2");
    let (before, legacy) = (lab.contents(), lab.flows_in("OpenFlow10"));
    lab.write("new.flows", &[DROP, DIVERTED, EXTRA, "group_id=2,type=all"]);

    type End<'a> = (&'a str, &'a dyn Fn(&mut Process));
    let ends: [End<'_>; 4] = [
        ("the answer was not yes", &|it| it.feed("y\n")),
        ("the input ended", &|_| {}),
        ("hung up", &|it| it.signal(Signal::HUP)),
        ("interrupted", &|it| it.signal(Signal::TSTP)),
    ];
    for (reason, end) in ends {
        let mut apply = ask(&lab, "new.flows --exclusive --state-dir state");
        lab.assert_flows(&[DROP, DIVERTED, EXTRA]);
        lab.add_flows(&[FOREIGN]);
        end(&mut apply);
        if reason != "the input ended" {
            apply.wait_for_mention("undid");
        }
        apply.finish().exits(1).says(reason);
        assert!(lab.flows().iter().any(|it| it == FOREIGN));
        lab.ofctl("del-flows br0 cookie=0xf00/-1");
        assert_eq!(
            (lab.contents(), lab.flows_in("OpenFlow10")),
            (before.clone(), legacy.clone())
        );
    }
    assert_eq!(
        summary(&lab, "")[1..3],
        ["reload +2 ~1 -4", "rollback +4 ~1 -2"]
    );
    // The state folder knows the old flows again, so they go when they leave the files.
    on_state(&lab, "apply", "main.flows --json").counts(&[("deleted", 3), ("unchanged", 3)]);
}

#[test]
fn it_is_undone_in_time_although_nobody_reads_the_output() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.write("many.flows", &many_flows(3000, 1));
    let mut command = lab.command("apply br0 many.flows --exclusive --confirm 200ms");
    let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut apply = pipes.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the undo", || apply.try_wait().unwrap().is_some()).unwrap();
    assert_eq!(apply.wait().unwrap().code(), Some(1));
    lab.assert_flows(&BASE);
}

#[test]
fn tunnel_ports_go_back_too() {
    let lab = Lab::with_patch_port();
    for old in [None, Some(overlay_to(&[11, 12]))] {
        old.inspect(|it| _ = lab.apply_overlay(it).exits(0));
        let before = (lab.named_flows(), lab.tunnels());
        lab.write_overlay(&overlay_to(&[12, 13]));
        let apply = ask(&lab, "overlay.json");
        assert_ne!(lab.tunnels(), before.1);
        apply.finish().exits(1);
        assert_eq!((lab.named_flows(), lab.tunnels()), before);
    }
}

#[test]
fn the_undo_waits_for_a_switch_that_is_away() {
    let lab = Lab::new();
    lab.add_flows(&[DIVERTED]);
    let mut apply = ask(&lab, "main.flows --timeout 100s");
    lab.ovs.kill(Daemon::Switch).unwrap();
    apply.feed("no\n");
    lab.ovs.launch(Daemon::Switch).unwrap();
    apply.finish().exits(1);
    lab.assert_flows(&[DIVERTED]);
}

#[test]
fn the_flows_cannot_come_from_standard_input() {
    let lab = Lab::new();
    (lab.flow_sync("apply br0 - --confirm 5")).fails_with("put the flows in a file");
}

#[test]
fn flows_that_only_openflow_1_0_can_write_come_back_as_they_were() {
    let lab = Lab::new();
    add_legacy_flows(&lab);
    let before = legacy_state(&lab);
    assert!(before.1);
    lab.write(
        "cut.flows",
        &["in_port=1,actions=drop", "in_port=2,actions=drop"],
    );
    for flags in ["", "--exclusive"] {
        let apply = ask(&lab, &format!("cut.flows {flags}")).finish();
        apply.exits(1).says("undid the change, as");
        assert_eq!(legacy_state(&lab), before);
    }
}

#[test]
fn a_guard_does_not_take_the_undo_for_a_loss() {
    let lab = Lab::new();
    let _guard = lab.guard("");
    let apply = ask(&lab, "main.flows");
    lab.wait_for_save();
    apply.finish().exits(1);
    let status = lab.flow_sync("status br0 --json").json()["daemons"][0].take();
    assert!(
        status["paused"] == false && status["desired"] == 0,
        "{status:#}"
    );
    assert_eq!(lab.flows(), [""; 0]);
}
