//! The options of the `controller` action.

use flow_programmer::{Event, RequestError, Warning};
use ofproto::Version;
use ofproto::field::{IN_PORT, REG1, TUN_ID};
use ovs_sandbox::Daemon;

use super::{await_sent, frame, receive, switch_with_ports};
use crate::support::Agent;

#[test]
fn a_paused_packet_comes_with_its_userdata_and_goes_on_when_resumed() {
    let flows = "table=0,actions=set_field:7->reg1,controller(pause,userdata=01.02),resubmit(,1)\n\
                 table=1,cookie=9,reg1=7,actions=output:two,controller(userdata=03)";
    for version in [Version::V1_3, Version::V1_4, Version::V1_5] {
        let agent = Agent::on(switch_with_ports(), |it| it.protocols([version]));
        let mut packets = agent.bridge.packet_ins();
        agent.set(&[("base", flows)]).unwrap();
        receive(&agent.ovs, "one", &frame(1, 2));
        let paused = agent.wait(packets.next()).unwrap();
        assert!(paused.is_paused());
        assert_eq!(paused.userdata()[..], [1, 2]);
        assert_eq!(paused.packet()[..], frame(1, 2));
        assert_eq!(paused.metadata().value(REG1), Some(7));
        assert_eq!(paused.metadata().value(TUN_ID), None);
        assert_eq!(
            paused.metadata().value(IN_PORT),
            Some(paused.in_port().number().into())
        );
        await_sent(&agent.ovs, 2, 0);

        agent.wait(agent.bridge.resume_packet(&paused)).unwrap();
        await_sent(&agent.ovs, 2, 1);
        let copy = agent.wait(packets.next()).unwrap();
        assert_eq!(
            (copy.table(), copy.cookie().get(), &copy.userdata()[..]),
            (1, 9, &[3][..])
        );
        let again = agent.wait(agent.bridge.resume_packet(&copy));
        assert_eq!(again, Err(RequestError::NotPaused));

        agent.ovs.restart(Daemon::Switch).unwrap();
        agent.set(&[("other", "table=5,actions=drop")]).unwrap();
        let stale = agent.wait(agent.bridge.resume_packet(&paused));
        assert!(matches!(stale, Err(RequestError::Refused(_))), "{stale:?}");
    }
}

#[test]
fn packets_come_to_the_programmer_with_their_controller_id() {
    let agent = Agent::on(switch_with_ports(), |it| it.controller_id(5));
    let (mut packets, mut events) = (agent.bridge.packet_ins(), agent.bridge.events());
    let flows = "in_port=one,actions=controller(id=6)\nin_port=two,actions=controller(id=5)";
    agent.set(&[("base", flows)]).unwrap();
    let warning = loop {
        if let Event::Warning(it @ Warning::OtherController { .. }) =
            agent.wait(events.next()).unwrap()
        {
            break it.to_string();
        }
    };
    assert!(
        warning.starts_with("base:1: this flow's packets go to controller id 6"),
        "{warning}"
    );
    for round in 0..2 {
        receive(&agent.ovs, "one", &frame(1, 2));
        receive(&agent.ovs, "two", &frame(2, 1));
        assert_eq!(
            agent.wait(packets.next()).unwrap().in_port().name(),
            Some("two")
        );
        agent.ovs.restart(Daemon::Switch).unwrap();
        agent
            .set(&[("other", &format!("table=5,reg0={round},actions=drop"))])
            .unwrap();
    }
}

#[test]
fn a_programmer_that_is_never_started_serves_a_further_id() {
    let listener = Agent::on(switch_with_ports(), |it| it.controller_id(6));
    listener.ofctl("add-flow", "actions=controller(id=6,pause),output:2");
    let mut packets = listener.bridge.packet_ins();
    let is_connected = || listener.wait(listener.bridge.table_stats()).is_ok();
    ovs_sandbox::wait_until("the connection", is_connected).unwrap();
    receive(&listener.ovs, "one", &frame(1, 2));
    let packet = listener.wait(packets.next()).unwrap();
    listener
        .wait(listener.bridge.resume_packet(&packet))
        .unwrap();
    await_sent(&listener.ovs, 2, 1);
}
