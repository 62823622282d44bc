//! The guard beside an owner that keeps changing flows: how far its store lags, what it costs, and
//! what a restore does to the owner's writes.

use std::collections::HashMap;
use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use flow_programmer::guard::Snapshot;
use ofproto::message::{Entries, Message, MonitorFlags, MonitorRequest, ReplyBody, RequestBody};

use crate::Setup;
use crate::arena::{Arena, BRIDGE};
use crate::daemon::{Running, cpu_time_of};
use crate::floor::RawSwitch;
use crate::owner::{self, TABLE, Work};
use crate::table::Row;

const STRETCH: Duration = Duration::from_secs(30);
const BEFORE_KILL: Duration = Duration::from_secs(3);
const STEADY: (Work, u32) = (Work::Add, 20);
const BUSY: (Work, u32) = (Work::Mixed(20_000), 4000);

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let arena = Arena::new(&setup.workload, setup)?;
    let stretch = setup.scaled(STRETCH);
    println!(
        "With no guard, {}.\n",
        describe_owner(&arena, STEADY, stretch)?
    );
    for pace in [STEADY, BUSY] {
        println!("{}\n", describe_costs(&arena, pace, stretch)?);
    }
    let rounds = 0..2 * setup.rounds as u32;
    let lags = (rounds.clone())
        .map(|round| lag_at_kill(&arena, setup.scaled(BEFORE_KILL + BEFORE_KILL * round / 37)))
        .collect::<Result<_>>()?;
    let mut windows: Vec<f64> = Vec::new();
    for _ in rounds.clone() {
        windows.extend(overwritten_by_restore(&arena)?);
    }
    println!(
        "Beside 1000 rewrites a second, {} restores overwrote {} of the owner's flows.\n",
        rounds.len(),
        windows.len()
    );
    let mut rows = vec![Row::new("Killed under load", "changes not on disk", lags)];
    let stalls = stalls_by_saves(&arena, setup.rounds)?;
    rows.push(Row::new(
        "The guard saves all flows",
        "the slowest status",
        stalls,
    ));
    if !windows.is_empty() {
        rows.push(Row::new(
            "Overwritten by a restore",
            "from the commit's end",
            windows,
        ));
    }
    Ok(rows)
}

/// Has the owner work for this long, and says how it and the switch fared.
fn describe_owner(arena: &Arena, pace: (Work, u32), time: Duration) -> Result<String> {
    let switch = fs::read_to_string(arena.ovs.dir().join("ovs-vswitchd.pid"))?
        .trim()
        .parse()?;
    let before = cpu_time_of(switch)?;
    let ((), changes) = owner::work(arena, pace, || {
        thread::sleep(time);
        Ok(())
    })?;
    let mut waits: Vec<Duration> = changes.iter().map(|it| it.end - it.start).collect();
    waits.sort_unstable();
    Ok(format!(
        "the owner made {:.0} changes a second for {time:?}, 95% of them within {:.1?}, and the \
         switch took {:.1}% of a core",
        changes.len() as f64 / time.as_secs_f64(),
        waits
            .get(waits.len() * 95 / 100)
            .context("the owner did nothing")?,
        100.0 * (cpu_time_of(switch)? - before).div_duration_f64(time),
    ))
}

/// A status goes through the thread that repairs, so it waits at least as long as a repair would.
fn stalls_by_saves(arena: &Arena, rounds: usize) -> Result<Vec<f64>> {
    let _guard = Running::guard(arena)?;
    let stall = |_| {
        // The guard notices that, and saves all flows again.
        fs::remove_file(arena.spare_copy())?;
        let mut slowest = Duration::ZERO;
        while !arena.spare_copy().exists() {
            let asked = Instant::now();
            arena.ask("status")?;
            slowest = slowest.max(asked.elapsed());
        }
        Ok(slowest.as_secs_f64())
    };
    (0..rounds).map(stall).collect()
}

fn describe_costs(arena: &Arena, pace: (Work, u32), time: Duration) -> Result<String> {
    arena
        .ovs
        .ofctl(["del-flows", BRIDGE, &format!("table={TABLE}")])?;
    let guard = Running::guard(arena)?;
    let pauses = || -> Result<u64> {
        let counter = ["coverage/read-counter", "ofmonitor_pause"];
        Ok(arena.ovs.appctl(counter)?.trim().parse()?)
    };
    // The first snapshot is written meanwhile.
    thread::sleep(time / 10);
    let before = (guard.bytes_written()?, guard.cpu_time()?, pauses()?);
    let owner = describe_owner(arena, pace, time)?;
    let seconds = time.as_secs_f64();
    Ok(format!(
        "With a guard, {owner}. The guard wrote {:.2} MB a second, took {:.1}% of a core and at most \
         {:.0} MB, and its monitor paused {} times.",
        (guard.bytes_written()? - before.0) as f64 / 1e6 / seconds,
        100.0 * (guard.cpu_time()? - before.1).div_duration_f64(time),
        guard.peak_bytes()? / 1e6,
        pauses()? - before.2,
    ))
}

