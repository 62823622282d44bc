//! The guard as a source of desired state: it decides when to apply the journal to the mirror, when
//! a sync may start, and when to save.

use std::time::{Duration, Instant};

use ofproto::PortNo;
use ofproto::text::PortNames;
use tracing::info;

use super::follower::Follower;
use super::journal::{Entry, Journal};
use super::mirror::Mirror;
use super::pacing::Pacing;
use super::skipped::Skipped;
use super::trust::Trust;
use super::witness::FlushWitness;
use super::{Guard, examples, neutron, stale_ports};
use crate::bridge::{
    Bridge, Config, Moment, NOT_SEEN, Observation, Policy, Readiness, Reads, Source, Txn, View,
};
use crate::model::{Error, Event, Forget, HoldKind, Problem, State, Status, Timers, Warning};
use crate::store::{BridgeId, Checkpoint, SaveRequest, Stored};
use crate::vswitch::{BridgeRecord, PortMap};

const RESTORE_WAIT: Duration = Duration::from_secs(10);
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// OVSDB tells us of a change when it tells the switch, so its word is not far behind a flush.
const WITNESS_GRACE: Duration = Duration::from_millis(200);
/// The guard polls more often than this, so it was not behind if it had checked that recently.
const USUAL_LAG: Duration = Duration::from_secs(1);
/// These keep the search for stale port numbers to a few percent of a core.
const PORT_CHECK_PAUSE: Duration = Duration::from_secs(1);
const PORT_CHECK_PAUSE_PER_FLOW: Duration = Duration::from_micros(10);
/// Neutron's agent has finished its firewall when it has confirmed no more flows for this long.
const REBUILD_QUIET: Duration = Duration::from_secs(3);
const FIRST_UNCONFIRMED_REPORT: Duration = Duration::from_secs(2);
const UNCONFIRMED_REPORT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// Stop waiting for OVSDB to explain a wipe.
    Witness,
    /// The owner's head start is over.
    HeadStart,
    /// No change is saved before this.
    SavePause,
    /// Delete the unconfirmed flows that are too old.
    Expiry,
    /// Delete what Neutron's agent has left out of its new firewall.
    Rebuild,
    /// Say how many flows are unconfirmed.
    UnconfirmedReport,
    /// Only a status has stale port numbers searched for before this.
    PortCheckPause,
}

#[derive(Debug, Default)]
pub(crate) struct Tracker {
    settings: Guard,
    observe: bool,
    bridge: BridgeId,
    journal: Journal,
    follower: Follower,
    mirror: Mirror,
    trust: Trust,
    pacing: Pacing,
    timers: Timers<Timer>,
    /// Whether the mirror has yet to be compared with the switch on this connection.
    reconnected: bool,
    /// How far behind the mirror was when the last connection ended.
    lag_at_disconnect: Option<Duration>,
    /// When the last sync ended. Flows that are older may be ours, and not the owner's.
    synced: Option<Instant>,
    ports_changed: bool,
    /// Whether the first mirror waits for one more read, of its settings and its spelling.
    is_unfinished: bool,
    /// The time and the bridge in the last checkpoint.
    saved: Option<(Instant, BridgeId)>,
    reported_unconfirmed: usize,
    stale_ports: Vec<Problem>,
    /// Whether a change since the last search may have added to those, or mended one.
    needs_port_check: bool,
    /// Whether the bridge may have flows that are to be remembered anew.
    needs_dump: bool,
}

impl Tracker {
    /// A bridge that restores what another program writes on it. It owns nothing, whatever `config`
    /// says, and has no deletion limits.
    pub(crate) fn guard(settings: Guard, stored: Stored, mut config: Config) -> Bridge {
        config.policy = Policy::Yield;
        config.allow_empty = true;
        config.max_deletes = None;
        config.restore_wait.get_or_insert(RESTORE_WAIT);
        let snapshot = stored.snapshot();
        let witness = FlushWitness::new(snapshot.and_then(|it| it.bridge.flush_settings.clone()));
        let tracker = Self {
            bridge: snapshot.map(|it| it.bridge.clone()).unwrap_or_default(),
            follower: Follower::new(settings.del_flows, config.observe, witness),
            mirror: snapshot.map(Mirror::for_snapshot).unwrap_or_default(),
            trust: Trust::new(settings.max_age, stored),
            settings,
            observe: config.observe,
            reconnected: true,
            ..Self::default()
        };
        Bridge::new(config, Some(Box::new(tracker)))
    }

