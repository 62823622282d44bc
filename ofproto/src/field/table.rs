//! The field table. All that the crate knows of a field comes from its row.
//!
//! Rows are in the order in which Open vSwitch dumps a match. The columns are:
//!
//! 1. the constant and the type of its values;
//! 2. the name, then any alias;
//! 3. the width on the wire in bytes, and the bits that a subfield can address;
//! 4. the text format;
//! 5. whether a match can mask it, and whether an action can write it;
//! 6. the prerequisite;
//! 7. the rank by which `ovs-ofctl` orders fields when it prints a match;
//! 8. the wire codes. Nicira actions use the first; matches and `set_field` use the last. Codes
//!    after `+` are read but never written.

use std::marker::PhantomData;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::header::FieldCode;
use super::{Access, Field, Format, Masking, Prerequisite, Row, TypedField};
use crate::{MacAddr, Port};

// Flags by bit number.
const TCP_FLAG_NAMES: &[&str] = &[
    "fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr", "ns", "[200]", "[400]", "[800]",
];
const CT_STATE_NAMES: &[&str] = &["new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"];
const TUNNEL_FLAG_NAMES: &[&str] = &["oam"];

macro_rules! fields {
    ($(
        $constant:ident: $value:ty = [$name:literal $(, $alias:literal)?], $bytes:literal,
        $bits:literal, $format:ident $(($flags:ident))?, $masking:ident, $access:ident,
        $prerequisite:ident, $rank:literal, [$($code:ident($number:literal)),*]
        $(+ [$read_code:ident($read_number:literal)])?;
    )*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[repr(u8)]
        enum Index {
            $($constant,)*
        }

        $(
            #[doc = concat!("The `", $name, "` field", $(", also called `", $alias, "`",)? ".")]
            pub const $constant: TypedField<$value> =
                TypedField(Field(Index::$constant as u8), PhantomData);
        )*

        pub(super) static ROWS: &[Row] = &[$(
            Row {
                names: &[$name $(, $alias)?],
                bytes: $bytes,
                bits: $bits,
                format: Format::$format $(($flags))?,
                masking: Masking::$masking,
                access: Access::$access,
                prerequisite: Prerequisite::$prerequisite,
                print_rank: $rank,
                codes: &[$(FieldCode::new(stringify!($code), $number)),*],
                read_codes: &[$(FieldCode::new(stringify!($read_code), $read_number))?],
            },
        )*];
    };
}

