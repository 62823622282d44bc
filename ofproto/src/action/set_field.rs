//! Actions that write a constant to a field.

use bytes::BytesMut;

use super::Value;
use super::coding::{has_short_header, usable_header};
use super::context::writable;
use super::prelude::*;
use crate::field::{
    ARP_OP, FieldValue, Header, IN_PORT, IN_PORT_OXM, NSH_TTL, NW_TOS, TypedField, VLAN_TCI,
    VLAN_VID, ValueBytes, ones, parse_value, to_number, trim_zeros, write_hex, write_value,
};
use crate::wire::{Reader, padding};

/// The bit of `vlan_vid` and `vlan_tci` which says that there is a tag.
pub(super) const VLAN_PRESENT: u16 = 0x1000;

pub(super) const SET_FIELD: Form = Form::standard(25, 8).or_longer();
pub(super) const LOAD: Form = Form::nicira(7, 24);
/// `load` for fields with a long header or a variable length. It holds a value and a mask.
pub(super) const LOAD_ENTRY: Form = Form::nicira(33, 16).or_longer();

fn needs_load_entry(field: Field) -> bool {
    field.is_variable_length() || !has_short_header(field)
}

/// Checks a write to `field`; `sets_vlan_present` is what it makes of that bit in `vlan_tci`.
#[inline]
fn check_write(field: Field, sets_vlan_present: bool, context: &mut Context) -> Checked {
    context.require_field(field)?;
    if field == VLAN_VID {
        context.require(field.name(), Prerequisite::Vlan)?;
    } else if field == VLAN_TCI {
        context.change(|layers| layers.has_vlan = sets_vlan_present);
    }
    Ok(())
}

/// `set_field:VALUE[/MASK]->FIELD`: writes a field.
///
/// Only OpenFlow 1.5 has a masked form, so for most fields a mask makes it a [`Load`] for each run
/// of bits. In 1.5 they are sent as one action again.
#[derive(Clone, Debug, PartialEq)]
pub struct SetField<'a> {
    field: Field,
    value: Value<'a>,
    mask: Option<Value<'a>>,
    /// Whether the switch knows it as a `load`, which it keeps apart from `set_field`.
    is_load: bool,
    /// Whether OpenFlow 1.5 dumped it with a mask that no single `load` has.
    keeps_mask: bool,
}

impl<'a> SetField<'a> {
    /// Writes the whole field. A value of `vlan_vid` includes the bit 0x1000.
    pub fn new<T: FieldValue>(field: TypedField<T>, value: T) -> Self {
        Self::untyped(field.field(), Value::of(field, value))
    }

    /// Writes the bits that are set in `mask`.
    pub fn masked<T: FieldValue>(field: TypedField<T>, value: T, mask: T) -> Self {
        Self::new(field, value).with_mask(Some(Value::of(field, mask)))
    }

    /// Writes the whole of a field that is chosen at run time.
    pub fn untyped(field: Field, value: Value<'a>) -> Self {
        Self {
            field,
            value,
            mask: None,
            is_load: false,
            keeps_mask: false,
        }
    }

