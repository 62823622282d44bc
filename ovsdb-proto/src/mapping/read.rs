//! Rows to structs.

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::MappingError;
use crate::schema::Column;
use crate::{Atom, Datum, Row};

type Result<T> = std::result::Result<T, MappingError>;

impl<'de> Deserializer<'de> for &'de Row {
    type Error = MappingError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Columns {
            table: self.table(),
            rest: self.typed_columns(),
            current: None,
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Columns<'de, I> {
    table: &'de str,
    rest: I,
    current: Option<(&'de Column, &'de Datum)>,
}

impl<'de, I: Iterator<Item = (&'de Column, &'de Datum)>> MapAccess<'de> for Columns<'de, I> {
    type Error = MappingError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.rest.next();
        let name = self.current.map(|(column, _)| column.name());
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let current = self.current.take();
        let (column, datum) = current.ok_or_else(|| MappingError::new("no column is left"))?;
        seed.deserialize(DatumReader(column, datum))
            .map_err(|error| MappingError::in_column(self.table, column.name(), error))
    }
}

#[derive(Clone, Copy)]
struct DatumReader<'de>(&'de Column, &'de Datum);

impl<'de> DatumReader<'de> {
    fn only_atom(self) -> Result<AtomReader<'de>> {
        self.1.as_atom().map(AtomReader).ok_or_else(|| {
            MappingError::new(match (self.0.value_type(), self.1.is_empty()) {
                (Some(_), _) => "it is a map; read it into one",
                (None, true) => "it is empty; read it into an Option",
                (None, false) => "it has several members; read it into a Vec or a set",
            })
        })
    }

    fn pairs(self) -> MapDeserializer<'de, impl Iterator<Item = Pair<'de>>, MappingError> {
        let pairs = self.1.pairs().iter();
        MapDeserializer::new(pairs.map(|(key, value)| (AtomReader(key), AtomReader(value))))
    }
}

type Pair<'de> = (AtomReader<'de>, AtomReader<'de>);

macro_rules! forward_to_only_atom {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.only_atom()?.$method(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for DatumReader<'de> {
    type Error = MappingError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.0.value_type(), self.0.max_len(), self.1.as_atom()) {
            (Some(_), ..) => self.pairs().deserialize_any(visitor),
            (None, Some(1), Some(atom)) => AtomReader(atom).deserialize_any(visitor),
            (None, Some(1), None) => visitor.visit_none(),
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.1.is_empty() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.value_type().is_some() {
            return self.pairs().deserialize_seq(visitor);
        }
        SeqDeserializer::new(self.1.members().iter().map(AtomReader)).deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.only_atom()?.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_only_atom! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_i128 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_u128 deserialize_f32 deserialize_f64 deserialize_char deserialize_str
        deserialize_string
    }

    forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier
    }
}

struct AtomReader<'de>(&'de Atom);

impl<'de> IntoDeserializer<'de, MappingError> for AtomReader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for AtomReader<'de> {
    type Error = MappingError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Atom::Integer(integer) => visitor.visit_i64(*integer),
            Atom::Real(real) => visitor.visit_f64(*real),
            Atom::Boolean(boolean) => visitor.visit_bool(*boolean),
            Atom::String(text) | Atom::NamedUuid(text) => visitor.visit_borrowed_str(text),
            Atom::Uuid(uuid) => visitor.visit_str(uuid.hyphenated().encode_lower(&mut [0; 36])),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.0.as_str() {
            Some(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            None => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
