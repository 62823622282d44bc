use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::io::database::{Vswitch, VswitchState};
use crate::vswitch::{Interface, Inventory};

pub(super) fn follow(remote: Remote) -> Vswitch {
    let (vswitch, connection) = Vswitch::new(remote);
    tokio::spawn(connection);
    vswitch
}

/// The inventory, once it shows everything that has been committed so far.
pub(super) async fn current(vswitch: &Vswitch) -> Arc<Inventory> {
    // A transaction is the first to learn of a restart that the driver has not yet noticed.
    while vswitch.transact(Transaction::new()).await.is_err() {
        until(vswitch.watch(), |state| {
            state.inventory.is_some() && state.error.is_none()
        })
        .await;
    }
    vswitch.watch().borrow().inventory.clone().unwrap()
}

fn find<'a>(inventory: &'a Inventory, name: &str) -> Option<&'a Arc<Interface>> {
    let mut interfaces = inventory
        .bridges
        .iter()
        .flat_map(|bridge| &bridge.interfaces);
    interfaces.find(|interface| &*interface.name == name)
}

fn ofport(state: &VswitchState, name: &str) -> Option<i64> {
    find(state.inventory.as_ref()?, name)?.ofport
}

fn vsctl(ovs: &Sandbox, line: &str) -> String {
    ovs.vsctl(line.split(' '))
        .unwrap()
        .trim()
        .trim_matches('"')
        .to_owned()
}

#[tokio::test]
async fn the_inventory_agrees_with_ovs_vsctl_over_unix_and_tcp() {
    let (ovs, unix) = with_bridge();
    vsctl(
        &ovs,
        "add-br br1 -- set Bridge br1 protocols=OpenFlow13 -- set-controller br1 unix:br1.ctl",
    );
    vsctl(&ovs, "set-controller br0 punix:br0.ctl");
    vsctl(
        &ovs,
        "add-port br0 vx -- set Interface vx type=vxlan ofport_request=7 options:remote_ip=flow external_ids:a=b",
    );
    vsctl(
        &ovs,
        "add-port br0 broken -- set Interface broken type=nonesuch",
    );
    vsctl(
        &ovs,
        "add-bond br1 bond m2 m1 -- set Interface m1 type=dummy -- set Interface m2 type=dummy",
    );
    let uuid = |row| vsctl(&ovs, &format!("get {row} _uuid")).parse().unwrap();

    for remote in [unix, listen_on_loopback(&ovs)] {
        let inventory = current(&follow(remote)).await;
        assert_eq!(
            inventory.cur_cfg.to_string(),
            vsctl(&ovs, "get Open_vSwitch . cur_cfg")
        );
        assert_eq!(inventory.next_cfg, inventory.cur_cfg);

        let [br0, br1] = &inventory.bridges[..] else {
            panic!("{inventory:?}")
        };
        assert_eq!((br0.uuid, &*br0.name), (uuid("Bridge br0"), "br0"));
        assert_eq!(
            format!("{:016x}", br0.datapath_id.unwrap()),
            vsctl(&ovs, "get Bridge br0 datapath_id")
        );
        assert_eq!((br0.secure, br0.has_controller), (true, false));
        assert_eq!((br1.secure, br1.has_controller), (false, true));
        assert_eq!(br1.protocols, ["OpenFlow13"]);
        assert_eq!(
            Vec::from_iter(br1.interfaces.iter().map(|member| &*member.name)),
            ["br1", "m1", "m2"]
        );
        assert_eq!(br1.interfaces[2].port_uuid, uuid("Port bond"));

        let tunnel = Interface {
            uuid: uuid("Interface vx"),
            port_uuid: uuid("Port vx"),
            name: "vx".into(),
            kind: "vxlan".into(),
            ofport: Some(7),
            tag: None,
            mtu: None,
            error: None,
            options: BTreeMap::from([("remote_ip".into(), "flow".into())]),
            external_ids: BTreeMap::from([("a".into(), "b".into())]),
        };
        assert_eq!(**find(&inventory, "vx").unwrap(), tunnel);
        let broken = find(&inventory, "broken").unwrap();
        assert_eq!((broken.ofport, broken.error.is_some()), (Some(-1), true));
    }
}