    /// The field.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The new value.
    pub fn value(&self) -> &Value<'a> {
        &self.value
    }

    /// The bits to write, unless it writes them all.
    pub fn mask(&self) -> Option<&Value<'a>> {
        self.mask.as_ref()
    }

    fn with_mask(mut self, mask: Option<Value<'a>>) -> Self {
        let is_exact = |mask: &Value<'_>| {
            mask.len() == self.field.bytes() && mask.iter().all(|&byte| byte == 0xff)
        };
        self.is_load |= mask.as_ref().is_some_and(|mask| !is_exact(mask));
        self.mask = mask.filter(|mask| !is_exact(mask));
        self
    }

    /// Whether it is a `set_field` of the whole field in every version.
    pub(super) fn is_plain(&self) -> bool {
        self.mask.is_none() && !self.is_load
    }

    /// Whether only OpenFlow 1.5 can have written it as one action.
    pub(super) fn keeps_mask(&self) -> bool {
        self.keeps_mask
    }

    /// Its wire form with no mask, if the mask is just the low `length` bytes.
    pub(super) fn without_mask_of(&self, length: usize) -> Option<BytesMut> {
        let mask = trim_zeros(self.mask.as_ref()?);
        if mask.len() != length || mask.iter().any(|&byte| byte != 0xff) {
            return None;
        }
        let (unmasked, mut out) = (self.clone().with_mask(None), BytesMut::new());
        unmasked
            .encode(&mut Encoder::new(&mut out, &mut Vec::new(), 0))
            .ok()?;
        Some(out)
    }

    /// If `action` writes a `tun_metadata` field, the field's number and the value's length.
    pub(crate) fn of_option(action: Action<'_>) -> Option<(u8, usize)> {
        match action {
            Action::SetField(set) => Some((set.field.option_number()?, set.value.len())),
            _ => None,
        }
    }

    /// `load` of a value that fits `target`, in the form that any field and width can take.
    fn loading(target: Subfield, value: &Value<'_>) -> Self {
        let length = target.field().bytes();
        let spread = |bit: &dyn Fn(u16) -> bool| {
            let mut bytes = ValueBytes::from_elem(0, length);
            for index in (0..target.bits()).filter(|&index| bit(index)) {
                let at = usize::from(target.offset() + index);
                bytes[length - 1 - at / 8] |= 1 << (at % 8);
            }
            Value::owned(bytes, None)
        };
        let mut action = Self::untyped(target.field(), spread(&|index| value.bit(index)));
        action.is_load = true;
        action.with_mask(Some(spread(&|_| true)))
    }

    /// The runs of bits that it writes, lowest first, none longer than `limit`.
    pub(crate) fn runs(&self, limit: u16) -> impl Iterator<Item = Subfield> {
        let is_written = |&bit: &u16| self.mask.as_ref().is_none_or(|mask| mask.bit(bit));
        let (mut next, end) = (0, self.field.bits());
        std::iter::from_fn(move || {
            let first = (next..end).find(is_written)?;
            let bits = (first..end)
                .take(limit.into())
                .take_while(is_written)
                .count() as u16;
            next = first + bits;
            Subfield::new(self.field, first, bits)
        })
    }

    /// The loads that stand for it on the wire, if any do.
    fn loads(&self) -> Option<impl Iterator<Item = Load>> {
        (self.is_load && !self.keeps_mask && !needs_load_entry(self.field)).then(|| {
            self.runs(64).map(|run| {
                let value = to_number(&self.value) >> run.offset() & ones(run.bits().into());
                Load::new(run, value as u64)
            })
        })
    }

    fn emit(self, parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        // The switch gets separate loads and checks each, so they are checked one by one here too.
        if let Some(mut loads) = self.loads().map(Iterator::enumerate) {
            writable(self.field).map_err(|why| why.at(item.text))?;
            return loads.try_for_each(|(index, load)| {
                if index > 0 {
                    parser.out.note_joined();
                }
                parser.emit(item, load)
            });
        }
        parser.emit(item, self)
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
        let (value, name) = syntax::arrow(item.value, "set_field:VALUE->FIELD")?;
        let field = Field::parse(name).map_err(|error| {
            if name.contains('[') {
                error.with_help("to write some of a field's bits, use `load` or a mask")
            } else {
                error
            }
        })?;
        writable(field).map_err(|why| why.at(name))?;
        let parsed = parse_value(field, value)?;
        SetField::untyped(field, Value::owned(parsed.value, parsed.port_name))
            .with_mask(parsed.mask.map(|mask| Value::owned(mask, None)))
            .emit(parser, item)
    }

    /// Refuses what the switch refuses in a `set_field`, though not in a `load`.
    fn check_whole_value(&self) -> Checked {
        let (field, number) = (self.field, to_number(&self.value));
        ensure!(
            field != IN_PORT_OXM,
            "`set_field` cannot write {field}",
            "write in_port"
        );
        if !field.is_variable_length() {
            let refuse =
                |help| BuildError::new(format!("the value is out of range for {field}"), help);
            field.check_value(number).map_err(refuse)?;
        }
        let tagged = number | u128::from(VLAN_PRESENT);
        ensure!(
            field != VLAN_VID || number == tagged,
            "a value of vlan_vid must include 0x1000, which says that there is a tag",
            "write {tagged}, or use `mod_vlan_vid:{number}`"
        );
        Ok(())
    }

    fn put_entry(&self, form: Form, out: &mut Encoder<'_>) -> Checked {
        let field = self.field;
        let header = if form == LOAD_ENTRY {
            field.nxm_header()
        } else {
            field.oxm_header()
        };
        let length = if field.is_variable_length() {
            let widest = self.mask.as_ref().unwrap_or(&self.value);
            widest.width().div_ceil(8)
        } else {
            field.bytes()
        };
        let header = usable_header(field, header)?.with_value_len(length, self.mask.is_some());
        out.record(form, |out| {
            header.put(&mut **out);
            let start = out.len();
            self.value.put(field, length, out);
            if let Some(mask) = &self.mask {
                mask.put(field, length, out);
                let (value, mask) = out[start..].split_at_mut(length);
                for (value, mask) in std::iter::zip(value, mask) {
                    *value &= *mask;
                }
            }
            Ok(())
        })
    }

    /// Writes it as OpenFlow 1.5 takes it.
    pub(super) fn encode_as_set_field(&self, out: &mut Encoder<'_>) -> Checked {
        match BitWrite::of_set_field(self) {
            Some(write) => write.put_as_set_field(out),
            None => self.put_entry(SET_FIELD, out)?,
        }
        Ok(())
    }

    /// Writes it as a version with no masked `set_field` takes it, or with none at all.
    pub(super) fn encode_as_loads(&self, out: &mut Encoder<'_>) -> Checked {
        let (is_load, keeps_mask) = (true, false);
        Self {
            is_load,
            keeps_mask,
            ..self.clone()
        }
        .encode(out)
    }

    /// Prints it as one `load`, if it writes one run of bits.
    fn print_as_load(&self, f: &mut Formatter<'_>) -> Option<fmt::Result> {
        let mut runs = self.runs(u16::MAX);
        let (Some(run), None) = (runs.next(), runs.next()) else {
            return None;
        };
        let byte = |low: u16| {
            let bits = (low..run.bits().min(low + 8)).rev();
            bits.fold(0, |byte, bit| {
                byte << 1 | u8::from(self.value.bit(run.offset() + bit))
            })
        };
        let value: ValueBytes = (0..run.bits()).step_by(8).rev().map(byte).collect();
        Some(print_load(f, &value, run))
    }
}

