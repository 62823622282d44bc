//! Finds a cube that covers or overlaps a given one, without trying them all.
//!
//! It is a tree. Each node has the hull of the cubes below it, and a search passes over a node
//! whose hull rules them all out.

use std::collections::BTreeMap;

use super::block::{Block, CAPACITY, Entry, Label};
use super::cube::{Cube, Slot, bits};

/// How many entries are looked at to choose the bit that splits a node.
const SAMPLE: usize = 128;

/// The entries that a search passes over.
#[derive(Default)]
pub struct Skipped {
    /// Those that have one of these labels.
    pub labels: Vec<Label>,
    /// Those that one of these cubes covers.
    pub within: Vec<Cube>,
}

pub struct Index {
    hull: Cube,
    least_id: usize,
    below: Below,
}

enum Below {
    Parts(Vec<Index>),
    Block(Block),
}

impl Index {
    /// The entries must be in order of id.
    pub fn new(entries: &[Entry<'_>]) -> Self {
        Self::node(&Vec::from_iter(entries))
    }

    fn node(entries: &[&Entry<'_>]) -> Self {
        let least_id = entries.first().map_or(usize::MAX, |it| it.id);
        let (hull, below) = if entries.len() <= CAPACITY {
            let hull = hull_of(entries.iter().map(|it| it.cube));
            let block = Block::new(entries, &hull);
            (hull, Below::Block(block))
        } else {
            let parts: Vec<Self> = split(entries).iter().map(|it| Self::node(it)).collect();
            (
                hull_of(parts.iter().map(|it| &it.hull)),
                Below::Parts(parts),
            )
        };
        Self {
            hull,
            least_id,
            below,
        }
    }

    /// The id, below `limit`, of an entry that has every packet of `cube`.
    pub fn covering(&self, cube: &Cube, limit: usize) -> Option<usize> {
        if self.least_id >= limit || !self.hull.covers(cube) {
            return None;
        }
        match &self.below {
            Below::Parts(parts) => parts.iter().find_map(|it| it.covering(cube, limit)),
            Below::Block(block) => block.first(&block.covering(block.before(limit), cube)?),
        }
    }

    /// The id, below `limit`, of an entry that has some packet of `cube`.
    pub fn overlapping(&self, cube: &Cube, limit: usize, skipped: &Skipped) -> Option<usize> {
        if self.least_id >= limit
            || !self.hull.overlaps(cube)
            || skipped.within.iter().any(|it| it.covers(&self.hull))
        {
            return None;
        }
        let block = match &self.below {
            Below::Parts(parts) => {
                return (parts.iter()).find_map(|it| it.overlapping(cube, limit, skipped));
            }
            Below::Block(block) => block,
        };
        let mut members = block.overlapping(block.before(limit), cube)?;
        for &label in &skipped.labels {
            members = block.lacking(members, label)?;
        }
        for within in &skipped.within {
            members = block.outside(members, within, &self.hull)?;
        }
        block.first(&members)
    }
}

fn hull_of<'a>(mut cubes: impl Iterator<Item = &'a Cube>) -> Cube {
    let first = cubes.next().cloned().unwrap_or_default();
    cubes.fold(first, |hull, cube| hull.hull(cube))
}

/// Parts the entries by whether one bit is 0, 1 or free.
fn split<'a, 'b>(entries: &[&'a Entry<'b>]) -> Vec<Vec<&'a Entry<'b>>> {
    if let Some((slot, bit)) = best_bit(entries) {
        let mut parts = vec![Vec::new(); 3];
        for &entry in entries {
            let (value, mask) = entry.cube.get(slot);
            parts[usize::from(mask & bit != 0) + usize::from(value & bit != 0)].push(entry);
        }
        parts.retain(|part| !part.is_empty());
        if parts.iter().all(|it| it.len() <= entries.len() / 8 * 7) {
            return parts;
        }
    }
    // Lopsided splits would make the tree deep, and its blocks nearly empty.
    let (first, second) = entries.split_at(entries.len() / 2);
    vec![first.to_vec(), second.to_vec()]
}

/// The bit that tells the most pairs apart.
fn best_bit(entries: &[&Entry<'_>]) -> Option<(Slot, u64)> {
    // An even stride could fall in step with a pattern in the flows.
    let sample = (0..SAMPLE).map(|at| entries[at * 1_000_003 % entries.len()]);
    let mut counts: BTreeMap<Slot, [[usize; 2]; 64]> = BTreeMap::new();
    for word in sample.flat_map(|it| it.cube.words()) {
        let counts = counts.entry(word.slot).or_insert([[0; 2]; 64]);
        for bit in bits(word.mask) {
            counts[bit.trailing_zeros() as usize][usize::from(word.value & bit != 0)] += 1;
        }
    }
    // A 0 and a 1 rule each other out in any search. A free bit does so only in some.
    let worth =
        |[zeros, ones]: [usize; 2]| 4 * zeros * ones + (zeros + ones) * (SAMPLE - zeros - ones);
    let all = (counts.iter()).flat_map(|(&slot, counts)| {
        (counts.iter().enumerate()).map(move |(at, &count)| (worth(count), slot, 1 << at))
    });
    all.max().map(|(_, slot, bit)| (slot, bit))
}
