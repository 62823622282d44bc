//! Networks, the entries of their forwarding databases, and the checks on their values.

use std::net::IpAddr;

use ofproto::MacAddr;

use super::OverlayError;
use crate::TunnelType;

pub(super) const MAX_VLAN: u16 = 4094;
const MAX_VNI: u32 = (1 << 24) - 1;

/// A tenant network: its segment between hosts, and its VLAN within this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network {
    pub(super) kind: TunnelType,
    pub(super) segment_id: u32,
    pub(super) local_vlan: u16,
}

impl Network {
    /// A network whose packets cross tunnels of `kind` under `segment_id`.
    ///
    /// # Errors
    ///
    /// If the segment or the VLAN is out of range.
    pub fn new(kind: TunnelType, segment_id: u32, local_vlan: u16) -> Result<Self, OverlayError> {
        Ok(Self {
            kind,
            segment_id: Self::check_segment(kind, segment_id.into())?,
            local_vlan: Self::check_vlan(local_vlan.into())?,
        })
    }

    pub(super) fn check_segment(kind: TunnelType, id: i128) -> Result<u32, OverlayError> {
        let max = match kind {
            TunnelType::Gre => u32::MAX,
            TunnelType::Vxlan | TunnelType::Geneve => MAX_VNI,
        };
        match u32::try_from(id) {
            Ok(id) if (1..=max).contains(&id) => Ok(id),
            _ => Err(OverlayError(format!(
                "segment_id {id} is out of range; for {kind}, use 1 to {max}"
            ))),
        }
    }

    pub(super) fn check_vlan(vlan: i128) -> Result<u16, OverlayError> {
        match u16::try_from(vlan) {
            Ok(vlan @ 1..=MAX_VLAN) => Ok(vlan),
            _ => Err(OverlayError(format!(
                "local_vlan {vlan} is out of range; use 1 to {MAX_VLAN}"
            ))),
        }
    }
}

/// One thing that a remote host has on a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FdbEntry {
    /// The host gets the network's broadcasts, and frames for unknown MACs.
    Flood,
    /// A MAC lives behind the host, with this address; `0.0.0.0` if it has none. A MAC with several
    /// addresses has an entry for each.
    Mac(MacAddr, IpAddr),
}

impl FdbEntry {
    /// Reads l2population's `[mac, ip]`.
    pub(super) fn from_pair(mac: MacAddr, address: IpAddr) -> Result<Self, OverlayError> {
        if mac.octets() == [0; 6] && address.is_unspecified() {
            return Ok(Self::Flood);
        }
        Self::Mac(mac, address).checked()
    }

    pub(super) fn checked(self) -> Result<Self, OverlayError> {
        match self {
            Self::Mac(mac, _) if mac.octets() == [0; 6] => Err(OverlayError(format!(
                "{mac} stands for flooding, and goes only with 0.0.0.0"
            ))),
            Self::Mac(mac, _) if mac.octets()[0] & 1 == 1 => Err(OverlayError(format!(
                "{mac} is a multicast MAC, which no host can have; use a flood entry"
            ))),
            entry => Ok(entry),
        }
    }
}

pub(super) fn parse_mac(text: &str) -> Result<MacAddr, OverlayError> {
    let expected = "a MAC address such as fa:16:3e:01:02:03";
    text.parse().map_err(|_| is_not(text, expected))
}

pub(super) fn parse_address(text: &str) -> Result<IpAddr, OverlayError> {
    let expected = if text.contains('/') {
        "an IPv4 or IPv6 address; leave out the prefix length"
    } else {
        "an IPv4 or IPv6 address"
    };
    text.parse().map_err(|_| is_not(text, expected))
}

fn is_not(text: &str, expected: &str) -> OverlayError {
    OverlayError(format!("{} is not {expected}", quoted(text)))
}

pub(super) fn parse_remote(text: &str) -> Result<IpAddr, OverlayError> {
    check_remote(parse_address(text)?)
}

pub(super) fn check_remote(remote: IpAddr) -> Result<IpAddr, OverlayError> {
    if remote.is_unspecified() || remote.is_multicast() {
        return Err(OverlayError(format!(
            "{remote} is no host's address; give the remote host's own"
        )));
    }
    Ok(remote)
}

/// The user's text, escaped and kept short.
pub(super) fn quoted(text: &str) -> String {
    const SHOWN: usize = 64;
    match text.char_indices().nth(SHOWN) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
