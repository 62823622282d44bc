//! The ports that have joined a network, as their `external_ids` say.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::MacAddr;
use ovsdb_proto::Uuid;
use twox_hash::XxHash3_128;

use super::Layout;
use crate::TunnelType;
use crate::overlay::entry::{parse_address, parse_mac, quoted};
use crate::overlay::fleet::{Offer, Stamp};
use crate::overlay::{FdbEntry, Network, OverlayError};
use crate::vswitch::{BridgeRecord, Interface, suggest_name};

/// The key in an interface's `external_ids` that names its network.
pub const NETWORK_KEY: &str = "flow-sync-network";
const MAC_KEY: &str = "attached-mac";
const ADDRESS_KEY: &str = "ip-address";
/// Under this key we note when the port joined, so that a restart does not make its claim newer.
pub(super) const JOINED_KEY: &str = "flow-sync-joined";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub(super) interface: Arc<Interface>,
    pub(super) network: Network,
    pub(super) mac: Option<MacAddr>,
    address: IpAddr,
    since: Stamp,
    /// It changes if this is another port by now, or the same with another network or MAC.
    identity: u64,
}

impl Member {
    /// The value of [`JOINED_KEY`].
    pub(super) fn mark(&self) -> String {
        format!("{}-{:x}", self.since, self.identity)
    }

    /// Whether the switch could not make it, as when its VM has stopped and taken the device away.
    fn has_failed(&self) -> bool {
        self.interface.ofport == Some(-1)
    }
}

/// The members, in order of name, and what is wrong with any port.
#[derive(Debug, Default)]
pub(super) struct Members {
    pub(super) all: Vec<Member>,
    pub(super) faults: Vec<String>,
}

impl Members {
    /// `self` has the times that may not be in the database yet. `patch` is no member.
    pub(super) fn read_again(
        &self,
        bridge: &BridgeRecord,
        patch: &str,
        layout: &Layout,
        now: Stamp,
    ) -> Self {
        let times: HashMap<u64, Stamp> =
            self.all.iter().map(|it| (it.identity, it.since)).collect();
        let mut sizes: HashMap<Uuid, usize> = HashMap::new();
        for interface in &bridge.interfaces {
            *sizes.entry(interface.port_uuid).or_default() += 1;
        }
        let mut members = Self::default();
        for interface in bridge.interfaces.iter().filter(|it| *it.name != *patch) {
            let Some(name) = interface.external_ids.get(NETWORK_KEY) else {
                if *interface.name != *bridge.name {
                    let name = quoted(&interface.name);
                    members.faults.push(format!(
                        "port {name}: it passes nothing, as its interface has no external_ids:{NETWORK_KEY}"
                    ));
                }
                continue;
            };
            let mut faults = Vec::new();
            match layout
                .networks
                .get(name)
                .or_else(|| layout.networks.get(name.trim()))
            {
                None => faults.push(unknown(name, &layout.networks)),
                Some(_) if sizes[&interface.port_uuid] > 1 => {
                    faults.push(
                        "it passes nothing, as it is in a bond; give the network a plain port"
                            .to_owned(),
                    );
                }
                Some(&network) => {
                    let mut member = read(interface, network, layout, &mut faults);
                    let noted = noted_time(&member).or(times.get(&member.identity).copied());
                    member.since = noted.unwrap_or(now);
                    members.all.push(member);
                }
            }
            let named = |fault| format!("port {}: {fault}", quoted(&interface.name));
            members.faults.extend(faults.into_iter().map(named));
        }
        members.note_shared_macs();
        members
    }

    fn note_shared_macs(&mut self) {
        let winners = self.by_mac();
        let outdone = |member: &Member| {
            let winner = winners.get(&(member.network.local_vlan, member.mac?))?;
            (winner.identity != member.identity && !member.has_failed()).then(|| {
                let [name, other] = [member, winner].map(|it| quoted(&it.interface.name));
                format!("port {name}: it gets no unicast, as port {other} has its {MAC_KEY} too")
            })
        };
        let faults = Vec::from_iter(self.all.iter().filter_map(outdone));
        self.faults.extend(faults);
    }