#[tokio::test]
async fn ports_are_followed_through_a_kill_of_either_daemon() {
    let (ovs, remote) = with_bridge();
    ovs.add_port("br0", "p1", 1).unwrap();
    ovs.kill(Daemon::Database).unwrap();
    let vswitch = follow(remote);
    assert_eq!(
        until(vswitch.watch(), |state| state.error.is_some())
            .await
            .inventory,
        None
    );
    ovs.launch(Daemon::Database).unwrap();
    until(vswitch.watch(), |state| ofport(state, "p1") == Some(1)).await;

    ovs.kill(Daemon::Switch).unwrap();
    vsctl(&ovs, "--no-wait set Interface p1 ofport_request=9");
    ovs.launch(Daemon::Switch).unwrap();
    until(vswitch.watch(), |state| ofport(state, "p1") == Some(9)).await;

    ovs.kill(Daemon::Database).unwrap();
    assert_eq!(
        ofport(
            &until(vswitch.watch(), |state| state.error.is_some()).await,
            "p1"
        ),
        Some(9)
    );
    ovs.launch(Daemon::Database).unwrap();
    vsctl(&ovs, "--no-wait del-port p1");
    ovs.add_port("br0", "p2", 2).unwrap();
    let state = until(vswitch.watch(), |state| ofport(state, "p2") == Some(2)).await;
    assert_eq!(
        (find(state.inventory.as_ref().unwrap(), "p1"), state.error),
        (None, None)
    );
}

#[tokio::test]
async fn a_transaction_shows_before_it_returns_and_only_changes_are_published() {
    let (ovs, remote) = with_bridge();
    ovs.kill(Daemon::Switch).unwrap();
    let vswitch = follow(remote);
    let before = current(&vswitch).await;

    vswitch.transact(add_ports(["p1"])).await.unwrap();
    let mut watch = vswitch.watch();
    let after = watch.borrow_and_update().inventory.clone().unwrap();
    assert_eq!(find(&after, "p1").unwrap().ofport, None);
    assert!(Arc::ptr_eq(
        find(&before, "br0").unwrap(),
        find(&after, "br0").unwrap()
    ));

    // A column that is not monitored, and then a monitored one whose change makes no difference.
    vsctl(&ovs, "--no-wait set Interface p1 statistics:rx_packets=1");
    vsctl(
        &ovs,
        &format!(
            "--no-wait set Bridge br0 datapath_id=\"0{:016x}\"",
            after.bridges[0].datapath_id.unwrap()
        ),
    );
    current(&vswitch).await;
    assert!(!watch.has_changed().unwrap());

    // The first restart loses the ephemeral columns; the second changes nothing.
    ovs.restart(Daemon::Database).unwrap();
    let restarted = current(&vswitch).await;
    assert_eq!(restarted.bridges[0].datapath_id, None);
    ovs.restart(Daemon::Database).unwrap();
    assert!(Arc::ptr_eq(&restarted, &current(&vswitch).await));
}

#[tokio::test]
async fn an_older_schema_is_tolerated() {
    let (ovs, remote) = with_bridge();
    ovs.add_port("br0", "p1", 1).unwrap();
    ovs.kill(Daemon::Switch).unwrap();
    vsctl(
        &ovs,
        "--no-wait set Interface p1 error=broken -- set Bridge br0 protocols=OpenFlow13",
    );
    let vswitch = follow(remote.clone());
    assert!(
        find(&*current(&vswitch).await, "p1")
            .unwrap()
            .error
            .is_some()
    );

    let ovsdb_client = |verb, operand: &str| {
        let output = ovs
            .command("ovsdb-client")
            .args([verb, &*remote.to_string(), operand])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    let mut schema: serde_json::Value =
        serde_json::from_slice(&ovsdb_client("get-schema", "Open_vSwitch")).unwrap();
    for (table, column) in [("Interface", "error"), ("Bridge", "protocols")] {
        schema["tables"][table]["columns"]
            .as_object_mut()
            .unwrap()
            .remove(column)
            .unwrap();
    }
    let file = ovs.dir().join("older.ovsschema");
    std::fs::write(&file, schema.to_string()).unwrap();
    ovsdb_client("convert", file.to_str().unwrap());

    let inventory = current(&vswitch).await;
    let p1 = find(&inventory, "p1").unwrap();
    assert_eq!((p1.ofport, &p1.error), (Some(1), &None));
    assert!(inventory.bridges[0].protocols.is_empty());
}
