//! An owner that changes thousands of flows a second, and knows what the bridge may hold.
//!
//! Each change has a number, which it writes into the flow's actions. A change is *settled* once the
//! guard has saved a marker flow that was written after it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, io};

use fastrand::Rng;
use ofproto::message::{FlowCommand, FlowMod, Message};
use ovs_sandbox::wait_until;
use testkit::command::Lab;
use testkit::openflow::{Connection, parse};

const BATCH: u32 = 40;
const CHANGING: &str = "table=1, priority=5,reg0=";
const MARKER: &str = "table=2, priority=1 actions=";

/// For each key, the number of the change that wrote its flow, if it has one.
pub type Table = Vec<Option<usize>>;

/// A number from the environment variable `FLOW_SYNC_GUARD_name`.
pub fn setting(name: &str, default: u32) -> u32 {
    let value = env::var(format!("FLOW_SYNC_GUARD_{name}"));
    value.map_or(default, |value| value.parse().unwrap())
}

fn flow(key: usize, number: usize) -> String {
    format!("{CHANGING}{key:#x} actions=set_field:{number:#x}->reg1")
}

/// Splits the bridge's flows into the changing ones and the rest, without the marker.
pub fn read(lab: &Lab, keys: usize) -> (Table, Vec<String>) {
    let hex = |text: &str| usize::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    let (mut table, mut rest) = (vec![None; keys], Vec::new());
    for line in lab.flows() {
        if let Some(text) = line.strip_prefix(CHANGING) {
            let (key, number) = text.split_once(" actions=set_field:").unwrap();
            table[hex(key)] = Some(hex(number.strip_suffix("->reg1").unwrap()));
        } else if !line.starts_with(MARKER) {
            rest.push(line);
        }
    }
    (table, rest)
}

/// The owner's account of its changes. The owner stands still while a test holds it.
pub struct Ledger {
    lab: Arc<Lab>,
    connection: Option<Connection>,
    rng: Rng,
    /// The table after every change that is settled.
    settled: Table,
    /// Each later change's key and outcome, oldest first, whether acknowledged or not.
    unsettled: Vec<(usize, Option<usize>)>,
    /// The table after every change.
    latest: Table,
    last_number: usize,
    acknowledged: usize,
}

impl Ledger {
    fn change_at_random(&mut self) -> (FlowCommand, String) {
        let key = self.rng.usize(..self.latest.len());
        let command = match (self.latest[key], self.rng.u8(..3)) {
            (Some(_), 0) => FlowCommand::DeleteStrict,
            (Some(_), 1) => FlowCommand::ModifyStrict,
            _ => FlowCommand::Add,
        };
        self.change(command, key)
    }

    fn change(&mut self, command: FlowCommand, key: usize) -> (FlowCommand, String) {
        self.last_number += 1;
        let outcome = (command != FlowCommand::DeleteStrict).then_some(self.last_number);
        self.latest[key] = outcome;
        self.unsettled.push((key, outcome));
        (command, flow(key, self.last_number))
    }

    fn connect(&mut self) -> io::Result<()> {
        if self.connection.is_none() {
            self.connection = Some(Connection::try_open(&self.lab.ovs)?);
        }
        Ok(())
    }

    /// Sends the changes, and waits for the switch to acknowledge them.
    fn send(&mut self, changes: &[(FlowCommand, String)]) -> io::Result<()> {
        self.connect()?;
        let mut connection = self.connection.take().unwrap();
        for (command, text) in changes {
            let flow = parse(text);
            connection.try_send(Message::FlowMod(FlowMod::new(*command, flow.view())))?;
        }
        for reply in connection.try_drain()? {
            assert!(!matches!(reply.message(), Ok(Message::Error(_))));
        }
        self.connection = Some(connection);
        self.acknowledged += changes.len();
        Ok(())
    }

    /// The same, for a switch that is up. The connection may be from before its restart.
    fn send_surely(&mut self, changes: &[(FlowCommand, String)]) {
        self.send(changes).or_else(|_| self.send(changes)).unwrap();
    }

    fn work(&mut self) -> io::Result<()> {
        self.connect()?;
        let changes = Vec::from_iter((0..BATCH).map(|_| self.change_at_random()));
        self.send(&changes)
    }

    fn changed_keys(&self) -> BTreeSet<usize> {
        self.unsettled.iter().map(|&(key, _)| key).collect()
    }

    /// Describes each key whose flow is in no state that it has had since it was last settled.
    pub fn violations(&self, table: &Table) -> Vec<String> {
        let unsettled = BTreeSet::from_iter(&self.unsettled);
        let mut violations = Vec::new();
        for (key, (&found, &settled)) in table.iter().zip(&self.settled).enumerate() {
            if found == settled || unsettled.contains(&(key, found)) {
                continue;
            }
            let harm = match (found, settled) {
                (None, _) => "lost",
                (_, None) => "revived",
                _ => "stale",
            };
            let since = self.unsettled.iter().filter(|change| change.0 == key);
            let since = Vec::from_iter(since.map(|change| change.1));
            violations.push(format!(
                "{harm}: key {key:#x} is {found:?}, settled as {settled:?}, then {since:?}"
            ));
        }
        violations
    }

