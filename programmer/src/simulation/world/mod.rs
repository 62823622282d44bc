//! Plays a script: moves messages and the clock, and shows the oracle everything.

mod client;

use std::time::{Duration, Instant};

use bytes::Bytes;
pub(super) use client::Tamper;

use super::agent::Agent;
use super::knowledge::Tick;
use super::oracle::Oracle;
use super::ovs::Ovs;
use super::rules::{HOLDING_SCOPE, Scope};
use super::script::{Event, Lane, Link, Point, Setup, Step};
use super::verdict::{Broken, Verdict};
use super::wire::{Inbound, Outbound, Wire};

const LINKS: [Link; 2] = [Link::Switch, Link::Database];
const LANES: [Lane; 5] = [
    Lane::From(Link::Database),
    Lane::To(Link::Database),
    Lane::Reconfiguration,
    Lane::From(Link::Switch),
    Lane::To(Link::Switch),
];
const RECONNECT_DELAY: Duration = Duration::from_millis(10);
const BUNDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// Covers the product's longest wait for a configuration, and then its longest retry.
const CONVERGENCE_LIMIT: Duration = Duration::from_secs(95);
/// More deliveries than this within one step are a loop.
const MOST_MOVES: usize = 5_000;

pub(super) struct World<'a> {
    pub(super) tamper: Option<&'a mut dyn Tamper>,
    /// Every message that either end read, if a test wants them.
    pub(super) transcript: Option<&'a mut Vec<(Lane, Bytes)>>,
    setup: Setup,
    ovs: &'a mut dyn Ovs,
    agent: Agent,
    oracle: Oracle,
    wires: [Wire; 2],
    stalls: Vec<(Lane, Instant)>,
    jitter: Option<fastrand::Rng>,
    now: Instant,
    tick: Tick,
    bundle_used: Instant,
    moves: usize,
    writes: usize,
}

impl<'a> World<'a> {
    pub(super) fn new(setup: Setup, ovs: &'a mut dyn Ovs) -> Self {
        let now = Instant::now();
        Self {
            tamper: None,
            transcript: None,
            agent: Agent::new(setup),
            oracle: Oracle::new(setup.owner, ovs.ports(Link::Switch)),
            wires: Default::default(),
            stalls: Vec::new(),
            jitter: (setup.jitter > 0).then(|| fastrand::Rng::with_seed(setup.jitter.into())),
            tick: 1,
            bundle_used: now,
            moves: 0,
            writes: 0,
            setup,
            ovs,
            now,
        }
    }

    /// After the steps it must converge, and then leave the bridge alone through a reconnection.
    pub(super) fn play(mut self, steps: &[Step]) -> Verdict {
        self.start(&[]);
        for step in steps.iter().chain([&Step::Settle]) {
            self.moves = 0;
            self.step(step)?;
            self.turn()?;
        }
        let ports = self.ovs.ports(Link::Switch);
        let allowed = match self
            .oracle
            .expects_writes(&self.ovs.switch().bridge, &ports)
        {
            true => usize::MAX,
            false => self.writes,
        };
        self.close(Link::Switch);
        self.run_until(self.now + RECONNECT_DELAY, |_| false)?;
        if self.writes > allowed {
            return Err(Broken::NeedlessWrite);
        }
        self.converged().map_err(Broken::Divergence)
    }

    fn step(&mut self, step: &Step) -> Verdict {
        let after = |millis: u32| self.now + Duration::from_millis(millis.into());
        match *step {
            Step::Submit(ref scopes) => self.submit(scopes),
            Step::Pump(count) => (0..count).try_for_each(|_| self.pump().map(drop))?,
            Step::PumpTo(point) => while !self.wire(Link::Switch).is_at(point) && self.pump()? {},
            Step::Wait(millis) => self.run_until(after(millis), |_| false)?,
            Step::Freeze(millis) => self.pass_time(after(millis))?,
            Step::Stall(lane, millis) => self.stalls.push((lane, after(millis))),
            Step::Cut(link) => {
                self.wire(link).lose_unread();
                self.close(link);
            }
            Step::CutAfterWriting(link) => self.close(link),
            Step::Crash => {
                self.agent = Agent::new(self.setup);
                let scopes = self.oracle.crashed();
                self.start(&scopes);
            }
            Step::Outside(event) => self.disturb(event)?,
            Step::Corrupt(link, offset, bits) => self.wire(link).corruption = Some((offset, bits)),
            Step::Settle => self.settle()?,
        }
        Ok(())
    }

    fn start(&mut self, scopes: &[Scope]) {
        let (held, tied): (Vec<_>, _) = scopes.iter().partition(|scope| scope.0 == HOLDING_SCOPE);
        for scopes in [tied, held].iter().filter(|scopes| !scopes.is_empty()) {
            self.submit(scopes);
        }
        self.agent.reconciler.start();
        self.wires[0].close(self.now);
        if self.setup.database {
            self.wires[1].close(self.now);
        }
    }

    fn submit(&mut self, scopes: &[Scope]) {
        let id = self.agent.submit(scopes);
        self.oracle.submitted(id, scopes);
    }

    fn settle(&mut self) -> Verdict {
        self.stalls.clear();
        self.disturb(Event::Limit(None))?;
        self.disturb(Event::ResumeMonitor)?;
        for link in LINKS {
            self.wire(link).corruption = None;
            if self.oracle.deceived {
                self.close(link);
            }
        }
        let limit = self.now + CONVERGENCE_LIMIT;
        self.run_until(limit, |world| world.converged().is_ok())?;
        self.converged().map_err(Broken::Divergence)
    }

