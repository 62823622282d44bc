//! Finds the flows that a loose `modify` or `delete` may select, without reading them all each time.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::DefaultHashBuilder;

use super::budget::{Budget, BudgetError};
use crate::field::{Field, PACKET_TYPE};
use crate::flow::FlowLine;
use crate::{Flow, FlowView};

/// Each index takes memory for every flow. A generated file has few kinds of line to index.
const MAX_INDEXES: usize = 4;
/// Indexing a flow takes about as long as this many comparisons.
const INDEXING_COST: usize = 4;

/// Which bits a line tests, whatever their values.
#[derive(Debug, PartialEq)]
struct Shape {
    one_table: bool,
    cookie_mask: u64,
    fields: Vec<(Field, Option<Vec<u8>>)>,
}

impl Shape {
    fn of(line: &FlowLine) -> Self {
        let fields = line.flow.view().matching().iter().filter_map(|entry| {
            // Equal values of these need not have equal bytes.
            let is_plain = |field: &Field| *field != PACKET_TYPE && !field.is_variable_length();
            Some((entry.field().filter(is_plain)?, entry.mask().map(Vec::from)))
        });
        Self {
            one_table: line.filter.table.is_some(),
            cookie_mask: line.filter.cookie.1,
            fields: fields.collect(),
        }
    }

    /// Hashes the tested bits. A flow that lacks a tested field cannot be selected.
    fn hash(&self, flow: FlowView<'_>, cookie: u64, mut hasher: impl Hasher) -> Option<u32> {
        self.one_table.then(|| flow.table_key()).hash(&mut hasher);
        (cookie & self.cookie_mask).hash(&mut hasher);
        for (field, mask) in &self.fields {
            for (at, byte) in flow.matching().get(*field)?.value().iter().enumerate() {
                let mask = mask.as_ref().and_then(|mask| mask.get(at));
                hasher.write_u8(byte & mask.unwrap_or(&0xff));
            }
        }
        Some(hasher.finish() as u32)
    }
}

#[derive(Debug)]
struct Index {
    shape: Shape,
    /// Each flow's hash and position.
    entries: BTreeSet<(u32, u32)>,
    /// How many positions it has seen.
    seen: usize,
}

/// The indexes for the shapes that were used last.
#[derive(Debug, Default)]
pub(super) struct Indexes {
    indexes: Vec<Index>,
    hasher: DefaultHashBuilder,
}

impl Indexes {
    /// The positions of all the flows that `line` selects, and perhaps of others.
    pub(super) fn candidates(
        &mut self,
        line: &FlowLine,
        flows: &[Option<Flow>],
        budget: &mut Budget,
    ) -> Result<Vec<u32>, BudgetError> {
        let shape = Shape::of(line);
        let mut index = match self.indexes.iter().position(|it| it.shape == shape) {
            Some(at) => self.indexes.remove(at),
            None => Index {
                shape,
                entries: BTreeSet::new(),
                seen: 0,
            },
        };
        self.indexes.truncate(MAX_INDEXES - 1);
        budget.compare(INDEXING_COST * (flows.len() - index.seen))?;
        let hash = |flow, cookie| index.shape.hash(flow, cookie, self.hasher.build_hasher());
        let unseen = flows[index.seen..].iter().zip(index.seen as u32..);
        index.entries.extend(unseen.filter_map(|(flow, position)| {
            let view = flow.as_ref()?.view();
            Some((hash(view, view.cookie().get())?, position))
        }));
        index.seen = flows.len();

        let mut found = Vec::new();
        if let Some(wanted) = hash(line.flow.view(), line.filter.cookie.0) {
            let entries = index.entries.range((wanted, 0)..=(wanted, u32::MAX));
            found.extend(entries.map(|&(_, position)| position));
            found.retain(|&position| {
                let is_live = flows[position as usize].is_some();
                if !is_live {
                    index.entries.remove(&(wanted, position));
                }
                is_live
            });
        }
        self.indexes.insert(0, index);
        Ok(found)
    }
}
