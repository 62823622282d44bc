//! The mirror follows what the owner writes, and gives it back unchanged.

use std::io::Write;
use std::os::unix::net::UnixStream;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::guard::{guarded, many_flows, stop};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FOREIGN, Lab, base_and, text};

#[test]
fn adds_changes_and_deletes_are_followed() {
    let (lab, _guard) = guarded("");
    lab.add_flows(&[EXTRA, FOREIGN]);
    lab.ofctl("mod-flows br0 in_port=1,actions=output:3");
    lab.ofctl("del-flows br0 table=9");
    lab.assert_survives_a_crash();
    lab.assert_flows(&[DROP, DIVERTED, EXTRA, FOREIGN]);
}

#[test]
fn a_new_cookie_is_followed_and_the_old_one_never_returns() {
    let (lab, _guard) = guarded("");
    let rewritten = [DROP, DIVERTED].map(|flow| format!("cookie=0xfffffffffffffffe, {flow}"));
    lab.add_flows(&rewritten);
    lab.ofctl("del-flows br0 cookie=0/-1");
    lab.assert_survives_a_crash();
    lab.assert_flows(&rewritten);
}

#[test]
fn groups_meters_and_tlv_mappings_are_followed() {
    let (lab, _guard) = guarded("");
    lab.ofctl("add-tlv-map br0 {class=0xffff,type=1,len=4}->tun_metadata3");
    for id in 1..=3 {
        lab.ofctl(&format!(
            "add-group br0 group_id={id},type=all,bucket=output:{id}"
        ));
        lab.ofctl(&format!(
            "add-meter br0 meter={id},pktps,band=type=drop,rate=10"
        ));
        lab.add_flows(&[format!(
            "table=1,tun_metadata3={id},actions=meter:{id},group:{id}"
        )]);
    }
    lab.assert_survives_a_crash();

    lab.ofctl("mod-group br0 group_id=1,type=select,bucket=output:2,bucket=output:3");
    lab.ofctl("mod-meter br0 meter=1,kbps,band=type=drop,rate=77");
    lab.ofctl("del-groups br0 group_id=2");
    lab.ofctl("del-meter br0 meter=3");
    lab.assert_survives_a_crash();
    assert_eq!(lab.flows().len(), BASE.len() + 1);
}

#[test]
fn a_new_group_is_saved_no_later_than_the_flow_that_uses_it() {
    let (lab, guard) = guarded("");
    let flow = "table=1, priority=1 actions=group:7";
    lab.ofctl("add-group br0 group_id=7,type=all,bucket=output:1");
    lab.add_flows(&[flow]);
    lab.wait_for_saved("group:7");
    drop(guard);
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&base_and(&[flow]));
}

#[test]
fn each_spelling_of_an_action_returns_as_it_was_written() {
    let (lab, _guard) = guarded("");
    let actions = [
        "load:5->NXM_NX_REG0[]",
        "set_field:5->reg0",
        "resubmit(,9)",
        "goto_table:9",
        "dec_ttl(1,2)",
        "note:01.02.03",
        "output(port=1,max_len=100)",
        "controller(userdata=01.02,pause)",
        "clone(ct(commit,zone=5,nat(src=10.0.0.1)),output:2)",
        "write_actions(output:2),write_metadata:0x1/0xf",
    ];
    let flow = |(n, actions)| format!("table=1,priority={n},ip,actions={actions}");
    lab.add_flows(&Vec::from_iter(actions.iter().enumerate().map(flow)));
    lab.assert_survives_a_crash();
}

/// Only a switch on the dummy datapath knows this action. Even `ovs-ofctl` cannot read it back.
#[test]
fn an_unknown_action_returns() {
    let (lab, mut guard) = guarded("");
    lab.ofctl("add-flow br0 table=1,priority=77,actions=debug_recirc,output:2");
    lab.settle();
    lab.crash();
    guard.wait_for_log("repaired");
    let flows = lab.ovs.appctl(["bridge/dump-flows", "br0"]).unwrap();
    assert!(
        flows.contains("priority=77,actions=debug_recirc,output:2"),
        "{flows}"
    );
}

#[test]
fn flows_written_over_other_openflow_versions_return() {
    let (lab, _guard) = guarded("");
    for flow in [
        "table=1,priority=1,in_port=1,actions=mod_vlan_vid:5,output:2",
        "table=1,priority=2,dl_vlan=5,actions=strip_vlan,set_tunnel:7,normal",
        "table=1,priority=3,tcp,actions=mod_tp_dst:80,enqueue:2:1",
        "table=1,priority=4,in_port=local,actions=mod_dl_src:02:00:00:00:00:09,in_port",
    ] {
        lab.add_flow_over("OpenFlow10", flow);
    }
    lab.add_flow_over("OpenFlow15", "table=2,actions=move:reg0->reg1");
    lab.assert_survives_a_crash();
}

#[test]
fn flags_return_whether_written_before_or_after_the_guard_started() {
    let lab = Lab::new();
    lab.add_flows(&["priority=1,send_flow_rem,actions=drop"]);
    let _guard = lab.guard("");
    lab.add_flows(&[
        "priority=2,send_flow_rem,actions=drop",
        "priority=3,check_overlap,actions=drop",
        "priority=4,no_packet_counts,no_byte_counts,actions=drop",
    ]);
    lab.assert_survives_a_crash();
}

