//! What lasts as long as a connection: its liveness, its flow monitor and the events it asked for.

use std::time::{Duration, Instant};

use ofproto::Version;
use ofproto::message::{
    AsyncConfig, AsyncProperty, Entries, Frame, Message, MonitorFlags, MonitorRequest,
    PacketInFormat, ReplyBody, RequestBody,
};

use super::limits::Tally;
use super::requests::{Question, Requests};
use super::{
    Agreement, Fault, Groups, Handshake, HiddenMatches, MAX_BACKLOG, Outbox, Side, Sides, Versions,
};
use crate::model::{Answer, RequestId, ResourceKey};

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_AFTER: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The switch answers nothing while it commits or dumps, which takes longer with more flows.
const PATIENCE_PER_FLOW: Duration = Duration::from_micros(100);
/// The switch merges what two monitors ask for into one update.
const KEY_MONITOR: u32 = 1;
const INSTRUCTION_MONITOR: u32 = 2;

/// The state of the flow monitor, through which the switch reports other programs' changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Monitor {
    Unsubscribed,
    Running,
    /// We fell behind, so the switch is holding updates back. Some of them will never come.
    Paused,
    /// The switch lacks it, or the caller turned it off.
    Off,
}

/// Whether the monitor's updates have instructions. The switch aborts on one that passes 64 KiB, so
/// they are asked for only while they are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instructions {
    Unwanted,
    /// They will be asked for when the monitor starts.
    Wanted,
    /// The request has this transaction id.
    Asked(u32),
    Reported,
}

/// The kinds of event that the switch should send unasked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interest {
    pub(crate) packets: bool,
    pub(crate) ports: bool,
    pub(crate) removals: bool,
    /// The packets are those that were sent to this id.
    pub(crate) controller_id: u16,
}

/// What a message from the switch means to the connection's owner.
pub(crate) enum Received<'a> {
    /// The connection has dealt with it.
    Nothing,
    Hello,
    /// The handshake is done.
    Established,
    MonitorPaused,
    MonitorResumed,
    /// Another program has changed a group or a meter.
    ResourceChanged(ResourceKey),
    Answer(RequestId, Answer),
    Other(Message<'a>),
}

#[derive(Debug)]
pub(crate) struct Connection {
    outbox: Outbox,
    handshake: Handshake,
    monitor: Monitor,
    instructions: Instructions,
    groups: Groups,
    hidden_matches: HiddenMatches,
    /// The monitor's updates that a source has been given, and has yet to act on.
    undecided: Tally,
    sides: Sides,
    /// Whether the switch can be called again.
    has_sides: bool,
    requests: Requests,
    /// Those that went over a side connection, as they fit only an older version.
    side_requests: Requests,
    /// The events that the switch was last asked for, and the transaction id of that request.
    interest: (Interest, Option<u32>),
    /// That of the request for packets in the extensible form, if it has been made.
    packet_format: Option<u32>,
    /// Whether port events are needed for syncs, whether or not an agent wants them.
    follows_ports: bool,
    /// Whether the switch is asked to forward changes to groups and meters.
    follows_resources: bool,
    /// When the switch last showed signs of life, and whether it has been sent an echo since.
    heard: Instant,
    probed: bool,
}

impl Connection {
    /// Starts the handshake. There is a `greeting` if hellos have been exchanged on this socket.
    pub(crate) fn new(
        greeting: Option<Agreement>,
        offer: Versions,
        has_sides: bool,
        monitor: bool,
        now: Instant,
    ) -> Result<Self, Fault> {
        let mut outbox = Outbox::default();
        Ok(Self {
            handshake: match greeting {
                Some(agreement) => Handshake::after_hello(agreement, &mut outbox)?,
                None => Handshake::start(offer, &mut outbox)?,
            },
            outbox,
            monitor: if monitor {
                Monitor::Unsubscribed
            } else {
                Monitor::Off
            },
            instructions: Instructions::Unwanted,
            groups: Groups::default(),
            hidden_matches: HiddenMatches::default(),
            undecided: Tally::default(),
            sides: Sides::default(),
            has_sides,
            requests: Requests::default(),
            side_requests: Requests::default(),
            interest: Default::default(),
            packet_format: None,
            follows_ports: false,
            follows_resources: false,
            heard: now,
            probed: false,
        })
    }

