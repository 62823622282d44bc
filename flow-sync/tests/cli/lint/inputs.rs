//! What `lint` reads and prints, and the findings that span files.

use std::fs::File;

use testkit::command::Lab;

use super::{assert_finds, lint, lint_files};

#[test]
fn a_finding_has_its_place_the_other_place_and_a_fix() {
    let files = [
        ("a.flows", "priority=9,ip,actions=drop\n"),
        ("b.flows", "\npriority=1,tcp,actions=normal\n"),
    ];
    let linted = lint_files(&files, "a.flows b.flows");
    assert_eq!(linted.code, Some(1));
    assert_eq!(
        linted.stdout,
        "b.flows:2: shadowed: no packet reaches this flow at priority 1, as a.flows:1 takes them all at priority 9\n    \
         fix: raise this flow's priority above 9, narrow a.flows:1, or remove this flow\n\
         1 finding in 2 flows\n"
    );
    let findings = lint_files(&files, ". --json").findings();
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0]["file"], "./b.flows");
    assert!(findings[0]["message"].is_string() && findings[0]["fix"].is_string());
}

#[test]
fn what_check_refuses_is_an_error() {
    assert_eq!(lint(&["actions=bogus"], "").code, Some(2));
    let files = [("a", "ip,actions=1\n"), ("b", "ip,actions=2\n")];
    assert_eq!(lint_files(&files, "a b").code, Some(2));
}

#[test]
fn a_line_that_a_later_one_replaces_gets_a_warning_and_no_part_in_the_pipeline() {
    let linted = lint(&["ip,actions=goto_table:1", "ip,actions=2"], "--json");
    assert_eq!(linted.brief(), [""; 0]);
    assert!(linted.stderr.contains("a.flows:1: this flow has no effect"));
}

#[test]
fn a_flow_file_is_checked_against_an_overlay() {
    let files = [
        ("a.flows", "priority=9,actions=goto_table:2\n"),
        ("b.toml", "local_ip = \"192.0.2.10\"\n[networks]\n"),
    ];
    let linted = lint_files(&files, "a.flows b.toml --json");
    assert_eq!(linted.brief(), ["null shadowed"; 2]);
    assert_eq!(linted.findings()[0]["file"], "b.toml");
}

#[test]
fn groups_meters_and_mappings_must_be_defined() {
    let users = [
        "in_port=1,actions=clone(group:1)",
        "in_port=2,actions=write_actions(group:1)",
        "in_port=3,actions=meter:2,normal",
        "in_port=4,actions=controller(meter_id=2)",
        "in_port=5,tun_metadata3=1,actions=normal",
        "in_port=6,actions=move:tun_metadata3[0..15]->reg0[0..15]",
        "in_port=7,actions=learn(table=1,load:1->tun_metadata3[0..7])",
        "group_id=9,type=all,bucket=group:1",
    ];
    let expected: Vec<String> = (1..=8).map(|line| format!("{line} undefined")).collect();
    assert_eq!(lint(&users, "--json").brief(), expected);
    let definitions = [
        "group_id=1,type=all,bucket=output:1",
        "meter=2,kbps,band=type=drop,rate=100",
        "{class=0xffff,type=1,len=4}->tun_metadata3",
    ];
    assert_finds(&[&users[..], &definitions].concat(), &[]);
}

#[test]
fn a_dump_can_be_piped_in() {
    let lab = Lab::new();
    lab.add_flows(&[
        "priority=9,in_port=1,actions=drop",
        "priority=1,in_port=1,tcp,actions=2",
    ]);
    for dump in [
        lab.flow_sync("dump br0").stdout,
        lab.ofctl("dump-flows br0"),
    ] {
        lab.write("dump", &[dump]);
        let dump = File::open(lab.path("dump")).unwrap();
        let linted = lab.command("lint -").stdin(dump).output().unwrap();
        let stdout = String::from_utf8(linted.stdout).unwrap();
        assert!(stdout.starts_with("<stdin>:"), "{stdout}");
        assert!(stdout.contains(": shadowed: ") && stdout.contains("1 finding in 2 flows"));
    }
}
