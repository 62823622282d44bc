//! Learned flows, conjunctions, and the groups and meters that a flow needs.

use ofproto::Flow;
use ovs_sandbox::wait_until;
use testkit::openflow::{Switch, parse};

/// Each learns into a table of its own: 20, 21 and so on.
const LEARNERS: &[&str] = &[
    // Neutron's tunnel bridge.
    "hard_timeout=300,priority=1,cookie=0x5eed,NXM_OF_VLAN_TCI[0..11],\
     NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],load:0->NXM_OF_VLAN_TCI[],\
     load:NXM_NX_TUN_ID[]->NXM_NX_TUN_ID[],output:OXM_OF_IN_PORT[]",
    "delete_learned,cookie=0x1,metadata,eth_type=0x800,ip_src,ip_dst=192.0.2.10,nw_proto=6,\
     tcp_src=tcp_dst,load:1->reg10[7]",
    "",
    "vlan_tci,in_port,idle_timeout=500,fin_idle_timeout=400,send_flow_rem",
    "vlan_vid,in_port_oxm=2",
    "vlan_tci[12]=1,vlan_tci[13..15],vlan_tci[0..3]=5",
    "vlan_tci[12]=1,vlan_pcp",
    "xreg1[24..39]=0xabcd,xxreg2[0..47]=eth_src,reg0[3]",
    "load:0x0102030405060708090a->xxreg0[1..100],load:eth_src->eth_dst",
    "eth_type=0x800,nw_tos,nw_ttl,nw_ecn,ip_frag",
    "eth_type=0x800,ip_dscp,ip_dst[8..31],nw_proto=6,tcp_flags,tcp_dst[0..7]",
    "ct_state,ct_mark[4..7],ct_label[60..70],ct_zone,pkt_mark,tun_id[0..23]",
    "tun_metadata0[0..31]=0x102,load:3->tun_metadata0[0..31],load:1->tun_metadata1[130..133]",
    "tun_metadata1[129..131]=5,output:reg5[],limit=5",
    "eth_dst[40],output:reg6[]",
];

#[test]
fn flows_that_the_switch_learns_are_recognised() {
    let switch = Switch::start();
    let learners = LEARNERS.iter().zip(20..).map(|(specs, table)| {
        format!("table=1,tcp,dl_vlan=5,actions=clone(learn(table={table},{specs}))")
    });
    let learners: Vec<_> = learners.map(|line| parse(&line)).collect();
    let all = learners
        .iter()
        .map(|flow| flow.view().instructions().to_string());
    let all = all.collect::<Vec<_>>().join(",");
    switch.load([format!(
        "tcp,dl_vlan=5,actions=load:7->tun_id[],load:0x10000->reg6[],{all}"
    )]);
    let packet = "eth(src=fa:16:3e:00:00:01,dst=fa:16:3e:00:00:02),eth_type(0x8100),\
        vlan(vid=5,pcp=3),encap(eth_type(0x0800),\
        ipv4(src=10.0.0.1,dst=10.0.0.2,proto=6,tos=0x21,ttl=64,frag=no),tcp(src=1000,dst=80))";
    switch
        .sandbox
        .appctl(["netdev-dummy/receive", "p1", packet])
        .unwrap();
    wait_until("the learned flows", || switch.dump().len() > LEARNERS.len()).unwrap();

    let learned = &switch.dump()[1..];
    let mut all = ofproto::Learners::default();
    (learners.iter().enumerate()).for_each(|(index, it)| all.add(it.view(), || index));
    for (index, learner) in learners.iter().enumerate() {
        let flow = learned[index].view();
        assert!(all.any(flow, |&it| it == index), "{learner}\n{flow}");
        assert!(all.any(flow.with_instructions(Default::default()), |&it| it
            == index));
        assert!(all.remove(learner.view(), || index));
        assert!(!all.any(flow, |&it| it == index));
        assert_eq!(learner.view().learn_targets().count(), 1);
        for (other, flow) in learned.iter().enumerate() {
            let verdict = learner.view().could_have_learned(flow.view());
            assert_eq!(verdict, index == other, "{learner}\n{flow}");
        }
    }
}

