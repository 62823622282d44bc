//! Counts everything in a plan, and describes as much of it as the caller wants to read.

use ofproto::Flow;

use crate::ports::PortMap;
use crate::report::{Change, Counts, Held};

pub(super) struct Listing {
    limit: usize,
    pub(super) counts: Counts,
    changes: Vec<Change>,
    holds: Vec<Held>,
}

impl Listing {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            counts: Counts::default(),
            changes: Vec::new(),
            holds: Vec::new(),
        }
    }

    pub(super) fn write(&mut self, replaces: bool, describe: impl FnOnce() -> Change) {
        *(if replaces {
            &mut self.counts.modified
        } else {
            &mut self.counts.added
        }) += 1;
        self.list(describe);
    }

    pub(super) fn delete(&mut self, describe: impl FnOnce() -> Change) {
        self.counts.deleted += 1;
        self.list(describe);
    }

    pub(super) fn hold(&mut self, describe: impl FnOnce() -> Held) {
        self.counts.held += 1;
        if self.holds.len() < self.limit {
            self.holds.push(describe());
        }
    }

    fn list(&mut self, describe: impl FnOnce() -> Change) {
        if self.changes.len() < self.limit {
            self.changes.push(describe());
        }
    }

    pub(super) fn finish(mut self) -> (Counts, Vec<Change>, Vec<Held>) {
        self.holds.sort_by(|a, b| a.place.cmp(&b.place));
        (self.counts, self.changes, self.holds)
    }
}

/// Says which of `names` do not resolve, and why.
pub(super) fn absent_ports<'a>(names: impl Iterator<Item = &'a str>, ports: &PortMap) -> String {
    const SHOWN: usize = 3;
    let mut absent: Vec<&str> = names.filter(|name| ports.resolve(name).is_none()).collect();
    absent.sort_unstable();
    absent.dedup();
    let mut reasons: Vec<String> = absent
        .iter()
        .take(SHOWN)
        .map(|name| ports.explain(name))
        .collect();
    if absent.len() > SHOWN {
        reasons.push(format!("and {} more ports", absent.len() - SHOWN));
    }
    reasons.join("; ")
}

pub(super) fn absent_ports_of(flow: &Flow, ports: &PortMap) -> String {
    absent_ports(flow.port_names().map(AsRef::as_ref), ports)
}
