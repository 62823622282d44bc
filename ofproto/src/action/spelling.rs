//! What instructions show of the version that wrote them, and what later versions make of 1.0's.

use super::builder::InstructionsBuilder;
use super::openflow10::implies_push;
use super::prelude::*;
use super::set_field::{LOAD_ENTRY, SET_FIELD, VLAN_PRESENT};
use super::view::read_record;
use super::{Fork, Instruction, InstructionsView, Load, PopVlan};
use crate::field::{IN_PORT_OXM, Layers, TUN_ID, VLAN_TCI, VLAN_VID, to_number};

impl<'a> InstructionsView<'a> {
    /// Whether a field is written whole. OpenFlow 1.5 shows that as `set_field`, even if it was a `load`.
    pub(crate) fn may_hide_loads(&self) -> bool {
        let mut has_whole_write = false;
        for record in self.records() {
            match Form::of(record.peek()) {
                Some(SET_FIELD) if record.peek()[6] & 1 == 1 => {
                    if matches!(read_record(record), Action::SetField(set) if set.keeps_mask()) {
                        return false;
                    }
                }
                // No earlier version can have written this either.
                Some(super::ApplyMeter::FORM) => return false,
                Some(SET_FIELD) => has_whole_write = true,
                _ => {}
            }
        }
        has_whole_write
    }

    /// Whether an action has two spellings in OpenFlow 1.0, which later versions show as one.
    pub(crate) fn may_hide_1_0_forms(&self) -> bool {
        self.flatten().any(|action| match action {
            Action::SetField(set) => set.field() == TUN_ID,
            other => matches!(other, Action::SetQueue(_)),
        })
    }

    /// OpenFlow 1.5 makes such a `load` a masked `set_field`. A dump in 1.0 then shows many of those
    /// without the mask, as in `mod_dl_dst`.
    pub(crate) fn loads_into_header(&self) -> bool {
        (self.flatten()).any(
            |it| matches!(it, Action::Load(load) if load.target().field().registers().is_none()),
        )
    }

    /// Whether it has a `load` that OpenFlow 1.5 would turn into a `set_field`, or a write to
    /// another field.
    pub(crate) fn has_whole_load(&self) -> bool {
        let loads = self.records().filter(|it| it.peek()[0] == 0xff);
        loads.into_iter().any(|record| match read_record(record) {
            Action::Load(load) => {
                let field = load.target().field();
                usize::from(load.target().bits()) == 8 * field.bytes() || field == IN_PORT_OXM
            }
            _ => Form::of(record.peek()) == Some(LOAD_ENTRY) && record.peek()[12] & 1 == 0,
        })
    }

    /// Whether they pass the checks against the match, which OpenFlow 1.0 waives.
    pub(crate) fn suit(&self, layers: Layers) -> bool {
        let mut context = Context::new(layers);
        self.iter().all(|it| it.check(&mut context, None).is_ok())
    }

    /// Adds the instructions of a flow that OpenFlow 1.0 wrote, with writes to `vlan_tci` in place
    /// of its actions on a tag that may not be there.
    pub(crate) fn build_portable(&self, layers: Layers, builder: &mut InstructionsBuilder) {
        for instruction in self.in_order() {
            match instruction {
                Instruction::ApplyActions(actions) => {
                    let actions = actions.iter();
                    with_portable(actions, Context::new(layers), &mut |it| builder.apply(it));
                }
                other => builder.instruction(other),
            }
        }
    }
}

fn with_portable<'a>(
    mut actions: List<'a, Action<'a>>,
    mut context: Context,
    add: &mut dyn FnMut(&Action<'_>),
) {
    let tag_bits = |offset: u16, bits: u16, value: u128| {
        let target = Subfield::new(VLAN_TCI, offset, bits);
        Action::from(Load::new(target.unwrap_or(VLAN_TCI.into()), value as u64))
    };
    while let Some(mut action) = actions.next() {
        if implies_push(&action, actions.clone().next().as_ref(), &context)
            && let Some(Action::SetField(set)) = actions.next()
        {
            action = match to_number(set.value()) {
                id if set.field() == VLAN_VID => tag_bits(0, 13, id | u128::from(VLAN_PRESENT)),
                priority => tag_bits(12, 4, priority << 1 | 1),
            };
        } else if action == PopVlan.into() && PopVlan.check(&mut context.clone()).is_err() {
            action = tag_bits(0, 16, 0);
        } else if let Action::Fork(fork) = &action {
            let mut inner = InstructionsBuilder::default();
            with_portable(fork.actions(), context, &mut |it| inner.apply(it));
            // If the builder has refused an action, the original fails the same check later.
            match inner.applied() {
                Some(inner) => add(&Fork::of_list(inner.iter()).into()),
                None => add(&action),
            }
            continue;
        }
        let _ = action.check(&mut context);
        add(&action);
    }
}
