//! The order in which a bridge's meters were made.
//!
//! The datapath numbers meters in that order, and the flows that it keeps across a restart name
//! them by that number. Meters that come back in another order police each other's traffic.

use std::cmp::Reverse;
use std::time::Duration;

use hashbrown::HashMap;

/// Ages come in whole milliseconds, and the clock may tick within one reply.
const AGE_SLACK: Duration = Duration::from_millis(2);

/// It outlasts the connection, and the meters themselves while they are desired.
#[derive(Debug, Default)]
pub(crate) struct MeterOrder {
    ranks: HashMap<u32, u64>,
    last_rank: u64,
}

impl MeterOrder {
    /// Sorts the oldest first, and those that have never been made last.
    pub(crate) fn rank(&self, id: u32) -> u64 {
        self.ranks.get(&id).copied().unwrap_or(u64::MAX)
    }

    pub(crate) fn note_made(&mut self, id: u32) {
        self.last_rank += 1;
        self.ranks.insert(id, self.last_rank);
    }

    /// A meter that is being restored keeps its place, as the restore may be cut short.
    pub(crate) fn note_expected(&mut self, id: u32) {
        if !self.ranks.contains_key(&id) {
            self.note_made(id);
        }
    }

    /// Corrects the order of these meters among themselves, where their ages tell them apart.
    pub(crate) fn note_ages(&mut self, mut ages: Vec<(u32, Duration)>) {
        ages.sort_unstable_by_key(|&(id, age)| (Reverse(age), id));
        ages.iter().for_each(|&(id, _)| self.note_expected(id));
        let mut ranks: Vec<u64> = ages.iter().map(|&(id, _)| self.rank(id)).collect();
        ranks.sort_unstable();
        for burst in ages.chunk_by_mut(|older, newer| older.1 - newer.1 <= AGE_SLACK) {
            burst.sort_unstable_by_key(|&(id, _)| self.rank(id));
        }
        self.ranks.extend(ages.iter().map(|it| it.0).zip(ranks));
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        self.ranks.keys().copied()
    }

    pub(super) fn forget(&mut self, id: u32) {
        self.ranks.remove(&id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_ages(order: &mut MeterOrder, ages: &[(u32, u64)]) -> [u32; 4] {
        let ages = ages.iter().map(|&(id, ms)| (id, Duration::from_millis(ms)));
        order.note_ages(ages.collect());
        let mut ids = [1, 2, 3, 4];
        ids.sort_by_key(|&id| order.rank(id));
        ids
    }

    #[test]
    fn ages_overrule_what_was_seen_only_where_they_are_far_enough_apart() {
        let order = &mut MeterOrder::default();
        [3, 1, 2].into_iter().for_each(|id| order.note_made(id));
        assert_eq!(after_ages(order, &[(1, 9), (2, 10), (3, 9)]), [3, 1, 2, 4]);
        assert_eq!(after_ages(order, &[]), [3, 1, 2, 4]);
        let remade = [(1, 50), (2, 50), (3, 5), (4, 20)];
        assert_eq!(after_ages(order, &remade), [1, 2, 4, 3]);
    }
}
