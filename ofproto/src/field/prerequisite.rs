//! What a match must say about a packet before a field of the packet has a meaning.

use super::{
    CT_STATE, ETH_TYPE, Field, ICMPV6_CODE, ICMPV6_TYPE, IP_FRAG, IP_PROTO, PACKET_TYPE, VLAN_TCI,
    VLAN_VID,
};

pub(crate) mod eth_type {
    pub(crate) const IPV4: u16 = 0x0800;
    pub(crate) const ARP: u16 = 0x0806;
    pub(crate) const RARP: u16 = 0x8035;
    pub(crate) const IPV6: u16 = 0x86dd;
    pub(crate) const MPLS: u16 = 0x8847;
    pub(crate) const MPLS_MULTICAST: u16 = 0x8848;
    pub(crate) const NSH: u16 = 0x894f;
}

pub(crate) mod ip_proto {
    pub(crate) const ICMP: u8 = 1;
    pub(crate) const TCP: u8 = 6;
    pub(crate) const UDP: u8 = 17;
    pub(crate) const ICMPV6: u8 = 58;
    pub(crate) const SCTP: u8 = 132;
}

const NEIGHBOR_SOLICITATION: u8 = 135;
const NEIGHBOR_ADVERTISEMENT: u8 = 136;

/// What a match says about a packet's headers. Whatever it leaves open is zero, as in the switch.
/// Actions that push or pop headers change a copy as they are checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layers {
    /// Zero is Ethernet.
    pub(crate) packet_type: u32,
    /// From `eth_type`, or from a `packet_type` in the Ethertype namespace.
    pub(crate) eth_type: u16,
    /// Whether the match requires a VLAN tag.
    pub(crate) has_vlan: bool,
    pub(crate) ip_proto: u8,
    pub(crate) is_later_fragment: bool,
    pub(crate) icmpv6_type: u8,
    pub(crate) icmpv6_code: u8,
    pub(crate) ct_state: u8,
    pub(crate) ct_state_mask: u8,
}

impl Layers {
    /// Takes in one field of a match.
    pub(crate) fn note(&mut self, field: Field, value: u128, mask: u128) {
        let value = value & mask;
        if field == ETH_TYPE {
            self.eth_type = value as u16;
        } else if field == VLAN_VID || field == VLAN_TCI {
            self.has_vlan = value & 0x1000 != 0;
        } else if field == IP_PROTO {
            self.ip_proto = value as u8;
        } else if field == IP_FRAG {
            self.is_later_fragment = value & 2 != 0;
        } else if field == ICMPV6_TYPE {
            self.icmpv6_type = value as u8;
        } else if field == ICMPV6_CODE {
            self.icmpv6_code = value as u8;
        } else if field == CT_STATE {
            self.ct_state = value as u8;
            self.ct_state_mask = mask as u8;
        } else if field == PACKET_TYPE {
            self.packet_type = value as u32;
            if value >> 16 == 1 {
                self.eth_type = value as u16;
            }
        }
    }

    fn has_valid_connection(&self) -> bool {
        const INVALID: u8 = 0x10;
        const TRACKED: u8 = 0x20;
        let known_valid = self.ct_state_mask & !self.ct_state & INVALID != 0;
        self.ct_state & !(INVALID | TRACKED) != 0 || (self.ct_state & TRACKED != 0 && known_valid)
    }
}

/// The condition under which a field exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prerequisite {
    None,
    Ethernet,
    Vlan,
    Arp,
    Ipv4,
    Ipv6,
    Ip,
    Mpls,
    Nsh,
    Tcp,
    Udp,
    Sctp,
    Icmpv4,
    Icmpv6,
    Nd,
    NdSolicit,
    NdAdvert,
    Connection,
}

impl Prerequisite {
    pub(crate) fn holds(self, layers: &Layers) -> bool {
        use eth_type::{ARP, IPV4, IPV6, MPLS, MPLS_MULTICAST, NSH, RARP};
        let transport = |protocol| {
            Self::Ip.holds(layers) && layers.ip_proto == protocol && !layers.is_later_fragment
        };
        let discovery = |kind| {
            Self::Icmpv6.holds(layers) && (layers.icmpv6_type, layers.icmpv6_code) == (kind, 0)
        };
        match self {
            Self::None => true,
            Self::Ethernet => layers.packet_type == 0,
            Self::Vlan => layers.has_vlan,
            Self::Arp => matches!(layers.eth_type, ARP | RARP),
            Self::Ipv4 => layers.eth_type == IPV4,
            Self::Ipv6 => layers.eth_type == IPV6,
            Self::Ip => matches!(layers.eth_type, IPV4 | IPV6),
            Self::Mpls => matches!(layers.eth_type, MPLS | MPLS_MULTICAST),
            Self::Nsh => layers.eth_type == NSH,
            Self::Tcp => transport(ip_proto::TCP),
            Self::Udp => transport(ip_proto::UDP),
            Self::Sctp => transport(ip_proto::SCTP),
            Self::Icmpv4 => (layers.eth_type, layers.ip_proto) == (IPV4, ip_proto::ICMP),
            Self::Icmpv6 => (layers.eth_type, layers.ip_proto) == (IPV6, ip_proto::ICMPV6),
            Self::Nd => discovery(NEIGHBOR_SOLICITATION) || discovery(NEIGHBOR_ADVERTISEMENT),
            Self::NdSolicit => discovery(NEIGHBOR_SOLICITATION),
            Self::NdAdvert => discovery(NEIGHBOR_ADVERTISEMENT),
            Self::Connection => layers.has_valid_connection(),
        }
    }

    /// How to make it hold, as the help of an error.
    pub(crate) fn fix(self) -> &'static str {
        match self {
            Self::None | Self::Ethernet => "remove `packet_type`, or make it `(0,0)`",
            Self::Vlan => "match a VLAN tag, as `vlan_tci=0x1000/0x1000` does",
            Self::Arp => "add `arp` to the match",
            Self::Ipv4 => "add `ip` to the match",
            Self::Ipv6 => "add `ipv6` to the match",
            Self::Ip => "add `ip` or `ipv6` to the match",
            Self::Mpls => "add `mpls` or `mplsm` to the match",
            Self::Nsh => "add `dl_type=0x894f` to the match",
            Self::Tcp => "add `tcp` or `tcp6` to the match",
            Self::Udp => "add `udp` or `udp6` to the match",
            Self::Sctp => "add `sctp` or `sctp6` to the match",
            Self::Icmpv4 => "add `icmp` to the match",
            Self::Icmpv6 => "add `icmp6` to the match",
            Self::Nd => "add `icmp6,icmp_type=135` or `icmp6,icmp_type=136` to the match",
            Self::NdSolicit => "add `icmp6,icmp_type=135` to the match",
            Self::NdAdvert => "add `icmp6,icmp_type=136` to the match",
            Self::Connection => "match a valid connection, as `ct_state=+trk-inv` does",
        }
    }
}
