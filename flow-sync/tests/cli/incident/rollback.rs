//! `rollback`

use ovs_sandbox::wait_until;
use testkit::command::guard::{METERED, add_group_and_meter, guarded, stop};
use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FOREIGN, Lab, base_and};

use super::{
    add_legacy_flows, legacy_state, on_state, reboot, recorded, summary, wait_for_revisions,
};

#[test]
fn it_brings_back_all_that_a_guard_saw_and_the_guard_keeps_it() {
    let lab = Lab::new();
    add_group_and_meter(&lab);
    lab.add_flows(&base_and(&[METERED]));
    lab.add_flow_over("OpenFlow10", "in_port=3,actions=mod_vlan_vid:5,output:2");
    let _guard = lab.guard("--skip-table 7");
    lab.flow_sync("status br0").exits(0);
    lab.wait_for_save();
    let (good, legacy) = (lab.contents(), lab.flows_in("OpenFlow10"));
    wait_until("a revision", || summary(&lab, "").len() == 1).unwrap();
    lab.replace_flows(&[DROP, DIVERTED, EXTRA]);
    lab.ofctl("del-groups br0");
    lab.ofctl("add-meter br0 meter=2,pktps,band=type=drop,rate=5");
    let bad = lab.contents();

    let changes = [
        ("added", 4),
        ("modified", 1),
        ("deleted", 2),
        ("unchanged", 2),
    ];
    let trial = on_state(&lab, "rollback", "--to 1 --dry-run --json");
    trial.exits(1).counts(&changes);
    assert_eq!(lab.contents(), bad);
    let rollback = on_state(&lab, "rollback", "--to 1 --json");
    rollback.exits(0).counts(&changes);
    assert_eq!(
        (lab.contents(), lab.flows_in("OpenFlow10")),
        (good.clone(), legacy)
    );
    assert_eq!(summary(&lab, "").last().unwrap(), "rollback +4 ~1 -2");
    lab.crash();
    lab.wait_for_contents(&good);

    // What the guard does not remember is not a rollback's to delete.
    let others = [
        "table=7, actions=drop",
        "hard_timeout=900, priority=3 actions=drop",
    ];
    lab.add_flows(&others);
    on_state(&lab, "rollback", "--to 1")
        .exits(0)
        .says("0 deleted");
    assert!(!lab.saved().contains("unconfirmed"));
    assert_eq!(lab.contents().len(), good.len() + others.len());
}

#[test]
fn add_only_undoes_a_sweep_and_keeps_the_new_cookie() {
    let with_cookie = |cookie: u8, flow: &str| format!("cookie={cookie:#x}, {flow}");
    let lab = Lab::new();
    lab.add_flows(&BASE.map(|it| with_cookie(1, it)));
    let _guard = lab.guard("");
    recorded(&lab);
    let mut flows = Vec::from([DROP, DIVERTED, EXTRA].map(|it| with_cookie(2, it)));
    lab.add_flows(&flows);
    lab.ofctl("del-flows br0 cookie=1/-1");
    let rollback = on_state(&lab, "rollback", "--to 1 --add-only --json");
    rollback.exits(0).counts(&[("added", 1)]);
    flows.push(with_cookie(1, CANARY));
    lab.crash();
    lab.wait_for_flows(&flows);
}

#[test]
fn ports_are_bound_by_what_they_are() {
    let lab = Lab::new();
    lab.vsctl("set interface vm2 external_ids:iface-id=tenant-a");
    lab.add_tunnel("br0", "old-name", 11);
    let to_tunnel = "priority=8,in_port=vm1,actions=output:old-name";
    let register = [
        "table=1, actions=set_field:0x3->reg5",
        "table=2, actions=output:NXM_NX_REG5[]",
    ];
    lab.add_flows(&[DROP, to_tunnel, "priority=9,in_port=vm2,actions=output:vm1"]);
    lab.add_flows(&register);
    let _guard = lab.guard("");
    wait_until("a revision", || summary(&lab, "").len() == 1).unwrap();
    lab.replace_flows(&[DROP]);
    lab.vsctl("del-port old-name -- set interface vm3 ofport_request=30");
    lab.add_tunnel("br0", "new-name", 11);
    // Another tenant's port takes the name and the number.
    lab.vsctl("del-port vm2");
    lab.add_port("vm2", 2);
    lab.vsctl("set interface vm2 external_ids:iface-id=tenant-b");

    let rollback = on_state(&lab, "rollback", "--to 1");
    rollback.exits(1).says("\"vm2-gone\" is not on the bridge");
    rollback.says("port number 3 in a register").says("2 held");
    let mut flows = lab.named_flows();
    flows.retain(|it| it != DROP && it != register[1]);
    assert_eq!(
        flows,
        [
            "priority=8,in_port=vm1 actions=output:new-name",
            "table=1, actions=drop"
        ]
    );
}

