//! The guard gives back what each version wrote, or holds it and names it.

use ovs_sandbox::wait_until;
use testkit::command::guard::{METER, stop};
use testkit::command::{BASE, Lab};

use crate::support::*;

/// What OpenFlow 1.3 and later refuse, or would give another meaning.
const LEGACY: [&str; 11] = [
    "priority=1,in_port=1,actions=mod_vlan_vid:5,output:2",
    "priority=2,in_port=2,actions=strip_vlan,output:1",
    "table=1,priority=3,actions=dec_ttl,output:2",
    "table=1,priority=4,actions=mod_tp_dst:80,mod_nw_src:192.0.2.1,output:2",
    "table=1,priority=5,actions=mod_vlan_pcp:3,enqueue:2:1",
    "table=1,priority=6,actions=set_tunnel:0x5,load:0x7->NXM_NX_REG0[],resubmit(,2)",
    "table=2,priority=7,vlan_tci=0x6000/0xe000,actions=drop",
    "table=2,priority=7,vlan_tci=0x2000/0xe000,actions=output:3",
    "table=2,priority=7,actions=output:1",
    "table=2,priority=8,dl_vlan=0xffff,actions=strip_vlan,output:2",
    "table=2,priority=9,vlan_tci=0x3005/0x3fff,actions=output:2",
];

/// What the switch does to a tagged and to an untagged packet from each port.
fn traces(lab: &Lab) -> Vec<String> {
    let packets = ["in_port=1", "in_port=2"]
        .map(|port| [",tcp", ",dl_vlan=9,dl_vlan_pcp=3,tcp"].map(|rest| format!("{port}{rest}")));
    let trace = |packet: &String| {
        let output = lab.ovs.appctl(["ofproto/trace", "br0", packet]).unwrap();
        format!("{packet}: {}", output.lines().last().unwrap())
    };
    packets.as_flattened().iter().map(trace).collect()
}

#[test]
fn flows_from_openflow_1_0_dump_and_act_as_before() {
    let lab = Lab::new();
    lab.vsctl("set Open_vSwitch . other_config:vlan-limit=2");
    let look = || [lab.flows_in(V10), lab.flows_in(V15), traces(&lab)].concat();
    assert_restored(&lab, "", || load(&lab, V10, "add-flows", &LEGACY), look);
}

#[test]
fn so_do_those_that_were_there_first_and_a_flush_takes() {
    let lab = Lab::new();
    load(&lab, V10, "add-flows", &LEGACY);
    let before = lab.flows_in(V10);
    let mut guard = lab.guard("");
    for _ in 0..2 {
        lab.flush();
        guard.wait_for_log("repaired");
        wait_for(&before, || lab.flows_in(V10));
    }
}

#[test]
fn a_hidden_match_that_the_owner_changes_or_deletes_is_followed() {
    let lab = Lab::new();
    load(&lab, V10, "add-flows", &LEGACY);
    let change = || {
        ofctl(
            &lab,
            V10,
            "--strict del-flows br0 table=2,priority=7,vlan_tci=0x2000/0xe000",
        );
        ofctl(
            &lab,
            V10,
            "--strict mod-flows br0 table=2,priority=7,actions=output:2",
        );
    };
    assert_restored(&lab, "", change, || lab.flows_in(V10));
}

#[test]
fn without_openflow_1_0_such_a_flow_has_a_stand_in_and_is_named() {
    let lab = Lab::new();
    lab.vsctl("set Open_vSwitch . other_config:vlan-limit=2");
    load(&lab, V10, "add-flows", &LEGACY[..3]);
    let (flows, traced) = (lab.flows_in(V10), traces(&lab));
    let guard = lab.guard("");
    wait_until("the snapshot", || lab.saved().contains("priority=3")).unwrap();
    stop(guard);
    lab.crash();

    let guard = lab.guard("-O OpenFlow15");
    guard.wait_for_mention("only OpenFlow 1.0 can write it");
    lab.flow_sync("status br0").exits(1).says("stand-in");
    assert_eq!(traces(&lab), traced);
    stop(guard);

    let _guard = lab.guard("");
    wait_for(&flows, || lab.flows_in(V10));
    wait_until_healthy(&lab);
}

