//! Reads any bytes as a script.

use super::rules::{
    Action, CATCH_ALL, FIRST_NUMBER, FOREIGN_GROUP, HOLDING_SCOPE, Port, Rule, SLOTS, Scope,
};
use super::script::{
    Event, Kind, Lane, Link, Mode, Monitor, Owner, OwnerStep, Point, Request, Script, Setup, Step,
};

const MOST_STEPS: usize = 200;
/// On both sides of each of the product's timers, and of the bundle timeout.
const DELAYS: [u32; 8] = [1, 20, 150, 600, 1_200, 5_500, 11_000, 17_000];

struct Dice<'a> {
    bytes: std::slice::Iter<'a, u8>,
    kind: Kind,
    tunnels: bool,
}

pub(super) fn script_from(bytes: &[u8], kind: Kind) -> Script {
    let mut dice = Dice {
        bytes: bytes.iter(),
        kind,
        tunnels: false,
    };
    let mut setup = dice.setup();
    if kind == Kind::Extended {
        setup = dice.extended_setup(setup);
    }
    let mut steps = if kind == Kind::Guard {
        setup = dice.guard_setup(setup);
        vec![Step::ByOwner(dice.write_all()), Step::Settle]
    } else {
        dice.tunnels = setup.database && setup.owner != Owner::OwnFlows;
        vec![dice.submit()]
    };
    while dice.bytes.len() > 0 && steps.len() < MOST_STEPS {
        steps.extend(dice.progress());
        steps.push(match kind {
            Kind::Guard => dice.guard_step(),
            Kind::Extended => dice.extended_step(),
            _ => dice.step(),
        });
    }
    Script { setup, steps }
}

