//! The forwarding database in the `hardware_vtep` schema.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use hashbrown::HashSet;
use ofproto::MacAddr;
use ovsdb_proto::{Atom, Condition, Datum, Monitor, Replica, Row, RowEvent, TableMonitor, Uuid};

use super::stamp::{Stamp, Subject};
use crate::overlay::entry::{parse_address, parse_mac, parse_remote};
use crate::overlay::{FdbEntry, MAX_FLOOD_HOSTS, OverlayError};

pub(super) const SWITCHES: &str = "Logical_Switch";
pub(super) const UNICAST: &str = "Ucast_Macs_Remote";
pub(super) const MULTICAST: &str = "Mcast_Macs_Remote";
pub(super) const LOCATOR_SETS: &str = "Physical_Locator_Set";
pub(super) const LOCATORS: &str = "Physical_Locator";
pub(super) const FLOOD: &str = "unknown-dst";
/// With more changed rows than this, all are read again.
const MOST_TOUCHED: usize = 1 << 17;

/// At first it follows only the locators, of which there is one for each host. A [`Selection`]
/// later asks for rows of the other tables.
pub(super) fn monitor() -> Monitor {
    let table = |name, columns: &[&str]| TableMonitor::new(name).columns(columns.iter().copied());
    let no_rows = |name, columns| table(name, columns).rows(Condition::NEVER);
    Monitor::new("hardware_vtep")
        .table(no_rows(SWITCHES, &["tunnel_key"]))
        .table(no_rows(
            UNICAST,
            &["MAC", "ipaddr", "locator", "logical_switch"],
        ))
        .table(no_rows(
            MULTICAST,
            &["MAC", "locator_set", "logical_switch"],
        ))
        .table(no_rows(LOCATOR_SETS, &["locators"]))
        .table(table(LOCATORS, &["dst_ip"]))
}

/// The rows to follow. The segments lead to logical switches, and their flood rows to locator sets.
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
                .filter_map(|(_, row)| reference(row, "locator_set"))
                .collect(),
        }
    }

    /// The tables whose conditions differ from those of `before`, and their new ones.
    pub(super) fn changes(&self, before: &Self) -> Vec<(&'static str, Vec<Condition>)> {
        let any_of = |column: &str, rows: &BTreeSet<Uuid>| {
            let conditions = rows.iter().map(|&row| Condition::equal(column, row));
            conditions.collect()
        };
        let mut changes = Vec::new();
        if self.segments != before.segments {
            let has_key = |&key| Condition::equal("tunnel_key", i64::from(key));
            changes.push((SWITCHES, self.segments.iter().map(has_key).collect()));
        }
        if self.switches != before.switches {
            changes.push((UNICAST, any_of("logical_switch", &self.switches)));
            changes.push((MULTICAST, any_of("logical_switch", &self.switches)));
        }
        if self.locator_sets != before.locator_sets {
            changes.push((LOCATOR_SETS, any_of("_uuid", &self.locator_sets)));
        }
        changes
    }
}

/// The rows that have changed since the replica was last read.
#[derive(Debug, Default)]
pub(super) struct Touched {
    pub(super) unicast: HashSet<Uuid>,
    pub(super) floods: bool,
    /// Whether any row may mean something else now.
    pub(super) all: bool,
}

impl Touched {
    pub(super) fn note(&mut self, event: &RowEvent) {
        match event.table() {
            UNICAST if self.unicast.len() < MOST_TOUCHED => _ = self.unicast.insert(event.uuid()),
            MULTICAST | LOCATOR_SETS => self.floods = true,
            // A locator comes and goes with the rows that refer to it.
            LOCATORS if event.before().is_none() || event.after().is_none() => {}
            _ => self.all = true,
        }
    }
}

/// One row of [`UNICAST`]. It sorts so that every host chooses the same row when two disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Unicast {
    pub(super) segment: u32,
    pub(super) mac: MacAddr,
    /// When a host claimed the MAC. A row that no host has published comes before all claims.
    pub(super) claimed: Option<Reverse<Stamp>>,
    pub(super) host: IpAddr,
    pub(super) address: IpAddr,
}

pub(super) fn unicast_rows(replica: &Replica) -> impl Iterator<Item = Uuid> {
    replica.rows(UNICAST).map(|(uuid, _)| uuid)
}

