use std::collections::BTreeMap;

use ovsdb_proto::{
    Atom, Condition, Datum, Monitor, MonitorMethod, Mutation, Operation, Row, RowEvent,
    TableMonitor, Uuid, Values,
};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::harness::{Peer, SCHEMA, Server, insert, item};

const METHODS: [MonitorMethod; 3] = [
    MonitorMethod::Plain,
    MonitorMethod::Conditional,
    MonitorMethod::Resumable,
];

/// Each value by table, row and column.
type Cells = BTreeMap<(String, Uuid, String), Value>;

fn dumped(server: &Server) -> Cells {
    let dump = server.run(
        "ovsdb-client",
        &[
            "--timeout=60",
            "--format=json",
            "dump",
            "unix:db.sock",
            "Test",
        ],
    );
    let mut cells = Cells::new();
    for table in serde_json::Deserializer::from_str(&dump)
        .into_iter::<Value>()
        .map(Result::unwrap)
    {
        let name = table["caption"]
            .as_str()
            .unwrap()
            .trim_end_matches(" table");
        assert_eq!(table["headings"][0], "_uuid");
        for row in table["data"].as_array().unwrap() {
            let uuid = row[0][1].as_str().unwrap().parse().unwrap();
            for (column, value) in table["headings"]
                .as_array()
                .unwrap()
                .iter()
                .zip(row.as_array().unwrap())
                .skip(1)
            {
                // The dump writes a whole real number as an integer.
                let value = if column == "weight" {
                    value.as_f64().into()
                } else {
                    value.clone()
                };
                cells.insert(
                    (name.to_owned(), uuid, column.as_str().unwrap().to_owned()),
                    value,
                );
            }
        }
    }
    cells
}

fn cells<'a>(rows: impl Iterator<Item = (Uuid, &'a Row)>) -> Cells {
    let cells = rows.flat_map(|(uuid, row)| {
        row.columns().map(move |(column, value)| {
            (
                (row.table().to_owned(), uuid, column.to_owned()),
                serde_json::to_value(value).unwrap(),
            )
        })
    });
    cells.collect()
}

/// Both the replica and the sum of its events must equal the dump.
fn assert_matches(peer: &Peer, dump: &Cells) {
    let replica = peer.session.replica();
    assert_eq!(
        &cells(replica.rows("Item").chain(replica.rows("Part"))),
        dump
    );

    let mut replayed = BTreeMap::new();
    for event in &peer.changes {
        assert_ne!(event.before(), event.after());
        assert_eq!(replayed.remove(&event.uuid()), event.before());
        replayed.extend(event.after().map(|row| (event.uuid(), row)));
    }
    assert_eq!(&cells(replayed.into_iter()), dump);
}

/// Ranges are small, so that values often return to their defaults and keys collide.
fn any_operations() -> impl Strategy<Value = Vec<Operation>> {
    use prop::collection::vec;
    let numbers = |len| vec(0..4i64, len).prop_map(Datum::set);
    let labels = || vec(("[abé]", "[xy\"]?"), 0..4).prop_map(Datum::map);
    let cell = prop_oneof![
        (Just("count"), numbers(1..2)),
        (
            Just("weight"),
            (0..4).prop_map(|n| Datum::from(f64::from(n) / 2.0))
        ),
        (Just("flag"), any::<bool>().prop_map(Datum::from)),
        (Just("optional"), numbers(0..2)),
        // A difference must fit the column too, or a cluster of OVS 3.1 cannot read its own log.
        (Just("several"), numbers(1..4)),
        (Just("numbers"), numbers(0..5)),
        (
            Just("label"),
            vec(("[ab]", 0..2i64), 0..2).prop_map(Datum::map)
        ),
        (Just("labels"), labels()),
        (Just("parts"), Just(Datum::empty())),
    ];
    let mutation = prop_oneof![
        numbers(0..3).prop_map(|set| Mutation::insert("numbers", set)),
        numbers(0..3).prop_map(|set| Mutation::delete("numbers", set)),
        labels().prop_map(|map| Mutation::insert("labels", map)),
        labels().prop_map(|map| Mutation::delete("labels", map)),
    ];
    (0..10, "[a-d]", vec(cell, 0..6), mutation).prop_map(|(kind, name, cells, mutation)| {
        let values = cells
            .into_iter()
            .fold(item(&name), |values, (column, value)| {
                values.set(column, value)
            });
        let named = [Condition::equal("name", name)];
        match kind {
            0 => vec![Operation::delete("Item", named)],
            1 | 2 => vec![
                Operation::delete("Item", named),
                Operation::insert("Item", values),
            ],
            3 => vec![
                Operation::insert_named("Part", "part", Values::new()),
                Operation::mutate(
                    "Item",
                    named,
                    [Mutation::insert("parts", Atom::NamedUuid("part".into()))],
                ),
            ],
            4 | 5 => vec![Operation::mutate("Item", [], [mutation])],
            _ => vec![Operation::update("Item", named, values)],
        }
    })
}

