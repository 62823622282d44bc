//! A snapshot of many interfaces, from connecting until the client holds every row.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use flow_programmer::Remote;
use flow_programmer::database::Client;
use flow_sync_benches::interfaces::{self, COLUMNS, DATABASE, PAIRS_IN_A_ROW, TABLE};
use ovs_sandbox::Sandbox;
use ovsdb_proto::{Replica, Session, Uuid};
use serde_json::json;

use crate::python;
use crate::race::{Race, tallied, timed};

const PATIENCE: Duration = Duration::from_secs(120);

pub fn compare(count: u16, rounds: u16, interpreters: &[PathBuf]) -> Result<()> {
    let ovs = interfaces::serve(count)?;
    let remote = format!("unix:{}", ovs.db_socket().display());
    let schema = ovs.dir().join("schema.json");
    fs::write(
        &schema,
        ovsdb_client(&ovs, &["get-schema", &remote, DATABASE])?,
    )?;
    let check = |run| {
        // The next contender must not wait while the server clears up after this one.
        ovsdb_client(&ovs, &["list-dbs", &remote])?;
        tallied(run, u64::from(count) * PAIRS_IN_A_ROW as u64)
    };

    let mut race = Race::default();
    race.enter("flow-sync", || check(replicate(&ovs)?));
    race.enter("the floor: the server's reply, unparsed", || {
        check(floor(&ovs)?)
    });
    race.enter("`ovsdb-client dump`", || {
        let arguments = [&["dump", &remote, DATABASE, TABLE][..], &COLUMNS].concat();
        let (time, table) = timed(|| ovsdb_client(&ovs, &arguments))?;
        check((time, table.matches('=').count() as u64))
    });
    let mut arguments = vec![
        "snapshot".as_ref(),
        remote.as_ref(),
        schema.as_os_str(),
        TABLE.as_ref(),
    ];
    arguments.extend(COLUMNS.map(OsStr::new));
    python::enter(&mut race, "`ovs` IDL", interpreters, &arguments, check)?;
    race.run(&format!("Snapshot of {count} interfaces"), 1, rounds)
}

fn replicate(ovs: &Sandbox) -> Result<(Duration, u64)> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (time, client) = timed(|| {
        let session = Session::new(interfaces::monitor());
        let (client, driver) = Client::new([Remote::unix(ovs.db_socket())], session);
        runtime.spawn(driver.run());
        runtime.block_on(async { tokio::time::timeout(PATIENCE, client.synced()).await })?;
        Ok(client)
    })?;
    Ok((time, client.read(count_pairs)))
}

fn count_pairs(replica: &Replica) -> u64 {
    let values = replica.rows(TABLE).flat_map(|(_, row)| row.columns());
    values.map(|(_, value)| value.pairs().len() as u64).sum()
}

fn floor(ovs: &Sandbox) -> Result<(Duration, u64)> {
    let params = json!([DATABASE, 1, {TABLE: [{"columns": COLUMNS}]}, Uuid::nil().to_string()]);
    let (time, reply) = timed(|| interfaces::call(ovs, "monitor_cond_since", params))?;
    // Only a pair ends in a string.
    Ok((
        time,
        str::from_utf8(reply.as_bytes())?.matches("\"]").count() as u64,
    ))
}

fn ovsdb_client(ovs: &Sandbox, arguments: &[&str]) -> Result<String> {
    let output = ovs.command("ovsdb-client").args(arguments).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "ovsdb-client failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}
