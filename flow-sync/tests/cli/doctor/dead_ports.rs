//! Flows and groups that use a number which no port has.

use ovs_sandbox::wait_until;
use testkit::command::guard::many_flows;
use testkit::command::{DROP, Lab};

use super::expect;

#[test]
fn each_number_has_one_finding_and_its_fix_spares_the_other_ports() {
    let lab = Lab::new();
    for group in [
        "group_id=1,type=ff,bucket=watch_port:7,output:7,bucket=watch_port:1,output:1",
        "group_id=2,type=indirect,bucket=output:8,output:2",
    ] {
        lab.ovs
            .ofctl_over("OpenFlow15", ["add-group", "br0", group])
            .unwrap();
    }
    lab.add_flows(&many_flows(2000, 9));
    lab.add_flows(&[
        "in_port=7,actions=output:1",
        "cookie=0xa,arp,actions=output:8,output:1,output:9,clone(output:8),output:2,output:88",
        "table=1,actions=write_actions(output:8),goto_table:2",
    ]);
    lab.add_port("high", 88);

    let [_, seven, eight, nine] =
        expect(&lab, ["unguarded", "dead_port", "dead_port", "dead_port"]);
    seven
        .says("number 7, which is used by 1 flow and 1 group")
        .mend(&lab);
    eight
        .says("number 8, which is used by 2 flows and 1 group")
        .mend(&lab);
    nine.says("number 9, which is used by 2001 flows")
        .mend(&lab);
    expect(&lab, ["unguarded"]);

    assert_eq!(lab.flows().len(), 2002);
    lab.ofctl("del-flows br0 table=5");
    lab.assert_flows(&[
        "cookie=0xa, arp actions=output:1,clone(drop),output:2,output:88",
        "table=1, actions=goto_table:2",
    ]);
    assert_eq!(
        lab.lines_in("OpenFlow13", "dump-groups br0"),
        [
            "group_id=1,type=ff,bucket=watch_port:1,actions=output:1",
            "group_id=2,type=indirect,bucket=actions=output:2",
        ]
    );
}

#[test]
fn groups_are_checked_without_openflow_1_5_and_other_uses_are_shown() {
    let lab = Lab::new();
    lab.vsctl("set bridge br0 protocols=OpenFlow13");
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1,bucket=output:8");
    lab.add_flows(&["actions=bundle(eth_src,0,hrw,ofport,members:1,9)"]);
    let [_, eight, nine] = expect(&lab, ["unguarded", "dead_port", "dead_port"]);
    eight.mend(&lab);
    assert_eq!(nine.fix, "flow-sync dump br0 | grep -w 9");
    nine.mend(&lab);
    lab.add_port("ninth", 9);
    expect(&lab, ["unguarded"]);
}

#[test]
fn made_up_input_ports_and_flows_that_were_learned_are_no_fault() {
    let lab = Lab::new();
    lab.add_flows(&[
        DROP,
        "in_port=3,actions=learn(table=2,hard_timeout=300,eth_dst=eth_src,output:in_port)",
    ]);
    lab.receive_packet("vm3");
    wait_until("the learned flow", || lab.flows().len() == 3).unwrap();
    lab.add_flows(&[
        "in_port=1,actions=load:0->in_port,output:1,resubmit(100,1),clone(set_field:101->in_port)",
        "in_port=2,actions=learn(table=2,hard_timeout=300,eth_dst=eth_src,output:in_port)",
        "table=1,in_port=100,actions=LOCAL,NORMAL,CONTROLLER,IN_PORT",
        "table=1,in_port=101,actions=drop",
    ]);
    lab.ofctl("del-flows br0 table=0,in_port=3");
    lab.vsctl("del-port vm3");
    assert!(lab.flows().concat().contains("output:3"));
    expect(&lab, ["unguarded"]);

    lab.add_flows(&["table=4,actions=output:100"]);
    let [_, dead] = expect(&lab, ["unguarded", "dead_port"]);
    dead.says("number 100, which is used by 1 flow,");
}

#[test]
fn no_fix_takes_away_what_still_works() {
    let lab = Lab::new();
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:9,resubmit(,5)");
    lab.add_flows(&[
        "in_port=1,actions=move:reg0[0..15]->in_port[],resubmit(,1)",
        "table=1,in_port=100,actions=group:1",
    ]);
    lab.add_flow_over(
        "OpenFlow10",
        "in_port=2,actions=mod_vlan_vid:5,output:1,output:55",
    );
    lab.add_tunnel("br0", "flooded", 11);
    lab.add_flows(&["in_port=3,actions=flood"]);
    let harmful = ["remove-buckets", "del-flows", "del-port", "output:55"];
    let found = super::doctor(&lab, "");
    assert_eq!(
        found.iter().filter(|it| it.kind != "unguarded").count(),
        4,
        "{found:#?}"
    );
    assert!(
        found
            .iter()
            .all(|it| !harmful.iter().any(|word| it.fix.contains(word))),
        "{found:#?}"
    );

    lab.vsctl("set-fail-mode br0 standalone");
    lab.add_flow_over(
        "OpenFlow10",
        "in_port=2,actions=mod_nw_src:192.0.2.1,output:1",
    );
    let found = super::doctor(&lab, "");
    found[0].says("start a guard first");
    assert!(found[0].fix.starts_with("flow-sync guard br0"));
}
