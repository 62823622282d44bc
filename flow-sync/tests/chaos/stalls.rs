//! Daemons that fall silent, die or lose the bridge.

use ovs_sandbox::Daemon;
use testkit::command::Lab;
use testkit::command::overlay::overlay_to;
use testkit::command::relay::Point;
use testkit::each;

use crate::scene::{Scene, VERBS, Verb};

#[test]
fn a_silent_switch_is_given_up_and_tried_again() {
    #[derive(Clone, Copy, Debug)]
    enum Silence {
        InPlaceOfHello,
        FrozenAtReconnect,
        FrozenInBundle,
    }
    use Silence::*;

    let cases = [InPlaceOfHello, FrozenAtReconnect, FrozenInBundle];
    each(&cases, |silence| {
        let mut scene = Scene::new(Verb::Run);
        let lab = scene.lab.clone();
        let mut _hello = None;
        match silence {
            InPlaceOfHello => {
                let trap = scene.relay.trap(Point::Hello);
                lab.crash();
                _hello = Some(trap.wait());
            }
            FrozenAtReconnect => {
                lab.ovs.stall(Daemon::Switch).unwrap();
                scene.relay.cut();
                scene.change_version();
            }
            FrozenInBundle => {
                let trap = scene.relay.trap(Point::Commit);
                scene.change_version();
                let held = trap.wait();
                lab.ovs.stall(Daemon::Switch).unwrap();
                held.release();
            }
        }
        scene.daemon().wait_for_log("has not answered");
        assert!(!scene.daemon().log().contains("reloaded"));
        lab.ovs.resume(Daemon::Switch).unwrap();
        scene.settle();
    });
}

#[test]
fn flows_are_repaired_while_the_database_is_stalled_and_ports_are_followed_afterwards() {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        scene.lab.ovs.stall(Daemon::Database).unwrap();
        scene.lab.ofctl("del-flows br0");
        scene.settle();
        scene.lab.ovs.resume(Daemon::Database).unwrap();
        follows_a_port(&mut scene);
    });
}

/// Only the database can tell a guard which port has a VM's id.
#[test]
fn a_daemon_that_starts_while_the_database_is_stalled_restores_all_that_it_can_without_it() {
    let cases = [
        (Verb::Run, false),
        (Verb::Guard, false),
        (Verb::Guard, true),
    ];
    each(&cases, |(verb, has_id)| {
        let mut scene = Scene::new(verb);
        let lab = scene.lab.clone();
        if has_id {
            lab.vsctl("set interface vm3 external_ids:iface-id=one");
            scene.change_version();
        }
        scene.kill_daemon();
        lab.ovs.stall(Daemon::Database).unwrap();
        lab.ofctl("del-flows br0");
        scene.start_daemon();
        scene.daemon().wait_for_log("in sync");
        assert_eq!(
            scene.daemon().log().contains("but for what is held"),
            has_id
        );
        assert_eq!(lab.flows().concat().contains("in_port=3"), !has_id);
        lab.ovs.resume(Daemon::Database).unwrap();
        assert_eq!(scene.converge().len(), usize::from(has_id));
        follows_a_port(&mut scene);
    });
}

#[test]
fn tunnels_arrive_though_the_database_stalls_or_dies_with_their_transaction_unanswered() {
    each(&[false, true], |dies| {
        let lab = Lab::with_patch_port();
        lab.write_overlay(&overlay_to(&[11, 12]));
        let mut daemon = lab.run("overlay.json");
        lab.ovs.stall(Daemon::Database).unwrap();
        lab.write_overlay(&overlay_to(&[12, 13]));
        daemon.wait_for_log("held: ");
        match dies {
            true => lab.ovs.restart(Daemon::Database).unwrap(),
            false => lab.ovs.resume(Daemon::Database).unwrap(),
        }
        lab.wait_for_hosts(&[12, 13]);
        lab.flow_sync("diff br0 overlay.json").exits(0);
    });
}

#[test]
fn a_killed_database_costs_no_flow_and_ports_are_followed_afterwards() {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        let commits = scene.relay.seen().commits;
        scene.lab.ovs.kill(Daemon::Database).unwrap();
        scene.daemon().wait_for_log("waiting for the database");
        scene.lab.ovs.launch(Daemon::Database).unwrap();
        scene.settle();
        assert_eq!(scene.relay.seen().commits, commits);
        follows_a_port(&mut scene);
    });
}

fn follows_a_port(scene: &mut Scene) {
    let renumber = scene.renumber();
    scene.lab.crash_and(&renumber);
    scene.settle();
}

#[test]
fn a_bridge_that_is_deleted_in_mid_bundle_and_made_again_gets_everything_back() {
    each(&VERBS, |verb| {
        let mut scene = Scene::new(verb);
        let before = scene.lab.contents();
        let trap = scene.relay.trap(Point::Commit);
        scene.lab.flush();
        let held = trap.wait();
        scene.remake_bridge();
        held.release();
        scene.settle();
        assert_eq!(scene.lab.contents(), before);
    });
}
