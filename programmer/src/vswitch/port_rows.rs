//! Changes to ports, as text and as OVSDB transactions. Any number of ports go in one
//! transaction, because ovs-vswitchd walks every port for each transaction that it sees.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use ovsdb_proto::{Atom, Condition, Datum, Mutation, Operation, Transaction, Uuid, Values};

use super::Interface;
use crate::model::{Change, Held, Place, Subject};

/// Marks an interface that we made for a `PortSpec`. It lists the keys that came from there, so
/// that they can be told from other programs' when they leave.
pub(super) const PORT_KEY: &str = "flow-sync-port";
/// Names the tunnel that we made an interface for. That finds it however its options are altered.
pub(super) const TUNNEL_KEY: &str = "flow-sync-tunnel";
/// A trial port has this mark in place of [`TUNNEL_KEY`].
pub(super) const TRIAL_KEY: &str = "flow-sync-trial";

const NOT_WRITTEN: &str = "the database has yet to be changed";

/// A port that is made only to see whether the switch takes an edit's new endpoints.
///
/// The switch reports an error only for a port that it creates. One that is edited to have a UDP
/// port that is in use, or another tunnel's endpoints, keeps its number and silently stops working.
#[derive(Debug)]
pub(super) enum Trial {
    Needless,
    Due(Interface),
    /// The edit waits until this has a number.
    Made(Arc<Interface>),
}

/// An interface as it should be, and as it is if it exists.
#[derive(Debug)]
pub(super) struct PortEdit {
    pub(super) found: Option<Arc<Interface>>,
    pub(super) wanted: Interface,
    /// Whether flows can use the port as it is.
    pub(super) can_wait: bool,
    pub(super) trial: Trial,
    pub(super) place: Place,
}

impl PortEdit {
    /// Whether there is anything to write for it now.
    pub(super) fn is_ready(&self) -> bool {
        !matches!(&self.trial, Trial::Made(port) if port.number().is_none())
    }

    /// The name by which flows know the port.
    pub(super) fn desired_name(&self) -> &str {
        let tunnel = self.wanted.external_ids.get(TUNNEL_KEY);
        tunnel.map_or(&self.wanted.name, String::as_str)
    }

    /// Says why the port stays as it is, if it does. `error` is that of the last transaction.
    pub(super) fn hold(&self, error: Option<&str>) -> Option<Held> {
        let why = match &self.trial {
            // A tunnel is there for its flows, which are held in its place.
            _ if is_from_spec(&self.wanted) => error.unwrap_or(NOT_WRITTEN),
            Trial::Made(port) if port.number().is_none() => port
                .error
                .as_deref()
                .unwrap_or("the switch has not accepted the new ones"),
            _ => error.filter(|_| self.can_wait)?,
        };
        let state = match self.found {
            Some(_) => "keeps its old settings",
            None => "is absent",
        };
        let reason = format!(
            "port {:?} {state}: {}",
            self.wanted.name,
            why.escape_debug()
        );
        Some(Held::refused(
            Subject::Port,
            self.place.clone(),
            text(&self.wanted),
            reason,
        ))
    }

    pub(super) fn describe(&self) -> Change {
        Change {
            subject: Subject::Port,
            before: self.found.as_deref().map(text),
            after: Some(text(&self.wanted)),
            place: Some(self.place.clone()),
        }
    }
}

pub(super) fn is_from_spec(interface: &Interface) -> bool {
    interface.external_ids.contains_key(PORT_KEY)
}

/// The value of [`PORT_KEY`].
pub(super) fn listed_keys(external_ids: &BTreeMap<String, String>) -> String {
    serde_json::Value::from_iter(external_ids.keys().map(String::as_str)).to_string()
}

fn keys_from_spec(interface: &Interface) -> Vec<String> {
    let list = interface.external_ids.get(PORT_KEY);
    list.and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_default()
}

pub(super) fn describe_deletion(interface: &Arc<Interface>) -> Change {
    Change {
        subject: Subject::Port,
        before: Some(text(interface)),
        after: None,
        place: None,
    }
}

