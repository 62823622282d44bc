//! Judges the bridge against what the caller asked for, with none of the product's planning.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use ofproto::message::{ErrorCode, Message, RemovalReason};

use super::agent::TransactionId;
use super::edit::Change;
use super::knowledge::{Horizon, Knowledge, Tick};
use super::rules::{
    Bridge, FOREIGN_GROUP, HOLDING_SCOPE, Item, Key, OURS, Port, Ports, SMALL_TABLE, Scope, THEIRS,
    TIMEOUT,
};
use super::script::{Mode, Owner, Point, Setup};
use super::verdict::{Broken, Promise, Verdict};
use super::wanted::{State, Wanted, learns, wanted};
use crate::Error;

/// The switch expires flows on a coarse clock, so the product allows for this much less.
const EXPIRY_SLACK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Oracle {
    pub(super) knowledge: Knowledge,
    /// Once the switch has lied, only convergence can be asked for.
    pub(super) read_corruption: bool,
    setup: Setup,
    /// The time since the start of the run.
    now: Duration,
    process: u32,
    accepted: State,
    pending: Vec<(TransactionId, Vec<Scope>)>,
    /// Scopes whose only versions in this process were rejected, so that strays may be theirs.
    unproven: BTreeSet<u8>,
    port_history: Vec<(Tick, Ports)>,
    /// The switch's own numbers, which count when the database disagrees with them.
    switch_history: Vec<(Tick, Ports)>,
    /// When somebody else last touched each key.
    changed_by_others: BTreeMap<Key, Tick>,
    /// When another owner's flow last left each key.
    vacated: BTreeMap<Key, Tick>,
    /// Which process wrote each key, if one of ours was the last to.
    authors: BTreeMap<Key, u32>,
    /// Groups and meters that may stay, because a flow that is not ours to delete has used them.
    pinned: BTreeSet<Key>,
    /// Other owners' flows that a commit replaced at the last moment, and that must come back.
    owed: Bridge,
    /// When the product last wrote each flow that has a timeout.
    timed: BTreeMap<Key, Duration>,
    /// The flows that it has heard expire. They must stay away while nothing else changes.
    expired: BTreeSet<Key>,
    /// Whether a change that cannot be rejected has dropped more than the limit allows. What it
    /// dropped counts even if it was not on the bridge, so the rest may be spared.
    dropped_too_much: bool,
    table_was_full: bool,
    last_held: Option<usize>,
}

impl Oracle {
    pub(super) fn new(setup: Setup, ports: Ports) -> Self {
        Self {
            knowledge: Knowledge::default(),
            read_corruption: false,
            setup,
            now: Duration::ZERO,
            timed: BTreeMap::new(),
            expired: BTreeSet::new(),
            process: 0,
            accepted: State::default(),
            pending: Vec::new(),
            unproven: BTreeSet::new(),
            switch_history: vec![(0, ports.clone())],
            port_history: vec![(0, ports)],
            changed_by_others: BTreeMap::new(),
            vacated: BTreeMap::new(),
            authors: BTreeMap::new(),
            pinned: BTreeSet::new(),
            owed: Bridge::new(),
            dropped_too_much: false,
            table_was_full: false,
            last_held: None,
        }
    }

    pub(super) fn set_time(&mut self, now: Duration) {
        self.now = now;
    }

    pub(super) fn submitted(&mut self, id: TransactionId, scopes: &[Scope]) {
        self.expired.clear();
        self.pending.push((id, scopes.to_vec()));
        if let Some(limit) = self.setup.max_deletes()
            && scopes.iter().any(|scope| scope.0 == HOLDING_SCOPE)
        {
            let ports = Port::ALL
                .map(|port| (port, Some(port.first_number())))
                .into();
            let states = self.states();
            let [old, new] =
                [0, states.len() - 1].map(|index| wanted(&states[index], &ports).items);
            self.dropped_too_much |=
                old.keys().filter(|key| !new.contains_key(key)).count() > limit;
        }
    }

    /// Returns the scopes for the next process to start with.
    pub(super) fn crashed(&mut self) -> Vec<Scope> {
        self.process += 1;
        self.pending.clear();
        self.unproven.clear();
        (self.last_held, self.knowledge.discarded) = (None, false);
        let accepted = std::mem::take(&mut self.accepted);
        accepted.into_iter().flatten().collect()
    }