    /// Applies the entries that a read has decided. Returns whether there were any.
    fn catch_up(&mut self, tx: &mut Txn<'_>, now: Instant) -> bool {
        if (self.journal.sealed()).is_some_and(|it| self.follower.awaits_witness(&it.entries)) {
            if !self.timers.is_set(Timer::Witness) {
                self.timers.set(Timer::Witness, now + WITNESS_GRACE);
            }
            if self.timers.is_running(Timer::Witness, now) {
                return false;
            }
        }
        self.timers.stop(Timer::Witness);
        let Some(sealed) = self.journal.take_sealed() else {
            return false;
        };
        let is_first = self.trust.verified().is_none();
        if self.reconnected
            && let Some(snapshot) =
                (self.trust).review_connection(&mut self.mirror, &self.bridge, tx, now)
        {
            (self.mirror).load(snapshot, self.follower.skipped(), tx);
            self.expect_unconfirmed(now);
        }
        // Trust has to see the mirror on both sides, as the entries may delete all of its flows.
        self.trust.note_mirror(&self.mirror);
        self.apply(sealed.entries, tx, now);
        self.trust.note_mirror(&self.mirror);
        if std::mem::take(&mut self.ports_changed) {
            self.needs_port_check = true;
            self.mirror.follow_ports(tx);
        }
        self.reconnected = false;
        let remembered = self.mirror.len();
        if let Some(verified) = sealed.exact_at {
            self.trust.note_verified(verified);
            self.follower.note_verified(verified, &mut self.mirror, tx);
            self.withdraw_stale_firewall(verified, tx);
        }
        if let Some(settings) = self.follower.witness().settled() {
            self.bridge.flush_settings = Some(settings.clone());
        }
        self.trust.review_unrestored(&mut self.mirror, tx, now);
        // The first mirror is announced once its settings and spelling are read, unless a restore is due.
        let finishes = std::mem::take(&mut self.is_unfinished);
        if is_first && !self.mirror.flows().any_lost() {
            self.is_unfinished = true;
            self.pacing.hurry(now);
        } else if is_first || finishes {
            let flows = self.mirror.flows().len();
            tx.emit(Event::Guarding { flows });
        }
        self.expire_unconfirmed(tx, now);
        // The owner may have just written a flow that is being withdrawn.
        if self.mirror.len() < remembered {
            self.journal.ask_for_read();
        }
        self.report_unconfirmed(tx, now);
        self.check_ports(tx, now);
        true
    }

    fn apply(&mut self, entries: Vec<Entry>, tx: &mut Txn<'_>, now: Instant) {
        let is_change = |it: &Entry| !matches!(it, Entry::Resources(found) if found.is_empty());
        self.needs_port_check |= !self.stale_ports.is_empty() && entries.iter().any(is_change);
        let (verified, had) = (self.trust.verified(), self.mirror.len());
        let outcome = (self.follower).apply(entries, verified, &mut self.mirror, tx, now);
        if outcome.any_written {
            self.pacing.note_written(now);
        }
        if outcome.any_confirmed && !self.observe {
            self.timers.set(Timer::Rebuild, now + REBUILD_QUIET);
        }
        if outcome.reread_resources {
            self.pacing.poll_at_once(now);
        }
        if outcome.loss {
            self.ports_changed = true;
            self.expect_unconfirmed(now);
            // A quick restore is saved only as done. A guard that died just after it would
            // otherwise restore the flows again, even those that the owner has deleted since.
            self.timers.set(Timer::SavePause, now + SAVE_INTERVAL);
        }
        if outcome.loss_by_switch && !self.observe && !self.settings.head_start.is_zero() {
            (self.timers).set_or_stop(Timer::HeadStart, now.checked_add(self.settings.head_start));
        }
        let lag = match self.lag_at_disconnect.take() {
            Some(lag) => (!lag.is_zero()).then_some(lag),
            None => verified.map(|at| now.duration_since(at)),
        };
        if let Some(lag) = lag.filter(|_| outcome.loss_unseen && had > 0) {
            tx.emit(Event::Warning(Warning::Behind(lag)));
        }
    }

