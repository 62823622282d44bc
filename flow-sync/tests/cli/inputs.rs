//! Where flows come from: files, folders and standard input.

use std::fs::{self, File};

use testkit::command::{BASE, CANARY, DROP, EXTRA, FORWARD, Lab, Outcome, base_and};

fn with_stdin(lab: &Lab, args: &str, file: &str) -> Outcome {
    let stdin = File::open(lab.path(file)).unwrap();
    lab.spawn_command(lab.command(args).stdin(stdin)).finish()
}

#[test]
fn a_dash_reads_standard_input_beside_other_files() {
    let lab = Lab::new();
    lab.write("extra.flows", &[EXTRA]);
    with_stdin(&lab, "apply br0 main.flows -", "extra.flows").exits(0);
    lab.assert_flows(&base_and(&[EXTRA]));
}

#[test]
fn an_error_on_standard_input_gives_its_line_and_column() {
    let lab = Lab::without_bridge();
    lab.write("bad.flows", &[DROP, "actions=bogus"]);
    with_stdin(&lab, "check -", "bad.flows").fails_with(":2:9");
}

#[test]
fn run_keeps_what_it_read_from_standard_input_when_a_file_reloads() {
    let lab = Lab::new();
    lab.write("extra.flows", &[EXTRA]);
    let stdin = File::open(lab.path("extra.flows")).unwrap();
    let _daemon = lab.spawn_command(lab.command("run br0 - main.flows").stdin(stdin));
    lab.wait_for_flows(&base_and(&[EXTRA]));
    lab.write("main.flows", &[DROP]);
    lab.wait_for_flows(&[DROP, EXTRA]);
}

#[test]
fn a_folder_gives_its_files_but_not_an_editors_leftovers() {
    let lab = Lab::new();
    lab.write("flows.d/a.flows", &[DROP, FORWARD]);
    lab.write("flows.d/b.flows", &[CANARY]);
    lab.write("flows.d/b.flows~", &[EXTRA]);
    lab.write("flows.d/.b.flows.swp", &["not a flow"]);
    lab.flow_sync("apply br0 flows.d").exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn an_error_in_a_folder_names_the_file() {
    let lab = Lab::without_bridge();
    lab.write("flows.d/a.flows", &[DROP]);
    lab.write("flows.d/b.flows", &[FORWARD, "actions=bogus"]);
    lab.flow_sync("check flows.d")
        .fails_with("flows.d/b.flows:2");
}

#[test]
fn a_flow_that_is_in_two_files_is_installed_once() {
    let lab = Lab::new();
    lab.write("again.flows", &[FORWARD]);
    lab.flow_sync("apply br0 main.flows again.flows --json")
        .exits(0)
        .counts(&[("added", 3)]);
}

#[test]
fn comments_blank_lines_crlf_and_a_missing_last_newline_are_fine() {
    let lab = Lab::new();
    let text = format!("# head\r\n\r\n  {DROP} # why\r\n{FORWARD}\r\n{CANARY}");
    fs::write(lab.path("main.flows"), text).unwrap();
    lab.flow_sync("apply br0 main.flows").exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn a_missing_file_is_named_and_nothing_is_applied() {
    let lab = Lab::new();
    lab.flow_sync("apply br0 main.flows absent.flows")
        .fails_with("absent.flows");
    lab.assert_flows(&[""; 0]);
}
