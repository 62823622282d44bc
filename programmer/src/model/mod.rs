//! Plain data that every other layer shares. Nothing here knows how a switch behaves.

mod backoff;
mod bridge_spec;
mod contents;
mod error;
mod event;
mod flow_map;
mod forget;
mod installed;
mod notice;
mod ownership;
mod part;
mod place;
mod port_spec;
mod port_users;
mod problem;
mod replies;
mod report;
mod request;
mod resource;
mod status;
mod timer;
mod tracked;
mod tunnel;
mod unread;

pub(crate) use backoff::Backoff;
pub use bridge_spec::{BridgeSpec, FailMode};
pub use contents::Contents;
pub use error::Error;
pub use event::{Event, Warning};
pub(crate) use flow_map::{
    FlowMap, has_timeout, key_hash, legacy_remark, same_but_for_flags, same_key, same_value,
};
pub use forget::Forget;
pub(crate) use installed::{Bindings, Inheritance, Installation, Installed, Kept};
pub use notice::{BridgePort, FlowRemoved, PacketIn, PortEvent};
pub(crate) use notice::{Detach, Notice};
pub(crate) use ownership::Ownership;
pub use ownership::{CookieRange, ParseCookieRangeError};
pub(crate) use part::{is_part, part_name, whole_of};
pub use place::Place;
pub use port_spec::PortSpec;
pub(crate) use port_users::count_user;
pub(crate) use problem::counted;
pub use problem::{Problem, ProblemKind};
pub use replies::{Replies, ResourceStats};
pub(crate) use report::Counts;
pub use report::{Cause, Change, Held, HoldKind, Report, Subject};
pub(crate) use request::{Answer, Request, RequestId, Response};
pub use request::{FlowCounters, RequestError};
pub(crate) use resource::{Resource, ResourceKey, Resources, needs, were_flushed};
pub use status::{Connectivity, Progress, State, Status};
pub(crate) use timer::{Timer, Timers};
pub use tracked::TrackedConnections;
pub(crate) use tunnel::{FarEnd, StoredTunnel};
pub use tunnel::{ParseTunnelTypeError, Tos, Tunnel, TunnelOptions, TunnelType};
pub(crate) use unread::{describe, is_unread, unread};
