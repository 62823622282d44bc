//! What the host remembers of its networks, in the integration bridge's `external_ids`.
//!
//! It is there because it must last just as long as the ports' tags do, with or without a state
//! folder, and because `doctor` reads it. It is JSON, with an entry for each VLAN.

use std::collections::{BTreeMap, BTreeSet};

use ovsdb_proto::Uuid;
use serde::{Deserialize, Serialize};

use crate::TunnelType;
use crate::overlay::entry::MAX_VLAN;
use crate::overlay::{Network, Overlay};
use crate::vswitch::BridgeRecord;

/// The VLANs that the host's networks have, or last had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(BTreeMap<u16, Entry>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    network_type: String,
    segment_id: u32,
    /// A network that has left the file has no name. Its VLAN is the last to be given to another,
    /// as flows that were learned for it may still be there.
    name: Option<String>,
    mtu: u16,
    /// The UUID of the `Logical_Switch` from which the tunnel bridge was filled.
    switch: Option<String>,
}

impl Entry {
    fn is_for(&self, network: Network) -> bool {
        self.network_type == network.kind.as_str() && self.segment_id == network.segment_id
    }
}

impl Record {
    /// One that somebody has spoilt is started again.
    pub fn parse(text: &str) -> Self {
        let mut record: Self = serde_json::from_str(text).unwrap_or_default();
        record.0.retain(|vlan, _| (1..=MAX_VLAN).contains(vlan));
        record
    }

    /// The largest IP packet that each network carries.
    pub fn mtus(&self) -> BTreeMap<&str, u16> {
        let entries = self.0.values();
        entries
            .filter_map(|it| Some((it.name.as_deref()?, it.mtu)))
            .collect()
    }

    pub(super) fn of(bridge: Option<&BridgeRecord>) -> Self {
        Self::parse(
            bridge
                .and_then(|it| it.networks.as_deref())
                .unwrap_or_default(),
        )
    }

    pub(super) fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn mtu(&self, network: Network) -> Option<u16> {
        Some(self.entry(network)?.mtu)
    }

    /// Whether the tunnel bridge may still take the network's VLAN for another segment's.
    pub(super) fn contradicts(&self, network: Network) -> bool {
        (self.0.get(&network.local_vlan)).is_some_and(|it| !it.is_for(network))
    }

    pub(super) fn switches(&self) -> BTreeMap<u32, Uuid> {
        let switch = |it: &Entry| Some((it.segment_id, it.switch.as_ref()?.parse().ok()?));
        self.0.values().filter_map(switch).collect()
    }

    /// Gives each of the `chosen` networks the VLAN that it had, or else one that none has had.
    pub(super) fn renumber(&self, overlay: &mut Overlay, chosen: &BTreeSet<String>) {
        let (open, fixed): (Vec<_>, Vec<_>) = overlay
            .fdbs
            .values()
            .partition(|it| chosen.contains(&it.id));
        let mut taken = BTreeSet::from_iter(fixed.iter().map(|it| it.network.local_vlan));
        let mut entries = Vec::from_iter(&self.0);
        entries.sort_by_key(|it| it.1.name.is_none());
        let mut vlans: BTreeMap<String, u16> = BTreeMap::new();
        for fdb in open {
            let mut earlier = entries
                .iter()
                .filter(|it| it.1.is_for(fdb.network))
                .map(|it| *it.0);
            vlans.extend(
                earlier
                    .find(|&it| taken.insert(it))
                    .map(|it| (fdb.id.clone(), it)),
            );
        }
        let unused = (1..=MAX_VLAN).filter(|it| !self.0.contains_key(it));
        let mut free = unused
            .chain(self.0.keys().copied())
            .filter(|it| !taken.contains(it));
        overlay.renumber(|name, network| match vlans.get(name) {
            Some(&vlan) => vlan,
            // The file has no more networks than there are VLANs.
            None if chosen.contains(name) => free.next().unwrap_or(network.local_vlan),
            None => network.local_vlan,
        });
    }

    /// The record with these networks, each with its MTU, in place of those that it has.
    pub(super) fn with<'a>(
        &self,
        networks: impl Iterator<Item = (&'a String, Network, u16)>,
        switches: &BTreeMap<u32, Uuid>,
    ) -> Self {
        let (mut next, mut known) = (self.clone(), self.switches());
        known.extend(switches);
        for entry in next.0.values_mut() {
            (entry.name, entry.switch) = (None, None);
        }
        for (name, network, mtu) in networks {
            let switch = match network.kind {
                TunnelType::Vxlan => known.get(&network.segment_id),
                _ => None,
            };
            let entry = Entry {
                network_type: network.kind.as_str().to_owned(),
                segment_id: network.segment_id,
                name: Some(name.clone()),
                mtu,
                switch: switch.map(Uuid::to_string),
            };
            next.0.insert(network.local_vlan, entry);
        }
        next
    }

    fn entry(&self, network: Network) -> Option<&Entry> {
        self.0
            .get(&network.local_vlan)
            .filter(|it| it.is_for(network))
    }
}
