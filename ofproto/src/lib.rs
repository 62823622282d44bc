//! Zero-copy OpenFlow 1.3 with Open vSwitch's extensions: bytes, types and ovs-ofctl text.

mod wire;

pub use wire::{DecodeError, EncodeError};
