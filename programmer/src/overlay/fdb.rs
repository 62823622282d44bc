//! One network's forwarding database: who floods, and which MACs live behind which hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hashbrown::HashMap;
use ofproto::MacAddr;
use smallvec::SmallVec;

use super::scopes::Scope;
use super::{FdbEntry, Network};

/// What an edit of the database means for the bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Changes(Scope),
    /// One more entry needs the tunnel to this host.
    Uses(IpAddr),
    /// One entry fewer needs it.
    Releases(IpAddr),
}

pub(super) type Effects = SmallVec<[Effect; 4]>;

#[derive(Clone, Debug)]
pub(super) struct Fdb {
    pub(super) id: String,
    pub(super) network: Network,
    pub(super) flood: BTreeSet<IpAddr>,
    /// The host of each MAC.
    hosts: HashMap<MacAddr, IpAddr>,
    /// Each MAC's addresses, with the serial number that each was added under.
    addresses: BTreeMap<(MacAddr, IpAddr), u64>,
    /// The same pairs by IPv4 address. The ARP responder answers with the MAC that was added last.
    macs: BTreeMap<(Ipv4Addr, u64), MacAddr>,
    serial: u64,
}

impl Fdb {
    pub(super) fn new(id: &str, network: Network) -> Self {
        Self {
            id: id.to_owned(),
            network,
            flood: BTreeSet::new(),
            hosts: HashMap::new(),
            addresses: BTreeMap::new(),
            macs: BTreeMap::new(),
            serial: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.flood.is_empty() && self.hosts.is_empty()
    }

    pub(super) fn host_of(&self, mac: MacAddr) -> Option<IpAddr> {
        self.hosts.get(&mac).copied()
    }

    pub(super) fn mac_of(&self, address: Ipv4Addr) -> Option<MacAddr> {
        let mut macs = self.macs.range((address, 0)..=(address, u64::MAX));
        macs.next_back().map(|(_, &mac)| mac)
    }

    fn addresses_of(&self, mac: MacAddr) -> impl Iterator<Item = IpAddr> {
        let (first, last) = (Ipv4Addr::UNSPECIFIED, Ipv6Addr::from_bits(u128::MAX));
        let held = (self.addresses).range((mac, first.into())..=(mac, last.into()));
        held.map(|(&(_, address), _)| address)
    }

    /// Every scope of the network, in an order that depends only on the entries.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        let vlan = self.network.local_vlan;
        let mut scopes = vec![Scope::Inbound(vlan), Scope::Flood(vlan)];
        scopes.extend(self.hosts.keys().map(|&mac| Scope::Unicast(vlan, mac)));
        scopes.extend(self.macs.keys().map(|&(ip, _)| Scope::Arp(vlan, ip)));
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    pub(super) fn macs(&self) -> impl Iterator<Item = MacAddr> {
        self.hosts.keys().copied()
    }

    /// A MAC's entries, with their host.
    pub(super) fn entries_of(&self, mac: MacAddr) -> impl Iterator<Item = (IpAddr, FdbEntry)> {
        self.host_of(mac).into_iter().flat_map(move |host| {
            let mut addresses = self.addresses_of(mac);
            let first = addresses.next().unwrap_or(Ipv4Addr::UNSPECIFIED.into());
            let addresses = [first].into_iter().chain(addresses);
            addresses.map(move |address| (host, FdbEntry::Mac(mac, address)))
        })
    }

    /// The effects of removing the whole network.
    pub(super) fn removal(&self) -> impl Iterator<Item = Effect> {
        let hosts = self.flood.iter().chain(self.hosts.values());
        let scopes = self.scopes().into_iter().map(Effect::Changes);
        scopes.chain(hosts.map(|&host| Effect::Releases(host)))
    }

    /// Adding a MAC that is behind another host moves it, and drops its old addresses.
    pub(super) fn add(&mut self, host: IpAddr, entry: FdbEntry, effects: &mut Effects) {
        let FdbEntry::Mac(mac, address) = entry else {
            if self.flood.insert(host) {
                effects.extend([Effect::Uses(host), self.changes(entry)]);
            }
            return;
        };
        if self.host_of(mac) != Some(host) {
            self.remove_mac(mac, effects);
            self.hosts.insert(mac, host);
            effects.extend([Effect::Uses(host), self.changes(entry)]);
        }
        self.add_address(mac, address, effects);
    }

    /// A MAC stays until its last address is removed. If it has moved to another host, the
    /// removal came late and changes nothing.
    pub(super) fn remove(&mut self, host: IpAddr, entry: FdbEntry, effects: &mut Effects) {
        match entry {
            FdbEntry::Flood => {
                if self.flood.remove(&host) {
                    effects.extend([Effect::Releases(host), self.changes(entry)]);
                }
            }
            FdbEntry::Mac(mac, address) if self.host_of(mac) == Some(host) => {
                self.remove_address(mac, address, effects);
                if self.addresses_of(mac).next().is_none() {
                    self.remove_mac(mac, effects);
                }
            }
            FdbEntry::Mac(..) => {}
        }
    }

    fn changes(&self, entry: FdbEntry) -> Effect {
        Effect::Changes(match entry {
            FdbEntry::Flood => Scope::Flood(self.network.local_vlan),
            FdbEntry::Mac(mac, _) => Scope::Unicast(self.network.local_vlan, mac),
        })
    }

    pub(super) fn add_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        let is_latest = matches!(address, IpAddr::V4(ip) if self.mac_of(ip) == Some(mac));
        if is_latest || address.is_unspecified() || !self.hosts.contains_key(&mac) {
            return;
        }
        self.remove_address(mac, address, effects);
        self.serial += 1;
        self.addresses.insert((mac, address), self.serial);
        if let IpAddr::V4(ip) = address {
            self.macs.insert((ip, self.serial), mac);
            effects.push(Effect::Changes(Scope::Arp(self.network.local_vlan, ip)));
        }
    }

    pub(super) fn remove_address(&mut self, mac: MacAddr, address: IpAddr, effects: &mut Effects) {
        if let Some(serial) = self.addresses.remove(&(mac, address))
            && let IpAddr::V4(ip) = address
        {
            self.macs.remove(&(ip, serial));
            effects.push(Effect::Changes(Scope::Arp(self.network.local_vlan, ip)));
        }
    }

    pub(super) fn remove_mac(&mut self, mac: MacAddr, effects: &mut Effects) {
        if let Some(host) = self.hosts.remove(&mac) {
            let unicast = Scope::Unicast(self.network.local_vlan, mac);
            effects.extend([Effect::Releases(host), Effect::Changes(unicast)]);
            for address in self.addresses_of(mac).collect::<SmallVec<[IpAddr; 2]>>() {
                self.remove_address(mac, address, effects);
            }
        }
    }
}
