//! The host's file.

use std::fs;

use testkit::command::guard::stop;
use testkit::command::{BASE, DROP, Lab};

use super::*;

const CONFIG: &str = "--config etc/host.toml";
const RUN_BR1: [&str; 4] = [
    "[bridges.br1]",
    "files = ['br1.flows']",
    "cookie = '0x10'",
    "max_deletes = 5",
];
const PROGRAMMED: &str = "cookie=0x10, priority=0 actions=drop";
const RUN: &str = "run --cookie 0x10";

fn configured() -> Lab {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.ovs.add_bridge("br1").unwrap();
    lab.write("etc/br1.flows", &[DROP]);
    lab.write("etc/host.toml", &RUN_BR1);
    lab
}

#[test]
fn the_file_runs_a_bridge_or_leaves_it_alone_and_reloads() {
    let lab = configured();
    let _host = host(&lab, CONFIG);
    wait_for_flows(&lab, "br1", &[PROGRAMMED]);
    lab.write("etc/br1.flows", &["table=1,actions=drop"]);
    lab.flow_sync("reload br1").exits(0);
    wait_for_flows(&lab, "br1", &["cookie=0x10, table=1, actions=drop"]);

    lab.write("etc/host.toml", &["[bridges.br0]", "guard = false"]);
    kept_by(&lab, "br1", "guard");
    let status = status_when(&lab, |it| it["in_sync"] == true);
    assert_eq!(row(&status, "br0")["standing"], "left_alone");
    lab.crash();
    wait_for_flows(&lab, "br1", &["cookie=0x10, table=1, actions=drop"]);
    assert!(lab.flows().is_empty());
}

#[test]
fn a_bad_file_leaves_the_last_good_one_in_force_even_after_a_restart() {
    let lab = configured();
    let running = host(&lab, CONFIG);
    fs::write(lab.path("etc/host.toml"), "").unwrap();
    lab.flow_sync("reload").fails_with("is now empty");
    lab.write("etc/host.toml", &["[bridges.br1]", "flies = ['br1.flows']"]);
    lab.flow_sync("reload").fails_with("host.toml:2:1");
    lab.flow_sync("status").exits(1).says("unknown key");
    wait_until("the copy", || lab.path("state/host.last-good").exists()).unwrap();

    stop(running);
    lab.crash();
    let _host = lab.spawn(&format!("{HOST} {CONFIG}"));
    kept_by(&lab, "br1", RUN);
    wait_for_flows(&lab, "br1", &[PROGRAMMED]);
    lab.flow_sync("status").exits(1).says("not in force");
    lab.write("etc/host.toml", &RUN_BR1);
    lab.flow_sync("reload").exits(0);
    status_when(&lab, |it| it["in_sync"] == true);
}

#[test]
fn a_guard_is_not_given_up_for_files_that_do_not_load() {
    let lab = two_bridges();
    lab.write("etc/host.toml", &["# Nothing yet."]);
    let _host = host(&lab, CONFIG);
    lab.write("etc/host.toml", &RUN_BR1);
    lab.flow_sync("reload").fails_with("br1.flows");
    lab.flow_sync("status").exits(1).says("last good settings");
    lab.crash();
    wait_for_flows(&lab, "br1", &[DROP]);
    lab.write("etc/br1.flows", &["table=1,actions=drop"]);
    kept_by(&lab, "br1", RUN);
}

#[test]
fn a_bridge_whose_files_are_bad_at_the_start_holds_up_no_other() {
    let lab = configured();
    lab.write("etc/br1.flows", &["actions=nonsense:"]);
    let _host = lab.spawn(&format!("{HOST} {CONFIG} --metrics-file m.prom"));
    kept_by(&lab, "br0", "guard");
    status_when(&lab, |it| row(it, "br1")["standing"] == "failed");
    lab.flow_sync("status").exits(1).says("br1.flows:1");
    let line = "flow_sync_in_sync{bridge=\"br1\",daemon=\"run-cookie-0x10\"} 0";
    wait_until(line, || {
        fs::read_to_string(lab.path("m.prom"))
            .unwrap()
            .contains(line)
    })
    .unwrap();
    lab.write("etc/br1.flows", &[DROP]);
    kept_by(&lab, "br1", RUN);
}

