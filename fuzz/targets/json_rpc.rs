//! However a stream is cut into reads, it gives the same frames, those that `serde_json` finds,
//! and leaves a session in the same state. A message encodes to an equal one.
//!
//! An input is a size limit, the session's state, the sizes of four reads, and the stream.
#![cfg_attr(fuzzing, no_main)]

use std::time::Instant;

use bytes::{Bytes, BytesMut};
use flow_sync_fuzz::database::{self, MAX_DEPTH, Rows, notification, rows};
use flow_sync_fuzz::{Seeds, check_message, json_depth, reads, target};
use ovsdb_proto::frame::{Frame, Framer};
use ovsdb_proto::rpc::Message;
use ovsdb_proto::{DecodeError, Event, Operation, Session, SessionError, Transaction, Values};
use serde_json::value::RawValue;

target!(check, seeds);

const CALLS: [&str; 6] = [
    r#"{"id":"echo","method":"echo","params":["\"}\\",{"a":[1.5e3,true]}]}"#,
    r#"{"id":null,"method":"locked","params":["l"]} {"method":"stolen","params":["l"]}"#,
    r#"{"id":null,"method":"monitor_canceled","params":[2]}"#,
    r#"{"id":0,"error":"unknown method"}"#,
    r#"{"method":"update","params":["_Server",{"Database":{}}]}"#,
    r#"{"method":"update2","params":[1,{}]}"#,
];
const RESULTS: [&str; 6] = [
    r#"{"locked":true}"#,
    r#"["Test","_Server"]"#,
    r#"[{"count":1},{"uuid":["uuid","00000000-0000-0000-0000-000000000001"]},{"rows":[{"name":"a"}]}]"#,
    r#"[{"error":"timed out","details":"d"},null,null]"#,
    r#"{"Database":{"00000000-0000-0000-0000-000000000001":{"new":{"name":"Test","model":"clustered","connected":true,"leader":false,"index":3,"cid":["set",[]]}}}}"#,
    r#"null,"error":{"error":"e","details":"d"}"#,
];

fn seeds() -> Seeds {
    let updates = database::updates();
    let opening = database::connect(&mut database::session(), Instant::now(), &updates[0]);
    let replies = (0..8).flat_map(|id| RESULTS.map(|it| format!(r#"{{"id":{id},"result":{it}}}"#)));
    let later = (updates.iter().map(|update| notification(update)))
        .chain(CALLS.map(String::from))
        .chain(replies);
    later
        .map(|stream| format!("\0\x01\0\x02\x07\x40{stream}\n"))
        .chain([format!("\0\0\0\x02\x07\x40{}", opening.concat())])
        .collect()
}

fn check(bytes: &[u8]) {
    let Some(([limit, state, sizes @ ..], stream)) = bytes.split_first_chunk::<6>() else {
        return;
    };
    let limit = match *limit {
        0 => usize::MAX,
        small => small.into(),
    };
    let whole = split(limit, [stream]);
    assert_eq!(split(limit, reads(stream, sizes)), whole);
    let (frames, error) = whole;
    error.inspect(|error| check_message(&error.to_string()));

    let values = serde_json::Deserializer::from_slice(stream).into_iter::<&RawValue>();
    let expected: Vec<&[u8]> = values
        .map_while(|value| Some(value.ok()?.get().as_bytes()))
        .take_while(|json| json[0] == b'{' && json.len() <= limit && json_depth(json) <= MAX_DEPTH)
        .collect();
    // The framer only balances brackets, so it may go on past what is not JSON.
    let found = frames.iter().map(Frame::as_bytes);
    let valid = found.take_while(|json| serde_json::from_slice::<&RawValue>(json).is_ok());
    assert_eq!(valid.collect::<Vec<_>>(), expected);
    frames.iter().for_each(check_round_trip);

    let synced = state % 2 == 1;
    assert_eq!(fed(synced, reads(stream, sizes)), fed(synced, [stream]));
}

/// The frames up to the first error, and that error.
fn split<'a>(
    limit: usize,
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<Frame>, Option<DecodeError>) {
    let mut framer = Framer::new().max_message_size(limit);
    flow_sync_fuzz::frames(reads, |buffer| framer.split(buffer))
}

fn check_round_trip(frame: &Frame) {
    let message = match frame.message() {
        Ok(message) => message,
        Err(error) => return check_message(&error.to_string()),
    };
    let mut out = BytesMut::new();
    if message.encode(&mut out).is_err() {
        assert!(out.is_empty());
        return assert!(frame.as_bytes().windows(6).any(|it| it == br"\u0000"));
    }
    let again = Message::parse(str::from_utf8(&out).unwrap()).unwrap();
    assert_eq!(format!("{again:?}"), format!("{message:?}"));
}

/// All that can be seen of a session.
type Seen = (Result<(), SessionError>, Vec<Event>, Option<Bytes>, Rows);

fn fed<'a>(synced: bool, reads: impl IntoIterator<Item = &'a [u8]>) -> Seen {
    let (mut session, now) = (database::session(), Instant::now());
    match synced {
        true => make_busy(&mut session, now),
        false => session.handle_connect(now).unwrap(),
    }
    let outcome = (reads.into_iter()).try_for_each(|read| session.handle_input(now, read));
    if let Err(error) = &outcome {
        check_message(&error.to_string());
    }
    let mut events: Vec<_> = std::iter::from_fn(|| session.poll_event()).collect();
    for event in &mut events {
        if let Event::Changed(changes) = event {
            changes.sort_by_key(|change| (change.table().to_owned(), change.uuid()));
        }
    }
    let sent = session.poll_transmit();
    (outcome, events, sent, rows(session.replica()))
}

/// Gives it a row, and a request of each kind to await.
fn make_busy(session: &mut Session, now: Instant) {
    let [_, snapshot] = database::connect(session, now, &database::updates()[0]);
    session.handle_input(now, snapshot.as_bytes()).unwrap();
    let operations = [
        Operation::update("Item", [], Values::new().set("count", 2)),
        Operation::insert("Part", Values::new()),
        Operation::select("Item", []),
    ];
    session
        .transact(Transaction::from_iter(operations))
        .unwrap();
    session.lock("l").unwrap();
    session.list_databases().unwrap();
    session.set_conditions("Part", []).unwrap();
}
