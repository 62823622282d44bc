//! Tells loss from intent, and decides when to read the switch and when to save. No sockets.

mod trust;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ofproto::{Cookie, Flow, FlowView};

use super::Guard;
use super::journal::{Dump, Entry, Journal};
use super::mirror::Mirror;
use super::resources::ResourceMirror;
use super::snapshot::{BridgeId, Inheritance, Memo, Snapshot};
use crate::desired::Desired;
use crate::event::{Event, Warning};
use crate::flow_map::{FlowMap, has_timeout, key_hash};
use crate::plan::is_default_normal;
use crate::ports::PortMap;
use crate::resource::Resources;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLL_PER_RESOURCE: Duration = Duration::from_micros(200);
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
const SAVE_PER_FLOW: Duration = Duration::from_micros(5);
/// The monitor does not show flags. Up to this many new flows are read back one by one; more
/// wait for a dump, and dumps are spaced by the size of the table.
const MAX_PROBES: usize = 16;
const DUMP_PAUSE_PER_FLOW: Duration = Duration::from_micros(30);
const FIRST_STALE_REPORT: Duration = Duration::from_secs(2);
const STALE_REPORT_INTERVAL: Duration = Duration::from_secs(60);
const STALE_EXAMPLES: usize = 5;

/// What the guard works on.
pub(crate) struct Surroundings<'a> {
    pub(crate) desired: &'a mut Desired,
    pub(crate) ports: &'a PortMap,
    pub(crate) events: &'a mut Vec<Event>,
    pub(crate) secure: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Watch {
    settings: Guard,
    observe: bool,
    bridge: BridgeId,
    /// From disk, until the first connection shows whether it fits.
    inherited: Inheritance,
    journal: Journal,
    flows: Mirror,
    resources: ResourceMirror,
    /// When the mirror was last known to be right.
    verified: Option<Instant>,
    /// Whether the mirror has yet to be compared with the switch on this connection.
    fresh: bool,
    /// Whether a restore has been tried since the last loss.
    restored: bool,
    /// Whether the mirror has had flows, so that its being empty is the owner's doing.
    had_flows: bool,
    has_refused: bool,
    /// Since when lost flows have waited for a first try at restoring them.
    unrestored_since: Option<Instant>,
    ports_changed: bool,
    /// Flows whose flags have yet to be read.
    unflagged: Vec<Flow>,
    /// Whether a restore may have pushed flows out of a full table. The monitor does not list
    /// those, and while they are thought to be there, an empty bridge is not recognised.
    may_have_evicted: bool,
    next_poll: Option<Instant>,
    next_dump: Option<Instant>,
    next_save: Option<Instant>,
    saved: Option<Instant>,
    next_expiry: Option<Instant>,
    next_stale_report: Option<Instant>,
    reported_stale: usize,
}

impl Watch {
    pub(crate) fn new(settings: Guard, observe: bool, inherited: Inheritance) -> Self {
        Self {
            settings,
            observe,
            inherited,
            fresh: true,
            ..Self::default()
        }
    }

    /// On a new connection, when the switch was last seen.
    pub(crate) fn unseen_since(&self, now: Instant) -> Option<Instant> {
        let inherited = self.inherited.snapshot().map(|snapshot| snapshot.verified);
        self.fresh
            .then(|| self.verified.or(inherited).unwrap_or(now))
    }

    /// After a snapshot was refused, an empty bridge is an outage until its owner writes.
    pub(crate) fn has_mirror(&self) -> bool {
        self.verified.is_some() && (self.had_flows || !self.has_refused)
    }

    /// How many flows and resources it remembers that were not lost when it last looked.
    pub(crate) fn live(&self) -> usize {
        let inherited = self.inherited.snapshot();
        let inherited = inherited.map_or(0, |it| it.flows.len() + it.resources.len());
        inherited + self.flows.live() + self.resources.live()
    }

    pub(crate) fn set_bridge(&mut self, bridge: BridgeId) {
        (self.bridge, self.ports_changed) = (bridge, true);
    }