/// What the row says, or a warning. Anybody can write the database, so a bad row is skipped and
/// does not stop the rest.
pub(super) fn unicast(uuid: Uuid, replica: &Replica) -> Option<Result<Unicast, String>> {
    let row = replica.row(UNICAST, uuid)?;
    let segment = segment_of(row, replica)?;
    let found = unicast_row(segment, uuid, row, replica);
    Some(found.map_err(|error| skipped(segment, UNICAST, &error)))
}

/// The hosts that each segment floods to. A segment with no logical switch is left out.
pub(super) fn floods(
    segments: &BTreeSet<u32>,
    replica: &Replica,
    warnings: &mut BTreeSet<String>,
) -> BTreeMap<u32, BTreeSet<IpAddr>> {
    let known = replica
        .rows(SWITCHES)
        .filter_map(|(_, row)| tunnel_key(row));
    let mut floods: BTreeMap<u32, BTreeSet<IpAddr>> =
        known.map(|it| (it, BTreeSet::new())).collect();
    for segment in segments.iter().filter(|it| !floods.contains_key(it)) {
        warnings.insert(format!(
            "no {SWITCHES} has tunnel_key {segment}, so any hosts known for that segment are kept; add one, or correct the segment_id"
        ));
    }
    for (_, row) in flood_rows(replica) {
        let Some(segment) = segment_of(row, replica) else {
            continue;
        };
        let set = reference(row, "locator_set")
            .and_then(|set| replica.row(LOCATOR_SETS, set)?.get("locators"));
        let locators = set.map_or(&[][..], Datum::members);
        for locator in locators.iter().filter_map(Atom::as_uuid) {
            match host(Some(locator), replica) {
                Ok(host) => floods.entry(segment).or_default().insert(host),
                Err(error) => warnings.insert(skipped(segment, MULTICAST, &error)),
            };
        }
    }
    for (segment, _) in floods.iter().filter(|it| it.1.len() > MAX_FLOOD_HOSTS) {
        warnings.insert(format!(
            "segment {segment} floods to more than {MAX_FLOOD_HOSTS} hosts, \
             so its flood list stays as it was"
        ));
    }
    floods
}

fn skipped(segment: u32, table: &str, error: &OverlayError) -> String {
    format!("segment {segment}: an entry of {table} is skipped: {error}")
}

pub(super) fn flood_rows(replica: &Replica) -> impl Iterator<Item = (Uuid, &Row)> {
    (replica.rows(MULTICAST)).filter(|(_, row)| text(row, "MAC") == FLOOD)
}

/// Each segment's logical switch. Every host chooses the same one if there are several.
pub(super) fn switches(replica: &Replica) -> BTreeMap<u32, Uuid> {
    let rows = replica.rows(SWITCHES);
    let sorted = BTreeSet::from_iter(rows.filter_map(|(uuid, row)| Some((tunnel_key(row)?, uuid))));
    sorted.into_iter().rev().collect()
}

fn unicast_row(
    segment: u32,
    uuid: Uuid,
    row: &Row,
    replica: &Replica,
) -> Result<Unicast, OverlayError> {
    let mac = parse_mac(text(row, "MAC"))?;
    let address = match text(row, "ipaddr") {
        "" => Ipv4Addr::UNSPECIFIED.into(),
        address => parse_address(address)?,
    };
    FdbEntry::Mac(mac, address).checked()?;
    let host = host(reference(row, "locator"), replica)?;
    Ok(Unicast {
        segment,
        mac,
        claimed: Subject::Mac(host, mac, address).stamp_in(uuid).map(Reverse),
        host,
        address,
    })
}

pub(super) fn host(locator: Option<Uuid>, replica: &Replica) -> Result<IpAddr, OverlayError> {
    let locator = locator.and_then(|locator| replica.row(LOCATORS, locator));
    parse_remote(locator.map_or("", |row| text(row, "dst_ip")))
}

pub(super) fn segment_of(row: &Row, replica: &Replica) -> Option<u32> {
    tunnel_key(replica.row(SWITCHES, reference(row, "logical_switch")?)?)
}

pub(super) fn tunnel_key(switch: &Row) -> Option<u32> {
    switch.get("tunnel_key")?.as_integer()?.try_into().ok()
}

pub(super) fn reference(row: &Row, column: &str) -> Option<Uuid> {
    row.get(column)?.as_uuid()
}

pub(super) fn text<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column)
        .and_then(Datum::as_str)
        .unwrap_or_default()
        .trim()
}