#[test]
fn a_flow_that_checks_for_overlap_returns_beside_a_later_one_that_overlaps_it() {
    let lab = Lab::new();
    for table in 1..=8 {
        lab.add_flows(&[
            format!("table={table},check_overlap,in_port=1,actions=drop"),
            format!("table={table},ip,actions=drop"),
        ]);
    }
    let _guard = lab.guard("");
    lab.wait_for_save();
    lab.crash();
    wait_until("all 16 flows", || lab.flows().len() == 16).unwrap();
}

#[test]
fn learned_and_expiring_flows_are_left_out() {
    let (lab, _guard) = guarded("");
    let learner = "priority=20,in_port=3 actions=learn(table=7,NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],output:NXM_OF_IN_PORT[])";
    lab.add_flows(&[
        learner,
        "table=6,priority=1,idle_timeout=600,actions=drop",
        "table=6,priority=2,hard_timeout=600,actions=drop",
        // It takes the place of a permanent flow.
        "table=9,priority=1,hard_timeout=600,actions=drop",
    ]);
    lab.receive_packet("vm3");
    let has_learned = || lab.ofctl("dump-flows br0 table=7").contains("actions=");
    wait_until("the learned flow", has_learned).unwrap();
    lab.settle();
    lab.crash();
    let mut expected = base_and(&[learner]);
    expected.retain(|flow| *flow != CANARY);
    lab.wait_for_flows(&expected);
}

#[test]
fn nothing_is_missed_while_the_monitor_is_paused() {
    let (lab, guard) = guarded("");
    guard.signal(Signal::STOP);
    lab.replace_flows(&many_flows(8000, 1));
    lab.ofctl("mod-flows br0 table=5,reg0=1/1,actions=output:2");
    lab.ofctl("del-flows br0 table=5,reg0=2/2");
    lab.add_flows(&[EXTRA]);
    let pauses = || {
        let args = ["coverage/read-counter", "ofmonitor_pause"];
        lab.ovs.appctl(args).unwrap()
    };
    wait_until("the pause", || pauses().trim() != "0").unwrap();
    guard.signal(Signal::CONT);
    lab.assert_survives_a_crash();
    assert_eq!(lab.flows().len(), 4001);
}

#[test]
fn a_guard_may_start_before_the_switch_and_the_bridge() {
    let lab = Lab::without_bridge();
    lab.ovs.stop(Daemon::Switch).unwrap();
    let _guard = lab.spawn_guard("");
    lab.ovs.launch(Daemon::Switch).unwrap();
    lab.add_bridge();
    lab.add_flows(&BASE);
    lab.assert_survives_a_crash();
}

#[test]
fn a_bridge_that_loses_nothing_gets_no_flow_mod() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let witness = lab.witness();
    let first = lab.guard("");
    lab.wait_for_save();
    stop(first);
    let _second = lab.guard("");
    // A new datapath id drops every connection and keeps the flows.
    lab.vsctl("set bridge br0 other_config:datapath-id=0000000000000042");
    lab.settle();
    let mut flow_mods = witness.flow_mods();
    flow_mods.retain(|flow_mod| !flow_mod.contains("table:99"));
    assert_eq!(flow_mods, [""; 0]);
}

#[test]
fn a_replacement_is_intent_even_while_the_monitor_holds_its_new_flows_back() {
    let (lab, guard) = guarded("");
    guard.signal(Signal::STOP);
    lab.ovs
        .ofctl_with_input(
            ["--bundle", "add-flows", "br0", "-"],
            &text(&many_flows(30_000, 1)),
        )
        .unwrap();
    lab.replace_flows(&[EXTRA]);
    guard.signal(Signal::CONT);
    lab.wait_for_saved("in_port=vm2");
    lab.assert_survives_a_crash();
    lab.assert_flows(&[EXTRA]);
}

#[test]
fn a_flow_too_large_for_1_3_is_reported_and_never_comes_back_cut_short() {
    let (lab, mut guard) = guarded("");
    // ovs-ofctl will not send this: an OpenFlow 1.0 hello, then a flow-mod with 5,000 outputs.
    let mut bytes = vec![1, 0, 0, 8, 0, 0, 0, 1, 1, 14];
    bytes.extend((72 + 8 * 5000_u16).to_be_bytes());
    bytes.extend([0, 0, 0, 2, 0, 0x3f, 0xff, 0xff]);
    bytes.extend([0; 50]);
    bytes.extend([0, 77, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0]);
    bytes.extend([0, 0, 0, 8, 0, 1, 0, 0].repeat(5000));
    let mut owner = UnixStream::connect(lab.ovs.mgmt_socket("br0")).unwrap();
    owner.write_all(&bytes).unwrap();
    guard.wait_for_log("too large");
    lab.add_flows(&[EXTRA]);
    lab.assert_survives_a_crash();
    lab.assert_flows(&base_and(&[EXTRA]));
}

#[test]
fn a_flow_that_only_resembles_a_learned_one_is_followed() {
    let (lab, _guard) = guarded("");
    lab.add_flows(&[
        "table=1,actions=learn(table=2,priority=5,eth_dst=eth_src,output:in_port)",
        "table=2,priority=5,dl_dst=02:00:00:00:00:09,actions=drop",
    ]);
    lab.assert_survives_a_crash();
}

#[test]
fn the_delete_of_the_last_mirrored_flow_is_saved_too() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let mut guard = lab.spawn_guard("--skip-table 9");
    guard.wait_for_log("guarding");
    lab.wait_for_saved("in_port");
    lab.ofctl("del-flows br0 table=0");
    wait_until("an empty snapshot", || lab.saved().is_empty()).unwrap();
    stop(guard);
    lab.crash();
    let mut guard = lab.spawn_guard("--skip-table 9");
    guard.wait_for_log("in sync");
    lab.assert_flows(&[""; 0]);
}