    pub(crate) fn saw_written(&mut self, flow: FlowView<'_>) {
        self.journal.push(Entry::Written(flow.to_flow()));
    }

    pub(crate) fn saw_deleted(&mut self, flow: FlowView<'_>) {
        self.journal.push(Entry::Deleted(flow.to_flow()));
    }

    pub(crate) fn saw_wipe(&mut self) {
        self.journal.push(Entry::Wiped);
    }

    /// A survey has ended with its barrier's reply.
    pub(crate) fn saw_survey(
        &mut self,
        probed: Vec<Flow>,
        dump: Option<Dump>,
        resources: Option<&Resources>,
        now: Instant,
    ) {
        probed
            .into_iter()
            .for_each(|flow| self.journal.push(Entry::Probed(flow)));
        if let Some(dump) = dump {
            self.may_have_evicted = false;
            self.next_dump = Some(now + DUMP_PAUSE_PER_FLOW * dump.flows.len() as u32);
            self.journal.push(Entry::Dumped(dump));
        }
        if let Some(resources) = resources {
            self.next_poll = Some(now + POLL_INTERVAL + POLL_PER_RESOURCE * resources.len() as u32);
            self.journal.push(Entry::Resources(resources.clone()));
        }
        self.journal.seal(now);
    }

    /// Whether to read the switch's groups and meters, and with that get a barrier answered.
    pub(crate) fn wants_survey(&self, sync_due: bool, now: Instant) -> bool {
        let routine = self.journal.is_open() || self.next_poll.is_some_and(|at| at <= now);
        self.journal.is_doubtful() || routine && !sync_due
    }

    pub(crate) fn take_probes(&mut self) -> Vec<Flow> {
        if self.unflagged.len() > MAX_PROBES {
            Vec::new()
        } else {
            std::mem::take(&mut self.unflagged)
        }
    }

    pub(crate) fn wants_dump(&self, now: Instant) -> bool {
        self.may_have_evicted
            || self.unflagged.len() > MAX_PROBES && self.next_dump.is_none_or(|at| at <= now)
    }

    /// Applies what can be believed. Returns whether the desired state may have changed, or `None`
    /// if there was nothing to apply.
    pub(crate) fn digest(&mut self, around: &mut Surroundings<'_>, now: Instant) -> Option<bool> {
        let (entries, sealed_at) = self.journal.take_sealed()?;
        let (first, revision) = (self.verified.is_none(), around.desired.unscoped_revision());
        if self.fresh {
            self.review_inheritance(around, now);
        }

        self.had_flows |= self.flows.len() > 0;
        self.apply(entries, around, now);
        self.had_flows |= self.flows.len() > 0;
        if std::mem::take(&mut self.ports_changed) {
            self.flows.follow_ports(around.ports, around.desired);
        }
        (self.verified, self.fresh) = (Some(sealed_at), false);
        self.review_unrestored(around, now);
        if first {
            around.events.push(Event::Guarding {
                flows: self.flows.len(),
            });
        }
        let expired = self.expire(around.desired, now);
        self.report_stale(around, now);
        Some(expired || around.desired.unscoped_revision() != revision)
    }

    pub(crate) fn handle_disconnected(&mut self, around: &mut Surroundings<'_>, now: Instant) {
        let entries = self.journal.take_at_disconnect();
        // Port numbers cannot be trusted on a connection that never got as far as a digest.
        if !std::mem::replace(&mut self.fresh, true) {
            self.apply(entries, around, now);
        }
        self.next_save = None;
    }

