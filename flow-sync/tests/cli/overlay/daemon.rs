//! `run` keeps an overlay's ports and flows as its file says.

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::overlay::{overlay_to, tunnel};
use testkit::command::{Lab, Process};

const HOSTS: [u8; 2] = [11, 12];

fn running() -> (Lab, Process) {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&HOSTS));
    let daemon = lab.run("overlay.json");
    lab.wait_for_hosts(&HOSTS);
    (lab, daemon)
}

#[test]
fn a_deleted_port_comes_back_and_no_flow_keeps_its_old_number() {
    let (lab, _daemon) = running();
    let flows = lab.named_flows();
    lab.vsctl("del-port vxlan-c000020b");
    lab.wait_for_hosts(&HOSTS);
    assert_eq!(lab.named_flows(), flows);
}

#[test]
fn an_altered_port_is_put_right() {
    let (lab, _daemon) = running();
    let settings = || {
        let port = lab.ports().remove(&tunnel(11))?;
        Some([port["type"].clone(), port["options"].clone()])
    };
    let expected = settings();
    for change in [
        "set interface vxlan-c000020b options:remote_ip=192.0.2.99",
        "set interface vxlan-c000020b options:remote_ip=192.0.2.12",
        "set interface vxlan-c000020b options:dst_port=8472",
        "set interface vxlan-c000020b type=geneve",
        "remove interface vxlan-c000020b options in_key",
        "clear interface vxlan-c000020b options",
    ] {
        lab.vsctl(change);
        wait_until(&format!("the undoing of {change}"), || {
            settings() == expected
        })
        .unwrap();
        lab.wait_for_hosts(&HOSTS);
    }
}

#[test]
fn a_restart_of_both_daemons_restores_everything() {
    let (lab, _daemon) = running();
    let flows = lab.named_flows();
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_hosts(&HOSTS);
    assert_eq!(lab.named_flows(), flows);

    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.restart(Daemon::Database).unwrap();
    lab.vsctl("--no-wait del-port vxlan-c000020b");
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.wait_for_hosts(&HOSTS);
    assert_eq!(lab.named_flows(), flows);
}

#[test]
fn a_bridge_that_is_made_anew_gets_its_tunnels_back() {
    let (lab, _daemon) = running();
    lab.vsctl("del-br br0 -- del-port patch-tun");
    lab.ovs.add_bridge("br0").unwrap();
    lab.add_patch_ports();
    lab.wait_for_hosts(&HOSTS);
}

#[test]
fn a_reload_adds_and_removes_hosts_and_leaves_the_others_alone() {
    let (lab, _daemon) = running();
    let kept = lab.ports()[&tunnel(11)].clone();
    for hosts in [&[11, 12, 13][..], &[11, 14], &[11]] {
        lab.write_overlay(&overlay_to(hosts));
        lab.wait_for_hosts(hosts);
        let unicasts = lab.ofctl("dump-flows br0 table=20");
        assert_eq!(unicasts.matches("output:").count(), hosts.len());
    }
    assert_eq!(lab.ports()[&tunnel(11)], kept);
}

#[test]
fn a_bad_reload_keeps_the_last_good_ports_and_flows() {
    let (lab, mut daemon) = running();
    let before = (lab.ports(), lab.flows());
    let mut overlay = overlay_to(&[13]);
    overlay["networks"]["blue"]["local_vlan"] = 4095.into();
    lab.write_overlay(&overlay);
    daemon.wait_for_log("keeping the last good state");
    assert_eq!((lab.ports(), lab.flows()), before);

    lab.vsctl("del-port vxlan-c000020b");
    lab.wait_for_hosts(&HOSTS);
}

#[test]
fn a_tunnel_replaces_an_adopted_port_that_goes() {
    let lab = Lab::with_patch_port();
    lab.add_tunnel("br0", "legacy", 11);
    lab.write_overlay(&overlay_to(&HOSTS));
    let _daemon = lab.run("overlay.json");
    assert!(lab.reaches(11, "legacy"));
    lab.vsctl("del-port legacy");
    lab.wait_for_hosts(&HOSTS);
}

#[test]
fn a_failed_tunnel_heals_by_itself_once_its_rival_is_gone() {
    let lab = Lab::with_patch_port();
    lab.add_tunnel("br-int", "rival", 12);
    lab.write_overlay(&overlay_to(&HOSTS));
    let daemon = lab.spawn("run br0 overlay.json");
    daemon.wait_for_mention("File exists");
    wait_until("the other tunnel", || lab.reaches(11, &tunnel(11))).unwrap();
    lab.vsctl("del-port rival");
    lab.wait_for_hosts(&HOSTS);
}

#[test]
fn observing_creates_no_port() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&HOSTS));
    let database = lab.database_witness();
    let daemon = lab.spawn("run br0 overlay.json --observe");
    daemon.wait_for_mention(" added");
    assert_eq!(database.transactions(), 0);
    assert_eq!((lab.tunnels(), lab.flows()), (vec![], vec![]));
}
