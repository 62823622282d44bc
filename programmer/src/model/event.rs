//! What the driver tells its caller.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Error, Place, Problem, Report};

/// Something that happened to a bridge. The driver also logs each one through `tracing`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The OpenFlow handshake is done.
    Connected,
    /// The connection is lost, for this reason. The driver reconnects by itself.
    Disconnected(String),
    /// A sync ended. An audit that finds nothing new is not reported.
    Synced(Arc<Report>),
    /// A guard has made its first mirror.
    #[non_exhaustive]
    Guarding {
        /// How many flows it holds.
        flows: usize,
    },
    /// Syncs have been [paused](crate::Programmer::pause).
    Paused,
    /// They have been resumed.
    Resumed,
    /// A transaction was rejected, wholly or in part.
    Rejected(Error),
    /// Something works, but needs an operator's attention.
    Warning(Warning),
}

/// Something that needs an operator's attention.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The bridge's fail mode is standalone.
    Standalone,
    /// The switch has no flow monitor for OpenFlow 1.3 or later, so it takes a dump to notice drift.
    NoMonitor,
    /// Ports are desired, but the switch's database is out of reach or does not have the bridge.
    NoDatabase,
    /// Another program keeps changing our flows, so repairs are slowing down.
    Rival,
    /// The switch shows a flow in another form, however often it is written.
    #[non_exhaustive]
    ReadsBackDifferently {
        /// Where the flow is desired.
        place: Place,
        /// What the switch shows.
        text: String,
    },
    /// A guard does not restore what it remembers, for this reason.
    SnapshotRefused(String),
    /// A guard restored flows that their owner has not written since.
    #[non_exhaustive]
    Unconfirmed {
        /// How many.
        count: usize,
        /// A few of them, in ovs-ofctl's syntax.
        examples: Vec<String>,
    },
    /// A bundle failed through no fault of its contents, and will be sent again.
    BundleFailed(String),
    /// Another program holds `flow-restore-wait`, so only meters are written for at most this long.
    RestoreWait(Duration),
    /// That program has not let go in time, so syncs go ahead.
    RestoreWaitExpired,
    /// A guard was this far behind the switch when the flows were lost.
    Behind(Duration),
    /// The owner deleted all flows and wrote most of them again, so a guard deletes the rest.
    #[non_exhaustive]
    Reloaded {
        /// How many the owner left out.
        count: usize,
        /// A few of them, in ovs-ofctl's syntax.
        examples: Vec<String>,
    },
    /// This many flows went while a guard could not watch, and it takes that for the owner's wish.
    Replaced(usize),
    /// A store in the state folder is damaged. This says how, and what is done instead.
    StoreDamaged(String),
    /// Something is written without a part that the connection's version of OpenFlow cannot carry.
    #[non_exhaustive]
    NotCarried {
        /// Where it is desired.
        place: Place,
        /// What is left out, and why.
        text: String,
    },
    /// A group may be too large to read before OpenFlow 1.5, so no group is read.
    #[non_exhaustive]
    GroupsUnread {
        /// That group's id.
        group: u32,
    },
    /// A problem has appeared. [`Status::problems`](crate::Status::problems) lists it while it lasts.
    Problem(Problem),
    /// The database or the switch refuses the desired bridge, for this reason.
    BridgeNotCreated(String),
    /// A flow sends its packets to another controller id than this programmer's.
    #[non_exhaustive]
    OtherController {
        /// Where the flow is desired.
        place: Place,
        /// The id in its action.
        id: u16,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standalone => f.write_str(
                "the bridge's fail mode is standalone, so it acts as a learning switch whenever \
                 it loses its flows, and can make a loop; set the fail mode to secure",
            ),
            Self::NoMonitor => f.write_str(
                "the switch has no flow monitor (Open vSwitch 3.0 added it), so it takes a \
                 dump to find changes",
            ),
            Self::NoDatabase => f.write_str(
                "making ports needs the switch's database, which is out of reach or does not have \
                 this bridge",
            ),
            Self::Rival => f.write_str(
                "another program keeps rewriting our flows; backing off between repairs",
            ),
            Self::ReadsBackDifferently { place, text } => write!(
                f,
                "{place}: the switch keeps this flow in another form, which is left as it is: {text}"
            ),
            Self::SnapshotRefused(reason) => write!(f, "refused the snapshot: {reason}"),
            Self::Unconfirmed { count, examples } => write!(
                f,
                "unconfirmed: {count} restored flows have not been rewritten by their owner and \
                 may be stale, such as: {}",
                examples.join("; ")
            ),
            Self::BundleFailed(error) => {
                write!(f, "the switch dropped a bundle ({error}); trying again")
            }
            Self::RestoreWait(left) => write!(
                f,
                "another program holds flow-restore-wait; waiting up to {left:.1?} for it to \
                 restore its flows and let go"
            ),
            Self::RestoreWaitExpired => f.write_str(
                "flow-restore-wait is still set, so the switch forwards no new traffic; writing \
                 what is missing without waiting any longer",
            ),
            Self::Behind(lag) => write!(
                f,
                "the guard was behind by up to {lag:.1?} when the flows were lost; what the owner \
                 changed in that time may be missing or undone"
            ),
            Self::Reloaded { count, examples } => write!(
                f,
                "the owner reloaded the bridge and left out {count} of its old flows, which are \
                 withdrawn, such as: {}",
                examples.join("; ")
            ),
            Self::Replaced(count) => write!(
                f,
                "the owner seems to have replaced all flows while the guard could not watch; \
                 forgetting the {count} that went"
            ),
            Self::Problem(problem) => problem.fmt(f),
            Self::BridgeNotCreated(reason) => write!(f, "cannot create the bridge: {reason}"),
            Self::OtherController { place, id } => write!(
                f,
                "{place}: this flow's packets go to controller id {id}, so this programmer does \
                 not get them; one that is built with `controller_id({id})` does"
            ),
            Self::StoreDamaged(description) => f.write_str(description),
            Self::NotCarried { place, text } => write!(f, "{place}: {text}"),
            Self::GroupsUnread { group } => write!(
                f,
                "no group is read, because group {group} has so many buckets that the request could \
                 abort the switch; allow OpenFlow15, which can ask for one group at a time"
            ),
        }
    }
}
