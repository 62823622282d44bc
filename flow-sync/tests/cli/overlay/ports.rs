//! Which ports `flow-sync` creates, adopts and deletes.

use ovs_sandbox::wait_until;
use serde_json::{Value, json};
use testkit::command::overlay::{overlay, overlay_to, tunnel};
use testkit::command::{CANARY, Lab};

fn lab_with_hosts(hosts: &[u8]) -> Lab {
    let lab = Lab::with_patch_port();
    lab.apply_overlay(&overlay_to(hosts)).exits(0);
    lab
}

#[test]
fn diff_lists_the_ports_to_create_and_remove_and_changes_nothing() {
    let lab = lab_with_hosts(&[11, 12]);
    let before = (lab.ports(), lab.flows());
    lab.write_overlay(&overlay_to(&[11, 13]));

    let (switch, database) = (lab.witness(), lab.database_witness());
    lab.flow_sync("diff br0 overlay.json")
        .exits(1)
        .says("+ port vxlan-c000020d type=vxlan ")
        .says("remote_ip=192.0.2.13")
        .says("- port vxlan-c000020c");
    let diff = lab.flow_sync("diff br0 overlay.json --json");
    let json = diff.exits(1).port_counts([1, 0, 1]).json();
    let changes = json["changes"].as_array().unwrap().iter();
    assert_eq!(
        changes.filter(|change| change["subject"] == "port").count(),
        2
    );
    switch.assert_no_flow_mod();
    assert_eq!(database.transactions(), 0);
    assert_eq!((lab.ports(), lab.flows()), before);

    // Each host has an ingress flow and a unicast flow, and they share the flood.
    let unchanged = before.1.len() - 3;
    let counts = [
        ("added", 2),
        ("modified", 1),
        ("deleted", 2),
        ("unchanged", unchanged),
    ];
    diff.counts(&counts);
    lab.flow_sync("apply br0 overlay.json --json")
        .exits(0)
        .counts(&counts)
        .port_counts([1, 0, 1]);
}

#[test]
fn an_altered_port_alone_is_a_difference_and_apply_puts_it_right() {
    let lab = lab_with_hosts(&[11]);
    let before = lab.ports();
    lab.vsctl("set interface vxlan-c000020b options:df_default=false options:ttl=3");
    lab.flow_sync("diff br0 overlay.json --json")
        .exits(1)
        .port_counts([0, 1, 0]);
    lab.flow_sync("apply br0 overlay.json --json")
        .exits(0)
        .port_counts([0, 1, 0]);
    assert_eq!(lab.ports(), before);
}

#[test]
fn a_created_port_is_marked() {
    let marks = &lab_with_hosts(&[11]).ports()[&tunnel(11)]["external_ids"];
    let keys: Vec<_> = marks.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["flow-sync-owner", "flow-sync-tunnel"]);
}

#[test]
fn a_port_for_the_same_endpoints_is_adopted_by_any_name_and_never_altered_or_deleted() {
    for name in ["legacy", &tunnel(11), &tunnel(99)] {
        let lab = Lab::with_patch_port();
        lab.add_tunnel("br0", name, 11);
        let theirs = lab.ports()[name].clone();
        let mut overlay = overlay_to(&[11, 12]);
        overlay["tunnels"] = json!({ "csum": true });
        lab.apply_overlay(&overlay).exits(0).port_counts([1, 0, 0]);
        assert!(lab.reaches(11, name), "{:#?}", lab.named_flows());
        assert_eq!(lab.ports()[name], theirs);

        lab.write_overlay(&overlay_to(&[12]));
        lab.flow_sync("apply br0 overlay.json --exclusive").exits(0);
        assert!(!lab.named_flows().concat().contains(name));
        assert_eq!(lab.ports()[name], theirs);
    }
}

#[test]
fn a_foreign_port_that_merely_has_the_name_is_left_alone_and_the_tunnel_takes_another() {
    let name = tunnel(11);
    let foreign_ports: [fn(&Lab, &str); 3] = [
        |lab, name| lab.add_port(name, 50),
        |lab, name| lab.add_tunnel("br0", name, 99),
        |lab, name| lab.add_tunnel("br-int", name, 99),
    ];
    for add_foreign_port in foreign_ports {
        let lab = Lab::with_patch_port();
        add_foreign_port(&lab, &name);
        let theirs = || {
            let columns = "--columns=_uuid,type,options,external_ids,ofport";
            lab.vsctl(&format!(
                "{columns} list interface {name} -- port-to-br {name}"
            ))
        };
        let before = theirs();
        for ports_added in [2, 0] {
            lab.apply_overlay(&overlay_to(&[11, 12]))
                .exits(0)
                .port_counts([ports_added, 0, 0]);
        }
        let ours = lab.vsctl("--bare --columns=name find interface options:remote_ip=192.0.2.11");
        assert!(lab.reaches(11, ours.trim()) && lab.reaches(12, &tunnel(12)));
        assert!(!lab.named_flows().concat().contains(&name));

        lab.apply_overlay(&overlay_to(&[12]))
            .exits(0)
            .port_counts([0, 0, 1]);
        assert_eq!(theirs(), before);
    }
}

