//! What `flow-sync` may delete or overwrite.

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::{BASE, CANARY, DIVERTED, DROP, EXTRA, FOREIGN, FORWARD, Lab, base_and};

fn with_cookie(cookie: u64, flow: &str) -> String {
    format!("cookie={cookie:#x}, {flow}")
}

#[test]
fn by_default_nothing_is_deleted_and_our_own_flows_are_put_right() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN, EXTRA, DIVERTED]);
    lab.flow_sync("apply br0 main.flows --json")
        .exits(0)
        .counts(&[("added", 2), ("modified", 1)]);
    lab.assert_flows(&base_and(&[FOREIGN, EXTRA]));
}

#[test]
fn by_default_run_deletes_only_a_flow_that_leaves_the_files() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN]);
    let mut daemon = lab.run("main.flows");
    lab.add_flows(&[EXTRA]);
    lab.write("main.flows", &[DROP, CANARY]);
    daemon.wait_for_log("reloaded");
    lab.catch_up();
    lab.assert_flows(&[DROP, CANARY, FOREIGN, EXTRA]);
}

#[test]
fn a_cookie_is_given_to_our_flows_and_only_its_extra_flows_are_deleted() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN, EXTRA, "cookie=0x5, table=3, actions=drop"]);
    lab.flow_sync("apply br0 main.flows --cookie 0x5 --json")
        .exits(0)
        .counts(&[("added", 3), ("deleted", 1)]);
    let ours = BASE.map(|flow| with_cookie(5, flow));
    lab.assert_flows(&[&ours[..], &[FOREIGN.into(), EXTRA.into()]].concat());
}

#[test]
fn a_cookie_mask_owns_a_range() {
    let lab = Lab::new();
    let (numbered, outside) = (with_cookie(0x512, FORWARD), with_cookie(0x600, EXTRA));
    lab.write("main.flows", &[DROP, &numbered]);
    let (stale, recookied) = (with_cookie(0x5ff, CANARY), with_cookie(0x501, FORWARD));
    lab.add_flows(&[&stale, &recookied, &outside]);
    lab.flow_sync("apply br0 main.flows --cookie 0x507/0xff00")
        .exits(0);
    lab.assert_flows(&[with_cookie(0x507, DROP), numbered, outside]);
}

#[test]
fn a_desired_flow_outside_the_cookie_range_is_an_error() {
    let lab = Lab::new();
    lab.write("main.flows", &[DROP, FOREIGN]);
    lab.flow_sync("apply br0 main.flows --cookie 0x500/0xff00")
        .fails_with("main.flows:2");
    lab.assert_flows(&[""; 0]);
}

#[test]
fn bad_ownership_flags_are_refused() {
    let lab = Lab::new();
    for flags in [
        "--cookie biscuit",
        "--cookie 0x10000000000000000",
        "--cookie 0x5/",
    ] {
        lab.flow_sync(&format!("apply br0 main.flows {flags}"))
            .fails_with("--cookie");
    }
    lab.assert_flows(&[""; 0]);
}

#[test]
fn run_deletes_a_stray_that_appears_in_its_cookie_range_and_no_other() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows --cookie 0x5");
    let mut expected = lab.flows();
    lab.add_flows(&[FOREIGN, &with_cookie(5, EXTRA)]);
    expected.push(FOREIGN.into());
    lab.wait_for_flows(&expected);
}

#[test]
fn exclusive_deletes_and_overwrites_everybodys_flows() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN, EXTRA, &with_cookie(0xf00, DIVERTED)]);
    lab.flow_sync("apply br0 main.flows --exclusive --json")
        .exits(0)
        .counts(&[("added", 2), ("modified", 1), ("deleted", 2)]);
    lab.assert_flows(&BASE);
}

#[test]
fn exclusive_with_a_cookie_owns_the_bridge_and_marks_our_flows() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN]);
    lab.flow_sync("apply br0 main.flows --exclusive --cookie 0x5")
        .exits(0);
    lab.assert_flows(&BASE.map(|flow| with_cookie(5, flow)));
}

