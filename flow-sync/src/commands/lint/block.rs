//! A few hundred cubes, stored by bit so that one step tests them all.
//!
//! A tree cannot tell apart cubes whose masks have little in common. This keeps them cheap anyway.

use std::collections::BTreeMap;

use super::cube::{Cube, Slot, bits};

pub const CAPACITY: usize = 512;

/// Something that many entries may share, and by which a search can pass over them all.
pub type Label = (u8, usize);

pub struct Entry<'a> {
    pub id: usize,
    pub cube: &'a Cube,
    pub labels: &'a [Label],
}

/// Some of a block's entries, with one bit for each.
#[derive(Clone, Copy, Default)]
pub struct Members([u64; CAPACITY / 64]);

impl Members {
    fn insert(&mut self, at: usize) {
        self.0[at / 64] |= 1 << (at % 64);
    }

    /// Returns whether any are left.
    fn remove(&mut self, others: &Self) -> bool {
        let mut left = 0;
        for (ours, theirs) in self.0.iter_mut().zip(&others.0) {
            *ours &= !theirs;
            left |= *ours;
        }
        left != 0
    }

    fn first(&self) -> Option<usize> {
        let at = self.0.iter().position(|&word| word != 0)?;
        Some(64 * at + self.0[at].trailing_zeros() as usize)
    }
}

/// The bits of one slot on which the entries differ.
struct Columns {
    slot: Slot,
    varying: u64,
    /// For each varying bit from the lowest, the entries that fix it at 0, and those that fix it at 1.
    fixed: Vec<[Members; 2]>,
}

impl Columns {
    fn index(&self, bit: u64) -> usize {
        (self.varying & (bit - 1)).count_ones() as usize
    }
}

/// It leaves out the bits of the entries' hull, which the caller has to test.
pub struct Block {
    ids: Vec<usize>,
    columns: Vec<Columns>,
    labelled: Vec<(Label, Members)>,
}

impl Block {
    /// The entries must be in order of id, and no more than the capacity.
    pub fn new(entries: &[&Entry<'_>], hull: &Cube) -> Self {
        let own: Vec<Cube> = entries.iter().map(|it| it.cube.beyond(hull)).collect();
        let mut varying: BTreeMap<Slot, u64> = BTreeMap::new();
        for word in own.iter().flat_map(Cube::words) {
            *varying.entry(word.slot).or_default() |= word.mask;
        }
        let mut columns: Vec<Columns> = (varying.into_iter())
            .map(|(slot, varying)| Columns {
                slot,
                varying,
                fixed: vec![Default::default(); varying.count_ones() as usize],
            })
            .collect();
        let mut labelled: BTreeMap<Label, Members> = BTreeMap::new();
        for (at, (entry, cube)) in entries.iter().zip(&own).enumerate() {
            for word in cube.words() {
                let position = columns.partition_point(|it| it.slot < word.slot);
                let columns = &mut columns[position];
                for bit in bits(word.mask) {
                    let index = columns.index(bit);
                    columns.fixed[index][usize::from(word.value & bit != 0)].insert(at);
                }
            }
            for &label in entry.labels {
                labelled.entry(label).or_default().insert(at);
            }
        }
        Self {
            ids: entries.iter().map(|it| it.id).collect(),
            columns,
            labelled: labelled.into_iter().collect(),
        }
    }

    pub fn first(&self, members: &Members) -> Option<usize> {
        members.first().map(|at| self.ids[at])
    }

    /// The entries whose id is below `limit`.
    pub fn before(&self, limit: usize) -> Members {
        let count = self.ids.partition_point(|&id| id < limit);
        let word = |at: usize| !u64::MAX.unbounded_shl(count.saturating_sub(64 * at) as u32);
        Members(std::array::from_fn(word))
    }

    /// Those of `members` that lack the label, if there are any.
    pub fn lacking(&self, mut members: Members, label: Label) -> Option<Members> {
        match self.labelled.binary_search_by_key(&label, |it| it.0) {
            Ok(at) => members.remove(&self.labelled[at].1).then_some(members),
            Err(_) => Some(members),
        }
    }

    /// Those of `members` that overlap `cube`, if there are any.
    pub fn overlapping(&self, mut members: Members, cube: &Cube) -> Option<Members> {
        for columns in &self.columns {
            let (value, mask) = cube.get(columns.slot);
            for bit in bits(mask & columns.varying) {
                let opposed = &columns.fixed[columns.index(bit)][usize::from(value & bit == 0)];
                members.remove(opposed).then_some(())?;
            }
        }
        Some(members)
    }

    /// Those of `members` that cover `cube`, if there are any.
    pub fn covering(&self, mut members: Members, cube: &Cube) -> Option<Members> {
        for columns in &self.columns {
            let (_, mask) = cube.get(columns.slot);
            for bit in bits(!mask & columns.varying) {
                let [zeros, ones] = &columns.fixed[columns.index(bit)];
                (members.remove(zeros) && members.remove(ones)).then_some(())?;
            }
        }
        self.overlapping(members, cube)
    }

    /// Those of `members` that `cube` does not cover, if there are any.
    pub fn outside(&self, mut members: Members, cube: &Cube, hull: &Cube) -> Option<Members> {
        if !cube.overlaps(hull) {
            return Some(members);
        }
        let mut outside = Members::default();
        for word in cube.words() {
            let wanted = word.mask & !hull.get(word.slot).1;
            let columns = self.columns.iter().find(|it| it.slot == word.slot);
            for bit in bits(wanted) {
                let Some(columns) = columns.filter(|it| it.varying & bit != 0) else {
                    return Some(members);
                };
                let agreeing =
                    columns.fixed[columns.index(bit)][usize::from(word.value & bit != 0)];
                for (ours, theirs) in outside.0.iter_mut().zip(agreeing.0) {
                    *ours |= !theirs;
                }
            }
        }
        let inside = Members(outside.0.map(|word| !word));
        members.remove(&inside).then_some(members)
    }
}