#[test]
fn a_port_is_deleted_only_after_its_flows() {
    let lab = lab_with_hosts(&[11, 12]);
    let witness = lab.witness();
    lab.apply_overlay(&overlay_to(&[11]))
        .exits(0)
        .port_counts([0, 0, 1]);
    assert_eq!(lab.tunnels(), [tunnel(11)]);
    let log = witness.log();
    let committed = log.rfind("type=COMMIT_REPLY").unwrap();
    assert!(committed < log.find("deleted interface vxlan-c000020c").unwrap());
    assert_eq!(lab.named_flows(), lab_with_hosts(&[11]).named_flows());
}

#[test]
fn a_port_stays_while_another_owners_flow_uses_it() {
    let lab = Lab::with_patch_port();
    for usage in [
        "actions=output:vxlan-c000020c",
        "in_port=vxlan-c000020c,actions=drop",
    ] {
        lab.apply_overlay(&overlay_to(&[11, 12])).exits(0);
        lab.add_flows(&[format!("cookie=0xf00,table=30,{usage}")]);
        lab.apply_overlay(&overlay_to(&[11])).port_counts([0, 0, 0]);
        assert_eq!(lab.tunnels(), [tunnel(11), tunnel(12)]);
        let flows = lab.named_flows();
        let users: Vec<_> = flows.iter().filter(|f| f.contains(&tunnel(12))).collect();
        assert!(
            matches!(users[..], [only] if only.contains("0xf00")),
            "{users:#?}"
        );

        lab.ofctl("del-flows br0 table=30");
        lab.apply_overlay(&overlay_to(&[11]))
            .exits(0)
            .port_counts([0, 0, 1]);
        assert_eq!(lab.tunnels(), [tunnel(11)]);
    }
}

#[test]
fn a_port_that_another_flow_sync_created_is_not_deleted() {
    let lab = lab_with_hosts(&[11, 12]);
    lab.ofctl("del-flows br0");
    lab.write_overlay(&overlay_to(&[11]));
    lab.flow_sync("apply br0 overlay.json --cookie 0x5eed")
        .exits(0);
    lab.write("canary.flows", &[CANARY]);
    lab.flow_sync("apply br0 canary.flows").exits(0);
    assert_eq!(lab.tunnels(), [tunnel(11), tunnel(12)]);
}

#[test]
fn a_refused_plan_deletes_no_port() {
    let lab = lab_with_hosts(&[11, 12, 13]);
    let before = (lab.ports(), lab.flows());
    lab.write_overlay(&overlay_to(&[11]));
    lab.flow_sync("apply br0 overlay.json --max-deletes 1")
        .exits(2);
    assert_eq!((lab.ports(), lab.flows()), before);
}

#[test]
fn a_tunnel_that_fails_shows_the_switchs_error_and_heals_once_its_rival_is_gone() {
    let lab = Lab::with_patch_port();
    lab.add_tunnel("br-int", "rival", 12);
    let outcome = lab.apply_overlay(&overlay_to(&[11, 12, 13]));
    let error = lab.vsctl("--bare --columns=error list interface vxlan-c000020c");
    assert!(error.contains("File exists"), "{error}");
    outcome.exits(1).says(error.trim());
    assert!(lab.reaches(11, &tunnel(11)) && lab.reaches(13, &tunnel(13)));

    lab.vsctl("del-port rival");
    lab.flow_sync("apply br0 overlay.json").exits(0);
    assert!(lab.reaches(12, &tunnel(12)));
}

#[test]
fn a_change_over_max_deletes_creates_no_port() {
    let lab = lab_with_hosts(&[11, 12]);
    lab.write_overlay(&overlay_to(&[11, 13]));
    lab.flow_sync("apply br0 overlay.json --max-deletes 0")
        .fails_with("--max-deletes");
    assert_eq!(lab.tunnels(), [tunnel(11), tunnel(12)]);
}

#[test]
fn without_the_database_a_working_overlay_is_left_as_it_is() {
    let lab = lab_with_hosts(&[11, 12]);
    let before = lab.flows();
    std::os::unix::fs::symlink(lab.ovs.mgmt_socket("br0"), lab.path("br0.mgmt")).unwrap();
    lab.flow_sync("apply unix:./br0.mgmt overlay.json")
        .fails_with("--db");
    assert_eq!(lab.flows(), before);
}

#[test]
fn a_refused_change_leaves_working_ports_as_they_are() {
    let lab = lab_with_hosts(&[11]);
    let before = lab.ports();
    let mut overlay = overlay_to(&[11]);
    overlay["local_ip"] = json!("192.0.2.99");
    lab.write_overlay(&overlay);
    lab.write("bad.flows", &["table=9,actions=group:9"]);
    lab.flow_sync("apply br0 overlay.json bad.flows")
        .fails_with("bad.flows:1");
    assert_eq!(lab.ports(), before);
    lab.flow_sync("apply br0 overlay.json")
        .exits(0)
        .says("ports: 0 added, 1 modified");
    assert_ne!(lab.ports(), before);
}

