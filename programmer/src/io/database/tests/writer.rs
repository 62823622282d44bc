//! Writing to the switch's database, with no OpenFlow connection.

use std::time::Instant;

use ovsdb_proto::Datum;

use super::vswitch::{current, follow};
use super::*;
use crate::database::Vswitch;
use crate::vswitch::{TunnelPlanner, Writer};
use crate::{Place, Tunnel, TunnelOptions, TunnelType};

/// Sends what the writer has begun, and waits until ovs-vswitchd has acted on it.
async fn finish(vswitch: &Vswitch, writer: &mut Writer, rows: Transaction) {
    let now = Instant::now();
    soon(vswitch.transact(rows)).await.unwrap();
    let inventory = vswitch.watch().borrow().inventory.clone();
    assert!(writer.is_busy(inventory.as_deref(), now));
    writer.handle_result(Ok(()), inventory.as_deref(), now);
    until(vswitch.watch(), |state| {
        !writer.is_busy(state.inventory.as_deref(), now)
    })
    .await;
}

#[tokio::test]
async fn a_writer_can_make_a_bridge() {
    let ovs = Sandbox::start().unwrap();
    let vswitch = follow(Remote::unix(ovs.db_socket()));
    current(&vswitch).await;

    let mut rows = Transaction::new();
    let bridge = Values::new()
        .set("name", "br0")
        .set("datapath_type", "dummy");
    let bridge = Datum::set([rows.insert("Bridge", bridge)]);
    let attach = Mutation::insert("bridges", bridge);
    rows.push(Operation::mutate("Open_vSwitch", [], [attach]));
    let writer = &mut Writer::new();
    let rows = writer.begin(rows, Vec::new(), Instant::now());
    finish(&vswitch, writer, rows).await;

    assert!(ovs.mgmt_socket("br0").exists());
}

#[tokio::test]
async fn a_tunnel_is_made_on_a_bridge_that_we_cannot_speak_to() {
    let ovs = Sandbox::start().unwrap();
    ovs.add_bridge("br0").unwrap();
    ovs.vsctl(["set", "bridge", "br0", "protocols=OpenFlow10"])
        .unwrap();
    let vswitch = follow(Remote::unix(ovs.db_socket()));
    let inventory = current(&vswitch).await;

    let (local, remote) = ([192, 0, 2, 1].into(), [192, 0, 2, 2].into());
    let tunnel = Tunnel::new(TunnelType::Vxlan, local, remote, TunnelOptions::default());
    let place = Place {
        scope: "test".into(),
        line: None,
    };
    let planner = TunnelPlanner {
        inventory: &inventory,
        bridge: &inventory.bridges[0],
        owns: &|_| true,
    };
    let (plan, writer) = (
        planner.plan([(&tunnel, place)].into_iter()),
        &mut Writer::new(),
    );
    assert!(writer.note(plan.difference()));
    let rows = plan.provision(false, writer, Instant::now()).unwrap();
    finish(&vswitch, writer, rows).await;

    let number = ovs.vsctl(["get", "interface", "vxlan-c0000202", "ofport"]);
    assert_eq!(number.unwrap(), "1\n");
}
