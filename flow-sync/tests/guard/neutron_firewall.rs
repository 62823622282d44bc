//! After a restart, Neutron's agent builds its firewall with new conjunction ids and deletes nothing.

use ovs_sandbox::wait_until;
use testkit::command::{Lab, text};

const BASE: [&str; 3] = [
    "cookie=0x5, table=23, priority=0 actions=drop",
    "cookie=0x5, table=82, priority=0 actions=drop",
    "cookie=0x5, priority=0 actions=goto_table:82",
];
/// The agent does not write these again: one is not of its firewall, and one is not its own.
const OTHERS: [&str; 2] = [
    "cookie=0x5, table=60, priority=9,reg5=0x1 actions=drop",
    "cookie=0x6, table=82, priority=9,reg5=0x1 actions=drop",
];

/// A port's rule for a remote group, and that group's member.
fn firewall(port: u32, id: u32, member: u8) -> [String; 3] {
    [
        format!("conj_id={id},ip,reg5={port:#x} actions=drop"),
        format!("ip,reg5={port:#x} actions=conjunction({id},2/2)"),
        format!("ip,reg6={port:#x},nw_src=192.0.2.{member} actions=conjunction({id},1/2)"),
    ]
    .map(|rule| format!("cookie=0x5, table=82, priority=70,{rule}"))
}

#[test]
fn a_port_s_old_rules_go_once_the_agent_has_written_its_new_ones() {
    let lab = Lab::without_bridge();
    lab.ovs.add_bridge("br-int").unwrap();
    let add = |flows: &[String]| {
        let args = ["add-flows", "br-int", "-"];
        lab.ovs.ofctl_with_input(args, &text(flows)).unwrap();
    };
    let (base, others) = (BASE.map(str::to_owned), OTHERS.map(str::to_owned));
    let wait_for = |ports: [[String; 3]; 2]| {
        let mut expected = [&base[..], &others, &ports.concat()].concat();
        expected.sort_unstable();
        let flows = || lab.ovs.dump_flows("br-int").unwrap();
        let _ = wait_until("the firewall", || flows() == expected);
        assert_eq!(flows(), expected);
    };
    add(&[&base[..], &others, &firewall(1, 8, 1), &firewall(2, 16, 1)].concat());
    let guard = lab.spawn("guard br-int --state-dir state");
    guard.wait_for_mention("guarding");
    lab.crash();
    guard.wait_for_mention("repaired");

    // The group's member has changed meanwhile, and the agent's server fails after the first port.
    add(&[base.clone(), firewall(1, 24, 2)].concat());
    wait_for([firewall(1, 24, 2), firewall(2, 16, 1)]);
    add(&firewall(2, 32, 2));
    wait_for([firewall(1, 24, 2), firewall(2, 32, 2)]);
}
