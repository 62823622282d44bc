//! What has left the files is deleted, with no cookie needed.

use std::fs;

use rustix::process::Signal;
use testkit::command::guard::{GROUP, METER, METERED};
use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, DIVERTED, DROP, EXTRA, FOREIGN, FORWARD, Lab, base_and};

const APPLY: &str = "apply br0 main.flows --state-dir state";
const STORE: &str = "state/installed/br0.store";
const MAPPING: &str = "{class=0xffff,type=0,len=4}->tun_metadata0";

#[test]
fn flows_groups_meters_and_mappings_go_and_nobody_elses_do() {
    for owner in ["", "--cookie 0x5eed"] {
        let lab = Lab::new();
        lab.add_flows(&[FOREIGN, "priority=3,arp actions=drop"]);
        lab.ofctl("add-group br0 group_id=9,type=all");
        lab.flow_sync(&format!("{APPLY} {owner}")).exits(0);
        let before = lab.contents();
        lab.write("more.flows", &[MAPPING, GROUP, METER, METERED, EXTRA]);
        lab.flow_sync(&format!("{APPLY} more.flows {owner}"))
            .exits(0);

        let diff = format!("diff br0 main.flows --state-dir state --json {owner}");
        lab.flow_sync(&diff)
            .exits(1)
            .counts(&[("deleted", 5), ("unchanged", 3)]);
        lab.flow_sync(&format!("{APPLY} {owner}"))
            .exits(0)
            .says("5 deleted");
        assert_eq!(lab.contents(), before);
        lab.flow_sync(&diff).exits(0);
    }
}

#[test]
fn without_it_apply_counts_what_it_left() {
    let lab = Lab::new();
    assert_eq!(lab.flow_sync("apply br0 main.flows").exits(0).stderr, "");
    lab.write("main.flows", &[DROP, DIVERTED]);
    lab.add_flows(&[FOREIGN]);
    let outcome = lab.flow_sync("apply br0 main.flows --json");
    assert_eq!(
        outcome.exits(0).says("left 2 other flows").json()["other_flows"],
        2
    );
}

#[test]
fn a_rule_that_left_while_run_was_dead_goes_from_the_number_that_its_port_had() {
    let lab = Lab::new();
    lab.write(
        "main.flows",
        &base_and(&["tcp,in_port=vm3,actions=NORMAL", "udp,actions=output:vm3"]),
    );
    let daemon = lab.run("main.flows --state-dir state");
    lab.flow_sync("reload br0").exits(0);
    daemon.signal(Signal::KILL);
    drop(daemon);
    lab.vsctl("set interface vm3 ofport_request=8");
    lab.write("main.flows", &BASE);
    let _daemon = lab.run("main.flows --state-dir state");
    lab.assert_flows(&BASE);
}

#[test]
fn what_another_program_has_changed_or_still_uses_stays() {
    let lab = Lab::new();
    lab.write("main.flows", &[DROP, FORWARD, GROUP, METER]);
    lab.flow_sync(APPLY).exits(0);
    lab.add_flows(&[DIVERTED, "arp actions=meter:1,output:1"]);
    lab.ofctl("mod-group br0 group_id=1,type=all,bucket=actions=output:2");
    let before = lab.contents();
    lab.write("main.flows", &[DROP]);
    lab.flow_sync(APPLY).exits(0);
    assert_eq!(lab.contents(), before);

    lab.ofctl("del-flows br0 arp");
    lab.flow_sync(APPLY).exits(0).says("- meter=1");
}

#[test]
fn the_limits_apply_and_a_refused_change_is_not_remembered() {
    let lab = Lab::new();
    lab.flow_sync(APPLY).exits(0);
    lab.write("main.flows", &["# nothing"]);
    lab.flow_sync(APPLY).fails_with("--allow-empty");
    lab.write("main.flows", &[DROP]);
    lab.flow_sync(&format!("{APPLY} --max-deletes 1"))
        .fails_with("--max-deletes");
    lab.write("main.flows", &[DROP, EXTRA, "actions=group:7"]);
    lab.flow_sync(APPLY).exits(2);
    lab.assert_flows(&BASE);

    lab.add_flows(&[EXTRA]);
    lab.write("main.flows", &[DROP]);
    lab.flow_sync(APPLY).exits(0);
    lab.assert_flows(&[DROP, EXTRA]);
}

#[test]
fn an_overlay_that_is_gone_takes_its_tunnels_along() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&[11]));
    lab.flow_sync("apply br0 overlay.json --state-dir state")
        .exits(0);
    lab.write("main.flows", &[DROP]);
    lab.flow_sync(APPLY).exits(0);
    assert_eq!(
        (lab.tunnels(), lab.flows()),
        (vec![], vec![DROP.to_owned()])
    );
}

#[test]
fn owners_and_a_guard_share_a_folder_and_a_second_writer_is_sent_to_reload() {
    let lab = Lab::new();
    lab.write("other.flows", &[EXTRA]);
    let _daemons = [lab.run("main.flows --state-dir state"), lab.guard("")];
    lab.flow_sync("apply br0 other.flows --state-dir state --cookie 7")
        .exits(0)
        .says("0 deleted");
    lab.flow_sync("diff br0 main.flows --state-dir state")
        .exits(0);
    lab.flow_sync(APPLY).fails_with("flow-sync reload");
}

#[test]
fn a_folder_that_cannot_be_used_changes_nothing_and_a_damaged_store_is_said() {
    let lab = Lab::new();
    lab.flow_sync("apply br0 main.flows --state-dir main.flows")
        .fails_with("state folder");
    lab.assert_flows(&[""; 0]);
    lab.flow_sync("diff br0 main.flows --state-dir state")
        .exits(1);
    assert!(!lab.path("state").exists());

    let garble: fn(Vec<u8>) -> Vec<u8> = |mut bytes| {
        let at = bytes
            .windows(11)
            .position(|it| it == b"priority=10")
            .unwrap();
        bytes[at + 9] = b'9';
        bytes
    };
    for damage in [garble, |bytes| vec![b'x'; bytes.len()]] {
        lab.write("main.flows", &BASE);
        lab.flow_sync(APPLY).exits(0);
        fs::write(lab.path(STORE), damage(fs::read(lab.path(STORE)).unwrap())).unwrap();
        lab.flow_sync(APPLY).exits(0).says("is damaged");
        lab.write("main.flows", &[DROP]);
        assert_eq!(lab.flow_sync(APPLY).exits(0).stderr, "");
        lab.assert_flows(&[DROP]);
    }
}
