//! Where port numbers come from: OVSDB if it knows the bridge, and OpenFlow otherwise.
//!
//! Our replica of OVSDB may be out of date, so each dump checks it against the switch's own list.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ovsdb_proto::Uuid;

use crate::inventory::{BridgeRecord, Inventory};
use crate::ports::PortMap;

/// How long to wait for ovs-vswitchd to number a new interface. Waiting lets a port that is
/// deleted and made again in one transaction change its flows in one bundle.
const NUMBERING_GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum Ports {
    /// Numbers are unknown or about to change.
    Wait,
    /// OVSDB does not know the bridge, or has not caught up with the switch in time.
    AskSwitch,
    Unchanged,
    New(PortMap),
}

#[derive(Debug, Default)]
pub(super) struct PortSource {
    inventory: Option<Arc<Inventory>>,
    /// The inventory as OVSDB gave it, if the switch has corrected this bridge in it since.
    uncorrected: Option<(Arc<Inventory>, Uuid)>,
    /// Whether the last map that was given out is still right.
    current: bool,
    /// The switch's answer to [`Ports::AskSwitch`].
    answer: Option<PortMap>,
    /// What the switch last said of its ports, until OVSDB has caught up with it.
    witness: Option<PortMap>,
    /// Whether the switch has been asked again, as it may be the witness that is out of date.
    asked_again: bool,
    grace_ends: Option<Instant>,
    /// Interfaces that stayed unnumbered through their grace.
    given_up: Vec<Uuid>,
}

impl PortSource {
    pub(super) fn set_inventory(&mut self, inventory: Arc<Inventory>) {
        let is_known = |(old, _): &(Arc<Inventory>, Uuid)| Arc::ptr_eq(old, &inventory);
        if !self.uncorrected.as_ref().is_some_and(is_known) {
            (self.inventory, self.uncorrected) = (Some(inventory), None);
            self.asked_again = false;
        }
        self.invalidate();
    }

    pub(super) fn inventory(&self) -> Option<&Inventory> {
        self.inventory.as_deref()
    }

    pub(super) fn set_answer(&mut self, ports: PortMap) {
        // A correction is only as good as the switch's latest word.
        if let Some((original, bridge)) = self.uncorrected.take() {
            self.inventory = Some(original);
            self.correct(bridge, &ports);
        }
        (self.current, self.witness, self.answer) = (false, Some(ports.clone()), Some(ports));
    }

    pub(super) fn invalidate(&mut self) {
        (self.current, self.answer) = (false, None);
    }

    pub(super) fn bridge(&self, name: Option<&str>, datapath_id: u64) -> Option<&BridgeRecord> {
        let mut found = self
            .inventory
            .as_ref()?
            .bridges
            .iter()
            .filter(|bridge| match name {
                Some(name) => bridge.name == name,
                None => bridge.datapath_id == Some(datapath_id),
            });
        found.next().filter(|_| found.next().is_none())
    }

    pub(super) fn poll(&mut self, name: Option<&str>, datapath_id: u64, now: Instant) -> Ports {
        if self.current {
            return Ports::Unchanged;
        }
        if self.inventory.is_none() {
            return Ports::Wait;
        }
        let Some(bridge) = self.bridge(name, datapath_id) else {
            self.grace_ends = None;
            self.current = self.answer.is_some();
            return self.answer.take().map_or(Ports::AskSwitch, Ports::New);
        };
        let unnumbered = bridge
            .interfaces
            .iter()
            .filter(|interface| interface.ofport.is_none());
        let unnumbered: Vec<Uuid> = unnumbered.map(|interface| interface.uuid).collect();
        let grace_ends = self.grace_ends.unwrap_or(now + NUMBERING_GRACE);
        let behind = self.witness.as_ref().is_some_and(|switch| {
            bridge
                .interfaces
                .iter()
                .any(|interface| switch.contradicts(interface))
        });
        if now < grace_ends
            && (behind || unnumbered.iter().any(|uuid| !self.given_up.contains(uuid)))
        {
            self.grace_ends = Some(grace_ends);
            return Ports::Wait;
        }
        if behind {
            let bridge = bridge.uuid;
            let Some(switch) = self.answer.take().filter(|_| self.asked_again) else {
                self.asked_again = true;
                return Ports::AskSwitch;
            };
            self.correct(bridge, &switch);
            (self.witness, self.grace_ends) = (None, Some(grace_ends));
            return self.poll(name, datapath_id, now);
        }
        let ports = PortMap::from_database(bridge);
        self.asked_again = false;
        (self.current, self.grace_ends, self.witness, self.given_up) =
            (true, None, None, unnumbered);
        Ports::New(ports)
    }

    /// Takes the switch's word for its numbers, until OVSDB has news.
    fn correct(&mut self, bridge: Uuid, switch: &PortMap) {
        let Some(inventory) = &mut self.inventory else {
            return;
        };
        self.uncorrected
            .get_or_insert_with(|| (inventory.clone(), bridge));
        let bridges = Arc::make_mut(inventory).bridges.iter_mut();
        let records = bridges.filter(|record| record.uuid == bridge);
        for interface in records.flat_map(|record| &mut record.interfaces) {
            let number = switch.vouched_number(interface);
            if number != interface.number() {
                Arc::make_mut(interface).set_number(number);
            }
        }
    }

    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        self.grace_ends.filter(|&at| at > now)
    }
}
