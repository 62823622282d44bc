//! The verbs and the guard, beside writers and bridges of each version of OpenFlow.

mod lossless;
mod negotiation;
mod ovn;
mod printed;
mod random;
mod settings;
mod support;
mod survival;
