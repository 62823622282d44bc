//! How a bridge stands at one moment.

use std::fmt;
use std::time::Duration;

use getset::{CopyGetters, Getters};

use super::{Held, Problem};

/// The verdict on a bridge. Only [`State::InSync`] is health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// The switch is not connected.
    #[default]
    Disconnected,
    /// The desired state is not complete, or its first version was rejected. Or the ports are not
    /// known, as the switch's database is malformed or over a limit.
    Incomplete,
    /// The switch could not be checked within a second: it is in a long sync, or has stalled.
    Busy,
    /// Something is missing, held or extra, or a [`Problem`] is critical.
    Differs,
    /// The switch has just been seen to hold all that is desired.
    InSync,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disconnected => "disconnected",
            Self::Incomplete => "incomplete",
            Self::Busy => "busy",
            Self::Differs => "differs",
            Self::InSync => "in sync",
        })
    }
}

/// The state of a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Connectivity {
    /// The first attempt is under way.
    #[default]
    Connecting,
    /// It works.
    Up,
    /// It does not, for this reason. The driver keeps trying.
    Down(String),
}

/// How a bridge stands; see [`Programmer::status`](crate::Programmer::status).
///
/// The counts cover flows, groups, meters and TLV mappings. Each desired one is either in place,
/// missing or held.
#[derive(Clone, Debug, Default, PartialEq, Eq, CopyGetters, Getters)]
pub struct Status {
    /// The verdict.
    #[getset(get_copy = "pub")]
    pub(crate) state: State,
    pub(crate) paused: bool,
    /// The OpenFlow connection.
    #[getset(get = "pub")]
    pub(crate) switch: Connectivity,
    pub(crate) database: Option<Connectivity>,
    /// How many are desired. For a guard, how many it remembers.
    #[getset(get_copy = "pub")]
    pub(crate) desired: usize,
    /// How many are known to be on the switch as desired: none, while it is disconnected.
    #[getset(get_copy = "pub")]
    pub(crate) in_place: usize,
    /// How many are held back, wholly or in part.
    #[getset(get_copy = "pub")]
    pub(crate) held: usize,
    /// How many are ours and not desired.
    #[getset(get_copy = "pub")]
    pub(crate) extra: usize,
    /// How many tunnel ports have yet to be made, put right or deleted.
    #[getset(get_copy = "pub")]
    pub(crate) ports_pending: usize,
    pub(crate) holds: Vec<Held>,
    pub(crate) problems: Vec<Problem>,
    /// How long ago a guard's snapshot on disk was last known to be right, if there is one.
    #[getset(get_copy = "pub")]
    pub(crate) snapshot_age: Option<Duration>,
}

impl Status {
    /// Whether syncs are [paused](crate::Programmer::pause).
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// The connection to the switch's database, if one is used.
    pub fn database(&self) -> Option<&Connectivity> {
        self.database.as_ref()
    }

    /// How many are neither known to be in place nor held.
    pub fn missing(&self) -> usize {
        self.desired.saturating_sub(self.in_place + self.held)
    }

    /// What is held back, and why, up to [`Builder::report_limit`](crate::Builder::report_limit).
    pub fn holds(&self) -> &[Held] {
        &self.holds
    }

    /// What is wrong beside the flows.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub(crate) fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>) {
        self.problems.extend(problems);
        if self.state == State::InSync && self.problems.iter().any(Problem::is_critical) {
            self.state = State::Differs;
        }
    }
}

/// How far a sync has got; see [`Programmer::progress`](crate::Programmer::progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It is reading the switch.
    #[non_exhaustive]
    Reading {
        /// How many flows have come.
        done: usize,
        /// How many are desired, which is only a guess at how many will come.
        total: usize,
    },
    /// It is sending a bundle, or waiting for the switch to commit it.
    #[non_exhaustive]
    Writing {
        /// How many changes have been sent.
        done: usize,
        /// How many there are.
        total: usize,
    },
}
