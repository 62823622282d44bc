//! The parts of a `learn` action that describe the new flow's match and actions.

use super::Value;
use super::context::writable;
use super::copy::check_same_width;
use super::prelude::*;
use super::set_field::print_load;
use crate::field::{FieldValue, Layers, TypedField, ones, parse_value, to_number, write_hex};

/// A piece of the flow that [`Learn`](super::Learn) makes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LearnSpec<'a> {
    /// `TARGET[]=SOURCE[]`: match the first on the value that the second has in this packet.
    MatchField(Subfield, Subfield),
    /// `TARGET[]=VALUE`: match these bits on a constant.
    MatchValue(Subfield, Value<'a>),
    /// `load:SOURCE[]->TARGET[]`: load the first with the value that the second has in this
    /// packet.
    LoadField(Subfield, Subfield),
    /// `load:VALUE->TARGET[]`: load these bits with a constant.
    LoadValue(Subfield, Value<'a>),
    /// `output:SOURCE[]`: output to the port whose number these bits have in this packet.
    Output(Subfield),
}

// A spec begins with these flags and its width in bits.
const WIDTH: u16 = 0x3ff;
const MATCH: u16 = 0;
const LOAD: u16 = 1 << 11;
const OUTPUT: u16 = 2 << 11;
const CONSTANT: u16 = 1 << 13;

/// A constant takes a whole number of 16-bit words.
fn constant_length(bits: u16) -> usize {
    2 * usize::from(bits.div_ceil(16))
}

/// Whether a constant matched on these bits is written as a port.
fn is_port(target: Subfield) -> bool {
    target.is_whole() && target.field().is_port()
}

/// Whether `value` can be written in the field's own format, which for `vlan_vid` has a bit more
/// than the subfield.
fn is_field_value(target: Subfield, value: &Value<'_>) -> bool {
    let field = target.field();
    target.is_whole()
        && value.width() <= 8 * usize::from(target.bits().div_ceil(8))
        && (field.is_variable_length() || field.check_value(to_number(value)).is_ok())
}

impl<'a> Element<'a> for LearnSpec<'a> {
    fn read(list: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let header = list.u16()?;
        let bits = header & WIDTH;
        let subfield = |list: &mut Decoder<'a, '_>| {
            Subfield::new(list.short_field()?, list.u16()?, bits).ok_or(Opaque)
        };
        if header & CONSTANT == 0 {
            let source = subfield(list)?;
            return match header & !WIDTH {
                MATCH => Ok(Self::MatchField(subfield(list)?, source)),
                LOAD => Ok(Self::LoadField(subfield(list)?, source)),
                OUTPUT => Ok(Self::Output(source)),
                _ => Err(Opaque),
            };
        }
        let mut ahead = Decoder::new(**list, None);
        let value = Value::from(ahead.take(constant_length(bits))?);
        let target = subfield(&mut ahead)?;
        let kind = header & !(WIDTH | CONSTANT);
        if kind == MATCH && is_port(target) {
            list.note_port(0, target.field().port_use());
        }
        **list = *ahead;
        let fits = value.width() <= bits.into();
        match kind {
            MATCH if fits || is_field_value(target, &value) => Ok(Self::MatchValue(target, value)),
            LOAD if fits => Ok(Self::LoadValue(target, value)),
            _ => Err(Opaque),
        }
    }
}