    fn handle_disconnected(&mut self, tx: &mut Txn<'_>, now: Instant) {
        let has_gap = self.journal.has_gap() || self.journal.is_unsure();
        let entries = self.journal.take_at_disconnect(tx.view());
        // If the mirror never caught up on this connection, the port numbers were unsure.
        if !std::mem::replace(&mut self.reconnected, true) {
            self.apply(entries, tx, now);
            let lag = (self.trust.verified()).map_or(Duration::ZERO, |at| now.duration_since(at));
            let is_behind = has_gap || lag > USUAL_LAG;
            self.lag_at_disconnect = Some(if is_behind { lag } else { Duration::ZERO });
        }
        self.follower.note_disconnected();
        self.mirror.settings_mut().note_disconnected();
        self.timers.stop(Timer::SavePause);
    }

    fn check_ports(&mut self, tx: &mut Txn<'_>, now: Instant) {
        if self.timers.is_running(Timer::PortCheckPause, now)
            || !std::mem::take(&mut self.needs_port_check)
        {
            return;
        }
        let pause = PORT_CHECK_PAUSE.max(PORT_CHECK_PAUSE_PER_FLOW * self.mirror.live() as u32);
        self.timers.set(Timer::PortCheckPause, now + pause);
        let found = stale_ports::find(&self.mirror, tx.view());
        for new in found.iter().filter(|it| !self.stale_ports.contains(it)) {
            tx.emit(Event::Warning(Warning::Problem(new.clone())));
        }
        self.stale_ports = found;
    }

    fn expect_unconfirmed(&mut self, now: Instant) {
        if !self.observe {
            (self.timers).set(Timer::UnconfirmedReport, now + FIRST_UNCONFIRMED_REPORT);
            self.reported_unconfirmed = 0;
            self.timers.set(Timer::Expiry, now);
            self.timers.set(Timer::Rebuild, now + REBUILD_QUIET);
        }
    }

    fn withdraw_stale_firewall(&mut self, verified: Instant, tx: &mut Txn<'_>) {
        if !self.timers.take_expired(Timer::Rebuild, verified) {
            return;
        }
        let (flows, skipped) = (self.mirror.flows(), self.follower.skipped());
        let stale = neutron::stale_firewall_flows(flows, skipped, tx.view());
        if !stale.is_empty() {
            let count = self.mirror.withdraw(|it| stale.contains(&it.id), tx).len();
            info!(
                bridge = self.bridge.name,
                "Neutron's agent has built its firewall anew; withdrawing the {count} old flows that it left out"
            );
        }
    }

    fn expire_unconfirmed(&mut self, tx: &mut Txn<'_>, now: Instant) {
        if let Some(lifetime) = self.settings.expire_unconfirmed
            && self.timers.take_expired(Timer::Expiry, now)
        {
            let is_due = |since: Instant| now.duration_since(since) >= lifetime;
            (self.mirror).withdraw(|it| it.unconfirmed.is_some_and(is_due), tx);
            let unconfirmed = self.mirror.flows().unconfirmed(tx.view());
            let oldest = unconfirmed.map(|(_, since)| since).min();
            let next = oldest.and_then(|since| since.checked_add(lifetime));
            self.timers.set_or_stop(Timer::Expiry, next);
        }
    }

    fn report_unconfirmed(&mut self, tx: &mut Txn<'_>, now: Instant) {
        if !self.mirror.is_restored() || !self.timers.take_expired(Timer::UnconfirmedReport, now) {
            return;
        }
        let (flows, bridge) = (self.mirror.flows(), tx.view());
        let count = flows.unconfirmed(bridge).count();
        if count > 0 {
            (self.timers).set(Timer::UnconfirmedReport, now + UNCONFIRMED_REPORT_INTERVAL);
        }
        if std::mem::replace(&mut self.reported_unconfirmed, count) != count && count > 0 {
            let examples = examples(flows.unconfirmed(bridge).map(|it| it.0), bridge);
            tx.emit(Event::Warning(Warning::Unconfirmed { count, examples }));
        }
    }
}

