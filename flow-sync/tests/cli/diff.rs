//! `diff` shows what `apply` would change.

use testkit::command::{BASE, DIVERTED, DROP, FOREIGN, Lab};

/// A lab where `--exclusive` has one flow each to add, modify, delete and leave.
fn drifted() -> Lab {
    let lab = Lab::new();
    lab.add_flows(&[DROP, DIVERTED, FOREIGN]);
    lab
}

const ONE_OF_EACH: [(&str, usize); 4] = [
    ("added", 1),
    ("modified", 1),
    ("deleted", 1),
    ("unchanged", 1),
];

#[test]
fn diff_marks_each_change_names_the_ports_and_ends_with_a_total() {
    let diff = drifted().flow_sync("diff br0 main.flows --exclusive");
    let lines: Vec<_> = diff.exits(1).stdout.lines().collect();
    for (mark, needle) in [('+', "table=9"), ('~', "vm2"), ('-', "vm3")] {
        let is_shown = |line: &&str| line.starts_with(mark) && line.contains(needle);
        assert!(lines.iter().any(is_shown), "no {mark} in {lines:#?}");
    }
    assert!(!diff.stdout.contains("priority=0"), "{lines:#?}");
    assert!(lines.last().unwrap().contains("1 unchanged"), "{lines:#?}");
}

#[test]
fn diff_changes_nothing() {
    let lab = drifted();
    let witness = lab.witness();
    lab.flow_sync("diff br0 main.flows --exclusive").exits(1);
    witness.assert_no_flow_mod();
}

#[test]
fn diff_exits_with_0_when_only_other_owners_flows_are_extra() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.add_flows(&[FOREIGN]);
    lab.flow_sync("diff br0 main.flows --json")
        .exits(0)
        .counts(&[("unchanged", 3)]);
}

#[test]
fn diff_and_apply_give_the_same_counts_and_changes_as_json() {
    let lab = drifted();
    let diff = lab.flow_sync("diff br0 main.flows --exclusive --json");
    let apply = lab.flow_sync("apply br0 main.flows --exclusive --json");
    let planned = diff.exits(1).counts(&ONE_OF_EACH).json();
    let applied = apply.exits(0).counts(&ONE_OF_EACH).json();
    assert_eq!(planned["changes"].as_array().unwrap().len(), 3);
    assert_eq!(planned["changes"], applied["changes"]);
    lab.assert_flows(&BASE);
}

#[test]
fn a_changed_timeout_is_a_difference() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.add_flows(&[format!("idle_timeout=600, {DROP}")]);
    lab.flow_sync("apply br0 main.flows --json")
        .exits(0)
        .counts(&[("modified", 1), ("unchanged", 2)]);
    lab.assert_flows(&BASE);
}

#[test]
fn colour_is_left_out_of_a_file_unless_it_is_forced() {
    let lab = drifted();
    let mut command = lab.command("diff br0 main.flows");
    let plain = lab.spawn_command(&mut command).finish();
    assert!(!plain.exits(1).stdout.contains('\x1b'));
    let forced = lab.spawn_command(command.env("CLICOLOR_FORCE", "1"));
    assert!(forced.finish().exits(1).stdout.contains("\x1b["));
}

#[test]
fn two_sets_of_files_are_compared_with_no_switch() {
    let lab = Lab::without_bridge();
    lab.ovs.kill(ovs_sandbox::Daemon::Switch).unwrap();
    lab.write(
        "old/a.flows",
        &[
            "priority=5,tcp,in_port=web,actions=output:db",
            "priority=5,udp,in_port=web,actions=output:db",
            "table=Policy,ip,actions=drop",
            "group_id=1,type=all,bucket=output:db",
            "table=4,actions=drop",
        ],
    );
    lab.write(
        "new.flows",
        &[
            "table=Policy,ip,actions=drop",
            "in_port=web ip nw_proto=6 priority=5 actions=output:db",
            "priority=5,udp,in_port=web,actions=output:cache",
            "priority=5,udp,in_port=db,actions=output:web",
            "group_id=1,type=all,bucket=output:cache",
        ],
    );
    let diff = lab.flow_sync("diff --from old new.flows --json");
    let counts = [
        ("added", 1),
        ("modified", 2),
        ("deleted", 1),
        ("unchanged", 2),
    ];
    let changes = diff.exits(1).counts(&counts).json()["changes"].take();
    assert_eq!(
        changes[1]["before"],
        "priority=5,udp,in_port=web actions=output:db"
    );
    assert_eq!(
        (&changes[1]["file"], &changes[1]["line"]),
        (&"new.flows".into(), &3.into())
    );
    (lab.flow_sync("diff --from old new.flows").exits(1)).says("- table=4, actions=drop");
    lab.flow_sync("diff --from new.flows new.flows").exits(0);
    lab.flow_sync("diff --from absent new.flows")
        .fails_with("absent");
}
