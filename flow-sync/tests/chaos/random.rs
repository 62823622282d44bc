//! Random faults, one after another: no partial table, no hang, and no growth.
//!
//! `FLOW_SYNC_CHAOS_SEED=7 FLOW_SYNC_CHAOS_FAULTS=1000` makes it a soak, and `--nocapture` shows its
//! figures. A seed fixes the faults and their order, but not the daemons' timing.

use std::collections::BTreeMap;
use std::time::Instant;
use std::{env, thread};

use fastrand::Rng;
use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use testkit::command::relay::{BUNDLE_POINTS, Point};

use crate::scene::{Blow, Scene, Verb};
use crate::usage::Usage;

/// The buffers of the two sockets become resident bit by bit.
const ALLOWED_GROWTH_KIB: usize = 512;

#[test]
fn run_survives_random_faults() {
    play(Verb::Run);
}

#[test]
fn guard_survives_random_faults() {
    play(Verb::Guard);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Crash,
    CleanExit,
    Flush,
    DeleteFlows,
    RemakeBridge,
    Renumber,
    RenumberWhileDown,
    NewVersion,
    Disconnect,
    KillDatabase,
    StallDatabase,
    CrashWhileFrozen,
    FullTable,
    Rival,
}

/// Those that take a second or more come less often.
const FAULTS: [(Fault, usize); 14] = [
    (Fault::Crash, 4),
    (Fault::CleanExit, 2),
    (Fault::Flush, 4),
    (Fault::DeleteFlows, 4),
    (Fault::RemakeBridge, 2),
    (Fault::Renumber, 3),
    (Fault::RenumberWhileDown, 2),
    (Fault::NewVersion, 5),
    (Fault::Disconnect, 2),
    (Fault::KillDatabase, 1),
    (Fault::StallDatabase, 2),
    (Fault::CrashWhileFrozen, 2),
    (Fault::FullTable, 1),
    (Fault::Rival, 2),
];

const BLOWS: [(Blow, usize); 9] = [
    (Blow::Cut, 6),
    (Blow::KillSwitch, 4),
    (Blow::KillDaemon, 8),
    (Blow::StallSwitch, 2),
    (Blow::KillDatabase, 1),
    (Blow::Flush, 4),
    (Blow::Renumber, 2),
    (Blow::NewVersion, 2),
    (Blow::Timeout, 1),
];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn play(verb: Verb) {
    let seed = setting("FLOW_SYNC_CHAOS_SEED", 1);
    let count = setting("FLOW_SYNC_CHAOS_FAULTS", 24);
    let (start, mut rng) = (Instant::now(), Rng::with_seed(seed));
    let mut history = History {
        seed,
        count,
        steps: Vec::new(),
    };
    let mut scene = Scene::new(verb);
    // The daemon is killed only early on, so that one process lives long enough to show growth.
    let (last_kill, warm) = (count / 5, count * 3 / 10);
    let mut early = None;
    for number in 1..=count {
        let fault = pick(&mut rng, &FAULTS);
        let blows = pick_blows(&mut rng, verb, fault, number <= last_kill);
        history.steps.push((fault, blows.clone()));
        scene.interrupt_each(|scene| inflict(fault, scene), &blows);
        scene.settle();
        if (verb, fault) == (Verb::Guard, Fault::RemakeBridge) {
            // The next guard would refuse a snapshot of the earlier bridge.
            scene.lab.settle();
        }
        if number >= warm && (number - warm) % count.div_ceil(10) == 0 {
            let usage = Usage::of(scene.daemon().id());
            println!("{verb:?} after {number} faults: {usage:?}");
            early.get_or_insert(usage);
        }
    }
    let end = assert_no_growth(scene.daemon().id(), early.unwrap());
    println!(
        "{verb:?}, seed {seed}: {count} faults and {} commits in {:.0?}, ending with {} KiB \
         resident and {} descriptors\n{:?}",
        scene.relay.seen().commits,
        start.elapsed(),
        end.resident_kib,
        end.descriptors,
        history.tally(),
    );
}

fn pick<T: Copy>(rng: &mut Rng, weighted: &[(T, usize)]) -> T {
    let lots = weighted.iter().flat_map(|&(item, count)| vec![item; count]);
    rng.choice(lots.collect::<Vec<T>>()).unwrap()
}

/// Blows for the bundle that the fault leads to, and for those that then take its place.
fn pick_blows(rng: &mut Rng, verb: Verb, fault: Fault, may_kill: bool) -> Vec<(Point, Blow)> {
    let mut blows = Vec::new();
    loop {
        let (point, blow) = (*rng.choice(&BUNDLE_POINTS).unwrap(), pick(rng, &BLOWS));
        if blow == Blow::KillDaemon && !may_kill || !can_interrupt(verb, fault, point, blow) {
            return blows;
        }
        blows.push((point, blow));
        let is_sent_again = match blow {
            Blow::KillSwitch => true,
            Blow::Cut => point != Point::CommitReply,
            Blow::KillDaemon => !matches!(point, Point::Commit | Point::CommitReply),
            _ => false,
        };
        if !is_sent_again || rng.bool() {
            return blows;
        }
    }
}

