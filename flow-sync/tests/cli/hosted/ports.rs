//! Ports, their networks, their VLANs and their MTUs.

use ovs_sandbox::wait_until;
use serde_json::json;
use testkit::command::overlay::vm_mac;

use super::{BROADCAST, Node, file};

#[test]
fn a_port_hears_and_reaches_only_its_own_network_even_before_it_is_seen() {
    let mut node = Node::running(&file(10, None));
    [
        (1, "blue"),
        (2, "blue"),
        (3, "blue"),
        (4, "red"),
        (5, "bleu"),
    ]
    .into_iter()
    .for_each(|(vm, it)| node.add_vm(vm, it));
    node.add_port("plain", "-- set port plain tag=1");
    node.wait_for_exits("vm1", BROADCAST, &["vm2", "vm3"]);
    node.wait_for_status("port \"vm5\": it passes nothing, as the file that is in force has no network \"bleu\" (did you mean \"blue\"?)");
    node.wait_for_status("port \"plain\": it passes nothing");
    node.wait_for_health();
    assert_eq!(
        [1, 4, 5].map(|it| node.get(&format!("port vm{it} tag"))),
        ["1", "2", "[]"]
    );
    assert_eq!(node.sends("vm1", &vm_mac(2)), ["vm2"]);
    assert_eq!(node.sends("vm4", &vm_mac(2)), [""; 0]);
    assert_eq!(node.exits("br-int", "in_port=vm4,dl_vlan=1"), [""; 0]);

    node.daemon = None;
    node.add_port("unseen", "external_ids:flow-sync-network=blue");
    assert_eq!(node.sends("vm1", BROADCAST), ["vm2", "vm3"]);
    for port in ["unseen", "plain", "vm5", "LOCAL"] {
        assert_eq!(node.sends(port, BROADCAST), [""; 0], "{port}");
    }

    node.start("");
    node.lab
        .vsctl("set interface vm2 external_ids:flow-sync-network=red");
    node.lab
        .vsctl("remove interface vm3 external_ids flow-sync-network");
    node.wait_for_exits("vm1", BROADCAST, &["unseen"]);
    node.wait_for_exits("vm4", BROADCAST, &["vm2"]);
    node.wait_for_health();
    assert_eq!(
        [2, 3].map(|it| node.get(&format!("port vm{it} tag"))),
        ["2", "[]"]
    );
}

#[test]
fn a_mac_that_no_port_declares_is_learned_and_never_leads_out_of_its_network() {
    let node = Node::running(&file(10, None));
    (1..=3).for_each(|vm| node.add_vm(vm, "blue"));
    node.wait_for_exits("vm1", &vm_mac(7), &["vm2", "vm3"]);
    let frame = format!("eth(src={},dst={BROADCAST}),eth_type(0x88b5)", vm_mac(7));
    (node.lab.ovs.appctl(["netdev-dummy/receive", "vm2", &frame])).unwrap();
    node.wait_for_exits("vm1", &vm_mac(7), &["vm2"]);
    node.wait_for_health();
    node.lab
        .vsctl("set interface vm2 external_ids:flow-sync-network=red");
    node.wait_for_exits("vm1", &vm_mac(7), &["vm3"]);
}

#[test]
fn a_chosen_vlan_outlasts_restarts_and_changes_to_the_file() {
    let mut file = file(10, None);
    let mut node = Node::running(&file);
    node.add_vm(1, "red");
    node.lab.vsctl("--timeout=60 wait-until port vm1 tag=2");

    node.daemon = None;
    file["networks"].as_object_mut().unwrap().remove("blue");
    file["networks"]["amber"] =
        json!({"network_type": "gre", "segment_id": 7, "ports": {"192.0.2.11": ["flood"]}});
    file["networks"]["red"]["ports"] = json!({"192.0.2.11": ["flood"]});
    node.lab.write_overlay(&file);
    node.add_vm(2, "amber");
    node.start("");
    node.wait_for_exits("vm1", BROADCAST, &["1002@11"]);
    node.wait_for_health();
    // The VLAN that blue had is not given out while there are others.
    assert_eq!(
        [node.get("port vm1 tag"), node.get("port vm2 tag")],
        ["2", "3"]
    );

    file["networks"]["amber"]["local_vlan"] = 2.into();
    node.lab.write_overlay(&file);
    node.lab.vsctl("--timeout=60 wait-until port vm2 tag=2");
    node.wait_for_exits("vm1", BROADCAST, &["1002@11"]);
    node.wait_for_health();
    assert_eq!(node.get("port vm1 tag"), "4");
}

#[test]
fn internal_ports_get_the_mtu_and_doctor_reports_any_other_above_it() {
    let mut file = file(10, None);
    file["networks"]["red"]["network_type"] = "gre".into();
    let node = Node::running(&file);
    for (name, network, more) in [
        ("a", "blue", ""),
        ("b", "red", ""),
        ("c", "blue", "mtu_request=1200"),
    ] {
        node.add_port(
            name,
            &format!("type=internal external_ids:flow-sync-network={network} {more}"),
        );
    }
    node.add_vm(1, "blue");
    let wait_for_mtus = |expected: [&str; 3]| {
        let mtus = || ["a", "b", "c"].map(|it| node.get(&format!("interface {it} mtu")));
        assert!(
            wait_until("the MTUs", || mtus() == expected).is_ok(),
            "{:?}",
            mtus()
        );
    };
    wait_for_mtus(["1450", "1458", "1200"]);
    node.wait_for_health();
    let findings = node.lab.flow_sync("doctor --json").exits(1).json()["findings"].take();
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings:#}");
    assert_eq!(findings[0]["kind"], "mtu");
    assert_eq!(
        findings[0]["fix"],
        "ovs-vsctl set interface vm1 mtu_request=1450"
    );

    file["local_ip"] = "2001:db8::10".into();
    file["host"]["underlay_mtu"] = 9000.into();
    node.lab.write_overlay(&file);
    wait_for_mtus(["8930", "8938", "1200"]);
    node.wait_for_health();
    node.lab.flow_sync("doctor").exits(0);
}
