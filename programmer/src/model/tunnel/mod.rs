//! Tunnel ports as desired state.

mod name;
mod stored;

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use ofproto::{Cookie, Port};

pub(crate) use stored::StoredTunnel;

const VXLAN_PORT: u16 = 4789;
const GENEVE_PORT: u16 = 6081;

/// An encapsulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TunnelType {
    /// VXLAN, with 24-bit segments.
    Vxlan,
    /// GRE, with 32-bit segments.
    Gre,
    /// Geneve, with 24-bit segments.
    Geneve,
}

impl TunnelType {
    pub(crate) const ALL: [Self; 3] = [Self::Vxlan, Self::Gre, Self::Geneve];

    /// `vxlan`, `gre` or `geneve`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Vxlan => "vxlan",
            Self::Gre => "gre",
            Self::Geneve => "geneve",
        }
    }

    /// The name that Neutron gives the port for a remote address, or `None` if it is no address.
    ///
    /// An IPv6 name is a hash of the text, so two spellings of one address get different names.
    pub fn port_name(self, remote: &str) -> Option<String> {
        Some(name::neutron(self, remote.parse().ok()?, remote))
    }

    pub(crate) fn default_udp_port(self) -> Option<u16> {
        match self {
            Self::Vxlan => Some(VXLAN_PORT),
            Self::Gre => None,
            Self::Geneve => Some(GENEVE_PORT),
        }
    }
}

impl fmt::Display for TunnelType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Why a text is not a [`TunnelType`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected vxlan, gre or geneve")]
#[non_exhaustive]
pub struct ParseTunnelTypeError;

impl FromStr for TunnelType {
    type Err = ParseTunnelTypeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.as_str().eq_ignore_ascii_case(text))
            .ok_or(ParseTunnelTypeError)
    }
}

/// The type of service in a tunnel's outer header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tos {
    /// Copied from the inner packet.
    Inherit,
    /// This DSCP value, from 0 to 63.
    Dscp(u8),
}

/// How tunnel ports encapsulate. The defaults are Neutron's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TunnelOptions {
    vxlan_udp_port: u16,
    df_default: bool,
    csum: Option<bool>,
    tos: Option<Tos>,
}

impl Default for TunnelOptions {
    fn default() -> Self {
        Self {
            vxlan_udp_port: VXLAN_PORT,
            df_default: true,
            csum: None,
            tos: None,
        }
    }
}

impl TunnelOptions {
    /// VXLAN's UDP port, 4789 by default.
    pub fn vxlan_udp_port(self, vxlan_udp_port: u16) -> Self {
        Self {
            vxlan_udp_port,
            ..self
        }
    }

    /// Whether the outer header forbids fragmentation, as it does by default.
    pub fn df_default(self, df_default: bool) -> Self {
        Self { df_default, ..self }
    }

    /// Whether the outer header has a checksum. By default the switch decides: since Open vSwitch
    /// 3.4, VXLAN and Geneve over IPv6 have one, and other tunnels have none.
    pub fn csum(self, csum: bool) -> Self {
        Self {
            csum: Some(csum),
            ..self
        }
    }

    /// How many bytes a tunnel adds to an IP packet: its own headers, and the inner Ethernet one.
    pub(crate) fn overhead(self, kind: TunnelType, local: IpAddr) -> u16 {
        let outer_ip = if local.is_ipv4() { 20 } else { 40 };
        let tunnel = match kind {
            TunnelType::Vxlan | TunnelType::Geneve => 16,
            TunnelType::Gre if self.csum == Some(true) => 12,
            TunnelType::Gre => 8,
        };
        outer_ip + tunnel + 14
    }

    /// The outer header's type of service.
    pub fn tos(self, tos: Tos) -> Self {
        Self {
            tos: Some(tos),
            ..self
        }
    }
}

/// A tunnel port to one remote host, whose key comes from each flow.
///
/// The programmer creates it, or adopts a port that already joins the same endpoints. Either way,
/// flows reach it through [`port`](Self::port).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunnel {
    pub(crate) name: Arc<str>,
    pub(crate) kind: TunnelType,
    pub(crate) local: IpAddr,
    pub(crate) remote: IpAddr,
    options: TunnelOptions,
    /// The cookie that the port is marked with when we create it.
    pub(crate) owner: Cookie,
}

