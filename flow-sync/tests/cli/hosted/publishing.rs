//! What hosts write in the fleet's database.

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::fdb::Fdb;
use testkit::command::overlay::{vm_ip, vm_mac};

use super::{BROADCAST, Node, file};

fn node(fdb: &Fdb, host: u8) -> Node {
    Node::running(&file(host, Some(fdb.servers())))
}

fn uuids(fdb: &Fdb) -> Vec<String> {
    let list = |table| fdb.edit(&format!("--bare --columns=_uuid list {table}"));
    let all = ["Ucast_Macs_Remote", "Mcast_Macs_Remote"]
        .map(list)
        .concat();
    let mut uuids = Vec::from_iter(all.split_whitespace().map(str::to_owned));
    uuids.sort_unstable();
    uuids
}

#[test]
fn hosts_that_start_at_once_share_their_switches_and_withdraw_only_what_has_gone() {
    let fdb = Fdb::empty(1);
    fdb.edit("add-ls red");
    let mut nodes = [10, 11, 12].map(|host| {
        let mut file = file(host, Some(fdb.servers()));
        // Another name for the same segment must not make a second switch.
        let red = file["networks"].as_object_mut().unwrap().remove("red");
        file["networks"][if host == 11 { "rouge" } else { "red" }] = red.unwrap();
        Node::bare(&file)
    });
    fdb.cluster.stall(0).unwrap();
    nodes.iter_mut().for_each(|it| it.start(""));
    for (vm, node) in (1..).zip(&nodes) {
        node.lab.vsctl("--timeout=60 wait-until bridge br-int");
        node.add_vm(vm, "blue");
    }
    nodes[0].wait_for_status("other hosts may not know of this host's ports");
    fdb.cluster.resume(0).unwrap();
    fdb.wait_for_rows(
        "blue",
        &[
            "flood@10", "flood@11", "flood@12", "vm1@10", "vm2@11", "vm3@12",
        ],
    );
    let keys = fdb.edit("--bare --columns=tunnel_key list Logical_Switch");
    assert_eq!(keys.split_whitespace().count(), 2, "{keys}");
    assert_eq!(
        fdb.edit("--bare --columns=dst_ip list Physical_Locator")
            .split_whitespace()
            .count(),
        3
    );
    assert!(
        fdb.edit("--bare --columns=ipaddr list Ucast_Macs_Remote")
            .contains(&vm_ip(2))
    );
    nodes[0].wait_for_exits("vm1", BROADCAST, &["1001@11", "1001@12"]);
    nodes[0].wait_for_exits("vm1", &vm_mac(2), &["1001@11"]);

    let before = uuids(&fdb);
    nodes[1].start("");
    nodes[1].lab.ovs.restart(Daemon::Database).unwrap();
    nodes[1].lab.crash();
    nodes[1].wait_for_health();
    assert_eq!(uuids(&fdb), before);

    nodes[1].lab.vsctl("del-port vm2");
    nodes[0].wait_for_exits("vm1", BROADCAST, &["1001@12"]);
    nodes[2].daemon = None;
    let remove = |flags: &str| {
        nodes[0].lab.flow_sync(&format!(
            "remove-host 192.0.2.12 --fdb {} {flags}",
            fdb.servers()
        ))
    };
    remove("--dry-run").exits(1).says("would remove 2 rows");
    assert_eq!(
        fdb.rows("blue"),
        ["flood@10", "flood@12", "vm1@10", "vm3@12"]
    );
    remove("").exits(0).says("removed 2 rows");
    assert_eq!(fdb.rows("blue"), ["flood@10", "vm1@10"]);
    remove("").exits(0).says("has published nothing");
    nodes[0].wait_for_exits("vm1", BROADCAST, &[]);
}

