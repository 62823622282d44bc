//! Recognising the flows that a `learn` action makes.

use smallvec::SmallVec;

use super::FlowView;
use crate::MatchView;
use crate::action::{Action, FinTimeout, Instruction, Learn, LearnSpec, Value};
use crate::field::{
    CT_STATE, Field, IN_PORT, IN_PORT_OXM, IP_DSCP, NW_TOS, PACKET_TYPE, Subfield, VLAN_PCP,
    VLAN_TCI, VLAN_VID,
};

/// Whether `learn` makes `flow` for some packet.
pub(super) fn could_make(learn: &Learn<'_>, flow: FlowView<'_>) -> bool {
    could_make_match(learn, flow) && actions_agree(learn, flow)
}

/// The same, whatever the flow's actions.
pub(super) fn could_make_match(learn: &Learn<'_>, flow: FlowView<'_>) -> bool {
    let fin = learn.fin_timeout();
    let is_timeout = |found, first, at_fin| found == first || (found == at_fin && at_fin != 0);
    (flow.table, flow.priority) == (learn.table(), learn.priority())
        && flow.cookie == learn.cookie()
        && is_timeout(flow.idle_timeout, learn.idle_timeout(), fin.idle())
        && is_timeout(flow.hard_timeout, learn.hard_timeout(), fin.hard())
        && match_agrees(learn, flow.matching)
}

fn actions_agree(learn: &Learn<'_>, flow: FlowView<'_>) -> bool {
    let mut actions = flow.instructions.applied().iter().peekable();
    let fin = learn.fin_timeout();
    if fin != FinTimeout::new(0, 0) && actions.next() != Some(fin.into()) {
        return false;
    }
    let has_each = learn.specs().all(|spec| match spec {
        LearnSpec::LoadField(target, _) => consume_loads(&mut actions, target, None),
        LearnSpec::LoadValue(target, value) => consume_loads(&mut actions, target, Some(&value)),
        LearnSpec::Output(source) => {
            // The switch leaves it out when the field holds no valid port, as a register may.
            actions
                .next_if(|action| matches!(action, Action::Output(_)))
                .is_some()
                || !source.field().is_port()
        }
        LearnSpec::MatchField(..) | LearnSpec::MatchValue(..) => true,
    });
    let is_apply = |each| matches!(each, Instruction::ApplyActions(_));
    has_each && actions.next().is_none() && flow.instructions.iter().all(is_apply)
}

/// Whether the next actions load `target`, with `constant` if there is one. A wide target takes
/// several actions.
fn consume_loads<'a>(
    actions: &mut impl Iterator<Item = Action<'a>>,
    target: Subfield,
    constant: Option<&Value<'_>>,
) -> bool {
    let mut done = 0;
    while done < target.bits() {
        let (run, value, shift) = match actions.next() {
            Some(Action::Load(load)) => (Some(load.target()), u128::from(load.value()).into(), 0),
            // A tunnel option that is written whole loses its mask, whatever its length.
            Some(Action::SetField(set)) if set.field().is_variable_length() => {
                let whole = Subfield::new(set.field(), 0, target.bits());
                let run = set.mask().map_or(whole, |_| set.runs(u16::MAX).next());
                (run, set.value().clone(), target.offset())
            }
            // OpenFlow 1.5 dumps the whole of a load as one `set_field`.
            Some(Action::SetField(set)) => {
                let run = set.runs(u16::MAX).next();
                (run, set.value().clone(), run.map_or(0, Subfield::offset))
            }
            _ => return false,
        };
        let Some(run) = run
            .filter(|run| (run.field(), run.offset()) == (target.field(), target.offset() + done))
        else {
            return false;
        };
        let agrees =
            |c: &Value<'_>| (0..run.bits()).all(|i| value.bit(shift + i) == c.bit(done + i));
        if !constant.is_none_or(agrees) {
            return false;
        }
        done += run.bits();
    }
    done == target.bits()
}

/// What is known of 32 bits of a field.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    /// The bits that `learn` matches.
    pub(super) specified: u32,
    /// Those of them for which it has a constant, and the constant.
    pub(super) constant: u32,
    pub(super) constant_value: u32,
    /// The bits that the flow matches, and their value.
    pub(super) matched: u32,
    pub(super) matched_value: u32,
}

/// A field, and the number of a word in it.
pub(super) type WordKey = (Field, u16);

#[derive(Default)]
pub(super) struct Words(pub(super) SmallVec<[(WordKey, Word); 12]>);

impl Words {
    pub(super) fn matched_by(learn: &Learn<'_>) -> Self {
        let mut words = Self::default();
        for spec in learn.specs() {
            let (target, constant) = match spec {
                LearnSpec::MatchField(target, _) => (target, None),
                LearnSpec::MatchValue(target, value) => (target, Some(value)),
                _ => continue,
            };
            // The upper half of a 32-bit port says nothing more than the lower.
            let bits = if target.field().is_port() {
                target.bits().min(16)
            } else {
                target.bits()
            };
            words.specify(target, bits, constant.as_ref());
        }
        words
    }

