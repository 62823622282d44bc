//! Work that the daemon must not do.

use ovs_sandbox::wait_until;
use testkit::command::{CANARY, EXTRA, Lab};

#[test]
fn neither_its_own_writes_nor_learned_or_foreign_flows_cause_a_dump() {
    let lab = Lab::new();
    let learner =
        "in_port=1,actions=learn(table=5,cookie=7,eth_dst=eth_src,load:1->reg0,output:in_port)";
    lab.write("main.flows", &[learner, CANARY]);
    let mut daemon = lab.run("main.flows --cookie 7");
    let witness = lab.witness();
    lab.receive_packet("vm1");
    lab.add_flows(&["cookie=8,table=6,actions=drop"]);
    lab.write("main.flows", &[learner, EXTRA]);
    daemon.wait_for_log("reloaded");
    lab.ofctl("del-flows br0 table=0,in_port=2");
    daemon.wait_for_log("repaired");
    let dumps = witness.log().matches("OFPST_FLOW request").count();

    wait_until("the learned flow", || {
        lab.flows().concat().contains("table=5, dl_dst")
    })
    .unwrap();
    assert_eq!(dumps, 0);
    assert!(
        witness.log().contains("OFPST_FLOW request"),
        "the witness would not see one"
    );
}

/// With a whole cookie, each delete would have the switch walk all of that cookie's flows.
#[test]
fn a_delete_names_its_cookie_but_not_the_whole_of_it() {
    let lab = Lab::new();
    lab.add_flows(&["cookie=7,table=6,actions=drop"]);
    let witness = lab.witness();
    lab.flow_sync("apply br0 main.flows --cookie 7")
        .exits(0)
        .says("1 deleted");
    let flow_mods = witness.flow_mods().concat();
    assert!(
        flow_mods.contains("cookie:0x7/0xffffdfffffffffff"),
        "{flow_mods}"
    );
}
