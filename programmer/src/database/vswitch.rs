//! Follows the `Open_vSwitch` database and presents it as an [`Inventory`].

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use ovsdb_proto::{
    Atom, Datum, Monitor, Outcome, Replica, Row, Session, TableMonitor, TransactError, Transaction,
    Uuid,
};
use tokio::sync::watch;

use super::{Client, Status};
use crate::Remote;
use crate::inventory::{BridgeRecord, Interface, Inventory};

/// What is known of the switch's database.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VswitchState {
    /// The last that was known, or `None` before the first snapshot. The `Arc` is replaced only
    /// when its contents differ.
    pub(crate) inventory: Option<Arc<Inventory>>,
    /// Why the database is not being followed now.
    pub(crate) error: Option<String>,
}

/// A handle on the switch's database.
#[derive(Clone, Debug)]
pub(crate) struct Vswitch {
    client: Client,
    state: watch::Receiver<VswitchState>,
}

impl Vswitch {
    /// The future runs the connection, reconnecting for ever. With no remote, it stays interrupted.
    pub(crate) fn new(
        remote: impl Into<Option<Remote>>,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let remotes = Vec::from_iter(remote.into());
        let (publisher, state) = watch::channel(VswitchState::default());
        let mut reader = InventoryReader::default();
        let observer = move |replica: &Replica, status: &Status| {
            let mut next = publisher.borrow().clone();
            next.error = match status {
                Status::Connecting | Status::Synced => None,
                Status::Interrupted(reason) => Some(reason.to_string()),
                Status::Stopped => Some("the database client has stopped".to_owned()),
            };
            let mut changed = next.error != publisher.borrow().error;
            // Rows may arrive together with the end of the connection.
            if *status == Status::Synced || next.inventory.is_some() {
                let inventory = reader.read(replica);
                if next.inventory.as_deref() != Some(&inventory) {
                    (next.inventory, changed) = (Some(Arc::new(inventory)), true);
                }
            }
            if changed {
                publisher.send_replace(next);
            }
        };
        let (client, driver) =
            Client::observed(remotes, Session::new(monitor()), Box::new(observer));
        (Self { client, state }, driver.run())
    }

    pub(crate) fn watch(&self) -> watch::Receiver<VswitchState> {
        self.state.clone()
    }

    /// Fails at once while disconnected. On success, the published inventory shows the effects.
    pub(crate) async fn transact(
        &self,
        transaction: Transaction,
    ) -> Result<Vec<Outcome>, TransactError> {
        self.client.transact(transaction).await
    }
}

/// Statistics and status are left out: ovs-vswitchd rewrites them every few seconds.
pub(crate) fn monitor() -> Monitor {
    Monitor::new("Open_vSwitch")
        .table(TableMonitor::new("Open_vSwitch").columns(["cur_cfg", "next_cfg"]))
        .table(
            TableMonitor::new("Bridge")
                .columns(["name", "ports"])
                .optional_columns(["controller", "datapath_id", "fail_mode", "protocols"]),
        )
        .table(TableMonitor::new("Port").columns(["interfaces"]))
        .table(
            TableMonitor::new("Interface")
                .columns(["name", "ofport"])
                .optional_columns(["error", "external_ids", "options", "type"]),
        )
}

/// Builds inventories, converting only the interfaces that changed since the last one.
#[derive(Default)]
pub(crate) struct InventoryReader {
    interfaces: HashMap<Uuid, (Row, Arc<Interface>)>,
}

impl InventoryReader {
    pub(crate) fn read(&mut self, replica: &Replica) -> Inventory {
        self.interfaces
            .retain(|uuid, (row, _)| replica.row("Interface", *uuid) == Some(row));
        let mut bridges: Vec<_> = replica
            .rows("Bridge")
            .map(|(uuid, row)| self.bridge(replica, uuid, row))
            .collect();
        bridges.sort_unstable_by(|a, b| (&a.name, a.uuid).cmp(&(&b.name, b.uuid)));

        let root = replica.rows("Open_vSwitch").next();
        let counter = |column| {
            root.and_then(|(_, row)| integer(row, column))
                .unwrap_or_default()
        };
        Inventory {
            bridges,
            cur_cfg: counter("cur_cfg"),
            next_cfg: counter("next_cfg"),
        }
    }

    fn bridge(&mut self, replica: &Replica, uuid: Uuid, row: &Row) -> BridgeRecord {
        let mut interfaces = Vec::new();
        for (port_uuid, port) in referenced(replica, row, "ports", "Port") {
            for (uuid, row) in referenced(replica, port, "interfaces", "Interface") {
                interfaces.push(self.interface(uuid, port_uuid, row));
            }
        }
        interfaces.sort_by(|a, b| a.name.cmp(&b.name));
        BridgeRecord {
            uuid,
            name: text(row, "name").unwrap_or_default().to_owned(),
            datapath_id: text(row, "datapath_id").and_then(|hex| u64::from_str_radix(hex, 16).ok()),
            secure: text(row, "fail_mode") == Some("secure"),
            has_controller: !members(row, "controller").is_empty(),
            protocols: members(row, "protocols")
                .iter()
                .filter_map(Atom::as_str)
                .map(str::to_owned)
                .collect(),
            interfaces,
        }
    }

    fn interface(&mut self, uuid: Uuid, port_uuid: Uuid, row: &Row) -> Arc<Interface> {
        match self.interfaces.get(&uuid) {
            Some((_, known)) if known.port_uuid == port_uuid => return known.clone(),
            _ => {}
        }
        let interface = Arc::new(Interface {
            uuid,
            port_uuid,
            name: text(row, "name").unwrap_or_default().into(),
            kind: text(row, "type").unwrap_or_default().to_owned(),
            ofport: integer(row, "ofport"),
            error: text(row, "error").map(str::to_owned),
            options: text_map(row, "options"),
            external_ids: text_map(row, "external_ids"),
        });
        self.interfaces
            .insert(uuid, (row.clone(), interface.clone()));
        interface
    }
}

fn referenced<'a>(
    replica: &'a Replica,
    row: &'a Row,
    column: &str,
    table: &'a str,
) -> impl Iterator<Item = (Uuid, &'a Row)> {
    let uuids = members(row, column).iter().filter_map(Atom::as_uuid);
    uuids.filter_map(|uuid| Some((uuid, replica.row(table, uuid)?)))
}

fn members<'a>(row: &'a Row, column: &str) -> &'a [Atom] {
    row.get(column).map_or(&[], Datum::members)
}

fn integer(row: &Row, column: &str) -> Option<i64> {
    row.get(column)?.as_integer()
}

fn text<'a>(row: &'a Row, column: &str) -> Option<&'a str> {
    row.get(column)?.as_str()
}

fn text_map(row: &Row, column: &str) -> BTreeMap<String, String> {
    let pairs = row.get(column).into_iter().flat_map(Datum::pairs);
    pairs
        .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value.as_str()?.to_owned())))
        .collect()
}
