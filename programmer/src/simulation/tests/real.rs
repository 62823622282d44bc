//! The same scripts against the real daemons. The model switch runs beside them, and has to give
//! the same replies and hold the same flows after every step.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use ofproto::Ruleset;
use ofproto::message::{Frame, Message};
use ovs_sandbox::{Daemon, Sandbox, wait_until};
use ovsdb_proto::frame::Framer;

use super::findings::{self, PLAIN, submit, submit_flawed};
use super::known_faults::is_known_to_fail;
use super::planted::Deaf;
use super::summary::{BALLAST_TABLE, summary};
use super::{script, seeds};
use crate::simulation::edit::Modification;
use crate::simulation::ovs::Ovs;
use crate::simulation::rules::Action::{
    Flagged, HardTimeout, IdleTimeout, Learn, Mark, RefusedAtAdd, SetOption,
};
use crate::simulation::rules::{
    BRIDGE, Item, OURS, Port, Ports, Rule, SMALL_TABLE, THEIRS, learn_action,
};
use crate::simulation::script::{Event, Kind, Link, Monitor, OwnerStep, Point, Script, Step};
use crate::simulation::switch::Switch;
use crate::simulation::verdict::Broken;
use crate::simulation::wire::{encode, frame, point_of};
use crate::simulation::world::World;

/// The switch stops reading at 100 unread replies.
const MOST_UNREAD: usize = 80;
const PATIENCE: Duration = Duration::from_secs(60);
const DATABASE_ECHO: &[u8] = br#"{"id":"sync","method":"echo","params":[]}"#;

struct Real {
    ovs: Sandbox,
    model: Switch,
    sockets: [Option<(UnixStream, BytesMut)>; 2],
    received: [Vec<Bytes>; 2],
    /// What the model has said and the switch has yet to.
    expected: Vec<Bytes>,
    ports: Ports,
    /// Whether the product reads the model's replies, once they are found to be the switch's. A
    /// guard has to, as the ages of real flows do not follow the fake clock.
    model_speaks: bool,
    has_controller: bool,
    nudges: u32,
}

impl Real {
    fn start() -> Self {
        let ovs = Sandbox::start().unwrap();
        ovs.add_bridge(BRIDGE).unwrap();
        // The model speaks only this version.
        (ovs.vsctl(["set", "Bridge", BRIDGE, "protocols=OpenFlow13"])).unwrap();
        for port in Port::PLAIN {
            (ovs.add_port(BRIDGE, port.name(), port.first_number())).unwrap();
        }
        let mut real = Self {
            ovs,
            model: Switch::default(),
            sockets: [None, None],
            received: Default::default(),
            expected: Vec::new(),
            ports: Ports::new(),

            model_speaks: false,
            has_controller: false,
            nudges: 0,
        };
        real.set_bundle_timeout(3600);
        real.read_ports();
        real
    }

    fn vsctl(&self, command: &str) -> String {
        self.ovs.vsctl(command.split(' ')).unwrap()
    }

    fn set_bundle_timeout(&self, seconds: u32) {
        self.vsctl(&format!(
            "set Open_vSwitch . other_config:bundle-idle-timeout={seconds}"
        ));
    }

    /// Waits until the switch has acted on the database.
    fn read_ports(&mut self) {
        self.nudges += 1;
        self.vsctl(&format!(
            "set Open_vSwitch . external_ids:nudge={}",
            self.nudges
        ));
        let table = self.vsctl("--format=csv --no-headings --columns=name,ofport list Interface");
        let rows = table.lines().filter_map(|line| line.split_once(','));
        self.ports = rows
            .filter_map(|(name, number)| Some((Port::named(name)?, number.parse().ok())))
            .collect();
        self.model.set_ports(self.ports.clone());
    }

    fn plug(&self, port: Port, number: u16) {
        let holder = (self.ports.iter()).find(|(_, held)| **held == Some(number));
        let (name, vacated) = (port.name(), self.ports.get(&port).copied().flatten());
        if holder.is_none() && vacated.is_some() {
            self.vsctl(&format!("set Interface {name} ofport_request={number}"));
            return;
        }
        let holder = holder.map_or(port, |(holder, _)| *holder);
        self.vsctl(&format!(
            "--if-exists del-port {name} -- --if-exists del-port {}",
            holder.name()
        ));
        self.ovs.add_port(BRIDGE, name, number).unwrap();
        if let Some(vacated) = vacated.filter(|_| holder != port) {
            self.ovs.add_port(BRIDGE, holder.name(), vacated).unwrap();
        }
    }

