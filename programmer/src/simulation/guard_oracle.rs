//! Judges a guard by what the bridge's owner did, with none of the guard's own reasoning.
//!
//! A change is *settled* once the guard has had a second of calm after it: connected, not paused,
//! with no fault and no other change. What is settled must hold through any loss. What is not may
//! go either way.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ofproto::FlowFlags;

use super::edit::Change;
use super::knowledge::Tick;
use super::owner::{BridgeOwner, OwnerWrite, serial_of};
use super::rules::{Bridge, Item, Key, Port, Ports};
use super::script::{Mode, Monitor, Setup};
use super::verdict::{Broken, Verdict};

/// The manual promises that groups are read every half second, and snapshots follow in a quarter.
const SETTLING: Duration = Duration::from_secs(1);
/// Without a monitor, flows are read every five seconds.
const SETTLING_WITHOUT_MONITOR: Duration = Duration::from_secs(6);

/// Why flows, groups, meters or TLV mappings changed, when the guard did not do it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// The owner, a `learn` action or a timeout.
    Intent,
    /// A bare `del-flows`, or a flush that the guard cannot hear of from the database.
    Wipe,
    Flush,
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Present,
    /// Deleted or overwritten on purpose, but that has not settled.
    Deleted,
    /// The guard may bring it back.
    Lost,
    /// It must never come back.
    Gone,
}

/// Something that the owner has written.
#[derive(Debug)]
struct Entry {
    /// Nothing for a meter, a TLV mapping or a flow that the switch made.
    version: Option<OwnerWrite>,
    /// As it was last on the bridge.
    item: Rc<Item>,
    /// Its key whatever the ports' numbers, which all versions of one flow share.
    slot: Key,
    state: State,
    /// Whether it was last written by the owner, and not by the guard.
    by_owner: bool,
    /// Whether it is settled and whole, so that the guard has no reason to touch it.
    intact: bool,
    /// The flags that it settled with. Until then the guard may not have read them.
    flags: Option<FlowFlags>,
    /// The ports whose outputs the guard left out.
    left_out: Vec<Port>,
    /// Whether the guard cannot know what it stands for: a port changed before it settled, or it
    /// is a learned flow that has outlived its `learn` action. Nothing is promised of it.
    unclear: bool,
    /// Whether the guard brought it back after a deletion, with no loss to excuse that.
    revived: bool,
}

/// What has happened since things last settled.
#[derive(Debug, Default)]
struct Unsettled {
    loss: bool,
    flush: bool,
    /// Whether the guard could not watch at a flush or after it, and whether a flow was written
    /// after it.
    down_since_flush: bool,
    written_since_flush: bool,
    ports_changed: bool,
    /// The entries that the owner wrote.
    written: BTreeSet<usize>,
    /// The entries that the guard wrote.
    restored: BTreeSet<usize>,
}

/// What the owner has done since it last emptied the bridge.
#[derive(Debug, Default)]
struct Reload {
    /// The slots that it emptied, and those among them that it has not filled again.
    emptied: usize,
    left_out: BTreeSet<Key>,
}

impl Reload {
    /// The manual lets the guard withdraw the rest once two thirds have been written again.
    fn withdraws(&self, slot: &Key) -> bool {
        3 * self.left_out.len() <= self.emptied && self.left_out.contains(slot)
    }
}

#[derive(Debug)]
pub(super) struct GuardOracle {
    setup: Setup,
    entries: Vec<Entry>,
    /// The slots that have settled and not been deleted since, so that a loss must not empty them.
    promised: BTreeSet<Key>,
    /// The owner's flows that a restore overwrote at the last moment, and that must come back.
    owed: Bridge,
    /// Whether a standalone bridge's default flow was deleted, and that has settled.
    default_flow_deleted: bool,
    reload: Reload,
    unsettled: Unsettled,
    calm_since: Option<Instant>,
    is_settled: bool,
    /// Whether the guard has read the bridge on this connection.
    is_watching: bool,
    /// Each numbering that the switch has had, and how many of them the guard knows to be past.
    port_history: Vec<(Tick, Ports)>,
    outdated_numberings: usize,
    /// The promised slots that have been empty ever since the status was asked for.
    missing_at_question: Option<BTreeSet<Key>>,
}

