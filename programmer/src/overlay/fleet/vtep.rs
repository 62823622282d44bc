//! The forwarding database in the `hardware_vtep` schema.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use ofproto::MacAddr;
use ovsdb_proto::{Atom, Condition, Datum, Monitor, Replica, Row, TableMonitor, Uuid};

use crate::overlay::entry::{check_remote, parse_address, parse_mac};
use crate::overlay::{FdbEntry, MAX_FLOOD_HOSTS, OverlayError};

const SWITCHES: &str = "Logical_Switch";
const UNICAST: &str = "Ucast_Macs_Remote";
const MULTICAST: &str = "Mcast_Macs_Remote";
const LOCATOR_SETS: &str = "Physical_Locator_Set";
const LOCATORS: &str = "Physical_Locator";
const FLOOD: &str = "unknown-dst";

/// Starts with only the locators, of which there is one for each host.
pub(super) fn monitor() -> Monitor {
    let table =
        |name: &str, columns: &[&str]| TableMonitor::new(name).columns(columns.iter().copied());
    Monitor::new("hardware_vtep")
        .table(table(SWITCHES, &["tunnel_key"]).rows(Condition::NEVER))
        .table(
            table(UNICAST, &["MAC", "ipaddr", "locator", "logical_switch"]).rows(Condition::NEVER),
        )
        .table(table(MULTICAST, &["MAC", "locator_set", "logical_switch"]).rows(Condition::NEVER))
        .table(table(LOCATOR_SETS, &["locators"]).rows(Condition::NEVER))
        .table(table(LOCATORS, &["dst_ip"]))
}

/// The rows to follow. Each part is found from the rows that the part before it brings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Selection {
    segments: BTreeSet<u32>,
    switches: BTreeSet<Uuid>,
    locator_sets: BTreeSet<Uuid>,
}

impl Selection {
    pub(super) fn needed(segments: &BTreeSet<u32>, replica: &Replica) -> Self {
        Self {
            segments: segments.clone(),
            switches: replica.rows(SWITCHES).map(|(uuid, _)| uuid).collect(),
            locator_sets: flood_rows(replica)
                .filter_map(|row| reference(row, "locator_set"))
                .collect(),
        }
    }

    /// The tables whose conditions differ from those of `before`, and their new ones.
    pub(super) fn changes(&self, before: &Self) -> Vec<(&'static str, Vec<Condition>)> {
        let any_of = |column: &str, rows: &BTreeSet<Uuid>| {
            rows.iter()
                .map(|&row| Condition::equal(column, row))
                .collect()
        };
        let mut changes = Vec::new();
        if self.segments != before.segments {
            changes.push((
                SWITCHES,
                self.segments
                    .iter()
                    .map(|&key| Condition::equal("tunnel_key", i64::from(key)))
                    .collect(),
            ));
        }
        if self.switches != before.switches {
            changes.extend(
                [UNICAST, MULTICAST].map(|table| (table, any_of("logical_switch", &self.switches))),
            );
        }
        if self.locator_sets != before.locator_sets {
            changes.push((LOCATOR_SETS, any_of("_uuid", &self.locator_sets)));
        }
        changes
    }
}

/// What the database says of some segments.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Reading {
    pub(super) entries: BTreeMap<u32, BTreeSet<(IpAddr, FdbEntry)>>,
    /// Anybody can write the database, so a bad row is skipped and does not stop the rest.
    pub(super) warnings: BTreeSet<String>,
}

impl Reading {
    pub(super) fn of(segments: &BTreeSet<u32>, replica: &Replica) -> Self {
        let mut reading = Self {
            entries: segments
                .iter()
                .map(|&segment| (segment, BTreeSet::new()))
                .collect(),
            ..Self::default()
        };
        let known: BTreeSet<u32> = replica
            .rows(SWITCHES)
            .filter_map(|(_, row)| tunnel_key(row))
            .collect();
        let unknown = segments.difference(&known);
        reading.warnings.extend(unknown.map(|segment| {
            format!("no {SWITCHES} has tunnel_key {segment}, so that network has no remote hosts")
        }));
        reading.read_floods(replica);
        reading.read_macs(replica);
        reading
    }

