//! Which ports `flow-sync` creates, adopts and deletes.

use serde_json::json;

use crate::support::overlay::{overlay_to, tunnel};
use crate::support::{CANARY, Lab};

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
