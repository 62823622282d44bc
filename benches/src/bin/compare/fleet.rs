//! One more MAC in a fleet's database, as `run` follows it.

use std::io::Write;
use std::ops::Range;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use ovs_sandbox::Cluster;
use serde_json::{Value, json};

use crate::Setup;
use crate::arena::{Arena, BRIDGE, STATE_DIR};
use crate::daemon::Running;
use crate::table::Row;

const HOSTS: u32 = 20;
const CHANGES_PER_ROUND: u32 = 5;

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let sizes = [("1,000 MACs", 1000), ("100,000 MACs", 100_000)];
    let row = |(name, macs): (&'static str, u32)| {
        let macs = if setup.smoke { macs / 1000 } else { macs };
        let mut row = Row::new("One more MAC in the fleet, our CPU time", name, Vec::new());
        follow(macs, setup, &mut row).map(|()| row)
    };
    sizes.into_iter().map(row).collect()
}

fn follow(macs: u32, setup: &Setup, row: &mut Row) -> Result<()> {
    let cluster = Cluster::start("/usr/share/openvswitch/vtep.ovsschema", 1)?;
    let fdb = Fdb::new(&cluster)?;
    fdb.add(0..macs)?;
    let arena = Arena::small(setup)?;
    arena.ovs.vsctl(["del-port", BRIDGE, "vxlan-c6120001"])?;
    arena.ovs.add_port(BRIDGE, "patch-int", 1)?;
    let overlay = json!({
        "local_ip": "198.18.1.1",
        "fdb": cluster.remotes().join(","),
        "networks": {"blue": {"network_type": "vxlan", "segment_id": 1001, "local_vlan": 1}},
    });
    arena.write("overlay.json", &overlay.to_string())?;
    let mut running = Running::run(&arena, &["overlay.json", "--state-dir", STATE_DIR])?;
    let has_all = |count: u32| arena.check_count("table=20,dl_vlan=1", count as usize);
    ovs_sandbox::wait_until("the MACs", || has_all(macs).is_ok())?;
    let last = macs + CHANGES_PER_ROUND * setup.rounds as u32;
    for number in macs..last {
        row.seconds.push(running.cost_of(|running| {
            fdb.add(number..number + 1)?;
            running.wait_for("followed the FDB")
        })?);
    }
    row.peak_bytes.push(running.peak_bytes()?);
    has_all(last)
}

/// Writes the database over a plain socket.
struct Fdb {
    socket: UnixStream,
    switch: Value,
    locators: Vec<Value>,
}

impl Fdb {
    /// With one network, which floods to every host.
    fn new(cluster: &Cluster) -> Result<Self> {
        let mut fdb = Self {
            socket: UnixStream::connect(cluster.server(0).db_socket())?,
            switch: Value::Null,
            locators: Vec::new(),
        };
        let insert = |table: &str, name: &str, row: Value| json!({"op": "insert", "table": table, "uuid-name": name, "row": row});
        let locator = |host: u32| {
            let address = format!("198.18.2.{}", host + 1);
            let row = json!({"dst_ip": address, "encapsulation_type": "vxlan_over_ipv4"});
            insert("Physical_Locator", &format!("host{host}"), row)
        };
        let all = Vec::from_iter((0..HOSTS).map(|it| json!(["named-uuid", format!("host{it}")])));
        let flood = json!({
            "MAC": "unknown-dst",
            "logical_switch": ["named-uuid", "blue"],
            "locator_set": ["named-uuid", "all"],
        });
        let rest = [
            insert(
                "Logical_Switch",
                "blue",
                json!({"name": "blue", "tunnel_key": 1001}),
            ),
            insert(
                "Physical_Locator_Set",
                "all",
                json!({"locators": ["set", all]}),
            ),
            insert("Mcast_Macs_Remote", "flood", flood),
        ];
        let results = fdb.transact((0..HOSTS).map(locator).chain(rest))?;
        let mut uuids = results.into_iter().map(|it| it["uuid"].clone());
        fdb.locators.extend(uuids.by_ref().take(HOSTS as usize));
        fdb.switch = uuids.next().context("the switch has no UUID")?;
        Ok(fdb)
    }

    fn add(&self, numbers: Range<u32>) -> Result<()> {
        let inserts = numbers.map(|number| {
            let [_, a, b, c] = number.to_be_bytes();
            json!({"op": "insert", "table": "Ucast_Macs_Remote", "row": {
                "MAC": format!("fa:16:3e:{a:02x}:{b:02x}:{c:02x}"),
                "logical_switch": self.switch,
                "locator": self.locators[(number % HOSTS) as usize],
            }})
        });
        self.transact(inserts).map(drop)
    }

    fn transact(&self, operations: impl Iterator<Item = Value>) -> Result<Vec<Value>> {
        let params = Vec::from_iter([json!("hardware_vtep")].into_iter().chain(operations));
        let request = json!({"id": 1, "method": "transact", "params": params});
        (&self.socket).write_all(request.to_string().as_bytes())?;
        let replies = serde_json::Deserializer::from_reader(std::io::BufReader::new(&self.socket));
        let mut reply: Value = replies.into_iter().next().context("no reply")??;
        let results: Vec<Value> = serde_json::from_value(reply["result"].take())?;
        let failure = results.iter().find(|it| it.get("error").is_some());
        ensure!(failure.is_none(), "the database says {failure:?}");
        Ok(results)
    }
}
