//! `ambiguous`: two flows of one priority overlap, and do different things.
//!
//! Each flow is compared with those on earlier lines, and gets one finding at most.

use std::collections::{BTreeMap, HashMap};

use ofproto::field::CONJ_ID;

use super::block::{Entry, Label};
use super::cube::Cube;
use super::effects::Effects;
use super::index::{Index, Skipped};
use super::kind::Kind;
use super::packets;
use super::registers::{Tested, Writers};
use super::report::Report;
use super::table::{Row, Table};
use crate::output::counted;

/// The kinds of label.
const EFFECT: u8 = 0;
const TESTED: u8 = 1;

/// An overlap can turn out to be harmless, and each such one costs another search. A flow may
/// always have this many. Beyond that it draws on a reserve, so that no file takes quadratic time.
const OWN_SEARCHES: usize = 4;
const RESERVE: usize = 2_000_000;
/// This keeps a few flows from using up the reserve.
const MAX_SEARCHES: usize = 200;

pub struct Ambiguities<'w> {
    writers: &'w Writers,
    reserve: usize,
    /// How many flows ran out of searches, and the place of the first.
    unfinished: Option<(usize, String)>,
}

/// A flow among others that could be chosen in its stead.
struct Rival<'a> {
    row: &'a Row<'a>,
    cube: Cube,
    effect: usize,
    tested: Tested,
    labels: [Label; 2],
}

/// The flows of one table and one priority.
struct Contest<'a> {
    table: &'a Table<'a>,
    effects: Effects<'a>,
    rivals: Vec<Rival<'a>>,
    index: Index,
}

struct OutOfSearches;

impl<'w> Ambiguities<'w> {
    pub fn new(writers: &'w Writers) -> Self {
        Self {
            writers,
            reserve: RESERVE,
            unfinished: None,
        }
    }

    pub fn find(&mut self, table: &Table<'_>, report: &mut Report<'_>) {
        // The switch looks for a flow with a `conj_id` in a lookup of its own, once the clauses
        // have matched. So only flows with the same id compete with it.
        let mut peers: BTreeMap<(u16, u64), Vec<&Row<'_>>> = BTreeMap::new();
        for row in &table.rows {
            let competes = row.packets.is_exact && row.shadowed_by.is_none();
            if competes
                && !row.flow.is_conjunction()
                && !report.allows(row.rule.place, Kind::Ambiguous)
            {
                let (conj_id, _) = row.packets.cube.get((*CONJ_ID, 0));
                let key = (row.flow.priority(), conj_id);
                peers.entry(key).or_default().push(row);
            }
        }
        for rows in peers.values() {
            let Some(contest) = self.contest(table, rows) else {
                continue;
            };
            for (at, &row) in rows.iter().enumerate() {
                match self.earlier_rival(&contest, at) {
                    Ok(None) => {}
                    Ok(Some(other)) => add_finding(row, rows[other], report),
                    Err(OutOfSearches) => {
                        let first = || (0, report.name(row.rule.place));
                        self.unfinished.get_or_insert_with(first).0 += 1;
                    }
                }
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (count, first) = self.unfinished.as_ref()?;
        Some(format!(
            "{first}: this flow has too many harmless overlaps to check them all, so an ambiguous \
             one may be missed ({} in all); give such flows priorities of their own",
            counted(*count, "flow")
        ))
    }

    /// `None` if the rows all do the same.
    fn contest<'a>(&self, table: &'a Table<'a>, rows: &[&'a Row<'a>]) -> Option<Contest<'a>> {
        let first = rows.first()?.flow.instructions();
        if rows.iter().all(|row| row.flow.instructions() == first) {
            return None;
        }
        let mut effects = Effects::default();
        let mut numbers: HashMap<Tested, usize> = HashMap::new();
        let rivals = rows.iter().map(|&row| {
            let effect = effects.number(row.flow);
            let tested = self.writers.tested(&row.packets.cube, row.flow.table());
            let next = numbers.len();
            let number = *numbers.entry(tested.clone()).or_insert(next);
            Rival {
                row,
                cube: packets::without_tracked_discovery(&row.packets.cube),
                effect,
                tested,
                labels: [(EFFECT, effect), (TESTED, number)],
            }
        });
        let rivals: Vec<Rival<'a>> = rivals.collect();
        let entries = rivals.iter().enumerate().map(|(id, rival)| Entry {
            id,
            cube: &rival.cube,
            labels: &rival.labels,
        });
        let index = Index::new(&Vec::from_iter(entries));
        Some(Contest {
            table,
            effects,
            rivals,
            index,
        })
    }

    /// Each harmless overlap rules out all the others that are harmless for the same reason.
    fn earlier_rival(
        &mut self,
        contest: &Contest<'_>,
        at: usize,
    ) -> Result<Option<usize>, OutOfSearches> {
        let ours = &contest.rivals[at];
        let mut skipped = Skipped::default();
        skipped.labels.push((EFFECT, ours.effect));
        let mut searches = 0;
        while let Some(found) = contest.index.overlapping(&ours.cube, at, &skipped) {
            let theirs = &contest.rivals[found];
            let [effect, tested] = theirs.labels;
            let both = ours.cube.intersection(&theirs.cube);
            if contest.effects.are_same(ours.effect, theirs.effect) {
                skipped.labels.push(effect);
            } else if ours.tested.is_unrelated_to(&theirs.tested) {
                skipped.labels.push(tested);
            } else if let Some(taker) = contest.table.taker(&both, ours.row.flow.priority()) {
                let taken = &contest.table.rows[taker].packets.cube;
                skipped.within.push(taken.beyond(&ours.cube));
            } else {
                return Ok(Some(found));
            }
            searches += 1;
            if searches > MAX_SEARCHES {
                return Err(OutOfSearches);
            }
            if searches > OWN_SEARCHES {
                // A search takes longer for each reason that it has to apply.
                self.reserve = self.reserve.checked_sub(searches).ok_or(OutOfSearches)?;
            }
        }
        Ok(None)
    }
}

fn add_finding(row: &Row<'_>, other: &Row<'_>, report: &mut Report<'_>) {
    let (other, priority) = (report.name(other.rule.place), row.flow.priority());
    let message = format!(
        "some packets match both this flow and {other} at priority {priority}, and the two do \
         different things; the switch may use either"
    );
    let fix = "give the flow that should win a higher priority, or narrow one of the matches";
    report.add(row.rule.place, Kind::Ambiguous, message, fix.to_owned());
}
