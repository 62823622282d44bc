//! The reconciler and the OVSDB session under a fake clock, against a model of Open vSwitch.
//!
//! A script says what the caller asks for and what goes wrong. The world plays it one
//! message at a time, and the oracle judges the bridge after each.

mod agent;
mod database;
mod dice;
mod knowledge;
mod oracle;
mod ovs;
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
use {ovs::Model, script::Script, world::World};

/// Plays the script that `bytes` spell, which may also corrupt what the switch sends.
///
/// # Panics
///
/// If the reconciler breaks a promise.
#[cfg(feature = "fuzzing")]
pub fn simulate(bytes: &[u8]) {
    let script = Script::from_bytes(bytes, true);
    if let Err(broken) = World::new(script.setup, &mut Model::new(script.setup)).play(&script.steps)
    {
        panic!("{broken}\n{script}");
    }
}
