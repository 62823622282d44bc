//! `shadowed` and `ambiguous`, case by case.

use super::{assert_finds, lint};

/// Gives each pair of lines a table of its own, and returns the pairs with a finding of this kind.
fn pairs_with(kind: &str, pairs: &[[String; 2]]) -> Vec<[String; 2]> {
    let in_table = |(table, pair): (usize, &[String; 2])| {
        pair.clone().map(|line| format!("table={table},{line}"))
    };
    let lines: Vec<String> = pairs.iter().enumerate().flat_map(in_table).collect();
    let findings = lint(&lines, "--json").findings();
    let lines = (findings.iter().filter(|it| it["kind"] == kind)).map(|it| it["line"].as_u64());
    (lines.map(|line| pairs[(line.unwrap() as usize - 1) / 2].clone())).collect()
}

#[track_caller]
fn assert_only_first(kind: &str, cases: [&[[&str; 2]]; 2], pair: fn([&str; 2]) -> [String; 2]) {
    let [with, without] = cases.map(|it| Vec::from_iter(it.iter().copied().map(pair)));
    assert_eq!(pairs_with(kind, &[&with[..], &without].concat()), with);
}

#[test]
fn a_match_covers_another_however_the_two_are_spelt() {
    let covered = [
        ["ip", "tcp,tp_dst=22"],
        ["ip,nw_dst=10.0.0.0/8", "udp,nw_dst=10.1.0.0/16"],
        ["ipv6,ipv6_dst=2001:db8::/32", "ipv6,ipv6_dst=2001:db8::1"],
        ["vlan_tci=0x1000/0x1000", "dl_vlan=5,dl_vlan_pcp=3"],
        ["dl_vlan=5", "vlan_tci=0x0005/0x0fff"],
        ["vlan_tci=0", "vlan_tci=0/0x1000"],
        ["ct_state=+trk", "ct_state=+est"],
        ["ct_state=-new", "ct_state=-trk"],
        ["reg1=7", "xreg0=0x500000007"],
        ["ip,nw_tos=32", "tcp,ip_dscp=8"],
        ["ip,nw_frag=yes", "ip,nw_frag=later"],
        ["in_port=tap0", "in_port=tap0,arp"],
        ["packet_type=(0,0)", "arp"],
        ["tun_metadata0=0x100/0xf00", "tun_metadata0=0x123"],
        ["ip", "conj_id=1,ip"],
    ];
    let not_covered = [
        ["tcp", "ip"],
        ["tcp,tp_dst=53", "udp,tp_dst=53"],
        ["ip,nw_dst=10.0.0.0/8", "arp,arp_tpa=10.0.0.1"],
        ["in_port=tap0", "in_port=1"],
        ["in_port=tap0", "in_port=tap1"],
        ["ct_state=+est", "ct_state=+trk-new"],
        ["tun_metadata0=0x23", "tun_metadata0=0x23/0xff"],
        ["conj_id=1", "ip"],
        ["hard_timeout=5,ip", "tcp"],
        ["idle_timeout=5,ip", "tcp"],
    ];
    assert_only_first("shadowed", [&covered, &not_covered], |[high, low]| {
        [
            format!("priority=2,{high},actions=1"),
            format!("priority=1,{low},actions=2"),
        ]
    });
}

#[test]
fn two_matches_overlap_only_if_a_packet_can_meet_both() {
    let overlapping = [
        ["ip,nw_src=10.0.0.1", "tcp,tp_dst=22"],
        ["reg0=1/1", "reg0=2/2"],
        ["ct_state=+new", "ct_state=+rel"],
        ["ct_state=+inv", "tcp"],
        ["conj_id=1,ip", "conj_id=1,tcp"],
        ["in_port=tap0", "arp"],
    ];
    let apart = [
        ["tcp", "udp"],
        ["ct_state=+new", "ct_state=+est"],
        ["ct_state=+new", "ct_state=+rpl"],
        ["ct_state=+inv", "ct_state=+rel"],
        ["ct_state=-trk", "ct_mark=1"],
        ["ct_state=+inv", "icmp6,icmp_type=135"],
        ["vlan_tci=0/0x1000", "vlan_tci=5/0xfff"],
        ["tcp,tp_dst=22", "ip,nw_frag=later"],
        ["packet_type=(1,0x800)", "dl_src=02:00:00:00:00:01"],
        ["conj_id=1,ip", "conj_id=2,ip"],
        ["conj_id=1,ip", "tcp"],
    ];
    assert_only_first("ambiguous", [&overlapping, &apart], |[a, b]| {
        [format!("{a},actions=1"), format!("{b},actions=2")]
    });
}

