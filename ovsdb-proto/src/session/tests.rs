//! What a real server cannot be made to do on cue: be old, be wrong, or lose a race.

mod limits;

use proptest::prelude::*;
use serde_json::{Value, json};
use uuid::Uuid;

use super::*;
use crate::{Operation, Outcome, TableMonitor, Values};

const ROW: &str = "00000000-0000-0000-0000-000000000001";
const OTHER: &str = "00000000-0000-0000-0000-000000000002";
const SECOND: Duration = Duration::from_secs(1);

struct Script {
    session: Session,
    start: Instant,
}

impl Script {
    fn connected(monitor: Monitor) -> Self {
        let mut script = Self {
            session: Session::new(monitor),
            start: Instant::now(),
        };
        script.session.handle_connect(script.start).unwrap();
        script
    }

    /// Holds one row, whose `n` is 1, as of transaction `OTHER`.
    fn synced() -> Self {
        let mut script = Self::connected(Monitor::everything("D"));
        script.give_schema().unwrap();
        script.give_rows(1);
        script.events();
        script
    }

    fn sent(&mut self) -> Vec<Value> {
        let bytes = self.session.poll_transmit().unwrap_or_default();
        serde_json::Deserializer::from_slice(&bytes)
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.session.poll_event()).collect()
    }

    fn feed(&mut self, message: Value) -> Result<(), SessionError> {
        self.session
            .handle_input(self.start, message.to_string().as_bytes())
    }

    fn answer(&mut self, method: &str, mut reply: Value) -> Result<(), SessionError> {
        let request = self.sent().pop().unwrap();
        assert_eq!(request["method"], method);
        reply["id"] = request["id"].clone();
        self.feed(reply)
    }

    fn give_schema(&mut self) -> Result<(), SessionError> {
        let schema = json!({"name": "D", "tables": {"T": {"columns": {"n": {"type": "integer"}}}}});
        self.answer("get_schema", json!({"result": schema}))
    }

    fn give_rows(&mut self, n: i64) {
        let result = json!([false, OTHER, {"T": {ROW: {"initial": {"n": n}}}}]);
        self.answer("monitor_cond_since", json!({"result": result}))
            .unwrap();
    }

    fn n(&self) -> Option<i64> {
        self.session
            .replica()
            .row("T", ROW.parse().unwrap())?
            .get("n")?
            .as_integer()
    }

    fn update_every_row(&mut self) -> Result<TransactionId, TransactError> {
        let update = Operation::update("T", [], Values::new().set("n", 2));
        self.session.transact(Transaction::from_iter([update]))
    }
}

fn update3(tables: Value) -> Value {
    json!({"method": "update3", "params": [1, OTHER, tables]})
}

#[test]
fn an_old_server_is_asked_in_older_ways() {
    let mut script = Script::connected(Monitor::everything("D"));
    script
        .feed(json!({"id": 0, "error": "unknown method"}))
        .unwrap();
    script.give_schema().unwrap();
    script
        .answer("monitor_cond_since", json!({"error": "unknown method"}))
        .unwrap();
    script
        .answer(
            "monitor_cond",
            json!({"error": {"error": "unknown method"}}),
        )
        .unwrap();
    assert_eq!(script.update_every_row(), Err(TransactError::NotConnected));
    script
        .answer(
            "monitor",
            json!({"result": {"T": {ROW: {"new": {"n": 7}}}}}),
        )
        .unwrap();
    assert_eq!((script.session.is_synced(), script.n()), (true, Some(7)));
}

#[test]
fn only_optional_columns_may_be_missing() {
    let verdict = |table| Script::connected(Monitor::new("D").table(table)).give_schema();
    let missing = |what: &str| Err(SessionError::NotInSchema(what.to_owned()));
    assert_eq!(
        verdict(TableMonitor::new("T").optional_columns(["x"])),
        Ok(())
    );
    assert_eq!(
        verdict(TableMonitor::new("T").columns(["x"])),
        missing("column T.x")
    );
    assert_eq!(verdict(TableMonitor::new("X")), missing("table X"));
}

