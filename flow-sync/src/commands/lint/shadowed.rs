//! `shadowed`: a flow of higher priority takes all of a flow's packets.

use super::kind::Kind;
use super::registers::Writers;
use super::report::Report;
use super::table::{Row, Table};

pub fn find(table: &Table<'_>, writers: &Writers, report: &mut Report<'_>) {
    for row in &table.rows {
        let Some(taker) = row.shadowed_by.map(|at| &table.rows[at]) else {
            continue;
        };
        if is_spare(row, taker, writers) {
            continue;
        }
        let (ours, theirs) = (row.flow.priority(), taker.flow.priority());
        let other = report.name(taker.rule.place);
        let message = format!(
            "no packet reaches this flow at priority {ours}, as {other} takes them all at priority {theirs}"
        );
        let fix = match theirs {
            u16::MAX => format!("remove this flow, or narrow {other} or lower its priority"),
            _ => format!(
                "raise this flow's priority above {theirs}, narrow {other}, or remove this flow"
            ),
        };
        report.add(row.rule.place, Kind::Shadowed, message, fix);
    }
}

/// A controller that compiles many rules into one stage gives each rule its own cookie. If two of
/// them ask for the same thing, no packet is treated wrongly, and either may outlast the other.
fn is_spare(row: &Row<'_>, taker: &Row<'_>, writers: &Writers) -> bool {
    let [ours, theirs] = [row, taker].map(|it| it.flow.cookie().get());
    let is_of_other_rule = ours != theirs && ours != 0 && theirs != 0;
    is_of_other_rule
        && !(writers.tested(&taker.packets.cube, taker.flow.table())).is_empty()
        && (taker.flow.instructions()).same_effect(row.flow.instructions())
}
