use flow_programmer::{Event, RequestError};
use ofproto::action::{Output, ToGroup};
use ofproto::message::ErrorCode;
use ofproto::{Actions, Port, PortNo};
use ovs_sandbox::Daemon;

use super::{LONG_NAME, agent_with, await_sent, frame, switch_with_ports, to};
use crate::support::{Agent, rules};

const NOWHERE: PortNo = PortNo::CONTROLLER;

#[test]
fn a_packet_leaves_by_name_or_number_and_an_unknown_name_sends_nothing() {
    let agent = agent_with("actions=drop");
    let send = |in_port: &str, outputs: [Port; 2]| {
        let (in_port, actions) = (Port::named(in_port), outputs.map(Output::new));
        agent.wait(agent.bridge.packet_out(in_port, actions, frame(1, 2)))
    };
    let error = send("one", [PortNo::new(2).into(), Port::named("absent")]).unwrap_err();
    assert_eq!(error.to_string(), "port \"absent\" is not on the bridge");
    send("one", [PortNo::new(2).into(), Port::named(LONG_NAME)]).unwrap();
    send("one", [PortNo::IN_PORT.into(), Port::named(LONG_NAME)]).unwrap();
    for (port, packets) in [(1, 1), (2, 1), (3, 2)] {
        await_sent(&agent.ovs, port, packets);
    }
}

#[test]
fn actions_are_checked_against_the_packets_own_headers() {
    let agent = agent_with("actions=drop");
    let mut packets = agent.bridge.packet_ins();
    let actions: Actions = "pop_vlan,dec_ttl,controller".parse().unwrap();
    let send = |packet| agent.wait(agent.bridge.packet_out(NOWHERE, actions.view(), packet));
    assert!(matches!(
        send(frame(1, 2)),
        Err(RequestError::InvalidActions(_))
    ));

    let mut tagged = frame(1, 2);
    tagged[12..28].copy_from_slice(&[0x81, 0, 0, 5, 8, 0, 0x45, 0, 0, 42, 0, 0, 0, 0, 64, 253]);
    send(tagged).unwrap();
    let packet = agent.wait(packets.next()).unwrap();
    assert_eq!(
        (&packet.packet()[12..14], packet.packet()[22]),
        (&[8, 0][..], 63)
    );
}

#[test]
fn the_largest_and_smallest_packets_are_sent_and_none_beyond_them() {
    let agent = agent_with("actions=drop");
    let send = |size| {
        let mut packet = frame(1, 2);
        packet.resize(size, 0);
        agent.wait(agent.bridge.packet_out(NOWHERE, to(PortNo::new(1)), packet))
    };
    assert_eq!(send(65_496), Err(RequestError::TooLarge));
    assert_eq!(send(65_495), Ok(()));
    assert_eq!(send(14), Ok(()));
    assert_eq!(send(13), Err(RequestError::TooShort));
}

#[test]
fn refused_packets_do_not_disturb_a_bundle() {
    let agent = agent_with("actions=drop");
    let mut events = agent.bridge.events();
    let many: String = (0..10_000)
        .map(|n| format!("table=1,reg1={n},actions=drop\n"))
        .collect();
    let mut transaction = agent.bridge.transaction();
    transaction.replace("many", rules(&many));
    let revision = transaction.submit().unwrap();
    let mut refusals = 0;
    let refuse = async {
        loop {
            let sent = (agent.bridge).packet_out(NOWHERE, [ToGroup::new(9)], frame(1, 2));
            let no_group = RequestError::Refused(ErrorCode::OFPBAC_BAD_OUT_GROUP);
            assert_eq!(sent.await, Err(no_group));
            refusals += 1;
        }
    };
    let report = agent.wait(async {
        tokio::select! { never = refuse => never, report = revision.settled() => report }
    });
    assert_eq!(report.unwrap().added(), 10_000);
    assert!(refusals > 0);
    // A failed bundle would have been announced first.
    assert!(matches!(agent.wait(events.next()), Some(Event::Synced(_))));
}

#[test]
fn a_switch_that_dies_or_is_away_is_an_error() {
    let agent = agent_with("actions=drop");
    let send = || (agent.bridge).packet_out(NOWHERE, to(PortNo::new(1)), frame(1, 2));
    agent.ovs.stall(Daemon::Switch).unwrap();
    let kill = async {
        // This needs no switch, and is answered after the driver has taken the first packet.
        let later = (agent.bridge).packet_out(Port::named("absent"), to(NOWHERE), frame(1, 2));
        assert!(matches!(later.await, Err(RequestError::UnknownPort(_))));
        agent.ovs.kill(Daemon::Switch).unwrap();
    };
    let (lost, ()) = agent.wait(async { tokio::join!(send(), kill) });
    assert_eq!(lost, Err(RequestError::Interrupted));
    assert_eq!(agent.wait(send()), Err(RequestError::NotConnected));
}

#[test]
fn an_observer_sends_no_packet() {
    let agent = Agent::on(switch_with_ports(), |builder| builder.observe(true));
    agent.set(&[("a", "actions=drop")]).unwrap();
    let sent = (agent.bridge).packet_out(NOWHERE, to(PortNo::new(1)), frame(1, 2));
    assert_eq!(agent.wait(sent), Err(RequestError::Observing));
}
