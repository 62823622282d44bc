//! A bare `del-flows` is repaired at once. If it turns out to have begun a reload, what the owner
//! left out is withdrawn.

use ovs_sandbox::wait_until;
use rustix::process::Signal;
use testkit::command::guard::many_flows;
use testkit::command::{EXTRA, Lab, Process};
use testkit::each;

/// The rule that the owner never writes again.
const REVOKED: &str = "priority=50,udp,tp_dst=161 actions=NORMAL";

fn kept() -> Vec<String> {
    many_flows(30, 1)
}

fn old_table() -> Vec<String> {
    [kept(), vec![REVOKED.into()]].concat()
}

fn guarded(args: &str) -> (Lab, Process) {
    let lab = Lab::new();
    lab.add_flows(&old_table());
    let guard = lab.guard(&format!("--verbose {args}"));
    lab.wait_for_save();
    (lab, guard)
}

/// Empties the bridge, and waits for the repair.
fn lose(lab: &Lab, empty: fn(&Lab)) {
    empty(lab);
    lab.wait_for_flows(&old_table());
}

#[track_caller]
fn assert_nothing_withdrawn(lab: &Lab, guard: &Process) {
    lab.settle();
    let flows = lab.flows();
    let mut missing = old_table();
    missing.retain(|flow| !flows.contains(flow));
    assert_eq!(missing, [""; 0]);
    assert!(!guard.log().contains("reloaded"));
}

#[derive(Clone, Copy, Debug)]
enum Reload {
    AfterTheRepair,
    BeforeTheRepair,
    FlowByFlow,
    WithOtherChanges,
}

#[test]
fn what_a_reload_leaves_out_is_withdrawn_for_good() {
    use Reload::*;
    let reloads = [
        AfterTheRepair,
        BeforeTheRepair,
        FlowByFlow,
        WithOtherChanges,
    ];
    each(&reloads, |reload| {
        let (lab, guard) = guarded("");
        let mut table = kept();
        match reload {
            AfterTheRepair => {
                lose(&lab, Lab::delete_all);
                lab.add_flows(&table);
            }
            BeforeTheRepair => {
                guard.signal(Signal::STOP);
                lab.delete_all();
                lab.add_flows(&table);
                guard.signal(Signal::CONT);
            }
            FlowByFlow => {
                lab.delete_all();
                table.chunks(1).for_each(|flow| lab.add_flows(flow));
            }
            WithOtherChanges => {
                table.truncate(26);
                table[..3].clone_from_slice(&many_flows(3, 2));
                table.push(EXTRA.into());
                lose(&lab, Lab::delete_all);
                lab.add_flows(&table);
            }
        }
        lab.wait_for_flows(&table);
        guard.wait_for_mention("reloaded");
        lab.wait_for_flows(&table);
        lab.assert_survives_a_crash();
    });
}

#[derive(Clone, Copy, Debug)]
enum Writes {
    Nothing,
    AFewNewFlows,
    ManyNewFlows,
    HalfTheTable,
    TheSameFlowsOverAndOver,
}

#[test]
fn other_writes_after_a_bare_del_flows_are_no_reload() {
    use Writes::*;
    let cases = [
        Nothing,
        AFewNewFlows,
        ManyNewFlows,
        HalfTheTable,
        TheSameFlowsOverAndOver,
    ];
    each(&cases, |writes| {
        let (lab, guard) = guarded("");
        lose(&lab, Lab::delete_all);
        match writes {
            Nothing => {}
            AFewNewFlows => lab.add_flows(&many_flows(33, 1)[30..]),
            ManyNewFlows => lab.add_flows(&many_flows(130, 1)[30..]),
            HalfTheTable => lab.add_flows(&kept()[..15]),
            TheSameFlowsOverAndOver => wait_until("the verdict", || {
                lab.add_flows(&kept());
                guard.log().contains("was no reload")
            })
            .unwrap(),
        }
        guard.wait_for_mention("was no reload");
        assert_nothing_withdrawn(&lab, &guard);
    });
}

/// These guards have no verdict to log. A guard that does withdraw, and whose owner reloads last,
/// shows when they would have.
#[test]
fn nothing_is_withdrawn_after_the_switchs_own_loss_or_with_del_flows_loss() {
    let cases = [
        ("", Lab::flush as fn(&Lab)),
        ("", Lab::crash),
        ("", Lab::restart_cleanly),
        ("--del-flows loss", Lab::delete_all),
    ];
    let (control, control_guard) = guarded("--del-flows auto");
    let bridges = cases.map(|(args, empty)| {
        let (lab, guard) = guarded(args);
        lose(&lab, empty);
        lab.add_flows(&kept());
        // In this order, the guard is dropped while its log still exists.
        (guard, lab)
    });
    lose(&control, Lab::delete_all);
    control.add_flows(&kept());
    control_guard.wait_for_mention("reloaded");
    let bridges = &bridges;
    each(&[0, 1, 2, 3], |case| {
        let (guard, lab) = &bridges[case];
        assert_nothing_withdrawn(lab, guard);
    });
}

#[test]
fn with_del_flows_intent_a_bare_del_flows_stands() {
    let (lab, _guard) = guarded("--del-flows intent");
    lab.delete_all();
    let is_forgotten = || !lab.saved().contains("actions=");
    wait_until("the delete to be saved", is_forgotten).unwrap();
    lab.add_flows(&[EXTRA]);
    lab.settle();
    lab.assert_flows(&[EXTRA]);
    lab.assert_survives_a_crash();
}

#[test]
fn with_del_flows_intent_the_switchs_own_losses_are_still_repaired() {
    let (lab, _guard) = guarded("--del-flows intent");
    for empty in [Lab::flush, Lab::flush, Lab::restart_cleanly, Lab::crash] {
        lose(&lab, empty);
    }
}
