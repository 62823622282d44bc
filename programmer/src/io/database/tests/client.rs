use std::sync::Arc;

use ovsdb_proto::{Monitor, RowEvent, TableMonitor, TransactError};

use super::*;
use crate::io::database::ChangesError;

fn port_names() -> Session {
    Session::new(Monitor::new("Open_vSwitch").table(TableMonitor::new("Port").columns(["name"])))
}

fn describe(events: Arc<[RowEvent]>) -> Vec<String> {
    let describe = |event: &RowEvent| {
        let sign = if event.after().is_some() { '+' } else { '-' };
        let row = event.after().or(event.before()).unwrap();
        format!("{sign}{}", row.get("name").unwrap().as_str().unwrap())
    };
    events.iter().map(describe).collect()
}

#[tokio::test]
async fn changes_start_from_the_present_rows_and_span_an_outage() {
    let (ovs, remote) = with_bridge();
    let (client, _task) = synced(remote, port_names()).await;
    let mut changes = client.changes();
    client.transact(add_ports(["p1"])).await.unwrap();
    assert_eq!(describe(changes.next().await.unwrap()), ["+br0"]);
    assert_eq!(describe(changes.next().await.unwrap()), ["+p1"]);

    ovs.kill(Daemon::Database).unwrap();
    interrupted(&client, "cannot connect").await;
    assert_eq!(client.read(|replica| replica.rows("Port").count()), 2);
    assert_eq!(
        client.transact(add_ports(["p2"])).await,
        Err(TransactError::NotConnected)
    );

    // The driver shares this thread, so it cannot be back before the row has gone.
    ovs.launch(Daemon::Database).unwrap();
    ovs.vsctl(["--no-wait", "del-port", "p1"]).unwrap();
    assert_eq!(describe(changes.next().await.unwrap()), ["-p1"]);
}

#[tokio::test]
async fn a_transaction_larger_than_the_socket_buffers_passes_over_unix_and_tcp() {
    let (ovs, unix) = with_bridge();
    ovs.kill(Daemon::Switch).unwrap();
    for (round, remote) in [unix, listen_on_loopback(&ovs)].into_iter().enumerate() {
        let (client, _task) = synced(remote, port_names()).await;
        let names = (0..1000).map(|n| format!("{round}-{n:02000}"));
        assert_eq!(client.transact(add_ports(names)).await.unwrap().len(), 2001);
        assert_eq!(
            client.read(|replica| replica.rows("Port").count()),
            1001 + 1000 * round
        );
        assert_eq!(client.schema().unwrap().name(), "Open_vSwitch");
    }
}

#[tokio::test]
async fn a_silent_server_is_given_up_and_tried_again() {
    let (ovs, remote) = with_bridge();
    let (client, _task) = synced(
        remote,
        port_names().probe_interval(Duration::from_millis(300)),
    )
    .await;
    ovs.stall(Daemon::Database).unwrap();
    assert_eq!(
        client.transact(Transaction::new()).await,
        Err(TransactError::OutcomeUnknown)
    );
    interrupted(&client, "has not answered").await;
    ovs.resume(Daemon::Database).unwrap();
    assert!(client.synced().await);
}

#[tokio::test]
async fn a_refusal_is_explained() {
    let (_ovs, remote) = with_bridge();
    let (client, driver) = Client::new(remote, Session::new(Monitor::new("Absent")));
    tokio::spawn(driver.run());
    interrupted(
        &client,
        "db.sock: the server refused get_schema: unknown database",
    )
    .await;
}

#[tokio::test]
async fn a_reader_that_falls_behind_is_told_and_stays_told() {
    let (ovs, remote) = with_bridge();
    ovs.kill(Daemon::Switch).unwrap();
    let root = TableMonitor::new("Open_vSwitch").columns(["next_cfg"]);
    let (client, _task) = synced(
        remote,
        Session::new(Monitor::new("Open_vSwitch").table(root)),
    )
    .await;
    let mut changes = client.changes();
    changes.next().await.unwrap();
    for _ in 0..=crate::database::changes::BACKLOG {
        let bump = Operation::mutate("Open_vSwitch", [], [Mutation::add("next_cfg", 1)]);
        client
            .transact(Transaction::from_iter([bump]))
            .await
            .unwrap();
    }
    assert_eq!(changes.next().await, Err(ChangesError::Lagged));
    assert_eq!(changes.next().await, Err(ChangesError::Lagged));
}

#[tokio::test]
async fn dropping_the_driver_releases_all_who_wait() {
    let (_ovs, remote) = with_bridge();
    let (client, task) = synced(remote, Session::new(Monitor::new("Open_vSwitch"))).await;
    let mut changes = client.changes();
    let endless = Operation::wait_until("Bridge", [], ["name"], [], None);
    let (verdict, ()) = tokio::join!(client.transact(Transaction::from_iter([endless])), async {
        task.abort()
    });
    assert_eq!(verdict, Err(TransactError::OutcomeUnknown));
    assert_eq!(changes.next().await, Err(ChangesError::Stopped));
    assert!(!client.synced().await);
}
