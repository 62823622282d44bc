//! Statistics, port-mods, conntrack flushes and any other request.

use flow_programmer::{RequestError, TrackedConnections};
use ofproto::message::{FlowMod, Message, Opaque, PortConfig, ReplyBody, RequestBody};
use ofproto::{Flow, Port, PortNo, Version};

use super::{LONG_NAME, agent_with, await_sent, frame, switch_with_ports, to};
use crate::support::Agent;

#[test]
fn the_statistics_count_a_packet_in_every_version() {
    let flows = "meter=4,pktps,stats,band=type=drop,rate=1000\n\
                 group_id=3,type=all,bucket=output:2,bucket=output:3\nactions=meter:4,group:3";
    for version in [Version::V1_3, Version::V1_4, Version::V1_5] {
        let agent = Agent::on(switch_with_ports(), |it| it.protocols([version]));
        agent.set(&[("base", flows)]).unwrap();
        let bridge = &agent.bridge;
        agent
            .wait(bridge.packet_out(Port::named("one"), to(PortNo::TABLE), frame(1, 2)))
            .unwrap();
        await_sent(&agent.ovs, 3, 1);
        let ports = agent.wait(bridge.port_stats()).unwrap();
        let (_, long) = ports
            .iter()
            .find(|it| it.0.name() == Some(LONG_NAME))
            .unwrap();
        assert_eq!(
            (ports.len(), long.tx_packets(), long.tx_bytes()),
            (4, 1, 60)
        );
        let [group] = &agent.wait(bridge.group_stats()).unwrap()[..] else {
            panic!()
        };
        assert_eq!(
            (
                group.id(),
                group.users(),
                group.total().packets(),
                group.parts().len()
            ),
            (3, 1, 1, 2)
        );
        let [meter] = &agent.wait(bridge.meter_stats()).unwrap()[..] else {
            panic!()
        };
        assert_eq!(
            (
                meter.id(),
                meter.users(),
                meter.total().packets(),
                meter.parts().len()
            ),
            (4, 1, 1, 1)
        );
        let tables = agent.wait(bridge.table_stats()).unwrap();
        assert_eq!((tables[0].flows(), tables[1].flows()), (1, 0));
    }
}

#[test]
fn a_port_is_modified_by_its_name() {
    let agent = agent_with("actions=drop");
    let modify = |name: &str, config| {
        agent.wait(
            agent
                .bridge
                .modify_port(Port::named(name), config, PortConfig::NO_FWD),
        )
    };
    modify(LONG_NAME, PortConfig::NO_FWD).unwrap();
    assert_eq!(agent.show("show").matches("NO_FWD").count(), 1);
    let ports = agent.wait(agent.bridge.ports()).unwrap();
    let closed = ports
        .iter()
        .find(|it| it.1.config().contains(PortConfig::NO_FWD));
    assert_eq!(closed.unwrap().0.name(), Some(LONG_NAME));
    modify(LONG_NAME, PortConfig::empty()).unwrap();
    assert!(!agent.show("show").contains("NO_FWD"));
    let error = modify("absent", PortConfig::NO_FWD).unwrap_err();
    assert_eq!(error.to_string(), "port \"absent\" is not on the bridge");
}

#[test]
fn connections_are_flushed_by_tuple_and_by_zone() {
    let agent = agent_with("udp,actions=ct(commit,zone=5),ct(commit,zone=6)");
    for (host, port) in [(1, 53), (1, 54), (2, 53), (3, 53)] {
        let packet = format!(
            "eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),ipv4(src=10.0.0.9,\
             dst=10.0.0.{host},proto=17,tos=0,ttl=64,frag=no),udp(src=1000,dst={port})"
        );
        agent
            .ovs
            .appctl(["netdev-dummy/receive", "one", &packet])
            .unwrap();
    }
    let left = || {
        let dump = agent.ovs.appctl(["dpctl/dump-conntrack"]).unwrap();
        ["zone=5", "zone=6"].map(|zone| dump.matches(zone).count())
    };
    ovs_sandbox::wait_until("the connections", || left() == [4, 4]).unwrap();
    let zone = || TrackedConnections::in_zone(5);
    for unset in [zone().destination_port(0), zone().source([0; 4])] {
        let error = agent
            .wait(agent.bridge.flush_conntrack(&unset))
            .unwrap_err();
        assert!(error.to_string().contains("zero for any"));
    }
    let to_first = zone().udp().destination([10, 0, 0, 1]);
    for (which, expected) in [
        (
            to_first
                .source([10, 0, 0, 9])
                .source_port(1000)
                .destination_port(53),
            3,
        ),
        (zone().reply_source([10, 0, 0, 2]), 2),
        (zone().udp().destination_port(54), 1),
        (zone(), 0),
    ] {
        agent.wait(agent.bridge.flush_conntrack(&which)).unwrap();
        assert_eq!(left(), [expected, 4], "{which:?}");
    }
}

#[test]
fn any_other_request_gets_its_replies_unless_it_would_upset_the_driver() {
    let agent = agent_with("actions=drop");
    let ask = |message: Message<'_>| agent.wait(agent.bridge.request(message));
    let replies = ask(Message::EchoRequest(b"hello")).unwrap();
    assert_eq!(
        Vec::from_iter(replies.messages()),
        [Message::EchoReply(b"hello")]
    );
    let tables = ask(RequestBody::TableFeatures(Default::default()).into()).unwrap();
    let count = |body| match body {
        ReplyBody::TableFeatures(tables) => tables.iter().count(),
        other => panic!("{other:?}"),
    };
    assert!(tables.bodies().count() > 1);
    assert_eq!(tables.bodies().map(count).sum::<usize>(), 254);

    let flow: Flow = "arp,actions=drop".parse().unwrap();
    // The last is a set-config, in bytes.
    for message in [
        Message::FlowMod(FlowMod::add(flow.view())),
        RequestBody::Groups.into(),
        Message::Opaque(Opaque::new(4, 9, &[0; 4])),
    ] {
        assert!(
            matches!(ask(message), Err(RequestError::Reserved(_))),
            "{message:?}"
        );
    }
    let unknown = |version| ask(Message::Opaque(Opaque::new(version, 99, &[])));
    assert!(matches!(unknown(6), Err(RequestError::Refused(_))));
    assert!(matches!(unknown(4), Err(RequestError::Unsupported(_))));
    assert_eq!(agent.flows(), ["actions=drop"]);

    let observer = Agent::on(agent.stop(), |it| it.observe(true));
    observer.set(&[]).unwrap();
    observer.wait(observer.bridge.port_stats()).unwrap();
    let flush = observer.wait(
        observer
            .bridge
            .flush_conntrack(&TrackedConnections::in_zone(1)),
    );
    assert_eq!(flush, Err(RequestError::Observing));
}

#[test]
fn a_scopes_counters_take_one_request() {
    let flows = "tcp,tp_dst=1,actions=drop\ntcp6,tp_dst=1,actions=drop\ntable=1,actions=drop";
    let agent = agent_with(flows);
    agent
        .set(&[(
            "pod",
            "in_port=one,arp,actions=drop\nin_port=one,ip,actions=drop",
        )])
        .unwrap();
    agent.log_messages();
    for (requests, (scope, flows)) in (1..).zip([("base", 3), ("pod", 2)]) {
        assert_eq!(
            agent
                .wait(agent.bridge.scope_counters(scope))
                .unwrap()
                .len(),
            flows
        );
        assert_eq!(agent.count_in_log("OFPST_FLOW request"), requests);
    }
}
