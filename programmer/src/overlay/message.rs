//! l2population's messages, in their own JSON shape.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ofproto::MacAddr;
use serde::Deserialize;

use super::entry::{check_remote, parse_address, parse_mac, quoted};
use super::{FdbEntry, Network, Overlay, OverlayError};

type Pairs = Vec<(String, String)>;

/// The argument of l2population's `add_fdb_entries` and `remove_fdb_entries`:
/// `{network: {segment_id, network_type, ports: {remote: [[mac, ip], ...]}}}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct FdbEntries(BTreeMap<String, NetworkEntries>);

#[derive(Clone, Debug, Deserialize)]
struct NetworkEntries {
    segment_id: Option<u64>,
    network_type: Option<String>,
    ports: BTreeMap<String, Pairs>,
}

/// The argument of l2population's `update_fdb_entries`:
/// `{chg_ip: {network: {remote: {before: [[mac, ip], ...], after: [...]}}}}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FdbUpdate {
    chg_ip: BTreeMap<String, BTreeMap<String, AddressChange>>,
}

#[derive(Clone, Debug, Deserialize)]
struct AddressChange {
    #[serde(default)]
    before: Pairs,
    #[serde(default)]
    after: Pairs,
}

/// One remote's part of a message, once it is known to be valid.
struct Checked<'a> {
    network: &'a str,
    remote: IpAddr,
    spelling: &'a str,
    entries: Vec<FdbEntry>,
}

/// Each of these applies a whole message or none of it. As in Neutron, they skip networks that
/// this host does not have, and remotes that it cannot reach.
impl Overlay {
    /// Takes an `add_fdb_entries` message.
    ///
    /// # Errors
    ///
    /// If an address is malformed, the message disagrees with the network's type or segment, or a
    /// flood list would grow too long.
    pub fn add_fdb_entries(&mut self, message: &FdbEntries) -> Result<(), OverlayError> {
        let parts = self.check(message)?;
        for network in parts.chunk_by(|a, b| a.network == b.network) {
            let flooding = network
                .iter()
                .filter(|part| part.entries.contains(&FdbEntry::Flood));
            let joining: BTreeSet<IpAddr> = flooding.map(|part| part.remote).collect();
            self.check_flood_room(network[0].network, joining)?;
        }
        for Checked {
            network,
            remote,
            spelling,
            entries,
        } in parts
        {
            entries
                .into_iter()
                .for_each(|entry| self.insert(network, remote, Some(spelling), entry));
        }
        Ok(())
    }

    /// Takes a `remove_fdb_entries` message.
    ///
    /// # Errors
    ///
    /// If an address is malformed, or the message disagrees with the network's type or segment.
    pub fn remove_fdb_entries(&mut self, message: &FdbEntries) -> Result<(), OverlayError> {
        for Checked {
            network,
            remote,
            entries,
            ..
        } in self.check(message)?
        {
            entries
                .into_iter()
                .for_each(|entry| self.remove(network, remote, entry));
        }
        Ok(())
    }

    /// Takes an `update_fdb_entries` message.
    ///
    /// # Errors
    ///
    /// If an address is malformed.
    pub fn update_fdb_entries(&mut self, message: &FdbUpdate) -> Result<(), OverlayError> {
        let mut changes = Vec::new();
        for (network, remotes) in &message.chg_ip {
            for (remote, change) in remotes {
                let within = |error: OverlayError| error.within(network, remote);
                let (before, after) = (
                    pairs(&change.before).map_err(within)?,
                    pairs(&change.after).map_err(within)?,
                );
                changes.push((network, before, after));
            }
        }
        for (network, before, after) in changes {
            before
                .into_iter()
                .for_each(|(mac, address)| self.remove_address(network, mac, address));
            after
                .into_iter()
                .for_each(|(mac, address)| self.add_address(network, mac, address));
        }
        Ok(())
    }

    fn check<'a>(&self, message: &'a FdbEntries) -> Result<Vec<Checked<'a>>, OverlayError> {
        let mut parts: Vec<Checked<'a>> = Vec::new();
        for (network, body) in &message.0 {
            let Some(known) = self.network(network) else {
                continue;
            };
            body.check_agrees(network, known)?;
            for (spelling, list) in &body.ports {
                let within = |error: OverlayError| error.within(network, spelling);
                let remote = parse_address(spelling)
                    .and_then(check_remote)
                    .map_err(within)?;
                let entries = pairs(list)
                    .map_err(within)?
                    .into_iter()
                    .map(|(mac, address)| FdbEntry::from_pair(mac, address));
                parts.push(Checked {
                    network,
                    remote,
                    spelling,
                    entries: entries.collect::<Result<_, _>>().map_err(within)?,
                });
            }
        }
        Ok(parts)
    }
}

impl NetworkEntries {
    fn check_agrees(&self, id: &str, known: Network) -> Result<(), OverlayError> {
        let same_type = self
            .network_type
            .as_ref()
            .is_none_or(|kind| kind.parse() == Ok(known.kind));
        if same_type
            && self
                .segment_id
                .is_none_or(|segment| segment == u64::from(known.segment_id))
        {
            return Ok(());
        }
        Err(OverlayError::new(format!(
            "network {} is {} segment {} here, and the message says otherwise; remove the network and add it again",
            quoted(id),
            known.kind,
            known.segment_id
        )))
    }
}

fn pairs(list: &Pairs) -> Result<Vec<(MacAddr, IpAddr)>, OverlayError> {
    list.iter()
        .map(|(mac, address)| Ok((parse_mac(mac)?, parse_address(address)?)))
        .collect()
}
