//! A fleet's database that comes back empty.

use ovs_sandbox::wait_until;
use testkit::command::fdb::Fdb;
use testkit::command::overlay::vm_mac;

use super::{BROADCAST, Node, file};

const ALL: [&str; 6] = [
    "flood@10", "flood@11", "flood@12", "vm1@10", "vm2@11", "vm3@12",
];

/// Three hosts with one VM each, of which the first has a state folder.
fn fleet(fdb: &Fdb, refill_wait: u32) -> [Node; 3] {
    let nodes = [10, 11, 12].map(|host| {
        let mut file = file(host, Some(fdb.servers()));
        file["host"]["refill_wait"] = refill_wait.into();
        let mut node = Node::bare(&file);
        node.start(if host == 10 { "--state-dir state" } else { "" });
        node.wait_for_health();
        node.add_vm(host - 9, "blue");
        node
    });
    nodes[0].wait_for_exits("vm1", BROADCAST, &["1001@11", "1001@12"]);
    nodes[1].wait_for_exits("vm2", BROADCAST, &["1001@10", "1001@12"]);
    nodes
}

#[test]
fn a_slow_hosts_macs_stay_until_it_has_published_them_again() {
    let fdb = Fdb::empty(1);
    let [mut one, mut two, mut slow] = fleet(&fdb, 3600);
    let follower = fdb.host(13);
    let daemon = follower.run("overlay.json");
    wait_until("the follower", || {
        follower.named_flows().concat().contains(&vm_mac(3))
    })
    .unwrap();
    slow.daemon = None;
    fdb.cluster.wipe().unwrap();
    fdb.wait_for_rows("blue", &["flood@10", "flood@11", "vm1@10", "vm2@11"]);

    // What comes and goes meanwhile is followed at once.
    two.add_vm(4, "blue");
    one.wait_for_exits("vm1", &vm_mac(4), &["1001@11"]);
    two.lab.vsctl("del-port vm4");
    one.wait_for_exits("vm1", &vm_mac(4), &["1001@11", "1001@12"]);
    assert_eq!(one.sends("vm1", &vm_mac(3)), ["1001@12"]);
    daemon.wait_for_mention("the database may have been lost");
    follower.flow_sync("reload br0").exits(0);
    assert!(follower.tunnels().len() == 3 && follower.named_flows().concat().contains(&vm_mac(3)));

    // A restart in the meantime deletes nothing either, with a state folder or without.
    one.lab.flow_sync("reload br-tun").exits(0);
    one.start("--state-dir state");
    two.start("");
    for node in [&one, &two] {
        node.daemon()
            .wait_for_mention("the database may have been lost");
        let is_sync = |line: &str| line.contains("unchanged") && line.contains("bridge=\"br-tun\"");
        wait_until("the first sync", || {
            node.daemon().log().lines().any(is_sync)
        })
        .unwrap();
    }
    one.wait_for_health();
    assert_eq!(one.sends("vm1", BROADCAST), ["1001@11", "1001@12"]);
    assert_eq!(two.sends("vm2", BROADCAST), ["1001@10", "1001@12"]);
    assert_eq!(two.sends("vm2", &vm_mac(3)), ["1001@12"]);

    slow.start("");
    fdb.wait_for_rows("blue", &ALL);
    one.daemon()
        .wait_for_mention("has all of its entries again");
    slow.lab.vsctl("del-port vm3");
    one.wait_for_exits("vm1", &vm_mac(3), &["1001@11"]);
}

#[test]
fn a_host_that_never_returns_is_dropped_when_the_time_is_up() {
    let fdb = Fdb::empty(1);
    let [one, _two, gone] = fleet(&fdb, 1);
    drop(gone);
    fdb.cluster.wipe().unwrap();
    one.wait_for_exits("vm1", &vm_mac(3), &["1001@11"]);
    one.wait_for_health();
}
