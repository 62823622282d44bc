//! Two ports that are nearly alike never get each other's flows.

use testkit::command::guard::stop;
use testkit::command::{Lab, Process};
use testkit::each;

/// What two ports share, and what only the second has.
type Twins = (&'static str, &'static str);

const GRE: &str = "type=gre options:remote_ip=192.0.2.11";
const VXLAN: &str = "type=vxlan options:remote_ip=192.0.2.11";
const TUNNELS: [Twins; 4] = [
    (GRE, "options:packet_type=legacy_l3"),
    (GRE, "options:in_key=5"),
    (VXLAN, "options:dst_port=8472"),
    (VXLAN, "options:local_ip=192.0.2.10"),
];

fn flows([first, second]: [u16; 2]) -> [String; 2] {
    [
        format!("priority=1,in_port={first} actions=output:1"),
        format!("priority=2,in_port=1 actions=output:{second}"),
    ]
}

fn add_ports((shared, own): Twins, [a, b]: [&str; 2], [first, second]: [u16; 2]) -> String {
    format!(
        "add-port br0 {a} -- set interface {a} {shared} ofport_request={first} \
         -- add-port br0 {b} -- set interface {b} {shared} {own} ofport_request={second}"
    )
}

/// Checks that the ports `a` and `b` keep their flows through a crash, and through a swap.
fn keep_their_flows(twins: Twins) -> (Lab, Process) {
    let lab = Lab::new();
    lab.vsctl(&add_ports(twins, ["a", "b"], [7, 8]));
    assert_eq!(lab.vsctl("get interface b ofport").trim(), "8");
    lab.add_flows(&flows([7, 8]));
    let guard = lab.guard("");
    lab.assert_survives_a_crash();
    lab.crash_and("set interface a ofport_request=8 -- set interface b ofport_request=7");
    lab.wait_for_flows(&flows([8, 7]));
    (lab, guard)
}

#[test]
fn tunnels_to_one_host_are_told_apart_even_under_new_names() {
    each(&TUNNELS, |twins| {
        let (lab, guard) = keep_their_flows(twins);
        stop(guard);
        let renamed = add_ports(twins, ["d", "c"], [21, 20]);
        lab.crash_and(&format!("del-port a -- del-port b -- {renamed}"));
        let _guard = lab.guard("");
        lab.wait_for_flows(&flows([21, 20]));
    });
}

#[test]
fn ports_with_one_iface_id_are_told_apart() {
    keep_their_flows(("type=dummy external_ids:iface-id=same", ""));
}

#[test]
fn a_tunnel_that_is_gone_leaves_no_flow_to_its_twin() {
    let (lab, _guard) = keep_their_flows(TUNNELS[0]);
    lab.crash_and("del-port a");
    lab.wait_for_flows(&["priority=2,in_port=1 actions=output:7"]);
}
