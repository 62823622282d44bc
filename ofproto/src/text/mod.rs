//! The text form: the syntax of `ovs-ofctl`.

mod budget;
mod edit;
mod error;
mod file;
mod flow;
pub(crate) mod lex;
mod ports;
mod saved;
mod shape;

pub use budget::{Budget, OverBudget};
pub use error::ParseError;
pub(crate) use error::{Quoted, parse_line};
pub use file::FileParser;
pub use ports::PortNames;
pub(crate) use ports::{NoNames, parse_port, write_port, write_port_name};
