//! Prints a database's rows, and then every change to them, through any outage.
//!
//! ```text
//! cargo run --example ovsdb_watcher -- Open_vSwitch unix:/run/openvswitch/db.sock
//! ```
//!
//! For a cluster, give each server's remote.

use std::error::Error;
use std::io::{self, Write};

use flow_programmer::Remote;
use flow_programmer::database::Client;
use ovsdb_proto::{Monitor, RowEvent, Session};

const USAGE: &str = "usage: ovsdb_watcher DATABASE REMOTE...";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    watch(&args, io::stdout()).await
}

pub(crate) async fn watch(args: &[String], mut out: impl Write) -> Result<(), Box<dyn Error>> {
    let (database, remotes) = args.split_first().filter(|_| args.len() > 1).ok_or(USAGE)?;
    let remotes = remotes.iter().map(|remote| remote.parse());
    let remotes: Vec<Remote> = remotes.collect::<Result<_, _>>()?;

    let (client, driver) = Client::new(remotes, Session::new(Monitor::everything(database)));
    let (mut changes, mut status) = (client.changes(), client.status());
    tokio::spawn(driver.run());
    loop {
        tokio::select! {
            events = changes.next() => {
                for event in events?.iter() {
                    writeln!(out, "{}", describe(event)?)?;
                }
            }
            Ok(()) = status.changed() => eprintln!("{:?}", *status.borrow_and_update()),
        }
    }
}

/// One line, with the columns that are new or different in OVSDB's notation.
fn describe(event: &RowEvent) -> serde_json::Result<String> {
    let verb = match (event.before(), event.after()) {
        (None, _) => "insert",
        (_, None) => "delete",
        _ => "modify",
    };
    let mut line = format!("{verb} {} {}", event.table(), event.uuid());
    for (column, value) in event.after().into_iter().flat_map(|row| row.columns()) {
        let before = event.before().and_then(|row| row.get(column));
        if before.map_or(!value.is_empty(), |before| before != value) {
            line += &format!(" {column}={}", serde_json::to_string(value)?);
        }
    }
    Ok(line)
}
