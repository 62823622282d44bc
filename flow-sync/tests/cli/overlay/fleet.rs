//! Overlays that take their hosts and MACs from a `hardware_vtep` database.

use ovs_sandbox::{Daemon, wait_until};
use serde_json::json;
use testkit::command::Lab;
use testkit::command::fdb::Fdb;
use testkit::command::overlay::{overlay_to, tunnel, vm_ip, vm_mac};

#[test]
fn two_switches_follow_every_change_while_each_server_is_killed_in_turn() {
    let fdb = Fdb::start(3);
    let (one, two) = (fdb.host(10), fdb.host(11));
    [10, 11].into_iter().for_each(|host| fdb.join("blue", host));
    let _daemons = [one.run("overlay.json"), two.run("overlay.json")];
    let leader = fdb.cluster.leader().unwrap();
    for (turn, host) in (0..fdb.cluster.remotes().len()).zip(20..) {
        let server = (leader + turn) % fdb.cluster.remotes().len();
        fdb.cluster.kill(server).unwrap();
        fdb.join("blue", host);
        if host > 20 {
            fdb.leave(host - 1);
        }
        one.wait_for_hosts(&[11, host]);
        two.wait_for_hosts(&[10, host]);
        fdb.cluster.launch(server).unwrap();
        fdb.cluster.joined(server).unwrap();
    }
}

#[test]
fn the_database_gives_the_same_bridge_as_a_file_and_only_its_own_networks_are_sent() {
    let fdb = Fdb::start(1);
    fdb.join("blue", 11);
    fdb.join("red", 12);
    let row = fdb.edit(&format!(
        "--bare --columns=_uuid find Ucast_Macs_Remote MAC=\"{}\"",
        vm_mac(11)
    ));
    fdb.edit(&format!("set Ucast_Macs_Remote {row} ipaddr={}", vm_ip(11)));
    let (mut from_fdb, mut from_file) = (fdb.overlay(10), overlay_to(&[11]));
    (from_fdb["arp_responder"], from_file["arp_responder"]) = (true.into(), true.into());

    let server = fdb.cluster.server(0);
    server
        .appctl(["-t", "ovsdb-server", "vlog/set", "jsonrpc:console:dbg"])
        .unwrap();
    let lab = Lab::with_patch_port();
    lab.apply_overlay(&from_fdb).exits(0);
    let sent = server.log(Daemon::Database).unwrap();
    assert!(
        sent.contains(&vm_mac(11)) && !sent.contains(&vm_mac(12)),
        "{sent}"
    );
    lab.write_overlay(&from_file);
    lab.flow_sync("diff br0 overlay.json --exclusive").exits(0);
}

#[test]
fn a_flood_list_is_never_empty_while_it_is_replaced() {
    let fdb = Fdb::start(1);
    fdb.join("blue", 11);
    let lab = fdb.host(10);
    let _daemon = lab.run("overlay.json");
    let witness = lab.witness();
    fdb.join("blue", 12);
    lab.wait_for_hosts(&[11, 12]);
    let flow_mods = witness.flow_mods().concat();
    assert!(
        flow_mods.contains("table:22") && !flow_mods.contains("DEL"),
        "{flow_mods}"
    );
}

#[test]
fn the_last_known_fdb_stays_in_force_while_the_database_is_away() {
    let fdb = Fdb::start(1);
    fdb.join("blue", 11);
    let lab = fdb.host(10);
    let mut daemon = lab.run("overlay.json");
    fdb.cluster.kill(0).unwrap();
    daemon.wait_for_log("waiting for the FDB");
    let mut edited = fdb.overlay(10);
    edited["arp_responder"] = true.into();
    lab.write_overlay(&edited);
    daemon.wait_for_log("reloaded");
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_hosts(&[11]);

    fdb.cluster.launch(0).unwrap();
    fdb.join("blue", 12);
    lab.wait_for_hosts(&[11, 12]);
}

#[test]
fn a_host_that_has_not_loaded_the_fdb_restores_what_it_can_and_deletes_nothing() {
    let fdb = Fdb::start(1);
    [11, 12].into_iter().for_each(|host| fdb.join("blue", host));
    let lab = fdb.host(10);
    lab.flow_sync("apply br0 overlay.json").exits(0);
    let before = lab.flows();
    fdb.leave(12);
    fdb.cluster.kill(0).unwrap();
    lab.flow_sync("apply br0 overlay.json --timeout 1")
        .fails_with("overlay.json: cannot read its fdb");

    lab.ofctl("del-flows br0 table=2");
    let mut daemon = lab.spawn("run br0 overlay.json --exclusive");
    daemon.wait_for_log("spared");
    assert_eq!(
        (lab.flows(), lab.tunnels()),
        (before, vec![tunnel(11), tunnel(12)])
    );
    fdb.cluster.launch(0).unwrap();
    lab.wait_for_hosts(&[11]);
}

