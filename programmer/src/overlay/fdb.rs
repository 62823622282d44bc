//! One network's forwarding database: who floods, and which MACs live behind which hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hashbrown::HashMap;
use ofproto::MacAddr;
use smallvec::SmallVec;

use super::FdbEntry;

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
    /// The host of each MAC.
    stations: HashMap<MacAddr, IpAddr>,
    /// Each MAC's addresses, with the number of each claim. The unicast flow stays until the last
    /// of them is removed.
    addresses: BTreeMap<(MacAddr, IpAddr), u64>,
    /// The claims on each address. The latest answers for it.
    claimants: BTreeMap<(Ipv4Addr, u64), MacAddr>,
    claims: u64,
}

impl Fdb {
    pub(super) fn host_of(&self, mac: MacAddr) -> Option<IpAddr> {
        self.stations.get(&mac).copied()
    }

    pub(super) fn mac_of(&self, address: Ipv4Addr) -> Option<MacAddr> {
        let mut claims = self.claimants.range((address, 0)..=(address, u64::MAX));
        claims.next_back().map(|(_, &mac)| mac)
    }

    fn addresses_of(&self, mac: MacAddr) -> impl Iterator<Item = IpAddr> {
        let (first, last) = (Ipv4Addr::UNSPECIFIED, Ipv6Addr::from_bits(u128::MAX));
        let held = (self.addresses).range((mac, first.into())..=(mac, last.into()));
        held.map(|(&(_, address), _)| address)
    }

    /// Everything in the database, as the effects of adding it, in order.
    pub(super) fn entries(&self) -> impl Iterator<Item = Effect> + use<> {
        let mut macs: Vec<MacAddr> = self.stations.keys().copied().collect();
        let mut addresses: Vec<Ipv4Addr> = self.claimants.keys().map(|key| key.0).collect();
        macs.sort_unstable();
        addresses.dedup();
        let unicast = macs.into_iter().map(Effect::Unicast);
        unicast
            .chain(addresses.into_iter().map(Effect::Arp))
            .chain([Effect::Flood])
    }

    /// Every entry, with its host.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (IpAddr, FdbEntry)> {
        let macs = self.stations.iter().flat_map(|(&mac, &host)| {
            let mut addresses = self.addresses_of(mac);
            let first = addresses.next().unwrap_or(Ipv4Addr::UNSPECIFIED.into());
            let addresses = [first].into_iter().chain(addresses);
            addresses.map(move |address| (host, FdbEntry::Mac(mac, address)))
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
            .chain(self.stations.values().copied())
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
            self.stations.insert(mac, host);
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
            if self.addresses_of(mac).next().is_none() {
                self.forget(mac, effects);
            }
        }
    }

    pub(super) fn add_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        let answers = matches!(address, IpAddr::V4(address) if self.mac_of(address) == Some(mac));
        if answers || address.is_unspecified() || !self.stations.contains_key(&mac) {
            return;
        }
        self.claims += 1;
        let earlier = self.addresses.insert((mac, address), self.claims);
        if let IpAddr::V4(address) = address {
            if let Some(claim) = earlier {
                self.claimants.remove(&(address, claim));
            }
            self.claimants.insert((address, self.claims), mac);
            effects.push(Effect::Arp(address));
        }
    }

    pub(super) fn remove_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        if let (Some(claim), IpAddr::V4(address)) =
            (self.addresses.remove(&(mac, address)), address)
        {
            self.claimants.remove(&(address, claim));
            effects.push(Effect::Arp(address));
        }
    }

    pub(super) fn forget(&mut self, mac: MacAddr, effects: &mut Effects) {
        if let Some(host) = self.stations.remove(&mac) {
            effects.extend([Effect::Releases(host), Effect::Unicast(mac)]);
            for address in self.addresses_of(mac).collect::<SmallVec<[IpAddr; 2]>>() {
                self.remove_address(mac, address, effects);
            }
        }
    }
}
