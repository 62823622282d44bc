//! Matches that use every field and every spelling.

use ofproto::field::{DP_HASH, Field, REG16, REG31, XREG8, XREG15, XXREG4, XXREG7};

const MAC: &str = "fa:16:3e:00:01:02";
const MAC_MASKED: &str = "fa:16:3e:00:01:02/ff:0f:ff:00:00:01";
const IPV6: &str = "2001:db8::1";
const IPV6_MASKED: &str = "2001:db8::1/ffff:f0::f";
const SOLICIT: &str = "icmp6,icmp_type=135";
const NSH: &str = "dl_type=0x894f,nsh_mdtype=1";

/// Names without their final digits; the prerequisite; an exact value; a masked value or none.
const CASES: &[(&str, &str, &str, &str)] = &[
    ("packet_type", "", "(1,0x800)", ""),
    ("recirc_id", "", "0", ""),
    ("conj_id ct_zone", "", "7", ""),
    ("in_port in_port_oxm actset_output", "", "7", ""),
    (
        "dp_hash pkt_mark ct_mark reg tun_metadata",
        "",
        "0x81020304",
        "0x81020304/0xf00000ff",
    ),
    (
        "metadata tun_id xreg",
        "",
        "0x102030405060708",
        "0x102030405060708/0xff0000000f",
    ),
    (
        "xxreg ct_label",
        "",
        "0x10203040506070809000a0b0c0d0e0f",
        "0x10000000000000002/0xf000000000000000f",
    ),
    ("eth_src eth_dst", "", MAC, MAC_MASKED),
    ("eth_type", "", "0x88cc", ""),
    ("vlan_tci", "", "0x7005", "0x1004/0x100c"),
    ("vlan_vid", "", "0x1005", "0x1004/0x100c"),
    ("dl_vlan dl_vlan_pcp vlan_pcp", "", "5", ""),
    ("mpls_label mpls_tc mpls_bos mpls_ttl", "mpls", "1", ""),
    ("ip_src ip_dst", "ip", "10.1.2.3", "10.1.2.3/255.0.255.0"),
    ("ipv6_src ipv6_dst", "ipv6", IPV6, IPV6_MASKED),
    ("ipv6_label", "ipv6", "0x12345", "0x12345/0xf00f"),
    ("ip_frag", "ip", "first", "yes"),
    ("nw_tos ip_dscp nw_ttl nw_proto", "ip", "32", ""),
    ("nw_ecn", "ip", "2", ""),
    ("tcp_src tcp_dst", "tcp", "80", "0x100/0xff00"),
    ("tcp_flags", "tcp", "syn|ack", "+syn-ack"),
    ("udp_src udp_dst", "udp", "53", "0x100/0xff00"),
    ("sctp_src sctp_dst", "sctp", "9", "0x100/0xff00"),
    ("icmp_type icmp_code", "icmp", "3", ""),
    ("icmpv6_type icmpv6_code", "icmp6", "3", ""),
    ("nd_reserved nd_options_type", SOLICIT, "2", ""),
    ("nd_target", SOLICIT, IPV6, IPV6_MASKED),
    ("nd_sll", SOLICIT, MAC, MAC_MASKED),
    ("nd_tll", "icmp6,icmp_type=136", MAC, MAC_MASKED),
    ("arp_op", "arp", "2", ""),
    ("arp_spa arp_tpa", "arp", "10.1.2.3", "10.1.2.3/24"),
    ("arp_sha arp_tha", "arp", MAC, MAC_MASKED),
    ("tun_flags", "", "oam", "-oam"),
    ("tun_src tun_dst", "", "10.1.2.3", "10.1.2.3/8"),
    ("tun_ipv6_src tun_ipv6_dst", "", IPV6, "2001:db8::/32"),
    (
        "tun_gbp_id tun_gbp_flags tun_gtpu_flags tun_gtpu_msgtype",
        "",
        "0x48",
        "0x48/0xf0",
    ),
    (
        "tun_erspan_idx tun_erspan_ver tun_erspan_dir tun_erspan_hwid",
        "",
        "1",
        "1/1",
    ),
    ("nsh_flags nsh_c", NSH, "3", "2/2"),
    ("nsh_ttl nsh_mdtype nsh_np nsh_spi nsh_si", NSH, "1", ""),
    ("ct_state", "", "trk|new", "+trk-new"),
    (
        "ct_nw_src ct_nw_dst",
        "ip,ct_state=+trk+est",
        "10.1.2.3",
        "10.1.2.3/16",
    ),
    (
        "ct_ipv6_src ct_ipv6_dst",
        "ipv6,ct_state=+trk+est",
        IPV6,
        IPV6_MASKED,
    ),
    ("ct_nw_proto", "ct_state=+trk+est", "6", ""),
    (
        "ct_tp_src ct_tp_dst",
        "ct_state=+trk+est,ct_nw_proto=6",
        "80",
        "0x100/0xff00",
    ),
];

