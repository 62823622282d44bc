//! What the line grammar forgives, and how it refuses the rest.

use ofproto::Flow;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testkit::openflow::parse as flow;

#[test]
fn pasted_and_untidy_lines_equal_the_clean_one() {
    let clean = flow("cookie=0xab,table=1,priority=5,tcp,tp_dst=22,actions=drop");
    for line in [
        " cookie=0xab, duration=3.9s, table=1, n_packets=0, n_bytes=0, idle_age=3, hard_age=1, priority=5,tcp,tp_dst=22 actions=drop",
        "tp_dst=0X16\ttcp\u{a0}cookie=0xAB,,\u{202f}priority=5 table=1\u{a0}actions=drop\r\n",
    ] {
        assert_eq!(flow(line), clean);
    }
    assert_eq!(clean.line(), None);
}

#[test]
fn a_refusal_points_at_the_fault_and_names_the_fix() {
    for (fields, fault, help) in [
        ("nw_dst=10.0.0.1", "nw_dst", "add `ip`"),
        ("ip,tp_dst=80", "tp_dst", "add `tcp`"),
        ("ip,ipv6_src=::1", "ipv6_src", "add `ipv6`"),
        ("icmp6,nd_target=::1", "nd_target", "icmp_type=135"),
        ("udp,ip_frag=later,tp_dst=1", "tp_dst", "ip_frag=later"),
        ("ct_state=+trk,ct_nw_proto=6", "ct_nw_proto", "+trk-inv"),
        ("ct_state=+est,ct_nw_src=10.0.0.1", "ct_nw_src", "add `ip`"),
        ("ct_state=+est,ct_tp_dst=6", "ct_tp_dst", "ct_nw_proto"),
        ("packet_type=(1,0x800),dl_vlan=1", "dl_vlan", "packet_type"),
        ("vlan_tci=0x2000/0xe000", "vlan_tci", "0x1000"),
        ("vlan_tci=0x3000/0x3000", "vlan_tci", "dl_vlan_pcp"),
        ("tun_erspan_dir=0", "tun_erspan_dir", "any value"),
        ("dl_vlan=5000", "5000", "4095"),
        ("ip,nw_tos=1", "1", "nw_ecn"),
        ("arp,arp_op=256", "256", "255"),
        ("icmp,tp_src=256", "tp_src", "255"),
        ("reg0=0x100000000", "0x100000000", "0xffffffff"),
        ("reg0[0..3]=16", "reg0[0..3]=16", "4 bits"),
        ("reg0[32]=1", "[32]", "0..31"),
        ("reg0=", "reg0=", "`*`"),
        ("in_port=70000", "70000", "65279"),
        ("in_port[0..3]=1", "in_port[0..3]=1", "all of"),
        ("dl_type=0x800/0xff00", "0x800/0xff00", "remove the mask"),
        ("priority=65536", "65536", "65535"),
        ("table=254", "254", "253"),
        ("table=256", "256", "253"),
        ("cookie=1/1", "1/1", "remove the mask"),
        ("out_port=1", "out_port", "delete"),
        ("prioirty=1", "prioirty", "`priority`"),
        ("nw_dts=10.0.0.1", "nw_dts", "`nw_dst`"),
        ("TCP", "TCP", "`tcp`"),
        ("ct_state=+trk+nwe", "nwe", "`new`"),
        ("modify ip", "modify", "only a file"),
    ] {
        let line = format!("{fields},actions=drop");
        let error = line.parse::<Flow>().unwrap_err();
        assert_eq!(&line[error.span()], fault, "{line}: {error}");
        assert!(error.help().unwrap().contains(help), "{line}: {error}");
    }
}

#[test]
fn a_line_cut_before_its_actions_is_refused_at_its_end() {
    let error = "priority=1,ip ".parse::<Flow>().unwrap_err();
    assert_eq!(
        (error.column(), error.message()),
        (14, "the flow has no actions")
    );
}

#[test]
fn a_cookie_that_the_switch_would_not_store_is_refused() {
    let error = "cookie=-1,actions=drop".parse::<Flow>().unwrap_err();
    assert!(error.message().contains("reserved"));
}

#[test]
fn the_largest_flow_that_fits_a_bundle_is_the_limit() {
    let outputs = |count| format!("tun_id=1,actions={}", "output:1,".repeat(count)).parse::<Flow>();
    assert!(outputs(4089).is_ok());
    assert!(outputs(4090).unwrap_err().message().contains("at most"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_is_a_flow_that_reads_back_or_an_error_inside_the_line(
        fields in "((tcp|arp|reg0|xxreg1|in_port|vlan_tci|dl_vlan|ct_state|nw_src|tun_metadata0|packet_type|unknown_field|table)\
                   (\\[[0-9.]{0,5}\\])?([=:(](0x|\\+trk|[-0-9/*|,.)\"\\\\é\u{a0}a]){0,5})?,){1,3}",
    ) {
        let line = fields + "actions=drop";
        match line.parse::<Flow>() {
            Ok(parsed) => prop_assert_eq!(flow(&parsed.to_string()), parsed),
            Err(error) => prop_assert!(line.get(error.span()).is_some()),
        }
    }
}
