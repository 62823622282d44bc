//! Work that the daemon must not do.

use ovs_sandbox::wait_until;

use crate::support::{CANARY, EXTRA, Lab};

#[test]
fn neither_its_own_writes_nor_learned_or_foreign_flows_cause_a_dump() {
    let lab = Lab::new();
    let learner = "in_port=1,actions=learn(table=5,cookie=7,eth_dst=eth_src,output:in_port)";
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
