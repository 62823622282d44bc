//! Each fault at each message boundary of a sync.

use super::findings::{PLAIN, scope};
use super::{check, play};
use crate::simulation::rules::Action::{Flood, Group, Mark, Meter, Output};
use crate::simulation::rules::{Port, Rule};
use crate::simulation::script::{Event, Link, Script, Setup, Step};

/// Puts each fault after each delivery that follows the `steps`.
fn at_every_boundary(setup: Setup, steps: &[Step], faults: &[Step]) {
    let script = |more: &[Step]| Script {
        setup,
        steps: [steps, more].concat(),
    };
    let transcript = |more: &[Step]| {
        let mut transcript = Vec::new();
        play(&script(more), Some(&mut transcript)).unwrap();
        transcript.retain(|line| !line.starts_with('#'));
        transcript
    };
    // Once the sync is over, a cut has the same effect however much more is pumped before it.
    let cut = Step::Cut(Link::Switch);
    let last = transcript(&[Step::Pump(u8::MAX), cut.clone()]);
    for count in 0.. {
        for fault in faults {
            let name = format!("{fault:?} after {count} deliveries");
            check(&name, &script(&[Step::Pump(count), fault.clone()]));
        }
        if transcript(&[Step::Pump(count), cut.clone()]) == last {
            return assert!(count > 20, "a sync takes more than {count} deliveries");
        }
    }
}

#[test]
fn of_a_first_sync_with_a_tunnel() {
    let first = Step::Submit(vec![scope(0, &[Output(Port::Near), Meter])]);
    let faults = [
        Step::Cut(Link::Switch),
        Step::CutAfterWriting(Link::Switch),
        Step::Cut(Link::Database),
        Step::CutAfterWriting(Link::Database),
        Step::Crash,
    ];
    at_every_boundary(PLAIN, &[first], &faults);
}

#[test]
fn of_a_change() {
    let old = vec![scope(0, &[Flood, Group, Meter, Mark(0)])];
    let new = vec![scope(0, &[Flood, Mark(1)]), scope(1, &[Meter, Group])];
    let faults = [
        Step::Cut(Link::Switch),
        Step::CutAfterWriting(Link::Switch),
        Step::Crash,
        Step::Freeze(11_000),
        Step::Submit(old.clone()),
        Step::Outside(Event::Flush),
        Step::Outside(Event::RestartSwitch),
        Step::Outside(Event::Plug(Port::A, 102)),
        Step::Outside(Event::WriteForeign(Rule(1, 0, Mark(9)))),
        Step::Outside(Event::WriteForeign(Rule(0, 3, Meter))),
    ];
    let setup = Setup {
        database: false,
        ..PLAIN
    };
    at_every_boundary(
        setup,
        &[Step::Submit(old), Step::Settle, Step::Submit(new)],
        &faults,
    );
}
