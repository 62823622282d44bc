//! A random owner and random faults: the bridge always ends as the owner last left it.
//!
//! `FLOW_SYNC_GUARD_SEEDS=100..200` tries other seeds.

use std::collections::BTreeMap;
use std::{env, thread};

use fastrand::Rng;
use rustix::process::Signal;
use testkit::command::guard::stop;
use testkit::command::{DROP, Lab};

const ROUNDS: usize = 8;
const SEEDS_AT_ONCE: usize = 6;

#[test]
fn the_bridge_always_ends_as_the_owner_last_left_it() {
    let range = env::var("FLOW_SYNC_GUARD_SEEDS").unwrap_or_else(|_| "0..3".into());
    let (first, end) = range.split_once("..").unwrap();
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    let mut failed = Vec::new();
    for seeds in seeds.chunks(SEEDS_AT_ONCE) {
        let start = |&seed| (seed, thread::spawn(move || play(seed)));
        for (seed, run) in seeds.iter().map(start).collect::<Vec<_>>() {
            failed.extend(run.join().is_err().then_some(seed));
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    Crash,
    CleanExit,
    Flush,
    DeleteAll,
}

/// What the guard is doing when the loss strikes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    Running,
    Stalled,
    Stopped,
    Killed,
}

fn play(seed: u64) {
    use {Guard::*, Loss::*};
    let lab = Lab::new();
    let mut owner = Owner::new(&lab, seed);
    let mut guard = lab.guard("");
    for _ in 0..ROUNDS {
        owner.work();
        if owner.rng.u8(..3) == 0 {
            owner.note("the guard is killed while the owner works");
            drop(guard);
            owner.work();
            guard = lab.guard("");
        }
        // A change that is made a moment before a loss may be missed.
        lab.wait_for_save();
        owner.check();

        let loss = owner.pick(&[Crash, CleanExit, Flush, DeleteAll]);
        let state = owner.pick(&[Running, Running, Stalled, Stopped, Killed]);
        owner.note(&format!("{loss:?} with the guard {state:?}"));
        let mut survivor = None;
        match state {
            Running | Stalled => survivor = Some(guard),
            Stopped => stop(guard),
            Killed => drop(guard),
        }
        if let (Stalled, Some(guard)) = (state, &survivor) {
            guard.signal(Signal::STOP);
        }
        strike(&lab, loss);
        // A flush that nobody saw, and then new flows, look like a replacement.
        if survivor.is_some() || matches!(loss, Crash | CleanExit) {
            for _ in 0..owner.rng.u8(..3) {
                owner.add(false);
            }
        }
        guard = survivor.unwrap_or_else(|| lab.guard(""));
        guard.signal(Signal::CONT);
        lab.wait_for_flows(&owner.dump());
        owner.check();
    }
    lab.settle();
    owner.check();
}

fn strike(lab: &Lab, loss: Loss) {
    match loss {
        Loss::Crash => lab.crash(),
        Loss::CleanExit => lab.restart_cleanly(),
        Loss::DeleteAll => drop(lab.ofctl("del-flows br0")),
        Loss::Flush => lab.flush(),
    }
}

struct Flow {
    cookie: u64,
    actions: String,
}

/// Writes to the bridge, and keeps its own account. It never deletes `DROP` for good, since an
/// empty bridge is a loss.
struct Owner<'a> {
    lab: &'a Lab,
    seed: u64,
    rng: Rng,
    cookie: u64,
    /// By table, priority and match.
    flows: BTreeMap<String, Flow>,
    groups: BTreeMap<u8, String>,
    history: Vec<String>,
}

impl<'a> Owner<'a> {
    fn new(lab: &'a Lab, seed: u64) -> Self {
        lab.add_flows(&[DROP]);
        Self {
            lab,
            seed,
            rng: Rng::with_seed(seed),
            cookie: 1,
            flows: BTreeMap::new(),
            groups: BTreeMap::new(),
            history: Vec::new(),
        }
    }

