//! `ovs-ctl restart` restores groups and flows itself, and fails if one of its groups exists.

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::{GROUP, SET_CONTROLLER};
use testkit::command::{BASE, EXTRA, FOREIGN, Lab, Process, base_and};
use testkit::each;

const TO_GROUP: &str = "table=4, priority=1 actions=group:1";
/// Longer than any test, so only the flag's release can end the wait.
const PATIENT: &str = "--restore-wait 1h";

#[derive(Clone, Copy, Debug)]
enum Verb {
    Run,
    Guard,
}

const VERBS: [Verb; 2] = [Verb::Run, Verb::Guard];

/// Gives the bridge `BASE`, a group and a flow to it, with a daemon that would restore them.
fn start(lab: &Lab, verb: Verb, args: &str) -> Process {
    match verb {
        Verb::Run => {
            lab.write("main.flows", &base_and(&[GROUP, TO_GROUP]));
            lab.run(&format!("main.flows {args}"))
        }
        Verb::Guard => {
            lab.ofctl(&format!("add-group br0 {GROUP}"));
            lab.add_flows(&base_and(&[TO_GROUP]));
            let guard = lab.guard(args);
            lab.wait_for_save();
            guard
        }
    }
}

/// The script's first step: it saves the groups and the flows.
fn save(lab: &Lab) {
    let groups = lab.ofctl("dump-groups br0");
    lab.write("groups.dump", &Vec::from_iter(groups.lines().skip(1)));
    lab.write("flows.dump", &lab.flows());
}

fn restart_with_flag(lab: &Lab) {
    lab.ovs.stop(Daemon::Database).unwrap();
    lab.ovs.launch(Daemon::Database).unwrap();
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.vsctl("--no-wait set open_vswitch . other_config:flow-restore-wait=true");
    lab.ovs.launch(Daemon::Switch).unwrap();
}

/// Lets the daemon go first, as it does when the script is slow.
fn wait_for_daemon(lab: &Lab, daemon: &Process) {
    wait_until("the daemon to wait or to write", || {
        daemon.log().contains("flow-restore-wait") || !lab.flows().is_empty()
    })
    .unwrap();
}

#[track_caller]
fn restore(lab: &Lab) {
    for (command, file) in [("add-groups", "groups"), ("replace-flows", "flows")] {
        let file = lab.path(&format!("{file}.dump"));
        let args = ["--bundle", command, "br0", file.to_str().unwrap()];
        lab.ovs.ofctl_over("OpenFlow14", args).unwrap();
    }
}

fn clear_flag(lab: &Lab) {
    lab.vsctl("remove open_vswitch . other_config flow-restore-wait");
}

#[test]
fn the_script_restores_its_groups_and_every_owners_flows() {
    each(&VERBS, |verb| {
        let lab = Lab::new();
        lab.add_flows(&[FOREIGN]);
        let daemon = start(&lab, verb, PATIENT);
        let before = lab.contents();
        save(&lab);
        restart_with_flag(&lab);
        wait_for_daemon(&lab, &daemon);
        restore(&lab);
        clear_flag(&lab);
        assert_eq!(lab.contents(), before);

        // The daemon is at work again.
        lab.delete_all();
        lab.wait_for_at_least(&base_and(&[TO_GROUP]));
    });
}

/// The script saves no meters, and its flows cannot go in without them.
#[test]
fn meters_do_not_wait_for_the_script() {
    const METER: &str = "meter=1,kbps,band=type=drop,rate=10";
    const METERED: &str = "table=6,actions=meter:1,output:2";
    each(&VERBS, |verb| {
        let lab = Lab::new();
        lab.ofctl(&format!("add-meter br0 {METER}"));
        lab.add_flows(&[FOREIGN, METERED]);
        lab.write("meter.flows", &[METER, METERED]);
        let _daemon = match verb {
            Verb::Run => start(&lab, verb, &format!("meter.flows {PATIENT}")),
            Verb::Guard => start(&lab, verb, PATIENT),
        };
        let before = lab.contents();
        save(&lab);
        restart_with_flag(&lab);
        let has_meter = || lab.ofctl("dump-meters br0").contains("meter=1");
        wait_until("the meter", has_meter).unwrap();
        lab.assert_flows(&[""; 0]);
        restore(&lab);
        clear_flag(&lab);
        assert_eq!(lab.contents(), before);
    });
}

#[test]
fn what_the_script_did_not_save_is_sent_once_it_has_finished() {
    each(&VERBS, |verb| {
        let lab = Lab::new();
        let daemon = start(&lab, verb, PATIENT);
        let before = lab.contents();
        save(&lab);
        lab.write("flows.dump", &[TO_GROUP]);
        restart_with_flag(&lab);
        wait_for_daemon(&lab, &daemon);
        restore(&lab);
        lab.assert_flows(&[TO_GROUP]);
        clear_flag(&lab);
        lab.wait_for_contents(&before);
    });
}

/// On a bridge with a controller, clearing the flag flushes what the script has restored.
#[test]
fn the_flush_at_the_scripts_end_is_repaired() {
    each(&VERBS, |verb| {
        let lab = Lab::new();
        lab.vsctl(SET_CONTROLLER);
        let daemon = start(&lab, verb, PATIENT);
        let before = lab.contents();
        save(&lab);
        restart_with_flag(&lab);
        wait_for_daemon(&lab, &daemon);
        restore(&lab);
        clear_flag(&lab);
        lab.wait_for_contents(&before);
    });
}

#[test]
fn a_daemon_that_starts_during_the_restart_waits_too() {
    each(&VERBS, |verb| {
        let lab = Lab::new();
        drop(start(&lab, verb, ""));
        let before = lab.contents();
        save(&lab);
        lab.write("flows.dump", &[TO_GROUP]);
        restart_with_flag(&lab);
        let daemon = match verb {
            Verb::Run => lab.spawn(&format!("run br0 main.flows {PATIENT}")),
            Verb::Guard => lab.spawn_guard(PATIENT),
        };
        wait_for_daemon(&lab, &daemon);
        restore(&lab);
        clear_flag(&lab);
        lab.wait_for_contents(&before);
    });
}

#[test]
fn a_flag_that_nobody_clears_delays_the_restore_only_until_the_deadline() {
    each(&VERBS, |verb| {
        let lab = Lab::new();
        let _daemon = start(&lab, verb, "--restore-wait 1s");
        let before = lab.contents();
        restart_with_flag(&lab);
        lab.wait_for_contents(&before);
    });
}

/// The program that holds the flag may be the one that runs `apply`.
#[test]
fn apply_does_not_wait() {
    let lab = Lab::new();
    restart_with_flag(&lab);
    lab.add_flows(&[EXTRA]);
    let outcome = lab.flow_sync("apply br0 main.flows --exclusive --verbose");
    assert!(!outcome.exits(0).stderr.contains("waiting up to"));
    outcome.says("flow-restore-wait is set");
    lab.assert_flows(&BASE);
}
