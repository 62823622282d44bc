//! Finds rows by the values of some columns.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use uuid::Uuid;

use crate::{Datum, Row, Values};

/// Rows by the hash of their values. Whoever looks one up must still compare the values.
#[derive(Clone, Debug)]
pub(super) struct Index {
    columns: Vec<String>,
    hasher: DefaultHashBuilder,
    rows: HashMap<u64, HashSet<Uuid>>,
}

impl Index {
    pub(super) fn new(columns: &[String]) -> Self {
        Self {
            columns: columns.to_vec(),
            hasher: DefaultHashBuilder::default(),
            rows: HashMap::new(),
        }
    }

    pub(super) fn update(&mut self, uuid: Uuid, before: Option<&Row>, after: Option<&Row>) {
        let [old, new] = [before, after].map(|row| self.key(|column| row?.get(column)));
        if old == new {
            return;
        }
        if let Some(old) = old
            && let Some(rows) = self.rows.get_mut(&old)
            && rows.remove(&uuid)
            && rows.is_empty()
        {
            self.rows.remove(&old);
        }
        if let Some(new) = new {
            self.rows.entry(new).or_default().insert(uuid);
        }
    }

    /// The rows that may have `values`, or `None` if those lack one of the index's columns.
    pub(super) fn candidates(
        &self,
        values: &Values,
    ) -> Option<impl Iterator<Item = Uuid> + use<'_>> {
        let key = self.key(|column| values.0.get(column))?;
        Some(self.rows.get(&key).into_iter().flatten().copied())
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    fn key<'a>(&self, value_of: impl Fn(&str) -> Option<&'a Datum>) -> Option<u64> {
        let mut hasher = self.hasher.build_hasher();
        for column in &self.columns {
            value_of(column)?.hash(&mut hasher);
        }
        Some(hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;
    use crate::budget::Budget;
    use crate::{Monitor, Replica, TableMonitor};

    #[test]
    fn a_lookup_examines_only_the_rows_that_match() {
        let columns = json!({"n": {"type": "integer"}, "m": {"type": "real"}});
        let schema = json!({"name": "D", "tables": {"T": {"columns": columns}}});
        let table = TableMonitor::new("T").index(["m"]).index(["n", "m"]);
        let monitor = Monitor::new("D").table(table);
        let selection = monitor
            .resolve(&schema.to_string().parse().unwrap())
            .unwrap();
        let update = |row: fn(u128) -> Value| {
            let rows = (0..1000).map(|n| (Uuid::from_u128(n).to_string(), row(n)));
            json!({"T": Map::from_iter(rows)}).to_string()
        };
        let examined = |replica: &Replica, n: i64| {
            let values = Values::new().set("n", n).set("m", -0.0);
            replica.candidates("T", &values).count()
        };

        let mut replica = Replica::default();
        let initial = update(|n| json!({"initial": {"n": n}}));
        replica
            .load(&selection, &initial, &Budget::unlimited())
            .unwrap();
        assert_eq!([7, 1007].map(|n| examined(&replica, n)), [1, 0]);
        let moved = update(|n| json!({"modify": {"n": n + 1000}}));
        replica
            .apply(&selection, &moved, &Budget::unlimited())
            .unwrap();
        assert_eq!([7, 1007].map(|n| examined(&replica, n)), [0, 1]);
        let deleted = update(|_| json!({"delete": null}));
        replica
            .apply(&selection, &deleted, &Budget::unlimited())
            .unwrap();
        assert!(
            replica.indexes["T"]
                .iter()
                .all(|index| index.rows.is_empty())
        );
    }
}
