use std::time::Duration;

use ovsdb_proto::{
    Atom, Condition, Datum, Monitor, Mutation, Operation, Outcome, SessionError, TransactError,
    Transaction, Values,
};

use crate::harness::{Peer, Server, insert, item};

fn start() -> (Server, Peer) {
    let server = Server::standalone();
    let peer = server.peer(Monitor::everything("Test"));
    (server, peer)
}

#[test]
fn each_operation_has_its_outcome() {
    let (_server, mut peer) = start();
    let named = |name| [Condition::equal("name", name)];
    let mut tx = Transaction::new();
    let part = tx.insert("Part", Values::new().set("size", 3));
    tx.push(Operation::insert("Item", item("a").set("parts", part)));
    tx.push(insert("b"));
    tx.push(Operation::update("Item", [], Values::new().set("count", 5)));
    tx.push(Operation::mutate(
        "Item",
        named("nobody"),
        [Mutation::add("count", 1)],
    ));
    tx.push(Operation::delete("Item", named("b")));
    tx.push(Operation::require_some("Item", named("a")));
    tx.push(Operation::require_none("Item", named("b")));
    tx.push(Operation::comment("a note"));
    tx.push(Operation::commit(true));
    let select = tx.push(Operation::select("Item", []));
    let id = peer.session.transact(tx).unwrap();
    let outcomes = peer.verdict(id).unwrap();

    let [
        Outcome::Inserted(part),
        Outcome::Inserted(a),
        Outcome::Inserted(_),
        ..,
    ] = outcomes[..]
    else {
        panic!("{outcomes:?}")
    };
    assert_eq!(outcomes[3..6], [2, 0, 1].map(Outcome::Matched));
    assert_eq!(outcomes[6..select], [const { Outcome::Done }; 4]);
    let Outcome::Selected(rows) = &outcomes[select] else {
        panic!("{outcomes:?}")
    };
    assert_eq!(rows[0].get("_uuid"), Some(&a.into()));
    assert_eq!(rows[0].get("parts"), Some(&part.into()));

    // The replica was brought up to date before the verdict came.
    for (column, value) in peer.session.replica().row("Item", a).unwrap().columns() {
        assert_eq!(rows[0].get(column), Some(value), "{column}");
    }
    assert_eq!(peer.names(), ["a"]);
}

#[test]
fn each_condition_picks_its_rows() {
    let (_server, mut peer) = start();
    let row = |n: i64| {
        item(&n.to_string())
            .set("count", n)
            .set("numbers", Datum::set(1..=n))
    };
    let outcomes = peer
        .transact((1..=3).map(|n| Operation::insert("Item", row(n))))
        .unwrap();
    let Outcome::Inserted(first) = outcomes[0] else {
        panic!("{outcomes:?}")
    };
    for (condition, expected) in [
        (Condition::equal("count", 2), &[2][..]),
        (Condition::not_equal("count", 2), &[1, 3]),
        (Condition::less("count", 2), &[1]),
        (Condition::at_most("count", 2), &[1, 2]),
        (Condition::greater("count", 2), &[3]),
        (Condition::at_least("count", 2), &[2, 3]),
        (Condition::includes("numbers", 2), &[2, 3]),
        (Condition::excludes("numbers", 2), &[1]),
        (Condition::row(first), &[1]),
    ] {
        let select = Operation::select_columns("Item", [condition.clone()], ["count"]);
        let [Outcome::Selected(rows)] = &peer.transact([select]).unwrap()[..] else {
            panic!()
        };
        let counts = rows
            .iter()
            .map(|row| row.get("count").unwrap().as_integer().unwrap());
        assert_eq!(
            Datum::set(counts),
            Datum::set(expected.iter().copied()),
            "{condition:?}"
        );
        assert_eq!(rows[0].get("name"), None);
    }
}

#[test]
fn each_mutation_has_its_effect() {
    let (_server, mut peer) = start();
    peer.transact([insert("a")]).unwrap();
    for (mutation, column, expected) in [
        (Mutation::add("count", 9), "count", 9.into()),
        (Mutation::subtract("count", 2), "count", 7.into()),
        (Mutation::multiply("count", 6), "count", 42.into()),
        (Mutation::divide("count", 3), "count", 14.into()),
        (Mutation::remainder("count", 5), "count", 4.into()),
        (
            Mutation::insert("labels", Datum::map([("a", "1"), ("b", "2")])),
            "labels",
            Datum::map([("a", "1"), ("b", "2")]),
        ),
        (
            Mutation::delete("labels", "a"),
            "labels",
            Datum::map([("b", "2")]),
        ),
    ] {
        peer.transact([Operation::mutate("Item", [], [mutation])])
            .unwrap();
        assert_eq!(
            peer.changes.last().unwrap().after().unwrap().get(column),
            Some(&expected)
        );
    }
}

