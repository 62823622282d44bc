//! One network's forwarding database: who floods, and which MACs live behind which hosts.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use hashbrown::HashMap;
use ofproto::MacAddr;
use smallvec::SmallVec;

use super::FdbEntry;

#[derive(Clone, Debug)]
struct Station {
    host: IpAddr,
    /// The unicast flow stays until the last of these is removed.
    addresses: SmallVec<[IpAddr; 1]>,
}

/// What a change to the database has touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Flood,
    Unicast(MacAddr),
    Arp(Ipv4Addr),
    /// One more entry, or one fewer, needs the tunnel to this host.
    Uses(IpAddr),
    Releases(IpAddr),
}

pub(super) type Effects = SmallVec<[Effect; 4]>;

#[derive(Clone, Debug, Default)]
pub(super) struct Fdb {
    pub(super) flood: BTreeSet<IpAddr>,
    stations: HashMap<MacAddr, Station>,
    /// The MACs that have each address. The latest answers for it.
    claimants: HashMap<Ipv4Addr, SmallVec<[MacAddr; 1]>>,
}

impl Fdb {
    pub(super) fn host_of(&self, mac: MacAddr) -> Option<IpAddr> {
        self.stations.get(&mac).map(|station| station.host)
    }

    pub(super) fn mac_of(&self, address: Ipv4Addr) -> Option<MacAddr> {
        self.claimants.get(&address)?.last().copied()
    }

    /// Everything in the database, as the effects of adding it, in order.
    pub(super) fn entries(&self) -> impl Iterator<Item = Effect> + use<> {
        let mut macs: Vec<MacAddr> = self.stations.keys().copied().collect();
        let mut addresses: Vec<Ipv4Addr> = self.claimants.keys().copied().collect();
        macs.sort_unstable();
        addresses.sort_unstable();
        let unicast = macs.into_iter().map(Effect::Unicast);
        unicast
            .chain(addresses.into_iter().map(Effect::Arp))
            .chain([Effect::Flood])
    }

    /// Every entry, with its host.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (IpAddr, FdbEntry)> {
        let macs = self.stations.iter().flat_map(|(&mac, station)| {
            let none = station
                .addresses
                .is_empty()
                .then_some(Ipv4Addr::UNSPECIFIED.into());
            station
                .addresses
                .iter()
                .copied()
                .chain(none)
                .map(move |address| (station.host, FdbEntry::Mac(mac, address)))
        });
        self.flood
            .iter()
            .map(|&host| (host, FdbEntry::Flood))
            .chain(macs)
    }

    /// The host of every flood member and every MAC, with repeats.
    pub(super) fn hosts(&self) -> impl Iterator<Item = IpAddr> {
        self.flood
            .iter()
            .copied()
            .chain(self.stations.values().map(|station| station.host))
    }

    pub(super) fn add_flood(&mut self, host: IpAddr, effects: &mut Effects) {
        if self.flood.insert(host) {
            effects.extend([Effect::Uses(host), Effect::Flood]);
        }
    }

    pub(super) fn remove_flood(&mut self, host: IpAddr, effects: &mut Effects) {
        if self.flood.remove(&host) {
            effects.extend([Effect::Releases(host), Effect::Flood]);
        }
    }

    /// Adding a MAC behind another host moves it, and leaves its old addresses behind.
    pub(super) fn add_mac(
        &mut self,
        host: IpAddr,
        mac: MacAddr,
        address: IpAddr,
        effects: &mut Effects,
    ) {
        if self.host_of(mac) != Some(host) {
            self.forget(mac, effects);
            self.stations.insert(
                mac,
                Station {
                    host,
                    addresses: SmallVec::new(),
                },
            );
            effects.extend([Effect::Uses(host), Effect::Unicast(mac)]);
        }
        self.add_address(mac, address, effects);
    }

    /// A remove from a host that the MAC has left is late, and changes nothing.
    pub(super) fn remove_mac(
        &mut self,
        host: IpAddr,
        mac: MacAddr,
        address: IpAddr,
        effects: &mut Effects,
    ) {
        if self.host_of(mac) == Some(host) {
            self.remove_address(mac, address, effects);
            if self
                .stations
                .get(&mac)
                .is_some_and(|station| station.addresses.is_empty())
            {
                self.forget(mac, effects);
            }
        }
    }

    pub(super) fn add_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        let Some(station) = self
            .stations
            .get_mut(&mac)
            .filter(|_| !address.is_unspecified())
        else {
            return;
        };
        if !station.addresses.contains(&address) {
            station.addresses.push(address);
        }
        if let IpAddr::V4(address) = address
            && self.mac_of(address) != Some(mac)
        {
            let claimants = self.claimants.entry(address).or_default();
            claimants.retain(|claimant| *claimant != mac);
            claimants.push(mac);
            effects.push(Effect::Arp(address));
        }
    }

    pub(super) fn remove_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        if let Some(station) = self.stations.get_mut(&mac) {
            station.addresses.retain(|other| *other != address);
            self.unclaim(mac, address, effects);
        }
    }

    pub(super) fn forget(&mut self, mac: MacAddr, effects: &mut Effects) {
        if let Some(station) = self.stations.remove(&mac) {
            effects.extend([Effect::Releases(station.host), Effect::Unicast(mac)]);
            station
                .addresses
                .into_iter()
                .for_each(|address| self.unclaim(mac, address, effects));
        }
    }

    fn unclaim(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        if let IpAddr::V4(address) = address
            && let Some(claimants) = self.claimants.get_mut(&address)
        {
            claimants.retain(|claimant| *claimant != mac);
            if claimants.is_empty() {
                self.claimants.remove(&address);
            }
            effects.push(Effect::Arp(address));
        }
    }
}