/// Shorthands, legacy names and odd forms, separated by white space.
pub const SPELLINGS: &str = "
    ip ipv4 ip4 ipv6 ip6 arp rarp mpls mplsm icmp icmp6 tcp tcp6 udp udp6 sctp sctp6 eth eth,ip
    tcp,ip tcp,udp tp_dst=80,tcp udp6,tp_src=53 sctp,tp_dst=9/0xf udp,tcp_dst=53 tcp,udp_src=1
    udp,udp_dst=1,tp_dst=2 udp,tp_dst=2,udp_dst=1 icmp,tp_src=8,tp_dst=0 icmp6,icmp_type=1,icmp_code=2
    icmp,icmpv6_type=3 icmp6,icmp_type=135,icmp_code=0,nd_target=fe80::/10
    icmp6,icmp_type=136,arp_tha=0:1:2:a:b:c arp,nw_src=10.0.0.1,nw_dst=10.0.0.0/8,nw_proto=2
    rarp,arp_op=3 ip,arp_spa=10.0.0.1 dl_type=0x800,ip_proto=6,tp_dst=0x50 ip,nw_proto=0
    dl_src=FA:16:3E:0:0:1 dl_dst=01:00:00:00:00:00/01:00:00:00:00:00 dl_type=0x5ff dl_type=0
    dl_dst=fa:16:3e:00:00:01/ff:ff:ff:ff:ff:ff dl_dst=fa:16:3e:00:00:01/00:00:00:00:00:00
    dl_dst=* reg0=* reg0 in_port=* ip,nw_src=* ip,nw_dst=0.0.0.0/0 nw_dst=0.0.0.0/0 reg0=1,dl_src=*
    ip,nw_src=10.0.0.1/32 ip,nw_src=010.0.0.1 ipv6,ipv6_src=::ffff:10.0.0.1/120 ipv6,ipv6_dst=::/0
    dl_vlan=0 dl_vlan=4095 dl_vlan=0xffff dl_vlan=5,dl_vlan_pcp=3 dl_vlan_pcp=0,dl_vlan=5
    vlan_vid=0 vlan_vid=5 vlan_vid=5,vlan_pcp=1 vlan_vid=0x1000/0x1000 vlan_vid=0x1005/0x1fff
    vlan_tci=0 vlan_tci=0/0x1000 vlan_tci=0/0x1fff vlan_tci=0x1005 vlan_tci=0x1005/0x1fff
    vlan_tci=0x1000/0x1000 vlan_tci=0x3000/0xf000 vlan_tci=0/0xfff vlan_tci=0x3004/0xf004
    dl_vlan=5,dl_vlan=* dl_vlan=5,dl_vlan_pcp=3,dl_vlan=* dl_vlan_pcp=3,dl_vlan_pcp=*
    dl_vlan=5,dl_vlan_pcp=3,dl_vlan_pcp=* vlan_tci[0..11]=5 vlan_tci[12]=1,vlan_tci[0..3]=2 vlan_vid[]=5
    ip,nw_tos=252,ip_ecn=3 ipv6,nw_tos=4,nw_ttl=1 ip,nw_frag=no ip,nw_frag=LATER ip,ip_frag=not_later
    ipv6,ipv6_label=1/0xfffff tcp,tcp_flags=0 tcp,tcp_flags=0x12 tcp,tcp_flags=2/0xfff
    tcp,tcp_flags=+ns-[200]+[800] tcp,tcp_flags=syn|0x10 ct_state=0 ct_state=0x21/0x21 ct_state=-trk
    ct_state=+new-est-rel-rpl-inv+trk-snat-dnat ct_state=+trk-inv,ct_nw_proto=17 tun_flags=0
    in_port=LOCAL in_port=local in_port=65534 in_port=4294967294 in_port=010 in_port=0 in_port=65280
    in_port=CONTROLLER in_port=NONE actset_output=UNSET in_port[]=3 tunnel_id=5 metadata=1/-1
    tun_gtpu_msgtype=255 reg0=010 reg0:1 reg0(1) reg0=0XAB reg0=1,reg0=2 reg0=0xff/0xf reg0=1/0xffffffff
    reg0[0..3]=5 reg0[0..3]=5,reg0[31]=1 NXM_NX_REG1[]=3 reg0=0xff,reg0[0..3]=0 OXM_OF_METADATA[32..39]=1
    xreg0=1,reg0=2 reg0=2,xreg0=1/1 xreg1[24..39]=0xabcd xxreg1[96..127]=1,reg5[0]=1 xxreg0=1/1
    dl_vlan=1,vlan_vid[]=5 udp,tp_src=28,udp_src[12]=1 udp,tp_dst=2,udp_dst=*
    eth_dst[40]=1 ip,ip_src[24..31]=10 ct_label[127]=1 ct_state[5]=1 tcp,tcp_flags[1]=1
    tun_metadata0 tun_metadata0=* tun_metadata0=0 tun_metadata0=5 tun_metadata0=5/0xf
    tun_metadata0=5/0xffffffff tun_metadata1[4..19]=0xabcd tun_metadata2=1,tun_metadata1=2
    packet_type=(0,0) packet_type=(0,0),ip packet_type=(0,0),reg0=1 packet_type=(1,0x800),nw_src=10.0.0.1
    packet_type=(1,0x86dd),nw_proto=6,tp_dst=80 packet_type=(1,0x894f),nsh_mdtype=1,nsp=5,nsi=3,nshc1=1
    packet_type=(1,0x806),arp_op=1 packet_type=(1,0x8847),mpls_label=3
