//! Faults that the product has today. Each test passes for as long as its fault is there.
//!
//! After a fix, move the script to `findings.rs`, and take the fault's seeds off the list.

use super::findings::{PLAIN, scope, submit};
use super::{play, script};
use crate::simulation::rules::Action::{Mark, SetOption};
use crate::simulation::rules::Port;
use crate::simulation::script::Event::{DeleteMapping, Flush, Plug};
use crate::simulation::script::Step::{self, *};
use crate::simulation::script::{Kind, Link, Owner, OwnerStep, Point, Script, Setup};
use crate::simulation::verdict::Broken;

/// The usual seeds that meet a fault, by the name of its test. The random runs leave them out.
const SEEDS: &[(Kind, &str, &[u64])] = &[(
    Kind::Extended,
    "a_tlv_mapping_that_vanishes_is_blamed_on_its_flow",
    &[97],
)];

pub(super) fn is_known_to_fail(seed: u64, kind: Kind) -> bool {
    (SEEDS.iter()).any(|(of, _, seeds)| *of == kind && seeds.contains(&seed))
}

/// `complaint` is a part of the oracle's verdict.
fn still_fails(setup: Setup, steps: &[Step], way: fn(String) -> Broken, complaint: &str) {
    let steps = steps.to_vec();
    let broken = play(&Script { setup, steps }, None).expect_err("this fault is fixed: remove me");
    let is_same_way =
        std::mem::discriminant(&broken) == std::mem::discriminant(&way(String::new()));
    assert!(
        is_same_way && broken.to_string().contains(complaint),
        "it now fails in another way: {broken}"
    );
}

#[test]
fn the_seeds_that_are_left_out_still_fail() {
    for &(kind, fault, seeds) in SEEDS {
        for &seed in seeds {
            let verdict = play(&script(seed, kind), None);
            assert!(verdict.is_err(), "seed {seed} of {fault} passes: remove it");
        }
    }
}

/// The guard cannot tell whether its commit worked, and takes the flows for the owner's.
#[test]
fn a_port_that_moves_after_a_commit_of_unknown_outcome_keeps_its_old_number() {
    let setup = Setup {
        owner: Owner::Guarded,
        ..PLAIN
    };
    let steps = [
        ByOwner(OwnerStep::WriteAll(vec![scope(0, &[Mark(0); 2])], 0)),
        Settle,
        Outside(Flush),
        PumpTo(Point::Commit),
        CutAfterWriting(Link::Switch),
        Outside(Plug(Port::B, 103)),
        Wait(150),
        Outside(Flush),
    ];
    still_fails(setup, &steps, Broken::Altered, "in_port=102");
}

/// A group or a meter that vanishes at this moment is written again, and the change goes through.
#[test]
fn a_tlv_mapping_that_vanishes_is_blamed_on_its_flow() {
    let steps = [
        submit(&[SetOption]),
        PumpTo(Point::Member),
        Outside(DeleteMapping(0)),
    ];
    still_fails(PLAIN, &steps, Broken::WrongRejection, "INVALID_TLV_FIELD");
}
