//! Reads an [`Inventory`] from a replica of the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use ovsdb_proto::{Atom, Datum, Monitor, Replica, Row, RowEvent, TableMonitor, Uuid};

use super::inventory::{NETWORKS_KEY, OWNER_KEY, read_owner};
use super::size::{InventorySize, InventorySizeError, interface_size};
use super::{BridgeRecord, HOLD_MARK, Interface, Inventory};

/// The columns to follow. Statistics and status are left out: ovs-vswitchd rewrites them every
/// few seconds.
pub(crate) fn monitor() -> Monitor {
    Monitor::new("Open_vSwitch")
        .table(
            TableMonitor::new("Open_vSwitch")
                .columns(["cur_cfg", "next_cfg"])
                .optional_columns(["external_ids", "other_config"]),
        )
        .table(
            TableMonitor::new("Bridge")
                .columns(["name", "ports"])
                .optional_columns([
                    "controller",
                    "datapath_id",
                    "datapath_type",
                    "external_ids",
                    "fail_mode",
                    "protocols",
                ]),
        )
        .table(
            TableMonitor::new("Controller")
                .columns(["target"])
                .optional_columns(["type"]),
        )
        .table(
            TableMonitor::new("Port")
                .columns(["interfaces"])
                .optional_columns(["name", "tag"]),
        )
        .table(
            TableMonitor::new("Interface")
                .columns(["name", "ofport"])
                .optional_columns(["error", "external_ids", "mtu_request", "options", "type"]),
        )
}

/// Builds inventories, converting only the interfaces that changed since the last one.
#[derive(Default)]
pub(crate) struct InventoryReader {
    /// Each with the row that it was read from, and its size.
    interfaces: HashMap<Uuid, (Row, Arc<Interface>, usize)>,
    size: InventorySize,
    /// How often each bridge's controllers or fail mode have changed.
    bridge_changes: HashMap<Uuid, u64>,
    restore_wait_changes: u64,
}

