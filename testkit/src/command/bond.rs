//! A `balance-tcp` bond on `br0`. Once it has carried a packet, it keeps flows in hidden table 254.

use ovs_sandbox::wait_until;

use super::Lab;

/// The flow that leads packets from `vm3` to the bond.
pub const TO_BOND: &str = "priority=20,in_port=3 actions=NORMAL";

/// Adds the bond of `link1` and `link2`. It makes its hidden flows even with no LACP partner.
pub fn add_bond(lab: &Lab) {
    lab.vsctl(
        "add-bond br0 bond link1 link2 bond_mode=balance-tcp \
         -- set interface link1 type=dummy ofport_request=11 \
         -- set interface link2 type=dummy ofport_request=12",
    );
}

/// Sends packets until the bond has its hidden flows. The bridge must hold `TO_BOND`.
#[track_caller]
pub fn carry_packet(lab: &Lab) {
    wait_until("the bond's flows", || {
        lab.receive_packet("vm3");
        hidden_flows_to(lab, 11) + hidden_flows_to(lab, 12) == 256
    })
    .unwrap();
}

/// How many of the bond's flows use the link with this port number.
pub fn hidden_flows_to(lab: &Lab, port: u16) -> usize {
    let flows = lab.ofctl(&format!("dump-flows br0 table=254,out_port={port}"));
    flows.matches("dp_hash").count()
}
