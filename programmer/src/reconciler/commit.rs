//! Carries out one plan, all or nothing.
//!
//! Open vSwitch commits the rest of a bundle after refusing a member, and reopens a bundle that
//! has timed out. So a barrier comes between the last member and the commit, and any error before
//! its reply discards the bundle.

use std::ops::Range;
use std::slice;

use ofproto::message::{
    BundleAdd, BundleControl, BundleStep, ErrorCode, FlowMod, GroupMod, Message, MeterMod,
    TlvTableMod,
};

use super::Fault;
use super::outbox::Outbox;
use crate::desired::FlowTable;
use crate::plan::{Edit, Op, Plan};
use crate::resource::Resource;

/// How much of a bundle is encoded ahead of the socket.
const CHUNK_BYTES: usize = 128 << 10;

/// These errors are about the bundle, whichever message they answer.
const BUNDLE_FAULTS: [ErrorCode; 4] = [
    ErrorCode::OFPBFC_TIMEOUT,
    ErrorCode::OFPBFC_BAD_ID,
    ErrorCode::OFPBFC_BUNDLE_CLOSED,
    ErrorCode::OFPBFC_OUT_OF_BUNDLES,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Waiting for the meters and TLV mappings that the bundle needs.
    Preparing,
    /// Encoding the bundle as the socket drains, from this step on.
    Filling(usize),
    /// Waiting to hear of any refused member.
    Checking,
    Committing,
    /// Waiting for the deletion of meters and TLV mappings.
    Cleaning,
    /// Waiting for the bundle's discard, and the undoing of the preparation.
    Unwinding,
}

/// A point at which the reconciler has to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Milestone {
    /// The switch took every member. Call [`Commit::commit`] or [`Commit::unwind`].
    Ready,
    /// The bundle is in force. Record it, then call [`Commit::clean_up`].
    Committed,
    Finished,
    /// The switch is as it was.
    Unwound,
}

#[derive(Debug)]
pub(super) struct Commit {
    pub(super) plan: Plan,
    /// The steps that the switch refused, by index.
    pub(super) refused: Vec<(usize, ErrorCode)>,
    /// An error that is no step's fault.
    pub(super) mishap: Option<ErrorCode>,
    /// Whether another program wrote to a desired key meanwhile.
    pub(super) disturbed: bool,
    stage: Stage,
    /// The transaction id of the first step, which also serves as the bundle's id.
    first_xid: u32,
    awaited_xid: u32,
}

impl Commit {
    pub(super) fn start(plan: Plan, table: &FlowTable, outbox: &mut Outbox) -> Result<Self, Fault> {
        let first_xid = outbox.reserve_xids(plan.ops.len());
        let (refused, stage) = (Vec::new(), Stage::Preparing);
        let mut commit = Self {
            plan,
            refused,
            mishap: None,
            disturbed: false,
            stage,
            first_xid,
            awaited_xid: 0,
        };
        match commit.plan.bundled.start {
            0 => commit.open(outbox)?,
            count => commit.send_unbundled(0..count, Stage::Preparing, table, outbox)?,
        }
        Ok(commit)
    }

