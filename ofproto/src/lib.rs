//! Zero-copy OpenFlow 1.3 to 1.5 with Open vSwitch's extensions: bytes, types and ovs-ofctl text.
//!
//! The crate has no sockets. It converts between three forms of each thing:
//!
//! - **Bytes.** A received message is checked once. Its matches, instructions and flows are then
//!   views ([`MatchView`], [`InstructionsView`], [`FlowView`]) that borrow the bytes and iterate
//!   without allocating. A field or action that the crate does not know stays opaque.
//! - **Types.** An owned [`Flow`] holds the *canonical* bytes, those that the switch dumps for it,
//!   so comparing it with a dump is comparing bytes. [`FlowBuilder`] makes one from the typed
//!   constants in [`field`]. [`GroupBuilder`] and [`MeterBuilder`] make groups and meters.
//! - **Text.** `FromStr` and `Display` use the syntax of `ovs-ofctl`. An error points at the fault
//!   and names the fix.
//!
//! ```
//! use ofproto::field::{ETH_TYPE, IP_PROTO, TCP_DST};
//! use ofproto::{Flow, Port};
//!
//! let built = Flow::table(1)
//!     .priority(10)
//!     .matching(ETH_TYPE, 0x0800)
//!     .matching(IP_PROTO, 6)
//!     .matching(TCP_DST, 22)
//!     .output(Port::named("tap0"))
//!     .build()?;
//! assert_eq!(built, "table=1,priority=10,tcp,tp_dst=22,actions=output:tap0".parse()?);
//!
//! let error = "nw_dst=10.0.0.1,actions=drop".parse::<Flow>().unwrap_err();
//! assert_eq!(error.help(), Some("add `ip` to the match"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Owned values have one form whatever the [`Version`]: 1.3's bytes, with what only later versions
//! carry beside them. A message translates them as it is encoded.
//!
//! A port's name is not looked up until [`Flow::link`]. The repository's `docs/openflow.md` lists
//! where the text differs from `ovs-ofctl`'s.
//!
//! The `codec` feature adds `codec::Codec`, for tokio-util. Without it, nothing here uses tokio.

pub mod action;
mod build_error;
#[cfg(feature = "codec")]
pub mod codec;
mod cookie;
pub mod field;
mod flow;
mod group;
mod lex;
mod mac;
mod matching;
pub mod message;
mod meter;
mod port;
mod ruleset;
mod table;
pub mod text;
mod tlv;
mod version;
mod wire;

pub use action::{Actions, ActionsView, Instructions, InstructionsView};
pub use build_error::BuildError;
/// The crate whose buffers this one reads and fills.
pub use bytes;
pub use cookie::Cookie;
pub use flow::{Flow, FlowBuilder, FlowFlags, FlowView, Learners};
pub use group::{BucketBuilder, Group, GroupBuilder};
pub use lex::ParseError;
pub use mac::MacAddr;
pub use matching::{Match, MatchField, MatchFields, MatchView};
pub use meter::{Meter, MeterBuilder};
pub use port::{Link, Port, PortNo};
pub use ruleset::Ruleset;
pub use text::file::parse_flows;
pub use tlv::TlvMapping;
pub use version::Version;
pub use wire::{DecodeError, EncodeError};