    /// How many settled flows and settled deletions have no later change to excuse them.
    pub fn at_stake(&self) -> (usize, usize) {
        let changed = self.changed_keys();
        let keys = (0..self.settled.len()).filter(|key| !changed.contains(key));
        let (flows, deletions): (Vec<_>, Vec<_>) =
            keys.partition(|&key| self.settled[key].is_some());
        (flows.len(), deletions.len())
    }

    /// Whether the bridge held just this table at some time since the last settled change.
    pub fn once_had(&self, table: &Table) -> bool {
        let mut then = self.settled.clone();
        let mut differences = then.iter().zip(table).filter(|(a, b)| a != b).count();
        for &(key, outcome) in &self.unsettled {
            if differences == 0 {
                break;
            }
            differences -= usize::from(then[key] != table[key]);
            then[key] = outcome;
            differences += usize::from(then[key] != table[key]);
        }
        differences == 0
    }

    pub fn latest(&self) -> &Table {
        &self.latest
    }

    /// Repeats the unsettled changes that a restore has not brought back. Nobody can see a delete
    /// or a modify that was sent while its flow was absent.
    pub fn repeat_what_is_missing(&mut self, table: &Table) {
        let mut changes = Vec::new();
        for key in self.changed_keys() {
            match self.latest[key] {
                latest if latest == table[key] => {}
                Some(_) => changes.push(self.change(FlowCommand::Add, key)),
                None => changes.push(self.change(FlowCommand::DeleteStrict, key)),
            }
        }
        self.send_surely(&changes);
    }
}

/// Works on a thread and a connection of its own until it is stopped or dropped.
pub struct BusyOwner {
    lab: Arc<Lab>,
    ledger: Arc<Mutex<Ledger>>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    start: Instant,
}

impl BusyOwner {
    /// Gives three of every four keys a flow, and begins to change them.
    pub fn start(lab: &Arc<Lab>, keys: usize, seed: u64) -> Self {
        let table = Table::from_iter((0..keys).map(|key| (key % 4 > 0).then_some(0)));
        let present = (0..keys).filter(|&key| table[key].is_some());
        lab.add_flows(&Vec::from_iter(present.map(|key| flow(key, 0))));
        let ledger = Arc::new(Mutex::new(Ledger {
            lab: lab.clone(),
            connection: None,
            rng: Rng::with_seed(seed),
            settled: table.clone(),
            unsettled: Vec::new(),
            latest: table,
            last_number: 0,
            acknowledged: 0,
        }));
        let is_stopped = Arc::new(AtomicBool::new(false));
        let (shared, stop) = (ledger.clone(), is_stopped.clone());
        Self {
            lab: lab.clone(),
            ledger,
            is_stopped,
            thread: Some(thread::spawn(move || keep_working(&shared, &stop))),
            start: Instant::now(),
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// How many changes the switch has acknowledged.
    pub fn changes(&self) -> usize {
        self.ledger().acknowledged
    }

    pub fn changes_a_second(&self) -> f64 {
        self.changes() as f64 / self.start.elapsed().as_secs_f64()
    }

    #[track_caller]
    pub fn wait_for_changes(&self, count: usize) {
        let goal = self.changes() + count;
        wait_until("the owner's changes", || self.changes() >= goal).unwrap();
    }

    /// Waits until all changes so far are settled. The owner goes on meanwhile.
    #[track_caller]
    pub fn settle(&self) {
        let mut ledger = self.ledger();
        ledger.last_number += 1;
        let action = format!("set_field:{:#x}->reg2", ledger.last_number);
        ledger.send_surely(&[(FlowCommand::Add, format!("{MARKER}{action}"))]);
        let (table, count) = (ledger.latest.clone(), ledger.unsettled.len());
        drop(ledger);

        self.lab.wait_for_saved(&action);
        let mut ledger = self.ledger();
        ledger.settled = table;
        ledger.unsettled.drain(..count);
    }

    pub fn stop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let has_failed = self.thread.take().is_some_and(|it| it.join().is_err());
        assert!(!has_failed || thread::panicking(), "the owner failed");
    }
}

impl Drop for BusyOwner {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_working(ledger: &Mutex<Ledger>, is_stopped: &AtomicBool) {
    let interval = Duration::from_secs(1) * BATCH / setting("RATE", 4000);
    while !is_stopped.load(Ordering::SeqCst) {
        let start = Instant::now();
        let Ok(mut ledger) = ledger.lock() else {
            return;
        };
        // An error means that the switch is restarting.
        let _ = ledger.work();
        drop(ledger);
        // Even an owner that cannot keep the pace has to let the test have the ledger.
        let rest = interval.saturating_sub(start.elapsed());
        thread::sleep(rest.max(Duration::from_micros(200)));
    }
}