    /// It is known once the handshake is done.
    pub(crate) fn datapath_id(&self) -> Option<u64> {
        self.handshake.datapath_id()
    }

    pub(crate) fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(crate) fn version(&self) -> Version {
        self.outbox.version()
    }

    /// Whether other programs can give a group properties that this connection does not show.
    pub(crate) fn hides_group_properties(&self) -> bool {
        self.agreement().is_some_and(Agreement::may_garble_groups)
    }

    pub(super) fn agreement(&self) -> Option<Agreement> {
        self.handshake.agreement()
    }

    pub(super) fn parts(&mut self) -> (&mut Outbox, &mut Groups, &mut Sides) {
        (&mut self.outbox, &mut self.groups, &mut self.sides)
    }

    pub(crate) fn groups(&mut self) -> &mut Groups {
        &mut self.groups
    }

    pub(crate) fn hidden_matches(&mut self) -> &mut HiddenMatches {
        &mut self.hidden_matches
    }

    pub(crate) fn undecided(&mut self) -> &mut Tally {
        &mut self.undecided
    }

    pub(crate) fn sides(&mut self) -> &mut Sides {
        &mut self.sides
    }

    pub(crate) fn monitor(&self) -> Monitor {
        self.monitor
    }

    pub(super) fn start_monitor(&mut self) -> Result<(), Fault> {
        let changes = MonitorFlags::ADD | MonitorFlags::DELETE | MonitorFlags::MODIFY;
        let requests = [
            MonitorRequest::new(KEY_MONITOR, changes),
            instruction_monitor(),
        ];
        let is_wanted = self.instructions == Instructions::Wanted;
        let requests = Entries::new(&requests[..1 + usize::from(is_wanted)]);
        let xid = self.outbox.send(RequestBody::Monitor(requests))?;
        if is_wanted {
            self.instructions = Instructions::Asked(xid);
        }
        Ok(())
    }

    /// Says whether the monitor should report instructions. Call it between reads.
    pub(crate) fn watch_instructions(&mut self, wanted: bool) -> Result<(), Fault> {
        use Instructions::{Asked, Reported, Unwanted, Wanted};
        self.instructions = match (self.monitor, self.instructions, wanted) {
            (Monitor::Unsubscribed, _, true) => Wanted,
            (Monitor::Unsubscribed | Monitor::Off, ..) => Unwanted,
            (_, Unwanted | Wanted, true) => {
                let request = [instruction_monitor()];
                Asked(
                    self.outbox
                        .send(RequestBody::Monitor(Entries::new(&request)))?,
                )
            }
            (_, Asked(_) | Reported, false) => {
                self.outbox
                    .send(Message::MonitorCancel(INSTRUCTION_MONITOR))?;
                Unwanted
            }
            (_, unchanged, _) => unchanged,
        };
        Ok(())
    }

    /// Whether an update with no instructions is about a flow that has none.
    pub(crate) fn reports_instructions(&self) -> bool {
        self.instructions == Instructions::Reported
    }

    /// Call this when the switch has not accepted a request for the monitor.
    pub(crate) fn give_up_monitor(&mut self) {
        self.monitor = Monitor::Off;
    }

