//! Carries out one plan, all or nothing.
//!
//! Open vSwitch commits the rest of a bundle after refusing a member, and reopens a bundle that
//! has timed out. So a barrier comes between the last member and the commit, and any error before
//! its reply discards the bundle.

use std::slice;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use ofproto::message::{
    BundleAdd, BundleControl, BundleStep, ErrorCode, FlowMod, GroupMod, Message, MeterMod,
    TlvTableMod,
};

use super::Fault;
use super::outbox::Outbox;
use crate::desired::{FlowTable, SlotId};
use crate::flow_map::FlowMap;
use crate::plan::{Edit, Op, Plan};
use crate::resource::{Resource, ResourceKey, needs};
use crate::status::Progress;

/// Given a whole cookie, the switch walks every flow that has it for each delete, and takes minutes
/// over 100,000. With one bit left out it looks the match up. The cookie is only a safeguard against
/// a flow that another owner writes at the last moment.
const DELETE_COOKIE_MASK: u64 = !(1 << 45);

/// How much of a bundle is encoded ahead of the socket.
const CHUNK_BYTES: usize = 128 << 10;

/// The switch refuses to delete a TLV mapping until it has freed the flows that used it, which
/// happens a moment after they go.
const TLV_RETRY_DELAY: Duration = Duration::from_millis(20);
const TLV_RETRIES: u32 = 50;

/// These errors are about the bundle, or about what another program did since the plan was made.
const MISHAPS: [ErrorCode; 7] = [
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
    /// What other programs did meanwhile: the last flow at each key, and whether it is still there.
    pub(super) intrusions: FlowMap<bool>,
    /// The desired flows that were in place until they did.
    pub(super) lost: HashSet<SlotId>,
    /// Whether a failure undoes the preparation. For a repair it is wanted all the same.
    undoable: bool,
    stage: Stage,
    /// The transaction id of the first step, which also serves as the bundle's id.
    first_xid: u32,
    awaited_xid: u32,
    /// Whether the last stage met a TLV mapping that was still in use, and its tries since.
    tlv_in_use: bool,
    tlv_retries: u32,
    pub(super) retry_at: Option<Instant>,
}

impl Commit {
    pub(super) fn start(plan: Plan, undoable: bool, outbox: &mut Outbox) -> Result<Self, Fault> {
        let first_xid = outbox.reserve_xids(plan.ops.len());
        let (refused, stage) = (Vec::new(), Stage::Preparing);
        let mut commit = Self {
            plan,
            refused,
            mishap: None,
            undoable,
            intrusions: FlowMap::default(),
            lost: HashSet::new(),
            stage,
            first_xid,
            awaited_xid: 0,
            tlv_in_use: false,
            tlv_retries: 0,
            retry_at: None,
        };
        match commit.plan.bundled.start {
            0 => commit.open(outbox)?,
            _ => commit.prepare(outbox)?,
        }
        Ok(commit)
    }

