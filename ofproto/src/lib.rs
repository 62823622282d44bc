//! Zero-copy OpenFlow 1.3 with Open vSwitch's extensions: bytes, types and ovs-ofctl text.

pub mod action;
mod cookie;
pub mod field;
mod flow;
mod mac;
mod matching;
mod port;
mod port_links;
pub mod text;
mod wire;

pub use action::{Actions, ActionsView, Instructions, InstructionsView};
pub use cookie::Cookie;
pub use flow::{BuildError, Flow, FlowBuilder, FlowFlags, FlowView, Link};
pub use mac::MacAddr;
pub use matching::{Match, MatchField, MatchFields, MatchView};
pub use port::{Port, PortNo};
pub use wire::{DecodeError, EncodeError};
