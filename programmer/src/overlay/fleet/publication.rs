//! Compares what a host has with what the fleet's database says of it, and writes the difference.
//!
//! A host inserts and deletes only rows with [a host's UUID](super::stamp). It has a flood row of
//! its own in each network, so that no two hosts ever write the same row.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ofproto::MacAddr;
use ovsdb_proto::{Atom, Condition, Datum, Operation, Replica, Row, Transaction, Uuid, Values};

use super::stamp::{Stamp, Subject};
use super::vtep::{
    self, FLOOD, LOCATOR_SETS, LOCATORS, MULTICAST, SWITCHES, UNICAST, Unicast, reference, text,
};
use crate::overlay::entry::quoted;

/// A segment and a MAC.
pub(in crate::overlay) type Station = (u32, MacAddr);

/// All that one host has to tell the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// The name of each segment.
    networks: BTreeMap<u32, String>,
    flooded: BTreeSet<u32>,
    pub(super) claims: BTreeMap<Station, Claim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub(super) since: Stamp,
    address: IpAddr,
}

impl Offer {
    /// The segment needs a `Logical_Switch`.
    pub fn add_network(&mut self, segment: u32, name: &str) {
        self.networks.insert(segment, name.to_owned());
    }

    /// The host has a port in the segment.
    pub fn add_flood(&mut self, segment: u32) {
        self.flooded.insert(segment);
    }

    /// The host has had this MAC `since` so many milliseconds after 1970.
    pub fn add_mac(&mut self, segment: u32, mac: MacAddr, address: IpAddr, since: u64) {
        let claim = Claim { since, address };
        let known = self.claims.entry((segment, mac)).or_insert(claim);
        *known = claim.max(*known);
    }
}

/// The next step towards an offer.
#[derive(Debug, Default)]
pub(super) struct Publication {
    pub(super) transaction: Transaction,
    /// What the transaction does, as the lines of a diff.
    pub(super) changes: Vec<String>,
    /// The MACs for which it inserts rows.
    pub(super) inserted: Vec<Station>,
    /// The host's MACs that the database has behind another host, to stay.
    pub(super) lost: BTreeSet<Station>,
    /// What stands in the way that no host wrote.
    pub(super) conflicts: Vec<String>,
}

pub(super) struct Planner<'a> {
    replica: &'a Replica,
    offer: &'a Offer,
    host: IpAddr,
    now: Stamp,
    switches: BTreeMap<u32, Uuid>,
    /// The host's locator, and the set that has only that, once they are known or inserted.
    locator: Option<Atom>,
    own_set: Option<Atom>,
    plan: Publication,
}

impl<'a> Planner<'a> {
    pub(super) fn plan(
        replica: &'a Replica,
        offer: &'a Offer,
        host: IpAddr,
        now: Stamp,
    ) -> Publication {
        let is_plain = |uuid: &Uuid| {
            (replica.row(LOCATORS, *uuid)).is_some_and(|it| vtep::tunnel_key(it).is_none())
        };
        let locator = locators_of(host, replica).into_iter().find(is_plain);
        let is_own = |set: &(Uuid, &Row)| locator.is_some_and(|it| members(set.1).eq([it]));
        let mut planner = Self {
            replica,
            offer,
            host,
            now,
            switches: vtep::switches(replica),
            locator: locator.map(Atom::from),
            own_set: (replica.rows(LOCATOR_SETS).find(is_own)).map(|it| it.0.into()),
            plan: Publication::default(),
        };
        // Hosts race to make the switches, so those go alone, and a loser has sent little.
        planner.add_switches();
        if planner.plan.transaction.is_empty() {
            planner.correct_floods();
            planner.correct_macs();
        }
        planner.plan
    }

