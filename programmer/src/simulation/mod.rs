//! A bridge and its OVSDB session under a fake clock, against a model of Open vSwitch.
//!
//! A script says what the caller asks for and what goes wrong. The world plays it one
//! message at a time, and an oracle judges the bridge after each: `guard_oracle` if the product is
//! a guard, and `oracle` otherwise. Only `agent` uses the product's private interface.

mod agent;
mod database;
mod dice;
mod edit;
mod guard_oracle;
mod knowledge;
mod monitor;
mod oracle;
mod ovs;
mod owner;
mod record;
mod rules;
mod script;
mod switch;
#[cfg(test)]
mod tests;
mod verdict;
mod wanted;
mod wire;
mod world;

#[cfg(feature = "fuzzing")]
use {ovs::Model, script::Kind, verdict::Broken, world::World};

/// Plays the script that `bytes` spell. The first byte chooses its kind.
///
/// # Panics
///
/// If the bridge breaks a promise. Guard and extended scripts meet the faults that
/// `tests/known_faults.rs` lists, so they are only held to not looping and not dropping the connection.
#[cfg(feature = "fuzzing")]
pub fn simulate(bytes: &[u8]) {
    let Some((&first, bytes)) = bytes.split_first() else {
        return;
    };
    let kind = Kind::ALL[usize::from(first) % Kind::ALL.len()];
    let script = dice::script_from(bytes, kind);
    let has_known_faults = matches!(kind, Kind::Guard | Kind::Extended);
    let verdict = World::new(script.setup, &mut Model::new(script.setup)).play(&script.steps);
    if let Err(broken) = verdict
        && (!has_known_faults || matches!(broken, Broken::BusyLoop | Broken::NeedlessDisconnect(_)))
    {
        panic!("{broken}\n{script}");
    }
}
