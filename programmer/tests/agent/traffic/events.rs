use flow_programmer::{Event, Programmer, SwitchDatabase};
use ofproto::field::REG0;
use ofproto::message::{PacketInReason, PortReason, RemovalReason};
use ofproto::{Cookie, PortNo};
use ovs_sandbox::{Daemon, wait_until};

use super::{LONG_NAME, agent_with, frame, receive, switch_with_ports, to};
use crate::support::{Agent, BRIDGE, rules};

const PUNT: &str = "cookie=7,priority=9,actions=load:5->reg0,controller";

/// The switch has heard of every subscription once it has answered a later request.
fn round_trip(agent: &Agent) {
    agent.wait(agent.bridge.scope_counters("none")).unwrap();
}

#[test]
fn every_subscriber_gets_a_packet_with_its_ports_whole_name() {
    let agent = agent_with(PUNT);
    let readers = [agent.bridge.packet_ins(), agent.bridge.packet_ins()];
    round_trip(&agent);
    let mut large = frame(1, 2);
    large.resize(1400, 3);
    receive(&agent.ovs, LONG_NAME, &large);
    for mut reader in readers {
        let packet = agent.wait(reader.next()).unwrap();
        assert_eq!(packet.packet(), &large);
        assert_eq!(packet.in_port().number(), PortNo::new(3));
        assert_eq!(packet.in_port().name(), Some(LONG_NAME));
        assert_eq!(packet.reason(), PacketInReason::Action);
        assert_eq!((packet.table(), packet.cookie()), (0, Cookie::new(7)));
        assert_eq!(packet.metadata().get(REG0).unwrap().value(), [0, 0, 0, 5]);
    }
}

#[test]
fn a_port_is_reported_by_its_whole_name_until_it_is_gone() {
    let agent = agent_with(PUNT);
    let mut events = agent.bridge.port_events();
    round_trip(&agent);
    let mut next = |reason| loop {
        let event = agent.wait(events.next()).unwrap();
        if event.reason() == reason {
            break (event.port().number().get(), event.port().to_string());
        }
    };
    agent.ovs.add_port(BRIDGE, "new", 9).unwrap();
    assert_eq!(next(PortReason::Added), (9, "new".to_owned()));
    agent.ovs.vsctl(["del-port", LONG_NAME]).unwrap();
    let (number, name) = next(PortReason::Deleted);
    assert_eq!((number, name.trim_matches('"')), (3, LONG_NAME));
}

#[test]
fn subscriptions_survive_a_restart_and_end_with_the_driver() {
    let agent = agent_with(PUNT);
    let bridge = agent.bridge.clone();
    let (mut packets, mut ports) = (bridge.packet_ins(), bridge.port_events());
    let mut removals = bridge.flow_removals();
    round_trip(&agent);
    let flows = agent.flows();
    agent.ovs.restart(Daemon::Switch).unwrap();
    wait_until("the repair", || agent.flows() == flows).unwrap();

    receive(&agent.ovs, "two", &frame(2, 1));
    let packet = agent.wait(packets.next()).unwrap();
    assert_eq!(packet.in_port().name(), Some("two"));

    agent
        .ovs
        .ofctl(["mod-port", BRIDGE, "1", "no-forward"])
        .unwrap();
    while agent.wait(ports.next()).unwrap().port().name() != Some("one") {}

    let brief = "table=4,cookie=8,priority=3,hard_timeout=1,send_flow_rem,in_port=two,actions=drop";
    agent.set(&[("brief", brief)]).unwrap();
    let gone = agent.wait(removals.next()).unwrap();
    assert_eq!(gone.reason(), RemovalReason::HardTimeout);
    assert_eq!((gone.table(), gone.priority()), (4, 3));
    assert_eq!(gone.cookie(), Cookie::new(8));
    assert_eq!(gone.in_port().unwrap().name(), Some("two"));

    let _ovs = agent.stop();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert!(runtime.block_on(packets.next()).is_none());
    assert!(runtime.block_on(bridge.packet_ins().next()).is_none());
}

