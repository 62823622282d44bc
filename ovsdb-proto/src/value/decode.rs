//! Reads values straight from JSON text. The schema says what to expect, so no tree is built.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, SeqAccess, Unexpected, Visitor,
};
use uuid::Uuid;

use super::atom::string_size;
use super::{Atom, Datum};
use crate::budget::Budget;
use crate::rpc::Text;
use crate::schema::{AtomicType, Column};

const LONGEST_QUOTED: usize = 1000;

/// A UUID as a bare string.
pub(crate) struct UuidText(pub(crate) Uuid);

impl<'de> Deserialize<'de> for UuidText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        Uuid::try_parse(&text)
            .map(Self)
            .map_err(|_| Error::invalid_value(Unexpected::Str(&text), &"a UUID"))
    }
}

fn required<T, E: Error>(element: Result<Option<T>, E>) -> Result<T, E> {
    element?.ok_or_else(|| E::custom("expected an array of two elements"))
}

/// Makes each visitor a seed that hands itself to the named method of the deserializer.
macro_rules! seed_from_visitor {
    ($method:ident: $($visitor:ty),+) => {$(
        impl<'de> DeserializeSeed<'de> for $visitor {
            type Value = <Self as Visitor<'de>>::Value;

            fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
                json.$method(self)
            }
        }
    )+};
}
pub(crate) use seed_from_visitor;

/// Serde's own error would quote the whole string, which may be most of a huge message.
macro_rules! refuse_strings {
    () => {
        fn visit_str<E: Error>(self, _: &str) -> Result<Self::Value, E> {
            Err(E::invalid_type(
                serde::de::Unexpected::Other("string"),
                &self,
            ))
        }
    };
}
pub(crate) use refuse_strings;

seed_from_visitor!(deserialize_any: AtomSeed<'_>, PairSeed<'_>, DatumSeed<'_>, Contents<'_>);

#[derive(Clone, Copy)]
pub(crate) struct AtomSeed<'a>(pub(crate) AtomicType, pub(crate) &'a Budget);

impl AtomSeed<'_> {
    fn after_tag<'de, A: SeqAccess<'de>>(self, tag: &str, mut rest: A) -> Result<Atom, A::Error> {
        if (self.0, tag) != (AtomicType::Uuid, "uuid") {
            return Err(Error::invalid_type(Unexpected::Seq, &self));
        }
        required(rest.next_element()).map(|UuidText(uuid)| Atom::Uuid(uuid))
    }
}

