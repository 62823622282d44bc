//! Keeps an Open vSwitch bridge's flows as an agent desires them, through restarts.
//!
//! An agent states what it wants, in named scopes. The driver asks the switch what it has, and
//! sends the difference in one atomic bundle: after every change, every reconnect, every
//! renumbered port, and whenever flows vanish.
//!
//! ```
//! use flow_programmer::Programmer;
//! use flow_programmer::ofproto::field::{ETH_DST, TUN_ID};
//! use flow_programmer::ofproto::{Cookie, Flow, MacAddr, Port, parse_flows};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let ovs = ovs_sandbox::Sandbox::start()?;
//! # ovs.add_bridge("br-tun")?;
//! # ovs.add_port("br-tun", "vxlan-c000020b", 2)?;
//! # let run_dir = ovs.dir();
//! let (bridge, driver) = Programmer::builder("br-tun")
//!     .run_dir(run_dir)
//!     .owner(Cookie::new(0x5eed))
//!     .build()?;
//! tokio::spawn(driver.run());
//!
//! let unicast = Flow::table(20)
//!     .priority(2)
//!     .matching(ETH_DST, "fa:16:3e:01:01:01".parse::<MacAddr>()?)
//!     .set(TUN_ID, 1001)
//!     .output(Port::named("vxlan-c000020b"))
//!     .build()?;
//!
//! let mut tx = bridge.transaction();
//! tx.replace("base", parse_flows("priority=0,actions=goto_table:20")?);
//! tx.replace("vm-1", [unicast]);
//! let revision = tx.submit()?;
//! bridge.start(); // The desired state is now complete.
//! assert_eq!(revision.settled().await?.added(), 2);
//! # Ok(())
//! # }
//! ```

mod api;
mod bridge;
pub mod guard;
#[doc(hidden)]
pub mod history;
mod io;
mod model;
mod openflow;
pub mod overlay;
#[cfg(any(test, feature = "fuzzing"))]
mod simulation;
mod store;
mod vswitch;

#[doc(hidden)]
pub use api::difference;
pub use api::{
    BridgeList, Builder, Driver, Events, Overridden, Programmer, Revision, Subscription,
    SwitchDatabase, Transaction, check, undefined_resources,
};
pub use io::{ParseRemoteError, Remote, Tls, TlsError, database, default_run_dir};
pub use model::{
    BridgePort, BridgeSpec, Cause, Change, Connectivity, Contents, CookieRange, Error, Event,
    FailMode, FlowCounters, FlowRemoved, Held, HoldKind, PacketIn, ParseCookieRangeError,
    ParseTunnelTypeError, Place, PortEvent, PortSpec, Problem, ProblemKind, Progress, Replies,
    Report, RequestError, ResourceStats, State, Status, Subject, Tos, TrackedConnections, Tunnel,
    TunnelOptions, TunnelType, Warning,
};
/// The crate of flows, fields and actions.
pub use ofproto;
/// The crate of OVSDB sessions and values.
pub use ovsdb_proto;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use simulation::simulate;
pub use vswitch::HOLD_MARK;
#[doc(hidden)]
pub use vswitch::suggest_name;
