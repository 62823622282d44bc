//! Short scripts for the ways in which a guard could take a loss for intent, or intent for a loss.

use super::check;
use super::findings::{PLAIN, scope, submit};
use crate::simulation::rules::Action::{self, *};
use crate::simulation::rules::{CATCH_ALL, Port, Rule};
use crate::simulation::script::Event::{self, *};
use crate::simulation::script::Step::{self, *};
use crate::simulation::script::{
    Lane, Link, Mode, Monitor, Owner, OwnerStep, Point, Request, Script, Setup,
};

const GUARDED: Setup = Setup {
    owner: Owner::Guarded,
    full_reports: true,
    ..PLAIN
};
const UNMONITORED: Setup = Setup {
    monitor: Monitor::Lacking,
    ..GUARDED
};

fn holds(setup: Setup, steps: &[Step]) {
    let steps = steps.to_vec();
    check("the script", &Script { setup, steps });
}

/// The owner writes flows with these actions.
fn write_all(actions: &[Action]) -> Step {
    ByOwner(OwnerStep::WriteAll(vec![scope(0, actions)], 0))
}

fn write(slot: u8, action: Action) -> Step {
    ByOwner(OwnerStep::Write(Rule(0, slot, action), 1))
}

#[test]
fn a_flush_with_no_monitor_is_a_loss_though_the_owner_writes() {
    let steps = [
        write_all(&[Mark(0)]),
        Settle,
        Outside(Flush),
        write(4, Mark(1)),
    ];
    holds(UNMONITORED, &steps);
}

/// The poll sees them gone before any audit sees the flush.
#[test]
fn a_flush_with_no_monitor_costs_no_groups_and_meters() {
    let steps = [write_all(&[Group, Mark(0)]), Settle, Outside(Flush)];
    holds(UNMONITORED, &steps);
}

