//! The framing of actions, and the parts that their wire forms share.

use std::ops::{Deref, DerefMut};

use bytes::BytesMut;

use super::MAX_NESTING;
use super::prelude::*;
use super::registry::DECODERS;
use crate::field::Header;
use crate::port::{NamedPort, PORT_RANGE_HELP, PortPlace, PortUse};
use crate::wire::{DecodeError, NICIRA, ONF, Reader, length_field, padding};

const EXPERIMENTER: u16 = 0xffff;
const ONF_COPY_FIELD: u16 = 3200;

// Standard types, Nicira subtypes and ONF's one action share one range of small codes.
const FIRST_NICIRA_CODE: u16 = 32;
const COPY_FIELD_CODE: u16 = FIRST_NICIRA_CODE + 256;

/// One layout of an action or an instruction on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Form {
    code: u16,
    /// With the header and the padding.
    length: u8,
    tail: Tail,
}

/// What may follow the fixed part of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tail {
    Nothing,
    Data,
    Actions,
}

impl Form {
    pub(super) const CODES: usize = COPY_FIELD_CODE as usize + 1;
    pub(super) const COPY_FIELD: Self = Self::standard(COPY_FIELD_CODE, 24).or_longer();

    pub(super) const fn standard(code: u16, length: u8) -> Self {
        let tail = Tail::Nothing;
        Self { code, length, tail }
    }

    pub(super) const fn nicira(subtype: u8, length: u8) -> Self {
        Self::standard(FIRST_NICIRA_CODE + subtype as u16, length)
    }

    pub(super) const fn or_longer(mut self) -> Self {
        self.tail = Tail::Data;
        self
    }

    pub(super) const fn then_actions(mut self) -> Self {
        self.tail = Tail::Actions;
        self
    }

    pub(super) const fn code(self) -> usize {
        self.code as usize
    }

    /// The form of a whole action, if this crate knows it.
    #[inline]
    pub(super) fn of(action: &[u8]) -> Option<Self> {
        let code = match *action {
            [0, kind, ..] if u16::from(kind) < FIRST_NICIRA_CODE => kind.into(),
            [0xff, 0xff, _, _, a, b, c, d, high, low, ..] => {
                let experimenter = u32::from_be_bytes([a, b, c, d]);
                match (experimenter, u16::from_be_bytes([high, low])) {
                    (NICIRA, subtype @ ..256) => FIRST_NICIRA_CODE + subtype,
                    (ONF, ONF_COPY_FIELD) => COPY_FIELD_CODE,
                    _ => return None,
                }
            }
            _ => return None,
        };
        DECODERS[usize::from(code)].map(|(form, _)| form)
    }

    /// Whether a list may hold one of these forms. It only looks for their codes, wherever a record
    /// could start, which is many times faster than reading the records.
    #[inline]
    pub(super) fn may_be_in<const N: usize>(forms: [&[Self]; N], list: &[u8]) -> bool {
        let has = |code: u16, length: u16| {
            let fits = |it: &Self| it.tail != Tail::Nothing || u16::from(it.length) == length;
            (forms.iter()).any(|kind| kind.iter().any(|it| it.code == code && fits(it)))
        };
        let mut words = list.as_chunks::<8>().0.iter().enumerate();
        words.any(|(index, &[high, low, a, b, ..])| {
            let code = match u16::from_be_bytes([high, low]) {
                code @ ..FIRST_NICIRA_CODE => Some(code),
                EXPERIMENTER => Self::of(&list[8 * index..]).map(|it| it.code),
                _ => None,
            };
            code.is_some_and(|code| has(code, u16::from_be_bytes([a, b])))
        })
    }

    pub(super) fn header_length(self) -> usize {
        if self.code < FIRST_NICIRA_CODE { 4 } else { 10 }
    }

    /// Where the actions inside it begin, if it holds any.
    pub(super) fn actions_at(self) -> Option<usize> {
        (self.tail == Tail::Actions).then_some(self.length.into())
    }

    /// Checks a record's length, and any actions inside it, which lie `depth` lists deep.
    #[inline]
    pub(super) fn check(self, mut record: Reader<'_>, depth: usize) -> Result<(), DecodeError> {
        let length = usize::from(self.length);
        if record.len() < length || (record.len() > length && self.tail == Tail::Nothing) {
            return Err(record.error("wrong length for an action or instruction of its type"));
        }
        if self.tail == Tail::Actions {
            record.skip(length)?;
            check_actions(record, depth)?;
        }
        Ok(())
    }
}

/// Takes the next action or instruction.
#[inline]
pub(super) fn take_record<'a>(list: &mut Reader<'a>) -> Result<Reader<'a>, DecodeError> {
    let record = list.record(2)?;
    match record.len() % 8 {
        0 => Ok(record),
        _ => Err(record.error("length that is not a multiple of 8")),
    }
}

