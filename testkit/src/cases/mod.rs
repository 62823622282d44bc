//! A case for every field, action and message, and random flows that are made from them.

pub mod actions;
pub mod fields;
pub mod messages;
pub mod random;