/// An interface type, a remote address and a UDP port. With the local address, these are what the
/// switch tells tunnels apart by.
pub(crate) type FarEnd<'a> = (&'a str, IpAddr, Option<u16>);

impl Tunnel {
    /// A tunnel with Neutron's name for its port.
    pub fn new(kind: TunnelType, local: IpAddr, remote: IpAddr, options: TunnelOptions) -> Self {
        let name = name::neutron(kind, remote, &remote.to_string()).into();
        // Elsewhere `false` is the switch's default, and saying so would rewrite the port for nothing.
        let may_default_to_csum = remote.is_ipv6() && kind != TunnelType::Gre;
        let csum = options.csum.filter(|&csum| csum || may_default_to_csum);
        let options = TunnelOptions { csum, ..options };
        Self {
            name,
            kind,
            local,
            remote,
            options,
            owner: Cookie::new(0),
        }
    }

    /// The port, for use in flows.
    pub fn port(&self) -> Port {
        Port::named(self.name.clone())
    }

    /// Another name for the port, derived from `seed`, for when its usual name is taken.
    pub(crate) fn other_name(&self, seed: &str) -> String {
        name::hashed(self.kind, seed)
    }

    pub(crate) fn owned_by(self, owner: Cookie) -> Self {
        Self { owner, ..self }
    }

    pub(crate) fn interface_type(&self) -> &'static str {
        match (self.kind, self.remote) {
            (TunnelType::Gre, IpAddr::V6(_)) => "ip6gre",
            (kind, _) => kind.as_str(),
        }
    }

    pub(crate) fn far_end(&self) -> FarEnd<'static> {
        let udp_port = match self.kind {
            TunnelType::Vxlan => Some(self.options.vxlan_udp_port),
            other => other.default_udp_port(),
        };
        (self.interface_type(), self.remote, udp_port)
    }

    /// The reverse of [`Self::interface_type`] and [`Self::interface_options`].
    pub(crate) fn from_interface(kind: &str, options: &BTreeMap<String, String>) -> Option<Self> {
        fn read<T: FromStr>(options: &BTreeMap<String, String>, key: &str) -> Option<T> {
            options.get(key)?.parse().ok()
        }
        let dscp = read(options, "tos").map(|tos: u8| Tos::Dscp(tos >> 2));
        let settings = TunnelOptions {
            vxlan_udp_port: read(options, "dst_port").unwrap_or(VXLAN_PORT),
            df_default: read(options, "df_default").unwrap_or(true),
            csum: read(options, "csum"),
            tos: dscp.or(options.get("tos").map(|_| Tos::Inherit)),
        };
        let kind = kind.trim_start_matches("ip6").parse().ok()?;
        let (local, remote) = (read(options, "local_ip")?, read(options, "remote_ip")?);
        Some(Self::new(kind, local, remote, settings))
    }

    pub(crate) fn interface_options(&self) -> BTreeMap<String, String> {
        let (kind, _, udp_port) = self.far_end();
        let tos = self.options.tos.map(|tos| match tos {
            Tos::Inherit => "inherit".to_owned(),
            Tos::Dscp(dscp) => (u16::from(dscp) << 2).to_string(),
        });
        let udp_port = udp_port.filter(|&port| Some(port) != self.kind.default_udp_port());
        let options = [
            ("csum", self.options.csum.map(|csum| csum.to_string())),
            ("df_default", Some(self.options.df_default.to_string())),
            ("dst_port", udp_port.map(|port| port.to_string())),
            ("egress_pkt_mark", Some("0".to_owned())),
            ("in_key", Some("flow".to_owned())),
            ("local_ip", Some(self.local.to_string())),
            ("out_key", Some("flow".to_owned())),
            (
                "packet_type",
                (kind == "ip6gre").then(|| "legacy_l2".to_owned()),
            ),
            ("remote_ip", Some(self.remote.to_string())),
            ("tos", tos),
        ];
        options
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect()
    }
}
