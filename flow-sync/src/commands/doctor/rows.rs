//! What the switch's database says, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use flow_programmer::overlay::host::{NETWORK_KEY, NETWORKS_KEY};
use flow_programmer::ovsdb_proto::{
    Atom, Datum, Monitor, Replica, Row, Session, TableMonitor, Uuid,
};
use ofproto::Version;

use crate::hold::{self, text};

/// There is room in this for a bridge with a tunnel on every port number.
const MAX_REPLICA: usize = 256 << 20;

pub(super) fn session() -> Session {
    let tables: [(&str, &[&str]); 7] = [
        (
            "Open_vSwitch",
            &["datapath_types", "external_ids", "other_config"],
        ),
        (
            "Bridge",
            &[
                "name",
                "controller",
                "datapath_type",
                "external_ids",
                "fail_mode",
                "flow_tables",
                "mirrors",
                "ports",
                "protocols",
            ],
        ),
        ("Controller", &["is_connected", "target", "type"]),
        ("Flow_Table", &["flow_limit", "overflow_policy"]),
        ("Mirror", &["output_port"]),
        ("Port", &["name", "external_ids", "interfaces"]),
        (
            "Interface",
            &[
                "name",
                "error",
                "external_ids",
                "mtu",
                "ofport",
                "ofport_request",
                "options",
                "type",
            ],
        ),
    ];
    let add = |monitor: Monitor, (table, columns): (&str, &[&str])| {
        monitor.table(TableMonitor::new(table).columns(columns.iter().copied()))
    };
    let monitor = tables.into_iter().fold(Monitor::new("Open_vSwitch"), add);
    Session::new(monitor).max_replica_size(MAX_REPLICA)
}

pub(super) struct Rows {
    pub(super) restore_wait: bool,
    pub(super) has_hold_mark: bool,
    /// It is empty until ovs-vswitchd has first run.
    pub(super) datapath_types: Vec<String>,
    /// Sorted by name.
    pub(super) bridges: Vec<Bridge>,
    /// The place of each interface's bridge, and its own place there.
    places: BTreeMap<String, (usize, usize)>,
}

pub(super) struct Bridge {
    pub(super) name: String,
    pub(super) is_secure: bool,
    /// These two count only primary controllers.
    pub(super) has_controller: bool,
    pub(super) is_controlled: bool,
    pub(super) protocols: Vec<String>,
    pub(super) datapath_type: String,
    /// An overlay's record of its networks, if this is its integration bridge.
    pub(super) networks: String,
    /// The tables that refuse flows beyond a limit.
    pub(super) limits: Vec<TableLimit>,
    /// Sorted by name.
    pub(super) interfaces: Vec<Interface>,
}

pub(super) struct TableLimit {
    pub(super) table: u8,
    pub(super) flows: usize,
    pub(super) row: Uuid,
}

pub(super) struct Interface {
    pub(super) name: String,
    /// The name of the `Port` that holds it.
    pub(super) port: String,
    pub(super) is_in_bond: bool,
    pub(super) is_mirror_output: bool,
    pub(super) is_ovn_tunnel: bool,
    /// The `type` column.
    pub(super) kind: String,
    /// Unset until ovs-vswitchd has seen the row, and -1 if it could not make the interface.
    pub(super) ofport: Option<i64>,
    pub(super) ofport_request: Option<i64>,
    pub(super) error: Option<String>,
    pub(super) peer: Option<String>,
    pub(super) has_remote_ip: bool,
    pub(super) mtu: Option<i64>,
    /// The network of an overlay that it has joined.
    pub(super) network: Option<String>,
}

impl Rows {
    pub(super) fn read(replica: &Replica) -> Self {
        let root = replica.rows("Open_vSwitch").next().map(|(_, row)| row);
        let bridges = replica.rows("Bridge").map(|it| Bridge::read(replica, it.1));
        let mut bridges = Vec::from_iter(bridges);
        bridges.sort_by(|a, b| a.name.cmp(&b.name));
        let mut places = BTreeMap::new();
        for (at, bridge) in bridges.iter().enumerate() {
            let interfaces = bridge.interfaces.iter().enumerate();
            places.extend(interfaces.map(|(index, it)| (it.name.clone(), (at, index))));
        }
        Self {
            restore_wait: root.is_some_and(hold::is_flag_set),
            has_hold_mark: root.is_some_and(hold::has_mark),
            datapath_types: root.map_or_else(Vec::new, |it| texts(it, "datapath_types")),
            bridges,
            places,
        }
    }

    pub(super) fn bridge(&self, name: &str) -> Option<&Bridge> {
        self.bridges.iter().find(|it| it.name == name)
    }

