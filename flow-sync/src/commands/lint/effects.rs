//! Tells whether two flows do the same thing.

use std::collections::HashMap;

use ofproto::action::{Action, Instruction, Resubmit};
use ofproto::{FlowView, Instructions, InstructionsView};

use super::actions;

/// Numbers the lists of instructions. Those with one number do the same, and others still may.
#[derive(Default)]
pub struct Effects<'a> {
    as_written: HashMap<InstructionsView<'a>, usize>,
    numbers: HashMap<Vec<u8>, usize>,
    /// For each number, the first list that had it, and that list's plain form if it has another.
    lists: Vec<(InstructionsView<'a>, Option<Instructions>)>,
}

impl<'a> Effects<'a> {
    pub fn number(&mut self, flow: FlowView<'a>) -> usize {
        let written = flow.instructions();
        *self.as_written.entry(written).or_insert_with(|| {
            let plain = plain_form(flow);
            let bytes = plain
                .as_ref()
                .map_or(written, Instructions::view)
                .as_bytes();
            *self.numbers.entry(bytes.to_vec()).or_insert_with(|| {
                self.lists.push((written, plain));
                self.lists.len() - 1
            })
        })
    }

    pub fn are_same(&self, a: usize, b: usize) -> bool {
        let list = |number: usize| {
            let (written, plain) = &self.lists[number];
            plain.as_ref().map_or(*written, Instructions::view)
        };
        list(a).same_effect(list(b))
    }
}

/// The instructions without notes, and with `resubmit` for `goto_table`, as OpenFlow 1.0 has it.
fn plain_form(flow: FlowView<'_>) -> Option<Instructions> {
    let is_note = |action: &Action<'_>| matches!(action, Action::Note(_));
    let mut applied = flow.instructions().applied().iter();
    if actions::goto(flow).is_none() && !applied.any(|it| is_note(&it)) {
        return None;
    }
    let mut items: Vec<String> = Vec::new();
    for instruction in flow.instructions().iter() {
        match instruction {
            Instruction::Meter(id) => items.push(format!("meter:{id}")),
            Instruction::ApplyActions(list) => {
                items.extend(
                    list.iter()
                        .filter(|it| !is_note(it))
                        .map(|it| it.to_string()),
                );
            }
            Instruction::GotoTable(table) => {
                items.push(Action::from(Resubmit::for_table(table)).to_string());
            }
            // The others run between the actions and the jump.
            _ => return None,
        }
    }
    items.join(",").parse().ok()
}