#[test]
fn silence_brings_a_probe_and_then_the_end() {
    let mut script = Script::synced();
    let start = script.start;
    assert_eq!(script.session.poll_timeout(), Some(start + 5 * SECOND));
    script.session.handle_timeout(start + 4 * SECOND).unwrap();
    assert!(script.sent().is_empty());

    // However late the probe is, the server gets its time to answer.
    script.session.handle_timeout(start + 60 * SECOND).unwrap();
    assert_eq!(script.sent()[0]["method"], "echo");
    // Part of a long message is a sign of life.
    script
        .session
        .handle_input(start + 64 * SECOND, b"{")
        .unwrap();
    script.session.handle_timeout(start + 69 * SECOND).unwrap();
    assert_eq!(
        script.session.handle_timeout(start + 74 * SECOND),
        Err(SessionError::Silent(10 * SECOND))
    );
    assert_eq!((script.session.poll_timeout(), script.n()), (None, Some(1)));
}

#[test]
fn probes_can_be_turned_off() {
    for interval in [Duration::ZERO, Duration::MAX] {
        let mut session = Session::new(Monitor::new("D")).probe_interval(interval);
        session.handle_connect(Instant::now()).unwrap();
        assert_eq!(session.poll_timeout(), None);
    }
}

#[test]
fn the_servers_requests_are_answered() {
    let mut script = Script::synced();
    script
        .feed(json!({"id": "echo", "method": "echo", "params": [1]}))
        .unwrap();
    script
        .feed(json!({"id": 2, "method": "dance", "params": []}))
        .unwrap();
    let expected = [
        json!({"id": "echo", "result": [1], "error": null}),
        json!({"id": 2, "result": null, "error": "unknown method"}),
    ];
    assert_eq!(script.sent(), expected);
}

#[test]
fn echoes_that_nobody_reads_do_not_pile_up() {
    let mut script = Script::synced();
    for _ in 0..5 {
        script
            .feed(json!({"id": 1, "method": "echo", "params": ["x".repeat(600_000)]}))
            .unwrap();
    }
    assert_eq!(script.sent().len(), 2);
}

#[test]
fn a_disconnect_leaves_the_outcome_unknown_and_resends_nothing() {
    let mut script = Script::synced();
    let id = script.update_every_row().unwrap();
    script.session.handle_connect(script.start).unwrap();
    assert_eq!(
        script.events(),
        [Event::Completed(id, Err(TransactError::OutcomeUnknown))]
    );
    assert!(
        script
            .sent()
            .iter()
            .all(|request| request["method"] != "transact")
    );
}

#[test]
fn odd_replies_to_a_transaction_never_pass_for_success() {
    let verdict = |reply| {
        let mut script = Script::synced();
        script.update_every_row().unwrap();
        let kept = script.answer("transact", reply).is_ok();
        match &script.events()[..] {
            [Event::Completed(_, Err(error))] => (kept, error.clone()),
            other => panic!("{other:?}"),
        }
    };
    for result in [
        json!([]),
        json!([null]),
        json!([{}]),
        json!([{"count": 1}, {}]),
        json!(1),
    ] {
        assert_eq!(
            verdict(json!({"result": result})),
            (false, TransactError::OutcomeUnknown)
        );
    }
    assert_eq!(
        verdict(json!({"error": "canceled"})),
        (true, TransactError::OutcomeUnknown)
    );
    assert!(matches!(
        verdict(json!({"error": "no"})),
        (true, TransactError::Refused(_))
    ));
}

