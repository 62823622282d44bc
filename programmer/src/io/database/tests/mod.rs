//! The client and the inventory, against real daemons.

mod client;
mod cluster;
mod items;
mod requests;
mod vswitch;
mod writer;

use std::time::Duration;

use ovs_sandbox::{Daemon, Sandbox};
use ovsdb_proto::{Condition, Mutation, Operation, Session, Transaction, Values};
use tokio::sync::watch;

use super::{Client, Status};
use crate::Remote;

const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a watched value to pass a test, and shows the value if it never does.
async fn until<T: Clone + std::fmt::Debug>(
    mut watch: watch::Receiver<T>,
    test: impl FnMut(&T) -> bool,
) -> T {
    let outcome = tokio::time::timeout(PATIENCE, watch.wait_for(test)).await;
    let value = outcome.map(|value| value.unwrap().clone());
    value.unwrap_or_else(|_| panic!("still {:?}", *watch.borrow()))
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap()
}

async fn synced(
    remotes: impl Into<Vec<Remote>>,
    session: Session,
) -> (Client, tokio::task::JoinHandle<()>) {
    let (client, driver) = Client::new(remotes, session);
    let task = tokio::spawn(driver.run());
    until(client.status(), |status| *status == Status::Synced).await;
    (client, task)
}

async fn interrupted(client: &Client, reason: &str) {
    until(
        client.status(),
        |status| matches!(status, Status::Interrupted(text) if text.contains(reason)),
    )
    .await;
}

fn with_bridge() -> (Sandbox, Remote) {
    let ovs = Sandbox::start().unwrap();
    ovs.add_bridge("br0").unwrap();
    let remote = Remote::unix(ovs.db_socket());
    (ovs, remote)
}

fn listen_on_loopback(ovs: &Sandbox) -> Remote {
    ovs.appctl([
        "-t",
        "ovsdb-server",
        "ovsdb-server/add-remote",
        "ptcp:0:127.0.0.1",
    ])
    .unwrap();
    let port = || {
        let log = ovs.log(Daemon::Database).unwrap();
        Some(
            log.split_once("listening on port ")?
                .1
                .split_once('\n')?
                .0
                .to_owned(),
        )
    };
    ovs_sandbox::wait_until("the TCP listener", || port().is_some()).unwrap();
    format!("tcp:127.0.0.1:{}", port().unwrap())
        .parse()
        .unwrap()
}

fn add_ports(names: impl IntoIterator<Item: Into<String>>) -> Transaction {
    let mut tx = Transaction::new();
    let ports = names.into_iter().map(|name| {
        let named = Values::new().set("name", name.into());
        let interface = tx.insert("Interface", named.clone().set("type", "dummy"));
        tx.insert("Port", named.set("interfaces", interface))
    });
    let attach = Mutation::insert("ports", ovsdb_proto::Datum::set(ports));
    tx.push(Operation::mutate(
        "Bridge",
        [Condition::equal("name", "br0")],
        [attach],
    ));
    tx
}
