//! The values that columns hold.

mod atom;
mod datum;
mod decode;
mod values;

pub use atom::Atom;
pub use datum::Datum;
pub(crate) use decode::{AtomSeed, DatumSeed, UuidText, refuse_strings, seed_from_visitor};
pub use values::Values;
