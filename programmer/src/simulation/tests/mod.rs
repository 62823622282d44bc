//! `FLOW_SYNC_SIMULATION_SEEDS` is one seed, or a range such as `0..100000`, to run in place of the usual ones.

mod boundaries;
mod findings;
mod guard_findings;
mod known_faults;
mod planted;
mod real;
mod summary;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use self::known_faults::is_known_to_fail;
use super::dice::script_from;
use super::ovs::Model;
use super::record::Record;
use super::script::{Kind, Script};
use super::verdict::{Broken, Verdict};
use super::world::World;

const SCRIPT_BYTES: usize = 100;
const USUAL_SEEDS: u64 = 1000;
const EXTENDED_SEEDS: u64 = 300;
const GUARD_SEEDS: u64 = 250;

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

fn script(seed: u64, kind: Kind) -> Script {
    let mut bytes = [0; SCRIPT_BYTES];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    script_from(&bytes, kind)
}

fn play(script: &Script, transcript: Option<&mut Vec<String>>) -> Verdict {
    let mut model = Model::new(script.setup);
    let mut world = World::new(script.setup, &mut model);
    world.record = Record::new(transcript);
    world.play(&script.steps)
}

/// The shortest part of the script that breaks the same promise.
fn shrink(script: &Script, broken: &Broken) -> Script {
    let kind = std::mem::discriminant(broken);
    let fails = |script: &Script| {
        play(script, None).is_err_and(|other| std::mem::discriminant(&other) == kind)
    };
    let mut short = script.clone();
    let simplifications: [fn(&mut Script); 3] = [
        |script| script.setup.jitter = 0,
        |script| script.setup.small_socket = false,
        |script| script.setup.standalone = false,
    ];
    loop {
        let steps = short.steps.len();
        let mut attempt = |simplify: &dyn Fn(&mut Script)| {
            let mut simpler = short.clone();
            simplify(&mut simpler);
            if fails(&simpler) {
                short = simpler;
            }
        };
        simplifications.iter().for_each(|it| attempt(it));
        for index in (0..steps).rev() {
            attempt(&|script| _ = script.steps.remove(index));
        }
        if short.steps.len() == steps {
            return short;
        }
    }
}

/// Fails with the shrunk script and its messages.
fn check(name: &str, script: &Script) {
    let verdict = catch_unwind(AssertUnwindSafe(|| play(script, None)));
    let Err(broken) = verdict.unwrap_or_else(|_| panic!("{name} panicked\n{script}")) else {
        return;
    };
    let short = shrink(script, &broken);
    let mut transcript = Vec::new();
    let broken = play(&short, Some(&mut transcript)).err().unwrap_or(broken);
    transcript.truncate(400);
    panic!("{name}: {broken}\n{short}{}", transcript.join("\n"));
}

#[test]
fn random_scripts_keep_every_promise() {
    for seed in seeds(0..USUAL_SEEDS) {
        check(&format!("seed {seed}"), &script(seed, Kind::Plain));
    }
}

#[test]
fn extended_scripts_keep_every_promise() {
    for seed in seeds(0..EXTENDED_SEEDS).filter(|&seed| !is_known_to_fail(seed, Kind::Extended)) {
        check(&format!("seed {seed}"), &script(seed, Kind::Extended));
    }
}

#[test]
fn guards_keep_every_promise() {
    for seed in seeds(0..GUARD_SEEDS).filter(|&seed| !is_known_to_fail(seed, Kind::Guard)) {
        check(&format!("seed {seed}"), &script(seed, Kind::Guard));
    }
}

#[test]
fn it_recovers_from_corrupt_messages() {
    for seed in seeds(0..200) {
        check(&format!("seed {seed}"), &script(seed, Kind::Corrupting));
    }
}

#[test]
fn a_seed_always_plays_alike() {
    let plain = seeds(0..50).map(|seed| (seed, Kind::Plain));
    let others = seeds(0..10).flat_map(|seed| [(seed, Kind::Extended), (seed, Kind::Guard)]);
    for (seed, kind) in plain.chain(others) {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let script = script(seed, kind);
        assert_eq!(
            play(&script, Some(&mut first)),
            play(&script, Some(&mut second))
        );
        assert!(first == second, "seed {seed}");
    }
}

/// Writes one file for each seed and kind of script, so that `diff -r` can compare two builds.
#[test]
#[ignore = "writes to the folder that FLOW_SYNC_SIMULATION_RECORD names"]
fn record_transcripts() {
    let folder = std::env::var_os("FLOW_SYNC_SIMULATION_RECORD");
    let folder = PathBuf::from(folder.expect("FLOW_SYNC_SIMULATION_RECORD names a folder"));
    std::fs::create_dir_all(&folder).unwrap();
    for (seed, kind) in seeds(0..1000).flat_map(|seed| Kind::ALL.map(|kind| (seed, kind))) {
        let script = script(seed, kind);
        let mut lines = vec![format!("# {:?}", script.setup)];
        let verdict = play(&script, Some(&mut lines));
        lines.push(format!("# {verdict:?}\n"));
        let name = format!("{kind:?}-{seed:06}.txt").to_lowercase();
        std::fs::write(folder.join(name), lines.join("\n")).unwrap();
    }
}