/// The monitor reports the bond's flow in the hidden table, and no flush deletes that.
#[test]
fn a_flush_is_a_loss_on_a_bridge_with_a_bond() {
    let steps = [
        write_all(&[Mark(0)]),
        Settle,
        Outside(RebalanceBond),
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}

/// The monitor never reports that the rewritten flow went, so the bridge does not look empty.
#[test]
fn a_flush_is_a_loss_after_a_rewrite_during_a_pause() {
    let steps = [
        write_all(&[Mark(0); 2]),
        Settle,
        Outside(PauseMonitor),
        write(1, Mark(1)),
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}

/// The monitor has nothing to report, so only OVSDB tells it from the owner's doing.
#[test]
fn a_flush_of_a_bridge_with_no_flows_costs_no_groups_and_meters() {
    let steps = [ByOwner(OwnerStep::WriteMeter(1, 0)), Settle, Outside(Flush)];
    holds(GUARDED, &steps);
}

#[test]
fn a_restart_is_noticed_though_a_reply_from_before_it_is_read_after_it() {
    let steps = [
        write_all(&[Mark(0)]),
        Settle,
        Stall(Lane::From(Link::Switch), 1_200),
        Wait(600),
        Outside(RestartSwitch),
        write(4, Mark(1)),
        Wait(1_200),
    ];
    holds(GUARDED, &steps);
}

#[test]
fn a_default_flow_that_the_owner_deleted_goes_again_after_a_restart() {
    let setup = Setup {
        standalone: true,
        ..GUARDED
    };
    let delete = ByOwner(OwnerStep::Delete(Rule(0, CATCH_ALL, Mark(0))));
    let steps = [
        write_all(&[Mark(0)]),
        delete,
        Settle,
        Outside(RestartSwitch),
    ];
    holds(setup, &steps);
}

/// The monitor tells of the default flow only after the dump has shown it.
#[test]
fn the_default_flow_gives_way_though_a_dump_meets_it_during_a_pause() {
    let setup = Setup {
        standalone: true,
        ..GUARDED
    };
    let steps = [
        write_all(&[Mark(0)]),
        write(CATCH_ALL, Mark(1)),
        Settle,
        Ask(Request::Dump),
        PumpTo(Point::Dump),
        Outside(PauseMonitor),
        Outside(Flush),
        Wait(1),
    ];
    holds(setup, &steps);
}

/// With nothing on the bridge, only OVSDB tells of the second flush.
#[test]
fn a_flush_during_a_restore_costs_no_meter() {
    let steps = [
        write_all(&[Mark(0)]),
        ByOwner(OwnerStep::WriteMeter(1, 1)),
        Settle,
        Outside(Flush),
        PumpTo(Point::Member),
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}

#[test]
fn a_flow_that_lacks_an_output_stays_deleted_though_no_monitor_reported_that() {
    let steps = [
        write_all(&[Mark(0), Flood]),
        Settle,
        Outside(Unplug(Port::C)),
        Outside(Flush),
        Settle,
        ByOwner(OwnerStep::Delete(Rule(0, 1, Flood))),
    ];
    holds(UNMONITORED, &steps);
}

/// The oracle lets flows go only after a wipe by the owner, and two thirds written again.
#[test]
fn only_a_reload_by_the_owner_has_flows_withdrawn() {
    let wipe = ByOwner(OwnerStep::DeleteAll);
    for (loss, rewritten) in [(wipe.clone(), 2), (wipe, 3), (Outside(Flush), 3)] {
        let rewrite = write_all(&[Mark(1); 4][..rewritten]);
        let steps = [
            write_all(&[Mark(0); 4]),
            Settle,
            loss,
            Wait(1),
            rewrite,
            Wait(8_000),
        ];
        holds(GUARDED, &steps);
    }
}

/// Before its first dump the guard knows of no flow, so any deletion would seem to empty the bridge.
#[test]
fn a_deletion_just_before_the_first_dump_is_intent() {
    let delete = ByOwner(OwnerStep::Delete(Rule(0, 0, Mark(0))));
    let steps = [
        write_all(&[Mark(0); 2]),
        Settle,
        Restart,
        PumpTo(Point::Dump),
        delete,
    ];
    holds(GUARDED, &steps);
}

/// The new process must not take the shortened flow for one of the owner's.
#[test]
fn a_flow_gets_its_output_back_if_the_port_returns_while_the_guard_is_down() {
    let steps = [
        write_all(&[Output(Port::C)]),
        Settle,
        Outside(Unplug(Port::C)),
        Outside(Flush),
        Settle,
        Restart,
        Outside(Plug(Port::C, 103)),
    ];
    holds(GUARDED, &steps);
}

/// The flow is still desired, so its loss changes nothing in the desired state.
#[test]
fn a_flush_is_repaired_though_every_flow_lacks_an_output() {
    let steps = [
        write_all(&[Flood]),
        Settle,
        Outside(Unplug(Port::C)),
        Outside(Flush),
        Settle,
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}

/// The monitor shows no flags, and the dump was too early to show them.
#[test]
fn a_flow_that_is_written_just_after_a_dump_is_restored_with_its_flags() {
    let steps = [
        Restart,
        PumpTo(Point::Barrier),
        write(4, Flagged),
        Settle,
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}

#[test]
fn a_learned_flow_is_left_out_though_its_learn_action_is_in_a_skipped_table() {
    let setup = Setup {
        mode: Mode::Forgetful,
        ..GUARDED
    };
    let steps = [
        Settle,
        write(3, Action::Learn),
        Outside(Event::Learn(0)),
        Settle,
        Outside(RestartSwitch),
    ];
    holds(setup, &steps);
}

/// The hidden table is read-only, so the switch would refuse the whole bundle.
#[test]
fn an_exclusive_owner_leaves_a_bond_s_hidden_flow_alone() {
    let setup = Setup {
        owner: Owner::Exclusive,
        ..PLAIN
    };
    let steps = [submit(&[Mark(0)]), Settle, Outside(RebalanceBond)];
    holds(setup, &steps);
}

/// Groups are listed first, and read a round trip later.
#[test]
fn a_flush_just_after_the_listing_costs_no_group() {
    let steps = [
        write_all(&[Mark(0), Group]),
        Settle,
        Crash,
        PumpTo(Point::Barrier),
        Outside(Flush),
    ];
    let setup = Setup {
        database: false,
        ..GUARDED
    };
    holds(setup, &steps);
}

#[test]
fn a_port_that_moves_while_the_database_is_away_is_followed() {
    let steps = [
        write_all(&[Mark(0), Mark(0)]),
        Settle,
        Cut(Link::Database),
        Outside(Plug(Port::C, 102)),
        Ask(Request::Status),
        Outside(Flush),
    ];
    holds(GUARDED, &steps);
}
