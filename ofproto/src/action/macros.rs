//! Declarations that many actions repeat.

/// The second type if there is one, and else the first.
macro_rules! last_type {
    ($only:ty) => {
        $only
    };
    ($first:ty, $second:ty) => {
        $second
    };
}

/// Declares an action's struct. Each field gets a getter; those in `new(...)` are parameters of
/// the constructor, and the rest have a default and a setter. `as T` names a parameter's type
/// where it is not the field's.
macro_rules! parameters {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? {
            new($($(#[$given_doc:meta])* $given:ident: $given_type:ty $(as $given_as:ty)?,)*)
            $(
                $(#[$doc:meta])*
                $field:ident, $setter:ident: $type:ty $(as $setter_as:ty)? = $default:expr,
            )*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name $(<$life>)? {
            $($given: $given_type,)*
            $($field: $type,)*
        }

        impl $(<$life>)? $name $(<$life>)? {
            /// The action, with any other parameter at its default.
            pub fn new($($given: last_type!($given_type $(, $given_as)?)),*) -> Self {
                Self {
                    $($given: $given.into(),)*
                    $($field: $default,)*
                }
            }

            $(
                $(#[$given_doc])*
                pub fn $given(&self) -> $given_type {
                    self.$given.clone()
                }
            )*

            $(
                $(#[$doc])*
                pub fn $field(&self) -> $type {
                    self.$field.clone()
                }

                #[doc = concat!("Sets [`Self::", stringify!($field), "`].")]
                #[must_use]
                pub fn $setter(mut self, $field: last_type!($type $(, $setter_as)?)) -> Self {
                    self.$field = $field.into();
                    self
                }
            )*
        }
    };
}

/// The optional end of an action's declaration, as items of `Kind`.
///
/// `role Deferrable` names its `Role`, and `needs Ip` the `Prerequisite` that the packet must meet.
/// A block holds any other items.
macro_rules! further_items {
    ($text:literal $(, role $role:ident)? $(, needs $needs:ident)? $(, { $($item:item)* })?) => {
        $(const ROLE: Role = Role::$role;)?
        $(fn check(&self, context: &mut Context) -> Checked {
            context.expect($text, Prerequisite::$needs)
        })?
        $($($item)*)?
    };
}

/// Declares an action that has no parameters. It may end as `further_items` describes.
macro_rules! plain_action {
    ($(#[$meta:meta])* $name:ident = $text:literal, $form:expr $(, $($further:tt)*)?) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name;

        impl Kind<'_> for $name {
            const FORMS: &'static [Form] = &[$form];
            const SYNTAX: &'static [Syntax] = &[($text, |parser, item| {
                syntax::flag(item)?;
                parser.emit(item, Self)
            })];

            fn decode(_: Form, _: &mut Decoder<'_, '_>) -> Decoded<Self> {
                Ok(Self)
            }

            fn encode(&self, out: &mut Encoder<'_>) -> Checked {
                out.record($form, |_| Ok(()))
            }

            fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
                f.write_str($text)
            }

            further_items!($text $(, $($further)*)?);
        }
    };
}

/// Declares an action whose one parameter is a number, written `name:number`. It may end as
/// `further_items` describes.
macro_rules! number_action {
    (
        $(#[$meta:meta])*
        $name:ident($(#[$doc:meta])* $field:ident: $type:ident) =
            [$text:literal $(, $alias:literal)?], $format:literal, $form:expr
            $(, $($further:tt)*)?
    ) => {
        parameters! {
            $(#[$meta])*
            #[derive(Copy, Eq)]
            pub struct $name {
                new($(#[$doc])* $field: $type,)
            }
        }

        impl $name {
            fn parse(parser: &mut Parser<'_>, item: &Pair<'_>) -> Parsed {
                parser.emit(item, Self::new(syntax::number(item)?))
            }
        }

        impl Kind<'_> for $name {
            const FORMS: &'static [Form] = &[$form];
            const SYNTAX: &'static [Syntax] = &[($text, Self::parse) $(, ($alias, Self::parse))?];

            fn decode(_: Form, body: &mut Decoder<'_, '_>) -> Decoded<Self> {
                Ok(Self::new(body.$type()?))
            }

            fn encode(&self, out: &mut Encoder<'_>) -> Checked {
                out.record($form, |out| {
                    out.put_slice(&self.$field.to_be_bytes());
                    Ok(())
                })
            }

            fn print(&self, f: &mut Formatter<'_>, _: &dyn PortNames) -> fmt::Result {
                write!(f, concat!($text, ":", $format), self.$field)
            }

            further_items!($text $(, $($further)*)?);
        }
    };
}

/// Declares an enum whose values are numbers on the wire and words in text.
macro_rules! keywords {
    (
        $(#[$meta:meta])*
        pub enum $name:ident: $repr:ty, $what:literal {
            $($(#[$doc:meta])* $variant:ident = $number:literal, $word:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            fn from_wire(number: $repr) -> Decoded<Self> {
                match number {
                    $($number => Ok(Self::$variant),)*
                    _ => Err(Opaque),
                }
            }

            fn to_wire(self) -> $repr {
                match self {
                    $(Self::$variant => $number,)*
                }
            }

            fn parse(token: &str) -> Parsed<Self> {
                $(if token.eq_ignore_ascii_case($word) {
                    return Ok(Self::$variant);
                })*
                Err(syntax::not_one_of(token, $what, &[$($word),*]))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

/// Declares the owned form of a view, and the methods that both kinds of view share.
macro_rules! owned_and_view {
    ($owned:ident, $view:ident, $what:literal) => {
        #[doc = concat!("A borrowed list of ", $what, ", checked once.")]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $view<'a>(&'a [u8]);

        impl<'a> $view<'a> {
            /// Views bytes that this crate encoded or has already checked.
            pub(crate) fn trusted(bytes: &'a [u8]) -> Self {
                Self(bytes)
            }

            /// The wire form.
            pub fn as_bytes(&self) -> &'a [u8] {
                self.0
            }

            /// Whether the list is empty.
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// The same list in the form that its text would have on the switch. Two lists with
            /// one canonical form do the same thing.
            pub fn canonical(&self) -> $owned {
                let mut out = BytesMut::with_capacity(self.0.len());
                self.put_canonical(&mut out);
                $owned(SmallVec::from_slice(&out))
            }
        }

        impl fmt::Display for $view<'_> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.write(f, &NoNames)
            }
        }

        lex::debug_as!($view<'_>, "{}");

        #[doc = concat!("An owned list of ", $what, ", in canonical form.")]
        ///
        /// Parsing one needs no match, so it checks no prerequisites. Its ports are numbers.
        #[derive(Clone, Default, PartialEq, Eq, Hash)]
        pub struct $owned(SmallVec<[u8; 64]>);

        impl $owned {
            /// Borrows the list.
            pub fn view(&self) -> $view<'_> {
                $view(&self.0)
            }
        }

        impl fmt::Display for $owned {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.view().write(f, &NoNames)
            }
        }

        lex::debug_as!($owned, "{}");
    };
}
