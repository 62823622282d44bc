//! The flows that a file's lines gave, so that a reload parses only the lines that have changed.

use hashbrown::HashTable;
use ofproto::Flow;
use twox_hash::XxHash3_128;

/// Stands for a line's text, which would take more memory than its flow. It has enough bits that
/// no two lines share one by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Digest([u64; 2]);

impl Digest {
    pub(super) fn of(line: &[u8]) -> Self {
        let digest = XxHash3_128::oneshot(line);
        Self([digest as u64, (digest >> 64) as u64])
    }
}

/// In the file's order. The flows share their bytes with those that are desired.
pub(super) type LineCache = Vec<(Digest, Flow)>;

/// Looks lines up. Most follow the one that was found last.
pub(super) struct Finder<'a> {
    lines: &'a [(Digest, Flow)],
    next: usize,
    positions: Option<HashTable<u32>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(lines: &'a [(Digest, Flow)]) -> Self {
        Self {
            lines,
            next: 0,
            positions: None,
        }
    }

    pub(super) fn find(&mut self, digest: Digest) -> Option<&'a Flow> {
        let lines = self.lines;
        if lines.get(self.next).is_none_or(|it| it.0 != digest) {
            let positions = self.positions.get_or_insert_with(|| index(lines));
            self.next =
                *positions.find(digest.0[0], |&at| lines[at as usize].0 == digest)? as usize;
        }
        self.next += 1;
        Some(&lines[self.next - 1].1)
    }
}

fn index(lines: &[(Digest, Flow)]) -> HashTable<u32> {
    let digest = |at: &u32| lines[*at as usize].0;
    let mut positions = HashTable::with_capacity(lines.len());
    for at in 0..lines.len() as u32 {
        let is_same = |other: &u32| digest(other) == digest(&at);
        (positions.entry(digest(&at).0[0], is_same, |it| digest(it).0[0])).or_insert(at);
    }
    positions
}
