//! Actions that this crate cannot read.

use super::ActionsView;
use super::coding::check_actions;
use super::prelude::*;
use crate::lex::HexBytes;
use crate::wire::Reader;

/// An action of an unknown type, or one that uses an unknown field or option. It is kept byte
/// for byte. Its text form is `raw_action(HEX)`, which `ovs-ofctl` does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown<'a>(&'a [u8]);

impl<'a> Unknown<'a> {
    /// The action whose whole wire form is `bytes`; `None` if they are not one well-framed
    /// action, or are one that has a type of its own.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        match ActionsView::decode(&mut Reader::new(bytes))
            .ok()?
            .iter()
            .next()?
        {
            Action::Unknown(action) if action.0.len() == bytes.len() => Some(action),
            _ => None,
        }
    }

    pub(super) fn trusted(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The wire form, with its header.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Kind<'a> for Unknown<'a> {
    const FORMS: &'static [Form] = &[];
    const ROLE: Role = Role::Unknown;
    const SYNTAX: &'static [Syntax] = &[("raw_action", |parser, item| {
        match Unknown::new(&syntax::hex_bytes(item.value)?) {
            Some(action) => parser.emit(item, action),
            None => Err(lex::expected(item.value, "the bytes of one unknown action")),
        }
    })];

    fn decode(_: Form, _: &mut Decoder<'a, '_>) -> Decoded<Self> {
        Err(Opaque)
    }

    fn encode(&self, out: &mut Encoder<'_>) -> Checked {
        // It may hold actions, and be put deeper than it was found.
        check_actions(Reader::new(self.0), out.depth())
            .map_err(|error| BuildError::new(error.to_string(), "nest it less deep"))?;
        out.put_slice(self.0);
        out.check_size()
    }

    fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
        write!(f, "raw_action({})", HexBytes(self.0, ""))
    }
}
