//! How a bridge stands at one moment.

use std::fmt;
use std::time::Duration;

use crate::report::Held;

/// The verdict on a bridge. Only [`State::InSync`] is health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// The switch is not connected.
    #[default]
    Disconnected,
    /// The desired state is not complete, or its first version was rejected.
    Incomplete,
    /// The switch could not be checked within a second: it is in a long sync, or has stalled.
    Busy,
    /// Something is missing, held or extra.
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub(crate) state: State,
    pub(crate) paused: bool,
    pub(crate) switch: Connectivity,
    pub(crate) database: Option<Connectivity>,
    pub(crate) desired: usize,
    pub(crate) in_place: usize,
    pub(crate) held: usize,
    pub(crate) extra: usize,
    pub(crate) ports_pending: usize,
    pub(crate) holds: Vec<Held>,
    pub(crate) snapshot_age: Option<Duration>,
}

impl Status {
    /// The verdict.
    pub fn state(&self) -> State {
        self.state
    }

    /// Whether syncs are [paused](crate::Programmer::pause).
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// The OpenFlow connection.
    pub fn switch(&self) -> &Connectivity {
        &self.switch
    }

    /// The connection to the switch's database, if one is used.
    pub fn database(&self) -> Option<&Connectivity> {
        self.database.as_ref()
    }

    /// How many are desired. For a guard, how many it remembers.
    pub fn desired(&self) -> usize {
        self.desired
    }

    /// How many are known to be on the switch as desired: none, while it is disconnected.
    pub fn in_place(&self) -> usize {
        self.in_place
    }

    /// How many are neither known to be in place nor held.
    pub fn missing(&self) -> usize {
        self.desired.saturating_sub(self.in_place + self.held)
    }

    /// How many are held back, wholly or in part.
    pub fn held(&self) -> usize {
        self.held
    }

    /// How many are ours and not desired.
    pub fn extra(&self) -> usize {
        self.extra
    }

    /// How many tunnel ports have yet to be made, put right or deleted.
    pub fn ports_pending(&self) -> usize {
        self.ports_pending
    }

    /// What is held back, and why, up to [`Builder::report_limit`](crate::Builder::report_limit).
    pub fn holds(&self) -> &[Held] {
        &self.holds
    }

    /// How long ago a guard's snapshot on disk was last known to be right, if there is one.
    pub fn snapshot_age(&self) -> Option<Duration> {
        self.snapshot_age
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