#[test]
fn flows_from_openflow_1_3_keep_their_loads() {
    let lab = Lab::new();
    let flows = [
        "priority=1,actions=load:0x5->NXM_NX_REG0[],set_field:6->reg1,move:NXM_NX_REG0[]->NXM_NX_REG2[]",
        "priority=2,dl_vlan=1,actions=load:5->OXM_OF_VLAN_VID[],output:2",
        "priority=3,tcp,tcp_flags=+syn,reg0=1,reg3=2/2,actions=ct(commit,exec(load:1->NXM_NX_CT_MARK[]))",
    ];
    assert_restored(&lab, "", || lab.add_flows(&flows), || lab.flows());
}

#[test]
fn all_that_openflow_1_5_carries_comes_back() {
    let lab = Lab::new();
    let write = || {
        lab.ofctl(&format!("add-meter br0 {METER}"));
        load(
            &lab,
            V15,
            "add-groups",
            &[
                "group_id=1,type=all,bucket=actions=meter:1,output:1",
                "group_id=2,type=select,selection_method=hash,fields(ip_src,tcp_dst),bucket=bucket_id:7,weight:3,actions=output:1,bucket=bucket_id:4,actions=output:2",
                "group_id=3,type=select,selection_method=dp_hash,selection_method_param=5,bucket=actions=output:3",
            ],
        );
        load(
            &lab,
            V15,
            "add-flows",
            &[
                "priority=1,importance=9,actions=group:1",
                "priority=2,actions=set_field:0x50/0xf5->reg0,clone(output:2),group:2",
            ],
        );
        ofctl(
            &lab,
            V15,
            "remove-buckets br0 group_id=2,command_bucket_id=7",
        );
    };
    assert_restored(&lab, "", write, || {
        [lab.flows_in(V15), groups(&lab)].concat()
    });
}

#[test]
fn what_a_narrower_version_cannot_restore_is_held() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    load(
        &lab,
        V15,
        "add-groups",
        &["group_id=2,type=select,selection_method=hash,fields(ip_src),bucket=actions=output:1"],
    );
    load(&lab, V15, "add-flows", &["table=3,actions=group:2"]);
    let guard = lab.guard("");
    lab.wait_for_save();
    lab.crash_and("set bridge br0 protocols=OpenFlow13");
    lab.wait_for_flows(&BASE);
    guard.wait_for_mention("selection_method");
    lab.flow_sync("status br0").exits(1);
    assert_eq!(lab.lines_in(V13, "dump-groups br0"), [""; 0]);
}

#[test]
fn an_idle_guard_does_not_read_groups_and_still_hears_of_a_change() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=actions=output:1");
    let _guard = lab.guard("");
    let witness = lab.witness();
    let polls = || witness.log().matches("NXT_TLV_TABLE_REQUEST").count();
    wait_until("a few polls", || polls() >= 4).unwrap();
    assert!(!witness.log().contains("OFPST_GROUP_DESC request"));
    lab.ofctl("mod-group br0 group_id=1,type=all,bucket=actions=output:3");
    lab.wait_for_saved("output:vm3");
    assert!(witness.log().contains("OFPT_REQUESTFORWARD"));
}

#[test]
fn a_later_versions_flow_that_1_0_has_modified_comes_back() {
    let lab = Lab::new();
    let write = || {
        ofctl(
            &lab,
            V15,
            "add-flow br0 importance=3,no_byte_counts,in_port=1,actions=drop",
        );
        ofctl(
            &lab,
            V10,
            "mod-flows br0 in_port=1,actions=strip_vlan,dec_ttl,output:2",
        );
    };
    assert_restored(&lab, "", write, || {
        [lab.flows_in(V10), lab.flows_in(V15)].concat()
    });
}

#[test]
fn a_guard_without_1_5_says_that_it_cannot_see_a_selection_method() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow10,OpenFlow13");
    let guard = lab.guard("");
    ofctl(
        &lab,
        V10,
        "add-group br0 group_id=1,type=select,selection_method=hash,fields(ip_src),bucket=output:1",
    );
    guard.wait_for_mention("does not show a group's selection_method");
    lab.flow_sync("dump br0")
        .says("does not show a group's selection_method");
}