#[test]
fn a_network_may_appear_and_be_made_again_and_bad_rows_are_skipped() {
    let fdb = Fdb::start(1);
    fdb.edit("del-ls blue");
    let lab = fdb.host(10);
    let mut daemon = lab.run("overlay.json");
    daemon.wait_for_mention("no Logical_Switch has tunnel_key 1001");
    fdb.edit("add-ls again -- set Logical_Switch again tunnel_key=1001");
    fdb.edit("add-ucast-remote again nonsense 192.0.2.12 -- add-ucast-remote again fa:16:3e:00:00:99 nowhere");
    fdb.join("again", 11);
    lab.wait_for_hosts(&[11]);
    wait_until("both warnings", || {
        ["\"nonsense\" is not a MAC", "\"nowhere\" is not an IP"]
            .iter()
            .all(|text| daemon.log().contains(text))
    })
    .unwrap();
    fdb.edit("set Logical_Switch again tunnel_key=7");
    daemon.wait_for_log("no Logical_Switch");
    fdb.edit("add-ls empty -- set Logical_Switch empty tunnel_key=1001");
    lab.wait_for_hosts(&[]);
}

#[test]
fn a_network_that_the_database_has_lost_keeps_its_hosts() {
    let fdb = Fdb::start(1);
    [11, 12].into_iter().for_each(|host| fdb.join("blue", host));
    let lab = fdb.host(10);
    let mut daemon = lab.run("overlay.json --state-dir state");
    fdb.edit("clear-remote-macs blue -- del-ls blue");
    daemon.wait_for_log("no Logical_Switch");
    let keeps_them = || {
        lab.flow_sync("reload br0")
            .exits(1)
            .says("network \"blue\"");
        lab.flow_sync("status br0")
            .exits(1)
            .says("no Logical_Switch");
        lab.wait_for_hosts(&[11, 12]);
    };
    keeps_them();
    let mut edited = fdb.overlay(10);
    edited["networks"]["red"] =
        json!({ "network_type": "vxlan", "segment_id": 1002, "local_vlan": 2 });
    lab.write_overlay(&edited);
    keeps_them();

    drop(daemon);
    lab.flow_sync("apply br0 overlay.json")
        .exits(1)
        .says("no Logical_Switch");
    let daemon = lab.run("overlay.json");
    keeps_them();
    drop(daemon);
    lab.crash();
    let _daemon = lab.run("overlay.json --state-dir state");
    keeps_them();

    fdb.edit("add-ls blue -- set Logical_Switch blue tunnel_key=1001");
    fdb.join("blue", 12);
    lab.wait_for_hosts(&[12]);
    lab.flow_sync("status br0").exits(0);
}

#[test]
fn the_state_folder_has_the_hosts_and_their_addresses_while_the_database_is_away() {
    let fdb = Fdb::start(1);
    let (mut from_file, mut from_fdb) = (overlay_to(&[11, 12]), fdb.overlay(10));
    (from_fdb["arp_responder"], from_file["arp_responder"]) = (true.into(), true.into());
    let lab = Lab::with_patch_port();
    lab.write_overlay(&from_file);
    lab.flow_sync("apply br0 overlay.json --state-dir state")
        .exits(0);
    let before = lab.contents();
    lab.write_overlay(&from_fdb);
    fdb.cluster.kill(0).unwrap();
    lab.crash();
    let _daemon = lab.spawn("run br0 overlay.json --state-dir state");
    lab.wait_for_contents(&before);
    lab.flow_sync("reload br0")
        .fails_with("their fdb cannot be read");
}

#[test]
fn what_was_installed_while_the_database_was_away_is_remembered() {
    let fdb = Fdb::start(1);
    let (lab, allow) = (fdb.host(10), "table=30, arp actions=NORMAL");
    lab.write("main.flows", &[allow]);
    fdb.cluster.kill(0).unwrap();
    let daemon = lab.spawn("run br0 overlay.json main.flows --state-dir state");
    lab.wait_for_at_least(&[allow]);
    testkit::command::guard::stop(daemon);
    fdb.cluster.launch(0).unwrap();
    fdb.join("blue", 11);
    lab.flow_sync("apply br0 overlay.json --state-dir state")
        .exits(0)
        .says(&format!("- {allow}"));
}

