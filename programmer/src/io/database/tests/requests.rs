//! Conditions, locks and the other requests.

use ovsdb_proto::{Monitor, MonitorMethod, RequestError, TableMonitor, TransactError};

use super::items::*;
use super::*;

fn groups<const N: usize>(groups: [i64; N]) -> [Condition; N] {
    groups.map(|group| Condition::equal("group", group))
}

async fn add_abc(client: &Client) {
    for (name, group) in [("a", 1), ("b", 2), ("c", 3)] {
        add(client, name, group).await;
    }
}

/// Whether the server agrees that the client holds the lock.
async fn owns(client: &Client) -> bool {
    let owned = Transaction::from_iter([Operation::assert("boss")]);
    let owns = client.transact(owned).await.is_ok();
    assert_eq!(client.has_lock("boss"), owns);
    owns
}

#[tokio::test]
async fn conditions_change_on_a_live_client_and_across_a_reconnect() {
    let (cluster, remotes) = cluster(1);
    let (client, _task) = synced(remotes, following(item_names().rows(Condition::NEVER))).await;
    add_abc(&client).await;
    assert!(names(&client).is_empty());
    client.set_conditions("Item", groups([1, 3])).await.unwrap();
    assert_eq!(names(&client), ["a", "c"]);

    cluster.kill(0).unwrap();
    interrupted(&client, "").await;
    cluster.launch(0).unwrap();
    add(&client, "d", 3).await;
    add(&client, "e", 2).await;
    assert_eq!(names(&client), ["a", "c", "d"]);

    // One change is cut off on its way, and another is made during the outage.
    cluster.kill(0).unwrap();
    let cut_off = client.set_conditions("Item", groups([1]));
    interrupted(&client, "").await;
    let offline = client.set_conditions("Item", groups([2]));
    cluster.launch(0).unwrap();
    assert_eq!((soon(cut_off).await, soon(offline).await), (Ok(()), Ok(())));
    assert_eq!(names(&client), ["b", "e"]);

    client
        .set_conditions("Item", [Condition::ALWAYS])
        .await
        .unwrap();
    assert_eq!(names(&client).len(), 5);
    client.set_conditions("Item", []).await.unwrap();
    assert!(names(&client).is_empty());
}

#[tokio::test]
async fn a_bad_change_of_conditions_fails_alone() {
    let (cluster, remotes) = cluster(1);
    let (client, task) = synced(remotes.clone(), following(item_names())).await;
    add_abc(&client).await;
    client.set_conditions("Item", groups([2])).await.unwrap();
    for (table, condition, reason) in [
        ("Item", Condition::equal("colour", 1), "colour"),
        ("Item", Condition::equal("name", "\0"), "NUL"),
        ("Other", Condition::ALWAYS, "table Other is not monitored"),
    ] {
        let error = client.set_conditions(table, [condition]).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    add(&client, "d", 1).await;
    assert_eq!(names(&client), ["b"]);

    let plain = Monitor::everything("Items").method(MonitorMethod::Plain);
    let (plain, _task) = synced(remotes, Session::new(plain)).await;
    let verdict = plain.set_conditions("Item", []).await;
    assert_eq!(verdict, Err(RequestError::Unconditional));

    cluster.kill(0).unwrap();
    let waiting = client.set_conditions("Item", []);
    task.abort();
    assert_eq!(soon(waiting).await, Err(RequestError::NotConnected));
    let late = client.set_conditions("Item", []);
    assert_eq!(soon(late).await, Err(RequestError::NotConnected));
    assert!(!soon(client.locked("boss")).await);
}

#[tokio::test]
async fn a_monitor_is_replaced_on_the_same_connection() {
    let (_cluster, remotes) = cluster(1);
    let (client, _task) = synced(remotes, following(item_names())).await;
    add_abc(&client).await;
    client.lock("boss").unwrap();
    assert!(owns(&client).await);

    let superseded = client.set_conditions("Item", []);
    let narrow = TableMonitor::new("Item").rows(Condition::equal("group", 2));
    client
        .set_monitor(Monitor::new("Items").table(narrow))
        .unwrap();
    assert_eq!(superseded.await, Err(RequestError::Superseded));
    assert!(client.synced().await && client.has_lock("boss"));
    // The old monitor would report this.
    add(&client, "d", 1).await;
    assert_eq!(names(&client), ["b"]);

    let other = client.set_monitor(Monitor::new("Other"));
    assert_eq!(other, Err(RequestError::OtherDatabase("Items".into())));
}

#[tokio::test]
async fn a_lock_passes_between_two_clients() {
    let (_cluster, remotes) = cluster(1);
    let (a, _task) = synced(remotes.clone(), following(item_names())).await;
    let (b, b_task) = synced(remotes, following(item_names())).await;
    a.lock("boss").unwrap();
    assert!(soon(a.locked("boss")).await);
    b.lock("boss").unwrap();
    assert_eq!((owns(&b).await, owns(&a).await), (false, true));
    b.steal("boss").unwrap();
    assert_eq!((owns(&b).await, owns(&a).await), (true, false));
    a.steal("boss").unwrap();
    assert_eq!((owns(&a).await, owns(&b).await), (true, false));

    // A thief that was robbed queues again.
    a.unlock("boss");
    assert!(!owns(&a).await && soon(b.locked("boss")).await);
    a.lock("boss").unwrap();
    assert!(!owns(&a).await);
    b_task.abort();
    assert!(soon(a.locked("boss")).await && owns(&a).await);

    for name in ["", "a-b", "1a", "a\0"] {
        let shown = name.escape_debug().to_string();
        assert_eq!(a.lock(name), Err(RequestError::LockName(shown)));
    }
}

#[tokio::test]
async fn a_lock_is_lost_with_the_connection_and_asked_for_again() {
    let (cluster, remotes) = cluster(1);
    let (client, _task) = synced(remotes, following(item_names())).await;
    client.steal("boss").unwrap();
    assert!(owns(&client).await);
    cluster.kill(0).unwrap();
    interrupted(&client, "").await;
    assert!(!client.has_lock("boss"));
    cluster.launch(0).unwrap();
    assert!(soon(client.locked("boss")).await && owns(&client).await);
}

#[tokio::test]
async fn dropping_a_waiting_transaction_cancels_it() {
    let (_cluster, remotes) = cluster(1);
    let (client, _task) = synced(remotes, following(item_names())).await;
    let after_go = |name: &str| {
        let go = [Condition::equal("name", "go")];
        client.transact(Transaction::from_iter([
            Operation::wait_while("Item", go, ["name"], [], None),
            Operation::insert("Item", Values::new().set("name", name)),
        ]))
    };
    tokio::select! {
        biased;
        verdict = after_go("dropped") => panic!("{verdict:?}"),
        names = client.list_databases() => assert!(names.is_ok()),
    }
    let (kept, ()) = tokio::join!(after_go("kept"), add(&client, "go", 0));
    assert_ne!(kept, Err(TransactError::OutcomeUnknown));
    add(&client, "last", 0).await;
    assert_eq!(names(&client), ["go", "kept", "last"]);
}

#[tokio::test]
async fn databases_are_listed_and_the_servers_own_can_be_followed() {
    let (_cluster, remotes) = cluster(1);
    let (client, _task) = synced(remotes, Session::new(Monitor::everything("_Server"))).await;
    let mut databases = client.list_databases().await.unwrap();
    databases.sort_unstable();
    assert_eq!(databases, ["Items", "_Server"]);
    let clustered = Values::new().set("name", "Items").set("model", "clustered");
    assert_eq!(
        client.read(|replica| replica.find("Database", clustered).count()),
        1
    );
}
