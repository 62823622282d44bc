//! Plays a script: moves messages and the clock, and shows the oracle everything.

use std::time::{Duration, Instant};

use bytes::Bytes;
use ofproto::message::{Frame, Message, ReplyBody};

use super::agent::{Agent, Hangup, Output};
use super::guard_oracle::{GuardOracle, Origin};
use super::knowledge::Tick;
use super::oracle::Oracle;
use super::ovs::Ovs;
use super::owner::BridgeOwner;
use super::record::Record;
use super::rules::{HIDDEN_TABLE, HOLDING_SCOPE, Scope};
use super::script::{Event, Lane, Link, Mode, OwnerStep, Point, Request, Setup, Step};
use super::verdict::{Broken, Verdict};
use super::wire::{Inbound, Outbound, Wire, frame, point_of};
use crate::State;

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
/// A guard waits for no configuration, so this need only cover its longest retry.
const GUARD_CONVERGENCE_LIMIT: Duration = Duration::from_secs(35);
/// More deliveries than this within one step are a loop.
const MOST_MOVES: usize = 5_000;

/// A guard compares times, so nothing that another program does may happen in no time at all.
const MOMENT: Duration = Duration::from_micros(100);

/// Stands between the product and the wire, to make it act as if it had a bug.
pub(super) trait PlantedBug {
    /// What the product reads in place of a message.
    fn read(&mut self, _: Link, message: Bytes) -> Option<Bytes> {
        Some(message)
    }
    /// What the switch gets in place of a message, and what the product is told at once.
    fn write(&mut self, message: Frame) -> (Option<Frame>, Option<Bytes>) {
        (Some(message), None)
    }
}