    pub(super) fn connected(&mut self, tick: Tick) {
        self.knowledge.connected(tick);
        self.expired.clear();
        self.owed.clear();
    }

    pub(super) fn read(&mut self, message: &Message<'_>, tick: Tick) {
        self.knowledge.read(message, tick);
        if let Message::Error(error) = message {
            self.table_was_full |= error.code() == ErrorCode::OFPFMFC_TABLE_FULL;
        }
    }

    /// The programmer has sent a message that can change the bridge.
    pub(super) fn promise(&mut self, point: Option<Point>) -> Promise {
        let knowledge = &mut self.knowledge;
        let insists = point == Some(Point::Commit) && std::mem::take(&mut knowledge.discarded);
        let (now, planned) = (knowledge.now, knowledge.at_plan);
        let blind = knowledge.paused && !insists && point == Some(Point::Commit);
        Promise {
            warned_until: if blind { knowledge.heard } else { now.flows },
            horizon: if insists { planned } else { now },
            planned,
            states: self.states(),
            process: self.process,
            may_spare: !self.unproven.is_empty(),
        }
    }

    pub(super) fn saw_ports(&mut self, ports: Ports, tick: Tick, ours: bool) -> Verdict {
        let (_, old) = &self.port_history[self.port_history.len() - 1];
        if *old == ports {
            return Ok(());
        }
        let lost = |port: &&Port| !port.is_tunnel() && !ports.contains_key(port);
        if let Some(port) = old
            .keys()
            .find(lost)
            .filter(|_| ours && !self.read_corruption)
        {
            return Err(Broken::Trespass(format!("port {port:?}")));
        }
        self.expired.clear();
        // A port has no number on its way from one to another.
        let mut between = ports.clone();
        between.retain(|port, number| old.get(port) == Some(number));
        self.port_history.extend([(tick, between), (tick, ports)]);
        Ok(())
    }

    pub(super) fn saw_switch_ports(&mut self, ports: Ports, tick: Tick) {
        if self
            .switch_history
            .last()
            .is_none_or(|(_, old)| *old != ports)
        {
            self.switch_history.push((tick, ports));
        }
    }

    pub(super) fn saw_outside_change(&mut self, changes: Vec<Change>, tick: Tick) {
        for change in changes {
            let timed_out = matches!(
                change.reason,
                RemovalReason::IdleTimeout | RemovalReason::HardTimeout
            );
            let hears = self.knowledge.monitoring && !self.knowledge.paused;
            if timed_out && hears && self.pending.is_empty() {
                self.expired.insert(change.key.clone());
            } else {
                self.expired.remove(&change.key);
            }
            self.pinned
                .extend(change.after.and_then(|item| item.need()));
            if change.before.is_some_and(|item| self.is_foreign(&item)) {
                self.vacated.insert(change.key.clone(), tick);
            }
            self.authors.remove(&change.key);
            self.owed
                .retain(|key, item| *key != change.key && !item.needs(&change.key));
            self.changed_by_others.insert(change.key, tick);
        }
    }

    /// Judges what one of the programmer's messages did. `monitored`: whether it hears of rivals.
    pub(super) fn saw_write(
        &mut self,
        promise: &Promise,
        changes: &[Change],
        bridge: &Bridge,
        monitored: bool,
    ) -> Verdict {
        if self.read_corruption || changes.is_empty() {
            return Ok(());
        }
        self.judge_timeouts_and_deletions(promise, changes)?;
        for Change {
            key, before, after, ..
        } in changes
        {
            // A meter that is changed for a bundle, and changed back, is no more ours than before.
            if before.is_none() || key.can_bundle() {
                self.authors.insert(key.clone(), promise.process);
            }
            self.owed.remove(key);
            let Some(victim) = before.as_ref().filter(|item| self.is_foreign(item)) else {
                continue;
            };
            if self.changed_by_others[key] <= promise.warned_until && before != after {
                return Err(Broken::Trespass(victim.to_string()));
            }
            // A flow whose group went in the same commit cannot be put back.
            let can_return = victim.need().is_none_or(|need| bridge.contains_key(&need));
            if monitored && can_return && after.is_some() && before != after {
                self.owed.insert(key.clone(), victim.clone());
            }
        }
        if (changes.iter()).all(|change| !change.key.can_bundle()) {
            return Ok(());
        }
        // A stray that outlives its strict delete is removed by a wider one, in a bundle that
        // rewrites the flows around it. If somebody else was quicker, that bundle changes nothing.
        let overtaken =
            (self.changed_by_others.keys()).any(|key| self.is_unknown(key, promise.planned));
        if !overtaken && changes.iter().all(|change| change.before == change.after) {
            return Err(Broken::NeedlessWrite);
        }
        // Meters cannot be bundled, and the flows that they take along are judged above.
        if !changes[changes.len() - 1].key.can_bundle() {
            return Ok(());
        }
        (self.holds_any(bridge, promise, false, true)).map_err(Broken::Mixture)
    }