#[test]
fn flows_that_do_the_same_are_not_ambiguous() {
    let different = [
        ["output:tap0", "output:tap1"],
        ["load:1->reg0", "load:2->reg0"],
        ["note:01,output:1,goto_table:99", "goto_table:99"],
    ];
    let same = [
        ["output:tap0", "output:tap0"],
        ["load:1->reg0", "set_field:1->reg0"],
        ["dec_ttl,goto_table:99", "dec_ttl,resubmit(,99)"],
        ["note:01,normal", "note:02,normal"],
        ["note:01", "drop"],
        ["conjunction(1,1/2)", "conjunction(1,2/2)"],
        ["conjunction(1,1/2)", "drop"],
    ];
    assert_only_first("ambiguous", [&different, &same], |[a, b]| {
        [format!("ip,actions={a}"), format!("tcp,actions={b}")]
    });
}

#[test]
fn a_clause_shadows_nothing_but_can_be_shadowed() {
    assert_finds(
        &[
            "priority=3,ip,actions=conjunction(1,1/2)",
            "priority=2,tcp,actions=drop",
            "priority=1,tcp,tp_dst=22,actions=conjunction(2,1/2)",
        ],
        &["3 shadowed"],
    );
}

#[test]
fn an_overlap_that_a_lasting_flow_takes_is_harmless() {
    let pair = ["priority=1,in_port=1,actions=2", "priority=1,arp,actions=3"];
    let with = |higher| [pair[0], pair[1], higher];
    assert_finds(&with("priority=2,in_port=1,arp,actions=4"), &[]);
    for higher in [
        "priority=2,in_port=1,arp,arp_op=1,actions=4",
        "priority=2,in_port=1,arp,hard_timeout=9,actions=4",
    ] {
        assert_finds(&with(higher), &["2 ambiguous"]);
    }
}

#[test]
fn flags_that_an_earlier_table_sets_are_left_to_it() {
    assert_finds(
        &[
            "tcp,actions=load:1->NXM_NX_XXREG0[96],goto_table:1",
            "udp,actions=load:1->NXM_NX_XXREG0[97],goto_table:1",
            "table=1,reg0=1/1,actions=1",
            "table=1,reg0=2/2,actions=2",
            "table=1,reg0=2/2,in_port=5,actions=3",
        ],
        &["5 ambiguous"],
    );
}

#[test]
fn a_learned_flow_in_a_dump_is_nobodys_mistake() {
    assert_finds(
        &[
            "actions=learn(table=1,priority=1,eth_dst=eth_src,load:1->reg0),goto_table:1",
            "table=1,priority=2,dl_dst=02:00:00:00:00:01,actions=2",
            "table=1,priority=1,dl_dst=02:00:00:00:00:01,actions=load:1->reg0",
            "table=1,priority=1,dl_dst=02:00:00:00:00:01,arp,actions=3",
        ],
        &["4 shadowed"],
    );
}

#[test]
fn two_rules_of_a_controller_may_ask_for_the_same() {
    assert_finds(
        &[
            "actions=load:1->metadata,goto_table:1",
            "cookie=1,table=1,priority=9,metadata=1,ip,actions=drop",
            "cookie=2,table=1,priority=1,metadata=1,tcp,actions=drop",
            "cookie=1,table=1,priority=1,metadata=1,udp,actions=drop",
            "cookie=3,table=1,priority=1,metadata=1,icmp,actions=normal",
        ],
        &["4 shadowed", "5 shadowed"],
    );
}

#[test]
fn a_flow_gets_one_finding_however_many_it_overlaps() {
    let flow = |n: u32| format!("reg0={n}/{n},actions=output:{n}");
    let lines: Vec<String> = (1..=1000).map(flow).collect();
    assert_eq!(lint(&lines, "--json").findings().len(), 999);
}

#[test]
fn lint_says_so_when_it_gives_up_on_a_flow() {
    // The last flow overlaps all of the second set, and a different flow above takes each overlap.
    let mut lines: Vec<String> = Vec::new();
    let sets = [
        "priority=2,in_port=1,arp,reg0=N,actions=1",
        "priority=1,arp,reg0=N,actions=2",
    ];
    for set in sets {
        lines.extend((0..250).map(|n| set.replace('N', &n.to_string())));
    }
    lines.push("priority=1,in_port=1,actions=3".to_owned());
    let linted = lint(&lines, "--json");
    assert_eq!(linted.brief(), [""; 0]);
    assert!(
        linted.stderr.contains("too many harmless overlaps"),
        "{}",
        linted.stderr
    );
}
