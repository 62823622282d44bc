//! A daemon's account of itself, which is also what `status --json` prints.
//!
//! After an upgrade, a new client meets an old daemon: a key that is added needs a default.

use std::collections::BTreeMap;
use std::fmt;

use flow_programmer::{Connectivity, State};
use serde::{Deserialize, Serialize};

use crate::output::JsonHeld;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    InSync,
    Differs,
    Incomplete,
    Disconnected,
    #[serde(other)]
    Busy,
}

impl From<State> for Verdict {
    fn from(state: State) -> Self {
        match state {
            State::InSync => Self::InSync,
            State::Differs => Self::Differs,
            State::Incomplete => Self::Incomplete,
            State::Disconnected => Self::Disconnected,
            _ => Self::Busy,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub command: String,
    pub pid: u32,
    pub state: Verdict,
    pub paused: bool,
    pub observe: bool,
    pub switch: Connection,
    pub database: Option<Connection>,
    /// By the overlay file that names each.
    pub fdbs: BTreeMap<String, Connection>,
    pub files_error: Option<String>,
    pub desired: usize,
    pub in_place: usize,
    pub missing: usize,
    pub held: usize,
    pub extra: usize,
    pub ports_pending: usize,
    pub snapshot_age_seconds: Option<f64>,
    pub holds: Vec<JsonHeld>,
    /// The last few, oldest first.
    pub repairs: Vec<Repair>,
    pub warnings: Vec<Notice>,
}

impl Standing {
    pub fn is_in_sync(&self) -> bool {
        self.state == Verdict::InSync
    }

    pub fn verdict(&self) -> String {
        let state = match self.state {
            Verdict::InSync => "in sync",
            Verdict::Differs => "differs",
            Verdict::Incomplete => "incomplete",
            Verdict::Disconnected => "disconnected",
            Verdict::Busy => "busy or not answering",
        };
        format!("{state}{}", if self.paused { ", paused" } else { "" })
    }

    pub fn counts(&self) -> String {
        format!(
            "{} desired, {} in place, {} missing, {} held, {} extra",
            self.desired, self.in_place, self.missing, self.held, self.extra
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connection {
    pub connected: bool,
    pub error: Option<String>,
}

impl From<&Connectivity> for Connection {
    fn from(link: &Connectivity) -> Self {
        Self {
            connected: *link == Connectivity::Up,
            error: match link {
                Connectivity::Down(reason) => Some(reason.clone()),
                _ => None,
            },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    pub time: String,
    pub cause: String,
    pub duration_ms: f64,
    pub added: usize,
    pub modified: usize,
    pub deleted: usize,
    pub ports_changed: usize,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {:.1} ms ({}): {} added, {} modified, {} deleted",
            self.time, self.duration_ms, self.cause, self.added, self.modified, self.deleted
        )?;
        match self.ports_changed {
            0 => Ok(()),
            count => write!(f, "; ports: {count} changed"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub time: String,
    pub text: String,
}