#[test]
fn the_index_of_learners_offers_only_those_whose_constants_fit() {
    for (learn, learned) in [
        ("cookie=#,NXM_NX_REG1[]", "cookie=#,reg1=9,actions=drop"),
        ("reg0=#,NXM_NX_REG1[]", "reg0=#,reg1=9,actions=drop"),
        ("in_port=#", "in_port=#,actions=drop"),
        ("NXM_OF_VLAN_TCI[0..11]=#", "vlan_tci=#/0xfff,actions=drop"),
        (
            "load:#->NXM_NX_REG2[4..19]",
            "actions=load:#->NXM_NX_REG2[4..19]",
        ),
        ("load:#->NXM_NX_TUN_ID[]", "actions=set_field:#->tun_id"),
    ] {
        let numbered = |text: &str, number: u32| parse(&text.replace('#', &number.to_string()));
        let (mut all, learn) = (
            ofproto::Learners::default(),
            format!("actions=learn(table=1,{learn})"),
        );
        (1..=50).for_each(|number| all.add(numbered(&learn, number).view(), || number));
        let mut offered = Vec::new();
        all.any(
            numbered(&format!("table=1,{learned}"), 7).view(),
            |&number| {
                offered.push(number);
                false
            },
        );
        assert_eq!(offered, [7], "{learn}");
    }
}

#[test]
fn a_flow_that_differs_in_any_way_is_not_taken_for_learned() {
    let learner = parse(&format!("actions=learn(table=20,reg0=9,{})", LEARNERS[0]));
    let learned = "table=20,hard_timeout=300,priority=1,cookie=0x5eed,reg0=9,vlan_tci=5/0xfff,\
        dl_dst=fa:16:3e:00:00:01,actions=load:0->vlan_tci[],load:7->tun_id[],output:1";
    let verdict = |line: &str| learner.view().could_have_learned(parse(line).view());
    assert!(verdict(learned));
    for (from, to) in [
        ("table=20", "table=21"),
        ("hard_timeout=300", "hard_timeout=0"),
        ("hard_timeout=300", "hard_timeout=300,idle_timeout=1"),
        ("priority=1", "priority=2"),
        ("0x5eed", "0x5eee"),
        ("reg0=9", "reg0=8"),
        ("reg0=9,", ""),
        ("reg0=9", "reg0=9,in_port=1"),
        ("vlan_tci=5/0xfff", "dl_vlan=5"),
        ("00:01,", "00:00/ff:ff:ff:00:00:00,"),
        ("load:0->", "load:1->"),
        ("tun_id[]", "tun_id[0..23]"),
        ("load:7->tun_id[],", ""),
        ("output:1", "output:1,output:2"),
        ("output:1", "output:1,goto_table:30"),
    ] {
        assert!(!verdict(&learned.replace(from, to)), "{from} -> {to}");
    }
    assert_eq!(parse(learned).view().learn_targets().count(), 0);
}

#[test]
fn conjunctions_merge_in_one_order_and_the_switch_keeps_it() {
    let merge = |a: &Flow, b: &Flow| a.view().merge_conjunctions(b.view());
    let a = parse("ip,actions=conjunction(9,1/2),note:01,conjunction(2,2/2)");
    let b = parse("ip,actions=conjunction(9,1/2),conjunction(5,1/3)");
    let both = parse("ip,actions=conjunction(2,2/2),conjunction(5,1/3),conjunction(9,1/2),note:01");
    assert_eq!(
        (merge(&a, &b), merge(&b, &a)),
        (Some(both.clone()), Some(both.clone()))
    );
    let both = [both];
    assert_eq!(Switch::start().send(&both), both);

    for other in [
        "ip,actions=drop",
        "ip,actions=note:01",
        "arp,actions=conjunction(1,1/2)",
    ] {
        assert_eq!(merge(&a, &parse(other)), None, "{other}");
    }
    let many = |first: u32| {
        let clauses = (first..first + 3000).map(|id| format!("conjunction({id},1/2),"));
        parse(&format!("actions={}", clauses.collect::<String>()))
    };
    assert!(merge(&many(0), &many(1000)).is_some());
    assert_eq!(merge(&many(0), &many(3000)), None);
}

#[test]
fn groups_and_meters_are_found_at_any_depth() {
    let flow = parse(
        "actions=meter:4,group:1,clone(clone(group:2),controller(meter_id=5)),\
         write_actions(group:3)",
    );
    assert_eq!(flow.view().groups().collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(flow.view().meter(), Some(4));
    assert_eq!(flow.view().meters().collect::<Vec<_>>(), [4, 5]);
    assert_eq!(
        parse("actions=controller(pause)").view().meters().count(),
        0
    );
}
