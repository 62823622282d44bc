//! A bridge's settings. The methods of `Builder` describe each one.

use std::time::Duration;

use ofproto::Cookie;

use super::Policy;
use crate::model::Ownership;
use crate::openflow::Versions;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// What to call the bridge in the log.
    pub(crate) label: String,
    /// The bridge's name in OVSDB. Without it, the bridge is found by its datapath id.
    pub(crate) bridge_name: Option<String>,
    pub(crate) has_database: bool,
    /// Whether the bridge and the ports that an agent has made stay, whatever their mark.
    pub(crate) leaves_rows: bool,
    pub(crate) versions: Versions,
    /// Whether further connections can be made, which they cannot if the switch is the one that calls.
    pub(crate) has_sides: bool,
    /// Whether the desired flows come from dumps, and so may be of a form that only an older version has.
    pub(crate) restores_dumps: bool,
    pub(crate) policy: Policy,
    pub(crate) allow_empty: bool,
    pub(crate) max_deletes: Option<usize>,
    pub(crate) strict: bool,
    /// Whether a state folder wants to hear what is installed.
    pub(crate) records: bool,
    /// Reject a name that fits several ports, instead of holding its flows until it fits one.
    pub(crate) refuse_ambiguous_ports: bool,
    /// Plan and report, but write nothing.
    pub(crate) observe: bool,
    pub(crate) controller_id: u16,
    pub(crate) monitor: bool,
    pub(crate) read_ahead: bool,
    pub(crate) audit_interval: Option<Duration>,
    pub(crate) report_limit: usize,
    /// For how long after the switch's start another program's `flow-restore-wait` holds up syncs.
    pub(crate) restore_wait: Option<Duration>,
}

impl Config {
    /// Whether a bridge or a port, but for a tunnel, is ours if it is marked with this cookie.
    pub(super) fn owns_row(&self, mark: Cookie) -> bool {
        !self.leaves_rows && self.policy.ownership().owns_row(mark)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            label: String::new(),
            bridge_name: None,
            has_database: true,
            leaves_rows: false,
            versions: Versions::all(),
            has_sides: false,
            restores_dumps: false,
            policy: Policy::Own(Ownership::default()),
            allow_empty: false,
            max_deletes: None,
            strict: false,
            records: false,
            refuse_ambiguous_ports: false,
            observe: false,
            controller_id: 0,
            monitor: true,
            read_ahead: false,
            audit_interval: None,
            report_limit: 100,
            restore_wait: None,
        }
    }
}