    /// Whether the switch may have applied the bundle without our knowing.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self.stage, Stage::Committing | Stage::Cleaning)
    }

    pub(super) fn progress(&self) -> Progress {
        let total = self.plan.ops.len();
        let done = match self.stage {
            Stage::Preparing => 0,
            Stage::Filling(next) => next,
            _ => total,
        };
        Progress::Writing { done, total }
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
        now: Instant,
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
            (_, Message::BarrierReply) if self.tlv_in_use && self.tlv_retries < TLV_RETRIES => {
                self.retry_at = Some(now + TLV_RETRY_DELAY);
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
        self.send_last_stage(Stage::Unwinding, outbox)
    }

    /// The groups and meters that other programs' new flows use. Deleting one would delete the flow.
    fn newly_used(&self) -> HashSet<ResourceKey> {
        let present = self.intrusions.entries().filter(|(_, present)| *present);
        present.flat_map(|(flow, _)| needs(flow.view())).collect()
    }

    pub(super) fn deletes_what_is_in_use(&self) -> bool {
        let used = self.newly_used();
        let mut edits = self.plan.ops.iter().filter_map(Op::as_edit);
        !used.is_empty() && edits.any(|edit| edit.deleted_among(&used).is_some())
    }

    /// Takes out of the clean-up what has come into use since the commit was sent.
    pub(super) fn keep_what_is_in_use(&mut self) {
        let (used, plan) = (self.newly_used(), &mut self.plan);
        for op in plan.ops.split_off(plan.bundled.end) {
            let Some(kept) = op.as_edit().and_then(|edit| edit.deleted_among(&used)) else {
                plan.ops.push(op);
                continue;
            };
            let text = kept.to_string();
            plan.changes.retain(|change| change.before() != Some(&text));
            plan.counts.deleted -= 1;
            plan.kept.push(kept.key());
        }
    }

    /// Sends the steps that follow the bundle. Returns whether there are any to wait for.
    pub(super) fn clean_up(&mut self, outbox: &mut Outbox) -> Result<bool, Fault> {
        if self.plan.bundled.end == self.plan.ops.len() {
            return Ok(false);
        }
        self.send_last_stage(Stage::Cleaning, outbox).map(|()| true)
    }

    pub(super) fn advance(&mut self, outbox: &mut Outbox, now: Instant) -> Result<(), Fault> {
        if self.retry_at.take_if(|at| *at <= now).is_none() {
            return Ok(());
        }
        (self.tlv_in_use, self.tlv_retries) = (false, self.tlv_retries + 1);
        self.send_last_stage(self.stage, outbox)
    }

    /// Sends the clean-up or the undoing. Either may be sent twice with no harm.
    fn send_last_stage(&mut self, stage: Stage, outbox: &mut Outbox) -> Result<(), Fault> {
        let Plan { ops, bundled, .. } = &self.plan;
        if stage == Stage::Cleaning {
            for message in ops[bundled.end..]
                .iter()
                .filter_map(Op::as_edit)
                .filter_map(edit_message)
            {
                outbox.send(message)?;
            }
        } else if self.undoable {
            let used = self.newly_used();
            let done = (0..bundled.start)
                .rev()
                .filter(|step| self.refused.iter().all(|(refused, _)| refused != step));
            for undo in done
                .filter_map(|step| ops[step].as_edit())
                .map(Edit::inverse)
                .filter(|undo| undo.deleted_among(&used).is_none())
            {
                edit_message(&undo)
                    .map(|message| outbox.send(message))
                    .transpose()?;
            }
        }
        self.await_barrier(stage, outbox)
    }

    fn note_error(&mut self, xid: u32, code: ErrorCode) {
        let step = xid.wrapping_sub(self.first_xid) as usize;
        if matches!(self.stage, Stage::Cleaning | Stage::Unwinding) {
            // The outcome is settled, and the next survey shows anything that was left behind.
            self.tlv_in_use |= code == ErrorCode::NXTTMFC_INVALID_TLV_DEL;
        } else if step < self.plan.ops.len() && code != ErrorCode::OFPBFC_MSG_FAILED {
            // A step that met a mishap is listed too, so that it is not undone.
            self.refused.push((step, code));
            self.mishap = self.mishap.or(MISHAPS.contains(&code).then_some(code));
        } else if code != ErrorCode::OFPBFC_MSG_FAILED || self.refused.is_empty() {
            self.mishap.get_or_insert(code);
        }
    }

    fn open(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        self.stage = Stage::Filling(self.plan.bundled.start);
        self.control(BundleStep::Open, outbox).map(drop)
    }

    fn prepare(&mut self, outbox: &mut Outbox) -> Result<(), Fault> {
        for (step, op) in self.plan.ops[..self.plan.bundled.start].iter().enumerate() {
            if let Some(message) = op.as_edit().and_then(edit_message) {
                outbox.send_as(self.xid(step), &message)?;
            }
        }
        self.await_barrier(Stage::Preparing, outbox)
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
        Op::Delete(flow) => {
            FlowMod::delete_strict(flow.view()).with_cookie_mask(DELETE_COOKIE_MASK)
        }
        Op::Sweep(flow) => FlowMod::delete(flow.view()),
        Op::Edit(edit) => return edit_message(edit),
    }))
}

fn edit_message(edit: &Edit) -> Option<Message<'_>> {
    Some(match (edit.resource()?, &edit.before, &edit.after) {
        (Resource::Group(group), _, None) => Message::GroupMod(GroupMod::delete(group.id())),
        (Resource::Group(group), None, _) => Message::GroupMod(GroupMod::add(group)),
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