#[test]
fn a_conflicting_flow_is_left_alone_and_ours_is_held() {
    let rival = with_cookie(0xf00, DIVERTED);
    for flags in ["", "--cookie 0x5"] {
        let lab = Lab::new();
        lab.add_flows(&[&rival]);
        lab.flow_sync(&format!("apply br0 main.flows --json {flags}"))
            .exits(1)
            .counts(&[("added", 2), ("held", 1)])
            .says("0xf00");
        assert!(lab.flows().contains(&rival));
    }
}

#[test]
fn run_yields_to_an_owner_that_overwrites_a_flow_and_returns_when_it_leaves() {
    let lab = Lab::new();
    let _daemon = lab.run("main.flows");
    let rival = with_cookie(0xf00, DIVERTED);
    lab.add_flows(&[&rival]);
    lab.catch_up();
    lab.assert_flows(&[DROP, &rival, CANARY]);
    lab.ofctl("del-flows br0 cookie=0xf00/-1");
    lab.wait_for_flows(&BASE);
}

#[test]
fn a_flow_that_leaves_the_files_does_not_take_its_rival_along() {
    let lab = Lab::new();
    let mut daemon = lab.run("main.flows");
    let rival = with_cookie(0xf00, DIVERTED);
    lab.add_flows(&[&rival]);
    lab.write("main.flows", &[DROP, CANARY]);
    daemon.wait_for_log("reloaded");
    lab.assert_flows(&[DROP, &rival, CANARY]);
}

#[test]
fn a_standalone_bridges_normal_flow_is_no_conflict() {
    let lab = Lab::new();
    lab.vsctl("del-fail-mode br0");
    lab.flow_sync("apply br0 main.flows --cookie 0x5")
        .exits(0)
        .says("standalone");
    lab.assert_flows(&BASE.map(|flow| with_cookie(5, flow)));
}

#[test]
fn learned_flows_are_never_drift_though_strays_in_their_table_are() {
    let lab = Lab::new();
    let learner = "priority=1,in_port=1 actions=learn(table=20,hard_timeout=300,priority=1,\
                   NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],output:NXM_OF_IN_PORT[])";
    lab.write("main.flows", &[learner, CANARY]);
    let daemon = lab.run("main.flows --exclusive");
    lab.receive_packet("vm1");
    let learned = "table=20, hard_timeout=300, priority=1,dl_dst=02:00:00:00:00:01 \
                   actions=output:1";
    lab.wait_for_flows(&[learner, learned, CANARY]);

    lab.add_flows(&["table=20, priority=1,dl_src=02:00:00:00:00:09 actions=drop"]);
    lab.catch_up();
    lab.assert_flows(&[learner, learned, CANARY]);
    drop(daemon);
    lab.flow_sync("diff br0 main.flows --exclusive").exits(0);
}

#[test]
fn a_flow_with_a_timeout_is_installed_and_not_put_back_when_it_expires() {
    for flags in ["", "--no-monitor --audit-interval 1"] {
        let lab = Lab::new();
        let brief = "hard_timeout=2, priority=5 actions=drop";
        lab.write("main.flows", &base_and(&[brief]));
        let witness = lab.witness();
        let _daemon = lab.run(&format!("main.flows {flags}"));
        lab.wait_for_flows(&BASE);
        lab.catch_up();
        let flow_mods = witness.flow_mods();
        let installs = flow_mods.iter().filter(|sent| sent.contains("hard:2"));
        assert_eq!(installs.count(), 1, "{flags}: {flow_mods:#?}");
    }
}

#[test]
fn an_empty_desired_state_deletes_nothing_without_allow_empty() {
    for flags in ["--exclusive", "--cookie 0xf00"] {
        let lab = Lab::new();
        lab.add_flows(&[FOREIGN]);
        lab.write("main.flows", &["# nothing yet"]);
        let apply = format!("apply br0 main.flows {flags}");
        lab.flow_sync(&apply).fails_with("--allow-empty");
        lab.assert_flows(&[FOREIGN]);
        lab.flow_sync(&format!("{apply} --allow-empty")).exits(0);
        lab.assert_flows(&[""; 0]);
        lab.flow_sync(&apply).exits(0);
    }
}

