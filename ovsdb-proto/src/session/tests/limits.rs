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
