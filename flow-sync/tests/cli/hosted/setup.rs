//! The bridges and their patch ports.

use ovs_sandbox::{Daemon, wait_until};
use serde_json::json;
use testkit::command::overlay::vm_mac;

use super::{BROADCAST, Node, file};

fn file_with_a_remote_vm() -> serde_json::Value {
    let mut file = file(10, None);
    file["networks"]["blue"]["ports"] = json!({"192.0.2.11": ["flood", [vm_mac(9), "0.0.0.0"]]});
    file
}

#[test]
fn a_bare_switch_gets_both_bridges_and_each_part_is_repaired() {
    let node = Node::running(&file_with_a_remote_vm());
    node.add_vm(1, "blue");
    for harm in [
        "del-port patch-tun",
        "set interface patch-int options:peer=nowhere",
        "del-br br-tun",
        "set-fail-mode br-int standalone",
    ] {
        node.lab.vsctl(harm);
        node.wait_for_health();
        node.wait_for_exits("vm1", &vm_mac(9), &["1001@11"]);
    }
    for bridge in ["br-int", "br-tun"] {
        assert_eq!(node.get(&format!("bridge {bridge} fail_mode")), "secure");
    }
    node.lab.ofctl("del-flows br-int");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
    node.lab.crash();
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
    let arrival = format!("in_port=vxlan-c000020b,tun_id=1001,dl_dst={}", vm_mac(1));
    assert_eq!(node.exits("br-tun", &arrival), ["vm1"]);

    node.lab.vsctl("del-br br-int");
    node.lab.vsctl("--timeout=60 wait-until bridge br-int");
    node.add_vm(1, "blue");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
    node.wait_for_health();
    node.lab
        .flow_sync("status br-int")
        .exits(0)
        .says("run [host]");
    node.lab.flow_sync("reload br-int").exits(0);
}

#[test]
fn it_waits_for_a_switch_that_starts_later() {
    let mut node = Node::bare(&file_with_a_remote_vm());
    node.lab.ovs.kill(Daemon::Switch).unwrap();
    node.lab.ovs.kill(Daemon::Database).unwrap();
    node.start("");
    node.wait_for_status("the switch's database is out of reach");
    node.lab.ovs.launch(Daemon::Database).unwrap();
    node.wait_for_status("ovs-vswitchd has not made bridge");
    node.lab.ovs.launch(Daemon::Switch).unwrap();
    node.wait_for_health();
    node.add_vm(1, "blue");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
}

#[test]
fn what_was_made_by_hand_is_used_and_never_changed() {
    let mut node = Node::bare(&file_with_a_remote_vm());
    ["br-int", "br-tun"]
        .into_iter()
        .for_each(|it| node.lab.ovs.add_bridge(it).unwrap());
    node.lab
        .vsctl("add-port br-tun patch-int -- set interface patch-int type=dummy");
    node.lab.ofctl("add-flow br-int table=9,actions=drop");
    node.start("");
    node.wait_for_status("is not ours and is not the patch port");
    assert_eq!(node.get("interface patch-int type"), "dummy");

    node.lab
        .vsctl("set interface patch-int type=patch options:peer=to-tun");
    node.add_vm(1, "blue");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
    assert_eq!(node.get("interface to-tun options:peer"), "patch-int");
    assert!(node.lab.ofctl("dump-flows br-int").contains("table=9"));
}

#[test]
fn diff_shows_the_setup_and_apply_makes_it() {
    let node = Node::bare(&file_with_a_remote_vm());
    let flow_sync = |verb: &str| node.lab.flow_sync(&format!("{verb} br-tun overlay.json"));
    flow_sync("diff")
        .exits(1)
        .says("+ bridge br-int")
        .says("+ port vxlan-c000020b");
    assert_eq!(node.lab.vsctl("list-br"), "");
    flow_sync("apply")
        .exits(0)
        .says("+ bridge br-tun")
        .says("+ port patch-tun");
    flow_sync("diff").exits(0);

    node.add_vm(1, "blue");
    flow_sync("diff")
        .exits(1)
        .says("~ port vm1 tag=1")
        .says("flows of br-int");
    assert_eq!(node.get("port vm1 tag"), "[]");
    let changes = flow_sync("apply --json").exits(0).json()["host_changes"].take();
    assert_eq!(changes[0], "~ port vm1 tag=1");
    assert_eq!(node.sends("vm1", BROADCAST), ["1001@11"]);
    flow_sync("diff").exits(0);
}

#[test]
fn a_pause_holds_the_whole_host() {
    let node = Node::running(&file_with_a_remote_vm());
    node.lab.flow_sync("pause br-tun").says("paused");
    wait_until("the pause", || {
        node.lab
            .flow_sync("status br-int")
            .stdout
            .contains("paused")
    })
    .unwrap();
    node.add_vm(1, "blue");
    node.wait_for_status("yet to be done: ~ port vm1 tag=1");
    assert_eq!(node.sends("vm1", BROADCAST), [""; 0]);
    let _ = node.lab.flow_sync("resume br-tun");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
}

#[test]
fn the_hosts_daemon_makes_the_bridges_and_leaves_br_int_to_the_overlay() {
    let mut node = Node::bare(&file_with_a_remote_vm());
    node.lab.write(
        "host.toml",
        &["[bridges.br-tun]", "files = ['overlay.json']"],
    );
    node.daemon = Some(node.lab.spawn("host --state-dir state --config host.toml"));
    node.wait_for_health();
    node.add_vm(1, "blue");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
    let standing = || node.lab.flow_sync("status --json").json()["bridges"][0]["standing"].take();
    wait_until("the handover", || standing() == "left_to_daemon").unwrap();
    node.lab.vsctl("del-br br-tun");
    node.wait_for_exits("vm1", BROADCAST, &["1001@11"]);
}