#[test]
fn max_deletes_refuses_the_whole_of_a_larger_plan() {
    let lab = Lab::new();
    lab.add_flows(&[FOREIGN, EXTRA]);
    lab.flow_sync("apply br0 main.flows --exclusive --max-deletes 1")
        .fails_with("--max-deletes");
    lab.assert_flows(&[FOREIGN, EXTRA]);
    lab.flow_sync("apply br0 main.flows --exclusive --max-deletes 2")
        .exits(0);
    lab.assert_flows(&BASE);
}

const GROUP: &str = "group_id=1,type=all,bucket=output:vm1";
const METER: &str = "meter=1,kbps,band=type=drop,rate=100";

fn groups_and_meters(lab: &Lab) -> Vec<String> {
    let dumps = lab.ofctl("dump-groups br0") + &lab.ofctl("dump-meters br0");
    let mut ids: Vec<_> = dumps
        .split([' ', ',', '\n'])
        .filter(|word| word.starts_with("group_id=") || word.starts_with("meter="))
        .map(str::to_owned)
        .collect();
    ids.sort_unstable();
    ids
}

fn add_foreign_group_and_meter(lab: &Lab) {
    lab.ofctl("add-group br0 group_id=2,type=all,bucket=output:2");
    lab.ofctl("add-meter br0 meter=2,kbps,band=type=drop,rate=200");
}

#[test]
fn apply_deletes_other_groups_and_meters_only_with_exclusive() {
    let lab = Lab::new();
    add_foreign_group_and_meter(&lab);
    lab.write("main.flows", &[GROUP, METER, "actions=meter:1,group:1"]);
    lab.flow_sync("apply br0 main.flows --cookie 0x5").exits(0);
    let all = ["group_id=1", "group_id=2", "meter=1", "meter=2"];
    assert_eq!(groups_and_meters(&lab), all);
    lab.flow_sync("apply br0 main.flows --exclusive").exits(0);
    assert_eq!(groups_and_meters(&lab), ["group_id=1", "meter=1"]);
}

#[test]
fn run_restores_its_groups_and_meters_and_deletes_those_that_leave_the_files() {
    let lab = Lab::new();
    let user = "actions=meter:1,group:1";
    lab.write("main.flows", &[GROUP, METER, user]);
    let _daemon = lab.run("main.flows");
    lab.ovs.restart(Daemon::Switch).unwrap();
    lab.wait_for_flows(&[user]);

    add_foreign_group_and_meter(&lab);
    lab.write("main.flows", &BASE);
    wait_until("only the foreign group and meter", || {
        groups_and_meters(&lab) == ["group_id=2", "meter=2"]
    })
    .unwrap();
    lab.assert_flows(&BASE);
}

#[test]
fn the_bridges_controller_fail_mode_and_protocols_are_never_changed() {
    let lab = Lab::new();
    lab.vsctl("del-fail-mode br0 -- set bridge br0 protocols=OpenFlow13,OpenFlow15");
    let settings = || lab.vsctl("get bridge br0 controller fail_mode protocols");
    let before = settings();
    let _daemon = lab.run("main.flows --exclusive");
    lab.catch_up();
    assert_eq!(settings(), before);
}

#[test]
fn a_tlv_mapping_that_is_in_use_is_no_deletion() {
    let group = "group_id=1,type=all,bucket=actions=set_field:0x1->tun_metadata0";
    for user in ["tun_metadata0=0x1 actions=drop", group] {
        let lab = Lab::new();
        lab.ofctl("add-tlv-map br0 {class=0x102,type=0x80,len=4}->tun_metadata0");
        lab.write("main.flows", &base_and(&[user]));
        let applied = lab.flow_sync("apply br0 main.flows --exclusive --json");
        applied.exits(0).counts(&[("added", 4), ("deleted", 0)]);
        lab.flow_sync("diff br0 main.flows --exclusive").exits(0);
    }
}