/// Kills the guard, and returns the age of the oldest acknowledged change that its store lacks.
fn lag_at_kill(arena: &Arena, after: Duration) -> Result<f64> {
    arena
        .ovs
        .ofctl(["del-flows", BRIDGE, &format!("table={TABLE}")])?;
    let guard = Running::guard(arena)?;
    let (killed, acknowledged) = owner::work(arena, BUSY, || {
        thread::sleep(after);
        let killed = Instant::now();
        drop(guard);
        Ok(killed)
    })?;
    let saved = Snapshot::read(Snapshot::path(arena.state_dir(), BRIDGE));
    let saved = saved.map(|it| it.to_string()).unwrap_or_default();
    let theirs = saved
        .lines()
        .filter(|it| it.contains(&format!("table={TABLE},")));
    let number = |line: &str| {
        usize::from_str_radix(line.strip_prefix("cookie=0x")?.split_once(',')?.0, 16).ok()
    };
    let first_unsaved = theirs.filter_map(number).max().map_or(0, |last| last + 1);
    let since = acknowledged.get(first_unsaved).map_or(killed, |it| it.end);
    Ok(killed.saturating_duration_since(since).as_secs_f64())
}

/// Flushes the bridge while the owner rewrites its flows. Returns, for each flow that the restore
/// gave older contents, how long a monitor showed it so.
fn overwritten_by_restore(arena: &Arena) -> Result<Vec<f64>> {
    arena
        .ovs
        .ofctl(["del-flows", BRIDGE, &format!("table={TABLE}")])?;
    let mut guard = Running::guard(arena)?;
    let mut witness = RawSwitch::connect(&arena.ovs.mgmt_socket(BRIDGE))?;
    let request = MonitorRequest::new(1, MonitorFlags::ADD).with_table(TABLE);
    witness.send(RequestBody::Monitor(Entries::new(&[request])).into())?;
    let closer = witness.closer()?;
    let watching = thread::spawn(move || watch(witness));
    const KEYS: usize = 2000;
    owner::work(arena, (Work::Rewrite(KEYS), 1000), || {
        let count = || {
            arena
                .ovs
                .ofctl(["dump-aggregate", BRIDGE, &format!("table={TABLE}")])
        };
        let is_full = || count().is_ok_and(|it| it.contains(&format!("flow_count={KEYS}")));
        ovs_sandbox::wait_until("the owner's flows", is_full)?;
        arena.ovs.ofctl(["del-flows", BRIDGE])?;
        guard.wait_for("repaired")?;
        // A status waits for the sync that puts the owner's flows back.
        arena.ask("status")
    })?;
    drop(guard);
    closer();
    arena
        .ovs
        .ofctl(["del-flows", BRIDGE, &format!("table={TABLE}")])?;
    arena.check_flows().context("after a flush under load")?;
    watching
        .join()
        .map_err(|_| anyhow!("the witness panicked"))?
}

fn watch(mut switch: RawSwitch) -> Result<Vec<f64>> {
    // For each match: the highest change so far, and since when the flow has shown a lower one.
    let mut flows: HashMap<Vec<u8>, (u64, Option<Instant>)> = HashMap::new();
    let mut windows: Vec<f64> = Vec::new();
    let mut batch: HashMap<Vec<u8>, u64> = HashMap::new();
    while let Ok(frame) = switch.next_frame() {
        let Message::MultipartReply(reply) = frame.message()? else {
            continue;
        };
        let ReplyBody::Monitor(updates) = reply.body() else {
            continue;
        };
        for flow in updates.iter().filter_map(|update| update.flow()) {
            batch.insert(flow.matching().as_bytes().into(), flow.cookie().get());
        }
        // Packets meet only what a whole bundle leaves.
        if reply.more() {
            continue;
        }
        for (key, number) in batch.drain() {
            let (highest, stale) = flows.entry(key).or_default();
            if number < *highest {
                stale.get_or_insert_with(Instant::now);
            } else {
                *highest = number;
                windows.extend(stale.take().map(|since| since.elapsed().as_secs_f64()));
            }
        }
    }
    let left = flows.values().filter_map(|(_, stale)| *stale);
    windows.extend(left.map(|since| since.elapsed().as_secs_f64()));
    Ok(windows)
}