impl GuardOracle {
    pub(super) fn new(setup: Setup, ports: Ports) -> Self {
        Self {
            setup,
            entries: Vec::new(),
            promised: BTreeSet::new(),
            owed: Bridge::new(),
            default_flow_deleted: false,
            reload: Reload::default(),
            unsettled: Unsettled::default(),
            calm_since: None,
            is_settled: false,
            is_watching: false,
            port_history: vec![(0, ports)],
            outdated_numberings: 0,
            missing_at_question: None,
        }
    }

    /// Something has changed or gone wrong, so the time to settle starts again.
    pub(super) fn interrupt_calm(&mut self) {
        self.calm_since = None;
        self.is_settled = false;
    }

    pub(super) fn saw_calm(&mut self, bridge: &Bridge, now: Instant) {
        let needed = match self.setup.monitor {
            Monitor::On => SETTLING,
            _ => SETTLING_WITHOUT_MONITOR,
        };
        if !self.is_settled && now >= *self.calm_since.get_or_insert(now) + needed {
            self.settle(bridge);
        }
    }

    fn settle(&mut self, bridge: &Bridge) {
        for index in 0..self.entries.len() {
            let is_replaced = self.is_replaced(&self.entries[index], bridge);
            let entry = &mut self.entries[index];
            match entry.state {
                State::Deleted => {
                    entry.state = State::Gone;
                    self.default_flow_deleted |= entry.item.is_default_normal();
                }
                State::Lost if is_replaced && !entry.unclear => entry.state = State::Gone,
                State::Present if !entry.revived && !entry.item.is_default_normal() => {
                    entry.intact = entry.left_out.is_empty() && (entry.by_owner || !entry.unclear);
                    entry.flags = entry.item.flow().map(|flow| flow.flags());
                    let may_go =
                        self.setup.mode == Mode::Forgetful || self.reload.withdraws(&entry.slot);
                    if !entry.unclear && !may_go {
                        self.promised.insert(entry.slot.clone());
                    }
                }
                _ => {}
            }
        }
        self.unsettled = Unsettled::default();
        self.outdated_numberings = self.port_history.len() - 1;
        self.is_settled = true;
        self.release_promises(bridge);
    }

    pub(super) fn disconnected(&mut self, bridge: &Bridge) {
        self.interrupt_calm();
        self.is_watching = false;
        // It may not have heard or saved that its commit worked, and then finds flows like any others.
        let restored = std::mem::take(&mut self.unsettled.restored);
        self.unsettled.written.extend(restored);
        self.mark_unclear();
        self.unsettled.down_since_flush |= self.unsettled.flush;
        self.owed.clear();
        self.release_promises(bridge);
    }

    pub(super) fn crashed(&mut self, bridge: &Bridge) {
        self.missing_at_question = None;
        self.disconnected(bridge);
    }

    /// The guard has read the switch's ports as of `tick`, which it does with each dump.
    pub(super) fn read_port_list(&mut self, tick: Tick) {
        self.is_watching = true;
        let known = self.port_history.partition_point(|(at, _)| *at <= tick) - 1;
        self.outdated_numberings = self.outdated_numberings.max(known);
    }

    pub(super) fn saw_ports(&mut self, ports: Ports, bridge: &Bridge, tick: Tick) {
        if *self.ports() != ports {
            self.port_history.push((tick, ports));
            self.ports_may_change();
            self.release_promises(bridge);
        }
    }

    /// The database can lose a port before the switch does, or for only a moment.
    pub(super) fn ports_may_change(&mut self) {
        self.interrupt_calm();
        self.unsettled.ports_changed = true;
        self.mark_unclear();
    }

    fn mark_unclear(&mut self) {
        for &index in &self.unsettled.written {
            let entry = &mut self.entries[index];
            let uses_ports = (entry.version.as_ref()).is_some_and(|it| !it.ports.is_empty());
            entry.unclear |= self.unsettled.ports_changed && uses_ports;
        }
    }

