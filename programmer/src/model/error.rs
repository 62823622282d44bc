//! Why desired state did not reach the switch.

use ofproto::{BuildError, Cookie};

use super::{CookieRange, Held, Place, Subject, counted};

/// Why a transaction, or the driver, failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two different things want one place on the switch.
    #[error("{second}: this {subject} has the same {} as the one at {first}, but differs from it; \
             remove one or make them equal", identity(*subject))]
    #[non_exhaustive]
    Collision {
        /// What they are.
        subject: Subject,
        /// One of them.
        first: Place,
        /// The other.
        second: Place,
    },
    /// A flow's cookie would make it somebody else's.
    #[error(
        "{place}: cookie {cookie} is outside the owned range {range}; \
             remove the cookie from the flow, or widen the range"
    )]
    #[non_exhaustive]
    ForeignCookie {
        /// Where the flow is.
        place: Place,
        /// Its cookie.
        cookie: Cookie,
        /// What is owned.
        range: CookieRange,
    },
    /// A flow that had to be built is not valid.
    #[error(transparent)]
    InvalidFlow(#[from] BuildError),
    /// The switch refused these, or would refuse or alter them, so their scopes keep what they had.
    #[error("{}", refusals(.0))]
    Refused(Vec<Held>),
    /// These would be held, and the programmer is [strict](crate::Builder::strict).
    #[error("the change is refused, because some of it would be held: {}", refusals(.0))]
    WouldHold(Vec<Held>),
    /// Nothing is desired, and emptying the bridge is not allowed.
    #[error("the desired state is empty, and applying it would make {}", counted(*deletes, "deletion"))]
    #[non_exhaustive]
    Empty {
        /// How many flows, groups, meters and TLV mappings would go.
        deletes: usize,
    },
    /// The plan deletes more than is allowed.
    #[error("the plan makes {}, over the limit of {limit}", counted(*deletes, "deletion"))]
    #[non_exhaustive]
    TooManyDeletes {
        /// How many flows, groups, meters and TLV mappings would go.
        deletes: usize,
        /// The limit.
        limit: usize,
    },
    /// The bridge's name or connection string is not valid.
    #[error("{0}")]
    InvalidBridge(String),
    /// An `ssl:` or `pssl:` connection has no [`Tls`](crate::Tls).
    #[error("{0}")]
    MissingKeys(String),
    /// None of the versions to offer has bundles.
    #[error("the protocols must include OpenFlow13, OpenFlow14 or OpenFlow15")]
    NoVersion,
    /// A port's name fits several ports, in a program that syncs once.
    #[error("{0}")]
    AmbiguousPort(String),
    /// The switch or its database could not be used. No flow was changed.
    #[error("{0}")]
    Unavailable(String),
    /// The switch went away between a commit and its reply.
    #[error("{0}; the outcome is unknown: the bridge has either all of the changes or none")]
    OutcomeUnknown(String),
    /// The state folder cannot be used.
    #[error("{0}")]
    InvalidStateDir(String),
    /// A guard takes its desired state from the bridge's owner.
    #[error("a guard takes no transactions; use a second programmer for flows of your own")]
    Guarding,
    /// Only a guard can forget.
    #[error("only a guard remembers flows that it can forget")]
    NotGuarding,
    /// Too many transactions are waiting for the driver.
    #[error("too many transactions are waiting; await an earlier revision, or put more in each")]
    QueueFull,
    /// The driver is no longer running.
    #[error("the driver has stopped")]
    Stopped,
}

fn identity(subject: Subject) -> &'static str {
    match subject {
        Subject::Flow => "table, priority and match",
        Subject::Port | Subject::Bridge => "name",
        _ => "number",
    }
}

fn refusals(refused: &[Held]) -> String {
    const SHOWN: usize = 10;
    let mut lines: Vec<String> = refused.iter().take(SHOWN).map(Held::to_string).collect();
    if refused.len() > SHOWN {
        lines.push("and more".to_owned());
    }
    lines.join("; ")
}