";

/// Whether the field came with Open vSwitch 3.7.
pub fn is_recent(field: Field) -> bool {
    [(*REG16, *REG31), (*XREG8, *XREG15), (*XXREG4, *XXREG7)]
        .iter()
        .any(|&(first, last)| (first..=last).contains(&field))
}

/// The fields that a flow can match on any switch that the tests run with.
pub fn common_fields() -> impl Iterator<Item = Field> {
    Field::all().filter(|&field| field != DP_HASH && !is_recent(field))
}

/// The field's prerequisite, an exact value, and a masked value or none.
pub fn case_for(field: Field) -> [&'static str; 3] {
    let stem = field.name().trim_end_matches(|c: char| c.is_ascii_digit());
    let &(_, prerequisite, exact, masked) = CASES
        .iter()
        .find(|case| case.0.split(' ').any(|name| name == stem))
        .unwrap_or_else(|| panic!("{field} has no case"));
    assert_eq!(field.is_maskable(), !masked.is_empty(), "{field}");
    [prerequisite, exact, masked]
}

/// The matches that test one row of the table.
pub fn matches_for(field: Field) -> Vec<String> {
    let [prerequisite, exact, masked] = case_for(field);
    let values = [exact, masked]
        .into_iter()
        .filter(|value| !value.is_empty());
    values
        .map(|value| format!("{field}={value},{prerequisite}"))
        .collect()
}