impl Source for Tracker {
    fn observe(&mut self, mut observation: Observation<'_>, bridge: View<'_>, now: Instant) {
        match &mut observation {
            Observation::Dumped { started, .. } => {
                self.pacing.note_dumped(bridge.flow_count(), now);
                if self.journal.is_miscounted() {
                    self.pacing.note_recounted(*started, now);
                }
            }
            Observation::Read {
                resources,
                settings,
                unanswered,
                ..
            } => {
                self.pacing
                    .note_read(resources.map_or(0, |it| it.len()), now);
                // Until the first dump is judged, the defaults may be a restart's doing.
                if let Some(found) = settings.filter(|_| !self.reconnected) {
                    self.pacing.note_settings(found, now);
                    self.mirror.settings_mut().read(found, bridge.ports());
                }
                self.mirror.settings_mut().note_read_ended();
                if !unanswered.is_empty() {
                    self.mirror.ask_again(std::mem::take(unanswered));
                    self.pacing.note_side_failed(now);
                }
            }
            Observation::ResourceChanged => self.pacing.note_resource_changed(),
            Observation::StatusWanted => {
                self.timers.stop(Timer::PortCheckPause);
                self.pacing.hurry(now);
            }
            _ => {}
        }
        let is_count = matches!(observation, Observation::Counted(_));
        self.journal.record(observation, bridge);
        if is_count && !self.journal.is_miscounted() && !self.journal.has_gap() {
            self.pacing.note_count_is_right();
        }
    }

    fn handle_ports(
        &mut self,
        ports: &mut PortMap,
        row: Option<&BridgeRecord>,
        datapath_id: u64,
        database_lost: bool,
        now: Instant,
    ) {
        let name = row.map(|it| it.name.as_str()).or(ports.name(PortNo::LOCAL));
        self.bridge.name = name.unwrap_or_default().to_owned();
        self.bridge.row = row.map(|row| row.uuid.to_string());
        self.bridge.datapath_id = datapath_id;
        match row {
            Some(row) => self.mirror.label_ports(&row.interfaces, ports),
            None => self.mirror.label_ports(&ports.to_interfaces(), ports),
        }
        self.follower.witness().note(row, database_lost, now);
        (self.follower).skip(Skipped::new(&self.settings, &self.bridge.name));
        self.ports_changed = true;
        // The journal's next entries bring the ports up to date in the mirror, before any sync.
        self.journal.ask_for_read();
    }

    fn update(&mut self, moment: Moment, tx: &mut Txn<'_>, now: Instant) -> bool {
        match moment {
            Moment::Idle => return self.catch_up(tx, now),
            Moment::Synced => {
                self.synced = Some(now);
                if !self.mirror.is_restored() {
                    self.timers.stop(Timer::SavePause);
                }
                self.mirror.note_synced(self.observe, tx);
                self.trust.note_mirror(&self.mirror);
                // The count shows whether the restore has pushed other flows out of a full table.
                self.pacing.poll_at_once(now);
            }
            Moment::Disconnected => self.handle_disconnected(tx, now),
        }
        true
    }

    fn readiness(&self, now: Instant) -> Readiness {
        // What the owner did with its head start must be read before anything is restored.
        let must_read =
            self.journal.is_undecided() || self.timers.has_expired(Timer::HeadStart, now);
        if must_read
            || self.journal.sealed().is_some()
            || self.is_unfinished
            || self.mirror.settings().is_urgent()
        {
            Readiness::Undecided
        } else if self.timers.is_set(Timer::HeadStart) {
            Readiness::Waiting
        } else {
            Readiness::Ready
        }
    }

