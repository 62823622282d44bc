//! `reload`, and `apply` beside a `run`.

use ovs_sandbox::Daemon;
use testkit::command::{BASE, DIVERTED, EXTRA, Lab, base_and};

use super::{checked_status, guard};

#[test]
fn it_answers_as_apply_would() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.flow_sync("reload br0 --json")
        .exits(0)
        .counts(&[("unchanged", 3)]);
    lab.write("main.flows", &base_and(&[EXTRA]));
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&base_and(&[EXTRA]));

    lab.write("main.flows", &base_and(&["in_port=absent,actions=drop"]));
    lab.flow_sync("reload br0")
        .exits(1)
        .says("! main.flows:4: port \"absent\"");
    for bad in ["actions=nonsense:", "actions=group:7"] {
        lab.write("main.flows", &[bad]);
        for flags in ["", "--json"] {
            let applied = lab.flow_sync(&format!("apply br0 main.flows {flags}"));
            let reloaded = lab.flow_sync(&format!("reload br0 {flags}"));
            assert_eq!(reloaded.exits(2).stderr, applied.stderr);
            assert_eq!(reloaded.stdout, applied.stdout);
        }
    }
    lab.assert_flows(&BASE);
}

#[test]
fn it_says_why_the_files_have_to_wait() {
    let lab = Lab::new();
    let _guard = guard(&lab, "");
    lab.flow_sync("reload br0")
        .fails_with("no `flow-sync run` is running");
    let _daemon = lab.run("main.flows");
    lab.flow_sync("pause br0").exits(0);
    lab.write("main.flows", &base_and(&[EXTRA]));
    lab.flow_sync("reload br0").fails_with("repairs are paused");
    lab.flow_sync("resume br0").exits(0);
    lab.wait_for_flows(&base_and(&[EXTRA]));
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.flow_sync("reload br0")
        .fails_with("the switch is not connected");
}

#[test]
fn it_reaches_each_owner_and_the_unit_uses_it() {
    let lab = Lab::new();
    lab.write("other.flows", &[EXTRA]);
    let _daemons = [
        lab.run("main.flows --cookie 1"),
        lab.run("other.flows --cookie 2"),
    ];
    let outcome = lab.flow_sync("reload br0 --json");
    assert_eq!(
        outcome.exits(0).counts(&[("unchanged", 4)]).json()["other_flows"],
        0
    );
    let unit = include_str!("../../../../packaging/systemd/flow-sync@.service");
    assert!(
        unit.contains("\nExecReload=/usr/bin/flow-sync reload %i\n")
            && unit.contains("--state-dir")
    );
}

#[test]
fn apply_says_so_if_a_run_undoes_it() {
    for (owner, flow, is_undone) in [
        ("", DIVERTED, true),
        ("--exclusive", EXTRA, true),
        ("", EXTRA, false),
    ] {
        let lab = Lab::new();
        let daemon = lab.run(&format!("main.flows {owner}"));
        checked_status(&lab);
        lab.write("other.flows", &[flow]);
        for verb in ["resume", "pause"] {
            lab.flow_sync(&format!("{verb} br0")).exits(0);
            let outcome = lab.flow_sync("apply br0 other.flows");
            let warning = format!("(pid {}) wants something else", daemon.id());
            assert_eq!(
                outcome.exits(is_undone.into()).stderr.contains(&warning),
                is_undone
            );
            if is_undone && verb == "resume" {
                lab.wait_for_flows(&BASE);
            }
        }
    }
}

#[test]
fn an_observer_does_not_claim_the_changes() {
    let lab = Lab::new();
    let mut daemon = lab.spawn("run br0 main.flows --observe");
    daemon.wait_for_log("would be repaired");
    lab.flow_sync("reload br0")
        .exits(1)
        .says("nothing was changed");
}
