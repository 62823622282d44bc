//! The flows that a bond keeps in table 254 are nobody's.

use ovs_sandbox::wait_until;
use testkit::command::bond::{TO_BOND, add_bond, carry_packet, hidden_flows_to};
use testkit::command::guard::guarded;
use testkit::command::{EXTRA, Lab, base_and};

/// Takes a link down and up again, which makes the bond rewrite its flows.
fn flap(lab: &Lab) {
    let set_link = |state| {
        let args = ["netdev-dummy/set-admin-state", "link1", state];
        lab.ovs.appctl(args).unwrap();
    };
    set_link("down");
    wait_until("the bond to give up the link", || {
        lab.receive_packet("vm3");
        hidden_flows_to(lab, 12) == 256
    })
    .unwrap();
    set_link("up");
}

#[test]
fn a_bonds_flows_do_not_hide_a_loss() {
    let (lab, _guard) = guarded("");
    add_bond(&lab);
    lab.add_flows(&[TO_BOND]);
    for lose in [Lab::flush, Lab::delete_all, Lab::crash] {
        carry_packet(&lab);
        lab.settle();
        lose(&lab);
        lab.wait_for_flows(&base_and(&[TO_BOND]));
    }
}

#[test]
fn a_bonds_flows_are_not_remembered() {
    let (lab, _guard) = guarded("");
    add_bond(&lab);
    lab.add_flows(&[TO_BOND]);
    carry_packet(&lab);
    flap(&lab);
    // Each reconfiguration makes the bond rewrite its flows, and the monitor report them.
    lab.flush();
    lab.add_flows(&[EXTRA]);
    lab.wait_for_saved("in_port=vm2");
    assert_eq!(lab.saved().matches("table=254").count(), 0);
}

#[test]
fn an_exclusive_owner_leaves_a_bonds_flows_alone() {
    let lab = Lab::new();
    add_bond(&lab);
    lab.write("main.flows", &base_and(&[TO_BOND]));
    let daemon = lab.run("main.flows --exclusive");
    let witness = lab.witness();
    carry_packet(&lab);
    flap(&lab);
    lab.catch_up();
    let flow_mods = witness.flow_mods();
    assert_eq!(flow_mods.iter().find(|it| it.contains("table:254")), None);
    assert!(!daemon.log().contains("EPERM"));
    lab.assert_flows(&base_and(&[TO_BOND]));
}