/// The actions or instructions of a checked list.
pub(super) fn records(mut list: Reader<'_>) -> impl Iterator<Item = Reader<'_>> + Clone {
    std::iter::from_fn(move || (!list.is_empty()).then(|| list.record(2).ok())?)
}

/// Checks the framing of a list that lies `depth` lists deep, counting itself.
pub(super) fn check_actions(mut list: Reader<'_>, depth: usize) -> Result<(), DecodeError> {
    if depth > MAX_NESTING {
        return Err(list.error("actions nested too deep"));
    }
    while !list.is_empty() {
        let record = take_record(&mut list)?;
        if let Some(form) = Form::of(record.peek()) {
            form.check(record, depth + 1)?;
        }
    }
    Ok(())
}

/// A well-framed action that has no typed form, such as one that uses an unknown field.
#[derive(Debug)]
pub(super) struct Opaque;

pub(super) type Decoded<T> = Result<T, Opaque>;

impl From<DecodeError> for Opaque {
    fn from(_: DecodeError) -> Self {
        Self
    }
}

/// Reads the body of an action and, if asked, notes where it finds port numbers.
pub(super) struct Decoder<'a, 'p> {
    reader: Reader<'a>,
    places: Option<&'p mut Vec<PortPlace>>,
}

impl<'a, 'p> Decoder<'a, 'p> {
    pub(super) fn new(reader: Reader<'a>, places: Option<&'p mut Vec<PortPlace>>) -> Self {
        Self { reader, places }
    }

    /// Reads a whole action.
    pub(super) fn action(mut self) -> Decoded<Action<'a>> {
        let form = Form::of(self.peek()).ok_or(Opaque)?;
        self.skip(form.header_length())?;
        let action = Action::decode(form, &mut self)?;
        self.zeros(self.len())?;
        Ok(action)
    }

    /// Skips padding. A later switch may give it a meaning, so it must be zero.
    pub(super) fn zeros(&mut self, count: usize) -> Decoded<()> {
        let is_zero = self.take(count)?.iter().all(|&byte| byte == 0);
        if is_zero { Ok(()) } else { Err(Opaque) }
    }

    /// Notes that a port number lies `ahead` bytes on.
    pub(super) fn note_port(&mut self, ahead: usize, usage: PortUse) {
        if let Some(places) = &mut self.places {
            let offset = self.reader.offset() + ahead;
            places.push(PortPlace { offset, usage });
        }
    }

    pub(super) fn port16(&mut self) -> Decoded<Port> {
        self.note_port(0, PortUse::Narrow);
        Ok(PortNo::from_u16(self.u16()?).into())
    }

    pub(super) fn header(&mut self) -> Decoded<Header> {
        let header = Header::parse(self.peek()).ok_or(Opaque)?;
        self.skip(header.size())?;
        Ok(header)
    }

    /// A field's header without a value.
    pub(super) fn field(&mut self) -> Decoded<Field> {
        let header = self.header()?;
        if header.is_masked() {
            return Err(Opaque);
        }
        header.field().ok_or(Opaque)
    }

    /// A field's header, as the given bits of that field.
    pub(super) fn subfield(&mut self, offset: u16, bits: u16) -> Decoded<Subfield> {
        Subfield::new(self.field()?, offset, bits).ok_or(Opaque)
    }

    /// A packed offset and width, then a 4-byte header.
    pub(super) fn packed_subfield(&mut self) -> Decoded<Subfield> {
        let packed = self.u16()?;
        unpack(self.short_field()?, packed)
    }

    /// A header in a place that has room for 4 bytes only.
    pub(super) fn short_field(&mut self) -> Decoded<Field> {
        Decoder::new(self.sub(4)?, None).field()
    }
}

/// Bits of `field`, from an offset in the upper ten bits and a width less one in the lower six.
pub(super) fn unpack(field: Field, packed: u16) -> Decoded<Subfield> {
    Subfield::new(field, packed >> 6, (packed & 0x3f) + 1).ok_or(Opaque)
}

impl<'a> Deref for Decoder<'a, '_> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl DerefMut for Decoder<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}

/// Whether the field's header is the usual 4 bytes, with no experimenter's id.
pub(super) fn has_short_header(field: Field) -> bool {
    field.nxm_header().is_some_and(|header| header.size() == 4)
}

/// The field's header, or the refusal of a field that only a match can name.
pub(super) fn usable_header(field: Field, header: Option<Header>) -> Checked<Header> {
    header.ok_or_else(|| {
        let message = format!("an action cannot use {field}");
        BuildError::new(message, "use `vlan_vid`, `vlan_pcp` or `vlan_tci`")
    })
}

/// Appends actions to a buffer, and notes where named ports go.
pub(super) struct Encoder<'o> {
    out: &'o mut BytesMut,
    ports: &'o mut Vec<NamedPort>,
    /// Where the outermost list begins in `out`. Places count from there.
    base: usize,
    depth: usize,
}

impl<'o> Encoder<'o> {
    pub(super) fn new(out: &'o mut BytesMut, ports: &'o mut Vec<NamedPort>, base: usize) -> Self {
        Self {
            out,
            ports,
            base,
            depth: 1,
        }
    }