    /// The switch may refuse it, and then the model must have too.
    fn try_ofctl(&self, verb: &str, what: impl ToString) {
        let _ = self
            .ovs
            .ofctl(["--strict", verb, BRIDGE, &what.to_string()]);
    }

    /// A modification that changes nothing is left out. The switch does not report one as a rule,
    /// but sometimes does if the flow has a `set_field` action.
    fn modify(&self, flow: &Item) {
        let changes = |old: &Item| {
            old.is_modifiable()
                && old.flow().map(|it| it.instructions()) != flow.flow().map(|it| it.instructions())
        };
        if (self.model.bridge.get(&flow.key())).is_some_and(|old| changes(old)) {
            let text = flow.to_string();
            let (_, actions) = text.split_once(" actions").unwrap();
            self.try_ofctl("mod-flows", format!("{} actions{actions}", key_text(flow)));
        }
    }

    fn is_paused(&self) -> bool {
        self.model.is_paused() == Some(true)
    }

    fn overfill_socket(&self) {
        // The monitor may leave out actions, so it is the matches that are large.
        let registers: String = (1..16).map(|n| format!("reg{n}=1/1,")).collect();
        let flow = |n| format!("table={BALLAST_TABLE},{registers}reg0={n},actions=drop\n");
        let flows: String = (0..2500).map(flow).collect();
        (self
            .ovs
            .ofctl_with_input(["add-flows", BRIDGE, "-"], &flows))
        .unwrap();
        let ballast = format!("table={BALLAST_TABLE}");
        self.ovs.ofctl(["del-flows", BRIDGE, &ballast]).unwrap();
    }

    fn open(&mut self, link: Link) {
        let path = [self.ovs.mgmt_socket(BRIDGE), self.ovs.db_socket()];
        let socket = UnixStream::connect(&path[link as usize]).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        self.sockets[link as usize] = Some((socket, BytesMut::new()));
    }

    fn write(&mut self, link: Link, bytes: &[u8]) {
        let (socket, _) = self.sockets[link as usize].as_mut().unwrap();
        (socket.write_all(bytes)).unwrap_or_else(|error| panic!("{link:?}: {error}"));
    }

    fn read(&mut self, link: Link) -> Bytes {
        let (socket, buffer) = self.sockets[link as usize].as_mut().unwrap();
        let mut framer = Framer::default();
        loop {
            let message = match link {
                Link::Switch => Frame::split(buffer)
                    .unwrap()
                    .map(|it| it.as_bytes().to_vec()),
                Link::Database => framer
                    .split(buffer)
                    .unwrap()
                    .map(|it| it.as_bytes().to_vec()),
            };
            if let Some(message) = message {
                return message.into();
            }
            let mut chunk = vec![0; 1 << 16];
            let length = socket.read(&mut chunk).unwrap();
            assert!(length > 0, "{link:?} hung up");
            buffer.extend_from_slice(&chunk[..length]);
        }
    }