    fn judge_timeouts_and_deletions(&mut self, promise: &Promise, changes: &[Change]) -> Verdict {
        let mut deletions = 0;
        for change in changes {
            match (&change.before, &change.after) {
                (_, Some(flow)) if flow.has_timeout() => {
                    if self.expired.contains(&change.key) {
                        return Err(Broken::Revived(flow.to_string()));
                    }
                    self.timed.insert(change.key.clone(), self.now);
                }
                (Some(flow), None) if flow.is_learned() && promise.states.iter().all(learns) => {
                    return Err(Broken::Trespass(flow.to_string()));
                }
                (_, None) if change.reason == RemovalReason::Delete && change.key.can_bundle() => {
                    deletions += 1
                }
                _ => {}
            }
        }
        let is_empty = |state: &State| state.iter().flatten().all(|it| it.rules().next().is_none());
        let allowed = match self.setup.mode {
            Mode::MaxDeletes(limit) => limit.into(),
            Mode::NeverEmpty if promise.states.iter().all(is_empty) => 0,
            _ => usize::MAX,
        };
        if deletions > allowed {
            return Err(Broken::OverLimit(deletions));
        }
        Ok(())
    }

    /// The product has answered a request for its status with "in sync".
    pub(super) fn told_in_sync(&mut self, bridge: &Bridge) -> Verdict {
        if self.read_corruption {
            return Ok(());
        }
        let promise = self.promise(None);
        (self.holds_any(bridge, &promise, true, false)).map_err(Broken::FalseHealth)
    }

    pub(super) fn synced(&mut self, held: usize, bridge: &Bridge) -> Verdict {
        self.last_held = Some(held);
        let promise = self.promise(None);
        self.judge_report(&promise, held, bridge)
    }

    pub(super) fn settled(
        &mut self,
        id: TransactionId,
        result: Result<usize, Error>,
        bridge: &Bridge,
    ) -> Verdict {
        let index = self.pending.iter().position(|(other, _)| *other == id);
        let index = index.expect("one result for each transaction");
        let held = match result {
            Ok(held) => held,
            Err(error) => return self.rejected(index, &error),
        };
        assert_eq!(index, 0, "transactions settle in order");
        for scope in self.pending.remove(index).1 {
            self.accepted[usize::from(scope.0)] = Some(scope);
            self.unproven.remove(&scope.0);
        }
        self.last_held = Some(held);
        let promise = self.promise(None);
        self.judge_report(&promise, held, bridge)
    }

    fn rejected(&mut self, index: usize, error: &Error) -> Verdict {
        let flawed = |held: &crate::Held| {
            held.text().contains("TUN_METADATA") || held.text().contains("group:99")
        };
        let just = match error {
            Error::Refused(held) => held.iter().any(flawed),
            Error::TooManyDeletes { deletes, .. } => self
                .setup
                .max_deletes()
                .is_some_and(|limit| *deletes > limit),
            Error::Empty { .. } => self.setup.mode == Mode::NeverEmpty,
            _ => false,
        };
        if !(just || self.table_was_full || self.read_corruption) {
            return Err(Broken::WrongRejection(error.to_string()));
        }
        for Scope(id, ..) in self.pending.remove(index).1 {
            if self.accepted[usize::from(id)].is_none_or(|scope| scope.rules().next().is_none()) {
                self.unproven.insert(id);
            }
        }
        Ok(())
    }

    fn judge_report(&mut self, promise: &Promise, held: usize, bridge: &Bridge) -> Verdict {
        // An observer's report says what it would do.
        if self.read_corruption || self.setup.mode == Mode::Observe {
            return Ok(());
        }
        (self.holds_any(bridge, promise, true, held > 0)).map_err(Broken::FalseHealth)
    }