#[test]
fn with_no_guard_running_a_later_one_keeps_it_too() {
    let (lab, guard) = guarded("");
    recorded(&lab);
    lab.add_flows(&[EXTRA]);
    lab.wait_for_save();
    stop(guard);
    lab.add_flows(&[FOREIGN]);
    on_state(&lab, "rollback", "--to 1").exits(0);
    lab.assert_flows(&BASE);
    assert_eq!(
        summary(&lab, "--since 2"),
        ["owner +1 ~0 -0", "rollback +0 ~0 -2"]
    );
    lab.crash();
    let _guard = lab.guard("");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_paused_guard_forgets_what_it_was_waiting_to_restore() {
    let (lab, _guard) = guarded("");
    recorded(&lab);
    lab.add_flows(&[EXTRA]);
    lab.wait_for_save();
    lab.flow_sync("pause br0").exits(0);
    lab.crash();
    on_state(&lab, "rollback", "--to 1").exits(0);
    lab.flow_sync("resume br0").exits(0);
    lab.settle();
    lab.assert_flows(&BASE);
}

#[test]
fn a_revision_of_another_boot_needs_force() {
    let (lab, guard) = guarded("");
    stop(guard);
    reboot(&lab);
    std::fs::remove_file(lab.path("state/br0.store")).unwrap();
    std::fs::remove_file(lab.path("state/br0.snapshot")).unwrap();
    lab.crash();
    on_state(&lab, "rollback", "--to 1").fails_with("--force");
    assert!(lab.flows().is_empty());
    on_state(&lab, "rollback", "--to 1 --force").exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn beside_run_it_is_refused_with_the_way_to_the_old_files() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --state-dir state");
    wait_for_revisions(&lab, 1);
    lab.write("main.flows", &[DROP, CANARY]);
    lab.flow_sync("reload br0").exits(0);
    let refusal = on_state(&lab, "rollback", "--to 1");
    refusal.fails_with("`flow-sync dump br0 --state-dir state --at 1`");
    lab.assert_flows(&[DROP, CANARY]);
    lab.write("main.flows", &[&on_state(&lab, "dump", "--at 1").stdout]);
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&BASE);
}

#[test]
fn after_apply_it_touches_only_what_the_files_had() {
    let lab = Lab::with_patch_port();
    lab.add_flows(&["cookie=0xf00, table=77, actions=drop"]);
    lab.write("a.flows", &["table=70,ip,actions=conjunction(1,1/2)"]);
    lab.write("b.flows", &["table=70,ip,actions=conjunction(2,1/2)"]);
    lab.write_overlay(&overlay_to(&[11]));
    on_state(&lab, "apply", "overlay.json a.flows b.flows").exits(0);
    let (flows, tunnels) = (lab.named_flows(), lab.tunnels());
    lab.write_overlay(&overlay_to(&[12]));
    on_state(&lab, "apply", "overlay.json a.flows").exits(0);
    on_state(&lab, "rollback", "--to 1").exits(0);
    assert_eq!((lab.named_flows(), lab.tunnels()), (flows, tunnels));
    assert!(summary(&lab, "")[2].starts_with("rollback"));
    on_state(&lab, "diff", "--since 1").exits(0);
}

#[test]
fn flows_that_only_openflow_1_0_can_write_come_back_as_they_were() {
    let lab = Lab::new();
    add_legacy_flows(&lab);
    let before = legacy_state(&lab);
    let _guard = lab.guard("");
    let good = recorded(&lab);
    lab.replace_flows(&[DROP]);
    on_state(&lab, "rollback", &format!("--to {good}")).exits(0);
    assert_eq!(legacy_state(&lab), before);
    lab.flow_sync("status br0").exits(0);
    lab.crash();
    wait_until("the restore", || legacy_state(&lab) == before).unwrap();
}

#[test]
fn the_guard_still_waits_for_an_absent_port_and_keeps_its_newly_skipped_table() {
    let (lab, guard) = guarded("");
    lab.add_flows(&["priority=8,in_port=vm3,actions=drop"]);
    let good = recorded(&lab);
    lab.wait_for_save();
    stop(guard);
    let _guard = lab.guard("--skip-table 7");
    lab.crash_and("del-port vm3");
    lab.wait_for_flows(&BASE);
    lab.add_flows(&[EXTRA, "table=7, actions=drop"]);
    let latest = || on_state(&lab, "history", &format!("--since {good}")).stdout;
    wait_until("a revision", || latest().contains("owner")).unwrap();
    (on_state(&lab, "rollback", &format!("--to {good}")).exits(1)).says("roll back again");
    lab.add_port("vm3", 3);
    lab.wait_for_flows(&base_and(&[
        "priority=8,in_port=3 actions=drop",
        "table=7, actions=drop",
    ]));
}
