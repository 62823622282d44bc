//! A sandbox works whatever its caller's environment, and keeps to itself.

use std::fs;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::Signal;

use crate::owner::{Members, Owner};
use crate::sandbox_with_a_flow;

/// Starts a sandbox in another environment, and checks that its bridge can be reached.
fn working_owner(configure: impl FnOnce(&mut Command) -> &mut Command) -> Owner {
    let owner = Owner::start(|command| _ = configure(command), |_| {});
    UnixStream::connect(owner.dir.join("br0.mgmt")).unwrap();
    owner
}

#[test]
fn the_daemons_are_found_when_sbin_is_not_on_the_path() {
    working_owner(|command| command.env("PATH", "/usr/bin:/bin"));
}

#[test]
fn the_programs_are_found_with_no_path_at_all() {
    working_owner(|command| command.env_remove("PATH"));
}

#[test]
fn a_tmpdir_too_long_for_a_socket_still_gives_sockets_that_connect() {
    let scratch = tempfile::tempdir().unwrap();
    let long = scratch.path().join("x".repeat(200));
    fs::create_dir(&long).unwrap();
    working_owner(|command| command.env("TMPDIR", &long));
}

#[test]
fn a_relative_tmpdir_with_shell_syntax_in_its_name_is_used_and_emptied() {
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let name = "a b:'\"$c*";
    let tmpdir = scratch.path().canonicalize().unwrap().join(name);
    fs::create_dir(&tmpdir).unwrap();
    let mut owner = working_owner(|command| command.current_dir(&scratch).env("TMPDIR", name));
    assert_eq!(owner.dir.parent(), Some(&*tmpdir));

    let members = Members::of(&owner.dir);
    owner.signal(Signal::KILL);
    members.wait_until_all_is_gone();
    assert_eq!(fs::read_dir(&tmpdir).unwrap().count(), 0);
}

#[test]
fn the_callers_ovs_variables_are_ignored_and_the_switch_that_they_name_is_untouched() {
    let other = sandbox_with_a_flow();
    let before = other.vsctl(["list", "bridge"]).unwrap();
    // The owner adds a `br0` too, which would fail on the other switch.
    let owner = working_owner(|command| {
        let folders = ["OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR", "OVS_SYSCONFDIR"];
        command
            .envs(folders.map(|name| (name, other.dir())))
            .env("OVS_PKGDATADIR", other.dir().join("no-schema-here"))
    });
    assert_ne!(owner.dir, other.dir());
    assert_eq!(other.vsctl(["list", "bridge"]).unwrap(), before);
}

#[test]
fn even_a_system_bridge_is_on_the_dummy_datapath() {
    let ovs = sandbox_with_a_flow();
    ovs.vsctl(["set", "bridge", "br0", "datapath_type=system"])
        .unwrap();
    let ports = ovs.appctl(["dpif/show"]).unwrap();
    assert!(ports.contains("(dummy-internal)"), "{ports}");
}
