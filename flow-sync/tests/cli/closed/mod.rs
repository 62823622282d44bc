//! A mistake or a failure leaves the network as closed as it was.

mod last_good;
mod mistyped;
mod state_dir;
mod strict;