    /// With the faults over, why the bridge is not yet as it should stay.
    pub(super) fn converged(&mut self, bridge: &Bridge, ports: &Ports) -> Result<(), String> {
        if let Some((id, _)) = self.pending.first() {
            return Err(format!("transaction {id} has no result"));
        }
        if self.setup.mode == Mode::Observe {
            return Ok(());
        }
        if let Some(item) = self
            .owed
            .values()
            .next()
            .filter(|_| !self.table_was_full && !self.read_corruption)
        {
            return Err(format!("{item} was not put back"));
        }
        let mut promise = self.promise(None);
        promise.may_spare |= self.read_corruption;
        let wanted = wanted(&self.accepted, ports);
        let held = self.compare(bridge, &wanted, &promise, None)?;
        let scopes = self.accepted.iter().flatten();
        let tunnels: BTreeSet<Port> = scopes.flat_map(Scope::tunnels).collect();
        for port in Port::TUNNELS {
            match (tunnels.contains(&port), ports.get(&port)) {
                (true, None | Some(None)) => return Err(format!("tunnel {port:?} is missing")),
                (false, Some(_)) if !promise.may_spare && !self.is_over_limit(bridge, &wanted) => {
                    return Err(format!("tunnel {port:?} is left over"));
                }
                _ => {}
            }
        }
        match self.last_held {
            Some(told) if (told > 0) != held && !self.read_corruption => {
                Err(format!("the last report says that {told} are held"))
            }
            _ => Ok(()),
        }
    }

    /// Whether a converged programmer may still write: to retry a refused flow, or to delete
    /// something that was allowed to stay.
    pub(super) fn expects_writes(&self, bridge: &Bridge, ports: &Ports) -> bool {
        let wanted = wanted(&self.accepted, ports).items;
        let spare =
            |(key, item): (&Key, &Rc<Item>)| !self.is_foreign(item) && !wanted.contains_key(key);
        let holding = self.accepted[usize::from(HOLDING_SCOPE)];
        self.read_corruption
            || bridge.iter().any(spare)
            || holding.is_some_and(|scope| scope.2.is_some())
    }

    /// The accepted state, and what each pending transaction makes of it.
    fn states(&self) -> Vec<State> {
        let mut states = vec![self.accepted];
        for (_, scopes) in &self.pending {
            let mut next = states[states.len() - 1];
            (scopes.iter()).for_each(|scope| next[usize::from(scope.0)] = Some(*scope));
            states.push(next);
        }
        states
    }

    /// Whether the bridge holds one of the promised states, under numbers that the ports have had.
    fn holds_any(
        &mut self,
        bridge: &Bridge,
        promise: &Promise,
        meters: bool,
        may_hold: bool,
    ) -> Result<(), String> {
        let is_known = |(tick, _): &(Tick, Ports)| *tick <= promise.horizon.ports;
        let histories = [&self.port_history, &self.switch_history];
        let recent = histories.map(|history| &history[history.partition_point(is_known) - 1..]);
        let [listed, actual] = recent.map(|history| history.iter().rev().map(|(_, ports)| ports));
        // The database says which ports there are, and the switch may correct their numbers.
        let correct = |listed: &Ports, actual: &Ports| -> Ports {
            let number = |port: &Port| actual.get(port).or(listed.get(port)).copied().flatten();
            listed.keys().map(|port| (*port, number(port))).collect()
        };
        let corrected = (listed.clone())
            .flat_map(|listed| actual.clone().map(move |actual| correct(listed, actual)));
        let mut numberings: Vec<Ports> = listed.cloned().chain(corrected).collect();
        numberings.dedup();
        let mut complaint = None;
        for state in promise.states.iter().rev() {
            for ports in &numberings {
                let wanted = wanted(state, ports);
                complaint.get_or_insert(
                    match self.compare(bridge, &wanted, promise, Some(meters)) {
                        Ok(true) if !may_hold => "something is held back".to_owned(),
                        Ok(_) => return Ok(()),
                        Err(difference) => difference,
                    },
                );
            }
        }
        complaint.map_or(Ok(()), Err)
    }