#[test]
fn a_failed_operation_is_named_and_nothing_is_changed() {
    let (_server, mut peer) = start();
    let soon = Some(Duration::from_millis(1));
    for (failing, description, kind) in [
        (
            Operation::insert("Item", item("b").set("optional", 101)),
            "insert into Item",
            "constraint violation",
        ),
        (
            Operation::insert("Nowhere", Values::new()),
            "insert into Nowhere",
            "syntax error",
        ),
        (
            Operation::insert_named("Item", "a-b", item("b")),
            "insert into Item",
            "syntax error",
        ),
        (
            Operation::update("Item", [], Values::new().set("nothing", 1)),
            "update Item",
            "unknown column",
        ),
        (
            Operation::mutate("Item", [], [Mutation::divide("count", 0)]),
            "mutate Item",
            "domain error",
        ),
        (
            Operation::require_none("Item", []),
            "wait on Item",
            "timed out",
        ),
        (
            Operation::require_some("Part", []),
            "wait on Part",
            "timed out",
        ),
        (
            Operation::wait_while("Item", [], ["name"], [item("a")], soon),
            "wait on Item",
            "timed out",
        ),
        (
            Operation::assert("leader"),
            "assert lock leader",
            "not owner",
        ),
        (Operation::abort(), "abort", "aborted"),
    ] {
        let failure = peer
            .transact([insert("a"), failing, insert("z")])
            .unwrap_err();
        let TransactError::Operation {
            index,
            operation,
            error,
            ..
        } = &failure
        else {
            panic!("{failure}")
        };
        assert_eq!(
            (*index, operation.as_str(), error.kind()),
            (1, description, kind)
        );
    }
    assert_eq!(peer.changes, []);
}

#[test]
fn a_failed_commit_is_not_taken_for_success() {
    let (_server, mut peer) = start();
    let dangling = item("b").set("parts", Atom::Uuid(ovsdb_proto::Uuid::from_u128(1)));
    for (second, kind) in [
        (insert("a"), "constraint violation"),
        (
            Operation::insert("Item", dangling),
            "referential integrity violation",
        ),
    ] {
        let failure = peer.transact([insert("a"), second]).unwrap_err();
        let TransactError::Commit(error) = &failure else {
            panic!("{failure}")
        };
        assert_eq!((error.kind(), error.details().is_some()), (kind, true));
    }
    assert_eq!(peer.changes, []);
}

#[test]
fn text_stays_text_and_what_the_server_cannot_take_is_not_sent() {
    let (_server, mut peer) = start();
    for (unsendable, reason) in [
        (insert("a\0b"), "NUL"),
        (Operation::comment("\0"), "NUL"),
        (
            Operation::insert("Item", item("b").set("labels", Datum::map([("\0", "")]))),
            "NUL",
        ),
        (
            Operation::insert("Item", item("b").set("weight", f64::NAN)),
            "finite",
        ),
    ] {
        let failure = peer.transact([insert("a"), unsendable]).unwrap_err();
        assert!(
            matches!(failure, TransactError::Unsendable { index: 1, .. }),
            "{failure}"
        );
        assert!(failure.to_string().contains(reason), "{failure}");
    }
    let awkward = "\"}]\\u0000\\ \u{1}\u{7f}\n é \u{ffff} \u{1f980}";
    peer.transact([insert(awkward)]).unwrap();
    assert_eq!(peer.names(), [awkward]);
}

#[test]
fn replies_that_overtake_a_blocked_transaction_reach_the_right_callers() {
    let (_server, mut peer) = start();
    let wait = Operation::wait_until("Item", [], ["name"], [item("go")], None);
    let blocked = peer
        .session
        .transact(Transaction::from_iter([
            wait,
            Operation::delete("Item", []),
        ]))
        .unwrap();
    assert!(matches!(
        peer.transact([insert("go")]).unwrap()[..],
        [Outcome::Inserted(_)]
    ));
    assert_eq!(
        peer.verdict(blocked),
        Ok(vec![Outcome::Done, Outcome::Matched(1)])
    );
    assert!(peer.names().is_empty());
}

#[test]
fn an_unknown_database_is_refused_by_name() {
    let error = Peer::new(Monitor::new("Absent"))
        .connect(&Server::standalone())
        .unwrap_err();
    assert!(matches!(
        error,
        SessionError::Refused {
            method: "get_schema",
            ..
        }
    ));
    assert!(error.to_string().contains("Absent"), "{error}");
}