impl<'de> Visitor<'de> for AtomSeed<'_> {
    type Value = Atom;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            AtomicType::Integer => "a 64-bit integer",
            AtomicType::Real => "a real number",
            AtomicType::Boolean => "a Boolean",
            AtomicType::String => "a string",
            AtomicType::Uuid => "a UUID",
        })
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Atom, E> {
        match self.0 {
            AtomicType::Boolean => Ok(value.into()),
            _ => Err(E::invalid_type(Unexpected::Bool(value), &self)),
        }
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Atom, E> {
        match self.0 {
            AtomicType::Integer => Ok(value.into()),
            AtomicType::Real => Ok(Atom::Real(value as f64)),
            _ => Err(E::invalid_type(Unexpected::Signed(value), &self)),
        }
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Atom, E> {
        i64::try_from(value).map_or_else(|_| self.visit_f64(value as f64), |n| self.visit_i64(n))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Atom, E> {
        match self.0 {
            AtomicType::Real => Ok(value.into()),
            _ => Err(E::invalid_type(Unexpected::Float(value), &self)),
        }
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Atom, E> {
        match self.0 {
            AtomicType::String => {
                self.1.check_string(value)?;
                self.1.spend(string_size(value))?;
                Ok(value.into())
            }
            _ if value.len() > LONGEST_QUOTED => {
                Err(E::invalid_type(Unexpected::Other("string"), &self))
            }
            _ => Err(E::invalid_type(Unexpected::Str(value), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Atom, A::Error> {
        let Text(tag) = required(array.next_element())?;
        self.after_tag(&tag, array)
    }
}

#[derive(Clone, Copy)]
struct PairSeed<'a>(AtomSeed<'a>, AtomSeed<'a>);

impl<'de> Visitor<'de> for PairSeed<'_> {
    type Value = (Atom, Atom);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key and a value")
    }

    refuse_strings!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Self::Value, A::Error> {
        let key = required(pair.next_element_seed(self.0))?;
        Ok((key, required(pair.next_element_seed(self.1))?))
    }
}

/// The array that follows `"set"` or `"map"`.
struct Contents<'a>(&'a Column, &'a Budget);

impl<'de> Visitor<'de> for Contents<'_> {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    refuse_strings!();

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<Datum, A::Error> {
        let Self(column, budget) = self;
        let key = AtomSeed(column.key_type(), budget);
        match column.value_type() {
            Some(value) => {
                collect(array, PairSeed(key, AtomSeed(value, budget)), budget).map(Datum::map)
            }
            None => collect(array, key, budget).map(Datum::set),
        }
    }
}

fn collect<'de, A: SeqAccess<'de>, S: DeserializeSeed<'de> + Copy>(
    mut array: A,
    seed: S,
    budget: &Budget,
) -> Result<Vec<S::Value>, A::Error> {
    let mut items = Vec::new();
    while let Some(item) = array.next_element_seed(seed)? {
        budget.check_members(items.len() + 1)?;
        budget.spend(size_of::<S::Value>())?;
        items.push(item);
    }
    Ok(items)
}

/// Checks types but not sizes, since a difference may be larger than its column allows.
pub(crate) struct DatumSeed<'a>(pub(crate) &'a Column, pub(crate) &'a Budget);

impl DatumSeed<'_> {
    fn bare_atom<E: Error>(&self) -> Result<AtomSeed<'_>, E> {
        match self.0.value_type() {
            None => Ok(AtomSeed(self.0.key_type(), self.1)),
            Some(_) => Err(E::custom("expected a map")),
        }
    }
}

macro_rules! visit_bare_atoms {
    ($($visit:ident($value:ty)),+) => {$(
        fn $visit<E: Error>(self, value: $value) -> Result<Datum, E> {
            self.bare_atom()?.$visit(value).map(Datum::from)
        }
    )+};
}

impl<'de> Visitor<'de> for DatumSeed<'_> {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an atom, a set or a map")
    }

    visit_bare_atoms!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Datum, A::Error> {
        let Text(tag) = required(array.next_element())?;
        match (&*tag, self.0.value_type()) {
            ("set", None) | ("map", Some(_)) => {
                required(array.next_element_seed(Contents(self.0, self.1)))
            }
            (tag, _) => self.bare_atom()?.after_tag(tag, array).map(Datum::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAP: &str = r#"{"key":"string","value":"uuid","min":0,"max":"unlimited"}"#;

    fn decode(column_type: &str, json: &str) -> serde_json::Result<Datum> {
        let column = Column::of_type(column_type);
        DatumSeed(&column, &Budget::unlimited())
            .deserialize(&mut serde_json::Deserializer::from_str(json))
    }

    #[test]
    fn what_is_written_reads_back() {
        let uuid = Uuid::from_u128(7);
        for (column_type, datum) in [
            (r#""integer""#, Datum::set([i64::MIN, i64::MAX])),
            (r#""real""#, Datum::from(-1.5)),
            (r#""boolean""#, Datum::from(true)),
            (r#""string""#, Datum::set(["set", "\"\\é\n"])),
            (r#""string""#, Datum::empty()),
            (r#""uuid""#, Datum::from(uuid)),
            (MAP, Datum::map([("b", uuid), ("a", uuid)])),
        ] {
            assert_eq!(
                decode(column_type, &serde_json::to_string(&datum).unwrap()).unwrap(),
                datum
            );
        }
    }

    #[test]
    fn other_spellings_give_the_same_value() {
        assert_eq!(decode(r#""real""#, "2").unwrap(), Datum::from(2.0));
        assert_eq!(
            decode(r#""integer""#, r#"["set",[2]]"#).unwrap(),
            Datum::from(2)
        );
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused() {
        for (column_type, json) in [
            (r#""integer""#, "9223372036854775808"),
            (r#""integer""#, "1.5"),
            (r#""integer""#, r#"["map",[]]"#),
            (r#""integer""#, r#"["set"]"#),
            (r#""integer""#, r#"["set",[],[]]"#),
            (r#""string""#, "true"),
            (r#""uuid""#, r#"["uuid","7"]"#),
            (MAP, r#""a""#),
            (MAP, r#"["map",[["a"]]]"#),
        ] {
            assert!(
                decode(column_type, json).is_err(),
                "{json} as {column_type}"
            );
        }
    }
}
