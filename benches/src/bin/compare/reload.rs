//! What a reload costs `run`, and how long it makes a repair wait.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use ofproto::Flow;
use ofproto::message::{Entries, FlowMod, Message, MonitorFlags, MonitorRequest, RequestBody};

use crate::Setup;
use crate::arena::{Arena, BRIDGE, STATE_DIR};
use crate::daemon::Running;
use crate::floor::RawSwitch;
use crate::table::Row;

const LARGE: &str = "rules/large.flows";
const SMALL: &str = "rules/small.flows";
const PROBE: &str = "table=40,actions=drop";
const RELOADS_PER_ROUND: usize = 4;
/// With more repairs in a row, or a shorter pause between them, `run` would suspect a rival.
const REPAIRS_IN_A_ROW: u32 = 5;
const PAUSE: Duration = Duration::from_millis(1100);
const REPAIR_SPACING: Duration = Duration::from_millis(10);

/// The watcher waits this long for more changes.
const WATCHERS_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
enum Reload {
    OneLine,
    EveryLine,
}

/// The workload in one file, and a small file beside it.
struct Files<'a> {
    arena: &'a Arena,
    text: String,
    edits: usize,
}

impl Files<'_> {
    /// A line comes at another place each time, and so moves those after it.
    fn edit_large(&mut self) -> Result<()> {
        self.edits += 1;
        let from = self.text.len() * (self.edits % 7) / 7;
        let (start, end) = self
            .text
            .split_at(self.text[..from].rfind('\n').map_or(0, |at| at + 1));
        let line = format!("table=41,reg0={},actions=drop", self.edits);
        self.arena.write(LARGE, &format!("{start}{line}\n{end}"))
    }

    fn rewrite_large(&mut self) -> Result<()> {
        self.edits += 1;
        let cookie = format!("cookie={}", self.edits);
        (self.arena).write(LARGE, &self.text.replace("cookie=0x5eed", &cookie))
    }

    fn edit_small(&mut self) -> Result<()> {
        self.edits += 1;
        let text = format!("{PROBE}\ntable=42,reg0={},actions=drop\n", self.edits);
        self.arena.write(SMALL, &text)
    }

    fn check(&self) -> Result<()> {
        let added = |table: u8| format!("table={table},reg0={}", self.edits);
        (self.arena.check_count(&added(41), 1)).or_else(|_| self.arena.check_count(&added(42), 1))
    }
}

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let arena = &Arena::new(&setup.workload, setup)?;
    let text = fs::read_to_string(&arena.flow_file)?;
    let files = &mut Files {
        arena,
        text,
        edits: 0,
    };
    files.edit_large()?;
    files.edit_small()?;
    let mut rows = costs("Reloads, our CPU time", &["rules"], files, setup)?;
    let with_state = ["rules", "--state-dir", STATE_DIR];
    rows.extend(costs(
        "The same with a state folder",
        &with_state,
        files,
        setup,
    )?);

    println!("{}\n", describe_memory(files, setup)?);

    // Otherwise the first edit would change every line back.
    files.edit_large()?;
    let running = Running::run(arena, &with_state)?;
    let case = "The slowest of five repairs";
    for (name, reload, asks) in [
        ("by themselves", None, false),
        ("during status requests", None, true),
        ("during a reload of one line", Some(Reload::OneLine), false),
        (
            "during a reload of every line",
            Some(Reload::EveryLine),
            false,
        ),
    ] {
        let mut seconds = Vec::new();
        for trial in 0..2 * setup.rounds as u32 {
            running.cpu_time_at_rest()?;
            thread::sleep(PAUSE);
            // The trials are spread over the time that the reload takes.
            let step = match reload {
                None => Ok(Duration::ZERO),
                Some(Reload::OneLine) => files.edit_large().map(|()| REPAIR_SPACING),
                Some(Reload::EveryLine) => files.rewrite_large().map(|()| 20 * REPAIR_SPACING),
            };
            let delay = WATCHERS_PAUSE + step? * (trial % 6);
            seconds.push(thread::scope(|scope| {
                let probe = scope.spawn(|| slowest_repair(arena, delay));
                while asks && !probe.is_finished() {
                    arena.ask("status")?;
                }
                probe.join().map_err(|_| anyhow!("the probe panicked"))?
            })?);
        }
        rows.push(Row::new(case, name, seconds));
    }
    Ok(rows)
}

fn costs(case: &str, args: &[&str], files: &mut Files<'_>, setup: &Setup) -> Result<Vec<Row>> {
    let names = [
        "the first load",
        "one line of the large file",
        "a small file beside it",
    ];
    let mut rows = names.map(|name| Row::new(case, name, Vec::new()));
    for _ in 0..setup.rounds {
        let _ = fs::remove_dir_all(files.arena.state_dir());
        let mut running = Running::run(files.arena, args)?;
        rows[0]
            .seconds
            .push(running.cpu_time_at_rest()?.as_secs_f64());
        rows[0].peak_bytes.push(running.resident_bytes()?);
        for (row, is_large) in [(1, true), (2, false)] {
            for _ in 0..RELOADS_PER_ROUND {
                rows[row].seconds.push(running.cost_of(|running| {
                    if is_large {
                        files.edit_large()
                    } else {
                        files.edit_small()
                    }?;
                    running.wait_for("reloaded")
                })?);
                files.check()?;
            }
            rows[row].peak_bytes.push(running.resident_bytes()?);
        }
    }
    Ok(rows.into())
}

fn describe_memory(files: &mut Files<'_>, setup: &Setup) -> Result<String> {
    let mut running = Running::run(files.arena, &["rules"])?;
    let megabytes = |running: &Running| anyhow::Ok(running.resident_bytes()? / 1e6);
    let (first, edits, rewrites) = (megabytes(&running)?, 20 * setup.rounds, 2 * setup.rounds);
    for _ in 0..edits {
        files.edit_large()?;
        running.wait_for("reloaded")?;
    }
    let after_edits = megabytes(&running)?;
    for _ in 0..rewrites {
        files.rewrite_large()?;
        running.wait_for("reloaded")?;
    }
    Ok(format!(
        "`run` took {first:.0} MB at first, {after_edits:.0} MB after {edits} reloads of one line, \
         and {:.0} MB after {rewrites} more that changed every line.",
        megabytes(&running)?
    ))
}

/// Deletes a flow again and again, and returns the longest time until the switch had it back.
fn slowest_repair(arena: &Arena, delay: Duration) -> Result<f64> {
    let flow: Flow = PROBE.parse()?;
    let mut switch = RawSwitch::connect(&arena.ovs.mgmt_socket(BRIDGE))?;
    let request = MonitorRequest::new(1, MonitorFlags::ADD).with_table(flow.view().table());
    switch.send(RequestBody::Monitor(Entries::new(&[request])).into())?;
    switch.barrier()?;
    thread::sleep(delay);
    let mut slowest = Duration::ZERO;
    for _ in 0..REPAIRS_IN_A_ROW {
        let deleted = Instant::now();
        switch.send(Message::FlowMod(
            FlowMod::delete_strict(flow.view()).with_cookie_mask(0),
        ))?;
        switch.next_frame()?;
        slowest = slowest.max(deleted.elapsed());
        thread::sleep(REPAIR_SPACING);
    }
    Ok(slowest.as_secs_f64())
}