pub(super) fn print_load(f: &mut Formatter<'_>, value: &[u8], target: Subfield) -> fmt::Result {
    f.write_str("load:")?;
    write_hex(f, value)?;
    write!(f, "->{target}")
}

impl<'a> Kind<'a> for SetField<'a> {
    const FORMS: &'static [Form] = &[SET_FIELD, LOAD_ENTRY];
    const SYNTAX: &'static [Syntax] = &[("set_field", Self::parse)];

    fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let header = body.header()?;
        let field = header.field().ok_or(Opaque)?;
        if form == SET_FIELD && field.is_port() && !header.is_masked() {
            body.note_port(0, field.port_use());
        }
        let mut action = Self::untyped(field, body.take(header.value_len())?.into());
        if form == SET_FIELD && !header.is_masked() {
            return Ok(action);
        }
        action.is_load = form == LOAD_ENTRY;
        if header.is_masked() {
            let mask = body.take(header.value_len())?;
            // The switch refuses such a value, so it must not pass for one that it takes.
            if std::iter::zip(action.value.iter(), mask).any(|(value, mask)| value & !mask != 0) {
                return Err(Opaque);
            }
            action = action.with_mask(Some(mask.into()));
        }
        // A write to no bits, or to bits beyond the last subfield, has no text form.
        let reach = action.mask.as_ref().map_or(8 * field.bytes(), Value::width);
        let last = usize::from(field.bits()) + usize::from(form == SET_FIELD && field == VLAN_VID);
        let has_text_form = (1..=last).contains(&reach) || !action.is_load;
        if form == SET_FIELD && action.is_load && !needs_load_entry(field) {
            action.keeps_mask = action.runs(64).count() != 1;
        }
        has_text_form.then_some(action).ok_or(Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let field = self.field;
        writable(field)?;
        let fits =
            |value: &Value<'_>| value.len() <= field.bytes() || value.width() <= 8 * field.bytes();
        let bytes = field.bytes();
        ensure!(
            fits(&self.value) && self.mask.as_ref().is_none_or(fits),
            "the value is out of range for {field}",
            "it holds {bytes} bytes"
        );
        if !self.is_load {
            self.check_whole_value()?;
            return self.put_entry(SET_FIELD, out);
        }
        let is_named = |value: &Value<'_>| value.port_name().is_some();
        let has_name = is_named(&self.value) || self.mask.as_ref().is_some_and(is_named);
        ensure!(
            !has_name,
            "a named port cannot be masked",
            "remove the mask"
        );
        match self.loads() {
            Some(loads) => loads.enumerate().try_for_each(|(index, load)| {
                if index > 0 {
                    out.note_joined();
                }
                load.encode(out)
            }),
            None if self.keeps_mask => self.put_entry(SET_FIELD, out),
            None => self.put_entry(LOAD_ENTRY, out),
        }
    }

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        if let Some(loads) = self.loads() {
            return Options::after(f, "")?.actions(loads.map(Action::from), names);
        }
        if let Some(printed) = (self.is_load && !self.keeps_mask)
            .then(|| self.print_as_load(f))
            .flatten()
        {
            return printed;
        }
        f.write_str("set_field:")?;
        match &self.mask {
            Some(mask) => write_value(self.field, f, &self.value, Some(mask), names)?,
            None => self.value.print(self.field, f, names)?,
        }
        write!(f, "->{}", self.field)
    }

    fn role(&self) -> Role {
        Role::writing(self.field)
    }

    fn check(&self, context: &mut Context) -> Checked {
        let sets_vlan_present = self.value.bit(VLAN_PRESENT.ilog2() as u16);
        check_write(self.field, sets_vlan_present, context)
    }
}

