//! Counts everything in a plan, and describes as much of it as the caller wants to read.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;

use super::Plan;
use crate::model::{Change, Counts, Held, HoldKind, Place, ResourceKey};
use crate::vswitch::PortMap;

pub(super) struct Listing {
    limit: usize,
    pub(super) counts: Counts,
    changes: Vec<Change>,
    holds: Vec<Held>,
    held_scopes: HashSet<Arc<str>>,
}

impl Listing {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            counts: Counts::default(),
            changes: Vec::new(),
            holds: Vec::new(),
            held_scopes: HashSet::new(),
        }
    }

    pub(super) fn write(&mut self, replaces: bool, describe: impl FnOnce() -> Change) {
        if replaces {
            self.counts.modified += 1;
        } else {
            self.counts.added += 1;
        }
        self.list(describe);
    }

    pub(super) fn delete(&mut self, describe: impl FnOnce() -> Change) {
        self.counts.deleted += 1;
        self.list(describe);
    }

    /// `places` are all those that desire it.
    pub(super) fn hold(
        &mut self,
        places: impl IntoIterator<Item = Place>,
        describe: impl FnOnce() -> Held,
    ) {
        self.held_scopes
            .extend(places.into_iter().map(|it| it.scope));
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

    pub(super) fn finish(mut self, plan: &mut Plan) {
        self.holds.sort_by(|a, b| a.place.cmp(&b.place));
        plan.counts = self.counts;
        plan.changes = self.changes;
        plan.holds = self.holds;
        plan.held_scopes = self.held_scopes;
    }
}

/// Why something that uses these tables, and perhaps ports, cannot be linked.
pub(super) fn absence<'a>(
    mut tables: impl Iterator<Item = &'a Arc<str>>,
    known: &PortMap,
) -> HoldKind {
    match tables.any(|name| known.tables.resolve(name).is_none()) {
        true => HoldKind::AbsentTable,
        false => HoldKind::AbsentPort,
    }
}

/// Says which of these ports and tables have no number, and why.
pub(super) fn absent_names<'a>(
    ports: impl Iterator<Item = &'a Arc<str>>,
    tables: impl Iterator<Item = &'a Arc<str>>,
    known: &PortMap,
) -> String {
    const SHOWN: usize = 3;
    let ports: BTreeSet<&Arc<str>> = ports.filter(|it| known.resolve(it).is_none()).collect();
    let tables: BTreeSet<&Arc<str>> = tables
        .filter(|it| known.tables.resolve(it).is_none())
        .collect();
    let mut reasons: Vec<String> = (tables.iter().map(|name| known.tables.explain(name)))
        .chain(ports.iter().take(SHOWN).map(|name| known.explain(name)))
        .collect();
    if ports.len() > SHOWN {
        reasons.push(format!("and {} more ports", ports.len() - SHOWN));
    }
    reasons.join("; ")
}

/// The reason to hold something that `needs` a resource which is itself held.
pub(super) fn needs_held(
    mut needs: impl Iterator<Item = ResourceKey>,
    unavailable: &BTreeSet<ResourceKey>,
) -> Option<(HoldKind, String)> {
    let (subject, number) = needs.find(|key| unavailable.contains(key))?;
    let reason = format!("it needs {subject} {number}, which is held");
    Some((HoldKind::Dependency, reason))
}
