//! No process and no folder outlives a sandbox's owner.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use ovs_sandbox::{Daemon, Sandbox};
use rustix::process::Signal;

use crate::owner::{Members, Owner};
use crate::sandbox_with_a_flow;

const WATCHER_AND_DAEMONS: usize = 3;

fn leaves_nothing(prepare: fn(&Sandbox), end: fn(&mut Owner) -> ExitStatus) -> ExitStatus {
    let mut owner = Owner::start(|_| {}, prepare);
    let members = Members::of(&owner.dir);
    assert_eq!(members.count(), WATCHER_AND_DAEMONS);
    let status = end(&mut owner);
    members.wait_until_all_is_gone();
    status
}

fn stall_both(ovs: &Sandbox) {
    ovs.stall(Daemon::Switch).unwrap();
    ovs.stall(Daemon::Database).unwrap();
}

#[test]
fn a_drop_leaves_nothing_even_with_the_daemons_stalled() {
    let ovs = sandbox_with_a_flow();
    let members = Members::of(ovs.dir());
    stall_both(&ovs);
    assert_eq!(members.count(), WATCHER_AND_DAEMONS);
    drop(ovs);
    assert_eq!(members.count(), 0);
    members.wait_until_all_is_gone();
}

#[test]
fn a_drop_ends_the_commands_that_still_run() {
    let ovs = Sandbox::start().unwrap();
    let mut sleeper = ovs.command("sleep").arg("600").spawn().unwrap();
    drop(ovs);
    let status = sleeper.wait().unwrap();
    assert_eq!(status.signal(), Some(Signal::KILL.as_raw()));
}

#[test]
fn a_drop_spares_other_sandboxes() {
    let survivor = sandbox_with_a_flow();
    drop(sandbox_with_a_flow());
    assert_eq!(survivor.dump_flows("br0").unwrap(), ["actions=drop"]);
}

#[test]
fn a_panic_leaves_nothing() {
    let status = leaves_nothing(|_| {}, |owner| owner.tell("panic"));
    assert!(!status.success());
}

#[test]
fn an_exit_without_destructors_leaves_nothing() {
    let status = leaves_nothing(|_| {}, |owner| owner.tell("exit"));
    assert!(status.success());
}

#[test]
fn ctrl_c_leaves_nothing() {
    leaves_nothing(|_| {}, |owner| owner.signal(Signal::INT));
}

#[test]
fn kill_9_leaves_nothing() {
    let status = leaves_nothing(|_| {}, |owner| owner.signal(Signal::KILL));
    assert_eq!(status.signal(), Some(Signal::KILL.as_raw()));
}

#[test]
fn kill_9_leaves_nothing_with_the_daemons_stalled() {
    leaves_nothing(stall_both, |owner| owner.signal(Signal::KILL));
}

#[test]
fn kill_9_leaves_nothing_of_restarted_daemons() {
    let restart_both = |ovs: &Sandbox| {
        ovs.restart(Daemon::Database).unwrap();
        ovs.restart(Daemon::Switch).unwrap();
    };
    leaves_nothing(restart_both, |owner| owner.signal(Signal::KILL));
}
