//! A cluster that holds one table of items.

use ovs_sandbox::Cluster;
use ovsdb_proto::{Monitor, TableMonitor, TransactError};

use super::*;

const SCHEMA: &str = r#"{"name": "Items", "version": "1.0.0", "tables": {"Item": {
    "columns": {"name": {"type": "string"}, "group": {"type": "integer"}}}}}"#;

pub(super) fn cluster(size: usize) -> (Cluster, Vec<Remote>) {
    let schema = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&schema, SCHEMA).unwrap();
    let cluster = Cluster::start(&schema, size).unwrap();
    let remotes = cluster.remotes();
    let remotes = remotes.iter().map(|remote| remote.parse().unwrap());
    (cluster, remotes.collect())
}

pub(super) fn item_names() -> TableMonitor {
    TableMonitor::new("Item").columns(["name"])
}

pub(super) fn following(table: TableMonitor) -> Session {
    Session::new(Monitor::new("Items").table(table))
}

pub(super) fn names(client: &Client) -> Vec<String> {
    let mut names: Vec<_> = client.read(|replica| {
        let names = replica.rows("Item").map(|(_, row)| row.get("name"));
        names
            .map(|name| name.unwrap().as_str().unwrap().to_owned())
            .collect()
    });
    names.sort_unstable();
    names
}

/// Makes sure that the item exists, through any elections.
pub(super) async fn add(client: &Client, name: &str, group: i64) {
    let tx = Transaction::from_iter([
        Operation::require_none("Item", [Condition::equal("name", name)]),
        Operation::insert("Item", Values::new().set("name", name).set("group", group)),
    ]);
    soon(async {
        while client.synced().await {
            match client.transact(tx.clone()).await {
                Ok(_) | Err(TransactError::Operation { index: 0, .. }) => break,
                Err(TransactError::OutcomeUnknown | TransactError::NotConnected) => {}
                Err(error) => panic!("{error}"),
            }
        }
    })
    .await;
}

pub(super) async fn sees(client: &Client, name: &str) {
    until(client.updates(), |()| {
        names(client).iter().any(|seen| seen == name)
    })
    .await;
}
