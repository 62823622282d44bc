//! Actions and instructions: what a flow does with a packet.

mod instructions;
mod list;

pub use instructions::{Instructions, InstructionsView};
pub use list::{Actions, ActionsView};