    fn apply(&mut self, entries: Vec<Entry>, around: &mut Surroundings<'_>, now: Instant) {
        let mut wiped = false;
        let mut displaced: BTreeSet<Cookie> = BTreeSet::new();
        let mut last_was_wipe = false;
        for entry in entries {
            let follows_wipe = std::mem::replace(&mut last_was_wipe, matches!(entry, Entry::Wiped));
            match entry {
                // Turning standalone flushes the bridge and adds this, before OVSDB says so.
                Entry::Written(flow)
                    if follows_wipe && displaces_lost_flow(flow.view(), around.desired) =>
                {
                    around.desired.retire(flow)
                }
                Entry::Written(mut flow) => {
                    if let Some(before) = self.flows.get(flow.view()) {
                        displaced.insert(before.cookie());
                        flow.set_flags(before.flags());
                    }
                    let probe = (self.unflagged.len() <= MAX_PROBES).then(|| flow.clone());
                    let mirrored = self.take_written(flow, around);
                    self.unflagged.extend(probe.filter(|_| mirrored));
                }
                Entry::Deleted(flow) => {
                    displaced.extend(self.flows.get(flow.view()).map(|flow| flow.cookie()));
                    self.flows.forget(flow.view(), around.desired);
                }
                Entry::Probed(flow) => _ = self.flows.confirm_flags(flow.view()),
                Entry::Wiped => {
                    self.lose_all(around, now);
                    wiped = true;
                }
                Entry::Dumped(dump) => {
                    let restarted = self.fresh
                        && self
                            .verified
                            .is_some_and(|verified| dump.born.is_none_or(|born| born > verified));
                    // On a bridge that stays empty, the owner may still delete groups and meters.
                    if restarted || dump.empty && (self.fresh || self.flows.any_live()) {
                        self.lose_all(around, now);
                        wiped = true;
                    }
                    displaced.extend(self.take_dump(dump, around));
                }
                // A reading from around a loss may be from either side of it.
                Entry::Resources(_) if wiped => self.next_poll = Some(now),
                Entry::Resources(found) => {
                    // A flush of a bridge that is still empty gives the monitor nothing to report.
                    let restoring = !self.observe && !self.restored && self.flows.any_lost();
                    if restoring && self.resources.were_flushed(&found) {
                        self.resources.lose_all(around.desired);
                    }
                    self.resources.read(found, around.ports, around.desired)
                }
            }
        }
        if self.restored {
            displaced
                .into_iter()
                .for_each(|cookie| self.flows.drop_abandoned(cookie, around.desired));
        }
    }

    fn lose_all(&mut self, around: &mut Surroundings<'_>, now: Instant) {
        self.flows.lose_all(around.ports, around.desired, now);
        self.resources.lose_all(around.desired);
        self.restored = false;
        self.expect_stale(now);
    }

    /// Returns whether the flow is one to mirror.
    fn take_written(&mut self, flow: Flow, around: &mut Surroundings<'_>) -> bool {
        let view = flow.view();
        let usurper = !around.secure && displaces_lost_flow(view, around.desired);
        if usurper || self.settings.skips(&self.bridge.name, view.table()) {
            return false;
        }
        if self.flows.is_transient(view) {
            self.flows.forget(view, around.desired);
            self.flows.note_learner(view);
            return false;
        }
        self.flows.write(flow, around.ports, around.desired);
        true
    }

    /// Returns the cookies of the flows that the owner has deleted unseen.
    fn take_dump(&mut self, dump: Dump, around: &mut Surroundings<'_>) -> Vec<Cookie> {
        self.unflagged.clear();
        let mut present: FlowMap = FlowMap::default();
        for flow in dump.flows {
            self.flows.note_learner(flow.view());
            present.insert(flow, ());
        }
        let cookies = self.flows.retain_live(|flow| present.get(flow).is_some());
        for flow in present.take() {
            // What is retired is our own, and about to go.
            let untouched = self.flows.confirm_flags(flow.view())
                && !dump.rewritten.contains(&key_hash(flow.view()));
            if !untouched && !around.desired.is_retired(flow.view()) {
                self.take_written(flow, around);
            }
        }
        cookies
    }

    /// The reconciler has done what it can.
    pub(crate) fn note_synced(
        &mut self,
        on_switch: &Resources,
        around: &mut Surroundings<'_>,
        now: Instant,
    ) {
        // Otherwise the flows just restored would pass for the owner's after a gap.
        if !self.journal.is_doubtful() {
            self.verified = Some(now);
        }
        let evictable = around.desired.table.others.all().any(has_timeout);
        self.may_have_evicted |= self.flows.note_restored(around.desired) && evictable;
        self.resources
            .note_restored(on_switch, around.ports, around.desired);
        self.restored = !self.observe;
        self.unrestored_since.take_if(|_| self.restored);
    }