    pub(crate) fn handle<'a>(
        &mut self,
        frame: &'a Frame,
        now: Instant,
    ) -> Result<Received<'a>, Fault> {
        // The length of a flow that is too large for a monitor update wraps around, and the rest
        // of the flow then reads as messages of some other version.
        // But a switch with no monitor refuses ours in the version that it has one in.
        let (xid, message) = (frame.xid(), frame.decode());
        if self.datapath_id().is_some()
            && frame.version() != self.version().wire()
            && !(self.monitor == Monitor::Unsubscribed && matches!(message, Ok(Message::Error(_))))
        {
            return Err(Fault::Framing);
        }
        let message = message?;
        self.note_progress(now);
        if self.handshake.handle(&message, &mut self.outbox)? {
            return Ok(match self.handshake {
                Handshake::Done(agreement, _) => {
                    if self.has_sides {
                        self.sides = Sides::new(agreement);
                    }
                    Received::Established
                }
                _ => Received::Hello,
            });
        }
        // Answers are taken out first, or a commit would take an error among them for its own.
        if self.requests.expect(xid, &message) {
            let answer = self.requests.handle(frame, &message)?;
            return Ok(answer.map_or(Received::Nothing, |(id, it)| Received::Answer(id, it)));
        }
        match message {
            Message::EchoRequest(_) if self.outbox.len() > MAX_BACKLOG => {
                return Err(Fault::Protocol("it does not read what it asks for".into()));
            }
            Message::EchoRequest(data) => self.outbox.send_as(xid, &Message::EchoReply(data))?,
            Message::Error(error) if self.interest.1 == Some(xid) => {
                tracing::warn!("the switch refused to send events: {error}");
                self.groups.set_pushed(false);
            }
            // Such a switch still sends the standard message.
            Message::Error(_) if self.packet_format == Some(xid) => {}
            Message::RequestForward(forwarded) => {
                let key = self.groups.take_forwarded(forwarded.message().ok());
                return Ok(Received::ResourceChanged(key));
            }
            Message::MonitorPaused if self.monitor == Monitor::Running => {
                self.monitor = Monitor::Paused;
                return Ok(Received::MonitorPaused);
            }
            Message::MonitorResumed if self.monitor == Monitor::Paused => {
                self.monitor = Monitor::Running;
                return Ok(Received::MonitorResumed);
            }
            Message::MultipartReply(reply) if matches!(reply.body(), ReplyBody::Monitor(_)) => {
                if self.monitor == Monitor::Unsubscribed {
                    self.monitor = Monitor::Running;
                }
                if self.instructions == Instructions::Asked(xid) {
                    self.instructions = Instructions::Reported;
                }
                return Ok(Received::Other(message));
            }
            _ => return Ok(Received::Other(message)),
        }
        Ok(Received::Nothing)
    }

    /// Sends one of an agent's requests. The result comes as a [`Received::Answer`].
    pub(crate) fn ask(
        &mut self,
        id: RequestId,
        question: Question<'_>,
        now: Instant,
    ) -> Result<(), Fault> {
        let Question::Message(message) = question else {
            return self.requests.send(id, question, &mut self.outbox);
        };
        let sent = (self.requests).send(id, Question::Message(message), &mut self.outbox);
        // A packet-out takes 8 bytes more in OpenFlow 1.5.
        if sent.is_err()
            && let Some(outbox) = self.sides.outbox(Side::Loads, now)?
        {
            return (self.side_requests).send(id, Question::Message(message), outbox);
        }
        sent
    }

    pub(crate) fn handle_side<'a>(
        &mut self,
        side: Side,
        frame: &'a Frame,
        now: Instant,
    ) -> Result<Received<'a>, Fault> {
        let (xid, message) = (frame.xid(), self.sides.handle(side, frame, now)?);
        if side != Side::Loads || !self.side_requests.expect(xid, &message) {
            return Ok(Received::Other(message));
        }
        let answer = self.side_requests.handle(frame, &message)?;
        Ok(answer.map_or(Received::Nothing, |(id, it)| Received::Answer(id, it)))
    }

    /// Returns the requests that will now go unanswered.
    pub(crate) fn lose_side(&mut self, side: Side, now: Instant) -> Vec<RequestId> {
        self.sides.fail(side, now);
        match side {
            Side::Loads => std::mem::take(&mut self.side_requests).ids().collect(),
            Side::Legacy => Vec::new(),
        }
    }

    pub(crate) fn unanswered(&self) -> impl Iterator<Item = RequestId> {
        self.requests.ids().chain(self.side_requests.ids())
    }

    /// Tells the switch which events to send, if that has changed.
    pub(crate) fn subscribe(&mut self, mut wanted: Interest) -> Result<(), Fault> {
        wanted.ports |= self.follows_ports;
        if self.datapath_id().is_none() || wanted == self.interest.0 {
            return Ok(());
        }
        self.send_interest(wanted)
    }

    /// Set-config would also turn events on, but it changes how the bridge handles fragments.
    fn send_interest(&mut self, wanted: Interest) -> Result<(), Fault> {
        use AsyncProperty::*;
        if wanted.packets && self.packet_format.is_none() {
            let format = Message::SetPacketInFormat(PacketInFormat::PacketIn2);
            self.packet_format = Some(self.outbox.send(format)?);
        }
        if wanted.controller_id != self.interest.0.controller_id {
            (self.outbox).send(Message::SetControllerId(wanted.controller_id))?;
        }
        // Each mask has every reason that OpenFlow 1.3 defines. Later versions split one in four.
        let is_1_3 = self.version() == Version::V1_3;
        let mask = |wanted: bool, reasons: u32| if wanted { reasons } else { 0 };
        let packets = mask(wanted.packets, if is_1_3 { 0b111 } else { 0b11_1111 });
        let (ports, removals) = (mask(wanted.ports, 0b111), mask(wanted.removals, 0b1111));
        let resources = mask(self.follows_resources, 0b11);
        let properties = [
            SecondaryPacketIn(packets),
            PacketIn(packets),
            SecondaryPortStatus(ports),
            PortStatus(ports),
            SecondaryFlowRemoved(removals),
            FlowRemoved(removals),
            SecondaryRequestForward(resources),
            RequestForward(resources),
        ];
        let message = match is_1_3 && !self.follows_resources {
            true => Message::SetAsync(AsyncConfig::new([packets; 2], [ports; 2], [removals; 2])),
            false => Message::SetAsync2(Entries::new(&properties)),
        };
        self.interest = (wanted, Some(self.outbox.send(message)?));
        Ok(())
    }

    /// Has changes to groups and meters forwarded for the rest of the connection, if that is safe.
    /// An older version would get an insert as the whole group, whose length can wrap.
    pub(crate) fn follow_resources(&mut self) -> Result<(), Fault> {
        if self.follows_resources || self.agreement().is_none_or(Agreement::may_garble_groups) {
            return Ok(());
        }
        self.follows_resources = true;
        self.groups.set_pushed(true);
        self.send_interest(self.interest.0)
    }

    /// Asks for port events for the rest of the connection.
    pub(crate) fn follow_ports(&mut self) -> Result<(), Fault> {
        self.follows_ports = true;
        self.subscribe(self.interest.0)
    }

    pub(crate) fn follows_ports(&self) -> bool {
        self.follows_ports
    }

    pub(crate) fn note_progress(&mut self, now: Instant) {
        self.heard = now;
        self.probed = false;
    }

    /// When to call [`Self::check_liveness`]. `flows` is how many the switch may be busy with.
    pub(crate) fn liveness_deadline(&self, flows: usize) -> Instant {
        let patience = match self.handshake {
            Handshake::AwaitingHello(_) => HELLO_TIMEOUT,
            _ if !self.probed => PROBE_AFTER,
            _ => PROBE_AFTER + PROBE_TIMEOUT + PATIENCE_PER_FLOW * flows as u32,
        };
        self.heard + patience
    }

    /// Sends a silent switch an echo request, and fails if it stays silent after that.
    pub(crate) fn check_liveness(&mut self, flows: usize, now: Instant) -> Result<(), Fault> {
        if now < self.liveness_deadline(flows) {
            return Ok(());
        }
        if self.probed || self.agreement().is_none() {
            return Err(Fault::Silent(now.duration_since(self.heard).as_secs()));
        }
        // It may be this process that was stalled, so the switch's time to answer starts now.
        self.heard = now.checked_sub(PROBE_AFTER).unwrap_or(now);
        self.probed = true;
        self.outbox.send(Message::EchoRequest(&[])).map(drop)
    }
}

fn instruction_monitor() -> MonitorRequest<'static> {
    let flags = MonitorFlags::ADD | MonitorFlags::MODIFY | MonitorFlags::ACTIONS;
    MonitorRequest::new(INSTRUCTION_MONITOR, flags)
}
