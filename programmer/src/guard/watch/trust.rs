//! Decides whether what is remembered may still be restored.

use std::time::Instant;

use super::{Surroundings, Watch};
use crate::event::{Event, Warning};
use crate::guard::snapshot::{Inheritance, Snapshot};

impl Watch {
    /// Takes over the snapshot from disk if it fits, and drops a mirror that is too old.
    pub(super) fn review_inheritance(&mut self, around: &mut Surroundings<'_>, now: Instant) {
        let verified = self.verified.filter(|_| self.flows.len() > 0);
        if let Some(reason) = verified.and_then(|verified| self.too_old(verified, now)) {
            self.flows.clear(around.desired);
            self.resources.clear(around.desired);
            self.refuse(reason, around);
        }
        match std::mem::take(&mut self.inherited) {
            Inheritance::Nothing => {}
            Inheritance::Unusable => self.refuse("none on disk is usable".to_owned(), around),
            Inheritance::Snapshot(snapshot) => {
                let mismatch = snapshot.bridge.mismatch(&self.bridge);
                match mismatch.or_else(|| self.too_old(snapshot.verified, now)) {
                    Some(reason) => self.refuse(reason, around),
                    None => self.inherit(snapshot, around, now),
                }
            }
        }
    }

    /// Lost flows grow old while the guard only observes, or is paused.
    pub(super) fn review_unrestored(&mut self, around: &mut Surroundings<'_>, now: Instant) {
        if self.restored || !self.flows.any_lost() {
            self.unrestored_since = None;
            return;
        }
        let since = *self.unrestored_since.get_or_insert(now);
        if let Some(reason) = self.too_old(since, now) {
            self.unrestored_since = None;
            self.flows.drop_all_lost(around.desired);
            self.resources.drop_all_lost(around.desired);
            self.refuse(reason, around);
        }
    }

    fn too_old(&self, verified: Instant, now: Instant) -> Option<String> {
        let (age, limit) = (now.duration_since(verified), self.settings.max_age);
        (age > limit).then(|| {
            format!(
                "it was last known to be right {age:.1?} ago, \
                 which is older than the limit of {limit:?}"
            )
        })
    }

    fn refuse(&mut self, reason: String, around: &mut Surroundings<'_>) {
        (self.has_refused, self.had_flows) = (true, self.flows.len() > 0);
        let warning = Warning::SnapshotRefused(reason);
        around.events.push(Event::Warning(warning));
    }

    fn inherit(&mut self, snapshot: Snapshot, around: &mut Surroundings<'_>, now: Instant) {
        self.verified = Some(snapshot.verified);
        for (resource, lost) in snapshot.resources {
            self.resources.load(resource, lost, around.desired);
        }
        for saved in snapshot.flows {
            if !self
                .settings
                .skips(&self.bridge.name, saved.flow.view().table())
            {
                self.flows.load(saved, around.ports, around.desired);
            }
        }
        self.unrestored_since = self.flows.any_lost().then_some(snapshot.verified);
        self.expect_stale(now);
    }
}