    fn add_switches(&mut self) {
        let rows = self.replica.rows(SWITCHES);
        let mut taken = BTreeSet::from_iter(rows.map(|(_, it)| text(it, "name").to_owned()));
        for (&segment, network) in &self.offer.networks {
            if self.switches.contains_key(&segment) {
                continue;
            }
            let spare_names = (1..).map(|count| match count {
                1 => format!("{network}-{segment}"),
                _ => format!("{network}-{segment}-{count}"),
            });
            let mut names = [network.trim().to_owned()].into_iter().chain(spare_names);
            let name = names
                .find(|it| taken.insert(it.clone()))
                .unwrap_or_default();
            let key = i64::from(segment);
            // Another host may have another name for the segment.
            let same_key = [Condition::equal("tunnel_key", key)];
            (self.plan.transaction).push(Operation::require_none(SWITCHES, same_key));
            let change = format!("+ {SWITCHES} {} tunnel_key={key}", quoted(&name));
            let row = Values::new().set("name", name).set("tunnel_key", key);
            self.insert(
                SWITCHES,
                Subject::Switch.row_id(segment, self.now),
                row,
                change,
            );
        }
    }

    fn correct_floods(&mut self) {
        let (subject, ours) = (
            Subject::Flood(self.host),
            locators_of(self.host, self.replica),
        );
        let mut present: BTreeSet<u32> = BTreeSet::new();
        let mut own: BTreeSet<(Uuid, u32, Uuid)> = BTreeSet::new();
        for (uuid, row) in vtep::flood_rows(self.replica) {
            // The replica has only the sets that hold this host.
            let set = reference(row, "locator_set");
            let set = set.filter(|&it| self.replica.row(LOCATOR_SETS, it).is_some());
            match (vtep::segment_of(row, self.replica), set) {
                (Some(segment), Some(set)) if subject.stamp_in(uuid).is_some() => {
                    own.insert((uuid, segment, set));
                }
                (Some(segment), Some(_)) => _ = present.insert(segment),
                _ => {}
            }
        }
        let mut kept: BTreeSet<u32> = BTreeSet::new();
        for (uuid, segment, set) in own {
            if !self.offer.flooded.contains(&segment) || !kept.insert(segment) {
                self.withdraw_flood(uuid, set, &ours);
                let change = format!("- segment {segment}: flood to {}", self.host);
                self.plan.changes.push(change);
            }
        }
        present.append(&mut kept);
        for &segment in self.offer.flooded.difference(&present) {
            let Some(&switch) = self.switches.get(&segment) else {
                continue;
            };
            let row = Values::new()
                .set("MAC", FLOOD)
                .set("logical_switch", switch)
                .set("locator_set", self.own_set());
            let change = format!("+ segment {segment}: flood to {}", self.host);
            self.insert(MULTICAST, subject.row_id(segment, self.now), row, change);
        }
    }

    /// `vtep-ctl` adds a target to whichever flood row it finds, so ours may have others, which stay.
    fn withdraw_flood(&mut self, uuid: Uuid, set: Uuid, ours: &BTreeSet<Uuid>) {
        let all = self
            .replica
            .row(LOCATOR_SETS, set)
            .into_iter()
            .flat_map(members);
        let others = Vec::from_iter(all.filter(|it| !ours.contains(it)));
        let unchanged = [Condition::row(uuid), Condition::equal("locator_set", set)];
        let transaction = &mut self.plan.transaction;
        if others.is_empty() {
            transaction.push(Operation::delete(MULTICAST, unchanged));
        } else {
            let rest = Values::new().set("locators", Datum::set(others));
            let row = Values::new().set("locator_set", transaction.insert(LOCATOR_SETS, rest));
            transaction.push(Operation::update(MULTICAST, unchanged, row));
        }
    }

    fn correct_macs(&mut self) {
        let mut stations = stations(self.replica);
        for &station in self.offer.claims.keys() {
            stations.entry(station).or_default();
        }
        for (station, rows) in stations {
            let claim = self.offer.claims.get(&station);
            let wanted = claim.and_then(|&it| self.decide(station, it, &rows));
            for (row, uuid) in &rows {
                let is_ours_to_delete = row.host == self.host || wanted.is_some();
                if row.claimed.is_some() && is_ours_to_delete && Some(*uuid) != wanted {
                    self.delete_mac(*uuid, row);
                }
            }
            if let Some((uuid, claim)) = wanted.zip(claim)
                && rows.iter().all(|it| it.1 != uuid)
            {
                self.insert_mac(uuid, station, claim.address);
            }
        }
    }

