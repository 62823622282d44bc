//! Random flushes, restarts and stalls, with a bond and a busy owner: no settled flow is lost, and
//! no settled deletion is revived.
//!
//! `FLOW_SYNC_GUARD_FAULTS=300` makes it longer. `FLOW_SYNC_GUARD_SEED` chooses other faults,
//! `FLOW_SYNC_GUARD_KEYS` sets how many flows can change, and `FLOW_SYNC_GUARD_RATE` how many
//! changes the owner attempts in a second.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use ovs_sandbox::wait_until;
use rustix::process::Signal;
use testkit::command::bond::{TO_BOND, add_bond, carry_packet};
use testkit::command::guard::{METERED, add_group_and_meter, many_flows};
use testkit::command::{Lab, Process, base_and};

use crate::busy_owner::{BusyOwner, read, setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Controller,
    FailMode,
    Crash,
    CleanRestart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Plain(Loss),
    Stall,
    DuringStall(Loss),
}

/// Faults are dealt from a shuffled deck, so that even a short run has every kind.
const DECK: [Fault; 12] = {
    use {Fault::*, Loss::*};
    [
        Plain(Controller),
        Plain(Controller),
        Plain(FailMode),
        Plain(Crash),
        Plain(Crash),
        Plain(CleanRestart),
        Stall,
        DuringStall(Controller),
        DuringStall(Controller),
        DuringStall(FailMode),
        DuringStall(Crash),
        DuringStall(CleanRestart),
    ]
};

#[test]
fn no_settled_flow_is_lost_and_no_settled_deletion_is_revived() {
    let (seed, faults) = (setting("SEED", 0), setting("FAULTS", 12));
    let mut soak = Soak::start(seed.into());
    let mut counts = BTreeMap::<_, u32>::new();
    let mut deck = Vec::new();
    for round in 1..=faults {
        if deck.is_empty() {
            deck.extend(DECK);
            soak.rng.shuffle(&mut deck);
        }
        let fault = deck.pop().unwrap();
        println!("seed {seed}, fault {round}: {fault:?}");
        *counts.entry(fault).or_default() += 1;
        carry_packet(&soak.lab);
        soak.owner.settle();
        soak.inflict(fault);
        soak.check(fault);
    }
    println!("{faults} faults: {counts:?}");
    println!("{} stalls paused the monitor", soak.pausing_stalls);
    let (changes, rate) = (soak.owner.changes(), soak.owner.changes_a_second());
    println!("{changes} acknowledged changes, {rate:.0} a second with outages and checks");
    let (flows, deletions) = (soak.settled_flows, soak.settled_deletions);
    println!("checked {flows} settled flows and {deletions} settled deletions");
    assert!(flows > 0 && deletions > 0, "too few keys for this rate");
}

struct Soak {
    // Fields drop in order, and the guard's log is in the lab's folder.
    owner: BusyOwner,
    guard: Process,
    lab: Arc<Lab>,
    rng: Rng,
    /// The flows that the owner writes only once.
    static_flows: Vec<String>,
    pausing_stalls: usize,
    settled_flows: usize,
    settled_deletions: usize,
}

impl Soak {
    fn start(seed: u64) -> Self {
        let lab = Arc::new(Lab::new());
        add_bond(&lab);
        add_group_and_meter(&lab);
        lab.add_flows(&base_and(&[TO_BOND, METERED]));
        lab.add_flows(&many_flows(500, 1));
        let mut rng = Rng::with_seed(seed);
        Self {
            static_flows: lab.flows(),
            guard: lab.guard(""),
            owner: BusyOwner::start(&lab, setting("KEYS", 4000) as usize, rng.u64(..)),
            lab,
            rng,
            pausing_stalls: 0,
            settled_flows: 0,
            settled_deletions: 0,
        }
    }

    fn inflict(&mut self, fault: Fault) {
        self.owner.wait_for_changes(self.rng.usize(..400));
        if let Fault::Plain(loss) = fault {
            return self.lose(loss);
        }
        let pauses = self.lab.monitor_pauses();
        self.guard.signal(Signal::STOP);
        // About 2,000 changes pause the monitor.
        self.owner.wait_for_changes(self.rng.usize(500..4000));
        self.pausing_stalls += usize::from(self.lab.monitor_pauses() > pauses);
        if let Fault::DuringStall(loss) = fault {
            self.lose(loss);
            self.owner.wait_for_changes(self.rng.usize(..1000));
        }
        self.guard.signal(Signal::CONT);
    }

    fn lose(&self, loss: Loss) {
        let lab = &self.lab;
        let has_controller = || !lab.vsctl("get-controller br0").is_empty();
        let is_secure = || lab.vsctl("get-fail-mode br0").contains("secure");
        match loss {
            Loss::Crash => lab.crash(),
            Loss::CleanRestart => lab.restart_cleanly(),
            // A standalone bridge gets no controller: it would fail open at a time of its own.
            _ if !is_secure() => drop(lab.vsctl("set-fail-mode br0 secure")),
            // With a controller, a new fail mode flushes nothing.
            Loss::FailMode if !has_controller() => drop(lab.vsctl("set-fail-mode br0 standalone")),
            Loss::FailMode | Loss::Controller => lab.flush(),
        }
    }

    fn check(&mut self, fault: Fault) {
        // The restore has to succeed while the owner is at work.
        self.lab.wait_for_at_least(&self.static_flows);
        if fault == Fault::Stall {
            self.owner.settle();
        }
        let mut ledger = self.owner.ledger();
        let (mut table, mut violations) = Default::default();
        let result = wait_until("the settled flows", || {
            let rest;
            (table, rest) = read(&self.lab, ledger.latest().len());
            assert!(rest == self.static_flows, "the static flows have changed");
            violations = ledger.violations(&table);
            violations.is_empty()
        });
        let count = violations.len();
        violations.truncate(10);
        assert!(result.is_ok(), "{count} keys are wrong: {violations:#?}");
        if fault == Fault::Stall {
            assert!(table == *ledger.latest(), "a mere stall changed a flow");
        }

        let (flows, deletions) = ledger.at_stake();
        self.settled_flows += flows;
        self.settled_deletions += deletions;
        ledger.repeat_what_is_missing(&table);
    }
}
