//! The action that writes a transport port without naming the protocol.

use super::SetField;
use super::prelude::*;
use crate::field::{SCTP_DST, SCTP_SRC, TCP_DST, TCP_SRC, TypedField, UDP_DST, UDP_SRC};

parameters! {
    /// `mod_tp_src:PORT` or `mod_tp_dst:PORT` in a group's bucket: writes a TCP, UDP or SCTP port.
    ///
    /// A flow's match names the protocol, so there the same text is a [`SetField`].
    #[derive(Copy, Eq)]
    pub struct SetTransportPort {
        new(
            /// The new port.
            port: u16,
        )
        /// Whether it is the source port, and not the destination.
        is_source, with_source: bool = false,
    }
}

impl SetTransportPort {
    const SOURCE: Form = Form::standard(9, 8);
    const DESTINATION: Form = Form::standard(10, 8);

    fn keyword(self) -> &'static str {
        Self::SYNTAX[usize::from(self.is_source)].0
    }

    /// The field that it writes, if the protocol is known.
    fn field(self, context: &Context) -> Option<TypedField<u16>> {
        let fields = if self.is_source {
            [TCP_SRC, UDP_SRC, SCTP_SRC]
        } else {
            [TCP_DST, UDP_DST, SCTP_DST]
        };
        let mut fields = fields.into_iter();
        fields.find(|field| context.knows(field.prerequisite()))
    }

    fn parse(parser: &mut Parser<'_>, item: &Pair<'_>, is_source: bool) -> Parsed {
        let action = Self::new(syntax::number(item)?).with_source(is_source);
        match action.field(&parser.context) {
            Some(field) => parser.emit(item, SetField::new(field, action.port)),
            None => parser.emit(item, action),
        }
    }
}

impl Kind<'_> for SetTransportPort {
    const FORMS: &'static [Form] = &[Self::SOURCE, Self::DESTINATION];
    const ROLE: Role = Role::Deferrable;
    const SYNTAX: &'static [Syntax] = &[
        ("mod_tp_dst", |parser, item| {
            Self::parse(parser, item, false)
        }),
        ("mod_tp_src", |parser, item| Self::parse(parser, item, true)),
    ];

    fn decode(form: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
        Ok(Self::new(body.u16()?).with_source(form == Self::SOURCE))
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        let form = if self.is_source {
            Self::SOURCE
        } else {
            Self::DESTINATION
        };
        out.record(form, |out| {
            out.put_u16(self.port);
            Ok(())
        })
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "{}:{}", self.keyword(), self.port)
    }

    fn check(&self, context: &mut Context) -> Checked {
        let keyword = self.keyword();
        // The switch would dump it as that `set_field`.
        if let Some(field) = self.field(context) {
            let message = format!("`{keyword}` has this form only in a group");
            return Err(BuildError::new(message, format!("set {}", *field)));
        }
        context.expect(keyword, Prerequisite::Tcp).map_err(|_| {
            let message = format!("`{keyword}` needs to know the protocol");
            BuildError::new(message, "match `tcp`, `udp` or `sctp`")
        })
    }
}