#[test]
fn a_bridge_with_files_counts_until_it_has_been_seen_and_deleted() {
    let lab = configured();
    lab.vsctl("del-br br1");
    let _host = lab.spawn(&format!("{HOST} {CONFIG}"));
    status_when(&lab, |it| row(it, "br1")["standing"] == "absent");
    lab.flow_sync("status").exits(1).says("no such bridge");
    for _ in 0..2 {
        lab.ovs.add_bridge("br1").unwrap();
        wait_for_flows(&lab, "br1", &[PROGRAMMED]);
        lab.vsctl("del-br br1");
        status_when(&lab, |it| it["in_sync"] == true && row(it, "br1").is_null());
    }
}

#[test]
fn a_file_as_windows_saves_it_loads() {
    let lab = configured();
    let text = format!("\u{feff}{}", RUN_BR1.join("\r\n"));
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.into_bytes(), utf16] {
        let _ = fs::remove_dir_all(lab.path("state"));
        fs::write(lab.path("etc/host.toml"), bytes).unwrap();
        let host = host(&lab, CONFIG);
        kept_by(&lab, "br1", RUN);
        stop(host);
    }
}

#[test]
fn each_mistake_names_its_place() {
    let lab = Lab::without_bridge();
    for (text, place, message) in [
        ("[bridges.a", "1:11", "expected"),
        ("[bridge.a]", "1:2", "unknown table"),
        ("files = 'x'", "1:1", "under a heading"),
        ("[bridges]\nguard = false", "2:1", "expected a table"),
        ("[bridges.'a/b']", "1:10", "no bridge can have"),
        ("[bridges.a.1]", "1:12", "quote a name"),
        ("[bridges.a]\nguard = 'no'", "2:9", "true or false"),
        ("[bridges.a]\nfiles = []", "2:9", "at least one file"),
        ("[bridges.a]\nfiles = [1]", "2:10", "expected a path"),
        ("[bridges.a]\ncookie = 1", "2:1", "with `files`"),
        (
            "[bridges.a]\nfiles = 'x'\nmax_age = 1",
            "3:1",
            "without `files`",
        ),
        ("[bridges.a]\nfiles = 'x'\nguard = true", "3:1", "not both"),
        ("[bridges.a]\nmax-age = 'soon'", "2:11", "expected a time"),
        ("[bridges.a]\nskip_table = [1, 300]", "2:14", "300"),
        ("[bridges.a]\nno_db = true", "2:1", "not set for one bridge"),
        ("[bridges.a]\nprivate_key = 'k'", "1:10", "certificate"),
    ] {
        lab.write("etc/host.toml", &[text]);
        let outcome = lab.flow_sync(&format!("{HOST} {CONFIG}"));
        outcome
            .fails_with(&format!("host.toml:{place}"))
            .fails_with(message);
    }
    lab.flow_sync(&format!("{HOST} --config absent.toml"))
        .fails_with("cannot read");
}

#[test]
fn what_is_deleted_while_a_bridge_is_left_alone_stays_deleted() {
    let lab = two_bridges();
    lab.write("etc/host.toml", &["# Nothing yet."]);
    let _host = host(&lab, CONFIG);
    lab.write("etc/host.toml", &["[bridges.br0]", "guard = false"]);
    lab.flow_sync("reload").exits(0).says("left alone");
    lab.delete_all();
    lab.write("etc/host.toml", &["[bridges.mistyped]", "guard = false"]);
    lab.flow_sync("reload").exits(0).says("absent");
    kept_by(&lab, "br0", "guard");
    assert!(lab.flows().is_empty());
    status_when(&lab, |it| it["in_sync"] == true);
}

#[test]
fn a_bare_reload_answers_for_the_bridges_files_too() {
    let lab = configured();
    let _host = host(&lab, CONFIG);
    lab.write("etc/br1.flows", &["actions=nonsense:"]);
    lab.flow_sync("reload").fails_with("br1.flows:1");
    lab.write("etc/br1.flows", &["in_port=absent,actions=drop"]);
    lab.flow_sync("reload").exits(1).says("absent");

    let _guard = lab.spawn("guard br1 --state-dir state");
    status_when(&lab, |it| row(it, "br1")["standing"] == "left_to_daemon");
    lab.flow_sync("status")
        .exits(1)
        .says("not in force while it has a guard");
}
