//! `history`, `dump --at` and `diff --since`

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::{GROUP, guarded, many_flows, stop};
use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, DIVERTED, DROP, EXTRA, FOREIGN, Lab, base_and};

use super::{HISTORY, on_state, reboot, recorded, revisions, summary, wait_for_revisions};

#[test]
fn a_guard_records_the_owner_and_its_own_restores() {
    let (lab, guard) = guarded("");
    assert_eq!(recorded(&lab), 1);
    let first = lab.flow_sync("dump br0").stdout;
    lab.replace_flows(&[DROP, DIVERTED, EXTRA, FOREIGN]);
    assert_eq!(recorded(&lab), 2);
    // The flows follow their port to a new number, which is no change.
    lab.crash_and("set interface vm1 ofport_request=9");
    wait_until("the restore", || revisions(&lab, "").len() == 3).unwrap();
    stop(guard);
    lab.ovs.kill(Daemon::Switch).unwrap();
    reboot(&lab);

    assert_eq!(
        summary(&lab, ""),
        ["owner +3 ~0 -0", "owner +2 ~1 -1", "restore +0 ~0 -0"]
    );
    // The flows of the renumbered port may come in a later sync, which is no restore.
    let restored = &revisions(&lab, "--at 3")[0]["restored"];
    assert!((1..=4).contains(&restored.as_u64().unwrap()));
    assert_eq!(summary(&lab, "--since 2"), ["restore +0 ~0 -0"]);
    (on_state(&lab, "history", "").exits(0)).says(" restored, before the last reboot");
    assert_eq!(on_state(&lab, "dump", "--at 1").exits(0).stdout, first);
    let changed = [
        ("added", 2),
        ("modified", 1),
        ("deleted", 1),
        ("unchanged", 1),
    ];
    for since in ["1", "1h", "2020-01-01T00:00:00Z"] {
        let diff = on_state(&lab, "diff", &format!("--since {since} --json"));
        diff.exits(1)
            .counts(&changed)
            .says("in_port=vm1 actions=output:vm3");
    }
    let diff = on_state(&lab, "diff", "--since 2 --json");
    diff.exits(0).counts(&[("unchanged", 4)]);
}

#[test]
fn it_tells_when_a_flow_went() {
    let lab = Lab::new();
    let web = "cookie=0x51,table=2,priority=5,tcp,nw_dst=10.0.0.7,tp_dst=80,actions=output:3";
    lab.add_flows(&base_and(&[web]));
    lab.ofctl(&format!("add-group br0 {GROUP}"));
    let guard = lab.guard("");
    recorded(&lab);
    lab.add_flows(&[EXTRA]);
    recorded(&lab);
    lab.ofctl("del-flows br0 table=2");
    stop_after_saving(&lab, guard);

    let came_and_went = ["owner +1 ~0 -0", "owner +0 ~0 -1"];
    for filter in [
        "--table 2",
        "--cookie 0x51",
        "--cookie 0x50/0xf0",
        "--port vm3",
        "--port 3",
        "--match tcp,tp_dst=80",
        "--match ip,nw_dst=10.0.0.0/24",
        "--match priority=5",
        &format!("--match {web}"),
    ] {
        assert_eq!(summary(&lab, filter), came_and_went, "{filter}");
    }
    let went = &revisions(&lab, "--table 2")[1];
    assert_eq!(
        (&went["revision"], &went["changes"][0]["action"]),
        (&3.into(), &"delete".into())
    );
    on_state(&lab, "history", "--table 2").says("- cookie=0x51, table=2, priority=5,tcp");
    for filter in ["--match in_port=2", "--match in_port=vm2"] {
        assert_eq!(summary(&lab, filter), ["owner +1 ~0 -0"], "{filter}");
    }
    // The group outputs to it too.
    assert_eq!(
        summary(&lab, "--port vm1"),
        ["owner +2 ~0 -0", "owner +1 ~0 -0"]
    );
    for filter in [
        "--table 2 --port vm1",
        "--match ip,nw_dst=10.0.1.0/24",
        "--match udp",
    ] {
        on_state(&lab, "history", filter)
            .exits(0)
            .says("no revision");
    }
}

fn stop_after_saving(lab: &Lab, guard: testkit::command::Process) {
    lab.wait_for_save();
    stop(guard);
}

#[test]
fn a_burst_is_one_revision_and_a_mass_deletion_is_another() {
    let (lab, guard) = guarded("");
    recorded(&lab);
    lab.add_flows(&many_flows(200, 1));
    lab.wait_for_save();
    lab.ofctl("del-flows br0 table=5");
    stop_after_saving(&lab, guard);
    // A machine that stalls can put pauses into the burst.
    let mut steps = revisions(&lab, "--since 1");
    assert_eq!(steps.pop().unwrap()["deleted"], 200);
    let added = Vec::from_iter(steps.iter().map(|it| it["added"].as_u64().unwrap()));
    assert!(
        added.len() <= 20 && added.iter().sum::<u64>() == 200,
        "{added:?}"
    );
}

