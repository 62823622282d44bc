//! The registers and `metadata`, in which one table leaves notes for the next.

use std::collections::HashMap;

use ofproto::action::{Action, Instruction};
use ofproto::field::{CT_LABEL, CT_MARK, Field, METADATA, REG0, REG31, XXREG7};

use super::actions;
use super::cube::Cube;
use super::pipeline::Pipeline;

pub fn is_register(field: Field) -> bool {
    field == METADATA || (*REG0..=*XXREG7).contains(&field)
}

/// A connection's mark and label serve as registers that outlast the packet.
fn holds_notes(field: Field) -> bool {
    is_register(field) || field == CT_MARK || field == CT_LABEL
}

/// For each register that is written, the tables that do so. A group counts as `None`.
pub struct Writers(HashMap<Field, Vec<Option<u8>>>);

/// The register bits that a flow tests, and that something outside its table sets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tested(Vec<(Field, u64)>);

impl Writers {
    pub fn new(pipeline: &Pipeline) -> Self {
        let mut writers: HashMap<Field, Vec<Option<u8>>> = HashMap::new();
        let mut note = |field: Field, table| {
            let tables = writers.entry(field).or_default();
            if tables.last() != Some(&table) {
                tables.push(table);
            }
        };
        let written = |it: Action<'_>| actions::written_field(&it).filter(|&it| holds_notes(it));
        for flow in pipeline.rules.iter().map(|it| it.flow.view()) {
            let mut instructions = flow.instructions().iter();
            let metadata = instructions.any(|it| matches!(it, Instruction::WriteMetadata { .. }));
            let fields = actions::of_flow(flow).filter_map(written);
            for field in fields.chain(metadata.then_some(*METADATA)) {
                note(field, Some(flow.table()));
            }
        }
        for (_, group) in pipeline.groups.values() {
            for field in actions::of_group(group).filter_map(written) {
                note(field, None);
            }
        }
        let mut narrow: HashMap<Field, Vec<Option<u8>>> = HashMap::new();
        for (field, tables) in writers {
            for part in parts(field) {
                narrow.entry(part).or_default().extend(&tables);
            }
        }
        Self(narrow)
    }

    pub fn tested(&self, cube: &Cube, table: u8) -> Tested {
        let is_set_elsewhere = |field| {
            (self.0.get(&field)).is_some_and(|tables| tables.iter().any(|&it| it != Some(table)))
        };
        let words = cube.words().iter().map(|word| (word.slot.0, word.mask));
        Tested(words.filter(|it| is_set_elsewhere(it.0)).collect())
    }
}

impl Tested {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each tests a bit that the other does not. The earlier tables then decide whether a
    /// packet can meet both, and they commonly set just one flag of several.
    pub fn is_unrelated_to(&self, other: &Self) -> bool {
        self.has_more_than(other) && other.has_more_than(self)
    }

    fn has_more_than(&self, other: &Self) -> bool {
        self.0.iter().any(|&(field, mask)| {
            let theirs = other.0.iter().find(|it| it.0 == field);
            mask & !theirs.map_or(0, |it| it.1) != 0
        })
    }
}

/// A match spells an `xreg` or an `xxreg` as the 32-bit registers within it.
fn parts(field: Field) -> Vec<Field> {
    if !(*REG0..=*XXREG7).contains(&field) {
        return vec![field];
    }
    let as_wide = |it: &Field| (*REG0..field).contains(it) && it.bytes() == field.bytes();
    let (number, count) = (Field::all().filter(as_wide).count(), field.bytes() / 4);
    let narrow = Field::all().filter(|it| (*REG0..=*REG31).contains(it));
    narrow.skip(number * count).take(count).collect()
}
