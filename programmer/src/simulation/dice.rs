//! Reads any bytes as a script.

use super::rules::{Action, FIRST_NUMBER, FOREIGN_GROUP, HOLDING_SCOPE, Port, Rule, SLOTS, Scope};
use super::script::{Event, Lane, Link, Monitor, Owner, Point, Script, Setup, Step};

const MOST_STEPS: usize = 200;
/// On both sides of each of the product's timers, and of the bundle timeout.
const DELAYS: [u32; 8] = [1, 20, 150, 600, 1_200, 5_500, 11_000, 17_000];

struct Dice<'a> {
    bytes: std::slice::Iter<'a, u8>,
    tunnels: bool,
}

impl Script {
    pub(super) fn from_bytes(bytes: &[u8], corrupting: bool) -> Self {
        let (bytes, tunnels) = (bytes.iter(), false);
        let mut dice = Dice { bytes, tunnels };
        let setup = dice.setup();
        dice.tunnels = setup.database && setup.owner != Owner::OwnFlows;
        let mut steps = vec![dice.submit()];
        while dice.bytes.len() > 0 && steps.len() < MOST_STEPS {
            steps.extend(dice.progress());
            steps.push(match dice.below(20) {
                0..6 => dice.submit(),
                19 if corrupting => {
                    let offset = u16::from_be_bytes([dice.byte(), dice.byte()]);
                    Step::Corrupt(dice.link(), offset, dice.byte())
                }
                6..15 => Step::Outside(dice.event()),
                _ => dice.fault(),
            });
        }
        Self { setup, steps }
    }
}

impl Dice<'_> {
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
        let actions = std::array::from_fn(|_| self.action());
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
