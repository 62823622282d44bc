//! A replica takes exactly the updates that a simple model takes, and then holds what the model
//! holds. A refused update changes nothing, events tell all that changed, and indexes agree with
//! a scan.
//!
//! Each line of an input is a letter and the JSON of a table update. `s` sends it as the snapshot
//! on a new connection. `r` sends it as it stands, with any repeated keys, which the model cannot
//! see and so does not judge.
#![cfg_attr(fuzzing, no_main)]

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Instant;

use flow_sync_fuzz::database::{self, Cell, Cells, INDEXES, MAX_DEPTH, Rows, SCHEMA, cells, rows};
use flow_sync_fuzz::{Seeds, check_message, json_depth, target};
use ovsdb_proto::schema::{AtomicType, Column, Schema, Table};
use ovsdb_proto::{Event, Replica, Session, Uuid, Values};
use serde_json::Value;

target!(check, seeds);

static TEST: LazyLock<Schema> = LazyLock::new(|| SCHEMA.parse().unwrap());

fn seeds() -> Seeds {
    let updates = database::updates();
    let script = |(letter, count)| format!("s{}", updates[..count].join(letter));
    let pairs = (updates.iter()).map(|update| format!("s{}\nu{update}", updates[0]));
    let whole = [("\nu", updates.len()), ("\nr", 5), ("\ns", 2)].map(script);
    pairs.chain(whole).collect()
}

fn check(bytes: &[u8]) {
    let (mut session, now) = (database::session(), Instant::now());
    for line in String::from_utf8_lossy(bytes).lines() {
        let Some((letter, text)) = line.split_at_checked(1) else {
            continue;
        };
        let Ok(json) = serde_json::from_str::<Value>(text) else {
            continue;
        };
        let text = match letter {
            "r" => text.to_owned(),
            _ => json.to_string(),
        };
        let before = rows(session.replica());
        let (message, base) = if letter == "s" || !session.is_synced() {
            let [_, snapshot] = database::connect(&mut session, now, &text);
            (snapshot, &Rows::new())
        } else {
            (database::notification(&text), &before)
        };
        let outcome = session.handle_input(now, message.as_bytes());
        let after = rows(session.replica());
        if let Err(error) = &outcome {
            check_message(&error.to_string());
            assert_eq!(after, before);
        }
        if letter != "r" && json_depth(text.as_bytes()) + 2 <= MAX_DEPTH {
            let expected = updated(base, &serde_json::from_str(&text).unwrap());
            assert_eq!(
                outcome.is_ok().then_some(&after),
                expected.as_ref(),
                "{outcome:?}"
            );
        }
        assert_eq!(replayed(before, &mut session), after);
        check_indexes(session.replica());
    }
}

/// What a reader of the session's events believes.
fn replayed(mut rows: Rows, session: &mut Session) -> Rows {
    while let Some(event) = session.poll_event() {
        let Event::Changed(changes) = event else {
            continue;
        };
        for change in changes {
            assert_ne!(change.before(), change.after());
            let key = (change.table().to_owned(), change.uuid());
            let before = match change.after() {
                Some(row) => rows.insert(key, cells(row)),
                None => rows.remove(&key),
            };
            assert_eq!(before, change.before().map(cells));
        }
    }
    rows
}

fn check_indexes(replica: &Replica) {
    for (_, row) in replica.rows("Item") {
        for columns in INDEXES {
            let set = |all: Values, name: &&str| all.set(*name, row.get(name).unwrap().clone());
            let found = replica.find("Item", columns.iter().fold(Values::new(), set));
            let scanned = (replica.rows("Item"))
                .filter(|(_, other)| columns.iter().all(|it| other.get(it) == row.get(it)));
            assert_eq!(
                BTreeSet::from_iter(found.map(|it| it.0)),
                BTreeSet::from_iter(scanned.map(|it| it.0))
            );
        }
    }
}

/// The model: the rows after an update, or `None` if it is malformed.
fn updated(before: &Rows, tables: &Value) -> Option<Rows> {
    let mut after = before.clone();
    for (name, updates) in tables.as_object()? {
        let table = TEST.table(name)?;
        for (uuid, update) in updates.as_object()? {
            let key = (name.clone(), Uuid::try_parse(uuid).ok()?);
            let mut row = None;
            for (member, columns) in update.as_object().filter(|it| !it.is_empty())? {
                match member.as_str() {
                    "new" | "initial" | "insert" => row = Some(whole(table, columns)?),
                    "modify" => row = Some(patched(before.get(&key)?, table, columns)?),
                    "old" | "delete" => {}
                    _ => return None,
                }
            }
            match row {
                Some(row) => after.insert(key, row),
                None => after.remove(&key),
            };
        }
    }
    Some(after)
}

fn whole(table: &Table, columns: &Value) -> Option<Cells> {
    let zero = |kind| match kind {
        AtomicType::Integer => "0".to_owned(),
        AtomicType::Real => "0e0".to_owned(),
        AtomicType::Boolean => "false".to_owned(),
        AtomicType::Uuid => Uuid::nil().to_string(),
        _ => String::new(),
    };
    let columns = columns.as_object()?;
    let value = |column: &Column| match columns.get(column.name()) {
        Some(json) => cell(column, json),
        None if column.is_required() => Some([(zero(column.key_type()), String::new())].into()),
        None => Some(Cell::new()),
    };
    (table.columns().iter())
        .map(|column| Some((column.name().into(), value(column)?)))
        .collect()
}

fn patched(before: &Cells, table: &Table, columns: &Value) -> Option<Cells> {
    let mut after = before.clone();
    for (name, json) in columns.as_object()? {
        let Some(column) = table.column(name) else {
            continue;
        };
        let held = after.get_mut(name)?;
        if column.max_len() == Some(1) {
            held.clear();
        }
        for (key, value) in cell(column, json)? {
            if held.remove(&key).as_ref() != Some(&value) {
                held.insert(key, value);
            }
        }
    }
    Some(after)
}

fn two(json: &Value) -> Option<&[Value; 2]> {
    json.as_array()?.as_slice().try_into().ok()
}

fn tagged<'a>(tag: &str, json: &'a Value) -> Option<&'a Value> {
    two(json).filter(|it| it[0] == tag).map(|it| &it[1])
}

fn cell(column: &Column, json: &Value) -> Option<Cell> {
    let key = |json| atom(column.key_type(), json);
    let member = |json| Some((key(json)?, String::new()));
    match (column.value_type(), tagged("set", json)) {
        (Some(kind), _) => (tagged("map", json)?.as_array()?.iter().map(two))
            .map(|pair| Some((key(&pair?[0])?, atom(kind, &pair?[1])?)))
            .collect(),
        (None, Some(members)) => members.as_array()?.iter().map(member).collect(),
        (None, None) => Some([member(json)?].into()),
    }
}

fn atom(kind: AtomicType, json: &Value) -> Option<String> {
    Some(match kind {
        AtomicType::Integer => json.as_i64()?.to_string(),
        AtomicType::Real => format!("{:e}", json.as_f64()? + 0.0),
        AtomicType::Boolean => json.as_bool()?.to_string(),
        AtomicType::Uuid => (Uuid::try_parse(tagged("uuid", json)?.as_str()?).ok()?).to_string(),
        _ => json.as_str()?.to_owned(),
    })
}