    fn poll_reads(&mut self, sync_due: bool, may_write: bool, now: Instant) -> Reads {
        let mut reads = Reads {
            dump: std::mem::take(&mut self.needs_dump) || self.journal.needs_dump(),
            resources: self.timers.take_expired(Timer::HeadStart, now)
                || self.journal.is_undecided(),
            ages_since: Some(self.trust.last_seen().max(self.synced).unwrap_or(now)),
            ..Reads::default()
        };
        if self.reconnected || self.journal.sealed().is_some() {
            return reads;
        }
        reads.settings = self.mirror.settings_mut().poll_query(may_write);
        reads.count = self.is_unfinished;
        // The other reads can wait until a restore that is due has been made.
        let is_restoring = sync_due || self.journal.is_undecided() || reads.settings.ports;
        if self.is_unfinished || !is_restoring {
            (self.pacing).add_reads(
                &mut reads,
                &self.journal,
                &mut self.follower,
                &mut self.mirror,
                now,
            );
            // OVSDB has told of a flush, or one may take what has been restored so far.
            reads.resources |= reads.count
                && (self.follower.witness().expects_flush() || self.mirror.flows().any_lost());
        }
        reads
    }

    fn poll_timeout(&self, now: Instant) -> Option<Instant> {
        let next_read = self
            .pacing
            .next_timeout(&self.journal, &self.follower, &self.mirror, now);
        let own = self.timers.next_timeout_of(now, |timer| match timer {
            Timer::Witness | Timer::HeadStart => true,
            Timer::SavePause => self.mirror.is_unsaved(),
            // These are looked at after each poll.
            Timer::Expiry | Timer::Rebuild | Timer::UnconfirmedReport | Timer::PortCheckPause => {
                false
            }
        });
        own.into_iter().chain(next_read).min()
    }

    fn poll_checkpoint(
        &mut self,
        request: SaveRequest,
        syncing: bool,
        bridge: View<'_>,
        now: Instant,
    ) -> Option<Checkpoint> {
        self.settings.state_dir.as_ref()?;
        let time = self.trust.snapshot_time()?;
        if self.is_unfinished && !self.reconnected && !request.at_once {
            return None;
        }
        let may_copy = request.at_once || !syncing;
        let saved = self.saved.as_ref();
        let checkpoint = if self.mirror.is_unsaved() || saved.is_none_or(|it| it.1 != self.bridge) {
            let must_wait = !request.at_once && self.timers.is_running(Timer::SavePause, now);
            if must_wait || !may_copy && self.mirror.is_wholly_unsaved() {
                return None;
            }
            self.timers.set(Timer::SavePause, now + SAVE_INTERVAL);
            self.mirror.save(self.bridge.clone(), time, bridge)
        } else if request.wants_copy && may_copy {
            Checkpoint::Copy(self.mirror.snapshot(self.bridge.clone(), time, bridge))
        } else if saved.is_some_and(|it| it.0 != time) {
            Checkpoint::StillRight(time)
        } else {
            return None;
        };
        self.saved = Some((time, self.bridge.clone()));
        Some(checkpoint)
    }

    fn forget(&mut self, what: Forget, tx: &mut Txn<'_>, _: Instant) -> Result<usize, Error> {
        if self.trust.verified().is_none() {
            return Err(Error::Unavailable(NOT_SEEN.to_owned()));
        }
        let count = self.follower.forget(what, &mut self.mirror, tx);
        self.timers.stop(Timer::SavePause);
        self.timers.stop(Timer::PortCheckPause);
        // A flow that was back in part is now as good as the owner's.
        self.needs_dump |= what != Forget::Unconfirmed;
        self.ports_changed = true;
        self.journal.ask_for_read();
        Ok(count)
    }

    /// What is live on the switch is in place, although it is not part of the desired state.
    fn amend_status(&self, status: &mut Status) {
        let live = self.trust.stored_len() + self.mirror.live();
        status.desired += live;
        status.in_place += live;
        for held in self.mirror.holds() {
            match held.kind() {
                HoldKind::Unguarded => status.in_place = status.in_place.saturating_sub(1),
                _ => status.desired += 1,
            }
            status.held += 1;
            status.holds.push(held);
            if status.state == State::InSync {
                status.state = State::Differs;
            }
        }
        status.add_problems(
            self.stale_ports
                .iter()
                .cloned()
                .chain(self.follower.problem()),
        );
        if !self.trust.has_mirror() && matches!(status.state, State::InSync | State::Differs) {
            status.state = State::Incomplete;
        }
    }
}
