//! Sends a list of steps so that the switch carries out all of them or none.
//!
//! Open vSwitch commits the rest of a bundle after refusing a member, and reopens a bundle that
//! has timed out. So a barrier comes between the last member and the commit, and any error before
//! its reply discards the bundle. Meters and TLV mappings cannot be members, so their steps go
//! before and after the bundle.

use std::collections::BTreeMap;
use std::ops::Range;

use ofproto::EncodeError;
use ofproto::message::{BundleAdd, BundleControl, BundleStep, ErrorCode, Message};

use super::{Fault, Outbox};
use crate::model::Progress;

/// These errors are about the bundle itself, or about what another program has just done. The
/// step that meets one is not at fault.
const TRANSIENT_ERRORS: [ErrorCode; 7] = [
    ErrorCode::OFPGMFC_GROUP_EXISTS,
    ErrorCode::OFPMMFC_METER_EXISTS,
    ErrorCode::NXTTMFC_ALREADY_MAPPED,
    ErrorCode::OFPBFC_TIMEOUT,
    ErrorCode::OFPBFC_BAD_ID,
    ErrorCode::OFPBFC_BUNDLE_CLOSED,
    ErrorCode::OFPBFC_OUT_OF_BUNDLES,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Waiting for the switch to take the steps that come before the bundle.
    Preparing,
    /// Encoding the bundle as the socket drains, from this step on.
    Filling(usize),
    /// Waiting for the barrier, and so for the error of any refused member.
    Checking,
    Committing,
    /// Waiting for the switch to take the last messages: the clean-up, or the undoing.
    Closing {
        committed: bool,
        tlv_in_use: bool,
    },
}

/// A point at which the bundle's owner has to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Milestone {
    /// The switch took every member. Call [`Bundle::commit`], [`Bundle::amend`] or [`Bundle::close`].
    Accepted,
    /// The switch refused something, and no flow has changed. Call [`Bundle::close`].
    Failed,
    /// The bundle is in force. Call [`Bundle::close`] if any steps come after it.
    Committed,
    /// The switch has taken the last messages. If it found a TLV mapping too busy to delete, they
    /// can be sent again.
    Closed { tlv_in_use: bool },
}

/// A bundle that is filled before its steps are known. All of its messages have its id as their
/// transaction id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OpenBundle(u32);

impl OpenBundle {
    pub(crate) fn open(outbox: &mut Outbox) -> Result<Self, Fault> {
        let bundle = Self(outbox.reserve_xids(1));
        bundle.control(BundleStep::Open, outbox).map(|()| bundle)
    }

    pub(crate) fn id(self) -> u32 {
        self.0
    }

    pub(crate) fn add(self, member: &Message<'_>, outbox: &mut Outbox) -> Result<(), Fault> {
        outbox.send_as(self.0, &Message::BundleAdd(BundleAdd::new(self.0, member)))
    }

    pub(crate) fn discard(self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.control(BundleStep::Discard, outbox)
    }

    fn control(self, step: BundleStep, outbox: &mut Outbox) -> Result<(), Fault> {
        outbox.send_as(
            self.0,
            &Message::BundleControl(BundleControl::new(self.0, step)),
        )
    }
}

#[derive(Debug)]
pub(crate) struct Bundle {
    id: u32,
    /// Whether it was open before the first step.
    is_continued: bool,
    steps: usize,
    /// The steps that are members of the bundle.
    members: Range<usize>,
    stage: Stage,
    /// The transaction id of the first step.
    first_xid: u32,
    awaited_xid: u32,
    refused: Vec<(usize, ErrorCode)>,
    /// The steps among those that were never sent, as the version cannot carry them.
    unsendable: BTreeMap<usize, EncodeError>,
    transient_error: Option<ErrorCode>,
}