    /// Whether the switch may have applied the bundle without our knowing.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self.stage, Stage::Committing | Stage::Cleaning)
    }

    /// Encodes more of the bundle. Returns whether there was any.
    pub(super) fn fill(&mut self, table: &FlowTable, outbox: &mut Outbox) -> Result<bool, Fault> {
        let Stage::Filling(mut next) = self.stage else {
            return Ok(false);
        };
        while next < self.plan.bundled.end && self.mishap.is_none() {
            if outbox.len() >= CHUNK_BYTES {
                self.stage = Stage::Filling(next);
                return Ok(true);
            }
            if let Some(member) = message(&self.plan.ops[next], table) {
                outbox.send_as(
                    self.xid(next),
                    &Message::BundleAdd(BundleAdd::new(self.first_xid, &member)),
                )?;
            }
            next += 1;
        }
        self.await_barrier(Stage::Checking, outbox)?;
        Ok(true)
    }

    pub(super) fn handle(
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
        let failed = self.mishap.is_some() || !self.refused.is_empty();
        match (self.stage, message) {
            (Stage::Preparing | Stage::Checking, Message::BarrierReply) if failed => {
                self.unwind(outbox)?
            }
            (Stage::Preparing, Message::BarrierReply) => self.open(outbox)?,
            (Stage::Checking, Message::BarrierReply) => return Ok(Some(Milestone::Ready)),
            (Stage::Committing, Message::Error(_)) => self.unwind(outbox)?,
            (Stage::Committing, Message::BundleControl(_)) => {
                return Ok(Some(Milestone::Committed));
            }
            (Stage::Cleaning, Message::BarrierReply) => return Ok(Some(Milestone::Finished)),
            (Stage::Unwinding, Message::BarrierReply) => return Ok(Some(Milestone::Unwound)),
            _ => {}
        }
        Ok(None)
    }

    pub(super) fn commit(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.awaited_xid = self.control(BundleStep::Commit, outbox)?;
        self.stage = Stage::Committing;
        Ok(())
    }

    pub(super) fn unwind(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        if self.stage == Stage::Checking {
            self.control(BundleStep::Discard, outbox)?;
        }
        for (index, op) in self.plan.ops[..self.plan.bundled.start]
            .iter()
            .enumerate()
            .rev()
        {
            if let Op::Edit(edit) = op
                && self.refused.iter().all(|&(refused, _)| refused != index)
                && let Some(undo) = edit_message(&edit.inverse())
            {
                outbox.send(undo)?;
            }
        }
        self.await_barrier(Stage::Unwinding, outbox)
    }

    /// Sends the steps that follow the bundle. Returns whether there are any to wait for.
    pub(super) fn clean_up(
        &mut self,
        table: &FlowTable,
        outbox: &mut Outbox,
    ) -> Result<bool, Fault> {
        let steps = self.plan.bundled.end..self.plan.ops.len();
        if steps.is_empty() {
            return Ok(false);
        }
        self.send_unbundled(steps, Stage::Cleaning, table, outbox)
            .map(|()| true)
    }

    fn note_error(&mut self, xid: u32, code: ErrorCode) {
        let step = xid.wrapping_sub(self.first_xid) as usize;
        if self.stage == Stage::Unwinding {
            // Discarding a bundle that has timed out is an error, and no news.
        } else if step < self.plan.ops.len() && !BUNDLE_FAULTS.contains(&code) {
            self.refused.push((step, code));
        } else if code != ErrorCode::OFPBFC_MSG_FAILED || self.refused.is_empty() {
            self.mishap.get_or_insert(code);
        }
    }

    fn open(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.stage = Stage::Filling(self.plan.bundled.start);
        self.control(BundleStep::Open, outbox).map(drop)
    }

    fn send_unbundled(
        &mut self,
        steps: Range<usize>,
        stage: Stage,
        table: &FlowTable,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        for step in steps {
            if let Some(message) = message(&self.plan.ops[step], table) {
                outbox.send_as(self.xid(step), &message)?;
            }
        }
        self.await_barrier(stage, outbox)
    }

    fn await_barrier(&mut self, stage: Stage, outbox: &mut Outbox) -> Result<(), Fault> {
        self.awaited_xid = outbox.send(Message::BarrierRequest)?;
        self.stage = stage;
        Ok(())
    }

    fn control(&self, step: BundleStep, outbox: &mut Outbox) -> Result<u32, Fault> {
        outbox.send(Message::BundleControl(BundleControl::new(
            self.first_xid,
            step,
        )))
    }

    fn xid(&self, step: usize) -> u32 {
        self.first_xid.wrapping_add(step as u32)
    }
}

fn message<'a>(op: &'a Op, table: &'a FlowTable) -> Option<Message<'a>> {
    Some(Message::FlowMod(match op {
        Op::Write(id) => FlowMod::add(table.wanted(*id)?),
        Op::Restore(flow) => FlowMod::add(flow.view()),
        Op::Delete(flow) => FlowMod::delete_strict(flow.view()),
        Op::Sweep(flow) => FlowMod::delete(flow.view()),
        Op::Edit(edit) => return edit_message(edit),
    }))
}

fn edit_message(edit: &Edit) -> Option<Message<'_>> {
    Some(match (edit.resource()?, &edit.before, &edit.after) {
        (Resource::Group(group), _, None) => Message::GroupMod(GroupMod::delete(group.id())),
        (Resource::Group(group), ..) => Message::GroupMod(GroupMod::add_or_modify(group)),
        (Resource::Meter(meter), _, None) => Message::MeterMod(MeterMod::delete(meter.id())),
        (Resource::Meter(meter), None, _) => Message::MeterMod(MeterMod::add(meter)),
        (Resource::Meter(meter), ..) => Message::MeterMod(MeterMod::modify(meter)),
        (Resource::TlvMapping(mapping), _, None) => {
            Message::TlvTableMod(TlvTableMod::delete(slice::from_ref(mapping)))
        }
        (Resource::TlvMapping(mapping), ..) => {
            Message::TlvTableMod(TlvTableMod::add(slice::from_ref(mapping)))
        }
    })
}