    /// The UUID of the row that the host should have for its claim, if any. `rows` are in order.
    fn decide(&mut self, station: Station, claim: Claim, rows: &[(Unicast, Uuid)]) -> Option<Uuid> {
        let (segment, mac) = station;
        let own = rows.iter().filter(|it| it.0.host == self.host);
        // An earlier process may have raised the claim.
        let since = own.filter_map(|it| it.0.claimed).map(|it| it.0);
        let since = since.fold(claim.since, Stamp::max);
        let rank = (Some(Reverse(since)), self.host);
        match rows.first().map(|it| it.0) {
            Some(Unicast {
                claimed: None,
                host,
                ..
            }) if host == self.host => return None,
            Some(Unicast {
                claimed: None,
                host,
                ..
            }) => self.plan.conflicts.push(format!(
                "{mac} is not published, as a row that no host wrote has it behind {host} in \
                 segment {segment}; remove that with `vtep-ctl del-ucast-remote`"
            )),
            Some(first) if (first.claimed, first.host) < rank => {}
            _ => return Some(Subject::Mac(self.host, mac, claim.address).row_id(segment, since)),
        }
        self.plan.lost.insert(station);
        None
    }

    fn insert_mac(&mut self, uuid: Uuid, (segment, mac): Station, address: IpAddr) {
        let Some(&switch) = self.switches.get(&segment) else {
            return;
        };
        let mut row = Values::new()
            .set("MAC", mac.to_string())
            .set("logical_switch", switch)
            .set("locator", self.locator());
        if !address.is_unspecified() {
            row = row.set("ipaddr", address.to_string());
        }
        let change = format!("+ segment {segment}: {mac} behind {}", self.host);
        self.insert(UNICAST, uuid, row, change);
        self.plan.inserted.push((segment, mac));
    }

    /// The row stays if `vtep-ctl` has just pointed it elsewhere.
    fn delete_mac(&mut self, uuid: Uuid, row: &Unicast) {
        let locator = (self.replica.row(UNICAST, uuid)).and_then(|it| reference(it, "locator"));
        let same_host = locator.map(|it| Condition::equal("locator", it));
        let unchanged = [Condition::row(uuid)].into_iter().chain(same_host);
        (self.plan.transaction).push(Operation::delete(UNICAST, unchanged));
        let change = format!("- segment {}: {} behind {}", row.segment, row.mac, row.host);
        self.plan.changes.push(change);
    }

    fn insert(&mut self, table: &str, uuid: Uuid, row: Values, change: String) {
        (self.plan.transaction).push(Operation::insert_with_uuid(table, uuid, row));
        self.plan.changes.push(change);
    }

    /// The table's index refuses a second one for this host.
    fn locator(&mut self) -> Atom {
        let insert = || {
            let row = Values::new()
                .set("encapsulation_type", "vxlan_over_ipv4")
                .set("dst_ip", self.host.to_string());
            self.plan.transaction.insert(LOCATORS, row)
        };
        self.locator.get_or_insert_with(insert).clone()
    }

    fn own_set(&mut self) -> Atom {
        let row = Values::new().set("locators", self.locator());
        let insert = || self.plan.transaction.insert(LOCATOR_SETS, row);
        self.own_set.get_or_insert_with(insert).clone()
    }
}

/// The sound rows of each MAC, with the one that every host goes by first.
pub(super) fn stations(replica: &Replica) -> BTreeMap<Station, Vec<(Unicast, Uuid)>> {
    let read = |uuid| Some((vtep::unicast(uuid, replica)?.ok()?, uuid));
    let mut stations: BTreeMap<Station, Vec<(Unicast, Uuid)>> = BTreeMap::new();
    for row in BTreeSet::from_iter(vtep::unicast_rows(replica).filter_map(read)) {
        stations
            .entry((row.0.segment, row.0.mac))
            .or_default()
            .push(row);
    }
    stations
}

pub(super) fn locators_of(host: IpAddr, replica: &Replica) -> BTreeSet<Uuid> {
    let is_ours = |row: &(Uuid, &Row)| text(row.1, "dst_ip").parse() == Ok(host);
    replica
        .rows(LOCATORS)
        .filter(is_ours)
        .map(|it| it.0)
        .collect()
}

fn members(set: &Row) -> impl Iterator<Item = Uuid> {
    let atoms = set.get("locators").map_or(&[][..], Datum::members);
    atoms.iter().filter_map(Atom::as_uuid)
}
