//! What an agent holds: the handle on a bridge, its settings, and its driver.

mod builder;
mod check;
mod driver;
mod programmer;
mod revision;
mod subscription;
mod switch_database;
mod transaction;

pub use builder::Builder;
pub use check::{Overridden, check, difference, undefined_resources};
pub use driver::Driver;
pub use programmer::Programmer;
pub use revision::Revision;
pub use subscription::{Events, Subscription};
pub use switch_database::{BridgeList, SwitchDatabase};
pub use transaction::Transaction;