    /// All that the server has to say, found by reading up to the reply to an echo.
    fn read_all(&mut self, link: Link) -> Vec<Bytes> {
        let echo = encode(u32::MAX, &Message::EchoRequest(&[]));
        self.write(link, [&echo[..], DATABASE_ECHO][link as usize]);
        let is_reply = |message: &Bytes| match link {
            Link::Switch => frame(message).xid() == u32::MAX,
            Link::Database => message.windows(6).any(|text| text == br#""sync""#),
        };
        let messages = std::iter::repeat_with(|| self.read(link));
        messages.take_while(|message| !is_reply(message)).collect()
    }

    /// Holds the model to what the switch has said, given what has been read of that.
    ///
    /// A pause lasts only while nothing is read, so meanwhile the model speaks for the switch.
    fn compare_replies(&mut self, mut replies: Vec<Bytes>, was_paused: bool) {
        let predicted = std::mem::take(&mut self.model.output);
        self.expected.extend(predicted.iter().cloned());
        if !self.is_paused() {
            if self.sockets[0].is_some() {
                replies.extend(self.read_all(Link::Switch));
            }
            let expected = std::mem::take(&mut self.expected);
            assert_eq!(
                summary(&expected),
                summary(&replies),
                "the model, and the switch"
            );
        }
        let stands_in = self.model_speaks || was_paused || self.is_paused();
        self.received[0].extend(if stands_in { predicted } else { replies });
        if self.expected.len() > MOST_UNREAD {
            self.disturb(Event::ResumeMonitor);
        }
    }

    fn compare_bridges(&self) {
        let dump = |verb| self.ovs.ofctl(["--no-names", verb, BRIDGE]).unwrap();
        let text = ["dump-flows", "dump-groups", "dump-meters"]
            .map(dump)
            .concat();
        let (flows, groups, meters, _) = text.parse::<Ruleset>().unwrap().into_parts();
        let mut found: Vec<Item> = (flows.into_iter().map(Item::Flow))
            .chain(groups.into_iter().map(Item::Group))
            .chain(meters.into_iter().map(Item::Meter))
            .collect();
        found.sort_by_key(Item::key);
        // TLV mappings are compared whenever the product reads them.
        let is_dumped = |item: &&Item| !matches!(item, Item::Mapping(_));
        let modelled = self
            .model
            .bridge
            .values()
            .map(|item| &**item)
            .filter(is_dumped);
        assert!(
            modelled.eq(&found),
            "the model has {:#?}, the switch {text}",
            self.model.bridge.values()
        );
    }

    fn follow_database(&mut self) {
        if self.sockets[1].is_some() {
            let messages = self.read_all(Link::Database);
            self.received[1].extend(messages);
        }
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        for daemon in [Daemon::Database, Daemon::Switch]
            .into_iter()
            .filter(|_| std::thread::panicking())
        {
            println!("{}", self.ovs.log(daemon).unwrap_or_default());
        }
    }
}

impl Ovs for Real {
    /// The switch drops a connection whose hello is a second late, so that one opens with its hello.
    fn connect(&mut self, link: Link) {
        if link == Link::Database {
            return self.open(link);
        }
        self.model.connect();
        self.received[0].append(&mut self.model.output);
    }

    fn disconnect(&mut self, link: Link) {
        self.sockets[link as usize] = None;
        if link == Link::Switch {
            self.model.disconnect();
            self.expected.clear();
        }
    }

    fn send(&mut self, link: Link, message: &[u8]) {
        let greets = self.sockets[link as usize].is_none();
        if greets {
            self.open(link);
        }
        self.write(link, message);
        if link == Link::Database {
            self.follow_database();
            if message.windows(10).any(|text| text == br#""transact""#) {
                self.read_ports();
                self.follow_database();
            }
            return self.compare_replies(Vec::new(), false);
        }
        if greets {
            let hello = frame(&self.read(link));
            assert!(matches!(hello.message(), Ok(Message::Hello(hello)) if hello.supports_1_3()));
        }
        self.model.handle(message);
        if matches!(frame(message).message(), Ok(Message::TlvTableMod(_)))
            && self.model.output.is_empty()
            && !self.is_paused()
        {
            // The switch refuses to delete a mapping until it has freed the flows that used it.
            wait_until("the switch to accept a change to a TLV mapping", || {
                let accepted = self.read_all(Link::Switch).is_empty();
                if !accepted {
                    self.write(link, message);
                }
                accepted
            })
            .unwrap();
        }
        self.compare_replies(Vec::new(), false);
        let point = point_of(&frame(message).message().unwrap());
        // With no echo to wait for, a round trip on another connection shows that it was read.
        if self.is_paused() || matches!(point, Some(Point::Commit | Point::MeterMod)) {
            self.compare_bridges();
        }
    }

    fn receive(&mut self, link: Link) -> Vec<Bytes> {
        std::mem::take(&mut self.received[link as usize])
    }

