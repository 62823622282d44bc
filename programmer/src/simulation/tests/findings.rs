//! Scripts that once broke a promise.

use super::check;
use crate::simulation::rules::Action::{
    self, Group, Mark, Meter, Output, RefusedAtAdd, RefusedAtCommit,
};
use crate::simulation::rules::{HOLDING_SCOPE, Port, Rule, Scope};
use crate::simulation::script::Event::*;
use crate::simulation::script::Point::*;
use crate::simulation::script::Step::{self, *};
use crate::simulation::script::{Kind, Link, Mode, Monitor, Owner, Script, Setup};

pub(super) const PLAIN: Setup = Setup {
    owner: Owner::Cookie,
    monitor: Monitor::On,
    database: true,
    audits: false,
    jitter: 0,
    mode: Mode::Usual,
    standalone: false,
    small_socket: false,
    full_reports: false,
};

/// With the actions in its first slots.
pub(super) fn scope(id: u8, actions: &[Action]) -> Scope {
    Scope(
        id,
        std::array::from_fn(|slot| actions.get(slot).copied()),
        None,
        0,
    )
}

pub(super) fn submit(actions: &[Action]) -> Step {
    Submit(vec![scope(0, actions)])
}

pub(super) fn submit_flawed(id: u8, actions: &[Action], flaw: Action) -> Step {
    Submit(vec![Scope(id, scope(id, actions).1, Some(flaw), 0)])
}

fn play(setup: Setup, steps: &[Step]) {
    let steps = steps.to_vec();
    check("the script", &Script { setup, steps });
}

/// Plays a change from `old` to `new` with `faults` in its midst.
fn change(old: &[Action], new: &[Action], faults: &[Step]) {
    play(
        PLAIN,
        &[&[submit(old), Settle, submit(new)], faults].concat(),
    );
}

/// Meets each quirk that the model claims for the switch.
pub(super) fn tour_of_quirks() -> Script {
    let theirs = |slot, action| Outside(WriteForeign(Rule(0, slot, action)));
    let steps = [
        &[submit(&[Mark(0), Group, Meter, Output(Port::Near)]), Settle][..],
        &[submit_flawed(1, &[Mark(0)], RefusedAtAdd), Settle],
        &[submit_flawed(1, &[Mark(0)], RefusedAtCommit), Settle],
        &[
            Outside(Limit(Some(2))),
            Submit(vec![scope(1, &[Mark(0); 3])]),
            Wait(1),
            Settle,
        ],
        &[
            submit(&[Mark(1), Group, Meter]),
            PumpTo(Member),
            Outside(ExpireBundle),
            Settle,
        ],
        &[
            Outside(PauseMonitor),
            Outside(WriteOurs(Rule(0, 0, Mark(9)))),
            theirs(4, Mark(9)),
        ],
        &[
            Outside(Delete(Rule(0, 0, Mark(9)))),
            Outside(DeleteMeter(1)),
            Settle,
        ],
        &[
            submit(&[Mark(2), Group]),
            PumpTo(Commit),
            Outside(PauseMonitor),
            Wait(1),
            Settle,
        ],
        &[
            submit(&[Mark(0), Group]),
            PumpTo(Commit),
            CutAfterWriting(Link::Switch),
            Settle,
        ],
        &[Outside(DeleteGroup(1)), Settle, Outside(Flush), Settle],
        &[Outside(Plug(Port::A, 102)), Settle, Outside(RestartSwitch)],
    ];
    Script {
        setup: PLAIN,
        steps: steps.concat(),
    }
}

#[test]
fn a_change_is_not_committed_to_a_flushed_bridge() {
    change(
        &[Mark(0)],
        &[Mark(0), Mark(1)],
        &[PumpTo(Member), Outside(Flush)],
    );
}

#[test]
fn nor_to_one_that_has_lost_some_of_the_rest() {
    let loss = Outside(Delete(Rule(0, 0, Mark(0))));
    change(&[Mark(0); 2], &[Mark(0); 3], &[PumpTo(Member), loss]);
}

#[test]
fn a_loss_just_before_the_commit_is_mended_before_the_report() {
    change(
        &[Mark(0)],
        &[Mark(0), Mark(1)],
        &[PumpTo(Commit), Outside(Flush)],
    );
}

#[test]
fn so_is_one_that_a_pause_of_the_monitor_hid() {
    let hidden = [WriteOurs(Rule(0, 0, Mark(9))), Delete(Rule(0, 0, Mark(9)))].map(Outside);
    let pause = [PumpTo(Commit), Outside(PauseMonitor)];
    let faults = [&pause[..], &hidden, &[Outside(ResumeMonitor)]].concat();
    change(&[Mark(0)], &[Mark(0), Mark(1)], &faults);
}