parameters! {
    /// `load:VALUE->FIELD[FIRST..LAST]`: writes some bits of a field.
    #[derive(Copy, Eq)]
    pub struct Load {
        new(
            /// The bits to write.
            target: Subfield as impl Into<Subfield>,
            /// Their new value.
            value: u64,
        )
    }
}

fn fits_one_load(target: Subfield) -> bool {
    target.bits() <= 64 && !needs_load_entry(target.field())
}

impl Kind<'_> for Load {
    const FORMS: &'static [Form] = &[LOAD];
    const SYNTAX: &'static [Syntax] = &[("load", |parser, item| {
        let (value, target) = syntax::arrow(item.value, "load:VALUE->FIELD[FIRST..LAST]")?;
        let target = Subfield::parse(target)?;
        let value = syntax::immediate(value, target).map_err(|error| match value {
            _ if syntax::is_subfield(value) => error.with_help("to copy a field, use `move`"),
            _ if value.contains([':', '.']) => error.with_help("for an address, use `set_field`"),
            _ => error,
        })?;
        if fits_one_load(target) {
            parser.emit(item, Self::new(target, to_number(&value) as u64))
        } else {
            SetField::loading(target, &value).emit(parser, item)
        }
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self::new(body.packed_subfield()?, body.u64()?))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let Self { target, value } = *self;
        let max = ones(target.bits().into());
        writable(target.field())?;
        ensure!(
            u128::from(value) <= max,
            "{value:#x} does not fit in {target}",
            "the largest value is {max:#x}"
        );
        if !fits_one_load(target) {
            return SetField::loading(target, &u128::from(value).into()).encode(out);
        }
        out.record(LOAD, |out| {
            out.packed_subfield(target)?;
            out.put_u64(value);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        print_load(f, &self.value.to_be_bytes(), self.target)
    }

    fn role(&self) -> Role {
        Role::writing(self.target.field())
    }

    fn check(&self, context: &mut Context) -> Checked {
        let in_place = self.value.unbounded_shl(self.target.offset().into());
        let sets_vlan_present = in_place & u64::from(VLAN_PRESENT) != 0;
        check_write(self.target.field(), sets_vlan_present, context)
    }
}

/// What a `load` or a `set_field` does to a field of at most 128 bits.
#[derive(Clone, Copy)]
pub(super) struct BitWrite {
    pub(super) field: Field,
    pub(super) value: u128,
    pub(super) mask: u128,
}

