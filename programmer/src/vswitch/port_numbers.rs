//! Where a bridge's port numbers come from: the database if it knows the bridge, and otherwise the
//! switch's own list of ports.
//!
//! Our replica of the database may be out of date, so it is checked against each list that the
//! switch gives. If the two disagree for long, the switch is believed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ovsdb_proto::Uuid;

use super::{BridgeRecord, Inventory, PortMap, TableNames};
use crate::model::{Timer, Timers};

/// How long to wait for ovs-vswitchd to number a new interface. Waiting lets a port that is
/// deleted and made again in one transaction change its flows in one bundle.
const NUMBERING_GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) enum Numbering {
    /// The numbers are unknown or about to change.
    Wait,
    /// The database does not know the bridge, or has not caught up with the switch in time. Call
    /// [`PortNumbers::set_listed`] with the switch's list.
    AskSwitch,
    /// The last map that was given out is still right.
    Current,
    New(Box<PortMap>),
}

#[derive(Debug, Default)]
pub(crate) struct PortNumbers {
    /// The bridge's name. Without it, the bridge is found by its datapath id.
    name: Option<String>,
    inventory: Option<Arc<Inventory>>,
    /// If the switch's numbers have been written into `inventory`: the original, and the bridge.
    uncorrected: Option<(Arc<Inventory>, Uuid)>,
    /// Whether the last map that was given out is still right.
    current: bool,
    /// The switch's list, if no port has changed since it was given.
    fresh_list: Option<PortMap>,
    /// The switch's last list, until the database agrees with it.
    last_list: Option<PortMap>,
    /// Whether the switch has been asked again, as it may be its list that is out of date.
    asked_again: bool,
    /// Interfaces that were waited for in vain, and are not waited for again.
    given_up: Vec<Uuid>,
    tables: TableNames,
}

impl PortNumbers {
    pub(crate) fn new(name: Option<String>) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub(crate) fn set_inventory(&mut self, inventory: Arc<Inventory>) {
        let is_known = |(old, _): &(Arc<Inventory>, Uuid)| Arc::ptr_eq(old, &inventory);
        if !self.uncorrected.as_ref().is_some_and(is_known) {
            self.inventory = Some(inventory);
            self.uncorrected = None;
            self.asked_again = false;
        }
        self.invalidate();
    }

    pub(crate) fn inventory(&self) -> Option<&Inventory> {
        self.inventory.as_deref()
    }

    /// Takes the ports as the switch has just listed them.
    pub(crate) fn set_listed(&mut self, ports: PortMap) {
        // Numbers that came from an earlier list are replaced by these.
        if let Some((original, bridge)) = self.uncorrected.take() {
            self.inventory = Some(original);
            self.correct(bridge, &ports);
        }
        self.current = false;
        self.last_list = Some(ports.clone());
        self.fresh_list = Some(ports);
    }

    pub(crate) fn tables(&self) -> &TableNames {
        &self.tables
    }

    pub(crate) fn set_table_names(&mut self, names: BTreeMap<u8, Arc<str>>) {
        self.current &= !self.tables.replace(names);
    }

    pub(crate) fn note_reconnected(&mut self) {
        self.tables.note_reconnected();
        self.invalidate();
    }

    /// Has the next [`Self::poll`] work the numbers out again.
    pub(crate) fn invalidate(&mut self) {
        self.current = false;
        self.fresh_list = None;
    }

    /// The bridge's row, if exactly one fits.
    pub(crate) fn bridge(&self, datapath_id: u64) -> Option<&BridgeRecord> {
        let fits = |bridge: &&BridgeRecord| match &self.name {
            Some(name) => bridge.name == *name,
            None => bridge.datapath_id == Some(datapath_id),
        };
        let mut found = self.inventory.as_ref()?.bridges.iter().filter(fits);
        match (found.next(), found.next()) {
            (only, None) => only,
            _ => None,
        }
    }

    pub(crate) fn poll(
        &mut self,
        datapath_id: u64,
        timers: &mut Timers,
        now: Instant,
    ) -> Numbering {
        if self.current {
            return Numbering::Current;
        }
        if self.inventory.is_none() {
            return Numbering::Wait;
        }
        let Some(bridge) = self.bridge(datapath_id) else {
            timers.stop(Timer::PortNumbering);
            self.current = self.fresh_list.is_some();
            return (self.fresh_list.take().map(Box::new))
                .map_or(Numbering::AskSwitch, Numbering::New);
        };
        let interfaces = || bridge.interfaces.iter();
        let unnumbered = interfaces().filter(|interface| interface.ofport.is_none());
        let unnumbered: Vec<Uuid> = unnumbered.map(|interface| interface.uuid).collect();
        let disagrees = |list: &PortMap| interfaces().any(|it| list.contradicts(it));
        let behind = self.last_list.as_ref().is_some_and(disagrees);
        if behind || unnumbered.iter().any(|uuid| !self.given_up.contains(uuid)) {
            if !timers.is_set(Timer::PortNumbering) {
                timers.set(Timer::PortNumbering, now + NUMBERING_GRACE);
            }
            if timers.is_running(Timer::PortNumbering, now) {
                return Numbering::Wait;
            }
        }
        if behind {
            let bridge = bridge.uuid;
            let asked_again = std::mem::replace(&mut self.asked_again, true);
            let (Some(list), true) = (self.fresh_list.take(), asked_again) else {
                return Numbering::AskSwitch;
            };
            self.correct(bridge, &list);
            self.last_list = None;
            return self.poll(datapath_id, timers, now);
        }
        let ports = PortMap::from_database(bridge);
        timers.stop(Timer::PortNumbering);
        self.current = true;
        self.asked_again = false;
        self.last_list = None;
        self.given_up = unnumbered;
        Numbering::New(Box::new(ports))
    }

    /// Writes the switch's numbers into our copy of the inventory, until the database has news.
    fn correct(&mut self, bridge: Uuid, list: &PortMap) {
        let Some(inventory) = &mut self.inventory else {
            return;
        };
        self.uncorrected
            .get_or_insert_with(|| (inventory.clone(), bridge));
        let bridges = Arc::make_mut(inventory).bridges.iter_mut();
        let records = bridges.filter(|record| record.uuid == bridge);
        for interface in records.flat_map(|record| &mut record.interfaces) {
            let number = list.confirmed_number(interface);
            if number != interface.number() {
                Arc::make_mut(interface).set_number(number);
            }
        }
    }
}