    fn expect_stale(&mut self, now: Instant) {
        if !self.observe {
            (self.next_stale_report, self.reported_stale) = (Some(now + FIRST_STALE_REPORT), 0);
            self.next_expiry = self.settings.expire_unconfirmed.map(|_| now);
        }
    }

    fn expire(&mut self, desired: &mut Desired, now: Instant) -> bool {
        let (Some(lifetime), Some(_)) = (
            self.settings.expire_unconfirmed,
            self.next_expiry.take_if(|at| *at <= now),
        ) else {
            return false;
        };
        let before = self.flows.len();
        now.checked_sub(lifetime)
            .into_iter()
            .for_each(|cutoff| self.flows.expire(cutoff, desired));
        let oldest = self
            .flows
            .unconfirmed(desired)
            .map(|(_, since)| since)
            .min();
        self.next_expiry = oldest.and_then(|since| since.checked_add(lifetime));
        self.flows.len() != before
    }

    fn report_stale(&mut self, around: &mut Surroundings<'_>, now: Instant) {
        if !self.restored || self.next_stale_report.take_if(|at| *at <= now).is_none() {
            return;
        }
        let stale = || self.flows.unconfirmed(around.desired);
        let count = stale().count();
        if count > 0 && count != self.reported_stale {
            let mut examples: Vec<String> = stale()
                .take(STALE_EXAMPLES)
                .map(|(flow, _)| flow.view().display_with(around.ports).to_string())
                .collect();
            examples.sort();
            around
                .events
                .push(Event::Warning(Warning::Unconfirmed { count, examples }));
        }
        self.reported_stale = count;
        self.next_stale_report = (count > 0).then(|| now + STALE_REPORT_INTERVAL);
    }

    fn is_unsaved(&self) -> bool {
        self.flows.changed || self.resources.changed
    }

    /// What to store now. With `at_once`, a change does not wait for its turn.
    pub(crate) fn poll_memo(
        &mut self,
        desired: &Desired,
        at_once: bool,
        now: Instant,
    ) -> Option<Memo> {
        // A bridge that was empty all along must not replace a snapshot that was refused.
        let verified = self
            .unrestored_since
            .or(self.verified)
            .filter(|_| self.settings.state_dir.is_some() && self.had_flows)?;
        if !self.is_unsaved() {
            return (self.saved.replace(verified) != Some(verified))
                .then_some(Memo::StillRight(verified));
        }
        if !at_once && self.next_save.is_some_and(|at| now < at) {
            return None;
        }
        (self.flows.changed, self.resources.changed, self.saved) = (false, false, Some(verified));
        self.next_save = Some(
            now + SAVE_INTERVAL
                .max(SAVE_PER_FLOW * (self.flows.len() + self.resources.len()) as u32),
        );
        let (flows, resources) = (self.flows.save(desired), self.resources.save(desired));
        let snapshot = Snapshot::new(
            self.bridge.clone(),
            verified,
            flows,
            resources,
            desired.ports()?,
        );
        Some(Memo::Changed(Box::new(snapshot)))
    }

    pub(crate) fn deadline(&self, now: Instant) -> Option<Instant> {
        let save = self.next_save.filter(|_| self.is_unsaved());
        let dump = self.next_dump.filter(|_| self.unflagged.len() > MAX_PROBES);
        [self.next_poll, save, dump]
            .into_iter()
            .flatten()
            .filter(|&at| at > now)
            .min()
    }
}

/// Whether this is a standalone bridge's default flow, where the owner had one of its own.
fn displaces_lost_flow(flow: FlowView<'_>, desired: &Desired) -> bool {
    let lost = desired
        .table
        .find(flow)
        .filter(|&id| !desired.table.is_in_place(id));
    is_default_normal(flow) && lost.is_some()
}