#[test]
fn apply_and_run_record_their_files() {
    let lab = Lab::with_patch_port();
    lab.write("a.flows", &["priority=5,ip,actions=conjunction(1,1/2)"]);
    lab.write("b.flows", &["priority=5,ip,actions=conjunction(2,1/2)"]);
    for _ in 0..2 {
        on_state(&lab, "apply", "main.flows a.flows b.flows").exits(0);
    }
    let daemon = lab.run("main.flows --state-dir state");
    wait_for_revisions(&lab, 2);
    lab.write("main.flows", &base_and(&[EXTRA]));
    lab.flow_sync("reload br0").exits(0);
    wait_for_revisions(&lab, 3);
    let reloads = ["reload +5 ~0 -0", "reload +0 ~0 -2", "reload +1 ~0 -0"];
    assert_eq!(summary(&lab, ""), reloads);
    lab.crash();
    wait_until("the restore", || revisions(&lab, "").len() == 4).unwrap();
    assert_eq!(revisions(&lab, "")[3]["restored"], 4);
    drop(daemon);

    let old = on_state(&lab, "dump", "--at 1");
    old.exits(0).says("conjunction(1,1/2),conjunction(2,1/2)");
    fs::write(lab.path("old.flows"), &old.stdout).unwrap();
    lab.write("main.flows", &BASE);
    lab.flow_sync("diff --from old.flows main.flows a.flows b.flows")
        .exits(0);

    // Files that own other cookies have revisions of their own, in the same row of numbers.
    lab.write_overlay(&overlay_to(&[11]));
    on_state(&lab, "apply", "overlay.json --cookie 0x7 --exclusive").exits(0);
    let last = &revisions(&lab, "")[4];
    assert_eq!(
        (&last["source"], &last["ports_changed"]),
        (&"files 0x7".into(), &1.into())
    );
    on_state(&lab, "dump", "--at 5").says("# port vxlan-");
}

#[test]
fn a_wrong_question_gets_the_way_to_a_right_one() {
    let lab = Lab::new();
    on_state(&lab, "history", "").fails_with("has no history of \"br0\"");
    assert!(!lab.path("state").exists());
    on_state(&lab, "apply", "main.flows").exits(0);
    for (verb, args, message) in [
        (
            "dump",
            "--at 2",
            "there is no revision 2, and the latest is 1",
        ),
        ("dump", "--at 1h", "the history begins later"),
        ("diff", "--since soon", "expected a revision's number"),
        ("diff", "--since 1 main.flows", "cannot be used with"),
        ("history", "--match nw_dst=10.0.0.1", "ip"),
        ("rollback", "--to 0", "there is no revision 0"),
    ] {
        on_state(&lab, verb, args).fails_with(message);
    }
    lab.flow_sync("dump br0 --at 1").fails_with("--state-dir");
    lab.flow_sync("diff br0").fails_with("<FILE>");
}

#[test]
fn a_damaged_history_is_refused_and_costs_nothing_else() {
    let lab = Lab::new();
    on_state(&lab, "apply", "main.flows").exits(0);
    let mut bytes = fs::read(lab.path(HISTORY)).unwrap();
    let at = bytes.windows(8).position(|it| it == b"output:2").unwrap();
    bytes[at + 7] = b'3';
    fs::write(lab.path(HISTORY), bytes).unwrap();
    on_state(&lab, "rollback", "--to 1").fails_with("is damaged");

    fs::write(lab.path(HISTORY), "not a history").unwrap();
    on_state(&lab, "history", "").fails_with("cannot read the history");
    lab.write("main.flows", &[DROP]);
    on_state(&lab, "apply", "main.flows").exits(0);
    lab.assert_flows(&[DROP]);
    assert_eq!(summary(&lab, ""), ["reload +1 ~0 -0"]);
    assert!(lab.path("state/br0.history.unusable").exists());
}

#[test]
fn a_guard_starts_a_history_that_was_removed_anew() {
    let (lab, _guard) = guarded("");
    recorded(&lab);
    fs::remove_file(lab.path(HISTORY)).unwrap();
    assert_eq!(recorded(&lab), 1);
}

#[test]
fn the_host_deletes_the_old_history_of_a_bridge_that_is_gone() {
    let lab = Lab::new();
    on_state(&lab, "apply", "main.flows").exits(0);
    for name in ["old", "recent"] {
        fs::copy(
            lab.path(HISTORY),
            lab.path(&format!("state/{name}.history")),
        )
        .unwrap();
    }
    let long_ago = SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
    for path in [HISTORY, "state/old.history"] {
        File::open(lab.path(path))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
    }
    let _host = lab.spawn("host --state-dir state");
    wait_until("the old history to go", || {
        !lab.path("state/old.history").exists()
    })
    .unwrap();
    wait_until("the host's revision", || revisions(&lab, "").len() == 2).unwrap();
    assert!(lab.path("state/recent.history").exists());
}

#[test]
fn a_diff_says_so_if_another_source_has_changed_the_bridge_since() {
    let lab = Lab::new();
    on_state(&lab, "apply", "main.flows").exits(0);
    on_state(&lab, "diff", "--since 1").exits(0);
    lab.write("other.flows", &[EXTRA]);
    on_state(&lab, "apply", "other.flows --cookie 5").exits(0);
    (on_state(&lab, "diff", "--since 1").exits(1)).says("leaves out 1 later revision");
}
