//! A provider bridge, wired up step by step as Neutron's agent does it.

use testkit::command::Lab;
use testkit::command::guard::{SET_CONTROLLER, stop};

const FLOWS: [&str; 3] = [
    "cookie=0xa1, priority=0 actions=NORMAL",
    "cookie=0xa1, priority=2,in_port=4 actions=drop",
    "cookie=0xa1, priority=4,in_port=4,dl_vlan=1 actions=set_field:4196->vlan_vid,NORMAL",
];

/// The patch ports lead nowhere until the flow that drops their traffic is in place.
#[test]
fn the_drop_flow_of_the_patch_port_survives_restarts() {
    let [normal, drop, translate] = FLOWS;
    let lab = Lab::new();
    lab.ovs.add_bridge("br-int").unwrap();
    // The operator made the bridge, so it is standalone until the agent takes it over.
    lab.vsctl("del-fail-mode br0");
    let guard = lab.guard("");

    lab.vsctl("set-fail-mode br0 secure");
    lab.vsctl(SET_CONTROLLER);
    lab.add_flows(&[normal]);
    for (bridge, port) in [("br-int", "int-br0"), ("br0", "phy-br0")] {
        lab.vsctl(&format!(
            "add-port {bridge} {port} \
             -- set interface {port} type=patch options:peer=nonexistent-peer"
        ));
    }
    assert_eq!(lab.vsctl("get interface phy-br0 ofport").trim(), "4");
    lab.add_flows(&[drop]);
    lab.wait_for_save();
    lab.vsctl("set interface int-br0 options:peer=phy-br0");
    lab.vsctl("set interface phy-br0 options:peer=int-br0");
    lab.add_flows(&[translate]);
    lab.wait_for_saved("dl_vlan=1");

    lab.restart_cleanly();
    lab.wait_for_flows(&FLOWS);

    stop(guard);
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&FLOWS);
}
