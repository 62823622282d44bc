//! `FLOW_SYNC_SIMULATION_SEEDS` is one seed, or a range such as `0..100000`, to run in place of the usual ones.

mod boundaries;
mod findings;
mod gist;
mod planted;
mod real;

use std::fmt::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;

use super::ovs::Model;
use super::script::{Lane, Link, Script};
use super::verdict::Verdict;
use super::wire::frame;
use super::world::World;

const SCRIPT_BYTES: usize = 100;
const USUAL_SEEDS: u64 = 2000;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("FLOW_SYNC_SIMULATION_SEEDS") else {
        return usual;
    };
    let number = |text: &str| -> u64 {
        text.parse()
            .expect("FLOW_SYNC_SIMULATION_SEEDS is N or N..M")
    };
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn script(seed: u64, corrupting: bool) -> Script {
    let mut bytes = [0; SCRIPT_BYTES];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    Script::from_bytes(&bytes, corrupting)
}

fn play(script: &Script, transcript: Option<&mut Vec<(Lane, Bytes)>>) -> Verdict {
    let mut model = Model::new(script.setup);
    let mut world = World::new(script.setup, &mut model);
    world.transcript = transcript;
    world.play(&script.steps)
}

/// Fails with the shortest part of the script that breaks the same promise, and its messages.
fn check(name: &str, script: &Script) {
    let verdict = catch_unwind(AssertUnwindSafe(|| play(script, None)));
    let Err(broken) = verdict.unwrap_or_else(|_| panic!("{name} panicked\n{script}")) else {
        return;
    };
    let kind = std::mem::discriminant(&broken);
    let fails = |script: &Script| {
        play(script, None).is_err_and(|other| std::mem::discriminant(&other) == kind)
    };
    let mut short = script.clone();
    let mut plain = short.clone();
    plain.setup.jitter = 0;
    if fails(&plain) {
        short = plain;
    }
    while let Some(shorter) = (0..short.steps.len()).rev().find_map(|index| {
        let mut shorter = short.clone();
        shorter.steps.remove(index);
        fails(&shorter).then_some(shorter)
    }) {
        short = shorter;
    }
    let mut transcript = Vec::new();
    let broken = play(&short, Some(&mut transcript)).err().unwrap_or(broken);
    panic!("{name}: {broken}\n{short}{}", describe(&transcript));
}

fn describe(transcript: &[(Lane, Bytes)]) -> String {
    let mut text = String::new();
    for (lane, bytes) in transcript.iter().take(400) {
        let _ = match lane {
            Lane::To(Link::Switch) | Lane::From(Link::Switch) => {
                let frame = frame(bytes);
                writeln!(
                    text,
                    "{lane:?} {} {}",
                    frame.xid(),
                    frame.message().unwrap()
                )
            }
            _ => writeln!(text, "{lane:?} {:.200}", String::from_utf8_lossy(bytes)),
        };
    }
    text
}

#[test]
fn random_scripts_keep_every_promise() {
    for seed in seeds(0..USUAL_SEEDS) {
        check(&format!("seed {seed}"), &script(seed, false));
    }
}

#[test]
fn it_recovers_from_corrupt_messages() {
    for seed in seeds(0..200) {
        check(&format!("seed {seed}"), &script(seed, true));
    }
}

#[test]
fn a_seed_always_plays_alike() {
    for seed in seeds(0..50) {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let script = script(seed, false);
        assert_eq!(
            play(&script, Some(&mut first)),
            play(&script, Some(&mut second))
        );
        assert!(first == second, "seed {seed}");
    }
}