    /// Notes the lowest `bits` of `target`, in place of what was known of them.
    pub(super) fn specify(&mut self, target: Subfield, bits: u16, constant: Option<&Value<'_>>) {
        for bit in 0..bits {
            let (word, mask) = self.locate(target.field(), target.offset() + bit);
            let put = |bits: u32, is_set| if is_set { bits | mask } else { bits & !mask };
            word.specified |= mask;
            word.constant = put(word.constant, constant.is_some());
            word.constant_value = put(word.constant_value, constant.is_some_and(|c| c.bit(bit)));
        }
    }

    /// Notes what a flow matches. Returns whether all of its fields are known.
    pub(super) fn add_match(&mut self, matching: MatchView<'_>) -> bool {
        for entry in matching.iter() {
            let Some(field) = entry.field() else {
                return false;
            };
            let (value, mask) = (Value::from(entry.value()), entry.mask().map(Value::from));
            let bits = match field {
                _ if field == VLAN_VID => 13,
                _ if field.is_port() => 16,
                // An option that is matched whole loses its mask and its leading zeros.
                _ if field.is_variable_length() && mask.is_none() => {
                    self.specified_width(field).max(8 * value.len() as u16)
                }
                _ => field.bits().min(8 * value.len() as u16),
            };
            for bit in (0..bits).filter(|&bit| mask.as_ref().is_none_or(|mask| mask.bit(bit))) {
                let (word, mask) = self.locate(field, bit);
                word.matched |= mask;
                word.matched_value |= if value.bit(bit) { mask } else { 0 };
            }
        }
        true
    }

    pub(super) fn get(&self, key: WordKey) -> Word {
        let found = self.0.iter().find(|it| it.0 == key);
        found.map_or_else(Word::default, |it| it.1)
    }

    /// How many bits of a field there are up to the highest that `learn` matches.
    fn specified_width(&self, field: Field) -> u16 {
        let words = self.0.iter().filter(|((found, _), _)| *found == field);
        let width = |&((_, index), word): &((Field, u16), Word)| {
            32 * (index + 1) - word.specified.leading_zeros() as u16
        };
        words.map(width).max().unwrap_or(0)
    }

    /// The word that holds a bit, and the bit's mask there.
    fn locate(&mut self, field: Field, bit: u16) -> (&mut Word, u32) {
        let (field, bit) = canonical_bit(field, bit);
        let key = (field, bit / 32);
        let index = self.0.iter().rposition(|(found, _)| *found == key);
        let index = index.unwrap_or_else(|| {
            self.0.push((key, Word::default()));
            self.0.len() - 1
        });
        (&mut self.0[index].1, 1 << (bit % 32))
    }
}

/// Some bits belong to several fields, and `learn` and a dump may name different ones. This picks
/// the same field for all of them.
fn canonical_bit(field: Field, bit: u16) -> (Field, u16) {
    if let Some((first, count)) = field.registers() {
        return (first.nth_after(count - 1 - (bit / 32) as u8), bit % 32);
    }
    match field {
        _ if field == VLAN_VID => (*VLAN_TCI, bit),
        _ if field == VLAN_PCP => (*VLAN_TCI, bit + 13),
        _ if field == IP_DSCP => (*NW_TOS, bit + 2),
        _ if field == IN_PORT_OXM => (*IN_PORT, bit % 16),
        _ => (field, bit),
    }
}

/// The bits that must be the same in the specs and in a dump. The switch may add the others or
/// leave them out.
pub(super) fn comparable_bits(field: Field, word: &Word) -> u32 {
    match field {
        // The priority is dumped whole or not at all.
        _ if field == VLAN_TCI && word.specified >> 13 != 0 => 0x1fff,
        _ if field == CT_STATE => 0xff,
        _ if field == NW_TOS && word.specified != 0 => 0,
        // It is added when no Ethernet field says that the packet is Ethernet.
        _ if field == PACKET_TYPE && word.matched_value == 0 => 0,
        // A spec that covers only a part of such a field's bytes has no effect.
        _ if !field.is_maskable() && word.matched == 0 => {
            let whole = 8 * field.bytes().min(4) as u32;
            if word.specified.count_ones() == whole {
                u32::MAX
            } else {
                0
            }
        }
        _ => u32::MAX,
    }
}

fn match_agrees(learn: &Learn<'_>, matching: MatchView<'_>) -> bool {
    let mut words = Words::matched_by(learn);
    words.add_match(matching)
        && words.0.iter().all(|&((field, _), ref word)| {
            (word.specified ^ word.matched) & comparable_bits(field, word) == 0
                && (word.constant_value ^ word.matched_value) & word.constant & word.matched == 0
        })
}
