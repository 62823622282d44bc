//! How much the programmer could know, judging only by what has crossed the wire.
//!
//! It is not to blame for what another program did after that.

use ofproto::message::{ErrorCode, Message, ReplyBody};

use super::rules::Key;
use super::script::Point;

/// Counts what the servers do.
pub(super) type Tick = u64;

/// The moments up to which it could know each part of the bridge.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Horizon {
    pub(super) flows: Tick,
    resources: Tick,
    /// The ports stand still during a sync, so this moves only between syncs.
    pub(super) ports: Tick,
}

impl Horizon {
    pub(super) fn of(self, key: &Key) -> Tick {
        match key {
            Key::Flow(..) => self.flows,
            _ => self.resources,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Knowledge {
    pub(super) now: Horizon,
    /// The earliest that the plan in hand can have been made.
    pub(super) at_plan: Horizon,
    /// Whether the last bundle was discarded. A busy rival must not put the next one off for ever.
    pub(super) discarded: bool,
    /// The last news from the switch, and from whichever server gives the ports.
    pub(super) heard: Tick,
    pub(super) heard_of_ports: Tick,
    pub(super) monitoring: bool,
    pub(super) paused: bool,
    last_written: Option<Point>,
    /// Whether a sync is waiting to try again to delete a TLV mapping.
    awaits_retry: bool,
}

impl Knowledge {
    /// Anything may have happened between connections, so it has to look.
    pub(super) fn connected(&mut self, tick: Tick) {
        (self.now.flows, self.now.resources) = (tick, tick);
        (self.monitoring, self.paused, self.last_written) = (false, false, None);
        self.awaits_retry = false;
    }

    pub(super) fn read(&mut self, message: &Message<'_>, tick: Tick) {
        self.heard = tick;
        match message {
            Message::MultipartReply(reply) => match reply.body() {
                ReplyBody::Monitor(_) => self.monitoring = true,
                ReplyBody::Flows(_) => self.now.flows = tick,
                ReplyBody::Meters(_) => self.now.resources = tick,
                _ => {}
            },
            Message::Error(error) => {
                self.awaits_retry |= error.code() == ErrorCode::NXTTMFC_INVALID_TLV_DEL
            }
            Message::MonitorPaused => self.paused = true,
            Message::MonitorResumed => self.paused = false,
            _ => {}
        }
        if self.monitoring && !self.paused {
            self.now.flows = tick;
        }
    }

    /// No request is out, so no sync is under way, unless one waits for a retry.
    pub(super) fn rested(&mut self) {
        if self.awaits_retry {
            return;
        }
        self.now.ports = self.heard_of_ports;
        self.at_plan = self.now;
    }

    pub(super) fn wrote(&mut self, point: Point) {
        use Point::{Barrier, Commit, Discard, MeterMod, Open};
        match (self.last_written, point) {
            (_, Barrier) => return,
            (_, Discard) => self.discarded = true,
            // Meters are changed on both sides of a bundle.
            (Some(MeterMod), _) | (Some(Commit | Discard), MeterMod) => {}
            (_, MeterMod | Open) => self.at_plan = self.now,
            _ => {}
        }
        self.last_written = Some(point);
        self.awaits_retry = false;
    }
}