impl LearnSpec<'_> {
    /// Matches a whole field on a constant, which may be a named port.
    pub fn matching<T: FieldValue>(field: TypedField<T>, value: T) -> Self {
        Self::MatchValue(field.into(), Value::of(field, value))
    }

    /// Reads an option of `learn` that is none of its `keywords`.
    pub(super) fn parse(option: &Pair<'_>, keywords: &[&'static str]) -> Parsed<Self> {
        let (key, text) = (option.key, option.value);
        if key == "output" {
            return Ok(Self::Output(Subfield::parse(text)?));
        }
        if key == "load" {
            let (source, target) = syntax::arrow(text, "load:SOURCE->FIELD[]")?;
            let target = Subfield::parse(target)?;
            return Ok(if source.starts_with(char::is_alphabetic) {
                Self::LoadField(target, Subfield::parse(source)?)
            } else {
                Self::LoadValue(target, syntax::immediate(source, target)?)
            });
        }
        if !syntax::is_subfield(key) {
            let known = keywords.iter().copied().chain(Field::all_spellings());
            return Err(ParseError::unknown(key, "option or field", known));
        }
        let target = Subfield::parse(key)?;
        if text.is_empty() {
            Ok(Self::MatchField(target, target))
        } else if syntax::is_subfield(text) && !text.starts_with('[') {
            Ok(Self::MatchField(target, Subfield::parse(text)?))
        } else if target.is_whole() {
            let parsed = parse_value(target.field(), text)?;
            let all = target.field().max_value();
            match parsed.mask.filter(|mask| to_number(mask) != all) {
                None => Ok(Self::MatchValue(
                    target,
                    Value::owned(parsed.value, parsed.port_name),
                )),
                Some(_) => Err(ParseError::at(text, "`learn` takes no masks")
                    .with_help("match a range of bits, as in `reg0[0..7]=5`")),
            }
        } else {
            Ok(Self::MatchValue(target, syntax::immediate(text, target)?))
        }
    }

    pub(super) fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let put = |bits: Subfield, out: &mut Encoder<'_>| {
            out.short_field(bits.field())
                .map(|()| out.put_u16(bits.offset()))
        };
        let kind = match self {
            Self::MatchField(..) | Self::MatchValue(..) => MATCH,
            Self::LoadField(target, _) | Self::LoadValue(target, _) => {
                writable(target.field()).map(|()| LOAD)?
            }
            Self::Output(_) => OUTPUT,
        };
        match *self {
            Self::Output(source) => {
                out.put_u16(kind | source.bits());
                put(source, out)
            }
            Self::MatchField(target, source) | Self::LoadField(target, source) => {
                check_same_width(source, target)?;
                out.put_u16(kind | source.bits());
                put(source, out)?;
                put(target, out)
            }
            Self::MatchValue(target, ref value) | Self::LoadValue(target, ref value) => {
                let bits = target.bits();
                ensure!(
                    value.port_name().is_none() || (kind == MATCH && is_port(target)),
                    "`learn` cannot put a named port in {target}",
                    "give the port's number"
                );
                ensure!(
                    value.width() <= bits.into()
                        || (kind == MATCH && is_field_value(target, value)),
                    "the value does not fit in {target}",
                    "it has {bits} bits"
                );
                out.put_u16(kind | CONSTANT | bits);
                value.put(target.field(), constant_length(bits), out);
                put(target, out)
            }
        }
    }

    pub(super) fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
        match *self {
            Self::MatchField(target, source) if target == source => write!(f, "{target}"),
            Self::MatchField(target, source) => write!(f, "{target}={source}"),
            Self::MatchValue(target, ref value) if is_field_value(target, value) => {
                write!(f, "{}=", target.field())?;
                value.print(target.field(), f, names)
            }
            Self::MatchValue(target, ref value) => write!(f, "{target}=").and(write_hex(f, value)),
            Self::LoadField(target, source) => write!(f, "load:{source}->{target}"),
            Self::LoadValue(target, ref value) => print_load(f, value, target),
            Self::Output(source) => write!(f, "output:{source}"),
        }
    }

    /// Checks what it reads against this `packet`, and what it matches or loads against the
    /// constants that earlier specs have put in the `learned` flow's match.
    pub(super) fn check(&self, packet: &Context, learned: &mut Layers) -> Checked {
        let (target, source) = match *self {
            Self::MatchField(target, source) | Self::LoadField(target, source) => {
                (Some(target), Some(source))
            }
            Self::MatchValue(target, _) | Self::LoadValue(target, _) => (Some(target), None),
            Self::Output(source) => (None, Some(source)),
        };
        source.map_or(Ok(()), |source| packet.require_field(source.field()))?;
        if let Some(field) = target.map(Subfield::field) {
            ensure!(
                field.prerequisite().holds(learned),
                "the learned flow lacks the prerequisite of {field}",
                "match it on constants earlier in `learn`, such as `eth_type=0x800,nw_proto=6`"
            );
        }
        if let Self::MatchValue(target, value) = self {
            let place = |bits: u128| bits.unbounded_shl(target.offset().into());
            let mask = if target.is_whole() {
                u128::MAX
            } else {
                place(ones(target.bits().into()))
            };
            learned.note(target.field(), place(to_number(value)), mask);
        }
        Ok(())
    }
}
