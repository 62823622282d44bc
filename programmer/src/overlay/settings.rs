//! The settings of an overlay's own host.

use std::net::IpAddr;
use std::sync::Arc;

use crate::{Tunnel, TunnelOptions, TunnelType};

/// What an overlay knows about its own host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Settings {
    pub(super) local_ip: IpAddr,
    pub(super) patch_port: Arc<str>,
    pub(super) arp_responder: bool,
    pub(super) tunnels: TunnelOptions,
}

impl Settings {
    /// For a host whose tunnels start at `local_ip`.
    pub fn new(local_ip: IpAddr) -> Self {
        Self {
            local_ip,
            patch_port: "patch-int".into(),
            arp_responder: false,
            tunnels: TunnelOptions::default(),
        }
    }

    /// The port that carries local traffic, tagged with local VLANs. The default is `patch-int`.
    pub fn patch_port(self, name: impl Into<Arc<str>>) -> Self {
        Self {
            patch_port: name.into(),
            ..self
        }
    }

    /// Whether the bridge answers ARP for remote addresses itself. By default it floods.
    pub fn arp_responder(self, arp_responder: bool) -> Self {
        Self {
            arp_responder,
            ..self
        }
    }

    /// How the tunnel ports encapsulate.
    pub fn tunnels(self, tunnels: TunnelOptions) -> Self {
        Self { tunnels, ..self }
    }

    pub(super) fn tunnel_to(
        &self,
        kind: TunnelType,
        host: IpAddr,
        spelling: Option<&str>,
    ) -> Tunnel {
        let mut tunnel = Tunnel::new(kind, self.local_ip, host, self.tunnels);
        if let Some(name) = spelling.and_then(|text| kind.port_name(text)) {
            tunnel.name = name.into();
        }
        tunnel
    }

    /// Fails with a warning if no tunnel can lead from `local_ip` to `remote`.
    pub(super) fn check_family(&self, remote: IpAddr) -> Result<(), String> {
        let local = self.local_ip;
        if remote.is_ipv4() == local.is_ipv4() {
            return Ok(());
        }
        Err(format!(
            "remote {remote} is skipped: it is not in the address family of local_ip {local}"
        ))
    }

    pub(super) fn reaches(&self, remote: IpAddr) -> bool {
        remote.is_ipv4() == self.local_ip.is_ipv4() && remote != self.local_ip
    }
}