#[test]
fn a_flow_that_is_rewritten_and_deleted_during_a_pause_comes_back() {
    let rule = Rule(0, 0, Mark(0));
    let faults = [PauseMonitor, WriteOurs(rule), Delete(rule)].map(Outside);
    play(
        PLAIN,
        &[&[submit(&[Mark(0)]), Settle][..], &faults].concat(),
    );
}

#[test]
fn a_flow_that_a_paused_monitor_holds_back_is_not_overwritten() {
    let theirs = Outside(WriteForeign(Rule(0, 0, Mark(9))));
    change(
        &[],
        &[Mark(0)],
        &[PumpTo(Member), Outside(PauseMonitor), theirs, Wait(1)],
    );
}

#[test]
fn a_flow_that_is_put_back_is_not_overwritten_in_the_same_bundle() {
    let theirs = Outside(WriteForeign(Rule(0, 0, Mark(9))));
    change(
        &[],
        &[Mark(0)],
        &[PumpTo(Commit), theirs, submit(&[Mark(1)])],
    );
}

#[test]
fn a_flow_that_gives_its_key_back_is_reported_as_held() {
    let theirs = Outside(WriteForeign(Rule(0, 0, Mark(9))));
    change(&[], &[Mark(0)], &[PumpTo(Commit), theirs]);
}

#[test]
fn a_group_that_comes_into_use_during_the_bundle_stays() {
    let theirs = Outside(WriteForeign(Rule(0, 4, Group)));
    change(&[Group], &[Mark(0)], &[PumpTo(Member), theirs]);
}

#[test]
fn a_meter_that_comes_into_use_before_its_deletion_stays() {
    let theirs = Outside(WriteForeign(Rule(0, 4, Meter)));
    change(&[Meter], &[Mark(0)], &[PumpTo(Commit), theirs.clone()]);
    change(
        &[],
        &[Meter],
        &[PumpTo(Member), theirs, Outside(ExpireBundle)],
    );
}

#[test]
fn the_meter_of_a_bundle_that_was_cut_off_does_not_leak() {
    change(
        &[],
        &[Meter],
        &[PumpTo(Member), Cut(Link::Switch), submit(&[Mark(0)])],
    );
}

#[test]
fn a_meter_that_vanished_is_not_blamed_on_its_flow() {
    change(&[], &[Meter], &[PumpTo(Member), Outside(Flush)]);
}

#[test]
fn a_flow_that_is_held_does_not_let_half_of_another_change_through() {
    let held = submit_flawed(HOLDING_SCOPE, &[], RefusedAtCommit);
    play(
        PLAIN,
        &[held, submit_flawed(0, &[Mark(0)], RefusedAtCommit)],
    );
}

#[test]
fn a_port_that_changes_while_the_switch_is_read_is_followed() {
    let setup = Setup {
        database: false,
        ..PLAIN
    };
    play(
        setup,
        &[
            submit(&[Mark(0)]),
            PumpTo(Dump),
            Outside(Plug(Port::A, 104)),
        ],
    );
}

#[test]
fn a_rejected_change_leaves_no_flow_at_an_old_port_number() {
    let setup = Setup {
        owner: Owner::OwnFlows,
        database: false,
        ..PLAIN
    };
    // With the ports swapped, the refused version wants the old flow just as it is.
    let refused = submit_flawed(1, &[Mark(1), Mark(0)], RefusedAtCommit);
    let (old, swap) = (
        Submit(vec![scope(1, &[Mark(0)])]),
        Outside(Plug(Port::A, 102)),
    );
    play(setup, &[old, PumpTo(Member), swap, refused]);
}

#[test]
fn the_tunnel_of_a_rejected_first_version_goes_with_the_next() {
    let refused = submit_flawed(0, &[Output(Port::Near)], RefusedAtAdd);
    play(PLAIN, &[refused, Settle, submit(&[Mark(0)])]);
}

#[test]
fn the_switch_s_port_numbers_count_only_while_it_stands_by_them() {
    for seed in [3514, 9911, 45713] {
        check(&format!("seed {seed}"), &super::script(seed, Kind::Plain));
    }
}

#[test]
fn a_pause_that_ends_before_the_barrier_s_reply_still_discards_the_bundle() {
    check("seed 41465", &super::script(41465, Kind::Plain));
}