#[test]
fn the_switch_is_asked_only_for_what_is_wanted_and_the_sync_keeps_its_port_events() {
    let ovs = switch_with_ports();
    ovs.appctl(["vlog/set", "vconn:dbg"]).unwrap();
    ovs.appctl(["vlog/disable-rate-limit", "vconn"]).unwrap();
    // With no database, the sync needs port events itself.
    let elsewhere = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(ovs.mgmt_socket(BRIDGE), elsewhere.path().join("br0.mgmt")).unwrap();
    let agent = Agent::on(ovs, |builder| builder.run_dir(elsewhere.path()));
    agent
        .set(&[("a", "in_port=one,actions=controller")])
        .unwrap();
    let asked = || {
        round_trip(&agent);
        let log = agent.ovs.log(Daemon::Switch).unwrap();
        assert!(!log.contains("OFPT_SET_CONFIG"));
        let (_, last) = log.rsplit_once("OFPT_SET_ASYNC").unwrap();
        ["PACKET_IN: ", "PORT_STATUS: ", "FLOW_REMOVED: "]
            .map(|kind| !last.split_once(kind).unwrap().1.starts_with("(off)"))
    };
    assert_eq!(asked(), [false, true, false]);
    let (mut first, second) = (agent.bridge.packet_ins(), agent.bridge.packet_ins());
    let (ports, removals) = (agent.bridge.port_events(), agent.bridge.flow_removals());
    assert_eq!(asked(), [true, true, true]);

    let renumber = ["set", "interface", "one", "ofport_request=8"];
    agent.ovs.vsctl(renumber).unwrap();
    agent.await_flows(&["in_port=8 actions=CONTROLLER:65535"]);
    drop((second, ports, removals));
    assert_eq!(asked(), [true, true, false]);
    receive(&agent.ovs, "one", &frame(1, 2));
    let packet = agent.wait(first.next()).unwrap();
    assert_eq!(packet.in_port().name(), Some("one"));
    drop(first);
    assert_eq!(asked(), [false, true, false]);
}

#[test]
fn a_sync_completes_while_a_slow_consumer_is_flooded() {
    let agent = agent_with(PUNT);
    let (mut slow, mut events) = (agent.bridge.packet_ins(), agent.bridge.events());
    let many: String = (0..5000)
        .map(|n| format!("table=1,reg1={n},actions=drop\n"))
        .collect();
    let flood = async {
        let burst = || vec![to(PortNo::CONTROLLER); 20].concat();
        loop {
            let sent = (agent.bridge).packet_out(PortNo::new(1), burst(), frame(1, 2));
            sent.await.unwrap();
        }
    };
    let sync = async {
        while slow.dropped() == 0 {
            agent.bridge.scope_counters("base").await.unwrap();
        }
        let (before, mut transaction) = (slow.dropped(), agent.bridge.transaction());
        transaction.replace("many", rules(&many));
        let report = transaction.submit().unwrap().settled().await.unwrap();
        assert_eq!(report.added(), 5000);
        assert!(slow.dropped() > before);
    };
    agent.wait(async {
        tokio::select! { () = flood => {}, () = sync => {} }
    });
    assert_eq!(agent.flows().len(), 5001);
    assert!(matches!(agent.wait(events.next()), Some(Event::Synced(_))));

    let _ovs = agent.stop();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let kept: Vec<_> = std::iter::from_fn(|| runtime.block_on(slow.next())).collect();
    assert_eq!(kept.len(), 4096);
    assert!(kept.iter().all(|packet| packet.packet() == &frame(1, 2)));
}

#[test]
fn bridges_share_one_database_connection_which_outlives_the_first_of_them() {
    let ovs = switch_with_ports();
    ovs.add_bridge("br1").unwrap();
    ovs.add_port("br1", "another-name-that-is-long", 5).unwrap();
    let sessions = |ovs: &ovs_sandbox::Sandbox| {
        let usage = ovs.appctl(["-t", "ovsdb-server", "memory/show"]).unwrap();
        let mut counts = usage.split_whitespace();
        let count = counts.find_map(|count| count.strip_prefix("sessions:"));
        count.unwrap().parse::<usize>().unwrap()
    };
    // ovs-vswitchd has one.
    wait_until("ovs-vsctl to leave", || sessions(&ovs) == 1).unwrap();

    let database = SwitchDatabase::new(flow_programmer::Remote::unix(ovs.db_socket()));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let start = |name: &str, flow: &str| {
        let builder = Programmer::builder(name).run_dir(ovs.dir());
        let (bridge, driver) = builder.shared_database(&database).build().unwrap();
        let driver = runtime.spawn(driver.run());
        let mut transaction = bridge.transaction();
        transaction.replace("a", rules(flow));
        let revision = transaction.submit().unwrap();
        bridge.start();
        runtime.block_on(revision.settled()).unwrap();
        driver
    };
    let first = start("br0", "actions=output:two");
    start("br1", "actions=output:another-name-that-is-long");
    assert_eq!(ovs.dump_flows("br0").unwrap(), ["actions=output:2"]);
    assert_eq!(ovs.dump_flows("br1").unwrap(), ["actions=output:5"]);
    assert_eq!(sessions(&ovs), 2);

    first.abort();
    assert!(runtime.block_on(first).unwrap_err().is_cancelled());
    ovs.vsctl([
        "set",
        "interface",
        "another-name-that-is-long",
        "ofport_request=6",
    ])
    .unwrap();
    let followed = || ovs.dump_flows("br1").unwrap() == ["actions=output:6"];
    wait_until("the flow to follow its port", followed).unwrap();
    drop(runtime);
    wait_until("the connection to close", || sessions(&ovs) == 1).unwrap();
}
