//! Reads a network's entries back from the flows that were made of them.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::action::Action;
use ofproto::field::{ARP_SHA, ARP_TPA, ETH_DST, Field, TUN_ID, VLAN_VID};
use ofproto::{Flow, MacAddr};

use super::FdbEntry;
use super::flows::{ARP_RESPONDER, FLOOD, UNICAST, table_for};
use crate::{Contents, TunnelType};

const VLAN_ID_MASK: u16 = 0xfff;

/// An overlay's flows, by the network that they are for.
pub(super) struct Recollection<'a> {
    /// The local VLAN of each VXLAN segment, which may have changed since.
    vlans: HashMap<u64, u16>,
    /// By table and local VLAN.
    flows: HashMap<(u8, u16), Vec<&'a Flow>>,
    remotes: HashMap<&'a Arc<str>, IpAddr>,
}

impl<'a> Recollection<'a> {
    pub(super) fn of(earlier: &'a Contents) -> Self {
        let vlan_of = |bytes: [u8; 2]| u16::from_be_bytes(bytes) & VLAN_ID_MASK;
        let (mut vlans, mut flows) = (HashMap::new(), HashMap::<_, Vec<&Flow>>::new());
        for flow in earlier.flows() {
            let table = flow.view().table();
            if table == table_for(TunnelType::Vxlan) {
                let segment = matched(flow, TUN_ID).map(u64::from_be_bytes);
                vlans.extend(segment.zip(set(flow, VLAN_VID).map(vlan_of)));
            } else if let Some(vlan) = matched(flow, VLAN_VID).map(vlan_of) {
                flows.entry((table, vlan)).or_default().push(flow);
            }
        }
        let remotes = earlier
            .tunnels()
            .iter()
            .map(|it| (&it.name, it.remote))
            .collect();
        Self {
            vlans,
            flows,
            remotes,
        }
    }

    pub(super) fn entries(&self, segment: u32) -> Vec<(IpAddr, FdbEntry)> {
        let Some(&vlan) = self.vlans.get(&u64::from(segment)) else {
            return Vec::new();
        };
        let ours = |table| {
            self.flows
                .get(&(table, vlan))
                .into_iter()
                .flatten()
                .copied()
        };
        let hosts = |flow: &'a Flow| {
            flow.port_names()
                .filter_map(|it| self.remotes.get(it).copied())
        };

        let floods = ours(FLOOD)
            .flat_map(hosts)
            .map(|host| (host, FdbEntry::Flood));
        let macs: HashMap<MacAddr, IpAddr> = ours(UNICAST)
            .filter_map(|it| Some((matched::<6>(it, ETH_DST)?.into(), hosts(it).next()?)))
            .collect();
        let addresses = ours(ARP_RESPONDER).filter_map(|flow| {
            let (mac, address) = (
                set::<6>(flow, ARP_SHA)?.into(),
                matched::<4>(flow, ARP_TPA)?,
            );
            Some((*macs.get(&mac)?, FdbEntry::Mac(mac, address.into())))
        });
        let bare = (macs.iter())
            .map(|(&mac, &host)| (host, FdbEntry::Mac(mac, Ipv4Addr::UNSPECIFIED.into())));
        floods.chain(bare).chain(addresses).collect()
    }
}

fn matched<const N: usize>(flow: &Flow, field: impl Into<Field>) -> Option<[u8; N]> {
    flow.view().matching().get(field)?.value().try_into().ok()
}

fn set<const N: usize>(flow: &Flow, field: impl Into<Field>) -> Option<[u8; N]> {
    let field = field.into();
    flow.view()
        .instructions()
        .applied()
        .iter()
        .find_map(|action| match action {
            Action::SetField(it) if it.field() == field => it.value()[..].try_into().ok(),
            _ => None,
        })
}