/// Whether the fault leads to a bundle, and the promise covers this blow to it.
fn can_interrupt(verb: Verb, fault: Fault, point: Point, blow: Blow) -> bool {
    use Fault::*;
    let writes_everything = match (verb, fault) {
        (Verb::Guard, RemakeBridge) if blow == Blow::KillDaemon => return false,
        (_, Crash | CleanExit | Flush | DeleteFlows | RemakeBridge | RenumberWhileDown) => true,
        (Verb::Guard, Renumber) => true,
        (Verb::Run, Renumber | NewVersion | Rival) => false,
        _ => return false,
    };
    match blow {
        Blow::Timeout => !matches!(point, Point::Open | Point::CommitReply),
        // No commit is conditional, so nothing can keep this one from an emptied bridge.
        Blow::Flush => writes_everything || point != Point::Commit,
        Blow::Renumber | Blow::NewVersion => verb == Verb::Run && writes_everything,
        _ => true,
    }
}

fn inflict(fault: Fault, scene: &mut Scene) {
    let (lab, is_guard) = (scene.lab.clone(), scene.verb == Verb::Guard);
    match fault {
        Fault::Crash => lab.crash(),
        Fault::CleanExit => lab.restart_cleanly(),
        Fault::Flush => lab.flush(),
        Fault::DeleteFlows => drop(lab.ofctl("del-flows br0")),
        Fault::RemakeBridge => scene.remake_bridge(),
        Fault::Renumber => {
            lab.vsctl(&scene.renumber());
            // A guard corrects numbers only when it restores.
            if is_guard {
                lab.crash();
            }
        }
        Fault::RenumberWhileDown => lab.crash_and(&scene.renumber()),
        Fault::NewVersion => scene.change_version(),
        Fault::Disconnect => scene.relay.cut(),
        Fault::KillDatabase => lab.ovs.restart(Daemon::Database).unwrap(),
        Fault::StallDatabase => {
            lab.ovs.stall(Daemon::Database).unwrap();
            lab.ofctl("del-flows br0");
            scene.settle();
            lab.ovs.resume(Daemon::Database).unwrap();
        }
        Fault::CrashWhileFrozen => {
            scene.daemon().signal(Signal::STOP);
            lab.ofctl("del-flows br0");
            lab.crash();
            scene.daemon().signal(Signal::CONT);
        }
        Fault::FullTable if !is_guard && scene.is_first_version() => {
            let (old, errors) = (scene.table(), scene.relay.seen().errors);
            lab.limit_table(2, "refuse");
            scene.change_version();
            wait_until("the refusal", || scene.relay.seen().errors > errors).unwrap();
            lab.assert_flows(&old);
            lab.lift_limit();
        }
        Fault::FullTable => {
            scene.lose_flows_that_no_longer_fit("evict");
            lab.lift_limit();
        }
        // To a guard, a rewrite is the owner's wish, so its rival is one that empties the bridge.
        Fault::Rival if is_guard => {
            for _ in 0..3 {
                lab.ofctl("del-flows br0");
            }
        }
        Fault::Rival => scene.rewrite_flows(),
    }
}

fn assert_no_growth(process: u32, early: Usage) -> Usage {
    let mut end = early;
    // A file that is being read or saved takes a descriptor for a moment.
    let closed = wait_until("the descriptors to close", || {
        end = Usage::of(process);
        end.descriptors <= early.descriptors + RECONNECTING
    });
    let is_level = end.anonymous_kib <= early.anonymous_kib + ALLOWED_GROWTH_KIB;
    assert!(closed.is_ok() && is_level, "from {early:?} to {end:?}");
    end
}

/// The early count may have been taken while a socket was closed.
const RECONNECTING: usize = 1;

struct History {
    seed: u64,
    count: u64,
    steps: Vec<(Fault, Vec<(Point, Blow)>)>,
}

impl History {
    fn tally(&self) -> BTreeMap<String, usize> {
        let mut tally = BTreeMap::new();
        for (fault, blows) in &self.steps {
            let blows = blows
                .iter()
                .map(|(_, blow)| format!("in a bundle: {blow:?}"));
            for kind in blows.chain([format!("{fault:?}")]) {
                *tally.entry(kind).or_default() += 1;
            }
        }
        tally
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if thread::panicking() {
            let Self { seed, count, steps } = self;
            eprintln!(
                "FLOW_SYNC_CHAOS_SEED={seed} FLOW_SYNC_CHAOS_FAULTS={count} failed at fault {}; \
                 the last were {:?}",
                steps.len(),
                &steps[steps.len().saturating_sub(5)..],
            );
        }
    }
}
