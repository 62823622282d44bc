//! What `flow-sync host` says of itself. Its bridges' daemons answer for their flows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Connection;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostStatus {
    pub pid: u32,
    pub database: Connection,
    /// Why the host's file is not in force.
    pub config_error: Option<String>,
    pub bridges: BTreeMap<String, HostedBridge>,
}

impl HostStatus {
    /// What is wrong, apart from the bridges.
    pub fn problem(&self) -> Option<String> {
        match (&self.config_error, &self.database) {
            (Some(error), _) => Some(format!("its file is not in force: {error}")),
            (None, database) if database.connected => None,
            (None, database) => Some(format!("the switch's database is {database}")),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostedBridge {
    pub standing: Standing,
    /// Why it is not kept as the host's file says.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Kept,
    Failed,
    /// It has a daemon of its own, or had one a moment ago.
    LeftToDaemon,
    LeftAlone,
    /// The host's file names it, and the switch has never had it.
    Absent,
    #[default]
    #[serde(other)]
    Starting,
}
