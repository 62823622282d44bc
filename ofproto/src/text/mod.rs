//! Files in the syntax of `ovs-ofctl`, and the names of ports in printed text.
//!
//! A single flow, group, meter or match needs nothing here: it has `FromStr` and `Display`.

mod budget;
mod caption;
mod edit;
pub(crate) mod file;
mod saved;
mod shape;

pub use budget::{Budget, BudgetError};
pub use file::FileParser;

pub use crate::port::PortNames;