impl BitWrite {
    /// `set_field` refuses some fields and values that `load` takes, so this says the same in
    /// terms that it accepts.
    fn new(mut field: Field, mut value: u128, mut mask: u128) -> Self {
        if field == IN_PORT_OXM {
            if mask == field.exact_mask() {
                let port = PortNo::new(value as u32).to_u16();
                value = port.unwrap_or(u16::MAX).into();
            }
            field = *IN_PORT;
            mask &= field.exact_mask();
        } else if field == NW_TOS {
            value &= !3;
        } else if field == VLAN_VID {
            value |= u128::from(VLAN_PRESENT);
            mask |= u128::from(VLAN_PRESENT);
        }
        value &= mask & field.max_value();
        Self { field, value, mask }
    }

    pub(super) fn of(action: &Action<'_>) -> Option<Self> {
        match action {
            Action::Load(load) => Self::of_bits(*load),
            Action::SetField(set) => Self::of_set_field(set),
            _ => None,
        }
    }

    pub(super) fn of_load(mut record: Reader<'_>) -> Option<Self> {
        Form::of(record.peek()).filter(|&form| form == LOAD)?;
        record.skip(LOAD.header_length()).ok()?;
        Self::of_bits(Load::decode(LOAD, &mut Decoder::new(record, None)).ok()?)
    }

    /// Reads a `set_field` or a long `load`, even one that has no text form.
    pub(super) fn of_entry(mut record: Reader<'_>) -> Option<Self> {
        let form = Form::of(record.peek()).filter(|it| matches!(*it, SET_FIELD | LOAD_ENTRY))?;
        record.skip(form.header_length()).ok()?;
        let mut body = Decoder::new(record, None);
        let header = body.header().ok()?;
        let field = header.field().filter(|it| !it.is_variable_length())?;
        let value = to_number(body.take(header.value_len()).ok()?);
        let mask = match header.is_masked() {
            true => to_number(body.take(header.value_len()).ok()?),
            false => field.exact_mask(),
        };
        body.zeros(body.len()).ok()?;
        (value & !mask == 0).then(|| Self::new(field, value, mask))
    }

    /// Whether `record`, a `set_field`, writes a field for which the switch may refuse what it has
    /// itself dumped in place of a `load`.
    pub(super) fn may_need_mending(record: &[u8]) -> bool {
        let field = Header::parse(&record[4..]).and_then(Header::field);
        field.is_some_and(|it| [*IN_PORT_OXM, *NW_TOS, *VLAN_VID, *ARP_OP, *NSH_TTL].contains(&it))
    }

    fn of_bits(Load { target, value }: Load) -> Option<Self> {
        let (value, mask) = (u128::from(value), ones(target.bits().into()));
        let (field, shift) = (target.field(), target.offset());
        (!field.is_variable_length() && value <= mask)
            .then(|| Self::new(field, value << shift, mask << shift))
    }

    fn of_set_field(set: &SetField<'_>) -> Option<Self> {
        let field = Some(set.field).filter(|field| !field.is_variable_length())?;
        let mask = (set.mask.as_ref()).map_or(field.exact_mask(), |mask| to_number(mask));
        Some(Self::new(field, to_number(&set.value), mask))
    }

    /// This write, and then another to the same field.
    pub(super) fn and(self, next: Self) -> Self {
        let value = self.value & !next.mask | next.value;
        Self::new(self.field, value, self.mask | next.mask)
    }

    pub(super) fn put_as_set_field(self, out: &mut BytesMut) {
        let Some(header) = self.field.oxm_header() else {
            return;
        };
        let (bytes, is_masked) = (self.field.bytes(), self.mask != self.field.exact_mask());
        let header = header.with_value_len(bytes, is_masked);
        let length = 4 + header.entry_len();
        out.put_u32((SET_FIELD.code() as u32) << 16 | (length + padding(length)) as u32);
        header.put(out);
        out.put_slice(&self.value.to_be_bytes()[16 - bytes..]);
        if is_masked {
            out.put_slice(&self.mask.to_be_bytes()[16 - bytes..]);
        }
        out.put_bytes(0, padding(length));
    }
}
