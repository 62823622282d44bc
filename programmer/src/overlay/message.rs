//! l2population's messages, in their own JSON shape.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ofproto::MacAddr;
use serde::Deserialize;

use super::entry::{parse_address, parse_mac, parse_remote, quoted};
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

/// One remote's entries on one network, once they are known to be valid.
pub(super) struct HostEntries<'a> {
    pub(super) network: &'a str,
    pub(super) remote: IpAddr,
    /// The remote's address as the message wrote it, from which Neutron names the tunnel port.
    pub(super) spelling: &'a str,
    pub(super) entries: Vec<FdbEntry>,
}

type Addresses = Vec<(MacAddr, IpAddr)>;

impl FdbEntries {
    /// Parses the entries of the networks that `overlay` has.
    pub(super) fn parse(&self, overlay: &Overlay) -> Result<Vec<HostEntries<'_>>, OverlayError> {
        let mut hosts = Vec::new();
        for (network, body) in &self.0 {
            let Some(known) = overlay.network(network) else {
                continue;
            };
            body.check_agrees(network, known)?;
            for (spelling, list) in &body.ports {
                let within = |error| within(network, spelling, error);
                let remote = parse_remote(spelling).map_err(within)?;
                let pairs = parse_pairs(list).map_err(within)?.into_iter();
                let entries = pairs.map(|(mac, address)| FdbEntry::from_pair(mac, address));
                hosts.push(HostEntries {
                    network,
                    remote,
                    spelling,
                    entries: entries.collect::<Result<_, _>>().map_err(within)?,
                });
            }
        }
        Ok(hosts)
    }
}

impl FdbUpdate {
    /// Gives a network, the addresses to remove from it, and those to add, for each remote.
    pub(super) fn parse(&self) -> Result<Vec<(&str, Addresses, Addresses)>, OverlayError> {
        let mut changes = Vec::new();
        for (network, remotes) in &self.chg_ip {
            for (remote, AddressChange { before, after }) in remotes {
                let parse = |list| parse_pairs(list).map_err(|it| within(network, remote, it));
                changes.push((network.as_str(), parse(before)?, parse(after)?));
            }
        }
        Ok(changes)
    }
}

impl NetworkEntries {
    fn check_agrees(&self, id: &str, known: Network) -> Result<(), OverlayError> {
        let (kind, segment_id) = (known.kind, known.segment_id);
        let same_type = (self.network_type.as_ref()).is_none_or(|it| it.parse() == Ok(kind));
        if same_type && self.segment_id.is_none_or(|it| it == u64::from(segment_id)) {
            return Ok(());
        }
        Err(OverlayError(format!(
            "network {} is {kind} segment {segment_id} here, and the message says otherwise; \
             remove the network and add it again",
            quoted(id),
        )))
    }
}

fn parse_pairs(list: &Pairs) -> Result<Addresses, OverlayError> {
    list.iter()
        .map(|(mac, address)| Ok((parse_mac(mac)?, parse_address(address)?)))
        .collect()
}

fn within(network: &str, remote: &str, error: OverlayError) -> OverlayError {
    let (network, remote) = (quoted(network), quoted(remote));
    OverlayError(format!("network {network}, remote {remote}: {error}"))
}
