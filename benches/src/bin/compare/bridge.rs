//! The whole workload: the floor, flow-sync and ovs-ofctl, from several states of the bridge.

use std::time::Duration;

use anyhow::{Context, Result};
use flow_sync_benches::samples::turns;
use ovs_sandbox::Daemon;

use crate::Setup;
use crate::arena::{Arena, BRIDGE};
use crate::daemon::Running;
use crate::floor;
use crate::measure::{self, Sample};
use crate::table::Row;

/// A way to make the bridge hold just the workload's flows.
pub type Contender = (&'static str, fn(&Arena) -> Result<Sample>);

/// Is given a bridge that holds just the workload's flows.
type Prepare = fn(&Arena) -> Result<()>;

pub const FLOOR: Contender = ("floor", |arena| {
    let seconds = arena.bundle.send(&arena.ovs.mgmt_socket(BRIDGE))?;
    Ok(Sample {
        seconds,
        peak_bytes: None,
    })
});
const FLOOR_AFTER_RESTART: Contender = (FLOOR.0, |arena| {
    arena.ovs.restart(Daemon::Switch)?;
    FLOOR.1(arena)
});
const RAW_DUMP: Contender = ("floor: a raw dump", |arena| {
    let seconds = floor::dump(&arena.ovs.mgmt_socket(BRIDGE))?;
    Ok(Sample {
        seconds,
        peak_bytes: None,
    })
});
pub const APPLY: Contender = ("flow-sync apply", |arena| {
    measure::sample(arena, &arena.flow_sync, &["apply", "--exclusive", BRIDGE])
});
const DIFF: Contender = ("flow-sync diff", |arena| {
    measure::sample(arena, &arena.flow_sync, &["diff", "--exclusive", BRIDGE])
});
pub const RUN: Contender = ("flow-sync run", |arena| {
    restore(arena, Running::start(arena)?)
});
const GUARD: Contender = ("flow-sync guard", |arena| {
    restore(arena, Running::guard(arena)?)
});
/// The others speak OpenFlow 1.5.
const IN_1_3: [&str; 2] = ["-O", "OpenFlow13"];
const APPLY_IN_1_3: Contender = ("flow-sync apply, in 1.3", |arena| {
    measure::sample(
        arena,
        &arena.flow_sync,
        &[&["apply", "--exclusive", BRIDGE][..], &IN_1_3].concat(),
    )
});
const HOST: Contender = ("flow-sync host", |arena| {
    restore(arena, Running::host(arena)?)
});
/// Only the script that it prints is timed. Saving the flows takes as long again, before the restart.
const OVS_SAVE: Contender = ("ovs-save's restore", |arena| {
    let mut save = arena.ovs.command("/usr/share/openvswitch/scripts/ovs-save");
    let script = save.args(["save-flows", BRIDGE]).output()?;
    arena.ovs.restart(Daemon::Switch)?;
    measure::sample(arena, "sh", &["-ec", str::from_utf8(&script.stdout)?])
});
const OFCTL: Contender = ("ovs-ofctl replace-flows", |arena| {
    measure::sample(
        arena,
        "ovs-ofctl",
        &["-O", "OpenFlow13", "--bundle", "replace-flows", BRIDGE],
    )
});

pub const EMPTY: Prepare = |arena| Ok(arena.ovs.ofctl(["del-flows", BRIDGE]).map(drop)?);
pub const IN_SYNC: Prepare = |_| Ok(());

fn restore(arena: &Arena, mut running: Running) -> Result<Sample> {
    running.cpu_time_at_rest()?;
    let seconds = running.restart_switch(arena, Duration::ZERO)?;
    // The peak may come with the save that follows.
    running.cpu_time_at_rest()?;
    Ok(Sample {
        seconds,
        peak_bytes: Some(running.peak_bytes()?),
    })
}

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let arena = Arena::new(&setup.workload, setup)?;
    let cases: [(&str, Prepare, &[Contender]); 4] = [
        (
            "After a restart",
            IN_SYNC,
            &[FLOOR_AFTER_RESTART, RUN, GUARD, HOST, OVS_SAVE],
        ),
        ("Empty bridge", EMPTY, &[FLOOR, APPLY, APPLY_IN_1_3, OFCTL]),
        (
            "In sync",
            IN_SYNC,
            &[RAW_DUMP, APPLY, DIFF, APPLY_IN_1_3, OFCTL],
        ),
        ("1% missing", Arena::delete_every_hundredth, &[APPLY, OFCTL]),
    ];
    let mut rows: Vec<Row> = Vec::new();
    for (case, prepare, contenders) in cases {
        rows.extend(compete(&arena, case, prepare, contenders, setup.rounds)?);
    }
    Ok(rows)
}

/// The contenders take turns, and each must leave the workload's flows.
pub fn compete(
    arena: &Arena,
    case: &str,
    prepare: Prepare,
    contenders: &[Contender],
    rounds: usize,
) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = contenders
        .iter()
        .map(|(name, _)| Row::new(case, name, Vec::new()))
        .collect();
    for round in 0..rounds {
        eprintln!("{case}: round {} of {rounds}", round + 1);
        for index in turns(round, contenders.len()) {
            let (name, run) = contenders[index];
            prepare(arena)?;
            arena.settle()?;
            let sample = run(arena).and_then(|sample| arena.check_flows().map(|()| sample));
            let sample = sample.with_context(|| format!("{name} failed the case {case:?}"))?;
            rows[index].seconds.push(sample.seconds);
            rows[index].peak_bytes.extend(sample.peak_bytes);
        }
    }
    Ok(rows)
}
