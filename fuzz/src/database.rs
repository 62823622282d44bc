//! A scripted OVSDB server's side of a session.

use std::collections::BTreeMap;
use std::time::Instant;

use ovsdb_proto::{Atom, Datum, Monitor, Replica, Row, Session, TableMonitor, Uuid};
use serde_json::Value;

/// A schema with a column of every shape.
pub const SCHEMA: &str = include_str!("../../ovsdb-proto/tests/server/test.ovsschema");
/// Its tables.
pub const TABLES: [&str; 2] = ["Item", "Part"];
/// The indexes that the session keeps of `Item`.
pub const INDEXES: [&[&str]; 3] = [&["name"], &["weight", "optional"], &["labels"]];
/// The limit on nesting that the manual states.
pub const MAX_DEPTH: u32 = 64;
/// The id of every transaction.
pub const POSITION: &str = "\"00000000-0000-0000-0000-0000000000ff\"";

/// Table updates in every notation, in an order that works. The last two are wrong.
pub fn updates() -> Vec<String> {
    let item = |update: &str| format!(r#"{{"Item":{{"@1":{update}}}}}"#);
    let updates = [
        r#"{"Item":{"@1":{"initial":{"name":"a","numbers":["set",[1,2]],"parts":["uuid","@2"]}}},"Part":{"@2":{"initial":{"size":1}}}}"#.into(),
        item(r#"{"modify":{"numbers":["set",[2,3]],"optional":5,"several":["set",[0,4]]}}"#),
        item(r#"{"modify":{"labels":["map",[["k","v"],["l","w"]]],"label":["map",[["k",1]]]}}"#),
        item(r#"{"modify":{"labels":["map",[["k","v"],["l","x"]]],"optional":["set",[]]}}"#),
        item(r#"{"old":{"name":"a"},"new":{"name":"\u00e9","weight":-0.0,"flag":true}}"#),
        r#"{"Item":{"@3":{"insert":{"count":-1,"weight":1e3}}},"Part":{"@2":{"delete":null}}}"#.into(),
        item(r#"{"old":{}}"#),
        item("{}"),
        r#"{"Item":{"@3":{"delete":null},"@4":{"modify":{}}}}"#.into(),
    ];
    let spell_out = |update: String| update.replace('@', "00000000-0000-0000-0000-00000000000");
    updates.map(spell_out).into()
}

/// A session that follows every table.
pub fn session() -> Session {
    let indexed = |table: TableMonitor, columns: &[&str]| table.index(columns.iter().copied());
    let items = INDEXES.into_iter().fold(TableMonitor::new("Item"), indexed);
    Session::new((Monitor::new("Test").table(items)).table(TableMonitor::new("Part")))
}

/// The reply to the session's latest request.
pub fn reply(session: &mut Session, result: &str) -> String {
    let sent = session.poll_transmit().unwrap();
    let requests = serde_json::Deserializer::from_slice(&sent).into_iter::<Value>();
    let id = &requests.last().unwrap().unwrap()["id"];
    format!(r#"{{"id":{id},"result":{result},"error":null}}"#)
}

/// Connects and gives the schema. Returns that message, and the one that would give `tables`.
pub fn connect(session: &mut Session, now: Instant, tables: &str) -> [String; 2] {
    session.handle_connect(now).unwrap();
    let schema = reply(session, SCHEMA);
    session.handle_input(now, schema.as_bytes()).unwrap();
    [
        schema,
        reply(session, &format!("[false,{POSITION},{tables}]")),
    ]
}

/// The notification of a table update.
pub fn notification(tables: &str) -> String {
    format!(r#"{{"id":null,"method":"update3","params":[1,{POSITION},{tables}]}}"#)
}

/// A set's members or a map's pairs, as text. A member's value is empty.
pub type Cell = BTreeMap<String, String>;
/// Cells by column.
pub type Cells = BTreeMap<String, Cell>;
/// Rows by table and UUID.
pub type Rows = BTreeMap<(String, Uuid), Cells>;

/// All that a replica holds, as plain values.
pub fn rows(replica: &Replica) -> Rows {
    let all = TABLES.into_iter().flat_map(|table| replica.rows(table));
    all.map(|(uuid, row)| ((row.table().into(), uuid), cells(row)))
        .collect()
}

/// A row as plain values.
pub fn cells(row: &Row) -> Cells {
    (row.columns()
        .map(|(name, datum)| (name.into(), cell(datum))))
    .collect()
}

fn cell(datum: &Datum) -> Cell {
    let text = |atom: &Atom| match atom {
        Atom::Integer(integer) => integer.to_string(),
        Atom::Real(real) => format!("{:e}", real + 0.0),
        Atom::Boolean(boolean) => boolean.to_string(),
        Atom::String(string) => string.to_string(),
        other => other.as_uuid().unwrap().to_string(),
    };
    let members = datum.members().iter().map(|it| (text(it), String::new()));
    let pairs = datum.pairs().iter().map(|it| (text(&it.0), text(&it.1)));
    let cell: Cell = members.chain(pairs).collect();
    assert_eq!(cell.len(), datum.members().len() + datum.pairs().len());
    cell
}