    /// Takes in one atomic change that the guard did not make. `seems_empty` says that the monitor
    /// has shown the deletion of every flow that it has told of.
    pub(super) fn saw_outside_change(
        &mut self,
        origin: Origin,
        changes: &[Change],
        owner: &BridgeOwner,
        bridge: &Bridge,
        seems_empty: bool,
        monitored: bool,
    ) {
        self.interrupt_calm();
        let mut emptied: BTreeSet<Key> = BTreeSet::new();
        for change in changes {
            self.owed.remove(&change.key);
            (self.owed).retain(|_, flow| !flow.needs(&change.key));
            if let Some(index) = self.present_at(&change.key) {
                let entry = &mut self.entries[index];
                entry.state = State::Deleted;
                entry.intact = false;
                let slot = entry.slot.clone();
                emptied.extend(entry.item.flow().map(|_| slot.clone()));
                let successor = change.after.as_ref().filter(|it| !it.is_transient());
                let is_refilled = successor.is_some_and(|it| slot_of(it, owner) == slot);
                if origin == Origin::Intent && !is_refilled {
                    self.promised.remove(&slot);
                }
            }
            if let Some(item) = &change.after {
                self.saw_written(item, owner);
            }
        }
        // Nothing tells such a flush from an owner that deletes its groups and meters.
        if origin == Origin::Wipe && emptied.is_empty() {
            (self.promised).retain(|slot| changes.iter().all(|it| it.key != *slot));
        }
        if origin == Origin::Intent {
            self.release_abandoned_cookies(changes, bridge);
        }
        if !bridge.values().any(|item| item.is_learner()) {
            for orphan in bridge.values().filter(|item| item.is_learned()) {
                let index = self.enter(orphan, owner);
                self.entries[index].unclear = true;
            }
        }
        if matches!(origin, Origin::Wipe | Origin::Flush) {
            self.unsettled.flush = true;
            self.unsettled.down_since_flush |=
                !self.is_watching || origin == Origin::Wipe && !monitored;
        }
        if matches!(origin, Origin::Flush | Origin::Restart) && self.setup.database {
            self.reload = Reload::default();
        } else if seems_empty && !emptied.is_empty() {
            emptied.append(&mut self.reload.left_out);
            self.reload = Reload {
                emptied: emptied.len(),
                left_out: emptied,
            };
        }
        // With no monitor, a bridge on which no flow has lasted cannot be told from a flushed one.
        let is_new = |(index, entry): (usize, &Entry)| {
            let unsettled = &self.unsettled;
            entry.state != State::Present
                || entry.item.flow().is_none()
                || entry.item.is_learned()
                || unsettled.written.contains(&index)
                || unsettled.restored.contains(&index)
        };
        let none_lasted = !monitored && self.entries.iter().enumerate().all(is_new);
        if origin != Origin::Intent || seems_empty || none_lasted {
            self.unsettled.loss = true;
            self.owed.clear();
            for entry in &mut self.entries {
                entry.revived = false;
                if entry.state == State::Deleted {
                    entry.state = State::Lost;
                }
            }
        }
        self.release_promises(bridge);
    }

    fn saw_written(&mut self, item: &Rc<Item>, owner: &BridgeOwner) {
        let is_owners_flow = item.flow().is_some() && !item.is_default_normal();
        self.unsettled.written_since_flush |= self.unsettled.flush && is_owners_flow;
        if is_owners_flow && item.key() == Item::default_normal().key() {
            self.default_flow_deleted = false;
        }
        if !item.is_transient() {
            let index = self.enter(item, owner);
            self.unsettled.written.insert(index);
            self.reload.left_out.remove(&self.entries[index].slot);
            if !item.is_default_normal() {
                self.note_filled(index);
            }
            self.mark_unclear();
        }
    }

    /// Notes that the owner has this on the bridge, and returns the index of its entry.
    fn enter(&mut self, item: &Rc<Item>, owner: &BridgeOwner) -> usize {
        // A copy that the guard restored under other numbers keeps an entry of its own.
        let is_same = |old: &Entry| old.item == *item;
        let index = self.entries.iter().position(is_same);
        let entry = Entry {
            version: owner.version_of(item).cloned(),
            item: item.clone(),
            slot: slot_of(item, owner),
            state: State::Present,
            by_owner: true,
            intact: false,
            flags: None,
            left_out: Vec::new(),
            unclear: index.is_some_and(|index| self.entries[index].unclear),
            revived: false,
        };
        match index {
            Some(index) => self.entries[index] = entry,
            None => self.entries.push(entry),
        }
        index.unwrap_or(self.entries.len() - 1)
    }

