//! Actions that copy bits between fields and the stack, or remove a field.

use super::coding::usable_header;
use super::context::writable;
use super::prelude::*;

parameters! {
    /// `move:SOURCE[]->TARGET[]`: copies bits from one field to another.
    #[derive(Copy, Eq)]
    pub struct Move {
        new(
            /// The bits to read.
            source: Subfield as impl Into<Subfield>,
            /// The bits to write, which must be as many.
            target: Subfield as impl Into<Subfield>,
        )
    }
}

impl Move {
    pub(super) const NICIRA: Form = Form::nicira(6, 16).or_longer();
    /// OpenFlow 1.5's form, and the only one that it takes.
    pub(super) const COPY_FIELD: Form = Form::standard(28, 16).or_longer();

    pub(super) fn encode_as_copy_field(&self, out: &mut Encoder<'_>) -> Checked {
        out.record(Self::COPY_FIELD, |out| {
            self.put_bits(out);
            out.put_u16(0);
            for field in [self.source.field(), self.target.field()] {
                usable_header(field, field.oxm_header())?.put(&mut **out);
            }
            Ok(())
        })
    }

    fn put_bits(&self, out: &mut Encoder<'_>) {
        out.put_u16(self.source.bits());
        out.put_u16(self.source.offset());
        out.put_u16(self.target.offset());
    }
}

pub(super) fn check_same_width(source: Subfield, target: Subfield) -> Checked {
    let (from, to) = (source.bits(), target.bits());
    let last = from.min(to) - 1;
    ensure!(
        from == to,
        "{source} has {from} bits but {target} has {to}",
        "give as many bits of each, such as [0..{last}]"
    );
    Ok(())
}

impl Kind<'_> for Move {
    const FORMS: &'static [Form] = &[Self::NICIRA, Form::COPY_FIELD, Self::COPY_FIELD];
    const SYNTAX: &'static [Syntax] = &[("move", |parser, item| {
        let (source, target) = syntax::arrow(item.value, "move:SOURCE[]->TARGET[]")?;
        parser.emit(
            item,
            Self::new(Subfield::parse(source)?, Subfield::parse(target)?),
        )
    })];

    fn decode(form: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        body.zeros(if form == Form::COPY_FIELD { 2 } else { 0 })?;
        let (bits, from, to) = (body.u16()?, body.u16()?, body.u16()?);
        body.zeros(if form == Self::NICIRA { 0 } else { 2 })?;
        Ok(Self::new(
            body.subfield(from, bits)?,
            body.subfield(to, bits)?,
        ))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let Self { source, target } = *self;
        check_same_width(source, target)?;
        writable(target.field())?;
        out.record(Self::NICIRA, |out| {
            self.put_bits(out);
            out.field(source.field())?;
            out.field(target.field())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "move:{}->{}", self.source, self.target)
    }

    fn role(&self) -> Role {
        Role::writing(self.target.field())
    }

    fn check(&self, context: &mut Context) -> Checked {
        context.require_field(self.source.field())?;
        context.require_field(self.target.field())
    }
}

macro_rules! stack_action {
    ($(#[$meta:meta])* $name:ident = $text:literal, $subtype:literal, writes: $writes:literal) => {
        parameters! {
            $(#[$meta])*
            #[derive(Copy, Eq)]
            pub struct $name {
                new(
                    /// The bits.
                    subfield: Subfield as impl Into<Subfield>,
                )
            }
        }

        impl Kind<'_> for $name {
            const FORMS: &'static [Form] = &[Form::nicira($subtype, 24)];
            const SYNTAX: &'static [Syntax] = &[($text, |parser, item| {
                parser.emit(item, Self::new(Subfield::parse(item.value)?))
            })];

            fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
                let (offset, field, bits) = (body.u16()?, body.field()?, body.u16()?);
                Subfield::new(field, offset, bits).map(Self::new).ok_or(Opaque)
            }

            fn encode(&self, out: &mut Encoder<'_>) -> Checked {
                if $writes {
                    writable(self.subfield.field())?;
                }
                out.record(Self::FORMS[0], |out| {
                    out.put_u16(self.subfield.offset());
                    out.field(self.subfield.field())?;
                    out.put_u16(self.subfield.bits());
                    Ok(())
                })
            }

            fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
                write!(f, concat!($text, ":{}"), self.subfield)
            }

            fn check(&self, context: &mut Context) -> Checked {
                context.require_field(self.subfield.field())
            }
        }
    };
}

stack_action! {
    /// `push:FIELD[]`: puts bits of a field on the packet's stack.
    Push = "push", 27, writes: false
}

stack_action! {
    /// `pop:FIELD[]`: takes the top of the packet's stack into bits of a field.
    Pop = "pop", 28, writes: true
}

parameters! {
    /// `delete_field:FIELD`: removes a tunnel option.
    #[derive(Copy, Eq)]
    pub struct DeleteField {
        new(
            /// One of the `tun_metadata` fields.
            field: Field as impl Into<Field>,
        )
    }
}

impl Kind<'_> for DeleteField {
    const FORMS: &'static [Form] = &[Form::nicira(50, 24)];
    const SYNTAX: &'static [Syntax] = &[("delete_field", |parser, item| {
        parser.emit(item, Self::new(Field::parse(item.value)?))
    })];

    fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        body.field().map(Self::new)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let field = self.field;
        ensure!(
            field.is_variable_length(),
            "{field} cannot be deleted",
            "only the tun_metadata fields can"
        );
        out.record(Self::FORMS[0], |out| out.field(field))
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "delete_field:{}", self.field)
    }
}
