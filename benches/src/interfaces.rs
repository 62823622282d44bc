//! A database of many interfaces, in a real ovsdb-server.

use std::io::{Read, Write};
use std::net::Ipv4Addr;
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use ovs_sandbox::{Daemon, Sandbox};
use ovsdb_proto::frame::{Frame, Framer};
use ovsdb_proto::{Monitor, TableMonitor};
use serde_json::{Value, json};

/// The database's name.
pub const DATABASE: &str = "Open_vSwitch";
/// The table that is read.
pub const TABLE: &str = "Interface";
/// The columns that are read.
pub const COLUMNS: [&str; 5] = ["name", "type", "ofport", "options", "external_ids"];
/// How many pairs each row has in `options` and `external_ids` together.
pub const PAIRS_IN_A_ROW: usize = 9;
/// The most that one read from the server takes.
pub const READ_SIZE: usize = 256 << 10;

/// Selects [`COLUMNS`] of every interface.
pub fn monitor() -> Monitor {
    Monitor::new(DATABASE).table(TableMonitor::new(TABLE).columns(COLUMNS))
}

/// Starts a server with `count` interfaces and no switch.
pub fn serve(count: u16) -> Result<Sandbox> {
    let ovs = Sandbox::start()?;
    ovs.stop(Daemon::Switch)?;
    let (mut params, mut ports) = (vec![json!(DATABASE)], Vec::new());
    for number in 0..count {
        let (inner, outer, row) = (format!("i{number}"), format!("p{number}"), row(number));
        let port = json!({"name": row["name"], "interfaces": ["named-uuid", inner]});
        params.extend([insert(TABLE, &inner, row), insert("Port", &outer, port)]);
        ports.push(json!(["named-uuid", outer]));
    }
    let bridge = json!({"name": "br-tun", "ports": ["set", ports]});
    let root = json!({"bridges": ["named-uuid", "bridge"]});
    params.push(insert("Bridge", "bridge", bridge));
    params.push(json!({"op": "update", "table": DATABASE, "where": [], "row": root}));

    let reply: Value = serde_json::from_slice(call(&ovs, "transact", params.into())?.as_bytes())?;
    let last = reply["result"].as_array().and_then(|all| all.last());
    ensure!(
        last == Some(&json!({"count": 1})),
        "the server refused the interfaces: {last:?}"
    );
    Ok(ovs)
}

/// Connects, sends one request, and finds the end of the reply without parsing it.
pub fn call(ovs: &Sandbox, method: &str, params: Value) -> Result<Frame> {
    let mut socket = UnixStream::connect(ovs.db_socket())?;
    let request = json!({"id": 1, "method": method, "params": params});
    socket.write_all(request.to_string().as_bytes())?;
    let (mut framer, mut input, mut buffer) =
        (Framer::default(), BytesMut::new(), vec![0; READ_SIZE]);
    loop {
        let length = socket.read(&mut buffer)?;
        ensure!(length > 0, "the server closed the connection");
        input.extend_from_slice(&buffer[..length]);
        if let Some(frame) = framer.split(&mut input)? {
            return Ok(frame);
        }
    }
}

fn insert(table: &str, name: &str, row: Value) -> Value {
    json!({"op": "insert", "table": table, "uuid-name": name, "row": row})
}

/// A tunnel's options, and the ids that Nova gives a VM's port.
fn row(number: u16) -> Value {
    let [high, low] = number.to_be_bytes();
    let remote = Ipv4Addr::new(198, 18, high, low);
    json!({
        "name": format!("vxlan-{:08x}", remote.to_bits()),
        "type": "vxlan",
        "ofport": u32::from(number) + 1,
        "options": ["map", [
            ["df_default", "true"],
            ["in_key", "flow"],
            ["local_ip", "192.0.2.10"],
            ["out_key", "flow"],
            ["remote_ip", remote.to_string()],
        ]],
        "external_ids": ["map", [
            ["attached-mac", format!("fa:16:3e:00:{high:02x}:{low:02x}")],
            ["iface-id", format!("3f2a{number:04x}-8c1d-4e6b-9a57-0d4c2b7e91f3")],
            ["iface-status", "active"],
            ["vm-uuid", format!("b81e{number:04x}-52f0-47a9-8d36-6e9f1c0a4d25")],
        ]],
    })
}
