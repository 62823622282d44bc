//! What the `Open_vSwitch` database says about bridges and their interfaces, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use ofproto::{Cookie, PortNo};
use ovsdb_proto::Uuid;

use crate::model::CookieRange;

/// The key in the `Open_vSwitch` row's `external_ids` with which `flow-sync hitless` marks
/// `flow-restore-wait` as its own. That hold waits for the programmers, so they do not wait for it.
pub const HOLD_MARK: &str = "flow-sync-hold";

/// The key in `external_ids` that marks a bridge or an interface as one that we created.
pub(super) const OWNER_KEY: &str = "flow-sync-owner";

/// The key in an integration bridge's `external_ids` under which an overlay records its networks.
pub const NETWORKS_KEY: &str = "flow-sync-networks";

pub(crate) const FIRST_RESERVED_OFPORT: u32 = 0xff00;
const LOCAL_OFPORT: u32 = 0xfffe;

/// The switch's configuration at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Inventory {
    /// The row of the `Open_vSwitch` table. There is none while the database is out of reach.
    pub(crate) root: Option<Uuid>,
    /// Sorted by name.
    pub(crate) bridges: Vec<BridgeRecord>,
    /// The latest configuration that ovs-vswitchd has applied.
    pub(crate) cur_cfg: i64,
    /// The latest configuration that a client has asked it to apply.
    pub(crate) next_cfg: i64,
    /// Whether `other_config:flow-restore-wait` is true.
    pub(crate) restore_wait: bool,
    /// Whether `external_ids` has [`HOLD_MARK`].
    pub(crate) has_hold_mark: bool,
}

impl Inventory {
    pub(crate) fn bridge(&self, name: &str) -> Option<&BridgeRecord> {
        self.bridges.iter().find(|it| it.name == name)
    }

    pub(super) fn has_bond(&self, name: &str) -> bool {
        (self.bridges.iter()).any(|bridge| bridge.bonds.iter().any(|it| it == name))
    }

    /// Names are unique across all bridges.
    pub(crate) fn find_interface(&self, name: &str) -> Option<(&BridgeRecord, &Interface)> {
        (self.bridges.iter()).find_map(|bridge| Some((bridge, bridge.interface(name)?)))
    }
}

/// A row of the `Bridge` table, with the interfaces of all its ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BridgeRecord {
    pub(crate) uuid: Uuid,
    pub(crate) name: String,
    /// The cookie of the programmer that created it.
    pub(crate) owner: Option<Cookie>,
    /// Unset until ovs-vswitchd has created the bridge, and for a while after ovsdb-server restarts.
    pub(crate) datapath_id: Option<u64>,
    /// Whether `fail_mode` is `secure`.
    pub(crate) secure: bool,
    /// Whether it has a primary controller. The switch ignores those under `flow-restore-wait`.
    pub(crate) has_controller: bool,
    /// The settings whose change can make the switch flush the bridge, as text to compare.
    pub(crate) flush_settings: String,
    /// How often they have been seen to change. This also shows a change that was soon undone.
    pub(crate) flush_settings_changes: u64,
    /// Such as `OpenFlow13`. Empty means the switch's default.
    pub(crate) protocols: Vec<String>,
    pub(crate) datapath_type: String,
    /// The value of [`NETWORKS_KEY`].
    pub(crate) networks: Option<String>,
    /// The names of its ports that no interface of theirs has.
    pub(crate) bonds: Vec<String>,
    /// Sorted by name. An unchanged interface keeps its `Arc` from one inventory to the next.
    pub(crate) interfaces: Vec<Arc<Interface>>,
}

impl BridgeRecord {
    pub(crate) fn interface(&self, name: &str) -> Option<&Interface> {
        let at = self.interfaces.binary_search_by(|it| (*it.name).cmp(name));
        Some(&self.interfaces[at.ok()?])
    }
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
    /// The `tag` of its port.
    pub(crate) tag: Option<i64>,
    /// The `mtu_request` column.
    pub(crate) mtu: Option<i64>,
}

impl Interface {
    /// The cookie of the programmer that created it.
    pub(super) fn owner(&self) -> Option<Cookie> {
        read_owner(self.external_ids.get(OWNER_KEY)?)
    }

    pub(crate) fn has_external_ids(&self, wanted: &BTreeMap<String, String>) -> bool {
        (wanted.iter()).all(|(key, value)| self.external_ids.get(key) == Some(value))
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

pub(super) fn read_owner(mark: &str) -> Option<Cookie> {
    mark.parse().ok().map(CookieRange::value)
}
