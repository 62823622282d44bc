//! Decides whether what is remembered may still be restored. Old flows could leak traffic, as
//! ports and VLANs are reused.

use std::time::{Duration, Instant};

use super::mirror::Mirror;
use crate::bridge::Txn;
use crate::model::{Event, Warning};
use crate::store::{BridgeId, Snapshot, Stored};

#[derive(Debug, Default)]
pub(super) struct Trust {
    max_age: Duration,
    /// What was on disk, until the first connection shows whether it is of this bridge.
    stored: Stored,
    /// When the mirror was last known to be right.
    verified: Option<Instant>,
    /// Since when lost flows have waited for a first try at restoring them.
    unrestored_since: Option<Instant>,
    /// Whether the mirror has had flows, so that its being empty is the owner's doing.
    had_flows: bool,
    /// The same, with groups, meters, TLV mappings and settings.
    had_any: bool,
    has_refused: bool,
}

impl Trust {
    pub(super) fn new(max_age: Duration, stored: Stored) -> Self {
        Self {
            max_age,
            stored,
            ..Self::default()
        }
    }

    pub(super) fn verified(&self) -> Option<Instant> {
        self.verified
    }

    /// When this process or an earlier one last saw the switch.
    pub(super) fn last_seen(&self) -> Option<Instant> {
        (self.verified).or(self.stored.snapshot().map(|it| it.verified))
    }

    /// How many flows and resources the snapshot from disk has, until it is taken over.
    pub(super) fn stored_len(&self) -> usize {
        (self.stored.snapshot()).map_or(0, |it| it.records.len())
    }

    /// After a snapshot was refused, an empty bridge is an outage until its owner writes.
    pub(super) fn has_mirror(&self) -> bool {
        self.verified.is_some() && (self.had_flows || !self.has_refused)
    }

    /// The time to put in a snapshot. There is none while the bridge has always been empty, which
    /// must not replace a snapshot that was refused.
    pub(super) fn snapshot_time(&self) -> Option<Instant> {
        let time = self.unrestored_since.or(self.verified)?;
        (self.had_flows || self.had_any && !self.has_refused).then_some(time)
    }

    pub(super) fn note_verified(&mut self, at: Instant) {
        self.verified = Some(at);
    }

    pub(super) fn note_mirror(&mut self, mirror: &Mirror) {
        self.had_flows |= mirror.flows().len() > 0;
        self.had_any |= mirror.len() > 0 || !mirror.settings().kept().is_empty();
        if mirror.is_restored() {
            self.unrestored_since = None;
        }
    }

    /// On a new connection, drops a mirror that is too old. Returns the snapshot from disk, if it
    /// is one to take over.
    pub(super) fn review_connection(
        &mut self,
        mirror: &mut Mirror,
        bridge: &BridgeId,
        tx: &mut Txn<'_>,
        now: Instant,
    ) -> Option<Snapshot> {
        if mirror.flows().len() > 0
            && let Some(reason) = self.verified.and_then(|at| self.too_old(at, now))
        {
            mirror.forget_all(tx);
            self.refuse(reason, mirror, tx);
        }
        let reason = match std::mem::take(&mut self.stored) {
            Stored::Nothing => return None,
            Stored::Unusable => "none on disk is usable".to_owned(),
            Stored::Snapshot(snapshot) => {
                let (mismatch, verified) = (snapshot.bridge.mismatch(bridge), snapshot.verified);
                let Some(reason) = mismatch.or_else(|| self.too_old(verified, now)) else {
                    if let Some(damage) = &snapshot.damage {
                        tx.emit(Event::Warning(Warning::StoreDamaged(damage.clone())));
                    }
                    let any_lost = snapshot.records.values().any(|record| record.lost);
                    self.verified = Some(verified);
                    self.unrestored_since = any_lost.then_some(verified);
                    return Some(*snapshot);
                };
                reason
            }
        };
        self.refuse(reason, mirror, tx);
        None
    }

    /// Forgets lost flows that have grown too old, as they can while the guard only observes or is
    /// paused.
    pub(super) fn review_unrestored(
        &mut self,
        mirror: &mut Mirror,
        tx: &mut Txn<'_>,
        now: Instant,
    ) {
        if mirror.is_restored() || !mirror.flows().any_lost() {
            self.unrestored_since = None;
            return;
        }
        let since = *self.unrestored_since.get_or_insert(now);
        if let Some(reason) = self.too_old(since, now) {
            self.unrestored_since = None;
            mirror.forget_lost(tx);
            self.refuse(reason, mirror, tx);
        }
    }

    fn too_old(&self, verified: Instant, now: Instant) -> Option<String> {
        let (age, limit) = (now.duration_since(verified), self.max_age);
        (age > limit).then(|| {
            format!(
                "it was last known to be right {age:.1?} ago, \
                 which is older than the limit of {limit:?}"
            )
        })
    }

    fn refuse(&mut self, reason: String, mirror: &Mirror, tx: &mut Txn<'_>) {
        self.has_refused = true;
        self.had_flows = mirror.flows().len() > 0;
        tx.emit(Event::Warning(Warning::SnapshotRefused(reason)));
    }
}
