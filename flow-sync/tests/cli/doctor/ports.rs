//! Ports that do not work, or will not.

use testkit::command::{DROP, Lab};

use super::{expect, wait_for};

#[test]
fn a_port_that_could_not_be_made_is_shown_with_its_error() {
    let lab = Lab::new();
    lab.vsctl("add-port br0 odd -- set interface odd type=nonesuch");
    lab.vsctl("add-bond br0 bond good bad -- set interface bad type=nonesuch");
    let [bad, odd] = expect(&lab, ["port_error", "port_error"]);
    odd.says(r#""odd" could not be made: could not open network device odd"#)
        .mend(&lab);
    bad.mend(&lab);
    expect(&lab, []);
    assert_eq!(lab.vsctl("list-ifaces br0"), "good\nvm1\nvm2\nvm3\n");
}

#[test]
fn a_patch_port_is_joined_to_its_peer_if_it_is_plain_which_that_is() {
    let lab = Lab::with_patch_port();
    expect(&lab, []);
    lab.vsctl("del-port patch-tun");
    let [lone] = expect(&lab, ["patch_peer"]);
    lone.says(r#"its peer "patch-tun" does not exist"#)
        .mend(&lab);
    wait_for(&lab, []);
    assert_eq!(lab.vsctl("port-to-br patch-tun"), "br-int\n");

    lab.vsctl("remove interface patch-int options peer");
    let [left, unset] = expect(&lab, ["patch_peer", "patch_peer"]);
    left.says("does not lead back");
    unset.says("names no peer").mend(&lab);
    wait_for(&lab, []);

    // The pair that works must stay as it is.
    lab.vsctl("add-port br0 third -- set interface third type=patch options:peer=patch-tun");
    let [third] = expect(&lab, ["patch_peer"]);
    assert_eq!(third.fix, "ovs-vsctl del-port br0 third");
    third.mend(&lab);
    wait_for(&lab, []);

    lab.vsctl("set bridge br0 datapath_type=dummy");
    let [apart, _] = expect(&lab, ["patch_peer", "patch_peer"]);
    apart.says("another datapath_type");
}

#[test]
fn a_port_that_asks_for_a_number_in_use_is_pinned_to_its_own() {
    let lab = Lab::new();
    lab.vsctl("add-port br0 late -- set interface late ofport_request=2");
    let numbers = || lab.vsctl("get interface late ofport -- get interface vm2 ofport");
    let before = numbers();
    let [clash] = expect(&lab, ["port_clash"]);
    clash.says("asks for 2").mend(&lab);
    expect(&lab, []);
    lab.crash();
    assert_eq!(numbers(), before);
}

#[test]
fn a_tunnel_is_unused_only_if_all_that_it_brings_is_dropped() {
    let lab = Lab::new();
    let _guard = lab.guard("");
    lab.add_flows(&[DROP]);
    for host in 11..=14 {
        lab.add_tunnel("br0", &format!("to{host}"), host);
    }
    lab.vsctl(
        "--id=@port get port to13 -- --id=@mirror create mirror name=tap output_port=@port \
         -- set bridge br0 mirrors=@mirror",
    );
    let number = lab.vsctl("get interface to14 ofport");
    lab.ofctl(&format!(
        "add-group br0 group_id=1,type=all,bucket=output:{number}"
    ));
    let [unused] = expect(&lab, ["unused_tunnel"]);
    unused.says(r#"2 tunnel ports, so all that arrives there is dropped: "to11", "to12";"#);

    lab.add_flows(&["priority=1,tun_id=5,actions=output:1"]);
    expect(&lab, []);
    lab.ofctl("del-flows br0 tun_id=5");
    unused.mend(&lab);
    expect(&lab, []);
}
