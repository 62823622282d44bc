//! What the `Open_vSwitch` database says about bridges and their interfaces, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use ofproto::PortNo;
use ovsdb_proto::Uuid;

pub(crate) const FIRST_RESERVED_OFPORT: u32 = 0xff00;
const LOCAL_OFPORT: u32 = 0xfffe;

/// The switch's configuration at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Inventory {
    /// Sorted by name.
    pub(crate) bridges: Vec<BridgeRecord>,
    /// The latest configuration that ovs-vswitchd has applied.
    pub(crate) cur_cfg: i64,
    /// The latest configuration that a client has asked it to apply.
    pub(crate) next_cfg: i64,
}

/// A row of the `Bridge` table, with the interfaces of all its ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BridgeRecord {
    pub(crate) uuid: Uuid,
    pub(crate) name: String,
    /// Unset until ovs-vswitchd has created the bridge, and for a while after ovsdb-server restarts.
    pub(crate) datapath_id: Option<u64>,
    /// Whether `fail_mode` is `secure`.
    pub(crate) secure: bool,
    pub(crate) has_controller: bool,
    /// Such as `OpenFlow13`. Empty means the switch's default.
    pub(crate) protocols: Vec<String>,
    /// Sorted by name. An unchanged interface keeps its `Arc` from one inventory to the next.
    pub(crate) interfaces: Vec<Arc<Interface>>,
}

/// A row of the `Interface` table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) uuid: Uuid,
    /// The `Port` row that holds it.
    pub(crate) port_uuid: Uuid,
    pub(crate) name: Arc<str>,
    /// The `type` column.
    pub(crate) kind: String,
    /// Unset until ovs-vswitchd has seen the row, and -1 if it could not create the interface.
    pub(crate) ofport: Option<i64>,
    /// Why it could not.
    pub(crate) error: Option<String>,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) external_ids: BTreeMap<String, String>,
}

impl Interface {
    /// Where its packets go: a tunnel by its endpoints and keys, whatever its name, and any other
    /// port by its name and what is behind it.
    pub(crate) fn identity(&self) -> Arc<str> {
        let option = |key: &str| self.options.get(key);
        let details = |pairs: &[(&str, Option<&String>)]| -> String {
            pairs
                .iter()
                .filter_map(|(label, value)| Some(format!(" {label}={}", (*value)?)))
                .collect()
        };
        if let Some(remote) = option("remote_ip") {
            let key = |name: &str| option(name).or(option("key"));
            let tunnel = [
                ("local_ip", option("local_ip")),
                ("dst_port", option("dst_port")),
                ("in_key", key("in_key")),
                ("out_key", key("out_key")),
            ];
            return format!("{} remote_ip={remote}{}", self.kind, details(&tunnel)).into();
        }
        format!(
            "{}{}",
            self.name,
            details(&[
                ("peer", option("peer")),
                ("iface-id", self.external_ids.get("iface-id"))
            ])
        )
        .into()
    }

    /// Its OpenFlow number, if it has a real one.
    pub(crate) fn number(&self) -> Option<PortNo> {
        match u32::try_from(self.ofport?).ok()? {
            LOCAL_OFPORT => Some(PortNo::LOCAL),
            number @ 1..FIRST_RESERVED_OFPORT => Some(PortNo::new(number)),
            _ => None,
        }
    }

    pub(crate) fn set_number(&mut self, number: Option<PortNo>) {
        self.ofport = number.map(|number| match number {
            PortNo::LOCAL => LOCAL_OFPORT.into(),
            number => number.get().into(),
        });
    }
}
