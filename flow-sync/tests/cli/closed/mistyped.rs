//! A flow that drops stays while its replacement is held.

use ovs_sandbox::Daemon;
use testkit::command::{CANARY, Lab};

const ALLOW: &str = "priority=0 actions=NORMAL";
const BLOCKED: &str = "priority=50,udp,in_port=5 actions=drop";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.add_port("web1", 5);
    write(&lab, "web1");
    lab
}

fn write(lab: &Lab, port: &str) {
    let rule = format!("priority=50,in_port={port},udp,actions=drop");
    lab.write("main.flows", &[ALLOW, CANARY, &rule]);
}

#[test]
fn apply_keeps_the_drop_and_suggests_the_port_however_it_owns_the_flow() {
    for flags in ["--exclusive", "--cookie 0x0/0xff", "--state-dir state"] {
        let (lab, apply) = (lab(), format!("apply br0 main.flows {flags}"));
        lab.flow_sync(&apply).exits(0);
        for typo in ["wbe1", "wbe1", "Web1"] {
            write(&lab, typo);
            lab.flow_sync(&apply)
                .exits(1)
                .says("did you mean \"web1\"?")
                .says("it replaces stays");
            lab.assert_flows(&[ALLOW, CANARY, BLOCKED]);
        }
        lab.write("main.flows", &[ALLOW, CANARY]);
        lab.flow_sync(&apply).exits(0);
        lab.assert_flows(&[ALLOW, CANARY]);
    }
}

#[test]
fn run_keeps_it_through_a_restart_and_a_new_number_until_the_new_port_comes() {
    let lab = lab();
    let _daemon = lab.run("main.flows");
    write(&lab, "wbe1");
    lab.flow_sync("reload br0").exits(1);
    lab.flow_sync("status br0").exits(1).says("did you mean");
    lab.assert_flows(&[ALLOW, CANARY, BLOCKED]);
    lab.crash();
    lab.wait_for_flows(&[ALLOW, CANARY, BLOCKED]);
    lab.vsctl("del-port web1");
    lab.wait_for_flows(&[ALLOW, CANARY]);
    lab.add_port("web1", 6);
    lab.wait_for_flows(&[ALLOW, CANARY, "priority=50,udp,in_port=6 actions=drop"]);
    lab.add_port("wbe1", 7);
    lab.wait_for_flows(&[ALLOW, CANARY, "priority=50,udp,in_port=7 actions=drop"]);
    lab.flow_sync("status br0").exits(0);
}

#[test]
fn the_corrected_line_may_have_other_actions_and_a_refused_one_costs_nothing() {
    let lab = lab();
    let _daemon = lab.run("main.flows");
    write(&lab, "wbe1");
    lab.flow_sync("reload br0").exits(1);
    lab.write("main.flows", &[ALLOW, CANARY, "actions=group:7"]);
    lab.flow_sync("reload br0").exits(2);
    lab.catch_up();
    lab.assert_flows(&[ALLOW, CANARY, BLOCKED]);
    lab.write(
        "main.flows",
        &["priority=50,in_port=web1,udp,actions=output:1"],
    );
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&["priority=50,udp,in_port=5 actions=output:1"]);
}

#[test]
fn a_typo_that_is_first_read_on_an_empty_bridge_gets_the_drop_from_the_state_folder() {
    let lab = lab();
    lab.flow_sync("apply br0 main.flows --state-dir state")
        .exits(0);
    write(&lab, "wbe1");
    for _ in 0..2 {
        lab.ovs.restart(Daemon::Switch).unwrap();
        lab.flow_sync("apply br0 main.flows --state-dir state")
            .exits(1);
        lab.assert_flows(&[ALLOW, CANARY, BLOCKED]);
    }
}

#[test]
fn only_a_drop_stays_and_only_for_a_flow_that_is_new() {
    let lab = lab();
    let waiting = "priority=50,in_port=db1,udp,actions=drop";
    let lines = [
        waiting,
        "priority=50,in_port=web1,udp,actions=drop",
        "tcp,in_port=web1,actions=1",
    ];
    lab.write("main.flows", &lines);
    let _daemon = lab.run("main.flows");
    lab.write("main.flows", &[waiting, "tcp,in_port=wbe1,actions=1"]);
    lab.flow_sync("reload br0").exits(1);
    lab.assert_flows(&[""; 0]);
}

#[test]
fn so_does_a_drop_by_way_of_a_table_or_a_conjunction_and_one_in_a_mistyped_table() {
    let flows = |port: &str, table: &str| {
        vec![
            format!("priority=9,tcp,in_port={port},actions=controller,goto_table:7"),
            "table=7,actions=drop".to_owned(),
            format!("priority=8,in_port={port},actions=conjunction(1,1/2)"),
            "priority=8,udp,actions=conjunction(1,2/2)".to_owned(),
            "priority=8,conj_id=1,actions=drop".to_owned(),
            format!("table={table},sctp,actions=drop"),
            format!(
                "priority=7,arp,actions={}",
                if table == "acl" {
                    "drop"
                } else {
                    "goto_table:alc"
                }
            ),
        ]
    };
    let lab = lab();
    lab.vsctl("-- --id=@t create flow_table name=acl -- set bridge br0 flow_tables:3=@t");
    lab.write("main.flows", &flows("web1", "acl"));
    lab.flow_sync("apply br0 main.flows --exclusive").exits(0);
    let before = lab.flows();
    lab.write("main.flows", &flows("wbe1", "alc"));
    lab.flow_sync("apply br0 main.flows --exclusive")
        .exits(1)
        .says("did you mean \"acl\"?");
    assert_eq!(lab.flows(), before);

    let _daemon = lab.run("main.flows --exclusive");
    lab.crash();
    lab.wait_for_flows(&before);
    lab.write("main.flows", &[ALLOW]);
    lab.wait_for_flows(&[ALLOW]);
}

#[test]
fn it_returns_with_a_port_that_was_away_when_the_typo_was_read() {
    let lab = lab();
    lab.flow_sync("apply br0 main.flows --state-dir state")
        .exits(0);
    write(&lab, "wbe1");
    lab.crash_and("del-port web1");
    let _daemon = lab.run("main.flows --state-dir state");
    lab.add_port("web1", 5);
    lab.wait_for_flows(&[ALLOW, CANARY, BLOCKED]);
}

#[test]
fn a_clause_stays_on_a_match_that_another_file_shares() {
    let lab = lab();
    let write = |name: &str, port: &str, id: u8, action: &str| {
        let clause = format!("priority=8,in_port={port},actions=conjunction({id},1/2)");
        lab.write(
            name,
            &[clause, format!("priority=8,conj_id={id},actions={action}")],
        );
    };
    write("a.flows", "web1", 1, "drop");
    write("b.flows", "web1", 2, "NORMAL");
    let _daemon = lab.run("a.flows b.flows");
    let before = lab.flows();
    write("a.flows", "wbe1", 1, "drop");
    lab.flow_sync("reload br0").exits(1);
    assert_eq!(lab.flows(), before);
}