fn follow_random_transactions(server: &Server) {
    let mut writer = server.peer(Monitor::new("Test"));
    let mut peers = METHODS.map(|method| server.peer(Monitor::everything("Test").method(method)));
    let round = (
        prop::collection::vec(any_operations(), 1..12),
        prop::bool::weighted(0.3),
    );
    let mut seeded = TestRunner::deterministic();
    let mut largest = 0;
    for _ in 0..60 {
        let (transactions, gap) = round.new_tree(&mut seeded).unwrap().current();
        if gap {
            peers.iter_mut().for_each(Peer::disconnect);
        }
        for operations in transactions {
            writer.transact(operations).unwrap();
        }
        let dump = dumped(server);
        largest = dump.len().max(largest);
        for peer in &mut peers {
            if gap {
                peer.connect(server).unwrap();
            } else {
                peer.catch_up();
            }
            assert_matches(peer, &dump);
        }
    }
    assert!(largest > 40, "the database never filled");
}

#[test]
fn the_replica_equals_the_dump_of_a_standalone_database() {
    follow_random_transactions(&Server::standalone());
}

#[test]
fn the_replica_equals_the_dump_of_a_clustered_database() {
    follow_random_transactions(&Server::clustered());
}

fn names(event: &RowEvent) -> [Option<&str>; 2] {
    [event.before(), event.after()].map(|row| row?.get("name")?.as_str())
}

#[test]
fn a_row_deleted_during_a_gap_is_reported_and_an_untouched_one_is_not() {
    for (server, has_history) in [(Server::standalone(), false), (Server::clustered(), true)] {
        let mut writer = server.peer(Monitor::new("Test"));
        // The server keeps no history that is larger than the database itself.
        let ballast = item("untouched").set("numbers", Datum::set(0..1000));
        writer
            .transact([Operation::insert("Item", ballast)])
            .unwrap();
        for method in METHODS {
            writer.transact([insert("doomed")]).unwrap();
            let mut peer = server.peer(Monitor::everything("Test").method(method));
            peer.disconnect();
            peer.changes.clear();
            writer
                .transact([Operation::delete(
                    "Item",
                    [Condition::equal("name", "doomed")],
                )])
                .unwrap();
            assert_eq!(peer.names(), ["doomed", "untouched"]);

            peer.connect(&server).unwrap();
            assert_eq!(
                Vec::from_iter(peer.changes.iter().map(names)),
                [[Some("doomed"), None]]
            );
            let resumed = !String::from_utf8_lossy(&peer.received).contains("untouched");
            assert_eq!(resumed, has_history && method == MonitorMethod::Resumable);
        }
    }
}

#[test]
fn rows_enter_and_leave_a_filtered_monitor() {
    let server = Server::standalone();
    let items = TableMonitor::new("Item")
        .columns(["name"])
        .rows(Condition::equal("flag", true));
    let mut peer =
        server.peer(Monitor::new("Test").table(items.rows(Condition::equal("name", "a"))));
    peer.transact([insert("a"), insert("b")]).unwrap();
    assert_eq!(peer.names(), ["a"]);
    for (flag, expected) in [(true, &["a", "b"][..]), (false, &["a"])] {
        peer.transact([Operation::update(
            "Item",
            [],
            Values::new().set("flag", flag),
        )])
        .unwrap();
        assert_eq!(peer.names(), expected);
    }
    assert_eq!(peer.changes.len(), 3);
}

#[test]
fn a_schema_conversion_is_followed_on_the_same_connection() {
    for server in [Server::standalone(), Server::clustered()] {
        let mut peer = server.peer(Monitor::everything("Test"));
        peer.transact([insert("a")]).unwrap();

        let newer = SCHEMA.replace("1.0.0", "2.0.0").replace("flag", "banner");
        std::fs::write(server.0.dir().join("newer.ovsschema"), newer).unwrap();
        server.run(
            "ovsdb-client",
            &["--timeout=60", "convert", "unix:db.sock", "newer.ovsschema"],
        );
        peer.run_until(|peer| {
            peer.session.is_synced() && peer.session.schema().unwrap().version() == Some("2.0.0")
        })
        .unwrap();
        assert_matches(&peer, &dumped(&server));

        peer.transact([Operation::update(
            "Item",
            [],
            Values::new().set("banner", true),
        )])
        .unwrap();
        assert_matches(&peer, &dumped(&server));
    }
}
