//! A number in a register that some flow outputs to is a port's number. Flows that use it drop
//! their packets while it would mean another port.

use ovs_sandbox::wait_until;
use testkit::command::guard::stop;
use testkit::command::{Lab, Process};
use testkit::each;

const FOR_PORT_4: [&str; 2] = [
    "priority=1,dl_dst=02:00:00:00:00:04 actions=load:0x4->NXM_NX_REG5[],goto_table:1",
    "table=1, priority=2,tcp,reg5=0x4 actions=drop",
];
const FOR_PORT_5: [&str; 1] =
    ["priority=1,dl_dst=02:00:00:00:00:05 actions=set_field:0x5->reg5,goto_table:1"];
const REST: [&str; 4] = [
    "table=1, priority=1 actions=output:NXM_NX_REG5[]",
    // This port keeps its number.
    "priority=1,dl_dst=02:00:00:00:00:03 actions=load:0x3->NXM_NX_REG5[],goto_table:1",
    // No flow outputs to this register.
    "table=2, priority=1 actions=load:0x4->NXM_NX_REG6[]",
    "table=2, priority=2,reg6=0x5 actions=drop",
];

fn all() -> Vec<&'static str> {
    [&FOR_PORT_4[..], &FOR_PORT_5, &REST].concat()
}

/// `whole`, and a flow that drops in place of each that is `held`.
fn with_drops(whole: &[&str], held: &[&str]) -> Vec<String> {
    let drop = |flow: &&str| format!("{} actions=drop", flow.split_once(" actions=").unwrap().0);
    (whole
        .iter()
        .map(|flow| flow.to_string())
        .chain(held.iter().map(drop)))
    .collect()
}

fn guarded() -> (Lab, Process) {
    let lab = Lab::new();
    lab.add_port("vm4", 4);
    lab.add_port("vm5", 5);
    let guard = lab.guard("");
    // The flow that gives the register its meaning comes after flows that use it.
    lab.add_flows(&all());
    lab.wait_for_save();
    (lab, guard)
}

#[track_caller]
fn wait_for_holds(lab: &Lab, count: usize) {
    let mut holds = Vec::new();
    let result = wait_until("the holds", || {
        let status = lab.flow_sync("status br0 --json").json();
        holds = status["daemons"][0]["holds"].as_array().unwrap().clone();
        holds.len() == count
    });
    assert!(result.is_ok(), "{holds:#?}");
    for hold in holds {
        let reason = hold["reason"].as_str().unwrap();
        assert!(reason.contains("register"), "{hold}");
    }
}

#[test]
fn all_return_when_no_number_has_changed() {
    let (lab, _guard) = guarded();
    lab.assert_survives_a_crash();
}

#[test]
fn flows_for_swapped_ports_are_held_until_the_ports_swap_back() {
    each(&[true, false], |is_watched| {
        let (lab, guard) = guarded();
        let guard = is_watched.then_some(guard);
        lab.crash_and("set interface vm4 ofport_request=5 -- set interface vm5 ofport_request=4");
        let _guard = guard.unwrap_or_else(|| lab.guard(""));
        lab.wait_for_flows(&with_drops(&REST, &[&FOR_PORT_4[..], &FOR_PORT_5].concat()));
        wait_for_holds(&lab, 3);
        lab.vsctl("set interface vm4 ofport_request=4 -- set interface vm5 ofport_request=5");
        lab.wait_for_flows(&all());
        wait_for_holds(&lab, 0);
    });
}

#[test]
fn flows_for_a_port_that_is_gone_are_held_even_through_a_restart_of_the_guard() {
    let (lab, guard) = guarded();
    lab.crash_and("del-port vm4");
    let others = with_drops(&[&FOR_PORT_5[..], &REST].concat(), &FOR_PORT_4);
    lab.wait_for_flows(&others);
    wait_for_holds(&lab, 2);

    lab.add_port("stranger", 4);
    stop(guard);
    let _guard = lab.guard("");
    lab.settle();
    lab.assert_flows(&others);

    lab.vsctl("del-port stranger");
    lab.add_port("vm4", 4);
    lab.wait_for_flows(&all());
}

#[test]
fn a_held_flow_does_not_leave_its_packets_to_a_flow_that_lets_them_pass() {
    let lab = Lab::new();
    lab.add_flows(&[
        "priority=100,in_port=1,actions=load:1->reg5[],resubmit(,71)",
        "priority=0,actions=NORMAL",
        "table=81,actions=output:reg5[]",
    ]);
    let guard = lab.guard("");
    lab.crash_and("set interface vm1 ofport_request=2 -- set interface vm2 ofport_request=1");
    guard.wait_for_mention("held:");
    let trace = lab
        .ovs
        .appctl(["ofproto/trace", "br0", "in_port=vm1,udp"])
        .unwrap();
    assert!(trace.contains("Datapath actions: drop"), "{trace}");
}
