//! The wrappers around Open vSwitch's tools.

use crate::sandbox_with_a_flow;

#[test]
fn a_dump_is_sorted_with_port_numbers_and_no_statistics() {
    let ovs = sandbox_with_a_flow();
    ovs.add_port("br0", "vm", 7).unwrap();
    let flows = "priority=9,actions=vm\npriority=1,in_port=vm,actions=drop\n";
    ovs.ofctl_with_input(["add-flows", "br0", "-"], flows)
        .unwrap();
    let expected = [
        "actions=drop",
        "priority=1,in_port=7 actions=drop",
        "priority=9 actions=output:7",
    ];
    assert_eq!(ovs.dump_flows("br0").unwrap(), expected);
}

#[test]
fn a_tool_that_fails_before_reading_a_large_input_gives_its_own_error() {
    let ovs = sandbox_with_a_flow();
    let flows = "actions=nonsense\n".repeat(100_000);
    let result = ovs.ofctl_with_input(["add-flows", "br0", "-"], &flows);
    let message = result.unwrap_err().to_string();
    assert!(message.contains("add-flows br0 -"), "{message}");
    assert!(message.contains("unknown action nonsense"), "{message}");
}

#[test]
fn an_error_does_not_echo_a_huge_command() {
    let ovs = sandbox_with_a_flow();
    let error = ovs.vsctl(["br-exists", &"é".repeat(10_000)]).unwrap_err();
    assert!(error.to_string().len() < 1000);
}

#[test]
fn a_port_with_a_global_mac_address_does_not_change_the_datapath_id() {
    let ovs = sandbox_with_a_flow();
    let datapath_id = || ovs.vsctl(["get", "bridge", "br0", "datapath_id"]).unwrap();
    let before = datapath_id();
    let add = r#"add-port br0 nic -- set interface nic type=internal mac="00:00:5e:00:53:01""#;
    ovs.vsctl(add.split(' ')).unwrap();
    assert_eq!(datapath_id(), before);
}

#[test]
fn tunnel_ports_are_real_enough_to_refuse_a_duplicate() {
    let ovs = sandbox_with_a_flow();
    for name in ["first", "second"] {
        let tunnel = "type=vxlan options:remote_ip=192.0.2.1";
        let add = format!("add-port br0 {name} -- set interface {name} {tunnel}");
        ovs.vsctl(add.split(' ')).unwrap();
    }
    let ofport = ovs.vsctl(["get", "interface", "second", "ofport"]).unwrap();
    assert_eq!(ofport, "-1\n");
}
