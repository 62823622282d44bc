//! Another program that keeps rewriting what is ours.
//!
//! Of the pauses, only their least total is checked, which no load can shorten.

use std::time::{Duration, Instant};

use ovs_sandbox::wait_until;
use testkit::command::relay::{Point, relayed};
use testkit::command::{DIVERTED, FORWARD, Lab, Process};
use testkit::each;

use crate::scene::{GROUP, Scene, VERBS};

const WARNING: &str = "keeps rewriting";
/// The first four pauses take 1.5 s, but a second without drift ends them.
const PAUSES: Duration = Duration::from_secs(1);

/// The repair that brings the warning is logged after it, and each later one follows a pause.
fn has_paused_four_times(daemon: &Process) -> bool {
    let log = daemon.log();
    let since = log.rsplit_once(WARNING).map(|(_, since)| since);
    since.is_some_and(|since| since.matches("repaired").count() > 4)
}

#[test]
fn two_flow_syncs_that_disagree_slow_down_and_warn() {
    let (lab, start) = (Lab::new(), Instant::now());
    let daemons = [("one", FORWARD), ("other", DIVERTED)].map(|(file, flow)| {
        lab.write(file, &[flow]);
        // Reached through another folder, the bridge cannot be seen to have a daemon.
        let folder = lab.path(&format!("{file}.run"));
        std::fs::create_dir(&folder).unwrap();
        std::os::unix::fs::symlink(lab.ovs.mgmt_socket("br0"), folder.join("br0.mgmt")).unwrap();
        let mut daemon = lab.spawn(&format!("run unix:{file}.run/br0.mgmt {file}"));
        daemon.wait_for_log("in sync");
        daemon
    });
    wait_until("the pauses", || daemons.iter().any(has_paused_four_times)).unwrap();
    assert!(start.elapsed() >= PAUSES);
}

#[test]
fn a_rival_that_keeps_emptying_the_bridge_gets_pauses_and_a_warning_and_costs_no_flow() {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        let mut warned = None;
        wait_until("the pauses", || {
            // This is no later than the warning.
            if !scene.daemon().log().contains(WARNING) {
                warned = Some(Instant::now());
            }
            scene.lab.ofctl("del-flows br0");
            scene.daemon().wait_for_log("repaired");
            has_paused_four_times(scene.daemon())
        })
        .unwrap();
        assert!(warned.unwrap().elapsed() >= PAUSES);
        scene.settle();
    });
}

/// No monitor reports groups, so the audits set the pace.
#[test]
fn a_rival_that_keeps_rewriting_a_group_gets_a_warning_too() {
    let (lab, relay) = relayed();
    lab.write("main.flows", &[GROUP]);
    let mut trap = relay.trap(Point::CommitReply);
    let mut daemon = relay.spawn("run br0 main.flows --audit-interval 50ms");
    for _ in 0..6 {
        let held = trap.wait();
        assert!(!daemon.log().contains(WARNING));
        lab.ofctl("mod-group br0 group_id=1,type=all,bucket=actions=output:2");
        trap = relay.trap(Point::CommitReply);
        held.release();
    }
    trap.wait().release();
    daemon.wait_for_log(WARNING);
}