    /// An owner that has deleted its last flow with a cookie would have deleted the lost ones too.
    fn release_abandoned_cookies(&mut self, changes: &[Change], bridge: &Bridge) {
        let cookie = |item: &Item| item.flow().map(|flow| flow.cookie());
        let lasting = bridge.values().filter(|item| !item.is_transient());
        let in_use: BTreeSet<_> = lasting.filter_map(|item| cookie(item)).collect();
        let removed = (changes.iter()).filter_map(|change| cookie(change.before.as_ref()?));
        for abandoned in removed.filter(|cookie| !in_use.contains(cookie)) {
            for entry in &self.entries {
                if entry.state == State::Lost && cookie(&entry.item) == Some(abandoned) {
                    self.promised.remove(&entry.slot);
                }
            }
        }
    }

    /// Drops the promises that the manual's exceptions cover.
    fn release_promises(&mut self, bridge: &Bridge) {
        // A flush while the guard is down looks like a replacement once the owner has written.
        let looks_replaced = self.unsettled.down_since_flush && self.unsettled.written_since_flush;
        self.default_flow_deleted &= !looks_replaced;
        let matches_port = |entry: &Entry| entry.item.matches_port();
        let is_rival = |entry: &Entry| entry.unclear && entry.state != State::Gone;
        let any_unclear_match = (self.entries.iter()).any(|it| is_rival(it) && matches_port(it));
        self.promised.retain(|slot| !self.reload.withdraws(slot));
        let mut released = Vec::new();
        for entry in self.entries.iter().filter(|it| it.state == State::Lost) {
            let is_available = |need| bridge.contains_key(&need) || self.promised.contains(&need);
            if looks_replaced && !self.is_filled(&entry.slot)
                || entry.unclear
                || any_unclear_match && matches_port(entry)
                || self.is_replaced(entry, bridge) && !self.is_filled(&entry.slot)
                || !entry.item.need().is_none_or(is_available)
            {
                released.push(entry.slot.clone());
            }
        }
        self.promised.retain(|slot| !released.contains(slot));
    }

    /// Whether something else has the key that the entry would be restored to.
    fn is_replaced(&self, entry: &Entry, bridge: &Bridge) -> bool {
        let occupant = || bridge.get(&self.as_restored(entry)?.key());
        entry.state == State::Lost && occupant().is_some_and(|it| !it.is_default_normal())
    }

    /// Judges what one of the guard's messages did. `monitored`: whether it hears of the owner.
    pub(super) fn saw_write(
        &mut self,
        changes: &[Change],
        owner: &BridgeOwner,
        monitored: bool,
    ) -> Verdict {
        for change in changes {
            self.interrupt_calm();
            if let Some(before) = &change.before {
                self.saw_displaced(before, change, monitored)?;
            }
            let Some(item) = &change.after else {
                continue;
            };
            let owed = self.owed.get(&change.key);
            let is_put_back = owed.is_some_and(|owed| owed.same_but_for_flags(item));
            if is_put_back {
                self.owed.remove(&change.key);
                self.saw_written(item, owner);
            } else {
                self.saw_restored(item)?;
            }
        }
        Ok(())
    }

    fn saw_displaced(&mut self, before: &Rc<Item>, change: &Change, monitored: bool) -> Verdict {
        let mut by_owner = before.is_transient();
        if let Some(index) = self.present_at(&change.key) {
            let entry = &mut self.entries[index];
            let may_go = self.setup.mode == Mode::Forgetful || self.reload.withdraws(&entry.slot);
            let may_expire = may_go && !entry.by_owner;
            if entry.intact && change.before == change.after {
                return Err(Broken::NeedlessWrite);
            }
            if entry.intact && !may_expire {
                return Err(Broken::Trespass(before.to_string()));
            }
            by_owner = entry.by_owner && !before.is_default_normal();
            entry.intact = false;
            entry.state = if entry.revived {
                State::Deleted
            } else {
                State::Lost
            };
        }
        if by_owner && monitored && before.flow().is_some() {
            self.owed.insert(change.key.clone(), before.clone());
        }
        Ok(())
    }