#[test]
fn the_newer_claim_wins_and_the_older_waits_its_turn() {
    let fdb = Fdb::empty(1);
    let [mut old, new] = [10, 11].map(|host| node(&fdb, host));
    (1..=2).for_each(|vm| old.add_vm(vm, "blue"));
    fdb.wait_for_rows("blue", &["flood@10", "vm1@10", "vm2@10"]);
    new.add_vm(1, "blue");
    let moved = ["flood@10", "flood@11", "vm1@11", "vm2@10"];
    fdb.wait_for_rows("blue", &moved);
    old.wait_for_exits("vm2", &vm_mac(1), &["1001@11"]);
    let before = uuids(&fdb);
    old.start("");
    old.wait_for_health();
    assert_eq!(uuids(&fdb), before);

    old.lab.flow_sync("diff br-tun overlay.json").exits(0);

    // The move is called off, and then made again.
    new.lab.vsctl("del-port vm1");
    fdb.wait_for_rows("blue", &["flood@10", "vm1@10", "vm2@10"]);
    old.wait_for_exits("vm2", &vm_mac(1), &["vm1"]);
    old.daemon = None;
    new.add_vm(1, "blue");
    fdb.wait_for_rows("blue", &moved);
    let before = uuids(&fdb);
    old.lab.vsctl("del-port vm1");
    old.start("");
    old.wait_for_health();
    assert_eq!(uuids(&fdb), before);
}

#[test]
fn a_port_that_arrives_wins_over_a_host_whose_clock_is_ahead() {
    let fdb = Fdb::empty(1);
    let [mut old, new] = [10, 11].map(|host| node(&fdb, host));
    old.add_vm(1, "blue");
    old.lab.vsctl("--timeout=60 wait-until port vm1 tag=1");
    old.daemon = None;
    let mark = old.get("interface vm1 external_ids:flow-sync-joined");
    let (time, port) = mark.trim_matches('"').split_once('-').unwrap();
    let ahead = time.parse::<u64>().unwrap() + 3_600_000;
    old.lab.vsctl(&format!(
        "set interface vm1 external_ids:flow-sync-joined={ahead}-{port}"
    ));
    old.start("");
    old.wait_for_health();
    new.add_vm(1, "blue");
    fdb.wait_for_rows("blue", &["flood@10", "flood@11", "vm1@11"]);
}

#[test]
fn rows_that_vtep_ctl_wrote_are_left_alone() {
    let fdb = Fdb::start(1);
    let node = node(&fdb, 10);
    (1..=2).for_each(|vm| node.add_vm(vm, "blue"));
    fdb.wait_for_rows("blue", &["flood@10", "vm1@10", "vm2@10"]);
    // These change our flood row, change our row for a MAC, and put a MAC behind our host.
    fdb.edit("add-mcast-remote blue unknown-dst 192.0.2.99");
    fdb.edit(&format!("add-ucast-remote blue {} 192.0.2.99", vm_mac(2)));
    fdb.edit(&format!("add-ucast-remote blue {} 192.0.2.10", vm_mac(8)));
    node.wait_for_status("a row that no host wrote has it behind 192.0.2.99");
    node.lab.vsctl("del-port vm1 -- del-port vm2");
    fdb.wait_for_rows("blue", &["flood@99", "vm2@99", "vm8@10"]);
    node.lab
        .flow_sync(&format!("remove-host 192.0.2.99 --fdb {}", fdb.servers()))
        .exits(0);
    assert_eq!(fdb.rows("blue"), ["flood@99", "vm2@99", "vm8@10"]);
}