#[test]
fn the_deletion_limit_covers_the_database() {
    let fdb = Fdb::start(1);
    (11..15).for_each(|host| fdb.join("blue", host));
    let lab = fdb.host(10);
    let mut daemon = lab.run("overlay.json --max-deletes 3");
    fdb.leave(14);
    lab.wait_for_hosts(&[11, 12, 13]);
    fdb.edit("clear-remote-macs blue");
    daemon.wait_for_log("nothing is deleted");
    lab.flow_sync("status br0")
        .exits(1)
        .says("over the limit of 3");
    lab.wait_for_hosts(&[11, 12, 13]);
    lab.crash();
    lab.wait_for_hosts(&[11, 12, 13]);
    // Host 15 does not get in alone, but with the rest once the difference is within the limit.
    fdb.join("blue", 15);
    [11, 12].into_iter().for_each(|host| fdb.join("blue", host));
    lab.wait_for_hosts(&[11, 12, 15]);
    wait_until("good health", || {
        lab.flow_sync("status br0").code() == Some(0)
    })
    .unwrap();
}

#[test]
fn row_by_row_gives_the_bridge_that_reading_all_rows_would() {
    let (fdb, mut random) = (Fdb::start(1), fastrand::Rng::with_seed(3));
    fdb.join("blue", 11);
    let lab = Lab::with_patch_port();
    let mut file = fdb.overlay(10);
    file["arp_responder"] = true.into();
    lab.write_overlay(&file);
    lab.write("extra.flows", &["table=40,actions=drop"]);
    let mut daemon = lab.run("overlay.json extra.flows --state-dir state");
    let switch = fdb.edit("get Logical_Switch blue _uuid");
    for step in 1..=30 {
        let (vm, host) = (random.u8(1..=3), random.u8(10..=13));
        let rows = fdb.edit("--bare --columns=_uuid list Ucast_Macs_Remote");
        let row = random.choice(Vec::from_iter(rows.split_whitespace()));
        match (step % 5, row) {
            (0, Some(row)) => fdb.edit(&format!("destroy Ucast_Macs_Remote {row}")),
            (1, Some(row)) => {
                fdb.edit(&format!("set Ucast_Macs_Remote {row} ipaddr=10.0.0.{step}"))
            }
            (2, _) => fdb.edit(&format!("add-mcast-remote blue unknown-dst 192.0.2.{host}")),
            // Unlike add-ucast-remote, this leaves the MAC's other rows.
            (3, Some(row)) => fdb.edit(&format!(
                "create Ucast_Macs_Remote MAC=\"{}\" logical_switch={} locator={}",
                vm_mac(vm),
                switch.trim(),
                fdb.edit(&format!("get Ucast_Macs_Remote {row} locator"))
                    .trim(),
            )),
            _ => fdb.edit(&format!(
                "add-ucast-remote blue {} 192.0.2.{host}",
                vm_mac(vm + step)
            )),
        };
        if step % 10 == 0 {
            lab.write(
                "extra.flows",
                &[format!("table=40,reg0={step},actions=drop")],
            );
            daemon.wait_for_log("reloaded");
        }
        let is_same = || {
            lab.flow_sync("diff br0 overlay.json extra.flows --exclusive")
                .code()
                == Some(0)
        };
        wait_until(&format!("step {step}"), is_same).unwrap();
    }
    // The state folder has followed too, so a start without the database gives the same flows.
    let flows = lab.named_flows();
    daemon.signal(rustix::process::Signal::TERM);
    daemon.finish().exits(0);
    fdb.cluster.kill(0).unwrap();
    lab.ofctl("del-flows br0");
    let _daemon = lab.spawn("run br0 overlay.json extra.flows --state-dir state");
    wait_until("the same flows", || lab.named_flows() == flows).unwrap();
}

#[test]
fn ports_beside_fdb_and_a_bad_server_are_refused_with_no_database_needed_to_check() {
    let lab = Lab::without_bridge();
    let cases = [
        (
            overlay_to(&[11]),
            "unix:db",
            Some("networks.blue.ports: with fdb"),
        ),
        (overlay_to(&[]), "unix:db,db2:6640", Some("fdb: ")),
        (
            overlay_to(&[]),
            "unix:db,ptcp:1:127.0.0.1",
            Some("fdb: hosts connect"),
        ),
        (overlay_to(&[]), "unix:db, tcp:127.0.0.1:1", None),
    ];
    for (mut file, servers, error) in cases {
        file["fdb"] = servers.into();
        lab.write_overlay(&file);
        let outcome = lab.flow_sync("check overlay.json");
        error.map_or_else(|| outcome.exits(0), |error| outcome.fails_with(error));
    }
}