pub(crate) fn text(interface: &Interface) -> String {
    let mut text = format!(
        "port {} type={}",
        interface.name.escape_debug(),
        interface.kind.escape_debug()
    );
    for (key, value) in &interface.options {
        // Writing to a string cannot fail.
        let _ = write!(text, " {}={}", key.escape_debug(), value.escape_debug());
    }
    for (column, value) in [("tag", interface.tag), ("mtu_request", interface.mtu)] {
        if let Some(value) = value {
            let _ = write!(text, " {column}={value}");
        }
    }
    for key in keys_from_spec(interface) {
        if let Some(value) = interface.external_ids.get(&key) {
            let _ = write!(text, " external_ids:{}={value:?}", key.escape_debug());
        }
    }
    text
}

/// Creates and corrects ports, and deletes `stale_trials`. With neither, its only effect is that the
/// switch retries failed ports.
pub(super) fn provision(
    bridge: Uuid,
    edits: &[&PortEdit],
    stale_trials: &[Arc<Interface>],
) -> Transaction {
    let mut transaction = Transaction::new();
    // Without the bridge, the new rows would be dropped and the transaction would still succeed.
    transaction.push(Operation::require_some("Bridge", row(bridge)));
    let mut ports: Vec<Atom> = Vec::new();
    let mut trials: Vec<Uuid> = stale_trials.iter().map(|it| it.port_uuid).collect();
    for edit in edits {
        let (wanted, found) = match &edit.trial {
            Trial::Due(trial) => (trial, None),
            _ => (&edit.wanted, edit.found.as_ref()),
        };
        // The trial goes as the edit is made, so the datapath never lets go of the new UDP port.
        if let Trial::Made(trial) = &edit.trial {
            trials.push(trial.port_uuid);
        }
        match found {
            Some(found) => correct(found, wanted, &mut transaction),
            None => ports.push(create(wanted, &mut transaction)),
        }
    }
    if !trials.is_empty() {
        transaction = with_ports(
            transaction,
            bridge,
            Mutation::delete("ports", Datum::set(trials)),
        );
    }
    with_ports(
        transaction,
        bridge,
        Mutation::insert("ports", Datum::set(ports)),
    )
}

/// Returns the new row of the `Port` table.
pub(crate) fn create(wanted: &Interface, transaction: &mut Transaction) -> Atom {
    let interface = settings(wanted, &Interface::default())
        .set("name", &*wanted.name)
        .set("external_ids", Datum::map(&wanted.external_ids));
    let interface = transaction.insert("Interface", interface);
    let mut port = Values::new()
        .set("name", &*wanted.name)
        .set("interfaces", interface);
    if let Some(tag) = wanted.tag {
        port = port.set("tag", tag);
    }
    transaction.insert("Port", port)
}

pub(crate) fn correct(found: &Interface, wanted: &Interface, transaction: &mut Transaction) {
    let earlier = keys_from_spec(found);
    let keys = BTreeSet::from_iter(wanted.external_ids.keys().chain(&earlier));
    let marks = [
        Mutation::delete("external_ids", Datum::set(keys)),
        Mutation::insert("external_ids", Datum::map(&wanted.external_ids)),
    ];
    let settings = settings(wanted, found);
    transaction.push(Operation::update("Interface", row(found.uuid), settings));
    transaction.push(Operation::mutate("Interface", row(found.uuid), marks));
    if wanted.tag != found.tag {
        let tag = Values::new().set("tag", Datum::set(wanted.tag));
        transaction.push(Operation::update("Port", row(found.port_uuid), tag));
    }
}

fn settings(wanted: &Interface, found: &Interface) -> Values {
    let settings = Values::new()
        .set("type", &wanted.kind)
        .set("options", Datum::map(&wanted.options));
    match wanted.mtu == found.mtu {
        true => settings,
        false => settings.set("mtu_request", Datum::set(wanted.mtu)),
    }
}

pub(super) fn deletion(bridge: Uuid, ports: &[Arc<Interface>]) -> Transaction {
    let ports = Datum::set(ports.iter().map(|interface| interface.port_uuid));
    with_ports(Transaction::new(), bridge, Mutation::delete("ports", ports))
}

fn with_ports(mut transaction: Transaction, bridge: Uuid, ports: Mutation) -> Transaction {
    transaction.push(Operation::mutate("Bridge", row(bridge), [ports]));
    transaction
}

pub(super) fn row(uuid: Uuid) -> [Condition; 1] {
    [Condition::equal("_uuid", uuid)]
}
