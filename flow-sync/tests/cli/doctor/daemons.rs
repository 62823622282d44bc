//! Whether a daemon would put the flows back.

use ovs_sandbox::wait_until;
use rustix::process::Signal;
use testkit::command::guard::{guarded, stop};
use testkit::command::{BASE, FOREIGN, Lab, Process};

use super::{Finding, expect, findings, kinds, wait_for};

/// Starts the guard that a finding proposes, with a folder of the lab's.
fn start_guard(lab: &Lab, finding: &Finding) -> Process {
    let args = finding.fix.strip_prefix("flow-sync ").unwrap();
    let guard = lab.spawn(&args.replace("/var/lib/flow-sync", "state"));
    guard.wait_for_mention("guarding");
    guard
}

#[test]
fn an_observer_a_paused_guard_and_a_dead_one_restore_nothing() {
    let lab = Lab::new();
    lab.add_flows(&["hard_timeout=600,arp,actions=drop"]);
    expect(&lab, []);
    lab.add_flows(&BASE);
    let _observer = lab.guard("--observe");
    let [observed] = expect(&lab, ["unguarded"]);
    let guard = start_guard(&lab, observed.says("3 flows").says("--observe"));
    expect(&lab, []);

    lab.flow_sync("pause br0").exits(0);
    let [paused] = expect(&lab, ["unguarded"]);
    paused.says("is paused");
    lab.flush();
    let [emptied] = wait_for(&lab, ["unguarded"]);
    emptied.says("is paused").mend(&lab);
    lab.wait_for_flows(&BASE);
    wait_for(&lab, []);

    // It leaves its socket behind.
    drop(guard);
    expect(&lab, ["unguarded"]);
}

#[test]
fn a_guard_that_is_stopped_or_cannot_save_is_not_relied_on() {
    let (lab, guard) = guarded("");
    guard.signal(Signal::STOP);
    let mut found = Vec::new();
    wait_until("all but the guard to answer in time", || {
        let outcome = lab.flow_sync("doctor --json --timeout 300ms");
        if outcome.code() != Some(2) {
            found = findings(&outcome);
        }
        kinds(&found) == ["unguarded"] && found[0].fix == format!("kill -CONT {}", guard.id())
    })
    .unwrap();
    found[0].says("did not answer").mend(&lab);
    expect(&lab, []);
    stop(guard);

    for name in ["br0.store", "br0.snapshot", "br0.store.unusable"] {
        lab.write(&format!("blocked/{name}/obstacle"), &[""]);
    }
    let _guard = lab.spawn("guard br0 --state-dir blocked");
    let is_unsaved = |it: &Finding| it.kind == "unguarded" && it.message.contains("cannot save");
    wait_until("the failure to save", || {
        super::doctor(&lab, "").iter().any(is_unsaved)
    })
    .unwrap();
    expect(&lab, ["unguarded"]);
}

#[test]
fn run_keeps_only_its_own_flows_and_reports_files_that_are_not_in_force() {
    let lab = Lab::new();
    let rules = [
        "group_id=1,type=all,bucket=output:vm1",
        "meter=1,pktps,band=type=drop,rate=10",
        "actions=meter:1,group:1",
    ];
    lab.write("main.flows", &rules);
    let _run = lab.run("main.flows --cookie 0x10");
    expect(&lab, []);
    lab.add_flows(&[FOREIGN]);
    let [foreign] = expect(&lab, ["unguarded"]);
    foreign
        .says("lose 1 of its flows")
        .says("`flow-sync run --cookie 0x10` restores only its own");
    let _guard = start_guard(&lab, &foreign);
    expect(&lab, []);

    lab.write("main.flows", &["actions=nonsense"]);
    let [refused] = expect(&lab, ["not_in_force"]);
    lab.write(
        "main.flows",
        &[&rules[..], &["in_port=absent,actions=drop"]].concat(),
    );
    assert_eq!(refused.fix, "flow-sync reload br0");
    let [held] = wait_for(&lab, ["held"]);
    held.says(r#"port "absent" is not on the bridge"#);
}

#[test]
fn a_guard_that_holds_flows_for_a_port_that_is_gone_can_forget_them() {
    let (lab, _guard) = guarded("");
    lab.crash_and("del-port vm1");
    let [held] = wait_for(&lab, ["held"]);
    held.says("vm1").mend(&lab);
    expect(&lab, []);
}

#[test]
fn the_hosts_daemon_answers_for_the_bridges_that_its_file_gives_it() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.write("host.toml", &["[bridges.br0]", "guard = false"]);
    let _host = lab.spawn("host --state-dir state --config host.toml");
    wait_until("the host", || lab.flow_sync("status").code() == Some(0)).unwrap();
    let [left] = expect(&lab, ["unguarded"]);
    left.says("guard = false");

    lab.write("host.toml", &["[bridges.br0]"]);
    wait_for(&lab, []);
    lab.ovs.add_bridge("br1").unwrap();
    lab.ofctl("add-flow br1 actions=drop");
    expect(&lab, []);

    lab.write("host.toml", &["nonsense"]);
    let [refused] = expect(&lab, ["not_in_force"]);
    assert_eq!(refused.bridge, None);
    lab.write("host.toml", &["[bridges.br0]"]);
    refused.mend(&lab);
    wait_for(&lab, []);
}

#[test]
fn a_problem_that_only_a_guard_can_know_of_is_passed_on() {
    let (lab, _guard) = guarded("");
    lab.vsctl("set interface vm2 ofport_request=20");
    let [stale, dead] = wait_for(&lab, ["stale_port", "dead_port"]);
    stale.says(r#"port "vm2" is now number 20"#);
    // The flow is still wanted, so the fix only shows it.
    assert_eq!(dead.fix, "flow-sync dump br0 | grep -w 2");
    lab.vsctl("set interface vm2 ofport_request=2");
    wait_for(&lab, []);
}
