//! Restored flows lead to the ports that they led to, whatever those are numbered now.

use testkit::command::guard::{guarded, stop};
use testkit::command::{BASE, CANARY, DROP, Lab};

const SWAP: &str = "set interface vm1 ofport_request=2 -- set interface vm2 ofport_request=1";
const SWAPPED: [&str; 3] = [DROP, "priority=10,in_port=2 actions=output:1", CANARY];

#[test]
fn every_use_of_a_port_follows_a_swap_made_while_the_switch_is_down() {
    let flows = |one: u16, two: u16| {
        [
            format!("priority=1,in_port={one} actions=output:{two},output:3,LOCAL"),
            format!("priority=2 actions=resubmit({one},5)"),
            format!("priority=3 actions=clone(output(port={two},max_len=100))"),
            format!("priority=4 actions=write_actions(output:{one})"),
            format!("priority=5 actions=learn(table=7,in_port={two})"),
            format!(
                "priority=6 actions=bundle(eth_src,0,active_backup,ofport,members:{one},{two})"
            ),
        ]
    };
    let lab = Lab::new();
    lab.add_flows(&flows(1, 2));
    lab.ofctl("add-group br0 group_id=1,type=ff,bucket=watch_port:1,output:1");
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.crash_and(SWAP);
    lab.wait_for_flows(&flows(2, 1));
    let groups = lab.ofctl("dump-groups br0");
    assert!(groups.contains("watch_port:2,actions=output:2"), "{groups}");
}

#[test]
fn flows_follow_a_swap_made_while_the_guard_is_down_too() {
    let (lab, guard) = guarded("");
    stop(guard);
    lab.crash_and(SWAP);
    let _guard = lab.guard("");
    lab.wait_for_flows(&SWAPPED);
}

const MOVE: &str = "set interface vm2 ofport_request=20";
const MOVED: [&str; 3] = [DROP, "priority=10,in_port=1 actions=output:20", CANARY];

#[test]
fn a_port_that_moves_on_a_running_switch_changes_no_flow_until_the_next_restore() {
    let (lab, _guard) = guarded("");
    lab.vsctl(MOVE);
    lab.add_port("stranger", 2);
    lab.settle();
    lab.assert_flows(&BASE);
    lab.crash();
    lab.wait_for_flows(&MOVED);
}

#[test]
fn a_restart_of_the_guard_does_not_give_a_flow_to_the_new_holder_of_its_number() {
    let (lab, guard) = guarded("");
    lab.vsctl(MOVE);
    lab.add_port("stranger", 2);
    stop(guard);
    let _guard = lab.guard("");
    lab.settle();
    lab.crash();
    lab.wait_for_flows(&MOVED);
}

#[test]
fn a_flow_that_the_owner_writes_for_a_new_port_means_that_port() {
    let (lab, _guard) = guarded("");
    lab.vsctl(MOVE);
    lab.add_port("new", 2);
    lab.add_flows(&BASE);
    lab.settle();
    lab.crash_and("set interface new ofport_request=30");
    lab.wait_for_flows(&[DROP, "priority=10,in_port=1 actions=output:30", CANARY]);
}

#[test]
fn a_flow_from_a_port_that_is_gone_is_held_and_never_given_to_another() {
    let (lab, guard) = guarded("");
    lab.crash_and(
        "del-port vm1 -- add-port br0 stranger \
         -- set interface stranger type=dummy ofport_request=1",
    );
    guard.wait_for_mention("held:");
    lab.wait_for_flows(&[DROP, CANARY]);
    lab.add_port("vm1", 11);
    lab.wait_for_flows(&[DROP, "priority=10,in_port=11 actions=output:2", CANARY]);
}

#[test]
fn a_group_that_is_written_before_its_port_exists_means_that_port() {
    let (lab, _guard) = guarded("");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:5");
    lab.wait_for_save();
    lab.add_port("late", 5);
    lab.assert_survives_a_crash();
}

#[test]
fn a_flow_that_lacks_an_output_outlasts_the_other_flows_with_its_cookie() {
    let lab = Lab::new();
    let flood = "cookie=0x7, priority=2 actions=output:1,output:3";
    lab.add_flows(&[DROP, flood, "cookie=0x7,table=1,actions=drop"]);
    let guard = lab.guard("");
    lab.crash_and("del-port vm3");
    guard.wait_for_mention("held:");
    lab.ofctl("del-flows br0 table=1");
    lab.settle();
    lab.add_port("vm3", 3);
    lab.wait_for_flows(&[DROP, flood]);
}

const UNICAST: &str = "priority=1,in_port=7 actions=output:1";
const FLOOD: &str = "priority=2 actions=output:7,output:3";

/// Checks what a crash leaves of `UNICAST` and `FLOOD`, when their port is replaced meanwhile.
fn replace_port(old: &str, new_name: &str, new: &str, expected: &[&str]) {
    let add = |name, settings| format!("add-port br0 {name} -- set interface {name} {settings}");
    let lab = Lab::new();
    lab.vsctl(&format!("{} ofport_request=7", add("old", old)));
    lab.add_flows(&[UNICAST, FLOOD]);
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.crash_and(&format!(
        "del-port old -- {} ofport_request=8",
        add(new_name, new)
    ));
    let number = lab.vsctl(&format!("get interface {new_name} ofport"));
    assert_eq!(number.trim(), "8");
    lab.wait_for_flows(expected);
}

const FOLLOWED: &[&str] = &[
    "priority=1,in_port=8 actions=output:1",
    "priority=2 actions=output:8,output:3",
];
const LEFT_OUT: &[&str] = &["priority=2 actions=output:3"];

fn tunnel(kind: &str, host: u8, key: &str) -> String {
    format!("type={kind} options:remote_ip=192.0.2.{host} options:key={key}")
}

#[test]
fn flows_follow_a_tunnel_that_is_renamed() {
    let same = tunnel("vxlan", 11, "flow");
    replace_port(&same, "renamed", &same, FOLLOWED);
}

#[test]
fn a_tunnels_name_that_is_reused_for_another_endpoint_type_or_key_gets_no_flow() {
    for other in [
        tunnel("vxlan", 12, "flow"),
        tunnel("geneve", 11, "flow"),
        tunnel("vxlan", 11, "5"),
    ] {
        replace_port(&tunnel("vxlan", 11, "flow"), "old", &other, LEFT_OUT);
    }
}

#[test]
fn a_vms_port_is_known_by_its_iface_id() {
    let vm = |id| format!("type=dummy external_ids:iface-id={id}");
    replace_port(&vm("a"), "old", &vm("a"), FOLLOWED);
    replace_port(&vm("a"), "old", &vm("b"), LEFT_OUT);
}

#[test]
fn a_patch_port_is_known_by_its_peer() {
    let patch = |peer| format!("type=patch options:peer={peer}");
    replace_port(&patch("a"), "old", &patch("a"), FOLLOWED);
    replace_port(&patch("a"), "old", &patch("b"), LEFT_OUT);
}

#[test]
fn a_port_that_gets_its_iface_id_after_its_flows_keeps_them() {
    let (lab, _guard) = guarded("");
    lab.vsctl("set interface vm1 external_ids:iface-id=a");
    lab.settle();
    lab.assert_survives_a_crash();
}
