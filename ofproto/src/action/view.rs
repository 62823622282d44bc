//! Encoded lists of actions.

use std::str::FromStr;

use bytes::BytesMut;
use smallvec::SmallVec;

use super::coding::{check_actions, records};
use super::parser::parse_alone;
use super::prelude::*;
use super::{Conntrack, Learn, Output, Resubmit, Unknown};
use crate::port::{NoNames, PortPlace};
use crate::wire::{DecodeError, Reader};

owned_and_view!(Actions, ActionsView, "actions");

impl<'a> ActionsView<'a> {
    /// Checks and takes the rest of the reader.
    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        check_actions(*reader, 1)?;
        Ok(Self(reader.rest()))
    }

    /// The actions, in order.
    pub fn iter(&self) -> List<'a, Action<'a>> {
        List::trusted(self.0)
    }

    /// The actions and, after each, those inside it.
    pub(crate) fn flatten(&self) -> impl Iterator<Item = Action<'a>> + use<'a> {
        all_records(Reader::new(self.0)).map(read_record)
    }

    /// The meters of its `meter` and `controller` actions, which may repeat.
    pub(crate) fn meters(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.flatten().filter_map(|action| match action {
            Action::ApplyMeter(meter) => Some(meter.id()),
            Action::Controller(controller) => Some(controller.meter()).filter(|&id| id != 0),
            _ => None,
        })
    }

    /// Where table numbers lie, counting from the first byte.
    pub(crate) fn table_places(&self) -> impl Iterator<Item = usize> + use<'a> {
        all_records(Reader::new(self.0)).filter_map(table_place)
    }

    /// The groups that it sends to, which may repeat.
    pub(crate) fn groups(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.flatten().filter_map(|action| match action {
            Action::ToGroup(group) => Some(group.id()),
            _ => None,
        })
    }

    pub(crate) fn write(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        let mut items = Options::after(f, "")?;
        items.actions(self.iter(), names)?;
        items.or_drop().map(drop)
    }

    pub(crate) fn put_canonical(&self, out: &mut BytesMut) {
        let mut rest = Decoder::new(Reader::new(self.0), None);
        let mut bytes = self.0;
        while let Ok(action) = Action::read(&mut rest) {
            let start = out.len();
            // An action that the encoder refuses keeps its bytes.
            if action
                .encode(&mut Encoder::new(out, &mut Vec::new(), start))
                .is_err()
            {
                out.truncate(start);
                out.put_slice(&bytes[..bytes.len() - rest.len()]);
            }
            bytes = rest.peek();
        }
    }

    /// Where port numbers lie, counting from the first byte.
    pub(crate) fn port_places(&self) -> Vec<PortPlace> {
        let mut places = Vec::new();
        find_ports(Reader::new(self.0), &mut places);
        places
    }

    /// Appends the list without the outputs whose port lies at an offset that `is_absent` picks.
    pub(crate) fn put_without_outputs(
        &self,
        is_absent: &dyn Fn(usize) -> bool,
        out: &mut BytesMut,
    ) {
        put_edited(Reader::new(self.0), &without_outputs(is_absent), out);
    }
}

/// The records of a checked list and, after each, those inside it.
pub(super) fn all_records(mut rest: Reader<'_>) -> impl Iterator<Item = Reader<'_>> {
    std::iter::from_fn(move || {
        let record = records(rest).next()?;
        let inner = Form::of(record.peek()).and_then(Form::actions_at);
        rest.skip(inner.unwrap_or(record.len())).ok()?;
        Some(record)
    })
}

/// Where an action holds a table's number, if it has one.
pub(super) fn table_place(record: Reader<'_>) -> Option<usize> {
    let at = match read_record(record) {
        Action::Resubmit(it) => it.table().map(|_| Resubmit::TABLE_AT),
        Action::Conntrack(it) => it.table().map(|_| Conntrack::TABLE_AT),
        Action::Learn(_) => Some(Learn::TABLE_AT),
        _ => None,
    };
    Some(record.offset() + at?)
}

pub(super) fn read_record(record: Reader<'_>) -> Action<'_> {
    let action = Decoder::new(record, None).action();
    action.unwrap_or_else(|Opaque| Unknown::trusted(record.peek()).into())
}

impl<'a> Element<'a> for Action<'a> {
    fn read(list: &mut Decoder<'a, '_>) -> Decoded<Self> {
        Ok(read_record(list.record(2)?))
    }
}

/// The actions inside `record`, if it is of a form that holds some.
pub(super) fn inner_actions(mut record: Reader<'_>, form: Option<Form>) -> Option<Reader<'_>> {
    record.skip(form?.actions_at()?).ok()?;
    Some(record)
}

pub(super) fn find_ports(list: Reader<'_>, places: &mut Vec<PortPlace>) {
    for record in records(list) {
        let found = places.len();
        if Decoder::new(record, Some(places)).action().is_err() {
            places.truncate(found);
        } else if let Some(inner) = inner_actions(record, Form::of(record.peek())) {
            find_ports(inner, places);
        }
    }
}

/// Copies, changes or leaves out an action that holds no others. It must not make it longer.
pub(super) type Edit<'e> = &'e dyn Fn(Reader<'_>, &mut BytesMut);

pub(super) fn without_outputs(
    is_absent: &dyn Fn(usize) -> bool,
) -> impl Fn(Reader<'_>, &mut BytesMut) {
    |record, out| {
        let port_at = record.offset() + Output::FORM.header_length();
        if Form::of(record.peek()) != Some(Output::FORM) || !is_absent(port_at) {
            out.put_slice(record.peek());
        }
    }
}

fn put_edited(list: Reader<'_>, edit: Edit<'_>, out: &mut BytesMut) {
    for record in records(list) {
        match inner_actions(record, Form::of(record.peek())) {
            Some(inner) => drop(put_edited_container(record, inner, edit, out)),
            None => edit(record, out),
        }
    }
}

/// Copies an action or instruction that ends with the list `inner`. Returns the list's new length.
pub(super) fn put_edited_container(
    container: Reader<'_>,
    inner: Reader<'_>,
    edit: Edit<'_>,
    out: &mut BytesMut,
) -> Option<usize> {
    let header = &container.peek()[..container.len() - inner.len()];
    put_container(header, out, |out| put_edited(inner, edit, out))
}

/// Writes `header` and the list that `inner` writes, and mends the header's length. Returns the
/// list's length, or `None` if it is too long.
pub(super) fn put_container(
    header: &[u8],
    out: &mut BytesMut,
    inner: impl FnOnce(&mut BytesMut),
) -> Option<usize> {
    let start = out.len();
    out.put_slice(header);
    inner(out);
    Encoder::new(out, &mut Vec::new(), start).end(start).ok()?;
    Some(out.len() - start - header.len())
}

impl<'a> IntoIterator for ActionsView<'a> {
    type Item = Action<'a>;
    type IntoIter = List<'a, Action<'a>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl FromStr for Actions {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Self> {
        let bytes = parse_alone(text, |parser, text| parser.actions(text))?;
        Ok(Self(SmallVec::from_slice(&bytes)))
    }
}