    fn disturb(&mut self, event: Event) {
        let (was_paused, mut replies) = (self.is_paused(), Vec::new());
        match event {
            Event::WriteForeign(rule) => self.try_ofctl("add-flow", rule.fixed(THEIRS)),
            Event::WriteOurs(rule) => self.try_ofctl("add-flow", rule.fixed(OURS)),
            Event::Delete(rule) => {
                let text = rule.fixed(ofproto::Cookie::new(0)).to_string();
                self.try_ofctl("del-flows", text.split_once(" actions").unwrap().0)
            }
            Event::WriteGroup(id) => {
                let group = Item::group(id, 9).to_string();
                (self
                    .ovs
                    .ofctl(["--may-create", "mod-group", BRIDGE, &group]))
                .unwrap();
            }
            Event::DeleteGroup(id) => self.try_ofctl("del-groups", format!("group_id={id}")),
            Event::DeleteMeter(id) => self.try_ofctl("del-meter", format!("meter={id}")),
            // A bridge's first controller flushes it, and so does the loss of its last.
            Event::Flush => {
                let nobody = format!("unix:{}/{BRIDGE}.nobody", self.ovs.dir().display());
                self.has_controller ^= true;
                match self.has_controller {
                    true => self.ovs.vsctl(["set-controller", BRIDGE, &nobody]),
                    false => self.ovs.vsctl(["del-controller", BRIDGE]),
                }
                .unwrap();
            }
            Event::RestartSwitch => {
                self.disconnect(Link::Switch);
                self.ovs.restart(Daemon::Switch).unwrap();
            }
            Event::RestartDatabase => {
                self.disconnect(Link::Database);
                self.ovs.restart(Daemon::Database).unwrap();
            }
            Event::PauseMonitor if self.model.is_paused() == Some(false) => self.overfill_socket(),
            Event::ResumeMonitor if was_paused => {
                let is_last = |last: &Bytes| frame(last).message() == Ok(Message::MonitorResumed);
                while !replies.last().is_some_and(is_last) {
                    replies.push(self.read(Link::Switch));
                }
            }
            Event::ExpireBundle if self.model.has_bundle() && !was_paused => {
                self.set_bundle_timeout(1);
                wait_until("the bundle to time out", || {
                    replies.extend(self.read_all(Link::Switch));
                    !summary(&replies).is_empty()
                })
                .unwrap();
                self.set_bundle_timeout(3600);
            }
            Event::PauseMonitor | Event::ResumeMonitor | Event::ExpireBundle => return,
            Event::Limit(None) => _ = self.vsctl(&format!("clear Bridge {BRIDGE} flow_tables")),
            Event::Limit(Some(limit)) => {
                self.vsctl(&format!(
                    "--id=@t create Flow_Table flow_limit={limit} overflow_policy=refuse \
                     -- set Bridge {BRIDGE} flow_tables={SMALL_TABLE}=@t"
                ));
            }
            Event::Modify(rule) => self.modify(&rule.fixed(OURS)),
            Event::DeleteMapping(index) => self.try_ofctl("del-tlv-map", Item::mapping(index)),
            Event::Learn(value) => {
                if self.model.bridge.values().any(|item| item.is_learner()) {
                    let packet = format!("in_port=LOCAL,reg4={value}");
                    let trace = "ofproto/trace-packet-out";
                    (self
                        .ovs
                        .appctl([trace, BRIDGE, &packet, "-generate", &learn_action()]))
                    .unwrap();
                }
            }
            Event::Traffic | Event::ExpireFlows | Event::RebalanceBond | Event::ExitSwitch => {
                panic!("{event:?} is only modelled")
            }
            Event::Plug(port, number) => self.plug(port, number),
            Event::Unplug(port) => _ = self.vsctl(&format!("--if-exists del-port {}", port.name())),
            Event::Break(port) => {
                self.vsctl(&format!(
                    "--if-exists set Interface {} type=unknown",
                    port.name()
                ));
            }
        }
        self.model.disturb(event);
        self.read_ports();
        self.follow_database();
        self.compare_replies(replies, was_paused);
        self.compare_bridges();
    }

    fn edit(&mut self, edits: Vec<Modification>) {
        let mut bundle = String::new();
        for edit in &edits {
            match edit {
                Modification::Put(item) => match &**item {
                    Item::Flow(flow) => bundle += &format!("flow add {flow}\n"),
                    Item::Group(group) => bundle += &format!("group add_or_mod {group}\n"),
                    Item::Meter(meter) => {
                        self.try_ofctl("add-meter", meter);
                        self.try_ofctl("mod-meter", meter);
                    }
                    Item::Mapping(mapping) => self.try_ofctl("add-tlv-map", mapping),
                },
                Modification::ModifyFlow(flow) => self.modify(flow),
                Modification::Remove(key, ..) => {
                    if let Some(flow) = self.model.bridge.get(key) {
                        bundle += &format!("flow delete_strict {}\n", key_text(flow));
                    }
                }
                _ => {}
            }
        }
        let _ = self.ovs.ofctl_with_input(["bundle", BRIDGE, "-"], &bundle);
        let was_paused = self.is_paused();
        self.model.edit(edits);
        self.compare_replies(Vec::new(), was_paused);
        self.compare_bridges();
    }

    fn is_behind(&self) -> bool {
        false
    }

    fn reconfigure(&mut self) {
        self.read_ports();
    }

    fn ports(&self, _: Link) -> Ports {
        self.ports.clone()
    }