    fn converged(&mut self) -> Result<(), String> {
        if self.wires.iter().any(|wire| wire.reconnect_at.is_some()) {
            return Err("it is not connected".to_owned());
        }
        let ports = self.ovs.ports(Link::Switch);
        self.oracle.converged(&self.ovs.switch().bridge, &ports)
    }

    fn run_until(&mut self, end: Instant, mut done: impl FnMut(&mut Self) -> bool) -> Verdict {
        loop {
            self.turn()?;
            while self.pump()? {}
            if self.now >= end || done(self) {
                return Ok(());
            }
            self.count_move()?;
            let stalls = self.stalls.iter().map(|&(_, until)| until);
            let reconnects = self.wires.iter().filter_map(|wire| wire.reconnect_at);
            let timers = stalls
                .chain(reconnects)
                .chain(self.agent.deadline(self.now));
            self.pass_time(timers.fold(end, Instant::min).max(self.now))?;
        }
    }

    fn pass_time(&mut self, now: Instant) -> Verdict {
        self.now = now;
        self.stalls.retain(|&(_, until)| until > now);
        if self.ovs.switch().has_bundle() && now >= self.bundle_used + BUNDLE_TIMEOUT {
            self.disturb(Event::ExpireBundle)?;
        }
        Ok(())
    }

    fn count_move(&mut self) -> Verdict {
        self.moves += 1;
        (self.moves < MOST_MOVES)
            .then_some(())
            .ok_or(Broken::BusyLoop)
    }

    fn wire(&mut self, link: Link) -> &mut Wire {
        &mut self.wires[link as usize]
    }

    fn port_source(&self) -> Link {
        LINKS[usize::from(self.setup.database)]
    }

    /// Zero without jitter.
    fn roll(&mut self, limit: usize) -> usize {
        self.jitter.as_mut().map_or(0, |rng| rng.usize(..limit))
    }

    fn close(&mut self, link: Link) {
        if self.wire(link).client.is_some() {
            self.agent.disconnect(link, self.now);
            self.wires[link as usize].close(self.now + RECONNECT_DELAY);
        }
    }

    /// Makes one delivery. Returns whether there was any to make.
    fn pump(&mut self) -> Result<bool, Broken> {
        let mut ready = Vec::with_capacity(LANES.len());
        for lane in LANES {
            let waiting = match lane {
                Lane::To(link) => !self.wire(link).outbound.is_empty(),
                Lane::From(link) => !self.wire(link).inbound.is_empty(),
                Lane::Reconfiguration => self.ovs.is_behind(),
            };
            if waiting && self.stalls.iter().all(|(stalled, _)| *stalled != lane) {
                ready.push(lane);
            }
        }
        if ready.is_empty() {
            return Ok(false);
        }
        self.count_move()?;
        match ready[self.roll(ready.len())] {
            Lane::To(link) => self.serve(link)?,
            Lane::Reconfiguration => {
                self.ovs.reconfigure();
                self.collect(Some(false))?;
            }
            Lane::From(link) => {
                self.deliver(link)?;
                // One read can bring several messages.
                while !self.wire(link).inbound.is_empty() && self.roll(4) == 1 {
                    self.deliver(link)?;
                }
                self.turn()?;
            }
        }
        Ok(true)
    }

    fn disturb(&mut self, event: Event) -> Verdict {
        if let Event::Plug(port, _) = event {
            // The port may be gone for a moment, even if it comes back under the same number.
            let mut ports = self.ovs.ports(self.port_source());
            ports.remove(&port);
            self.oracle.saw_ports(ports, self.tick + 1, false)?;
        }
        self.ovs.disturb(event);
        let changes = std::mem::take(&mut self.ovs.switch().journal);
        self.oracle.saw_meddling(changes, self.tick + 1);
        self.collect(Some(false))?;
        let wire = match event {
            Event::RestartSwitch => self.wire(Link::Switch),
            Event::RestartDatabase => self.wire(Link::Database),
            _ => return Ok(()),
        };
        wire.answer(Inbound::Close);
        wire.server = None;
        Ok(())
    }

    /// Has a server read what is next on its wire.
    fn serve(&mut self, link: Link) -> Verdict {
        let mut ports_ours = None;
        match self.wire(link).outbound.pop_front() {
            Some(Outbound::Connect(number)) => {
                self.wire(link).server = Some(number);
                self.ovs.connect(link);
            }
            Some(Outbound::Message(bytes, point, promise)) if self.wire(link).server.is_some() => {
                self.ovs.send(link, &bytes);
                self.record(Lane::To(link), &bytes);
                if matches!(point, Some(Point::Open | Point::Member)) {
                    self.bundle_used = self.now;
                }
                if let Some(promise) = promise {
                    let wire = &self.wires[0];
                    let switch = self.ovs.switch();
                    let monitored = switch.is_paused() == Some(false) && wire.client == wire.server;
                    let changes = std::mem::take(&mut switch.journal);
                    (self.oracle).saw_write(&promise, &changes, &switch.bridge, monitored)?;
                }
                ports_ours = (link == Link::Database).then_some(true);
            }
            Some(Outbound::Close) => {
                self.wire(link).server = None;
                self.ovs.disconnect(link);
            }
            _ => {}
        }
        self.collect(ports_ours)
    }

    /// Takes what the servers have written. If the ports may have changed, says whether we did it.
    fn collect(&mut self, ports_ours: Option<bool>) -> Verdict {
        self.tick += 1;
        for link in LINKS {
            for message in self.ovs.receive(link) {
                self.wires[link as usize].answer(Inbound::Message(message, self.tick, 0));
            }
        }
        ports_ours.map_or(Ok(()), |ours| {
            self.oracle
                .saw_switch_ports(self.ovs.ports(Link::Switch), self.tick);
            let ports = self.ovs.ports(self.port_source());
            self.oracle.saw_ports(ports, self.tick, ours)
        })
    }
}
