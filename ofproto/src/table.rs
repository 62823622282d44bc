//! Tables that a flow or a group names, and how they get their numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use crate::lex::{self, ParseError};
use crate::port::{PortNames, PortNo, unquote};

/// The number of a table whose name is not bound yet. The switch lets nobody write there.
pub(crate) const UNBOUND: u8 = 254;

/// The name in `token`, unless that looks like a number. A name may be quoted as in JSON.
pub(crate) fn parse_name(token: &str) -> Result<Option<Arc<str>>, ParseError> {
    const LONGEST: usize = 31;
    let token = token.trim_ascii();
    let name = if token.starts_with('"') {
        unquote(token).filter(|name| !name.is_empty())
    } else if token.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        let is_plain = !token.contains(|c: char| "\"/()[]=,*>".contains(c) || c <= ' ');
        is_plain.then(|| token.to_owned())
    } else {
        return Ok(None);
    };
    match name {
        Some(name) if name.len() <= LONGEST => Ok(Some(name.into())),
        Some(_) => Err(lex::expected(token, "a table")
            .with_help(format!("OpenFlow keeps {LONGEST} bytes of a table's name"))),
        None => Err(lex::expected(token, "a table")
            .with_help("give a number or a name, and put an unusual name in quotes")),
    }
}

/// Prints the table's name if `names` has one, and else its number.
pub(crate) fn display(table: u8, names: &dyn PortNames) -> impl fmt::Display {
    lex::from_fn(move |f| match names.table_name(table) {
        Some(name) if is_plain(name) => f.write_str(name),
        Some(name) => crate::field::write_quoted(f, name),
        None => write!(f, "{table}"),
    })
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// The uses of named tables in some encoded bytes. Each is known by its index among all the places
/// that hold a table's number, which stays the same when other actions come or go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TableLinks(Vec<(usize, Arc<str>)>);

impl TableLinks {
    /// `named` has the offset of each use, and `places` those of all table numbers, in order.
    pub(crate) fn new(named: Vec<(usize, Arc<str>)>, places: &[usize]) -> Self {
        let indexed = |(offset, name)| Some((places.binary_search(&offset).ok()?, name));
        let mut uses: Vec<_> = named.into_iter().filter_map(indexed).collect();
        // Equal bytes must have equal links, in whatever order the names were met.
        uses.sort_unstable();
        Self(uses)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().map(|(_, name)| name)
    }

    /// Each use's offset and name.
    pub(crate) fn uses<'a>(
        &'a self,
        places: &'a [usize],
    ) -> impl Iterator<Item = (usize, &'a Arc<str>)> {
        (self.0.iter()).filter_map(|(index, name)| Some((*places.get(*index)?, name)))
    }

    /// Writes each name's number. Returns whether all have one.
    pub(crate) fn link(
        &self,
        bytes: &mut [u8],
        places: &[usize],
        mut resolve: impl FnMut(&str) -> Option<u8>,
    ) -> bool {
        let mut is_bound = true;
        for (offset, name) in self.uses(places) {
            bytes[offset] = bind(name, &mut resolve);
            is_bound &= bytes[offset] != UNBOUND;
        }
        is_bound
    }
}

pub(crate) fn bind(name: &str, resolve: impl FnOnce(&str) -> Option<u8>) -> u8 {
    resolve(name).map_or(UNBOUND, |table| table.min(UNBOUND))
}

/// The names under which a copy of a flow or a group prints.
pub(crate) struct Renumbered<'a> {
    ports: BTreeMap<PortNo, &'a str>,
    tables: BTreeMap<u8, &'a str>,
    taken: BTreeSet<u8>,
}

impl<'a> Renumbered<'a> {
    /// `taken` are the table numbers in the copy.
    pub(crate) fn new(ports: BTreeMap<PortNo, &'a str>, taken: BTreeSet<u8>) -> Self {
        let tables = BTreeMap::new();
        Self {
            ports,
            tables,
            taken,
        }
    }

    /// A number that prints as `name`, and that no other table in the copy has.
    pub(crate) fn number_for(&mut self, name: &'a str) -> u8 {
        let known = self.tables.iter().find(|(_, known)| **known == name);
        let free = || (0..UNBOUND).find(|number| !self.taken.contains(number));
        let number = known.map(|(number, _)| *number).or_else(free);
        let number = number.unwrap_or(UNBOUND);
        self.taken.insert(number);
        self.tables.insert(number, name);
        number
    }
}

impl PortNames for Renumbered<'_> {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.ports.get(&port).copied()
    }

    fn table_name(&self, table: u8) -> Option<&str> {
        self.tables.get(&table).copied()
    }
}