    /// Names are unique across all bridges.
    pub(super) fn interface(&self, name: &str) -> Option<&Interface> {
        let &(bridge, index) = self.places.get(name)?;
        self.bridges.get(bridge)?.interfaces.get(index)
    }

    pub(super) fn bridge_of(&self, interface: &str) -> Option<&Bridge> {
        self.bridges.get(self.places.get(interface)?.0)
    }
}

impl Bridge {
    fn read(replica: &Replica, row: &Row) -> Self {
        let mirrors = referenced(replica, row, "mirrors", "Mirror");
        let outputs = mirrors.filter_map(|(_, it)| it.get("output_port")?.as_uuid());
        let mirror_outputs = BTreeSet::from_iter(outputs);
        let mut interfaces = Vec::new();
        for (uuid, port) in referenced(replica, row, "ports", "Port") {
            let rows = referenced(replica, port, "interfaces", "Interface");
            let is_mirror_output = mirror_outputs.contains(&uuid);
            interfaces.extend(rows.map(|(_, it)| Interface::read(it, port, is_mirror_output)));
        }
        interfaces.sort_by(|a, b| a.name.cmp(&b.name));
        let controllers = referenced(replica, row, "controller", "Controller").map(|it| it.1);
        let primaries = Vec::from_iter(controllers.filter(|it| hold::is_primary(it)));
        let is_connected =
            |it: &&Row| it.get("is_connected").and_then(Datum::as_bool) == Some(true);
        let tables = row.get("flow_tables").into_iter().flat_map(Datum::pairs);
        Self {
            name: owned(row, "name"),
            is_secure: text(row, "fail_mode") == Some("secure"),
            has_controller: !primaries.is_empty(),
            is_controlled: primaries.iter().any(is_connected),
            protocols: texts(row, "protocols"),
            datapath_type: owned(row, "datapath_type"),
            networks: (row.get("external_ids"))
                .and_then(|it| Some(it.get(NETWORKS_KEY)?.as_str()?.to_owned()))
                .unwrap_or_default(),
            limits: tables.filter_map(|it| table_limit(replica, it)).collect(),
            interfaces,
        }
    }

    pub(super) fn datapath(&self) -> &str {
        match &*self.datapath_type {
            "" => "system",
            other => other,
        }
    }

    /// The highest version of OpenFlow that it allows, if that has bundles.
    pub(super) fn version(&self) -> Option<Version> {
        let allowed = self.protocols.iter().filter_map(|it| it.parse().ok());
        match self.protocols.is_empty() {
            true => Some(Version::V1_5),
            false => allowed.max().filter(|&it| it >= Version::V1_3),
        }
    }
}

impl Interface {
    fn read(row: &Row, port: &Row, is_mirror_output: bool) -> Self {
        let entry = |column: &str, key: &str| row.get(column)?.get(key)?.as_str();
        Self {
            name: owned(row, "name"),
            port: owned(port, "name"),
            is_in_bond: members(port, "interfaces").len() > 1,
            is_mirror_output,
            is_ovn_tunnel: (port.get("external_ids"))
                .is_some_and(|it| it.get("ovn-chassis-id").is_some()),
            kind: owned(row, "type"),
            ofport: integer(row, "ofport"),
            ofport_request: integer(row, "ofport_request"),
            error: text(row, "error").map(str::to_owned),
            peer: entry("options", "peer").map(str::to_owned),
            has_remote_ip: entry("options", "remote_ip").is_some(),
            mtu: integer(row, "mtu"),
            network: entry("external_ids", NETWORK_KEY).map(str::to_owned),
        }
    }

    pub(super) fn is_patch(&self) -> bool {
        self.kind == "patch"
    }

    /// Its OpenFlow number, if it has one.
    pub(super) fn number(&self) -> Option<u32> {
        u32::try_from(self.ofport?).ok()
    }
}

/// The switch ignores a row with any other name, as it could have no socket.
pub(super) fn is_bridge_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['/', '\\'])
}

fn table_limit(replica: &Replica, (table, row): &(Atom, Atom)) -> Option<TableLimit> {
    let row = row.as_uuid()?;
    let settings = replica.row("Flow_Table", row)?;
    let limit = TableLimit {
        table: table.as_integer()?.try_into().ok()?,
        flows: integer(settings, "flow_limit")?.try_into().ok()?,
        row,
    };
    (text(settings, "overflow_policy") != Some("evict")).then_some(limit)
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

fn texts(row: &Row, column: &str) -> Vec<String> {
    let texts = members(row, column).iter().filter_map(Atom::as_str);
    texts.map(str::to_owned).collect()
}

fn owned(row: &Row, column: &str) -> String {
    text(row, column).unwrap_or_default().to_owned()
}

fn integer(row: &Row, column: &str) -> Option<i64> {
    row.get(column)?.as_integer()
}