impl InventoryReader {
    /// Counts the changes that can set off a flush. Several may arrive between two readings.
    pub(crate) fn note_changes(&mut self, events: &[RowEvent]) {
        for event in events {
            match (event.table(), event.before(), event.after()) {
                ("Bridge", Some(old), Some(new)) if flush_settings(old) != flush_settings(new) => {
                    *self.bridge_changes.entry(event.uuid()).or_default() += 1;
                }
                ("Bridge", _, None) => _ = self.bridge_changes.remove(&event.uuid()),
                ("Open_vSwitch", Some(old), Some(new)) => {
                    self.restore_wait_changes += u64::from(restore_wait(old) != restore_wait(new));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn read(&mut self, replica: &Replica) -> Result<Inventory, InventorySizeError> {
        self.size = InventorySize::default();
        self.interfaces
            .retain(|uuid, (row, ..)| replica.row("Interface", *uuid) == Some(row));
        let root = replica.rows("Open_vSwitch").next();
        let restore_wait = root.is_some_and(|(_, row)| restore_wait(row));
        let mut bridges = replica
            .rows("Bridge")
            .map(|(uuid, row)| self.bridge(replica, uuid, row, restore_wait))
            .collect::<Result<Vec<_>, _>>()?;
        bridges.sort_unstable_by(|a, b| (&a.name, a.uuid).cmp(&(&b.name, b.uuid)));

        let counter = |column| {
            root.and_then(|(_, row)| integer(row, column))
                .unwrap_or_default()
        };
        Ok(Inventory {
            root: root.map(|(uuid, _)| uuid),
            bridges,
            cur_cfg: counter("cur_cfg"),
            next_cfg: counter("next_cfg"),
            restore_wait,
            has_hold_mark: (root.and_then(|(_, row)| row.get("external_ids")))
                .is_some_and(|ids| ids.get(HOLD_MARK).is_some()),
        })
    }

    fn bridge(
        &mut self,
        replica: &Replica,
        uuid: Uuid,
        row: &Row,
        held: bool,
    ) -> Result<BridgeRecord, InventorySizeError> {
        let (mut interfaces, mut bonds) = (Vec::<Arc<Interface>>::new(), Vec::new());
        for (port_uuid, port) in referenced(replica, row, "ports", "Port") {
            let first = interfaces.len();
            for (uuid, row) in referenced(replica, port, "interfaces", "Interface") {
                interfaces.push(self.interface(uuid, port_uuid, integer(port, "tag"), row)?);
            }
            let is_bond = |name: &&str| interfaces[first..].iter().all(|it| *it.name != **name);
            if let Some(name) = text(port, "name").filter(is_bond) {
                self.size.add(size_of::<String>() + name.len())?;
                bonds.push(name.to_owned());
            }
        }
        interfaces.sort_by(|a, b| a.name.cmp(&b.name));
        let has_controller =
            referenced(replica, row, "controller", "Controller").any(|(_, it)| is_primary(it));
        // The switch ignores controllers during a hold, so the release adds them.
        let hold = if held && has_controller { " held" } else { "" };
        let changes = self.bridge_changes.get(&uuid).copied().unwrap_or_default();
        Ok(BridgeRecord {
            uuid,
            name: text(row, "name").unwrap_or_default().to_owned(),
            owner: (row.get("external_ids"))
                .and_then(|ids| read_owner(ids.get(OWNER_KEY)?.as_str()?)),
            datapath_id: text(row, "datapath_id").and_then(|hex| u64::from_str_radix(hex, 16).ok()),
            secure: text(row, "fail_mode") == Some("secure"),
            has_controller: has_controller && !held,
            flush_settings: flush_settings(row) + hold,
            flush_settings_changes: changes + self.restore_wait_changes,
            protocols: members(row, "protocols")
                .iter()
                .filter_map(Atom::as_str)
                .map(str::to_owned)
                .collect(),
            datapath_type: text(row, "datapath_type").unwrap_or_default().to_owned(),
            networks: (row.get("external_ids"))
                .and_then(|ids| Some(ids.get(NETWORKS_KEY)?.as_str()?.to_owned())),
            bonds,
            interfaces,
        })
    }

    fn interface(
        &mut self,
        uuid: Uuid,
        port_uuid: Uuid,
        tag: Option<i64>,
        row: &Row,
    ) -> Result<Arc<Interface>, InventorySizeError> {
        if let Some((_, known, size)) = self.interfaces.get(&uuid)
            && (known.port_uuid, known.tag) == (port_uuid, tag)
        {
            self.size.add(*size)?;
            return Ok(known.clone());
        }
        let size = interface_size(row);
        self.size.add(size)?;
        let interface = Arc::new(Interface {
            uuid,
            port_uuid,
            name: text(row, "name").unwrap_or_default().into(),
            kind: text(row, "type").unwrap_or_default().to_owned(),
            ofport: integer(row, "ofport"),
            error: text(row, "error").map(str::to_owned),
            options: text_map(row, "options"),
            external_ids: text_map(row, "external_ids"),
            tag,
            mtu: integer(row, "mtu_request"),
        });
        self.interfaces
            .insert(uuid, (row.clone(), interface.clone(), size));
        Ok(interface)
    }
}

/// A bridge's fail mode and the rows of its controllers.
fn flush_settings(bridge: &Row) -> String {
    let controllers = members(bridge, "controller").iter().flat_map(Atom::as_uuid);
    let mode = text(bridge, "fail_mode").unwrap_or("standalone").to_owned();
    controllers.fold(mode, |text, uuid| format!("{text} {uuid}"))
}

/// Unless its type says otherwise, a controller is primary if the switch connects to it.
fn is_primary(controller: &Row) -> bool {
    let listens = text(controller, "target").is_some_and(|it| it.starts_with('p'));
    text(controller, "type").map_or(!listens, |kind| kind == "primary")
}

fn restore_wait(root: &Row) -> bool {
    let settings = text_map(root, "other_config");
    (settings.get("flow-restore-wait")).is_some_and(|value| value.eq_ignore_ascii_case("true"))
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
