//! Compares instructions by what they do, however they are spelled.

use bytes::BytesMut;

use super::coding::records;
use super::instructions::Stage;
use super::prelude::*;
use super::set_field::BitWrite;
use super::translate::put_with;
use super::view::{inner_actions, read_record};
use super::{InstructionsView, Joins};
use crate::field::{IP_DSCP, NW_TOS, REG0, ones, trim_zeros};
use crate::version::Dialect;
use crate::wire::Reader;

// Each piece of an effect starts with one of these. No action does, as its type is below 256 or is
// all ones.
const WRITE: u8 = 1;
const WRITE_OPTION: u8 = 2;
const COPY: u8 = 3;
const OPEN: u8 = 4;
const CLOSE: u8 = 5;

const REGISTERS: u8 = 32;

impl InstructionsView<'_> {
    /// Whether the two do the same, although one may use `load` where the other uses `set_field`,
    /// another form of `move`, `xreg` for `reg` fields, `nw_tos` for `ip_dscp`, or a meter action
    /// for the instruction.
    ///
    /// It is fastest if `other` is this list as OpenFlow 1.3 or 1.5 dumps it.
    pub fn same_effect(&self, other: InstructionsView<'_>) -> bool {
        if self.as_bytes() == other.as_bytes() {
            return true;
        }
        let mut ours = BytesMut::with_capacity(other.as_bytes().len());
        let written = self.put_in(Dialect::V1_5, Joins::default(), &mut ours);
        written.is_ok() && ours == other.as_bytes() || self.effect() == other.effect()
    }

    fn effect(&self) -> BytesMut {
        let mut out = BytesMut::with_capacity(self.as_bytes().len());
        for instruction in self.in_order() {
            match (instruction, instruction.actions()) {
                (super::Instruction::Meter(id), _) => super::ApplyMeter::put(id, &mut out),
                (_, Some(actions)) if actions.is_empty() => {}
                (_, Some(actions)) => {
                    if instruction.stage() == Stage::Write {
                        out.put_u8(OPEN);
                    }
                    put_list(Reader::new(actions.as_bytes()), &mut out);
                }
                (_, None) => {
                    out.put_u8(CLOSE);
                    instruction.put(&mut out);
                }
            }
        }
        out
    }
}

impl super::ActionsView<'_> {
    /// As [`InstructionsView::same_effect`].
    pub(crate) fn same_effect(&self, other: Self) -> bool {
        let effect = |list: &Self| {
            let mut out = BytesMut::new();
            put_list(Reader::new(list.as_bytes()), &mut out);
            out
        };
        self.as_bytes() == other.as_bytes() || effect(self) == effect(&other)
    }
}

fn put_list(list: Reader<'_>, out: &mut BytesMut) {
    let mut last = None;
    for record in records(list) {
        let action = read_record(record);
        if let Some(write) = BitWrite::of(&action).or_else(|| BitWrite::of_entry(record)) {
            put_write(write, &mut last, out);
            continue;
        }
        last = None;
        if let Some(inner) = inner_actions(record, Form::of(record.peek())) {
            // The first four bytes are the type that all containers share, and the length.
            out.put_u8(OPEN);
            out.put_slice(&record.peek()[4..record.len() - inner.len()]);
            put_list(inner, out);
            out.put_u8(CLOSE);
            continue;
        }
        match &action {
            Action::SetField(set) => {
                let mask = set.mask().map(|mask| trim_zeros(mask));
                out.put_slice(&[WRITE_OPTION, set.field().index()]);
                for bytes in [Some(trim_zeros(set.value())), mask] {
                    out.put_u8(bytes.map_or(u8::MAX, |it| it.len() as u8));
                    out.put_slice(bytes.unwrap_or_default());
                }
            }
            Action::Move(copy) => {
                out.put_u8(COPY);
                put_position(copy.source().field(), copy.source().offset(), out);
                put_position(copy.target().field(), copy.target().offset(), out);
                out.put_u16(copy.source().bits());
            }
            _ => put_with(record, out, Action::encode),
        }
    }
}

/// Neighbouring bits of one 32-bit word of a field, and what is written to them.
#[derive(Clone, Copy)]
struct Run {
    field: Field,
    offset: u16,
    bits: u16,
    value: u32,
    /// Where its piece starts in the effect.
    start: usize,
}

/// One piece for each run, however the actions grouped the bits. `last` is the run that ends `out`.
fn put_write(mut write: BitWrite, last: &mut Option<Run>, out: &mut BytesMut) {
    if write.field == NW_TOS {
        (write.field, write.value, write.mask) = (*IP_DSCP, write.value >> 2, write.mask >> 2);
    }
    let mut mask = write.mask & ones(write.field.bits().into());
    while mask != 0 {
        let first = mask.trailing_zeros();
        let bits = (mask >> first).trailing_ones().min(32 - first % 32);
        let (field, offset) = position(write.field, first as u16);
        let mut run = Run {
            field,
            offset,
            bits: bits as u16,
            value: (write.value >> first & ones(bits as usize)) as u32,
            start: out.len(),
        };
        let adjoins = |it: &Run| (it.field, it.offset + it.bits) == (field, offset);
        if let Some(before) = last.filter(|it| adjoins(it) && offset % 32 != 0) {
            run = Run {
                bits: before.bits + run.bits,
                value: before.value | run.value << before.bits,
                ..before
            };
            out.truncate(run.start);
        }
        out.put_slice(&[WRITE, run.bits as u8, field.index()]);
        out.put_u16(run.offset);
        out.put_u32(run.value);
        *last = Some(run);
        mask &= !(ones(bits as usize) << first);
    }
}

/// The registers of every width count as one long field, whose lowest bits are in the last register.
fn position(field: Field, offset: u16) -> (Field, u16) {
    let (first, count) = field.registers().unwrap_or((field, 1));
    match first.index().checked_sub(REG0.index()) {
        Some(number) if number < REGISTERS => {
            (*REG0, 32 * u16::from(REGISTERS - number - count) + offset)
        }
        _ => (field, offset),
    }
}

fn put_position(field: Field, offset: u16, out: &mut BytesMut) {
    let (field, offset) = position(field, offset);
    out.put_u8(field.index());
    out.put_u16(offset);
}
