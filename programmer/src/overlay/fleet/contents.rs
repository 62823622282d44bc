//! What a fleet's database says of some segments, kept up to date row by row.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::MacAddr;
use ovsdb_proto::{Replica, Uuid};
use tracing::warn;

use super::vtep::{self, Touched, Unicast};
use crate::overlay::FdbEntry;

/// A history may be this long, or as long as the rows are many.
const SHORT_HISTORY: usize = 1024;

/// The entries of a segment that belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Flood,
    Mac(MacAddr),
}

/// A point in the history of the contents.
#[derive(Clone, Debug)]
pub(in crate::overlay) struct Bookmark {
    history: Arc<()>,
    changes: usize,
}

#[derive(Debug, Default)]
pub(super) struct FdbContents {
    pub(super) segments: BTreeSet<u32>,
    /// It lacks the segments that have no logical switch.
    floods: BTreeMap<u32, BTreeSet<IpAddr>>,
    pub(super) switches: BTreeMap<u32, Uuid>,
    rows: HashMap<Uuid, Result<Unicast, String>>,
    macs: BTreeSet<(Unicast, Uuid)>,
    flood_warnings: BTreeSet<String>,
    /// Each warning, and how many rows or MACs give rise to it.
    warnings: BTreeMap<String, usize>,
    /// What has changed, in order. Each new history has another `history`.
    changes: Vec<(u32, Topic)>,
    history: Arc<()>,
}

impl FdbContents {
    /// Returns whether any entry has changed, or any segment has come or gone.
    pub(super) fn read(
        &mut self,
        segments: &BTreeSet<u32>,
        mut touched: Touched,
        replica: &Replica,
    ) -> bool {
        let (had, mut is_new) = (self.changes.len(), self.segments != *segments);
        if is_new || touched.all {
            self.segments.clone_from(segments);
            let rows = self.rows.keys().copied().chain(vtep::unicast_rows(replica));
            (touched.unicast, touched.floods) = (rows.collect(), true);
        }
        if touched.floods {
            is_new |= self.read_floods(replica);
        }
        self.read_macs(touched.unicast.into_iter(), replica);
        let has_changed = is_new || self.changes.len() > had;
        if is_new || self.changes.len() > SHORT_HISTORY.max(self.rows.len()) {
            (self.changes, self.history) = (Vec::new(), Arc::new(()));
        }
        has_changed
    }

    /// Returns whether a logical switch has come or gone.
    fn read_floods(&mut self, replica: &Replica) -> bool {
        let mut warnings = BTreeSet::new();
        let floods = vtep::floods(&self.segments, replica, &mut warnings);
        let earlier = std::mem::replace(&mut self.flood_warnings, warnings.clone());
        self.replace_warnings(earlier, warnings);
        let changed = (floods.iter()).filter(|&(it, hosts)| self.floods.get(it) != Some(hosts));
        (self.changes).extend(changed.map(|(&segment, _)| (segment, Topic::Flood)));
        self.floods = floods;
        std::mem::replace(&mut self.switches, vtep::switches(replica)) != self.switches
    }

    fn read_macs(&mut self, rows: impl Iterator<Item = Uuid>, replica: &Replica) {
        let (mut old_warnings, mut new_warnings) = (Vec::new(), Vec::new());
        let mut changed: BTreeSet<(u32, MacAddr)> = BTreeSet::new();
        for uuid in rows {
            let now = vtep::unicast(uuid, replica);
            let before = match now.clone() {
                Some(row) => self.rows.insert(uuid, row),
                None => self.rows.remove(&uuid),
            };
            if before == now {
                continue;
            }
            for row in before.iter().chain(&now).flatten() {
                if changed.insert((row.segment, row.mac)) {
                    old_warnings.extend(self.conflicts(row.segment, row.mac));
                }
            }
            match before {
                Some(Ok(row)) => _ = self.macs.remove(&(row, uuid)),
                other => old_warnings.extend(other.and_then(Result::err)),
            }
            match now {
                Some(Ok(row)) => _ = self.macs.insert((row, uuid)),
                other => new_warnings.extend(other.and_then(Result::err)),
            }
        }
        for (segment, mac) in changed {
            new_warnings.extend(self.conflicts(segment, mac));
            self.changes.push((segment, Topic::Mac(mac)));
        }
        self.replace_warnings(old_warnings, new_warnings);
    }

    /// Logs those that are news.
    fn replace_warnings<W: IntoIterator<Item = String>>(&mut self, old: W, new: W) {
        for warning in new {
            let count = self.warnings.entry(warning.clone()).or_default();
            *count += 1;
            if *count == 1 {
                warn!("FDB: {warning}");
            }
        }
        for warning in old {
            if let Some(count @ 2..) = self.warnings.remove(&warning) {
                self.warnings.insert(warning, count - 1);
            }
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.keys()
    }

    /// The rows of a segment, from this MAC on.
    fn rows_from(&self, segment: u32, mac: MacAddr) -> impl Iterator<Item = Unicast> {
        let lowest: IpAddr = Ipv4Addr::UNSPECIFIED.into();
        let first = Unicast {
            segment,
            mac,
            claimed: None,
            host: lowest,
            address: lowest,
        };
        let rows = self.macs.range((first, Uuid::nil())..).map(|it| it.0);
        rows.take_while(move |it| it.segment == segment)
    }

    /// The rows of one MAC, each with the host that is chosen for it.
    fn rows_of(&self, segment: u32, mac: MacAddr) -> impl Iterator<Item = (Unicast, IpAddr)> {
        let mut first = None;
        let rows = self
            .rows_from(segment, mac)
            .take_while(move |it| it.mac == mac);
        rows.map(move |row| (row, *first.get_or_insert(row.host)))
    }

    fn conflicts(&self, segment: u32, mac: MacAddr) -> impl Iterator<Item = String> {
        // A host withdraws a claim that has lost, so that one needs no warning.
        let losers = self
            .rows_of(segment, mac)
            .filter(|(row, first)| row.host != *first && row.claimed.is_none());
        losers.map(move |(Unicast { host, .. }, first)| {
            format!(
                "segment {segment}: {mac} is behind two hosts, {first} and {host}; using the first"
            )
        })
    }

    pub(super) fn is_missing(&self, segment: u32) -> bool {
        !self.floods.contains_key(&segment)
    }

    pub(super) fn macs(&self, segment: u32) -> impl Iterator<Item = MacAddr> {
        self.rows_from(segment, MacAddr::from([0; 6]))
            .map(|it| it.mac)
    }

    pub(super) fn entries(&self, segment: u32, topic: Topic) -> BTreeSet<(IpAddr, FdbEntry)> {
        let Topic::Mac(mac) = topic else {
            let hosts = self.floods.get(&segment).into_iter().flatten();
            return hosts.map(|&host| (host, FdbEntry::Flood)).collect();
        };
        let chosen = self
            .rows_of(segment, mac)
            .filter(|(row, first)| row.host == *first);
        (chosen.map(|(row, host)| (host, FdbEntry::Mac(mac, row.address)))).collect()
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark {
            history: self.history.clone(),
            changes: self.changes.len(),
        }
    }

    /// What has changed since, unless the history does not reach back that far.
    pub(super) fn changes_since(&self, bookmark: &Bookmark) -> Option<&[(u32, Topic)]> {
        Arc::ptr_eq(&self.history, &bookmark.history).then(|| &self.changes[bookmark.changes..])
    }
}