    fn saw_restored(&mut self, item: &Rc<Item>) -> Verdict {
        let serial = serial_of(item);
        let is_same = |entry: &Entry| match serial {
            Some(_) => entry.version.as_ref().map(|version| version.serial) == serial,
            None => entry.item == *item,
        };
        let rank = |entry: &Entry| match entry.state {
            State::Lost => 0,
            State::Deleted => 1,
            State::Present => 2,
            State::Gone => 3,
        };
        let same = (0..self.entries.len()).filter(|&index| is_same(&self.entries[index]));
        let Some(index) = same.min_by_key(|&index| rank(&self.entries[index])) else {
            return Err(Broken::Invented(item.to_string()));
        };
        let entry = &self.entries[index];
        match entry.state {
            State::Gone => return Err(Broken::Revived(item.to_string())),
            State::Present if entry.intact => return Err(Broken::NeedlessWrite),
            _ => {}
        }
        let flags = item.flow().map(|flow| flow.flags());
        let keeps_flags = entry.flags.is_none() || entry.flags == flags;
        let Some(left_out) = self.check_ports(entry, item).filter(|_| keeps_flags) else {
            return Err(Broken::Altered(format!("{} as {item}", entry.item)));
        };
        let entry = &mut self.entries[index];
        entry.revived = entry.state == State::Deleted && !self.unsettled.loss;
        entry.state = State::Present;
        entry.by_owner = false;
        entry.item = item.clone();
        entry.left_out = left_out;
        self.unsettled.restored.insert(index);
        self.note_filled(index);
        Ok(())
    }

    /// If `item` is the entry under numbers that the guard may go by, the ports that it leaves out.
    fn check_ports(&self, entry: &Entry, item: &Item) -> Option<Vec<Port>> {
        let Some(version) = entry.version.as_ref().filter(|_| !entry.unclear) else {
            return Some(Vec::new());
        };
        let mut numberings = vec![BTreeMap::new()];
        for &(port, _) in &version.ports {
            let extended = self
                .believable_numbers(port)
                .into_iter()
                .flat_map(|number| {
                    numberings.iter().cloned().map(move |mut numbering| {
                        numbering.insert(port, number);
                        numbering
                    })
                });
            numberings = extended.collect();
        }
        let fits = |numbering: &BTreeMap<Port, Option<u16>>| {
            let rendered = version.render(|port| numbering[&port]);
            rendered.is_some_and(|rendered| rendered.same_but_for_flags(item))
        };
        // A number may have been another port's, so the reading nearest to today's counts.
        let today = |port: &Port| self.ports().get(port).copied().flatten();
        numberings.sort_by_key(|it| {
            it.iter()
                .filter(|(port, number)| today(port) != **number)
                .count()
        });
        let mut numbering = numberings.into_iter().find(fits)?;
        numbering.retain(|_, number| number.is_none());
        Some(numbering.into_keys().collect())
    }

    /// The numbers that the port has had since the guard last learned them, and no number at all.
    /// While a port is gone, a guard whose database lags may still use an older one.
    fn believable_numbers(&self, port: Port) -> BTreeSet<Option<u16>> {
        let number = |(_, ports): &(Tick, Ports)| ports.get(&port).copied().flatten();
        let (outdated, recent) = self.port_history.split_at(self.outdated_numberings);
        let mut numbers: BTreeSet<_> = recent.iter().map(number).collect();
        if !numbers.insert(None) && self.unsettled.ports_changed {
            numbers.extend(outdated.iter().map(number));
        }
        numbers
    }

    pub(super) fn asked_for_status(&mut self) {
        if self.missing_at_question.is_none() {
            let missing = self.promised.iter().filter(|slot| !self.is_filled(slot));
            self.missing_at_question = Some(missing.cloned().collect());
        }
    }

