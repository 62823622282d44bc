//! What the driver tells its caller.

use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::place::Place;
use crate::report::Report;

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
    /// The switch has no flow monitor for OpenFlow 1.3, so only audits notice drift.
    NoMonitor,
    /// Tunnels are desired, but the switch's database is out of reach or does not have the bridge.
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
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standalone => f.write_str(
                "the bridge's fail mode is standalone, so it acts as a learning switch whenever \
                 it loses its flows, and can make a loop; set the fail mode to secure",
            ),
            Self::NoMonitor => f.write_str(
                "the switch has no flow monitor (Open vSwitch 3.0 added it), so only the \
                 periodic audit notices changes",
            ),
            Self::NoDatabase => f.write_str(
                "tunnel ports need the switch's database, which is out of reach or does not have \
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
        }
    }
}
