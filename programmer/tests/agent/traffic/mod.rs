//! Packets, events and counters, and the examples that use them.

mod container_agent;
mod controller;
mod counters;
mod events;
mod examples;
mod packets;
mod requests;

use ofproto::PortNo;
use ofproto::action::Output;
use ovs_sandbox::{Sandbox, wait_until};

use crate::support::{Agent, BRIDGE, switch};

const LONG_NAME: &str = "a-name-that-openflow-cuts-short";

/// An Ethernet frame of 60 bytes between two MACs, given by their last bytes.
fn frame(from: u8, to: u8) -> Vec<u8> {
    let mut frame = vec![2, 0, 0, 0, 0, to, 2, 0, 0, 0, 0, from, 0x88, 0xb5];
    frame.resize(60, 0xaa);
    frame
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn receive(ovs: &Sandbox, port: &str, frame: &[u8]) {
    ovs.appctl(["netdev-dummy/receive", port, &hex(frame)])
        .unwrap();
}

/// Waits until ovs-ofctl counts this many packets as sent on the port.
fn await_sent(ovs: &Sandbox, port: u16, packets: usize) {
    let counters = || {
        ovs.ofctl(["dump-ports", BRIDGE, &port.to_string()])
            .unwrap()
    };
    let expected = format!("tx pkts={packets},");
    let result = wait_until("the packets", || counters().contains(&expected));
    assert!(result.is_ok(), "expected {expected} in {}", counters());
}

fn switch_with_ports() -> Sandbox {
    let ovs = switch();
    for (name, number) in [("one", 1), ("two", 2), (LONG_NAME, 3)] {
        ovs.add_port(BRIDGE, name, number).unwrap();
    }
    ovs
}

fn agent_with(flows: &str) -> Agent {
    let agent = Agent::on(switch_with_ports(), |builder| builder);
    agent.set(&[("base", flows)]).unwrap();
    agent
}

fn to(port: PortNo) -> [Output; 1] {
    [Output::new(port)]
}