impl Bundle {
    /// `message` gives the message for a step. The members follow those that are in `open`.
    pub(crate) fn start<'a>(
        steps: usize,
        members: Range<usize>,
        open: Option<OpenBundle>,
        message: impl Fn(usize) -> Option<Message<'a>>,
        outbox: &mut Outbox,
    ) -> Result<Self, Fault> {
        let first_xid = outbox.reserve_xids(steps);
        let mut bundle = Self {
            id: open.map_or(first_xid, OpenBundle::id),
            is_continued: open.is_some(),
            steps,
            members,
            stage: Stage::Preparing,
            first_xid,
            awaited_xid: 0,
            refused: Vec::new(),
            unsendable: BTreeMap::new(),
            transient_error: None,
        };
        if bundle.members.start == 0 {
            bundle.open(outbox)?;
            return Ok(bundle);
        }
        for step in 0..bundle.members.start {
            if let Some(message) = message(step) {
                let sent = outbox.send_as(bundle.xid(step), &message);
                bundle.note_sent(step, sent)?;
            }
        }
        bundle.await_barrier(Stage::Preparing, outbox)?;
        Ok(bundle)
    }

    /// The steps that the switch refused, by index.
    pub(crate) fn refused(&self) -> &[(usize, ErrorCode)] {
        &self.refused
    }

    /// Why a refused step was never sent, if it was not.
    pub(crate) fn unsendable(&self, step: usize) -> Option<EncodeError> {
        self.unsendable.get(&step).copied()
    }

    /// An error that is no step's fault.
    pub(crate) fn transient_error(&self) -> Option<ErrorCode> {
        self.transient_error
    }

    /// Whether the commit has been sent, and the switch has not refused it.
    pub(crate) fn may_be_applied(&self) -> bool {
        matches!(
            self.stage,
            Stage::Committing
                | Stage::Closing {
                    committed: true,
                    ..
                }
        )
    }

    pub(crate) fn progress(&self) -> Progress {
        let total = self.steps;
        let done = match self.stage {
            Stage::Preparing => 0,
            Stage::Filling(next) => next,
            _ => total,
        };
        Progress::Writing { done, total }
    }

    /// The step that [`Self::fill`] goes on from, if it has anything left to send.
    pub(crate) fn next_member(&self) -> Option<usize> {
        match self.stage {
            Stage::Filling(next) => Some(next),
            _ => None,
        }
    }

    /// Encodes more members, but none from the step `end` on.
    pub(crate) fn fill<'a>(
        &mut self,
        end: usize,
        message: impl Fn(usize) -> Option<Message<'a>>,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        let Some(mut next) = self.next_member() else {
            return Ok(());
        };
        while next < self.members.end && self.transient_error.is_none() {
            if outbox.is_full() || next == end {
                self.stage = Stage::Filling(next);
                return Ok(());
            }
            if let Some(member) = message(next) {
                let sent = self.add(self.xid(next), &member, outbox);
                self.note_sent(next, sent)?;
            }
            next += 1;
        }
        self.await_barrier(Stage::Checking, outbox)
    }

    pub(crate) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        outbox: &mut Outbox,
    ) -> Result<Option<Milestone>, Fault> {
        if let Message::Error(error) = message {
            self.note_error(xid, error.code());
        }
        if xid != self.awaited_xid {
            return Ok(None);
        }
        let failed = self.transient_error.is_some() || !self.refused.is_empty();
        Ok(Some(match (self.stage, message) {
            (Stage::Preparing | Stage::Checking, Message::BarrierReply) if failed => {
                Milestone::Failed
            }
            (Stage::Preparing, Message::BarrierReply) => return self.open(outbox).map(|()| None),
            (Stage::Checking, Message::BarrierReply) => Milestone::Accepted,
            (Stage::Committing, Message::Error(_)) => Milestone::Failed,
            (Stage::Committing, Message::BundleControl(_)) => Milestone::Committed,
            (Stage::Closing { tlv_in_use, .. }, Message::BarrierReply) => {
                Milestone::Closed { tlv_in_use }
            }
            _ => return Ok(None),
        }))
    }

    /// Adds members that are none of its steps, and has the switch check the bundle again.
    pub(crate) fn amend<'a>(
        &mut self,
        members: impl Iterator<Item = Message<'a>>,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        for member in members {
            self.add(outbox.reserve_xids(1), &member, outbox)?;
        }
        self.await_barrier(Stage::Checking, outbox)
    }

    pub(crate) fn commit(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.awaited_xid = self.control(BundleStep::Commit, outbox)?;
        self.stage = Stage::Committing;
        Ok(())
    }

    /// Discards the bundle if it is still open, and sends the last messages.
    pub(crate) fn close<'a>(
        &mut self,
        committed: bool,
        last: impl Iterator<Item = Message<'a>>,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        if self.stage == Stage::Checking || self.stage == Stage::Preparing && self.is_continued {
            self.control(BundleStep::Discard, outbox)?;
        }
        for message in last {
            outbox.send(message)?;
        }
        let tlv_in_use = false;
        self.await_barrier(
            Stage::Closing {
                committed,
                tlv_in_use,
            },
            outbox,
        )
    }

    /// A group that is too large for one message goes as several.
    fn add(&self, xid: u32, member: &Message<'_>, outbox: &mut Outbox) -> Result<(), Fault> {
        let version = outbox.version();
        let mut add = |member: &Message<'_>| {
            outbox.send_as(xid, &Message::BundleAdd(BundleAdd::new(self.id, member)))
        };
        match (add(member), member) {
            (Err(_), Message::GroupMod(change)) => {
                (change.parts(version)?.iter()).try_for_each(|part| add(&part.decode()?))
            }
            (sent, _) => sent,
        }
    }

    fn note_sent(&mut self, step: usize, sent: Result<(), Fault>) -> Result<(), Fault> {
        let Err(Fault::Encode(error)) = sent else {
            return sent;
        };
        self.refused.push((step, ErrorCode::OFPBRC_BAD_VERSION));
        self.unsendable.insert(step, error);
        Ok(())
    }

    fn note_error(&mut self, xid: u32, code: ErrorCode) {
        let step = xid.wrapping_sub(self.first_xid) as usize;
        // This one only says that the commit failed, after the error that says why.
        let is_summary = code == ErrorCode::OFPBFC_MSG_FAILED;
        if let Stage::Closing { tlv_in_use, .. } = &mut self.stage {
            // The outcome is settled, and the next read shows anything that was left behind.
            *tlv_in_use |= code == ErrorCode::NXTTMFC_INVALID_TLV_DEL;
        } else if step < self.steps && !is_summary {
            // A step is listed even if it is not at fault, as it did not happen and needs no undoing.
            // It can fail when it is added and when it is committed. Any more errors are repeats.
            if self.refused.last().is_none_or(|last| last.0 != step)
                && self.refused.len() < 2 * self.steps
            {
                self.refused.push((step, code));
            }
            if TRANSIENT_ERRORS.contains(&code) {
                self.transient_error.get_or_insert(code);
            }
        } else if !is_summary || self.refused.is_empty() {
            self.transient_error.get_or_insert(code);
        }
    }

    fn open(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.stage = Stage::Filling(self.members.start);
        if !self.is_continued {
            self.control(BundleStep::Open, outbox)?;
        }
        Ok(())
    }

    fn await_barrier(&mut self, stage: Stage, outbox: &mut Outbox) -> Result<(), Fault> {
        self.awaited_xid = outbox.send(Message::BarrierRequest)?;
        self.stage = stage;
        Ok(())
    }

    fn control(&self, step: BundleStep, outbox: &mut Outbox) -> Result<u32, Fault> {
        let control = BundleControl::new(self.id, step);
        outbox.send(Message::BundleControl(control))
    }

    fn xid(&self, step: usize) -> u32 {
        self.first_xid.wrapping_add(step as u32)
    }
}
