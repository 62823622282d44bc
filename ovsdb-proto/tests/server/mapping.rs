//! Structs and indexes.

use std::collections::{BTreeMap, BTreeSet};

use ovsdb_proto::{Condition, Datum, Monitor, Operation, Outcome, Row, TableMonitor, Uuid, Values};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::harness::{Peer, Server, insert, item};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Colour {
    Red,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Item<'a> {
    name: &'a str,
    count: u8,
    weight: f64,
    flag: bool,
    optional: Option<i64>,
    several: Vec<i64>,
    numbers: BTreeSet<i32>,
    labels: BTreeMap<String, Colour>,
    parts: Vec<Uuid>,
}

fn row(peer: &Peer) -> Row {
    peer.session
        .replica()
        .rows("Item")
        .next()
        .unwrap()
        .1
        .clone()
}

#[test]
fn a_struct_goes_to_the_server_and_comes_back() {
    let server = Server::standalone();
    let mut peer = server.peer(Monitor::everything("Test"));
    let table = peer
        .session
        .schema()
        .unwrap()
        .table("Item")
        .unwrap()
        .clone();
    let outcomes = peer.transact([
        Operation::insert_named("Part", "part", Values::new()),
        Operation::insert(
            "Item",
            item("a").set("parts", ovsdb_proto::Atom::NamedUuid("part".into())),
        ),
    ]);
    let Outcome::Inserted(part) = outcomes.unwrap()[0] else {
        panic!("no UUID");
    };
    for (optional, numbers) in [(Some(5), vec![-1, 2]), (None, vec![])] {
        let sent = Item {
            name: "\"é",
            count: 255,
            weight: 0.5,
            flag: true,
            optional,
            several: vec![7],
            numbers: BTreeSet::from_iter(numbers),
            labels: BTreeMap::from([("1".to_owned(), Colour::Red)]),
            parts: vec![part],
        };
        let values = Values::from_struct(&table, &sent).unwrap();
        peer.transact([Operation::update("Item", [], values)])
            .unwrap();
        let row = row(&peer);
        assert_eq!(row.get("labels"), Some(&Datum::map([("1", "red")])));
        assert_eq!(row.get("optional"), Some(&Datum::set(optional)));
        assert_eq!(row.parse(), Ok(sent));
    }
}

#[test]
fn a_misfit_names_its_column() {
    let server = Server::standalone();
    let mut peer = server.peer(Monitor::everything("Test"));
    let values = item("a")
        .set("count", 256)
        .set("numbers", Datum::set([1, 2]));
    peer.transact([Operation::insert("Item", values)]).unwrap();
    macro_rules! misfit {
        ($column:ident: $type:ty, $reason:literal) => {{
            #[derive(Debug, Deserialize)]
            struct Misfit {
                #[expect(dead_code)]
                $column: $type,
            }
            let error = row(&peer).parse::<Misfit>().unwrap_err().to_string();
            assert!(error.contains($reason), "{error}");
        }};
    }
    misfit!(count: u8, "column Item.count: invalid value: integer `256`");
    misfit!(name: Uuid, "column Item.name: UUID");
    misfit!(optional: i64, "column Item.optional: it is empty");
    misfit!(numbers: Option<i64>, "column Item.numbers: it has several");
    misfit!(labels: String, "column Item.labels: it is a map");
    misfit!(colour: Colour, "no column colour");

    let table = peer.session.schema().unwrap().table("Item").unwrap();
    for (fields, reason) in [
        (
            json!({"colour": 1}),
            "column Item.colour: the schema has no",
        ),
        (
            json!({"count": u64::MAX}),
            "column Item.count: invalid type",
        ),
        (
            json!({"count": null}),
            "column Item.count: it needs a value",
        ),
        (
            json!({"labels": ["a"]}),
            "column Item.labels: expected a map",
        ),
        (json!({"parts": ["a"]}), "column Item.parts: "),
        (json!(1), "only a struct"),
    ] {
        let error = Values::from_struct(table, &fields).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn an_index_follows_changes_and_snapshots() {
    let server = Server::standalone();
    let table = TableMonitor::new("Item").columns(["name"]).index(["count"]);
    let mut reader = server.peer(Monitor::new("Test").table(table));
    let mut writer = server.peer(Monitor::new("Test"));
    let counts = |reader: &Peer| {
        let find = |n| {
            reader
                .session
                .replica()
                .find("Item", Values::new().set("count", n))
        };
        [0, 1].map(|n| find(n).count())
    };
    let named = |name| [Condition::equal("name", name)];
    let raise = |name| Operation::update("Item", named(name), Values::new().set("count", 1));

    writer.transact(["a", "b", "c"].map(insert)).unwrap();
    writer.transact([raise("a")]).unwrap();
    reader.catch_up();
    assert_eq!(counts(&reader), [2, 1]);

    reader.disconnect();
    writer
        .transact([raise("b"), Operation::delete("Item", named("c"))])
        .unwrap();
    reader.connect(&server).unwrap();
    assert_eq!(counts(&reader), [0, 2]);
    for values in [item("b"), item("b").set("count", 1)] {
        assert_eq!(reader.session.replica().find("Item", values).count(), 1);
    }
}
