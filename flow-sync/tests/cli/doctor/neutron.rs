//! A host as Neutron's agent leaves it.

use std::fs;
use std::path::Path;

use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::Lab;

use super::{expect, wait_for};

fn sample(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/neutron/mixed");
    fs::read_to_string(folder.join(name)).unwrap()
}

fn neutron_host() -> Lab {
    let lab = Lab::without_bridge();
    let mut commands = Vec::new();
    for bridge in ["br-int", "br-tun"] {
        lab.ovs.add_bridge(bridge).unwrap();
        commands.push(format!(
            "set-controller {bridge} unix:agent.sock -- set controller {bridge} \
             connection_mode=out-of-band -- set bridge {bridge} protocols=OpenFlow10,OpenFlow13,OpenFlow14"
        ));
    }
    for number in 1..=3 {
        commands.push(format!(
            "add-port br-int tap{number} -- set interface tap{number} ofport_request={number}"
        ));
    }
    commands.push(
        "add-port br-int patch-tun -- set interface patch-tun type=patch options:peer=patch-int"
            .to_owned(),
    );
    for port in serde_json::from_str::<Vec<Value>>(&sample("ports.json")).unwrap() {
        let (name, kind) = (port["name"].as_str().unwrap(), &port["type"]);
        let mut add = format!("add-port br-tun {name} -- set interface {name} type={kind}");
        for (key, value) in port["options"].as_object().unwrap() {
            add += &format!(" options:{key}={value}");
        }
        commands.push(add);
    }
    lab.vsctl(&commands.join(" -- "));
    for bridge in ["br-int", "br-tun"] {
        let flows = sample(&format!("{bridge}.flows"));
        lab.ovs
            .ofctl_with_input(["add-flows", bridge, "-"], &flows)
            .unwrap();
    }
    lab
}

#[test]
fn a_guarded_host_has_no_findings_before_a_crash_or_after() {
    let lab = neutron_host();
    expect(&lab, ["unguarded", "unguarded"]);
    let _host = lab.spawn("host --state-dir state");
    wait_for(&lab, []);
    let flows = || lab.ovs.dump_flows("br-tun").unwrap();
    let before = flows();
    lab.crash();
    wait_until("the restore", || flows() == before).unwrap();
    wait_for(&lab, []);
}

#[test]
fn the_tunnels_that_a_restart_has_left_without_flows_are_named() {
    let lab = neutron_host();
    lab.crash();
    let flows = sample("br-tun.flows");
    let base = flows.lines().filter(|it| !it.contains("-c00002"));
    let base = Vec::from_iter(base).join("\n");
    lab.ovs
        .ofctl_with_input(["add-flows", "br-tun", "-"], &base)
        .unwrap();
    let [_, unused] = expect(&lab, ["unguarded", "unused_tunnel"]);
    unused.says("7 tunnel ports").says("vxlan-c000020b");
    assert_eq!(unused.fix, "systemctl restart neutron-openvswitch-agent");
}