    fn work(&mut self) {
        for _ in 0..self.rng.u8(1..10) {
            match self.rng.u8(..12) {
                0..5 => self.add(true),
                5 => self.change(),
                6 => self.delete(),
                7 => self.change_cookie(),
                8 => self.replace(),
                9 | 10 => self.write_group(),
                _ => self.delete_group(),
            }
        }
    }

    fn add(&mut self, may_use_group: bool) {
        let (key, actions) = (self.key(), self.actions(may_use_group));
        let cookie = self.cookie;
        self.send(&format!(
            "add-flow br0 cookie={cookie},{key},actions={actions}"
        ));
        self.flows.insert(key, Flow { cookie, actions });
    }

    fn change(&mut self) {
        let (key, actions) = (self.key(), self.actions(true));
        self.send(&format!("--strict mod-flows br0 {key},actions={actions}"));
        if let Some(flow) = self.flows.get_mut(&key) {
            flow.actions = actions;
        }
    }

    fn delete(&mut self) {
        let key = self.key();
        self.send(&format!("--strict del-flows br0 {key}"));
        self.flows.remove(&key);
    }

    /// As Neutron's agent does when it restarts.
    fn change_cookie(&mut self) {
        let old = self.cookie;
        self.renew();
        self.lab.add_flows(&self.dump());
        self.send(&format!("del-flows br0 cookie={old}/-1"));
    }

    fn replace(&mut self) {
        self.renew();
        self.lab.replace_flows(&self.dump());
        self.note("in one bundle");
    }

    /// Keeps most flows, under a new cookie.
    fn renew(&mut self) {
        self.cookie += 1;
        self.flows.retain(|_, flow| {
            flow.cookie = self.cookie;
            self.rng.u8(..4) > 0
        });
        self.note(&format!("rewrite as {:?}", self.dump()));
    }

    fn write_group(&mut self) {
        let (id, port) = (self.rng.u8(1..=3), self.rng.u8(1..=3));
        let group = format!("group_id={id},type=all,bucket=actions=output:{port}");
        self.send(&format!("--may-create mod-group br0 {group}"));
        self.groups.insert(id, group);
    }

    fn delete_group(&mut self) {
        let id = self.rng.u8(1..=3);
        self.send(&format!("del-groups br0 group_id={id}"));
        self.groups.remove(&id);
        let actions = format!("group:{id}");
        self.flows.retain(|_, flow| flow.actions != actions);
    }

    fn key(&mut self) -> String {
        let [table, priority, port] = [2, 2, 3].map(|most| self.rng.u8(1..=most));
        format!("table={table},priority={priority},in_port={port}")
    }

    fn actions(&mut self, may_use_group: bool) -> String {
        let number = self.rng.u8(1..=3);
        match self.rng.u8(..4) {
            0 => "drop".into(),
            1 | 2 if may_use_group && self.groups.contains_key(&number) => {
                format!("group:{number}")
            }
            _ => format!("output:{number}"),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.rng.choice(choices).unwrap()
    }

    fn send(&mut self, ofctl: &str) {
        self.note(ofctl);
        self.lab.ofctl(ofctl);
    }

    fn note(&mut self, step: &str) {
        self.history.push(step.to_owned());
    }

    /// The flows as `ovs-ofctl` dumps them.
    fn dump(&self) -> Vec<String> {
        let line = |(key, Flow { cookie, actions }): (&String, &Flow)| {
            let key = key.replacen(',', ", ", 1);
            format!("cookie={cookie:#x}, {key} actions={actions}")
        };
        self.flows.iter().map(line).chain([DROP.into()]).collect()
    }

    #[track_caller]
    fn check(&self) {
        self.lab.assert_flows(&self.dump());
        let dump = self.lab.ofctl("dump-groups br0");
        let mut groups: Vec<_> = dump.lines().skip(1).map(str::trim).collect();
        groups.sort_unstable();
        assert_eq!(groups, Vec::from_iter(self.groups.values()));
    }
}

impl Drop for Owner<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("seed {} failed after {:#?}", self.seed, self.history);
        }
    }
}
