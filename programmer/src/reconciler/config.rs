//! The caller's choices.

use std::time::Duration;

use crate::ownership::Ownership;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// The bridge's name in OVSDB. Without it, the bridge is found by its datapath id.
    pub(crate) bridge_name: Option<String>,
    pub(crate) ownership: Ownership,
    pub(crate) allow_empty: bool,
    pub(crate) max_deletes: Option<usize>,
    /// Reject a name that fits several ports, instead of holding its flows until it fits one.
    pub(crate) refuse_ambiguous_ports: bool,
    /// Plan and report, but write nothing.
    pub(crate) observe: bool,
    pub(crate) monitor: bool,
    pub(crate) read_ahead: bool,
    pub(crate) audit_interval: Option<Duration>,
    pub(crate) report_limit: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bridge_name: None,
            ownership: Ownership::default(),
            allow_empty: false,
            max_deletes: None,
            refuse_ambiguous_ports: false,
            observe: false,
            monitor: true,
            read_ahead: false,
            audit_interval: None,
            report_limit: 100,
        }
    }
}
