//! The words of an overlay: networks, and the entries of their forwarding databases.

use std::net::IpAddr;

use ofproto::MacAddr;

use super::OverlayError;
use crate::tunnel::TunnelType;

const MAX_VLAN: u16 = 4094;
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
        let segment_id = Self::check_segment(kind, segment_id.into())?;
        Ok(Self {
            kind,
            segment_id,
            local_vlan: Self::check_vlan(local_vlan.into())?,
        })
    }

    pub(super) fn check_segment(kind: TunnelType, id: i128) -> Result<u32, OverlayError> {
        let max = if kind == TunnelType::Gre {
            u32::MAX
        } else {
            MAX_VNI
        };
        let valid = u32::try_from(id).ok().filter(|id| (1..=max).contains(id));
        valid.ok_or_else(|| {
            OverlayError::new(format!(
                "segment_id {id} is out of range; for {kind}, use 1 to {max}"
            ))
        })
    }

    pub(super) fn check_vlan(vlan: i128) -> Result<u16, OverlayError> {
        let valid = u16::try_from(vlan)
            .ok()
            .filter(|vlan| (1..=MAX_VLAN).contains(vlan));
        valid.ok_or_else(|| {
            OverlayError::new(format!(
                "local_vlan {vlan} is out of range; use 1 to {MAX_VLAN}"
            ))
        })
    }

    /// The key that this network may not share with `other`, and its value.
    pub(super) fn clash(self, other: Self) -> Option<(&'static str, u32)> {
        if self.local_vlan == other.local_vlan {
            return Some(("local_vlan", self.local_vlan.into()));
        }
        ((self.kind, self.segment_id) == (other.kind, other.segment_id))
            .then_some(("segment_id", self.segment_id))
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
        match mac.octets() == [0; 6] && address.is_unspecified() {
            true => Ok(Self::Flood),
            false => Self::Mac(mac, address).checked(),
        }
    }

    pub(super) fn checked(self) -> Result<Self, OverlayError> {
        match self {
            Self::Mac(mac, _) if mac.octets() == [0; 6] => Err(OverlayError::new(format!(
                "{mac} stands for flooding, and goes only with 0.0.0.0"
            ))),
            Self::Mac(mac, _) if mac.octets()[0] & 1 == 1 => Err(OverlayError::new(format!(
                "{mac} is a multicast MAC, which no host can have; use a flood entry"
            ))),
            entry => Ok(entry),
        }
    }
}

pub(super) fn parse_mac(text: &str) -> Result<MacAddr, OverlayError> {
    text.parse().map_err(|_| {
        OverlayError::new(format!(
            "{} is not a MAC address such as fa:16:3e:01:02:03",
            quoted(text)
        ))
    })
}

pub(super) fn parse_address(text: &str) -> Result<IpAddr, OverlayError> {
    let advice = if text.contains('/') {
        "; leave out the prefix length"
    } else {
        ""
    };
    text.parse().map_err(|_| {
        OverlayError::new(format!(
            "{} is not an IPv4 or IPv6 address{advice}",
            quoted(text)
        ))
    })
}

pub(super) fn check_remote(remote: IpAddr) -> Result<IpAddr, OverlayError> {
    if remote.is_unspecified() || remote.is_multicast() {
        return Err(OverlayError::new(format!(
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