#[test]
fn a_malformed_port_is_reported_and_the_others_go_on() {
    let fdb = Fdb::empty(1);
    let node = node(&fdb, 10);
    let joins = "external_ids:flow-sync-network=blue external_ids:attached-mac";
    node.add_port("short", &format!("{joins}=fa:16:3e"));
    node.add_port("group", &format!("{joins}=01:00:5e:00:00:01"));
    node.add_port(
        "prefix",
        &format!(
            "{joins}={} external_ids:ip-address=10.0.0.5/24",
            vm_mac(5).to_uppercase()
        ),
    );
    node.add_port("absent", &format!("type=nonsense {joins}={}", vm_mac(6)));
    node.add_vm(1, "blue");
    fdb.wait_for_rows("blue", &["flood@10", "vm1@10", "vm5@10"]);
    let problems = node.wait_for_health().to_string();
    for needle in [
        "is not a MAC address",
        "is not a unicast MAC",
        "leave out the prefix length",
        "could not make it",
    ] {
        assert!(problems.contains(needle), "{problems}");
        node.daemon().wait_for_mention(needle);
    }
}

#[test]
fn hosts_publish_and_follow_through_a_relay() {
    let fdb = Fdb::empty(1);
    let mut near = node(&fdb, 10);
    let socket = near.lab.ovs.dir().join("relay.sock");
    let mut server = near.lab.ovs.command("ovsdb-server");
    server.arg(format!("--remote=punix:{}", socket.display()));
    server.arg(format!("relay:hardware_vtep:{}", fdb.servers()));
    let relay = near.lab.spawn_command(&mut server);
    wait_until("the relay", || socket.exists()).unwrap();
    let far = Node::running(&file(11, Some(format!("unix:{}", socket.display()))));
    near.add_vm(1, "blue");
    far.add_vm(2, "blue");
    near.wait_for_exits("vm1", &vm_mac(2), &["1001@11"]);
    far.wait_for_exits("vm2", &vm_mac(1), &["1001@10"]);

    near.daemon = None;
    fdb.cluster.wipe().unwrap();
    // A relay takes a new cluster for one that is behind, until it is restarted.
    drop(relay);
    let _relay = near.lab.spawn_command(&mut server);
    fdb.wait_for_rows("blue", &["flood@11", "vm2@11"]);
    assert_eq!(far.sends("vm2", &vm_mac(1)), ["1001@10"]);
}

#[test]
fn a_reload_withdraws_a_network_only_once_it_is_accepted() {
    let fdb = Fdb::start(1);
    fdb.join("red", 11);
    let mut file = file(10, Some(fdb.servers()));
    let mut node = Node::bare(&file);
    node.start("--max-deletes 0");
    node.wait_for_health();
    node.add_vm(1, "red");
    node.wait_for_exits("vm1", BROADCAST, &["1002@11"]);
    node.wait_for_health();
    let before = uuids(&fdb);

    file["networks"]["green"] = serde_json::json!({"network_type": "vxlan", "segment_id": 1003});
    node.lab.write_overlay(&file);
    node.lab.flow_sync("reload br-tun").exits(0);
    file["networks"].as_object_mut().unwrap().remove("red");
    node.lab.write_overlay(&file);
    node.lab.flow_sync("reload br-tun").exits(2);
    assert!(!node.daemon().log().contains("tag=[]"));
    assert_eq!(uuids(&fdb), before);
    assert_eq!(node.sends("vm1", BROADCAST), ["1002@11"]);

    node.start("");
    fdb.wait_for_rows("red", &["flood@11", "vm11@11"]);
}

#[test]
fn an_edited_switch_does_not_block_publishing_and_a_twin_host_is_reported() {
    let fdb = Fdb::empty(1);
    let one = node(&fdb, 10);
    one.add_vm(1, "blue");
    fdb.wait_for_rows("blue", &["flood@10", "vm1@10"]);
    fdb.edit("set Logical_Switch blue tunnel_key=1099");
    fdb.wait_for_rows("blue-1001", &["flood@10", "vm1@10"]);

    let mut twin = Node::bare(&file(10, Some(fdb.servers())));
    twin.start("");
    let logs = || one.daemon().log() + &twin.daemon().log();
    wait_until("the report", || {
        logs().contains("no other host or overlay has this local_ip")
    })
    .unwrap();
}
