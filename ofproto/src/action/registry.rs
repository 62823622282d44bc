//! The list of all actions, and the dispatch that is derived from it.

use super::prelude::*;
use super::*;
use crate::port::NoNames;

/// All that the crate knows of one action.
pub(super) trait Kind<'a>: Sized {
    /// The wire forms that [`Kind::decode`] reads.
    const FORMS: &'static [Form];
    /// The words that begin it in text.
    const SYNTAX: &'static [Syntax];
    /// Where it may appear.
    const ROLE: Role = Role::Immediate;

    /// Reads what follows the header. Whatever it leaves must be zero.
    fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self>;

    /// Writes the canonical form, or refuses a parameter that the switch would refuse anywhere.
    fn encode(&self, out: &mut Encoder<'_>) -> Checked;

    fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result;

    /// Replaces [`Kind::ROLE`] in an action whose parameters decide where it may appear.
    fn role(&self) -> Role {
        Self::ROLE
    }

    /// Refuses it if it does not suit the packet, and notes how it changes the packet's headers.
    fn check(&self, _: &mut Context) -> Checked {
        Ok(())
    }

    /// The actions inside it, and the context in which they run.
    fn nested(&self, _: &Context) -> Option<(List<'a, Action<'a>>, Context)> {
        None
    }
}

type DecodeFn = for<'a> fn(Form, &mut Decoder<'a, '_>) -> Decoded<Action<'a>>;

macro_rules! actions {
    ($($name:ident $(<$life:lifetime>)?,)*) => {
        /// Any action.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Action<'a> {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name $(<$life>)?),)*
        }

        $(impl<'a> From<$name $(<$life>)?> for Action<'a> {
            fn from(action: $name $(<$life>)?) -> Self {
                Self::$name(action)
            }
        })*

        /// Each wire form and its decoder, at the index of the form's code.
        pub(super) static DECODERS: [Option<(Form, DecodeFn)>; Form::CODES] = {
            let mut table: [Option<(Form, DecodeFn)>; Form::CODES] = [None; Form::CODES];
            $(
                let mut forms = $name::FORMS;
                while let [form, rest @ ..] = forms {
                    assert!(table[form.code()].is_none(), "two actions have one code");
                    let decode: DecodeFn = |form, body| $name::decode(form, body).map(Action::$name);
                    table[form.code()] = Some((*form, decode));
                    forms = rest;
                }
            )*
            table
        };

        static SYNTAXES: &[&[Syntax]] = &[$($name::SYNTAX,)* legacy::SYNTAX];

        impl<'a> Kind<'a> for Action<'a> {
            const FORMS: &'static [Form] = &[];
            const SYNTAX: &'static [Syntax] = &[];

            fn decode(form: Form, body: &mut Decoder<'a, '_>) -> Decoded<Self> {
                let (_, decode) = DECODERS[form.code()].ok_or(Opaque)?;
                decode(form, body)
            }

            #[inline(always)]
            fn encode(&self, out: &mut Encoder<'_>) -> Checked {
                match self { $(Self::$name(action) => action.encode(out),)* }
            }

            fn print(&self, f: &mut Formatter<'_>, names: &dyn PortNames) -> fmt::Result {
                match self { $(Self::$name(action) => action.print(f, names),)* }
            }

            #[inline(always)]
            fn role(&self) -> Role {
                match self { $(Self::$name(action) => action.role(),)* }
            }

            #[inline(always)]
            fn check(&self, context: &mut Context) -> Checked {
                match self { $(Self::$name(action) => action.check(context),)* }
            }

            fn nested(&self, context: &Context) -> Option<(List<'a, Action<'a>>, Context)> {
                match self { $(Self::$name(action) => action.nested(context),)* }
            }
        }
    };
}

// The parser tries their words in this order, so the commonest come first.
actions! {
    SetField<'a>, Output, Move, Load, PopVlan, PushVlan, Resubmit,
    Conntrack<'a>, Nat, ClearConntrack,
    OutputField, OutputTruncated, ToGroup, Enqueue, SetQueue, PopQueue, Controller<'a>,
    Push, Pop, DeleteField,
    SetTransportPort, SetTtl, DecTtl, DecTtlNotify<'a>, PushMpls, PopMpls, SetMplsTtl, DecMplsTtl,
    Encap<'a>, Decap, DecNshTtl,
    Fork<'a>, Conjunction, Exit, Learn<'a>, FinTimeout, Bundle<'a>, Multipath,
    ApplyMeter, Note<'a>, Sample, CheckPacketLarger, DebugRecirc, DebugSlow,
    Unknown<'a>,
}

/// Every word that begins an action, with its parser.
pub(super) fn syntaxes() -> impl Iterator<Item = &'static Syntax> {
    SYNTAXES.iter().copied().flatten()
}

impl Action<'_> {
    /// Every word that begins an action in text, older spellings included. It lets the tests see
    /// that each has a case, and is no part of the stable interface.
    #[doc(hidden)]
    pub fn keywords() -> impl Iterator<Item = &'static str> {
        syntaxes().map(|&(word, _)| word)
    }
}

impl fmt::Display for Action<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print(f, &NoNames)
    }
}
