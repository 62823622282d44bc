//! `check`, and the errors that point into a file.

use std::fs;

use ovs_sandbox::Daemon;
use testkit::command::{DIVERTED, DROP, FORWARD, Lab, Outcome};

fn check(lines: &[&str]) -> Outcome {
    let lab = Lab::without_bridge();
    lab.write("test.flows", lines);
    lab.flow_sync("check test.flows")
}

#[test]
fn check_needs_no_switch_even_for_named_ports() {
    let lab = Lab::without_bridge();
    lab.ovs.stop(Daemon::Switch).unwrap();
    lab.ovs.stop(Daemon::Database).unwrap();
    lab.write("named.flows", &["in_port=here,actions=output:there"]);
    lab.flow_sync("check main.flows named.flows")
        .exits(0)
        .says("4 flows");
}

#[test]
fn a_misspelt_field_is_pointed_at_with_the_nearest_name() {
    check(&[DROP, "", "priority=1,ip,nw_dts=10.0.0.1,actions=drop"])
        .fails_with("test.flows:3:15")
        .fails_with("nw_dst");
}

#[test]
fn a_misspelt_action_is_pointed_at_with_the_nearest_name() {
    check(&["# comment", "priority=1,actions=goto_tabel:2"])
        .fails_with("test.flows:2:20")
        .fails_with("goto_table");
}

#[test]
fn a_missing_prerequisite_is_refused_with_the_fix() {
    let checked = check(&["nw_dst=10.0.0.1,actions=drop"]);
    let stderr = &checked.fails_with("test.flows:1:1").stderr;
    let mut words = stderr.split(|c: char| !c.is_alphanumeric());
    assert!(words.any(|word| word == "ip"), "{stderr}");
}

#[test]
fn a_value_out_of_range_is_refused() {
    for line in [
        "priority=65536,actions=drop",
        "table=256,actions=drop",
        "ip,nw_dst=10.0.0.256,actions=drop",
    ] {
        check(&[line]).fails_with("test.flows:1:");
    }
}

#[test]
fn every_bad_line_is_reported_in_one_run() {
    check(&["bogus=1,actions=drop", DROP, "actions=bogus"])
        .fails_with("test.flows:1:")
        .fails_with("test.flows:3:");
}

#[test]
fn a_flow_that_a_later_line_overrides_gets_a_warning_that_names_both() {
    check(&[FORWARD, DROP, DIVERTED])
        .exits(0)
        .says("test.flows:1")
        .says("test.flows:3");
}

#[test]
fn two_files_that_disagree_on_a_flow_are_an_error_that_names_both() {
    let lab = Lab::without_bridge();
    lab.write("other.flows", &[DIVERTED]);
    lab.flow_sync("check main.flows other.flows")
        .fails_with("main.flows:2")
        .fails_with("other.flows:1");
}

#[test]
fn an_error_does_not_echo_a_huge_line() {
    let checked = check(&[&"x".repeat(1_000_000)]);
    assert!(checked.fails_with("test.flows:1").stderr.len() < 2000);
}

#[test]
fn a_binary_file_is_an_error_that_names_it_and_sends_no_escape_to_the_terminal() {
    let lab = Lab::without_bridge();
    for bytes in [&b"\x7fELF\xff\xfe\0\n"[..], b"\x1b[2J\0=1,actions=drop\n"] {
        fs::write(lab.path("test.flows"), bytes).unwrap();
        let checked = lab.flow_sync("check test.flows");
        assert!(!checked.fails_with("test.flows").stderr.contains('\x1b'));
    }
}

#[test]
fn json_is_one_object_for_valid_and_invalid_files_alike() {
    let lab = Lab::without_bridge();
    lab.flow_sync("check main.flows --json").exits(0).json();
    lab.write("bad.flows", &[r#"actions=a"b\c"#]);
    let checked = lab.flow_sync("check bad.flows --json");
    assert!(checked.exits(2).json().to_string().contains("bad.flows"));
}

#[test]
fn a_syntax_error_stops_apply_before_any_change() {
    let lab = Lab::new();
    lab.write("bad.flows", &["actions=bogus"]);
    lab.flow_sync("apply br0 main.flows bad.flows")
        .fails_with("bad.flows:1");
    lab.assert_flows(&[""; 0]);
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let lab = Lab::without_bridge();
    for args in ["", "frobnicate", "check", "apply br0", "dump br0 --bogus"] {
        lab.flow_sync(args).fails_with("Usage");
    }
}
