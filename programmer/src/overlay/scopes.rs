//! Splits an overlay into scopes, so that a change to one entry rebuilds only its own flows.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ofproto::{Cookie, FlowBuilder, MacAddr};

use super::Overlay;
use super::fdb::Fdb;
use super::flows::Pipeline;
use crate::{Contents, Error, TunnelType};

/// The smallest part of an overlay that changes by itself. The number is a network's local VLAN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Base,
    Tunnel(TunnelType, IpAddr),
    Inbound(u16),
    Unicast(u16, MacAddr),
    Arp(u16, Ipv4Addr),
    Flood(u16),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base => write!(f, "overlay"),
            Self::Tunnel(kind, host) => write!(f, "overlay/{kind}/{host}"),
            Self::Inbound(vlan) => write!(f, "overlay/vlan{vlan}"),
            Self::Unicast(vlan, mac) => write!(f, "overlay/vlan{vlan}/{mac}"),
            Self::Arp(vlan, address) => write!(f, "overlay/vlan{vlan}/{address}"),
            Self::Flood(vlan) => write!(f, "overlay/vlan{vlan}/flood"),
        }
    }
}

/// Adds what the scope holds now, which may be nothing.
pub(super) fn build(
    overlay: &Overlay,
    scope: Scope,
    cookie: Cookie,
    contents: &mut Contents,
) -> Result<(), Error> {
    let settings = &overlay.settings;
    let pipeline = Pipeline { settings, cookie };
    if scope == Scope::Base {
        contents.extras_mut().owned_cookie = Some(cookie);
        contents.extras_mut().is_unsure = overlay.is_unsure();
        for flow in pipeline.base() {
            contents.flows.push(flow.build()?);
        }
    }
    if let Scope::Tunnel(kind, host) = scope
        && let Some(tunnel) = overlay.tunnel(kind, host)
    {
        let owned = tunnel.clone().owned_by(cookie);
        contents.extras_mut().tunnels.push(owned);
    }
    if let Some(flow) = single_flow(overlay, scope, &pipeline) {
        contents.flows.push(flow.build()?);
    }
    Ok(())
}

/// Every scope but the base has at most one flow.
fn single_flow(overlay: &Overlay, scope: Scope, pipeline: &Pipeline<'_>) -> Option<FlowBuilder> {
    let port = |kind, host| Some(overlay.tunnel(kind, host)?.port());
    match scope {
        Scope::Tunnel(kind, host) => Some(pipeline.arrival(kind, port(kind, host)?)),
        Scope::Inbound(vlan) => Some(pipeline.inbound(overlay.fdbs.get(&vlan)?.network)),
        Scope::Unicast(vlan, mac) => {
            let fdb = overlay.fdbs.get(&vlan)?;
            let port = port(fdb.network.kind, fdb.host_of(mac)?)?;
            Some(pipeline.unicast(fdb.network, mac, port))
        }
        Scope::Arp(vlan, address) if overlay.settings.arp_responder => {
            let fdb = overlay.fdbs.get(&vlan)?;
            Some(pipeline.arp_reply(fdb.network, address, fdb.mac_of(address)?))
        }
        Scope::Flood(vlan) => {
            let Fdb { network, flood, .. } = overlay.fdbs.get(&vlan)?;
            let ports = flood.iter().filter_map(|&host| port(network.kind, host));
            (!flood.is_empty()).then(|| pipeline.flood(*network, ports))
        }
        Scope::Base | Scope::Arp(..) => None,
    }
}
