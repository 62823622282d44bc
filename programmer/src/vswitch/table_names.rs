//! The names of a bridge's tables, as the switch gives them.

use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TableNames {
    current: BTreeMap<u8, Arc<str>>,
    /// A restart loses the names that were set over OpenFlow. The flows that use them must still
    /// come back, so each stands until its table or its name is given anew.
    inherited: BTreeMap<u8, Arc<str>>,
}

impl TableNames {
    pub(crate) fn note_reconnected(&mut self) {
        self.inherited.append(&mut self.current);
    }

    /// Takes what the switch has just said. Returns whether that is news.
    pub(crate) fn replace(&mut self, found: BTreeMap<u8, Arc<str>>) -> bool {
        (self.inherited)
            .retain(|table, name| !found.iter().any(|it| it.0 == table || it.1 == name));
        std::mem::replace(&mut self.current, found) != self.current
    }

    pub(crate) fn name(&self, table: u8) -> Option<&str> {
        let name = self.current.get(&table).or(self.inherited.get(&table))?;
        self.resolve(name).map(|_| &**name)
    }

    /// The only table with this name.
    pub(crate) fn resolve(&self, name: &str) -> Option<u8> {
        let mut tables = self.called(name);
        tables.next().filter(|_| tables.next().is_none())
    }

    pub(super) fn bindings(&self) -> BTreeMap<Arc<str>, u8> {
        let names = self.current.values().chain(self.inherited.values());
        names
            .filter_map(|name| Some((name.clone(), self.resolve(name)?)))
            .collect()
    }

    /// Says why `name` does not resolve.
    pub(crate) fn explain(&self, name: &str) -> String {
        match self.called(name).next() {
            Some(_) => format!("several tables are called {name:?}"),
            None => {
                let names = self.current.values().map(AsRef::as_ref);
                format!(
                    "no table is called {name:?}{}",
                    super::near_names::suggest(name, names)
                )
            }
        }
    }

    fn called(&self, name: &str) -> impl Iterator<Item = u8> {
        let all = self.current.iter().chain(&self.inherited);
        all.filter(move |it| &**it.1 == name).map(|it| *it.0)
    }
}