    fn read_floods(&mut self, replica: &Replica) {
        for row in flood_rows(replica) {
            let Some(segment) = segment_of(row, replica) else {
                continue;
            };
            let set = reference(row, "locator_set")
                .and_then(|set| replica.row(LOCATOR_SETS, set)?.get("locators"));
            for locator in set
                .map_or(&[][..], Datum::members)
                .iter()
                .filter_map(Atom::as_uuid)
            {
                match host(Some(locator), replica) {
                    Ok(host) => self.add(segment, host, FdbEntry::Flood),
                    Err(error) => self.skip(segment, MULTICAST, &error),
                }
            }
        }
        for (segment, _) in self
            .entries
            .iter()
            .filter(|(_, hosts)| hosts.len() > MAX_FLOOD_HOSTS)
        {
            self.warnings.insert(format!(
                "segment {segment} floods to more than {MAX_FLOOD_HOSTS} hosts, \
                 so its flood list stays as it was"
            ));
        }
    }

    fn read_macs(&mut self, replica: &Replica) {
        let mut stations: Vec<(u32, MacAddr, IpAddr, IpAddr)> = Vec::new();
        for (_, row) in replica.rows(UNICAST) {
            let Some(segment) = segment_of(row, replica) else {
                continue;
            };
            match station(row, replica) {
                Ok((mac, host, address)) => stations.push((segment, mac, host, address)),
                Err(error) => self.skip(segment, UNICAST, &error),
            }
        }
        // Sorted, so that every host settles a disagreement the same way.
        stations.sort_unstable();
        for rows in stations.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (segment, mac, home, _) = rows[0];
            for &(_, _, host, address) in rows {
                if host == home {
                    self.add(segment, host, FdbEntry::Mac(mac, address));
                } else {
                    self.warnings.insert(format!(
                        "segment {segment}: {mac} is behind two hosts, {home} and {host}; \
                         using the first"
                    ));
                }
            }
        }
    }

    fn add(&mut self, segment: u32, host: IpAddr, entry: FdbEntry) {
        self.entries
            .entry(segment)
            .or_default()
            .insert((host, entry));
    }

    fn skip(&mut self, segment: u32, table: &str, error: &OverlayError) {
        self.warnings.insert(format!(
            "segment {segment}: an entry of {table} is skipped: {error}"
        ));
    }
}

fn flood_rows(replica: &Replica) -> impl Iterator<Item = &Row> {
    replica
        .rows(MULTICAST)
        .map(|(_, row)| row)
        .filter(|row| text(row, "MAC") == FLOOD)
}

fn station(row: &Row, replica: &Replica) -> Result<(MacAddr, IpAddr, IpAddr), OverlayError> {
    let mac = parse_mac(text(row, "MAC"))?;
    let address = match text(row, "ipaddr") {
        "" => Ipv4Addr::UNSPECIFIED.into(),
        address => parse_address(address)?,
    };
    FdbEntry::Mac(mac, address).checked()?;
    Ok((mac, host(reference(row, "locator"), replica)?, address))
}

fn host(locator: Option<Uuid>, replica: &Replica) -> Result<IpAddr, OverlayError> {
    let locator = locator.and_then(|locator| replica.row(LOCATORS, locator));
    parse_address(locator.map_or("", |row| text(row, "dst_ip"))).and_then(check_remote)
}

fn segment_of(row: &Row, replica: &Replica) -> Option<u32> {
    tunnel_key(replica.row(SWITCHES, reference(row, "logical_switch")?)?)
}

fn tunnel_key(switch: &Row) -> Option<u32> {
    switch.get("tunnel_key")?.as_integer()?.try_into().ok()
}

fn reference(row: &Row, column: &str) -> Option<Uuid> {
    row.get(column)?.as_uuid()
}

fn text<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column)
        .and_then(Datum::as_str)
        .unwrap_or_default()
        .trim()
}
