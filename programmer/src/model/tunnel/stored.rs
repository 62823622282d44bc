//! A tunnel as a state folder keeps it.

use std::net::IpAddr;
use std::sync::Arc;

use ofproto::Cookie;
use serde::{Deserialize, Serialize};

use super::{Tos, Tunnel, TunnelOptions};

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredTunnel {
    name: Arc<str>,
    kind: String,
    local: IpAddr,
    remote: IpAddr,
    vxlan_udp_port: u16,
    df_default: bool,
    csum: Option<bool>,
    inherits_tos: bool,
    dscp: Option<u8>,
    owner: u64,
}

impl StoredTunnel {
    pub(crate) fn new(tunnel: &Tunnel) -> Self {
        let options = tunnel.options;
        Self {
            name: tunnel.name.clone(),
            kind: tunnel.kind.to_string(),
            local: tunnel.local,
            remote: tunnel.remote,
            vxlan_udp_port: options.vxlan_udp_port,
            df_default: options.df_default,
            csum: options.csum,
            inherits_tos: options.tos == Some(Tos::Inherit),
            dscp: match options.tos {
                Some(Tos::Dscp(dscp)) => Some(dscp),
                _ => None,
            },
            owner: tunnel.owner.get(),
        }
    }

    pub(crate) fn into_tunnel(self) -> Option<Tunnel> {
        Some(Tunnel {
            name: self.name,
            kind: self.kind.parse().ok()?,
            local: self.local,
            remote: self.remote,
            options: TunnelOptions {
                vxlan_udp_port: self.vxlan_udp_port,
                df_default: self.df_default,
                csum: self.csum,
                tos: (self.dscp.map(Tos::Dscp)).or(self.inherits_tos.then_some(Tos::Inherit)),
            },
            owner: Cookie::new(self.owner),
        })
    }
}