#[test]
fn csum_false_is_written_only_where_the_switch_may_default_to_true() {
    for (local, remote, kind, is_written) in [
        ("2001:db8::10", "2001:db8::11", "vxlan", true),
        ("2001:db8::10", "2001:db8::11", "geneve", true),
        ("2001:db8::10", "2001:db8::11", "gre", false),
        ("192.0.2.10", "192.0.2.11", "vxlan", false),
    ] {
        let lab = Lab::with_patch_port();
        let mut file = overlay(10, 1, json!({ remote: ["flood"] }));
        file["local_ip"] = json!(local);
        file["networks"]["blue"]["network_type"] = json!(kind);
        let csum = || lab.ports()[&lab.tunnels()[0]]["options"]["csum"].clone();
        lab.apply_overlay(&file).exits(0);
        assert_eq!(csum(), Value::Null);

        file["tunnels"] = json!({ "csum": false });
        lab.apply_overlay(&file)
            .exits(0)
            .port_counts([0, is_written.into(), 0]);
        assert_eq!(
            csum(),
            json!(is_written.then_some("false")),
            "{kind} to {remote}"
        );
    }
}

fn on_udp_port(hosts: &[u8], udp_port: u16) -> Value {
    let mut file = overlay_to(hosts);
    file["tunnels"] = json!({ "vxlan_udp_port": udp_port });
    file
}

/// The dummy datapath binds no UDP port, but it refuses a duplicate in the same silent way.
fn add_rival(lab: &Lab, option: &str) {
    lab.add_tunnel("br-int", "rival", 99);
    lab.vsctl(&format!(
        "set interface rival options:remote_ip=192.0.2.11 options:{option}"
    ));
}

/// Whether the switch gives `br0` what host 11 sends to this UDP port.
fn receives_on(lab: &Lab, udp_port: u16) -> bool {
    let packet = format!(
        "tunnel(tun_id=1001,src=192.0.2.11,dst=192.0.2.10,ttl=64,flags(key)),in_port({udp_port}),\
         eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x88b5)"
    );
    let trace = lab.ovs.appctl(["ofproto/trace", &packet]);
    trace.is_ok_and(|trace| trace.contains("bridge(\"br0\")") && trace.contains("goto_table:4"))
}

#[test]
fn a_new_udp_port_keeps_the_ports_names_numbers_and_flows() {
    let lab = lab_with_hosts(&[11, 12]);
    let before = lab.flows();
    lab.apply_overlay(&on_udp_port(&[11, 12], 8472))
        .exits(0)
        .port_counts([0, 2, 0]);
    assert_eq!(
        (lab.tunnels(), lab.flows()),
        (vec![tunnel(11), tunnel(12)], before)
    );
    wait_until("the new UDP port", || receives_on(&lab, 8472)).unwrap();
    lab.flow_sync("diff br0 overlay.json").exits(0);
}

#[test]
fn endpoints_that_the_switch_refuses_show_its_error_and_leave_the_old_tunnel_working() {
    let mut moved = overlay_to(&[11]);
    moved["local_ip"] = json!("192.0.2.99");
    for (option, file) in [
        ("dst_port=8472", on_udp_port(&[11], 8472)),
        ("local_ip=192.0.2.99", moved),
    ] {
        let lab = lab_with_hosts(&[11]);
        add_rival(&lab, option);
        let before = (lab.ports(), lab.flows());
        for _ in 0..2 {
            lab.apply_overlay(&file)
                .exits(1)
                .says("keeps its old settings")
                .says("File exists");
        }
        assert_eq!(lab.ports()[&tunnel(11)], before.0[&tunnel(11)]);
        assert_eq!(lab.flows(), before.1);
        assert!(receives_on(&lab, 4789));

        lab.apply_overlay(&overlay_to(&[11])).exits(0);
        assert_eq!((lab.ports(), lab.flows()), before);
    }
}

#[test]
fn run_reports_a_refused_udp_port_and_moves_to_it_once_it_is_free() {
    let lab = lab_with_hosts(&[11]);
    add_rival(&lab, "dst_port=8472");
    let daemon = lab.run("overlay.json");
    lab.write_overlay(&on_udp_port(&[11], 8472));
    daemon.wait_for_mention("File exists");
    let status = || lab.flow_sync("status br0");
    wait_until("the error in the status", || {
        status().stdout.contains("File exists")
    })
    .unwrap();
    status().exits(1);

    lab.vsctl("del-port rival");
    wait_until("the move", || {
        status().code() == Some(0) && receives_on(&lab, 8472)
    })
    .unwrap();
    assert_eq!(lab.tunnels(), [tunnel(11)]);
}
