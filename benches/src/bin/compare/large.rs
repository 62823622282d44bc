//! Ten times the workload.

use anyhow::Result;

use crate::arena::Arena;
use crate::bridge::{APPLY, EMPTY, FLOOR, IN_SYNC, RUN, compete};
use crate::table::Row;
use crate::{Setup, echo};

/// Runs once, as checking a million flows takes longer than installing them.
pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let workload = setup.workload.with_macs_times(10)?;
    let arena = Arena::new(&workload, setup)?;
    let mut rows = compete(
        &arena,
        "Ten times the MACs, empty bridge",
        EMPTY,
        &[FLOOR, APPLY],
        1,
    )?;
    rows.extend(compete(
        &arena,
        "Ten times the MACs, after a restart",
        IN_SYNC,
        &[RUN],
        1,
    )?);
    EMPTY(&arena)?;
    let echoes = echo::during_apply(&arena)?;
    arena.check_flows()?;
    rows.push(Row::new(
        "Ten times the MACs, an echo meanwhile",
        APPLY.0,
        echoes,
    ));
    Ok(rows)
}
