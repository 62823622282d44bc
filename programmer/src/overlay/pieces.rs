//! An overlay as desired state: whole, or as the pieces that have changed.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ofproto::{Cookie, MacAddr};

use super::fdb::Effect;
use super::flows::Pipeline;
use super::{DEFAULT_COOKIE, Overlay};
use crate::desired::Contents;
use crate::driver::{Programmer, Revision};
use crate::error::Error;
use crate::tunnel::TunnelType;

/// The smallest part that changes by itself. Each is a scope; networks go by their local VLAN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Piece {
    Base,
    Tunnel(TunnelType, IpAddr),
    Inbound(u16),
    Unicast(u16, MacAddr),
    Arp(u16, Ipv4Addr),
    Flood(u16),
}

impl Piece {
    pub(super) fn of(vlan: u16, effect: Effect) -> Option<Self> {
        match effect {
            Effect::Flood => Some(Self::Flood(vlan)),
            Effect::Unicast(mac) => Some(Self::Unicast(vlan, mac)),
            Effect::Arp(address) => Some(Self::Arp(vlan, address)),
            Effect::Uses(_) | Effect::Releases(_) => None,
        }
    }
}

impl fmt::Display for Piece {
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

impl Overlay {
    /// Hands the bridge what has changed since the last call, as one transaction.
    ///
    /// The overlay uses the scopes whose names start with `overlay`, so a bridge takes one overlay.
    /// It owns the programmer's cookie, or else [`DEFAULT_COOKIE`]. A flow that the switch refuses
    /// is held and tried again, so the switch catches up with the overlay when it can.
    ///
    /// # Errors
    ///
    /// As [`Transaction::submit`](crate::Transaction::submit). The next call includes these changes.
    pub fn submit(&mut self, bridge: &Programmer) -> Result<Revision, Error> {
        let cookie = bridge.cookie().unwrap_or(DEFAULT_COOKIE);
        let mut transaction = bridge.transaction();
        transaction.hold_refused();
        for &piece in &self.changed {
            let mut contents = Contents::default();
            self.build(piece, cookie, &mut contents)?;
            transaction.replace(piece.to_string(), contents);
        }
        let revision = transaction.submit()?;
        self.changed.clear();
        Ok(revision)
    }

    /// The whole overlay as the contents of one scope, which owns `cookie`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidFlow`] if no flow can have this cookie.
    pub fn contents(&self, cookie: Cookie) -> Result<Contents, Error> {
        let tunnels = self
            .tunnels
            .keys()
            .map(|&(kind, host)| Piece::Tunnel(kind, host));
        let networks = self.networks.iter().flat_map(|(&vlan, (_, fdb))| {
            [Piece::Inbound(vlan)].into_iter().chain(
                fdb.entries()
                    .filter_map(move |entry| Piece::of(vlan, entry)),
            )
        });
        let mut contents = Contents::default();
        for piece in [Piece::Base].into_iter().chain(tunnels).chain(networks) {
            self.build(piece, cookie, &mut contents)?;
        }
        Ok(contents)
    }

    /// Adds what the piece holds now, which may be nothing.
    fn build(&self, piece: Piece, cookie: Cookie, contents: &mut Contents) -> Result<(), Error> {
        let pipeline = Pipeline {
            settings: &self.settings,
            cookie,
        };
        let tunnel = |kind: TunnelType, host: IpAddr| {
            self.tunnels.get(&(kind, host)).map(|(tunnel, _)| tunnel)
        };
        let flow = match piece {
            Piece::Base => {
                contents.extras_mut().owned_cookie = Some(cookie);
                return pipeline
                    .base()
                    .into_iter()
                    .try_for_each(|flow| push(contents, flow));
            }
            Piece::Tunnel(kind, host) => tunnel(kind, host).map(|tunnel| {
                contents
                    .extras_mut()
                    .tunnels
                    .push(tunnel.clone().owned_by(cookie));
                pipeline.arrival(kind, tunnel.port())
            }),
            Piece::Inbound(vlan) => self
                .networks
                .get(&vlan)
                .map(|(network, _)| pipeline.inbound(*network)),
            Piece::Unicast(vlan, mac) => self.networks.get(&vlan).and_then(|(network, fdb)| {
                Some(pipeline.unicast(
                    *network,
                    mac,
                    tunnel(network.kind, fdb.host_of(mac)?)?.port(),
                ))
            }),
            Piece::Arp(vlan, address) => (self
                .networks
                .get(&vlan)
                .filter(|_| self.settings.arp_responder))
            .and_then(|(network, fdb)| {
                Some(pipeline.arp_reply(*network, address, fdb.mac_of(address)?))
            }),
            Piece::Flood(vlan) => self
                .networks
                .get(&vlan)
                .filter(|(_, fdb)| !fdb.flood.is_empty())
                .map(|(network, fdb)| {
                    let ports = fdb
                        .flood
                        .iter()
                        .filter_map(|&host| Some(tunnel(network.kind, host)?.port()));
                    pipeline.flood(*network, ports)
                }),
        };
        flow.map_or(Ok(()), |flow| push(contents, flow))
    }
}

fn push(contents: &mut Contents, flow: ofproto::FlowBuilder) -> Result<(), Error> {
    contents.flows.push(flow.build()?);
    Ok(())
}
