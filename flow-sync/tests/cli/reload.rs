//! `run` follows its files, and keeps the last good state when they go bad.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use ovs_sandbox::Daemon;
use rustix::process::Signal;
use testkit::command::{
    BASE, CANARY, DIVERTED, DROP, EXTRA, FORWARD, Lab, Process, base_and, text,
};

#[test]
fn a_file_replaced_by_renaming_is_reloaded_each_time_in_one_bundle() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    for flows in [[DIVERTED, EXTRA, CANARY], BASE] {
        let witness = lab.witness();
        lab.write("main.flows", &flows);
        daemon.wait_for_log("reloaded");
        lab.assert_flows(&flows);
        assert_eq!(witness.bundles().len(), 1);
    }
}

#[test]
fn a_file_rewritten_in_place_is_reloaded() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    fs::write(lab.path("main.flows"), text(&[DROP, EXTRA])).unwrap();
    lab.wait_for_flows(&[DROP, EXTRA]);
}

#[test]
fn a_change_behind_a_symbolic_link_is_reloaded() {
    let lab = Lab::new();
    lab.write("elsewhere/real.flows", &BASE);
    symlink("elsewhere/real.flows", lab.path("link.flows")).unwrap();
    let _daemon = lab.run("link.flows");
    lab.write("elsewhere/real.flows", &[DROP, EXTRA]);
    lab.wait_for_flows(&[DROP, EXTRA]);
}

#[test]
fn files_that_come_to_and_go_from_a_folder_are_followed() {
    let lab = Lab::new();
    lab.write("flows.d/base.flows", &BASE);
    let _daemon = lab.run("flows.d");
    lab.write("flows.d/extra.flows", &[EXTRA]);
    lab.wait_for_flows(&base_and(&[EXTRA]));
    fs::remove_file(lab.path("flows.d/extra.flows")).unwrap();
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_flow_moves_between_files_without_a_flow_mod() {
    let lab = Lab::new();
    lab.write("other.flows", &[EXTRA]);
    let mut daemon = lab.run("main.flows other.flows");
    let witness = lab.witness();
    lab.write("other.flows", &[EXTRA, FORWARD]);
    daemon.wait_for_log("reloaded");
    lab.write("main.flows", &[DROP, CANARY]);
    daemon.wait_for_log("reloaded");
    lab.assert_flows(&base_and(&[EXTRA]));
    witness.assert_no_flow_mod();
}

#[test]
fn a_change_made_while_the_switch_is_down_arrives_with_it() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.write("main.flows", &[DROP, EXTRA]);
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_flows(&[DROP, EXTRA]);
}

/// Checks that `run` refuses the files as `spoil` leaves them and gives `reason`, that it still
/// restores the last good flows, and that it takes the next good file.
fn keeps_the_last_good(flags: &str, reason: &str, spoil: impl FnOnce(&Lab)) {
    let lab = Lab::new();
    let mut daemon = lab.run(&format!("main.flows --exclusive {flags}"));
    spoil(&lab);
    daemon.wait_for_log("keeping the last good");
    daemon.wait_for_mention(reason);
    lab.assert_flows(&BASE);

    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_flows(&BASE);

    lab.write("main.flows", &base_and(&[EXTRA]));
    lab.wait_for_flows(&base_and(&[EXTRA]));
}

#[test]
fn a_syntax_error_keeps_the_last_good_state() {
    keeps_the_last_good("", "main.flows:2", |lab| {
        lab.write("main.flows", &[EXTRA, "actions=outptu:1"]);
    });
}

#[test]
fn a_file_cut_off_where_it_still_parses_keeps_the_last_good_state() {
    keeps_the_last_good("", "newline", |lab| {
        fs::write(lab.path("main.flows"), format!("{DROP}\n{FORWARD}")).unwrap();
    });
}

#[test]
fn a_deleted_file_keeps_the_last_good_state() {
    keeps_the_last_good("", "No such file", |lab| {
        fs::remove_file(lab.path("main.flows")).unwrap();
    });
}

#[test]
fn an_emptied_file_keeps_the_last_good_state() {
    keeps_the_last_good("", "--allow-empty", |lab| {
        lab.write("main.flows", &["# nothing"]);
    });
}

#[test]
fn a_reload_over_max_deletes_keeps_the_last_good_state() {
    keeps_the_last_good("--max-deletes 1", "--max-deletes", |lab| {
        lab.write("main.flows", &[DROP]);
    });
}

#[test]
fn allow_empty_lets_a_reload_delete_everything() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --allow-empty");
    lab.write("main.flows", &["# nothing"]);
    lab.wait_for_flows(&[""; 0]);
}

/// Checks that `run` does not act on half a file, whatever else it is sent in the `meantime`.
fn waits_for_the_writer(meantime: impl FnOnce(&Process)) {
    let lab = Lab::new();
    // Its audits mark the passing of time, of which a hasty reload would need less.
    let mut daemon = lab.run("main.flows --exclusive --no-monitor --audit-interval 1");
    let witness = lab.witness();

    let mut file = File::create(lab.path("main.flows")).unwrap();
    file.write_all(text(&[DROP, CANARY]).as_bytes()).unwrap();
    daemon.wait_for_log("keeping the last good");
    meantime(&daemon);
    lab.catch_up();
    lab.catch_up();
    lab.assert_flows(&BASE);

    file.write_all(text(&[FORWARD, EXTRA]).as_bytes()).unwrap();
    drop(file);
    lab.wait_for_flows(&base_and(&[EXTRA]));
    let flow_mods = witness.flow_mods().concat();
    assert!(!flow_mods.contains("in_port=1"), "{flow_mods}");
}

#[test]
fn a_file_is_not_read_while_its_writer_has_it_open() {
    waits_for_the_writer(|_| {});
}

#[test]
fn sighup_does_not_load_a_file_that_its_writer_still_has_open() {
    waits_for_the_writer(|daemon| daemon.signal(Signal::HUP));
}
