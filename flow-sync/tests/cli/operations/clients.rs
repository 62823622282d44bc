//! Clients of the control socket cannot use up a daemon's descriptors.

use std::fs;
use std::os::unix::net::UnixStream;

use rustix::process::{Resource, getrlimit, setrlimit};
use testkit::command::{EXTRA, Lab};

use super::{checked_status, guard};

#[test]
fn idle_clients_are_displaced_and_saving_goes_on() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum.map(|most| most.min(8192));
    setrlimit(Resource::Nofile, limit).unwrap();
    let lab = Lab::new();
    let daemon = guard(&lab, "");
    let socket = lab.ovs.dir().join("br0.flow-sync.guard.sock");
    let _idle = Vec::from_iter((0..1100).map(|_| UnixStream::connect(&socket).unwrap()));
    assert_eq!(checked_status(&lab)["state"], "in_sync");
    let open = fs::read_dir(format!("/proc/{}/fd", daemon.id()))
        .unwrap()
        .count();
    assert!(open < 100, "{open} descriptors");
    lab.add_flows(&[EXTRA]);
    lab.wait_for_save();
}