    /// Returns whether anything is rightly held back. `in_passing` allows for faults that are still
    /// going on, and says whether meters count.
    fn compare(
        &mut self,
        bridge: &Bridge,
        wanted: &Wanted,
        promise: &Promise,
        in_passing: Option<bool>,
    ) -> Result<bool, String> {
        let excused = |oracle: &Self, key: &Key, horizon| {
            in_passing.is_some_and(|meters| {
                oracle.is_unknown(key, horizon) || !meters && !key.can_bundle()
            })
        };
        let mut held = wanted.lacks_port;
        for (key, item) in &wanted.items {
            let found = bridge.get(key);
            let lifetime = Duration::from_secs(TIMEOUT.into()) - EXPIRY_SLACK;
            let is_old = self
                .timed
                .get(key)
                .is_some_and(|&at| self.now >= at + lifetime);
            // If another owner takes the key of an expired flow, only the next plan counts a hold.
            let is_gone = found.is_none_or(|found| in_passing.is_some() && self.is_foreign(found));
            let may_have_expired = item.has_timeout() && is_gone && is_old;
            if found == Some(item) || may_have_expired || excused(self, key, promise.horizon) {
                continue;
            }
            let no_room =
                in_passing.is_some() && self.table_was_full && key.is_in_table(SMALL_TABLE);
            let was_taken = self.vacated.get(key) > Some(&promise.planned.flows);
            let taken = found.is_some_and(|found| self.is_foreign(found))
                || in_passing.is_some() && was_taken;
            // A garbled refusal lets such a flow into any scope.
            let holds = |&scope: &u8| scope == HOLDING_SCOPE || self.read_corruption;
            if !(no_room || taken || wanted.refused.get(key).is_some_and(holds)) {
                return Err(format!("{item} is missing"));
            }
            self.pinned.extend(found.and_then(|found| found.need()));
            held = true;
        }
        let over_limit = self.is_over_limit(bridge, wanted) || self.dropped_too_much;
        // Flows come first, so what they pin is known in time.
        for (key, item) in bridge {
            if wanted.items.contains_key(key) {
                continue;
            }
            let sweeps = match self.setup.owner {
                Owner::Exclusive => true,
                Owner::Cookie => item.flow().is_some_and(|flow| flow.cookie() == OURS),
                Owner::OwnFlows | Owner::Guarded => false,
            };
            let written = self.authors.get(key) == Some(&promise.process) && !self.read_corruption;
            // What came after the plan is for the next one to delete.
            let is_kept_drop = item.flow().is_some_and(|flow| {
                let sends = flow.ports().count() > 1 || flow.groups().next().is_some();
                let has_port = flow.matching().get(ofproto::field::IN_PORT_OXM).is_some();
                has_port && !sends && wanted.blocked.contains(&flow.priority())
            });
            let may_stay = self.is_foreign(item)
                || is_kept_drop
                || over_limit
                || item.is_learned() && wanted.learns
                || self.pinned.contains(key)
                || excused(self, key, promise.planned)
                || item.flow().is_none() && self.is_unknown(key, promise.planned);
            if !may_stay && (written || sweeps && !promise.may_spare) {
                return Err(format!("{item} is left over"));
            }
            self.pinned.extend(item.need());
        }
        Ok(held)
    }

    /// Whether deleting all that is not wanted would pass the caller's limit, so that it stays.
    fn is_over_limit(&self, bridge: &Bridge, wanted: &Wanted) -> bool {
        let is_extra = |(key, item): &(&Key, &Rc<Item>)| {
            !wanted.items.contains_key(key) && !self.is_foreign(item)
        };
        match self.setup.mode {
            Mode::MaxDeletes(limit) => {
                bridge.iter().filter(is_extra).count() + wanted.unused_tunnels > limit.into()
            }
            Mode::NeverEmpty => wanted.items.is_empty() && !wanted.lacks_port,
            _ => false,
        }
    }

    fn is_unknown(&self, key: &Key, horizon: Horizon) -> bool {
        (self.changed_by_others.get(key)).is_some_and(|&tick| tick > horizon.of(key))
    }

    fn is_foreign(&self, item: &Item) -> bool {
        self.setup.owner != Owner::Exclusive
            && match item {
                Item::Flow(flow) => flow.view().cookie() == THEIRS,
                Item::Group(group) => group.id() == FOREIGN_GROUP,
                Item::Meter(_) | Item::Mapping(_) => false,
            }
    }
}