    /// How many lists deep the next action lies, counting the outermost.
    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// Writes a header, whatever `body` writes, and padding.
    #[inline]
    pub(super) fn record(
        &mut self,
        form: Form,
        body: impl FnOnce(&mut Self) -> Checked,
    ) -> Checked {
        let start = self.begin(form);
        body(self)?;
        let written = self.len() - start;
        let missing = usize::from(form.length).saturating_sub(written);
        if let zeros @ 1.. = missing.max(padding(written)) {
            self.put_bytes(0, zeros);
        }
        self.end(start)
    }

    #[inline]
    fn begin(&mut self, form: Form) -> usize {
        let start = self.len();
        let (vendor, subtype) = match form.code {
            ..FIRST_NICIRA_CODE => {
                self.put_u32(u32::from(form.code) << 16);
                return start;
            }
            COPY_FIELD_CODE => (ONF, ONF_COPY_FIELD),
            code => (NICIRA, code - FIRST_NICIRA_CODE),
        };
        self.put_u64(u64::from(EXPERIMENTER) << 48 | u64::from(vendor));
        self.put_u16(subtype);
        start
    }

    /// Makes the record that begins at `start` reach to the end of the buffer.
    #[inline]
    pub(super) fn end(&mut self, start: usize) -> Checked {
        self.check_size()?;
        let length = length_field(self.len() - start).map_err(|_| too_large())?;
        self.out[start + 2..start + 4].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }

    /// Stops an endless list as soon as no message could hold it.
    #[inline]
    pub(super) fn check_size(&self) -> Checked {
        length_field(self.len() - self.base)
            .map(drop)
            .map_err(|_| too_large())
    }

    pub(super) fn descend(&mut self) -> Checked {
        self.depth += 1;
        ensure!(
            self.depth <= MAX_NESTING,
            "actions are nested more than {MAX_NESTING} deep",
            "move the inner actions to another table, and `resubmit` to it"
        );
        Ok(())
    }

    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Writes the actions inside another.
    pub(super) fn nested<'a>(&mut self, mut actions: List<'a, Action<'a>>) -> Checked {
        self.descend()?;
        actions.try_for_each(|action| action.encode(self))?;
        self.ascend();
        Ok(())
    }

    /// Notes that the number of a named port is written next.
    pub(super) fn note_name(&mut self, name: &std::sync::Arc<str>, usage: PortUse) {
        let offset = self.len() - self.base;
        let (place, name) = (PortPlace { offset, usage }, name.clone());
        self.ports.push(NamedPort { place, name });
    }

    /// Notes that the next record continues the last, as part of one masked `set_field`.
    pub(super) fn note_joined(&mut self) {
        self.note_name(&std::sync::Arc::default(), PortUse::Joined);
    }

    /// Notes that the number of a named table lies `ahead` bytes into the next record.
    pub(super) fn note_table(&mut self, name: std::sync::Arc<str>, ahead: usize) {
        let (offset, usage) = (self.len() - self.base + ahead, PortUse::Table);
        let place = PortPlace { offset, usage };
        self.ports.push(NamedPort { place, name });
    }

    pub(super) fn port(&mut self, port: &Port, usage: PortUse) -> Checked {
        match port {
            Port::Name(name) => self.note_name(name, usage),
            Port::Number(number) => ensure!(
                number.to_u16().is_some(),
                "port {number} is out of range",
                "{PORT_RANGE_HELP}"
            ),
        }
        match usage {
            PortUse::Narrow => self.put_u16(port.number().to_u16().unwrap_or(u16::MAX)),
            _ => self.put_u32(port.number().get()),
        }
        Ok(())
    }

    pub(super) fn port16(&mut self, port: &Port) -> Checked {
        self.port(port, PortUse::Narrow)
    }

    /// A field's header without a value.
    pub(super) fn field(&mut self, field: Field) -> Checked {
        usable_header(field, field.nxm_header())?.put(self.out);
        Ok(())
    }

    /// A header in a place that has room for 4 bytes only.
    pub(super) fn short_field(&mut self, field: Field) -> Checked {
        let start = self.len();
        self.field(field)?;
        ensure!(
            self.len() - start == 4,
            "this action cannot use {field}",
            "use a register here, and `move` between the two"
        );
        Ok(())
    }

    /// Writes the offset in the upper ten bits of 16, and the width less one in the lower six.
    pub(super) fn packed_bits(&mut self, bits: Subfield) -> Checked {
        ensure!(
            bits.bits() <= 64,
            "{bits} is too wide for this action",
            "give at most 64 bits"
        );
        self.put_u16(bits.offset() << 6 | (bits.bits() - 1));
        Ok(())
    }

    /// A packed offset and width, then a 4-byte header.
    pub(super) fn packed_subfield(&mut self, bits: Subfield) -> Checked {
        self.packed_bits(bits)?;
        self.short_field(bits.field())
    }
}

fn too_large() -> BuildError {
    BuildError::new(
        "the actions do not fit in an OpenFlow message, which holds at most 65535 bytes",
        "split them between flows that `resubmit` joins",
    )
}

impl Deref for Encoder<'_> {
    type Target = BytesMut;

    fn deref(&self) -> &BytesMut {
        self.out
    }
}

impl DerefMut for Encoder<'_> {
    fn deref_mut(&mut self) -> &mut BytesMut {
        self.out
    }
}
