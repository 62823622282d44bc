//! One OpenFlow connection: its handshake, its liveness, and how much is known through it.

use std::time::{Duration, Instant};

use ofproto::message::{Hello, Message};

use super::Fault;
use super::commit::Commit;
use super::exchange::Unanswered;
use super::interest::Asked;
use super::outbox::Outbox;
use super::survey::Survey;

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_AFTER: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The switch answers nothing while it commits or dumps, which takes longer with more flows.
const PATIENCE_PER_FLOW: Duration = Duration::from_micros(100);
/// A peer that asks for echoes and never reads them must not fill our memory.
const MAX_BACKLOG: usize = 64 << 20;

#[derive(Debug)]
pub(super) enum Phase {
    AwaitingHello,
    AwaitingFeatures,
    Idle,
    /// Reading the switch.
    Surveying(Box<Survey>),
    /// Carrying out a plan, during which the desired state stands still.
    Committing(Box<Commit>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Monitor {
    Unsubscribed,
    Running,
    /// The switch is holding updates back, and some will never come.
    Paused,
    /// The switch lacks it, or the caller turned it off.
    Off,
}

/// What the monitor's latest batches of updates looked like.
#[derive(Debug, Default)]
pub(super) struct WipeSigns {
    /// Whether the last update deleted the last flow.
    pub(super) emptied: bool,
    pub(super) batch_wrote: bool,
    /// Whether the batch before only deleted, as each of a flush's batches does.
    pub(super) follows_deletes: bool,
    /// Whether the bridge looked empty while the monitor was holding back new flows.
    pub(super) undecided: bool,
}

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) outbox: Outbox,
    pub(super) phase: Phase,
    pub(super) monitor: Monitor,
    pub(super) datapath_id: Option<u64>,
    /// Whether our picture of the flows is good enough to plan from.
    pub(super) flows_known: bool,
    pub(super) resources_known: bool,
    /// Whether a dump has ended on this connection.
    pub(super) has_read_flows: bool,
    pub(super) wipe_signs: WipeSigns,
    pub(super) asked: Asked,
    pub(super) unanswered: Unanswered,
    /// When the switch last showed signs of life.
    heard: Instant,
    probed: bool,
}

impl Connection {
    pub(super) fn new(monitor: bool, now: Instant) -> Result<Self, Fault> {
        let mut outbox = Outbox::default();
        outbox.send(Message::Hello(Hello::default()))?;
        Ok(Self {
            outbox,
            phase: Phase::AwaitingHello,
            monitor: if monitor {
                Monitor::Unsubscribed
            } else {
                Monitor::Off
            },
            datapath_id: None,
            flows_known: false,
            resources_known: false,
            has_read_flows: false,
            wipe_signs: WipeSigns::default(),
            asked: Asked::default(),
            unanswered: Unanswered::new(),
            heard: now,
            probed: false,
        })
    }

    pub(super) fn note_progress(&mut self, now: Instant) {
        (self.heard, self.probed) = (now, false);
    }

    /// Handles the handshake and echoes. Returns whether the message was one of those.
    pub(super) fn handle(&mut self, xid: u32, message: &Message<'_>) -> Result<bool, Fault> {
        match (&self.phase, message) {
            (Phase::AwaitingHello, Message::Hello(hello)) if hello.supports_1_3() => {
                self.outbox.send(Message::FeaturesRequest)?;
                self.phase = Phase::AwaitingFeatures;
            }
            (Phase::AwaitingHello, Message::Hello(_)) => return Err(Fault::Version),
            (Phase::AwaitingHello, _) => {
                return Err(Fault::Protocol("it did not start with a hello".into()));
            }
            (Phase::AwaitingFeatures, Message::FeaturesReply(features)) => {
                self.datapath_id = Some(features.datapath_id());
                self.phase = Phase::Idle;
            }
            (Phase::AwaitingFeatures, Message::Error(error)) => {
                return Err(Fault::Protocol(format!(
                    "it refused the handshake: {error}"
                )));
            }
            (_, Message::EchoRequest(_)) if self.outbox.len() > MAX_BACKLOG => {
                return Err(Fault::Protocol("it does not read what it asks for".into()));
            }
            (_, Message::EchoRequest(payload)) => {
                self.outbox.send_as(xid, &Message::EchoReply(payload))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// When to probe the switch or give up on it. `flows` is how many it may be busy with.
    pub(super) fn deadline(&self, flows: usize) -> Instant {
        self.heard
            + match self.phase {
                Phase::AwaitingHello => HELLO_TIMEOUT,
                _ if !self.probed => PROBE_AFTER,
                _ => PROBE_AFTER + PROBE_TIMEOUT + PATIENCE_PER_FLOW * flows as u32,
            }
    }

    pub(super) fn check_liveness(&mut self, flows: usize, now: Instant) -> Result<(), Fault> {
        if now < self.deadline(flows) {
            return Ok(());
        }
        if self.probed || matches!(self.phase, Phase::AwaitingHello) {
            return Err(Fault::Silent(now.duration_since(self.heard).as_secs()));
        }
        // We may have been the one that stood still, so the switch gets its whole time from now.
        self.heard = now.checked_sub(PROBE_AFTER).unwrap_or(now);
        self.probed = true;
        self.outbox.send(Message::EchoRequest(&[])).map(drop)
    }
}
