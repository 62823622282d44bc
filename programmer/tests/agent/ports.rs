use crate::support::{Agent, BRIDGE, switch};

#[test]
fn with_no_database_port_names_come_from_openflow_and_follow_changes() {
    let ovs = switch();
    ovs.add_port(BRIDGE, "vm", 4).unwrap();
    ovs.ofctl(["set-frags", BRIDGE, "drop"]).unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(ovs.mgmt_socket(BRIDGE), elsewhere.path().join("br0.mgmt")).unwrap();
    let agent = Agent::on(ovs, |builder| builder.run_dir(elsewhere.path()));
    agent
        .set(&[("a", "in_port=vm,actions=drop\nip,actions=drop")])
        .unwrap();
    assert_eq!(agent.flows(), ["in_port=4 actions=drop", "ip actions=drop"]);

    agent
        .ovs
        .vsctl(["set", "interface", "vm", "ofport_request=9"])
        .unwrap();
    agent.await_flows(&["in_port=9 actions=drop", "ip actions=drop"]);
    assert_eq!(agent.show("get-frags").trim(), "drop");
}
