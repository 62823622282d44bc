//! A set of packets that have some bits fixed, and the rest free.

use ofproto::field::Field;

/// A field, and which of its 64-bit words, counting from the lowest.
pub type Slot = (Field, u8);

/// `value` has no bits outside `mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub slot: Slot,
    pub value: u64,
    pub mask: u64,
}

/// The words that have any fixed bit, in order. The default holds every packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cube(Vec<Word>);

impl Cube {
    pub fn words(&self) -> &[Word] {
        &self.0
    }

    /// The value and the mask in a slot.
    pub fn get(&self, slot: Slot) -> (u64, u64) {
        match self.0.binary_search_by_key(&slot, |word| word.slot) {
            Ok(at) => (self.0[at].value, self.0[at].mask),
            Err(_) => (0, 0),
        }
    }

    /// Fixes the bits of `mask` that are still free. Returns whether the others agree with `value`.
    pub fn fix(&mut self, slot: Slot, value: u64, mask: u64) -> bool {
        let value = value & mask;
        match self.0.binary_search_by_key(&slot, |word| word.slot) {
            Ok(at) => {
                let word = &mut self.0[at];
                word.value |= value & !word.mask;
                word.mask |= mask;
                word.value & mask == value
            }
            Err(at) => {
                if mask != 0 {
                    self.0.insert(at, Word { slot, value, mask });
                }
                true
            }
        }
    }

    /// Whether it has every packet of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.beside(other)
            .all(|(word, value, mask)| word.mask & (!mask | (word.value ^ value)) == 0)
    }

    /// Whether some packet is in both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.beside(other)
            .all(|(word, value, mask)| word.mask & mask & (word.value ^ value) == 0)
    }

    /// The packets that are in both. The two must overlap.
    pub fn intersection(&self, other: &Self) -> Self {
        let mut both = self.clone();
        for word in &other.0 {
            both.fix(word.slot, word.value, word.mask);
        }
        both
    }

    /// The smallest cube that covers both.
    pub fn hull(&self, other: &Self) -> Self {
        self.keep(other, |word, value, mask| mask & !(word.value ^ value))
    }

    /// What it demands of a packet beyond what `other` does. The two must overlap.
    pub fn beyond(&self, other: &Self) -> Self {
        self.keep(other, |_, _, mask| !mask)
    }

    fn keep(&self, other: &Self, bits: impl Fn(Word, u64, u64) -> u64) -> Self {
        let words = self.beside(other).map(|(word, value, mask)| {
            let kept = bits(word, value, mask);
            Word {
                slot: word.slot,
                value: word.value & kept,
                mask: word.mask & kept,
            }
        });
        Self(words.filter(|word| word.mask != 0).collect())
    }

    /// Each of its words, with the value and the mask that `other` has in that slot.
    fn beside(&self, other: &Self) -> impl Iterator<Item = (Word, u64, u64)> {
        let mut rest = other.0.as_slice();
        self.0.iter().map(move |&word| {
            while rest.first().is_some_and(|it| it.slot < word.slot) {
                rest = &rest[1..];
            }
            match rest.first() {
                Some(same) if same.slot == word.slot => (word, same.value, same.mask),
                _ => (word, 0, 0),
            }
        })
    }
}

/// Each bit that is set, as a word with only that bit.
pub fn bits(mut word: u64) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let lowest = word & word.wrapping_neg();
        word ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}
