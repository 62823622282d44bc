use ovs_sandbox::{Daemon, wait_until};

use crate::support::Agent;

const ALL_KINDS: &str = "
    ip,tun_metadata0=1,actions=meter:1,group:1
    group_id=1,type=all,bucket=group:2
    group_id=2,type=all,bucket=output:7
    meter=1,pktps,band=type=drop,rate=10
    {class=0x102,type=0x80,len=4}->tun_metadata0";

#[test]
fn flows_that_need_a_group_a_meter_and_a_mapping_survive_either_restart() {
    let agent = Agent::start();
    assert_eq!(agent.set(&[("a", ALL_KINDS)]).unwrap().added(), 5);
    let flows = agent.flows();
    agent.ovs.restart(Daemon::Switch).unwrap();
    agent.await_flows(&[&flows[0]]);

    let agent = Agent::on(agent.stop(), |builder| builder);
    let report = agent.set(&[("a", ALL_KINDS)]).unwrap();
    assert_eq!((report.has_changes(), report.unchanged()), (false, 5));
}

#[test]
fn changing_a_group_or_a_meter_leaves_its_flows_alone() {
    let agent = Agent::start();
    agent.set(&[("a", ALL_KINDS)]).unwrap();
    let changed = ALL_KINDS
        .replace("output:7", "output:8")
        .replace("rate=10", "rate=20");
    let report = agent.set(&[("a", &changed)]).unwrap();
    assert_eq!(
        (report.added(), report.modified(), report.deleted()),
        (0, 2, 0)
    );
    assert_eq!(agent.flows().len(), 1);
    assert!(
        agent.show("dump-groups").contains("output:8")
            && agent.show("dump-meters").contains("rate=20")
    );
}

#[test]
fn what_another_program_deletes_or_changes_comes_back() {
    let agent = Agent::start();
    agent.set(&[("a", ALL_KINDS)]).unwrap();
    let flows = agent.flows();
    for (verb, argument) in [("del-groups", "group_id=1"), ("del-meter", "meter=1")] {
        agent.ofctl(verb, argument);
        agent.await_flows(&[&flows[0]]);
    }
    agent.ofctl("mod-group", "group_id=2,type=all,bucket=output:9");
    wait_until("the group's bucket", || {
        agent.show("dump-groups").contains("output:7")
    })
    .unwrap();
}

#[test]
fn what_leaves_the_desired_state_goes_unless_another_owner_uses_it() {
    let agent = Agent::start();
    agent
        .set(&[("a", ALL_KINDS), ("b", "arp,actions=drop")])
        .unwrap();
    agent.ofctl("add-flow", "cookie=5,udp,actions=group:2");
    assert_eq!(agent.set(&[("a", "")]).unwrap().deleted(), 4);
    assert_eq!(
        agent.flows(),
        ["arp actions=drop", "cookie=0x5, udp actions=group:2"]
    );
    assert!(!agent.show("dump-groups").contains("group_id=1"));
    assert!(!agent.show("dump-meters").contains("meter=1"));
    assert!(!agent.show("dump-tlv-map").contains("tun_metadata0"));
}

#[test]
fn a_refused_bundle_takes_back_its_meters_and_mappings() {
    let agent = Agent::start();
    agent.ofctl("add-meter", "meter=1,pktps,band=type=drop,rate=99");
    agent
        .set(&[("a", &format!("{ALL_KINDS}\narp,actions=group:9"))])
        .unwrap_err();
    assert!(agent.flows().is_empty());
    assert!(agent.show("dump-meters").contains("rate=99"));
    assert!(!agent.show("dump-tlv-map").contains("tun_metadata0"));
    assert!(!agent.show("dump-groups").contains("group_id"));
}

#[test]
fn scopes_may_share_a_group_only_if_they_agree() {
    let agent = Agent::start();
    let (group, other) = ("group_id=1,type=all", "group_id=1,type=select");
    assert_eq!(agent.set(&[("a", group), ("c", group)]).unwrap().added(), 1);
    for scope in ["0", "b", "d"] {
        let error = agent.set(&[(scope, other)]).unwrap_err().to_string();
        assert!(error.contains("this group has the same number"), "{error}");
    }
    assert_eq!(
        agent.set(&[("a", other), ("c", other)]).unwrap().modified(),
        1
    );
}

#[test]
fn neither_a_repair_nor_a_change_lists_the_groups_but_a_flush_does() {
    let agent = Agent::start();
    let groups = "group_id=1,type=all,bucket=group:2\ngroup_id=2,type=all\ntable=1,actions=group:1";
    agent
        .set(&[("a", groups), ("b", "table=2,actions=drop")])
        .unwrap();
    let flows = agent.flows();
    agent.log_messages();
    agent.ofctl("del-flows", "table=2");
    agent.await_flows(&[&flows[0], &flows[1]]);
    let report = agent.set(&[("c", "group_id=3,type=all")]).unwrap();
    assert_eq!((report.added(), report.unchanged()), (1, 4));
    assert_eq!(agent.count_in_log("OFPST_GROUP request"), 0);

    agent
        .ovs
        .vsctl(["set-controller", "br0", "ptcp:0:127.0.0.1"])
        .unwrap();
    wait_until("the groups", || {
        agent.count_in_log("OFPST_GROUP request") > 0
            && agent.show("dump-groups").matches("group_id").count() == 3
    })
    .unwrap();
    agent.await_flows(&[&flows[0], &flows[1]]);
}
