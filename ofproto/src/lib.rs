//! Zero-copy OpenFlow 1.3 with Open vSwitch's extensions: bytes, types and ovs-ofctl text.

pub mod action;
mod wire;

pub use action::{Actions, ActionsView, Instructions, InstructionsView};
pub use wire::{DecodeError, EncodeError};
