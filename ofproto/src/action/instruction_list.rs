//! Encoded lists of instructions.

use std::str::FromStr;

use bytes::BytesMut;
use smallvec::SmallVec;

use super::coding::{records, take_record};
use super::instructions::Stage;
use super::parser::parse_alone;
use super::prelude::*;
use super::view::{
    Edit, all_records, find_ports, inner_actions, put_container, put_edited_container, table_place,
    without_outputs,
};
use super::{ActionsView, ApplyMeter, Controller, Instruction, ToGroup};
use crate::port::{NoNames, PortPlace};
use crate::wire::{DecodeError, Reader};

owned_and_view!(Instructions, InstructionsView, "instructions");

impl<'a> InstructionsView<'a> {
    /// Checks and takes the rest of the reader.
    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let bytes = reader.peek();
        while !reader.is_empty() {
            let record = take_record(reader)?;
            if let Some(form) = Stage::of(record.peek()).form() {
                form.check(record, 1)?;
            }
        }
        Ok(Self(bytes))
    }

    /// The instructions, in their order on the wire.
    pub fn iter(&self) -> impl Iterator<Item = Instruction<'a>> + Clone + use<'a> {
        records(Reader::new(self.0)).map_while(|record| Instruction::decode(record).ok())
    }

    /// The actions that run at once.
    pub fn applied(&self) -> ActionsView<'a> {
        let apply = self.iter().find(|each| each.stage() == Stage::Apply);
        apply.and_then(|each| each.actions()).unwrap_or_default()
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        let mut all: SmallVec<[_; 6]> = self.iter().collect();
        all.sort_by_key(Instruction::stage);
        all.into_iter()
    }

    /// Every action, however deep.
    pub(crate) fn flatten(&self) -> impl Iterator<Item = Action<'a>> + use<'a> {
        self.lists().flat_map(|actions| actions.flatten())
    }

    /// The groups that it sends to, which may repeat.
    pub(crate) fn groups(&self) -> impl Iterator<Item = u32> + use<'a> {
        let lists = self.unless_lacking([ToGroup::FORMS]).lists();
        lists.flat_map(|actions| actions.groups())
    }

    /// An empty list if this one plainly has none of these forms.
    #[inline]
    fn unless_lacking<const N: usize>(&self, forms: [&[Form]; N]) -> Self {
        match Form::may_be_in(forms, self.0) {
            true => *self,
            false => Self::default(),
        }
    }

    /// The meter that comes before all actions, as an instruction or as the first of them, and the
    /// actions after it.
    pub(crate) fn split_meter(&self) -> (Option<u32>, ActionsView<'a>) {
        let (mut meter, mut applied) = (None, None);
        for instruction in self.iter() {
            match instruction {
                Instruction::Meter(id) => meter = meter.or(Some(id)),
                Instruction::ApplyActions(actions) => applied = applied.or(Some(actions)),
                _ => {}
            }
        }
        let applied = applied.unwrap_or_default();
        match ApplyMeter::split_first(applied.as_bytes()) {
            Some((id, rest)) if meter.is_none() => (Some(id), ActionsView::trusted(rest)),
            _ => (meter, applied),
        }
    }

    /// Every meter that it uses, which may repeat.
    pub(crate) fn meters(&self) -> impl Iterator<Item = u32> + use<'a> {
        let own = Stage::Meter.form();
        let list = self.unless_lacking([own.as_slice(), ApplyMeter::FORMS, Controller::FORMS]);
        list.iter().flat_map(|each| {
            let own = match each {
                Instruction::Meter(id) => Some(id),
                _ => None,
            };
            own.into_iter()
                .chain(each.actions().unwrap_or_default().meters())
        })
    }

    /// Every action's record, however deep, with its offset.
    pub(super) fn records(&self) -> impl Iterator<Item = Reader<'a>> + use<'a> {
        let lists = self.containers().filter_map(|(_, inner)| inner);
        lists.flat_map(all_records)
    }

    /// Where table numbers lie, counting from the first byte.
    pub(crate) fn table_places(&self) -> Vec<usize> {
        let mut places = Vec::new();
        for (record, inner) in self.containers() {
            places.extend(
                inner
                    .into_iter()
                    .flat_map(all_records)
                    .filter_map(table_place),
            );
            if Stage::of(record.peek()) == Stage::Goto {
                places.push(record.offset() + Instruction::TABLE_AT);
            }
        }
        places
    }

    fn lists(&self) -> impl Iterator<Item = ActionsView<'a>> + use<'a> {
        self.iter().filter_map(|each| each.actions())
    }

    /// Each instruction, and the actions inside it if it holds any, with their offsets.
    pub(super) fn containers(
        &self,
    ) -> impl Iterator<Item = (Reader<'a>, Option<Reader<'a>>)> + use<'a> {
        records(Reader::new(self.0)).map(|record| {
            (
                record,
                inner_actions(record, Stage::of(record.peek()).form()),
            )
        })
    }

    pub(crate) fn write(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let mut items = Options::after(f, "")?;
        self.in_order()
            .try_for_each(|each| each.print(&mut items, names))?;
        items.or_drop().map(drop)
    }

    pub(crate) fn put_canonical(&self, out: &mut BytesMut) {
        let mut is_first = true;
        for mut instruction in self.in_order() {
            if let Instruction::ApplyActions(actions) = instruction
                && let Some((id, rest)) = ApplyMeter::split_first(actions.as_bytes())
                && is_first
            {
                Instruction::Meter(id).put(out);
                instruction = Instruction::ApplyActions(ActionsView::trusted(rest));
            }
            is_first = false;
            let start = out.len();
            let (Some(actions), Some(form)) = (instruction.actions(), instruction.stage().form())
            else {
                instruction.put(out);
                continue;
            };
            let header = ((form.code() as u64) << 48).to_be_bytes();
            match put_container(&header, out, |out| actions.put_canonical(out)) {
                Some(0) => out.truncate(start),
                Some(_) => {}
                None => {
                    out.truncate(start);
                    instruction.put(out);
                }
            }
        }
    }

    /// Where port numbers lie, counting from the first byte.
    pub(crate) fn port_places(&self) -> Vec<PortPlace> {
        let mut places = Vec::new();
        for actions in self.containers().filter_map(|(_, inner)| inner) {
            find_ports(actions, &mut places);
        }
        places
    }

    /// Appends the list without the outputs whose port lies at an offset that `is_absent` picks.
    pub(crate) fn put_without_outputs(
        &self,
        is_absent: &dyn Fn(usize) -> bool,
        out: &mut BytesMut,
    ) {
        self.put_edited(&without_outputs(is_absent), out);
    }

    /// The list without each mask that covers the whole of a tunnel option, if it has any.
    /// `length` gives the length in bytes of each `tun_metadata` field that is mapped.
    pub(crate) fn without_full_option_masks(
        &self,
        length: impl Fn(Field) -> Option<usize>,
    ) -> Option<BytesMut> {
        let unmasked = |action: Action<'_>| match action {
            Action::SetField(set) => set.without_mask_of(length(set.field())?),
            _ => None,
        };
        self.flatten().find_map(unmasked)?;
        let mut out = BytesMut::new();
        let edit = |record: Reader<'_>, out: &mut BytesMut| {
            let shorter = Decoder::new(record, None).action().ok().and_then(unmasked);
            out.put_slice(shorter.as_deref().unwrap_or(record.peek()));
        };
        self.put_edited(&edit, &mut out);
        Some(out)
    }

    fn put_edited(&self, edit: Edit<'_>, out: &mut BytesMut) {
        for (record, inner) in self.containers() {
            let start = out.len();
            match inner.map(|inner| put_edited_container(record, inner, edit, out)) {
                Some(Some(0)) => out.truncate(start),
                Some(_) => {}
                None => out.put_slice(record.peek()),
            }
        }
    }
}

impl FromStr for Instructions {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Self> {
        let bytes = parse_alone(text, |parser, text| parser.instructions(text, None))?;
        Ok(Self(SmallVec::from_slice(&bytes)))
    }
}
