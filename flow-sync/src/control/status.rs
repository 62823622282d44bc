//! A daemon's answer on its control socket, which is also what `status --json` prints.
//!
//! After an upgrade, a new client may ask an old daemon, so any new key needs a default.

use std::collections::BTreeMap;
use std::fmt;

use flow_programmer::{Connectivity, Problem, State};
use serde::{Deserialize, Serialize};

use crate::output::{JsonHeld, one_line};

/// The kinds of problem that only the command knows.
pub const NOT_IN_FORCE: &str = "not_in_force";
pub const NETWORK_MISSING: &str = "network_missing";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncState {
    InSync,
    Differs,
    Incomplete,
    Disconnected,
    #[serde(other)]
    Busy,
}

impl From<State> for SyncState {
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
pub struct DaemonStatus {
    pub command: String,
    pub pid: u32,
    pub state: SyncState,
    pub paused: bool,
    pub observe: bool,
    pub switch: Connection,
    pub database: Option<Connection>,
    /// Each `fdb` connection, by the name of its overlay file.
    pub fdbs: BTreeMap<String, Connection>,
    pub files_error: Option<String>,
    pub desired: usize,
    pub in_place: usize,
    pub missing: usize,
    pub held: usize,
    pub extra: usize,
    pub ports_pending: usize,
    pub snapshot_age_seconds: Option<f64>,
    #[serde(default)]
    pub problems: Vec<JsonProblem>,
    pub holds: Vec<JsonHeld>,
    /// The last few, oldest first.
    pub repairs: Vec<Repair>,
    pub warnings: Vec<LoggedWarning>,
}

impl DaemonStatus {
    pub fn is_in_sync(&self) -> bool {
        self.state == SyncState::InSync
    }

    pub fn summary(&self) -> String {
        let state = match self.state {
            SyncState::InSync => "in sync",
            SyncState::Differs => "differs",
            SyncState::Incomplete => "incomplete",
            SyncState::Disconnected => "disconnected",
            SyncState::Busy => "busy or not answering",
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

impl fmt::Display for DaemonStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary(), self.counts())?;
        let critical = self.problems.iter().find(|it| it.critical);
        critical.map_or(Ok(()), |problem| {
            write!(f, "; {}", one_line(&problem.message))
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonProblem {
    pub kind: String,
    pub count: usize,
    pub critical: bool,
    pub message: String,
}

impl JsonProblem {
    pub fn critical(kind: &str, message: String) -> Self {
        Self {
            kind: kind.to_owned(),
            count: 1,
            critical: true,
            message,
        }
    }
}

impl From<&Problem> for JsonProblem {
    fn from(problem: &Problem) -> Self {
        Self {
            kind: problem.kind().as_str().to_owned(),
            count: problem.count(),
            critical: problem.is_critical(),
            message: problem.to_string(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connection {
    pub connected: bool,
    pub error: Option<String>,
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.error, self.connected) {
            (_, true) => f.write_str("connected"),
            (Some(error), _) => write!(f, "not connected: {error}"),
            (None, _) => f.write_str("connecting"),
        }
    }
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
pub struct LoggedWarning {
    pub time: String,
    pub text: String,
}