    /// It asks for the networks of all the `layouts`.
    pub(super) fn offer<'a>(&self, layouts: impl Iterator<Item = &'a Arc<Layout>>) -> Offer {
        let (mut offer, is_shared) = (Offer::default(), |it: Network| it.kind == TunnelType::Vxlan);
        for (name, network) in layouts
            .flat_map(|it| &it.networks)
            .filter(|it| is_shared(*it.1))
        {
            offer.add_network(network.segment_id, name);
        }
        for member in self
            .all
            .iter()
            .filter(|it| is_shared(it.network) && !it.has_failed())
        {
            offer.add_flood(member.network.segment_id);
            if let Some(mac) = member.mac {
                offer.add_mac(member.network.segment_id, mac, member.address, member.since);
            }
        }
        offer
    }

    /// The member that has each MAC of each VLAN. Of two, it is the later.
    pub(super) fn by_mac(&self) -> BTreeMap<(u16, MacAddr), &Member> {
        let mut members = Vec::from_iter(self.all.iter().filter(|it| !it.has_failed()));
        members.sort_by_key(|it| it.since);
        let keyed = members
            .into_iter()
            .filter_map(|it| Some(((it.network.local_vlan, it.mac?), it)));
        keyed.collect()
    }
}

fn read(
    interface: &Arc<Interface>,
    network: Network,
    layout: &Layout,
    faults: &mut Vec<String>,
) -> Member {
    let value = |key: &str| {
        interface
            .external_ids
            .get(key)
            .map(|it| it.trim())
            .filter(|it| !it.is_empty())
    };
    let mut skip = |key: &str, error: OverlayError| {
        faults.push(format!("its {key} is ignored: {error}"));
    };
    let none: IpAddr = Ipv4Addr::UNSPECIFIED.into();
    let unicast = |text| {
        let mac = parse_mac(text)?;
        let checked = FdbEntry::Mac(mac, none).checked();
        checked
            .map(|_| mac)
            .map_err(|_| OverlayError(format!("{mac} is not a unicast MAC")))
    };
    let mac = value(MAC_KEY).and_then(|it| unicast(it).map_err(|it| skip(MAC_KEY, it)).ok());
    let address = value(ADDRESS_KEY)
        .and_then(|it| parse_address(it).map_err(|it| skip(ADDRESS_KEY, it)).ok());
    let mut member = Member {
        interface: interface.clone(),
        network,
        mac,
        address: address.filter(|it| !it.is_unspecified()).unwrap_or(none),
        since: 0,
        identity: 0,
    };
    if member.has_failed() {
        let error = interface.error.as_deref().unwrap_or("see the switch's log");
        faults.push(format!(
            "it is not published, as the switch could not make it: {}",
            error.trim_end().escape_debug()
        ));
    }
    // A tool that moves a VM may copy all of its port's keys, ours too.
    let identity = format!(
        "{} {} {} {} {} {}",
        layout.overlay.local_ip,
        interface.uuid,
        network.kind,
        network.segment_id,
        mac.map(|it| it.to_string()).unwrap_or_default(),
        member.has_failed()
    );
    member.identity = XxHash3_128::oneshot(identity.as_bytes()) as u64;
    member
}

fn noted_time(member: &Member) -> Option<Stamp> {
    let (since, identity) = member
        .interface
        .external_ids
        .get(JOINED_KEY)?
        .split_once('-')?;
    let since: Stamp = since.parse().ok()?;
    (u64::from_str_radix(identity, 16) == Ok(member.identity) && since < 1 << 47).then_some(since)
}

fn unknown(name: &str, networks: &BTreeMap<String, Network>) -> String {
    let hint = suggest_name(name, networks.keys().map(String::as_str));
    format!(
        "it passes nothing, as the file that is in force has no network {}{hint}; correct its {NETWORK_KEY}, or add the network",
        quoted(name)
    )
}
