//! Input that is huge, deep or not JSON.

use super::*;

const READ: usize = 1000;

/// The rows of a monitor's reply, of over 100 MB.
fn huge_reply(id: &Value) -> String {
    let text = "x".repeat(10_000);
    let row = |n| format!(r#""{}":{{"initial":{{"s":"{text}"}}}}"#, Uuid::from_u128(n));
    let rows = Vec::from_iter((0..10_000).map(row)).join(",");
    format!(r#"{{"id":{id},"result":[false,"{OTHER}",{{"T":{{{rows}}}}}]}}"#)
}

#[test]
fn a_huge_reply_in_small_reads_is_scanned_once() {
    let reply = huge_reply(&json!(1));
    let (mut framer, mut buffer, mut frames) = (Framer::default(), BytesMut::new(), Vec::new());
    for read in reply.as_bytes().chunks(READ) {
        let start = buffer.len();
        buffer.extend_from_slice(read);
        match framer.split(&mut buffer).unwrap() {
            Some(frame) => frames.push(frame.as_bytes().len()),
            // A second look at these bytes would end any string, and then be an error.
            None => buffer[start..].copy_from_slice(&b"\"#".repeat(READ / 2)),
        }
    }
    assert_eq!(frames, [reply.len()]);
}

#[test]
fn a_huge_reply_in_small_reads_is_copied_a_few_times_only() {
    let mut script = Script::connected(Monitor::everything("D"));
    let schema = json!({"name": "D", "tables": {"T": {"columns": {"s": {"type": "string"}}}}});
    script
        .answer("get_schema", json!({"result": schema}))
        .unwrap();
    let reply = huge_reply(&script.sent()[0]["id"]);
    let work = allocation_counter::measure(|| {
        for read in reply.as_bytes().chunks(READ) {
            script.session.handle_input(script.start, read).unwrap();
        }
    });
    assert_eq!(script.session.replica().rows("T").count(), 10_000);
    assert!(work.bytes_total < 6 * reply.len() as u64, "{work:?}");
    assert!(work.count_total < 50_000, "{work:?}");
}

#[test]
fn bad_input_ends_the_connection_without_waiting_for_more() {
    let deep = format!(r#"{{"params":{}"#, "[".repeat(64));
    for (input, reason) in [
        (deep.as_bytes(), "limit of 64 levels"),
        (b"HTTP/1.1 400", "is the peer speaking OVSDB"),
        (br#"{"id":<"#, "invalid JSON: `<` at byte 6"),
        (br#"{"id":1,,}"#, "line 1 column 9"),
        (b"{\"id\":\"\xff\"}", "invalid utf-8"),
    ] {
        let mut script = Script::synced();
        let error = script
            .session
            .handle_input(script.start, input)
            .unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert_eq!((script.session.is_synced(), script.n()), (false, Some(1)));
    }
}

fn schema_reply() -> Value {
    let set = json!({"key": "integer", "min": 0, "max": "unlimited"});
    let columns = json!({"s": {"type": "string"}, "set": {"type": set}});
    let schema = json!({"name": "D", "tables": {"T": {"columns": columns}}});
    json!({"result": schema})
}

/// Follows an empty table, with room for 64 KiB of rows.
fn bounded() -> Script {
    let mut script = Script::connected(Monitor::everything("D"));
    script.session = script.session.max_replica_size(64 << 10);
    script.answer("get_schema", schema_reply()).unwrap();
    let rows = json!({"result": [false, OTHER, {}]});
    script.answer("monitor_cond_since", rows).unwrap();
    script
}

fn changing(rows: std::ops::Range<u128>, change: Value) -> Value {
    let rows = rows.map(|n| (Uuid::from_u128(n).to_string(), change.clone()));
    update3(json!({"T": Value::from_iter(rows)}))
}

#[test]
fn an_update_that_would_take_too_much_memory_changes_nothing() {
    for (rows, columns, reason) in [
        (1000, json!({}), "old and new rows pass the limit"),
        (
            3,
            json!({"s": "x".repeat(30_000)}),
            "the rows pass the limit",
        ),
        (1, json!({"s": "x".repeat(40_000)}), "a string passes"),
        (1, json!({"set": ["set", vec![1; 513]]}), "512 members"),
        (1, json!({"x".repeat(70_000): 1}), "a name passes"),
    ] {
        let mut script = bounded();
        let update = changing(0..rows, json!({"insert": columns}));
        let error = script.feed(update).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert!(!script.session.is_synced());
        assert_eq!(script.session.replica().rows("T").count(), 0);
    }
}

#[test]
fn only_the_rows_that_are_still_there_count_against_the_limit() {
    let mut script = bounded();
    let text = |letter: &str| json!({"s": letter.repeat(20_000)});
    let mut apply = |rows, change| {
        script.events();
        script.feed(changing(rows, change))
    };
    for _ in 0..10 {
        apply(0..2, json!({"insert": text("a")})).unwrap();
        apply(0..2, json!({"modify": text("b")})).unwrap();
        apply(0..2, json!({"delete": null})).unwrap();
    }
    for n in 0..3 {
        apply(n..n + 1, json!({"insert": text("a")})).unwrap();
    }
    apply(3..4, json!({"insert": text("a")})).unwrap_err();
}

#[test]
fn a_replica_that_is_nearly_full_can_be_loaded_again() {
    let mut script = bounded();
    let update = changing(0..6, json!({"insert": {"s": "x".repeat(10_000)}}));
    script.feed(update.clone()).unwrap();
    script.session.handle_disconnect();
    script.session.handle_connect(script.start).unwrap();
    script.answer("get_schema", schema_reply()).unwrap();
    let rows = json!({"result": [false, OTHER, update["params"][2]]});
    script.answer("monitor_cond_since", rows).unwrap();
    assert_eq!(script.session.replica().rows("T").count(), 6);
}