fields! {
    PACKET_TYPE: u32 = ["packet_type"], 4, 32, PacketType, Exact, Read, None, 20, [OXM_OF_PACKET_TYPE(44)];
    DP_HASH: u32 = ["dp_hash"], 4, 32, Hex, Masked, Read, None, 3, [NXM_NX_DP_HASH(35)] + [NXOXM_ET_DP_HASH(0)];
    RECIRC_ID: u32 = ["recirc_id"], 4, 32, Decimal, Exact, Read, None, 2, [NXM_NX_RECIRC_ID(36)];
    CONJ_ID: u32 = ["conj_id"], 4, 32, Decimal, Exact, Read, None, 4, [NXM_NX_CONJ_ID(37)];
    IN_PORT: Port = ["in_port"], 2, 16, Port, Exact, Write, None, 40, [NXM_OF_IN_PORT(0)];
    IN_PORT_OXM: Port = ["in_port_oxm"], 4, 32, Port, Exact, Write, None, 40, [OXM_OF_IN_PORT(0)];
    ACTSET_OUTPUT: Port = ["actset_output"], 4, 32, Port, Exact, Read, None, 5, [ONFOXM_ET_ACTSET_OUTPUT(43)] + [OXM_OF_ACTSET_OUTPUT(43)];

    // Ethernet and VLAN
    ETH_SRC: MacAddr = ["eth_src", "dl_src"], 6, 48, Mac, Masked, Write, Ethernet, 42, [NXM_OF_ETH_SRC(2), OXM_OF_ETH_SRC(4)];
    ETH_DST: MacAddr = ["eth_dst", "dl_dst"], 6, 48, Mac, Masked, Write, Ethernet, 42, [NXM_OF_ETH_DST(1), OXM_OF_ETH_DST(3)];
    ETH_TYPE: u16 = ["eth_type", "dl_type"], 2, 16, Hex, Exact, Read, Ethernet, 42, [NXM_OF_ETH_TYPE(3), OXM_OF_ETH_TYPE(5)];
    VLAN_TCI: u16 = ["vlan_tci"], 2, 16, Hex, Masked, Write, Ethernet, 41, [NXM_OF_VLAN_TCI(4)];
    DL_VLAN: u16 = ["dl_vlan"], 2, 12, Decimal, Exact, Write, Ethernet, 41, [];
    VLAN_VID: u16 = ["vlan_vid"], 2, 12, Decimal, Masked, Write, Ethernet, 41, [OXM_OF_VLAN_VID(6)];
    DL_VLAN_PCP: u8 = ["dl_vlan_pcp"], 1, 3, Decimal, Exact, Write, Ethernet, 41, [];
    VLAN_PCP: u8 = ["vlan_pcp"], 1, 3, Decimal, Exact, Write, Vlan, 41, [OXM_OF_VLAN_PCP(7)];

    // MPLS
    MPLS_TC: u8 = ["mpls_tc"], 1, 3, Decimal, Exact, Write, Mpls, 61, [OXM_OF_MPLS_TC(35)];
    MPLS_BOS: u8 = ["mpls_bos"], 1, 1, Decimal, Exact, Read, Mpls, 63, [OXM_OF_MPLS_BOS(36)];
    MPLS_TTL: u8 = ["mpls_ttl"], 1, 8, Decimal, Exact, Write, Mpls, 62, [NXM_NX_MPLS_TTL(30)];
    MPLS_LABEL: u32 = ["mpls_label"], 4, 20, Decimal, Exact, Write, Mpls, 60, [OXM_OF_MPLS_LABEL(34)];

    // IP
    IP_SRC: Ipv4Addr = ["ip_src", "nw_src"], 4, 32, Ipv4, Masked, Write, Ipv4, 50, [NXM_OF_IP_SRC(7), OXM_OF_IPV4_SRC(11)];
    IP_DST: Ipv4Addr = ["ip_dst", "nw_dst"], 4, 32, Ipv4, Masked, Write, Ipv4, 50, [NXM_OF_IP_DST(8), OXM_OF_IPV4_DST(12)];
    IPV6_SRC: Ipv6Addr = ["ipv6_src"], 16, 128, Ipv6, Masked, Write, Ipv6, 50, [NXM_NX_IPV6_SRC(19), OXM_OF_IPV6_SRC(26)];
    IPV6_DST: Ipv6Addr = ["ipv6_dst"], 16, 128, Ipv6, Masked, Write, Ipv6, 50, [NXM_NX_IPV6_DST(20), OXM_OF_IPV6_DST(27)];
    IP_FRAG: u8 = ["ip_frag", "nw_frag"], 1, 2, Fragment, Masked, Read, Ip, 64, [NXM_NX_IP_FRAG(26)];
    NW_TOS: u8 = ["nw_tos"], 1, 8, Decimal, Exact, Write, Ip, 53, [NXM_OF_IP_TOS(5)];
    IP_DSCP: u8 = ["ip_dscp"], 1, 6, Decimal, Exact, Write, Ip, 53, [OXM_OF_IP_DSCP(8)];
    IP_ECN: u8 = ["nw_ecn", "ip_ecn"], 1, 2, Decimal, Exact, Write, Ip, 53, [NXM_NX_IP_ECN(28), OXM_OF_IP_ECN(9)];
    IP_TTL: u8 = ["nw_ttl"], 1, 8, Decimal, Exact, Write, Ip, 53, [NXM_NX_IP_TTL(29)];
    IPV6_LABEL: u32 = ["ipv6_label"], 4, 20, Hex, Masked, Write, Ipv6, 50, [NXM_NX_IPV6_LABEL(27), OXM_OF_IPV6_FLABEL(28)];
    IP_PROTO: u8 = ["nw_proto", "ip_proto"], 1, 8, Decimal, Exact, Read, Ip, 51, [NXM_OF_IP_PROTO(6), OXM_OF_IP_PROTO(10)];

    // Transport
    TCP_SRC: u16 = ["tcp_src", "tp_src"], 2, 16, Decimal, Masked, Write, Tcp, 70, [NXM_OF_TCP_SRC(9), OXM_OF_TCP_SRC(13)];
    TCP_DST: u16 = ["tcp_dst", "tp_dst"], 2, 16, Decimal, Masked, Write, Tcp, 70, [NXM_OF_TCP_DST(10), OXM_OF_TCP_DST(14)];
    TCP_FLAGS: u16 = ["tcp_flags"], 2, 12, Flags(TCP_FLAG_NAMES), Masked, Read, Tcp, 70, [NXM_NX_TCP_FLAGS(34), ONFOXM_ET_TCP_FLAGS(42)] + [OXM_OF_TCP_FLAGS(42)];
    UDP_SRC: u16 = ["udp_src"], 2, 16, Decimal, Masked, Write, Udp, 70, [NXM_OF_UDP_SRC(11), OXM_OF_UDP_SRC(15)];
    UDP_DST: u16 = ["udp_dst"], 2, 16, Decimal, Masked, Write, Udp, 70, [NXM_OF_UDP_DST(12), OXM_OF_UDP_DST(16)];
    SCTP_SRC: u16 = ["sctp_src"], 2, 16, Decimal, Masked, Write, Sctp, 70, [OXM_OF_SCTP_SRC(17)];
    SCTP_DST: u16 = ["sctp_dst"], 2, 16, Decimal, Masked, Write, Sctp, 70, [OXM_OF_SCTP_DST(18)];
    ICMP_TYPE: u8 = ["icmp_type"], 1, 8, Decimal, Exact, Write, Icmpv4, 70, [NXM_OF_ICMP_TYPE(13), OXM_OF_ICMPV4_TYPE(19)];
    ICMP_CODE: u8 = ["icmp_code"], 1, 8, Decimal, Exact, Write, Icmpv4, 70, [NXM_OF_ICMP_CODE(14), OXM_OF_ICMPV4_CODE(20)];
    ICMPV6_TYPE: u8 = ["icmpv6_type"], 1, 8, Decimal, Exact, Write, Icmpv6, 70, [NXM_NX_ICMPV6_TYPE(21), OXM_OF_ICMPV6_TYPE(29)];
    ICMPV6_CODE: u8 = ["icmpv6_code"], 1, 8, Decimal, Exact, Write, Icmpv6, 70, [NXM_NX_ICMPV6_CODE(22), OXM_OF_ICMPV6_CODE(30)];

    // Neighbor discovery and ARP
    ND_RESERVED: u32 = ["nd_reserved"], 4, 32, Decimal, Exact, Write, Nd, 72, [ERICOXM_OF_ICMPV6_ND_RESERVED(1)];
    ND_TARGET: Ipv6Addr = ["nd_target"], 16, 128, Ipv6, Masked, Write, Nd, 71, [NXM_NX_ND_TARGET(23), OXM_OF_IPV6_ND_TARGET(31)];
    ND_OPTIONS_TYPE: u8 = ["nd_options_type"], 1, 8, Decimal, Exact, Write, Nd, 72, [ERICOXM_OF_ICMPV6_ND_OPTIONS_TYPE(2)];
    ND_SLL: MacAddr = ["nd_sll"], 6, 48, Mac, Masked, Write, NdSolicit, 71, [NXM_NX_ND_SLL(24), OXM_OF_IPV6_ND_SLL(32)];
    ND_TLL: MacAddr = ["nd_tll"], 6, 48, Mac, Masked, Write, NdAdvert, 71, [NXM_NX_ND_TLL(25), OXM_OF_IPV6_ND_TLL(33)];
    ARP_OP: u16 = ["arp_op"], 2, 16, Decimal, Exact, Write, Arp, 51, [NXM_OF_ARP_OP(15), OXM_OF_ARP_OP(21)];
    ARP_SPA: Ipv4Addr = ["arp_spa"], 4, 32, Ipv4, Masked, Write, Arp, 50, [NXM_OF_ARP_SPA(16), OXM_OF_ARP_SPA(22)];
    ARP_TPA: Ipv4Addr = ["arp_tpa"], 4, 32, Ipv4, Masked, Write, Arp, 50, [NXM_OF_ARP_TPA(17), OXM_OF_ARP_TPA(23)];
    ARP_SHA: MacAddr = ["arp_sha"], 6, 48, Mac, Masked, Write, Arp, 52, [NXM_NX_ARP_SHA(17), OXM_OF_ARP_SHA(24)];
    ARP_THA: MacAddr = ["arp_tha"], 6, 48, Mac, Masked, Write, Arp, 52, [NXM_NX_ARP_THA(18), OXM_OF_ARP_THA(25)];

    // Tunnels
    TUN_ID: u64 = ["tun_id", "tunnel_id"], 8, 64, Hex, Masked, Write, None, 31, [NXM_NX_TUN_ID(16), OXM_OF_TUNNEL_ID(38)];
    TUN_FLAGS: u16 = ["tun_flags"], 2, 1, Flags(TUNNEL_FLAG_NAMES), Masked, Write, None, 34, [NXM_NX_TUN_FLAGS(104)];
    TUN_SRC: Ipv4Addr = ["tun_src"], 4, 32, Ipv4, Masked, Write, None, 31, [NXM_NX_TUN_IPV4_SRC(31)];
    TUN_DST: Ipv4Addr = ["tun_dst"], 4, 32, Ipv4, Masked, Write, None, 31, [NXM_NX_TUN_IPV4_DST(32)];
    TUN_IPV6_SRC: Ipv6Addr = ["tun_ipv6_src"], 16, 128, Ipv6, Masked, Write, None, 31, [NXM_NX_TUN_IPV6_SRC(109)];
    TUN_IPV6_DST: Ipv6Addr = ["tun_ipv6_dst"], 16, 128, Ipv6, Masked, Write, None, 31, [NXM_NX_TUN_IPV6_DST(110)];
    TUN_GBP_ID: u16 = ["tun_gbp_id"], 2, 16, Decimal, Masked, Write, None, 31, [NXM_NX_TUN_GBP_ID(38)];
    TUN_GBP_FLAGS: u8 = ["tun_gbp_flags"], 1, 8, Hex, Masked, Write, None, 31, [NXM_NX_TUN_GBP_FLAGS(39)];
    TUN_METADATA0: Vec<u8> = ["tun_metadata0"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA0(40)];
    TUN_METADATA1: Vec<u8> = ["tun_metadata1"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA1(41)];
    TUN_METADATA2: Vec<u8> = ["tun_metadata2"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA2(42)];
    TUN_METADATA3: Vec<u8> = ["tun_metadata3"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA3(43)];
    TUN_METADATA4: Vec<u8> = ["tun_metadata4"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA4(44)];
    TUN_METADATA5: Vec<u8> = ["tun_metadata5"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA5(45)];
    TUN_METADATA6: Vec<u8> = ["tun_metadata6"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA6(46)];
    TUN_METADATA7: Vec<u8> = ["tun_metadata7"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA7(47)];
    TUN_METADATA8: Vec<u8> = ["tun_metadata8"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA8(48)];
    TUN_METADATA9: Vec<u8> = ["tun_metadata9"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA9(49)];
    TUN_METADATA10: Vec<u8> = ["tun_metadata10"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA10(50)];
    TUN_METADATA11: Vec<u8> = ["tun_metadata11"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA11(51)];
    TUN_METADATA12: Vec<u8> = ["tun_metadata12"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA12(52)];
    TUN_METADATA13: Vec<u8> = ["tun_metadata13"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA13(53)];
    TUN_METADATA14: Vec<u8> = ["tun_metadata14"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA14(54)];
    TUN_METADATA15: Vec<u8> = ["tun_metadata15"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA15(55)];
    TUN_METADATA16: Vec<u8> = ["tun_metadata16"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA16(56)];
    TUN_METADATA17: Vec<u8> = ["tun_metadata17"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA17(57)];
    TUN_METADATA18: Vec<u8> = ["tun_metadata18"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA18(58)];
    TUN_METADATA19: Vec<u8> = ["tun_metadata19"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA19(59)];
    TUN_METADATA20: Vec<u8> = ["tun_metadata20"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA20(60)];
    TUN_METADATA21: Vec<u8> = ["tun_metadata21"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA21(61)];
    TUN_METADATA22: Vec<u8> = ["tun_metadata22"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA22(62)];
    TUN_METADATA23: Vec<u8> = ["tun_metadata23"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA23(63)];
    TUN_METADATA24: Vec<u8> = ["tun_metadata24"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA24(64)];
    TUN_METADATA25: Vec<u8> = ["tun_metadata25"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA25(65)];
    TUN_METADATA26: Vec<u8> = ["tun_metadata26"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA26(66)];
    TUN_METADATA27: Vec<u8> = ["tun_metadata27"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA27(67)];
    TUN_METADATA28: Vec<u8> = ["tun_metadata28"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA28(68)];
    TUN_METADATA29: Vec<u8> = ["tun_metadata29"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA29(69)];
    TUN_METADATA30: Vec<u8> = ["tun_metadata30"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA30(70)];
    TUN_METADATA31: Vec<u8> = ["tun_metadata31"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA31(71)];
    TUN_METADATA32: Vec<u8> = ["tun_metadata32"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA32(72)];
    TUN_METADATA33: Vec<u8> = ["tun_metadata33"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA33(73)];
    TUN_METADATA34: Vec<u8> = ["tun_metadata34"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA34(74)];
    TUN_METADATA35: Vec<u8> = ["tun_metadata35"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA35(75)];
    TUN_METADATA36: Vec<u8> = ["tun_metadata36"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA36(76)];
    TUN_METADATA37: Vec<u8> = ["tun_metadata37"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA37(77)];
    TUN_METADATA38: Vec<u8> = ["tun_metadata38"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA38(78)];
    TUN_METADATA39: Vec<u8> = ["tun_metadata39"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA39(79)];
    TUN_METADATA40: Vec<u8> = ["tun_metadata40"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA40(80)];
    TUN_METADATA41: Vec<u8> = ["tun_metadata41"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA41(81)];
    TUN_METADATA42: Vec<u8> = ["tun_metadata42"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA42(82)];
    TUN_METADATA43: Vec<u8> = ["tun_metadata43"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA43(83)];
    TUN_METADATA44: Vec<u8> = ["tun_metadata44"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA44(84)];
    TUN_METADATA45: Vec<u8> = ["tun_metadata45"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA45(85)];
    TUN_METADATA46: Vec<u8> = ["tun_metadata46"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA46(86)];
    TUN_METADATA47: Vec<u8> = ["tun_metadata47"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA47(87)];
    TUN_METADATA48: Vec<u8> = ["tun_metadata48"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA48(88)];
    TUN_METADATA49: Vec<u8> = ["tun_metadata49"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA49(89)];
    TUN_METADATA50: Vec<u8> = ["tun_metadata50"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA50(90)];
    TUN_METADATA51: Vec<u8> = ["tun_metadata51"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA51(91)];
    TUN_METADATA52: Vec<u8> = ["tun_metadata52"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA52(92)];
    TUN_METADATA53: Vec<u8> = ["tun_metadata53"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA53(93)];
    TUN_METADATA54: Vec<u8> = ["tun_metadata54"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA54(94)];
    TUN_METADATA55: Vec<u8> = ["tun_metadata55"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA55(95)];
    TUN_METADATA56: Vec<u8> = ["tun_metadata56"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA56(96)];
    TUN_METADATA57: Vec<u8> = ["tun_metadata57"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA57(97)];
    TUN_METADATA58: Vec<u8> = ["tun_metadata58"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA58(98)];
    TUN_METADATA59: Vec<u8> = ["tun_metadata59"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA59(99)];
    TUN_METADATA60: Vec<u8> = ["tun_metadata60"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA60(100)];
    TUN_METADATA61: Vec<u8> = ["tun_metadata61"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA61(101)];
    TUN_METADATA62: Vec<u8> = ["tun_metadata62"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA62(102)];
    TUN_METADATA63: Vec<u8> = ["tun_metadata63"], 124, 992, Hex, Masked, Write, None, 35, [NXM_NX_TUN_METADATA63(103)];
    TUN_ERSPAN_IDX: u32 = ["tun_erspan_idx"], 4, 20, Hex, Masked, Write, None, 33, [NXOXM_ET_ERSPAN_IDX(11)];
    TUN_ERSPAN_VER: u8 = ["tun_erspan_ver"], 1, 4, Decimal, Masked, Write, None, 32, [NXOXM_ET_ERSPAN_VER(12)];
    TUN_ERSPAN_DIR: u8 = ["tun_erspan_dir"], 1, 1, Decimal, Masked, Write, None, 33, [NXOXM_ET_ERSPAN_DIR(13)];
    TUN_ERSPAN_HWID: u8 = ["tun_erspan_hwid"], 1, 6, Hex, Masked, Write, None, 33, [NXOXM_ET_ERSPAN_HWID(14)];
    TUN_GTPU_FLAGS: u8 = ["tun_gtpu_flags", "gtpu_flags"], 1, 8, Hex, Masked, Read, None, 33, [NXOXM_ET_GTPU_FLAGS(15)];
    TUN_GTPU_MSGTYPE: u8 = ["tun_gtpu_msgtype", "gtpu_msgtype"], 1, 8, Decimal, Masked, Read, None, 33, [NXOXM_ET_GTPU_MSGTYPE(16)];

    // Network service header
    NSH_FLAGS: u8 = ["nsh_flags"], 1, 8, Decimal, Masked, Write, Nsh, 50, [NXOXM_NSH_FLAGS(1)];
    NSH_TTL: u8 = ["nsh_ttl"], 1, 8, Decimal, Exact, Write, Nsh, 50, [NXOXM_NSH_TTL(10)];
    NSH_MDTYPE: u8 = ["nsh_mdtype"], 1, 8, Decimal, Exact, Read, Nsh, 50, [NXOXM_NSH_MDTYPE(2)];
    NSH_NP: u8 = ["nsh_np"], 1, 8, Decimal, Exact, Read, Nsh, 50, [NXOXM_NSH_NP(3)];
    NSH_SPI: u32 = ["nsh_spi", "nsp"], 4, 24, Hex, Exact, Write, Nsh, 50, [NXOXM_NSH_SPI(4)];
    NSH_SI: u8 = ["nsh_si", "nsi"], 1, 8, Decimal, Exact, Write, Nsh, 50, [NXOXM_NSH_SI(5)];
    NSH_C1: u32 = ["nsh_c1", "nshc1"], 4, 32, Hex, Masked, Write, Nsh, 50, [NXOXM_NSH_C1(6)];
    NSH_C2: u32 = ["nsh_c2", "nshc2"], 4, 32, Hex, Masked, Write, Nsh, 50, [NXOXM_NSH_C2(7)];
    NSH_C3: u32 = ["nsh_c3", "nshc3"], 4, 32, Hex, Masked, Write, Nsh, 50, [NXOXM_NSH_C3(8)];
    NSH_C4: u32 = ["nsh_c4", "nshc4"], 4, 32, Hex, Masked, Write, Nsh, 50, [NXOXM_NSH_C4(9)];

    // Registers. The wider ones overlay the narrower, most significant first. The upper half of
    // each width needs Open vSwitch 3.7.
    REG0: u32 = ["reg0"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG0(0)];
    REG1: u32 = ["reg1"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG1(1)];
    REG2: u32 = ["reg2"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG2(2)];
    REG3: u32 = ["reg3"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG3(3)];
    REG4: u32 = ["reg4"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG4(4)];
    REG5: u32 = ["reg5"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG5(5)];
    REG6: u32 = ["reg6"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG6(6)];
    REG7: u32 = ["reg7"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG7(7)];
    REG8: u32 = ["reg8"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG8(8)];
    REG9: u32 = ["reg9"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG9(9)];
    REG10: u32 = ["reg10"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG10(10)];
    REG11: u32 = ["reg11"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG11(11)];
    REG12: u32 = ["reg12"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG12(12)];
    REG13: u32 = ["reg13"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG13(13)];
    REG14: u32 = ["reg14"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG14(14)];
    REG15: u32 = ["reg15"], 4, 32, Hex, Masked, Write, None, 30, [NXM_NX_REG15(15)];
    REG16: u32 = ["reg16"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG16(17)];
    REG17: u32 = ["reg17"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG17(18)];
    REG18: u32 = ["reg18"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG18(19)];
    REG19: u32 = ["reg19"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG19(20)];
    REG20: u32 = ["reg20"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG20(21)];
    REG21: u32 = ["reg21"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG21(22)];
    REG22: u32 = ["reg22"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG22(23)];
    REG23: u32 = ["reg23"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG23(24)];
    REG24: u32 = ["reg24"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG24(25)];
    REG25: u32 = ["reg25"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG25(26)];
    REG26: u32 = ["reg26"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG26(27)];
    REG27: u32 = ["reg27"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG27(28)];
    REG28: u32 = ["reg28"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG28(29)];
    REG29: u32 = ["reg29"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG29(30)];
    REG30: u32 = ["reg30"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG30(31)];
    REG31: u32 = ["reg31"], 4, 32, Hex, Masked, Write, None, 30, [NXOXM_ET_REG31(32)];
    XREG0: u64 = ["xreg0"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG0(0)];
    XREG1: u64 = ["xreg1"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG1(1)];
    XREG2: u64 = ["xreg2"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG2(2)];
    XREG3: u64 = ["xreg3"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG3(3)];
    XREG4: u64 = ["xreg4"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG4(4)];
    XREG5: u64 = ["xreg5"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG5(5)];
    XREG6: u64 = ["xreg6"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG6(6)];
    XREG7: u64 = ["xreg7"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG7(7)];
    XREG8: u64 = ["xreg8"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG8(8)];
    XREG9: u64 = ["xreg9"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG9(9)];
    XREG10: u64 = ["xreg10"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG10(10)];
    XREG11: u64 = ["xreg11"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG11(11)];
    XREG12: u64 = ["xreg12"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG12(12)];
    XREG13: u64 = ["xreg13"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG13(13)];
    XREG14: u64 = ["xreg14"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG14(14)];
    XREG15: u64 = ["xreg15"], 8, 64, Hex, Masked, Write, None, 30, [OXM_OF_PKT_REG15(15)];
    XXREG0: u128 = ["xxreg0"], 16, 128, Hex, Masked, Write, None, 30, [NXM_NX_XXREG0(111)];
    XXREG1: u128 = ["xxreg1"], 16, 128, Hex, Masked, Write, None, 30, [NXM_NX_XXREG1(112)];
    XXREG2: u128 = ["xxreg2"], 16, 128, Hex, Masked, Write, None, 30, [NXM_NX_XXREG2(113)];
    XXREG3: u128 = ["xxreg3"], 16, 128, Hex, Masked, Write, None, 30, [NXM_NX_XXREG3(114)];
    XXREG4: u128 = ["xxreg4"], 16, 128, Hex, Masked, Write, None, 30, [NXOXM_ET_XXREG4(33)];
    XXREG5: u128 = ["xxreg5"], 16, 128, Hex, Masked, Write, None, 30, [NXOXM_ET_XXREG5(34)];
    XXREG6: u128 = ["xxreg6"], 16, 128, Hex, Masked, Write, None, 30, [NXOXM_ET_XXREG6(35)];
    XXREG7: u128 = ["xxreg7"], 16, 128, Hex, Masked, Write, None, 30, [NXOXM_ET_XXREG7(36)];

    // Connection tracking and other metadata
    PKT_MARK: u32 = ["pkt_mark"], 4, 32, Hex, Masked, Write, None, 1, [NXM_NX_PKT_MARK(33)];
    CT_STATE: u32 = ["ct_state"], 4, 32, Flags(CT_STATE_NAMES), Masked, Read, None, 10, [NXM_NX_CT_STATE(105)];
    CT_ZONE: u16 = ["ct_zone"], 2, 16, Decimal, Exact, Read, None, 10, [NXM_NX_CT_ZONE(106)];
    CT_MARK: u32 = ["ct_mark"], 4, 32, Hex, Masked, Write, None, 10, [NXM_NX_CT_MARK(107)];
    CT_LABEL: u128 = ["ct_label"], 16, 128, Hex, Masked, Write, None, 10, [NXM_NX_CT_LABEL(108)];
    CT_NW_SRC: Ipv4Addr = ["ct_nw_src"], 4, 32, Ipv4, Masked, Read, Connection, 10, [NXM_NX_CT_NW_SRC(120)];
    CT_IPV6_SRC: Ipv6Addr = ["ct_ipv6_src"], 16, 128, Ipv6, Masked, Read, Connection, 10, [NXM_NX_CT_IPV6_SRC(122)];
    CT_NW_DST: Ipv4Addr = ["ct_nw_dst"], 4, 32, Ipv4, Masked, Read, Connection, 10, [NXM_NX_CT_NW_DST(121)];
    CT_IPV6_DST: Ipv6Addr = ["ct_ipv6_dst"], 16, 128, Ipv6, Masked, Read, Connection, 10, [NXM_NX_CT_IPV6_DST(123)];
    CT_NW_PROTO: u8 = ["ct_nw_proto"], 1, 8, Decimal, Exact, Read, Connection, 10, [NXM_NX_CT_NW_PROTO(119)];
    CT_TP_SRC: u16 = ["ct_tp_src"], 2, 16, Decimal, Masked, Read, Connection, 10, [NXM_NX_CT_TP_SRC(124)];
    CT_TP_DST: u16 = ["ct_tp_dst"], 2, 16, Decimal, Masked, Read, Connection, 10, [NXM_NX_CT_TP_DST(125)];
    METADATA: u64 = ["metadata"], 8, 64, Hex, Masked, Write, None, 39, [OXM_OF_METADATA(2)];
}
