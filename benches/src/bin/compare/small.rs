//! A tunnel bridge of everyday size: how soon it is back, and what watching it costs.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use flow_sync_benches::Workload;

use crate::Setup;
use crate::arena::Arena;
use crate::daemon::Running;
use crate::table::Row;

const RESTARTS_PER_ROUND: usize = 6;
const LONG_OUTAGE: Duration = Duration::from_secs(20);
/// Long enough to hold one audit.
const IDLE: Duration = Duration::from_secs(61);

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let arena = Arena::new(&Workload::new(40, 10, 220)?, setup)?;
    let mut running = Running::start(&arena)?;
    let mut restore = |outage: Duration| {
        let seconds = running.restart_switch(&arena, outage)?;
        arena.check_flows().map(|()| seconds)
    };
    let quick = (0..setup.rounds * RESTARTS_PER_ROUND)
        .map(|_| restore(Duration::ZERO))
        .collect::<Result<_>>()?;
    let slow = restore(setup.scaled(LONG_OUTAGE))?;

    let (before, idle) = (running.cpu_time()?, setup.scaled(IDLE));
    thread::sleep(idle);
    let share = (running.cpu_time()? - before).div_duration_f64(idle);
    Ok(vec![
        Row::new("500 flows, hello to restored", "flow-sync run", quick),
        Row::new(
            "500 flows, hello to restored",
            "the same after a long outage",
            vec![slow],
        ),
        Row::new("500 flows, idle", "CPU time for each second", vec![share]),
    ])
}
