use std::time::Duration;

use ofproto::parse_flows;
use ovs_sandbox::Sandbox;

use super::*;
use crate::{Builder, Programmer};

const PATIENCE: Duration = Duration::from_secs(60);

/// Adds a bridge that should send everything to its port `NAME-vm`.
fn add(host: &mut Host, builder: Builder, name: &str) -> (Programmer, BridgeKey) {
    let (bridge, driver) = builder.build().unwrap();
    let mut transaction = bridge.transaction();
    let flows = parse_flows(&format!("actions=output:{name}-vm")).unwrap();
    transaction.replace("all", flows);
    transaction.submit().unwrap();
    bridge.start();
    (bridge, host.add(driver.task))
}

fn make_bridge(ovs: &Sandbox, name: &str, port: u16) {
    ovs.add_bridge(name).unwrap();
    ovs.add_port(name, &format!("{name}-vm"), port).unwrap();
}

async fn run_until_flows(host: &mut Host, ovs: &Sandbox, bridge: &str, expected: &str) {
    let flows = async {
        while ovs.dump_flows(bridge).unwrap() != [expected] {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        (_, error) = host.run() => panic!("{error}"),
        done = tokio::time::timeout(PATIENCE, flows) => done.unwrap(),
    }
}

#[tokio::test]
async fn bridges_come_and_go_on_one_replica() {
    let ovs = Sandbox::start().unwrap();
    let builder = |name| Programmer::builder(name).run_dir(ovs.dir());
    let database = Remote::unix(ovs.db_socket());
    let mut host = Host::new(&SharedReplica::default(), Some(database));

    // The second bridge does not exist yet, which must not hold up the first.
    make_bridge(&ovs, "br0", 1);
    let (first, first_key) = add(&mut host, builder("br0"), "br0");
    add(&mut host, builder("br1"), "br1");
    run_until_flows(&mut host, &ovs, "br0", "actions=output:1").await;
    make_bridge(&ovs, "br1", 2);
    run_until_flows(&mut host, &ovs, "br1", "actions=output:2").await;

    make_bridge(&ovs, "br2", 3);
    add(&mut host, builder("br2"), "br2");
    run_until_flows(&mut host, &ovs, "br2", "actions=output:3").await;
    // The other client of the database is ovs-vswitchd.
    let usage = ovs.appctl(["-t", "ovsdb-server", "memory/show"]).unwrap();
    assert!(usage.contains("sessions:2"), "{usage}");

    host.remove(first_key);
    assert_eq!(first.status().await, Err(Error::Stopped));
    ovs.ofctl(["del-flows", "br0"]).unwrap();
    ovs.vsctl(["del-br", "br1"]).unwrap();
    make_bridge(&ovs, "br1", 4);
    run_until_flows(&mut host, &ovs, "br1", "actions=output:4").await;
    assert_eq!(ovs.dump_flows("br0").unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_bridge_that_gives_up_leaves_the_others_running() {
    let ovs = Sandbox::start().unwrap();
    let builder = |name| Programmer::builder(name).run_dir(ovs.dir());
    let database = Remote::unix(ovs.db_socket());
    let mut host = Host::new(&SharedReplica::default(), Some(database));
    make_bridge(&ovs, "br0", 1);
    add(&mut host, builder("br0"), "br0");
    let (_, absent) = add(&mut host, builder("br1").give_up_after(PATIENCE), "br1");

    let (key, error) = host.run().await;
    assert!(key == absent && matches!(error, Error::Unavailable(_)));
    run_until_flows(&mut host, &ovs, "br0", "actions=output:1").await;
}