    fn switch(&mut self) -> &mut Switch {
        &mut self.model
    }
}

/// The flow's table, priority and match.
fn key_text(flow: &Item) -> String {
    let flow = flow.flow().unwrap();
    let (table, priority) = (flow.table(), flow.priority());
    format!("table={table},priority={priority},{}", flow.matching())
}

/// Takes out of a script what the real switch cannot be made to do in step with the fake clock.
fn keep_what_is_real(script: &mut Script) {
    script.setup.standalone = false;
    script.setup.small_socket = false;
    let is_modelled =
        |step: &Step| matches!(step, Step::Outside(Event::Traffic | Event::RebalanceBond));
    script.steps.retain(|step| !is_modelled(step));
    for step in &mut script.steps {
        let actions: Vec<_> = match step {
            Step::Outside(event @ Event::ExitSwitch) => {
                *event = Event::RestartSwitch;
                continue;
            }
            Step::Submit(scopes) | Step::ByOwner(OwnerStep::WriteAll(scopes, _)) => (scopes
                .iter_mut())
            .flat_map(|scope| &mut scope.1)
            .flatten()
            .collect(),
            Step::ByOwner(OwnerStep::Replace(scope, _)) => scope.1.iter_mut().flatten().collect(),
            Step::ByOwner(OwnerStep::Write(rule, _)) => vec![&mut rule.2],
            _ => continue,
        };
        for action in actions {
            if matches!(action, HardTimeout | IdleTimeout) {
                *action = Flagged;
            }
        }
    }
}

fn check(name: &str, mut script: Script) {
    keep_what_is_real(&mut script);
    if script.setup.monitor == Monitor::Lacking {
        script.setup.monitor = Monitor::TurnedOff;
    }
    println!("{name}: {script}");
    let mut real = Real::start();
    real.model_speaks = script.setup.is_guard();
    let verdict = World::new(script.setup, &mut real).play(&script.steps);
    verdict.unwrap_or_else(|broken| panic!("{name}: {broken}"));
}

#[test]
fn seeded_scripts_go_as_the_model_says() {
    for seed in seeds(0..3) {
        check(&format!("seed {seed}"), script(seed, Kind::Plain));
    }
}

#[test]
fn extended_and_guard_scripts_go_as_the_model_says() {
    for (seed, kind) in seeds(0..1).flat_map(|seed| [(seed, Kind::Extended), (seed, Kind::Guard)]) {
        if !is_known_to_fail(seed, kind) {
            check(&format!("{kind:?} seed {seed}"), script(seed, kind));
        }
    }
}

/// A sound programmer never gets this far, so the model is checked with one that hears no errors.
#[test]
fn part_of_a_bundle_is_committed_as_the_model_says() {
    let refusal = vec![submit_flawed(0, &[Mark(0)], RefusedAtAdd)];
    let timeout = vec![
        submit(&[Mark(0); 2]),
        Step::PumpTo(Point::Member),
        Step::Pump(2),
        Step::Outside(Event::ExpireBundle),
    ];
    for steps in [refusal, timeout] {
        let mut real = Real::start();
        let mut bug = Deaf(|_, message| matches!(message, Message::Error(_)));
        let mut world = World::new(PLAIN, &mut real);
        world.bug = Some(&mut bug);
        let verdict = world.play(&steps);
        assert!(matches!(verdict, Err(Broken::Mixture(_))), "{verdict:?}");
    }
}

#[test]
fn the_quirks_are_as_the_model_says() {
    check("the quirks", findings::tour_of_quirks());
}

#[test]
fn mappings_learning_and_modifications_are_as_the_model_says() {
    let modify = |mark| Step::Outside(Event::Modify(Rule(0, 2, Mark(mark))));
    let delete = Step::Outside(Event::Delete(Rule(0, 2, Mark(0))));
    let (learn, pause) = (
        Step::Outside(Event::Learn(1)),
        Step::Outside(Event::PauseMonitor),
    );
    let unmap = Step::Outside(Event::DeleteMapping(0));
    let steps = [
        &[submit(&[SetOption, Learn, Mark(0), Flagged]), Step::Settle][..],
        &[
            learn.clone(),
            learn,
            unmap,
            modify(0),
            modify(1),
            Step::Settle,
        ],
        &[pause.clone(), modify(1), Step::Settle],
        &[pause, modify(1), delete, Step::Settle],
        &[
            Step::Outside(Event::Flush),
            Step::Settle,
            submit(&[Mark(0)]),
        ],
    ];
    check(
        "the later quirks",
        Script {
            setup: PLAIN,
            steps: steps.concat(),
        },
    );
}