    fn note_filled(&mut self, index: usize) {
        if let Some(missing) = &mut self.missing_at_question {
            missing.remove(&self.entries[index].slot);
        }
    }

    pub(super) fn told_status(&mut self, in_sync: bool) -> Verdict {
        let missing = self.missing_at_question.take().unwrap_or_default();
        let is_missing =
            |entry: &&Entry| missing.contains(&entry.slot) && self.promised.contains(&entry.slot);
        match self.entries.iter().rev().find(is_missing) {
            Some(entry) if in_sync => {
                Err(Broken::FalseHealth(format!("{} is missing", entry.item)))
            }
            _ => Ok(()),
        }
    }

    /// With the faults over, why the bridge is not yet as it should stay.
    pub(super) fn converged(&self, bridge: &Bridge) -> Verdict {
        if let Some(flow) = self.owed.values().next() {
            return Err(Broken::Trespass(format!("{flow} was not put back")));
        }
        let default_flow = Item::default_normal();
        let has_default_flow = bridge.get(&default_flow.key()) == Some(&default_flow);
        let restores = self.setup.mode == Mode::Usual;
        // Only the database says that a bridge is standalone.
        if self.default_flow_deleted && has_default_flow && restores && self.setup.database {
            return Err(Broken::Revived(default_flow.to_string()));
        }
        for entry in &self.entries {
            match entry.state {
                State::Present if entry.revived => {
                    return Err(Broken::Revived(entry.item.to_string()));
                }
                State::Present if restores && self.lacks_output(entry) => {
                    return Err(Broken::Altered(format!("{} lacks an output", entry.item)));
                }
                State::Lost if restores && self.is_due(entry) => {
                    return Err(Broken::Forgotten(entry.item.to_string()));
                }
                _ => {}
            }
        }
        if !self.is_settled {
            return Err(Broken::Divergence("it does not come to rest".to_owned()));
        }
        Ok(())
    }

    /// Whether the guard may go on trying to restore a flow whose group or meter has gone.
    pub(super) fn expects_writes(&self, bridge: &Bridge) -> bool {
        let lacks_need = |entry: &Entry| {
            entry.state == State::Lost
                && (entry.item.need()).is_some_and(|it| !bridge.contains_key(&it))
        };
        self.setup.mode == Mode::Forgetful || self.entries.iter().any(lacks_need)
    }

    /// Whether the guard left out a port that is there now.
    fn lacks_output(&self, entry: &Entry) -> bool {
        // Another port may have taken the number, and then the flow is right as it is.
        let is_right = |right: Rc<Item>| right.same_but_for_flags(&entry.item);
        entry
            .left_out
            .iter()
            .any(|port| self.ports().contains_key(port))
            && !self.as_restored(entry).is_some_and(is_right)
    }

    /// Whether the lost entry's slot has to be filled now.
    fn is_due(&self, entry: &Entry) -> bool {
        self.promised.contains(&entry.slot)
            && !self.is_filled(&entry.slot)
            && self.as_restored(entry).is_some()
    }

    fn is_filled(&self, slot: &Key) -> bool {
        self.entries.iter().any(|entry| {
            entry.state == State::Present && entry.slot == *slot && !entry.item.is_default_normal()
        })
    }

    /// The entry under today's port numbers. Nothing, if it matches a port that is gone.
    fn as_restored(&self, entry: &Entry) -> Option<Rc<Item>> {
        match &entry.version {
            Some(version) => version.render(|port| self.ports().get(&port).copied().flatten()),
            None => Some(entry.item.clone()),
        }
    }

    fn present_at(&self, key: &Key) -> Option<usize> {
        let is_there = |entry: &Entry| entry.state == State::Present && entry.item.key() == *key;
        self.entries.iter().position(is_there)
    }

    fn ports(&self) -> &Ports {
        &self.port_history[self.port_history.len() - 1].1
    }
}

fn slot_of(item: &Item, owner: &BridgeOwner) -> Key {
    let version = owner.version_of(item);
    let plain = version.and_then(|version| version.render(|port| Some(port.first_number())));
    plain.map_or_else(|| item.key(), |plain| plain.key())
}
