//! Writes stored actions and instructions as OpenFlow 1.3, 1.4 or 1.5 takes them.
//!
//! Three actions differ. 1.5 has a masked `set_field` in place of `load`, `copy_field` in place of
//! `move`, and a meter action in place of the instruction. Their forms are in their own files.

use bytes::BytesMut;

use super::coding::records;
use super::instructions::Stage;
use super::prelude::*;
use super::set_field::{BitWrite, LOAD, LOAD_ENTRY, SET_FIELD};
use super::view::{inner_actions, read_record};
use super::{ActionsView, ApplyMeter, Instruction, InstructionsView, Move};
use crate::version::Dialect;
use crate::wire::{EncodeError, Reader, with_length};

/// Which of a flow's first loads continue the one before, because one masked `set_field` in its
/// text became several. It is kept beside the instructions, and never makes two flows differ.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Joins(u64);

impl PartialEq for Joins {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Joins {}

impl std::hash::Hash for Joins {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl Joins {
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// `offsets` are those of the continuing loads in `instructions`, in order.
    pub(crate) fn at(offsets: &[usize], instructions: InstructionsView<'_>) -> Self {
        let loads = (instructions.records()).filter(|it| Form::of(it.peek()) == Some(LOAD));
        let joined = loads
            .zip(0..u64::BITS)
            .map(|(load, index)| u64::from(offsets.binary_search(&load.offset()).is_ok()) << index);
        Self(joined.sum())
    }

    /// Moves on to the next load, and says whether that continues this one.
    fn advance(&mut self) -> bool {
        self.0 >>= 1;
        self.0 & 1 == 1
    }
}

struct Translator {
    dialect: Dialect,
    joins: Joins,
}

impl Translator {
    fn put_list(&mut self, list: Reader<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
        let mut records = records(list);
        while let Some(record) = records.next() {
            let form = Form::of(record.peek());
            if let Some(inner) = inner_actions(record, form) {
                with_length(out, 2, |out| {
                    out.put_slice(&record.peek()[..record.len() - inner.len()]);
                    self.put_list(inner, out)
                })?;
            } else if self.dialect < Dialect::V1_5 {
                self.put_before_1_5(record, form, out)?;
            } else if form == Some(LOAD) {
                let mut write = BitWrite::of_load(record);
                // The marks can outlive the instructions that they were made for.
                while self.joins.advance()
                    && let Some(first) = write
                    && let Some(next) = records.clone().next().and_then(BitWrite::of_load)
                    && next.field == first.field
                {
                    records.next();
                    write = Some(first.and(next));
                }
                match write {
                    Some(write) => write.put_as_set_field(out),
                    None => out.put_slice(record.peek()),
                }
            } else {
                put_for_1_5(record, form, out);
            }
        }
        Ok(())
    }

    fn put_before_1_5(
        &self,
        record: Reader<'_>,
        form: Option<Form>,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        let is_masked = || record.peek()[6] & 1 == 1;
        match form {
            Some(ApplyMeter::FORM | ApplyMeter::MISPLACED) => {
                return Err(EncodeError::lacking(
                    self.dialect,
                    "a meter anywhere but at the start of a flow",
                ));
            }
            Some(Move::COPY_FIELD) => put_with(record, out, Action::encode),
            Some(SET_FIELD) if is_masked() => put_with(record, out, |action, out| match action {
                Action::SetField(set) => set.encode_as_loads(out),
                // Earlier versions have no action that writes no bits.
                _ if BitWrite::of_entry(record).is_some_and(|it| it.mask == 0) => Ok(()),
                other => other.encode(out),
            }),
            _ => out.put_slice(record.peek()),
        }
        Ok(())
    }
}

fn put_for_1_5(record: Reader<'_>, form: Option<Form>, out: &mut BytesMut) {
    let is_load = form == Some(LOAD_ENTRY)
        || form == Some(SET_FIELD) && BitWrite::may_need_mending(record.peek());
    if is_load && let Some(write) = BitWrite::of_entry(record) {
        return write.put_as_set_field(out);
    }
    match form {
        Some(LOAD_ENTRY | Move::NICIRA | Form::COPY_FIELD | ApplyMeter::MISPLACED) => {
            put_with(record, out, |action, out| match action {
                Action::SetField(set) => set.encode_as_set_field(out),
                Action::Move(copy) => copy.encode_as_copy_field(out),
                other => other.encode(out),
            });
        }
        _ => out.put_slice(record.peek()),
    }
}

/// Writes an action in another form. One that cannot have it keeps its bytes, for the switch to judge.
pub(super) fn put_with<'a>(
    record: Reader<'a>,
    out: &mut BytesMut,
    encode: impl FnOnce(&Action<'a>, &mut Encoder<'_>) -> Checked,
) {
    let start = out.len();
    let action = read_record(record);
    if encode(&action, &mut Encoder::new(out, &mut Vec::new(), start)).is_err() {
        out.truncate(start);
        out.put_slice(record.peek());
    }
}

impl ActionsView<'_> {
    pub(crate) fn put_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        let (list, joins) = (Reader::new(self.as_bytes()), Joins::default());
        match dialect {
            Dialect::Stored => {
                out.put_slice(self.as_bytes());
                Ok(())
            }
            _ => Translator { dialect, joins }.put_list(list, out),
        }
    }
}

impl InstructionsView<'_> {
    #[inline]
    pub(crate) fn put_in(
        &self,
        dialect: Dialect,
        joins: Joins,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        if dialect == Dialect::Stored {
            out.put_slice(self.as_bytes());
            return Ok(());
        }
        let mut translator = Translator { dialect, joins };
        let (meter, applied) = self.split_meter();
        let meter_action = meter.filter(|_| dialect == Dialect::V1_5);
        if let (Some(id), None) = (meter, meter_action) {
            Instruction::Meter(id).put(out);
        }
        if meter_action.is_some() || !applied.is_empty() {
            with_length(out, 2, |out| {
                Instruction::ApplyActions(ActionsView::default()).put(out);
                meter_action.inspect(|&id| ApplyMeter::put(id, out));
                translator.put_list(Reader::new(applied.as_bytes()), out)
            })?;
        }
        let (mut meters, mut lists) = (0, 0);
        for (record, inner) in self.containers() {
            match (Stage::of(record.peek()), inner) {
                (Stage::Meter, _) => meters += 1,
                (Stage::Apply, _) => lists += 1,
                (_, None) => out.put_slice(record.peek()),
                (_, Some(inner)) => with_length(out, 2, |out| {
                    out.put_slice(&record.peek()[..record.len() - inner.len()]);
                    translator.put_list(inner, out)
                })?,
            }
        }
        // OpenFlow 1.3 dumps a flow so if 1.5 wrote a meter between its actions.
        if meters > 1 || lists > 1 {
            return Err(EncodeError::lacking(dialect, "an instruction twice"));
        }
        Ok(())
    }
}
