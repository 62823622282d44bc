//! A switch or a database that sends without end meets a limit, within 1 GiB of address space.
//!
//! The cases that take long to reach their limit run only with `--include-ignored`. With
//! `--nocapture`, each prints the most memory that the command took.

mod database;
mod proxy;
mod switch;

use std::{fs, thread};

use ovs_sandbox::wait_until;
use testkit::command::{Lab, Process};

/// Runs cases side by side, as each spends most of its time waiting for a reconnection.
fn together(cases: &[&(dyn Fn() + Sync)]) {
    thread::scope(|scope| cases.iter().for_each(|case| _ = scope.spawn(case)));
}

fn spawn_capped(lab: &Lab, args: &str) -> Process {
    let mut shell = lab.ovs.command("sh");
    shell.args(["-c", &format!("ulimit -v 1048576; exec $0 {args}")]);
    shell.arg(env!("CARGO_BIN_EXE_flow-sync"));
    lab.spawn_command(shell.current_dir(lab.path("")))
}

fn print_peak(daemon: &Process, what: &str) {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.id())).unwrap();
    let [space, resident] = ["VmPeak:", "VmHWM:"].map(|name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let kib = line.unwrap().trim_end_matches("kB").trim();
        kib.parse::<usize>().unwrap() >> 10
    });
    println!("{space} MiB of address space, {resident} MiB resident: {what}");
}

/// Waits until `status` gives this state, which is health only if it is `in_sync`.
#[track_caller]
fn wait_for_state(lab: &Lab, bridge: &str, state: &str) {
    wait_until(state, || {
        let status = lab.flow_sync(&format!("status {bridge} --json"));
        status.code() == Some((state != "in_sync").into())
            && status.json()["daemons"][0]["state"] == state
    })
    .unwrap();
}
