//! Tunnel ports as desired state.

mod name;
mod plan;
mod transact;

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use ofproto::{Cookie, Port};

pub(crate) use plan::{PortEdit, TunnelPlan, TunnelPlanner};
pub(crate) use transact::{deletion, provision};

use crate::inventory::Interface;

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

    fn default_udp_port(self) -> Option<u16> {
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
    csum: bool,
    tos: Option<Tos>,
}

impl Default for TunnelOptions {
    fn default() -> Self {
        Self {
            vxlan_udp_port: VXLAN_PORT,
            df_default: true,
            csum: false,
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

    /// Whether the outer header has a checksum. By default it has none.
    pub fn csum(self, csum: bool) -> Self {
        Self { csum, ..self }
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
    kind: TunnelType,
    local: IpAddr,
    remote: IpAddr,
    options: TunnelOptions,
    /// The cookie that the port is marked with when we create it.
    pub(crate) owner: Cookie,
}

/// What makes two ports one tunnel to the switch, apart from the local address.
type FarEnd<'a> = (&'a str, IpAddr, Option<u16>);

impl Tunnel {
    /// A tunnel with Neutron's name for its port.
    pub fn new(kind: TunnelType, local: IpAddr, remote: IpAddr, options: TunnelOptions) -> Self {
        let name = name::neutron(kind, remote, &remote.to_string()).into();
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

    pub(crate) fn owned_by(self, owner: Cookie) -> Self {
        Self { owner, ..self }
    }

    fn interface_type(&self) -> &'static str {
        match (self.kind, self.remote) {
            (TunnelType::Gre, IpAddr::V6(_)) => "ip6gre",
            (kind, _) => kind.as_str(),
        }
    }

    fn far_end(&self) -> FarEnd<'static> {
        let udp_port = match self.kind {
            TunnelType::Vxlan => Some(self.options.vxlan_udp_port),
            other => other.default_udp_port(),
        };
        (self.interface_type(), self.remote, udp_port)
    }

    fn interface_options(&self) -> BTreeMap<String, String> {
        let (kind, _, udp_port) = self.far_end();
        let tos = self.options.tos.map(|tos| match tos {
            Tos::Inherit => "inherit".to_owned(),
            Tos::Dscp(dscp) => (u16::from(dscp) << 2).to_string(),
        });
        let udp_port = udp_port.filter(|&port| Some(port) != self.kind.default_udp_port());
        let options = [
            ("csum", self.options.csum.then(|| "true".to_owned())),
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

/// The far end of an Ethernet tunnel that takes its key from flows, as ours do.
fn far_end_of(interface: &Interface) -> Option<FarEnd<'_>> {
    let option = |key: &str| interface.options.get(key).map(String::as_str);
    let keyed_by_flow = |key: &str| option(key).or(option("key")) == Some("flow");
    let ethernet = option("packet_type").is_none_or(|packets| packets != "legacy_l3");
    if !(keyed_by_flow("in_key") && keyed_by_flow("out_key") && ethernet) {
        return None;
    }
    let default_port = interface
        .kind
        .parse()
        .ok()
        .and_then(TunnelType::default_udp_port);
    let udp_port = default_port.map(|default| {
        option("dst_port")
            .and_then(|port| port.parse().ok())
            .unwrap_or(default)
    });
    Some((
        &interface.kind,
        option("remote_ip")?.parse().ok()?,
        udp_port,
    ))
}