pub(super) struct World<'a> {
    pub(super) bug: Option<&'a mut dyn PlantedBug>,
    pub(super) record: Record<'a>,
    setup: Setup,
    ovs: &'a mut dyn Ovs,
    agent: Agent,
    oracle: Oracle,
    /// It judges in place of the other oracle when the product is a guard.
    guard_oracle: Option<GuardOracle>,
    owner: BridgeOwner,
    /// Whether the caller has paused the product.
    paused: bool,
    /// The requests that wait for an answer.
    questions: Vec<Request>,
    wires: [Wire; 2],
    stalls: Vec<(Lane, Instant)>,
    jitter: Option<fastrand::Rng>,
    began: Instant,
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
            bug: None,
            record: Record::default(),
            guard_oracle: (setup.is_guard())
                .then(|| GuardOracle::new(setup, ovs.ports(Link::Switch))),
            owner: BridgeOwner::default(),
            paused: false,
            questions: Vec::new(),
            began: now,
            agent: Agent::new(setup),
            oracle: Oracle::new(setup, ovs.ports(Link::Switch)),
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
        self.show_outside_change(Origin::Intent);
        self.start(&[]);
        for step in steps.iter().chain([&Step::Settle]) {
            self.moves = 0;
            self.record.step(step);
            self.step(step)?;
            self.turn()?;
        }
        let ports = self.ovs.ports(Link::Switch);
        let bridge = &self.ovs.switch().bridge;
        let expects_writes = match &self.guard_oracle {
            Some(oracle) => oracle.expects_writes(bridge),
            None => self.oracle.expects_writes(bridge, &ports),
        };
        let writes = self.writes;
        self.close(Link::Switch);
        self.run_until(self.now + RECONNECT_DELAY, |_| false)?;
        if self.setup.is_guard() {
            self.settle()?;
        }
        if self.writes > writes && !expects_writes {
            return Err(Broken::NeedlessWrite);
        }
        self.converged()
    }

    fn step(&mut self, step: &Step) -> Verdict {
        if self.setup.is_guard() && matches!(step, Step::ByOwner(_) | Step::Outside(_)) {
            self.pass_time(self.now + MOMENT)?;
        }
        let after = |millis: u32| self.now + Duration::from_millis(millis.into());
        match *step {
            Step::Submit(ref scopes) => self.submit(scopes),
            Step::Ask(request) => self.ask(request),
            Step::ByOwner(ref step) => self.run_owner(step)?,
            Step::Pump(count) => (0..count).try_for_each(|_| self.pump().map(drop))?,
            Step::PumpTo(point) => while !self.wire(Link::Switch).is_at(point) && self.pump()? {},
            Step::Wait(millis) => self.run_until(after(millis), |_| false)?,
            Step::Freeze(millis) => {
                let end = after(millis);
                self.interrupt_calm();
                self.pass_time(end)?;
            }
            Step::Stall(lane, millis) => self.stalls.push((lane, after(millis))),
            Step::Cut(link) => {
                self.wire(link).lose_unread();
                self.close(link);
            }
            Step::CutAfterWriting(link) => self.close(link),
            Step::Crash => self.crash(),
            Step::Restart => {
                if let Some(saved) = self.agent.shut_down(self.now) {
                    self.record.output(&saved);
                }
                self.crash();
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
        self.agent.start();
        self.wires[0].close(self.now);
        if self.setup.database {
            self.wires[1].close(self.now);
        }
    }

    fn submit(&mut self, scopes: &[Scope]) {
        let id = self.agent.submit(scopes);
        self.oracle.submitted(id, scopes);
    }

    fn crash(&mut self) {
        self.agent.crash();
        self.questions.clear();
        self.paused = false;
        if let Some(oracle) = &mut self.guard_oracle {
            oracle.crashed(&self.ovs.switch().bridge);
        }
        let scopes = self.oracle.crashed();
        self.start(&scopes);
    }

    fn ask(&mut self, request: Request) {
        self.agent.request(request, self.now);
        match request {
            Request::Status | Request::Dump => self.questions.push(request),
            Request::Pause => self.paused = true,
            Request::Resume => self.paused = false,
        }
        if let (Request::Status, Some(oracle)) = (request, &mut self.guard_oracle) {
            oracle.asked_for_status();
        }
    }

    fn run_owner(&mut self, step: &OwnerStep) -> Verdict {
        let origin = match step {
            OwnerStep::DeleteAll => Origin::Wipe,
            _ => Origin::Intent,
        };
        let switch = self.ovs.switch();
        for edits in self.owner.edits(step, &switch.bridge, &switch.ports) {
            self.ovs.edit(edits);
            self.show_outside_change(origin);
            self.collect(None)?;
        }
        Ok(())
    }

    /// Shows the oracle what the switch has done for anyone but the product.
    fn show_outside_change(&mut self, origin: Origin) {
        let switch = self.ovs.switch();
        let changes = std::mem::take(&mut switch.journal);
        match &mut self.guard_oracle {
            Some(_) if changes.is_empty() && origin == Origin::Intent => {}
            Some(oracle) => {
                let (bridge, seems_empty) = (&switch.bridge, switch.seems_empty());
                let (owner, monitored) = (&self.owner, switch.is_paused() == Some(false));
                oracle.saw_outside_change(origin, &changes, owner, bridge, seems_empty, monitored);
            }
            None => self.oracle.saw_outside_change(changes, self.tick + 1),
        }
    }

    fn interrupt_calm(&mut self) {
        if let Some(oracle) = &mut self.guard_oracle {
            oracle.interrupt_calm();
        }
    }

    /// Call this when there is nothing left to deliver.
    fn note_calm(&mut self) {
        let switch = self.ovs.switch();
        let is_calm = self.stalls.is_empty()
            && !self.paused
            && switch.is_paused() != Some(true)
            && self.wires.iter().all(|wire| wire.reconnect_at.is_none());
        match &mut self.guard_oracle {
            Some(oracle) if is_calm => oracle.saw_calm(&switch.bridge, self.now),
            _ => self.interrupt_calm(),
        }
    }

    fn settle(&mut self) -> Verdict {
        self.stalls.clear();
        if self.paused {
            self.ask(Request::Resume);
        }
        self.disturb(Event::Limit(None))?;
        self.disturb(Event::ResumeMonitor)?;
        for link in LINKS {
            self.wire(link).corruption = None;
            if self.oracle.read_corruption {
                self.close(link);
            }
        }
        let limit = if self.setup.is_guard() {
            GUARD_CONVERGENCE_LIMIT
        } else {
            CONVERGENCE_LIMIT
        };
        self.run_until(self.now + limit, |world| world.converged().is_ok())?;
        self.converged()
    }

    fn converged(&mut self) -> Verdict {
        if self.wires.iter().any(|wire| wire.reconnect_at.is_some()) {
            return Err(Broken::Divergence("it is not connected".to_owned()));
        }
        if let Some(request) = self.questions.first() {
            return Err(Broken::Divergence(format!("{request:?} has no answer")));
        }
        let ports = self.ovs.ports(Link::Switch);
        let bridge = &self.ovs.switch().bridge;
        match &self.guard_oracle {
            Some(oracle) => oracle.converged(bridge),
            None => (self.oracle.converged(bridge, &ports)).map_err(Broken::Divergence),
        }
    }

    fn run_until(&mut self, end: Instant, mut done: impl FnMut(&mut Self) -> bool) -> Verdict {
        loop {
            self.turn()?;
            while self.pump()? {}
            self.note_calm();
            if self.now >= end || done(self) {
                return Ok(());
            }
            self.count_move()?;
            let expiry = self.ovs.switch().next_expiry().map(|at| self.began + at);
            let stalls = self.stalls.iter().map(|&(_, until)| until);
            let reconnects = self.wires.iter().filter_map(|wire| wire.reconnect_at);
            let timers = stalls
                .chain(reconnects)
                .chain(expiry)
                .chain(self.agent.deadline(self.now));
            self.pass_time(timers.fold(end, Instant::min).max(self.now))?;
        }
    }

    fn pass_time(&mut self, now: Instant) -> Verdict {
        self.now = now;
        let elapsed = now - self.began;
        self.record.set_time(elapsed);
        self.oracle.set_time(elapsed);
        self.ovs.switch().set_time(elapsed);
        if (self.ovs.switch().next_expiry()).is_some_and(|at| at <= elapsed) {
            self.disturb(Event::ExpireFlows)?;
        }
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
            self.record.connection(link, "closed");
            self.agent.disconnect(link, self.now);
            match &mut self.guard_oracle {
                Some(oracle) if link == Link::Switch => {
                    oracle.disconnected(&self.ovs.switch().bridge)
                }
                _ => self.interrupt_calm(),
            }
            self.wires[link as usize].close(self.now + RECONNECT_DELAY);
        }
    }

    /// Makes one delivery. Returns whether there was any to make.
    fn pump(&mut self) -> Result<bool, Broken> {
        self.ovs.switch().set_unread(self.wires[0].inbound.len());
        if self.ovs.switch().is_ready_to_resume() {
            self.disturb(Event::ResumeMonitor)?;
        }
        let mut ready = Vec::with_capacity(LANES.len());
        for lane in LANES {
            let waiting = match lane {
                Lane::To(Link::Switch) if !self.ovs.switch().is_reading() => false,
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
            Lane::To(link) => {
                self.serve(link)?;
                if self.setup.small_socket {
                    self.turn()?;
                }
            }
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
        match (event, &mut self.guard_oracle) {
            (Event::Plug(..) | Event::Unplug(_) | Event::Break(_), Some(oracle)) => {
                oracle.ports_may_change()
            }
            (Event::PauseMonitor, _) => self.interrupt_calm(),
            _ => {}
        }
        self.ovs.disturb(event);
        let is_stalled = |&(lane, _): &(Lane, Instant)| lane == Lane::From(Link::Database);
        let database = &self.wires[1];
        let hears_database = self.setup.database
            && database.server.is_some()
            && database.client == database.server
            && !self.stalls.iter().any(is_stalled);
        self.show_outside_change(match event {
            Event::Flush if hears_database => Origin::Flush,
            Event::Flush => Origin::Wipe,
            Event::RestartSwitch | Event::ExitSwitch => Origin::Restart,
            _ => Origin::Intent,
        });
        self.collect(Some(false))?;
        let wire = match event {
            Event::RestartSwitch | Event::ExitSwitch => self.wire(Link::Switch),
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
                if matches!(point, Some(Point::Open | Point::Member)) {
                    self.bundle_used = self.now;
                }
                if let Some(promise) = promise {
                    let wire = &self.wires[0];
                    let switch = self.ovs.switch();
                    let monitored = switch.is_paused() == Some(false) && wire.client == wire.server;
                    let changes = std::mem::take(&mut switch.journal);
                    match &mut self.guard_oracle {
                        Some(oracle) => oracle.saw_write(&changes, &self.owner, monitored)?,
                        None => (self.oracle).saw_write(
                            &promise,
                            &changes,
                            &switch.bridge,
                            monitored,
                        )?,
                    }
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
        self.ovs.switch().set_unread(self.wires[0].inbound.len());
        let Some(ours) = ports_ours else {
            return Ok(());
        };
        let actual = self.ovs.ports(Link::Switch);
        match &mut self.guard_oracle {
            Some(oracle) => oracle.saw_ports(actual, &self.ovs.switch().bridge, self.tick),
            None => self.oracle.saw_switch_ports(actual, self.tick),
        }
        let ports = self.ovs.ports(self.port_source());
        self.oracle.saw_ports(ports, self.tick, ours)
    }

    /// Has the product read the next message, or a piece of it.
    fn deliver(&mut self, link: Link) -> Verdict {
        let Some(Inbound::Message(message, tick, read)) = self.wire(link).inbound.pop_front()
        else {
            self.close(link);
            return Ok(());
        };
        let mut piece = Some(message.slice(read..));
        if self.bug.is_none() && self.roll(8) == 1 {
            let end = read + self.roll(message.len() - read);
            piece = Some(message.slice(read..end));
            (self.wire(link).inbound).push_front(Inbound::Message(message, tick, end));
        } else {
            self.note_read(link, &message, tick);
            if let Some(bug) = &mut self.bug {
                piece = bug.read(link, message);
            }
        }
        let mut piece = Vec::from(piece.unwrap_or_default());
        if let Some((offset, bits)) = self.wire(link).corruption.take_if(|_| !piece.is_empty()) {
            let at = usize::from(offset) % piece.len();
            piece[at] ^= bits;
            self.oracle.read_corruption = true;
        }
        match self.agent.read(link, &piece, self.now) {
            Err(error) if !self.oracle.read_corruption => {
                return Err(Broken::NeedlessDisconnect(error));
            }
            Err(_) => self.close(link),
            Ok(()) => {}
        }
        self.drain()
    }

    /// Tells the oracle what the product can know, now that it reads a message written at `tick`.
    fn note_read(&mut self, link: Link, message: &Bytes, tick: Tick) {
        self.record.message(Lane::From(link), message);
        let known = self.wire(link).read_up_to(tick);
        if link == Link::Switch {
            let frame = frame(message);
            let message = frame.message().expect("a valid reply");
            self.oracle.read(&message, known);
            if let (Message::MultipartReply(reply), Some(oracle)) =
                (message, &mut self.guard_oracle)
                && matches!(reply.body(), ReplyBody::Ports(_))
            {
                oracle.read_port_list(tick);
            }
        }
        // The database's handshake says nothing of ports.
        let has_ports = || (message.windows(6)).any(|text| text == b"ofport" || text == b"delete");
        if link == self.port_source()
            && (link == Link::Switch || self.agent.has_read_database() && has_ports())
        {
            self.oracle.knowledge.heard_of_ports = known;
        }
    }

    /// Lets the product act on what it has read, and on the time.
    fn turn(&mut self) -> Verdict {
        let now = self.now;
        for link in LINKS {
            if self.wire(link).reconnect_at.is_some_and(|at| at <= now) {
                self.record.connection(link, "opened");
                self.wire(link).connect();
                self.agent.connect(link, now);
                if link == Link::Switch {
                    self.oracle.connected(self.tick);
                }
            }
        }
        if self.agent.database_timed_out(now) {
            self.close(Link::Database);
        }
        loop {
            match self.agent.advance(now) {
                Ok(()) => {}
                Err(Hangup::Fault(fault)) if !self.oracle.read_corruption => {
                    return Err(Broken::NeedlessDisconnect(fault));
                }
                Err(_) => self.close(Link::Switch),
            }
            self.drain()?;
            if !self.agent.take_more_to_do() {
                break;
            }
            self.count_move()?;
        }
        if let Some(saved) = self.agent.save(false, now) {
            self.record.output(&saved);
        }
        if self.wire(Link::Switch).is_quiet() {
            self.oracle.knowledge.rested();
        }
        Ok(())
    }

    /// Takes all that the product has to say, as far as the socket has room.
    fn drain(&mut self) -> Verdict {
        while let Some(output) = self.agent.poll_output(self.now) {
            self.record.output(&output);
            self.judge_output(output)?;
        }
        for message in self.agent.messages_for_database() {
            self.record.message(Lane::To(Link::Database), &message);
            let message = Outbound::Message(message, None, None);
            self.wire(Link::Database).outbound.push_back(message);
        }
        while !self.setup.small_socket || self.wires[0].outbound.is_empty() {
            let frames = self.agent.messages_for_switch(self.now);
            if frames.is_empty() {
                break;
            }
            frames.into_iter().try_for_each(|it| self.transmit(it))?;
        }
        Ok(())
    }

    fn judge_output(&mut self, output: Output) -> Verdict {
        match output {
            Output::Status(_) => self.questions.retain(|it| *it != Request::Status),
            Output::Dump(_) => self.questions.retain(|it| *it != Request::Dump),
            _ => {}
        }
        let bridge = &self.ovs.switch().bridge;
        match (output, &mut self.guard_oracle) {
            (Output::Status(status), Some(oracle)) => {
                oracle.told_status(status.state() == State::InSync)
            }
            (Output::Status(status), None) if status.state() == State::InSync => {
                self.oracle.told_in_sync(bridge)
            }
            (Output::Event(crate::Event::Synced(report)), None) => {
                self.oracle.synced(report.held(), bridge)
            }
            (Output::Settled(id, result), None) => {
                (self.oracle).settled(id, result.map(|report| report.held()), bridge)
            }
            _ => Ok(()),
        }
    }

    fn transmit(&mut self, frame: Frame) -> Verdict {
        self.record
            .message(Lane::To(Link::Switch), frame.as_bytes());
        let (frame, answer) = match &mut self.bug {
            Some(bug) => bug.write(frame),
            None => (Some(frame), None),
        };
        if let Some(frame) = frame {
            let message = frame.message().expect("a valid request");
            let point = point_of(&message);
            point.inspect(|&point| self.oracle.knowledge.wrote(point));
            let writes = matches!(point, Some(Point::Commit | Point::MeterMod))
                || matches!(message, Message::FlowMod(_) | Message::GroupMod(_));
            if writes && self.setup.mode == Mode::Observe {
                return Err(Broken::Trespass(format!("an observer sent {message}")));
            }
            if let Message::BundleAdd(add) = message
                && let Ok(Message::FlowMod(change)) = add.message()
                && change.flow().table() == HIDDEN_TABLE
                && !self.oracle.read_corruption
            {
                return Err(Broken::Trespass(change.flow().to_string()));
            }
            self.writes += usize::from(writes || point == Some(Point::Member));
            let promise = writes.then(|| self.oracle.promise(point));
            let item = Outbound::Message(frame.as_bytes().to_vec().into(), point, promise);
            self.wire(Link::Switch).outbound.push_back(item);
        }
        answer.map_or(Ok(()), |answer| {
            (self.agent.read(Link::Switch, &answer, self.now)).map_err(Broken::NeedlessDisconnect)
        })
    }
}