impl Dice<'_> {
    fn step(&mut self) -> Step {
        match self.below(20) {
            0..6 => self.submit(),
            19 if self.kind == Kind::Corrupting => {
                let offset = u16::from_be_bytes([self.byte(), self.byte()]);
                Step::Corrupt(self.link(), offset, self.byte())
            }
            6..15 => Step::Outside(self.event()),
            _ => self.fault(),
        }
    }

    fn extended_setup(&mut self, setup: Setup) -> Setup {
        Setup {
            mode: match self.below(8) {
                4 => Mode::Observe,
                5 | 6 => Mode::MaxDeletes(self.below(4)),
                7 => Mode::NeverEmpty,
                _ => Mode::Usual,
            },
            standalone: self.below(6) == 5,
            small_socket: self.below(3) == 2,
            ..setup
        }
    }

    fn extended_step(&mut self) -> Step {
        match self.below(32) {
            0..20 => self.step(),
            20..24 => Step::Ask(self.request()),
            24..26 => Step::Outside(Event::Learn(self.below(2))),
            26 => {
                let action = self.pick(&[Action::Mark(0), Action::Mark(9)]);
                Step::Outside(Event::Modify(Rule(0, self.below(SLOTS), action)))
            }
            27 => Step::Outside(Event::DeleteMapping(self.pick(&[0, 1]))),
            28 if self.below(8) == 7 => Step::Outside(Event::RebalanceBond),
            28 => Step::Outside(self.pick(&[Event::Traffic, Event::ExitSwitch])),
            29 => Step::Submit(vec![Scope(self.below(2), Default::default(), None, 0)]),
            _ => Step::Wait(self.pick(&[3_000, 5_500])),
        }
    }

    fn guard_setup(&mut self, setup: Setup) -> Setup {
        Setup {
            owner: Owner::Guarded,
            mode: match self.below(16) {
                13 => Mode::Observe,
                14.. => Mode::Forgetful,
                _ => Mode::Usual,
            },
            standalone: self.below(6) == 5,
            small_socket: self.below(5) == 4,
            ..setup
        }
    }

    fn guard_step(&mut self) -> Step {
        match self.below(32) {
            0..11 => Step::ByOwner(self.owner_step()),
            11..16 => Step::Outside(self.pick(&[
                Event::Flush,
                Event::Flush,
                Event::RestartSwitch,
                Event::ExitSwitch,
            ])),
            16..22 => Step::Outside(self.guard_event()),
            22..25 => Step::Ask(self.request()),
            25 if self.below(2) == 0 => Step::Restart,
            25 => Step::Crash,
            26..29 => Step::Settle,
            _ => self.fault(),
        }
    }

    fn guard_event(&mut self) -> Event {
        match self.below(32) {
            0..2 => Event::DeleteGroup(self.pick(&[1, 2])),
            2..4 => Event::DeleteMeter(self.pick(&[1, 2])),
            4 => Event::DeleteMapping(self.pick(&[0, 1])),
            5..10 => Event::Learn(self.below(2)),
            10 => Event::Traffic,
            11 => Event::RestartDatabase,
            12..16 => Event::PauseMonitor,
            16..18 => Event::ResumeMonitor,
            18 if self.below(8) == 7 => Event::RebalanceBond,
            18..27 => Event::Plug(self.plain_port(), FIRST_NUMBER + u16::from(self.below(4))),
            27..31 => Event::Unplug(self.plain_port()),
            _ => Event::Break(self.plain_port()),
        }
    }

    fn request(&mut self) -> Request {
        use Request::{Dump, Pause, Resume, Status};
        self.pick(&[Status, Status, Status, Status, Dump, Pause, Resume])
    }

    fn owner_step(&mut self) -> OwnerStep {
        match self.below(20) {
            0..6 => OwnerStep::Write(self.owners_rule(), self.below(2)),
            6..8 => self.write_all(),
            8..10 => OwnerStep::Replace(self.owners_scope(0), self.below(2)),
            10 => {
                let action = self.pick(&[Action::Mark(0), Action::Mark(1), Action::Flood]);
                OwnerStep::Modify(Rule(0, self.below(SLOTS), action))
            }
            11..15 => OwnerStep::Delete(self.owners_rule()),
            15..17 => OwnerStep::Sweep(self.below(2)),
            17 => OwnerStep::DeleteAll,
            18 => OwnerStep::WriteGroup(self.pick(&[1, 2]), self.pick(&[None, Some(Port::C)])),
            _ => OwnerStep::WriteMeter(self.pick(&[1, 2]), self.below(2)),
        }
    }

    /// Four scopes are more flows than a guard reads back one by one.
    fn write_all(&mut self) -> OwnerStep {
        let mut scopes = vec![self.owners_scope(0)];
        let actions = scopes[0].1.map(|action| action.or(Some(Action::Flagged)));
        let more = 1..self.pick(&[1, 1, 2, 2, 2, 4]);
        scopes.extend(more.map(|id| Scope(id, actions, None, 0)));
        OwnerStep::WriteAll(scopes, self.below(2))
    }

    fn owners_scope(&mut self, id: u8) -> Scope {
        Scope(id, std::array::from_fn(|_| self.any_action()), None, 0)
    }

    fn owners_rule(&mut self) -> Rule {
        let action = self.any_action().unwrap_or(Action::Mark(3));
        match self.below(SLOTS + 1) {
            SLOTS => Rule(0, CATCH_ALL, action),
            slot => Rule(self.pick(&[0, 0, 1]), slot, action),
        }
    }

    /// As [`Self::action`], or one of those that a plain script leaves out.
    fn any_action(&mut self) -> Option<Action> {
        use Action::{Flagged, HardTimeout, IdleTimeout, Learn, SetOption};
        match self.below(4) {
            3 => Some(self.pick(&[
                SetOption,
                SetOption,
                Learn,
                Learn,
                HardTimeout,
                IdleTimeout,
                Flagged,
            ])),
            _ => self.action(),
        }
    }

    fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or_default()
    }

    fn below(&mut self, limit: u8) -> u8 {
        self.byte() % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    fn setup(&mut self) -> Setup {
        use Owner::{Cookie, Exclusive, OwnFlows};
        Setup {
            owner: self.pick(&[Cookie, Cookie, Exclusive, OwnFlows]),
            monitor: match self.below(10) {
                8 => Monitor::TurnedOff,
                9 => Monitor::Lacking,
                _ => Monitor::On,
            },
            database: self.below(2) == 0,
            audits: self.below(4) == 3,
            jitter: self.byte(),
            mode: Mode::Usual,
            standalone: false,
            small_socket: false,
            full_reports: matches!(self.kind, Kind::Extended | Kind::Guard),
        }
    }

    fn progress(&mut self) -> Option<Step> {
        use Point::{Barrier, Commit, Dump, Member, MeterMod};
        Some(match self.below(16) {
            0..3 => return None,
            3..7 => Step::Pump(self.below(24)),
            7..12 => {
                Step::PumpTo(self.pick(&[Dump, MeterMod, Member, Member, Barrier, Commit, Commit]))
            }
            12..14 => Step::Wait(1),
            14 => Step::Wait(self.pick(&DELAYS)),
            _ => Step::Settle,
        })
    }

    fn link(&mut self) -> Link {
        self.pick(&[Link::Switch, Link::Switch, Link::Database])
    }

    fn fault(&mut self) -> Step {
        match self.below(10) {
            0..2 => Step::Cut(self.link()),
            2..4 => Step::CutAfterWriting(self.link()),
            4 => Step::Stall(Lane::To(self.link()), self.pick(&DELAYS)),
            5 => Step::Stall(Lane::From(self.link()), self.pick(&DELAYS)),
            6 => Step::Stall(Lane::Reconfiguration, self.pick(&DELAYS) * 4),
            7 => Step::Freeze(self.pick(&DELAYS)),
            8 => Step::Outside(Event::ExpireBundle),
            _ => Step::Crash,
        }
    }

    fn event(&mut self) -> Event {
        match self.below(28) {
            0..4 => Event::WriteForeign(self.rivals_rule()),
            4..7 => Event::WriteOurs(self.rivals_rule()),
            7..10 => Event::Delete(self.rivals_rule()),
            10 => Event::WriteGroup(self.pick(&[1, 2, FOREIGN_GROUP])),
            11 => Event::DeleteGroup(self.pick(&[1, 2, 3])),
            12 => Event::DeleteMeter(self.pick(&[1, 2, 3])),
            13..15 => Event::Flush,
            15 => Event::RestartSwitch,
            16 => Event::RestartDatabase,
            17..19 => Event::PauseMonitor,
            19 => Event::ResumeMonitor,
            20..22 => Event::ExpireBundle,
            22 => Event::Limit(Some(self.below(5)).filter(|&limit| limit > 0)),
            23..26 => Event::Plug(self.plain_port(), FIRST_NUMBER + u16::from(self.below(4))),
            26 => Event::Unplug(self.pick(&Port::ALL)),
            _ => Event::Break(self.plain_port()),
        }
    }

    fn plain_port(&mut self) -> Port {
        self.pick(&Port::PLAIN)
    }

    fn rivals_rule(&mut self) -> Rule {
        use Action::{Group, Mark, Meter};
        let scope = self.pick(&[0, 0, 0, 1, HOLDING_SCOPE]);
        let action = self.pick(&[Mark(0), Mark(9), Mark(9), Group, Meter]);
        Rule(scope, self.below(SLOTS), action)
    }

    fn submit(&mut self) -> Step {
        let ids = self.pick::<&[u8]>(&[&[0], &[0], &[0, 1], &[1], &[HOLDING_SCOPE]]);
        Step::Submit(ids.iter().map(|&id| self.scope(id)).collect())
    }

    fn scope(&mut self, id: u8) -> Scope {
        let actions = std::array::from_fn(|_| match self.kind {
            Kind::Extended => self.any_action(),
            _ => self.action(),
        });
        let flaw = match self.below(16) {
            14 => Some(Action::RefusedAtAdd),
            15 => Some(Action::RefusedAtCommit),
            _ => None,
        };
        Scope(id, actions, flaw, self.below(2))
    }

    fn action(&mut self) -> Option<Action> {
        Some(match self.below(16) {
            0..5 => return None,
            5..9 => Action::Mark(0),
            9 => Action::Mark(1),
            10 => Action::Output(self.plain_port()),
            11 => Action::Flood,
            12 => Action::Group,
            13 => Action::Meter,
            14 if self.tunnels => Action::Output(self.pick(&Port::TUNNELS)),
            _ => Action::Mark(2),
        })
    }
}