#[test]
fn a_reply_during_a_conversion_waits_for_its_rows() {
    let mut script = Script::synced();
    let id = script.update_every_row().unwrap();
    script
        .feed(json!({"method": "monitor_canceled", "params": [1]}))
        .unwrap();
    script
        .feed(json!({"id": id.0, "result": [{"count": 1}]}))
        .unwrap();
    assert_eq!(script.events(), [Event::Resyncing]);

    script.give_schema().unwrap();
    script.give_rows(2);
    let events = script.events();
    assert!(matches!(events[0], Event::Changed(_)));
    assert_eq!(
        events[1..],
        [
            Event::Synced,
            Event::Completed(id, Ok(vec![Outcome::Matched(1)]))
        ]
    );
}

#[test]
fn a_bad_update_changes_nothing_and_forces_a_snapshot() {
    for (bad, reason) in [
        (json!({"modify": {"n": 1}}), "unknown row"),
        (json!({"insert": {"n": "x".repeat(100_000)}}), "column T.n"),
        (json!({"upsert": {}}), "upsert"),
    ] {
        let mut script = Script::synced();
        let update = update3(json!({"T": {ROW: {"modify": {"n": 2}}, OTHER: bad}}));
        let error = script.feed(update).unwrap_err().to_string();
        assert!(error.contains(reason) && error.len() < 500, "{error}");
        assert_eq!((script.n(), script.events()), (Some(1), vec![]));

        script.session.handle_connect(script.start).unwrap();
        script.give_schema().unwrap();
        assert_eq!(script.sent()[0]["params"][3], Uuid::nil().to_string());
    }
}

#[test]
fn rows_from_an_unanswered_change_of_conditions_force_a_snapshot() {
    for (answered, position) in [(true, OTHER.to_owned()), (false, Uuid::nil().to_string())] {
        let mut script = Script::synced();
        script.session.set_conditions("T", []).unwrap();
        script
            .feed(update3(json!({"T": {ROW: {"delete": null}}})))
            .unwrap();
        if answered {
            script
                .answer("monitor_cond_change", json!({"result": {}}))
                .unwrap();
        }
        script.session.handle_connect(script.start).unwrap();
        script.give_schema().unwrap();
        assert_eq!(script.sent()[0]["params"][3], position);
    }
}

#[test]
fn a_steal_is_not_repeated_and_an_old_notice_grants_nothing() {
    let mut script = Script::synced();
    script.session.steal("a").unwrap();
    script
        .feed(json!({"method": "locked", "params": ["a"]}))
        .unwrap();
    assert!(!script.session.has_lock("a"));
    script
        .answer("steal", json!({"result": {"locked": true}}))
        .unwrap();
    script.session.handle_connect(script.start).unwrap();
    assert_eq!(
        script.events(),
        [Event::Locked("a".into()), Event::Unlocked("a".into())]
    );
    script.give_schema().unwrap();
    script.give_rows(1);
    assert_eq!(script.sent()[0]["method"], "lock");
}

#[test]
fn the_size_limit_applies() {
    let mut session = Session::new(Monitor::new("D")).max_message_size(4);
    session.handle_connect(Instant::now()).unwrap();
    let error = session
        .handle_input(Instant::now(), br#"{"id":"#)
        .unwrap_err();
    assert!(error.to_string().contains("limit of 4 bytes"), "{error}");
}

proptest! {
    #[test]
    fn a_damaged_update_is_applied_whole_or_not_at_all(place: prop::sample::Index, byte: u8) {
        let update = update3(json!({"T": {ROW: {"modify": {"n": 2}}, OTHER: {"insert": {"n": 3}}}}));
        let mut bytes = update.to_string().into_bytes();
        *place.get_mut(&mut bytes) = byte;

        let mut script = Script::synced();
        let before = script.session.replica().clone();
        _ = script.session.handle_input(script.start, &bytes);
        let changes = script.session.replica().changes_since(&before);
        prop_assert_eq!(changes.is_empty(), script.events().is_empty());
        prop_assert_eq!(changes.is_empty(), script.session.replica().rows("T").count() == 1);
    }
}
