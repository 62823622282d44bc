//! Frames cross an overlay between two switches, in real VXLAN encapsulation. No root is needed.

mod frames;
mod host;

use ovs_sandbox::wait_until;
use serde_json::json;
use testkit::command::CANARY;
use testkit::command::overlay::{overlay, vm_ip, vm_mac};

use frames::{BROADCAST, arp_reply, arp_request, data, mac};
use host::Host;

#[test]
fn a_unicast_reaches_its_host_under_that_hosts_vlan_and_implies_no_flooding() {
    let [one, two] = Host::pair();
    one.apply(json!([[vm_mac(2), vm_ip(2)]]));
    two.apply(json!([[vm_mac(1), vm_ip(1)]]));

    one.send(&data(1, BROADCAST));
    one.send(&data(1, mac(9)));
    one.send(&data(1, mac(2)));
    two.expect(&[data(1, mac(2))]);
    two.send(&data(2, mac(1)));
    one.expect(&[data(2, mac(1))]);
}

#[test]
fn broadcasts_and_unknown_unicasts_are_flooded_and_not_sent_back() {
    let [one, two] = Host::pair();
    one.apply(json!(["flood"]));
    two.apply(json!(["flood"]));

    let frames = [data(1, BROADCAST), data(1, mac(9)), arp_request(1, 2)];
    frames.iter().for_each(|frame| one.send(frame));
    two.expect(&frames);
    two.send(&data(2, BROADCAST));
    one.expect(&[data(2, BROADCAST)]);
}

#[test]
fn a_frame_of_another_network_stays_out() {
    let [one, two] = Host::pair();
    one.apply(json!(["flood"]));
    two.apply(json!(["flood"]));

    one.send_on_vlan(&data(7, BROADCAST), 99);
    one.send(&data(1, BROADCAST));
    two.expect(&[data(1, BROADCAST)]);
}

#[test]
fn a_learned_mac_carries_the_answer_and_is_not_drift() {
    let [one, two] = Host::pair();
    one.apply(json!(["flood"]));
    // Host two neither floods nor knows VM 1, so only learning can get an answer there.
    two.apply(json!([[vm_mac(9), vm_ip(9)]]));
    two.lab.write("canary.flows", &[CANARY]);
    let daemon = two.lab.run("overlay.json canary.flows");

    one.send(&data(1, BROADCAST));
    two.expect(&[data(1, BROADCAST)]);
    let has_learned = || {
        two.lab
            .ofctl("dump-flows br0 table=20")
            .contains(&vm_mac(1))
    };
    wait_until("the learned flow", has_learned).unwrap();

    two.lab.catch_up();
    for args in [
        "diff br0 overlay.json",
        "apply br0 overlay.json canary.flows --exclusive",
    ] {
        two.lab.flow_sync(args).exits(0).says("0 deleted");
    }
    assert!(has_learned());
    drop(daemon);
    two.send(&data(2, mac(1)));
    one.expect(&[data(2, mac(1))]);
}

#[test]
fn a_host_that_leaves_takes_its_port_and_what_was_learned_from_it() {
    let [one, two] = Host::pair();
    one.apply(json!(["flood"]));
    two.apply(json!(["flood"]));
    one.send(&data(1, BROADCAST));
    let has_learned = || {
        two.lab
            .ofctl("dump-flows br0 table=20")
            .contains(&vm_mac(1))
    };
    wait_until("the learned flow", has_learned).unwrap();

    two.lab.apply_overlay(&overlay(2, 20, json!({}))).exits(0);
    assert_eq!(two.lab.tunnels(), [""; 0]);
    assert!(
        !has_learned(),
        "a learned flow outputs to a port that is gone"
    );
}

#[test]
fn the_responder_answers_for_known_addresses_and_floods_the_other_requests() {
    let [one, two] = Host::pair();
    let mut overlay = one.overlay(json!(["flood", [vm_mac(2), vm_ip(2)]]));
    overlay["arp_responder"] = json!(true);
    one.lab.apply_overlay(&overlay).exits(0);
    two.apply(json!(["flood"]));

    one.send(&arp_request(1, 2));
    one.expect(&[arp_reply(2, 1)]);
    one.send(&arp_request(1, 9));
    two.expect(&[arp_request(1, 9)]);
}
